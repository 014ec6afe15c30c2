//! Envs with known answers, for tests. `docs/classic.md` lists their ids.

use std::time::Duration;

use envyard_core::{
    Access, Action, Args, Arguments, Blueprint, Context, Dict, Env, Observation, Result, Seed, Space,
    Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

#[cfg(feature = "draw")]
mod picture;
#[cfg(feature = "classic")]
mod serial_cart_pole;
#[cfg(feature = "classic")]
mod shared_cart_pole;
#[cfg(feature = "classic")]
pub use shared_cart_pole::SharedCartPole;

/// Which of the mock envs a [`Mock`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Observes 0 and rewards 1.
    Constant,
    /// Observes its step count, rewards 100 and reports its seed.
    StepCount,
    /// Rewards its step count, and reports it.
    Timestep,
}

/// An env that only counts its steps. Its two actions do the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mock {
    kind: Kind,
    episode_length: i64,
    steps: i64,
    seed: Option<Seed>,
    #[serde(skip)]
    renders: bool,
}

const DEFAULT_LENGTH: i64 = 10;
const RENDER_MODES: &[&str] = if cfg!(feature = "draw") { &["rgb_array"] } else { &[] };

/// Whether pictures are asked for. No Python env has these ids, so a mode that we lack is a mistake.
fn renders(args: &mut Args) -> Result<bool> {
    let mode = args.render_mode(RENDER_MODES);
    Ok(mode.map_err(|error| error.with_kind(crate::ErrorKind::InvalidArgument))?.is_some())
}

fn episode_length(args: &mut Args) -> Result<i64> {
    match args.int("episode_length", DEFAULT_LENGTH)? {
        length @ 1..=0xffff_ffff => Ok(length),
        length => bail!(InvalidArgument, "episode_length must be between 1 and 2^32, not {length}"),
    }
}

impl Mock {
    /// Builds one from its arguments.
    pub fn new(kind: Kind, args: &mut Args) -> Result<Self> {
        Ok(Self {
            kind,
            episode_length: episode_length(args)?,
            steps: 0,
            seed: None,
            renders: renders(args)?,
        })
    }

    /// The last seed: an integer, its digits if it is too large for one, or none.
    fn seed(&self) -> Value {
        let small = |seed: &Seed| seed.to_u64().and_then(|seed| i64::try_from(seed).ok());
        self.seed.as_ref().map(|seed| small(seed).map_or_else(|| seed.to_string().into(), Value::Int)).into()
    }

    fn report(&self, context: &mut Context) {
        match self.kind {
            Kind::StepCount if self.steps == 0 => context.info_value("seed", self.seed()),
            Kind::Timestep => context.info("timestep", self.steps),
            _ => {}
        }
    }
}

impl Env for Mock {
    fn spaces(&self) -> (Space, Space) {
        let observations = if self.kind == Kind::Constant { 1 } else { self.episode_length.max(1000) + 1 };
        (Space::discrete(observations), Space::discrete(2))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        (self.steps, self.seed) = (0, context.seed.cloned().or(self.seed.take()));
        self.report(context);
        Ok(())
    }

    fn step(&mut self, _: Action, context: &mut Context) -> Result<Transition> {
        self.steps += 1;
        self.report(context);
        let reward = match self.kind {
            Kind::Constant => 1.0,
            Kind::StepCount => 100.0,
            Kind::Timestep => self.steps as f64,
        };
        Ok(Transition::new(reward, self.steps >= self.episode_length))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(if self.kind == Kind::Constant { 0 } else { self.steps })
    }

    fn metadata(&self) -> Dict {
        Dict::new().with("render_modes", RENDER_MODES.to_vec()).with("render_fps", 30)
    }

    #[cfg(feature = "draw")]
    fn render(&self) -> Result<Value> {
        Ok(self.renders.then(|| picture::draw(self)).into())
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        match (name, access) {
            ("seed", Access::Get | Access::Call(..)) => Ok(self.seed()),
            ("episode_length", Access::Get | Access::Call(..)) => Ok(self.episode_length.into()),
            _ => bail!(
                MissingAttribute,
                "a mock env has only `seed` and `episode_length`, to read, and no `{name}`"
            ),
        }
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        *self = Self { renders: self.renders, ..saved };
        Ok(())
    }
}

pub(crate) fn blueprint(kind: Kind, arguments: &Arguments) -> Blueprint {
    Blueprint::from_arguments(arguments, move |args| Mock::new(kind, args))
        .step_cost(Duration::from_nanos(10))
}

#[cfg(feature = "classic")]
fn length_and_renders(arguments: &Arguments) -> Result<(i64, bool)> {
    if !arguments.each.iter().all(Dict::is_empty) {
        bail!(InvalidArgument, "these envs share one CartPole, so none can have arguments of its own");
    }
    arguments.construct(arguments.first_env, &|args| Ok((episode_length(args)?, renders(args)?)))
}

#[cfg(feature = "classic")]
pub(crate) fn shared_cart_pole_blueprint(arguments: &Arguments) -> Result<Blueprint> {
    let (length, renders) = length_and_renders(arguments)?;
    let blueprint = Blueprint::of_batches(move |envs| SharedCartPole::new(envs.len(), renders));
    Ok(blueprint.max_episode_steps(length as u64).in_one_piece())
}

#[cfg(feature = "classic")]
pub(crate) fn serial_cart_pole_blueprint(arguments: &Arguments) -> Result<Blueprint> {
    let (length, renders) = length_and_renders(arguments)?;
    let new = move |envs: std::ops::Range<usize>| {
        serial_cart_pole::SerialCartPole::new(envs.len(), length, renders)
    };
    Ok(Blueprint::of_batches(new).in_one_piece())
}
