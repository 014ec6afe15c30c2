//! The vocabulary of envyard: spaces, values, columns, and the traits of envs, layers and filters.
//!
//! An env author implements [`Env`], or [`Sim`] for a whole batch. This crate knows nothing about
//! threads, processes or any particular env.

mod action_masks;
mod actions;
mod agents;
mod args;
mod array;
pub mod attributes;
mod blueprint;
mod columns;
mod dtype;
mod env;
mod env_batch;
mod error;
mod family;
pub mod filters;
mod from_value;
pub mod image;
mod info;
mod instances;
mod into_value;
mod layer;
mod layout;
pub mod limits;
mod orders;
mod outcome;
mod prefetch;
mod random;
mod rows;
mod sim;
pub mod snapshot;
mod space;
mod spec;
mod value;
mod words;

pub use action_masks::ActionMasks;
pub use actions::{ActionSink, Actions, SideBySide};
pub use agents::{AgentAxis, AgentInfo, MultiAgentBatch, MultiAgentEnv, Roster, Turn, TurnBasedEnv};
pub use args::{Args, Arguments, nearest};
pub use array::{Array, ArrayRef};
pub use blueprint::{Blueprint, SimFactory, split_evenly};
pub use columns::{Columns, SharedColumns};
pub use dtype::{DType, Element, Number};
pub use env::{Action, Advanced, Batch, Context, Env, Observation};
pub use env_batch::EnvBatch;
pub use envyard_math as math;
pub use error::{Error, ErrorKind, Result};
pub use family::{Family, FamilyRequest, OverWorkers, Pictures, Reference, Registration, expect_few_envs};
pub use from_value::FromValue;
pub use half::{bf16, f16};
pub use info::{Batched, Form, Infos};
pub use layer::{Flow, Inner, Layer, LayerFactory, ObservationCache};
pub use layout::{Layout, Leaf};
pub use orders::{Autoreset, Command, Orders};
pub use outcome::{Event, Outcome, Transition};
pub use prefetch::{copy_and_prefetch, prefetch};
pub use random::{Generator, Seed, SeedSequence};
pub use rows::{AgentTable, RawColumn, Rows, RowsMut};
pub use sim::{Access, Progress, Sim, catch_panic};
pub use space::Space;
pub use spec::Spec;
pub use value::{Dict, Value};
pub use words::{same_word, word};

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
