//! The memory that a worker shares with us. It has no name, so nothing outlives the processes.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::atomic::{AtomicI64, Ordering};

use envyard_core::{Layout, RawColumn, Result, RowsMut, Spec, Value};
use memmap2::MmapRaw;

/// Columns start on their own cache lines, after a header that says which env is running.
const ALIGNMENT: usize = 128;

/// A worker's header and columns.
pub struct SharedMemory {
    file: File,
    map: MmapRaw,
    num_envs: usize,
    observations: Vec<RawColumn>,
    actions: Vec<RawColumn>,
    /// The columns of values that have no fixed size, which stay on our side.
    private: Vec<Vec<Value>>,
}

impl SharedMemory {
    /// A header, and no columns yet.
    pub fn new() -> Result<Self> {
        #[cfg(target_os = "linux")]
        let file = File::from(
            rustix::fs::memfd_create("envyard", rustix::fs::MemfdFlags::CLOEXEC)
                .map_err(std::io::Error::from)?,
        );
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile()?;
        file.set_len(ALIGNMENT as u64)?;
        let map = MmapRaw::map_raw(&file)?;
        Ok(Self {
            file,
            map,
            num_envs: 0,
            observations: Vec::new(),
            actions: Vec::new(),
            private: Vec::new(),
        })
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

    /// Makes room for the columns, and returns the arguments of the worker's `attach`.
    pub fn lay_out(&mut self, spec: &Spec, num_envs: usize) -> Result<[Value; 3]> {
        let mut size = ALIGNMENT;
        let mut offsets = |layout: &Layout| -> Vec<usize> {
            let bytes =
                layout.leaves().iter().map(|leaf| (leaf.row_bytes * num_envs).next_multiple_of(ALIGNMENT));
            bytes.map(|bytes| (size, size += bytes).0).collect()
        };
        let offsets = [offsets(&spec.observation), offsets(&spec.action)];
        (self.num_envs, self.observations, self.actions) = (num_envs, Vec::new(), Vec::new());
        self.file.set_len(size as u64)?;
        self.map = MmapRaw::map_raw(&self.file)?;
        let mut place = |layout: &Layout, offsets: &[usize], columns: &mut Vec<RawColumn>| {
            let places = layout.leaves().iter().zip(offsets).map(|(leaf, &offset)| {
                let Some(dtype) = leaf.dtype else {
                    columns.push(RawColumn::new(
                        leaf,
                        self.private.push_mut(vec![Value::None; num_envs]).as_mut_ptr().cast(),
                    ));
                    return Value::None;
                };
                columns.push(RawColumn::new(leaf, self.map.as_mut_ptr().wrapping_add(offset)));
                let shape: Vec<_> =
                    [num_envs].iter().chain(&leaf.shape).map(|&extent| extent as i64).collect();
                Value::Tuple(vec![(offset as i64).into(), (dtype as i64).into(), shape.into()])
            });
            Value::List(places.collect())
        };
        let observations = place(&spec.observation, &offsets[0], &mut self.observations);
        Ok([(size as i64).into(), observations, place(&spec.action, &offsets[1], &mut self.actions)])
    }

    /// The observations. The worker must not be at work on a request.
    pub fn observations(&mut self) -> RowsMut<'_> {
        // SAFETY: the columns lie in `map` and `private`, which the borrow keeps to ourselves. The worker
        // writes only between a request and its reply, when `Channel` does not lend its memory.
        unsafe { RowsMut::from_raw(&self.observations, self.num_envs) }
    }

    /// The actions. The worker must not be at work on a request.
    pub fn actions(&mut self) -> RowsMut<'_> {
        // SAFETY: as in `observations`.
        unsafe { RowsMut::from_raw(&self.actions, self.num_envs) }
    }
}
