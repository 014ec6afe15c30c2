//! The ids, as Gymnasium registers them.

use std::time::Duration;

use envyard_core::{
    Arguments, Blueprint, Dict, Family, FamilyRequest, Pictures, Reference, Registration, Result, error,
};

use crate::env::MujocoEnv;
use crate::task::Task;
use crate::tasks::{
    Ant, HalfCheetah, Hopper, Humanoid, HumanoidStandup, InvertedDoublePendulum, InvertedPendulum, Pusher,
    Reacher, Swimmer, Walker2d,
};
use crate::version::Version;

/// In smaller chunks, each env that resets leaves a lane empty, and few envs are alike enough to share a block.
const PREFERRED_CHUNK: usize = 32;

/// What the two versions of a task share.
struct Entry {
    name: &'static str,
    /// The reference's module, without the version.
    module: &'static str,
    max_episode_steps: u64,
    reward_threshold: Option<f64>,
    step_nanos: u64,
    blueprint: fn(&Arguments, Version) -> Blueprint,
}

const fn entry<T: Task>(
    name: &'static str,
    module: &'static str,
    max_episode_steps: u64,
    reward_threshold: Option<f64>,
    step_nanos: u64,
) -> Entry {
    Entry { name, module, max_episode_steps, reward_threshold, step_nanos, blueprint: blueprint::<T> }
}

fn blueprint<T: Task>(arguments: &Arguments, version: Version) -> Blueprint {
    Blueprint::from_arguments(arguments, move |args| MujocoEnv::<T>::new(args, version))
        .lanes(T::model(version).lanes())
}

static ENTRIES: [Entry; 11] = [
    entry::<InvertedPendulum>("InvertedPendulum", "inverted_pendulum", 1000, Some(950.0), 180),
    entry::<InvertedDoublePendulum>(
        "InvertedDoublePendulum",
        "inverted_double_pendulum",
        1000,
        Some(9100.0),
        700,
    ),
    entry::<Reacher>("Reacher", "reacher", 50, Some(-3.75), 500),
    entry::<Swimmer>("Swimmer", "swimmer", 1000, Some(360.0), 1_200),
    entry::<Hopper>("Hopper", "hopper", 1000, Some(3800.0), 3_500),
    entry::<HalfCheetah>("HalfCheetah", "half_cheetah", 1000, Some(4800.0), 2_000),
    entry::<Walker2d>("Walker2d", "walker2d", 1000, None, 7_000),
    entry::<Ant>("Ant", "ant", 1000, Some(6000.0), 20_000),
    entry::<Humanoid>("Humanoid", "humanoid", 1000, None, 30_000),
    entry::<HumanoidStandup>("HumanoidStandup", "humanoidstandup", 1000, None, 80_000),
    entry::<Pusher>("Pusher", "pusher", 100, Some(0.0), 2_500),
];

fn ids() -> impl Iterator<Item = (String, &'static Entry, Version)> {
    let versions = |entry: &'static Entry| {
        [Version::V4, Version::V5].map(|it| (format!("{}-{it}", entry.name), entry, it))
    };
    // The reference itself refuses Pusher-v4 with this MuJoCo.
    ENTRIES.iter().flat_map(versions).filter(|(id, ..)| id != "Pusher-v4")
}

/// The MuJoCo tasks.
pub struct Mujoco;

impl Family for Mujoco {
    fn registrations(&self) -> Vec<Registration> {
        let registrations = ids().map(|(id, entry, version)| Registration {
            id,
            entry_point: format!("gymnasium.envs.mujoco.{}_{version}:{}Env", entry.module, entry.name),
            arguments: Dict::new(),
            max_episode_steps: Some(entry.max_episode_steps),
        });
        registrations.collect()
    }

    fn reference(&self) -> Option<Reference> {
        Some(Reference { package: "gymnasium", requirement: "gymnasium[mujoco]", pictures: Pictures::None })
    }

    fn native(&self, id: &str, request: &FamilyRequest) -> Result<Blueprint> {
        let found = ids().find(|(known, ..)| known == id);
        let (_, entry, version) = found.ok_or_else(|| error!(UnknownEnv, "{id} is no native MuJoCo task"))?;
        let blueprint = (entry.blueprint)(request.arguments, version)
            .preferred_chunk(PREFERRED_CHUNK)
            .max_episode_steps(entry.max_episode_steps)
            .step_cost(Duration::from_nanos(entry.step_nanos));
        Ok(Blueprint { reward_threshold: entry.reward_threshold, ..blueprint })
    }
}
