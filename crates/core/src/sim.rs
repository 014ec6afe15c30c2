//! The envs of one chunk, as the runtime sees them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::snapshot::{Reader, Writer};
use crate::{Dict, Orders, Outcome, Result, RowsMut, Spec, Value, bail, error};

/// A batch of envs that never resets itself. Errors count envs from the first of this batch.
pub trait Sim: Send {
    /// The spaces and agents.
    fn spec(&self) -> &Spec;

    /// The number of envs.
    fn num_envs(&self) -> usize;

    /// Gives each env its command. The outcome of an env arrives cleared unless it holds, and then must be left
    /// alone. An error that names an env means that just the envs before it, and those in [`Outcome::moved`], are done.
    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()>;

    /// Writes the current observations in full: of the envs marked in `which`, or of all.
    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()>;

    /// Where the batch notes which env is running.
    fn progress(&mut self) -> Option<Arc<Progress>> {
        None
    }

    /// Refuses reset options before any env moves.
    fn check_options(&mut self, _options: &Dict) -> Result<()> {
        Ok(())
    }

    /// A picture or text of one env in its render mode, or `None` if it has no such mode.
    fn render(&mut self, _env: usize) -> Result<Value> {
        Ok(Value::None)
    }

    /// Reads, sets or calls an attribute of one env.
    fn attribute(&mut self, _env: usize, name: &str, _access: Access) -> Result<Value> {
        bail!(MissingAttribute, "the env has no attribute `{name}`")
    }

    /// Appends one env's state.
    fn save(&mut self, _env: usize, _state: &mut Writer) -> Result<()> {
        bail!(Snapshot, "this env cannot save its state")
    }

    /// Reads back what `save` wrote, perhaps for another env.
    fn load(&mut self, _env: usize, _state: &mut Reader) -> Result<()> {
        bail!(Snapshot, "this env cannot restore a state")
    }

    /// Builds a failed env anew, and returns the envs that are new. By default the whole batch is built anew.
    fn repair(&mut self, _failed: Option<usize>) -> Result<Range<usize>> {
        bail!(Unsupported, "this batch cannot rebuild one env")
    }

    /// Closes every env.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A use of an env's attribute.
#[derive(Clone, Copy, Debug)]
pub enum Access<'a> {
    /// Read it.
    Get,
    /// Set it.
    Set(&'a Value),
    /// Call it with positional and named arguments. If it is no method, read it.
    Call(&'a [Value], &'a Dict),
}

/// Which env of a batch is running, for whoever must name it after a panic or a timeout.
// Aligned so that threads never write to one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Progress(AtomicUsize);

impl Progress {
    /// Notes that this env is about to run.
    #[inline(always)]
    pub fn enter(&self, env: usize) {
        self.0.store(env, Ordering::Relaxed);
    }

    /// The env that ran last.
    pub fn env(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// Runs `work`, and returns a panic as a failure of the env that `progress` names.
#[inline]
pub fn catch_panic<T>(progress: Option<&Progress>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // Whatever panicked is rebuilt before it is used again.
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text =
            payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let error = error!(EnvFailure, "panicked: {}", text.unwrap_or("(no message)"));
        Err(match progress {
            Some(progress) => error.at_env(progress.env()),
            None => error,
        })
    })
}
