//! Lets one Python caller at a time use a pool, and lets any of them close it.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use envyard::{Actions, Step, Targets, VecEnv};
use pyo3::exceptions::{PyRuntimeError, PySystemExit};
use pyo3::marker::Ungil;
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::infos::Keys;
use crate::results::ResultMemory;
use crate::signals::{Signals, call_python, fork_generation};

/// A step that is shorter than this keeps the GIL: getting it back from a busy thread takes milliseconds.
const WORTH_RELEASING_GIL: Duration = Duration::from_micros(20);

/// What one caller at a time may use.
pub struct Held {
    pub envs: VecEnv,
    pub keys: Keys,
    pub memory: ResultMemory,
    /// Results that Python gets in another form, kept for their memory.
    pub spare: Option<Step>,
    /// Whether a step may have to wait, however cheap it usually is.
    pub may_wait: bool,
}

impl Held {
    #[inline]
    pub fn releases_gil(&self) -> bool {
        self.may_wait || self.envs.step_cost() >= WORTH_RELEASING_GIL
    }
}

/// A pool, and who is using it.
pub struct PoolLock {
    held: Mutex<Held>,
    pub signals: Signals,
    generation: u64,
    /// The thread that took the lock last, and one that wants to close the envs, or 0.
    holder: AtomicUsize,
    closer: AtomicUsize,
    is_exiting: AtomicBool,
}

/// Tells threads apart for less than `ThreadId` costs.
#[inline]
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Carries out a `close` that a signal handler has asked for in the middle of a call.
pub struct Guard<'a>(MutexGuard<'a, Held>, &'a PoolLock);

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.1.closer.load(Relaxed) != 0 && self.1.closer.load(Relaxed) == this_thread() {
            close_unasked(&mut self.0.envs);
        }
    }
}

impl Deref for Guard<'_> {
    type Target = Held;

    fn deref(&self) -> &Held {
        &self.0
    }
}

impl DerefMut for Guard<'_> {
    fn deref_mut(&mut self) -> &mut Held {
        &mut self.0
    }
}

/// Closes where no one can take an error. Workers may need the GIL meanwhile, for their logs.
#[cold]
fn close_unasked(envs: &mut VecEnv) {
    if let Some(Err(error)) = call_python(|py| py.detach(|| envs.close())) {
        log::warn!("{error}");
    }
}

impl PoolLock {
    pub fn new(held: Held, signals: Signals) -> Self {
        let (holder, closer, is_exiting) = Default::default();
        Self { held: held.into(), signals, generation: fork_generation(), holder, closer, is_exiting }
    }

    #[inline]
    fn try_hold(&self) -> Option<MutexGuard<'_, Held>> {
        let held = match self.held.try_lock() {
            Ok(held) => held,
            Err(TryLockError::Poisoned(held)) => held.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        self.holder.store(this_thread(), Relaxed);
        Some(held)
    }

    #[inline]
    fn is_closing_elsewhere(&self) -> bool {
        let closer = self.closer.load(Relaxed);
        closer != 0 && closer != this_thread()
    }

    /// The envs, unless another call or process has them.
    #[inline]
    pub fn hold(&self) -> PyResult<Guard<'_>> {
        let is_free = self.generation == fork_generation() && !self.is_closing_elsewhere();
        is_free.then(|| self.try_hold()).flatten().map(|held| Guard(held, self)).ok_or_else(|| self.refusal())
    }

    #[cold]
    fn refusal(&self) -> PyErr {
        PyRuntimeError::new_err(if self.generation != fork_generation() {
            "these envs belong to the process that made them, and this is a forked child"
        } else if self.is_exiting.load(Relaxed) {
            // A daemon thread ends on this without a word.
            return PySystemExit::new_err(());
        } else if self.is_closing_elsewhere() {
            "the envs are closed"
        } else if self.holder.load(Relaxed) == this_thread() {
            "these envs are in the middle of a call; a signal handler should set a flag for the loop to act on"
        } else {
            "these envs are in use by another thread; only one call may run at a time"
        })
    }

    /// Runs work that may take long, without the GIL if `release`.
    #[inline]
    pub fn run<T>(
        &self,
        py: Python<'_>,
        release: bool,
        work: impl FnOnce() -> envyard::Result<T> + Ungil,
    ) -> PyResult<T>
    where
        envyard::Result<T>: Ungil,
    {
        self.signals.or_raise(if release { py.detach(work) } else { work() })
    }

    /// Runs any call but a step.
    pub fn with_envs<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut VecEnv) -> envyard::Result<T> + Send,
    ) -> PyResult<T> {
        let envs = &mut self.hold()?.envs;
        self.run(py, true, || work(envs))
    }

    /// Steps into `targets`.
    #[inline(always)]
    pub fn step(
        &self,
        py: Python<'_>,
        envs: &mut VecEnv,
        release: bool,
        actions: &impl Actions,
        targets: Targets,
    ) -> PyResult<()> {
        let staged = envs.stage(actions).or_raise()?;
        self.run(py, release, || staged.step(targets))
    }

    /// Closes the envs once the call under way has ended. In a forked child they are the parent's, and nothing happens.
    pub fn close(&self, py: Python<'_>, is_exiting: bool) -> PyResult<()> {
        if self.generation != fork_generation() {
            return Ok(());
        }
        self.closer.store(this_thread(), Relaxed);
        self.is_exiting.fetch_or(is_exiting, Relaxed);
        let closed = loop {
            if let Some(mut held) = self.try_hold() {
                let envs = &mut held.envs;
                break self.run(py, true, || envs.close());
            } else if self.holder.load(Relaxed) == this_thread() {
                return Ok(());
            }
            py.detach(|| std::thread::sleep(Duration::from_millis(1)));
            if let Err(raised) = py.check_signals() {
                break Err(raised);
            }
        };
        if !is_exiting {
            self.closer.store(0, Relaxed);
        }
        closed
    }
}

impl Drop for PoolLock {
    fn drop(&mut self) {
        if let (true, Some(mut held)) = (self.generation == fork_generation(), self.try_hold()) {
            close_unasked(&mut held.envs);
        }
    }
}
