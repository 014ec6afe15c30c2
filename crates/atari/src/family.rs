//! The Atari games as a family: their ids, their ROMs, and recipes over ale-py in workers.

use std::path::PathBuf;

use envyard_core::{
    Arguments, Blueprint, Family, FamilyRequest, OverWorkers, Pictures, Reference, Registration, Result,
    error, expect_few_envs,
};

use crate::{HOW_TO_GET_ROMS, Id, Recipe};

const PACKAGE: &str = "ale_py";
/// The argument that makes a worker wrap each env in its `AtariFrames`.
const AS_FRAMES: &str = "envyard:atari_frames";

/// The Atari 2600 games.
pub struct Atari;

impl Family for Atari {
    fn registrations(&self) -> Vec<Registration> {
        let registration = |id: Id| Registration {
            arguments: id.arguments(),
            id: id.name,
            entry_point: "ale_py.env:AtariEnv".into(),
            max_episode_steps: None,
        };
        Id::all().map(registration).collect()
    }

    fn reference(&self) -> Option<Reference> {
        Some(Reference { package: PACKAGE, requirement: "ale-py", pictures: Pictures::Same })
    }

    fn native(&self, id: &str, request: &FamilyRequest) -> Result<Blueprint> {
        expect_few_envs(request.num_envs, "Atari games")?;
        let id =
            Id::all().find(|it| it.name == id).ok_or_else(|| error!(UnknownEnv, "{id} is no native game"))?;
        let mut arguments = request.arguments.clone();
        let recipe = request.recipe.map(|name| Recipe::new(name, &mut arguments)).transpose()?;
        crate::blueprint(&id, &arguments, recipe.as_ref(), || rom_folder(request))
    }

    fn may_be_reference_id(&self, id: &str) -> bool {
        // Nothing in an id such as Pong-v4 shows that it is ale-py's.
        let title = id.strip_suffix("-v0").or(id.strip_suffix("-v4"));
        id.starts_with("ALE/")
            || title.is_some_and(|title| title.bytes().all(|it| it.is_ascii_alphanumeric()))
    }

    fn over_workers(&self, recipe: &str, arguments: &mut Arguments) -> Result<Option<OverWorkers>> {
        let recipe = Recipe::new(recipe, arguments)?;
        arguments.shared.insert(AS_FRAMES, true);
        Ok(Some(Box::new(move |workers| recipe.over_workers(workers))))
    }
}

fn rom_folder(request: &FamilyRequest) -> Result<PathBuf> {
    let from_environment = std::env::var_os("ENVYARD_ROMS").filter(|folder| !folder.is_empty());
    if let Some(folder) = request.roms.map(PathBuf::from).or(from_environment.map(PathBuf::from)) {
        return Ok(folder);
    }
    let package = (request.package_folder)(PACKAGE).map_err(|cause| {
        error!(UnknownEnv, "no Atari ROMs were found: {}. {HOW_TO_GET_ROMS}", cause.message())
    })?;
    Ok(package.join("roms"))
}
