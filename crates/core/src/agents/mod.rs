//! Worlds with many agents: the trait for native ones, and how agents share a world's columns and infos.

mod axis;
mod batch;
mod env;
mod infos;

pub use axis::{AgentAxis, Roster};
pub use batch::MultiAgentBatch;
pub use env::{MultiAgentEnv, Turn, TurnBasedEnv};
pub use infos::AgentInfo;
