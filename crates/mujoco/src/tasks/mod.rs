//! The tasks, each in both of its versions.

mod ant;
mod half_cheetah;
mod humanoid;
mod pendulums;
mod reacher;
mod swimmer;
mod walkers;

pub use ant::Ant;
pub use half_cheetah::HalfCheetah;
pub use humanoid::{Humanoid, HumanoidStandup};
pub use pendulums::{InvertedDoublePendulum, InvertedPendulum};
pub use reacher::Reacher;
pub use swimmer::Swimmer;
pub use walkers::{Hopper, Walker2d};
