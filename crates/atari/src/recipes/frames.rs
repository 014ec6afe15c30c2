//! The lowest part of every recipe: no-ops at the start, frame skipping, pooling and resizing.
//!
//! It turns an env's command into requests to an emulator, one after another, wherever that emulator runs.

use std::borrow::Cow;
use std::sync::Arc;

use envyard_console::{SCREEN_WIDTH, Twister};
use envyard_core::image::AreaResize;
use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Command, Dict, Event, Generator, Orders, Outcome, Result, RowsMut, Seed, Space, Spec, Value,
};
use serde::{Deserialize, Serialize};

use super::pooling::{Pooler, grays};
use super::settings::{Library, Recipe};
use super::source::{Report, Request};
use crate::seeding::Seeds;

/// For `Request::Run`, when no loss of a life is to end it.
const NEVER: i32 = i32::MAX;

/// Fewer than one draw in 40,000 is rejected. Only a generator from a forged snapshot can fail so many times.
const MOST_DRAWS: usize = 100;

/// Draws how many no-ops start an episode.
#[derive(Serialize, Deserialize)]
enum NoopRng {
    NumPy(Generator),
    Twister(Twister),
}

impl NoopRng {
    fn draw(&mut self, noop_max: u32) -> u32 {
        match self {
            _ if noop_max == 0 => 0,
            Self::NumPy(generator) => generator.integers(1, i64::from(noop_max) + 1) as u32,
            // Lemire's method, as in the C++ library's `uniform_int_distribution`.
            Self::Twister(twister) => {
                let products = (0..MOST_DRAWS).map(|_| u64::from(twister.draw()) * u64::from(noop_max));
                let mut fair =
                    products.filter(|&product| product as u32 >= noop_max.wrapping_neg() % noop_max);
                fair.next().map_or(0, |product| (product >> 32) as u32)
            }
        }
    }
}

struct Env {
    /// `None` until the first reset.
    noops: Option<NoopRng>,
    /// Used if the first reset has no seed.
    entropy: Seed,
    /// `AtariVectorEnv` counts its limit from after the no-ops, so it is kept here and not in the emulator.
    frame_limit: Option<u64>,
    frames_played: u64,
    /// While an episode is being started, once they have been drawn.
    noops_left: Option<u32>,
    pooler: Pooler,
}

/// The palette indices after the latest request's last frame, or else after the one before if it ran two or more.
pub(super) type Screens<'a> = &'a dyn Fn(bool) -> Cow<'a, [u8]>;

pub(super) struct Frames {
    recipe: Recipe,
    pub spec: Spec,
    /// The action that presses FIRE for one frame before the no-ops.
    fire: Option<usize>,
    envs: Vec<Env>,
}

impl Frames {
    /// For emulators with screens of this many `rows`. Each env's limit on frames is given if it must be kept here.
    pub fn new(
        recipe: &Recipe,
        rows: usize,
        meanings: &[Value],
        metadata: Dict,
        frame_limits: Vec<Option<u64>>,
    ) -> Result<Self> {
        let size = recipe.screen_size;
        let resize =
            AreaResize::new([rows, SCREEN_WIDTH], size).map_err(|error| error.context("`screen_size`"))?;
        let (resize, grays) = (Arc::new(resize), grays(rows, recipe.library == Library::Baselines));
        let envs = frame_limits.into_iter().map(|frame_limit| Env {
            noops: None,
            entropy: Seed::from_entropy(),
            frame_limit,
            frames_played: 0,
            noops_left: None,
            pooler: Pooler::new(rows, grays, resize.clone(), size),
        });
        let actions = Space::discrete(meanings.len() as i64);
        Ok(Self {
            spec: Spec { metadata, ..Spec::new(Space::uniform(&size, 0u8, 255), actions)? },
            fire: meanings
                .iter()
                .position(|meaning| meaning == "FIRE")
                .filter(|_| recipe.library == Library::Ale),
            envs: envs.collect(),
            recipe: recipe.clone(),
        })
    }

    /// The seed with which an env that is starting an episode must load its ROM, if it must.
    fn seed<'a>(&'a self, env: usize, orders: &Orders<'a>) -> Option<&'a Seed> {
        let Env { noops, entropy, .. } = &self.envs[env];
        orders.seed(env).or(noops.is_none().then_some(entropy))
    }

    /// `AtariVectorEnv` hands ALE the seed itself. It takes none that is too large for that.
    fn emulator_seed(&self, seed: &Seed) -> u32 {
        let direct = seed
            .to_u64()
            .and_then(|seed| i32::try_from(seed).ok())
            .filter(|_| self.recipe.library == Library::Ale);
        direct.map_or_else(|| Seeds::derive(seed).emulator, i32::unsigned_abs)
    }

    fn restart(&self, env: usize, orders: &Orders) -> Request {
        Request::Restart(self.seed(env, orders).map(|seed| self.emulator_seed(seed)))
    }

    /// The first request for an env's command.
    pub fn begin(&mut self, index: usize, orders: &Orders) -> Result<Request> {
        let fewest_lives = match (self.recipe.terminal_on_life_loss, self.recipe.library) {
            (true, Library::Gymnasium) => i32::MIN,
            (true, Library::Ale) => 1,
            _ => NEVER,
        };
        self.envs[index].noops_left = None;
        Ok(match orders.commands[index] {
            Command::Hold => Request::Hold,
            Command::Reset | Command::NextEpisode => self.restart(index, orders),
            Command::Step => {
                let Env { frame_limit, frames_played, .. } = self.envs[index];
                let allowed = frame_limit.map_or(u64::MAX, |limit| limit.saturating_sub(frames_played));
                let frames = allowed.min(self.recipe.frame_skip.into()) as u32;
                Request::Run { action: orders.actions.get::<i64>(0)?[index] as usize, frames, fewest_lives }
            }
        })
    }

    /// Takes in what came of a request, and returns the next, which is `Hold` once the command is done.
    pub fn go_on(
        &mut self,
        index: usize,
        (request, report): (Request, Report),
        screens: Screens,
        orders: &Orders,
        outcome: &mut Outcome,
    ) -> Result<Request> {
        let next = match orders.commands[index] {
            Command::Step => self.finish_step(index, report, screens, outcome).map(|()| Request::Hold)?,
            _ => self.go_on_starting(index, (request, report), screens, orders),
        };
        report.status.report(&mut outcome.infos, index);
        if self.recipe.makes_lives_episodes() {
            outcome.events.push((index, Event::Lives(report.status.lives)));
        }
        let seed = orders.seed(index).filter(|_| self.recipe.library == Library::Gymnasium);
        seed.map_or(Ok(()), |seed| Seeds::derive(seed).report(&mut outcome.infos, index)).map(|()| next)
    }

    fn go_on_starting(
        &mut self,
        index: usize,
        (request, report): (Request, Report),
        screens: Screens,
        orders: &Orders,
    ) -> Request {
        let library = self.recipe.library;
        if let (Request::Restart(Some(_)), Some(seed)) = (request, self.seed(index, orders)) {
            self.envs[index].noops = Some(match library {
                Library::Ale => NoopRng::Twister(Twister::new(self.emulator_seed(seed))),
                _ => NoopRng::NumPy(Seeds::derive(seed).generator()),
            });
        }
        let env = &mut self.envs[index];
        let is_first = env.noops_left.is_none();
        let draw = || env.noops.as_mut().map_or(0, |noops| noops.draw(self.recipe.noop_max));
        let left = env.noops_left.unwrap_or_else(draw).saturating_sub(report.frames);
        env.noops_left = Some(left);
        match self.fire {
            Some(action) if is_first => Request::Run { action, frames: 1, fewest_lives: NEVER },
            // The wrappers pass the caller's seed again, and `AtariVectorEnv` does not.
            _ if report.has_ended() && library == Library::Ale => Request::Restart(None),
            _ if report.has_ended() => self.restart(index, orders),
            _ if left > 0 => Request::Run { action: 0, frames: left, fewest_lives: NEVER },
            _ => {
                env.frames_played = 0;
                env.pooler.show(&screens(true), false);
                Request::Hold
            }
        }
    }

    fn finish_step(
        &mut self,
        index: usize,
        mut report: Report,
        screen: Screens,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (env, skip) = (&mut self.envs[index], self.recipe.frame_skip);
        env.frames_played = env.frames_played.saturating_add(report.frames.into());
        let is_out_of_frames = env.frame_limit.is_some_and(|limit| env.frames_played >= limit);
        report.transition.truncated |= is_out_of_frames && !report.transition.terminated;
        // Of the last two frames of a full step, Baselines keeps those that were played. The others drop the frame
        // on which an episode ends, and pool what is left with the last observation.
        let keeps_last = self.recipe.library == Library::Baselines;
        match (skip - report.frames.min(skip), keeps_last || !report.has_ended()) {
            (0, true) => {
                let last = screen(true);
                env.pooler.pool(&if skip == 1 { last.clone() } else { screen(false) }, &last);
            }
            (0, false) if skip > 1 => env.pooler.show(&screen(false), true),
            (missing, true) => env.pooler.pool_again((missing == 1).then(|| screen(true)).as_deref()),
            (_, false) => {}
        }
        outcome.record(index, report.transition)
    }

    pub fn observe(&self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        for (index, env) in
            self.envs.iter().enumerate().filter(|(index, _)| which.is_none_or(|which| which[*index]))
        {
            out.slice(index..index + 1).bytes_mut(0).copy_from_slice(&env.pooler.observation);
        }
        Ok(())
    }

    pub fn save(&self, index: usize, state: &mut Writer) -> Result<()> {
        let env = &self.envs[index];
        state.put(&(&env.noops, env.frames_played))?;
        env.pooler.save(state)
    }

    pub fn load(&mut self, index: usize, state: &mut Reader) -> Result<()> {
        let env = &mut self.envs[index];
        (env.noops, env.frames_played) = state.take()?;
        env.pooler.load(state)
    }
}
