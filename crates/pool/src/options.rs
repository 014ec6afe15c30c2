//! The options of a pool.

use std::ops::Range;
use std::path::PathBuf;

use envyard_core::filters::FilterPlan;
use envyard_core::limits::{MAX_ENVS, MAX_WORKERS};
use envyard_core::{Autoreset, Result, bail};

use crate::deadline::WaitLimits;

/// The processes behind a pool whose envs are not native.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Workers {
    /// The envs of each worker.
    pub chunks: Vec<Range<usize>>,
    /// The interpreter's path.
    pub interpreter: PathBuf,
    /// The interpreter's version, such as `3.11.7`.
    pub interpreter_version: String,
    /// The library that the env is written for, such as `gymnasium` or `gym`.
    pub library: String,
    /// That library's version.
    pub library_version: String,
}

/// What a pool does with its envs, whatever they are.
#[derive(Clone, Default)]
pub struct PoolOptions {
    /// The number of envs.
    pub num_envs: usize,
    /// The index of the first, for seeds and errors, when this pool is one shard of a larger one.
    pub first_env: usize,
    /// Whether it is such a shard. The filters that mix envs are then left to the larger pool.
    pub is_shard: bool,
    /// Threads or worker processes; by default, the usable cores.
    pub workers: Option<usize>,
    /// What happens when an episode ends.
    pub autoreset: Autoreset,
    /// Whether to add `info["episode"]`.
    pub episode_statistics: bool,
    /// Whether to time the envs.
    pub timings: bool,
    /// How many times a failed env is rebuilt.
    pub restarts: u32,
    /// How many envs `recv` returns.
    pub batch_size: Option<usize>,
    /// The filters, from the envs outwards.
    pub filters: Vec<FilterPlan>,
    /// The limits on waiting.
    pub limits: WaitLimits,
    /// The env's id, or a description of its factory.
    pub id: String,
    /// Further names and texts that a snapshot must match, such as the env's arguments.
    pub settings: Vec<(String, String)>,
    /// For each env, a text for the arguments that only it has. May be empty.
    pub own_settings: Vec<String>,
}

/// The cores that this process may use, with affinity and cgroups respected.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl PoolOptions {
    /// The indices of the pool's envs.
    pub fn envs(&self) -> Range<usize> {
        self.first_env..self.first_env + self.num_envs
    }

    /// How many threads or processes to use.
    ///
    /// For first-ready batches the default is, within reason, so many that a batch fills while one is held up.
    pub fn worker_count(&self) -> usize {
        const MOST_FOR_BATCHES: usize = 32;
        let spare = self.batch_size.map(|size| self.num_envs.saturating_sub(size)).filter(|&spare| spare > 0);
        let for_batches = spare.map_or(1, |spare| self.num_envs.div_ceil(spare).min(MOST_FOR_BATCHES));
        self.workers.unwrap_or_else(|| usable_cores().max(for_batches)).max(1)
    }

    /// The filters that each chunk has, and the rest: the first that mixes envs, and all after it.
    pub(crate) fn split_filters(&self) -> (&[FilterPlan], &[FilterPlan]) {
        self.filters.split_at(self.filters.iter().take_while(|filter| !filter.mixes_envs).count())
    }

    /// Refuses sizes past the limits.
    pub fn validate(&self) -> Result<()> {
        if !(1..=MAX_ENVS).contains(&self.num_envs) || self.first_env > u32::MAX as usize {
            bail!(InvalidArgument, "num_envs must be between 1 and {MAX_ENVS}, not {}", self.num_envs);
        }
        if let Some(size) = self.batch_size.filter(|size| !(1..=self.num_envs).contains(size)) {
            bail!(
                InvalidArgument,
                "batch_size must be between 1 and num_envs ({}), not {size}",
                self.num_envs
            );
        }
        if let (Some(_), (_, [filter, ..])) = (self.batch_size, self.split_filters()) {
            let name = &filter.name;
            bail!(
                InvalidArgument,
                "the filter `{name}` needs all envs to step together, so there can be no batch_size"
            );
        }
        if let Some(workers) = self.workers.filter(|&workers| workers > MAX_WORKERS) {
            bail!(InvalidArgument, "workers must be at most {MAX_WORKERS}, not {workers}");
        }
        Ok(())
    }
}
