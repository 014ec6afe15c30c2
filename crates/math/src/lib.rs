//! Sine, cosine and squares with the very bits that NumPy returns.
//!
//! For float64 NumPy calls the platform's libm, which is not correctly rounded, and an upright CartPole
//! multiplies a last-bit error by 4e16 over an episode. glibc does promise to be within 0.55 ulp for sine
//! and cosine, and within 0.52 for `pow`. So the wide path computes a value to far more than 53 bits; where
//! that lies well clear of a rounding boundary, glibc can only return the nearest double. The other
//! lanes, about one in seven, ask libm.
//!
//! `envyard-core` re-exports this crate as `math`. It stands apart so that code which is slow to compile can use it
//! and need not be rebuilt with the core.
#![forbid(unsafe_code)]

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};
use std::hint::black_box;

/// libm's `sin`. Hiding the argument keeps the compiler from pairing it with a cosine as `sincos`.
#[inline(always)]
pub fn sin(x: f64) -> f64 {
    black_box(x).sin()
}

/// NumPy's `x ** 2` for a scalar, which is libm's `pow` and not always `x * x`.
#[inline(always)]
pub fn square(x: f64) -> f64 {
    x.powf(black_box(2.0))
}

/// The same for a float32.
#[inline(always)]
pub fn square_single(x: f32) -> f32 {
    x.powf(black_box(2.0))
}

/// `f` of every lane's index.
#[inline(always)]
pub fn each<const N: usize>(mut f: impl FnMut(usize) -> f64) -> [f64; N] {
    let mut lanes = [0.0; N];
    for (index, lane) in lanes.iter_mut().enumerate() {
        *lane = f(index);
    }
    lanes
}

/// Functions of up to 64 lanes. `WIDE` needs fused multiply-add in hardware, and glibc.
pub struct Math<const WIDE: bool>;

impl<const WIDE: bool> Math<WIDE> {
    /// The sines and the cosines.
    #[inline(always)]
    pub fn sin_cos<const N: usize>(x: &[f64; N]) -> ([f64; N], [f64; N]) {
        let (mut sines, mut cosines) = ([f64::NAN; N], [f64::NAN; N]);
        Self::sin_cos_into(x, &mut sines, &mut cosines);
        (sines, cosines)
    }

    /// The same for slices of one length.
    #[inline(always)]
    pub fn sin_cos_into(x: &[f64], sines: &mut [f64], cosines: &mut [f64]) {
        assert!(x.len() <= 64 && sines.len() == x.len() && cosines.len() == x.len());
        for lane in 0..x.len() {
            (sines[lane], cosines[lane]) = if WIDE { sure_sin_cos(x[lane]) } else { (f64::NAN, f64::NAN) };
        }
        ask_libm(sines, x, sin);
        ask_libm(cosines, x, f64::cos);
    }

    /// The cosines.
    #[inline(always)]
    pub fn cos<const N: usize>(x: &[f64; N]) -> [f64; N] {
        let mut cosines = [f64::NAN; N];
        for lane in 0..if WIDE { N } else { 0 } {
            cosines[lane] = sure_sin_cos(x[lane]).1;
        }
        ask_libm(&mut cosines, x, f64::cos);
        cosines
    }

    /// [`square`] of every lane.
    #[inline(always)]
    pub fn square<const N: usize>(x: &[f64; N]) -> [f64; N] {
        let mut squares = [f64::NAN; N];
        for lane in 0..if WIDE { N } else { 0 } {
            let (high, low) = product(x[lane], x[lane]);
            let in_range = (high > 1e-24) & (high < 1e24);
            squares[lane] = if in_range { if_sure(high, low, 0.475) } else { f64::NAN };
        }
        ask_libm(&mut squares, x, square);
        squares
    }
}

/// Replaces the lanes that are NaN, which stands for "not sure".
#[inline(always)]
fn ask_libm(values: &mut [f64], x: &[f64], libm: impl Fn(f64) -> f64) {
    let mut unsure = 0u64;
    for (lane, value) in values.iter().enumerate() {
        unsure |= u64::from(value.is_nan()) << lane;
    }
    while unsure != 0 {
        let lane = unsure.trailing_zeros() as usize;
        unsure &= unsure - 1;
        values[lane] = libm(x[lane]);
    }
}

/// `a * b` exactly, as a sum.
#[inline(always)]
fn product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.mul_add(b, -(a * b)))
}

/// `large + small` exactly, as a sum.
#[inline(always)]
fn sum(large: f64, small: f64) -> (f64, f64) {
    (large + small, (large - (large + small)) + small)
}

/// The double nearest to `high + low` if it is within `margin` ulp, else NaN.
#[inline(always)]
fn if_sure(high: f64, low: f64, margin: f64) -> f64 {
    let (nearest, rest) = sum(high, low);
    if rest.mul_add(0.5 / margin, nearest) == nearest { nearest } else { f64::NAN }
}

/// The Taylor series from `z^0 / first!` on, with every second factorial and alternating signs.
#[inline(always)]
fn series<const FIRST: usize>(z: f64) -> f64 {
    let coefficients = const {
        let (mut coefficients, mut factorial, mut n) = ([0.0; 7], 1.0, 1);
        while n < FIRST + 14 {
            factorial *= n as f64;
            if n >= FIRST && (n - FIRST).is_multiple_of(2) {
                coefficients[(n - FIRST) / 2] = 1.0 / factorial;
            }
            n += 1;
        }
        coefficients
    };
    let mut total = coefficients[6];
    for term in (0..6).rev() {
        total = total.mul_add(-z, coefficients[term]);
    }
    total
}

/// The sine and the cosine, good to 0.02 ulp before rounding. Each is NaN unless glibc must agree.
#[inline(always)]
fn sure_sin_cos(x: f64) -> (f64, f64) {
    const MARGIN: f64 = 0.425;
    /// Adding this rounds to an integer and leaves it in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    const FRAC_PI_2_LOW: f64 = 6.123_233_995_736_766e-17;
    const SIXTH: (f64, f64) = (1.0 / 6.0, 9.251_858_538_542_97e-18);

    let rounded = x.mul_add(FRAC_2_PI, ROUND);
    let (quadrant, turns) = (rounded.to_bits(), rounded - ROUND);
    let (r, r_low) = sum((-turns).mul_add(FRAC_PI_2, x), -turns * FRAC_PI_2_LOW);
    let (z, z_low) = product(r, r);

    // r - r^3 / 6 in two doubles, and the small rest in one.
    let (cube, cube_low) = product(r, z);
    let (third, third_low) = product(cube, SIXTH.0);
    let third_low = r.mul_add(z_low, cube_low).mul_add(SIXTH.0, third_low);
    let (sine, sine_low) = sum(r, -third);
    let sine_low = sine_low + cube.mul_add(z.mul_add(series::<5>(z), -SIXTH.1), -third_low);

    // 1 - r^2 / 2 + r^4 / 24 in two doubles, and the small rest in one.
    let (fourth, fourth_low) = product(z, z);
    let (term, term_low) = product(fourth, SIXTH.0 / 4.0);
    let term_low = (z + z).mul_add(z_low, fourth_low).mul_add(SIXTH.0 / 4.0, term_low);
    let (half, half_low) = sum(1.0, -0.5 * z);
    let (cosine, cosine_low) = sum(half, term);
    let rest = fourth.mul_add((-z).mul_add(series::<6>(z), SIXTH.1 / 4.0), term_low);
    let cosine_low = cosine_low + z_low.mul_add(-0.5, half_low) + rest;

    let (sine, cosine) = (
        if_sure(sine, r_low.mul_add(cosine, sine_low), MARGIN),
        if_sure(cosine, (-r_low).mul_add(sine, cosine_low), MARGIN),
    );
    let (sine, cosine) = if quadrant & 1 == 0 { (sine, cosine) } else { (cosine, -sine) };
    let sign = if quadrant & 2 == 0 { 1.0 } else { -1.0 };
    let sign = if (x.abs() < 1e3) & (r.abs() > 1e-7) { sign } else { f64::NAN };
    (sine * sign, cosine * sign)
}

/// NumPy's float32 sine (`quarter_turns` 0) or cosine (1), which on a CPU with FMA is its own polynomial.
pub fn numpy_single_sine(x: f32, quarter_turns: i32) -> f32 {
    #[cfg(target_arch = "x86_64")]
    let has_fma = std::arch::is_x86_feature_detected!("fma") && std::arch::is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    let has_fma = true;
    match quarter_turns {
        0 if !has_fma || x.abs() > 117_435.99 => return x.sin(),
        1 if !has_fma || x.abs() > 71_476.06 => return x.cos(),
        _ => {}
    }
    const ROUND: f32 = 12_582_912.0;
    const MINUS_HALF_PI: [u32; 3] = [0xbfc9_0fd8, 0xb4a8_885a, 0xa7c2_34c4];
    const COSINE: [u32; 5] = [0x37cc_730b, 0xbab6_036e, 0x3d2a_aa9e, 0xbf00_0000, 0x3f80_0000];
    const SINE: [u32; 5] = [0x363e_9dde, 0xb950_35dd, 0x3c08_88cd, 0xbe2a_aaab, 0];
    let turns = x.mul_add(std::f32::consts::FRAC_2_PI, ROUND) - ROUND;
    let r = MINUS_HALF_PI.iter().fold(x, |r, &part| turns.mul_add(f32::from_bits(part), r));
    let polynomial =
        |bits: [u32; 5]| bits.iter().fold(0.0, |total: f32, &c| total.mul_add(r * r, f32::from_bits(c)));
    let quadrant = turns as i32 + quarter_turns;
    let value = if quadrant & 1 == 0 { polynomial(SINE).mul_add(r, r) } else { polynomial(COSINE) };
    if quadrant & 2 == 0 { value } else { 0.0 - value }
}
