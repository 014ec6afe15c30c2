//! The memory that a worker shares with us. It has no name, so nothing outlives the processes.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::{AtomicI64, Ordering};

use envyard_core::{Layout, Result, RowsMut, SharedColumns, Spec, Value};
use memmap2::MmapRaw;

use crate::system::{explain, grow, nameless_file};

/// The columns start on a cache line of their own, after a header that says which env is running.
const HEADER_BYTES: usize = 128;

/// A worker's header and columns.
pub struct SharedMemory {
    file: File,
    /// The observations and the actions, once they have been laid out.
    columns: Vec<SharedColumns>,
    map: MmapRaw,
}

fn mapped(file: &File, size: usize) -> Result<MmapRaw> {
    let map = grow(file, size as u64).and_then(|()| MmapRaw::map_raw(file));
    map.map_err(|cause| explain(&format!("make {size} bytes of shared memory"), cause))
}

impl SharedMemory {
    /// A header, and no columns yet.
    pub fn new() -> Result<Self> {
        let file = nameless_file().map_err(|cause| explain("make a worker's shared memory", cause))?;
        Ok(Self { map: mapped(&file, HEADER_BYTES)?, file, columns: Vec::new() })
    }

    /// The file to hand to the worker.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The env that the worker is running, if any.
    pub fn running(&self) -> Option<usize> {
        // SAFETY: the mapping is aligned and starts with the header, which lives as long as `self`.
        let header = unsafe { AtomicI64::from_ptr(self.map.as_mut_ptr().cast()) };
        usize::try_from(header.load(Ordering::Relaxed).saturating_sub(1)).ok()
    }

    /// How many entries of records the worker has replayed.
    pub fn progress(&self) -> u64 {
        // SAFETY: as above; this is the header's second word.
        unsafe { AtomicI64::from_ptr(self.map.as_mut_ptr().cast::<i64>().add(1)) }.load(Ordering::Relaxed)
            as u64
    }

    /// Makes room for the columns, and returns the arguments of the worker's `attach`.
    pub fn lay_out(&mut self, spec: &Spec, num_envs: usize) -> Result<[Value; 3]> {
        let size_of = |layout: &Layout| SharedColumns::offsets(layout, num_envs).pop().unwrap_or(0);
        let actions_start = HEADER_BYTES + size_of(&spec.observation);
        let size = actions_start + size_of(&spec.action);
        self.columns.clear();
        self.map = mapped(&self.file, size)?;
        let mut place = |layout: &Layout, start: usize| {
            // SAFETY: the columns lie in `map`, which is aligned and is replaced only after they have gone. The
            // worker writes only between a request and its reply, and the pool asks for no rows then.
            self.columns
                .push(unsafe { SharedColumns::new(layout, num_envs, self.map.as_mut_ptr().add(start)) });
            let places =
                layout.leaves().iter().zip(SharedColumns::offsets(layout, num_envs)).map(|(leaf, offset)| {
                    let shape: Vec<_> =
                        [num_envs].iter().chain(&leaf.shape).map(|&extent| extent as i64).collect();
                    leaf.dtype.map(|it| {
                        Value::Tuple(vec![((start + offset) as i64).into(), (it as i64).into(), shape.into()])
                    })
                });
            places.collect::<Vec<_>>().into()
        };
        Ok([(size as i64).into(), place(&spec.observation, HEADER_BYTES), place(&spec.action, actions_start)])
    }

    /// The observations. The worker must not be at work on a request.
    pub fn observations(&mut self) -> RowsMut<'_> {
        self.columns[0].rows_mut()
    }

    /// The actions. The worker must not be at work on a request.
    pub fn actions(&mut self) -> RowsMut<'_> {
        self.columns[1].rows_mut()
    }
}
