//! The lowest layer of every recipe: no-ops at the start, frame skipping, pooling and resizing.

use std::ops::Range;
use std::sync::Arc;

use envyard_console::{SCREEN_WIDTH, Twister};
use envyard_core::image::AreaResize;
use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Command, Generator, Orders, Outcome, Remote, Result, RowsMut, Seed, Sim, Space, Spec};
use serde::{Deserialize, Serialize};

use super::pooling::{Pooler, grays};
use super::{FrameSource, Library, Recipe, Report, Request, action_meanings, fire_action};
use crate::seeding::Seeds;

/// For `Request::Run`, when no loss of a life is to end it.
const NEVER: i32 = i32::MAX;

/// Fewer than one throw in 40,000 is rejected. Only a generator from a forged snapshot can fail so many times.
const MOST_THROWS: usize = 100;

/// Draws how many no-ops start an episode.
#[derive(Serialize, Deserialize)]
enum Dice {
    NumPy(Generator),
    Twister(Twister),
}

impl Dice {
    fn throw(&mut self, noop_max: u32) -> u32 {
        match self {
            _ if noop_max == 0 => 0,
            Self::NumPy(generator) => generator.integers(1, i64::from(noop_max) + 1) as u32,
            // Lemire's method, as in the C++ library's `uniform_int_distribution`.
            Self::Twister(twister) => {
                let products = (0..MOST_THROWS).map(|_| u64::from(twister.draw()) * u64::from(noop_max));
                let mut fair =
                    products.filter(|&product| product as u32 >= noop_max.wrapping_neg() % noop_max);
                fair.next().map_or(0, |product| (product >> 32) as u32)
            }
        }
    }
}

struct Env {
    /// `None` until the first reset.
    dice: Option<Dice>,
    /// Used if the first reset has no seed.
    entropy: Seed,
    /// `AtariVectorEnv` counts its limit from after the no-ops, so it is kept here and not in the emulator.
    frame_limit: Option<u64>,
    frames_played: u64,
    /// While an episode is being started, once they have been drawn.
    noops_left: Option<u32>,
    pooler: Pooler,
}

pub(super) struct Frames {
    inner: Box<dyn FrameSource>,
    recipe: Recipe,
    spec: Spec,
    /// The action that presses FIRE for one frame before the no-ops.
    fire: Option<usize>,
    envs: Vec<Env>,
    requests: Vec<Request>,
    reports: Vec<Report>,
}

impl Frames {
    pub fn new(mut inner: Box<dyn FrameSource>, recipe: &Recipe) -> Result<Self> {
        let (rows, size, count) = (inner.rows(), recipe.screen_size, inner.num_envs());
        let resize =
            AreaResize::new([rows, SCREEN_WIDTH], size).map_err(|error| error.context("`screen_size`"))?;
        let (resize, grays) = (Arc::new(resize), grays(rows, recipe.library == Library::Baselines));
        let is_ale = recipe.library == Library::Ale;
        let envs = (0..count).map(|env| {
            Ok(Env {
                dice: None,
                entropy: Seed::from_entropy(),
                frame_limit: if is_ale { inner.take_frame_limit(env)? } else { None },
                frames_played: 0,
                noops_left: None,
                pooler: Pooler::new(rows, grays, resize.clone(), size),
            })
        });
        let envs = envs.collect::<Result<_>>()?;
        let actions = Space::discrete(action_meanings(&mut *inner)?.len() as i64);
        Ok(Self {
            spec: Spec {
                metadata: inner.spec().metadata.clone(),
                ..Spec::new(Space::uniform(&size, 0u8, 255), actions)?
            },
            fire: fire_action(&mut *inner)?.filter(|_| is_ale),
            envs,
            requests: vec![Request::Hold; count],
            reports: vec![Report::default(); count],
            recipe: recipe.clone(),
            inner,
        })
    }

    /// The seed with which an env that is starting an episode must load its ROM, if it must.
    fn seed<'a>(&'a self, env: usize, orders: &Orders<'a>) -> Option<&'a Seed> {
        let Env { dice, entropy, .. } = &self.envs[env];
        orders.seed(env).or(dice.is_none().then_some(entropy))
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

    fn plan(&mut self, orders: &Orders) -> Result<()> {
        let fewest_lives = match (self.recipe.terminal_on_life_loss, self.recipe.library) {
            (true, Library::Gymnasium) => i32::MIN,
            (true, Library::Ale) => 1,
            _ => NEVER,
        };
        for (index, &command) in orders.commands.iter().enumerate() {
            self.envs[index].noops_left = None;
            self.requests[index] = match command {
                Command::Hold => Request::Hold,
                Command::Reset | Command::NextEpisode => self.restart(index, orders),
                Command::Step => {
                    let Env { frame_limit, frames_played, .. } = self.envs[index];
                    let allowed = frame_limit.map_or(u64::MAX, |limit| limit.saturating_sub(frames_played));
                    let frames = allowed.min(self.recipe.frame_skip.into()) as u32;
                    Request::Run {
                        action: orders.actions.get::<i64>(0)?[index] as usize,
                        frames,
                        fewest_lives,
                    }
                }
            };
        }
        Ok(())
    }

    /// Takes in what came of one part of an episode's start, and returns the next part.
    fn go_on_starting(&mut self, index: usize, orders: &Orders) -> Request {
        let (report, library) = (self.reports[index], self.recipe.library);
        if let (Request::Restart(Some(_)), Some(seed)) = (self.requests[index], self.seed(index, orders)) {
            self.envs[index].dice = Some(match library {
                Library::Ale => Dice::Twister(Twister::new(self.emulator_seed(seed))),
                _ => Dice::NumPy(Seeds::derive(seed).generator()),
            });
        }
        let env = &mut self.envs[index];
        let is_first = env.noops_left.is_none();
        let throw = || env.dice.as_mut().map_or(0, |dice| dice.throw(self.recipe.noop_max));
        let left = env.noops_left.unwrap_or_else(throw).saturating_sub(report.frames);
        env.noops_left = Some(left);
        match self.fire {
            Some(action) if is_first => Request::Run { action, frames: 1, fewest_lives: NEVER },
            // The wrappers pass the caller's seed again, and `AtariVectorEnv` does not.
            _ if report.has_ended() && library == Library::Ale => Request::Restart(None),
            _ if report.has_ended() => self.restart(index, orders),
            _ if left > 0 => Request::Run { action: 0, frames: left, fewest_lives: NEVER },
            _ => {
                env.frames_played = 0;
                env.pooler.show(&self.inner.screen(index, true), false);
                Request::Hold
            }
        }
    }

    fn finish_step(&mut self, index: usize, outcome: &mut Outcome) -> Result<()> {
        let (env, report, skip) = (&mut self.envs[index], &mut self.reports[index], self.recipe.frame_skip);
        env.frames_played = env.frames_played.saturating_add(report.frames.into());
        let is_out_of_frames = env.frame_limit.is_some_and(|limit| env.frames_played >= limit);
        report.transition.truncated |= is_out_of_frames && !report.transition.terminated;
        let screen = |is_last| self.inner.screen(index, is_last);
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
}

impl Sim for Frames {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.envs.len()
    }

    fn inner(&mut self) -> Option<&mut dyn Sim> {
        Some(&mut *self.inner)
    }

    fn start(&mut self, orders: &Orders) -> Result<()> {
        self.plan(orders)?;
        self.inner.begin(&self.requests)
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.inner.remote()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.plan(orders)?;
        loop {
            self.inner.perform(&self.requests, &mut self.reports)?;
            for (env, &command) in orders.commands.iter().enumerate() {
                if self.requests[env] == Request::Hold {
                    continue;
                }
                self.requests[env] = match command {
                    Command::Step => self.finish_step(env, outcome).map(|()| Request::Hold)?,
                    _ => self.go_on_starting(env, orders),
                };
                self.reports[env].status.report(&mut outcome.infos, env);
                if let Some(seed) = orders.seed(env).filter(|_| self.recipe.library == Library::Gymnasium) {
                    Seeds::derive(seed).report(&mut outcome.infos, env)?;
                }
            }
            if self.requests.iter().all(|&request| request == Request::Hold) {
                return Ok(());
            }
        }
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        for (index, env) in
            self.envs.iter().enumerate().filter(|(index, _)| which.is_none_or(|which| which[*index]))
        {
            out.slice(index..index + 1).bytes_mut(0).copy_from_slice(&env.pooler.observation);
        }
        Ok(())
    }

    fn save(&mut self, index: usize, state: &mut Writer) -> Result<()> {
        let env = &self.envs[index];
        state.put(&(&env.dice, env.frames_played))?;
        env.pooler.save(state)?;
        self.inner.save(index, state)
    }

    fn load(&mut self, index: usize, state: &mut Reader) -> Result<()> {
        let env = &mut self.envs[index];
        (env.dice, env.frames_played) = state.take()?;
        env.pooler.load(state)?;
        self.inner.load(index, state)
    }

    /// After a failure the others may be halfway through a start, so all of them count as new.
    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        let rebuilt = self.inner.repair(failed)?;
        for index in rebuilt.clone() {
            (self.envs[index].dice, self.envs[index].entropy) = (None, Seed::from_entropy());
            if self.recipe.library == Library::Ale {
                self.inner.take_frame_limit(index)?;
            }
        }
        Ok(if rebuilt.is_empty() { rebuilt } else { 0..self.envs.len() })
    }
}
