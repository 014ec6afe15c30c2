//! A column of text, kept from step to step so that text which stays the same is neither copied nor converted.

use envyard::Value;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::values::to_python;

#[derive(Default)]
pub struct TextColumn {
    /// The latest rows, for the envs to write over.
    rows: Vec<Value>,
    /// Each row's text as Python last got it. Strings and tuples cannot be changed, so the caller may get them again.
    strings: Vec<(Value, Py<PyString>)>,
    tuple: Option<Py<PyTuple>>,
}

impl TextColumn {
    /// `len` rows to write to.
    pub fn take_rows(&mut self, len: usize) -> Vec<Value> {
        self.rows.resize(len, Value::None);
        std::mem::take(&mut self.rows)
    }

    /// The tuple of the written rows, which may be values of any kind.
    pub fn give_rows<'py>(&mut self, py: Python<'py>, rows: Vec<Value>) -> PyResult<Bound<'py, PyTuple>> {
        let mut unchanged = self.tuple.take().filter(|_| self.strings.len() == rows.len());
        self.strings.resize_with(rows.len(), || ("".into(), PyString::new(py, "").unbind()));
        for (row, (known, string)) in rows.iter().zip(&mut self.strings) {
            let Value::Text(text) = row else {
                return PyTuple::new(
                    py,
                    rows.iter().map(|row| to_python(py, row)).collect::<PyResult<Vec<_>>>()?,
                );
            };
            if *known != **text {
                known.set_text(text);
                (*string, unchanged) = (PyString::new(py, text).unbind(), None);
            }
        }
        let tuple = match unchanged {
            Some(tuple) => tuple.into_bound(py),
            None => PyTuple::new(py, self.strings.iter().map(|(_, string)| string.bind(py)))?,
        };
        (self.rows, self.tuple) = (rows, Some(tuple.clone().unbind()));
        Ok(tuple)
    }
}
