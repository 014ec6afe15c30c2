//! The position iterations, for a block of worlds with one in each lane.

use smallvec::SmallVec;

use super::contact::Touch;
use super::joint::Link;
use super::slots::{ContactRanges, USUAL_SLOTS};
use super::unrolled::unrolled;
use crate::engine::SLOP;
use crate::engine::figure::{Figure, MAX_PARTS};
use crate::engine::geometry::Pose;
use crate::engine::lanes::{Lanes, Lanewise, Mask};
use crate::engine::motion::Position;
use crate::engine::simd::Job;
use crate::engine::world::World;

/// The share of a contact's depth that one iteration corrects.
const RATE: f32 = 0.2;
const ALLOWED_SEPARATION: f32 = -3.0 * SLOP;

/// Moves the bodies out of the terrain and their hinges together, until all is well or the iterations are spent.
pub struct SolvePositions {
    pub iterations: usize,
}

impl<F: Figure> Job<&mut World<F>> for SolvePositions {
    #[inline(always)]
    fn run<T: Lanes>(&self, zero: T, worlds: &mut [&mut World<F>]) {
        let mut gathered = [Position::filled(zero); MAX_PARTS];
        let (mut limit_sides, mut has_world) = ([zero; MAX_PARTS - 1], zero);
        let ranges = ContactRanges::new(worlds);
        let mut touches = SmallVec::<[Touch<T>; USUAL_SLOTS]>::new();
        touches.resize(ranges.total(), Touch::filled(zero));
        for (lane, world) in worlds.iter().enumerate() {
            has_world.set_lane(lane, 1.0);
            for (index, body) in world.bodies[..F::PARTS.len()].iter().enumerate() {
                gathered[index].set_lane(lane, body.position);
                for (touch, &contact) in touches[ranges.of(index)].iter_mut().zip(&body.touching) {
                    touch.set_lane(lane, (&body.contacts[contact as usize]).into());
                }
            }
            for (side, joint) in limit_sides.iter_mut().zip(&world.joints) {
                side.set_lane(lane, joint.limit_side);
            }
        }

        let constraints = Constraints { touches: &touches, ranges: &ranges, limit_sides };
        let (positions, is_unsettled) =
            constraints.iterate::<F>(self.iterations, gathered, zero.below(has_world));

        gathered = positions;
        let mut poses = [Pose::filled(zero); MAX_PARTS];
        for (index, part) in F::PARTS.iter().enumerate() {
            poses[index] = gathered[index].pose(part);
        }
        for (lane, world) in worlds.iter_mut().enumerate() {
            for (index, body) in world.bodies[..F::PARTS.len()].iter_mut().enumerate() {
                (body.position, body.solved_pose) = (gathered[index].lane(lane), poses[index].lane(lane));
            }
            world.is_settled = !is_unsettled.holds_in(lane);
        }
    }
}

struct Constraints<'a, T> {
    touches: &'a [Touch<T>],
    ranges: &'a ContactRanges,
    limit_sides: [T; MAX_PARTS - 1],
}

impl<T: Lanes> Constraints<'_, T> {
    /// Each lane's positions after the first iteration that found all well, and the lanes that had none. The passes
    /// are [staggered](super).
    #[inline(always)]
    fn iterate<F: Figure>(
        &self,
        iterations: usize,
        mut positions: [Position<T>; MAX_PARTS],
        mut is_running: T::Mask,
    ) -> ([Position<T>; MAX_PARTS], T::Mask) {
        let (mut results, depth) = (positions, self.ranges.depth());
        // Whether all is well so far, in the iteration that each leg is in.
        let mut is_good = [is_running; 2];
        for pass in 0..=iterations {
            let has_leg = [pass > 0, pass < iterations];
            is_good = [is_good[1], is_running];
            // As they stand after the first leg's iteration.
            let mut finished = positions;
            for point in 0..2 * depth {
                unrolled!(hinge in F::HINGES.len() => {
                    let leg = hinge / F::LEG;
                    if has_leg[leg] {
                        is_good[leg] = is_good[leg] & self.separate::<F>(hinge + 1, point, &mut positions, is_running);
                    }
                });
            }
            unrolled!(turn in F::LEG => {
                if has_leg[0] {
                    is_good[0] = is_good[0] & self.align::<F>(F::LEG + turn, &mut positions);
                }
                if turn == 0 {
                    finished[0] = positions[0];
                    for point in 0..2 * self.ranges.of(0).len() {
                        is_good[1] = is_good[1] & self.separate::<F>(0, point, &mut positions, is_running);
                    }
                }
                if has_leg[1] {
                    is_good[1] = is_good[1] & self.align::<F>(turn, &mut positions);
                }
            });
            if has_leg[0] {
                unrolled!(index in F::PARTS.len() => {
                    let is_in_first_leg = (1..=F::LEG).contains(&index);
                    let position = if is_in_first_leg { positions[index] } else { finished[index] };
                    results[index] = position.where_else(is_running, &results[index]);
                });
                is_running = is_running & !is_good[0];
                if !is_running.any() {
                    break;
                }
            }
        }
        (results, is_running)
    }

    /// Corrects one of a body's points of contact, two to a slot, and returns where it was as good as it need be.
    #[inline(always)]
    fn separate<F: Figure>(
        &self,
        body: usize,
        point: usize,
        positions: &mut [Position<T>],
        active: T::Mask,
    ) -> T::Mask {
        let Some(slot) = self.ranges.find(body, point / 2) else { return active };
        let separation =
            self.touches[slot].separate(point % 2, &F::PARTS[body], &mut positions[body], RATE, active);
        separation.constant(ALLOWED_SEPARATION).at_most(separation)
    }

    #[inline(always)]
    fn align<F: Figure>(&self, turn: usize, positions: &mut [Position<T>]) -> T::Mask {
        let hinge = F::hinge_at_turn(turn);
        Link::of::<F>(hinge).align(self.limit_sides[hinge], positions)
    }
}
