//! The ids of classic control and toy text, as Gymnasium registers them.

use std::sync::Arc;
use std::time::Duration;

use envyard_core::{
    Args, Arguments, Blueprint, Dict, Family, FamilyRequest, Pictures, Reference, Registration, Result, error,
};

use crate::control::{Acrobot, CartPole, ContinuousMountainCar, MountainCar, Pendulum};
use crate::render::{Render, rendered};
use crate::toy_text::{Blackjack, CliffWalking, FrozenLake, Taxi};

/// Gives the blueprint of an id for the user's arguments.
pub type Plan = fn(&Arguments) -> Blueprint;

/// Every id, with the time limits and thresholds that Gymnasium registers.
pub const ENVS: [(&str, Plan); 12] = [
    ("CartPole-v0", |a| plan(a, 8, CartPole::new).max_episode_steps(200).reward_threshold(195.0)),
    ("CartPole-v1", |a| plan(a, 8, CartPole::new).max_episode_steps(500).reward_threshold(475.0)),
    ("Pendulum-v1", |a| plan(a, 60, Pendulum::new).max_episode_steps(200)),
    ("Acrobot-v1", |a| plan(a, 100, Acrobot::new).max_episode_steps(500).reward_threshold(-100.0)),
    ("MountainCar-v0", |a| plan(a, 15, MountainCar::new).max_episode_steps(200).reward_threshold(-110.0)),
    ("MountainCarContinuous-v0", |a| {
        plan(a, 20, ContinuousMountainCar::new).max_episode_steps(999).reward_threshold(90.0)
    }),
    ("FrozenLake-v1", |a| {
        plan(a, 20, FrozenLake::constructor(a, "4x4")).max_episode_steps(100).reward_threshold(0.7)
    }),
    ("FrozenLake8x8-v1", |a| {
        plan(a, 20, FrozenLake::constructor(a, "8x8")).max_episode_steps(200).reward_threshold(0.85)
    }),
    ("Blackjack-v1", |a| plan(a, 25, Blackjack::new)),
    ("Taxi-v4", |a| plan(a, 25, Taxi::new).max_episode_steps(200).reward_threshold(8.0)),
    ("CliffWalking-v1", |a| plan(a, 15, |a| CliffWalking::new(a, false))),
    ("CliffWalkingSlippery-v1", |a| plan(a, 20, |a| CliffWalking::new(a, true))),
];

fn plan<E: Render>(
    arguments: &Arguments,
    step_nanos: u64,
    new: impl Fn(&mut Args) -> Result<E> + Clone + Send + Sync + 'static,
) -> Blueprint {
    let arguments = Arc::new(arguments.clone());
    Blueprint::of_batches(move |envs| rendered(envs, &arguments, new.clone()))
        .step_cost(Duration::from_nanos(step_nanos))
}

/// Classic control and toy text.
pub struct Classic;

impl Family for Classic {
    fn registrations(&self) -> Vec<Registration> {
        let registration = |(id, plan): (&str, Plan)| {
            let (class, arguments) = class_and_arguments(id);
            Registration {
                id: id.into(),
                entry_point: format!("gymnasium.envs.{class}"),
                arguments,
                max_episode_steps: plan(&Arguments::default()).max_episode_steps,
            }
        };
        ENVS.map(registration).into()
    }

    fn reference(&self) -> Option<Reference> {
        Some(Reference { package: "gymnasium", requirement: "gymnasium", pictures: Pictures::Own })
    }

    fn native(&self, id: &str, request: &FamilyRequest) -> Result<Blueprint> {
        let found = ENVS.iter().find(|(name, _)| *name == id);
        found
            .map(|(_, plan)| plan(request.arguments))
            .ok_or_else(|| error!(UnknownEnv, "{id} is no classic env"))
    }
}

/// The reference's class of an id in [`ENVS`], and the arguments that it is registered with.
fn class_and_arguments(id: &str) -> (&'static str, Dict) {
    const LAKE: &str = "toy_text.frozen_lake:FrozenLakeEnv";
    const CLIFF: &str = "toy_text.cliffwalking:CliffWalkingEnv";
    let none = Dict::new();
    match id {
        "CartPole-v0" | "CartPole-v1" => ("classic_control.cartpole:CartPoleEnv", none),
        "Pendulum-v1" => ("classic_control.pendulum:PendulumEnv", none),
        "Acrobot-v1" => ("classic_control.acrobot:AcrobotEnv", none),
        "MountainCar-v0" => ("classic_control.mountain_car:MountainCarEnv", none),
        "MountainCarContinuous-v0" => {
            ("classic_control.continuous_mountain_car:Continuous_MountainCarEnv", none)
        }
        "FrozenLake-v1" => (LAKE, none.with("map_name", "4x4")),
        "FrozenLake8x8-v1" => (LAKE, none.with("map_name", "8x8")),
        "Blackjack-v1" => ("toy_text.blackjack:BlackjackEnv", none.with("sab", true).with("natural", false)),
        "Taxi-v4" => ("toy_text.taxi:TaxiEnv", none),
        "CliffWalking-v1" => (CLIFF, none),
        "CliffWalkingSlippery-v1" => (CLIFF, none.with("is_slippery", true)),
        _ => unreachable!("{id} has no reference"),
    }
}
