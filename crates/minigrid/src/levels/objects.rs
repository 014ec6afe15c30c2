//! MiniGrid's levels in which the mission names an object.

use envyard_core::{Args, Result};
use smallvec::SmallVec;

use super::Level;
use crate::arguments::LevelArgs;
use crate::build::{Attempt, Builder, Objects, Placed, Sampler};
use crate::cell::{Cell, Color, Kind};
use crate::geometry::{Direction, Pos, area, at, column, row};
use crate::task::Task;

pub fn fetch(args: &mut Args) -> Result<Level> {
    let (size, count) = (args.side("size", 8, 3)?, args.count("numObjs", 3, 1)?);
    let level = Level::walled((size, size), 5 * size * size, move |map| {
        let mut objects = SmallVec::<[Cell; 16]>::new();
        for _ in 0..count {
            let object = Cell::new(map.rng.one_of([Kind::Key, Kind::Ball]), map.rng.color());
            map.place(map.area(), object)?;
            objects.push(object);
        }
        map.place_agent(map.area())?;
        let wanted = map.rng.pick(&objects)?;
        let request = map.rng.one_of(["get a ", "go get a ", "fetch a ", "go fetch a ", "you must fetch a "]);
        map.say_with(request, wanted);
        Ok(Task::Fetch(wanted))
    });
    Ok(level.see_through())
}

/// Places objects that all look different, where each `may_join` every earlier one, and then the agent.
fn scatter(map: &mut Builder, count: i32, may_join: impl Fn(Pos, Pos) -> bool) -> Attempt<Objects> {
    let mut objects = Objects::new();
    for _ in 0..count {
        let cell = map.rng.until("there are only 18 different objects", |rng| {
            let cell = Cell::new(rng.one_of(Kind::PORTABLE), rng.color());
            objects.iter().all(|other| other.cell != cell).then_some(cell)
        })?;
        let suits = |pos| objects.iter().all(|other| may_join(pos, other.pos));
        let pos = map.rng.free_cell(map.world, map.area(), None, suits)?;
        map.put(pos, cell);
        objects.push(Placed { cell, pos });
    }
    map.place_agent(map.area()).map(|()| objects)
}

pub fn go_to_object(args: &mut Args) -> Result<Level> {
    let (size, count) = (args.side("size", 6, 3)?, args.count("numObjs", 2, 1)?);
    let level = Level::walled((size, size), 5 * size * size, move |map| {
        let objects = scatter(map, count, |_, _| true)?;
        let wanted = map.rng.pick(&objects)?.cell;
        map.say_with("go to the ", wanted);
        Ok(Task::GoTo(wanted))
    });
    Ok(level.see_through())
}

pub fn put_near(args: &mut Args) -> Result<Level> {
    let (size, count) = (args.side("size", 6, 3)?, args.count("numObjs", 2, 2)?);
    let level = Level::walled((size, size), 5 * size, move |map| {
        let objects = scatter(map, count, |pos, other| !pos.touches(other))?;
        let moved = map.rng.pick(&objects)?.cell;
        let another = |rng: &mut Sampler| rng.pick(&objects).ok().filter(|other| other.cell != moved);
        let fixed = map.rng.until("there is no second object", another)?;
        map.say_with("put the ", moved);
        map.say_with(" near the ", fixed.cell);
        Ok(Task::PutNear { moved, fixed: fixed.cell, fixed_at: fixed.pos })
    });
    Ok(level.see_through())
}

pub fn go_to_door(args: &mut Args) -> Result<Level> {
    let size = args.side("size", 5, 5)?;
    let level = Level::new((size, size), 4 * size * size, move |map| {
        let (width, height) = (map.rng.between(5, size + 1), map.rng.between(5, size + 1));
        let room = area(0, 0, width, height);
        map.enclose(room);
        let (along, down) = (|y| row(2, y, width - 4), |x| column(x, 2, height - 4));
        let doors =
            [along(0), along(height - 1), down(0), down(width - 1)].map(|wall| map.rng.position(wall));
        let mut is_used = [false; 6];
        for door in doors {
            let unused = |rng: &mut Sampler| Some(rng.color()).filter(|&color| !is_used[color as usize]);
            let color = map.rng.until("there is no colour left", unused)?;
            is_used[color as usize] = true;
            map.put(door, Cell::new(Kind::Door, color));
        }
        map.place_agent(room)?;
        let wanted = map.rng.one_of(doors);
        map.say_with("go to the ", map.world.grid.get(wanted));
        Ok(Task::GoToDoor(wanted))
    });
    Ok(level.see_through())
}

/// A room with a cue, a hallway, and a junction with an object at either end.
pub fn memory(args: &mut Args) -> Result<Level> {
    let (size, is_length_random) = (args.odd_side("size", 7, 5)?, args.bool("random_length", false)?);
    Ok(Level::walled((size, size), 5 * size * size, move |map| {
        let (middle, end) =
            (size / 2, if is_length_random { map.rng.between(4, size - 2) } else { size - 3 });
        for side in [-1, 1] {
            map.fill(row(1, middle + 2 * side, 4), Cell::WALL);
            map.fill(row(4, middle + side, (end - 4).max(1)), Cell::WALL);
        }
        for wall in [column(end, 0, middle), column(end, middle + 1, middle), column(end + 2, 0, size)] {
            map.fill(wall, Cell::WALL);
        }
        let start = map.rng.position(row(1, middle, end));
        map.put_agent(start, Direction::East);
        let cue = map.rng.one_of([Kind::Key, Kind::Ball]);
        let [upper, lower] = map.rng.one_of([[Kind::Ball, Kind::Key], [Kind::Key, Kind::Ball]]);
        for (kind, x, y) in [(cue, 1, middle - 1), (upper, end + 1, middle - 2), (lower, end + 1, middle + 2)]
        {
            map.put(at(x, y), Cell::new(kind, Color::Green));
        }
        map.say(["go to the matching object at the end of the hallway"]);
        let side = if cue == upper { -1 } else { 1 };
        Ok(Task::Choose { right: at(end + 1, middle + side), wrong: at(end + 1, middle - side) })
    }))
}
