//! The bounds of spaces, and those that users give.

use crate::{Args, Array, DType, Number, Result, Space, bail};

/// The least and the greatest value of a space of arrays.
pub(super) fn of(space: &Space) -> Result<(Array, Array)> {
    let span = |nvec: &Array, start: &Array| {
        let last = |(n, start): (Number, Number)| {
            Number::Int(n.to_int().unwrap_or(1) + start.to_int().unwrap_or(0) - 1)
        };
        let high: Vec<_> = nvec.view().numbers().zip(start.view().numbers()).map(last).collect();
        Ok((start.clone(), Array::from_numbers(start.dtype(), start.shape(), &high)?))
    };
    match space {
        Space::Box { low, high } => Ok((low.clone(), high.clone())),
        Space::Discrete { n, start, dtype } => {
            span(&Array::full(&[], *n), &Array::full(&[], *start).cast(*dtype)?)
        }
        Space::MultiDiscrete { nvec, start } => span(nvec, start),
        Space::MultiBinary { shape } => Ok((Array::full(shape, 0i8), Array::full(shape, 1i8))),
        _ => bail!(InvalidArgument, "it needs values of a fixed size, not {space}"),
    }
}

/// A bound in another dtype. As in Gymnasium, an integer's infinity is its extreme.
pub(super) fn cast(bound: &Array, dtype: DType) -> Result<Array> {
    if dtype.is_float() || !bound.dtype().is_float() {
        return bound.cast(dtype);
    }
    let whole = |number: Number| match number.to_f64() {
        f64::NEG_INFINITY => Number::Int(dtype.integer_range().0),
        f64::INFINITY => Number::Int(dtype.integer_range().1),
        finite => Number::Float(finite.trunc()),
    };
    Array::from_numbers(dtype, bound.shape(), &bound.view().numbers().map(whole).collect::<Vec<_>>())
}

/// A Box from bounds of any dtype.
pub(super) fn to_box(low: &Array, high: &Array, dtype: DType) -> Result<Space> {
    Ok(Space::Box { low: cast(low, dtype)?, high: cast(high, dtype)? })
}

/// A lower and an upper bound that a user gives, each as a number or as an array.
pub(super) struct Given {
    names: [&'static str; 2],
    bounds: [Array; 2],
}

impl Given {
    pub fn read(args: &mut Args, names: [&'static str; 2], defaults: [f64; 2]) -> Result<Self> {
        let [low, high] = [0, 1].map(|end| {
            let given = args.read(names[end], |value| value.to_array(DType::Float64));
            given.map(|given| given.unwrap_or_else(|| Array::full(&[], defaults[end])))
        });
        Ok(Self { names, bounds: [low?, high?] })
    }

    /// Both, as `f64` arrays of this shape.
    pub fn shaped(&self, shape: &[usize]) -> Result<[Array; 2]> {
        let [low, high] = [0, 1].map(|end| match &self.bounds[end] {
            bound if bound.shape() == shape => Ok(bound.clone()),
            bound if bound.shape().is_empty() => Ok(Array::full(shape, bound.view().number(0).to_f64())),
            bound => bail!(
                InvalidArgument,
                "`{}` has the shape {:?}, not {shape:?}",
                self.names[end],
                bound.shape()
            ),
        });
        let (low, high) = (low?, high?);
        if !low.as_slice::<f64>()?.iter().zip(high.as_slice::<f64>()?).all(|(low, high)| low <= high) {
            bail!(InvalidArgument, "`{}` must be at most `{}`", self.names[0], self.names[1]);
        }
        Ok([low, high])
    }
}
