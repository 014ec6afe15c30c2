//! How long to wait for an env, and what may cut a wait short.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::{Error, Result, bail, error};

/// Says whether the caller wants to stop waiting. It may be asked from any thread.
pub type Interrupt = Arc<dyn Fn() -> bool + Send + Sync>;

/// The limits on every wait of one pool.
#[derive(Clone, Default)]
pub struct Patience {
    /// How long one call may take.
    pub timeout: Option<Duration>,
    /// Asked a few times a second during a wait.
    pub interrupt: Option<Interrupt>,
}

impl Patience {
    /// The longest sleep between two looks at the clock, the interrupt and the health of workers.
    pub const SLICE: Duration = Duration::from_millis(25);
    /// When a wait with no timeout is reported in the log.
    const WARN_AFTER: Duration = Duration::from_secs(30);

    /// Starts the clock for one call.
    pub fn wait(&self) -> Wait {
        Wait { since: Instant::now(), timeout: self.timeout, warned: false }
    }

    /// Fails if the caller wants to stop waiting.
    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.as_ref().is_some_and(|interrupted| interrupted()) {
            bail!(Interrupted, "interrupted while waiting for the envs");
        }
        Ok(())
    }
}

/// The clock of one call.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    since: Instant,
    timeout: Option<Duration>,
    warned: bool,
}

impl Wait {
    /// Allows `extra` time on top of the timeout.
    pub fn extended(self, extra: Duration) -> Self {
        Self { timeout: self.timeout.map(|timeout| timeout.saturating_add(extra)), ..self }
    }

    /// How long the call has taken.
    pub fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }

    /// The error, if time is up. With no timeout, warns once about `env`, the one that is running.
    pub fn overdue(&mut self, env: usize) -> Option<Error> {
        match (self.timeout, self.elapsed()) {
            (Some(timeout), elapsed) if elapsed >= timeout => {
                return Some(error!(Timeout, "no answer within the timeout of {} s", timeout.as_secs_f64()));
            }
            (None, elapsed)
                if elapsed >= Patience::WARN_AFTER && !std::mem::replace(&mut self.warned, true) =>
            {
                log::warn!(
                    "env {env} has not answered for {} s; `timeout` makes this an error",
                    elapsed.as_secs()
                );
            }
            _ => {}
        }
        None
    }
}
