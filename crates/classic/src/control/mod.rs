//! Classic control.

mod acrobot;
pub mod cart_pole;
mod lanes;
pub mod mountain_car;
mod parameters;
pub mod pendulum;

use envyard_core::{Dict, Result, Value, bail, error};

pub use acrobot::Acrobot;
pub use cart_pole::CartPole;
pub use mountain_car::{ContinuousMountainCar, MountainCar};
pub use pendulum::Pendulum;

/// A numeric reset option. Like the reference, it takes whatever Python's `float` takes.
fn option(options: Option<&Dict>, name: &str, default: f64) -> Result<f64> {
    let Some(value) = options.and_then(|options| options.get(name)) else { return Ok(default) };
    let number = if let Value::Text(text) = value { text.trim().parse().ok() } else { value.as_float().ok() };
    let finite = number.filter(|number| (2.0 * number).is_finite());
    finite.ok_or_else(|| {
        error!(InvalidArgument, "the reset option `{name}` must be a finite number, not {value}")
    })
}

/// The options `low` and `high`, between which an episode's first state is drawn.
#[inline]
fn start_bounds(options: Option<&Dict>, (low, high): (f64, f64)) -> Result<(f64, f64)> {
    if options.is_none() {
        return Ok((low, high));
    }
    let (low, high) = (option(options, "low", low)?, option(options, "high", high)?);
    if low > high {
        bail!(InvalidArgument, "the reset option `low` ({low}) must not be above `high` ({high})");
    }
    Ok((low, high))
}
