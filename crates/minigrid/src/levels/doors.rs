//! MiniGrid's levels of doors and keys. BabyAI has some of the same rooms.

use envyard_core::{Args, Result, Value};

use super::{Level, maze, put_goal_in_far_corner, room_size, rooms};
use crate::arguments::{LevelArgs, named};
use crate::build::{Attempt, Builder, Placed, RoomGrid, Sampler};
use crate::cell::{Cell, Color, Kind, Object};
use crate::geometry::{Direction, Pos, area, at, column, row};
use crate::task::Task;

pub const LEFT_ROOM: Pos = at(0, 0);
pub const RIGHT_ROOM: Pos = at(1, 0);
pub const MIDDLE_ROOM: Pos = at(1, 1);

pub fn door_key(args: &mut Args) -> Result<Level> {
    let size = args.side("size", 8, 5)?;
    let level = Level::walled((size, size), 10 * size * size, move |map| {
        put_goal_in_far_corner(map);
        let split = map.rng.between(2, size - 2);
        map.fill(column(split, 0, size), Cell::WALL);
        map.place_agent(area(0, 0, split, size))?;
        let door = map.rng.position(column(split, 1, size - 3));
        map.put(door, Cell::new(Kind::LockedDoor, Color::Yellow));
        map.place(area(0, 0, split, size), Cell::new(Kind::Key, Color::Yellow))?;
        map.say(["use the key to open the door and then get to the goal"]);
        Ok(Task::ReachGoal)
    });
    level.see_through_if_asked(args)
}

pub fn red_blue_doors(args: &mut Args) -> Result<Level> {
    let size = args.side("size", 8, 3)?;
    let level = Level::walled((2 * size, size), 20 * size * size, move |map| {
        let room = area(size / 2, 0, size, size);
        map.enclose(room);
        map.place_agent(room)?;
        let doors = [(Direction::West, Color::Red), (Direction::East, Color::Blue)].map(|(side, color)| {
            let pos = map.rng.position(room.wall(side));
            map.put(pos, Cell::new(Kind::Door, color));
            pos
        });
        map.say(["open the red door then the blue door"]);
        Ok(Task::OpenInOrder { doors, were_open: [false; 2] })
    });
    level.see_through_if_asked(args)
}

/// Three rooms on either side of a hallway. One is locked and holds the goal, and another holds the key.
pub fn locked_room(args: &mut Args) -> Result<Level> {
    let size = args.side("size", 19, 8)?;
    let level = Level::walled((size, size), 10 * size, move |map| {
        let (left, right, step) = (size / 2 - 2, size / 2 + 2, size / 3);
        map.enclose(area(left, 0, 5, size));
        for y in [step, 2 * step] {
            map.fill(row(0, y, left), Cell::WALL);
            map.fill(row(right, y, size - right), Cell::WALL);
        }
        let inside = |room: i32| area(room % 2 * right, room / 2 * step, left + 1, step + 1).interior();
        let locked = map.rng.between(0, 6);
        let goal = map.rng.position(inside(locked));
        map.put(goal, Cell::GOAL);
        let colors: [Color; 6] = map.rng.pick_several(&Color::ALL)?;
        for (room, color) in (0..).zip(colors) {
            let kind = if room == locked { Kind::LockedDoor } else { Kind::Door };
            map.put(
                at(if room % 2 == 0 { left } else { right }, room / 2 * step + 3),
                Cell::new(kind, color),
            );
        }
        let another = |rng: &mut Sampler| Some(rng.between(0, 6)).filter(|&room| room != locked);
        let with_key = map.rng.until("there is no second room", another)?;
        let (key, lock) = (map.rng.position(inside(with_key)), colors[locked as usize]);
        map.put(key, Cell::new(Kind::Key, lock));
        map.place_agent(area(left, 0, 4, size))?;
        map.say(["get the ", lock.name(), " key from the ", colors[with_key as usize].name(), " room, "]);
        map.say(["unlock the ", lock.name(), " door and go to the goal"]);
        Ok(Task::ReachGoal)
    });
    level.see_through_if_asked(args)
}

/// Locks the right room of two, perhaps with a ball before the door, and puts the key in the left.
pub fn lock_right_room(map: &mut Builder, is_blocked: bool) -> Attempt<Placed> {
    let door = map.add_door(LEFT_ROOM, Direction::East, None, Some(true))?;
    if is_blocked {
        let color = map.rng.color();
        map.put(door.pos - at(1, 0), Cell::new(Kind::Ball, color));
    }
    map.add_key(LEFT_ROOM, door).map(|_| door)
}

fn ask_to_pick_up(map: &mut Builder, wanted: Placed) -> Task {
    map.world.grid.mark(wanted.pos, 1);
    map.say_with("pick up the ", wanted.cell);
    Task::PickUpMarked
}

pub fn unlock(_: &mut Args) -> Result<Level> {
    Level::of_rooms(rooms(6, 2, 1), 8, |map| {
        let door = lock_right_room(map, false)?;
        map.place_agent_in(LEFT_ROOM)?;
        map.say(["open the door"]);
        Ok(Task::Unlock(door.pos))
    })
}

pub fn unlock_pickup<const IS_BLOCKED: bool>(_: &mut Args) -> Result<Level> {
    Level::of_rooms(rooms(6, 2, 1), if IS_BLOCKED { 16 } else { 8 }, |map| {
        let wanted = map.add_object(RIGHT_ROOM, Some(Kind::Box))?;
        lock_right_room(map, IS_BLOCKED)?;
        map.place_agent_in(LEFT_ROOM)?;
        Ok(ask_to_pick_up(map, wanted))
    })
}

/// A corridor with rooms on both sides. The object is locked in on the right, and the key is on the left.
#[derive(Clone, Copy)]
pub struct KeyCorridor {
    pub layout: RoomGrid,
    kind: Option<Kind>,
}

impl KeyCorridor {
    pub fn read(args: &mut Args) -> Result<Self> {
        let kind = |value: &Value| named(value.as_str()?, &Kind::PORTABLE.map(|kind| (kind.name(), kind)));
        let kind =
            if args.value("obj_type").is_none() { Some(Kind::Ball) } else { args.read("obj_type", kind)? };
        let size = room_size(args, 6)?;
        Ok(Self { layout: maze(args, size)?, kind })
    }

    /// Returns the object.
    pub fn build(self, map: &mut Builder) -> Attempt<Placed> {
        let rows = self.layout.rows;
        (1..rows).try_for_each(|y| map.remove_wall(at(1, y), Direction::North))?;
        let locked = at(2, map.rng.between(0, rows));
        let door = map.add_door(locked, Direction::West, None, Some(true))?;
        let wanted = map.add_object(locked, self.kind)?;
        let with_key = at(0, map.rng.between(0, rows));
        map.add_key(with_key, door)?;
        map.place_agent_in(at(1, rows / 2))?;
        map.connect_rooms(&Color::ALL).map(|()| wanted)
    }
}

pub fn key_corridor(args: &mut Args) -> Result<Level> {
    let corridor = KeyCorridor::read(args)?;
    Level::of_rooms(corridor.layout, 30, move |map| {
        corridor.build(map).map(|wanted| ask_to_pick_up(map, wanted))
    })
}

/// What stands between the agent and the blue ball of an obstructed maze.
#[derive(Clone, Copy)]
struct Obstructions {
    is_key_boxed: bool,
    is_door_blocked: bool,
}

impl Obstructions {
    fn read(args: &mut Args) -> Result<Self> {
        Ok(Self {
            is_key_boxed: args.bool("key_in_box", true)?,
            is_door_blocked: args.bool("blocked", true)?,
        })
    }

    /// The blocking ball replaces whatever is there, even a key.
    fn lock(self, map: &mut Builder, room: Pos, side: Direction, color: Color) -> Attempt {
        let door = map.add_door(room, side, Some(color), Some(true))?;
        if self.is_door_blocked {
            map.put(door.pos - side.offset(), Cell::new(Kind::Ball, Color::Green));
        }
        Ok(())
    }

    fn add_key(self, map: &mut Builder, room: Pos, color: Color) -> Attempt {
        let key = Cell::new(Kind::Key, color);
        map.place_in(room, if self.is_key_boxed { Object::boxed(Color::Grey, key) } else { key.into() })
            .map(drop)
    }
}

fn ask_for_blue_ball(map: &mut Builder, ball_room: Pos, agent_room: Pos) -> Attempt<Task> {
    let ball = map.place_in(ball_room, Cell::new(Kind::Ball, Color::Blue))?;
    map.place_agent_in(agent_room).map(|()| ask_to_pick_up(map, ball))
}

pub fn obstructed_door(args: &mut Args) -> Result<Level> {
    let obstructions = Obstructions::read(args)?;
    Level::of_rooms(rooms(6, 2, 1), 8, move |map| {
        let [color, ..]: [Color; 6] = map.rng.pick_several(&Color::ALL)?;
        obstructions.lock(map, LEFT_ROOM, Direction::East, color)?;
        obstructions.add_key(map, LEFT_ROOM, color)?;
        ask_for_blue_ball(map, RIGHT_ROOM, LEFT_ROOM)
    })
}

/// From v1 on, both doors of a room are blocked before any of its keys is placed, so that no key is lost.
pub fn obstructed_maze<const KEYS_COME_LAST: bool>(args: &mut Args) -> Result<Level> {
    let (obstructions, quarters) =
        (Obstructions::read(args)?, args.count("num_quarters", 4, 1)?.min(4) as usize);
    let agent_room = args.position("agent_room", None)?.unwrap_or(MIDDLE_ROOM);
    Level::of_rooms(rooms(6, 3, 3), 4 * args.count("num_rooms_visited", 25, 1)? as u64, move |map| {
        let colors: [Color; 6] = map.rng.pick_several(&Color::ALL)?;
        for &side in &Direction::ALL[..quarters] {
            let room = MIDDLE_ROOM + side.offset();
            let color = |turn: i32| colors[(side as i32 + turn).rem_euclid(6) as usize];
            map.add_door(MIDDLE_ROOM, side, Some(color(0)), Some(false))?;
            for turn in [-1, 1] {
                obstructions.lock(map, room, side.turned(turn), color(turn))?;
                if !KEYS_COME_LAST {
                    obstructions.add_key(map, room, color(turn))?;
                }
            }
            if KEYS_COME_LAST {
                [-1, 1].into_iter().try_for_each(|turn| obstructions.add_key(map, room, color(turn)))?;
            }
        }
        let corner = map.rng.pick(&[at(2, 0), at(2, 2), at(0, 2), at(0, 0)][..quarters])?;
        ask_for_blue_ball(map, corner, agent_room)
    })
}
