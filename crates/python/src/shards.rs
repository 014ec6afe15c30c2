//! Both ends of a pool's shards. Python objects carry the bytes, and own the memory of the observations.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Mutex;

use envyard::{
    Config, Error, ErrorKind, Layout, Link, PoolOptions, RawColumn, Result, RowsMut, ShardHost, Shards, Spec,
    Value,
};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyConnectionError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::embedding::Signals;
use crate::errors::OrRaise;
use crate::pool::Pool;

/// Columns start on cache lines of their own.
const ALIGNMENT: usize = 128;

/// Where each leaf's column lies in a room, and the room's size.
fn places(layout: &Layout, num_envs: usize) -> (Vec<usize>, usize) {
    let mut size = 0;
    let sizes = layout.leaves().iter().map(|leaf| (leaf.row_bytes * num_envs).next_multiple_of(ALIGNMENT));
    (sizes.map(|bytes| (size, size += bytes).0).collect(), size)
}

/// A shard's observations, in an array of bytes that Python shares with the other end or sends there.
struct Room {
    raw: Vec<RawColumn>,
    num_envs: usize,
    _memory: (Py<PyArray1<u8>>, Vec<Vec<Value>>),
}

impl Room {
    fn new(bytes: Bound<'_, PyAny>, layout: &Layout, num_envs: usize) -> PyResult<Self> {
        let (bytes, (starts, size)) = (bytes.cast_into::<PyArray1<u8>>()?, places(layout, num_envs));
        let start = bytes.try_readwrite()?.as_slice_mut()?.as_mut_ptr();
        if bytes.len() < size || !start.cast::<u64>().is_aligned() {
            return Err(PyValueError::new_err(format!("expected {size} aligned bytes for the observations")));
        }
        let mut values = Vec::new();
        let column = |(leaf, offset): (&envyard::Leaf, usize)| match leaf.dtype {
            Some(_) => RawColumn::new(leaf, start.wrapping_add(offset)),
            None => RawColumn::new(leaf, values.push_mut(vec![Value::None; num_envs]).as_mut_ptr().cast()),
        };
        let raw = layout.leaves().iter().zip(starts).map(column).collect();
        Ok(Self { raw, num_envs, _memory: (bytes.unbind(), values) })
    }

    fn rows(&mut self) -> RowsMut<'_> {
        // SAFETY: the columns lie in `_memory`, aligned and apart. The host uses them only between a request
        // and its reply, and the caller only outside that time.
        unsafe { RowsMut::from_raw(&self.raw, self.num_envs) }
    }
}

/// Serves a pool as a shard of another.
#[pyclass(frozen, module = "envyard._native")]
pub struct Host {
    pool: Py<Pool>,
    serving: Mutex<(ShardHost, Room)>,
    /// Each column's start in the room, and the bytes of one of its rows.
    columns: Vec<(usize, usize)>,
}

impl Host {
    /// `allocate` gives an array of as many bytes as it is told.
    pub fn new(pool: Py<Pool>, allocate: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (layout, num_envs) =
            pool.get().hold().map(|it| (it.envs.spec().observation.clone(), it.envs.num_envs()))?;
        let (starts, size) = places(&layout, num_envs);
        let columns = starts.into_iter().zip(layout.leaves().iter().map(|leaf| leaf.row_bytes)).collect();
        let room = Room::new(allocate.call1((size,))?, &layout, num_envs)?;
        Ok(Self { pool, serving: (ShardHost::default(), room).into(), columns })
    }
}

#[pymethods]
impl Host {
    /// What the caller's link must hold as its `description`.
    fn describe(&self) -> PyResult<Vec<u8>> {
        ShardHost::describe(&self.pool.get().hold()?.envs).or_raise()
    }

    /// The reply, and the start and end of each part of the room that has changed.
    fn answer<'py>(
        &self,
        py: Python<'py>,
        request: &[u8],
    ) -> PyResult<(Bound<'py, PyBytes>, Vec<[usize; 2]>)> {
        let mut serving =
            self.serving.try_lock().map_err(|_| PyRuntimeError::new_err("the shard is busy"))?;
        let (host, room) = &mut *serving;
        let (reply, Range { start, end }) =
            self.pool.get().with_envs(py, |envs| host.answer(envs, request, room.rows()))?;
        let spans = self.columns.iter().map(|(column, row)| [column + start * row, column + end * row]);
        Ok((PyBytes::new(py, reply.bytes()), spans.filter(|[start, end]| start < end).collect()))
    }
}

/// An object with the methods of [`Link`], which raises `ConnectionError` when its host is lost.
struct PythonLink {
    object: Py<PyAny>,
    room: Option<Room>,
    signals: Signals,
}

impl PythonLink {
    fn with<T>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        let done = Python::try_attach(|py| {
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

impl Link for PythonLink {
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
        let room = match self.room.take() {
            Some(room) => room,
            None => self.with(|link| Room::new(link.getattr("room")?, &spec.observation, num_envs))?,
        };
        Ok(self.room.insert(room).rows())
    }

    fn mend(&mut self) -> Result<bool> {
        self.room = None;
        self.call("mend", ())
    }

    fn start_closing(&mut self) {
        // An exception is kept for the end of the call.
        let _ = self.call("start_closing", ());
    }

    fn close(&mut self) -> Result<()> {
        self.room = None;
        self.call("close", ()).map(drop)
    }
}

/// The shards behind the links that `launch` returns. An absurd size is refused before it is called.
pub fn start(launch: &Bound<'_, PyAny>, config: &Config, signals: &Signals) -> PyResult<Shards> {
    let sizes =
        PoolOptions { num_envs: config.num_envs, batch_size: config.batch_size, ..Default::default() };
    sizes.validate().or_raise()?;
    let links = launch.call0()?;
    let link = |object: PyResult<Bound<'_, PyAny>>| -> PyResult<Box<dyn Link>> {
        Ok(Box::new(PythonLink { object: object?.unbind(), room: None, signals: signals.clone() }))
    };
    signals.or_raise(Shards::new(links.try_iter()?.map(link).collect::<PyResult<_>>()?))
}
