//! "Pick up ...".

use envyard_core::{Args, Result};

use super::{ONLY_ROOM, furnish, one_room};
use crate::build::{Attempt, Builder, Clause, Description, Placed, Stop};
use crate::cell::{Color, Kind};
use crate::geometry::{Direction, at};
use crate::levels::doors::{KeyCorridor, LEFT_ROOM, MIDDLE_ROOM, RIGHT_ROOM, lock_right_room};
use crate::levels::{Level, any_maze, maze, room_size, rooms};
use crate::verifier::{Verb, Verifier};

fn pick_up(map: &mut Builder, object: Placed) -> Attempt<Verifier> {
    map.instruct(Clause::new(Verb::PickUp, object))
}

/// The mission leaves out the colour.
fn pick_up_by_kind(map: &mut Builder, object: Placed) -> Attempt<Verifier> {
    map.instruct(Clause::new(Verb::PickUp, Description::of_kind(object.cell.kind())))
}

pub fn in_maze(args: &mut Args) -> Result<Level> {
    Level::instructed(any_maze(args)?, None, |map| {
        let objects = furnish(map, 18)?;
        map.expect_reachable()?;
        map.rng.pick(&objects).and_then(|object| pick_up(map, object))
    })
}

pub fn in_blocked_maze(args: &mut Args) -> Result<Level> {
    Level::instructed(any_maze(args)?, None, |map| {
        let objects = furnish(map, 20)?;
        if map.are_objects_reachable() {
            return Err(Stop::Rejected("no object is ever blocked"));
        }
        map.rng.pick(&objects).and_then(|object| pick_up(map, object))
    })
}

pub fn among_distractors(args: &mut Args) -> Result<Level> {
    let is_strict = args.bool("debug", false)?;
    Level::instructed(rooms(7, 1, 1), None, move |map| {
        let objects = map.add_distractors(None, 5, true)?;
        map.place_agent_in(ONLY_ROOM)?;
        let whole = Description::from(map.rng.pick(&objects)?);
        let told = map.rng.one_of([
            Description { color: None, ..whole },
            Description { kind: None, ..whole },
            whole,
        ]);
        map.instruct(Clause::new(Verb::PickUp, told).strict(is_strict))
    })
}

pub fn in_room_above(args: &mut Args) -> Result<Level> {
    Level::instructed(maze(args, 6)?, Some(8), |map| {
        let object = map.add_object(at(1, 0), None)?;
        map.add_door(MIDDLE_ROOM, Direction::North, None, Some(false))?;
        map.place_agent_in(MIDDLE_ROOM)?;
        map.connect_rooms(&Color::ALL)?;
        pick_up(map, object)
    })
}

pub fn in_any_room(args: &mut Args) -> Result<Level> {
    let size = room_size(args, 5)?;
    let layout = maze(args, size)?;
    Level::instructed(layout, Some(20), move |map| {
        // The reference has the numbers of rows and of columns the wrong way round here.
        let room = at(map.rng.between(0, layout.rows), map.rng.between(0, layout.columns));
        let object = map.add_object(room, None)?;
        map.place_agent_in(MIDDLE_ROOM)?;
        map.connect_rooms(&Color::ALL)?;
        pick_up_by_kind(map, object)
    })
}

pub fn only_ball(args: &mut Args) -> Result<Level> {
    Level::instructed(one_room(args)?, None, |map| {
        let ball = map.add_object(ONLY_ROOM, Some(Kind::Ball))?;
        map.place_agent_in(ONLY_ROOM)?;
        pick_up_by_kind(map, ball)
    })
}

pub fn off_corridor(args: &mut Args) -> Result<Level> {
    let corridor = KeyCorridor::read(args)?;
    Level::instructed(corridor.layout, Some(30), move |map| {
        corridor.build(map).and_then(|object| pick_up_by_kind(map, object))
    })
}

pub fn behind_lock(args: &mut Args) -> Result<Level> {
    let distractors = if args.bool("distractors", false)? { 4 } else { 0 };
    Level::instructed(rooms(6, 2, 1), Some(8), move |map| {
        let object = map.add_object(RIGHT_ROOM, Some(Kind::Box))?;
        lock_right_room(map, false)?;
        map.add_distractors(None, distractors, true)?;
        map.place_agent_in(LEFT_ROOM)?;
        pick_up(map, object)
    })
}

pub fn behind_blocked_lock(_: &mut Args) -> Result<Level> {
    Level::instructed(rooms(6, 2, 1), Some(16), |map| {
        let object = map.add_object(RIGHT_ROOM, Some(Kind::Box))?;
        lock_right_room(map, true)?;
        map.place_agent_in(LEFT_ROOM)?;
        pick_up_by_kind(map, object)
    })
}

/// The key of the left room is locked in the right one.
pub fn behind_two_locks(_: &mut Args) -> Result<Level> {
    Level::instructed(rooms(6, 3, 1), Some(30), |map| {
        let [left, middle, right] = [0, 1, 2].map(|x| at(x, 0));
        let colors: [Color; 2] = map.rng.pick_several(&Color::ALL)?;
        for (room, color, with_key) in [(left, colors[0], right), (middle, colors[1], middle)] {
            let door = map.add_door(room, Direction::East, Some(color), Some(true))?;
            map.add_key(with_key, door)?;
        }
        let ball = map.add_object(left, Some(Kind::Ball))?;
        map.place_agent_in(middle)?;
        pick_up_by_kind(map, ball)
    })
}
