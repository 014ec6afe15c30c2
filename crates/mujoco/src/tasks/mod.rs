//! The tasks.

mod ant;
mod half_cheetah;
mod humanoid;
mod pendulums;
mod pusher;
mod reacher;
mod swimmer;
mod walkers;

pub use ant::Ant;
pub use half_cheetah::HalfCheetah;
pub use humanoid::{Humanoid, HumanoidStandup};
pub use pendulums::{InvertedDoublePendulum, InvertedPendulum};
pub use pusher::Pusher;
pub use reacher::Reacher;
pub use swimmer::Swimmer;
pub use walkers::{Hopper, Walker2d};
