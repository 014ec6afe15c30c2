//! The contact solver for bodies at the moment of an impact, each on its own.

use smallvec::SmallVec;

use super::mover::Mover;
use crate::engine::body::Body;
use crate::engine::figure::{InverseMass, Part};
use crate::engine::geometry::{Pose, Vec2};
use crate::engine::lanes::{Lanes, Lanewise, Mask};
use crate::engine::motion::Velocity;
use crate::engine::simd::Job;
use crate::engine::solver::{ContactConstraint, Touch};
use crate::engine::{SLOP, VELOCITY_ITERATIONS};

const POSITION_ITERATIONS: usize = 20;
const RATE: f32 = 0.75;
const ALLOWED_SEPARATION: f32 = -1.5 * SLOP;

/// More contacts than touch one body in ordinary play. Only further ones allocate.
const USUAL_TOUCHES: usize = 8;

/// The position iterations.
pub fn move_clear(body: &mut Body, part: &Part) {
    for _ in 0..POSITION_ITERATIONS {
        let mut separation = 0.0f32;
        for &contact in &body.touching {
            let touch = Touch::from(&body.contacts[contact as usize]);
            for point in 0..2 {
                separation = separation.lesser(touch.separate(point, part, &mut body.position, RATE, true));
            }
        }
        if separation >= ALLOWED_SEPARATION {
            break;
        }
    }
    body.place(part);
}

/// The velocity iterations. The impulses start from zero and are not kept.
pub struct StopBodies;

impl Job<Mover<'_>> for StopBodies {
    #[inline(always)]
    fn run<T: Lanes>(&self, zero: T, movers: &mut [Mover]) {
        let (mut pose, mut center, mut velocity) =
            (Pose::filled(zero), Vec2::filled(zero), Velocity::filled(zero));
        let (mut mass, mut slots) = (InverseMass::filled(zero.constant(1.0)), 0);
        for (lane, Mover { body, part, .. }) in movers.iter().enumerate() {
            pose.set_lane(lane, body.placement.pose);
            center.set_lane(lane, body.position.linear);
            velocity.set_lane(lane, body.velocity);
            mass.set_lane(lane, part.inverse_mass);
            slots = body.touching.len().max(slots);
        }
        let mut contacts = SmallVec::<[_; USUAL_TOUCHES]>::new();
        for slot in 0..slots {
            let mut touch = Touch::filled(zero);
            for (lane, mover) in movers.iter().enumerate() {
                if let Some(contact) = mover.body.touching_contact(slot) {
                    touch.set_lane(lane, contact.into());
                }
            }
            contacts.push(ContactConstraint::new(&touch, Lanewise::filled(zero), mass, pose, center));
        }
        velocity = iterate(&mut contacts, velocity);
        for (lane, mover) in movers.iter_mut().enumerate() {
            mover.body.velocity = velocity.lane(lane);
        }
    }
}

/// The iterations mostly fall into an exact cycle, whose further laps are skipped. As in Brent's method, the state
/// is compared with one that is noted ever more seldom.
#[inline(always)]
fn iterate<T: Lanes>(contacts: &mut [ContactConstraint<T>], mut velocity: Velocity<T>) -> Velocity<T> {
    let (mut noted_velocity, mut noted_at, mut done) = (velocity, 0, 0);
    while done < VELOCITY_ITERATIONS {
        for contact in contacts.iter_mut() {
            contact.solve(&mut velocity);
        }
        done += 1;
        let (lap, mut repeats) = (done - noted_at, velocity.same_as(&noted_velocity));
        for contact in contacts.iter() {
            repeats = repeats & contact.repeats();
        }
        if repeats.all() {
            done += (VELOCITY_ITERATIONS - done) / lap * lap;
        } else if lap > noted_at / 3 {
            (noted_velocity, noted_at) = (velocity, done);
            for contact in contacts.iter_mut() {
                contact.note();
            }
        }
    }
    velocity
}
