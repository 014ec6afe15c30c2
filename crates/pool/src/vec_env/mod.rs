//! The pool that users hold.

mod calls;
mod changes;
mod first_ready;
mod learning;
mod masks;
mod snapshots;
mod stepping;

use std::sync::Arc;
use std::time::Duration;

use envyard_core::{
    Autoreset, Blueprint, Columns, Dict, Error, Result, Roster, RowsMut, Seed, Space, Spec, bail, error,
};

use crate::assemble::{Envs, assemble};
use crate::call::{Call, Method, Reply};
use crate::episodes::Episodes;
use crate::in_flight::InFlight;
use crate::options::{PoolOptions, Workers};
use crate::reset::Reset;
use crate::scheduler::Scheduler;
use crate::step::{Step, Targets};
use crate::timings::Timer;

pub use stepping::Staged;
use stepping::complete;

enum State {
    /// Not yet reset.
    Fresh,
    Running,
    /// Envs may be at different steps, until a reset.
    Broken(Error),
}

type Viewer = Box<dyn FnMut(&mut VecEnv) -> Result<()> + Send>;

/// Many envs that step together. Dropping it closes them.
pub struct VecEnv {
    /// Empty once closed.
    pub(crate) chunks: Vec<Episodes>,
    scheduler: Scheduler,
    state: State,
    options: PoolOptions,
    pub(crate) blueprint: Blueprint,
    workers: Option<Workers>,
    spec: Spec,
    actions: Columns,
    /// `None` without a `batch_size`.
    in_flight: Option<InFlight>,
    /// Room for the results of all chunks side by side.
    merged: Option<Step>,
    /// That of a snapshot of the whole pool.
    header: std::cell::OnceCell<envyard_core::snapshot::Header>,
    viewer: Option<Viewer>,
    /// With the option `timings`, how long the caller has waited.
    waiting: Option<Duration>,
    /// Whether the envs have been asked for action masks in vain.
    lacks_mask_method: std::cell::Cell<bool>,
    /// The process that owns the threads and workers, and whether there are any.
    owner: u32,
    is_concurrent: bool,
}

impl VecEnv {
    /// Builds the envs. Most users call `envyard::make_vec` instead.
    #[doc(hidden)]
    pub fn new(envs: impl Into<Envs>, options: PoolOptions) -> Result<Self> {
        let Envs { mut blueprint, remotes, are_shards, workers } = envs.into();
        if options.timings && remotes.is_empty() {
            blueprint.layers.insert(0, Arc::new(|inner| Ok(Box::new(Timer::new(inner.num_envs())))));
        }
        let (chunks, scheduler, is_concurrent) = assemble(&blueprint, remotes, are_shards, &options)?;
        let spec = chunks[0].spec().clone();
        let (actions, has_finals) =
            (Columns::zeros(&spec.action, options.num_envs), options.autoreset == Autoreset::SameStep);
        Ok(Self {
            in_flight: options.batch_size.map(|_| InFlight::new(&actions, chunks.len(), has_finals)),
            chunks: chunks.into_iter().map(|chunk| Episodes::new(chunk, &options)).collect(),
            scheduler,
            state: State::Fresh,
            actions,
            merged: None,
            header: Default::default(),
            viewer: None,
            waiting: options.timings.then_some(Duration::ZERO),
            lacks_mask_method: false.into(),
            owner: std::process::id(),
            is_concurrent,
            spec,
            options,
            blueprint,
            workers,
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
        if self.workers.is_some() { "python" } else { "native" }
    }

    /// The interpreter and library that serve the envs, unless they are native.
    pub fn workers(&self) -> Option<&Workers> {
        self.workers.as_ref()
    }

    /// The time limit in force, not counting any inside the env.
    pub fn max_episode_steps(&self) -> Option<u64> {
        self.blueprint.max_episode_steps
    }

    /// The return at which the task counts as solved.
    pub fn reward_threshold(&self) -> Option<f64> {
        self.blueprint.reward_threshold
    }

    /// Each agent's spaces. Fails if the envs have a single agent.
    pub fn roster(&self) -> Result<&Arc<Roster>> {
        let single =
            || error!(InvalidArgument, "{} has a single agent: use make or make_vec", self.options.id);
        self.spec.roster.as_ref().ok_or_else(single)
    }

    /// By env and agent, who acts in the next step.
    pub fn live(&self) -> impl Iterator<Item = bool> {
        let agents = self.spec.agents.len();
        self.chunks.iter().flat_map(move |chunk| {
            (0..chunk.chunk.rows.len())
                .flat_map(move |env| (0..agents).map(move |agent| chunk.acts(env, agent)))
        })
    }

    /// Roughly what a step takes on one thread.
    #[inline]
    #[doc(hidden)]
    pub fn step_cost(&self) -> Duration {
        // A viewer waits for the time of the next frame.
        let shown = if self.viewer.is_some() { Duration::from_millis(20) } else { Duration::ZERO };
        self.scheduler.cost.max(shown)
    }

    /// Whether there has been a reset or a restore, and no failure since.
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running) && !self.chunks.is_empty()
    }

    /// Starts new episodes: `reset(42)`, `reset(None)`, or any [`Reset`].
    pub fn reset(&mut self, reset: impl Into<Reset>) -> Result<Step> {
        let mut step = self.blank_step();
        self.reset_raw(&reset.into(), step.observations.rows_mut())?;
        complete(&self.chunks, &mut step);
        step.over.fill(false);
        Ok(step)
    }

    /// Fails if the pool is closed or belongs to another process.
    #[inline]
    pub(crate) fn expect_open(&self) -> Result<()> {
        if self.chunks.is_empty() {
            bail!(InvalidState, "the envs are closed");
        }
        if self.is_concurrent && self.owner != std::process::id() {
            bail!(
                InvalidState,
                "these envs belong to the process that made them, and this is a forked child"
            );
        }
        Ok(())
    }

    #[inline]
    fn expect_unbroken(&self) -> Result<()> {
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
    fn expect_running(&self) -> Result<()> {
        self.expect_unbroken()?;
        if let State::Fresh = self.state {
            bail!(InvalidState, "the envs must all be reset first");
        }
        Ok(())
    }

    /// Notes whether the envs are still in step.
    #[inline]
    fn settle(&mut self, result: Result<()>) -> Result<()> {
        self.state = result.as_ref().map_or_else(|error| State::Broken(error.clone()), |()| State::Running);
        result
    }

    /// Asks something of some envs, side by side, and gives an error its address.
    fn ask(&mut self, call: Call) -> Result<Reply> {
        let (name, has_episodes) = (call.method.name(), !matches!(call.method, Method::Repair(_)));
        // A call that is for one chunk wakes no thread.
        let only = self.chunks.partition_point(|chunk| chunk.chunk.rows.end <= call.envs.start);
        let is_for_one = self.chunks.get(only).is_some_and(|chunk| call.envs.end <= chunk.chunk.rows.end);
        let chunks = if is_for_one { &mut self.chunks[only..=only] } else { &mut self.chunks[..] };
        let error = match self.scheduler.call(chunks, call) {
            Ok(reply) => return Ok(reply),
            Err(error) if error.kind() == envyard_core::ErrorKind::Interrupted => {
                self.state = State::Broken(error.clone());
                return Err(error);
            }
            Err(error) => error,
        };
        Err(match error.env_index().and_then(|row| self.locate(row).ok()) {
            Some((chunk, env)) if has_episodes => self.chunks[chunk].address(error.during(&name), env),
            Some(_) => error.during(&name).offset_env(self.options.first_env),
            None => error,
        })
    }

    /// Makes a pool that is broken, or has steps in flight, ready to be reset or restored in full.
    fn repair(&mut self) -> Result<()> {
        self.drain()?;
        let State::Broken(cause) = &self.state else { return Ok(()) };
        let cause = cause.clone().with_record(None);
        let mut rebuilt = self.ask(Call::new(0..self.num_envs(), Method::Repair(None)))?.rebuilt;
        for &row in &rebuilt {
            let (chunk, env) = self.locate(row)?;
            self.chunks[chunk].rebuilt.push(env);
        }
        rebuilt.retain(|row| cause.env_index() != Some(self.options.first_env + row));
        if !rebuilt.is_empty() {
            log::warn!(
                "the envs {rebuilt:?} were lost too, and have been built anew, after: {}",
                cause.message()
            );
        }
        Ok(())
    }

    /// [`VecEnv::reset`] into memory that a binding owns. [`VecEnv::view`] has the rest.
    #[doc(hidden)]
    pub fn reset_raw(&mut self, reset: &Reset, observations: RowsMut) -> Result<()> {
        self.expect_open()?;
        let mask = reset.check(self.num_envs())?;
        if mask.is_some() {
            self.expect_running()?;
            self.expect_received()?;
        }
        self.repair()?;
        let shared = reset.options.iter().map(|options| (0, options));
        let own =
            reset.each_options.iter().enumerate().filter_map(|(row, options)| Some((row, options.as_ref()?)));
        self.check_options(shared.chain(own))?;
        self.run(|chunk| chunk.plan_reset(reset, mask), false, Targets::observations(observations))
    }

    /// Lets envs refuse their reset options before any moves.
    fn check_options<'a>(&mut self, each: impl Iterator<Item = (usize, &'a Dict)>) -> Result<()> {
        for (row, options) in each {
            match self.ask(Call::new(row..row + 1, Method::CheckOptions(options.clone()))) {
                // The reset finds such a failure again, and can deal with it.
                Err(error) if !error.is_env_fault() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Has `viewer` called on the caller's thread after every reset and step. Only it gets the pictures:
    /// to anyone else [`VecEnv::render`] then gives `None`, as in Gymnasium's "human" mode.
    #[doc(hidden)]
    pub fn set_viewer(&mut self, viewer: impl FnMut(&mut VecEnv) -> Result<()> + Send + 'static) {
        self.viewer = Some(Box::new(viewer));
    }

    /// The metadata, for whoever adds to what the envs can do.
    #[doc(hidden)]
    pub fn metadata_mut(&mut self) -> &mut Dict {
        &mut self.spec.metadata
    }

    #[cold]
    fn show(&mut self) -> Result<()> {
        let Some(mut viewer) = self.viewer.take() else { return Ok(()) };
        let shown = viewer(self);
        self.viewer = Some(viewer);
        // The caller loses this step's results with the error, so it must not step on as if it had them.
        self.settle(shown)
    }

    /// The chunk that holds a row, and the row's place in it.
    fn locate(&self, row: usize) -> Result<(usize, usize)> {
        if row >= self.num_envs() {
            bail!(InvalidArgument, "there is no env {row} among {}", self.num_envs());
        }
        Ok(locate(&self.chunks, row))
    }

    /// The seed that one env was last given.
    pub fn last_seed(&self, env: usize) -> Result<Option<&Seed>> {
        self.expect_open()?;
        self.locate(env).map(|(chunk, env)| self.chunks[chunk].last_seed(env))
    }

    /// Waits until every env has closed, and ends the threads and workers. Closing again does nothing.
    pub fn close(&mut self) -> Result<()> {
        let is_ours = self.owner == std::process::id();
        // Steps in flight finish first, whatever comes of them.
        let drained = if is_ours && !self.chunks.is_empty() { self.drain() } else { Ok(()) };
        let is_interrupted =
            drained.as_ref().is_err_and(|it| it.kind() == envyard_core::ErrorKind::Interrupted);
        let closed =
            if is_ours { self.ask(Call::new(0..self.num_envs(), Method::Close)).map(drop) } else { Ok(()) };
        let scheduler = std::mem::replace(&mut self.scheduler, Scheduler::new(None, Duration::ZERO));
        let parts = (scheduler, std::mem::take(&mut self.chunks), self.viewer.take());
        if !is_ours {
            // The threads are not here and the workers are the parent's.
            std::mem::forget((parts, self.blueprint.clone()));
        }
        if is_interrupted { drained } else { closed }
    }
}

fn locate(chunks: &[Episodes], row: usize) -> (usize, usize) {
    let chunk = chunks.partition_point(|chunk| chunk.chunk.rows.end <= row);
    (chunk, row - chunks[chunk].chunk.rows.start)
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
