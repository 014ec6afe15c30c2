//! The one batch interface, behind which stand native envs, workers and wrappers alike.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::snapshot::{Reader, Writer};
use crate::{Dict, Infos, Layout, Result, Rows, RowsMut, Seed, Space, Transition, Value, bail};

/// What one env is to do in one [`Sim::advance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Command {
    /// Take its action.
    Step,
    /// Start afresh because the caller says so, with the orders' seed and options.
    Reset,
    /// Start the next episode because the last one ended, with no seed and no options.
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
    /// Options for the envs that reset.
    pub options: Option<&'a Dict>,
    /// Whether anyone wants [records](Infos::record).
    pub recording: bool,
}

impl<'a> Orders<'a> {
    /// Orders with no actions, seeds or options.
    pub fn bare(commands: &'a [Command]) -> Self {
        Self { commands, actions: Rows::NONE, seeds: &[], options: None, recording: false }
    }

    /// The orders of some consecutive envs.
    pub fn slice(&self, envs: Range<usize>) -> Self {
        let actions = if self.actions.is_empty() { self.actions } else { self.actions.slice(envs.clone()) };
        Self {
            actions,
            seeds: self.seeds.get(envs.clone()).unwrap_or_default(),
            commands: &self.commands[envs],
            ..*self
        }
    }

    /// The seed with which this env is to start, if any.
    #[inline]
    pub fn seed(&self, env: usize) -> Option<&'a Seed> {
        self.seeds.get(env)?.as_ref().filter(|_| self.commands[env] == Command::Reset)
    }

    /// The options with which this env is to start, if any.
    #[inline]
    pub fn options(&self, env: usize) -> Option<&'a Dict> {
        self.options.filter(|_| self.commands[env] == Command::Reset)
    }
}

/// What is the same for every env of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// One env's observation. With many agents this is the whole world's, agent axis included.
    pub observation: Arc<Layout>,
    /// One env's action, likewise.
    pub action: Arc<Layout>,
    /// The ids of all agents that can ever take part. Empty for a single-agent env.
    pub agents: Vec<Value>,
    /// Each agent's own spaces. `None` for a single-agent env.
    pub roster: Option<Arc<crate::Roster>>,
    /// Gymnasium's `metadata`: `render_modes`, `render_fps` and the like.
    pub metadata: Dict,
}

impl Spec {
    /// A single-agent env with no metadata.
    pub fn new(observation: Space, action: Space) -> Result<Self> {
        Ok(Self {
            observation: Arc::new(
                Layout::new(observation).map_err(|error| error.context("observation space"))?,
            ),
            action: Arc::new(Layout::new(action).map_err(|error| error.context("action space"))?),
            agents: Vec::new(),
            roster: None,
            metadata: Dict::new(),
        })
    }

    /// How many rewards one env gives on a step: one for each agent.
    #[inline]
    pub fn slots(&self) -> usize {
        self.agents.len().max(1)
    }

    /// Fails unless envs of the two specs can share a batch.
    pub fn expect_same(&self, other: &Self) -> Result<()> {
        for (name, ours, theirs) in
            [("observation", &self.observation, &other.observation), ("action", &self.action, &other.action)]
        {
            if ours != theirs {
                let (ours, theirs) = (ours.space(), theirs.space());
                bail!(InvalidArgument, "its {name} space is {theirs}, but the first env's is {ours}");
            }
        }
        if self.agents != other.agents {
            bail!(InvalidArgument, "its agents are not those of the first env");
        }
        Ok(())
    }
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
    /// By env.
    pub infos: Infos,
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
            infos: Infos::new(num_envs),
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

    /// Cuts an episode short: a lone agent is truncated, and of many, those that play on.
    pub fn truncate(&mut self, env: usize) {
        self.over[env] = true;
        for slot in self.slots(env) {
            self.truncated[slot] |=
                self.present.get(slot).is_none_or(|&present| present && !self.terminated[slot]);
        }
    }

    /// Where a restart has truncated a world, reports only the agents that were `live` before the step.
    pub(crate) fn limit_restarts_to(&mut self, commands: &[Command], live: &[bool]) {
        for env in (0..commands.len()).filter(|&env| commands[env] == Command::Step) {
            if self.over[env] && self.infos.get(env, crate::wrappers::Restarts::MARKER).is_some() {
                let slots = self.slots(env);
                self.present[slots.clone()].copy_from_slice(&live[slots.clone()]);
                self.truncated[slots.clone()].copy_from_slice(&live[slots]);
            }
        }
    }

    /// Notes in `live`, by slot, which agents play on in the envs that did not hold.
    pub(crate) fn note_live(&self, commands: &[Command], live: &mut [bool]) {
        for env in (0..commands.len()).filter(|&env| commands[env] != Command::Hold) {
            let slots = self.slots(env);
            let ended = self.terminated[slots.clone()].iter().zip(&self.truncated[slots.clone()]);
            for ((live, present), ended) in
                live[slots.clone()].iter_mut().zip(&self.present[slots]).zip(ended)
            {
                *live = present & !(ended.0 | ended.1 | self.over[env]);
            }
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
    }

    /// Clears one env, as a wrapper must before it gives that env another command.
    pub fn clear_env(&mut self, env: usize) {
        let slots = self.slots(env);
        self.rewards[slots.clone()].fill(0.0);
        self.terminated[slots.clone()].fill(false);
        self.truncated[slots.clone()].fill(false);
        self.present.get_mut(slots).unwrap_or_default().fill(false);
        self.over[env] = false;
        self.infos.clear_env(env);
    }

    /// Copies the envs of `source` that are marked in `which` into ours from `first` on, which must be cleared.
    pub fn copy_from(&mut self, first: usize, source: &Self, which: &[bool]) {
        if which.contains(&false) {
            return (0..which.len())
                .filter(|&env| which[env])
                .for_each(|env| self.copy_env(first + env, source, env));
        }
        let slots = self.slots(first).start..self.slots(first).start + source.rewards.len();
        self.rewards[slots.clone()].copy_from_slice(&source.rewards);
        self.terminated[slots.clone()].copy_from_slice(&source.terminated);
        self.truncated[slots.clone()].copy_from_slice(&source.truncated);
        self.present.get_mut(slots).unwrap_or_default().copy_from_slice(&source.present);
        self.over[first..][..which.len()].copy_from_slice(&source.over);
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
        self.over[to] = source.over[from];
        self.infos.copy_env(to, &source.infos, from);
    }
}

#[cold]
pub(crate) fn nan_reward(env: usize) -> crate::Error {
    crate::error!(MalformedResult, "expected a number as the reward, got NaN").at_env(env)
}

/// A use of an env's attribute.
#[derive(Clone, Copy, Debug)]
pub enum Access<'a> {
    /// Read it.
    Get,
    /// Set it.
    Set(&'a Value),
    /// Call it with positional and named arguments. If it is no method, read it.
    Call(&'a [Value], &'a Dict),
}

/// What a batch is about to be asked of its envs, one after another. Remote envs can then do it side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    /// To render.
    Render,
    /// To save.
    Save,
    /// To save, to load other states, and perhaps to load what was saved, which goes nowhere else.
    Restore,
}

/// Which env of a batch is running, for whoever must name it after a panic or a timeout.
// Aligned so that threads never write to one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Progress(AtomicUsize);

impl Progress {
    /// Notes that this env is about to run.
    #[inline(always)]
    pub fn enter(&self, env: usize) {
        self.0.store(env, Ordering::Relaxed);
    }

    /// The env that ran last.
    pub fn env(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// Work that goes on elsewhere between [`Sim::start`] and [`Sim::advance`].
pub trait Remote {
    /// Whether `advance` would return without waiting, with a result or with an error.
    fn is_ready(&mut self) -> bool;

    /// Stands for this remote in [`Remote::wait_any`].
    fn token(&self) -> usize;

    /// Sleeps until one of these remotes of the same pool may be ready, or a short while has passed.
    /// Fails if the caller is interrupted.
    fn wait_any(&mut self, tokens: &[usize]) -> Result<()>;
}

/// A batch of envs that never resets itself.
///
/// A wrapper returns what it wraps from [`Sim::inner`], and every optional method but `start` and
/// `remote` then goes through to that. Errors count envs from the first of this batch.
pub trait Sim: Send {
    /// The spaces and agents.
    fn spec(&self) -> &Spec;

    /// The number of envs.
    fn num_envs(&self) -> usize;

    /// Gives each env its command, in order. The outcome of an env arrives cleared unless it holds,
    /// and then must be left alone. An error that names an env means that the envs before it are done
    /// and those after it have not moved.
    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()>;

    /// Writes the current observations in full: of the envs marked in `which`, or of all.
    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()>;

    /// The batch that this one wraps.
    fn inner(&mut self) -> Option<&mut dyn Sim> {
        None
    }

    /// Sets remote work going. `advance` follows with the same orders, and works without this too.
    fn start(&mut self, _orders: &Orders) -> Result<()> {
        Ok(())
    }

    /// The remote work that `start` sets going. A wrapper that forwards `start` forwards this too.
    fn remote(&mut self) -> Option<&mut dyn Remote> {
        None
    }

    /// Where the batch notes which env is running.
    fn progress(&mut self) -> Option<Arc<Progress>> {
        self.inner()?.progress()
    }

    /// Refuses reset options before any env moves.
    fn check_options(&mut self, options: &Dict) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.check_options(options))
    }

    /// Announces an errand for the first `envs` envs or, with `None`, that it is over. This only affects speed.
    fn foresee(&mut self, errand: Option<Errand>, envs: usize) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.foresee(errand, envs))
    }

    /// A picture or text of one env in its render mode, or `None` if it has no such mode.
    fn render(&mut self, env: usize) -> Result<Value> {
        self.inner().map_or(Ok(Value::None), |inner| inner.render(env))
    }

    /// Reads, sets or calls an attribute of one env.
    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        match self.inner() {
            Some(inner) => inner.attribute(env, name, access),
            None => bail!(MissingAttribute, "the env has no attribute `{name}`"),
        }
    }

    /// What the filters have learnt from all envs together, innermost first, with the filters' names.
    fn learners(&mut self) -> Vec<(&str, &mut dyn crate::filters::Learner)> {
        self.inner().map_or_else(Vec::new, |inner| inner.learners())
    }

    /// Appends one env's state. A wrapper with state writes its own, then calls its inner batch.
    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        match self.inner() {
            Some(inner) => inner.save(env, state),
            None => bail!(Snapshot, "this env cannot save its state"),
        }
    }

    /// Reads back what `save` wrote, perhaps for another env.
    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        match self.inner() {
            Some(inner) => inner.load(env, state),
            None => bail!(Snapshot, "this env cannot restore a state"),
        }
    }

    /// Makes the batch usable after an error or an abandoned `start`, building the `failed` env anew.
    /// Returns the envs that are new, and so need a reset.
    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        match (self.inner(), failed) {
            (Some(inner), _) => inner.repair(failed),
            (None, None) => Ok(0..0),
            (None, Some(_)) => bail!(Unsupported, "this batch cannot rebuild one env"),
        }
    }

    /// Tells remote envs to close, so that all batches of a pool do it at once. `close` follows.
    fn start_closing(&mut self) {
        if let Some(inner) = self.inner() {
            inner.start_closing();
        }
    }

    /// Closes every env.
    fn close(&mut self) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.close())
    }
}
