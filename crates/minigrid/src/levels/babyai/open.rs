//! "Open ...".

use envyard_core::{Args, Result};
use smallvec::SmallVec;

use super::{furnish, furnish_outside, lock_a_room};
use crate::arguments::{LevelArgs, named};
use crate::build::{Clause, Description, Instruction, Location, Objects};
use crate::cell::{Color, Kind, Object};
use crate::geometry::Direction;
use crate::levels::doors::{LEFT_ROOM, MIDDLE_ROOM};
use crate::levels::{Level, any_maze, maze, rooms};
use crate::verifier::Verb;

fn open(door: impl Into<Description>) -> Clause {
    Clause::new(Verb::Open, door)
}

pub fn in_maze(args: &mut Args) -> Result<Level> {
    Level::instructed(any_maze(args)?, None, |map| {
        furnish(map, 18)?;
        map.expect_reachable()?;
        let doors = map.doors_by_room()?;
        let door = map.rng.pick(&doors)?;
        map.instruct(open(door))
    })
}

pub fn red_door(_: &mut Args) -> Result<Level> {
    Level::instructed(rooms(5, 2, 1), None, |map| {
        let door = map.add_door(LEFT_ROOM, Direction::East, Some(Color::Red), Some(false))?;
        map.place_agent_in(LEFT_ROOM)?;
        map.instruct(open(door))
    })
}

pub fn one_of_four(args: &mut Args) -> Result<Level> {
    let is_strict = args.bool("debug", false)?;
    let by_color =
        args.read("select_by", |value| named(value.as_str()?, &[("color", true), ("loc", false)]))?;
    Level::instructed(any_maze(args)?, None, move |map| {
        let colors: [Color; 4] = map.rng.pick_several(&Color::ALL)?;
        for (side, color) in Direction::ALL.into_iter().zip(colors) {
            map.add_door(MIDDLE_ROOM, side, Some(color), Some(false))?;
        }
        let mut door = Description::of_kind(Kind::Door);
        match by_color.unwrap_or_else(|| map.rng.boolean()) {
            true => door.color = Some(colors[0]),
            false => door.location = Some(map.rng.one_of(Location::ALL)),
        }
        map.place_agent_in(MIDDLE_ROOM)?;
        map.instruct(open(door).strict(is_strict))
    })
}

pub fn two_doors(args: &mut Args) -> Result<Level> {
    let (given, is_strict) =
        ([args.color("first_color")?, args.color("second_color")?], args.bool("strict", false)?);
    Level::instructed(maze(args, 6)?, Some(20), move |map| {
        let drawn: [Color; 2] = map.rng.pick_several(&Color::ALL)?;
        let first = map.add_door(MIDDLE_ROOM, Direction::West, given[0].or(Some(drawn[0])), Some(false))?;
        let second = map.add_door(MIDDLE_ROOM, Direction::East, given[1].or(Some(drawn[1])), Some(false))?;
        map.place_agent_in(MIDDLE_ROOM)?;
        map.instruct(Instruction::Then(open(first).strict(is_strict).into(), open(second).into()))
    })
}

pub fn in_order(args: &mut Args) -> Result<Level> {
    let (count, is_strict) = (args.count("num_doors", 2, 2)? as usize, args.bool("debug", false)?);
    Level::instructed(maze(args, 6)?, Some(20), move |map| {
        let mut doors = Objects::new();
        for color in map.rng.pick_many(&Color::ALL, count)? {
            doors.push(map.add_any_door(MIDDLE_ROOM, Some(color), Some(false))?);
        }
        map.place_agent_in(MIDDLE_ROOM)?;
        let [a, b] = map.rng.pick_several(&doors)?.map(|door| open(door).strict(is_strict).into());
        let instruction =
            map.rng.one_of([Instruction::Just(a), Instruction::Then(a, b), Instruction::After(a, b)]);
        map.instruct(instruction)
    })
}

/// Half of the time, no other door has the colour of the locked one.
pub fn locked_in_maze(args: &mut Args) -> Result<Level> {
    Level::instructed(any_maze(args)?, None, |map| {
        let (locked, door) = lock_a_room(map)?;
        let mut colors = SmallVec::from_buf(Color::ALL);
        if map.rng.boolean() {
            colors.retain(|color| *color != door.cell.color());
        }
        map.connect_rooms(&colors)?;
        furnish_outside(map, locked, 3)?;
        map.instruct(open(door))
    })
}

pub fn locked_nearby(args: &mut Args) -> Result<Level> {
    let distractors = if args.bool("distractors", false)? { 3 } else { 0 };
    Level::instructed(any_maze(args)?, None, move |map| {
        let door = map.add_any_door(MIDDLE_ROOM, None, Some(true))?;
        map.add_key(MIDDLE_ROOM, door)?;
        map.add_distractors(Some(MIDDLE_ROOM), distractors, true)?;
        map.place_agent_in(MIDDLE_ROOM)?;
        map.instruct(open(Description::of_kind(Kind::Door)))
    })
}

pub fn with_key_in_box(args: &mut Args) -> Result<Level> {
    Level::instructed(any_maze(args)?, None, |map| {
        let door = map.add_any_door(MIDDLE_ROOM, None, Some(true))?;
        let boxed_key = Object::boxed(map.rng.color(), door.cell.with_kind(Kind::Key));
        map.place_in(MIDDLE_ROOM, boxed_key)?;
        map.place_agent_in(MIDDLE_ROOM)?;
        map.instruct(open(Description::of_kind(Kind::Door)))
    })
}
