//! A level, its current episode and the way it is observed.

use std::time::Duration;

use envyard_core::{Args, Result, Value, bail};
use serde::{Deserialize, Serialize};

use crate::arguments::step_limit;
use crate::levels::{Level, NewLevel, TimeLimit};
use crate::observe::{Image, Observer, tile_size};
use crate::state::{Frame, State};
use crate::task::Task;
use crate::world::World;

#[derive(Serialize, Deserialize)]
pub struct GridEnv {
    pub state: State,
    #[serde(skip)]
    pub setup: Setup,
}

/// What follows from the arguments alone, and so is in no snapshot.
#[derive(Default)]
pub struct Setup {
    pub level: Level,
    pub observer: Observer,
    pub renders: bool,
}

impl GridEnv {
    pub fn new(args: &mut Args, level: NewLevel) -> Result<Self> {
        let mut level = level(args)?;
        if let Some(steps) = args.read("max_steps", step_limit)? {
            level.time_limit = TimeLimit::Steps(steps);
        }
        if args.value("screen_size").is_some() {
            bail!(
                Unsupported,
                "`screen_size` is the size of minigrid's own window, which needs backend=\"python\""
            );
        }
        let world = World::new(level.width, level.height);
        let (observer, renders) =
            (Observer::read(args, &world)?, args.render_mode(&["rgb_array"])?.is_some());
        let (highlight, agent_pov) = (args.bool("highlight", true)?, args.bool("agent_pov", false)?);
        let state = State {
            world,
            task: Task::ReachGoal,
            mission: String::with_capacity(128),
            max_steps: if let TimeLimit::Steps(steps) = level.time_limit { steps } else { 0 },
            see_through_walls: level.see_through_walls,
            frame: Frame { tile_size: tile_size(args, 32)?, highlight, agent_pov },
        };
        Ok(Self { state, setup: Setup { level, observer, renders } })
    }

    /// Mostly that of writing the observation.
    pub fn step_cost(&self) -> Duration {
        Duration::from_nanos(30 + self.setup.observer.cost_in_nanos(&self.state.world))
    }

    pub fn draw(&self, frame: Frame, view_size: i32) -> Result<Value> {
        Image::Pixels(frame, view_size).to_array(&self.state).map(Value::from)
    }
}
