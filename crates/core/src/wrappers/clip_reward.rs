//! Keeps rewards within bounds.

use std::ops::RangeInclusive;

use crate::{Command, Orders, Outcome, Result, Sim, forward_to_inner};

/// Clamps the reward of each step. For whole rewards, `-1.0..=1.0` gives their sign.
pub struct ClipReward {
    inner: Box<dyn Sim>,
    bounds: RangeInclusive<f64>,
}

impl ClipReward {
    /// Wraps a batch.
    pub fn new(inner: Box<dyn Sim>, bounds: RangeInclusive<f64>) -> Self {
        Self { inner, bounds }
    }
}

impl Sim for ClipReward {
    forward_to_inner!(shape, observe, start);

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.inner.advance(orders, outcome)?;
        for env in (0..orders.commands.len()).filter(|&env| orders.commands[env] == Command::Step) {
            for slot in outcome.slots(env) {
                outcome.rewards[slot] =
                    outcome.rewards[slot].max(*self.bounds.start()).min(*self.bounds.end());
            }
        }
        Ok(())
    }
}
