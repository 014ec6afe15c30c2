//! The arguments of `reset`, from Python.

use envyard::limits::MAX_SEED_BITS;
use envyard::{Reset, Seed, Seeds};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};

use crate::values::dict_from_python;

fn seed(given: &Bound<'_, PyAny>) -> PyResult<Seed> {
    if let Ok(small) = given.extract::<u64>() {
        return Ok(small.into());
    }
    let not_integer = |_| PyTypeError::new_err(format!("a seed must be an integer or None, not {given:?}"));
    let integer = given.call_method0("__index__").map_err(not_integer)?;
    let bits: usize = integer.call_method0("bit_length")?.extract()?;
    if integer.lt(0)? || bits > MAX_SEED_BITS {
        return Err(PyValueError::new_err(format!(
            "a seed must not be negative, nor over {MAX_SEED_BITS} bits long"
        )));
    }
    let bytes = integer.call_method1("to_bytes", (bits.div_ceil(8), "little"))?;
    Ok(Seed::from_le_bytes(bytes.cast::<PyBytes>()?.as_bytes()))
}

/// Reads one seed, or one for each env.
pub fn seeds(given: &Bound<'_, PyAny>) -> PyResult<Seeds> {
    let is_many = given.is_instance_of::<PyList>()
        || given.is_instance_of::<PyTuple>()
        || given.is_instance_of::<pyo3::types::PyRange>()
        || given.cast::<PyUntypedArray>().is_ok_and(|array| array.ndim() > 0);
    if !is_many {
        return seed(given).map(Seeds::From);
    }
    let one = |item: Bound<'_, PyAny>| (!item.is_none()).then(|| seed(&item)).transpose();
    given.try_iter()?.map(|item| one(item?)).collect::<PyResult<_>>().map(Seeds::Each)
}

/// Refuses a mask as Gymnasium does.
fn mask(name: &str, given: &Bound<'_, PyAny>, num_envs: usize) -> PyResult<Vec<bool>> {
    let Ok(array) = given.cast::<PyUntypedArray>() else {
        return Err(PyTypeError::new_err(format!("{name} must be a NumPy array, not {}", given.get_type())));
    };
    if array.shape() != [num_envs] {
        let shape = array.shape();
        return Err(PyValueError::new_err(format!("{name} must have shape [{num_envs}], not {shape:?}")));
    }
    match array.cast::<PyArray1<bool>>() {
        Ok(mask) => Ok(mask.try_readonly()?.as_array().to_vec()),
        Err(_) => Err(PyTypeError::new_err(format!("{name} must have dtype bool, not {}", array.dtype()))),
    }
}

/// Reads the mask of a step, which may be a list too.
pub fn step_mask(given: &Bound<'_, PyAny>, num_envs: usize) -> PyResult<Vec<bool>> {
    if given.is_instance_of::<PyList>() { given.extract() } else { mask("mask", given, num_envs) }
}

/// Reads the arguments. With `num_envs`, the option `reset_mask` is ours, not the envs'.
pub fn reset(
    seed: Option<&Bound<'_, PyAny>>,
    options: Option<&Bound<'_, PyAny>>,
    num_envs: Option<usize>,
) -> PyResult<Reset> {
    let mut reset = Reset { seeds: seed.map(seeds).transpose()?.unwrap_or_default(), ..Reset::default() };
    if let Some((each, num_envs)) = options.and_then(|options| options.cast::<PyList>().ok()).zip(num_envs) {
        if each.len() != num_envs {
            return Err(PyValueError::new_err(format!(
                "expected {num_envs} options, one for each env, got {}",
                each.len()
            )));
        }
        let own =
            |options: Bound<'_, PyAny>| self::reset(None, Some(&options).filter(|it| !it.is_none()), None);
        reset.each_options = each.iter().map(|options| Ok(own(options)?.options)).collect::<PyResult<_>>()?;
        if reset.each_options.iter().flatten().any(|options| options.get("reset_mask").is_some()) {
            return Err(PyValueError::new_err(
                "`reset_mask` is for all envs, so it cannot stand in one env's options",
            ));
        }
    } else if let Some(options) = options {
        let Ok(options) = options.cast::<pyo3::types::PyMapping>() else {
            return Err(PyTypeError::new_err(format!(
                "options must be a dict or None, not {}",
                options.get_type()
            )));
        };
        let copy = PyDict::new(options.py());
        copy.update(options)?;
        if let Some((given, num_envs)) = copy.get_item("reset_mask")?.zip(num_envs) {
            reset.mask = Some(mask("options['reset_mask']", &given, num_envs)?);
            copy.del_item("reset_mask")?;
        }
        reset.options = Some(dict_from_python(&copy)?);
    }
    Ok(reset)
}
