//! `Flatland-v0`: a generator, rewards and an observer, put together as a multi-agent env.

mod arguments;
mod memory;
mod reset;
mod scenarios;
mod settings;
mod views;

use std::sync::Arc;

use envyard_core::{
    Access, Context, Dict, Error, ErrorKind, MultiAgentEnv, Observation, Result, Space, Transition, Turn,
    Value, bail,
};
use serde::{Deserialize, Serialize};

pub use self::arguments::blueprint;
use self::memory::Memory;
use self::settings::Written;
use crate::{
    Action, Dimensions, Generator, Observer, Part, Penalties, Procedural, RandomState, Rewards, Traction,
    TrainState, TreeFormat, TreeObserver, TreeOptions, World, score,
};

const RENDER_MODES: &[&str] = if cfg!(feature = "draw") { &["rgb_array"] } else { &[] };

/// The most values in one world's observation: 4 GiB.
const MAX_OBSERVATION_SIZE: usize = 1 << 30;

/// The Flatland env. Agents are the trains' handles. A train is terminated when it arrives, or else at the
/// step limit, whose penalty charges for the rest of its journey.
///
/// ```
/// use envyard_flatland::{Flatland, GlobalObserver, Penalties};
///
/// let env = Flatland::default().with_rewards(Penalties::ECML_2026).with_observer(GlobalObserver::default())?;
/// # Ok::<(), envyard_core::Error>(())
/// ```
#[derive(Default, Serialize, Deserialize)]
pub struct Flatland {
    #[serde(skip)]
    setup: Setup,
    episode: Option<Episode>,
    #[serde(default)]
    written: Written,
    /// The fingerprint of the scenario, by which a snapshot knows it.
    #[serde(default)]
    scenario: Option<String>,
}

/// What an env is made of, and its scratch space.
struct Setup {
    generator: Arc<dyn Generator>,
    rewards: Arc<dyn Rewards>,
    observer: Box<dyn Observer>,
    traction: Traction,
    max_steps: Option<u32>,
    /// Whether another world of the pool starts from the scenario's random numbers, so that this one must not.
    is_repeat: bool,
    step_memory: Option<usize>,
    parts: Vec<Part>,
    /// Whether the observer has seen the world since it last changed.
    is_prepared: bool,
    actions: Vec<Action>,
    earned: Vec<f64>,
    #[cfg(feature = "draw")]
    painter: Option<std::cell::RefCell<crate::draw::Painter>>,
}

#[derive(Serialize, Deserialize)]
struct Episode {
    world: World,
    returns: Vec<f64>,
    memory: Option<Memory>,
    /// The stream from which the rails were drawn, unless they come from a file.
    #[serde(default)]
    rails_rng: Option<RandomState>,
}

impl Setup {
    fn new(generator: Arc<dyn Generator>) -> Self {
        let observer = TreeObserver::new(TreeFormat::Normalized, TreeOptions::default());
        let observer = Box::new(observer.expect("the default options are valid"));
        let dimensions = generator.dimensions();
        Self {
            generator,
            rewards: Arc::new(Penalties::default()),
            parts: observer.parts(dimensions),
            observer,
            traction: Traction::default(),
            max_steps: None,
            is_repeat: false,
            step_memory: None,
            is_prepared: false,
            actions: vec![Action::Nothing; dimensions.trains],
            earned: vec![0.0; dimensions.trains],
            #[cfg(feature = "draw")]
            painter: None,
        }
    }

    fn prepared_observer(&mut self, world: &World) -> &mut dyn Observer {
        if !std::mem::replace(&mut self.is_prepared, true) {
            self.observer.prepare(world);
        }
        &mut *self.observer
    }

    fn start(&mut self, world: &World) -> Result<()> {
        let (promised, made) = (self.generator.dimensions(), Dimensions::of(world.scene()));
        if promised != made {
            bail!(MalformedResult, "expected a world of {promised:?}, got one of {made:?}");
        }
        self.observer.start(world);
        #[cfg(feature = "draw")]
        self.painter.iter_mut().for_each(|painter| painter.get_mut().start());
        self.is_prepared = false;
        Ok(())
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self::new(Arc::new(Procedural::default()))
    }
}

impl Flatland {
    /// An env on the episodes of `generator`, with the default rewards and the normalised tree of depth 2.
    pub fn new(generator: Arc<dyn Generator>) -> Self {
        let scenario = generator.scenario().map(|scenario| scenario.fingerprint().to_owned());
        Self { setup: Setup::new(generator), episode: None, written: Written::default(), scenario }
    }

    /// Replaces the rewards.
    pub fn with_rewards(mut self, rewards: impl Rewards + 'static) -> Self {
        self.setup.rewards = Arc::new(rewards);
        self
    }

    /// Replaces the observation.
    pub fn with_observer(mut self, observer: impl Observer + 'static) -> Result<Self> {
        observer.check(self.setup.generator.dimensions())?;
        self.setup.parts = observer.parts(self.setup.generator.dimensions());
        self.setup.observer = Box::new(observer);
        self.checked()
    }

    /// Shows each train its last `steps` observations along a new first axis, newest first.
    pub fn with_step_memory(mut self, steps: usize) -> Result<Self> {
        if steps == 0 {
            bail!(InvalidArgument, "step_memory must be at least 1");
        }
        self.setup.step_memory = Some(steps);
        self.checked()
    }

    /// Sets how quickly trains speed up and brake.
    pub fn with_traction(mut self, traction: Traction) -> Result<Self> {
        traction.check()?;
        self.setup.traction = traction;
        Ok(self)
    }

    /// Replaces the step limit of every scene, for the penalties and the score too.
    pub fn with_max_steps(mut self, steps: u32) -> Result<Self> {
        crate::scene::check_step_limit(steps)?;
        self.setup.max_steps = Some(steps);
        Ok(self)
    }

    /// Has `render` draw the world.
    #[cfg(feature = "draw")]
    pub fn with_drawing(mut self, drawing: crate::Drawing) -> Result<Self> {
        self.setup.painter =
            Some(crate::draw::Painter::new(drawing, self.setup.generator.dimensions())?.into());
        Ok(self)
    }

    fn checked(self) -> Result<Self> {
        let Setup { parts, step_memory, actions, .. } = &self.setup;
        let per_train = parts.iter().map(Part::size).sum::<usize>().saturating_mul(step_memory.unwrap_or(1));
        if per_train.saturating_mul(actions.len()) > MAX_OBSERVATION_SIZE {
            let trains = actions.len();
            bail!(
                InvalidArgument,
                "observations of {per_train} values for {trains} trains exceed 4 GiB a world"
            );
        }
        Ok(self)
    }

    /// The episode under way, once the env has been reset.
    pub fn world(&self) -> Option<&World> {
        self.episode.as_ref().map(|episode| &episode.world)
    }

    fn traction(&self) -> Traction {
        self.written.traction.unwrap_or(self.setup.traction)
    }

    /// The limit that replaces the scenes' own, if any.
    fn max_steps(&self) -> Option<u32> {
        self.written.max_steps.or(self.setup.max_steps)
    }

    /// Refuses a state that this env could not have been in.
    fn check_saved(&self, saved: &Self) -> Result<()> {
        saved.written.check()?;
        let scene = saved.world().map(World::scene);
        // Snapshots of envyard 0.1.0 have no fingerprint, and are known by their scene alone.
        let played = self.setup.generator.scenario().zip(scene);
        let has_our_limit =
            || played.is_none_or(|(ours, scene)| ours.scene().max_steps() == scene.max_steps());
        let is_ours =
            if saved.scenario.is_some() { saved.scenario == self.scenario } else { has_our_limit() }
                && played.is_none_or(|(ours, scene)| ours.is_played_on(scene));
        if !is_ours {
            bail!(Snapshot, "the snapshot is of another scenario: the contents of the files differ");
        }
        let Some(Episode { world, returns, memory, .. }) = &saved.episode else { return Ok(()) };
        let Setup { step_memory, parts, actions, traction, .. } = &self.setup;
        let memory_fits = match (memory, *step_memory) {
            (Some(memory), Some(steps)) => memory.fits(steps, parts, actions.len()),
            (memory, steps) => memory.is_none() && steps.is_none(),
        };
        if !memory_fits || returns.len() != actions.len() {
            bail!(Snapshot, "the saved episode has other trains or another step_memory");
        }
        if returns.iter().any(|sum| sum.is_nan()) {
            bail!(Snapshot, "a saved return is not a number");
        }
        if !world.is_over() && world.traction() != saved.written.traction.unwrap_or(*traction) {
            bail!(Snapshot, "the saved episode has another acceleration_delta or braking_delta");
        }
        Ok(())
    }
}

impl Episode {
    fn score(&self) -> f64 {
        score(&self.returns, self.world.scene().max_steps())
    }

    fn remember(&mut self, setup: &mut Setup) {
        if let Some(memory) = &mut self.memory {
            memory.record(&self.world, setup.prepared_observer(&self.world));
        }
    }

    fn write_infos(&self, context: &mut Context) {
        let trains = || self.world.trains().iter();
        context.info_each("action_required", trains().map(|train| train.action_required()));
        context.info_each("malfunction", trains().map(|train| i64::from(train.malfunction())));
        context.info_each("speed", trains().map(|train| train.speed()));
        context.info_each("state", trains().map(|train| train.state() as i64));
        if self.world.is_over() {
            context.info("score", self.score());
        }
    }
}

impl MultiAgentEnv for Flatland {
    fn agents(&self) -> Vec<Value> {
        (0..self.setup.actions.len() as i64).map(Value::Int).collect()
    }

    fn spaces(&self) -> (Vec<Space>, Vec<Space>) {
        let space = |part: &Part| {
            let shape: Vec<usize> =
                self.setup.step_memory.into_iter().chain(part.shape.iter().copied()).collect();
            Space::uniform(&shape, part.low, part.high)
        };
        let observation = match &self.setup.parts[..] {
            [part] => space(part),
            parts => Space::Tuple(parts.iter().map(space).collect()),
        };
        (vec![observation], vec![Space::discrete(Action::ALL.len() as i64)])
    }

    fn reset(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        let (mut world, rails_rng) = self.next_world(context)?;
        self.max_steps().map_or(Ok(()), |steps| world.set_max_steps(steps))?;
        let setup = &mut self.setup;
        setup.start(&world)?;
        for (handle, train) in world.trains().iter().enumerate() {
            if train.state() != TrainState::Done {
                turn.join(handle)?;
            }
        }
        let (parts, returns) = (setup.parts.clone(), vec![0.0; world.trains().len()]);
        let memory =
            setup.step_memory.map(|k| Memory::new(k, &parts, &world, setup.prepared_observer(&world)));
        self.episode.insert(Episode { world, returns, memory, rails_rng }).write_infos(context);
        Ok(())
    }

    fn step(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        let Self { setup, episode: Some(episode), written, .. } = self else { return Err(not_reset()) };
        for (handle, action) in setup.actions.iter_mut().enumerate() {
            let number = if turn.is_live(handle) { turn.action(handle)?.discrete()? } else { 0 };
            *action = Action::ALL.get(number as usize).copied().unwrap_or_default();
        }
        let world = &mut episode.world;
        world.step(setup.actions.iter().copied());
        setup.is_prepared = false;
        match &written.penalties {
            Some(penalties) => penalties.assign(world, &mut setup.earned),
            None => setup.rewards.assign(world, &mut setup.earned),
        }
        for (handle, (train, &reward)) in world.trains().iter().zip(&setup.earned).enumerate() {
            if turn.is_live(handle) {
                episode.returns[handle] += reward;
                turn.report(
                    handle,
                    Transition::new(reward, train.state() == TrainState::Done || world.is_over()),
                );
            }
        }
        episode.remember(setup);
        episode.write_infos(context);
        Ok(())
    }

    #[inline]
    fn observe(&mut self, agent: usize, out: &mut Observation) -> Result<()> {
        let Self { setup, episode: Some(Episode { world, memory, .. }), .. } = self else {
            return Err(not_reset());
        };
        for part in 0..setup.parts.len() {
            match memory {
                Some(memory) => memory.write(agent, part, out.next_leaf()?),
                None => setup.prepared_observer(world).write(world, agent, part, out.next_leaf()?),
            }
        }
        Ok(())
    }

    fn idle_action(&self) -> Option<Value> {
        Some(Value::Int(Action::Nothing as i64))
    }

    fn check_options(&self, options: &Dict) -> Result<()> {
        reset::Redraw::from_options(options).map(drop)
    }

    fn metadata(&self) -> Dict {
        Dict::new()
            .with("name", "Flatland-v0")
            .with("render_modes", RENDER_MODES.to_vec())
            .with("render_fps", 10)
    }

    #[cfg(feature = "draw")]
    fn render(&self) -> Result<Value> {
        let (Some(painter), Some(world)) = (&self.setup.painter, self.world()) else {
            return Ok(Value::None);
        };
        Ok(painter.borrow_mut().paint(world)?.into())
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        match (access, self.read_setting(name)) {
            (Access::Set(value), _) => self.write_setting(name, value).map(|()| Value::None),
            (Access::Get, Some(value)) => Ok(value),
            (Access::Call([], named), Some(value)) if named.is_empty() => Ok(value),
            _ => views::read(self.episode.as_ref(), name, access),
        }
    }

    fn restore(&mut self, mut saved: Self) -> Result<()> {
        let refusal = |error: Error| error.with_kind(ErrorKind::Snapshot);
        self.check_saved(&saved).map_err(refusal)?;
        if let Some(Episode { world, .. }) = &mut saved.episode {
            // In a snapshot of envyard 0.1.0, `max_episode_steps` has not reached the scene.
            if let Some(steps) = saved.written.max_steps.or(self.setup.max_steps).filter(|_| !world.is_over())
            {
                world.set_max_steps(steps)?;
            }
            self.setup.start(world).map_err(refusal)?;
        }
        (self.episode, self.written) = (saved.episode, saved.written);
        Ok(())
    }
}

#[cold]
fn not_reset() -> Error {
    Error::new(ErrorKind::InvalidState, "reset the env first")
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::new(ErrorKind::InvalidArgument, error.to_string())
    }
}
