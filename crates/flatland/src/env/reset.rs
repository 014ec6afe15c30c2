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
        if let Some((name, _)) = super::episode_arguments::among(&mut Args::new(options)).iter().next() {
            bail!(
                InvalidArgument,
                "`{}` is no reset option: write it to `episode_arguments`",
                name.as_name()
            );
        }
        args.finish().map(|()| redraw).map_err(|cause| cause.context("the options of reset"))
    }
}

impl Flatland {
    /// The next episode's world, and which of the source's maps it is played on.
    pub(super) fn next_world(&self, context: &mut Context) -> Result<(World, usize)> {
        let redraw = context.options.map_or(Ok(Redraw::Everything), Redraw::from_options)?;
        let (source, traction) = (&self.setup.source, self.traction());
        // The reference takes its seed modulo 2^64.
        let seed = context
            .seed
            .map(|seed| seed.words().iter().take(2).rev().fold(0, |low, &word| low << 32 | u64::from(word)));
        let rng = match (seed, &self.episode) {
            (Some(seed), _) => RandomState::from_flatland_seed(seed),
            (None, Some(last)) => last.world.rng().clone(),
            (None, None) => RandomState::from_flatland_seed(context.rng.next_u64()),
        };
        let last = self.episode.as_ref().filter(|_| !self.has_outdated_rails);
        let count = source.maps.len();
        let map = match (last, seed) {
            (Some(last), _) if redraw != Redraw::Everything => last.map,
            _ if source.is_in_random_order => context.rng.up_to(count as u64 - 1) as usize,
            (_, Some(seed)) => (seed % count as u64) as usize,
            (Some(last), None) => (last.map + 1) % count,
            (None, None) => self.setup.index % count,
        };
        let generator = source.maps[map].generator(context.rng);
        let world = match (redraw, last) {
            (Redraw::Nothing, Some(last)) => last.world.restarted(traction, rng)?,
            (Redraw::Schedule, Some(last)) if generator.scenario().is_none() => {
                let with_cities =
                    last.rails_rng.clone().map(|rng| generator.generate(traction, rng)).transpose()?;
                generator.generate_on_same_rails(
                    with_cities.as_ref().unwrap_or(&last.world).scene(),
                    traction,
                    rng,
                )?
            }
            _ => {
                let is_first = self.episode.is_none() && self.episode_arguments.get("scenario").is_none();
                let world = match seed.is_none() && is_first && !self.setup.is_repeat {
                    true => generator.generate_unseeded(traction, rng),
                    false => generator.generate(traction, rng),
                }?;
                match redraw == Redraw::Nothing && world.elapsed_steps() > 0 {
                    true => world.restarted(traction, world.rng().clone())?,
                    false => world,
                }
            }
        };
        Ok((world, map))
    }
}
