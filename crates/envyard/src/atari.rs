//! Ties the Atari games to the registry: their ids, their ROMs, and recipes over ale-py in workers.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use envyard_atari::{HOW_TO_GET_ROMS, Id, Recipe};
use envyard_bridge::{Launched, Source};
use envyard_core::{Arguments, Result, error};

use crate::{Registry, Request};

/// The argument that makes a worker wrap each env in its `AtariFrames`.
const AS_FRAMES: &str = "envyard:atari_frames";
/// Prints the folder of ale-py without importing it, which is slow. A user's files must not pass for modules.
const FIND_ALE_PY: &str = "import sys; sys.path = [p for p in sys.path if p]; import importlib.util, os; \
    sys.stdout.buffer.write(os.fsencode(importlib.util.find_spec('ale_py').submodule_search_locations[0]))";

pub(crate) fn register(registry: &mut Registry) {
    for id in Id::all() {
        let name = id.name.clone();
        registry.register_blueprint(&name, move |request| {
            request.expect_few("Atari games")?;
            let (recipe, arguments) = recipe(request)?;
            envyard_atari::blueprint(&id, &arguments, recipe.as_ref(), || rom_folder(request))
        });
    }
}

/// Whether the id is that of a native game.
pub(crate) fn is_native(id: &str) -> bool {
    Id::all().any(|native| native.name == id)
}

/// Starts workers, with the request's recipe over them if it has one.
pub(crate) fn launch(request: &Request, source: Source) -> Result<Launched> {
    let (recipe, mut arguments) = recipe(request)?;
    let Some(recipe) = recipe else { return request.launch(source, arguments) };
    arguments.shared.insert(AS_FRAMES, true);
    let launched = request.launch(source, arguments)?;
    Ok(Launched { blueprint: recipe.over_workers(launched.blueprint), ..launched })
}

/// The recipe, and the arguments that are left for the env.
fn recipe(request: &Request) -> Result<(Option<Recipe>, Arguments)> {
    let mut arguments = request.arguments.clone();
    let recipe =
        request.config.preprocess.as_ref().map(|name| Recipe::new(name, &mut arguments)).transpose()?;
    Ok((recipe, arguments))
}

fn rom_folder(request: &Request) -> Result<PathBuf> {
    let from_environment = std::env::var_os("ENVYARD_ROMS").filter(|folder| !folder.is_empty());
    if let Some(folder) = request.config.roms.clone().or(from_environment.map(PathBuf::from)) {
        return Ok(folder);
    }
    // A caller that is Python has told us where it looks, which saves starting another.
    let own_path = request.embedding.sys_path.iter().flatten().take_while(|entry| *entry != "*");
    if let Some(folder) =
        own_path.map(|entry| Path::new(entry).join("ale_py/roms")).find(|folder| folder.is_dir())
    {
        return Ok(folder);
    }
    let missing = |cause: String| error!(UnknownEnv, "no Atari ROMs were found: {cause}. {HOW_TO_GET_ROMS}");
    let python = request.interpreter().map_err(|cause| missing(cause.message().to_owned()))?;
    let found = Command::new(&python).args(["-c", FIND_ALE_PY]).stdin(Stdio::null()).output();
    match found.ok().filter(|found| found.status.success()) {
        Some(found) => Ok(Path::new(&*String::from_utf8_lossy(&found.stdout)).join("roms")),
        None => Err(missing(format!("{} has no ale-py", python.display()))),
    }
}
