//! The results of an evaluation.

use serde::{Deserialize, Serialize};

/// One finished episode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The env that played it.
    pub env: usize,
    /// The sum of its rewards; with many agents, of all of theirs.
    pub episode_return: f64,
    /// Its number of steps.
    pub length: u64,
}

/// The sums of an [`evaluate`](crate::evaluate()).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The episodes that count, in the order in which they ended.
    pub episodes: Vec<Episode>,
    /// Steps of all envs together.
    pub steps: u64,
    /// The time that they took, with the policy's.
    pub seconds: f64,
}

impl Evaluation {
    fn mean(&self, of: impl Fn(&Episode) -> f64) -> Option<f64> {
        (!self.episodes.is_empty())
            .then(|| self.episodes.iter().map(of).sum::<f64>() / self.episodes.len() as f64)
    }

    /// The mean return, if any episode ended.
    pub fn mean_return(&self) -> Option<f64> {
        self.mean(|episode| episode.episode_return)
    }

    /// The mean length, if any episode ended.
    pub fn mean_length(&self) -> Option<f64> {
        self.mean(|episode| episode.length as f64)
    }
}
