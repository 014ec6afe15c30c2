//! The methods that save an episode, and the exact values from which Python builds flatland-rl's objects.

use std::convert::Infallible;

use envyard_core::attributes::method;
use envyard_core::{Access, Args, Array, Dict, Element, Result, Value, bail, error};

use super::episode::Episode;
use super::history::{History, MAX_ACTIONS};
use super::source::Source;
use super::state::Flatland;
use crate::{
    Dimensions, Fraction, Journey, Observer, Place, Rewards, Scene, TrainState, TreeFormat, TreeObserver,
    TreeOptions, World,
};

/// The most values in the trees of one world: 4 GiB.
const MAX_TREE_VALUES: usize = 1 << 30;

/// What a method works on.
struct Call<'a> {
    episode: &'a mut Episode,
    rewards: &'a dyn Rewards,
    source: &'a Source,
    given: Dict,
}

type Method = fn(Call) -> Result<Value>;

/// Each with its parameters. Those that begin with `_` serve `envyard.flatland.RailEnv`.
const METHODS: &[(&str, &[&str], Method)] = &[
    ("save_scenario", &["path"], |it| save_scenario(it.episode, it.given.require("path")?.as_str()?)),
    ("save_trajectory", &["folder", "ep_id"], |it| {
        let id = it.given.get("ep_id").map_or(Ok("episode"), Value::as_str)?;
        save_trajectory(it.episode, it.rewards, it.given.require("folder")?.as_str()?, id)
    }),
    ("_scenario_file", &[], |it| Ok(Value::Bytes(it.episode.world.scenario_file()))),
    ("_journeys", &[], |it| Ok(journeys(it.episode.world.scene(), has_long_lines(it.source)))),
    ("_trains", &[], |it| trains(&it.episode.world)),
    ("_shortest_path", &["handle", "max_depth"], |it| {
        let limit = it.given.require("max_depth")?.as_int()?.max(0) as usize;
        shortest_path(&it.episode.world, it.given.require("handle")?.as_int()? as usize, limit)
    }),
    ("_trees", &["depth"], |it| {
        trees(&it.episode.world, it.given.require("depth")?.as_int()?.try_into().unwrap_or(u32::MAX))
    }),
    ("_random_state", &[], |it| {
        let (words, position): (Vec<u32>, usize) = it.episode.world.rng().clone().into();
        Ok(Value::Tuple(vec![Array::new(&[words.len()], &words)?.into(), Value::Int(position as i64)]))
    }),
    ("_set_random_state", &["words", "position"], |Call { episode, given, .. }| {
        let words = given.require("words")?.as_slice::<u32>()?.to_vec();
        episode.world.set_rng((words, given.require("position")?.as_int()? as usize).try_into()?);
        if episode.history.as_ref().is_some_and(History::is_empty) {
            episode.history = Some(History::new(&episode.world));
        }
        Ok(Value::None)
    }),
];

impl Flatland {
    /// Calls the method `name`, if there is one.
    pub(super) fn export(&mut self, name: &str, access: Access) -> Option<Result<Value>> {
        let &(_, parameters, method) = METHODS.iter().find(|(known, ..)| *known == name)?;
        let rewards = self.written.penalties.as_ref().map_or(&*self.setup.rewards, |written| written);
        Some(by_name(name, parameters, access).and_then(|given| match &mut self.episode {
            Some(episode) => method(Call { episode, rewards, source: &self.setup.source, given }),
            None => Err(error!(InvalidState, "reset the env before calling `{name}`")),
        }))
    }
}

fn by_name(name: &str, parameters: &[&'static str], access: Access) -> Result<Dict> {
    let (positional, named) = method(name, access)?;
    let mut args = Args::new(named);
    for parameter in parameters.iter().skip(positional.len()) {
        args.value(parameter);
    }
    if positional.len() > parameters.len() || args.finish().is_err() {
        bail!(InvalidArgument, "`{name}` takes the arguments ({})", parameters.join(", "));
    }
    let positional = parameters.iter().zip(positional).map(|(&name, value)| (name.into(), value.clone()));
    Ok(positional.chain(named.clone()).collect())
}

/// An episode that is over is saved from its start, since there is nothing left of it to play.
fn save_scenario(Episode { world, history, .. }: &Episode, path: &str) -> Result<Value> {
    match history.as_ref().filter(|_| world.is_over()) {
        Some(history) => history.start_of(world)?.save_scenario(path),
        None => world.save_scenario(path),
    }?;
    Ok(Value::None)
}

fn save_trajectory(episode: &Episode, rewards: &dyn Rewards, folder: &str, id: &str) -> Result<Value> {
    let history = match &episode.history {
        None => {
            bail!(InvalidState, "this episode comes from a snapshot of envyard 0.1.0, which has no actions")
        }
        Some(history) if history.is_full() => {
            bail!(InvalidState, "an episode's trajectory may have at most {MAX_ACTIONS} actions")
        }
        Some(history) => history,
    };
    let trajectory = history.trajectory(&episode.world, rewards)?;
    let Ok((last, returns)) = trajectory.play(|_, _, _| Ok::<_, Infallible>(()));
    let is_close = |(again, first): (&f64, &f64)| (again - first).abs() <= 1e-9 * first.abs();
    if last.progress() != episode.world.progress() || !returns.iter().zip(&episode.returns).all(is_close) {
        bail!(
            InvalidState,
            "this episode cannot be replayed, since its settings or its random numbers were changed while it ran"
        );
    }
    trajectory.save(folder.as_ref(), id)?;
    Ok(Value::None)
}

fn integers<const N: usize>(numbers: [i64; N]) -> Value {
    Value::Tuple(numbers.map(Value::Int).into())
}

fn ratio(fraction: Fraction) -> [i64; 2] {
    [*fraction.numer(), *fraction.denom()]
}

/// `((row, column), heading)`.
fn configuration(Place { cell, heading }: Place) -> Value {
    Value::Tuple(vec![integers([cell.row.into(), cell.col.into()]), Value::Int(heading.into())])
}

/// Whether lines are drawn through more than two cities.
fn has_long_lines(source: &Source) -> bool {
    let line_length = source.arguments.as_ref().and_then(|arguments| arguments.get("line_length"));
    line_length.is_some_and(|cities| cities.as_int().is_ok_and(|cities| cities > 2))
}

/// For each train: the places of its waypoints, the times of those that have any, its targets and its maximum speed.
fn journeys(scene: &Scene, has_long_lines: bool) -> Value {
    let places = |places: &[Place]| Value::List(places.iter().copied().map(configuration).collect());
    let of_train = |journey: &Journey| {
        let mut waypoints: Vec<_> = journey.waypoints().map(<[Place]>::to_vec).collect();
        // On such a line the reference lists only the targets that can be reached from the last stop.
        if let (true, [.., last_stop, targets]) = (has_long_lines, &mut waypoints[..]) {
            let reachable = scene.grid().reachable(last_stop, Some(targets[0].cell));
            if targets.iter().any(|target| reachable.contains(target)) {
                targets.retain(|target| reachable.contains(target));
            }
        }
        let waypoints = Value::List(waypoints.iter().map(|each| places(each)).collect());
        let ((departures, arrivals), speed) = (journey.times(), integers(ratio(journey.max_speed)));
        Value::Tuple(vec![waypoints, departures.into(), arrivals.into(), places(&journey.targets), speed])
    };
    Value::List(scene.journeys().iter().map(of_train).collect())
}

/// A row for each train, with the columns of `Row` in Python.
fn trains(world: &World) -> Result<Value> {
    let coordinates = |place: Option<Place>| {
        place.map_or([-1; 3], |Place { cell, heading }| [cell.row.into(), cell.col.into(), heading.into()])
    };
    let row = |(handle, train): (usize, &crate::Train)| {
        let saved = train.save(world.scene().network());
        let ([row, col, heading], wanted) =
            (coordinates(saved.place), coordinates(world.wanted_place(handle)));
        let (speed, progress) = (ratio(saved.speed), ratio(saved.progress));
        let (state, malfunction) = (saved.state as i64, saved.malfunction.into());
        let (required, arrival) = (train.action_required().into(), saved.arrival_time.map_or(-1, i64::from));
        let numbers = [state, row, col, heading, malfunction, required, arrival];
        numbers.into_iter().chain(speed).chain(progress).chain(wanted)
    };
    let (count, rows) = (world.trains().len(), world.trains().iter().enumerate().flat_map(row));
    let rows: Vec<i64> = rows.collect();
    Ok(Array::new(&[count, rows.len() / count], &rows)?.into())
}

/// Up to `limit` places, from the train's own; `None` if it has arrived or cannot.
fn shortest_path(world: &World, handle: usize, limit: usize) -> Result<Value> {
    let train =
        world.trains().get(handle).ok_or_else(|| error!(InvalidArgument, "there is no train {handle}"))?;
    let (network, distances) = (world.scene().network(), &world.scene().routes[handle].distances);
    let mut path = Vec::new();
    let visit = |id| path.push(configuration(network.node(id).place));
    let exists =
        train.state() != TrainState::Done && network.follow_path(distances, train.place, limit, visit);
    Ok(exists.then_some(Value::List(path)).into())
}

/// `[train, node, feature]`, for the trains that have arrived too.
fn trees(world: &World, tree_depth: u32) -> Result<Value> {
    let mut observer =
        TreeObserver::new(TreeFormat::Nodes, TreeOptions { tree_depth, ..TreeOptions::default() })?;
    let (part, count) = (observer.parts(Dimensions::of(world.scene())).remove(0), world.trains().len());
    if count * part.size() > MAX_TREE_VALUES {
        bail!(InvalidArgument, "trees of depth {tree_depth} for {count} trains exceed 4 GiB");
    }
    observer.start(world);
    observer.prepare(world);
    let mut trees = Array::zeros(f32::DTYPE, &[&[count], &part.shape[..]].concat());
    for (handle, tree) in trees.as_slice_mut()?.chunks_mut(part.size()).enumerate() {
        observer.write(world, handle, 0, tree);
    }
    Ok(trees.into())
}
