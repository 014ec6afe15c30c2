//! What goes down to the envs: a command for each, and what those commands need.

use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Dict, Error, Result, Rows, Seed, word};

/// What one env is to do in one [`Sim::advance`](crate::Sim::advance).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Command {
    /// Take its action.
    Step,
    /// Start afresh because the caller says so, with the orders' seed and options.
    Reset,
    /// Start the next episode because the last one ended, with no seed, and with the orders' options.
    NextEpisode,
    /// Nothing.
    Hold,
}

impl Command {
    /// Whether an episode starts.
    #[inline]
    pub fn starts_episode(self) -> bool {
        matches!(self, Self::Reset | Self::NextEpisode)
    }

    /// The steps taken in the episode after this command, given those before. It has no branch.
    #[inline(always)]
    pub fn count(self, steps: u32) -> u32 {
        steps.wrapping_add(u32::from(self == Self::Step)) * u32::from(!self.starts_episode())
    }

    /// The name of the env's method that this calls.
    pub fn call(self) -> &'static str {
        if self.starts_episode() { "reset" } else { "step" }
    }
}

/// A command for each env, and what those commands need.
#[derive(Clone, Copy)]
pub struct Orders<'a> {
    /// One for each env.
    pub commands: &'a [Command],
    /// Valid actions for the envs that step. If none does, there may be no rows.
    pub actions: Rows<'a>,
    /// Seeds for the envs that reset. If none does, this may be empty.
    pub seeds: &'a [Option<Seed>],
    /// Options for the envs that reset: none, one entry for all envs, or one for each.
    pub options: &'a [Option<Dict>],
    /// With many agents, by slot: those that are in their episode, and so act if their env steps.
    pub live: &'a [bool],
    /// Whether anyone wants [records](crate::Infos::record).
    pub recording: bool,
}

impl<'a> Orders<'a> {
    /// Orders with no actions, seeds or options.
    pub fn bare(commands: &'a [Command]) -> Self {
        Self { commands, actions: Rows::NONE, seeds: &[], options: &[], live: &[], recording: false }
    }

    /// The orders of some consecutive envs.
    pub fn slice(&self, envs: Range<usize>) -> Self {
        let agents = self.live.len() / self.commands.len();
        Self {
            actions: if self.actions.is_empty() { self.actions } else { self.actions.slice(envs.clone()) },
            seeds: self.seeds.get(envs.clone()).unwrap_or_default(),
            options: self.options.get(envs.clone()).unwrap_or(self.options),
            live: &self.live[envs.start * agents..envs.end * agents],
            commands: &self.commands[envs],
            ..*self
        }
    }

    /// The envs that do not hold.
    #[inline]
    pub fn moving(&self) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let commands = self.commands;
        (0..commands.len()).filter(move |&env| commands[env] != Command::Hold)
    }

    /// The seed with which this env is to start, if any.
    #[inline]
    pub fn seed(&self, env: usize) -> Option<&'a Seed> {
        self.seeds.get(env)?.as_ref().filter(|_| self.commands[env] == Command::Reset)
    }

    /// The options with which this env is to start, if any.
    #[inline]
    pub fn options(&self, env: usize) -> Option<&'a Dict> {
        self.options
            .get(env)
            .or(self.options.first())?
            .as_ref()
            .filter(|_| self.commands[env].starts_episode())
    }
}

/// What happens when an episode ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Autoreset {
    /// The next step ignores the env's action and returns the new episode's first observation.
    #[default]
    NextStep,
    /// The ending step returns the new episode's first observation, and the last one beside it.
    SameStep,
    /// The caller resets the env. Stepping it before that is an error.
    Disabled,
}

impl FromStr for Autoreset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let modes =
            [("NextStep", Self::NextStep), ("SameStep", Self::SameStep), ("Disabled", Self::Disabled)];
        word("autoreset_mode", name, &modes)
    }
}

#[cfg(test)]
mod tests {
    use super::Command::*;
    use super::*;

    #[test]
    fn only_the_callers_resets_get_seeds_and_every_start_gets_options() {
        let seeds = [1, 2, 3, 4].map(|seed: u64| Some(Seed::from(seed)));
        let own = [1, 2, 3, 4].map(|level| Some(Dict::new().with("level", level)));
        for (options, expected) in [(&own[..], &own[3]), (&own[..1], &own[0]), (&[], &None)] {
            let all = Orders { seeds: &seeds, options, ..Orders::bare(&[Reset, Hold, NextEpisode, Reset]) };
            let last = all.slice(2..4);
            let of_autoreset = options.get(2).or(options.first()).and_then(Option::as_ref);
            assert_eq!((last.seed(0), last.options(0), all.options(1)), (None, of_autoreset, None));
            assert_eq!((last.seed(1), last.options(1)), (seeds[3].as_ref(), expected.as_ref()));
            assert!(all.moving().eq([0, 2, 3]));
        }
    }

    #[test]
    fn steps_count_from_the_start_of_an_episode() {
        assert_eq!([Step, Reset, NextEpisode, Hold].map(|command| command.count(7)), [8, 0, 0, 7]);
    }
}
