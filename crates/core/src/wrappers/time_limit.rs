//! Truncates episodes at a number of steps.

use crate::snapshot::{Reader, Writer};
use crate::{Command, Orders, Outcome, Result, Sim, forward_to_inner};

/// Truncates an episode on its `limit`th step, also if it terminates on that step.
pub struct TimeLimit {
    inner: Box<dyn Sim>,
    limit: u32,
    elapsed: Vec<u32>,
}

impl TimeLimit {
    /// Wraps a batch.
    pub fn new(inner: Box<dyn Sim>, limit: u32) -> Self {
        Self { elapsed: vec![0; inner.num_envs()], inner, limit }
    }
}

impl Sim for TimeLimit {
    forward_to_inner!(shape, observe, start);

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.inner.advance(orders, outcome)?;
        let mut any_due = false;
        for (elapsed, &command) in self.elapsed.iter_mut().zip(orders.commands) {
            *elapsed = command.count(*elapsed);
            any_due |= *elapsed >= self.limit;
        }
        if any_due {
            for (env, &command) in orders.commands.iter().enumerate() {
                if self.elapsed[env] >= self.limit && command == Command::Step {
                    outcome.truncate(env);
                }
            }
        }
        Ok(())
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&self.elapsed[env])?;
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.elapsed[env] = state.take()?;
        self.inner.load(env, state)
    }
}
