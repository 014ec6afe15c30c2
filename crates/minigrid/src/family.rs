//! Ties the ids to the runtime.

use std::sync::LazyLock;

use envyard_core::{
    Args, Arguments, Blueprint, Family, FamilyRequest, Pictures, Reference, Registration, Result, bail,
};

use crate::grid_env::GridEnv;
use crate::ids;
use crate::levels::NewLevel;

static IDS: LazyLock<Vec<(Registration, NewLevel)>> =
    LazyLock::new(|| [ids::minigrid(), ids::babyai()].concat());

/// MiniGrid and BabyAI.
pub struct MiniGrid;

impl Family for MiniGrid {
    fn registrations(&self) -> Vec<Registration> {
        IDS.iter().map(|(registration, _)| registration.clone()).collect()
    }

    fn reference(&self) -> Option<Reference> {
        Some(Reference { package: "minigrid", requirement: "minigrid", pictures: Pictures::Same })
    }

    fn native(&self, id: &str, request: &FamilyRequest) -> Result<Blueprint> {
        let Some((registration, level)) = IDS.iter().find(|(registration, _)| registration.id == id) else {
            bail!(UnknownEnv, "{id} is no native MiniGrid or BabyAI env")
        };
        let mut shared = registration.arguments.clone();
        request.arguments.shared.iter().for_each(|(name, value)| shared.insert(name.clone(), value.clone()));
        let arguments = Arguments { shared, ..request.arguments.clone() };
        let construct = move |args: &mut Args| GridEnv::new(args, *level);
        let first = arguments.construct(arguments.first_env, &construct);
        // If the first env cannot be made, the pool will say so, with the env's index.
        let step_cost = first.map(|env| env.step_cost()).unwrap_or_default();
        Ok(Blueprint::from_arguments(&arguments, construct).step_cost(step_cost))
    }

    fn may_be_reference_id(&self, id: &str) -> bool {
        id.starts_with("MiniGrid-") || id.starts_with("BabyAI-")
    }
}
