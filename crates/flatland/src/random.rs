//! NumPy's legacy `RandomState`, as far as Flatland draws from it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha512};

use crate::error::{Error, Result, ensure};

pub(crate) const WORDS: usize = 624;
const LAG: usize = 397;

/// A Mersenne Twister whose draws equal those of `numpy.random.RandomState`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(Vec<u32>, usize)", into = "(Vec<u32>, usize)")]
pub struct RandomState {
    words: Box<[u32; WORDS]>,
    position: usize,
}

impl RandomState {
    /// The generator that flatland-rl derives from `seed`, by way of SHA-512.
    pub fn from_flatland_seed(seed: u64) -> Self {
        let digest = Sha512::digest(seed.to_string());
        let key = [0, 4].map(|at| u32::from_le_bytes(std::array::from_fn(|i| digest[at + i])));
        // The reference writes the hash as base 2^32 digits, without a leading zero.
        Self::from_key(&key[..if key[1] == 0 { 1 } else { 2 }])
    }

    /// `RandomState(seed)`.
    pub fn new(seed: u32) -> Self {
        let mut words = Box::new([seed; WORDS]);
        for i in 1..WORDS {
            words[i] = fold(words[i - 1]).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Self { words, position: WORDS }
    }

    /// Matsumoto and Nishimura's `init_by_array`, for keys shorter than the state.
    fn from_key(key: &[u32]) -> Self {
        let mut state = Self::new(19_650_218);
        let words = &mut state.words;
        let mut i = 1;
        for round in 0..2 * WORDS - 1 {
            words[i] = if round < WORDS {
                let j = round % key.len();
                let mixed = words[i] ^ fold(words[i - 1]).wrapping_mul(1_664_525);
                mixed.wrapping_add(key[j]).wrapping_add(j as u32)
            } else {
                (words[i] ^ fold(words[i - 1]).wrapping_mul(1_566_083_941)).wrapping_sub(i as u32)
            };
            i += 1;
            if i == WORDS {
                words[0] = words[WORDS - 1];
                i = 1;
            }
        }
        words[0] = 1 << 31;
        state
    }

    #[inline]
    fn word(&mut self) -> u32 {
        if self.position >= WORDS {
            twist::<2>(&mut self.words, 1);
            self.position = 0;
        }
        let mut word = self.words[self.position];
        self.position += 1;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// `rand()`: uniform in `[0, 1)`.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        let (high, low) = (self.word() >> 5, self.word() >> 6);
        ((i64::from(high) << 26) | i64::from(low)) as f64 / (1u64 << 53) as f64
    }

    /// Moves on as `rand(count)` would, without computing the numbers.
    pub(crate) fn skip_uniforms(&mut self, count: usize) {
        let end = self.position + 2 * count;
        let twists = end.saturating_sub(1) / WORDS;
        twist::<9>(&mut self.words, twists / 8);
        twist::<2>(&mut self.words, twists % 8);
        self.position = end - twists * WORDS;
    }

    /// `randint(bound)`, for a bound of at most 2^32. A bound of 0 or 1 gives 0 and draws nothing.
    pub fn below(&mut self, bound: usize) -> usize {
        if bound <= 1 {
            return 0;
        }
        let largest = (bound - 1) as u32;
        let mask = u32::MAX >> largest.leading_zeros();
        loop {
            let draw = self.word() & mask;
            if draw <= largest {
                return draw as usize;
            }
        }
    }

    /// `choice(items)`. Panics if there are none.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// `choice(len(weights), p=weights)`. The weights need not sum to one.
    pub fn weighted(&mut self, weights: &[f64]) -> usize {
        let total: f64 = weights.iter().sum();
        let draw = self.uniform();
        let mut sum = 0.0;
        let chosen = weights.iter().position(|weight| {
            sum += weight;
            sum / total > draw
        });
        chosen.unwrap_or(0)
    }

    /// `choice(population, count, replace=False)`, which shuffles the whole population.
    pub fn sample(&mut self, population: usize, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..population).collect();
        for i in (1..population).rev() {
            order.swap(i, self.below(i + 1));
        }
        order.truncate(count);
        order
    }
}

fn fold(word: u32) -> u32 {
    word ^ (word >> 30)
}

/// Renews the state `rounds * (BLOCKS - 1)` times.
fn twist<const BLOCKS: usize>(words: &mut [u32; WORDS], rounds: usize) {
    fearless_simd::dispatch!(envyard_core::simd_level(), _ => twist_in_lanes::<BLOCKS>(words, rounds));
}

/// Every episode skips two million words, so this is one long loop of whole vectors, over a buffer that
/// stays in the first cache.
#[inline(always)]
fn twist_in_lanes<const BLOCKS: usize>(words: &mut [u32; WORDS], rounds: usize) {
    const LANES: usize = 16;
    #[repr(align(64))]
    struct Aligned<T>(T);

    let mut blocks = Aligned([*words; BLOCKS]);
    for _ in 0..rounds {
        let stream = blocks.0.as_flattened_mut();
        for at in (0..(BLOCKS - 1) * WORDS / LANES).map(|vector| vector * LANES) {
            let mut new = [0; LANES];
            for (lane, word) in new.iter_mut().enumerate() {
                let joined = (stream[at + lane] & 0x8000_0000) | (stream[at + lane + 1] & 0x7fff_ffff);
                *word = stream[at + lane + LAG] ^ (joined >> 1) ^ ((joined & 1).wrapping_neg() & 0x9908_b0df);
            }
            stream[at + WORDS..][..LANES].copy_from_slice(&new);
        }
        blocks.0[0] = blocks.0[BLOCKS - 1];
    }
    *words = blocks.0[0];
}

impl TryFrom<(Vec<u32>, usize)> for RandomState {
    type Error = Error;

    /// From the key and position that `RandomState.get_state()` returns.
    fn try_from((words, position): (Vec<u32>, usize)) -> Result<Self> {
        let wrong_size = |_| Error::Scene(format!("a generator's state must have {WORDS} words"));
        let words: Box<[u32; WORDS]> = words.into_boxed_slice().try_into().map_err(wrong_size)?;
        ensure!(position <= WORDS, Scene, "a generator's position must be at most {WORDS}, not {position}");
        // Only the top bit of the first word counts.
        let is_alive = words[0] >> 31 != 0 || words[1..].iter().any(|&word| word != 0);
        ensure!(is_alive, Scene, "a generator's state must not be all zeros");
        Ok(Self { words, position })
    }
}

impl From<RandomState> for (Vec<u32>, usize) {
    fn from(state: RandomState) -> Self {
        (state.words.to_vec(), state.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_equals_drawing() {
        for count in [0, 1, 311, 312, 313, 624, 5000] {
            let (mut skipped, mut drawn) = (RandomState::new(3), RandomState::new(3));
            for _ in 0..2 {
                skipped.skip_uniforms(count);
                for _ in 0..count {
                    drawn.uniform();
                }
                assert_eq!(skipped, drawn);
                assert_eq!(skipped.word(), drawn.word());
            }
        }
    }
}
