//! glibc's polynomials for the sine and cosine of an f32. Their coefficients are from Arm's Optimized Routines (MIT).

use std::f64::consts::FRAC_2_PI;
use std::ops::{Add, Mul, Sub};

/// The nearest number of quarter turns, and the sine and cosine of the rest of the angle. `D` is one or more f64s.
#[inline(always)]
pub fn reduced_sin_cos<D>(angle: D) -> [D; 3]
where
    D: Copy
        + Add<Output = D>
        + Sub<Output = D>
        + Mul<Output = D>
        + Add<f64, Output = D>
        + Mul<f64, Output = D>,
{
    const SINE: [f64; 3] =
        [-0.166_666_549_437_010_84, 0.008_332_178_146_138_854, -0.000_195_172_989_813_857_25];
    const COSINE: [f64; 4] = [
        -0.499_999_997_251_082_24,
        0.041_666_623_324_344_516,
        -0.001_388_676_379_437_604,
        2.439_045_070_356_454_2e-5,
    ];
    // In two parts both products are exact, so the difference is rounded once, as glibc's fused one is.
    const QUARTER_TURN: f64 = std::f64::consts::FRAC_PI_2;
    const HIGH_PART: f64 = QUARTER_TURN as f32 as f64;
    const NO_FRACTION: f64 = (3_u64 << 51) as f64;

    // In f32, a few angles that lie half-way between two quarter turns would be given to the wrong one.
    let quarter_turns = angle * FRAC_2_PI + NO_FRACTION + -NO_FRACTION;
    let x = angle - quarter_turns * HIGH_PART - quarter_turns * (QUARTER_TURN - HIGH_PART);
    let square = x * x;
    let (cube, fourth) = (square * x, square * square);
    let sine = x + cube * SINE[0] + cube * square * (square * SINE[2] + SINE[1]);
    let cosine =
        square * COSINE[0] + 1.0 + fourth * COSINE[1] + fourth * square * (square * COSINE[3] + COSINE[2]);
    [quarter_turns, sine, cosine]
}
