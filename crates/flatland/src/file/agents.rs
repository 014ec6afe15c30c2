//! The trains of a scenario file, in the three forms that flatland-rl has saved them in.

use std::sync::Arc;

use num_traits::CheckedMul;

use super::document::{Number, Value};
use crate::error::{Error, Result, ensure};
use crate::grid::{Cell, Grid, Heading, Place};
use crate::scene::{Journey, Stop, Window, check_train_count};
use crate::speed::{Fraction, fraction_from_decimal, fraction_from_float};
use crate::train::{SavedTrain, TrainState};

/// A pickle can repeat one long list for every train at no cost in size, so the total is bounded.
const MAX_WAYPOINTS: usize = 1 << 21;

/// The positions of the fields in the `Agent` tuple of Flatland 3 and later.
mod field {
    pub const START_CELL: usize = 0;
    pub const START_HEADING: usize = 1;
    pub const HEADING: usize = 2;
    pub const TARGETS: usize = 3;
    pub const EARLIEST_DEPARTURE: usize = 5;
    pub const LATEST_ARRIVAL: usize = 6;
    pub const CELL: usize = 8;
    pub const ARRIVAL_TIME: usize = 9;
    pub const SPEED_COUNTER: usize = 12;
    pub const STATE_MACHINE: usize = 14;
    pub const MALFUNCTION_HANDLER: usize = 15;
    pub const WAYPOINTS: usize = 16;
    pub const STOP_DEPARTURES: usize = 17;
    pub const STOP_ARRIVALS: usize = 18;
    pub const ARRIVAL_CELL: usize = 19;
    pub const ARRIVAL_HEADING: usize = 20;
}

pub(super) fn read(root: Value, grid: &Grid) -> Result<(Vec<Journey>, Vec<SavedTrain>)> {
    let is_static = root.field("agents_static")?.is_some();
    root.read(if is_static { "agents_static" } else { "agents" }, |agents| {
        check_train_count(agents.items()?.len())?;
        let mut reader = Reader { grid, waypoints_left: MAX_WAYPOINTS };
        let trains = agents.items()?.enumerate().map(|(handle, agent)| {
            let train = match agent.items()?.len() {
                // The reference reads the speed of a static agent only if it has all six fields.
                fields if is_static => reader.untimed(agent, 2, (fields >= 6).then_some(4)),
                ..=field::MALFUNCTION_HANDLER => reader.untimed(agent, field::TARGETS, Some(5)),
                _ => reader.timed(agent),
            };
            train.map_err(|error| Error::File(format!("train {handle}: {error}")))
        });
        trains.collect()
    })
}

/// The journeys that the reference's reset makes of those that it has loaded. It goes by the lists of waypoints and
/// their times, takes any heading in the target's cell, and takes each train's speed for its maximum.
pub(super) fn after_reset(
    root: Value,
    grid: &Grid,
    journeys: &[Journey],
    trains: &[SavedTrain],
) -> Result<Arc<[Journey]>> {
    if root.field("agents_static")?.is_some() {
        return Ok(journeys.into());
    }
    let mut reader = Reader { grid, waypoints_left: MAX_WAYPOINTS };
    let rewritten = |(agent, (loaded, train)): (Value, (&Journey, &SavedTrain))| {
        let targets = reader.usable(loaded.targets.iter().take(1).flat_map(|it| it.cell.places()).collect());
        let mut journey = Journey { targets, max_speed: train.speed, ..loaded.clone() };
        if let Some(groups) = agent.optional_item(field::WAYPOINTS)
            && let Some(&(cell, Some(heading))) = reader.alternatives(groups.item(0)?)?.first()
        {
            journey.start = Place { cell, heading };
        }
        if let Some(departures) = agent.optional_item(field::STOP_DEPARTURES) {
            journey.earliest_departure = first_step_from(departures.item(0)?)?;
        }
        if let Some(arrivals) = agent.optional_item(field::STOP_ARRIVALS) {
            journey.latest_arrival = step(arrivals.items()?.last().and_then(Value::present), i64::MAX)?;
        }
        Ok(journey)
    };
    root.read("agents", Ok)?.items()?.zip(journeys.iter().zip(trains)).map(rewritten).collect()
}

struct Reader<'a> {
    grid: &'a Grid,
    waypoints_left: usize,
}

impl Reader<'_> {
    /// A train from before timetables, given the positions of its target and its speed. It starts afresh.
    fn untimed(&self, agent: Value, target: usize, speed: Option<usize>) -> Result<(Journey, SavedTrain)> {
        let speed = speed.map(|index| agent.item(index)?.read("speed", fraction)).transpose()?;
        let journey = Journey {
            start: place(agent.item(field::START_CELL)?, agent.item(field::START_HEADING)?)?,
            stops: Vec::new(),
            targets: self.usable(cell(agent.item(target)?)?.places().collect()),
            earliest_departure: 0,
            latest_arrival: i64::MAX,
            max_speed: speed.unwrap_or(1.into()),
        };
        let train = SavedTrain::before_departure(&journey);
        Ok((journey, train))
    }

    fn timed(&mut self, agent: Value) -> Result<(Journey, SavedTrain)> {
        let counter = agent.item(field::SPEED_COUNTER)?;
        let speed =
            counter.optional("_speed", fraction)?.map_or_else(|| counter.read("speed", fraction), Ok)?;
        let progress = match counter.optional("counter", Value::integer)? {
            Some(steps) => speed.checked_mul(&Fraction::from_integer(steps)).unwrap_or(1.into()),
            None => counter.read("distance", fraction)?,
        };
        let (stops, targets) = self.waypoints(agent)?;
        let journey = Journey {
            start: place(agent.item(field::START_CELL)?, agent.item(field::START_HEADING)?)?,
            stops,
            targets: self.usable(targets),
            earliest_departure: agent
                .optional_item(field::EARLIEST_DEPARTURE)
                .map_or(Ok(0), first_step_from)?,
            latest_arrival: step(agent.optional_item(field::LATEST_ARRIVAL), i64::MAX)?,
            max_speed: counter.optional("max_speed", fraction)?.unwrap_or(speed),
        };
        let state = agent.item(field::STATE_MACHINE)?.read("_state", state)?;
        let fields = match state {
            TrainState::Done => [field::ARRIVAL_CELL, field::ARRIVAL_HEADING],
            _ => [field::CELL, field::HEADING],
        };
        let [cell, heading] = fields.map(|index| agent.optional_item(index));
        let train = SavedTrain {
            state,
            place: cell.zip(heading).map(|(cell, heading)| place(cell, heading)).transpose()?,
            speed,
            progress,
            malfunction: agent
                .item(field::MALFUNCTION_HANDLER)?
                .read("_malfunction_down_counter", Value::integer)?,
            arrival_time: agent.optional_item(field::ARRIVAL_TIME).map(Value::integer).transpose()?,
            visits: Vec::new(),
        };
        Ok((journey, train))
    }

    /// The targets that have rails. If none has, all stay, and the train never arrives.
    fn usable(&self, mut targets: Vec<Place>) -> Vec<Place> {
        if targets.iter().any(|&target| self.grid.is_usable(target)) {
            targets.retain(|&target| self.grid.is_usable(target));
        }
        targets
    }

    /// The intermediate stops and the targets.
    fn waypoints(&mut self, agent: Value) -> Result<(Vec<Stop>, Vec<Place>)> {
        let Some(groups) = agent.optional_item(field::WAYPOINTS) else {
            return Ok((Vec::new(), self.bare_targets(agent.item(field::TARGETS)?)?));
        };
        let last = groups.items()?.len().saturating_sub(1);
        self.spend(last)?;
        let targets = self.alternatives(groups.item(last)?)?;
        let targets =
            match targets.iter().map(|&(cell, heading)| Some(Place { cell, heading: heading? })).collect() {
                Some(places) => places,
                None => targets[0].0.places().collect(),
            };
        let times = |index| {
            agent.optional_item(index).map_or(Ok(Vec::new()), |it| Ok(it.items()?.take(last + 1).collect()))
        };
        let (departures, arrivals): (Vec<Value>, Vec<Value>) =
            (times(field::STOP_DEPARTURES)?, times(field::STOP_ARRIVALS)?);
        let stops = groups.items()?.enumerate().take(last).skip(1).map(|(index, group)| {
            let places = self.alternatives(group)?.into_iter();
            let window = (index + 1 < departures.len().min(arrivals.len())).then(|| {
                let earliest_departure = step(departures[index].present(), 0)?;
                Ok(Window { earliest_departure, latest_arrival: step(arrivals[index].present(), i64::MAX)? })
            });
            // A stop without a heading matches no train in the reference.
            let places =
                places.filter_map(|(cell, heading)| Some(Place { cell, heading: heading? })).collect();
            Ok(Stop { places, window: window.transpose()? })
        });
        Ok((stops.collect::<Result<_>>()?, targets))
    }

    /// A list of waypoints or, in older files, a single one.
    fn alternatives(&mut self, group: Value) -> Result<Vec<(Cell, Option<Heading>)>> {
        let waypoint = |waypoint: Value| {
            // It was a named tuple once, and older releases of attrs save its state as a tuple.
            let fields = waypoint.state();
            match fields.optional_item(0) {
                Some(position) => Ok((cell(position)?, fields.optional_item(1).map(heading).transpose()?)),
                None => Ok((fields.read("position", cell)?, fields.optional("direction", heading)?)),
            }
        };
        if group.class() == Some("Waypoint") {
            return Ok(vec![waypoint(group)?]);
        }
        self.spend(group.items()?.len())?;
        group.items()?.map(waypoint).collect()
    }

    /// Pairs of a cell and a heading or, in older files, one cell.
    fn bare_targets(&mut self, targets: Value) -> Result<Vec<Place>> {
        if targets.item(0)?.number().is_ok() {
            return Ok(cell(targets)?.places().collect());
        }
        self.spend(targets.items()?.len())?;
        targets.items()?.map(|target| place(target.item(0)?, target.item(1)?)).collect()
    }

    fn spend(&mut self, waypoints: usize) -> Result<()> {
        ensure!(
            waypoints <= self.waypoints_left,
            File,
            "the trains have more than {MAX_WAYPOINTS} waypoints"
        );
        self.waypoints_left -= waypoints;
        Ok(())
    }
}

pub(super) fn cell(pair: Value) -> Result<Cell> {
    Ok(Cell { row: pair.item(0)?.integer()?, col: pair.item(1)?.integer()? })
}

fn heading(value: Value) -> Result<Heading> {
    let heading = value.integer()?;
    ensure!(heading < 4, File, "{heading} is not a heading");
    Ok(heading)
}

fn place(position: Value, direction: Value) -> Result<Place> {
    Ok(Place { cell: cell(position)?, heading: heading(direction)? })
}

fn step(value: Option<Value>, default: i64) -> Result<i64> {
    let Some(value) = value else { return Ok(default) };
    match value.number()? {
        Number::Integer(step) => Ok(step.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        Number::Float(step) if step.is_infinite() => Ok(step as i64),
        Number::Float(_) => value.integer(),
    }
}

/// The first step that is not before a time, which may lie between two.
pub(super) fn first_step_from(time: Value) -> Result<i64> {
    match time.number()? {
        Number::Float(time) if time.is_finite() => Ok(time.ceil() as i64),
        _ => step(Some(time), 0),
    }
}

fn state(value: Value) -> Result<TrainState> {
    use TrainState::*;
    let number: usize = value.integer()?;
    let states = [Waiting, ReadyToDepart, MalfunctionOffMap, Moving, Stopped, Malfunction, Done];
    states.get(number).copied().ok_or_else(|| Error::File(format!("{number} is not a train state")))
}

fn fraction(value: Value) -> Result<Fraction> {
    if value.class() == Some("Decimal") {
        let text = value.item(0)?.text()?;
        return fraction_from_decimal(text).ok_or_else(|| Error::File(format!("{text} is not a speed")));
    }
    if value.class() != Some("Fraction") {
        return match value.number()? {
            Number::Integer(_) => Ok(Fraction::from_integer(value.integer::<u32>()?.into())),
            Number::Float(float) => fraction_from_float(float),
        };
    }
    // Python 3.10 pickles the text "1/3", and later versions the two numbers.
    let (numerator, denominator) = match value.optional_item(1) {
        Some(denominator) => (value.item(0)?.integer()?, denominator.integer()?),
        None => {
            let text = value.item(0)?.text()?;
            let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
            (numerator.parse().unwrap_or(-1), denominator.parse().unwrap_or(0))
        }
    };
    ensure!(numerator >= 0 && denominator > 0, File, "a speed is not a fraction of at least 0");
    Ok(Fraction::new(numerator, denominator))
}
