//! Filters change the observations, actions and rewards of any env, and chain.
//!
//! A user's own implements [`Filter`], which is written for one env. The built-in ones are [`BatchFilter`]s.

mod batch_filter;
mod bounds;
mod clip;
mod dtype;
mod each_env;
mod filtered;
mod flatten;
mod frame_stack;
mod keys;
mod kinds;
mod leafwise;
mod moments;
mod normalize;
mod pictures;
mod rescale;

use batch_filter::no_state_by_row;
pub use batch_filter::{BatchFilter, Below, Moves, Records};
pub use clip::ClipReward;
pub use each_env::{Filter, Input, Output};
pub use filtered::Filtered;
pub use frame_stack::{FrameStack, Padding};
pub use kinds::{FilterKind, FilterPlan};

pub use crate::layer::Learner;
