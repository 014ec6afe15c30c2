//! MiniGrid and BabyAI, equal to minigrid 3.4.0 byte for byte.
//!
//! All levels share one `World` and its step function. A level is a function in `levels` that fills the world
//! through a `Builder`, and returns the `Task` that judges the episode. `observe` makes the images.
#![forbid(unsafe_code)]

mod arguments;
mod attributes;
mod build;
mod cell;
mod env;
mod family;
mod geometry;
mod grid;
mod grid_env;
mod ids;
mod levels;
mod observe;
mod sampler;
mod state;
mod task;
mod verifier;
mod world;

pub use family::MiniGrid;
