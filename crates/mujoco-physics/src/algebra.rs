//! Vectors, quaternions and sums, each with MuJoCo's order of operations.
//!
//! The build script includes this file too, and runs it on symbols where the engine runs it on lanes.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// A length or a divisor below this counts as zero.
pub const TINY: f64 = 1e-15;

/// The four operations, with a right-hand side of type `T`.
pub trait Arithmetic<T>:
    Sized + Add<T, Output = Self> + Sub<T, Output = Self> + Mul<T, Output = Self> + Div<T, Output = Self>
{
}

impl<T, R> Arithmetic<T> for R where
    R: Add<T, Output = R> + Sub<T, Output = R> + Mul<T, Output = R> + Div<T, Output = R>
{
}

/// A double, several in SIMD lanes, or a symbol that stands for one.
pub trait Real: Copy + Arithmetic<Self> + Arithmetic<f64> + Neg<Output = Self> {
    /// A constant of the same type. SIMD lanes can only be made from lanes, which prove that the CPU has them.
    fn constant(self, value: f64) -> Self;

    fn sqrt(self) -> Self;

    fn abs(self) -> Self;

    /// `if self < bound { then } else { otherwise }`.
    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self;

    /// What normalises a quaternion whose squared norm is `self`: exactly 1 if the norm is within [`TINY`] of 1.
    fn normalising_factor(self) -> Self;

    #[inline(always)]
    fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    #[inline(always)]
    fn at_least(self, low: f64) -> Self {
        self.if_less(self.constant(low), self.constant(low), self)
    }

    /// Keeps a NaN.
    #[inline(always)]
    fn clip(self, low: f64, high: f64) -> Self {
        self.constant(high).if_less(self, self.constant(high), self.at_least(low))
    }
}

/// Joins the four partial sums of a dot product.
#[inline(always)]
pub fn fold<R: Real>(sums: [R; 4]) -> R {
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}

/// The dot product of whole groups of four, of which there is at least one.
#[inline(always)]
pub fn dot_of_groups<R: Real>(a: &[[R; 4]], b: &[[R; 4]]) -> R {
    let mut sums = [a[0][0] * b[0][0], a[0][1] * b[0][1], a[0][2] * b[0][2], a[0][3] * b[0][3]];
    for group in 1..a.len() {
        for (place, sum) in sums.iter_mut().enumerate() {
            *sum = *sum + a[group][place] * b[group][place];
        }
    }
    fold(sums)
}

/// A dot product summed from left to right. The slices are not empty.
#[inline(always)]
pub fn plain_dot<R: Real>(a: &[R], b: &[R]) -> R {
    let mut total = a[0] * b[0];
    for index in 1..a.len() {
        total = total + a[index] * b[index];
    }
    total
}

/// MuJoCo's dense dot product: the groups of four, plus the sum of the rest. The slices are not empty.
#[inline(always)]
pub fn dot<R: Real>(a: &[R], b: &[R]) -> R {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks(), b[..a.len()].as_chunks());
    match (a_groups.is_empty(), a_rest.is_empty()) {
        (true, _) => plain_dot(a_rest, b_rest),
        (false, true) => dot_of_groups(a_groups, b_groups),
        (false, false) => dot_of_groups(a_groups, b_groups) + plain_dot(a_rest, b_rest),
    }
}

#[derive(Clone, Copy)]
pub struct Vector<R>(pub [R; 3]);

impl<R: Real> Vector<R> {
    /// The first three of `numbers`.
    #[inline(always)]
    pub fn from_slice(numbers: &[R]) -> Self {
        Self([numbers[0], numbers[1], numbers[2]])
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> R {
        plain_dot(&self.0, &other.0)
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let ([x, y, z], [a, b, c]) = (self.0, other.0);
        Self([y * c - z * b, z * a - x * c, x * b - y * a])
    }
}

impl<R: Real> Add for Vector<R> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1], self.0[2] + other.0[2]])
    }
}

impl<R: Real> Sub for Vector<R> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self([self.0[0] - other.0[0], self.0[1] - other.0[1], self.0[2] - other.0[2]])
    }
}

impl<R: Copy + Mul<T, Output = R>, T: Copy> Mul<T> for Vector<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: T) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}

/// In the order w, x, y, z.
#[derive(Clone, Copy)]
pub struct Quaternion<R>(pub [R; 4]);

impl<R: Real> Quaternion<R> {
    /// The rotation about a unit `axis`, from the sine and the cosine of half its angle.
    #[inline(always)]
    pub fn about(axis: Vector<R>, sine: R, cosine: R) -> Self {
        let [x, y, z] = (axis * sine).0;
        Self([cosine, x, y, z])
    }

    /// One that is too short to have a direction becomes the identity.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        let (squared_norm, [w, x, y, z]) = (self.squared_norm(), self.rescaled().0);
        let (norm, tiny, zero) = (squared_norm.sqrt(), w.constant(TINY), w.constant(0.0));
        Self([
            norm.if_less(tiny, w.constant(1.0), w),
            norm.if_less(tiny, zero, x),
            norm.if_less(tiny, zero, y),
            norm.if_less(tiny, zero, z),
        ])
    }

    /// Normalises one that is known not to be short, as a product of rotations is.
    #[inline(always)]
    pub fn rescaled(self) -> Self {
        let ([w, x, y, z], factor) = (self.0, self.squared_norm().normalising_factor());
        Self([w * factor, x * factor, y * factor, z * factor])
    }

    #[inline(always)]
    fn squared_norm(self) -> R {
        let [w, x, y, z] = self.0;
        (w * w + x * x) + (y * y + z * z)
    }
}

impl<R: Real> Mul for Quaternion<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let ([w, x, y, z], [a, b, c, d]) = (self.0, other.0);
        Self([
            (w * a - x * b) - (y * c + z * d),
            (w * b + x * a) + (y * d - z * c),
            (w * c - x * d) + (y * a + z * b),
            (w * d + x * c) + (z * a - y * b),
        ])
    }
}
