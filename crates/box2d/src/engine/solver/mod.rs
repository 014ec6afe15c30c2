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
mod slots;
mod unrolled;
mod velocity;

use fearless_simd::Level;

use super::body::Body;
use super::figure::Figure;
use super::simd::{BLOCK, run_in_blocks};
use super::world::World;
pub use contact::{ContactConstraint, Touch};
pub use joint::{JointState, Motor};
use position::SolvePositions;
use velocity::SolveVelocities;

const POSITION_ITERATIONS: usize = 60;
/// Most worlds need no more position iterations than these. The others are gathered into fewer blocks for the rest.
const FIRST_POSITION_ITERATIONS: usize = 3;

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
