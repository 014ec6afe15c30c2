//! Keeps a body out of the terrain, and gives it friction.

use super::unrolled::unrolled;
use crate::engine::body::Contact;
use crate::engine::figure::{InverseMass, Part};
use crate::engine::geometry::{Pose, Vec2};
use crate::engine::impulse::ContactImpulse;
use crate::engine::lanes::{Lanes, Lanewise, Mask, lanewise};
use crate::engine::motion::{Position, Velocity};
use crate::engine::{SKIN, SLOP};

/// How many steps a velocity iteration has for one contact.
pub const CONTACT_STEPS: usize = 3;

/// A [`Manifold`](crate::engine::manifold::Manifold) and its friction in numbers alone, so that it fits in lanes.
///
/// All zeros stand for no contact. With no normal, such a lane gets no impulse.
#[derive(Clone, Copy, Default)]
pub struct Touch<T = f32> {
    /// 1 if the face is the terrain's and -1 if it is the body's, which turns its normal toward the body.
    toward_body: T,
    normal: Vec2<T>,
    face_point: Vec2<T>,
    points: [Vec2<T>; 2],
    point_count: T,
    friction: T,
}

lanewise!(Touch { toward_body, normal, face_point, points, point_count, friction });

impl From<&Contact> for Touch {
    #[inline(always)]
    fn from(contact: &Contact) -> Self {
        let Some(manifold) = &contact.manifold else { return Self::default() };
        Self {
            toward_body: 1.0 - 2.0 * f32::from(manifold.face.is_on_body),
            normal: manifold.face.normal,
            face_point: manifold.face.point,
            points: [manifold.points[0].position, manifold.points[1].position],
            point_count: 1.0 + f32::from(manifold.has_two_points),
            friction: contact.friction,
        }
    }
}

/// One point of a contact, in the world.
struct Located<T> {
    point: Vec2<T>,
    /// Out of the face.
    normal: Vec2<T>,
    /// The point's height above the face, without the skins.
    height: T,
}

/// The inverse of the mass that an impulse at one arm meets at another, where both go along `direction`.
#[inline(always)]
fn response<T: Lanes>(mass: InverseMass<T>, arms: [Vec2<T>; 2], direction: Vec2<T>) -> T {
    arms[0].cross(direction) * mass.angular * arms[1].cross(direction) + mass.linear
}

impl<T: Lanes> Touch<T> {
    #[inline(always)]
    fn has_point(&self, index: usize) -> T::Mask {
        self.point_count.constant(index as f32).below(self.point_count)
    }

    #[inline(always)]
    fn locate(&self, index: usize, pose: Pose<T>) -> Located<T> {
        let on_body = self.toward_body.below(self.toward_body.constant(0.0));
        let normal = pose.rotation.apply(self.normal).where_else(on_body, &self.normal);
        let face_point = pose.apply(self.face_point).where_else(on_body, &self.face_point);
        let point = self.points[index].where_else(on_body, &pose.apply(self.points[index]));
        Located { point, normal, height: (point - face_point).dot(normal) }
    }

    /// Moves the body out of the terrain by the share `rate` of one point's depth, and returns the separation that it
    /// found there, or 0 where there is no such point. Only the `active` lanes matter.
    #[inline(always)]
    pub fn separate(
        &self,
        index: usize,
        part: &Part,
        position: &mut Position<T>,
        rate: f32,
        active: T::Mask,
    ) -> T {
        const MAX_CORRECTION: f32 = 0.2;
        let (zero, is_present) = (self.friction.constant(0.0), self.has_point(index) & active);
        if !is_present.any() {
            return zero;
        }
        let Located { point, normal, height } = self.locate(index, position.pose(part));
        let separation = T::select(is_present, height - SKIN - SKIN, zero);
        let error = ((separation + SLOP) * rate).clamped(zero.constant(-MAX_CORRECTION), zero);
        if error.below(zero).any() {
            let mass = part.inverse_mass.in_lanes(zero);
            let (arm, normal) = (point - position.linear, normal * self.toward_body);
            position.push_at(mass, normal * (-error / response(mass, [arm; 2], normal)), arm);
        }
        separation
    }
}

/// One point of a [`ContactConstraint`].
#[derive(Clone, Copy)]
struct PointConstraint<T> {
    /// From the centre of mass.
    arm: Vec2<T>,
    normal_mass: T,
    tangent_mass: T,
}

/// A symmetric matrix of two rows.
#[derive(Clone, Copy)]
struct Symmetric<T> {
    diagonal: Vec2<T>,
    off_diagonal: T,
}

impl<T: Lanes> Symmetric<T> {
    #[inline(always)]
    fn times(&self, Vec2 { x, y }: Vec2<T>) -> Vec2<T> {
        Vec2 {
            x: self.diagonal.x * x + self.off_diagonal * y,
            y: self.off_diagonal * x + self.diagonal.y * y,
        }
    }
}

/// A contact as the velocity iterations need it.
pub struct ContactConstraint<T: Lanes> {
    mass: InverseMass<T>,
    /// Toward the body.
    normal: Vec2<T>,
    tangent: Vec2<T>,
    friction: T,
    points: [PointConstraint<T>; 2],
    /// Where the second point counts. Elsewhere its impulses are zero, and stay so.
    pub is_pair: T::Mask,
    any_is_pair: bool,
    /// How the normal speeds at both points answer to the normal impulses, and the inverse of that.
    coupling: Symmetric<T>,
    inverse_coupling: Symmetric<T>,
    pub impulses: [ContactImpulse<T>; 2],
    noted_impulses: [ContactImpulse<T>; 2],
}

impl<T: Lanes> ContactConstraint<T> {
    #[inline(always)]
    pub fn new(
        touch: &Touch<T>,
        impulses: [ContactImpulse<T>; 2],
        mass: InverseMass<T>,
        pose: Pose<T>,
        center: Vec2<T>,
    ) -> Self {
        // Two points that are too close together would make the coupling all but singular.
        const MAX_CONDITION: f32 = 1000.0;
        let (zero, one) = (center.x.constant(0.0), center.x.constant(1.0));
        let normal = touch.locate(0, pose).normal * touch.toward_body;
        let mut points = [PointConstraint { arm: center, normal_mass: zero, tangent_mass: zero }; 2];
        for (index, constraint) in points.iter_mut().enumerate() {
            let Located { point, normal: outwards, height } = touch.locate(index, pose);
            // Midway between the two skins.
            let arm = ((point + outwards * (-height + SKIN)) + (point - outwards * SKIN)) * 0.5f32 - center;
            let normal_mass = one / response(mass, [arm; 2], normal);
            *constraint = PointConstraint {
                arm,
                normal_mass,
                tangent_mass: one / response(mass, [arm; 2], normal.right()),
            };
        }

        let arms = [points[0].arm, points[1].arm];
        let diagonal =
            Vec2 { x: response(mass, [arms[0]; 2], normal), y: response(mass, [arms[1]; 2], normal) };
        let off_diagonal = response(mass, arms, normal);
        let determinant = diagonal.x * diagonal.y - off_diagonal * off_diagonal;
        let is_pair = touch.has_point(1) & (diagonal.x * diagonal.x).below(determinant * MAX_CONDITION);
        let scale = one / determinant;
        let impulses = [impulses[0], impulses[1].where_else(is_pair, &ContactImpulse::filled(zero))];
        Self {
            mass,
            normal,
            tangent: normal.right(),
            friction: touch.friction,
            points,
            is_pair,
            any_is_pair: is_pair.any(),
            coupling: Symmetric { diagonal, off_diagonal },
            inverse_coupling: Symmetric {
                diagonal: Vec2 { x: diagonal.y, y: diagonal.x } * scale,
                off_diagonal: -scale * off_diagonal,
            },
            impulses,
            noted_impulses: impulses,
        }
    }

    /// Applies the impulses of the last step.
    #[inline(always)]
    pub fn warm_start(&self, velocity: &mut Velocity<T>) {
        for (point, impulse) in self.points.iter().zip(&self.impulses) {
            velocity.push_at(
                self.mass,
                self.normal * impulse.normal + self.tangent * impulse.friction,
                point.arm,
            );
        }
    }

    /// Remembers the impulses as they are now.
    #[inline(always)]
    pub fn note(&mut self) {
        self.noted_impulses = self.impulses;
    }

    /// The lanes whose impulses are the noted ones.
    #[inline(always)]
    pub fn repeats(&self) -> T::Mask {
        self.noted_impulses.same_as(&self.impulses)
    }

    /// One velocity iteration.
    #[inline(always)]
    pub fn solve(&mut self, velocity: &mut Velocity<T>) {
        unrolled!(step in CONTACT_STEPS => { self.solve_step(step, velocity) });
    }

    /// One of its steps: the friction at each point, and then the normals.
    #[inline(always)]
    pub fn solve_step(&mut self, step: usize, velocity: &mut Velocity<T>) {
        match step {
            0 => self.solve_friction(0, velocity),
            1 if self.any_is_pair => self.solve_friction(1, velocity),
            1 => {}
            _ => self.solve_normal(velocity),
        }
    }

    #[inline(always)]
    fn solve_friction(&mut self, index: usize, velocity: &mut Velocity<T>) {
        let (point, impulse) = (&self.points[index], &mut self.impulses[index]);
        if impulse.same_as(&ContactImpulse::filled(self.friction.constant(0.0))).all() {
            return;
        }
        let (speed, limit) = (velocity.at(point.arm).dot(self.tangent), self.friction * impulse.normal);
        let new = (impulse.friction - point.tangent_mass * speed).clamped(-limit, limit);
        velocity.push_at(self.mass, self.tangent * (new - impulse.friction), point.arm);
        impulse.friction = new;
    }

    #[inline(always)]
    fn solve_normal(&mut self, velocity: &mut Velocity<T>) {
        let arms = [self.points[0].arm, self.points[1].arm];
        let old = Vec2 { x: self.impulses[0].normal, y: self.impulses[1].normal };
        let (zero, speed) = (old.x.constant(0.0), velocity.at(arms[0]).dot(self.normal));
        let mut new = Vec2 { x: (old.x - self.points[0].normal_mass * speed).greater(zero), y: old.y };
        if self.any_is_pair {
            let speeds = Vec2 { x: speed, y: velocity.at(arms[1]).dot(self.normal) };
            new = self.paired_impulses(old, speeds).where_else(self.is_pair, &new);
        }
        if (old.same_as(&Vec2::filled(zero)) & new.same_as(&old)).all() {
            return;
        }
        (self.impulses[0].normal, self.impulses[1].normal) = (new.x, new.y);
        let pushes = [self.normal * (new.x - old.x), self.normal * (new.y - old.y)];
        if self.any_is_pair {
            velocity.push(
                self.mass,
                pushes[0] + pushes[1],
                arms[0].cross(pushes[0]) + arms[1].cross(pushes[1]),
            );
        } else {
            velocity.push_at(self.mass, pushes[0], arms[0]);
        }
    }

    /// The total impulses with which neither point sinks or pulls: from both, the first, the second or neither,
    /// whichever fits first.
    #[inline(always)]
    fn paired_impulses(&self, old: Vec2<T>, speeds: Vec2<T>) -> Vec2<T> {
        let (zero, cross_speed) = (old.x.constant(0.0), self.coupling.off_diagonal);
        let unaided = speeds - self.coupling.times(old);
        let both = -self.inverse_coupling.times(unaided);
        let both_fit = neither_is_negative(both.x, both.y);
        if (both_fit | !self.is_pair).all() {
            return both;
        }
        let first = Vec2 { x: -self.points[0].normal_mass * unaided.x, y: zero };
        let second = Vec2 { x: zero, y: -self.points[1].normal_mass * unaided.y };
        let mut chosen = Vec2::filled(zero).where_else(neither_is_negative(unaided.x, unaided.y), &old);
        chosen =
            second.where_else(neither_is_negative(second.y, cross_speed * second.y + unaided.x), &chosen);
        chosen = first.where_else(neither_is_negative(first.x, cross_speed * first.x + unaided.y), &chosen);
        both.where_else(both_fit, &chosen)
    }
}

#[inline(always)]
fn neither_is_negative<T: Lanes>(first: T, second: T) -> T::Mask {
    first.constant(0.0).at_most(first.lesser(second))
}
