//! [`VecEnv`]: many envs behind one `step`, in chunks on threads or in workers.
//!
//! This crate knows no env and nothing of Python.

mod assemble;
mod attributes;
mod buffered;
mod crew;
mod first_ready;
mod gathered;
mod learning;
mod offload;
mod parallel;
mod reset;
mod scheduler;
mod shards;
mod snapshots;
mod step;
mod vec_env;
mod viewer;

pub use assemble::{PoolOptions, usable_cores};
pub use parallel::{ActionsByAgent, AgentStep, ParallelEnv};
pub use reset::Reset;
pub use shards::{Link, ShardHost, Shards};
pub use step::{Finals, Step};
pub use vec_env::{Staged, VecEnv};
