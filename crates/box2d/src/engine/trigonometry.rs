//! The sine and cosine of an f32, with the bits of glibc's `sincosf`.
//!
//! The reference calls glibc, which is not correctly rounded, and another last bit changes the whole episode.
//! So we evaluate glibc's polynomials.

use super::lanes::{Lanes, Mask};

/// From this angle on glibc reduces its argument in another way, and we ask the platform.
const LARGE_ANGLE: f32 = 120.0;

/// The nearest integer, for a number below 2^22.
#[inline(always)]
fn nearest<T: Lanes>(x: T) -> T {
    const NO_FRACTION: f32 = 12_582_912.0;
    x + NO_FRACTION - NO_FRACTION
}

#[inline(always)]
pub fn sin_cos<T: Lanes>(angle: T) -> (T, T) {
    let [quarter_turns, sine, cosine] = angle.reduced_sin_cos();

    // The quadrant runs from -2 to 2. Its own sine and cosine are each 0, 1 or -1, so turning by it is exact.
    let quadrant = quarter_turns - nearest(quarter_turns * 0.25) * 4.0;
    let size = quadrant.greater(-quadrant);
    let (quadrant_sine, quadrant_cosine) = (quadrant * (-size + 2.0), -size + 1.0);
    let mut turned =
        (sine * quadrant_cosine + cosine * quadrant_sine, cosine * quadrant_cosine - sine * quadrant_sine);

    if angle.constant(LARGE_ANGLE).at_most(angle.greater(-angle)).any() {
        turned = ask_platform(angle, turned);
    }
    turned
}

#[cold]
#[inline(never)]
fn ask_platform<T: Lanes>(angles: T, (mut sines, mut cosines): (T, T)) -> (T, T) {
    for lane in (0..T::Mask::LEN).filter(|&lane| angles.get(lane).abs() >= LARGE_ANGLE) {
        sines.set(lane, angles.get(lane).sin());
        cosines.set(lane, angles.get(lane).cos());
    }
    (sines, cosines)
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    fn all_bits() -> std::ops::Range<u32> {
        0..(2.0 * LARGE_ANGLE).to_bits()
    }

    fn assert_equal_to_glibc(bits: impl Iterator<Item = u32>) {
        let wrong: Vec<f32> = bits
            .map(f32::from_bits)
            .flat_map(|size| [size, -size])
            .filter(|&angle| sin_cos(angle) != angle.sin_cos())
            .take(20)
            .collect();
        assert_eq!(wrong, []);
    }

    #[test]
    fn a_sample_of_angles_gets_the_bits_of_glibc() {
        assert_equal_to_glibc(all_bits().step_by(1009));
    }

    #[test]
    fn angles_between_two_quarter_turns_get_the_bits_of_glibc() {
        let middles = (0..80).map(|turns| ((turns as f32 + 0.5) * std::f32::consts::FRAC_PI_2).to_bits());
        assert_equal_to_glibc(middles.flat_map(|bits| bits - 8..=bits + 8));
    }

    #[test]
    #[ignore = "two billion angles; run by scripts/test --full"]
    fn every_angle_gets_the_bits_of_glibc() {
        assert_equal_to_glibc(all_bits());
    }
}
