//! MiniGrid's levels whose floor plan is itself random.

use envyard_core::{Args, Result};
use smallvec::SmallVec;

use super::{Level, mission_past};
use crate::arguments::LevelArgs;
use crate::build::{Builder, Sampler};
use crate::cell::{Cell, Color, Kind};
use crate::geometry::Direction::{East, North, South, West};
use crate::geometry::{Area, Direction, Pos, area, at, column};
use crate::task::Task;

pub fn maze(args: &mut Args) -> Result<Level> {
    let (size, obstacle) = (args.odd_side("size", 9, 5)?, args.obstacle()?);
    Ok(Level::walled((size, size), 4 * size * size, move |map| {
        map.fill(map.area().interior(), obstacle);
        carve(map);
        let floor_at = |x| -> SmallVec<[Pos; 16]> {
            column(x, 1, size - 2).positions().filter(|&pos| map.world.grid.get(pos) == Cell::EMPTY).collect()
        };
        let (starts, mut goals) = (floor_at(1), floor_at(size - 2));
        goals.reverse();
        let (start, goal) = (map.rng.pick(&starts)?, map.rng.pick(&goals)?);
        map.put_agent(start, East);
        map.put(goal, Cell::GOAL);
        map.say(mission_past(obstacle));
        Ok(Task::ReachGoal)
    }))
}

/// Prim's algorithm: a random cell of the frontier becomes floor if it joins just one cell of floor.
fn carve(map: &mut Builder) {
    let (inside, size) = (map.area().interior(), map.area().width);
    let mut frontier = SmallVec::<[Pos; 128]>::new();
    let mut is_listed = SmallVec::<[bool; 256]>::from_elem(false, (size * size) as usize);
    let index = |pos: Pos| (pos.y * size + pos.x) as usize;
    let (mut pos, mut onward): (_, &[Direction]) = (map.rng.position(inside), &[West, North, South, East]);
    loop {
        map.put(pos, Cell::EMPTY);
        for next in onward.iter().map(|side| pos + side.offset()).filter(|&next| inside.contains(next)) {
            if !std::mem::replace(&mut is_listed[index(next)], true) {
                frontier.push(next);
            }
        }
        onward = loop {
            if frontier.is_empty() {
                return;
            }
            pos = frontier.remove(map.rng.index(frontier.len()));
            is_listed[index(pos)] = false;
            // The order of the other three sides is the reference's.
            match pos.neighbors().map(|next| map.world.grid.get_near(next) == Cell::EMPTY) {
                [true, false, false, false] => break &[North, South, West],
                [false, true, false, false] => break &[North, West, East],
                [false, false, true, false] => break &[East, South, North],
                [false, false, false, true] => break &[South, West, East],
                _ => {}
            }
        };
    }
}

#[derive(Clone, Copy)]
struct Room {
    walls: Area,
    door: Pos,
    /// The side that the door is on.
    entrance: Direction,
}

type Chain = SmallVec<[Room; 8]>;

const NO_SPACE: &str = "the rooms do not fit in the grid";

/// A chain of rooms, with the agent in the first and the goal in the last.
pub fn multi_room(args: &mut Args) -> Result<Level> {
    let fewest = args.count("minNumRooms", 1, 1)?;
    let (most, largest) = (args.count("maxNumRooms", fewest, fewest)?, args.side("maxRoomSize", 10, 4)?);
    let size = (args.side("width", 25, 3)?, args.side("height", 25, 3)?);
    let level = Level::new(size, 20 * most, move |map| {
        let (count, grid) = (map.rng.between(fewest, most + 1) as usize, map.area());
        let chain = map.rng.until(NO_SPACE, |rng| lay_out(rng, grid, count, largest))?;
        let mut colors = SmallVec::from_buf(Color::ALL);
        map.enclose(chain[0].walls);
        for room in &chain[1..] {
            let color = map.rng.pick(&colors)?;
            colors = Color::ALL.into_iter().filter(|&other| other != color).collect();
            map.enclose(room.walls);
            map.put(room.door, Cell::new(Kind::Door, color));
        }
        map.place_agent(chain[0].walls)?;
        map.place(chain[count - 1].walls, Cell::GOAL)?;
        map.say(["traverse the rooms to get to the goal"]);
        Ok(Task::ReachGoal)
    });
    level.see_through_if_asked(args)
}

/// One try at a whole chain.
fn lay_out(rng: &mut Sampler, grid: Area, count: usize, largest: i32) -> Option<Chain> {
    let draw_size = |rng: &mut Sampler| (rng.between(4, largest + 1), rng.between(4, largest + 1));
    // The reference takes the width for both coordinates here, and leaves the last row unused.
    let corner = rng.position(area(0, 0, grid.width - 2, grid.width - 2));
    let is_inside = |walls: Area| {
        walls.x.min(walls.y) >= 0
            && walls.x + walls.width <= grid.width
            && walls.y + walls.height < grid.height
    };
    let (width, height) = draw_size(rng);
    let first = Some(area(corner.x, corner.y, width, height)).filter(|&walls| is_inside(walls))?;
    let mut chain = Chain::from_elem(Room { walls: first, door: corner, entrance: West }, 1);
    while chain.len() < count {
        rng.spend(chain.len() as i64, NO_SPACE).ok()?;
        let (last, earlier) = chain.split_last()?;
        let next = (0..8).find_map(|_| {
            let other = rng.index(3);
            let exit = Direction::ALL[other + usize::from(other >= last.entrance as usize)];
            let (door, (width, height)) = (rng.position(last.walls.wall(exit)), draw_size(rng));
            let corner = match exit {
                East => at(door.x, rng.between(door.y - height + 2, door.y)),
                West => at(door.x - width + 1, rng.between(door.y - height + 2, door.y)),
                South => at(rng.between(door.x - width + 2, door.x), door.y),
                North => at(rng.between(door.x - width + 2, door.x), door.y - height + 1),
            };
            let walls = area(corner.x, corner.y, width, height);
            let fits = is_inside(walls) && earlier.iter().all(|room| keeps_clear(walls, room.walls));
            fits.then_some(Room { walls, door, entrance: exit.turned(2) })
        })?;
        chain.push(next);
    }
    Some(chain)
}

/// To its east and south, a new room must leave a cell free.
fn keeps_clear(new: Area, old: Area) -> bool {
    (new.x + new.width < old.x)
        | (old.x + old.width <= new.x)
        | (new.y + new.height < old.y)
        | (old.y + old.height <= new.y)
}
