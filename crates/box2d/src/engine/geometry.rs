//! Vectors, poses and boxes.

use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, Lanewise, inlined, lanewise};
use super::trigonometry::sin_cos;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vec2<T = f32> {
    pub x: T,
    pub y: T,
}

lanewise!(Vec2 { x, y });

/// A point that an env has worked out in f64, rounded as it enters the engine.
pub const fn vec2(x: f64, y: f64) -> Vec2 {
    Vec2 { x: x as f32, y: y as f32 }
}

impl<T: Lanes> Add for Vec2<T> {
    type Output = Self;
    inlined! { fn add(self, other: Self) -> Self = Self { x: self.x + other.x, y: self.y + other.y }; }
}

impl<T: Lanes> Sub for Vec2<T> {
    type Output = Self;
    inlined! { fn sub(self, other: Self) -> Self = Self { x: self.x - other.x, y: self.y - other.y }; }
}

impl<T: Lanes> Neg for Vec2<T> {
    type Output = Self;
    inlined! { fn neg(self) -> Self = Self { x: -self.x, y: -self.y }; }
}

impl<T: Mul<Factor, Output = T>, Factor: Copy> Mul<Factor> for Vec2<T> {
    type Output = Self;
    inlined! { fn mul(self, factor: Factor) -> Self = Self { x: self.x * factor, y: self.y * factor }; }
}

impl<T: Lanes> Vec2<T> {
    #[inline(always)]
    pub fn dot(self, other: Self) -> T {
        self.x * other.x + self.y * other.y
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> T {
        self.x * other.y - self.y * other.x
    }

    /// Turned clockwise by a right angle.
    #[inline(always)]
    pub fn right(self) -> Self {
        Self { x: self.y, y: -self.x }
    }

    #[inline(always)]
    pub fn length(self) -> T {
        self.dot(self).square_root()
    }
}

impl Vec2 {
    pub const ZERO: Self = Self { x: 0.0, y: 0.0 };

    /// With length 1, unless it has next to none.
    #[inline]
    pub fn unit(self) -> Self {
        let length = self.length();
        if length < f32::EPSILON { self } else { self * (1.0 / length) }
    }

    /// The same in every lane.
    #[inline(always)]
    pub fn in_lanes<T: Lanes>(self, like: T) -> Vec2<T> {
        Vec2 { x: like.constant(self.x), y: like.constant(self.y) }
    }
}

/// The index and the value of the least of `values`. Ties go to the first.
#[inline]
pub fn least(values: impl Iterator<Item = f32>) -> (usize, f32) {
    values.enumerate().fold((0, f32::MAX), |best, next| if next.1 < best.1 { next } else { best })
}

/// A rotation anticlockwise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rotation<T = f32> {
    sine: T,
    cosine: T,
}

lanewise!(Rotation { sine, cosine });

impl<T: Lanes> Rotation<T> {
    #[inline(always)]
    pub fn by(angle: T) -> Self {
        let (sine, cosine) = sin_cos(angle);
        Self { sine, cosine }
    }

    #[inline(always)]
    pub fn apply(self, Vec2 { x, y }: Vec2<T>) -> Vec2<T> {
        Vec2 { x: self.cosine * x - self.sine * y, y: self.sine * x + self.cosine * y }
    }

    #[inline(always)]
    pub fn undo(self, Vec2 { x, y }: Vec2<T>) -> Vec2<T> {
        Vec2 { x: self.cosine * x + self.sine * y, y: self.cosine * y - self.sine * x }
    }
}

/// Takes a shape's own coordinates to the world's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pose<T = f32> {
    pub origin: Vec2<T>,
    pub rotation: Rotation<T>,
}

lanewise!(Pose { origin, rotation });

impl Pose {
    /// The terrain's.
    pub const IDENTITY: Self = Self { origin: Vec2::ZERO, rotation: Rotation { sine: 0.0, cosine: 1.0 } };
}

impl<T: Lanes> Pose<T> {
    #[inline(always)]
    pub fn apply(self, point: Vec2<T>) -> Vec2<T> {
        self.rotation.apply(point) + self.origin
    }

    #[inline(always)]
    pub fn undo(self, point: Vec2<T>) -> Vec2<T> {
        self.rotation.undo(point - self.origin)
    }
}

/// A box along the axes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub lower: Vec2,
    pub upper: Vec2,
}

impl Bounds {
    /// What a fat box has on each side, so that it need not follow every small move of its shape.
    pub const FAT_MARGIN: f32 = 0.1;

    /// Around at least one point.
    #[inline]
    pub fn around(points: &[Vec2]) -> Self {
        let of = |point| Self { lower: point, upper: point };
        points[1..].iter().fold(of(points[0]), |bounds, &point| bounds.union(of(point)))
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            lower: Vec2 { x: self.lower.x.lesser(other.lower.x), y: self.lower.y.lesser(other.lower.y) },
            upper: Vec2 { x: self.upper.x.greater(other.upper.x), y: self.upper.y.greater(other.upper.y) },
        }
    }

    #[inline]
    pub fn widened(self, margin: f32) -> Self {
        let margin = Vec2 { x: margin, y: margin };
        Self { lower: self.lower - margin, upper: self.upper + margin }
    }

    /// Reaching further by `offset`, on the sides that it points to.
    #[inline]
    pub fn stretched(self, offset: Vec2) -> Self {
        self.union(Self { lower: self.lower + offset, upper: self.upper + offset })
    }

    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        is_ordered(self.lower, other.lower) & is_ordered(other.upper, self.upper)
    }

    /// Boxes that only abut do too.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        is_ordered(self.lower, other.upper) & is_ordered(other.lower, self.upper)
    }
}

#[inline]
fn is_ordered(low: Vec2, high: Vec2) -> bool {
    (low.x <= high.x) & (low.y <= high.y)
}
