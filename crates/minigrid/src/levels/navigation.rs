//! MiniGrid's levels of open ground, in which the agent walks to a goal.

use envyard_core::{Args, Result};
use smallvec::SmallVec;

use super::{Level, mission_past, put_goal_in_far_corner};
use crate::arguments::{LevelArgs, direction};
use crate::build::{Attempt, Builder};
use crate::cell::{Cell, Color, Kind};
use crate::geometry::{Direction, Pos, area, at, column, row};
use crate::task::Task;

const GET_TO_GOAL: [&str; 1] = ["get to the green goal square"];

/// Where the arguments have the agent start: at a position, or else anywhere.
#[derive(Clone, Copy)]
struct Start(Option<Pos>, Direction);

impl Start {
    fn read(args: &mut Args) -> Result<Self> {
        let pos = args.position("agent_start_pos", Some(at(1, 1)))?;
        Ok(Self(pos, args.read("agent_start_dir", direction)?.unwrap_or_default()))
    }

    fn place_agent(self, map: &mut Builder) -> Attempt {
        let Some(pos) = self.0 else { return map.place_agent(map.area()) };
        map.put_agent(pos, self.1);
        Ok(())
    }
}

pub fn empty(args: &mut Args) -> Result<Level> {
    let (size, start) = (args.side("size", 8, 3)?, Start::read(args)?);
    let level = Level::walled((size, size), 4 * size * size, move |map| {
        put_goal_in_far_corner(map);
        start.place_agent(map)?;
        map.say(GET_TO_GOAL);
        Ok(Task::ReachGoal)
    });
    Ok(level.see_through())
}

pub fn dynamic_obstacles(args: &mut Args) -> Result<Level> {
    let (size, start) = (args.side("size", 8, 3)?, Start::read(args)?);
    let wanted = args.float("n_obstacles", 4.0)?;
    let obstacles = if wanted <= f64::from(size) / 2.0 + 1.0 { wanted as i32 } else { size / 2 };
    let level = Level::walled((size, size), 4 * size * size, move |map| {
        put_goal_in_far_corner(map);
        start.place_agent(map)?;
        for _ in 0..obstacles {
            let pos = map.rng.free_cell(map.world, map.area(), Some(100), |_| true)?;
            map.put(pos, Cell::new(Kind::Ball, Color::Blue));
            map.world.obstacles.push(pos);
        }
        map.say(GET_TO_GOAL);
        Ok(Task::AvoidObstacles)
    });
    Ok(Level { actions: 3, ..level.see_through() })
}

pub fn dist_shift(args: &mut Args) -> Result<Level> {
    let (width, height) = (args.side("width", 9, 3)?, args.side("height", 7, 3)?);
    let (start, second_strip) = (Start::read(args)?, args.side("strip2_row", 2, 0)?);
    let level = Level::walled((width, height), 4 * width * height, move |map| {
        map.put(at(width - 2, 1), Cell::GOAL);
        map.fill(row(3, 1, width - 6), Cell::LAVA);
        map.fill(row(3, second_strip, width - 6), Cell::LAVA);
        start.place_agent(map)?;
        map.say(GET_TO_GOAL);
        Ok(Task::ReachGoal)
    });
    Ok(level.see_through())
}

pub fn lava_gap(args: &mut Args) -> Result<Level> {
    let (size, obstacle) = (args.side("size", 5, 5)?, args.obstacle()?);
    Ok(Level::walled((size, size), 4 * size * size, move |map| {
        put_goal_in_far_corner(map);
        map.put_agent(at(1, 1), Direction::East);
        let gap = map.rng.position(area(2, 1, size - 4, size - 2));
        map.fill(column(gap.x, 1, size - 2), obstacle);
        map.put(gap, Cell::EMPTY);
        map.say(mission_past(obstacle));
        Ok(Task::ReachGoal)
    }))
}

pub fn crossing(args: &mut Args) -> Result<Level> {
    let (size, obstacle) = (args.odd_side("size", 9, 3)?, args.obstacle()?);
    let crossings = args.count("num_crossings", 1, 0)? as usize;
    Ok(Level::walled((size, size), 4 * size * size, move |map| {
        put_goal_in_far_corner(map);
        map.put_agent(at(1, 1), Direction::East);
        // A barrier is the direction in which the agent crosses it, and its coordinate along that.
        let places = |across| (2..size - 2).step_by(2).map(move |place| (across, place));
        let mut barriers: SmallVec<[_; 16]> =
            places(Direction::East).chain(places(Direction::South)).collect();
        map.rng.generator.shuffle(&mut barriers);
        barriers.truncate(crossings);
        barriers.sort_unstable_by_key(|&(across, place)| (across as u8, place));
        for &(across, place) in &barriers {
            let is_column = across == Direction::East;
            map.fill(if is_column { column(place, 1, size - 2) } else { row(1, place, size - 2) }, obstacle);
        }
        let mut path: SmallVec<[_; 16]> = barriers.iter().map(|&(across, _)| across).collect();
        map.rng.generator.shuffle(&mut path);
        let mut corner = at(0, 0);
        for heading in path {
            let next = |across| {
                let ahead =
                    barriers.iter().find(|barrier| barrier.0 == across && barrier.1 > corner.along(across));
                ahead.map_or(size - 1, |barrier| barrier.1)
            };
            let far = at(next(Direction::East), next(Direction::South));
            let field = area(corner.x, corner.y, far.x - corner.x + 1, far.y - corner.y + 1);
            let opening = map.rng.position(field.wall(heading));
            map.put(opening, Cell::EMPTY);
            corner = if heading == Direction::East { at(far.x, corner.y) } else { at(corner.x, far.y) };
        }
        map.say(mission_past(obstacle));
        Ok(Task::ReachGoal)
    }))
}

pub fn four_rooms(args: &mut Args) -> Result<Level> {
    let (agent, goal) = (args.position("agent_pos", None)?, args.position("goal_pos", None)?);
    let level = Level::walled((19, 19), 100, move |map| {
        partition(map, 2, 0, |_| Cell::EMPTY);
        if let Some(pos) = agent {
            map.put(pos, Cell::EMPTY);
            let direction = map.rng.direction();
            map.put_agent(pos, direction);
        } else {
            map.place_agent(map.area())?;
        }
        match goal {
            Some(pos) => map.put(pos, Cell::GOAL),
            None => map.place(map.area(), Cell::GOAL)?,
        }
        map.say(["reach the goal"]);
        Ok(Task::ReachGoal)
    });
    level.see_through_if_asked(args)
}

/// Has no goal and no mission.
pub fn playground(args: &mut Args) -> Result<Level> {
    let level = Level::walled((19, 19), 100, |map| {
        partition(map, 3, 1, |map| Cell::new(Kind::Door, map.rng.color()));
        map.place_agent(map.area())?;
        for _ in 0..12 {
            let object = Cell::new(map.rng.one_of(Kind::PORTABLE), map.rng.color());
            map.place(map.area(), object)?;
        }
        Ok(Task::ReachGoal)
    });
    level.see_through_if_asked(args)
}

/// Divides a square grid into `count` by `count` rooms. Each inner wall has an opening, but not in its `last` cells.
fn partition(map: &mut Builder, count: i32, last: i32, opening: fn(&mut Builder) -> Cell) {
    let step = map.area().width / count;
    for (x, y) in (0..count).flat_map(|y| (0..count).map(move |x| (x, y))) {
        let room = area(x * step, y * step, step + 1, step + 1);
        let east =
            (x + 1 < count).then_some((Direction::East, column(room.x + step, room.y + 1, step - 1 - last)));
        let south =
            (y + 1 < count).then_some((Direction::South, row(room.x + 1, room.y + step, step - 1 - last)));
        for (side, places) in east.into_iter().chain(south) {
            map.fill(room.side(side), Cell::WALL);
            let (pos, cell) = (map.rng.position(places), opening(map));
            map.put(pos, cell);
        }
    }
}
