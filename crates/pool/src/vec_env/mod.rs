//! The pool that users hold.

mod calls;
mod changes;
mod first_ready;
mod learning;
mod masks;
mod snapshots;

use std::sync::Arc;
use std::time::{Duration, Instant};

use envyard_core::{
    ActionSink, Actions, Autoreset, Blueprint, Columns, Dict, Error, Result, Roster, Rows, RowsMut, Seed,
    Space, Spec, bail, error,
};

use crate::assemble::{Envs, assemble};
use crate::call::{Call, Method, Reply};
use crate::episodes::Episodes;
use crate::in_flight::InFlight;
use crate::options::{PoolOptions, Workers};
use crate::reset::Reset;
use crate::scheduler::Scheduler;
use crate::step::{Step, StepView, Targets};
use crate::timings::Timer;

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

    /// Steps every env, and returns results in fresh memory.
    pub fn step(&mut self, actions: &(impl Actions + ?Sized)) -> Result<Step> {
        let mut step = self.blank_step();
        self.step_into(actions, &mut step).map(|()| step)
    }

    /// Steps the marked envs. The others keep their observations, with no reward, flag or info, and ignore their actions.
    pub fn step_masked(&mut self, actions: &(impl Actions + ?Sized), mask: &[bool]) -> Result<Step> {
        let mut step = self.blank_step();
        self.stage_masked(actions, mask)?.step_masked(mask, step.targets())?;
        complete(&self.chunks, &mut step);
        Ok(step)
    }

    /// Steps every env, and overwrites the results of an earlier call. Native envs then allocate nothing.
    pub fn step_into(&mut self, actions: &(impl Actions + ?Sized), step: &mut Step) -> Result<()> {
        if !step.fits(&self.spec, self.num_envs(), self.options.autoreset == Autoreset::SameStep) {
            bail!(InvalidArgument, "the results to overwrite are not shaped like this pool's");
        }
        self.stage(actions)?.step(step.targets())?;
        complete(&self.chunks, step);
        Ok(())
    }

    /// Zeroed results, for [`VecEnv::step_into`].
    pub fn blank_step(&self) -> Step {
        Step::zeros(&self.spec, self.num_envs(), self.options.autoreset == Autoreset::SameStep)
    }

    /// What the latest call has given besides what went to its targets, for bindings.
    #[inline]
    #[doc(hidden)]
    pub fn view(&mut self) -> StepView<'_> {
        if self.chunks.len() == 1 && self.chunks[0].chosen.is_none() {
            return self.chunks[0].view();
        }
        // Its observations are never written, so they take no memory.
        let mut merged = self.merged.take().unwrap_or_else(|| self.blank_step());
        complete(&self.chunks, &mut merged);
        self.merged.insert(merged).view()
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

    /// The first half of a step, for bindings: checks the actions and takes a copy. No env moves.
    #[inline]
    #[doc(hidden)]
    pub fn stage(&mut self, actions: &(impl Actions + ?Sized)) -> Result<Staged<'_>> {
        self.accept_actions(actions, None).map(|()| Staged(self))
    }

    /// The same for a step of the envs in `mask`, whose second half is [`Staged::step_masked`].
    #[doc(hidden)]
    pub fn stage_masked(&mut self, actions: &(impl Actions + ?Sized), mask: &[bool]) -> Result<Staged<'_>> {
        self.accept_actions(actions, Some(mask)).map(|()| Staged(self))
    }

    /// Checks and takes the actions of the envs in `mask`, or of all.
    #[inline(always)]
    fn accept_actions(&mut self, actions: &(impl Actions + ?Sized), mask: Option<&[bool]>) -> Result<()> {
        self.expect_running()?;
        self.expect_received()?;
        let (chunks, options) = (&self.chunks, &self.options);
        if let Some(mask) = mask.filter(|mask| mask.len() != options.num_envs) {
            bail!(
                InvalidArgument,
                "a mask needs {} entries, one for each env, not {}",
                options.num_envs,
                mask.len()
            );
        }
        if options.autoreset == Autoreset::Disabled {
            for chunk in chunks.iter().filter(|chunk| chunk.outcome.over.contains(&true)) {
                let mut rows = chunk.chunk.rows.clone().zip(&chunk.outcome.over);
                if let Some((row, _)) = rows.find(|&(row, &over)| over && mask.is_none_or(|mask| mask[row])) {
                    return Err(needs_reset(options.first_env + row));
                }
            }
        }
        take_actions(chunks, &self.spec, actions, self.actions.rows_mut(), mask, |row| row)
            .map_err(|error| error.offset_env(options.first_env))
    }

    /// Takes every chunk through a plan, and writes the results.
    #[inline]
    fn run(
        &mut self,
        plan: impl Fn(&mut Episodes) + Sync,
        has_actions: bool,
        mut targets: Targets,
    ) -> Result<()> {
        let (actions, slots, started) = (self.actions.rows(), self.spec.slots(), self.start_waiting());
        let share_of = |rows: std::ops::Range<usize>| {
            (
                targets.take_front(rows.len(), slots),
                if has_actions { actions.slice(rows) } else { Rows::NONE },
            )
        };
        let result = self.scheduler.step(&mut self.chunks, share_of, |chunk, (targets, actions), resumed| {
            if !resumed {
                plan(chunk);
            }
            chunk.advance(*actions, resumed).map(|advanced| advanced.and_then(|()| chunk.deliver(targets)))
        });
        self.stop_waiting(started);
        self.settle(result)?;
        if self.viewer.is_some() { self.show() } else { Ok(()) }
    }

    #[inline]
    fn start_waiting(&self) -> Option<Instant> {
        self.waiting.map(|_| Instant::now())
    }

    #[inline]
    fn stop_waiting(&mut self, started: Option<Instant>) {
        if let Some(started) = started {
            self.waiting = self.waiting.map(|waiting| waiting + started.elapsed());
        }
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
        self.locate(env).map(|(chunk, env)| self.chunks[chunk].last_seeds[env].as_ref())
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

/// Fills in what chunks do not write to their targets.
#[inline]
fn complete(chunks: &[Episodes], step: &mut Step) {
    step.clear();
    chunks.iter().for_each(|chunk| chunk.report(chunk.chunk.rows.start, step));
}

#[cold]
fn needs_reset(env: usize) -> Error {
    error!(InvalidState, "the episode has ended and autoreset is off, so reset it first")
        .at_env(env)
        .during("step")
}

/// Checks actions and copies them into `out`. `row_of` gives the pool's row that a row of `out` is for.
#[inline]
fn take_actions(
    chunks: &[Episodes],
    spec: &Spec,
    actions: &(impl Actions + ?Sized),
    out: RowsMut,
    mask: Option<&[bool]>,
    row_of: impl Fn(usize) -> usize,
) -> Result<()> {
    let ignored = |at: usize| {
        let (chunk, env) = locate(chunks, row_of(at));
        chunks[chunk].awaits_reset(env) || mask.is_some_and(|mask| !mask[at])
    };
    let is_live = |at: usize, agent: usize| {
        let (chunk, env) = locate(chunks, row_of(at));
        chunks[chunk].acts(env, agent)
    };
    let written = actions.write(&mut ActionSink::new(&spec.action, out, &ignored).for_agents(spec, &is_live));
    written.map_err(|error| error.env_index().map(&row_of).into_iter().fold(error, Error::at_env))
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

/// A pool that holds valid actions.
pub struct Staged<'a>(&'a mut VecEnv);

impl Staged<'_> {
    /// The second half of a step. [`VecEnv::view`] has the rest afterwards.
    #[inline]
    pub fn step(self, targets: Targets) -> Result<()> {
        self.0.run(|chunk| chunk.plan_step(None), true, targets)
    }

    /// The same, with the mask that the actions were staged with.
    pub fn step_masked(self, mask: &[bool], targets: Targets) -> Result<()> {
        self.0.run(|chunk| chunk.plan_step(Some(&mask[chunk.chunk.rows.clone()])), true, targets)
    }
}
