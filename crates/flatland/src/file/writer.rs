//! Writes a world as the pickle that `RailEnvPersister.load_new` reads.

use std::path::Path;

use super::effects::MALFUNCTIONS;
use super::pickled::Pickled;
use crate::error::{Error, Result, ensure};
use crate::grid::{Cell, Grid, Place};
use crate::malfunction::{Condition, MalfunctionRule, MalfunctionState, TABLE_LENGTH, Table};
use crate::random::RandomState;
use crate::scene::Journey;
use crate::speed::Fraction;
use crate::train::{SavedTrain, TrainState};
use crate::world::World;

const STATES: &str = "flatland.envs.step_utils.states";

impl World {
    /// Saves the rails, the timetable, the trains as they stand and the random numbers of the malfunctions, as a
    /// file that flatland-rl and [`Scenario::load`](crate::Scenario::load) read. Its name must end in `.pkl`.
    pub fn save_scenario(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let failure = |cause: &dyn std::fmt::Display| format!("cannot save {}: {cause}", path.display());
        let is_pickle = path.extension().is_some_and(|extension| extension == "pkl");
        ensure!(is_pickle, File, "{}", failure(&"flatland-rl loads it only if its name ends in .pkl"));
        std::fs::write(path, self.scenario_file()).map_err(|cause| Error::File(failure(&cause)))
    }

    pub(crate) fn scenario_file(&self) -> Vec<u8> {
        let (scene, progress) = (self.scene(), self.progress());
        let rows = scene.grid().tiles().chunks(scene.grid().width());
        let trains = || (0u32..).zip(&progress.trains);
        let agents = trains()
            .zip(scene.journeys())
            .map(|((handle, train), journey)| agent(handle, train, journey, scene.grid()));
        let dones = trains()
            .map(|(handle, train)| (handle.into(), self.is_over() || train.state == TrainState::Done))
            .chain([(Pickled::from("__all__"), self.is_over())]);
        let rules = scene.malfunctions();
        let effects =
            rules.iter().zip(&self.randomness().rule_states).map(|(rule, state)| effect(rule, state));
        let general = rules.iter().find(|rule| is_general(rule)).cloned();
        let general = parameters(&general.unwrap_or(MalfunctionRule::new(0.0, 0, 0))).map(|(_, value)| value);
        Pickled::dict([
            ("grid", Pickled::list(rows.map(|row| Pickled::list(row.iter().copied().map(u32::from))))),
            ("level_free_positions", Pickled::set(scene.network().level_free().iter().copied())),
            ("agents", Pickled::list(agents)),
            ("max_episode_steps", scene.max_steps().into()),
            ("elapsed_steps", progress.elapsed_steps.into()),
            ("dones", Pickled::dict(dones.map(|(key, done)| (key, done.into())))),
            ("np_random_state", self.rng().into()),
            (
                "malfunction",
                Pickled::call("flatland.envs.malfunction_generators", "MalfunctionProcessData", general),
            ),
            (
                "effects_generator",
                specified(
                    "flatland.core.effects_generator.MultiEffectsGeneratorWrapped",
                    ("args", Pickled::list(effects)),
                ),
            ),
        ])
        .into_file()
    }
}

/// In the form of flatland-rl 4.2, which the competitions run and 4.3.0 reads, unless the train has arrived.
fn agent(handle: u32, train: &SavedTrain, journey: &Journey, grid: &Grid) -> Pickled {
    let heading = |place: Place| u32::from(place.heading);
    let on_map = train.place.filter(|_| train.state.is_on_map());
    let arrival = train.place.filter(|_| train.state == TrainState::Done);
    let (departures, arrivals) = journey.times();
    let target = journey.targets[0].cell;
    let mut waypoints: Vec<_> =
        journey.waypoints().map(|places| Pickled::list(places.iter().copied())).collect();
    if grid.usable_places(target).eq(journey.targets.iter().copied()) {
        waypoints[journey.stops.len() + 1] = Pickled::list([waypoint(target, None)]);
    }
    let state = |state: TrainState| Pickled::call(STATES, "TrainState", [(state as u32).into()]);
    let fields = [
        journey.start.cell.into(),
        heading(journey.start).into(),
        on_map.map(heading).into(),
        target.into(),
        false.into(),
        journey.earliest_departure.into(),
        journey.latest_arrival.into(),
        handle.into(),
        on_map.map(|place| place.cell).into(),
        train.arrival_time.into(),
        // The place before the last step, which the next step replaces unread.
        Pickled::none(),
        Pickled::none(),
        Pickled::object(
            "flatland.envs.step_utils.speed_counter",
            "SpeedCounter",
            [
                ("speed", train.speed.into()),
                ("max_speed", journey.max_speed.into()),
                ("distance", train.progress.into()),
                ("is_cell_entry", (train.progress < train.speed).into()),
            ],
        ),
        Pickled::call("flatland.envs.step_utils.action_saver", "ActionSaver", []),
        Pickled::object(
            "flatland.envs.step_utils.state_machine",
            "TrainStateMachine",
            [
                ("_initial_state", state(TrainState::Waiting)),
                ("_state", state(train.state)),
                ("st_signals", Pickled::call(STATES, "StateTransitionSignals", [])),
                ("next_state", Pickled::none()),
                ("previous_state", Pickled::none()),
            ],
        ),
        Pickled::object(
            "flatland.envs.step_utils.malfunction_handler",
            "MalfunctionHandler",
            [("_malfunction_down_counter", train.malfunction.into()), ("num_malfunctions", 0u32.into())],
        ),
        Pickled::list(waypoints),
        Pickled::list(departures),
        Pickled::list(arrivals),
    ];
    let arrival = arrival.into_iter().flat_map(|place| [place.cell.into(), heading(place).into()]);
    Pickled::call("flatland.envs.agent_utils", "Agent", fields.into_iter().chain(arrival))
}

/// Without a heading, it stands for every heading that has rails.
fn waypoint(cell: Cell, heading: Option<u32>) -> Pickled {
    Pickled::call("flatland.envs.rail_trainrun_data_structures", "Waypoint", [cell.into(), heading.into()])
}

fn is_general(rule: &MalfunctionRule) -> bool {
    *rule == MalfunctionRule::new(rule.rate, rule.min_duration, rule.max_duration)
}

fn parameters(rule: &MalfunctionRule) -> [(&'static str, Pickled); 3] {
    [
        ("malfunction_rate", rule.rate.into()),
        ("min_duration", rule.min_duration.into()),
        ("max_duration", rule.max_duration.into()),
    ]
}

fn specified(class: &str, arguments: (&str, Pickled)) -> Pickled {
    Pickled::dict([("cls", class.into()), ("specs", Pickled::dict([arguments]))])
}

/// The format has room for the table of random numbers only in the general kind.
fn effect(rule: &MalfunctionRule, state: &MalfunctionState) -> Pickled {
    let conditional =
        || parameters(rule).into_iter().chain([("earliest_malfunction", rule.earliest_step.into())]);
    let (class, arguments): (_, Vec<_>) = if is_general(rule) {
        let table = match &state.table {
            Table::Undrawn => ("malfunction_cached_random_state", Pickled::none()),
            Table::Streamed { first, .. } => ("malfunction_cached_random_state", first.into()),
            Table::Listed(hits) => ("malfunction_cached_rand", table_with(hits)),
        };
        let general = ("param_malfunction_gen", Pickled::dict(parameters(rule)));
        ("MalfunctionEffectsGenerator", vec![general, ("malfunction_rand_idx", state.index.into()), table])
    } else if rule.condition == Condition::StoppedAtWaypoint && rule.max_count.is_none() {
        ("IntermediateStopMalfunctionEffectsGenerator", conditional().collect())
    } else {
        let condition = match rule.condition {
            Condition::Always => None,
            Condition::OnMap => Some("on_map_state_condition"),
            Condition::StoppedAtWaypoint => Some("IntermediateStopMalfunctionEffectsGenerator._condition"),
        };
        let limits = [
            ("max_num_malfunctions", rule.max_count.map(|most| most.saturating_sub(state.breakdowns)).into()),
            ("condition_pkg", condition.map(|_| MALFUNCTIONS).into()),
            ("condition_cls", condition.into()),
        ];
        ("ConditionalMalfunctionEffectsGenerator", conditional().chain(limits).collect())
    };
    specified(&format!("{MALFUNCTIONS}.{class}"), ("kwargs", Pickled::dict(arguments)))
}

/// A NumPy array with 0 at the hits, which is below any probability, and 1 elsewhere.
fn table_with(hits: &[u32]) -> Pickled {
    let table: Vec<u8> = (0..TABLE_LENGTH).map(|index| hits.binary_search(&index).is_err().into()).collect();
    let (none, unset) = (Pickled::none, || Pickled::from(-1i64));
    let dtype = Pickled::call("numpy", "dtype", ["u1".into(), false.into(), true.into()]).with_state(
        Pickled::tuple([3u32.into(), "|".into(), none(), none(), none(), unset(), unset(), 0u32.into()]),
    );
    let arguments = [Pickled::bytes(&table), dtype, Pickled::tuple([TABLE_LENGTH]), "C".into()];
    Pickled::call("numpy.core.numeric", "_frombuffer", arguments)
}

impl From<Cell> for Pickled {
    fn from(cell: Cell) -> Self {
        Self::tuple([cell.row, cell.col].map(i64::from))
    }
}

impl From<Place> for Pickled {
    fn from(place: Place) -> Self {
        waypoint(place.cell, Some(place.heading.into()))
    }
}

impl From<Fraction> for Pickled {
    fn from(fraction: Fraction) -> Self {
        Self::call("fractions", "Fraction", [*fraction.numer(), *fraction.denom()].map(Self::from))
    }
}

impl From<&RandomState> for Pickled {
    fn from(rng: &RandomState) -> Self {
        let (words, position): (Vec<u32>, usize) = rng.clone().into();
        Self::tuple(["MT19937".into(), Self::tuple(words), (position as u32).into(), 0u32.into(), 0.0.into()])
    }
}
