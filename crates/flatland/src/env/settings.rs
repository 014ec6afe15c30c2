//! The attributes of the reference's `RailEnv`: those that can be written, and why the others cannot.

use envyard_core::{Args, Dict, Result, Value, bail};

use super::arguments::{fraction, penalties, step_limit};
use super::episode_arguments::{among, have_same_rails};
use super::state::Flatland;
use super::views;
use crate::speed::quotient;
use crate::{Dimensions, Fraction, Traction};

/// An attribute that stands for an episode argument: its name, the argument's, and its value.
type Size = (&'static str, &'static str, fn(Dimensions) -> usize);

const SIZES: [Size; 3] = [
    ("number_of_agents", "n_agents", |size| size.trains),
    ("width", "x_dim", |size| size.width),
    ("height", "y_dim", |size| size.height),
];

/// The reference's other attributes, by what to do instead of writing them.
const FIXED: &[(&[&str], &str)] = &[
    (&["skip_to_choice"], "make the env with it"),
    (&["obs_builder"], "make the env with `observation`"),
    (&["np_random", "random_seed", "seed_history"], "call reset(seed=...)"),
    (
        &["malfunction_generator", "malfunction_process_data", "effects_generator"],
        "write `malfunction_interval` and the durations to `episode_arguments`",
    ),
    (
        &["rail_generator", "line_generator", "timetable_generator"],
        "write `rail_generator` and its arguments, or `scenario`, to `episode_arguments`",
    ),
    (
        &["rail", "agents", "resource_map", "stations_links", "distance_map", "agent_positions"],
        "save the changed env with flatland-rl, and load that file with `scenario`",
    ),
    (&["remove_agents_at_target"], "trains always leave the map at their targets"),
    (&["action_space"], "the spaces are fixed"),
    (
        &[
            "_elapsed_steps",
            "active_agents",
            "cur_episode",
            "dev_obs_dict",
            "dev_pred_dict",
            "dones",
            "motion_check",
            "num_resets",
            "obs_dict",
            "record_steps",
            "rewards_dict",
            "temp_transition_data",
        ],
        "an episode changes only through `reset`, `step` and `restore`",
    ),
];

impl Flatland {
    /// The value of a setting, if `name` is one.
    pub(super) fn read_setting(&self, name: &str) -> Option<Value> {
        if let Some(&(_, _, size)) = SIZES.iter().find(|size| size.0 == name) {
            let source = &self.setup.source;
            let current =
                || size(self.world().map_or(source.largest(), |world| Dimensions::of(world.scene())));
            return Some(Value::Int(source.fixed(size).unwrap_or_else(current) as i64));
        }
        let speed = |speed: Fraction| quotient((*speed.numer()).into(), (*speed.denom()).into()).into();
        let limit = || self.max_steps().or(self.world().map(|world| world.scene().max_steps()));
        Some(match name {
            "episode_arguments" => self.episode_arguments.clone().into(),
            "skip_to_choice" => self.setup.skips_to_choice.into(),
            "_max_episode_steps" => limit().map_or(Value::None, |steps| Value::Int(steps.into())),
            "_elapsed_steps" => Value::Int(self.world().map_or(0, |world| world.elapsed_steps().into())),
            "acceleration_delta" => speed(self.traction().acceleration_delta),
            "braking_delta" => speed(self.traction().braking_delta),
            "remove_agents_at_target" => true.into(),
            "rewards" => {
                let mut penalties = self.written.penalties.or(self.setup.rewards.penalties())?;
                let factors = penalties.factors_mut().into_iter();
                factors.fold(Dict::new(), |all, (name, factor)| all.with(name, *factor)).into()
            }
            _ => return None,
        })
    }

    /// Changes all later episodes, or nothing.
    fn write_episode_arguments(&mut self, arguments: Dict) -> Result<()> {
        let mut args = Args::new(&arguments);
        among(&mut args);
        args.finish()?;
        let source = self.source_under(&arguments)?;
        let is_new = !std::sync::Arc::ptr_eq(&source, &self.setup.source);
        self.has_outdated_rails |= is_new && !have_same_rails(&source, &self.setup.source);
        (self.scenario, self.setup.source, self.episode_arguments) =
            (source.fingerprint(), source, arguments);
        Ok(())
    }

    /// A write that is refused changes nothing.
    pub(super) fn write_setting(&mut self, name: &str, value: &Value) -> Result<()> {
        if let Some(&(_, argument, size)) = SIZES.iter().find(|size| size.0 == name) {
            if self.setup.source.fixed(size).is_some_and(|fixed| value.as_int().ok() == Some(fixed as i64)) {
                return Ok(());
            }
            let written =
                self.write_episode_arguments(self.episode_arguments.clone().with(argument, value.clone()));
            return written.map_err(|cause| cause.context(format_args!("`{name}` cannot be set")));
        }
        let (mut written, traction) = (self.written, self.traction());
        match name {
            "episode_arguments" if *value == Value::None => return self.write_episode_arguments(Dict::new()),
            "episode_arguments" => return self.write_episode_arguments(value.as_dict()?.clone()),
            "_max_episode_steps" => written.max_steps = Some(step_limit(value)?),
            "rewards" => written.penalties = Some(penalties(value)?),
            "acceleration_delta" => {
                written.traction = Some(Traction { acceleration_delta: fraction(value)?, ..traction })
            }
            "braking_delta" => {
                written.traction = Some(Traction { braking_delta: fraction(value)?, ..traction })
            }
            _ if self.read_setting(name).as_ref() == Some(value) => return Ok(()),
            _ => match FIXED.iter().find(|(names, _)| names.contains(&name)) {
                Some((_, instead)) => bail!(InvalidArgument, "`{name}` cannot be set: {instead}"),
                None => {
                    return views::find(name).and_then(|_| bail!(InvalidArgument, "`{name}` is read-only"));
                }
            },
        }
        written.check()?;
        if let Some(episode) = self.episode.as_mut().filter(|episode| !episode.world.is_over()) {
            written.traction.map_or(Ok(()), |traction| episode.world.set_traction(traction))?;
            written.max_steps.map_or(Ok(()), |steps| episode.world.set_max_steps(steps))?;
        }
        self.setup.note_change_of_world();
        self.written = written;
        Ok(())
    }
}
