//! Rigid bodies in the plane, with the results of Box2D 2.3.10.
//!
//! It holds only what the two envs need: one [`Figure`] of convex parts and motorised hinges, whose parts
//! collide with a fixed [`Terrain`] and never with each other. All arithmetic is in f32, in the reference's
//! order and without fused multiply-add, so nothing here may be simplified by algebra.

mod body;
mod figure;
mod geometry;
mod impact;
mod impulse;
mod lanes;
mod manifold;
mod motion;
mod placement;
mod polynomials;
mod rays;
mod shape;
mod simd;
mod solver;
mod step;
mod terrain;
mod trigonometry;
#[cfg(target_arch = "x86_64")]
mod twin;
mod world;

pub use body::Body;
pub use figure::{Figure, Hinge, InverseMass, Part};
pub use geometry::{Vec2, vec2};
pub use rays::cast_rays;
pub use shape::Polygon;
pub use simd::{BLOCK, allowed_level};
pub use step::step_worlds;
pub use terrain::{Outline, Terrain};
pub use world::World;

/// The seconds that a step simulates.
const TIME_STEP: f32 = 0.02;
const VELOCITY_ITERATIONS: usize = 180;
/// How far shapes may overlap, and joints may part, before anything is corrected. Lengths are in metres.
const SLOP: f32 = 0.005;
/// The margin around every shape. Two shapes touch when their skins do.
const SKIN: f32 = 2.0 * SLOP;
/// How far a joint may pass its limit, in radians.
const ANGULAR_SLOP: f32 = 2.0 / 180.0 * std::f32::consts::PI;
