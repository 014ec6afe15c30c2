//! A level, its current episode and the way it is observed, as an [`Env`].

use std::time::Duration;

use envyard_core::{
    Access, Action, Args, Context, Dict, Env, Observation, Result, Space, Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

use crate::arguments::step_limit;
use crate::build::{Builder, Stop};
use crate::levels::{Level, NewLevel, TimeLimit};
use crate::observe::{Image, MAX_TILE_SIZE, Observer, tile_size};
use crate::state::{Frame, State};
use crate::task::Task;
use crate::world::{self, Ending, World};

#[derive(Serialize, Deserialize)]
pub struct GridEnv {
    pub state: State,
    #[serde(skip)]
    pub setup: Setup,
}

/// What follows from the arguments alone, and so is in no snapshot.
#[derive(Default)]
pub struct Setup {
    level: Level,
    pub observer: Observer,
    renders: bool,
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

impl Env for GridEnv {
    fn spaces(&self) -> (Space, Space) {
        (self.setup.observer.space(&self.state.world), Space::discrete(self.setup.level.actions))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let (state, level) = (&mut self.state, &self.setup.level);
        let mut map = Builder::new(&mut state.world, &mut state.mission, context.rng);
        state.task = match (level.generate)(&mut map).and_then(|task| map.finish().map(|()| task)) {
            Ok(task) => task,
            Err(Stop::Rejected(problem) | Stop::Impossible(problem)) => {
                bail!(InvalidArgument, "no level could be generated with these arguments: {problem}")
            }
        };
        if let (TimeLimit::PerWalk(steps), Task::Follow(verifier)) = (level.time_limit, &state.task) {
            state.max_steps = steps * verifier.walks();
        }
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        let State { world, task, max_steps, .. } = &mut self.state;
        let ending = task.step(world, world::Action::ALL[action.discrete()? as usize], context.rng);
        let reward = match ending {
            Some(Ending::Success) => 1.0 - 0.9 * (world.steps as f64 / *max_steps as f64),
            Some(Ending::Collision) => -1.0,
            Some(Ending::Failure) | None => 0.0,
        };
        Ok(Transition { reward, terminated: ending.is_some(), truncated: world.steps >= *max_steps })
    }

    #[inline]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        self.setup.observer.write(&self.state, out)
    }

    fn metadata(&self) -> Dict {
        Dict::new().with("render_modes", vec!["rgb_array"]).with("render_fps", 10)
    }

    fn render(&self) -> Result<Value> {
        if self.setup.renders {
            self.draw(self.state.frame, self.setup.observer.view_size)
        } else {
            Ok(Value::None)
        }
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        crate::attributes::access(self, name, access)
    }

    fn restore(&mut self, Self { state: saved, .. }: Self) -> Result<()> {
        let fits = saved.world.grid.area() == self.state.world.grid.area()
            && saved.world.is_valid()
            && (1..=MAX_TILE_SIZE).contains(&saved.frame.tile_size);
        if !fits {
            bail!(Snapshot, "the saved state is damaged, or of a grid of another size");
        }
        self.state = saved;
        Ok(())
    }
}
