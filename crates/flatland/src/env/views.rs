//! The world as arrays, for planners. Each is a read-only attribute of the env.

use envyard_core::{Access, Array, Dict, Element, Result, Value, bail, error};

use super::episode::Episode;
use crate::{Action, Cell, Place, Train, TrainState, World};

/// The largest `distance_map`, in values: 4 GiB.
const MAX_DISTANCE_MAP: usize = 1 << 30;

type View = fn(&Episode) -> Result<Value>;

const VIEWS: &[(&str, View)] = &[
    ("grid", |it| {
        let grid = it.world.scene().grid();
        array(&[grid.height(), grid.width()], grid.tiles().iter().copied())
    }),
    ("level_free", |it| cells(it.world.scene().network().level_free().iter().copied())),
    ("trains", |it| trains(&it.world)),
    ("timetable", |it| timetable(&it.world)),
    ("distance_map", |it| distance_maps(&it.world, None)),
    ("valid_actions", |it| action_masks(&it.world, it.world.trains().len())),
    ("action_masks", |it| action_masks(&it.world, it.world.trains().len())),
    ("next_places", |it| next_places(&it.world)),
    ("action_distances", |it| action_distances(&it.world)),
    ("stations", |it| Ok(super::stations::to_value(it.world.scene().network()))),
    ("scenario_path", |it| Ok(it.scenario_path.clone().into())),
    ("share_arrived", |it| {
        let arrived = it.world.trains().iter().filter(|train| train.state() == TrainState::Done).count();
        Ok((arrived as f64 / it.world.trains().len() as f64).into())
    }),
    ("elapsed_steps", |it| Ok(Value::Int(it.world.elapsed_steps().into()))),
    ("max_steps", |it| Ok(Value::Int(it.world.scene().max_steps().into()))),
    ("score", |it| Ok(it.score().into())),
];

pub(super) fn find(name: &str) -> Result<View> {
    let Some((_, view)) = VIEWS.iter().find(|(known, _)| *known == name) else {
        let names: Vec<&str> = VIEWS.iter().map(|(name, _)| *name).collect();
        bail!(MissingAttribute, "Flatland has no attribute `{name}`; it has {}", names.join(", "));
    };
    Ok(*view)
}

pub(super) fn read(episode: Option<&Episode>, name: &str, access: Access) -> Result<Value> {
    let view = find(name)?;
    let episode = episode.ok_or_else(|| error!(InvalidState, "reset the env before reading `{name}`"))?;
    match access {
        Access::Call([handle], named) if name == "distance_map" && named.is_empty() => {
            distance_maps(&episode.world, Some(handle.as_int()?))
        }
        Access::Call(given, named) if !given.is_empty() || !named.is_empty() => {
            bail!(InvalidArgument, "`{name}` does not take these arguments")
        }
        _ => view(episode),
    }
}

fn array<T: Element>(shape: &[usize], elements: impl Iterator<Item = T>) -> Result<Value> {
    Ok(Array::new(shape, &elements.collect::<Vec<_>>())?.into())
}

fn list<T: Element>(elements: impl Iterator<Item = T>) -> Result<Value> {
    table(elements.map(|element| [element]), &[])
}

/// An array of shape `[rows, ..row_shape]`.
fn table<T: Element, const N: usize>(
    rows: impl Iterator<Item = [T; N]>,
    row_shape: &[usize],
) -> Result<Value> {
    let rows: Vec<[T; N]> = rows.collect();
    array(&[&[rows.len()], row_shape].concat(), rows.into_iter().flatten())
}

fn cells(cells: impl Iterator<Item = Cell>) -> Result<Value> {
    table(cells.map(|cell| [cell.row, cell.col].map(i64::from)), &[2])
}

fn coordinates(place: Option<Place>) -> [i64; 3] {
    place.map_or([-1; 3], |Place { cell, heading }| [cell.row.into(), cell.col.into(), heading.into()])
}

fn trains(world: &World) -> Result<Value> {
    let trains = || world.trains().iter();
    let places = || (0..world.trains().len()).map(|handle| world.place(handle));
    let on_map = || {
        trains().zip(places()).map(|(train, place)| coordinates(train.state().is_on_map().then_some(place)))
    };
    let dict = Dict::new()
        .with("position", table(on_map().map(|[row, col, _]| [row, col]), &[2])?)
        .with("direction", list(on_map().map(|[.., heading]| heading))?)
        .with("place", table(places().map(|place| coordinates(Some(place))), &[3])?)
        .with("state", list(trains().map(|train| train.state() as i64))?)
        .with("speed", list(trains().map(Train::speed))?)
        .with("max_speed", list(trains().map(Train::max_speed))?)
        .with("progress", list(trains().map(Train::progress))?)
        .with("malfunction", list(trains().map(|train| i64::from(train.malfunction())))?)
        .with("action_required", list(trains().map(Train::action_required))?)
        .with("arrival_time", list(trains().map(|train| train.arrival_time().map_or(-1, i64::from)))?);
    Ok(dict.into())
}

fn timetable(world: &World) -> Result<Value> {
    let journeys = || world.scene().journeys().iter();
    let stops = journeys().zip(0..).flat_map(|(journey, handle)| {
        journey.stops.iter().zip(0..).flat_map(move |(stop, number)| {
            let (latest, earliest) =
                stop.window.map_or((-1, -1), |it| (it.latest_arrival, it.earliest_departure));
            let places = stop.places.iter().map(|&place| coordinates(Some(place)));
            places.map(move |[row, col, heading]| [handle, number, row, col, heading, latest, earliest])
        })
    });
    let dict = Dict::new()
        .with("start", table(journeys().map(|journey| coordinates(Some(journey.start))), &[3])?)
        .with("target", cells(journeys().map(|journey| journey.targets[0].cell))?)
        .with("earliest_departure", list(journeys().map(|journey| journey.earliest_departure))?)
        .with("latest_arrival", list(journeys().map(|journey| journey.latest_arrival))?)
        .with("stops", table(stops, &[7])?);
    Ok(dict.into())
}

/// `[height, width, 4]` for one train, or those of all trains stacked.
fn distance_maps(world: &World, handle: Option<i64>) -> Result<Value> {
    let (scene, trains) = (world.scene(), world.trains().len());
    let one = [scene.grid().height(), scene.grid().width(), 4];
    let size: usize = one.iter().product();
    let (handles, shape) = match handle {
        None if trains * size > MAX_DISTANCE_MAP => {
            bail!(
                InvalidArgument,
                "all distance maps exceed 4 GiB: ask for one with call(\"distance_map\", handle)"
            )
        }
        None => (0..trains, [&[trains], &one[..]].concat()),
        Some(handle) if (0..trains as i64).contains(&handle) => {
            (handle as usize..handle as usize + 1, one.into())
        }
        Some(handle) => bail!(InvalidArgument, "there is no train {handle}"),
    };
    let mut maps = Array::zeros(f32::DTYPE, &shape);
    handles
        .zip(maps.as_slice_mut()?.chunks_mut(size))
        .for_each(|(handle, map)| scene.write_distance_map(handle, map));
    Ok(maps.into())
}

/// `[agent, action]`. An agent beyond the world's trains can only do nothing.
pub(super) fn action_masks(world: &World, agents: usize) -> Result<Value> {
    let is_valid = |handle, action| match handle < world.trains().len() {
        true => world.next_place(handle, action).is_some(),
        false => action == Action::Nothing,
    };
    table((0..agents).map(|handle| Action::ALL.map(|action| is_valid(handle, action))), &[Action::ALL.len()])
}

/// `[train, action]`. A train that does not depart still has that move to make.
fn action_distances(world: &World) -> Result<Value> {
    let distance = |handle: usize, action: Action| {
        let stays_off_map = world.trains()[handle].state().is_off_map() && !action.is_move();
        Some(world.scene().distance(handle, world.next_place(handle, action)?)? + u32::from(stays_off_map))
    };
    let row = |handle| {
        Action::ALL.map(|action| distance(handle, action).map_or(f32::INFINITY, |moves| moves as f32))
    };
    table((0..world.trains().len()).map(row), &[Action::ALL.len()])
}

fn next_places(world: &World) -> Result<Value> {
    let row = |handle| Action::ALL.map(|action| coordinates(world.next_place(handle, action)));
    let trains = world.trains().len();
    array(&[trains, Action::ALL.len(), 3], (0..trains).flat_map(row).flatten())
}
