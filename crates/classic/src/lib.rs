//! Classic control and toy text, equal to Gymnasium 1.4.0 on NumPy 2 bit for bit.
//!
//! The dynamics keep the reference's order of operations and its precisions, so nothing here may be
//! simplified by algebra.
#![forbid(unsafe_code)]

mod control;
#[cfg(feature = "draw")]
mod draw;
mod family;
mod render;
mod saved;
mod toy_text;

use envyard_core::{Args, DType, Result, Value, bail};

pub use family::{Classic, ENVS, Plan};

/// A numeric argument. A narrow NumPy float would pull the reference's arithmetic down to its precision.
fn double(args: &mut Args, name: &'static str, default: f64) -> Result<f64> {
    let read = |value: &Value| match value {
        Value::Scalar(number) if matches!(number.dtype(), DType::Float16 | DType::Float32) => {
            bail!(Unsupported, "a {} is not native; give a Python float", number.dtype())
        }
        _ => value.as_float(),
    };
    Ok(args.read(name, read)?.unwrap_or(default))
}
