//! "Go to ...".

use envyard_core::{Args, Result};

use super::{ONLY_ROOM, furnish, furnish_outside, lock_a_room, one_room};
use crate::arguments::LevelArgs;
use crate::build::{Attempt, Builder, Clause, Objects, Placed, RoomGrid, Stop};
use crate::cell::{Cell, Color, Kind};
use crate::levels::doors::MIDDLE_ROOM;
use crate::levels::{Level, any_maze, maze, rooms};
use crate::verifier::{Verb, Verifier};

fn go_to(map: &mut Builder, target: Placed) -> Attempt<Verifier> {
    map.instruct(Clause::new(Verb::GoTo, target))
}

fn go_to_any(map: &mut Builder, targets: &[Placed]) -> Attempt<Verifier> {
    map.rng.pick(targets).and_then(|target| go_to(map, target))
}

fn red_ball_among(layout: RoomGrid, count: i32, are_grey: bool) -> Result<Level> {
    Level::instructed(layout, None, move |map| {
        map.place_agent_in(ONLY_ROOM)?;
        let ball = map.place_in(ONLY_ROOM, Cell::new(Kind::Ball, Color::Red))?;
        let others = map.add_distractors(None, count, false)?;
        others.iter().filter(|_| are_grey).for_each(|&other| map.recolor(other, Color::Grey));
        map.expect_reachable()?;
        go_to(map, ball)
    })
}

pub fn red_ball<const OTHERS_ARE_GREY: bool>(args: &mut Args) -> Result<Level> {
    red_ball_among(one_room(args)?, args.count("num_dists", 7, 0)?, OTHERS_ARE_GREY)
}

pub fn red_ball_alone(_: &mut Args) -> Result<Level> {
    red_ball_among(rooms(8, 1, 1), 0, false)
}

pub fn red_or_blue_ball(args: &mut Args) -> Result<Level> {
    let count = args.count("num_dists", 7, 0)?;
    Level::instructed(one_room(args)?, None, move |map| {
        let balls = [Color::Red, Color::Blue].map(|color| Cell::new(Kind::Ball, color));
        if furnish(map, count)?.iter().any(|other| balls.contains(&other.cell)) {
            return Err(Stop::Rejected("there is always a second red or blue ball"));
        }
        let ball = map.rng.one_of(balls);
        let ball = map.place_in(ONLY_ROOM, ball)?;
        map.expect_reachable()?;
        go_to(map, ball)
    })
}

pub fn object(args: &mut Args) -> Result<Level> {
    Level::instructed(one_room(args)?, None, |map| {
        furnish(map, 1).and_then(|objects| go_to_any(map, &objects))
    })
}

fn one_of_many(layout: RoomGrid, count: i32, are_doors_open: bool) -> Result<Level> {
    Level::instructed(layout, None, move |map| {
        let objects = furnish(map, count)?;
        map.expect_reachable()?;
        if are_doors_open {
            map.doors_by_room()?
                .iter()
                .for_each(|door| map.put(door.pos, door.cell.with_kind(Kind::OpenDoor)));
        }
        go_to_any(map, &objects)
    })
}

pub fn local(args: &mut Args) -> Result<Level> {
    one_of_many(one_room(args)?, args.count("num_dists", 8, 1)?, false)
}

pub fn in_maze(args: &mut Args) -> Result<Level> {
    one_of_many(any_maze(args)?, args.count("num_dists", 18, 1)?, args.bool("doors_open", false)?)
}

pub fn in_locked_room(args: &mut Args) -> Result<Level> {
    Level::instructed(any_maze(args)?, None, |map| {
        let (locked, _) = lock_a_room(map)?;
        map.connect_rooms(&Color::ALL)?;
        furnish_outside(map, locked, 2)?;
        map.add_distractors(Some(locked), 1, false).and_then(|objects| go_to_any(map, &objects))
    })
}

/// Adds four doors to the middle room and to `targets`.
fn add_doors(map: &mut Builder, mut targets: Objects, is_locked: Option<bool>) -> Attempt<Objects> {
    for _ in 0..4 {
        targets.push(map.add_any_door(MIDDLE_ROOM, None, is_locked)?);
    }
    Ok(targets)
}

pub fn door(args: &mut Args) -> Result<Level> {
    Level::instructed(maze(args, 7)?, None, |map| {
        let doors = add_doors(map, Objects::new(), None)?;
        map.place_agent_in(MIDDLE_ROOM)?;
        go_to_any(map, &doors)
    })
}

pub fn object_or_door(args: &mut Args) -> Result<Level> {
    Level::instructed(maze(args, 8)?, None, |map| {
        map.place_agent_in(MIDDLE_ROOM)?;
        let objects = map.add_distractors(Some(MIDDLE_ROOM), 8, false)?;
        let targets = add_doors(map, objects, None)?;
        map.expect_reachable()?;
        go_to_any(map, &targets)
    })
}

/// Half of the time, the agent has to open the door or pick up the object instead.
pub fn or_act_on(args: &mut Args) -> Result<Level> {
    Level::instructed(maze(args, 7)?, None, |map| {
        let objects = map.add_distractors(Some(MIDDLE_ROOM), 5, true)?;
        let targets = add_doors(map, objects, Some(false))?;
        map.place_agent_in(MIDDLE_ROOM)?;
        let target = map.rng.pick(&targets)?;
        let act = if target.cell.kind() == Kind::Door { Verb::Open } else { Verb::PickUp };
        let verb = map.rng.one_of([Verb::GoTo, act]);
        map.instruct(Clause::new(verb, target))
    })
}
