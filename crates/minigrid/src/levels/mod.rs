//! The levels. Each reads its arguments, and says how to generate an episode.
//!
//! The order of their random draws decides which level a seed gives, so it is the reference's throughout.

pub mod babyai;
pub mod doors;
pub mod mazes;
pub mod navigation;
pub mod objects;

use envyard_core::{Args, Result, bail};

use crate::arguments::LevelArgs;
use crate::build::{Attempt, Builder, MAX_FILLED_SIDE, RoomGrid, Stop};
use crate::cell::Cell;
use crate::geometry::at;
use crate::task::Task;
use crate::verifier::Verifier;

/// Makes a level from its arguments.
pub type NewLevel = fn(&mut Args) -> Result<Level>;

#[derive(Clone, Copy)]
pub enum TimeLimit {
    Steps(u64),
    /// So many steps for each walk that the episode's instruction asks for.
    PerWalk(u64),
}

pub struct Level {
    pub width: i32,
    pub height: i32,
    pub time_limit: TimeLimit,
    pub see_through_walls: bool,
    /// The number of actions, counted from the first.
    pub actions: i64,
    pub generate: Box<Generate>,
}

type Generate = dyn Fn(&mut Builder) -> Attempt<Task> + Send;

/// Stands in while an env is read from a snapshot, which holds no level.
impl Default for Level {
    fn default() -> Self {
        Self::new((0, 0), 0, |_| Err(Stop::Impossible("there is no level")))
    }
}

impl Level {
    /// A level that starts from an empty grid.
    fn new(
        (width, height): (i32, i32),
        max_steps: i32,
        generate: impl Fn(&mut Builder) -> Attempt<Task> + Send + 'static,
    ) -> Self {
        let time_limit = TimeLimit::Steps(max_steps as u64);
        Self { width, height, time_limit, see_through_walls: false, actions: 7, generate: Box::new(generate) }
    }

    /// A level that starts from a grid with walls around it.
    fn walled(
        size: (i32, i32),
        max_steps: i32,
        generate: impl Fn(&mut Builder) -> Attempt<Task> + Send + 'static,
    ) -> Self {
        Self::new(size, max_steps, move |map| {
            map.enclose(map.area());
            generate(map)
        })
    }

    /// A level that starts from closed rooms. Its time limit is a multiple of one room's cells.
    fn of_rooms(
        layout: RoomGrid,
        limit: u64,
        generate: impl Fn(&mut Builder) -> Attempt<Task> + Send + 'static,
    ) -> Result<Self> {
        let size = (layout.width(), layout.height());
        if size.0.max(size.1) > MAX_FILLED_SIDE {
            bail!(
                Unsupported,
                "rooms of {size:?} cells in all are over the native limit of {MAX_FILLED_SIDE}"
            );
        }
        let level = Self::new(size, 0, move |map| {
            map.divide(layout);
            generate(map)
        });
        Ok(Self { time_limit: TimeLimit::Steps(limit * layout.room_size.pow(2) as u64), ..level })
    }

    /// A BabyAI level, which starts again whenever an attempt is rejected. Without a `limit`, its time limit is the
    /// cells of all rooms for each walk.
    fn instructed(
        layout: RoomGrid,
        limit: Option<u64>,
        generate: impl Fn(&mut Builder) -> Attempt<Verifier> + Send + 'static,
    ) -> Result<Self> {
        let needs_done = std::env::var_os("BABYAI_DONE_ACTIONS").is_some_and(|setting| !setting.is_empty());
        let level = Self::of_rooms(layout, limit.unwrap_or(0), move |map| {
            loop {
                match generate(map) {
                    Ok(verifier) => return Ok(Task::Follow(verifier.needing_done(needs_done))),
                    Err(Stop::Rejected(problem)) => map.start_again(problem)?,
                    Err(impossible) => return Err(impossible),
                }
            }
        })?;
        let per_walk = TimeLimit::PerWalk((layout.room_size.pow(2) * layout.columns * layout.rows) as u64);
        Ok(Self { time_limit: if limit.is_some() { level.time_limit } else { per_walk }, ..level })
    }

    fn see_through(self) -> Self {
        Self { see_through_walls: true, ..self }
    }

    /// For the levels that leave `see_through_walls` to the user.
    fn see_through_if_asked(self, args: &mut Args) -> Result<Self> {
        Ok(Self { see_through_walls: args.bool("see_through_walls", false)?, ..self })
    }
}

fn rooms(room_size: i32, columns: i32, rows: i32) -> RoomGrid {
    RoomGrid { room_size, columns, rows }
}

fn room_size(args: &mut Args, default: i32) -> Result<i32> {
    args.side("room_size", default, 3)
}

/// Three by three rooms, unless the arguments give other numbers.
fn maze(args: &mut Args, room_size: i32) -> Result<RoomGrid> {
    Ok(rooms(room_size, args.side("num_cols", 3, 1)?, args.side("num_rows", 3, 1)?))
}

/// The same, with rooms of eight cells unless the arguments give another size.
fn any_maze(args: &mut Args) -> Result<RoomGrid> {
    let size = room_size(args, 8)?;
    maze(args, size)
}

fn put_goal_in_far_corner(map: &mut Builder) {
    map.put(at(map.area().width - 2, map.area().height - 2), Cell::GOAL);
}

/// The mission of the levels with a way through lava or walls.
fn mission_past(obstacle: Cell) -> [&'static str; 2] {
    [
        if obstacle == Cell::LAVA { "avoid the lava" } else { "find the opening" },
        " and get to the green goal square",
    ]
}
