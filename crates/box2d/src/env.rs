//! What both envs share: a task acts on a world, the worlds step side by side, and the task judges the result.

use envyard_core::{
    Access, Action, Advanced, Args, Arguments, Batch, Command, Context, Dict, Env, Generator, Observation,
    Result, Space, Transition, Value,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::STEPS_PER_SECOND;
use crate::engine::{Figure, World, allowed_level, step_worlds};

const RENDER_MODES: &[&str] = if cfg!(feature = "draw") { &["rgb_array"] } else { &[] };

/// So many envs step together. More give the solver more like worlds to put side by side, but leave the cache.
pub const GROUP: usize = 256;

/// The rules of an env.
pub trait Task: Figure + Picture + Serialize + DeserializeOwned + Send {
    /// The most edges and blocks that its terrain has.
    const TERRAIN_SIZE: [usize; 2];

    /// `is_variant` is the default of the argument that has an id of its own.
    fn new(args: &mut Args, is_variant: bool) -> Result<Self>;

    /// Logs, once for a whole pool, what is allowed but unwise.
    fn warn_about(_arguments: &Arguments) {}

    fn spaces(&self) -> (Space, Space);

    /// Builds an episode's world, and does what an idle action would. A reset ends with a step of that world.
    fn start(&mut self, world: &mut World<Self>, rng: &mut Generator) -> Result<()>;

    /// All that comes before the world's step.
    fn act(&mut self, world: &mut World<Self>, action: Action, rng: &mut Generator) -> Result<()>;

    /// All that comes after it.
    fn judge(&mut self, world: &World<Self>) -> Transition;

    fn observe(&self, world: &World<Self>, out: &mut Observation) -> Result<()>;

    fn attribute(&mut self, world: &World<Self>, name: &str, access: Access) -> Result<Value>;
}

/// How a task looks.
pub trait Picture: Sized {
    #[cfg(feature = "draw")]
    fn draw(&self, world: &World<Self>) -> envyard_canvas::Canvas;
}

#[cfg(not(feature = "draw"))]
impl<T> Picture for T {}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Task")]
pub struct PhysicsEnv<T> {
    task: T,
    world: World<T>,
    #[serde(skip)]
    draws: bool,
}

impl<T: Task> PhysicsEnv<T> {
    pub fn new(args: &mut Args, is_variant: bool) -> Result<Self> {
        let draws = args.render_mode(RENDER_MODES)?.is_some();
        let mut world = World::default();
        world.terrain.reserve(T::TERRAIN_SIZE);
        Ok(Self { task: T::new(args, is_variant)?, world, draws })
    }

    fn finish_alone(&mut self) -> Transition {
        step_worlds(allowed_level(), &mut [&mut self.world]);
        self.task.judge(&self.world)
    }

    /// Carries out the commands of at most [`GROUP`] envs, which start at index `first` of the batch.
    fn advance_group(envs: &mut [Self], first: usize, batch: &mut Batch) -> Result<()> {
        let commands = batch.commands();
        let mut worlds = SmallVec::<[_; GROUP]>::new();
        for (index, Self { task, world, .. }) in (first..).zip(&mut *envs) {
            match commands[index] {
                Command::Hold => continue,
                Command::Step => task.act(world, batch.action(index), batch.context(index).rng)?,
                Command::Reset | Command::NextEpisode => task.start(world, batch.context(index).rng)?,
            }
            worlds.push(world);
        }
        step_worlds(allowed_level(), &mut worlds);
        drop(worlds);
        for (index, env) in (first..).zip(envs).filter(|&(index, _)| commands[index] != Command::Hold) {
            let transition = env.task.judge(&env.world);
            if commands[index] == Command::Step {
                batch.record(index, transition)?;
            }
        }
        Ok(())
    }
}

impl<T: Task> Env for PhysicsEnv<T> {
    const NEEDS_FINITE_ACTIONS: bool = true;

    fn spaces(&self) -> (Space, Space) {
        self.task.spaces()
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        self.task.start(&mut self.world, context.rng)?;
        self.finish_alone();
        Ok(())
    }

    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        self.task.act(&mut self.world, action, context.rng)?;
        Ok(self.finish_alone())
    }

    fn advance_together(envs: &mut [Self], batch: &mut Batch) -> Result<Advanced> {
        for (group, envs) in envs.chunks_mut(GROUP).enumerate() {
            Self::advance_group(envs, group * GROUP, batch)?;
        }
        Ok(Advanced::All)
    }

    #[inline]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        self.task.observe(&self.world, out)
    }

    fn metadata(&self) -> Dict {
        Dict::new().with("render_modes", RENDER_MODES.to_vec()).with("render_fps", STEPS_PER_SECOND as i64)
    }

    #[cfg(feature = "draw")]
    fn render(&self) -> Result<Value> {
        Ok(self.draws.then(|| self.task.draw(&self.world)).into())
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        self.task.attribute(&self.world, name, access)
    }

    fn restore(&mut self, mut saved: Self) -> Result<()> {
        saved.world.check_and_prepare()?;
        saved.world.terrain.reserve(T::TERRAIN_SIZE);
        *self = Self { draws: self.draws, ..saved };
        Ok(())
    }
}
