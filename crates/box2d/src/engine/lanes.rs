//! The numbers that the solver is written over: one f32, or an f32 for each of several worlds.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, mask32x8, mask32x16};

use super::polynomials::reduced_sin_cos;

/// One f32 in each lane. Every operation gives each lane the bits that a lone f32 gets.
///
/// Whatever is generic over this must be `#[inline(always)]`, closures too, or it is compiled without SIMD.
pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    /// A boolean in each lane.
    type Mask: Mask;

    /// `value` in every lane. `self` only proves that the CPU has this kind of vector.
    fn constant(self, value: f32) -> Self;
    fn get(&self, lane: usize) -> f32;
    fn set(&mut self, lane: usize, value: f32);
    fn below(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    fn square_root(self) -> Self;

    /// [`reduced_sin_cos`] of each lane, which computes in f64.
    fn reduced_sin_cos(self) -> [Self; 3];

    #[inline(always)]
    fn clamped(self, low: Self, high: Self) -> Self {
        self.lesser(high).greater(low)
    }
}

/// The result of comparing [`Lanes`].
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    /// The number of lanes.
    const LEN: usize;

    /// Lane 0 is the lowest bit.
    fn bits(self) -> u64;
    fn any(self) -> bool;
    fn all(self) -> bool;

    #[inline(always)]
    fn holds_in(self, lane: usize) -> bool {
        self.bits() >> lane & 1 == 1
    }
}

/// Implements methods that are each one expression.
macro_rules! inlined {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty = $body:expr;)+) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result {
            $body
        }
    )+};
}

impl Mask for bool {
    const LEN: usize = 1;

    inlined! {
        fn bits(self) -> u64 = self.into();
        fn any(self) -> bool = self;
        fn all(self) -> bool = self;
    }
}

impl Lanes for f32 {
    type Mask = bool;

    inlined! {
        fn constant(self, value: f32) -> Self = value;
        fn get(&self, _lane: usize) -> f32 = *self;
        fn set(&mut self, _lane: usize, value: f32) -> () = *self = value;
        fn below(self, other: Self) -> bool = self < other;
        fn at_most(self, other: Self) -> bool = self <= other;
        fn equals(self, other: Self) -> bool = self == other;
        fn select(mask: bool, if_true: Self, if_false: Self) -> Self = if mask { if_true } else { if_false };
        fn lesser(self, other: Self) -> Self = if self < other { self } else { other };
        fn greater(self, other: Self) -> Self = if self > other { self } else { other };
        fn square_root(self) -> Self = self.sqrt();
    }

    #[inline(always)]
    fn reduced_sin_cos(self) -> [Self; 3] {
        let [quarter_turns, sine, cosine] = reduced_sin_cos(f64::from(self));
        [quarter_turns as f32, sine as f32, cosine as f32]
    }
}

macro_rules! vector_lanes {
    ($vector:ident, $mask:ident) => {
        impl<S: Simd> Mask for $mask<S> {
            const LEN: usize = <$vector<S> as SimdBase<S>>::LEN;

            inlined! {
                fn bits(self) -> u64 = self.to_bitmask();
                fn any(self) -> bool = self.any_true();
                fn all(self) -> bool = self.all_true();
            }
        }

        impl<S: Simd> Lanes for $vector<S> {
            type Mask = $mask<S>;

            inlined! {
                fn constant(self, value: f32) -> Self = Self::splat(self.simd, value);
                fn get(&self, lane: usize) -> f32 = self[lane];
                fn set(&mut self, lane: usize, value: f32) -> () = self[lane] = value;
                fn below(self, other: Self) -> $mask<S> = self.simd_lt(other);
                fn at_most(self, other: Self) -> $mask<S> = self.simd_le(other);
                fn equals(self, other: Self) -> $mask<S> = self.simd_eq(other);
                fn select(mask: $mask<S>, if_true: Self, if_false: Self) -> Self = mask.select(if_true, if_false);
                fn lesser(self, other: Self) -> Self = self.min(other);
                fn greater(self, other: Self) -> Self = self.max(other);
                fn square_root(self) -> Self = self.sqrt();
            }

            #[inline(always)]
            fn reduced_sin_cos(self) -> [Self; 3] {
                let angles = self.widen();
                let (low, high) = (reduced_sin_cos(angles.0), reduced_sin_cos(angles.1));
                [low[0].narrow(high[0]), low[1].narrow(high[1]), low[2].narrow(high[2])]
            }
        }
    };
}

vector_lanes!(f32x8, mask32x8);
vector_lanes!(f32x16, mask32x16);

/// Something made of [`Lanes`], which each world enters and leaves as the same thing made of f32s.
pub trait Lanewise<T: Lanes>: Copy {
    /// What one lane holds.
    type Single: Copy;

    /// `value` in every field.
    fn filled(value: T) -> Self;
    fn lane(&self, lane: usize) -> Self::Single;
    fn set_lane(&mut self, lane: usize, value: Self::Single);
    /// The lanes in which every field is equal.
    fn same_as(&self, other: &Self) -> T::Mask;
    /// Our lanes where `mask` holds, and the other's elsewhere.
    fn where_else(&self, mask: T::Mask, other: &Self) -> Self;
}

impl<T: Lanes> Lanewise<T> for T {
    type Single = f32;

    inlined! {
        fn filled(value: T) -> Self = value;
        fn lane(&self, lane: usize) -> f32 = self.get(lane);
        fn set_lane(&mut self, lane: usize, value: f32) -> () = self.set(lane, value);
        fn same_as(&self, other: &Self) -> T::Mask = self.equals(*other);
        fn where_else(&self, mask: T::Mask, other: &Self) -> Self = T::select(mask, *self, *other);
    }
}

impl<T: Lanes, L: Lanewise<T>> Lanewise<T> for [L; 2] {
    type Single = [L::Single; 2];

    inlined! {
        fn filled(value: T) -> Self = [L::filled(value); 2];
        fn lane(&self, lane: usize) -> Self::Single = [self[0].lane(lane), self[1].lane(lane)];
        fn same_as(&self, other: &Self) -> T::Mask = self[0].same_as(&other[0]) & self[1].same_as(&other[1]);
        fn where_else(&self, mask: T::Mask, other: &Self) -> Self =
            [self[0].where_else(mask, &other[0]), self[1].where_else(mask, &other[1])];
    }

    #[inline(always)]
    fn set_lane(&mut self, lane: usize, value: Self::Single) {
        self[0].set_lane(lane, value[0]);
        self[1].set_lane(lane, value[1]);
    }
}

/// Implements [`Lanewise`] for a struct, field by field.
macro_rules! lanewise {
    ($name:ident { $($field:ident),+ }) => {
        impl<T: Lanes> Lanewise<T> for $name<T> {
            type Single = $name<f32>;

            #[inline(always)]
            fn filled(value: T) -> Self {
                Self { $($field: Lanewise::<T>::filled(value)),+ }
            }

            #[inline(always)]
            fn lane(&self, lane: usize) -> $name<f32> {
                $name { $($field: Lanewise::<T>::lane(&self.$field, lane)),+ }
            }

            #[inline(always)]
            fn set_lane(&mut self, lane: usize, value: $name<f32>) {
                $(Lanewise::<T>::set_lane(&mut self.$field, lane, value.$field);)+
            }

            #[inline(always)]
            fn same_as(&self, other: &Self) -> T::Mask {
                $(Lanewise::<T>::same_as(&self.$field, &other.$field))&+
            }

            #[inline(always)]
            fn where_else(&self, mask: T::Mask, other: &Self) -> Self {
                Self { $($field: Lanewise::<T>::where_else(&self.$field, mask, &other.$field)),+ }
            }
        }
    };
}

pub(super) use {inlined, lanewise};
