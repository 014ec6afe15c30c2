//! Two ways from colour to gray: Gymnasium's Atari preprocessing uses OpenCV's, and its wrapper has its own.

use fearless_simd::{Level, dispatch};

/// `cv2.cvtColor(pixel, cv2.COLOR_RGB2GRAY)`.
pub fn gray([red, green, blue]: [u8; 3]) -> u8 {
    ((9798 * u32::from(red) + 19235 * u32::from(green) + 3735 * u32::from(blue) + (1 << 14)) >> 15) as u8
}

/// The gray of Gymnasium's `GrayscaleObservation`.
#[derive(Clone, Copy, Debug)]
pub struct Luminance(Level);

impl Default for Luminance {
    fn default() -> Self {
        Self(crate::simd_level())
    }
}

impl Luminance {
    /// Writes one byte for each three.
    pub fn convert(self, colours: &[u8], grays: &mut [u8]) {
        dispatch!(self.0, _simd => luminances(colours, grays));
    }
}

#[inline(always)]
fn luminances(colours: &[u8], grays: &mut [u8]) {
    // Adding this leaves the nearest integer in the low bits. Unlike a cast, it has a SIMD form.
    const SHIFT: f64 = (1u64 << 52) as f64;
    for (gray, &[red, green, blue]) in grays.iter_mut().zip(colours.as_chunks::<3>().0) {
        let sum = f64::from(red) * 0.2125 + f64::from(green) * 0.7154 + f64::from(blue) * 0.0721;
        *gray = (sum + SHIFT).to_bits().wrapping_sub(u64::from(sum + SHIFT - SHIFT > sum)) as u8;
    }
}
