//! What Rust needs from the Python process around it: options, logging and `workers=0`.
#![allow(unsafe_code)]

use std::io::Write;
use std::sync::Arc;

use envyard::{BOOT, CallerContext, Config, Handler, Host, OwnedSocket, WORKER_MODULES, adopt_socket};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::OrRaise;
use crate::shard_link::start_shards;
use crate::signals::{BACKGROUND, Signals, call_or_keep, call_python, note_fork, on_python_thread};
use crate::values::{dict_from_python, option_from_python};

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Warn || metadata.target().starts_with("envyard")
    }

    fn log(&self, record: &log::Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (message, is_warning) = (record.args().to_string(), record.level() <= log::Level::Warn);
        let method = if is_warning { "warning".to_owned() } else { record.level().as_str().to_lowercase() };
        let pass_on = |py: Python| {
            py.import("logging")?
                .call_method1("getLogger", ("envyard",))?
                .call_method1(method.as_str(), (&message,))
                .map(drop)
        };
        let is_logged = on_python_thread() && matches!(call_python(pass_on), Some(Ok(())));
        if is_warning && !is_logged {
            let _ = writeln!(std::io::stderr(), "envyard: {message}");
        }
    }

    fn flush(&self) {}
}

/// Hooks into logging and forking, and offers what a replay in this process needs.
pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
    module.add_function(wrap_pyfunction!(install_worker, module)?)?;
    module.add_function(wrap_pyfunction!(crate::errors::crash_origin, module)?)?;
    module.add_function(wrap_pyfunction!(crate::errors::crash_with_context, module)?)?;
    if cfg!(windows) {
        return Ok(());
    }
    let hooks = PyDict::new(module.py());
    hooks.set_item("after_in_child", wrap_pyfunction!(note_fork, module)?)?;
    module.py().import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
}

/// Makes the worker's modules importable in this process.
#[pyfunction]
pub fn install_worker(py: Python<'_>) -> PyResult<()> {
    let boot = PyDict::new(py);
    py.import("builtins")?.call_method1("exec", (BOOT, &boot))?;
    boot.as_any().get_item("install")?.call1((WORKER_MODULES,)).map(drop)
}

/// Runs the worker's own code in this process.
fn in_process(script: Py<PyAny>, signals: Signals) -> Host {
    Host::Caller(Arc::new(move |memory| {
        let server = call_or_keep(&signals, |py| {
            install_worker(py)?;
            py.import("envyard_worker.local")?
                .call_method1("LocalServer", (memory, &script))?
                .getattr("handle")
                .map(Bound::unbind)
        })?;
        let signals = signals.clone();
        let handler: Handler = Box::new(move |request| {
            call_or_keep(&signals, |py| server.call1(py, (PyBytes::new(py, request),))?.extract(py))
        });
        Ok(handler)
    }))
}

/// The threads of `envyard._context_server` that serve one worker.
struct ContextService(Option<Py<PyAny>>);

impl ContextService {
    fn start(script: &Py<PyAny>, signals: &Signals) -> envyard::Result<(OwnedSocket, Box<dyn Send>)> {
        call_or_keep(signals, |py| {
            let server = script.call_method0(py, "serve")?;
            // SAFETY: `detach` gives up a descriptor that is open, and that Python will not close.
            let socket = unsafe { adopt_socket(server.call_method0(py, "detach")?.extract(py)?) };
            Ok((socket, Box::new(Self(Some(server))) as _))
        })
    }
}

impl Drop for ContextService {
    fn drop(&mut self) {
        call_python(|py| self.0.take().map(|server| server.call_method0(py, "stop").is_ok()));
    }
}

/// Reads the user's options, and the `context` that `envyard._making` has gathered.
pub fn configure(
    env: String,
    options: &Bound<'_, PyDict>,
    context: &Bound<'_, PyDict>,
) -> PyResult<(Config, CallerContext, Signals)> {
    BACKGROUND.import(options.py(), "envyard._background", "background")?;
    let mut config = Config::new(env);
    for (name, value) in options {
        let name: String = name.extract()?;
        config.set_by_name(&name, option_from_python(&name, &value)?).or_raise()?;
    }
    let (signals, context) = (Signals::default(), context.as_any());
    let (script, watched, kept) = (context.get_item("script")?, signals.clone(), signals.clone());
    let served = script.clone().unbind();
    let embedding = CallerContext {
        factories: context.get_item("factories")?.extract()?,
        registered: dict_from_python(&context.get_item("registered")?)?,
        difference: context.get_item("difference")?.extract()?,
        bounds_may_differ: context.get_item("bounds_may_differ")?.extract()?,
        python: context.get_item("python")?.extract()?,
        sys_path: context.get_item("sys_path")?.extract()?,
        python_flags: context.get_item("python_flags")?.extract()?,
        carried_arguments: script.call_method0("carried_names")?.extract()?,
        context_server: Some(Arc::new(move || ContextService::start(&served, &kept))),
        first_env: context.get_item("first_env")?.extract()?,
        is_shard: context.contains("is_shard")?,
        shards: context.get_item("shards").ok().map(|launch| {
            let (launch, signals) = (launch.unbind(), signals.clone());
            Arc::new(move |limits| start_shards(&launch, limits, &signals)) as _
        }),
        token: context.get_item("token")?.extract()?,
        print_to_stderr: false,
        in_process: Some(in_process(script.unbind(), signals.clone())),
        interrupt: Some(Arc::new(move |waited| watched.interrupted(waited))),
    };
    Ok((config, embedding, signals))
}
