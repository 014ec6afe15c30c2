//! The parts of an env that no snapshot holds.

use std::sync::Arc;

use envyard_core::{Result, bail};

use crate::{
    Action, Dimensions, Generator, Observer, Part, Penalties, Procedural, Rewards, Traction, TreeFormat,
    TreeObserver, TreeOptions, World,
};

/// What an env is made of, and its scratch space.
pub(super) struct Setup {
    pub generator: Arc<dyn Generator>,
    pub rewards: Arc<dyn Rewards>,
    pub observer: Box<dyn Observer>,
    pub traction: Traction,
    pub max_steps: Option<u32>,
    /// Whether another world of the pool starts from the scenario's random numbers, so that this one must not.
    pub is_repeat: bool,
    pub step_memory: Option<usize>,
    pub parts: Vec<Part>,
    /// Whether the observer has seen the world since it last changed.
    pub is_prepared: bool,
    pub actions: Vec<Action>,
    pub earned: Vec<f64>,
    #[cfg(feature = "draw")]
    pub renderer: Option<std::cell::RefCell<crate::draw::Renderer>>,
}

impl Setup {
    pub fn new(generator: Arc<dyn Generator>) -> Self {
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
            renderer: None,
        }
    }

    pub fn prepared_observer(&mut self, world: &World) -> &mut dyn Observer {
        if !std::mem::replace(&mut self.is_prepared, true) {
            self.observer.prepare(world);
        }
        &mut *self.observer
    }

    pub fn start(&mut self, world: &World) -> Result<()> {
        let (promised, made) = (self.generator.dimensions(), Dimensions::of(world.scene()));
        if promised != made {
            bail!(MalformedResult, "expected a world of {promised:?}, got one of {made:?}");
        }
        self.observer.start(world);
        #[cfg(feature = "draw")]
        self.renderer.iter_mut().for_each(|renderer| renderer.get_mut().start());
        self.is_prepared = false;
        Ok(())
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self::new(Arc::new(Procedural::default()))
    }
}
