//! A recipe's frames over ale-py in workers. The other end is the worker's `AtariFrames`.

use std::borrow::Cow;

use envyard_console::SCREEN_WIDTH;
use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Access, Columns, Command, Dict, Event, Flow, Inner, Layer, ObservationCache, Orders, Outcome, Result,
    RowsMut, Seed, Spec, Transition, Value, bail, error,
};

use super::frames::Frames;
use super::settings::{Library, Recipe};
use super::source::{Report, Request, Status};

/// The leaves of `AtariFrames`'s observation.
const SCREENS: usize = 0;
const NUMBERS: usize = 1;

/// A run is a step with the action `[action, frames, fewest_lives]`, and a restart is a reset with ALE's own seed.
pub(super) struct WorkerFrames {
    frames: Frames,
    requests: Vec<Request>,
    commands: Vec<Command>,
    actions: Columns,
    seeds: Vec<Option<Seed>>,
    observations: ObservationCache,
}

impl WorkerFrames {
    pub fn new(inner: &mut dyn Inner, recipe: &Recipe) -> Result<Self> {
        let (spec, envs) = (inner.spec().clone(), inner.num_envs());
        let shapes: Vec<&[usize]> = spec.observation.leaves().iter().map(|leaf| &leaf.shape[..]).collect();
        let [&[2, rows, SCREEN_WIDTH], &[4]] = shapes[..] else {
            bail!(MalformedResult, "expected Atari frames from the worker, got {}", spec.observation.space())
        };
        let meanings = inner.attribute(0, "get_action_meanings", Access::Call(&[], &Dict::new()))?;
        let mut limits = vec![None; envs];
        for (env, limit) in limits.iter_mut().enumerate().filter(|_| recipe.library == Library::Ale) {
            *limit = u64::try_from(inner.attribute(env, "frame_limit", Access::Get)?.as_int()?)
                .ok()
                .filter(|&it| it > 0);
            inner.attribute(env, "frame_limit", Access::Set(&0.into()))?;
        }
        Ok(Self {
            frames: Frames::new(recipe, rows, meanings.as_items()?, spec.metadata.clone(), limits)?,
            requests: vec![Request::Hold; envs],
            commands: vec![Command::Hold; envs],
            actions: Columns::zeros(&spec.action, envs),
            seeds: vec![None; envs],
            observations: ObservationCache::new(&spec.observation, envs),
        })
    }

    /// Turns the requests into orders.
    fn order(&mut self) -> Result<()> {
        let mut actions = self.actions.rows_mut();
        for (env, (&request, run)) in
            self.requests.iter().zip(actions.get_mut::<i64>(0)?.as_chunks_mut().0).enumerate()
        {
            (self.commands[env], self.seeds[env]) = match request {
                Request::Hold => (Command::Hold, None),
                Request::Restart(seed) => (Command::Reset, seed.map(|seed| u64::from(seed).into())),
                Request::Run { action, frames, fewest_lives } => {
                    *run = [action as i64, frames.into(), fewest_lives.into()];
                    (Command::Step, None)
                }
            };
        }
        Ok(())
    }
}

impl Layer for WorkerFrames {
    fn spec(&self) -> Option<&Spec> {
        Some(&self.frames.spec)
    }

    fn down(&mut self, orders: &Orders) -> Result<()> {
        for env in 0..self.requests.len() {
            self.requests[env] = self.frames.begin(env, orders)?;
        }
        self.order()
    }

    fn orders<'a>(&'a self, _: &Orders<'a>) -> Option<Orders<'a>> {
        Some(Orders { actions: self.actions.rows(), seeds: &self.seeds, ..Orders::bare(&self.commands) })
    }

    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, inner: &mut dyn Inner) -> Result<Flow> {
        self.observations.invalidate(&self.commands);
        let observations = self.observations.refresh(|which, out| inner.observe(which, out))?;
        let numbers = observations.get::<i64>(NUMBERS)?.as_chunks().0;
        for env in Orders::bare(&self.commands).moving() {
            let [frames, lives, episode_frame_number, frame_number] = numbers[env];
            let (reward, terminated, truncated) =
                (outcome.rewards[env], outcome.terminated[env], outcome.truncated[env]);
            // An env that was lost has played no frame, and shows its last good screens.
            let is_restart =
                |(other, event): &(usize, Event)| *other == env && matches!(event, Event::Restarted(_));
            let report = Report {
                frames: if truncated && outcome.events.iter().any(is_restart) { 0 } else { frames as u32 },
                transition: Transition { reward, terminated, truncated },
                status: Status { lives, episode_frame_number, frame_number },
            };
            outcome.clear_env(env);
            let both = observations.slice(env..env + 1).bytes(SCREENS);
            let screens =
                |is_last| Cow::Borrowed(&both[usize::from(is_last) * both.len() / 2..][..both.len() / 2]);
            self.requests[env] =
                self.frames.go_on(env, (self.requests[env], report), &screens, orders, outcome)?;
            if self.requests[env] != Request::Hold {
                outcome.clear_env(env);
            }
        }
        self.order()?;
        Ok(if self.requests.iter().all(|&request| request == Request::Hold) {
            Flow::Done
        } else {
            Flow::Again
        })
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut, _: &mut dyn Inner) -> Result<()> {
        self.frames.observe(which, out)
    }

    /// Hides what describes the source of frames, or the bare game, and not the env that the user sees.
    fn attribute(&mut self, _: usize, name: &str, _: Access) -> Option<Result<Value>> {
        // The conformance check looks for faults in the results of Python code, and a recipe makes its own.
        if name == "envyard:inspect" {
            return Some(Ok(Value::None));
        }
        let is_hidden = ["observation_space", "action_space", "spec"].contains(&name);
        is_hidden.then(|| Err(error!(MissingAttribute, "the envs below a recipe do not show their `{name}`")))
    }

    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        self.frames.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.frames.load(env, state)
    }
}
