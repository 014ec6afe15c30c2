//! Errors from Rust to Python.

use envyard::Error;
use pyo3::prelude::*;

/// The exception that `envyard._errors` chooses for an error's kind.
#[cold]
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        let details =
            (format!("{:?}", error.kind()), error.to_string(), error.env_index(), error.traceback());
        let made =
            py.import("envyard._errors").and_then(|errors| errors.call_method1("from_native", details));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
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
