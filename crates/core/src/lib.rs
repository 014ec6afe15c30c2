//! The vocabulary of envyard: spaces, values, columns, the env traits and the episode rules.
//!
//! An env author implements [`Env`], or [`Sim`] for a whole batch. This crate knows nothing about
//! threads, processes or any particular env.

mod actions;
mod agents;
mod args;
mod array;
mod blueprint;
mod columns;
mod dtype;
mod env;
mod env_batch;
mod episodes;
mod error;
mod family;
pub mod filters;
pub mod image;
mod info;
mod instances;
mod layout;
pub mod limits;
mod patience;
mod random;
mod rows;
mod sim;
pub mod snapshot;
mod space;
mod value;
pub mod wrappers;

pub use actions::{ActionSink, Actions};
pub use agents::{AgentAxis, AgentInfo, AgentTable, MultiAgentBatch, MultiAgentEnv, Roster, Turn};
pub use args::{Args, Arguments, nearest};
pub use array::{Array, ArrayRef};
pub use blueprint::{Blueprint, SimFactory, SimWrapper, Workers, split_evenly};
pub use columns::Columns;
pub use dtype::{DType, Element, Number};
pub use env::{Action, Advanced, Batch, Context, Env, Observation, Transition};
pub use env_batch::EnvBatch;
pub use envyard_math as math;
pub use episodes::{Autoreset, Episodes, Seeds, Targets};
pub use error::{Error, ErrorKind, Result};
pub use family::{Family, FamilyRequest, OverWorkers, Pictures, Reference, Registration, expect_few_envs};
pub use half::f16;
pub use info::{Batched, Form, Infos};
pub use layout::{Layout, Leaf};
pub use patience::{Interrupt, Patience, Wait};
pub use random::{Generator, Seed, SeedSequence};
pub use rows::{RawColumn, Rows, RowsMut};
pub use sim::{Access, Command, Errand, Orders, Outcome, Progress, Remote, Sim, Spec};
pub use space::Space;
pub use value::{Dict, Value};
pub use wrappers::catch_panic;

/// Whether envs may use SIMD beyond the target's baseline. `ENVYARD_SIMD=off` forbids it; results are the same.
pub fn simd_allowed() -> bool {
    static ALLOWED: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("ENVYARD_SIMD").is_none_or(|setting| setting != "off"));
    *ALLOWED
}

/// The widest SIMD that this machine has and [`simd_allowed`] allows.
#[inline]
pub fn simd_level() -> fearless_simd::Level {
    use fearless_simd::Level;
    static LEVEL: std::sync::LazyLock<Level> =
        std::sync::LazyLock::new(|| if simd_allowed() { Level::new() } else { Level::baseline() });
    *LEVEL
}
