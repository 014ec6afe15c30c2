//! The velocity iterations, for a block of worlds with one in each lane.

use smallvec::SmallVec;

use super::contact::{CONTACT_STEPS, ContactConstraint, Touch};
use super::joint::{JointConstraint, JointState, Link};
use super::slots::{ContactRanges, USUAL_SLOTS};
use super::unrolled::unrolled;
use crate::engine::figure::{Figure, MAX_PARTS};
use crate::engine::geometry::{Pose, Vec2};
use crate::engine::impulse::ContactImpulse;
use crate::engine::lanes::{Lanes, Lanewise, Mask};
use crate::engine::motion::{Position, Velocity};
use crate::engine::simd::Job;
use crate::engine::world::World;
use crate::engine::{TIME_STEP, VELOCITY_ITERATIONS};

const MAX_HINGES: usize = MAX_PARTS - 1;

/// The iterations often fall into an exact cycle, and a round of this many holds a whole number of most cycles.
const ROUND: usize = 12;

/// Finds the velocities that the joints and contacts allow, and moves the bodies by them.
pub struct SolveVelocities;

impl<F: Figure> Job<&mut World<F>> for SolveVelocities {
    const TAKES_TWO_BLOCKS: bool = F::LEG == 1;

    #[inline(always)]
    fn run<T: Lanes>(&self, zero: T, worlds: &mut [&mut World<F>]) {
        let mut positions = [Position::filled(zero); MAX_PARTS];
        let mut poses = [Pose::filled(zero); MAX_PARTS];
        let mut velocities = [Velocity::filled(zero); MAX_PARTS];
        let mut states = [JointState::filled(zero); MAX_HINGES];
        for (lane, world) in worlds.iter().enumerate() {
            for (index, body) in world.bodies[..F::PARTS.len()].iter().enumerate() {
                positions[index].set_lane(lane, body.position);
                poses[index].set_lane(lane, body.placement.pose);
                velocities[index].set_lane(lane, body.velocity);
            }
            for (index, &joint) in world.joints[..F::HINGES.len()].iter().enumerate() {
                states[index].set_lane(lane, joint);
            }
        }

        let ranges = ContactRanges::new(worlds);
        let mut contacts = SmallVec::<[ContactConstraint<T>; USUAL_SLOTS]>::new();
        for (index, part) in F::PARTS.iter().enumerate() {
            for slot in 0..ranges.of(index).len() {
                let (mut touch, mut impulses) = (Touch::filled(zero), [ContactImpulse::filled(zero); 2]);
                for (lane, world) in worlds.iter().enumerate() {
                    if let Some(contact) = world.bodies[index].touching_contact(slot) {
                        touch.set_lane(lane, contact.into());
                        impulses.set_lane(lane, contact.impulses);
                    }
                }
                let contact = ContactConstraint::new(
                    &touch,
                    impulses,
                    part.inverse_mass.in_lanes(zero),
                    poses[index],
                    positions[index].linear,
                );
                contact.warm_start(&mut velocities[index]);
                contacts.push(contact);
            }
        }

        let mut joints = [JointConstraint::filled(zero); MAX_HINGES];
        unrolled!(turn in F::HINGES.len() => {
            let index = F::hinge_at_turn(turn);
            let link = Link::of::<F>(index);
            joints[index] = JointConstraint::new(link, states[index], &positions, link.pick(&poses));
            joints[index].warm_start(link, &mut velocities);
        });

        let velocities = iterate::<F, T>(velocities, &mut joints, &mut contacts, &ranges);

        for (lane, world) in worlds.iter_mut().enumerate() {
            for (index, body) in world.bodies[..F::PARTS.len()].iter_mut().enumerate() {
                body.velocity = velocities[index].lane(lane);
                body.position.advance(&mut body.velocity, TIME_STEP);
                for (solved, &contact) in contacts[ranges.of(index)].iter().zip(&body.touching) {
                    let stored = &mut body.contacts[contact as usize].impulses;
                    stored[0] = solved.impulses[0].lane(lane).with_plain_zeros();
                    if solved.is_pair.holds_in(lane) {
                        stored[1] = solved.impulses[1].lane(lane).with_plain_zeros();
                    }
                }
            }
            for (stored, solved) in world.joints[..F::HINGES.len()].iter_mut().zip(&joints) {
                *stored = solved.state.lane(lane);
                // As for contacts, no negative zero is kept.
                stored.motor_impulse += 0.0;
            }
        }
    }
}

/// The iterations, which skip the further laps of a cycle.
#[inline(always)]
fn iterate<F: Figure, T: Lanes>(
    mut velocities: [Velocity<T>; MAX_PARTS],
    joints: &mut [JointConstraint<T>; MAX_HINGES],
    contacts: &mut [ContactConstraint<T>],
    ranges: &ContactRanges,
) -> [Velocity<T>; MAX_PARTS] {
    const ROUNDS: usize = VELOCITY_ITERATIONS / ROUND;
    // The sums of the pins' impulses feed nothing back and seldom stop growing, so they are no part of a cycle.
    let mut pin_impulses = [[Vec2::filled(velocities[0].angular.constant(0.0)); MAX_HINGES]; ROUND];
    let (mut is_in_cycle, depth) = (false, ranges.depth());
    // A last round of one pass lets the first leg catch up.
    for round in 0..=ROUNDS {
        let passes = &mut pin_impulses[..if round < ROUNDS { ROUND } else { 1 }];
        if !is_in_cycle || round == ROUNDS {
            let before = velocities;
            for (index, pin_impulses) in passes.iter_mut().enumerate() {
                let pass =
                    Pass { has_first_leg: round + index > 0, has_second_leg: round < ROUNDS, ranges, depth };
                pass.run::<F, T>(&mut velocities, joints, contacts, pin_impulses);
            }
            let mut repeats = velocities[0].same_as(&before[0]);
            unrolled!(index in F::HINGES.len() => {
                repeats = repeats & joints[index].repeats();
                repeats = repeats & velocities[index + 1].same_as(&before[index + 1]);
            });
            for contact in contacts.iter_mut() {
                repeats = repeats & contact.repeats();
                contact.note();
            }
            is_in_cycle = repeats.all() && round > 0;
        }
        for pin_impulses in passes {
            unrolled!(index in F::HINGES.len() => {
                joints[index].state.pin_impulse = joints[index].state.pin_impulse + pin_impulses[index];
            });
        }
    }
    velocities
}

/// One [staggered](super) pass.
struct Pass<'a> {
    has_first_leg: bool,
    has_second_leg: bool,
    ranges: &'a ContactRanges,
    depth: usize,
}

impl Pass<'_> {
    #[inline(always)]
    fn run<F: Figure, T: Lanes>(
        &self,
        velocities: &mut [Velocity<T>; MAX_PARTS],
        joints: &mut [JointConstraint<T>; MAX_HINGES],
        contacts: &mut [ContactConstraint<T>],
        pin_impulses: &mut [Vec2<T>; MAX_HINGES],
    ) {
        // A leg that sits this pass out adds nothing.
        pin_impulses[..F::HINGES.len()].fill(Vec2::filled(velocities[0].angular.constant(0.0)));
        unrolled!(turn in F::LEG => {
            if self.has_first_leg {
                let hinge = F::hinge_at_turn(F::LEG + turn);
                pin_impulses[hinge] = joints[hinge].solve(Link::of::<F>(hinge), velocities);
            }
            if self.has_first_leg && turn == 0 {
                for contact in &mut contacts[self.ranges.of(0)] {
                    contact.solve(&mut velocities[0]);
                }
            }
            if self.has_second_leg {
                let hinge = F::hinge_at_turn(turn);
                pin_impulses[hinge] = joints[hinge].solve(Link::of::<F>(hinge), velocities);
            }
        });
        for slot in 0..self.depth {
            unrolled!(step in CONTACT_STEPS => {
                unrolled!(hinge in F::HINGES.len() => {
                    let is_due = if hinge < F::LEG { self.has_first_leg } else { self.has_second_leg };
                    if let Some(index) = self.ranges.find(hinge + 1, slot) && is_due {
                        contacts[index].solve_step(step, &mut velocities[hinge + 1]);
                    }
                });
            });
        }
    }
}
