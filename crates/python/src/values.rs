//! Python objects to values and back.

use envyard::limits::MAX_DEPTH;
use envyard::{Array, Dict, Value};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};

use crate::arrays;
use crate::errors::OrRaise;

/// The Python object for a value.
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    let all = |items: &[Value]| items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>();
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Int(value) => value.into_bound_py_any(py),
        Value::Float(value) => value.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Value::Scalar(array) => arrays::copied(py, &[], array.view())?.get_item(()),
        Value::Array(array) => arrays::copied(py, array.shape(), array.view()),
        Value::List(items) => all(items)?.into_bound_py_any(py),
        Value::Tuple(items) => Ok(PyTuple::new(py, all(items)?)?.into_any()),
        Value::Dict(dict) => {
            dict_to_python(py, dict.iter().map(|(key, value)| (key, value.clone()))).map(Bound::into_any)
        }
        Value::Graph(parts) => {
            py.import("gymnasium.spaces")?.call_method1("GraphInstance", PyTuple::new(py, all(&**parts)?)?)
        }
        Value::Pickled(bytes) => py.import("pickle")?.call_method1("loads", (PyBytes::new(py, bytes),)),
    }
}

/// A dict of these entries.
pub fn dict_to_python<'py, 'a>(
    py: Python<'py>,
    entries: impl Iterator<Item = (&'a Value, Value)>,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (key, value) in entries {
        dict.set_item(to_python(py, key)?, to_python(py, &value)?)?;
    }
    Ok(dict)
}

/// The value for a Python object. What has no type of ours is pickled.
pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    convert(object, 0)
}

/// The value for an option. A list may hold one object many times over, and so be tiny in Python and vast here.
pub fn option_from_python(name: &str, object: &Bound<'_, PyAny>) -> PyResult<Value> {
    const MOST_BYTES: usize = 1 << 30;
    fn room_after(object: &Bound<'_, PyAny>, room: usize, depth: usize) -> Option<usize> {
        let room = room.checked_sub(size_of::<Value>())?;
        let items = if object.is_exact_instance_of::<PyString>() || object.is_exact_instance_of::<PyBytes>() {
            return room.checked_sub(object.len().unwrap_or(0));
        } else if depth >= MAX_DEPTH / 2 {
            return Some(room);
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            dict.values().try_iter()
        } else if object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>() {
            object.try_iter()
        } else {
            return Some(room);
        };
        items.into_iter().flatten().flatten().try_fold(room, |room, item| room_after(&item, room, depth + 1))
    }
    match room_after(object, MOST_BYTES, 0) {
        Some(_) => from_python(object),
        None => Err(envyard::error!(
            InvalidArgument,
            "the lists and texts in `{name}` are over the limit of 1 GiB"
        ))
        .or_raise(),
    }
}

/// The dict for any mapping.
pub fn dict_from_python(mapping: &Bound<'_, PyAny>) -> PyResult<Dict> {
    entries(mapping, 0)
}

fn entries(mapping: &Bound<'_, PyAny>, depth: usize) -> PyResult<Dict> {
    let entry = |item: PyResult<Bound<'_, PyAny>>| {
        let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item?.extract()?;
        Ok((convert(&key, depth + 1)?, convert(&value, depth + 1)?))
    };
    mapping.call_method0(intern!(mapping.py(), "items"))?.try_iter()?.map(entry).collect()
}

fn convert(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    let py = object.py();
    if let Some(plain) = plain(object)? {
        return Ok(plain);
    }
    // Less deep than the limit, since messages to workers wrap values in a few levels more.
    if depth < MAX_DEPTH / 2 {
        let items =
            || object.try_iter()?.map(|item| convert(&item?, depth + 1)).collect::<PyResult<Vec<_>>>();
        let class = object.get_type().name()?;
        if object.is_exact_instance_of::<PyList>() {
            return items().map(Value::List);
        } else if object.is_exact_instance_of::<PyTuple>() {
            return items().map(Value::Tuple);
        } else if object.is_exact_instance_of::<PyDict>() || class == "OrderedDict" {
            return entries(object, depth).map(Value::Dict);
        } else if class == "GraphInstance"
            && let Ok(parts) = items()?.try_into()
        {
            return Ok(Value::Graph(parts));
        }
    }
    py.import("cloudpickle")?.call_method1("dumps", (object,))?.extract().map(Value::Pickled)
}

/// The value for an object that holds no others.
fn plain(object: &Bound<'_, PyAny>) -> PyResult<Option<Value>> {
    static NUMPY_SCALAR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = object.py();
    let array = |array: Bound<'_, PyAny>| {
        let array = array.cast_into::<PyUntypedArray>()?;
        let array = if array.is_c_contiguous() { array } else { array.call_method0("copy")?.cast_into()? };
        arrays::with_elements(&array, |elements| Array::from_ref(array.shape(), elements).map(Box::new))
            .transpose()
            .or_raise()
    };
    Ok(if object.is_none() {
        Some(Value::None)
    } else if object.is_exact_instance_of::<PyBool>() {
        Some(Value::Bool(object.is_truthy()?))
    } else if object.is_exact_instance_of::<PyInt>() {
        object.extract().ok().map(Value::Int)
    } else if object.is_exact_instance_of::<PyFloat>() {
        Some(Value::Float(object.extract()?))
    } else if object.is_exact_instance_of::<PyString>() {
        object.extract().ok().map(Value::Text)
    } else if object.is_exact_instance_of::<PyBytes>() {
        Some(Value::Bytes(object.extract()?))
    } else if object.is_exact_instance_of::<PyUntypedArray>() {
        array(object.clone())?.map(Value::Array)
    } else if !object.is_instance(NUMPY_SCALAR.import(py, "numpy", "generic")?)? {
        None
    } else if object.is_instance_of::<PyString>() {
        object.extract().ok().map(Value::Text)
    } else {
        array(object.call_method0("__array__")?)?.map(Value::Scalar)
    })
}
