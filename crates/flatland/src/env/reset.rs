//! The options of a reset, and the world that it starts.

use envyard_core::{Args, Context, Dict, Result, Value, bail, error};

use super::state::Flatland;
use crate::{RandomState, World};

/// What a reset draws anew.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Redraw {
    Everything,
    /// Lines, speeds and the timetable, on the same rails.
    Schedule,
    Nothing,
}

impl Redraw {
    /// Reads the options of the reference's `RailEnv.reset`.
    pub fn from_options(options: &Dict) -> Result<Self> {
        if options.get("random_seed").is_some_and(|seed| *seed != Value::None) {
            bail!(InvalidArgument, "`random_seed` is no reset option: call reset(seed=...)");
        }
        let mut args = Args::new(options);
        let mut flag = |name| match args.value(name) {
            None => Ok(true),
            Some(Value::None) => Ok(false),
            Some(value) => value
                .as_bool()
                .map_err(|cause| error!(InvalidArgument, "the reset option `{name}`: {}", cause.message())),
        };
        let redraw = match (flag("regenerate_rail")?, flag("regenerate_schedule")?) {
            (true, _) => Self::Everything,
            (false, true) => Self::Schedule,
            (false, false) => Self::Nothing,
        };
        // PettingZoo's API test resets every env with `{"options": 1}`.
        let _ = ["random_seed", "options"].map(|name| args.value(name));
        args.finish().map(|()| redraw).map_err(|cause| cause.context("the options of reset"))
    }
}

impl Flatland {
    /// The next episode's world, and the stream from which its rails were drawn.
    pub(super) fn next_world(&self, context: &mut Context) -> Result<(World, Option<RandomState>)> {
        let redraw = context.options.map_or(Ok(Redraw::Everything), Redraw::from_options)?;
        let (generator, traction) = (&self.setup.generator, self.traction());
        let rng = match (context.seed, &self.episode) {
            (Some(seed), _) => {
                // The reference takes its seed modulo 2^64.
                let low = seed.words().iter().take(2).rev().fold(0, |low, &word| low << 32 | u64::from(word));
                RandomState::from_flatland_seed(low)
            }
            (None, Some(last)) => last.world.rng().clone(),
            (None, None) => RandomState::from_flatland_seed(context.rng.next_u64()),
        };
        match (redraw, &self.episode) {
            (Redraw::Nothing, Some(last)) => {
                Ok((last.world.restarted(traction, rng)?, last.rails_rng.clone()))
            }
            (Redraw::Schedule, Some(last)) if generator.scenario().is_none() => {
                let Some(rails_rng) = &last.rails_rng else {
                    bail!(
                        InvalidState,
                        "regenerate_rail=False needs the map's cities, which a snapshot of envyard 0.1.0 lacks: \
                         add regenerate_schedule=False, or reset once without it"
                    )
                };
                Ok((
                    generator.generate_on_same_rails(traction, rails_rng.clone(), rng)?,
                    Some(rails_rng.clone()),
                ))
            }
            (_, last) => {
                let rails_rng = generator.scenario().is_none().then(|| rng.clone());
                let mut world = match context.seed.is_none() && last.is_none() && !self.setup.is_repeat {
                    true => generator.generate_unseeded(traction, rng),
                    false => generator.generate(traction, rng),
                }?;
                if redraw == Redraw::Nothing && world.elapsed_steps() > 0 {
                    world = world.restarted(traction, world.rng().clone())?;
                }
                Ok((world, rails_rng))
            }
        }
    }
}
