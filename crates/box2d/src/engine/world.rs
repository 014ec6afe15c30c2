//! A figure on its terrain.

use std::marker::PhantomData;

use envyard_core::{Result, bail};
use serde::{Deserialize, Serialize};

use super::TIME_STEP;
use super::body::Body;
use super::figure::Figure;
use super::geometry::Vec2;
use super::solver::{JointState, Motor};
use super::terrain::Terrain;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct World<F> {
    pub terrain: Terrain,
    /// One for each part.
    pub bodies: Vec<Body>,
    /// One for each hinge.
    pub(super) joints: Vec<JointState>,
    /// The acceleration upwards.
    pub(super) gravity: f32,
    /// Acts on the hull for the next step.
    #[serde(skip)]
    pub force: Vec2,
    /// Likewise.
    #[serde(skip)]
    pub torque: f32,
    /// See [`workload`](super::solver::workload).
    #[serde(skip)]
    pub(super) workload: u64,
    /// Whether the position iterations have left nothing to correct.
    #[serde(skip)]
    pub(super) is_settled: bool,
    #[serde(skip)]
    figure: PhantomData<fn() -> F>,
}

impl<F: Figure> Default for World<F> {
    /// With no terrain, and with bodies that have yet to be [spawned](Self::spawn).
    fn default() -> Self {
        Self {
            terrain: Terrain::default(),
            bodies: vec![Body::default(); F::PARTS.len()],
            joints: vec![JointState::default(); F::HINGES.len()],
            gravity: 0.0,
            force: Vec2::ZERO,
            torque: 0.0,
            workload: 0,
            is_settled: false,
            figure: PhantomData,
        }
    }
}

impl<F: Figure> World<F> {
    /// Puts a new figure on the terrain. `start` gives each part's origin, angle and proxy id in turn.
    pub fn spawn(&mut self, gravity: f32, mut start: impl FnMut(usize) -> (Vec2, f32, u32)) {
        for (index, (body, part)) in self.bodies.iter_mut().zip(F::PARTS).enumerate() {
            let (origin, angle, proxy) = start(index);
            body.spawn(part, &self.terrain, origin, angle, proxy);
        }
        self.joints.fill(JointState::default());
        (self.gravity, self.force, self.torque) = (gravity, Vec2::ZERO, 0.0);
    }

    /// Checks a world that comes from a snapshot, and sets up what that leaves out.
    pub fn check_and_prepare(&mut self) -> Result<()> {
        if (self.bodies.len(), self.joints.len()) != (F::PARTS.len(), F::HINGES.len()) {
            bail!(Snapshot, "the saved state does not fit: it has another number of bodies or joints");
        }
        if !self.bodies.iter().flat_map(|body| &body.contacts).all(|contact| self.terrain.has(contact.piece))
        {
            bail!(Snapshot, "the saved state does not fit: a contact is with terrain that does not exist");
        }
        self.bodies.iter_mut().zip(F::PARTS).for_each(|(body, part)| body.prepare(part));
        Ok(())
    }

    pub fn hull(&self) -> &Body {
        &self.bodies[0]
    }

    /// Makes a hinge's motor aim at a speed, with at most this torque.
    pub fn drive(&mut self, hinge: usize, speed: f32, torque: f32) {
        self.joints[hinge].motor = Motor { speed, max_impulse: TIME_STEP * torque };
    }

    pub fn hinge_angle(&self, hinge: usize) -> f32 {
        let [parent, child] = F::HINGES[hinge].parts.map(|part| self.bodies[part].angle());
        child - parent - F::HINGES[hinge].zero_angle
    }

    pub fn hinge_speed(&self, hinge: usize) -> f32 {
        let [parent, child] = F::HINGES[hinge].parts.map(|part| self.bodies[part].velocity.angular);
        child - parent
    }
}
