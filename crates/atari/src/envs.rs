//! A batch of native games that behaves like ale-py's Gymnasium env.

mod attributes;

use std::borrow::Cow;
use std::sync::Arc;

use envyard_console::SCREEN_WIDTH;
use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Access, Array, Command, DType, Dict, Generator, Orders, Outcome, Progress, Result, RowsMut, Seed, Sim,
    Space, Spec, Transition, Value, bail, error,
};

use crate::arguments::{Config, Frameskip, ObservationType};
use crate::recipes::{FrameSource, Report, Request, Status};
use crate::seeding::Seeds;
use crate::{Action, Cartridge, Emulator, EmulatorState};

struct Env {
    emulator: Emulator,
    config: Config,
    actions: Vec<Action>,
    /// The reference's `np_random`, which draws random frame skips. Under a recipe it may stay `None`.
    skips: Option<Generator>,
    /// Loading the ROM waits for the first seed, unless something needs the console before then.
    is_loaded: bool,
}

impl Env {
    fn status(&self) -> Status {
        let emulator = &self.emulator;
        Status {
            lives: emulator.lives().into(),
            episode_frame_number: emulator.episode_frame_number() as i64,
            frame_number: emulator.frame_number() as i64,
        }
    }

    fn transition(&self, reward: f64) -> Transition {
        Transition { reward, terminated: self.emulator.terminated(), truncated: self.emulator.truncated() }
    }

    fn step(&mut self, action: usize) -> Result<Transition> {
        let frames = match (&self.config.frameskip, &mut self.skips) {
            (_, None) => bail!(InvalidState, "the env has not been reset"),
            (Frameskip::Fixed(frames), _) => *frames,
            (Frameskip::Random(range), Some(skips)) => skips.integers(range.start, range.end),
        };
        let shows_screen = self.config.observation != ObservationType::Ram;
        let rewards = (1..=frames)
            .map(|frame| self.emulator.act(self.actions[action], shows_screen && frame == frames));
        let reward = rewards.fold(0.0, |sum, reward| sum + f64::from(reward));
        Ok(self.transition(reward))
    }

    fn load(&mut self, seeds: Seeds) {
        self.emulator.load(seeds.emulator);
        (self.skips, self.is_loaded) = (Some(seeds.generator()), true);
    }

    fn load_once(&mut self) {
        if !self.is_loaded {
            self.load(Seeds::derive(&Seed::from_entropy()));
        }
    }

    fn reset(&mut self, seeds: Option<Seeds>) {
        match seeds {
            Some(seeds) => self.load(seeds),
            None => self.load_once(),
        }
        self.emulator.reset();
    }

    fn perform(&mut self, request: Request) -> Report {
        let mut report = Report::default();
        match request {
            Request::Hold => {}
            Request::Restart(seed) => {
                seed.into_iter().for_each(|seed| self.emulator.load(seed));
                self.is_loaded = true;
                self.emulator.reset();
            }
            Request::Run { action, frames, fewest_lives } => {
                while report.frames < frames && !report.has_ended() {
                    let (lives, is_seen) = (self.emulator.lives(), frames - report.frames <= 2);
                    let reward = f64::from(self.emulator.act(self.actions[action], is_seen));
                    report.transition = self.transition(report.transition.reward + reward);
                    report.transition.terminated |= (fewest_lives..lives).contains(&self.emulator.lives());
                    report.frames += 1;
                }
            }
        }
        Report { status: self.status(), ..report }
    }
}

pub(crate) struct NativeEnvs {
    envs: Vec<Env>,
    spec: Spec,
    rows: usize,
    has_recipe: bool,
    /// Each colour is followed by a spare byte, so that it can be copied as one word.
    rgb: [[u8; 4]; 256],
    gray: [u8; 256],
    progress: Arc<Progress>,
}

impl NativeEnvs {
    pub fn new(cartridge: &Arc<Cartridge>, configs: Vec<Config>, has_recipe: bool) -> Result<Self> {
        let (game, display) = (cartridge.game, cartridge.game.display);
        let rows = usize::from(display.rows);
        let spec_of = |config: &Config| {
            let shape = match config.observation {
                ObservationType::Rgb => &[rows, SCREEN_WIDTH, 3][..],
                ObservationType::Grayscale => &[rows, SCREEN_WIDTH],
                ObservationType::Ram => &[128],
            };
            let actions = game.actions(config.full_action_space).len();
            Spec::new(Space::uniform(shape, 0u8, 255), Space::discrete(actions as i64))
        };
        let Some(first) = configs.first() else { bail!(InvalidArgument, "a batch needs at least one env") };
        let metadata = Dict::new().with("render_modes", vec!["rgb_array"]).with("render_fps", 30);
        let spec = Spec { metadata, ..spec_of(first)? };
        for (env, config) in configs.iter().enumerate() {
            spec.expect_same(&spec_of(config)?).map_err(|error| error.at_env(env))?;
        }
        let envs = configs.into_iter().map(|config| Env {
            emulator: Emulator::new(cartridge.clone(), config.settings),
            actions: game.actions(config.full_action_space),
            config,
            skips: None,
            is_loaded: false,
        });
        let rgb = display.standard.rgb().map(|[red, green, blue]| [red, green, blue, 0]);
        Ok(Self {
            envs: envs.collect(),
            spec,
            rows,
            has_recipe,
            rgb,
            gray: display.standard.gray(),
            progress: Arc::default(),
        })
    }

    fn write_observation(&self, env: usize, kind: ObservationType, out: &mut [u8]) {
        let emulator = &self.envs[env].emulator;
        match kind {
            ObservationType::Rgb => self.write_rgb(env, out),
            ObservationType::Grayscale => {
                out.iter_mut()
                    .zip(&*emulator.screen())
                    .for_each(|(out, &index)| *out = self.gray[usize::from(index)]);
            }
            ObservationType::Ram => out.copy_from_slice(emulator.ram()),
        }
    }

    fn write_rgb(&self, env: usize, out: &mut [u8]) {
        let screen = self.envs[env].emulator.screen();
        let mut above: (&[u8], &[u8]) = (&[], &[]);
        for (row, out) in
            screen.as_chunks::<SCREEN_WIDTH>().0.iter().zip(out.as_chunks_mut::<{ 3 * SCREEN_WIDTH }>().0)
        {
            // Most games draw each row twice or more.
            if above.0 == row {
                out.copy_from_slice(above.1);
                continue;
            }
            for (x, &index) in row[..SCREEN_WIDTH - 1].iter().enumerate() {
                out[3 * x..][..4].copy_from_slice(&self.rgb[usize::from(index)]);
            }
            out[3 * (SCREEN_WIDTH - 1)..].copy_from_slice(&self.rgb[usize::from(row[SCREEN_WIDTH - 1])][..3]);
            above = (row, out);
        }
    }
}

impl Sim for NativeEnvs {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.envs.len()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        for (index, env) in self.envs.iter_mut().enumerate() {
            self.progress.enter(index);
            let seeds = orders.seed(index).map(Seeds::derive);
            match orders.commands[index] {
                Command::Hold => continue,
                Command::Step => {
                    outcome.record(index, env.step(orders.actions.get::<i64>(0)?[index] as usize)?)?
                }
                Command::Reset | Command::NextEpisode => env.reset(seeds),
            }
            env.status().report(&mut outcome.infos, index);
            seeds.map_or(Ok(()), |seeds| seeds.report(&mut outcome.infos, index))?;
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        for index in (0..self.envs.len()).filter(|&index| which.is_none_or(|which| which[index])) {
            let mut row = out.slice(index..index + 1);
            self.write_observation(index, self.envs[index].config.observation, row.bytes_mut(0));
        }
        Ok(())
    }

    fn progress(&mut self) -> Option<Arc<Progress>> {
        Some(self.progress.clone())
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        if !self.envs[env].config.renders {
            return Ok(Value::None);
        }
        let mut picture = Array::zeros(DType::UInt8, &[self.rows, SCREEN_WIDTH, 3]);
        self.write_rgb(env, picture.bytes_mut());
        Ok(picture.into())
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        self.env_attribute(env, name, access)
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&(self.envs[env].emulator.save(), &self.envs[env].skips))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (emulator, skips): (EmulatorState, _) = state.take()?;
        self.envs[env].emulator.restore(&emulator).map_err(|cause| error!(Snapshot, "{cause}"))?;
        let env = &mut self.envs[env];
        // A snapshot from before the first reset has no generator, and a recipe loads with its own first seed.
        env.is_loaded = self.has_recipe || Option::is_some(&skips);
        env.skips = skips;
        Ok(())
    }
}

impl FrameSource for NativeEnvs {
    fn rows(&self) -> usize {
        self.rows
    }

    fn take_frame_limit(&mut self, env: usize) -> Option<u64> {
        self.envs[env].emulator.take_frame_limit()
    }

    fn perform(&mut self, env: usize, request: Request) -> Report {
        self.progress.enter(env);
        self.envs[env].perform(request)
    }

    fn screen(&self, env: usize, is_last: bool) -> Cow<'_, [u8]> {
        let emulator = &self.envs[env].emulator;
        if is_last { emulator.screen() } else { emulator.previous_screen() }
    }
}
