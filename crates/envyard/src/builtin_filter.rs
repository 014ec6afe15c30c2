//! The built-in filters, with typed arguments.

use envyard_core::{DType, Value};

use crate::FilterConfig;

/// A built-in filter with its main arguments, for [`Config::filter`](crate::Config::filter).
///
/// ```
/// # #[cfg(feature = "classic")] {
/// use envyard::BuiltinFilter::{ClipAction, FrameStack};
/// use envyard::{Config, filters::Padding};
///
/// let stack = FrameStack(2).set("padding_type", Padding::Zeros);
/// let mut env = Config::new("Pendulum-v1").filter(ClipAction).filter(stack).make()?;
/// assert_eq!(env.reset(0)?.0.read::<[[f32; 3]; 2]>()?[0], [0.0; 3]);
/// # }
/// # Ok::<(), envyard::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum BuiltinFilter<'a> {
    /// Clips actions to the bounds of their Box.
    ClipAction,
    /// Clips observations to a least and a greatest number.
    ClipObservation(f64, f64),
    /// Clips rewards to a least and a greatest number.
    ClipReward(f64, f64),
    /// Drops the parts of a Dict or a Tuple observation at these paths.
    DropKeys(&'a [&'a str]),
    /// Converts observations to a dtype.
    Dtype(DType),
    /// Makes one vector of an observation.
    Flatten,
    /// Shows this many of the latest observations together, oldest first.
    FrameStack(usize),
    /// Makes RGB frames gray.
    Grayscale,
    /// Normalises observations by their running mean and variance.
    NormalizeObservation,
    /// Scales rewards by the running variance of the return.
    NormalizeReward,
    /// Keeps only the parts of a Dict or a Tuple observation at these paths.
    PickKeys(&'a [&'a str]),
    /// Takes actions between a least and a greatest number, and rescales them to the env's bounds.
    RescaleAction(f64, f64),
    /// Rescales observations to lie between a least and a greatest number.
    RescaleObservation(f64, f64),
    /// Resizes frames.
    Resize {
        /// The new number of rows.
        height: usize,
        /// The new number of columns.
        width: usize,
    },
}

impl BuiltinFilter<'_> {
    /// Gives the filter a further argument.
    pub fn set(self, name: &str, value: impl Into<Value>) -> FilterConfig {
        FilterConfig::from(self).set(name, value)
    }
}

impl From<BuiltinFilter<'_>> for FilterConfig {
    fn from(filter: BuiltinFilter) -> Self {
        use BuiltinFilter::*;
        let bounded = |name: &str, what: &str, least: f64, most: f64| {
            Self::new(name).set(&format!("min_{what}"), least).set(&format!("max_{what}"), most)
        };
        match filter {
            ClipAction => Self::new("clip_action"),
            ClipObservation(least, most) => bounded("clip_observation", "obs", least, most),
            ClipReward(least, most) => bounded("clip_reward", "reward", least, most),
            DropKeys(paths) => Self::new("filter_observation").set("drop_keys", paths),
            Dtype(dtype) => Self::new("dtype").set("dtype", dtype),
            Flatten => Self::new("flatten"),
            FrameStack(size) => Self::new("frame_stack").set("stack_size", size),
            Grayscale => Self::new("grayscale"),
            NormalizeObservation => Self::new("normalize_observation"),
            NormalizeReward => Self::new("normalize_reward"),
            PickKeys(paths) => Self::new("filter_observation").set("filter_keys", paths),
            RescaleAction(least, most) => bounded("rescale_action", "action", least, most),
            RescaleObservation(least, most) => bounded("rescale_observation", "obs", least, most),
            Resize { height, width } => Self::new("resize").set("shape", [height, width]),
        }
    }
}
