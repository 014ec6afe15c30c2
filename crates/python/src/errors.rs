//! Errors from Rust to Python.

use envyard::{Crash, Error, Value};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// The exception that `envyard._errors` chooses for an error's kind.
#[cold]
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        let record = error.record().map(|record| PyBytes::new(py, record));
        let details =
            (format!("{:?}", error.kind()), error.to_string(), error.env_index(), error.traceback(), record);
        let made =
            py.import("envyard._errors").and_then(|errors| errors.call_method1("from_native", details));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// Checks the file of a failure, and returns the token of its pool and the env's place in that.
#[pyfunction]
pub fn crash_origin(file: &[u8]) -> PyResult<(Option<String>, i64)> {
    let Crash(fields) = Crash::read(file).or_raise()?;
    let token = fields.get("token").and_then(|token| token.as_str().ok()).map(str::to_owned);
    Ok((token, fields.require("place").and_then(Value::as_int).or_raise()?))
}

/// The file of a failure, with what the env has got from the script.
#[pyfunction]
pub fn crash_with_context(file: &[u8], context: &[u8]) -> PyResult<Vec<u8>> {
    Ok(Crash(Crash::read(file).or_raise()?.0.with("context", Value::Bytes(context.to_vec()))).write())
}

/// Turns our errors into exceptions.
pub trait OrRaise<T> {
    /// The value, or the exception.
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for envyard::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}
