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
//! [`Config`] has the options, and a [`VecEnv`] the calls. [`evaluate`] plays a [`Policy`] into a [`Recorder`], and
//! [`tensors`] leads to a network. To add an env or a filter, implement [`Env`] or [`Filter`] and put it in a [`Registry`].
//!
//! The manual's page `docs/rust.md` leads from one env to a trained agent, and lists the cargo features.

mod aec;
mod backend;
mod builtin_filter;
#[cfg(any(feature = "film", feature = "window"))]
mod camera;
mod check;
mod choices;
mod config;
mod config_file;
mod evaluate;
mod evaluation;
mod filter_config;
mod making;
pub mod mock;
mod packages;
mod parallel;
#[cfg(any(feature = "film", feature = "window"))]
mod picture_recorder;
mod plain_value;
mod policy;
mod recorders;
mod registry;
mod render_modes;
mod request;
mod single;
pub mod tensors;

pub use aec::{make_aec, make_aec_vec};
pub use builtin_filter::BuiltinFilter;
#[cfg(any(feature = "film", feature = "window"))]
pub use camera::Camera;
pub use check::{Finding, Report, Verdict};
pub use choices::{Preprocess, RenderMode};
pub use config::{Backend, Config};
pub use envyard_bridge::find_interpreter;
#[cfg(feature = "draw")]
pub use envyard_canvas as canvas;
/// A native env of your own.
///
/// ```
/// use envyard::{Action, Config, Context, Env, Observation, Registry, Result, Space, Transition};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Climb(i64);
///
/// impl Env for Climb {
///     fn spaces(&self) -> (Space, Space) {
///         (Space::discrete(4), Space::discrete(2))
///     }
///     fn reset(&mut self, _: &mut Context) -> Result<()> {
///         self.0 = 0;
///         Ok(())
///     }
///     fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
///         self.0 += action.discrete()?;
///         Ok(Transition::new(-1.0, self.0 == 3))
///     }
///     fn observe(&self, out: &mut Observation) -> Result<()> {
///         out.write_discrete(self.0)
///     }
/// }
///
/// let mut env = Registry::default().register("Climb-v0", |_| Ok(Climb(0))).make(&Config::new("Climb-v0"))?;
/// env.reset(0)?;
/// assert_eq!(env.step(1)?.observation.read::<usize>()?, 1);
/// # Ok::<(), envyard::Error>(())
/// ```
pub use envyard_core::Env;
/// What an env observes, or takes as an action.
///
/// ```
/// use envyard::{Generator, Space};
///
/// let space = Space::dict([("gear", Space::discrete(3)), ("pedals", Space::uniform(&[2], 0f32, 1.0))]);
/// assert!(space.contains(&space.sample(&mut Generator::new(0))?));
/// # Ok::<(), envyard::Error>(())
/// ```
pub use envyard_core::Space;
pub use envyard_core::attributes;
/// Changes the observations, actions or rewards of any env.
///
/// ```
/// # #[cfg(feature = "classic")] {
/// use envyard::{Config, Filter, Registry, filters::Records};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Scale(f64);
///
/// impl Filter for Scale {
///     fn reward(&mut self, reward: f64, _: &mut Records) -> f64 {
///         self.0 * reward
///     }
/// }
///
/// let mut registry = Registry::standard().clone();
/// registry.register_filter("scale", |_, args| Ok(Scale(args.get("factor", 0.1)?)));
/// let mut env = registry.make(&Config::new("CartPole-v1").filter("scale"))?;
/// env.reset(0)?;
/// assert_eq!(env.step(0)?.reward, 0.1);
/// # }
/// # Ok::<(), envyard::Error>(())
/// ```
pub use envyard_core::filters::Filter;
pub use envyard_core::{
    Access, Action, ActionSink, Actions, Advanced, AgentAxis, Args, Arguments, Array, ArrayRef, Autoreset,
    Batch, Blueprint, Columns, Command, Context, DType, Dict, Element, EnvBatch, Error, ErrorKind, Event,
    Flow, FromValue, Generator, Infos, Inner, Layer, Layout, Leaf, MultiAgentBatch, MultiAgentEnv, Number,
    Observation, Orders, Outcome, Progress, Result, Roster, Rows, RowsMut, Seed, SeedSequence, Sim, Spec,
    Transition, Turn, TurnBasedEnv, Value, bail, bf16, error, f16, filters, limits, same_word, snapshot,
    word,
};
pub use envyard_core::{Family, FamilyRequest, OverWorkers, Pictures, Reference, Registration};
#[cfg(feature = "flatland")]
pub use envyard_flatland as flatland;
/// A vector env, from [`make_vec`] or [`Config::make_vec`].
///
/// ```
/// use envyard::Reset;
///
/// let mut envs = envyard::make_vec("mock/StepCount-v0", 2)?;
/// envs.reset(0)?;
/// let saved = envs.snapshot()?;
/// assert_eq!(envs.step(&[0, 1])?.observations.as_slice::<i64>()?, [1, 1]);
/// assert_eq!(envs.reset(Reset::unseeded().mask([true, false]))?.observations.as_slice::<i64>()?, [0, 1]);
/// assert_eq!(envs.restore(&saved)?.observations.as_slice::<i64>()?, [0, 0]);
/// # Ok::<(), envyard::Error>(())
/// ```
pub use envyard_pool::VecEnv;
pub use envyard_pool::{
    AecEnv, AgentStep, Finals, ParallelEnv, PoolOptions, Reset, Seeds, Step, Tally, Timing, Timings, Workers,
};
#[cfg(feature = "film")]
pub use envyard_video::Film;
#[cfg(any(feature = "film", feature = "window"))]
pub use envyard_video::Sheet;
#[cfg(feature = "window")]
pub use envyard_video::Window;
pub use evaluate::{Budget, EvaluationOptions, evaluate};
pub use evaluation::{Episode, Evaluation};
pub use filter_config::{FilterConfig, PythonWrapper};
pub use parallel::{make_parallel, make_parallel_vec};
#[cfg(any(feature = "film", feature = "window"))]
pub use picture_recorder::PictureRecorder;
pub use policy::{FromConfig, Policy, RandomPolicy, RandomPolicyConfig};
#[cfg(feature = "tensorboard")]
pub use recorders::TensorBoardRecorder;
pub use recorders::{CsvRecorder, MemoryRecorder, Record, Recorder};
pub use registry::Registry;
pub use request::Request;
pub use single::{SingleEnv, SingleStep};

// For our own command line and Python binding. These may change in any release.
#[doc(hidden)]
pub use {
    envyard_bridge::{BOOT, Crash, Handler, Host, OwnedSocket, WORKER_MODULES, adopt_socket},
    envyard_core::{AgentInfo, AgentTable, Batched, Form, RawColumn, SharedColumns, with_element},
    envyard_pool::{
        ActionsByAgent, Flags, ShardHost, ShardLink, Shards, StepView, Targets, WaitLimits, usable_cores,
    },
    plain_value::PlainValue,
    request::CallerContext,
};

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
