//! What comes up from the envs, apart from observations.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Command, Error, Infos, Result, Spec, Value, error};

/// The reward and the ending of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transition {
    /// The reward.
    pub reward: f64,
    /// Whether the episode reached a terminal state.
    pub terminated: bool,
    /// Whether it was cut short. A time limit is applied for the env.
    pub truncated: bool,
}

impl Transition {
    /// A step that is not truncated.
    #[inline]
    pub fn new(reward: f64, terminated: bool) -> Self {
        Self { reward, terminated, truncated: false }
    }
}

/// Something that has happened to one env. Unlike an info, it is never an env's own word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// With episode statistics: an episode has ended, perhaps in a step that a layer hides.
    Episode {
        /// The sum of its rewards, as they were before any filter.
        episode_return: f64,
        /// With many agents, each one's share of that.
        by_agent: Vec<f64>,
        /// Its steps.
        length: u32,
        /// Its duration.
        seconds: f64,
    },
    /// The env has been built anew, for this cause.
    Restarted(String),
    /// The env has this many lives left.
    Lives(i64),
    /// This key of a world's info belongs to none of its agents.
    WorldInfo(Value),
}

/// What came of an advance, apart from observations.
///
/// Rewards and flags have one slot for each agent of each env, at `env * slots + agent`.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// By slot.
    pub rewards: Vec<f64>,
    /// By slot.
    pub terminated: Vec<bool>,
    /// By slot.
    pub truncated: Vec<bool>,
    /// By slot: whether the agent is reported. Empty for single-agent envs.
    pub present: Vec<bool>,
    /// By env: whether the episode has ended, for all its agents.
    pub over: Vec<bool>,
    /// By env: the agent who moves next. Empty unless agents take turns.
    pub movers: Vec<usize>,
    /// By env.
    pub infos: Infos,
    /// What the layers have to tell of some envs, in order, over the whole of the caller's call.
    pub events: Vec<(usize, Event)>,
    /// By env, after a failure: whether it has carried out its command. A batch that goes through its envs in
    /// order leaves this empty.
    pub moved: Vec<bool>,
}

impl Outcome {
    /// A cleared outcome.
    pub fn new(spec: &Spec, num_envs: usize) -> Self {
        let slots = num_envs * spec.slots();
        Self {
            rewards: vec![0.0; slots],
            terminated: vec![false; slots],
            truncated: vec![false; slots],
            present: vec![false; num_envs * spec.agents.len()],
            over: vec![false; num_envs],
            movers: vec![0; if spec.takes_turns() { num_envs } else { 0 }],
            infos: Infos::new(num_envs),
            events: Vec::new(),
            moved: Vec::new(),
        }
    }

    /// The slots of one env.
    #[inline]
    pub fn slots(&self, env: usize) -> Range<usize> {
        let slots = if self.present.is_empty() { 1 } else { self.present.len() / self.over.len() };
        env * slots..(env + 1) * slots
    }

    /// Records the step of a single-agent env. A NaN reward is an error.
    #[inline(always)]
    pub fn record(
        &mut self,
        env: usize,
        Transition { reward, terminated, truncated }: Transition,
    ) -> Result<()> {
        if reward.is_nan() {
            return Err(nan_reward(env));
        }
        self.rewards[env] = reward;
        self.terminated[env] = terminated;
        self.truncated[env] = truncated;
        self.over[env] = terminated | truncated;
        Ok(())
    }

    /// Fails if some reward is NaN.
    #[inline]
    pub fn check_rewards(&self) -> Result<()> {
        if !self.rewards.iter().fold(false, |seen, reward| seen | reward.is_nan()) {
            return Ok(());
        }
        Err(nan_reward(
            self.rewards.iter().position(|reward| reward.is_nan()).unwrap_or(0) / self.slots(0).len(),
        ))
    }

    /// Cuts an episode short: a lone agent is truncated, and of many, those that play on.
    pub fn truncate(&mut self, env: usize) {
        self.over[env] = true;
        for slot in self.slots(env) {
            self.truncated[slot] |=
                self.present.get(slot).is_none_or(|&present| present && !self.terminated[slot]);
        }
    }

    /// Clears every env.
    #[inline]
    pub fn clear(&mut self) {
        self.rewards.fill(0.0);
        for flags in [&mut self.terminated, &mut self.truncated, &mut self.present, &mut self.over] {
            if !flags.is_empty() {
                flags.fill(false);
            }
        }
        self.infos.clear();
        self.events.clear();
    }

    /// Clears one env, as a layer must before it gives that env another command. Its events stay.
    pub fn clear_env(&mut self, env: usize) {
        let slots = self.slots(env);
        self.rewards[slots.clone()].fill(0.0);
        self.terminated[slots.clone()].fill(false);
        self.truncated[slots.clone()].fill(false);
        self.present.get_mut(slots).unwrap_or_default().fill(false);
        self.over[env] = false;
        self.infos.clear_env(env);
    }

    /// Copies the envs of `source` that did not hold into ours from `first` on, which must be cleared.
    pub fn copy_from(&mut self, first: usize, source: &Self, commands: &[Command]) {
        self.events.extend(source.events.iter().map(|(env, event)| (first + env, event.clone())));
        if commands.contains(&Command::Hold) {
            let moved = (0..commands.len()).filter(|&env| commands[env] != Command::Hold);
            return moved.for_each(|env| self.copy_env(first + env, source, env));
        }
        let slots = self.slots(first).start..self.slots(first).start + source.rewards.len();
        self.rewards[slots.clone()].copy_from_slice(&source.rewards);
        self.terminated[slots.clone()].copy_from_slice(&source.terminated);
        self.truncated[slots.clone()].copy_from_slice(&source.truncated);
        self.present.get_mut(slots).unwrap_or_default().copy_from_slice(&source.present);
        self.over[first..][..commands.len()].copy_from_slice(&source.over);
        if !self.movers.is_empty() {
            self.movers[first..][..commands.len()].copy_from_slice(&source.movers);
        }
        self.infos.copy_from(&source.infos, first, None);
    }

    /// Copies env `from` of `source` into our env `to`, which must be cleared.
    pub fn copy_env(&mut self, to: usize, source: &Self, from: usize) {
        let (ours, theirs) = (self.slots(to), source.slots(from));
        self.rewards[ours.clone()].copy_from_slice(&source.rewards[theirs.clone()]);
        self.terminated[ours.clone()].copy_from_slice(&source.terminated[theirs.clone()]);
        self.truncated[ours.clone()].copy_from_slice(&source.truncated[theirs.clone()]);
        if !self.present.is_empty() {
            self.present[ours].copy_from_slice(&source.present[theirs]);
        }
        if !self.movers.is_empty() {
            self.movers[to] = source.movers[from];
        }
        self.over[to] = source.over[from];
        self.infos.copy_env(to, &source.infos, from);
    }
}

#[cold]
pub(crate) fn nan_reward(env: usize) -> Error {
    error!(MalformedResult, "expected a number as the reward, got NaN").at_env(env)
}
