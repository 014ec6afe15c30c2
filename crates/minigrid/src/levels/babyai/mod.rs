//! BabyAI's levels, by the verb of their instruction, and those that draw it from the whole grammar.

pub mod go_to;
pub mod grammar;
pub mod open;
pub mod pick_up;
pub mod put_next;

use envyard_core::{Args, Result};

use super::{room_size, rooms};
use crate::build::{Attempt, Builder, Objects, Placed, RoomGrid};
use crate::cell::Color;
use crate::geometry::{Pos, at};

const ONLY_ROOM: Pos = at(0, 0);

fn one_room(args: &mut Args) -> Result<RoomGrid> {
    Ok(rooms(room_size(args, 8)?, 1, 1))
}

/// Places the agent, connects the rooms, and returns `count` random objects that it has placed.
fn furnish(map: &mut Builder, count: i32) -> Attempt<Objects> {
    map.place_agent_outside(None)?;
    map.connect_rooms(&Color::ALL)?;
    map.add_distractors(None, count, false)
}

/// Locks a random room, hides its key in another, and returns the room and its door.
fn lock_a_room(map: &mut Builder) -> Attempt<(Pos, Placed)> {
    let room = map.random_room();
    let door = map.add_any_door(room, None, Some(true))?;
    map.hide_key(door, room).map(|_| (room, door))
}

/// Puts `count` objects in every room but the locked one, and the agent where it can reach them.
fn furnish_outside(map: &mut Builder, locked: Pos, count: i32) -> Attempt {
    for room in map.layout().rooms().positions().filter(|&room| room != locked) {
        map.add_distractors(Some(room), count, false)?;
    }
    map.place_agent_outside(Some(locked))?;
    map.expect_reachable()
}
