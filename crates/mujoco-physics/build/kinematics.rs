//! Where the bodies, joints, geoms and sites are.

use std::array::from_fn;

use crate::algebra::{Quaternion, Vector};
use crate::model::{JointKind, Model};
use crate::symbol::{ONE, Symbol, ZERO};

pub const ORIGIN: Vector<Symbol> = Vector([ZERO; 3]);

/// A rotation matrix, by rows.
#[derive(Clone, Copy)]
pub struct Rotation(pub [Vector<Symbol>; 3]);

impl Rotation {
    fn of(Quaternion([w, x, y, z]): Quaternion<Symbol>) -> Self {
        let (ww, xx, yy, zz) = (w * w, x * x, y * y, z * z);
        Self([
            Vector([(ww - yy) + (xx - zz), (x * y - w * z) * 2.0, (x * z + w * y) * 2.0]),
            Vector([(x * y + w * z) * 2.0, (ww + yy) - (xx + zz), (y * z - w * x) * 2.0]),
            Vector([(x * z - w * y) * 2.0, (y * z + w * x) * 2.0, (ww - yy) - (xx - zz)]),
        ])
    }

    /// The frame's own x, y or z axis.
    pub fn axis(self, axis: usize) -> Vector<Symbol> {
        Vector(self.0.map(|row| row.0[axis]))
    }

    pub fn to_world(self, local: Vector<Symbol>) -> Vector<Symbol> {
        Vector(self.0.map(|row| row.dot(local)))
    }

    pub fn to_local(self, world: Vector<Symbol>) -> Vector<Symbol> {
        Vector(from_fn(|axis| self.axis(axis).dot(world)))
    }
}

fn rotate(Quaternion([w, x, y, z]): Quaternion<Symbol>, vector: Vector<Symbol>) -> Vector<Symbol> {
    let [a, b, c] = vector.0;
    let half = Vector([w * a + y * c - z * b, w * b + z * a - x * c, w * c + x * b - y * a]);
    vector + Vector([x, y, z]).cross(half) * 2.0
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub position: Vector<Symbol>,
    pub orientation: Quaternion<Symbol>,
    pub rotation: Rotation,
}

impl Frame {
    fn new(position: Vector<Symbol>, orientation: Quaternion<Symbol>) -> Self {
        Self { position, orientation, rotation: Rotation::of(orientation) }
    }

    /// The frame that has this position and orientation within `self`.
    fn child(self, position: Vector<Symbol>, orientation: Quaternion<Symbol>) -> Self {
        Self::new(self.rotation.to_world(position) + self.position, self.orientation * orientation)
    }

    /// Takes from the `body`'s or the `inertial` frame what MuJoCo's `sameframe` says to copy and not to compute.
    fn or_copy(self, sameframe: usize, body: Self, inertial: Self) -> Self {
        match sameframe {
            0 => self,
            1 => body,
            2 => inertial,
            3 => Self { position: self.position, ..body },
            _ => Self { position: self.position, ..inertial },
        }
    }
}

/// What one dof does: it moves along `direction`, or turns about it at `anchor`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub direction: Vector<Symbol>,
    pub anchor: Option<Vector<Symbol>>,
}

pub struct Pose {
    pub bodies: Vec<Frame>,
    /// Each body's centre of mass and principal axes.
    pub inertial: Vec<Frame>,
    pub axes: Vec<Axis>,
}

impl Pose {
    /// `half_angles` has the sine and the cosine of half of each hinge's angle.
    pub fn new(model: &Model, qpos: &[Symbol], half_angles: &[Symbol]) -> Self {
        let world = Frame::new(ORIGIN, Quaternion([ONE, ZERO, ZERO, ZERO]));
        let mut pose = Self { bodies: vec![world], inertial: vec![world], axes: Vec::new() };
        let mut half_angles = half_angles.as_chunks::<2>().0.iter();
        for body in model.bodies() {
            let Frame { mut position, mut orientation, .. } = pose.bodies[model.parent(body)]
                .child(model.vector("body_pos", body), model.quaternion("body_quat", body));
            for joint in model.joints_of(body) {
                let (axis, offset) = (model.vector("jnt_axis", joint.id), model.vector("jnt_pos", joint.id));
                let (direction, anchor) = (rotate(orientation, axis), rotate(orientation, offset) + position);
                match joint.kind {
                    JointKind::Free => {
                        position = Vector::from_slice(&qpos[joint.position..]);
                        orientation = Quaternion(from_fn(|i| qpos[joint.position + 3 + i])).normalised();
                        let turned = Rotation::of(orientation.rescaled());
                        for (rotation, anchor) in [(world.rotation, None), (turned, Some(position))] {
                            pose.axes
                                .extend((0..3).map(|axis| Axis { direction: rotation.axis(axis), anchor }));
                        }
                    }
                    JointKind::Slide => {
                        let distance = qpos[joint.position] - model.number("qpos0", joint.position);
                        position = position + direction * distance;
                        pose.axes.push(Axis { direction, anchor: None });
                    }
                    JointKind::Hinge => {
                        let &[sine, cosine] = half_angles.next().expect("a pair for each hinge");
                        orientation = orientation * Quaternion::about(axis, sine, cosine);
                        position = anchor - rotate(orientation, offset);
                        pose.axes.push(Axis { direction, anchor: Some(anchor) });
                    }
                }
            }
            let frame = Frame::new(position, orientation.rescaled());
            let inertial = frame.child(model.vector("body_ipos", body), model.quaternion("body_iquat", body));
            pose.bodies.push(frame);
            pose.inertial.push(inertial.or_copy(model.integer("body_sameframe", body), frame, inertial));
        }
        pose
    }

    /// The frame of a "geom" or a "site".
    pub fn attached(&self, model: &Model, kind: &str, id: usize) -> Frame {
        let field = |name: &str| format!("{kind}_{name}");
        let body = model.integer(&field("bodyid"), id);
        let computed =
            self.bodies[body].child(model.vector(&field("pos"), id), model.quaternion(&field("quat"), id));
        computed.or_copy(model.integer(&field("sameframe"), id), self.bodies[body], self.inertial[body])
    }
}
