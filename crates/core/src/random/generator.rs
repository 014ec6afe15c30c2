//! PCG64, with NumPy's ways of drawing from it.

use rand_core::RngCore;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

use super::{Seed, SeedSequence};

/// `numpy.random.Generator(PCG64(SeedSequence(seed)))`, which is what Gymnasium gives an env.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generator {
    bits: Pcg64,
    /// NumPy keeps the upper half of a 64-bit output for the next 32-bit draw.
    spare: Option<u32>,
}

impl Generator {
    /// The generator that Gymnasium makes from this seed.
    pub fn new(seed: impl Into<Seed>) -> Self {
        Self::from_sequence(&SeedSequence::new(&seed.into()))
    }

    /// `Generator(PCG64(sequence))`.
    pub fn from_sequence(sequence: &SeedSequence) -> Self {
        let words = sequence.generate_state::<8>().map(u128::from);
        let wide = |w: &[u128]| (w[0] | w[1] << 32) << 64 | w[2] | w[3] << 32;
        Self { bits: Pcg64::new(wide(&words[..4]), wide(&words[4..])), spare: None }
    }

    /// A generator with a random state and stream.
    pub(crate) fn child(&mut self) -> Self {
        let [state, stream] =
            [(); 2].map(|()| u128::from(self.next_u64()) << 64 | u128::from(self.next_u64()));
        Self { bits: Pcg64::new(state, stream), spare: None }
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.bits.next_u64()
    }

    /// 32 random bits.
    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        self.spare.take().unwrap_or_else(|| {
            let bits = self.next_u64();
            self.spare = Some((bits >> 32) as u32);
            bits as u32
        })
    }

    /// `random()`: uniform in `[0, 1)`.
    #[inline]
    pub fn random(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// `uniform(low, high)`.
    #[inline]
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.random()
    }

    /// `integers(low, high)`: uniform in `[low, high)`, which must not be empty.
    #[inline]
    pub fn integers(&mut self, low: i64, high: i64) -> i64 {
        assert!(low < high, "there is no integer in [{low}, {high})");
        low.wrapping_add_unsigned(self.up_to(high.abs_diff(low) - 1))
    }

    /// `choice(items)`.
    #[inline]
    pub fn choice<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.integers(0, items.len() as i64) as usize]
    }

    /// `shuffle(items)`. Unlike `integers`, it masks its bits and draws again while they are too large.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len() as u64).rev() {
            let mut draw = || if last <= u32::MAX.into() { self.next_u32().into() } else { self.next_u64() };
            let other = loop {
                let masked = draw() & u64::MAX >> last.leading_zeros();
                if masked <= last {
                    break masked;
                }
            };
            items.swap(last as usize, other as usize);
        }
    }

    /// Uniform in `[0, max]`, by Lemire's method on as few bits as NumPy uses.
    #[inline]
    pub fn up_to(&mut self, max: u64) -> u64 {
        if max == 0 {
            return 0;
        }
        let width = if max <= u32::MAX.into() { 32 } else { 64 };
        let (count, all) = (u128::from(max) + 1, 1u128 << width);
        loop {
            let bits = if width == 32 { self.next_u32().into() } else { self.next_u64() };
            let product = u128::from(bits) * count;
            let rest = product & (all - 1);
            if rest >= count || rest >= all % count {
                return (product >> width) as u64;
            }
        }
    }

    /// An exponential variate of mean 1. NumPy's ziggurat gives other bits.
    pub(crate) fn exponential(&mut self) -> f64 {
        -(-self.random()).ln_1p()
    }
}
