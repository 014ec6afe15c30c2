//! The caller's end of a pool's shards. Python objects carry the bytes, and own the memory of the observations.
#![allow(unsafe_code)]

use envyard::{
    Error, ErrorKind, Layout, Result, RowsMut, ShardLink, Shards, SharedColumns, Spec, WaitLimits,
};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyConnectionError, PyValueError};
use pyo3::prelude::*;

use crate::signals::{Signals, call_or_keep, call_python};

/// A shard's observations, in an array of bytes that Python shares with the other end or sends there.
pub struct SharedBuffer {
    pub columns: SharedColumns,
    _bytes: Py<PyArray1<u8>>,
}

impl SharedBuffer {
    pub fn new(bytes: Bound<'_, PyAny>, layout: &Layout, num_envs: usize) -> PyResult<Self> {
        let (bytes, size) =
            (bytes.cast_into::<PyArray1<u8>>()?, SharedColumns::offsets(layout, num_envs).pop().unwrap_or(0));
        let start = bytes.try_readwrite()?.as_slice_mut()?.as_mut_ptr();
        if bytes.len() < size || !start.cast::<u64>().is_aligned() {
            return Err(PyValueError::new_err(format!("expected {size} aligned bytes for the observations")));
        }
        // SAFETY: the bytes are enough, aligned and kept alive. The host uses them only between a request and its
        // reply, and the caller only outside that time.
        Ok(Self { columns: unsafe { SharedColumns::new(layout, num_envs, start) }, _bytes: bytes.unbind() })
    }
}

/// An object with the methods of [`ShardLink`], which raises `ConnectionError` when its host is lost.
struct PythonLink {
    object: Py<PyAny>,
    buffer: Option<SharedBuffer>,
    signals: Signals,
}

impl PythonLink {
    fn with<T>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        let done = call_python(|py| {
            work(self.object.bind(py)).map_err(|raised| {
                match raised.is_instance_of::<PyConnectionError>(py) {
                    true => Error::new(ErrorKind::Lost, raised.value(py).to_string()).at_env(0),
                    false => self.signals.keep(raised),
                }
            })
        });
        done.unwrap_or_else(|| Err(Error::new(ErrorKind::InvalidState, "Python has shut down")))
    }

    fn call(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Result<bool> {
        self.with(|link| link.call_method1(method, arguments)?.is_truthy())
    }
}

impl ShardLink for PythonLink {
    fn description(&mut self) -> Result<Vec<u8>> {
        self.with(|link| link.getattr("description")?.extract())
    }

    fn send(&mut self, request: &[u8]) -> Result<()> {
        self.call("send", (request,)).map(drop)
    }

    fn is_ready(&mut self) -> bool {
        self.signals.is_pending() || self.call("is_ready", ()).unwrap_or(true)
    }

    fn wait_any(&mut self, shards: &[usize]) -> Result<()> {
        self.call("wait_any", (shards,)).map(drop)
    }

    fn receive(&mut self, reply: &mut Vec<u8>) -> Result<()> {
        if self.signals.is_pending() {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        self.with(|link| {
            let received = link.call_method0("receive")?.cast_into::<PyArray1<u8>>()?;
            received.try_readonly()?.as_slice()?.clone_into(reply);
            Ok(())
        })
    }

    fn observations(&mut self, spec: &Spec, num_envs: usize) -> Result<RowsMut<'_>> {
        let buffer = match self.buffer.take() {
            Some(buffer) => buffer,
            None => {
                self.with(|link| SharedBuffer::new(link.getattr("buffer")?, &spec.observation, num_envs))?
            }
        };
        Ok(self.buffer.insert(buffer).columns.rows_mut())
    }

    fn reconnect(&mut self) -> Result<bool> {
        self.buffer = None;
        self.call("reconnect", ())
    }

    fn start_closing(&mut self) {
        // An exception is kept for the end of the call.
        let _ = self.call("start_closing", ());
    }

    fn close(&mut self) -> Result<()> {
        self.buffer = None;
        self.call("close", ()).map(drop)
    }
}

/// The shards behind the links that `launch` returns.
pub fn start_shards(launch: &Py<PyAny>, limits: WaitLimits, signals: &Signals) -> Result<Shards> {
    let link = |object: PyResult<Bound<'_, PyAny>>| -> PyResult<Box<dyn ShardLink>> {
        Ok(Box::new(PythonLink { object: object?.unbind(), buffer: None, signals: signals.clone() }))
    };
    Shards::new(call_or_keep(signals, |py| launch.bind(py).call0()?.try_iter()?.map(link).collect())?, limits)
}
