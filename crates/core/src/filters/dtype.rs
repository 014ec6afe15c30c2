//! Converts observations to another dtype, and scales them.

use super::leafwise::{Kernel, Leafwise, Side, Suits, choose};
use super::{Below, bounds};
use crate::array::typed_mut;
use crate::dtype::convert;
use crate::{Args, Array, ArrayRef, DType, Element, Number, Result, Space, bail, with_element};

const ARRAYS: Suits = ("values of a fixed size", |leaf| leaf.dtype.is_some());

/// Elements are converted this many at a time, so that they are divided while they are in the cache.
const BLOCK: usize = 2048;

fn divide(bytes: &mut [u8], dtype: DType, divisor: f64) -> Result<()> {
    match dtype {
        DType::Float32 => typed_mut::<f32>(Some(dtype), bytes)?.iter_mut().for_each(|x| *x /= divisor as f32),
        _ => typed_mut::<f64>(Some(dtype), bytes)?.iter_mut().for_each(|x| *x /= divisor),
    }
    Ok(())
}

/// Floats lose their fractions, as in NumPy. Where NumPy would wrap around, this fails.
fn cast(from: ArrayRef, dtype: DType, to: &mut [u8]) -> Result<()> {
    let mut misfits = Vec::new();
    convert(from.dtype, from.bytes, dtype, to, &mut |at| misfits.push(at));
    for at in misfits {
        let whole = Number::Float(from.number(at).to_f64().trunc());
        with_element!(dtype, T => match T::from_number(whole) {
            Some(value) => to[at * size_of::<T>()..][..size_of::<T>()].copy_from_slice(ArrayRef::new(&[value]).bytes),
            None => bail!(FailedConversion, "the observation holds {}, which is no {dtype}", from.number(at)),
        });
    }
    Ok(())
}

pub(super) fn observation(below: &Below, args: &mut Args) -> Result<Leafwise> {
    let dtype: DType = args.text("dtype", "float32")?.parse()?;
    let divisor = args.read("divisor", crate::Value::as_float)?;
    if divisor
        .is_some_and(|it| !(it > 0.0 && it.is_finite() && matches!(dtype, DType::Float32 | DType::Float64)))
    {
        bail!(InvalidArgument, "`divisor` must be a positive number, and needs the dtype float32 or float64");
    }
    let scaled = move |bound: &Array| {
        let mut bound = bounds::cast(bound, dtype)?;
        divisor.map_or(Ok(()), |divisor| divide(bound.bytes_mut(), dtype, divisor)).map(|()| bound)
    };
    Leafwise::new(Side::Observation, below.observation, &choose(below.observation, args, ARRAYS)?, |leaf| {
        let (low, high) = bounds::of(&leaf.space)?;
        let space = match &leaf.space {
            Space::MultiDiscrete { nvec, start } if !dtype.is_float() => {
                Space::MultiDiscrete { nvec: nvec.cast(dtype)?, start: start.cast(dtype)? }
            }
            _ => Space::Box { low: scaled(&low)?, high: scaled(&high)? },
        };
        let source = low.dtype();
        let kernel: Kernel = Box::new(move |from, to| {
            for (bytes, to) in from.chunks(BLOCK * source.size()).zip(to.chunks_mut(BLOCK * dtype.size())) {
                cast(ArrayRef { dtype: source, bytes }, dtype, to)?;
                divisor.map_or(Ok(()), |divisor| divide(to, dtype, divisor))?;
            }
            Ok(())
        });
        Ok((space, kernel))
    })
}
