//! Gymnasium's MuJoCo tasks, equal to those of Gymnasium 1.4.0 on MuJoCo 4.2.0 bit for bit.
//!
//! This crate has what Gymnasium adds to the physics: arguments, first states, observations, rewards and infos. They
//! keep the reference's order of operations and its precisions, so nothing here may be simplified by algebra.
#![forbid(unsafe_code)]

mod arguments;
mod attributes;
mod data;
mod env;
mod family;
mod numpy;
mod task;
mod tasks;
mod terms;
mod version;

pub use family::Mujoco;
