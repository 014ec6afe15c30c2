//! Where a body is and how it moves.

use std::f32::consts::FRAC_PI_2;

use serde::{Deserialize, Serialize};

use super::figure::{InverseMass, Part};
use super::geometry::{Pose, Rotation, Vec2};
use super::lanes::{Lanes, Lanewise, lanewise};

/// A position or a velocity: of the centre of mass, and around it. The solver corrects both in the same way.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Coordinates<T = f32> {
    pub linear: Vec2<T>,
    pub angular: T,
}

lanewise!(Coordinates { linear, angular });

pub type Position<T = f32> = Coordinates<T>;
pub type Velocity<T = f32> = Coordinates<T>;

impl<T: Lanes> Coordinates<T> {
    /// Applies an impulse and its moment about the centre of mass.
    #[inline(always)]
    pub fn push(&mut self, mass: InverseMass<T>, impulse: Vec2<T>, moment: T) {
        self.linear = self.linear + impulse * mass.linear;
        self.angular = self.angular + moment * mass.angular;
    }

    /// Applies the opposite of what [`Self::push`] does.
    #[inline(always)]
    pub fn pull(&mut self, mass: InverseMass<T>, impulse: Vec2<T>, moment: T) {
        self.linear = self.linear - impulse * mass.linear;
        self.angular = self.angular - moment * mass.angular;
    }

    /// Applies an impulse at the end of an arm from the centre of mass.
    #[inline(always)]
    pub fn push_at(&mut self, mass: InverseMass<T>, impulse: Vec2<T>, arm: Vec2<T>) {
        self.push(mass, impulse, arm.cross(impulse));
    }

    /// For a velocity, that of the end of an arm.
    #[inline(always)]
    pub fn at(&self, arm: Vec2<T>) -> Vec2<T> {
        Vec2 { x: self.linear.x - self.angular * arm.y, y: self.linear.y + self.angular * arm.x }
    }

    /// For a position, the pose of the part's polygon.
    #[inline(always)]
    pub fn pose(&self, part: &Part) -> Pose<T> {
        let rotation = Rotation::by(self.angular);
        Pose { origin: self.linear - rotation.apply(part.center.in_lanes(self.angular)), rotation }
    }
}

impl Position {
    /// The position at the fraction `t` of the way to `end`.
    #[inline]
    pub fn toward(self, end: Self, t: f32) -> Self {
        Self {
            linear: self.linear * (1.0 - t) + end.linear * t,
            angular: (1.0 - t) * self.angular + t * end.angular,
        }
    }

    /// Moves for some seconds, after slowing `velocity` if it would go too far.
    #[inline]
    pub fn advance(&mut self, velocity: &mut Velocity, seconds: f32) {
        const MAX_DISTANCE: f32 = 2.0;
        const MAX_TURN: f32 = FRAC_PI_2;
        let (offset, turn) = (velocity.linear * seconds, velocity.angular * seconds);
        if offset.dot(offset) > MAX_DISTANCE * MAX_DISTANCE {
            velocity.linear = velocity.linear * (MAX_DISTANCE / offset.length());
        }
        if turn * turn > MAX_TURN * MAX_TURN {
            velocity.angular *= MAX_TURN / turn.abs();
        }
        self.linear = self.linear + velocity.linear * seconds;
        self.angular += velocity.angular * seconds;
    }
}
