//! Flatland as a family of envs.

use envyard_core::{Blueprint, Dict, Family, FamilyRequest, Reference, Registration, Result, Value, bail};

/// The family of `Flatland-v0`.
pub struct FlatlandFamily;

impl Family for FlatlandFamily {
    fn registrations(&self) -> Vec<Registration> {
        vec![Registration { id: "Flatland-v0".into(), ..Registration::default() }]
    }

    /// flatland-rl registers no id.
    fn reference(&self) -> Option<Reference> {
        None
    }

    fn native(&self, _: &str, request: &FamilyRequest) -> Result<Blueprint> {
        let mut arguments = request.arguments.clone();
        // The penalties at the end and the score depend on the limit, so the env applies it itself.
        if let Some(limit) = request.max_episode_steps {
            let is_set = |given: &Dict| given.get("max_episode_steps").is_some_and(|it| *it != Value::None);
            if is_set(&arguments.shared) || arguments.each.iter().any(is_set) {
                bail!(InvalidArgument, "give max_episode_steps as an option or in env_kwargs, not in both");
            }
            arguments.each.iter_mut().for_each(|own| drop(own.remove("max_episode_steps")));
            arguments.shared.insert("max_episode_steps", limit);
        }
        crate::blueprint(&arguments)
    }
}
