//! "Put ... next to ...".

use envyard_core::{Args, Result};

use super::{ONLY_ROOM, one_room};
use crate::arguments::LevelArgs;
use crate::build::{Attempt, Builder, Clause, Instruction, Objects};
use crate::cell::Cell;
use crate::geometry::Direction;
use crate::levels::doors::{LEFT_ROOM, RIGHT_ROOM};
use crate::levels::{Level, room_size, rooms};

pub fn local(args: &mut Args) -> Result<Level> {
    let count = args.count("num_objs", 8, 2)?;
    Level::instructed(one_room(args)?, None, move |map| {
        map.place_agent_in(ONLY_ROOM)?;
        let objects = map.add_distractors(None, count, true)?;
        map.expect_reachable()?;
        let [moved, fixed] = map.rng.pick_several(&objects)?;
        map.instruct(Clause::put_next(moved, fixed))
    })
}

/// Two rooms with no wall between them. Returns the objects of each.
fn furnish_halves(map: &mut Builder, count: i32) -> Attempt<[Objects; 2]> {
    map.place_agent_in(LEFT_ROOM)?;
    let left = map.add_distractors(Some(LEFT_ROOM), count, true)?;
    let right = map.add_distractors(Some(RIGHT_ROOM), count, true)?;
    map.remove_wall(LEFT_ROOM, Direction::East).map(|()| [left, right])
}

pub fn across(args: &mut Args) -> Result<Level> {
    let (count, starts_carrying) = (args.count("objs_per_room", 1, 1)?, args.bool("start_carrying", false)?);
    Level::instructed(rooms(args.side("room_size", 4, 4)?, 2, 1), Some(8), move |map| {
        let [left, right] = furnish_halves(map, count)?;
        let (left, right) = (map.rng.pick(&left)?, map.rng.pick(&right)?);
        let (moved, fixed) = map.rng.one_of([(right, left), (left, right)]);
        let mut verifier = map.instruct(Clause::put_next(moved, fixed))?;
        if starts_carrying {
            map.world.carrying = map.world.replace(moved.pos, Cell::EMPTY);
            verifier.start_holding(map.world.carrying);
        }
        Ok(verifier)
    })
}

pub fn two_across(args: &mut Args) -> Result<Level> {
    let count = args.count("objs_per_room", 2, 2)?;
    Level::instructed(rooms(room_size(args, 5)?, 2, 1), Some(16), move |map| {
        let [left, right] = furnish_halves(map, count)?;
        let (left, right) = (map.rng.pick_several::<_, 2>(&left)?, map.rng.pick_several::<_, 2>(&right)?);
        let (there, back) = (Clause::put_next(left[0], right[0]), Clause::put_next(right[1], left[1]));
        map.instruct(Instruction::Then(there.into(), back.into()))
    })
}
