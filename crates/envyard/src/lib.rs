//! Runs reinforcement-learning environments, many at a time: native ones, and any written in Python.
//!
//! ```
//! # fn main() -> envyard::Result<()> {
//! let mut envs = envyard::make_vec("CartPole-v1", 4)?;
//! envs.reset(42)?;
//! let step = envs.step(&[0, 1, 1, 0])?;
//! assert_eq!(step.observations.as_slice::<f32>()?.len(), 4 * 4);
//! assert_eq!(step.rewards, [1.0; 4]);
//! # Ok(()) }
//! ```
//!
//! [`Config`] has the options. To write an env, implement [`Env`] and add it to a [`Registry`].

#[cfg(feature = "atari")]
mod atari;
#[cfg(any(feature = "film", feature = "window"))]
mod camera;
mod check;
mod config;
mod config_file;
mod evaluate;
mod filter_config;
mod making;
pub mod mock;
mod natural;
mod parallel;
#[cfg(any(feature = "film", feature = "window"))]
mod picture_recorder;
mod policy;
mod recorders;
mod registry;
mod render_modes;
mod single;
pub mod tensors;

#[cfg(any(feature = "film", feature = "window"))]
pub use camera::Camera;
pub use check::{Finding, Report, Verdict};
pub use config::{Backend, Config};
pub use envyard_bridge::{BOOT, Handler, Host, Interpreter, Source, WORKER_MODULES, find_interpreter};
#[cfg(feature = "draw")]
pub use envyard_canvas as canvas;
pub use envyard_core::filters::Filter;
pub use envyard_core::*;
#[cfg(feature = "film")]
pub use envyard_film::Film;
#[cfg(any(feature = "film", feature = "window"))]
pub use envyard_film::Sheet;
#[cfg(feature = "window")]
pub use envyard_film::Window;
#[cfg(feature = "flatland")]
pub use envyard_flatland as flatland;
pub use envyard_pool::{
    ActionsByAgent, AgentStep, Finals, Link, ParallelEnv, PoolOptions, Reset, ShardHost, Shards, Staged,
    Step, VecEnv, usable_cores,
};
pub use evaluate::{Budget, Episode, Evaluation, evaluate};
pub use filter_config::FilterConfig;
pub use making::Embedding;
pub use natural::Natural;
pub use parallel::{make_parallel, make_parallel_vec};
#[cfg(any(feature = "film", feature = "window"))]
pub use picture_recorder::PictureRecorder;
pub use policy::{FromConfig, Policy, RandomPolicy, RandomPolicyConfig};
#[cfg(feature = "tensorboard")]
pub use recorders::TensorBoardRecorder;
pub use recorders::{CsvRecorder, MemoryRecorder, Record, Recorder};
pub use registry::{Registry, Request};
pub use single::{SingleEnv, SingleStep};

/// `num_envs` envs of an id, with the default options.
pub fn make_vec(env: &str, num_envs: usize) -> Result<VecEnv> {
    Config::new(env).num_envs(num_envs).make_vec()
}

/// One env of an id, with the default options.
pub fn make(env: &str) -> Result<SingleEnv> {
    Config::new(env).make()
}

/// Tries an env for the faults that spoil training, and says how to mend them.
pub fn check(env: &str) -> Result<Report> {
    Config::new(env).check()
}
