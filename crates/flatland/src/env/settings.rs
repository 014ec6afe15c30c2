//! The attributes of the reference's `RailEnv`: those that can be written, and why the others cannot.

use envyard_core::{Dict, Result, Value, bail};

use super::arguments::{fraction, penalties, step_limit};
use super::state::Flatland;
use super::views;
use crate::speed::quotient;
use crate::{Fraction, Traction};

/// The reference's other attributes, by what to do instead of writing them.
const FIXED: &[(&[&str], &str)] = &[
    (&["number_of_agents"], "make another env with `n_agents`, since the agents and spaces are fixed"),
    (&["width", "height"], "make another env with `x_dim` and `y_dim`, since the spaces are fixed"),
    (&["obs_builder"], "make the env with `observation`"),
    (&["np_random", "random_seed", "seed_history"], "call reset(seed=...)"),
    (
        &["malfunction_generator", "malfunction_process_data", "effects_generator"],
        "make the env with `malfunction_interval`, `malfunction_duration_min` and `malfunction_duration_max`",
    ),
    (
        &["rail_generator", "line_generator", "timetable_generator"],
        "make the env with `rail_generator` and its arguments, or with `scenario`",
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
        let size = self.setup.generator.dimensions();
        let speed = |speed: Fraction| quotient((*speed.numer()).into(), (*speed.denom()).into()).into();
        let limit = || self.max_steps().or(self.world().map(|world| world.scene().max_steps()));
        Some(match name {
            "number_of_agents" => Value::Int(size.trains as i64),
            "width" => Value::Int(size.width as i64),
            "height" => Value::Int(size.height as i64),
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

    /// Changes the episode under way and all later ones, or nothing.
    pub(super) fn write_setting(&mut self, name: &str, value: &Value) -> Result<()> {
        let (mut written, traction) = (self.written, self.traction());
        match name {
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
        self.written = written;
        Ok(())
    }
}
