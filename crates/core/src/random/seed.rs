//! Seeds of any size, and NumPy's way of spreading them into generator state.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A non-negative integer of any size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed(#[serde(with = "words")] SmallVec<[u32; 4]>);

mod words {
    use super::{Deserialize, Serialize, SmallVec};

    pub fn serialize<S: serde::Serializer>(words: &[u32], serializer: S) -> Result<S::Ok, S::Error> {
        words.serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<SmallVec<[u32; 4]>, D::Error> {
        Vec::deserialize(from).map(SmallVec::from_vec)
    }
}

impl Seed {
    /// From 32-bit words, least significant first.
    pub fn from_words(words: &[u32]) -> Self {
        let significant = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        Self(if significant == 0 { SmallVec::from_slice(&[0]) } else { words[..significant].into() })
    }

    /// From bytes, least significant first.
    pub fn from_le_bytes(bytes: &[u8]) -> Self {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        Self::from_words(&bytes.chunks(4).map(word).collect::<SmallVec<[u32; 4]>>())
    }

    /// 128 fresh bits from the operating system.
    pub fn from_entropy() -> Self {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system has random numbers");
        Self::from_le_bytes(&bytes)
    }

    /// The 32-bit words, least significant first.
    pub fn words(&self) -> &[u32] {
        &self.0
    }

    /// The bytes, least significant first.
    pub fn to_le_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// The seed, if it is below 2^64.
    pub fn to_u64(&self) -> Option<u64> {
        (self.0.len() <= 2).then(|| self.0.iter().rev().fold(0, |value, &word| value << 32 | u64::from(word)))
    }

    /// `self + offset`.
    pub fn plus(&self, offset: usize) -> Self {
        let (mut words, mut carry) = (self.0.clone(), offset as u128);
        for word in &mut words {
            carry += u128::from(*word);
            *word = carry as u32;
            carry >>= 32;
        }
        while carry != 0 {
            words.push(carry as u32);
            carry >>= 32;
        }
        Self(words)
    }
}

impl From<u64> for Seed {
    fn from(seed: u64) -> Self {
        Self::from_words(&[seed as u32, (seed >> 32) as u32])
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const GROUP: u64 = 1_000_000_000;
        let (mut words, mut digits) = (self.0.clone(), String::new());
        while words.iter().any(|&word| word != 0) {
            let mut rest = 0;
            for word in words.iter_mut().rev() {
                rest = rest << 32 | u64::from(*word);
                (*word, rest) = ((rest / GROUP) as u32, rest % GROUP);
            }
            digits.insert_str(0, &format!("{rest:09}"));
        }
        write!(f, "{:0>1}", digits.trim_start_matches('0'))
    }
}

/// `numpy.random.SeedSequence`.
#[derive(Clone, Debug)]
pub struct SeedSequence {
    pool: [u32; 4],
}

/// A hash whose multiplier changes with every word.
struct Hasher {
    multiplier: u32,
    step: u32,
}

impl Hasher {
    fn hash(&mut self, word: u32) -> u32 {
        let word = word ^ self.multiplier;
        self.multiplier = self.multiplier.wrapping_mul(self.step);
        let word = word.wrapping_mul(self.multiplier);
        word ^ word >> 16
    }
}

impl SeedSequence {
    /// `SeedSequence(seed)`.
    pub fn new(seed: &Seed) -> Self {
        Self::spawned(seed, &[])
    }

    /// `SeedSequence(seed, spawn_key=key)`: an independent stream for each key.
    pub fn spawned(seed: &Seed, key: &[u32]) -> Self {
        let mix = |into: u32, hashed: u32| {
            let word = into.wrapping_mul(0xca01_f9dd).wrapping_sub(hashed.wrapping_mul(0x4973_f715));
            word ^ word >> 16
        };
        let mut hasher = Hasher { multiplier: 0x43b0_d7e5, step: 0x931e_8875 };
        let mut words = seed.words().iter().copied();
        let mut pool: [u32; 4] = std::array::from_fn(|_| hasher.hash(words.next().unwrap_or(0)));
        for source in 0..4 {
            for target in (0..4).filter(|&target| target != source) {
                pool[target] = mix(pool[target], hasher.hash(pool[source]));
            }
        }
        for word in words.chain(key.iter().copied()) {
            pool = pool.map(|held| mix(held, hasher.hash(word)));
        }
        Self { pool }
    }

    /// `generate_state(N)`.
    pub fn generate_state<const N: usize>(&self) -> [u32; N] {
        let mut hasher = Hasher { multiplier: 0x8b51_f9dd, step: 0x58f3_8ded };
        std::array::from_fn(|index| hasher.hash(self.pool[index % 4]))
    }
}
