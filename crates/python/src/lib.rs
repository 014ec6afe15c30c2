//! The only PyO3 code: exports a registry of envs as the native half of the Python package.

mod actions;
mod arrays;
mod embedding;
mod errors;
mod first_ready;
mod infos;
mod parallel;
mod pool;
mod results;
mod sb3;
mod seeds;
mod shards;
mod spaces;
mod values;

use std::ffi::OsString;
use std::sync::OnceLock;

use envyard::Registry;
use pyo3::prelude::*;
use pyo3::types::PyDict;

static REGISTRY: OnceLock<Registry> = OnceLock::new();

fn registry() -> &'static Registry {
    REGISTRY.get().unwrap_or_else(|| Registry::standard())
}

/// Fills a module with what the Python package needs in order to serve the envs of `registry`.
pub fn export(module: &Bound<'_, PyModule>, registry: Registry) -> PyResult<()> {
    let _ = REGISTRY.set(registry);
    embedding::install(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<pool::Pool>()?;
    module.add_class::<parallel::World>()?;
    module.add_class::<shards::Host>()?;
    module.add_function(wrap_pyfunction!(ids, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}

/// The ids of the native envs.
#[pyfunction]
fn ids() -> Vec<&'static str> {
    registry().ids().collect()
}

/// Runs the conformance check, and returns its text and its findings.
#[pyfunction]
fn check(
    py: Python<'_>,
    env: String,
    options: &Bound<'_, PyDict>,
    context: &Bound<'_, PyDict>,
) -> PyResult<Checked> {
    let (config, embedding, signals) = embedding::configure(env, options, context)?;
    let report = signals.or_raise(py.detach(|| registry().check(&config, &embedding)))?;
    let row = |it: &envyard::Finding| {
        (it.check.clone(), format!("{:?}", it.verdict).to_lowercase(), it.message.clone())
    };
    Ok((report.to_string(), report.findings.iter().map(row).collect()))
}

type Checked = (String, Vec<(String, String, String)>);

/// Runs the command line, with `python` as the interpreter unless the user names one.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>, python: Option<std::path::PathBuf>) -> u8 {
    py.detach(|| envyard_cli::main(words, registry(), envyard::Embedding { python, ..Default::default() }))
}

#[cfg(feature = "wheel")]
#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export(module, Registry::standard().clone())
}
