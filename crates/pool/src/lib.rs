//! [`VecEnv`]: many envs behind one `step`, in chunks on threads, in workers or on shards.
//!
//! This crate knows no env, and starts no process.

mod aec;
mod assemble;
mod call;
mod chunk;
mod deadline;
mod driver;
mod drivers;
mod episodes;
mod in_flight;
mod info_keys;
mod layers;
mod options;
mod owned_orders;
mod parallel;
mod remote;
mod reset;
mod scheduler;
mod shards;
mod snapshot_format;
mod states;
mod step;
mod supervisor;
mod thread_pool;
mod timings;
mod vec_env;

pub use aec::AecEnv;
pub use assemble::Envs;
pub use call::{APPLY, Call, Method, Reply};
pub use deadline::{Interrupt, LONGEST_SLEEP, WaitLimits};
pub use options::{PoolOptions, Workers, usable_cores};
pub use parallel::{ActionsByAgent, AgentStep, ParallelEnv};
pub use remote::{Remote, Transport};
pub use reset::{Reset, Seeds};
pub use shards::{ShardHost, ShardLink, Shards};
pub use states::States;
pub use step::{Finals, Flags, Step, StepView, Targets};
pub use timings::{Tally, Timing, Timings};
pub use vec_env::{Staged, VecEnv};
