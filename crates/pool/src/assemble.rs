//! Cuts a pool into chunks, and stacks each chunk's wrappers.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use envyard_core::filters::FilterPlan;
use envyard_core::limits::{MAX_ENVS, MAX_WORKERS};
use envyard_core::wrappers::{EpisodeStatistics, Guard, Restarts, TimeLimit};
use envyard_core::{Autoreset, Blueprint, Episodes, Patience, Result, Sim, SimFactory, bail, split_evenly};

use crate::crew::Crew;
use crate::gathered::Gathered;
use crate::offload::{Couriers, Offloaded};
use crate::scheduler::{Scheduler, WORTH_SHARING};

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
    /// How many times a failed env is rebuilt.
    pub restarts: u32,
    /// How many envs `recv` returns.
    pub batch_size: Option<usize>,
    /// The filters, from the envs outwards.
    pub filters: Vec<FilterPlan>,
    /// The limits on waiting.
    pub patience: Patience,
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
    fn split_filters(&self) -> (&[FilterPlan], &[FilterPlan]) {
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

/// Enough chunks to even out the threads' loads, but none so small that handling it costs as much as its envs.
fn native_chunks(envs: Range<usize>, threads: usize, cost: Duration, first_ready: bool) -> Vec<Range<usize>> {
    const CHUNK_COST: Duration = Duration::from_micros(12);
    const MOST_PER_THREAD: usize = 8;
    /// Larger chunks would fall out of the cache between stepping and observing.
    const MOST_ENVS: usize = 4096;
    if first_ready {
        // Envs in one chunk finish together, so chunks are as small as is worth sending to a thread.
        const MOST_CHUNKS: usize = 256;
        return split_evenly(
            envs,
            (cost.div_duration_f64(CHUNK_COST) as usize).min(MOST_CHUNKS).max(threads),
        );
    }
    let busy_threads = threads.min(cost.div_duration_f64(WORTH_SHARING / 2) as usize).max(1);
    let per_thread = (cost.div_duration_f64(CHUNK_COST) as usize / busy_threads).clamp(1, MOST_PER_THREAD);
    let per_thread = if busy_threads == 1 { 1 } else { per_thread };
    split_evenly(envs.clone(), busy_threads * per_thread.max(envs.len().div_ceil(MOST_ENVS * busy_threads)))
}

/// Builds a chunk's envs with every wrapper on.
fn wrapped(blueprint: &Blueprint, options: &PoolOptions) -> Result<SimFactory> {
    if blueprint.shards.is_some() {
        return Ok(blueprint.build.clone());
    }
    let limit = match blueprint.max_episode_steps.map(u32::try_from) {
        Some(Ok(0)) => bail!(InvalidArgument, "max_episode_steps must be positive"),
        // No episode lasts 2^32 steps, and users write such numbers to mean no limit.
        limit => {
            limit.and_then(Result::ok).map(|limit| if blueprint.ends_at_limit { u32::MAX } else { limit })
        }
    };
    let (mut blueprint, restarts, statistics) =
        (blueprint.clone(), options.restarts, options.episode_statistics);
    blueprint.wrappers.extend(options.split_filters().0.iter().map(|filter| filter.wrap.clone()));
    Ok(Arc::new(move |envs: Range<usize>| {
        let mut sim: Box<dyn Sim> = Box::new(Guard::new(blueprint.build.clone(), envs.clone())?);
        if restarts > 0 {
            sim = Box::new(Restarts::new(sim, restarts, envs.start));
        }
        if let Some(limit) = limit {
            sim = Box::new(TimeLimit::new(sim, limit));
        }
        if statistics {
            sim = Box::new(EpisodeStatistics::new(sim));
        }
        blueprint.wrappers.iter().try_fold(sim, |sim, wrap| wrap(sim))
    }))
}

/// Builds every chunk, and the scheduler that suits them.
pub fn assemble(blueprint: &Blueprint, options: &PoolOptions) -> Result<(Vec<Episodes>, Scheduler)> {
    options.validate()?;
    let (envs, patience) = (options.envs(), &options.patience);
    let cost = blueprint.step_cost.saturating_mul(envs.len() as u32);
    let mut build = wrapped(blueprint, options)?;
    let remote = blueprint.shards.as_ref().or(blueprint.workers.as_ref().map(|workers| &workers.chunks));
    let (ranges, threads) = match remote {
        Some(chunks) => (chunks.clone(), chunks.len()),
        None if blueprint.in_one_piece => (vec![envs], 1),
        None => {
            // One env tells the size of a batch before the memory is taken, and fails quickly if any would.
            let probe = build(envs.start..envs.start + 1).map_err(|error| error.offset_env(envs.start))?;
            probe.spec().observation.check_batch(envs.len())?;
            probe.spec().action.check_batch(envs.len())?;
            let threads = options.worker_count();
            let blocks = native_chunks(
                0..envs.len().div_ceil(blueprint.lanes),
                threads,
                cost,
                options.batch_size.is_some(),
            );
            let edge = |block: usize| (envs.start + block * blueprint.lanes).min(envs.end);
            (blocks.into_iter().map(|blocks| edge(blocks.start)..edge(blocks.end)).collect(), threads)
        }
    };
    let offloads = match remote {
        None => patience.timeout.is_some() || options.batch_size.is_some(),
        // A family's wrappers may wait on the worker several times in a step, which takes a thread.
        Some(_) => options.batch_size.is_some() && !blueprint.wrappers.is_empty(),
    };
    if offloads {
        let (inline, couriers, patience) =
            (build, Couriers::new(threads.min(ranges.len()))?, patience.clone());
        build = Arc::new(move |envs| {
            Ok(Box::new(Offloaded::new(inline.clone(), envs, couriers.clone(), patience.clone())?))
        });
    }
    let mut crew = Crew::new(threads, ranges.len())?;
    let mut built: Vec<_> = ranges.into_iter().map(|envs| (envs, None)).collect();
    crew.for_each(&mut built, true, patience, |(envs, sim)| {
        *sim = Some(envyard_core::wrappers::catch_panic(None, || build(envs.clone())));
    });
    let mut sims: Vec<Box<dyn Sim>> = Vec::new();
    for (envs, sim) in built {
        let sim = sim.expect("every task has run").map_err(|error| error.offset_env(envs.start))?;
        if let Some(first) = sims.first() {
            first.spec().expect_same(sim.spec()).map_err(|error| error.at_env(envs.start))?;
        }
        sims.push(sim);
    }
    let is_remote = sims[0].remote().is_some();
    let mut scheduler = Scheduler::new((!is_remote).then_some(crew), patience.clone(), cost);
    if let (false, (_, mixing @ [_, ..])) = (options.is_shard, options.split_filters()) {
        let above = scheduler.above()?;
        let whole: Box<dyn Sim> = match (sims.len(), is_remote) {
            (1, false) => sims.remove(0),
            _ => Box::new(Gathered::new(sims, scheduler)),
        };
        (sims, scheduler) = (vec![mixing.iter().try_fold(whole, |sim, filter| (filter.wrap)(sim))?], above);
    }
    let mut end = options.first_env;
    let chunk = |sim: Box<dyn Sim>| {
        let first = end;
        end += sim.num_envs();
        Episodes::new(sim, first, options.autoreset, options.episode_statistics)
    };
    Ok((sims.into_iter().map(chunk).collect(), scheduler))
}
