//! The latest transitions of a pool, for learners that are off-policy.

mod file;
mod pieces;
mod priorities;
mod sampling;
mod store;

use std::ops::Range;

use envyard_core::{Actions, AgentAxis, AgentTable, Columns, Result, Rows, Spec, bail};
use envyard_pool::{Step, VecEnv};
use serde::{Deserialize, Serialize};

use self::priorities::Priorities;
pub use self::sampling::ReplayBatch;
use self::store::{Part, Store};
use super::steps::{self, MAX_ROWS};

/// How large a [`ReplayBuffer`] is, and how it is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayOptions {
    /// How many transitions it holds, of all envs together. By default a million.
    pub capacity: usize,
    /// Over how many steps a sampled reward is summed. By default 1.
    pub n_steps: usize,
    /// The discount of one step. By default 0.99.
    pub gamma: f64,
    /// A transition is drawn in proportion to its priority to this power. By default 0, which is uniform.
    pub alpha: f64,
    /// How fully the [weights](ReplayBatch::weights) make up for the priorities, from 0 to 1. By default 0.4.
    pub beta: f64,
}

impl Default for ReplayOptions {
    fn default() -> Self {
        Self { capacity: 1_000_000, n_steps: 1, gamma: 0.99, alpha: 0.0, beta: 0.4 }
    }
}

impl ReplayOptions {
    fn check(&self) -> Result<()> {
        for (name, count) in [("capacity", self.capacity), ("n_steps", self.n_steps)] {
            if !(1..=MAX_ROWS).contains(&count) {
                bail!(InvalidArgument, "`{name}` must be between 1 and {MAX_ROWS}, not {count}");
            }
        }
        for (name, value) in [("gamma", self.gamma), ("alpha", self.alpha), ("beta", self.beta)] {
            if !(0.0..=1.0).contains(&value) {
                bail!(InvalidArgument, "`{name}` must be between 0 and 1, not {value}");
            }
        }
        Ok(())
    }
}

/// A transition, apart from its observations and its action.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    reward: f64,
    terminated: bool,
    truncated: bool,
    /// How much larger the id of its episode's next transition is, or 0 if there is none.
    to_next: u32,
}

/// What is known of one agent of one env between steps.
#[derive(Clone, Default)]
struct Agent {
    /// The pieces of the observation and the action whose results are yet to come.
    sent: Option<Vec<u32>>,
    /// Unless it has ended an episode: the id of its latest transition, and the episode's steps by then.
    latest: Option<(u64, u32)>,
}

/// Holds the latest transitions of a pool, and samples them uniformly or by priority, with n-step returns.
///
/// It serves every autoreset mode, and keeps only what an env has made of an action. Observations keep their dtype,
/// and each frame of a stack is stored once. Where agents act at once, each one's step is a transition of its own.
///
/// ```
/// # fn main() -> envyard::Result<()> {
/// use envyard::tensors::{ReplayBuffer, ReplayOptions};
///
/// let mut envs = envyard::make_vec("CartPole-v1", 8)?;
/// let mut buffer = ReplayBuffer::new(&envs, ReplayOptions { capacity: 10_000, ..Default::default() })?;
/// let (mut step, mut rng) = (envs.reset(0)?, envyard::Generator::new(0));
/// for _ in 0..100 {
///     let actions = envs.sample_actions(&mut rng)?;
///     let next = envs.step(&actions)?;
///     buffer.push(&step, &actions, &next)?;
///     step = next;
/// }
/// assert_eq!(buffer.sample(32, &mut rng)?.rewards, [1.0; 32]);
/// # Ok(()) }
/// ```
pub struct ReplayBuffer {
    env_id: String,
    spec: Spec,
    options: ReplayOptions,
    /// How many transitions there have been. The one with the id `i` is in the slot `i % capacity`.
    pushed: u64,
    /// By slot.
    entries: Vec<Entry>,
    /// By slot, a run of ids in the store.
    pieces: Vec<u32>,
    store: Store,
    priorities: Option<Priorities>,
    /// By env and agent.
    agents: Vec<Agent>,
    /// By env, if the results of an action are yet to come: the episode's steps before it.
    sent_at: Vec<Option<u32>>,
    /// Room to convert actions in.
    actions: Columns,
}

impl ReplayBuffer {
    /// An empty buffer for these envs. It takes its memory as it fills.
    pub fn new(envs: &VecEnv, options: ReplayOptions) -> Result<Self> {
        options.check()?;
        let (spec, env_id) = (envs.spec().clone(), envs.options().id.clone());
        let (observation, action) = match spec.roster.as_deref() {
            None => (&*spec.observation, &*spec.action),
            Some(roster) if roster.takes_turns => {
                bail!(Unsupported, "the agents of {env_id} take turns, which only a `Rollout` can hold")
            }
            Some(roster) if roster.observations.is_stacked() && roster.actions.is_stacked() => {
                (roster.observations.layout(0), roster.actions.layout(0))
            }
            Some(_) => bail!(
                Unsupported,
                "a replay buffer needs the agents of {env_id} to have equal spaces of a fixed size"
            ),
        };
        let agents = envs.num_envs() * spec.slots();
        Ok(Self {
            store: Store::new(observation, action, options.capacity, agents)?,
            pushed: 0,
            entries: Vec::new(),
            pieces: Vec::new(),
            priorities: (options.alpha > 0.0).then(|| Priorities::new(options.capacity)),
            agents: vec![Agent::default(); agents],
            sent_at: vec![None; envs.num_envs()],
            actions: Columns::zeros(&spec.action, envs.num_envs()),
            env_id,
            spec,
            options,
        })
    }

    /// Its options.
    pub fn options(&self) -> &ReplayOptions {
        &self.options
    }

    /// The number of transitions that it holds.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it holds no transition.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The ids of the transitions that it holds. They count from 0 in the order of pushing, and are never used again.
    pub fn ids(&self) -> Range<u64> {
        self.pushed - self.len() as u64..self.pushed
    }

    /// The bytes of the distinct observations and actions that it holds.
    pub fn stored_bytes(&self) -> usize {
        self.store.leaves.iter().map(|pieces| pieces.bytes()).sum()
    }

    /// Adds a step of all envs: the results that the actions were chosen from, the actions, and the results that
    /// they gave. Once the buffer is full, the oldest transitions go. After an error nothing has been added.
    pub fn push(&mut self, before: &Step, actions: &(impl Actions + ?Sized), after: &Step) -> Result<()> {
        let all = Vec::from_iter(0..self.sent_at.len());
        steps::expect_shape(&self.spec, all.len(), after)?;
        self.note_sent(before, actions, &all, &|row| !after.acted[row])?;
        self.push_received(after, &all)
    }

    /// The first half of a push, for first-ready batches: the actions for [`VecEnv::send`], and the results that they
    /// were chosen from. Both have a row for each of `env_ids`. It replaces what those envs were sent before.
    pub fn push_sent(
        &mut self,
        before: &Step,
        actions: &(impl Actions + ?Sized),
        env_ids: &[usize],
    ) -> Result<()> {
        self.note_sent(before, actions, env_ids, &|row| before.over[row] && before.finals.is_none())
    }

    /// The second half: what [`VecEnv::recv`] has returned.
    pub fn push_received(&mut self, after: &Step, env_ids: &[usize]) -> Result<()> {
        self.expect_rows(after, env_ids)?;
        for (row, &env) in env_ids.iter().enumerate().filter(|&(row, _)| after.acted[row]) {
            let Some(before) = self.sent_at[env] else {
                bail!(InvalidState, "env {env} has taken an action that `push_sent` was not given")
            };
            let steps = after.episode_steps[row];
            if steps != before.wrapping_add(1) && steps::final_observations(after, row).is_none() {
                bail!(
                    InvalidArgument,
                    "env {env} goes from step {before} of an episode to step {steps}, so its action was not chosen \
                     from these results; after a reset or a restore, push the results that it returned"
                );
            }
        }
        let slots = self.spec.slots();
        self.store.reserve(env_ids.len() * slots)?;
        for ((row, &env), is_real) in env_ids.iter().enumerate().zip(steps::real_rows(after)) {
            let Some(steps_before) = self.sent_at[env].take() else { continue };
            for agent in 0..slots {
                match self.agents[env * slots + agent].sent.take() {
                    Some(pieces) if is_real => self.add(pieces, steps_before, after, [row, env, agent])?,
                    Some(pieces) => self.store.release(&pieces),
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn expect_rows(&self, step: &Step, env_ids: &[usize]) -> Result<()> {
        if let Some(env) = env_ids.iter().find(|&&env| env >= self.sent_at.len()) {
            bail!(InvalidArgument, "there is no env {env} among {}", self.sent_at.len());
        }
        if !env_ids.is_sorted_by(|env, next| env < next) {
            let mut sorted = env_ids.to_vec();
            sorted.sort_unstable();
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                bail!(InvalidArgument, "env {} is named twice", pair[0]);
            }
        }
        steps::expect_shape(&self.spec, env_ids.len(), step)
    }

    fn note_sent(
        &mut self,
        before: &Step,
        actions: &(impl Actions + ?Sized),
        env_ids: &[usize],
        is_ignored: &dyn Fn(usize) -> bool,
    ) -> Result<()> {
        self.expect_rows(before, env_ids)?;
        let Self { spec, store, agents, .. } = self;
        let mut room = self.actions.rows_mut();
        steps::take_actions(spec, before, actions, is_ignored, room.slice(0..env_ids.len())).map_err(
            |error| error.env_index().into_iter().fold(error, |error, row| error.at_env(env_ids[row])),
        )?;
        store.reserve(env_ids.len() * spec.slots())?;
        let (observation_axis, action_axis) =
            spec.roster.as_ref().map(|it| (&it.observations, &it.actions)).unzip();
        let mut table = AgentTable::new();
        for (row, &env) in env_ids.iter().enumerate() {
            self.sent_at[env] = (!is_ignored(row)).then_some(before.episode_steps[row]);
            for (agent, Agent { sent, .. }) in
                agents[env * spec.slots()..][..spec.slots()].iter_mut().enumerate()
            {
                store.release(&sent.take().unwrap_or_default());
                if !is_ignored(row) && steps::acts(spec, before, row, agent) {
                    let pieces = sent.insert(Vec::with_capacity(store.owners.len()));
                    let observation =
                        share(observation_axis, before.observations.rows(), row, agent, &mut table);
                    store.insert(Part::Observation, observation, pieces)?;
                    store.insert(
                        Part::Action,
                        share(action_axis, room.view(), row, agent, &mut table),
                        pieces,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Completes a transition with one agent's results in a row of `after`.
    fn add(
        &mut self,
        mut pieces: Vec<u32>,
        steps_before: u32,
        after: &Step,
        place: [usize; 3],
    ) -> Result<()> {
        let ([row, env, agent], slots, id) = (place, self.spec.slots(), self.pushed);
        let observations = steps::final_observations(after, row).unwrap_or(&after.observations).rows();
        let (axis, mut table) = (self.spec.roster.as_ref().map(|it| &it.observations), AgentTable::new());
        self.store.insert(
            Part::NextObservation,
            share(axis, observations, row, agent, &mut table),
            &mut pieces,
        )?;

        let at = row * slots + agent;
        let (terminated, truncated) = (after.terminated[at], after.truncated[at]);
        let latest =
            (!terminated && !truncated && !after.over[row]).then_some((id, after.episode_steps[row]));
        // A reset, a restore or a step that was not pushed shows in the count of steps or in the observation.
        if let Some((previous, steps)) =
            std::mem::replace(&mut self.agents[env * slots + agent].latest, latest)
            && steps == steps_before
            && self.ids().contains(&previous)
            && let slot = self.slot(previous)
            && self.store.part(Part::NextObservation, self.pieces_of(slot))
                == self.store.part(Part::Observation, &pieces)
        {
            self.entries[slot].to_next = (id - previous) as u32;
        }

        let (entry, slot) =
            (Entry { reward: after.rewards[at], terminated, truncated, to_next: 0 }, self.slot(id));
        if slot == self.len() {
            self.entries.push(entry);
            self.pieces.extend(pieces);
        } else {
            self.entries[slot] = entry;
            self.pieces[slot * pieces.len()..][..pieces.len()].swap_with_slice(&mut pieces);
            self.store.release(&pieces);
        }
        if let Some(priorities) = &mut self.priorities {
            priorities.set(slot, priorities.largest);
        }
        self.pushed += 1;
        Ok(())
    }

    fn slot(&self, id: u64) -> usize {
        (id % self.options.capacity as u64) as usize
    }

    fn pieces_of(&self, slot: usize) -> &[u32] {
        let width = self.store.owners.len();
        &self.pieces[slot * width..][..width]
    }
}

/// One agent's part of a row, which without an axis of agents is all of it.
fn share<'a>(
    axis: Option<&AgentAxis>,
    rows: Rows<'a>,
    row: usize,
    agent: usize,
    table: &'a mut AgentTable,
) -> Rows<'a> {
    axis.map_or(rows.slice(row..row + 1), |axis| axis.row(rows, row, agent, table))
}

impl std::fmt::Debug for ReplayBuffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ReplayBuffer({}, {} of {} transitions)", self.env_id, self.len(), self.options.capacity)
    }
}
