//! Starts each episode with fixed actions, for games that wait for FIRE.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Access, Columns, Command, Dict, Flow, Inner, Layer, Orders, Outcome, Result, RowsMut, Value,
};

use super::hidden_steps::HiddenSteps;

/// Takes some steps after every reset, and hides them. An episode that ends on one of them is started again.
pub(super) struct OpeningMoves {
    /// Empty in a game that has no FIRE.
    actions: &'static [i64],
    hidden: HiddenSteps,
    /// How far the call has come: 0 for the caller's orders, and then in turn a move and the resets that it calls for.
    round: usize,
    /// As in Stable-Baselines3, an episode's first observation is that of the last move, even if that move ended an
    /// episode and another had to be started. These are the envs where that has just happened, and what they showed.
    is_outdated: Vec<bool>,
    outdated: Columns,
    /// The envs whose episode has ended on the latest move.
    ended: Vec<bool>,
}

impl OpeningMoves {
    pub fn new(inner: &mut dyn Inner) -> Result<Self> {
        let meanings = inner.attribute(0, "get_action_meanings", Access::Call(&[], &Dict::new()))?;
        let (has_fire, envs) =
            (meanings.as_items()?.iter().any(|meaning| meaning == "FIRE"), inner.num_envs());
        Ok(Self {
            actions: if has_fire { &[1, 2] } else { &[] },
            hidden: HiddenSteps::new(inner),
            round: 0,
            is_outdated: vec![false; envs],
            outdated: Columns::zeros(&inner.spec().observation, envs),
            ended: vec![false; envs],
        })
    }
}

impl Layer for OpeningMoves {
    fn down(&mut self, orders: &Orders) -> Result<()> {
        self.round = 0;
        orders.moving().for_each(|env| self.is_outdated[env] = false);
        Ok(())
    }

    fn orders<'a>(&'a self, given: &Orders<'a>) -> Option<Orders<'a>> {
        (self.round > 0).then(|| self.hidden.orders(given))
    }

    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, inner: &mut dyn Inner) -> Result<Flow> {
        let starting = orders.moving().filter(|&env| orders.commands[env].starts_episode());
        while self.round < 2 * self.actions.len() && starting.clone().next().is_some() {
            self.round += 1;
            self.hidden.commands.fill(Command::Hold);
            if self.round % 2 == 1 {
                starting.clone().try_for_each(|env| self.hidden.step(env, self.actions[self.round / 2]))?;
            } else {
                self.ended.fill(false);
                for env in starting.clone() {
                    (self.is_outdated[env], self.ended[env]) = (outcome.over[env], outcome.over[env]);
                    self.hidden.commands[env] =
                        if outcome.over[env] { orders.commands[env] } else { Command::Hold };
                }
                inner.observe(Some(&self.ended), &mut self.outdated.rows_mut())?;
            }
            if let Some(again) = self.hidden.again(outcome) {
                return Ok(again);
            }
        }
        starting.for_each(|env| outcome.rewards[env] = 0.0);
        Ok(Flow::Done)
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut, inner: &mut dyn Inner) -> Result<()> {
        inner.observe(which, out)?;
        for env in (0..self.is_outdated.len())
            .filter(|&env| self.is_outdated[env] && which.is_none_or(|which| which[env]))
        {
            out.slice(env..env + 1).copy_from(self.outdated.rows().slice(env..env + 1), None);
        }
        Ok(())
    }

    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        if self.actions.is_empty() {
            Ok(())
        } else {
            state.put(&self.is_outdated[env].then(|| self.outdated.value(env)))
        }
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let outdated: Option<Value> = if self.actions.is_empty() { None } else { state.take()? };
        self.is_outdated[env] = outdated.is_some();
        let layout = self.outdated.layout().clone();
        outdated.map_or(Ok(()), |observation| self.outdated.rows_mut().set(&layout, env, &observation))
    }
}
