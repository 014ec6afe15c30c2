//! The shard's end: a pool that answers for another.

use std::ops::Range;
use std::sync::Mutex;

use envyard::SharedColumns;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::OrRaise;
use crate::pool::Pool;
use crate::shard_link::SharedBuffer;

/// Serves a pool as a shard of another.
#[pyclass(frozen, module = "envyard._native")]
pub struct ShardHost {
    pool: Py<Pool>,
    serving: Mutex<(envyard::ShardHost, SharedBuffer)>,
    /// Each column's start in the buffer, and the bytes of one of its rows.
    columns: Vec<(usize, usize)>,
}

#[pymethods]
impl ShardHost {
    /// The observations go to the array of bytes that `allocate(size)` gives.
    #[new]
    fn new(pool: Py<Pool>, allocate: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (host, layout, num_envs) = {
            let envs = &pool.get().lock.hold()?.envs;
            (envyard::ShardHost::new(envs), envs.spec().observation.clone(), envs.num_envs())
        };
        let offsets = SharedColumns::offsets(&layout, num_envs);
        let buffer = SharedBuffer::new(allocate.call1((offsets.last(),))?, &layout, num_envs)?;
        let columns = offsets.into_iter().zip(layout.leaves().iter().map(|leaf| leaf.row_bytes)).collect();
        Ok(Self { pool, serving: (host, buffer).into(), columns })
    }

    /// What the caller's link must hold as its `description`.
    fn describe(&self) -> PyResult<Vec<u8>> {
        envyard::ShardHost::describe(&self.pool.get().lock.hold()?.envs).or_raise()
    }

    /// The reply, and the start and end of each part of the buffer that has changed.
    fn answer<'py>(
        &self,
        py: Python<'py>,
        request: &[u8],
    ) -> PyResult<(Bound<'py, PyBytes>, Vec<[usize; 2]>)> {
        let mut serving =
            self.serving.try_lock().map_err(|_| PyRuntimeError::new_err("the shard is busy"))?;
        let (host, buffer) = &mut *serving;
        let (reply, Range { start, end }) = self
            .pool
            .get()
            .lock
            .with_envs(py, |envs| host.answer(envs, request, buffer.columns.rows_mut()))?;
        let spans = self.columns.iter().map(|(column, row)| [column + start * row, column + end * row]);
        Ok((PyBytes::new(py, reply.bytes()), spans.filter(|[start, end]| start < end).collect()))
    }
}
