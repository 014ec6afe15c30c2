//! What a task reads of the physics.

use std::ops::Range;

use envyard_mujoco_physics::{Fields, Model};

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

    /// The vector from one body to another.
    #[inline]
    pub fn between_bodies(self, start: usize, end: usize) -> [f64; 3] {
        let (start, end) = (self.body_position(start), self.body_position(end));
        [0, 1, 2].map(|axis| end[axis] - start[axis])
    }
}

/// A step whose physics has run.
pub struct Step<'a> {
    pub data: Data<'a>,
    /// As it was given, also outside the bounds.
    pub action: &'a [f32],
    /// What `Task::track` gave before the step, and after it.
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
