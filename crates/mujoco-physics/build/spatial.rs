//! Six-dimensional motions, forces and inertias, all about the centre of mass of their tree.

use std::array::from_fn;
use std::ops::{Add, Mul};

use crate::algebra::{Vector, dot};
use crate::kinematics::{Frame, ORIGIN, Pose};
use crate::model::Model;
use crate::symbol::{Symbol, ZERO};

/// A motion or a force.
#[derive(Clone, Copy)]
pub struct Spatial {
    pub angular: Vector<Symbol>,
    pub linear: Vector<Symbol>,
}

impl Spatial {
    pub const ZERO: Self = Self { angular: ORIGIN, linear: ORIGIN };

    pub fn numbers(self) -> [Symbol; 6] {
        from_fn(|index| if index < 3 { self.angular.0[index] } else { self.linear.0[index - 3] })
    }

    pub fn dot(self, other: Self) -> Symbol {
        dot(&self.numbers(), &other.numbers())
    }

    /// How fast a `motion` changes in a frame that moves with `self`.
    pub fn cross_motion(self, motion: Self) -> Self {
        let linear = self.angular.cross(motion.linear) + self.linear.cross(motion.angular);
        Self { angular: self.angular.cross(motion.angular), linear }
    }

    /// The same for a `force`.
    pub fn cross_force(self, force: Self) -> Self {
        let angular = self.angular.cross(force.angular) + self.linear.cross(force.linear);
        Self { angular, linear: self.angular.cross(force.linear) }
    }
}

impl Add for Spatial {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { angular: self.angular + other.angular, linear: self.linear + other.linear }
    }
}

impl Mul<Symbol> for Spatial {
    type Output = Self;

    fn mul(self, factor: Symbol) -> Self {
        Self { angular: self.angular * factor, linear: self.linear * factor }
    }
}

/// The moments xx, yy, zz, xy, xz and yz, the mass times the offset of its centre, and the mass.
#[derive(Clone, Copy)]
pub struct Inertia(pub [Symbol; 10]);

impl Inertia {
    fn of(model: &Model, body: usize, frame: Frame, centre: Vector<Symbol>) -> Self {
        let (mass, principal) = (model.number("body_mass", body), model.vector("body_inertia", body));
        let (rows, [x, y, z]) = (frame.rotation.0, (frame.position - centre).0);
        let moment = |i: usize, j: usize| rows[i].dot(Vector(from_fn(|k| rows[j].0[k] * principal.0[k])));
        Self([
            moment(0, 0) + (y * y + z * z) * mass,
            moment(1, 1) + (x * x + z * z) * mass,
            moment(2, 2) + (x * x + y * y) * mass,
            moment(0, 1) - x * mass * y,
            moment(0, 2) - x * mass * z,
            moment(1, 2) - y * mass * z,
            x * mass,
            y * mass,
            z * mass,
            Symbol::of(mass),
        ])
    }

    pub fn plus(self, other: Self) -> Self {
        Self(from_fn(|index| self.0[index] + other.0[index]))
    }

    pub fn times(self, motion: Spatial) -> Spatial {
        let ([xx, yy, zz, xy, xz, yz, x, y, z, mass], [p, q, r, u, v, w]) = (self.0, motion.numbers());
        Spatial {
            angular: Vector([
                xx * p + xy * q + xz * r - z * v + y * w,
                xy * p + yy * q + yz * r + z * u - x * w,
                xz * p + yz * q + zz * r - y * u + x * v,
            ]),
            linear: motion.angular.cross(Vector([x, y, z])) + motion.linear * mass,
        }
    }
}

/// A pose in spatial terms.
pub struct Centred {
    /// For each body, the centre of mass of its tree.
    pub centres: Vec<Vector<Symbol>>,
    pub inertias: Vec<Inertia>,
    /// The motion of each dof at unit speed.
    pub motions: Vec<Spatial>,
}

impl Centred {
    pub fn new(model: &Model, pose: &Pose) -> Self {
        let moments =
            pose.inertial.iter().zip(model.array("body_mass")).map(|(frame, &mass)| frame.position * mass);
        let moments = model.sum_over_subtrees(moments.collect(), Add::add);
        let (mut centres, mut inertias) = (vec![ORIGIN], vec![Inertia([ZERO; 10])]);
        for body in model.bodies() {
            let root = model.integer("body_rootid", body);
            centres.push(moments[root] * (1.0 / model.number("body_subtreemass", root)));
            inertias.push(Inertia::of(model, body, pose.inertial[body], centres[body]));
        }
        let motions = pose.axes.iter().enumerate().map(|(dof, axis)| match axis.anchor {
            Some(anchor) => {
                let centre = centres[model.integer("dof_bodyid", dof)];
                Spatial { angular: axis.direction, linear: axis.direction.cross(centre - anchor) }
            }
            None => Spatial { angular: ORIGIN, linear: axis.direction },
        });
        Self { motions: motions.collect(), centres, inertias }
    }
}
