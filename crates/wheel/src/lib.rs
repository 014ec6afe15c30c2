//! `envyard._native`: the binding, with our own envs. It is a crate apart so that other wheels share its build.

use envyard_python::Registry;
use envyard_python::pyo3::prelude::*;

// The binding reads NumPy's arrays in place, which is sound only under the GIL.
#[pymodule(crate = "envyard_python::pyo3", gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    envyard_python::fill(module, Registry::standard().clone())
}
