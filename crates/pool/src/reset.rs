//! The arguments of a reset.

use envyard_core::{Dict, Result, Seed, bail};

/// The seeds of a reset.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Seeds {
    /// Every env goes on with its stream.
    #[default]
    None,
    /// Env `i` gets this seed plus `i`.
    From(Seed),
    /// One for each env.
    Each(Vec<Option<Seed>>),
}

/// Which envs to reset, and how. A plain integer stands for `Reset::seed(integer)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reset {
    /// The seeds.
    pub seeds: Seeds,
    /// The envs to reset; all of them if there is no mask.
    pub mask: Option<Vec<bool>>,
    /// Options for each env that resets.
    pub options: Option<Dict>,
    /// In their place, each env's own. May be empty.
    pub each_options: Vec<Option<Dict>>,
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

    /// Gives each env its own options, or none.
    pub fn each_options(self, options: impl IntoIterator<Item = Option<Dict>>) -> Self {
        Self { each_options: options.into_iter().collect(), ..self }
    }

    /// Refuses lists that are not for this many envs, and returns the mask unless it is for all.
    pub(crate) fn check(&self, envs: usize) -> Result<Option<&[bool]>> {
        if let Seeds::Each(seeds) = &self.seeds
            && seeds.len() != envs
        {
            bail!(InvalidArgument, "expected {envs} seeds, one for each env, got {}", seeds.len());
        }
        if !self.each_options.is_empty() && (self.each_options.len() != envs || self.options.is_some()) {
            bail!(InvalidArgument, "expected options for all envs, or for each of the {envs}");
        }
        if let Some(mask) = self.mask.as_ref().filter(|mask| mask.len() != envs || !mask.contains(&true)) {
            let (len, set) = (mask.len(), mask.iter().filter(|&&set| set).count());
            bail!(
                InvalidArgument,
                "a reset mask needs {envs} entries, at least one true; it has {len}, {set} true"
            );
        }
        Ok(self.mask.as_deref().filter(|mask| mask.contains(&false)))
    }
}

impl From<u64> for Seeds {
    fn from(seed: u64) -> Self {
        Self::From(seed.into())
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
