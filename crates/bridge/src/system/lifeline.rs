//! Pipes whose closing makes the kernel kill a worker. Only the process that started the worker holds one.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

static OPEN: Mutex<Vec<PipeWriter>> = Mutex::new(Vec::new());

fn open() -> MutexGuard<'static, Vec<PipeWriter>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" {
    fn pthread_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> i32;
}

extern "C" fn close_in_child() {
    // If another thread had the lock at the fork, nobody here would ever give it back.
    if let Ok(mut open) = OPEN.try_lock() {
        open.clear();
    }
}

/// Our end of one such pipe.
pub struct Lifeline(RawFd);

impl Lifeline {
    /// Our end and the worker's.
    pub fn new() -> io::Result<(Self, PipeReader)> {
        static HOOK: Once = Once::new();
        // SAFETY: the handler only closes descriptors, and neither blocks nor allocates.
        HOOK.call_once(|| _ = unsafe { pthread_atfork(None, None, Some(close_in_child)) });
        let (theirs, ours) = io::pipe()?;
        let lifeline = Self(ours.as_raw_fd());
        open().push(ours);
        Ok((lifeline, theirs))
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        open().retain(|pipe| pipe.as_raw_fd() != self.0);
    }
}
