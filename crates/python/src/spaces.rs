//! Spaces as Gymnasium's objects.

use envyard::{Array, DType, Space};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::arrays;
use crate::values::to_python;

/// A new Gymnasium space that equals ours.
pub fn to_gymnasium<'py>(py: Python<'py>, space: &Space) -> PyResult<Bound<'py, PyAny>> {
    let (classes, named) = (py.import("gymnasium.spaces")?, PyDict::new(py));
    let array = |array: &Array| arrays::copied(py, array.shape(), array.view());
    let all = |parts: &[Space]| parts.iter().map(|part| to_gymnasium(py, part)).collect::<PyResult<Vec<_>>>();
    match space.array_type() {
        // Older Gymnasiums have no such argument for a Discrete.
        Some((DType::Int64, _)) if matches!(space, Space::Discrete { .. }) => {}
        Some((dtype, _)) if !matches!(space, Space::MultiBinary { .. }) => {
            named.set_item("dtype", arrays::descriptor(py, dtype))?
        }
        _ => {}
    }
    match space {
        Space::Box { low, high } => classes.call_method("Box", (array(low)?, array(high)?), Some(&named)),
        Space::Discrete { n, start, .. } => {
            named.set_item("start", start)?;
            classes.call_method("Discrete", (n,), Some(&named))
        }
        Space::MultiDiscrete { nvec, start } => {
            named.set_item("start", array(start)?)?;
            classes.call_method("MultiDiscrete", (array(nvec)?,), Some(&named))
        }
        Space::MultiBinary { shape } if shape.len() == 1 => classes.call_method1("MultiBinary", (shape[0],)),
        Space::MultiBinary { shape } => classes.call_method1("MultiBinary", (shape,)),
        Space::Tuple(parts) => classes.call_method1("Tuple", (all(parts)?,)),
        Space::OneOf(parts) => classes.call_method1("OneOf", (all(parts)?,)),
        // As a list of pairs, since Gymnasium would sort the keys of a dict.
        Space::Dict(entries) => {
            let pairs = entries.iter().map(|(key, part)| Ok((to_python(py, key)?, to_gymnasium(py, part)?)));
            classes.call_method1("Dict", (pairs.collect::<PyResult<Vec<_>>>()?,))
        }
        Space::Text { min_length, max_length, charset } => {
            named.set_item("min_length", min_length)?;
            named.set_item("charset", charset)?;
            classes.call_method("Text", (max_length,), Some(&named))
        }
        Space::Sequence { feature, stack } => classes.call_method(
            "Sequence",
            (to_gymnasium(py, feature)?,),
            Some(&[("stack", stack)].into_py_dict(py)?),
        ),
        Space::Graph { node, edge } => {
            let edge = edge.as_deref().map(|edge| to_gymnasium(py, edge)).transpose()?;
            classes.call_method1("Graph", (to_gymnasium(py, node)?, edge))
        }
        Space::Custom { .. } => classes.call_method0("Space"),
    }
}
