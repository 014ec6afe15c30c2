//! The models.
#![allow(unused_variables, clippy::all, reason = "written by the build script")]

use std::ops::{Add, Div, Mul, Sub};

#[cfg(target_arch = "x86_64")]
use fearless_simd::{SimdBase as _, f64x4, f64x8};

use crate::description::Shape::*;
use crate::description::*;
use crate::islands::{Islands, Part};
use crate::lanes::Lanes;
use crate::model::Model;
use crate::newton::{Newton, NewtonKernels};
use crate::pgs::{Pgs, PgsKernels};
use crate::stepper::{Engine, Integrator, Kernels, Stepper};

include!(concat!(env!("OUT_DIR"), "/models.rs"));
