//! Same-step autoreset, which is the outermost layer.

use std::mem::swap;

use envyard_core::{Columns, Command, Flow, Infos, Inner, Layer, Orders, Outcome, Result, Spec};

use crate::step::Finals;

/// Starts the next episode on the step that ends one, and keeps the last observation and info.
pub(crate) struct SameStep {
    pub finals: Finals,
    /// Whether the latest call has started, or is starting, episodes after an ending.
    pub has_reset: bool,
    /// The commands of those resets.
    pub commands: Vec<Command>,
    /// Afterwards, the resets' rewards and flags. While they run, the step's.
    pub spare: Outcome,
    /// How many of the outcome's events came before the resets.
    pub events_of_step: usize,
    has_ended: Vec<bool>,
}

impl SameStep {
    pub fn new(spec: &Spec, envs: usize) -> Self {
        Self {
            finals: Finals { observations: Columns::zeros(&spec.observation, envs), infos: Infos::new(envs) },
            has_reset: false,
            commands: vec![Command::Hold; envs],
            spare: Outcome::new(spec, envs),
            events_of_step: 0,
            has_ended: vec![false; envs],
        }
    }

    fn swap_flags(&mut self, outcome: &mut Outcome) {
        swap(&mut self.spare, outcome);
        swap(&mut self.spare.infos, &mut outcome.infos);
        swap(&mut self.spare.events, &mut outcome.events);
    }
}

impl Layer for SameStep {
    fn down(&mut self, _: &Orders) -> Result<()> {
        self.has_reset = false;
        self.finals.infos.clear();
        Ok(())
    }

    fn orders<'a>(&'a self, given: &Orders<'a>) -> Option<Orders<'a>> {
        self.has_reset.then(|| Orders {
            options: given.options,
            live: given.live,
            recording: given.recording,
            ..Orders::bare(&self.commands)
        })
    }

    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, inner: &mut dyn Inner) -> Result<Flow> {
        if self.has_reset {
            self.swap_flags(outcome);
            return Ok(Flow::Done);
        }
        let given = orders.commands.iter().zip(&outcome.over);
        for ((ended, ours), (&command, &over)) in self.has_ended.iter_mut().zip(&mut self.commands).zip(given)
        {
            *ended = over & (command == Command::Step);
            *ours = if *ended { Command::NextEpisode } else { Command::Hold };
        }
        if !self.has_ended.contains(&true) {
            return Ok(Flow::Done);
        }
        inner.observe(Some(&self.has_ended), &mut self.finals.observations.rows_mut())?;
        if !outcome.infos.is_empty() {
            for env in Orders::bare(&self.commands).moving() {
                self.finals.infos.copy_env(env, &outcome.infos, env);
                outcome.infos.clear_env(env);
            }
        }
        (self.has_reset, self.events_of_step) = (true, outcome.events.len());
        self.spare.clear();
        self.swap_flags(outcome);
        Ok(Flow::Again)
    }
}
