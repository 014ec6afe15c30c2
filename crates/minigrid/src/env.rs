//! Resets, steps and snapshots of a [`GridEnv`].

use envyard_core::{Access, Action, Context, Dict, Env, Observation, Result, Space, Transition, Value, bail};

use crate::build::{Builder, Stop};
use crate::grid_env::GridEnv;
use crate::levels::TimeLimit;
use crate::observe::MAX_TILE_SIZE;
use crate::state::State;
use crate::task::Task;
use crate::world::{self, Ending};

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
