//! Maps a Box onto other bounds, with the roundings of Gymnasium's `rescale_box`.

use num_traits::Float;

use super::leafwise::{Kernel, Leafwise, Side, Suits, choose, elementwise};
use super::{Below, bounds};
use crate::{Args, Array, DType, Element, Layout, Leaf, Result, Space, bail};

const FLOAT_BOXES: Suits = ("a Box of float32 or float64 (the filter `dtype` makes one)", |leaf| {
    matches!((&leaf.space, leaf.dtype), (Space::Box { .. }, Some(DType::Float32 | DType::Float64)))
});

/// `span / (high - low)`, rounded once. Gymnasium subtracts and divides in extended precision.
fn gradient(span: f64, low: f64, high: f64) -> f64 {
    let width = high - low;
    let lost = (high - (width - (width - high))) + (-low - (width - high));
    let quotient = span / width;
    quotient + ((-quotient).mul_add(width, span) - quotient * lost) / width
}

fn affine<T: Element + Float>(leaf: &Leaf, [least, most]: &[Array; 2], is_action: bool) -> Result<Kernel> {
    let (low, high) = bounds::of(&leaf.space)?;
    let (wide, narrow) = (|x: T| x.to_number().to_f64(), |x: f64| T::from(x).unwrap_or(T::nan()));
    let (mut gradients, mut intercepts) = (Vec::new(), Vec::new());
    let wanted = least.as_slice::<f64>()?.iter().zip(most.as_slice::<f64>()?);
    for ((&low, &high), (&least, &most)) in low.as_slice::<T>()?.iter().zip(high.as_slice::<T>()?).zip(wanted)
    {
        let strays = |old: f64, new: f64| (old.is_infinite() || new.is_infinite()) && old != new;
        if strays(wide(low), least) || strays(wide(high), most) {
            bail!(
                InvalidArgument,
                "infinite bounds cannot be rescaled, and must stay as they are in {}",
                leaf.space
            );
        }
        if low == high || is_action && least == most {
            bail!(InvalidArgument, "bounds that are equal cannot be rescaled, as in {}", leaf.space);
        }
        let slope =
            if (most - least).is_finite() { gradient(most - least, wide(low), wide(high)) } else { 1.0 };
        gradients.push(narrow(slope));
        intercepts.push(narrow(match (least.is_finite(), most.is_finite()) {
            (true, _) => wide(narrow(slope) * -low) + least,
            (false, true) => most - wide(high),
            (false, false) => 0.0,
        }));
    }
    Ok(match is_action {
        true => elementwise(&gradients, &intercepts, |x, gradient, intercept| (x - intercept) / gradient),
        false => elementwise(&gradients, &intercepts, |x, gradient, intercept| gradient * x + intercept),
    })
}

fn rescale(side: Side, layout: &Layout, args: &mut Args, names: [&'static str; 2]) -> Result<Leafwise> {
    let (given, is_action) = (bounds::Given::read(args, names, [-1.0, 1.0])?, matches!(side, Side::Action));
    Leafwise::new(side, layout, &choose(layout, args, FLOAT_BOXES)?, |leaf| {
        let wanted = given.shaped(&leaf.shape)?;
        let (dtype, kernel) = match leaf.dtype {
            Some(DType::Float32) => (DType::Float32, affine::<f32>(leaf, &wanted, is_action)?),
            _ => (DType::Float64, affine::<f64>(leaf, &wanted, is_action)?),
        };
        Ok((bounds::to_box(&wanted[0], &wanted[1], dtype)?, kernel))
    })
}

pub(super) fn action(below: &Below, args: &mut Args) -> Result<Leafwise> {
    rescale(Side::Action, below.action, args, ["min_action", "max_action"])
}

pub(super) fn observation(below: &Below, args: &mut Args) -> Result<Leafwise> {
    rescale(Side::Observation, below.observation, args, ["min_obs", "max_obs"])
}
