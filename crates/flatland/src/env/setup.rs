//! The parts of an env that no snapshot holds.

use std::sync::Arc;

use envyard_core::{Result, bail};

use super::episode_arguments::Sources;
use super::infos::ExtraInfo;
use super::source::Source;
use crate::{
    Action, Choices, Dimensions, Observer, Part, Penalties, Procedural, Rewards, StopDistances, Traction,
    TreeFormat, TreeObserver, TreeOptions, World,
};

/// What an env is made of, and its scratch space.
pub(super) struct Setup {
    pub sources: Arc<Sources>,
    /// The source that the env was made with.
    pub first_source: Arc<Source>,
    /// The source of its next episodes.
    pub source: Arc<Source>,
    /// The sizes for which the agents and the spaces were made.
    pub largest: Dimensions,
    /// The world's place in its pool.
    pub index: usize,
    pub rewards: Arc<dyn Rewards>,
    pub observer: Box<dyn Observer>,
    pub traction: Traction,
    pub max_steps: Option<u32>,
    /// Whether another world of the pool starts from the scenario's random numbers, so that this one must not.
    pub is_repeat: bool,
    pub step_memory: Option<usize>,
    pub skips_to_choice: bool,
    pub extra_infos: Vec<ExtraInfo>,
    pub parts: Vec<Part>,
    /// Whether the observer has seen the world since it last changed.
    is_prepared: bool,
    choices: Choices,
    are_choices_current: bool,
    /// Only if an info needs them.
    pub stop_distances: Option<StopDistances>,
    pub actions: Vec<Action>,
    /// The rewards of the world's latest step.
    pub assigned: Vec<f64>,
    /// The rewards of all steps in the env's latest step, and if an info needs them, their terms.
    pub earned: Vec<f64>,
    pub terms: Vec<[f64; Penalties::TERMS.len()]>,
    #[cfg(feature = "draw")]
    pub renderer: Option<std::cell::RefCell<crate::draw::Renderer>>,
}

impl Setup {
    pub fn new(sources: Arc<Sources>, source: Arc<Source>, largest: Dimensions) -> Self {
        let observer = TreeObserver::new(TreeFormat::Normalized, TreeOptions::default());
        let observer = Box::new(observer.expect("the default options are valid"));
        Self {
            sources,
            first_source: source.clone(),
            source,
            largest,
            index: 0,
            rewards: Arc::new(Penalties::default()),
            parts: observer.parts(largest),
            observer,
            traction: Traction::default(),
            max_steps: None,
            is_repeat: false,
            step_memory: None,
            skips_to_choice: false,
            extra_infos: Vec::new(),
            is_prepared: false,
            choices: Choices::default(),
            are_choices_current: false,
            stop_distances: None,
            actions: Vec::new(),
            assigned: Vec::new(),
            earned: Vec::new(),
            terms: Vec::new(),
            #[cfg(feature = "draw")]
            renderer: None,
        }
    }

    pub fn prepared_observer(&mut self, world: &World) -> &mut dyn Observer {
        if !std::mem::replace(&mut self.is_prepared, true) {
            self.observer.prepare(world);
        }
        &mut *self.observer
    }

    pub fn choices(&mut self, world: &World) -> &Choices {
        if !std::mem::replace(&mut self.are_choices_current, true) {
            self.choices.update(world);
        }
        &self.choices
    }

    pub fn note_change_of_world(&mut self) {
        (self.is_prepared, self.are_choices_current) = (false, false);
    }

    /// Refuses worlds that do not fit the agents, the spaces or the picture.
    pub fn check_fit(&self, size: Dimensions) -> Result<()> {
        let (Dimensions { height, width, trains }, most) = (size, self.largest.trains);
        if trains > most {
            bail!(
                InvalidArgument,
                "{trains} trains are more than max_agents={most}; make the env with a larger one"
            );
        }
        self.observer.check(size)?;
        if self.observer.parts(Dimensions { trains: most, ..size }) != self.parts {
            bail!(
                InvalidArgument,
                "a map with x_dim={width} and y_dim={height} would change the observation's shape; \
                 for \"global\", make the env with a larger max_x_dim and max_y_dim"
            );
        }
        #[cfg(feature = "draw")]
        self.renderer.iter().try_for_each(|renderer| renderer.borrow().check(size))?;
        Ok(())
    }

    /// Gets ready for another world, or changes nothing.
    pub fn start(&mut self, world: &World) -> Result<()> {
        let size = Dimensions::of(world.scene());
        self.check_fit(size)?;
        let has_terms = self.extra_infos.contains(&ExtraInfo::Penalties);
        if has_terms && self.rewards.penalties().is_none() {
            bail!(InvalidArgument, "the infos of \"penalties\" need the reference's rewards");
        }
        let needs_stops = self.extra_infos.contains(&ExtraInfo::NextStopDistance);
        self.stop_distances = needs_stops.then(|| StopDistances::new(world)).transpose()?;
        #[cfg(feature = "draw")]
        self.renderer.iter_mut().try_for_each(|renderer| renderer.get_mut().start(size))?;
        self.observer.start(world);
        self.actions = vec![Action::Nothing; size.trains];
        (self.assigned, self.earned) = (vec![0.0; size.trains], vec![0.0; size.trains]);
        self.terms = vec![Default::default(); if has_terms { size.trains } else { 0 }];
        self.note_change_of_world();
        Ok(())
    }
}

impl Default for Setup {
    fn default() -> Self {
        let source = Arc::new(Source::of_generator(Arc::new(Procedural::default())));
        Self::new(Arc::default(), source.clone(), source.largest())
    }
}
