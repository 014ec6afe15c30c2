//! The only PyO3 code: the native half of the Python package, for any registry of envs.
//!
//! [`module!`] makes a wheel of one's own envs. Each wheel has its own copy of this runtime, so envs are
//! stepped with no boundary between, and all of them share the classes of the Python package `envyard`.

mod actions;
mod arrays;
mod embedding;
mod errors;
mod flat_infos;
mod infos;
mod parallel;
mod pool;
mod pool_lock;
mod registry;
mod results;
mod sb3;
mod seeds;
mod shard_host;
mod shard_link;
mod signals;
mod spaces;
mod texts;
mod values;

use std::ffi::OsString;

pub use envyard::Registry;
pub use pyo3;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::OrRaise;

use crate::registry::{REGISTRY, registry};

/// Defines the Python module `$name`, with the envs that a closure adds to an empty [`Registry`].
/// Python knows each as `"name:Id-v0"`.
#[macro_export]
macro_rules! module {
    ($name:ident, $register:expr) => {
        #[$crate::pyo3::pymodule(crate = "::envyard_python::pyo3", gil_used = true)]
        fn $name(
            module: &$crate::pyo3::Bound<'_, $crate::pyo3::types::PyModule>,
        ) -> $crate::pyo3::PyResult<()> {
            let (mut registry, register): (_, fn(&mut $crate::Registry)) = (Default::default(), $register);
            register(&mut registry);
            $crate::export(module, registry)
        }
    };
}

/// Offers these envs to the Python package under the name of `module`'s package, and adds nothing to
/// `module`. Call it once, in place of [`module!`], from a PyO3 module that has contents of its own.
/// That module must declare `gil_used = true`, since the binding relies on the GIL.
pub fn export(module: &Bound<'_, PyModule>, registry: Registry) -> PyResult<()> {
    let (py, name) = (module.py(), module.name()?.to_string());
    let package = name.rsplit_once('.').map_or(&name[..], |(package, _)| package);
    let registry = registry.prefixed(&format!("{package}:"));
    if REGISTRY.get().is_some_and(|first| !first.ids().eq(registry.ids())) {
        return Err(PyImportError::new_err(format!("the library of {name} has exported other envs already")));
    }
    let native = PyModule::new(py, &format!("{package}._envyard"))?;
    fill(&native, registry)?;
    py.import("envyard._wheels")?.call_method1("add", (package, native)).map(drop)
}

/// Fills a module with what the Python package needs in order to serve the envs of `registry`.
#[doc(hidden)]
pub fn fill(module: &Bound<'_, PyModule>, registry: Registry) -> PyResult<()> {
    let _ = REGISTRY.set(registry);
    embedding::install(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<pool::Pool>()?;
    module.add_class::<parallel::World>()?;
    module.add_class::<shard_host::ShardHost>()?;
    module.add_function(wrap_pyfunction!(ids, module)?)?;
    module.add_function(wrap_pyfunction!(option_names, module)?)?;
    module.add_function(wrap_pyfunction!(same_word, module)?)?;
    module.add_function(wrap_pyfunction!(registration, module)?)?;
    module.add_function(wrap_pyfunction!(snapshot_backend, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(env_of, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}

/// The ids of the native envs.
#[pyfunction]
fn ids() -> Vec<&'static str> {
    registry().ids().collect()
}

/// The names of the options.
#[pyfunction]
fn option_names() -> Vec<&'static str> {
    envyard::Config::OPTIONS.into()
}

/// Whether two spellings are of one word.
#[pyfunction]
fn same_word(a: &str, b: &str) -> bool {
    envyard::same_word(a, b)
}

/// How the reference registers an id, or `None` if the id is not native.
#[pyfunction]
fn registration<'py>(py: Python<'py>, id: &str) -> PyResult<Bound<'py, PyAny>> {
    let fields = registry().reference_of(id).map(|reference| match reference {
        None => envyard::Dict::new().with("id", id),
        Some((_, stock)) => envyard::Dict::new()
            .with("id", stock.id.as_str())
            .with("entry_point", stock.entry_point.as_str())
            .with("arguments", stock.arguments.clone())
            .with("max_episode_steps", stock.max_episode_steps.map(|steps| steps as i64)),
    });
    values::to_python(py, &fields.into())
}

/// The backend that a snapshot was taken on.
#[pyfunction]
fn snapshot_backend(snapshot: &[u8]) -> PyResult<Option<String>> {
    let (header, _) = envyard::snapshot::Reader::open(snapshot).or_raise()?;
    Ok(header.settings.into_iter().find(|(name, _)| name == "backend").map(|(_, backend)| backend))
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
    let report = signals.or_raise(py.detach(|| registry().check_embedded(&config, &embedding)))?;
    let row = |it: &envyard::Finding| {
        (it.check.clone(), format!("{:?}", it.verdict).to_lowercase(), it.message.clone())
    };
    Ok((report.to_string(), report.findings.iter().map(row).collect()))
}

type Checked = (String, Vec<(String, String, String)>);

/// The id that a command line is about.
#[pyfunction]
fn env_of(words: Vec<OsString>) -> Option<String> {
    envyard_cli::env_of(words)
}

/// Runs the command line, with `python` as the interpreter unless the user names one. It lists the ids of
/// other wheels beside ours.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>, python: Option<std::path::PathBuf>, others: Vec<String>) -> u8 {
    let mut registry = registry().clone();
    for id in others {
        registry.register_blueprint(&id, |_| Err(envyard::error!(Unsupported, "the env is another wheel's")));
    }
    py.detach(|| envyard_cli::main(words, &registry, envyard::CallerContext { python, ..Default::default() }))
}
