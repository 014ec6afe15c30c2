//! The lane types: a double for one env, and SIMD vectors with an env in each lane.
//!
//! A function that works on lanes must be inlined into [`Lanes::vectorize`], which enables the CPU's instructions. That
//! is why this crate prefers `for` loops to closures, which the compiler may leave apart.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use crate::algebra::{Real, TINY, Vector};

pub trait Lanes: Real + 'static {
    /// A truth value for each lane.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + BitXor<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    const COUNT: usize;

    fn vectorize<T>(self, body: impl FnOnce() -> T) -> T;

    fn lanes(&self) -> &[f64];

    fn lanes_mut(&mut self) -> &mut [f64];

    fn less(self, other: Self) -> Self::Mask;

    fn equals(self, other: Self) -> Self::Mask;

    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self;

    /// Bit `i` is set if lane `i` is true.
    fn bits(mask: Self::Mask) -> u32;

    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        Self::bits(mask) != 0
    }

    /// The indices of the true lanes.
    #[inline(always)]
    fn true_lanes(mask: Self::Mask) -> SetBits {
        SetBits(Self::bits(mask))
    }

    #[inline(always)]
    fn below(self, bound: f64) -> Self::Mask {
        self.less(self.constant(bound))
    }

    #[inline(always)]
    fn above(self, bound: f64) -> Self::Mask {
        self.constant(bound).less(self)
    }

    /// Zero in the false lanes.
    #[inline(always)]
    fn only(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, self.constant(0.0))
    }

    /// Takes `value` in the true lanes.
    #[inline(always)]
    fn set(&mut self, mask: Self::Mask, value: Self) {
        *self = Self::select(mask, value, *self);
    }
}

/// The positions of a number's set bits, lowest first.
pub struct SetBits(pub u32);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// [`Real::normalising_factor`]. The square root is seldom needed, and a branch takes it off the critical path.
#[inline(always)]
fn normalising_factor<V: Lanes>(squared_norm: V) -> V {
    #[inline(never)]
    fn by_square_root<V: Lanes>(squared_norm: V) -> V {
        let norm = squared_norm.sqrt();
        V::select((norm - 1.0).abs().above(TINY), norm.recip(), norm.constant(1.0))
    }
    if V::any((squared_norm - 1.0).abs().above(1.6 * TINY)) {
        std::hint::cold_path();
        return by_square_root(squared_norm);
    }
    squared_norm.constant(1.0)
}

/// Implements methods that are each one expression, and always inlined.
macro_rules! inlined {
    ($(fn $name:ident$(<$generic:ident>)?($($parameters:tt)*) -> $returned:ty = $body:expr;)*) => {
        $(#[inline(always)] fn $name$(<$generic>)?($($parameters)*) -> $returned { $body })*
    };
}

impl Real for f64 {
    inlined! {
        fn constant(self, value: f64) -> Self = value;
        fn sqrt(self) -> Self = self.sqrt();
        fn abs(self) -> Self = self.abs();
        fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self = Self::select(self < bound, then, otherwise);
        fn normalising_factor(self) -> Self = normalising_factor(self);
    }
}

impl Lanes for f64 {
    type Mask = bool;
    const COUNT: usize = 1;

    inlined! {
        fn vectorize<T>(self, body: impl FnOnce() -> T) -> T = body();
        fn lanes(&self) -> &[f64] = std::slice::from_ref(self);
        fn lanes_mut(&mut self) -> &mut [f64] = std::slice::from_mut(self);
        fn less(self, other: Self) -> bool = self < other;
        fn equals(self, other: Self) -> bool = self == other;
        fn select(mask: bool, then: Self, otherwise: Self) -> Self = if mask { then } else { otherwise };
        fn bits(mask: bool) -> u32 = mask.into();
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, f64x4, f64x8, mask64x4, mask64x8};

    use super::{Lanes, Real, normalising_factor};

    macro_rules! vector {
        ($vector:ident, $mask:ident, $count:literal) => {
            impl Real for $vector<Avx2> {
                inlined! {
                    fn constant(self, value: f64) -> Self = Self::splat(self.simd, value);
                    fn sqrt(self) -> Self = SimdFloat::sqrt(self);
                    fn abs(self) -> Self = SimdBase::abs(self);
                    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self =
                        self.simd_lt(bound).select(then, otherwise);
                    fn normalising_factor(self) -> Self = normalising_factor(self);
                }
            }

            impl Lanes for $vector<Avx2> {
                type Mask = $mask<Avx2>;
                const COUNT: usize = $count;

                inlined! {
                    fn vectorize<T>(self, body: impl FnOnce() -> T) -> T = self.simd.vectorize(body);
                    fn lanes(&self) -> &[f64] = self.as_slice();
                    fn lanes_mut(&mut self) -> &mut [f64] = self.as_mut_slice();
                    fn less(self, other: Self) -> $mask<Avx2> = self.simd_lt(other);
                    fn equals(self, other: Self) -> $mask<Avx2> = self.simd_eq(other);
                    fn select(mask: $mask<Avx2>, then: Self, otherwise: Self) -> Self = mask.select(then, otherwise);
                    fn bits(mask: $mask<Avx2>) -> u32 = mask.to_bitmask() as u32;
                }
            }
        };
    }

    vector!(f64x4, mask64x4, 4);
    vector!(f64x8, mask64x8, 8);
}

/// Runs `body` as a function of its own, with the instructions of the lanes `proof`.
macro_rules! vectorized {
    ($proof:expr, $body:expr) => {{
        let proof = $proof;
        proof.vectorize(
            #[inline(always)]
            move || $body,
        )
    }};
}

pub(crate) use vectorized;

impl<V: Lanes> Vector<V> {
    #[inline(always)]
    pub fn select(mask: V::Mask, then: Self, otherwise: Self) -> Self {
        let ([x, y, z], [a, b, c]) = (then.0, otherwise.0);
        Self([V::select(mask, x, a), V::select(mask, y, b), V::select(mask, z, c)])
    }

    #[inline(always)]
    pub fn lane(self, lane: usize) -> Vector<f64> {
        Vector(self.0.map(|component| component.lanes()[lane]))
    }

    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, value: Vector<f64>) {
        for (component, value) in self.0.iter_mut().zip(value.0) {
            component.lanes_mut()[lane] = value;
        }
    }

    /// The direction and the length. One that is too short to have a direction gets the x axis.
    #[inline(always)]
    pub fn normalised(self) -> (Self, V) {
        let length = self.dot(self).sqrt();
        let x_axis = Self([length.constant(1.0), length.constant(0.0), length.constant(0.0)]);
        (Self::select(length.below(TINY), x_axis, self * length.recip()), length)
    }
}
