//! Python objects to values and back.

use std::collections::BTreeSet;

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

/// The deepest value that is spelt out, and how many items it may have in containers that it holds more than once.
/// `codec.py` has the same limits, so that a value is the same whichever way it travels.
const DEEPEST: usize = MAX_DEPTH - 6;
const MOST_REPEATED_ITEMS: usize = 100_000;

/// The value for a Python object. What has no type of ours, refers to itself or repeats too much is pickled.
pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    with_outer_levels(object, 0)
}

/// The same, with the outer `levels` of containers spelt out whatever they hold.
fn with_outer_levels(object: &Bound<'_, PyAny>, levels: usize) -> PyResult<Value> {
    match Conversion::default().value(object, 0)? {
        Some(value) => Ok(value),
        None if levels > 0 => container(object, |item| with_outer_levels(item, levels - 1).map(Some))?
            .map_or_else(|| pickled(object), Ok),
        None => pickled(object),
    }
}

/// The value for one action. It reads an integer of any class quickly, and a tensor or the like as an array.
#[inline]
pub fn action_from_python(action: &Bound<'_, PyAny>) -> PyResult<Value> {
    if !action.is_instance_of::<PyUntypedArray>() && !action.is_instance_of::<PyTuple>() {
        if let Ok(integer) = action.extract() {
            return Ok(Value::Int(integer));
        }
        // flatland-rl's actions are an enum whose members are no integers.
        if action.get_type().name()? == "RailEnvActions" {
            return from_python(&action.getattr(intern!(action.py(), "value"))?);
        }
    }
    match from_python(action)? {
        Value::Pickled(pickle) => {
            let array = action.py().import("envyard._actions")?.call_method1("as_array", (action,))?;
            if array.is_none() { Ok(Value::Pickled(pickle)) } else { from_python(&array) }
        }
        value => Ok(value),
    }
}

/// The value for an option. A list may hold one object many times over, and so be tiny in Python and vast here.
pub fn option_from_python(name: &str, object: &Bound<'_, PyAny>) -> PyResult<Value> {
    const MOST_BYTES: usize = 1 << 30;
    fn room_after(object: &Bound<'_, PyAny>, room: usize, depth: usize) -> Option<usize> {
        let room = room.checked_sub(size_of::<Value>())?;
        let items = if object.is_exact_instance_of::<PyString>() || object.is_exact_instance_of::<PyBytes>() {
            return room.checked_sub(object.len().unwrap_or(0));
        } else if depth >= DEEPEST {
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
        Some(_) => with_outer_levels(object, 2),
        None => Err(envyard::error!(
            InvalidArgument,
            "the lists and texts in `{name}` are over the limit of 1 GiB"
        ))
        .or_raise(),
    }
}

/// The dict for any mapping.
pub fn dict_from_python(mapping: &Bound<'_, PyAny>) -> PyResult<Dict> {
    let entry = |item: PyResult<Bound<'_, PyAny>>| {
        let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item?.extract()?;
        Ok((from_python(&key)?, from_python(&value)?))
    };
    mapping.call_method0(intern!(mapping.py(), "items"))?.try_iter()?.map(entry).collect()
}

fn pickled(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    object.py().import("cloudpickle")?.call_method1("dumps", (object,))?.extract().map(Value::Pickled)
}

/// The value for a container with each item converted, or the pickle of anything else. `None` if an item has none.
fn container(
    object: &Bound<'_, PyAny>,
    mut convert: impl FnMut(&Bound<'_, PyAny>) -> PyResult<Option<Value>>,
) -> PyResult<Option<Value>> {
    let mut items = |all: &Bound<'_, PyAny>| {
        all.try_iter()?.map(|item| convert(&item?)).collect::<PyResult<Option<Vec<_>>>>()
    };
    let class = object.get_type().name()?;
    Ok(if object.is_exact_instance_of::<PyList>() {
        items(object)?.map(Value::List)
    } else if object.is_exact_instance_of::<PyTuple>() {
        items(object)?.map(Value::Tuple)
    } else if object.is_exact_instance_of::<PyDict>() || class == "OrderedDict" {
        let Some(keys) = items(object)? else { return Ok(None) };
        items(&object.call_method0("values")?)?
            .map(|values| Value::Dict(keys.into_iter().zip(values).collect()))
    } else if class == "GraphInstance" && object.len()? == 3 {
        items(object)?.and_then(|parts| parts.try_into().ok()).map(Value::Graph)
    } else {
        Some(pickled(object)?)
    })
}

/// The containers that one value has shown so far.
#[derive(Default)]
struct Conversion {
    seen: BTreeSet<usize>,
    repeated_items: usize,
}

impl Conversion {
    /// `None` if the object is too deep, or repeats too much.
    fn value(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Option<Value>> {
        if let Some(plain) = plain(object)? {
            return Ok(Some(plain));
        }
        if !self.seen.insert(object.as_ptr().addr()) {
            self.repeated_items += object.len().unwrap_or(0);
        }
        if depth >= DEEPEST || self.repeated_items > MOST_REPEATED_ITEMS {
            return Ok(None);
        }
        container(object, |item| self.value(item, depth + 1))
    }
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
