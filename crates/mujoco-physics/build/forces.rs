//! The forces on the dofs that do not come from constraints.

use std::array::from_fn;
use std::f64::consts::PI;
use std::ops::Add;

use crate::algebra::{Real, Vector};
use crate::kinematics::{ORIGIN, Pose};
use crate::model::{JointKind, Model};
use crate::spatial::{Centred, Spatial};
use crate::symbol::{Symbol, ZERO, sum};

/// Each body's velocity, and its acceleration if no dof accelerates and the world rises against gravity.
pub struct Movement {
    pub velocities: Vec<Spatial>,
    accelerations: Vec<Spatial>,
}

impl Movement {
    pub fn new(model: &Model, centred: &Centred, qvel: &[Symbol]) -> Self {
        let rising = Spatial { angular: ORIGIN, linear: model.vector("gravity", 0) * -1.0 };
        let mut movement = Self { velocities: vec![Spatial::ZERO], accelerations: vec![rising] };
        for body in model.bodies() {
            let (mut velocity, mut gain) = (movement.velocities[model.parent(body)], Spatial::ZERO);
            for joint in model.joints_of(body) {
                // A free joint's three turns do not carry each other's axes along.
                let (groups, size) = if joint.kind == JointKind::Free { (2, 3) } else { (1, 1) };
                for first in (0..groups).map(|group| joint.dof + group * size) {
                    let mut added = Spatial::ZERO;
                    for (&motion, &speed) in centred.motions.iter().zip(qvel).skip(first).take(size) {
                        gain = gain + velocity.cross_motion(motion) * speed;
                        added = added + motion * speed;
                    }
                    velocity = velocity + added;
                }
            }
            movement.velocities.push(velocity);
            movement.accelerations.push(movement.accelerations[model.parent(body)] + gain);
        }
        movement
    }

    /// What the dofs must exert against gravity and the Coriolis and centrifugal forces.
    pub fn bias(&self, model: &Model, centred: &Centred) -> Vec<Symbol> {
        let forces = centred.inertias.iter().enumerate().map(|(body, inertia)| {
            let velocity = self.velocities[body];
            inertia.times(self.accelerations[body]) + velocity.cross_force(inertia.times(velocity))
        });
        let forces = model.sum_over_subtrees(forces.collect(), Add::add);
        (0..model.dofs())
            .map(|dof| centred.motions[dof].dot(forces[model.integer("dof_bodyid", dof)]))
            .collect()
    }

    /// The drag of the medium, which treats each body as the box that has its inertia.
    pub fn fluid(&self, model: &Model, pose: &Pose, centred: &Centred) -> Vec<Symbol> {
        let mut total = vec![ZERO; model.dofs()];
        for body in model.bodies() {
            let (frame, Spatial { angular, linear }) = (pose.inertial[body], self.velocities[body]);
            let (rotation, offset) = (frame.rotation, frame.position - centred.centres[body]);
            let local = Spatial {
                angular: rotation.to_local(angular),
                linear: rotation.to_local(linear - offset.cross(angular)),
            };
            let drag = box_drag(model, body, local);
            let (torque, force) = (rotation.to_world(drag.angular), rotation.to_world(drag.linear));
            for dof in model.chain(body) {
                let Spatial { angular, linear } = centred.motions[dof];
                total[dof] = total[dof] + (linear + angular.cross(offset)).dot(force) + angular.dot(torque);
            }
        }
        total
    }
}

fn box_drag(model: &Model, body: usize, velocity: Spatial) -> Spatial {
    const OTHER_AXES: [(usize, usize); 3] = [(1, 2), (0, 2), (0, 1)];
    let (density, viscosity) = (model.option("density"), model.option("viscosity"));
    let (inertia, mass) = (model.row::<3>("body_inertia", body), model.number("body_mass", body));
    let sides: [f64; 3] = from_fn(|i| {
        let (j, k) = OTHER_AXES[i];
        ((inertia[j] + inertia[k] - inertia[i]) / mass * 6.0).sqrt()
    });
    let diameter = (sides[0] + sides[1] + sides[2]) / 3.0;
    let fourth_power = |axis: usize| sides[axis] * sides[axis] * sides[axis] * sides[axis];
    let torque = |i: usize| {
        let ((j, k), spin) = (OTHER_AXES[i], velocity.angular.0[i]);
        let quadratic = density * sides[i] * (fourth_power(j) + fourth_power(k));
        spin * (-PI * diameter * diameter * diameter * viscosity) - spin.abs() * quadratic * spin / 64.0
    };
    let force = |i: usize| {
        let ((j, k), speed) = (OTHER_AXES[i], velocity.linear.0[i]);
        speed * (-3.0 * PI * diameter * viscosity)
            - speed.abs() * (0.5 * density * sides[j] * sides[k]) * speed
    };
    Spatial { angular: Vector(from_fn(torque)), linear: Vector(from_fn(force)) }
}

/// The joints' springs and dampers.
pub fn passive(model: &Model, qpos: &[Symbol], qvel: &[Symbol]) -> Vec<Symbol> {
    let mut forces: Vec<_> =
        qvel.iter().zip(model.array("dof_damping")).map(|(&v, &damping)| v * -damping).collect();
    for joint in model.joints() {
        let stiffness = model.number("jnt_stiffness", joint.id);
        assert!(joint.kind != JointKind::Free || stiffness == 0.0, "a free joint's spring is not supported");
        let stretch = qpos[joint.position] - model.number("qpos_spring", joint.position);
        forces[joint.dof] = stretch * -stiffness + forces[joint.dof];
    }
    forces
}

/// The motors. One NaN among the controls idles them all.
pub fn actuation(model: &Model, controls: &[Symbol]) -> Vec<Symbol> {
    let clipped = controls.iter().enumerate().map(|(motor, control)| {
        let [low, high] = model.row("actuator_ctrlrange", motor);
        control.clip(low, high)
    });
    let clipped: Vec<_> = clipped.collect();
    let (nan_or_finite, mut forces) = (sum(clipped.iter().copied()), vec![ZERO; model.dofs()]);
    for (motor, &control) in clipped.iter().enumerate() {
        let dof = model.joint(model.row::<2>("actuator_trnid", motor)[0] as usize).dof;
        let force = control * model.row::<6>("actuator_gear", motor)[0];
        forces[dof] = forces[dof] + nan_or_finite.if_less(Symbol::of(f64::MAX), force, ZERO);
    }
    forces
}
