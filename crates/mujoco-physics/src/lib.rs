//! The physics of Gymnasium's MuJoCo models, equal to MuJoCo 4.2.0's bit for bit.
//!
//! A step has parts without branches, such as the kinematics, the mass matrix and the factorings. The build script in
//! `build/` specialises those to each model. This crate has the rest: contacts, constraint rows, the two solvers and the
//! integrators. All of it is generic over the lane type, and keeps MuJoCo's order of operations, so nothing here may be
//! simplified by algebra.
#![forbid(unsafe_code)]

mod algebra;
mod collision;
mod convex;
mod description;
mod islands;
mod lanes;
mod line;
mod line_search;
mod model;
pub mod models;
mod newton;
mod pgs;
mod relaxation;
mod rotation;
mod rows;
mod solver;
mod state;
mod stepper;
mod trigonometry;

pub use description::Fields;
pub use model::Model;
pub use state::State;
