//! LunarLander and BipedalWalker, equal to Gymnasium 1.4.0 on Box2D 2.3.10 bit for bit.
//!
//! The envs compute in f64 and their physics engine in f32. Both keep the reference's order of operations, so
//! nothing here may be simplified by algebra.
#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "draw"), allow(dead_code, reason = "some accessors serve only the pictures"))]

mod attributes;
#[cfg(feature = "draw")]
mod draw;
mod engine;
mod env;
mod family;
mod lander;
#[cfg(test)]
mod tests;
mod walker;

pub use family::Box2d;

/// Pixels to the metre. The reference gives most lengths in the pixels of its pictures.
const SCALE: f64 = 30.0;
/// The size of those pictures, in metres.
const VIEW_WIDTH: f64 = 600.0 / SCALE;
const VIEW_HEIGHT: f64 = 400.0 / SCALE;
const STEPS_PER_SECOND: f64 = 50.0;

/// A point that is given in pixels.
const fn pixels(x: f64, y: f64) -> engine::Vec2 {
    engine::vec2(x / SCALE, y / SCALE)
}
