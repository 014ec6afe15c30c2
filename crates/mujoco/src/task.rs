//! What sets one task apart from the others.

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::Model;

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::Bounds;
use crate::version::Version;

/// Takes the parts of an observation in their order.
pub trait Parts {
    fn extend(&mut self, numbers: impl ExactSizeIterator<Item = f64>);

    #[inline]
    fn put(&mut self, numbers: &[f64]) {
        self.extend(numbers.iter().copied());
    }

    #[inline]
    fn put_clipped(&mut self, numbers: &[f64], bounds: Bounds) {
        self.extend(numbers.iter().map(|&number| bounds.clip(number)));
    }
}

/// A task with its arguments. It has no state of its own.
pub trait Task: Default + Send + 'static {
    /// The time steps in one step, unless the user sets another number.
    const FRAME_SKIP: u32;
    /// Whether the reference makes the first positions in `init_qpos` itself, and not in a copy.
    const RESET_WRITES_INIT_QPOS: bool = false;

    fn model(version: Version) -> &'static Model;

    fn new(options: &mut Options) -> Result<Self>;

    /// Makes the first state out of the pose at rest.
    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator);

    /// The infos that a reset and a step both have in v5.
    fn describe(&self, _data: Data, _context: &mut Context) {}

    /// What the reward needs to know from before the step, such as the point whose speed it pays for.
    fn track(&self, data: Data) -> [f64; 2] {
        data.root_position()
    }

    /// Rewards a step, and reports its other infos.
    fn reward(&self, step: &Step, context: &mut Context) -> Transition;

    fn observe(&self, data: Data, parts: &mut impl Parts);
}
