//! Where a block keeps its contacts.

use std::ops::Range;

use crate::engine::figure::{Figure, MAX_PARTS};
use crate::engine::world::World;

/// More slots for contacts than a block needs in ordinary play. Only further ones allocate.
pub const USUAL_SLOTS: usize = 16;

/// Which of a block's slots for contacts belong to which body. A body has as many as it has contacts that touch, in
/// the world where it has most.
pub struct ContactRanges([usize; MAX_PARTS + 1]);

impl ContactRanges {
    #[inline(always)]
    pub fn new<F: Figure>(worlds: &[&mut World<F>]) -> Self {
        let mut starts = [0; MAX_PARTS + 1];
        for index in 0..F::PARTS.len() {
            let most = worlds.iter().fold(0, |most, world| world.bodies[index].touching.len().max(most));
            let end = starts[index] + most;
            starts[index + 1..].fill(end);
        }
        Self(starts)
    }

    #[inline(always)]
    pub fn of(&self, body: usize) -> Range<usize> {
        self.0[body]..self.0[body + 1]
    }

    /// A body's `slot`th, if it has so many.
    #[inline(always)]
    pub fn find(&self, body: usize, slot: usize) -> Option<usize> {
        Some(self.0[body] + slot).filter(|&index| index < self.0[body + 1])
    }

    /// The most that any body has.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        (0..MAX_PARTS).fold(0, |most, body| self.of(body).len().max(most))
    }

    #[inline(always)]
    pub fn total(&self) -> usize {
        self.0[MAX_PARTS]
    }
}
