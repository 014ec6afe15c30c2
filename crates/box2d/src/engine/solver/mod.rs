//! Sequential impulses, for many worlds side by side.
//!
//! One world's iterations are a long chain of operations that each wait for the last, so speed comes from giving
//! each world a SIMD lane. A lone world runs the same code on plain f32s.
//!
//! The iterations are also staggered: a pass works on one iteration of the second leg and on the iteration before it
//! of the first leg. Each body gets its impulses in the reference's order, but steps that follow each other are then
//! independent, and so the CPU works on them at once. The first pass has no first leg, and the last no second.

mod contact;
mod joint;
mod position;
mod velocity;

use std::ops::Range;

use fearless_simd::Level;

use super::body::Body;
use super::figure::{Figure, MAX_PARTS};
use super::simd::{BLOCK, run_in_blocks};
use super::world::World;
pub use contact::{ContactConstraint, ContactImpulse, Touch};
pub use joint::{JointState, Motor};
use position::SolvePositions;
use velocity::SolveVelocities;

pub const VELOCITY_ITERATIONS: usize = 180;
const POSITION_ITERATIONS: usize = 60;
/// Most worlds need no more position iterations than these. The others are gathered into fewer blocks for the rest.
const FIRST_POSITION_ITERATIONS: usize = 3;

/// More slots for contacts than a block needs in ordinary play. Only further ones allocate.
const USUAL_SLOTS: usize = 16;

/// Finds the new velocities and positions, and leaves the worlds in any order.
pub fn solve<F: Figure>(level: Option<Level>, worlds: &mut [&mut World<F>]) {
    // A block pays for every contact that any of its worlds has, so like worlds go together.
    if worlds.len() > BLOCK {
        worlds.sort_unstable_by_key(|world| world.workload);
    }
    run_in_blocks(level, &SolveVelocities, worlds);
    run_in_blocks(level, &SolvePositions { iterations: FIRST_POSITION_ITERATIONS }, worlds);

    let mut unfinished = 0;
    for index in 0..worlds.len() {
        if !worlds[index].is_settled {
            worlds.swap(unfinished, index);
            unfinished += 1;
        }
    }
    let the_rest = SolvePositions { iterations: POSITION_ITERATIONS - FIRST_POSITION_ITERATIONS };
    run_in_blocks(level, &the_rest, &mut worlds[..unfinished]);
}

/// A number by which worlds sort so that neighbours need the same slots for contacts, and then the same branches.
#[inline]
pub fn workload(bodies: &[Body], joints: &[JointState]) -> u64 {
    // A byte for each slot, with a bit for each body. Later slots are rarer, and so count for more.
    let slots = |body: &Body| 0x0101_0101_0101_0101u64 & ((1 << (8 * body.touching.len().min(7))) - 1);
    let contacts = bodies.iter().fold(0, |pattern, body| pattern << 1 | slots(body));
    contacts << 1 | u64::from(joints.iter().fold(false, |any, joint| any | !joint.is_steady()))
}

/// Which of a block's slots for contacts belong to which body. A body has as many as it has contacts that touch, in
/// the world where it has most.
struct ContactRanges([usize; MAX_PARTS + 1]);

impl ContactRanges {
    #[inline(always)]
    fn new<F: Figure>(worlds: &[&mut World<F>]) -> Self {
        let mut starts = [0; MAX_PARTS + 1];
        for index in 0..F::PARTS.len() {
            let most = worlds.iter().fold(0, |most, world| world.bodies[index].touching.len().max(most));
            let end = starts[index] + most;
            starts[index + 1..].fill(end);
        }
        Self(starts)
    }

    #[inline(always)]
    fn of(&self, body: usize) -> Range<usize> {
        self.0[body]..self.0[body + 1]
    }

    /// A body's `slot`th, if it has so many.
    #[inline(always)]
    fn find(&self, body: usize, slot: usize) -> Option<usize> {
        Some(self.0[body] + slot).filter(|&index| index < self.0[body + 1])
    }

    /// The most that any body has.
    #[inline(always)]
    fn depth(&self) -> usize {
        (0..MAX_PARTS).fold(0, |most, body| self.of(body).len().max(most))
    }

    #[inline(always)]
    fn total(&self) -> usize {
        self.0[MAX_PARTS]
    }
}

/// A loop over at most [`MAX_PARTS`] indices that is written out, so that each part's numbers are constants and its
/// state can stay in registers.
macro_rules! unrolled {
    ($index:ident in $count:expr => $body:block) => {
        unrolled!($index in $count => $body; 0 1 2 3 4)
    };
    ($index:ident in $count:expr => $body:block; $($value:literal)+) => {$(
        if const { $count > $value } {
            let $index = std::convert::identity::<usize>($value);
            $body
        }
    )+};
}

use unrolled;
