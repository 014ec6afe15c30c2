//! What a snapshot holds of an env.

use serde::{Deserialize, Serialize};

use crate::task::Task;
use crate::world::World;

/// The episode, and the settings that a caller can change through attributes.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub world: World,
    pub task: Task,
    pub mission: String,
    pub max_steps: u64,
    pub see_through_walls: bool,
    /// What `render` draws.
    pub frame: Frame,
}

/// How to draw an env.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub tile_size: usize,
    /// Whether to lighten what the agent sees.
    pub highlight: bool,
    /// Whether to draw the agent's view alone.
    pub agent_pov: bool,
}
