//! The ids, as Gymnasium registers them.

use std::time::Duration;

use envyard_core::{
    Blueprint, Dict, Family, FamilyRequest, Pictures, Reference, Registration, Result, error,
};

use crate::engine::BLOCK;
use crate::env::{GROUP, PhysicsEnv, Task};
use crate::lander::Lander;
use crate::walker::Walker;

/// LunarLander and BipedalWalker.
pub struct Box2d;

struct Id {
    name: &'static str,
    class: &'static str,
    /// The argument that the id turns on, if it is its class's variant.
    variant: Option<&'static str>,
    max_episode_steps: u64,
    blueprint: fn(&Id, &FamilyRequest) -> Blueprint,
}

const LANDER: Id = Id {
    name: "LunarLander-v3",
    class: "lunar_lander:LunarLander",
    variant: None,
    max_episode_steps: 1000,
    blueprint: |id, request| blueprint::<Lander>(id, request, 600).reward_threshold(200.0),
};

const WALKER: Id = Id {
    name: "BipedalWalker-v3",
    class: "bipedal_walker:BipedalWalker",
    variant: None,
    max_episode_steps: 1600,
    blueprint: |id, request| blueprint::<Walker>(id, request, 3000).reward_threshold(300.0),
};

const IDS: [Id; 4] = [
    LANDER,
    Id { name: "LunarLanderContinuous-v3", variant: Some("continuous"), ..LANDER },
    WALKER,
    Id { name: "BipedalWalkerHardcore-v3", variant: Some("hardcore"), max_episode_steps: 2000, ..WALKER },
];

fn blueprint<T: Task>(id: &Id, request: &FamilyRequest, step_nanos: u64) -> Blueprint {
    T::warn_about(request.arguments);
    let is_variant = id.variant.is_some();
    Blueprint::from_arguments(request.arguments, move |args| PhysicsEnv::<T>::new(args, is_variant))
        .max_episode_steps(id.max_episode_steps)
        .step_cost(Duration::from_nanos(step_nanos))
        .lanes(BLOCK)
        .preferred_chunk(GROUP)
}

impl Family for Box2d {
    fn registrations(&self) -> Vec<Registration> {
        let registration = |id: Id| Registration {
            id: id.name.into(),
            entry_point: format!("gymnasium.envs.box2d.{}", id.class),
            arguments: id.variant.map_or_else(Dict::new, |name| Dict::new().with(name, true)),
            max_episode_steps: Some(id.max_episode_steps),
        };
        IDS.map(registration).into()
    }

    fn reference(&self) -> Option<Reference> {
        Some(Reference { package: "gymnasium", requirement: "gymnasium[box2d]", pictures: Pictures::Own })
    }

    fn native(&self, name: &str, request: &FamilyRequest) -> Result<Blueprint> {
        let id = IDS
            .iter()
            .find(|id| id.name == name)
            .ok_or_else(|| error!(UnknownEnv, "{name} is no Box2D env"))?;
        Ok((id.blueprint)(id, request))
    }
}
