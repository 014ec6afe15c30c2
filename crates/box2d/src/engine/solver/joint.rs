//! Holds a hinge together, drives its motor and stops it at its limits.

use serde::{Deserialize, Serialize};

use crate::engine::figure::{Figure, Hinge, Part};
use crate::engine::geometry::{Pose, Rotation, Vec2};
use crate::engine::lanes::{Lanes, Lanewise, Mask, lanewise};
use crate::engine::motion::{Coordinates, Position, Velocity};
use crate::engine::{ANGULAR_SLOP, SLOP};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Motor<T = f32> {
    pub speed: T,
    /// The most that it can give in one step.
    pub max_impulse: T,
}

lanewise!(Motor { speed, max_impulse });

/// What a hinge carries from one step to the next. The impulses are those that the child got.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct JointState<T = f32> {
    pub motor: Motor<T>,
    /// -1 at the lower limit, 1 at the upper, and otherwise 0. It holds for a whole step.
    pub limit_side: T,
    pub pin_impulse: Vec2<T>,
    pub motor_impulse: T,
    pub limit_impulse: T,
}

lanewise!(JointState { motor, limit_side, pin_impulse, motor_impulse, limit_impulse });

impl JointState {
    /// Whether it is at a limit, with its motor at full power. The solver is quickest if this holds in all lanes.
    pub fn is_steady(&self) -> bool {
        (self.limit_side != 0.0) & (self.motor_impulse.abs() >= self.motor.max_impulse)
    }
}

/// A hinge with its two parts. All of it is known to the compiler.
#[derive(Clone, Copy)]
pub struct Link {
    hinge: &'static Hinge,
    parent: &'static Part,
    child: &'static Part,
}

impl Link {
    #[inline(always)]
    pub fn of<F: Figure>(index: usize) -> Self {
        let hinge = &F::HINGES[index];
        Self { hinge, parent: &F::PARTS[hinge.parts[0]], child: &F::PARTS[hinge.parts[1]] }
    }

    #[inline(always)]
    fn inverse_mass(self) -> f32 {
        self.parent.inverse_mass.linear + self.child.inverse_mass.linear
    }

    #[inline(always)]
    fn inverse_inertia(self) -> f32 {
        self.parent.inverse_mass.angular + self.child.inverse_mass.angular
    }

    /// The parent's and the child's among those of all bodies.
    #[inline(always)]
    pub fn pick<V: Copy>(self, bodies: &[V]) -> [V; 2] {
        [bodies[self.hinge.parts[0]], bodies[self.hinge.parts[1]]]
    }

    /// From each centre of mass to the pin.
    #[inline(always)]
    fn arms<T: Lanes>(self, rotations: [Rotation<T>; 2], like: T) -> [Vec2<T>; 2] {
        let own = [self.hinge.anchors[0] - self.parent.center, self.hinge.anchors[1] - self.child.center];
        [rotations[0].apply(own[0].in_lanes(like)), rotations[1].apply(own[1].in_lanes(like))]
    }

    #[inline(always)]
    fn angle<T: Lanes>(self, positions: &[Position<T>]) -> T {
        let [parent, child] = self.pick(positions);
        child.angular - parent.angular - self.hinge.zero_angle
    }

    /// Gives the child an angular impulse, and the parent its opposite.
    #[inline(always)]
    fn twist<T: Lanes>(self, bodies: &mut [Coordinates<T>], impulse: T) {
        let [parent, child] = self.hinge.parts;
        bodies[parent].angular = bodies[parent].angular - impulse * self.parent.inverse_mass.angular;
        bodies[child].angular = bodies[child].angular + impulse * self.child.inverse_mass.angular;
    }

    /// Likewise for an impulse at the pin, with its moment about each of them.
    #[inline(always)]
    fn push<T: Lanes>(self, bodies: &mut [Coordinates<T>], impulse: Vec2<T>, moments: [T; 2]) {
        bodies[self.hinge.parts[0]].pull(self.parent.inverse_mass.in_lanes(impulse.x), impulse, moments[0]);
        bodies[self.hinge.parts[1]].push(self.child.inverse_mass.in_lanes(impulse.x), impulse, moments[1]);
    }

    /// One position iteration. Returns the lanes in which the hinge was as good as it need be.
    #[inline(always)]
    pub fn align<T: Lanes>(self, limit_side: T, positions: &mut [Position<T>]) -> T::Mask {
        const MAX_CORRECTION: f32 = 8.0 / 180.0 * std::f32::consts::PI;
        let zero = limit_side.constant(0.0);
        let [lower, upper] = [zero.constant(self.hinge.limits[0]), zero.constant(self.hinge.limits[1])];
        let excess = (self.angle(positions) - T::select(limit_side.below(zero), lower, upper)) * limit_side;
        let correction = (excess - ANGULAR_SLOP).clamped(zero, zero.constant(MAX_CORRECTION));
        if zero.below(correction).any() {
            self.twist(positions, correction * (limit_side * -(1.0 / self.inverse_inertia())));
        }

        let [parent, child] = self.pick(positions);
        let [a, b] = self.arms([Rotation::by(parent.angular), Rotation::by(child.angular)], zero);
        let gap = child.linear + b - parent.linear - a;
        // The factors are in another order than for velocities, and so round differently.
        let (inertia_a, inertia_b) = (self.parent.inverse_mass.angular, self.child.inverse_mass.angular);
        let response = PinResponse::new(
            a.y * inertia_a * a.y + self.inverse_mass() + b.y * inertia_b * b.y,
            a.x * -inertia_a * a.y - b.x * inertia_b * b.y,
            a.x * inertia_a * a.x + self.inverse_mass() + b.x * inertia_b * b.x,
        );
        let impulse = response.cancel(gap);
        self.push(positions, impulse, [a.cross(impulse), b.cross(impulse)]);
        gap.length().at_most(zero.constant(SLOP)) & excess.at_most(zero.constant(ANGULAR_SLOP))
    }
}

/// How the two ends of the pin move apart under an impulse: a symmetric matrix of two rows.
#[derive(Clone, Copy)]
struct PinResponse<T> {
    xx: T,
    xy: T,
    yy: T,
    /// -1 over the determinant.
    scale: T,
}

lanewise!(PinResponse { xx, xy, yy, scale });

impl<T: Lanes> PinResponse<T> {
    #[inline(always)]
    fn new(xx: T, xy: T, yy: T) -> Self {
        Self { xx, xy, yy, scale: xx.constant(-1.0) / (xx * yy - xy * xy) }
    }

    /// The impulse that undoes `error`.
    #[inline(always)]
    fn cancel(&self, error: Vec2<T>) -> Vec2<T> {
        Vec2 { x: self.yy * error.x - self.xy * error.y, y: self.xx * error.y - self.xy * error.x }
            * self.scale
    }
}

#[inline(always)]
fn dot<T: Lanes>(a: [T; 3], b: [T; 3]) -> T {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn cross<T: Lanes>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// An impulse at the pin, one around it, and the moment of both about each centre of mass.
#[derive(Clone, Copy)]
struct Push<T> {
    impulse: Vec2<T>,
    twist: T,
    moments: [T; 2],
}

lanewise!(Push { impulse, twist, moments });

/// A hinge as the velocity iterations need it.
#[derive(Clone, Copy)]
pub struct JointConstraint<T> {
    pub state: JointState<T>,
    arms: [Vec2<T>; 2],
    pin: PinResponse<T>,
    /// How the pin's ends move apart under an angular impulse. With `pin` it makes a matrix of three rows.
    twist_response: Vec2<T>,
    /// The cross product of that matrix's last two columns, and -1 over its determinant.
    cofactors: [T; 3],
    scale: T,
    /// -1 where the hinge is at neither limit, and else 0.
    free_bias: T,
    all_are_free: bool,
    noted_impulses: [T; 2],
}

impl<T: Lanes> JointConstraint<T> {
    /// A stand-in for an array's unused places.
    #[inline(always)]
    pub fn filled(value: T) -> Self {
        Self {
            state: Lanewise::filled(value),
            arms: Lanewise::filled(value),
            pin: Lanewise::filled(value),
            twist_response: Lanewise::filled(value),
            cofactors: [value; 3],
            scale: value,
            free_bias: value,
            all_are_free: true,
            noted_impulses: [value; 2],
        }
    }

    #[inline(always)]
    pub fn new(link: Link, mut state: JointState<T>, positions: &[Position<T>], poses: [Pose<T>; 2]) -> Self {
        let angle = link.angle(positions);
        let (zero, one) = (angle.constant(0.0), angle.constant(1.0));
        let [lower, upper] = [angle.constant(link.hinge.limits[0]), angle.constant(link.hinge.limits[1])];
        let side = T::select(angle.at_most(lower), -one, T::select(upper.at_most(angle), one, zero));
        state.limit_impulse = T::select(side.equals(state.limit_side), state.limit_impulse, zero);
        state.limit_side = side;

        let [a, b] = link.arms([poses[0].rotation, poses[1].rotation], zero);
        let (inertia_a, inertia_b) = (link.parent.inverse_mass.angular, link.child.inverse_mass.angular);
        let mut joint = Self {
            state,
            arms: [a, b],
            pin: PinResponse::new(
                a.y * a.y * inertia_a + link.inverse_mass() + b.y * b.y * inertia_b,
                -a.y * a.x * inertia_a - b.y * b.x * inertia_b,
                a.x * a.x * inertia_a + link.inverse_mass() + b.x * b.x * inertia_b,
            ),
            twist_response: Vec2 {
                x: -a.y * inertia_a - b.y * inertia_b,
                y: a.x * inertia_a + b.x * inertia_b,
            },
            cofactors: [zero; 3],
            scale: zero,
            free_bias: side * side - one,
            all_are_free: side.equals(zero).all(),
            noted_impulses: [state.motor_impulse, state.limit_impulse],
        };
        let [x, y, z] = joint.columns(link);
        joint.cofactors = cross(y, z);
        joint.scale = -one / dot(x, joint.cofactors);
        joint
    }

    #[inline(always)]
    fn columns(&self, link: Link) -> [[T; 3]; 3] {
        let (PinResponse { xx, xy, yy, .. }, twist) = (self.pin, self.twist_response);
        [[xx, xy, twist.x], [xy, yy, twist.y], [twist.x, twist.y, xx.constant(link.inverse_inertia())]]
    }

    /// Applies the impulses of the last step.
    #[inline(always)]
    pub fn warm_start(&self, link: Link, velocities: &mut [Velocity<T>]) {
        let JointState { pin_impulse, motor_impulse, limit_impulse, .. } = self.state;
        let moments = [
            self.arms[0].cross(pin_impulse) + motor_impulse + limit_impulse,
            self.arms[1].cross(pin_impulse) + motor_impulse + limit_impulse,
        ];
        link.push(velocities, pin_impulse, moments);
    }

    /// The lanes whose motor and limit have the impulses of the previous call, or those that they started with.
    #[inline(always)]
    pub fn repeats(&mut self) -> T::Mask {
        let impulses = [self.state.motor_impulse, self.state.limit_impulse];
        std::mem::replace(&mut self.noted_impulses, impulses).same_as(&impulses)
    }

    /// One velocity iteration. Returns the impulse at the pin, for the caller to add to the state.
    #[inline(always)]
    pub fn solve(&mut self, link: Link, velocities: &mut [Velocity<T>]) -> Vec2<T> {
        self.solve_motor(link, velocities);

        let ([parent, child], [a, b]) = (link.pick(velocities), self.arms);
        let drift = child.at(b) - parent.linear;
        let drift = Vec2 { x: drift.x + parent.angular * a.y, y: drift.y - parent.angular * a.x };
        if self.all_are_free {
            let impulse = self.pin.cancel(drift);
            link.push(velocities, impulse, [a.cross(impulse), b.cross(impulse)]);
            return impulse;
        }

        // Stop the drift and the turning at once, by Cramer's rule.
        let ([x, y, z], error) = (self.columns(link), [drift.x, drift.y, child.angular - parent.angular]);
        let impulse = Vec2 { x: dot(error, self.cofactors), y: dot(x, cross(error, z)) } * self.scale;
        let unscaled_twist = dot(x, cross(y, error));
        let mut push = self.push(impulse, unscaled_twist * self.scale);

        // A limit cannot pull. Where it would, it takes back all that it has given, which for a free hinge is nothing.
        let (given, side) = (self.state.limit_impulse, self.state.limit_side);
        let lets_go = (self.free_bias - given * side).below(unscaled_twist * (self.scale * side));
        if lets_go.any() {
            push = self
                .push(self.pin.cancel(drift - self.twist_response * given), -given)
                .where_else(lets_go, &push);
        }
        self.state.limit_impulse = given + push.twist;
        link.push(velocities, push.impulse, push.moments);
        push.impulse
    }

    #[inline(always)]
    fn push(&self, impulse: Vec2<T>, twist: T) -> Push<T> {
        Push {
            impulse,
            twist,
            moments: [self.arms[0].cross(impulse) + twist, self.arms[1].cross(impulse) + twist],
        }
    }

    #[inline(always)]
    fn solve_motor(&mut self, link: Link, velocities: &mut [Velocity<T>]) {
        let ([parent, child], Motor { speed, max_impulse }) = (link.pick(velocities), self.state.motor);
        let (old, error) = (self.state.motor_impulse, child.angular - parent.angular - speed);
        let new = (old - error * (1.0 / link.inverse_inertia())).clamped(-max_impulse, max_impulse);
        // A motor mostly stays at full power. The CPU predicts that, and goes on without waiting for `new`.
        if !(new.equals(old) & max_impulse.at_most(old.greater(-old))).all() {
            self.state.motor_impulse = new;
            link.twist(velocities, new - old);
        }
    }
}
