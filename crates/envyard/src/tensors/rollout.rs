//! Consecutive steps of a pool, kept for a learner.

use std::collections::BTreeMap;

use envyard_core::{Actions, Columns, Result, Rows, Spec, bail};
use envyard_pool::{Step, VecEnv};

use super::steps::{self, MAX_ROWS, row};

/// A buffer to push a pool's steps into and take rows from. Row `t * num_envs + env` is that env's step `t`.
///
/// It serves every autoreset mode: a row's next observation is the true one, also where an episode ended.
/// With many agents a row is a world, and rewards, flags, values and advantages have a slot for each agent.
pub struct Rollout {
    spec: Spec,
    num_envs: usize,
    /// One step more than the actions, since a row's next observation is mostly the following row's own.
    observations: Columns,
    /// By row, the next observations that are not.
    interrupted: BTreeMap<usize, Columns>,
    actions: Columns,
    rewards: Vec<f64>,
    terminated: Vec<bool>,
    truncated: Vec<bool>,
    acted: Vec<bool>,
    /// By env, those of the latest step.
    episode_steps: Vec<u32>,
}

/// Rows of a [`Rollout`], in the order that they were asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Transitions {
    /// What the actions were chosen from.
    pub observations: Columns,
    /// The actions, in the space's dtype.
    pub actions: Columns,
    /// The rewards.
    pub rewards: Vec<f64>,
    /// What the actions led to: at an ending, the episode's last observation.
    pub next_observations: Columns,
    /// Whether the episode reached a terminal state.
    pub terminated: Vec<bool>,
    /// Whether the episode was cut short.
    pub truncated: Vec<bool>,
    /// Whether the action reached the env: not in the step that next-step autoreset spends on a reset, nor
    /// where the env failed and was restarted, nor for an agent that was not live.
    pub acted: Vec<bool>,
}

impl Rollout {
    /// An empty buffer with room for `steps` steps of these envs.
    pub fn new(envs: &VecEnv, steps: usize) -> Result<Self> {
        let (spec, num_envs) = (envs.spec().clone(), envs.num_envs());
        if steps == 0 {
            bail!(InvalidArgument, "a rollout needs room for at least one step");
        }
        if envs.options().batch_size.is_some_and(|size| size < num_envs) {
            bail!(InvalidArgument, "a rollout takes steps of all envs together, not first-ready batches");
        }
        let rows = steps.saturating_mul(num_envs);
        if rows > MAX_ROWS {
            bail!(
                InvalidArgument,
                "{steps} steps of {num_envs} envs are over a rollout's limit of {MAX_ROWS} rows"
            );
        }
        for layout in [&spec.observation, &spec.action] {
            let fits = layout.check_batch(rows + num_envs);
            fits.map_err(|error| error.context(format_args!("a rollout of {steps} steps")))?;
        }
        Ok(Self {
            observations: Columns::zeros(&spec.observation, rows + num_envs),
            interrupted: BTreeMap::new(),
            actions: Columns::zeros(&spec.action, rows),
            rewards: Vec::new(),
            terminated: Vec::new(),
            truncated: Vec::new(),
            acted: Vec::new(),
            episode_steps: Vec::new(),
            spec,
            num_envs,
        })
    }

    /// The number of rows that it holds.
    pub fn len(&self) -> usize {
        self.rewards.len() / self.spec.slots()
    }

    /// Whether it holds no rows.
    pub fn is_empty(&self) -> bool {
        self.rewards.is_empty()
    }

    /// Whether there is no room for another step.
    pub fn is_full(&self) -> bool {
        self.len() == self.actions.len()
    }

    /// Forgets the rows, and keeps the memory.
    pub fn clear(&mut self) {
        self.interrupted.clear();
        self.rewards.clear();
        [&mut self.terminated, &mut self.truncated, &mut self.acted].into_iter().for_each(Vec::clear);
    }

    /// Adds a step: the results that the actions were chosen from, the actions, and the results that they gave.
    pub fn push(&mut self, before: &Step, actions: &(impl Actions + ?Sized), after: &Step) -> Result<()> {
        let (envs, first) = (self.num_envs, self.len());
        if self.is_full() {
            bail!(InvalidState, "the rollout is full, with {} steps; `clear` it first", first / envs);
        }
        let (spec, mut rows) = (&self.spec, self.actions.rows_mut());
        steps::expect_shape(spec, envs, before).and(steps::expect_shape(spec, envs, after))?;
        steps::take_actions(
            spec,
            before,
            actions,
            &|env| !after.acted[env],
            rows.slice(first..first + envs),
        )?;

        for (env, is_real) in steps::real_rows(after).enumerate() {
            self.acted
                .extend((0..spec.slots()).map(|agent| is_real && steps::acts(spec, before, env, agent)));
            let (held, given) = (row(&self.observations, first + env), row(&before.observations, env));
            // The caller has reset or restored this env since the last step.
            if first > 0 && (self.episode_steps[env] != before.episode_steps[env] || !same(held, given)) {
                self.interrupted.entry(first + env - envs).or_insert_with(|| alone(spec, held));
            }
            if let Some(finals) = steps::final_observations(after, env) {
                self.interrupted.insert(first + env, alone(spec, row(finals, env)));
            }
        }
        for (start, step) in [(first, before), (first + envs, after)] {
            self.observations.rows_mut().slice(start..start + envs).copy_from(step.observations.rows(), None);
        }
        self.episode_steps.clone_from(&after.episode_steps);
        self.rewards.extend(&after.rewards);
        self.terminated.extend(&after.terminated);
        self.truncated.extend(&after.truncated);
        Ok(())
    }

    /// The rows to learn from: those in which an action reached the env.
    pub fn acted_rows(&self) -> Vec<usize> {
        let rows = self.acted.chunks(self.spec.slots()).enumerate();
        rows.filter(|(_, acted)| acted.contains(&true)).map(|(row, _)| row).collect()
    }

    /// A copy of these rows. They may come in any order, and more than once.
    pub fn take(&self, rows: &[usize]) -> Result<Transitions> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.len()) {
            bail!(InvalidArgument, "there is no row {row} among the rollout's {}", self.len());
        }
        self.spec.observation.check_batch(rows.len())?;
        self.spec.action.check_batch(rows.len())?;
        fn gather<'a>(like: &Columns, rows: &[usize], source: impl Fn(usize) -> Rows<'a>) -> Columns {
            let mut taken = Columns::zeros(like.layout(), rows.len());
            for (to, &from) in rows.iter().enumerate() {
                taken.rows_mut().slice(to..to + 1).copy_from(source(from), None);
            }
            taken
        }
        fn slots<T: Copy>(all: &[T], rows: &[usize], width: usize) -> Vec<T> {
            rows.iter().flat_map(|row| &all[row * width..][..width]).copied().collect()
        }
        let next =
            |at| self.interrupted.get(&at).map_or(row(&self.observations, at + self.num_envs), Columns::rows);
        let width = self.spec.slots();
        Ok(Transitions {
            observations: gather(&self.observations, rows, |at| row(&self.observations, at)),
            actions: gather(&self.actions, rows, |at| row(&self.actions, at)),
            rewards: slots(&self.rewards, rows, width),
            next_observations: gather(&self.observations, rows, next),
            terminated: slots(&self.terminated, rows, width),
            truncated: slots(&self.truncated, rows, width),
            acted: slots(&self.acted, rows, width),
        })
    }

    /// A copy of every row.
    pub fn take_all(&self) -> Result<Transitions> {
        self.take(&Vec::from_iter(0..self.len()))
    }

    /// Generalised advantage estimates, from a critic's values of every row's observation and next observation.
    ///
    /// A truncation is bootstrapped and a termination is not. A slot that has not [`acted`](Transitions::acted) gets 0.
    pub fn advantages(
        &self,
        values: &[f32],
        next_values: &[f32],
        gamma: f32,
        lambda: f32,
    ) -> Result<Vec<f32>> {
        let (len, width) = (self.rewards.len(), self.spec.slots());
        if [values.len(), next_values.len()] != [len; 2] {
            let (values, next_values) = (values.len(), next_values.len());
            bail!(
                InvalidArgument,
                "expected {len} values and as many next ones, got {values} and {next_values}"
            );
        }
        let mut advantages = vec![0.0; len];
        for at in (0..len).rev().filter(|&at| self.acted[at]) {
            let goes_on = !self.truncated[at] && !self.interrupted.contains_key(&(at / width));
            let later = advantages.get(at + self.num_envs * width).filter(|_| goes_on).unwrap_or(&0.0);
            let future = if self.terminated[at] { 0.0 } else { gamma * (next_values[at] + lambda * later) };
            advantages[at] = self.rewards[at] as f32 + future - values[at];
        }
        Ok(advantages)
    }
}

impl std::fmt::Debug for Rollout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Rollout({} of {} rows, num_envs={})", self.len(), self.actions.len(), self.num_envs)
    }
}

fn same(ours: Rows, theirs: Rows) -> bool {
    (0..ours.leaves())
        .all(|leaf| ours.bytes(leaf) == theirs.bytes(leaf) && ours.values(leaf) == theirs.values(leaf))
}

fn alone(spec: &Spec, observation: Rows) -> Columns {
    let mut copy = Columns::zeros(&spec.observation, 1);
    copy.rows_mut().copy_from(observation, None);
    copy
}
