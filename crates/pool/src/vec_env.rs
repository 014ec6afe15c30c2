//! The pool that users hold.

use std::time::Duration;

use envyard_core::{
    ActionSink, Actions, Autoreset, Blueprint, Columns, Episodes, Error, Generator, Infos, Result, Rows,
    RowsMut, Seed, Seeds, Space, Spec, Targets, Workers, bail, error,
};

use crate::assemble::assemble;
use crate::first_ready::Flights;
use crate::scheduler::Scheduler;
use crate::viewer::Viewer;
use crate::{PoolOptions, Reset, Step};

pub(crate) enum State {
    /// Not yet reset.
    Fresh,
    Running,
    /// Envs may be at different steps, until a reset.
    Broken(Error),
    Closed,
}

/// Many envs that step together. Dropping it closes them.
pub struct VecEnv {
    pub(crate) chunks: Vec<Episodes>,
    /// `None` once closed.
    scheduler: Option<Scheduler>,
    pub(crate) state: State,
    pub(crate) options: PoolOptions,
    pub(crate) blueprint: Blueprint,
    pub(crate) spec: Spec,
    pub(crate) actions: Columns,
    /// `None` without a `batch_size`.
    pub(crate) flights: Option<Flights>,
    /// Room for the infos of all chunks side by side.
    merged: Infos,
    pub(crate) viewer: Option<Viewer>,
    /// The process that owns the threads and workers.
    owner: u32,
}

impl VecEnv {
    /// Builds the envs. Most users call `envyard::make_vec` instead.
    #[doc(hidden)]
    pub fn new(blueprint: Blueprint, options: PoolOptions) -> Result<Self> {
        let (chunks, scheduler) = assemble(&blueprint, &options)?;
        let spec = chunks[0].spec().clone();
        let actions = Columns::zeros(&spec.action, options.num_envs);
        Ok(Self {
            flights: options.batch_size.map(|_| Flights::new(&actions, chunks.len())),
            chunks,
            scheduler: Some(scheduler),
            state: State::Fresh,
            actions,
            merged: Infos::new(options.num_envs),
            viewer: None,
            owner: std::process::id(),
            spec,
            options,
            blueprint,
        })
    }

    /// The number of envs.
    #[inline]
    pub fn num_envs(&self) -> usize {
        self.options.num_envs
    }

    /// The spaces, agents and metadata of one env.
    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// One env's observation space.
    pub fn observation_space(&self) -> &Space {
        self.spec.observation.space()
    }

    /// One env's action space.
    pub fn action_space(&self) -> &Space {
        self.spec.action.space()
    }

    /// The options that the pool was built with.
    pub fn options(&self) -> &PoolOptions {
        &self.options
    }

    /// `"native"` or `"python"`.
    pub fn backend(&self) -> &'static str {
        if self.blueprint.workers.is_some() { "python" } else { "native" }
    }

    /// The interpreter and library that serve the envs, unless they are native.
    pub fn workers(&self) -> Option<&Workers> {
        self.blueprint.workers.as_ref()
    }

    /// The time limit in force, not counting any inside the env.
    pub fn max_episode_steps(&self) -> Option<u64> {
        self.blueprint.max_episode_steps
    }

    /// The return at which the task counts as solved.
    pub fn reward_threshold(&self) -> Option<f64> {
        self.blueprint.reward_threshold
    }

    /// Roughly what a step takes on one thread.
    #[inline]
    #[doc(hidden)]
    pub fn step_cost(&self) -> Duration {
        // A viewer waits for the time of the next frame.
        let shown = if self.viewer.is_some() { Duration::from_millis(20) } else { Duration::ZERO };
        self.scheduler.as_ref().map_or(Duration::ZERO, Scheduler::cost).max(shown)
    }

    /// Whether there has been a reset or a restore, and no failure since.
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running)
    }

    /// A random action for each env.
    pub fn sample_actions(&self, rng: &mut Generator) -> Result<Columns> {
        let mut actions = Columns::zeros(&self.spec.action, self.num_envs());
        actions.sample(rng).map(|()| actions)
    }

    /// Starts new episodes: `reset(42)`, `reset(None)`, or any [`Reset`].
    pub fn reset(&mut self, reset: impl Into<Reset>) -> Result<Step> {
        let mut step = self.blank_step();
        self.reset_raw(&reset.into(), step.observations.rows_mut())?;
        self.complete(&mut step);
        step.over.fill(false);
        Ok(step)
    }

    /// Steps every env, and returns results in fresh memory.
    pub fn step(&mut self, actions: &(impl Actions + ?Sized)) -> Result<Step> {
        let mut step = self.blank_step();
        self.step_into(actions, &mut step).map(|()| step)
    }

    /// Steps every env, and overwrites the results of an earlier call. Native envs then allocate nothing.
    pub fn step_into(&mut self, actions: &(impl Actions + ?Sized), step: &mut Step) -> Result<()> {
        if !step.fits(&self.spec, self.num_envs(), self.options.autoreset == Autoreset::SameStep) {
            bail!(InvalidArgument, "the results to overwrite are not shaped like this pool's");
        }
        self.stage(actions)?.step(step.targets())?;
        self.complete(step);
        Ok(())
    }

    /// Zeroed results, for [`VecEnv::step_into`].
    pub fn blank_step(&self) -> Step {
        self.zeroed_step(self.num_envs())
    }

    pub(crate) fn zeroed_step(&self, envs: usize) -> Step {
        Step::zeros(&self.spec, envs, self.options.autoreset == Autoreset::SameStep)
    }

    /// Fills in what chunks do not write to their targets.
    pub(crate) fn complete(&self, step: &mut Step) {
        step.infos.clear();
        step.finals.iter_mut().for_each(|finals| finals.infos.clear());
        for (offset, chunk) in self.chunks() {
            step.complete(offset, chunk);
        }
    }

    /// Each chunk and the row of its first env, for bindings that read the latest results in place.
    #[inline]
    #[doc(hidden)]
    pub fn chunks(&self) -> impl Iterator<Item = (usize, &Episodes)> {
        self.chunks.iter().map(|chunk| (chunk.envs().start - self.options.first_env, chunk))
    }

    /// The infos of the latest call.
    #[inline]
    #[doc(hidden)]
    pub fn infos(&mut self) -> &Infos {
        if self.chunks.len() == 1 && self.chunks[0].chosen().is_none() {
            return &self.chunks[0].outcome().infos;
        }
        self.merged.clear();
        for chunk in &self.chunks {
            self.merged.copy_from(
                &chunk.outcome().infos,
                chunk.envs().start - self.options.first_env,
                chunk.chosen(),
            );
        }
        &self.merged
    }

    /// The last infos of the episodes that same-step autoreset replaced in the latest call.
    #[doc(hidden)]
    pub fn final_infos(&mut self) -> &Infos {
        self.merged.clear();
        for chunk in &self.chunks {
            if let Some((_, infos)) = chunk.finals() {
                self.merged.copy_from(infos, chunk.envs().start - self.options.first_env, None);
            }
        }
        &self.merged
    }

    /// Fails if the pool is closed or belongs to another process.
    #[inline]
    pub(crate) fn expect_open(&self) -> Result<()> {
        match &self.scheduler {
            None => bail!(InvalidState, "the envs are closed"),
            Some(scheduler) if scheduler.is_concurrent() && self.is_forked() => {
                bail!(
                    InvalidState,
                    "these envs belong to the process that made them, and this is a forked child"
                )
            }
            Some(_) => Ok(()),
        }
    }

    fn is_forked(&self) -> bool {
        self.owner != std::process::id()
    }

    #[inline]
    pub(crate) fn expect_unbroken(&self) -> Result<()> {
        self.expect_open()?;
        let State::Broken(cause) = &self.state else { return Ok(()) };
        let error = error!(
            InvalidState,
            "an earlier call failed, so all envs must be reset first: {}",
            cause.message()
        );
        Err(cause.env_index().into_iter().fold(error, Error::at_env))
    }

    #[inline]
    pub(crate) fn expect_running(&self) -> Result<()> {
        self.expect_unbroken()?;
        if let State::Fresh = self.state {
            bail!(InvalidState, "the envs must all be reset first");
        }
        Ok(())
    }

    /// Notes whether the envs are still in step.
    #[inline]
    pub(crate) fn settle(&mut self, result: Result<()>) -> Result<()> {
        self.state = result.as_ref().map_or_else(|error| State::Broken(error.clone()), |()| State::Running);
        result
    }

    /// Makes a pool that is broken, or has steps in flight, ready to be reset or restored in full.
    pub(crate) fn repair(&mut self) -> Result<()> {
        self.land()?;
        match self.state {
            State::Broken(_) => self.chunks.iter_mut().try_for_each(Episodes::repair),
            _ => Ok(()),
        }
    }

    /// [`VecEnv::reset`] into memory that a binding owns. [`VecEnv::infos`] has the infos.
    #[doc(hidden)]
    pub fn reset_raw(&mut self, reset: &Reset, observations: RowsMut) -> Result<()> {
        self.expect_open()?;
        let (envs, first_env) = (self.num_envs(), self.options.first_env);
        if let Seeds::Each(seeds) = &reset.seeds
            && seeds.len() != envs
        {
            bail!(InvalidArgument, "expected {envs} seeds, one for each env, got {}", seeds.len());
        }
        if let Some(mask) = reset.mask.as_ref().filter(|mask| mask.len() != envs || !mask.contains(&true)) {
            let (len, set) = (mask.len(), mask.iter().filter(|&&set| set).count());
            bail!(
                InvalidArgument,
                "a reset mask needs {envs} entries, at least one true; it has {len}, {set} true"
            );
        }
        let mask = reset.mask.as_deref().filter(|mask| mask.contains(&false));
        if mask.is_some() {
            self.expect_running()?;
            self.expect_landed()?;
        }
        self.repair()?;
        if let Some(options) = &reset.options {
            self.chunks[0].check_options(options)?;
        }
        let plan = |chunk: &mut Episodes| {
            let which = mask.map(|mask| &mask[chunk.envs().start - first_env..][..chunk.envs().len()]);
            chunk.plan_reset(&reset.seeds, first_env, which, reset.options.as_ref());
        };
        let scheduler = self.scheduler.as_mut().expect("the pool is open");
        let result = scheduler.run(&mut self.chunks, plan, Rows::NONE, Targets::observations(observations));
        self.settle(result)?;
        self.show()
    }

    /// The first half of a step, for bindings: checks the actions and takes a copy. No env moves.
    #[inline]
    #[doc(hidden)]
    pub fn stage(&mut self, actions: &(impl Actions + ?Sized)) -> Result<Staged<'_>> {
        self.expect_running()?;
        self.expect_landed()?;
        let (chunks, first_env) = (&self.chunks, self.options.first_env);
        if self.options.autoreset == Autoreset::Disabled {
            for chunk in chunks.iter().filter(|chunk| chunk.outcome().over.contains(&true)) {
                if let Some(env) = chunk.outcome().over.iter().position(|&over| over) {
                    return Err(needs_reset(chunk.envs().start + env));
                }
            }
        }
        take_actions(chunks, &self.spec, actions, self.actions.rows_mut(), |row| first_env + row)?;
        Ok(Staged(self))
    }

    #[inline]
    pub(crate) fn expect_landed(&self) -> Result<()> {
        match self.in_flight() {
            0 => Ok(()),
            steps => bail!(InvalidState, "{steps} steps are in flight; `recv` them first"),
        }
    }

    /// The chunk that holds a row, and the row's place in it.
    pub(crate) fn locate(&self, row: usize) -> Result<(usize, usize)> {
        if row >= self.num_envs() {
            bail!(InvalidArgument, "there is no env {row} among {}", self.num_envs());
        }
        Ok(locate(&self.chunks, self.options.first_env + row))
    }

    /// Takes every chunk through a plan, with the actions that the pool holds.
    #[inline]
    pub(crate) fn run(&mut self, plan: impl Fn(&mut Episodes) + Sync, targets: Targets) -> Result<()> {
        let scheduler = self.scheduler.as_mut().expect("the pool is open");
        scheduler.run(&mut self.chunks, plan, self.actions.rows(), targets)
    }

    /// The seed that one env was last given.
    pub fn last_seed(&self, env: usize) -> Result<Option<&Seed>> {
        self.expect_open()?;
        self.locate(env).map(|(chunk, env)| self.chunks[chunk].last_seed(env))
    }

    /// Closes every env, and ends the threads and workers. Closing again does nothing.
    pub fn close(&mut self) -> Result<()> {
        self.state = State::Closed;
        let (scheduler, mut chunks) = (self.scheduler.take(), std::mem::take(&mut self.chunks));
        let viewer = self.viewer.take();
        if self.is_forked() {
            // The threads are not here and the workers are the parent's.
            std::mem::forget((scheduler, chunks, viewer, self.blueprint.clone()));
            return Ok(());
        }
        chunks.iter_mut().for_each(Episodes::start_closing);
        let results: Vec<_> = chunks.iter_mut().map(Episodes::close).collect();
        results.into_iter().collect()
    }
}

#[cold]
pub(crate) fn needs_reset(env: usize) -> Error {
    error!(InvalidState, "the episode has ended and autoreset is off, so reset it first")
        .at_env(env)
        .during("step")
}

/// Checks actions and copies them into `rows`. `env_of` gives the env that a row is for.
#[inline]
pub(crate) fn take_actions(
    chunks: &[Episodes],
    spec: &Spec,
    actions: &(impl Actions + ?Sized),
    rows: RowsMut,
    env_of: impl Fn(usize) -> usize,
) -> Result<()> {
    let ignored = |row: usize| {
        let (chunk, env) = locate(chunks, env_of(row));
        chunks[chunk].awaiting_reset().is_some_and(|ended| ended[env])
    };
    let is_live = |row: usize, agent: usize| {
        let (chunk, env) = locate(chunks, env_of(row));
        chunks[chunk].live()[env * spec.agents.len() + agent]
    };
    let written =
        actions.write(&mut ActionSink::new(&spec.action, rows, &ignored).for_agents(spec, &is_live));
    written.map_err(|error| error.env_index().map(&env_of).into_iter().fold(error, Error::at_env))
}

fn locate(chunks: &[Episodes], env: usize) -> (usize, usize) {
    let chunk = chunks.partition_point(|chunk| chunk.envs().end <= env);
    (chunk, env - chunks[chunk].envs().start)
}

impl Drop for VecEnv {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            log::warn!("{error}");
        }
    }
}

impl std::fmt::Debug for VecEnv {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "VecEnv({}, num_envs={}, backend={})", self.options.id, self.num_envs(), self.backend())
    }
}

/// A pool that holds valid actions.
pub struct Staged<'a>(&'a mut VecEnv);

impl Staged<'_> {
    /// The second half of a step. [`VecEnv::infos`] has the infos afterwards.
    #[inline]
    pub fn step(self, targets: Targets) -> Result<()> {
        let result = self.0.run(|chunk| chunk.plan_step(None), targets);
        self.0.settle(result)?;
        self.0.show()
    }
}
