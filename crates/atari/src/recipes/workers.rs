//! ale-py in workers, as a source of frames. The other end is the worker's `AtariFrames`.

use std::borrow::Cow;

use envyard_console::SCREEN_WIDTH;
use envyard_core::{
    Access, Columns, Command, Dict, Orders, Outcome, Result, Seed, Sim, Transition, Value, bail,
    forward_to_inner,
};

use super::{FrameSource, Report, Request, Status};

/// The leaves of `AtariFrames`'s observation.
const SCREENS: usize = 0;
const NUMBERS: usize = 1;

/// A run is a step with the action `[action, frames, fewest_lives]`, and a restart is a reset with ALE's own seed.
pub(super) struct WorkerFrames {
    inner: Box<dyn Sim>,
    rows: usize,
    commands: Vec<Command>,
    actions: Columns,
    seeds: Vec<Option<Seed>>,
    moved: Vec<bool>,
    outcome: Outcome,
    observations: Columns,
}

impl WorkerFrames {
    pub fn new(inner: Box<dyn Sim>) -> Result<Self> {
        let (spec, envs) = (inner.spec(), inner.num_envs());
        let shapes: Vec<&[usize]> = spec.observation.leaves().iter().map(|leaf| &leaf.shape[..]).collect();
        let [&[2, rows, SCREEN_WIDTH], &[4]] = shapes[..] else {
            bail!(MalformedResult, "expected Atari frames from the worker, got {}", spec.observation.space())
        };
        Ok(Self {
            rows,
            commands: vec![Command::Hold; envs],
            actions: Columns::zeros(&spec.action, envs),
            seeds: vec![None; envs],
            moved: vec![false; envs],
            outcome: Outcome::new(spec, envs),
            observations: Columns::zeros(&spec.observation, envs),
            inner,
        })
    }

    /// Turns requests into orders, and gives them to `call`.
    fn order(
        &mut self,
        requests: &[Request],
        call: fn(&mut dyn Sim, &Orders, &mut Outcome) -> Result<()>,
    ) -> Result<()> {
        let mut actions = self.actions.rows_mut();
        for (env, (&request, run)) in
            requests.iter().zip(actions.get_mut::<i64>(0)?.as_chunks_mut().0).enumerate()
        {
            self.moved[env] = request != Request::Hold;
            (self.commands[env], self.seeds[env]) = match request {
                Request::Hold => (Command::Hold, None),
                Request::Restart(seed) => (Command::Reset, seed.map(|seed| u64::from(seed).into())),
                Request::Run { action, frames, fewest_lives } => {
                    *run = [action as i64, frames.into(), fewest_lives.into()];
                    (Command::Step, None)
                }
            };
        }
        let orders =
            Orders { actions: self.actions.rows(), seeds: &self.seeds, ..Orders::bare(&self.commands) };
        call(&mut *self.inner, &orders, &mut self.outcome)
    }
}

impl Sim for WorkerFrames {
    forward_to_inner!(shape, observe, start);

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.inner.advance(orders, outcome)
    }

    /// Hides what describes the source of frames, or the bare game, and not the env that the user sees.
    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        if ["observation_space", "action_space", "spec"].contains(&name) {
            bail!(MissingAttribute, "the envs below a recipe do not show their `{name}`");
        }
        // The conformance check looks for faults in the results of Python code, and a recipe makes its own.
        if name == "envyard:inspect" {
            return Ok(Value::None);
        }
        self.inner.attribute(env, name, access)
    }
}

impl FrameSource for WorkerFrames {
    fn rows(&self) -> usize {
        self.rows
    }

    fn take_frame_limit(&mut self, env: usize) -> Result<Option<u64>> {
        let limit =
            self.inner.attribute(env, "take_frame_limit", Access::Call(&[], &Dict::new()))?.as_int()?;
        Ok(u64::try_from(limit).ok().filter(|&limit| limit > 0))
    }

    fn begin(&mut self, requests: &[Request]) -> Result<()> {
        self.order(requests, |inner, orders, _| inner.start(orders))
    }

    fn perform(&mut self, requests: &[Request], reports: &mut [Report]) -> Result<()> {
        self.outcome.clear();
        self.order(requests, |inner, orders, outcome| inner.advance(orders, outcome))?;
        self.inner.observe(Some(&self.moved), &mut self.observations.rows_mut())?;
        let (numbers, outcome) = (self.observations.rows().get::<i64>(NUMBERS)?.as_chunks().0, &self.outcome);
        for env in (0..requests.len()).filter(|&env| self.moved[env]) {
            let [frames, lives, episode_frame_number, frame_number] = numbers[env];
            let (reward, terminated, truncated) =
                (outcome.rewards[env], outcome.terminated[env], outcome.truncated[env]);
            reports[env] = Report {
                frames: frames as u32,
                transition: Transition { reward, terminated, truncated },
                status: Status { lives, episode_frame_number, frame_number },
            };
        }
        Ok(())
    }

    fn screen(&self, env: usize, is_last: bool) -> Cow<'_, [u8]> {
        let (before, last) =
            self.observations.rows().slice(env..env + 1).bytes(SCREENS).split_at(self.rows * SCREEN_WIDTH);
        Cow::Borrowed(if is_last { last } else { before })
    }
}
