//! The infos of a reset or a step.

use envyard_core::{Context, Element, Result, Value, word};

use super::episode::Episode;
use super::setup::Setup;
use crate::Penalties;

/// An info that is only worked out on request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExtraInfo {
    Penalties,
    StopsServed,
    NextStopDistance,
    Deadlocked,
    HasChoice,
}

const NAMES: [(&str, ExtraInfo); 5] = [
    ("penalties", ExtraInfo::Penalties),
    ("stops_served", ExtraInfo::StopsServed),
    ("next_stop_distance", ExtraInfo::NextStopDistance),
    ("deadlocked", ExtraInfo::Deadlocked),
    ("has_choice", ExtraInfo::HasChoice),
];

impl ExtraInfo {
    pub fn from_name(name: &Value) -> Result<Self> {
        word("each", name.as_str()?, &NAMES)
    }
}

/// Writes a value for each possible agent, and zeros for those that have no train in this episode.
struct Writer<'a, 'b> {
    context: &'a mut Context<'b>,
    agents: usize,
}

impl Writer<'_, '_> {
    #[inline(always)]
    fn each<T: Element>(&mut self, key: &str, mut values: impl ExactSizeIterator<Item = T>) {
        match values.len() == self.agents {
            true => self.context.info_each(key, values),
            false => self.context.info_each(key, (0..self.agents).map(|_| values.next().unwrap_or_default())),
        }
    }
}

pub(super) fn write(episode: &Episode, setup: &mut Setup, context: &mut Context) {
    let (world, mut out) = (&episode.world, Writer { context, agents: setup.largest.trains });
    let (trains, handles) = (|| world.trains().iter(), || 0..world.trains().len());
    out.each("action_required", trains().map(|train| train.action_required()));
    out.each("malfunction", trains().map(|train| i64::from(train.malfunction())));
    out.each("speed", trains().map(|train| train.speed()));
    out.each("state", trains().map(|train| train.state() as i64));
    for (key, info) in NAMES {
        match info {
            _ if !setup.extra_infos.contains(&info) => {}
            ExtraInfo::Penalties => {
                for (term, key) in Penalties::TERMS.into_iter().enumerate() {
                    out.each(key, setup.terms.iter().map(|terms| terms[term]));
                }
            }
            ExtraInfo::StopsServed => {
                out.each(key, handles().map(|handle| world.stops_served(handle).map(i64::from).sum::<i64>()))
            }
            ExtraInfo::NextStopDistance => {
                let moves = |handle| setup.stop_distances.as_ref()?.to_next_stop(world, handle);
                out.each(key, handles().map(|handle| moves(handle).map_or(f64::INFINITY, f64::from)))
            }
            ExtraInfo::Deadlocked => {
                let choices = setup.choices(world);
                out.each(key, handles().map(|handle| choices.is_deadlocked(handle)))
            }
            ExtraInfo::HasChoice => out.each(key, setup.choices(world).has_choice().iter().copied()),
        }
    }
    if world.is_over() {
        context.info("score", episode.score());
    }
}
