//! Python's signals and exceptions on their way through Rust, and forks.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use envyard::{Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::errors::exception;

/// For this long a wait holds back the script's signal handlers. They then mostly run between calls, where they can
/// use the envs, as to save a snapshot.
const HANDLERS_WAIT: Duration = Duration::from_secs(2);

/// A thread-local by which to end the wait of a background thread, which gets no signals.
pub static BACKGROUND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Changes in a forked child. Reading it costs far less than asking for the process id on every step.
#[inline]
pub fn fork_generation() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

#[pyfunction]
pub fn note_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// Whether Python knows this thread. Ours must not wait for the GIL, which their caller may hold.
pub fn on_python_thread() -> bool {
    // SAFETY: this only reads a thread-local, and needs no GIL.
    !unsafe { pyo3::ffi::PyGILState_GetThisThreadState() }.is_null()
}

/// Calls Python, unless that has shut down. A pool may be dropped while an exception unwinds, which is set aside.
pub fn call_python<T>(call: impl FnOnce(Python) -> T) -> Option<T> {
    Python::try_attach(|py| {
        let unwinding = PyErr::take(py);
        let result = call(py);
        unwinding.into_iter().for_each(|raised| raised.restore(py));
        result
    })
}

/// Whether Ctrl-C has been pressed, and will only raise `KeyboardInterrupt`.
fn has_plain_ctrl_c(py: Python) -> PyResult<bool> {
    // SAFETY: the thread is attached. The first call takes the pending signal, and the second puts it back.
    unsafe {
        if pyo3::ffi::PyOS_InterruptOccurred() == 0 {
            return Ok(false);
        }
        let signal = py.import("signal");
        let is_plain = signal.and_then(|signal| {
            let handler = signal.call_method1("getsignal", (signal.getattr("SIGINT")?,))?;
            Ok(handler.is(signal.getattr("default_int_handler")?))
        });
        pyo3::ffi::PyErr_SetInterrupt();
        is_plain
    }
}

/// The exception that cut a wait short, such as `KeyboardInterrupt`, on its way back through Rust.
#[derive(Clone, Default)]
pub struct Signals(Arc<Pending>);

#[derive(Default)]
struct Pending {
    raised: Mutex<Option<PyErr>>,
    /// Spares every step the lock.
    is_set: AtomicBool,
}

impl Signals {
    #[cold]
    fn replace(&self, raised: Option<PyErr>) -> Option<PyErr> {
        let mut slot = self.0.raised.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.is_set.store(raised.is_some(), Ordering::Relaxed);
        std::mem::replace(&mut slot, raised)
    }

    /// Whether a wait that has lasted this long is to end.
    pub fn interrupted(&self, waited: Duration) -> bool {
        let run_handlers = |py: Python| {
            // On the main thread no Python code may run here, since it would run the handlers.
            if let Some(Ok(call)) = BACKGROUND.get(py).map(|local| local.getattr(py, "call")) {
                call.call_method0(py, "raise_if_cancelled")?;
            }
            if waited >= HANDLERS_WAIT || has_plain_ctrl_c(py)? { py.check_signals() } else { Ok(()) }
        };
        if on_python_thread()
            && let Some(Err(raised)) = call_python(run_handlers)
        {
            self.replace(Some(raised));
        }
        self.is_pending()
    }

    /// Whether an exception is on its way.
    #[inline]
    pub fn is_pending(&self) -> bool {
        self.0.is_set.load(Ordering::Relaxed)
    }

    /// Keeps an exception, and returns the error that takes its place in Rust.
    pub fn keep(&self, raised: PyErr) -> Error {
        self.replace(Some(raised));
        Error::new(ErrorKind::Interrupted, "interrupted")
    }

    /// The result of a call that may have waited. A signal's exception goes first, so that none is lost.
    #[inline]
    pub fn or_raise<T>(&self, result: envyard::Result<T>) -> PyResult<T> {
        let raised = if self.is_pending() { self.replace(None) } else { None };
        raised.map_or_else(|| result.map_err(exception), Err)
    }
}

/// Calls Python, and keeps its exception for the user.
pub fn call_or_keep<T>(signals: &Signals, call: impl FnOnce(Python) -> PyResult<T>) -> envyard::Result<T> {
    let result =
        call_python(call).ok_or_else(|| Error::new(ErrorKind::InvalidState, "Python has shut down"))?;
    result.map_err(|raised| signals.keep(raised))
}
