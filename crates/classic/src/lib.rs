//! Classic control and toy text, equal to Gymnasium 1.4.0 on NumPy 2 bit for bit.
//!
//! The dynamics keep the reference's order of operations and its precisions, so nothing here may be
//! simplified by algebra.
#![forbid(unsafe_code)]

mod control;
#[cfg(feature = "draw")]
mod draw;
mod render;
mod toy_text;

use std::sync::Arc;
use std::time::Duration;

use envyard_core::{Args, Arguments, Blueprint, DType, Result, Value, bail};

use control::{Acrobot, CartPole, ContinuousMountainCar, MountainCar, Pendulum};
use render::{Render, Rendered};
use toy_text::{Blackjack, CliffWalking, FrozenLake, Taxi};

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
    Blueprint::of_batches(move |envs| Rendered::new(envs, &arguments, new.clone()))
        .step_cost(Duration::from_nanos(step_nanos))
}

/// A numeric argument. A narrow NumPy float would pull the reference's arithmetic down to its precision.
fn double(args: &mut Args, name: &'static str, default: f64) -> Result<f64> {
    let read = |value: &Value| match value {
        Value::Scalar(number) if matches!(number.dtype(), DType::Float16 | DType::Float32) => {
            bail!(Unsupported, "a {} is not native; give a Python float", number.dtype())
        }
        _ => value.as_float(),
    };
    Ok(args.read(name, read)?.unwrap_or(default))
}
