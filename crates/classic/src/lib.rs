//! Classic control and toy text, equal to Gymnasium 1.4.0 on NumPy 2 bit for bit.
//!
//! The dynamics keep the reference's order of operations and its precisions, so nothing here may be
//! simplified by algebra.
#![forbid(unsafe_code)]

mod attributes;
mod control;
#[cfg(feature = "draw")]
mod draw;
mod family;
mod render;
mod saved;
mod toy_text;

pub use family::{Classic, ENVS, Plan};
