//! Twice as many lanes as the widest vector has.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::lanes::{Lanes, Mask, inlined};

/// Two vectors as one. Their operations alternate, so the CPU works on one while the other waits for a result.
#[derive(Clone, Copy)]
pub struct Twin<V>(pub [V; 2]);

/// Calls a function for each half of its arguments.
macro_rules! each_half {
    ($function:path, $($twin:expr),+) => { Twin([$function($($twin.0[0]),+), $function($($twin.0[1]),+)]) };
}

macro_rules! binary_operators {
    ($($trait:ident $method:ident),+) => {$(
        impl<V: Copy + $trait<Output = V>> $trait for Twin<V> {
            type Output = Self;
            inlined! { fn $method(self, other: Self) -> Self = each_half!($trait::$method, self, other); }
        }
    )+};
}

macro_rules! unary_operators {
    ($($trait:ident $method:ident),+) => {$(
        impl<V: Copy + $trait<Output = V>> $trait for Twin<V> {
            type Output = Self;
            inlined! { fn $method(self) -> Self = each_half!($trait::$method, self); }
        }
    )+};
}

macro_rules! operators_with_a_number {
    ($($trait:ident $method:ident),+) => {$(
        impl<V: Lanes> $trait<f32> for Twin<V> {
            type Output = Self;
            inlined! { fn $method(self, number: f32) -> Self = self.$method(self.constant(number)); }
        }
    )+};
}

binary_operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor);
unary_operators!(Neg neg, Not not);
operators_with_a_number!(Add add, Sub sub, Mul mul);

impl<M: Mask> Mask for Twin<M> {
    const LEN: usize = 2 * M::LEN;

    inlined! {
        fn bits(self) -> u64 = self.0[0].bits() | self.0[1].bits() << M::LEN;
        fn any(self) -> bool = (self.0[0] | self.0[1]).any();
        fn all(self) -> bool = (self.0[0] & self.0[1]).all();
    }
}

impl<V: Lanes> Lanes for Twin<V> {
    type Mask = Twin<V::Mask>;

    inlined! {
        fn constant(self, value: f32) -> Self = Self([self.0[0].constant(value); 2]);
        fn get(&self, lane: usize) -> f32 = self.0[lane / V::Mask::LEN].get(lane % V::Mask::LEN);
        fn set(&mut self, lane: usize, value: f32) -> () = self.0[lane / V::Mask::LEN].set(lane % V::Mask::LEN, value);
        fn below(self, other: Self) -> Self::Mask = each_half!(V::below, self, other);
        fn at_most(self, other: Self) -> Self::Mask = each_half!(V::at_most, self, other);
        fn equals(self, other: Self) -> Self::Mask = each_half!(V::equals, self, other);
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            each_half!(V::select, mask, if_true, if_false);
        fn lesser(self, other: Self) -> Self = each_half!(V::lesser, self, other);
        fn greater(self, other: Self) -> Self = each_half!(V::greater, self, other);
        fn square_root(self) -> Self = each_half!(V::square_root, self);
    }

    #[inline(always)]
    fn reduced_sin_cos(self) -> [Self; 3] {
        let Twin([low, high]) = each_half!(V::reduced_sin_cos, self);
        [Self([low[0], high[0]]), Self([low[1], high[1]]), Self([low[2], high[2]])]
    }
}
