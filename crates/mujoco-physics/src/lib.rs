//! The physics of Gymnasium's MuJoCo models, equal to MuJoCo 4.2.0's bit for bit.
//!
//! A step has parts without branches, such as the kinematics, the mass matrix and the factorings. The build script in
//! `build/` specialises those to each model. This crate has the rest: contacts, constraint rows, the two solvers and the
//! integrators. All of it is generic over the lane type, and keeps MuJoCo's order of operations, so nothing here may be
//! simplified by algebra.
#![forbid(unsafe_code)]

mod algebra;
mod collision;
mod description;
mod lanes;
mod line;
mod line_search;
mod model;
mod newton;
mod pgs;
mod relaxation;
mod rotation;
mod rows;
mod solver;
mod stepper;
mod trigonometry;

pub use description::Fields;
pub use model::{Model, State};

/// The models.
#[allow(unused_variables, clippy::all, reason = "written by the build script")]
pub mod models {
    use std::ops::{Add, Div, Mul, Sub};

    #[cfg(target_arch = "x86_64")]
    use fearless_simd::{SimdBase as _, f64x4, f64x8};

    use crate::description::Shape::*;
    use crate::description::*;
    use crate::lanes::Lanes;
    use crate::model::Model;
    use crate::newton::{Newton, NewtonKernels};
    use crate::pgs::{Pgs, PgsKernels};
    use crate::stepper::{Engine, Integrator, Kernels, Stepper};

    include!(concat!(env!("OUT_DIR"), "/models.rs"));
}
