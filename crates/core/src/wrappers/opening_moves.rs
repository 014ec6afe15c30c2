//! Starts each episode with fixed actions, for games that wait for FIRE.

use super::detour::Detour;
use crate::snapshot::{Reader, Writer};
use crate::{Columns, Command, Orders, Outcome, Result, RowsMut, Sim, forward_to_inner};

/// Takes some steps after every reset, and hides them. An episode that ends on one of them is started again.
pub struct OpeningMoves {
    inner: Box<dyn Sim>,
    actions: Vec<i64>,
    detour: Detour,
    /// As in Stable-Baselines3, an episode's first observation is that of the last move, even if that move ended an
    /// episode and another had to be started. These are the envs where that has just happened, and what they showed.
    is_outdated: Vec<bool>,
    outdated: Columns,
    /// The envs whose episode has ended on the latest move.
    ended: Vec<bool>,
}

impl OpeningMoves {
    /// Wraps a batch with Discrete actions.
    pub fn new(inner: Box<dyn Sim>, actions: Vec<i64>) -> Result<Self> {
        let (detour, envs) = (Detour::new(&*inner)?, inner.num_envs());
        let outdated = Columns::zeros(&inner.spec().observation, envs);
        Ok(Self {
            inner,
            actions,
            detour,
            is_outdated: vec![false; envs],
            outdated,
            ended: vec![false; envs],
        })
    }
}

impl Sim for OpeningMoves {
    forward_to_inner!(shape, start);

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.inner.advance(orders, outcome)?;
        for (is_outdated, &command) in self.is_outdated.iter_mut().zip(orders.commands) {
            *is_outdated &= command == Command::Hold;
        }
        let starting = || (0..orders.commands.len()).filter(|&env| orders.commands[env].starts_episode());
        if starting().next().is_none() {
            return Ok(());
        }
        for &action in &self.actions {
            self.detour.commands.fill(Command::Hold);
            self.ended.fill(false);
            starting().try_for_each(|env| self.detour.step(env, action))?;
            self.detour.go_on(&mut *self.inner, orders, outcome)?;
            for env in starting() {
                (self.is_outdated[env], self.ended[env]) = (outcome.over[env], outcome.over[env]);
                self.detour.commands[env] =
                    if outcome.over[env] { orders.commands[env] } else { Command::Hold };
            }

            self.inner.observe(Some(&self.ended), &mut self.outdated.rows_mut())?;
            self.detour.go_on(&mut *self.inner, orders, outcome)?;
        }
        starting().for_each(|env| self.detour.finish(env, outcome));
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.inner.observe(which, out)?;
        for env in (0..self.is_outdated.len())
            .filter(|&env| self.is_outdated[env] && which.is_none_or(|which| which[env]))
        {
            out.slice(env..env + 1).copy_from(self.outdated.rows().slice(env..env + 1), None);
        }
        Ok(())
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&self.is_outdated[env].then(|| self.outdated.value(env)))?;
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let outdated: Option<crate::Value> = state.take()?;
        self.is_outdated[env] = outdated.is_some();
        if let Some(observation) = outdated {
            self.outdated.rows_mut().set(&self.inner.spec().observation, env, &observation)?;
        }
        self.inner.load(env, state)
    }
}
