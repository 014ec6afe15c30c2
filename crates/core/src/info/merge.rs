//! Joins values of different types under one key, losing none.

use std::borrow::Cow;

use super::{Batched, Data, Field, Infos};
use crate::{Array, DType, Number, Value};

/// The mask and the values of fields that share a key.
pub(super) fn fields(same: &[&Field], len: usize) -> (Vec<bool>, Batched<'static>) {
    let mut mask = vec![false; len];
    for field in same {
        mask.iter_mut().zip(&field.mask).for_each(|(any, set)| *any |= set);
    }
    if let Some(floats) = floats_beside_integers(same) {
        return (mask, Batched::Numbers(Cow::Owned(floats)));
    }
    let value = |env: usize| same.iter().rfind(|field| field.mask[env]).map(|field| field.value(env));
    let values: Vec<Value> = (0..len).map(|env| value(env).unwrap_or_default()).collect();
    let given = || values.iter().enumerate().filter(|(env, _)| mask[*env]);
    let batched = if given().all(|(_, value)| matches!(value, Value::Dict(_))) {
        let mut nested = Infos::new(len);
        given().for_each(|(env, value)| nested.extend(env, value.as_dict().cloned().unwrap_or_default()));
        Batched::Nested(Cow::Owned(nested))
    } else {
        let arrays: Option<Vec<_>> = given().map(|(env, value)| Some((env, as_array(value)?))).collect();
        match arrays.and_then(|arrays| stack(&arrays, len)) {
            Some(array) => Batched::Numbers(Cow::Owned(array)),
            None => Batched::Values(values),
        }
    };
    (mask, batched)
}

/// The quick way for what toy text does on every step: `prob` is 1 after a reset and a float after a step.
fn floats_beside_integers(same: &[&Field]) -> Option<Array> {
    fn scalars(field: &Field, dtype: DType) -> Option<&Array> {
        match &field.data {
            Data::Numbers(_, array) if array.dtype() == dtype && array.shape().len() == 1 => Some(array),
            _ => None,
        }
    }
    let &[a, b] = same else { return None };
    let (floats, integers) = if scalars(a, DType::Float64).is_some() { (a, b) } else { (b, a) };
    let mut merged = scalars(floats, DType::Float64)?.clone();
    let given = scalars(integers, DType::Int64)?.as_slice::<i64>().ok()?.iter().zip(&integers.mask);
    let mut exact = true;
    for (slot, (&integer, &set)) in merged.as_slice_mut::<f64>().ok()?.iter_mut().zip(given) {
        exact &= integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
        *slot = if set { integer as f64 } else { *slot };
    }
    exact.then_some(merged)
}

fn as_array(value: &Value) -> Option<Cow<'_, Array>> {
    Some(match value {
        Value::Bool(value) => Cow::Owned(Array::full(&[], *value)),
        Value::Int(value) => Cow::Owned(Array::full(&[], *value)),
        Value::Float(value) => Cow::Owned(Array::full(&[], *value)),
        Value::Scalar(array) | Value::Array(array) => Cow::Borrowed(array),
        _ => return None,
    })
}

/// Stacks arrays of one shape, in their common dtype or a wider one that holds every value exactly.
fn stack(arrays: &[(usize, Cow<Array>)], len: usize) -> Option<Array> {
    let first = &arrays.first()?.1;
    if arrays.iter().any(|(_, array)| array.shape() != first.shape()) {
        return None;
    }
    let dtypes = || arrays.iter().map(|(_, array)| array.dtype());
    let widest = if dtypes().any(DType::is_float) { DType::Float64 } else { DType::Int64 };
    let dtype = if dtypes().all(|dtype| dtype == first.dtype()) { first.dtype() } else { widest };
    let mut stacked = Array::zeros(dtype, &[&[len], first.shape()].concat());
    let width = first.len() * dtype.size();
    for (env, array) in arrays {
        let rounds = |number| matches!(number, Number::Int(value) if value as f64 as i128 != value);
        if dtype.is_float() && !array.dtype().is_float() && array.view().numbers().any(rounds) {
            return None;
        }
        stacked.bytes_mut()[env * width..][..width].copy_from_slice(array.cast(dtype).ok()?.bytes());
    }
    Some(stacked)
}
