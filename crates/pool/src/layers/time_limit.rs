//! Truncates episodes at a number of steps.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Access, Command, Flow, Inner, Layer, Orders, Outcome, Result, Value, bail};

/// Truncates an episode on the step that reaches its limit, also if it terminates on that step.
pub(crate) struct TimeLimit {
    /// The limit with which the pool was made, and each env's since.
    first_limit: u32,
    limits: Vec<u32>,
    elapsed: Vec<u32>,
    /// False where the envs end at their limit by themselves. Snapshots hold the count all the same.
    applies: bool,
}

impl TimeLimit {
    pub fn new(num_envs: usize, limit: u32, applies: bool) -> Self {
        Self { first_limit: limit, limits: vec![limit; num_envs], elapsed: vec![0; num_envs], applies }
    }
}

/// No episode lasts 2^32 steps, and users write such numbers to mean no limit.
fn steps(given: &Value) -> Result<u32> {
    match given.as_float()?.ceil() {
        steps @ 0.0.. => Ok(steps as u32),
        _ => bail!(InvalidArgument, "expected a number of steps, got {given}"),
    }
}

impl Layer for TimeLimit {
    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, _: &mut dyn Inner) -> Result<Flow> {
        let mut any_due = false;
        for ((elapsed, &limit), &command) in self.elapsed.iter_mut().zip(&self.limits).zip(orders.commands) {
            *elapsed = command.count(*elapsed);
            any_due |= *elapsed >= limit;
        }
        if any_due && self.applies {
            for (env, &command) in orders.commands.iter().enumerate() {
                if self.elapsed[env] >= self.limits[env] && command == Command::Step {
                    outcome.truncate(env);
                }
            }
        }
        Ok(Flow::Done)
    }

    /// The attributes of Gymnasium's `TimeLimit`.
    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Option<Result<Value>> {
        let count = match name {
            "_max_episode_steps" if self.applies => &mut self.limits[env],
            "_elapsed_steps" if self.applies => &mut self.elapsed[env],
            _ => return None,
        };
        Some(match access {
            Access::Set(given) => steps(given).map(|steps| *count = steps).map(|()| Value::None),
            _ => Ok((*count).into()),
        })
    }

    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&self.elapsed[env])?;
        state.put(&self.limits[env])
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.elapsed[env] = state.take()?;
        self.limits[env] = state.take_since(2)?.unwrap_or(self.first_limit);
        Ok(())
    }
}
