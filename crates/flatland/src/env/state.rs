//! The env's state, how it is built from parts, and which saved states it accepts.

use std::sync::Arc;

use envyard_core::{Dict, Result, bail};
use serde::{Deserialize, Serialize};

use super::episode::Episode;
use super::episode_arguments::Sources;
use super::infos::ExtraInfo;
use super::setup::Setup;
use super::source::Source;
use crate::{Dimensions, Generator, Observer, Part, Penalties, Rewards, Traction, World};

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
    pub(super) setup: Setup,
    pub(super) episode: Option<Episode>,
    #[serde(default)]
    pub(super) written: Written,
    /// The fingerprint of the scenario files, by which a snapshot knows them.
    #[serde(default)]
    pub(super) scenario: Option<String>,
    /// What has been written over the arguments that shape episodes.
    #[serde(default)]
    pub(super) episode_arguments: Dict,
    /// Whether the episode's rails are from before that, so that the next reset cannot keep them.
    #[serde(default)]
    pub(super) has_outdated_rails: bool,
}

impl Flatland {
    /// An env on the episodes of `generator`, with the default rewards and the normalised tree of depth 2.
    pub fn new(generator: Arc<dyn Generator>) -> Self {
        let largest = generator.dimensions();
        Self::on(Arc::default(), Arc::new(Source::of_generator(generator)), largest)
    }

    pub(super) fn on(sources: Arc<Sources>, source: Arc<Source>, largest: Dimensions) -> Self {
        Self {
            scenario: source.fingerprint(),
            setup: Setup::new(sources, source, largest),
            episode: None,
            written: Written::default(),
            episode_arguments: Dict::new(),
            has_outdated_rails: false,
        }
    }

    /// The size of map for which the next observer's spaces are made.
    pub(super) fn with_sizes(mut self, height: usize, width: usize) -> Self {
        self.setup.largest = Dimensions { height, width, ..self.setup.largest };
        self
    }

    /// Has each step play on until some train [has a choice](crate::Choices::has_choice), and sum the rewards.
    pub fn skipping_to_choices(mut self) -> Self {
        self.setup.skips_to_choice = true;
        self.setup.extra_infos.push(ExtraInfo::HasChoice);
        self
    }

    /// Replaces the rewards.
    pub fn with_rewards(mut self, rewards: impl Rewards + 'static) -> Self {
        self.setup.rewards = Arc::new(rewards);
        self
    }

    /// Replaces the observation.
    pub fn with_observer(mut self, observer: impl Observer + 'static) -> Result<Self> {
        self.setup.parts = observer.parts(self.setup.largest);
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
        let size = Dimensions { trains: self.setup.largest.trains, ..self.setup.source.largest() };
        self.setup.renderer = Some(crate::draw::Renderer::new(drawing, size)?.into());
        self.checked()
    }

    fn checked(self) -> Result<Self> {
        let Setup { parts, step_memory, largest: Dimensions { trains, .. }, source, .. } = &self.setup;
        source.sizes().try_for_each(|size| self.setup.check_fit(size))?;
        let per_train = parts.iter().map(Part::size).sum::<usize>().saturating_mul(step_memory.unwrap_or(1));
        if per_train.saturating_mul(*trains) > MAX_OBSERVATION_SIZE {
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

    pub(super) fn traction(&self) -> Traction {
        self.written.traction.unwrap_or(self.setup.traction)
    }

    /// The limit that replaces the scenes' own, if any.
    pub(super) fn max_steps(&self) -> Option<u32> {
        self.written.max_steps.or(self.setup.max_steps)
    }

    /// The source of the episodes under `arguments`, which are written over the env's own.
    pub(super) fn source_under(&self, arguments: &Dict) -> Result<Arc<Source>> {
        let Setup { sources, first_source, .. } = &self.setup;
        if arguments.is_empty() {
            return Ok(first_source.clone());
        }
        let source = sources.make(arguments, Some(first_source))?;
        source.sizes().try_for_each(|size| self.setup.check_fit(size))?;
        Ok(source)
    }

    /// Refuses a state that this env could not have been in. `source` is that of its episode arguments.
    pub(super) fn check_saved(&self, saved: &Self, source: &Source) -> Result<()> {
        saved.written.check()?;
        let current = saved.episode.as_ref().filter(|_| !saved.has_outdated_rails);
        let played = current.and_then(|episode| {
            Some((source.maps.get(episode.map)?.largest().scenario()?, episode.world.scene()))
        });
        // Snapshots of envyard 0.1.0 have no fingerprint, and are known by their scene alone.
        let has_our_limit =
            || played.is_none_or(|(ours, scene)| ours.scene().max_steps() == scene.max_steps());
        let is_ours =
            if saved.scenario.is_some() { saved.scenario == source.fingerprint() } else { has_our_limit() }
                && current.is_none_or(|episode| episode.map < source.maps.len())
                && played.is_none_or(|(ours, scene)| ours.is_played_on(scene));
        if !is_ours {
            bail!(Snapshot, "the snapshot is of another scenario: the contents of the files differ");
        }
        let Some(Episode { world, returns, memory, .. }) = &saved.episode else { return Ok(()) };
        let Setup { step_memory, parts, traction, .. } = &self.setup;
        let memory_fits = match (memory, *step_memory) {
            (Some(memory), Some(steps)) => memory.fits(steps, parts, world.trains().len()),
            (memory, steps) => memory.is_none() && steps.is_none(),
        };
        if !memory_fits || returns.len() != world.trains().len() {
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

/// What has been written to attributes. It overrides the arguments from then on, and snapshots hold it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Written {
    pub max_steps: Option<u32>,
    pub penalties: Option<Penalties>,
    pub traction: Option<Traction>,
}

impl Written {
    pub fn check(&self) -> crate::Result<()> {
        self.max_steps.map_or(Ok(()), crate::scene::check_step_limit)?;
        self.penalties.map_or(Ok(()), Penalties::check)?;
        self.traction.map_or(Ok(()), Traction::check)
    }
}
