//! What sets one task apart from the others.

use std::fmt;
use std::ops::Range;

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Fields, Model};

use crate::arguments::Options;
use crate::numpy::Bounds;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Version {
    V4,
    #[default]
    V5,
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::V4 { "v4" } else { "v5" })
    }
}

/// One env's arrays, as `MjData` has them.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub model: &'static Model,
    pub values: &'a [f64],
}

impl<'a> Data<'a> {
    #[inline]
    pub fn get(self, field: impl FnOnce(&Fields) -> &Range<usize>) -> &'a [f64] {
        &self.values[field(self.model.fields()).clone()]
    }

    #[inline]
    pub fn qpos(self) -> &'a [f64] {
        self.get(|fields| &fields.qpos)
    }

    #[inline]
    pub fn qvel(self) -> &'a [f64] {
        self.get(|fields| &fields.qvel)
    }

    /// The first two positions, which for most models are where the root is on the floor.
    #[inline]
    pub fn root_position(self) -> [f64; 2] {
        [self.qpos()[0], self.qpos()[1]]
    }

    #[inline]
    pub fn body_position(self, body: usize) -> [f64; 3] {
        self.get(|fields| &fields.xpos).as_chunks().0[body]
    }
}

/// A step whose physics has run.
pub struct Step<'a> {
    pub data: Data<'a>,
    /// As it was given, also outside the bounds.
    pub action: &'a [f32],
    /// What [`Task::track`] gave before the step, and after it.
    pub before: [f64; 2],
    pub after: [f64; 2],
    pub seconds: f64,
}

impl Step<'_> {
    /// The tracked point's mean velocity.
    #[inline]
    pub fn velocity(&self) -> [f64; 2] {
        [0, 1].map(|axis| (self.after[axis] - self.before[axis]) / self.seconds)
    }
}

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
