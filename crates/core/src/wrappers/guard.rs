//! Turns an env's panics and nonsense into errors.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::sim::nan_reward;
use crate::{
    ErrorKind, Orders, Outcome, Progress, Result, RowsMut, Sim, SimFactory, error, forward_to_inner,
};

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

/// The innermost wrapper. It catches panics, refuses NaN rewards, and can always rebuild its batch.
pub struct Guard {
    inner: Box<dyn Sim>,
    build: SimFactory,
    envs: Range<usize>,
    progress: Option<Arc<Progress>>,
    /// A NaN was written past `Outcome::record`. Later envs have moved then, so all are rebuilt.
    spoiled: bool,
}

impl Guard {
    /// Builds the batch of the pool's `envs`.
    pub fn new(build: SimFactory, envs: Range<usize>) -> Result<Self> {
        let mut inner = catch_panic(None, || build(envs.clone()))?;
        if inner.num_envs() != envs.len() {
            return Err(error!(
                MalformedResult,
                "asked for a batch of {} envs, got {}",
                envs.len(),
                inner.num_envs()
            ));
        }
        Ok(Self { progress: inner.progress(), inner, build, envs, spoiled: false })
    }
}

impl Sim for Guard {
    forward_to_inner!(shape, start);

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        catch_panic(self.progress.as_deref(), || self.inner.observe(which, out))
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        catch_panic(self.progress.as_deref(), || self.inner.advance(orders, outcome))?;
        if outcome.rewards.iter().fold(false, |seen, reward| seen | reward.is_nan()) {
            self.spoiled = true;
            let slot = outcome.rewards.iter().position(|reward| reward.is_nan()).unwrap_or(0);
            return Err(nan_reward(slot / self.inner.spec().slots()));
        }
        Ok(())
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        if !self.spoiled {
            match catch_panic(None, || self.inner.repair(failed)) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                repaired => return repaired,
            }
        }
        *self = Self::new(self.build.clone(), self.envs.clone())?;
        Ok(0..self.envs.len())
    }
}
