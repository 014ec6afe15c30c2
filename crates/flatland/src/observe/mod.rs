//! What trains see, as arrays of `f32`.

mod global;
mod outline;
mod prediction;
mod traffic;
mod tree;

pub use global::GlobalObserver;
pub use tree::{TreeFormat, TreeObserver, TreeOptions, tree_cells};

use crate::generate::Dimensions;
use crate::world::World;

/// One array of a train's observation.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    /// The shape for one train.
    pub shape: Vec<usize>,
    /// The least possible value.
    pub low: f32,
    /// The greatest possible value.
    pub high: f32,
}

impl Part {
    /// The number of values for one train.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

/// Builds observations. What it keeps between calls must be derivable from the world, because snapshots
/// do not hold it, and it may not be called after every step.
pub trait Observer: Send {
    /// The arrays of an observation. One part is a `Box`, and several are a `Tuple` of them.
    fn parts(&self, dimensions: Dimensions) -> Vec<Part>;

    /// Refuses sizes for which it would need too much memory.
    fn check(&self, _dimensions: Dimensions) -> crate::Result<()> {
        Ok(())
    }

    /// Called when a new episode begins or a snapshot is restored.
    fn start(&mut self, _world: &World) {}

    /// Called before the calls of [`Observer::write`] that show one state, for the work that they share.
    fn prepare(&mut self, _world: &World) {}

    /// Fills `values` with one part of the observation of train `handle`.
    fn write(&mut self, world: &World, handle: usize, part: usize, values: &mut [f32]);
}

/// Observes nothing, for planners that read the world itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoObserver;

impl Observer for NoObserver {
    fn parts(&self, _: Dimensions) -> Vec<Part> {
        vec![Part { shape: vec![0], low: 0.0, high: 1.0 }]
    }

    fn write(&mut self, _: &World, _: usize, _: usize, _: &mut [f32]) {}
}
