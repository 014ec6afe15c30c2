//! Actions as Python callers give them.

use envyard::{ActionSink, Actions, ArrayRef, Error, Result, Space, bail, error};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use crate::arrays;
use crate::values::{from_python, to_python};

/// A batch of actions as Gymnasium shapes it, or one env's action.
pub struct Given<'a, 'py> {
    pub object: &'a Bound<'py, PyAny>,
    /// Whether each leaf has an axis of envs.
    pub is_batch: bool,
}

impl Actions for Given<'_, '_> {
    #[inline]
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        self.walk(sink.layout().space(), self.object, sink, &mut 0)
    }
}

#[cold]
fn unreadable(cause: PyErr) -> Error {
    error!(InvalidAction, "the actions cannot be read: {cause}")
}

impl Given<'_, '_> {
    fn walk(
        &self,
        space: &Space,
        object: &Bound<'_, PyAny>,
        sink: &mut ActionSink,
        leaf: &mut usize,
    ) -> Result<()> {
        let expect_parts = |count: usize| match object.len() {
            Ok(len) if len == count => Ok(()),
            _ => bail!(
                InvalidAction,
                "expected one entry for each of the {count} parts of {space}, got {object:?}"
            ),
        };
        match space {
            Space::Tuple(parts) => {
                expect_parts(parts.len())?;
                let mut parts = parts.iter().enumerate();
                parts.try_for_each(|(at, part)| {
                    self.walk(part, &object.get_item(at).map_err(unreadable)?, sink, leaf)
                })
            }
            Space::Dict(entries) => {
                expect_parts(entries.len())?;
                entries.iter().try_for_each(|(key, part)| {
                    let item = to_python(object.py(), key).and_then(|key| object.get_item(key));
                    self.walk(part, &item.map_err(unreadable)?, sink, leaf)
                })
            }
            _ => {
                *leaf += 1;
                match space.array_type() {
                    Some((_, shape)) => self.numbers(object, sink, *leaf - 1, shape),
                    None => self.values(object, sink, *leaf - 1),
                }
            }
        }
    }

    fn values(&self, object: &Bound<'_, PyAny>, sink: &mut ActionSink, leaf: usize) -> Result<()> {
        let values = match self.is_batch {
            true if object.is_instance_of::<PyString>() => {
                bail!(InvalidAction, "expected one action for each env, got a string")
            }
            true => object.try_iter().and_then(|items| items.map(|item| from_python(&item?)).collect()),
            false => from_python(object).map(|value| vec![value]),
        };
        sink.values(leaf, values.map_err(unreadable)?)
    }

    #[inline]
    fn numbers(
        &self,
        object: &Bound<'_, PyAny>,
        sink: &mut ActionSink,
        leaf: usize,
        shape: &[usize],
    ) -> Result<()> {
        if let Some(taken) =
            object.cast::<PyUntypedArray>().ok().and_then(|array| self.take(array, sink, leaf, shape))
        {
            return taken;
        }
        if !self.is_batch
            && object.is_exact_instance_of::<PyInt>()
            && let Ok(integer) = object.extract::<i64>()
        {
            return sink.elements(leaf, ArrayRef::new(&[integer]));
        }
        let array = self.as_array(object, sink, shape).map_err(unreadable)?;
        self.take(&array, sink, leaf, shape)
            .unwrap_or_else(|| bail!(InvalidAction, "expected numbers as actions, got {object:?}"))
    }

    /// Takes an array whose elements can be read in place. Axes of extent 1 do not matter, but for that of envs.
    #[inline]
    fn take(
        &self,
        array: &Bound<'_, PyUntypedArray>,
        sink: &mut ActionSink,
        leaf: usize,
        shape: &[usize],
    ) -> Option<Result<()>> {
        arrays::with_elements(array, |elements| {
            let given = array.shape();
            if self.is_batch {
                sink.expect_count(given.first().copied().unwrap_or(0))?;
            }
            let row = &given[usize::from(self.is_batch)..];
            if !row.iter().filter(|&&extent| extent != 1).eq(shape.iter().filter(|&&extent| extent != 1)) {
                bail!(InvalidAction, "expected actions of shape {shape:?}, got shape {row:?}");
            }
            sink.elements(leaf, elements)
        })
    }

    /// Converts a list, a tensor or an array of another layout.
    fn as_array<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        sink: &ActionSink,
        shape: &[usize],
    ) -> PyResult<Bound<'py, PyUntypedArray>> {
        static CONVERT: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        let convert = CONVERT.import(object.py(), "envyard._actions", "as_array")?;
        let array = convert.call1((object,))?;
        if !array.is_none() || !self.is_batch {
            return array
                .cast_into()
                .map_err(|_| PyTypeError::new_err(format!("{object:?} holds no numbers")));
        }
        let ignored: Vec<usize> = (0..sink.num_envs()).filter(|&row| sink.is_ignored(row)).collect();
        Ok(object
            .py()
            .import("envyard._actions")?
            .call_method1("without_ignored", (object, ignored, shape))?
            .cast_into()?)
    }
}
