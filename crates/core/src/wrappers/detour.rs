//! For wrappers that take steps of their own when an episode starts.

use super::EpisodeStatistics;
use crate::{Columns, Command, Orders, Outcome, Result, Sim, Value};

/// The orders that a wrapper gives in place of those it got. The action space must be Discrete.
pub(super) struct Detour {
    pub commands: Vec<Command>,
    actions: Columns,
    /// The statistics of whole episodes that ended on steps that the caller never sees.
    unreported: Vec<Option<Value>>,
}

impl Detour {
    pub fn new(inner: &dyn Sim) -> Result<Self> {
        let (layout, envs) = (&inner.spec().action, inner.num_envs());
        let actions = Columns::zeros(layout, envs);
        layout.space().n().and_then(|_| actions.as_slice::<i64>())?;
        Ok(Self { commands: vec![Command::Hold; envs], actions, unreported: vec![None; envs] })
    }

    /// Starts from the same orders.
    pub fn copy(&mut self, orders: &Orders) {
        self.commands.copy_from_slice(orders.commands);
        if !orders.actions.is_empty() {
            self.actions.rows_mut().copy_from(orders.actions, None);
        }
    }

    pub fn step(&mut self, env: usize, action: i64) -> Result<()> {
        self.commands[env] = Command::Step;
        self.actions.rows_mut().get_mut(0).map(|actions| actions[env] = action)
    }

    /// Our commands and actions, with the seeds and options of the `original` orders.
    pub fn orders<'a>(&'a self, original: &Orders<'a>) -> Orders<'a> {
        Orders { commands: &self.commands, actions: self.actions.rows(), ..*original }
    }

    /// Carries out the commands, if there are any, for envs that have moved already in this call.
    pub fn go_on(&mut self, inner: &mut dyn Sim, original: &Orders, outcome: &mut Outcome) -> Result<()> {
        if self.commands.iter().all(|&command| command == Command::Hold) {
            return Ok(());
        }
        for env in (0..self.commands.len()).filter(|&env| self.commands[env] != Command::Hold) {
            let statistics = outcome.infos.get(env, EpisodeStatistics::KEY);
            self.unreported[env] = statistics.or(self.unreported[env].take());
            outcome.clear_env(env);
        }
        inner.advance(&self.orders(original), outcome)
    }

    /// Makes the outcome of an env's last hidden step that of a reset.
    pub fn finish(&mut self, env: usize, outcome: &mut Outcome) {
        outcome.rewards[env] = 0.0;
        if let Some(Value::Dict(statistics)) = self.unreported[env].take() {
            outcome.infos.nested(env, EpisodeStatistics::KEY).extend(env, statistics);
        }
    }
}
