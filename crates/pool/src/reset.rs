//! The arguments of a reset.

use envyard_core::{Dict, Seed, Seeds};

/// Which envs to reset, and how. A plain integer stands for `Reset::seed(integer)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reset {
    /// The seeds.
    pub seeds: Seeds,
    /// The envs to reset; all of them if there is no mask.
    pub mask: Option<Vec<bool>>,
    /// Options for each env that resets.
    pub options: Option<Dict>,
}

impl Reset {
    /// Every env goes on with its own stream of random numbers.
    pub fn unseeded() -> Self {
        Self::default()
    }

    /// Env `i` gets `seed + i`, also under a mask.
    pub fn seed(seed: impl Into<Seed>) -> Self {
        Self { seeds: Seeds::From(seed.into()), ..Self::default() }
    }

    /// One seed, or none, for each env.
    pub fn seeds(seeds: impl IntoIterator<Item = Option<u64>>) -> Self {
        Self {
            seeds: Seeds::Each(seeds.into_iter().map(|seed| seed.map(Seed::from)).collect()),
            ..Self::default()
        }
    }

    /// Resets only the marked envs.
    pub fn mask(self, mask: impl Into<Vec<bool>>) -> Self {
        Self { mask: Some(mask.into()), ..self }
    }

    /// Gives options to each env that resets.
    pub fn options(self, options: Dict) -> Self {
        Self { options: Some(options), ..self }
    }
}

impl From<u64> for Reset {
    fn from(seed: u64) -> Self {
        Self::seed(seed)
    }
}

impl From<Option<u64>> for Reset {
    fn from(seed: Option<u64>) -> Self {
        seed.map_or_else(Self::unseeded, Self::seed)
    }
}
