//! Cuts a pool into chunks, decides where each runs, and stacks its layers.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use envyard_core::{Blueprint, LayerFactory, Result, bail, split_evenly};

use crate::call::{Call, Method};
use crate::chunk::Chunk;
use crate::driver::Driver;
use crate::drivers::{BackgroundThreads, ChunkFactory, Group, Inline};
use crate::layers::{EpisodeStatistics, TimeLimit};
use crate::options::{PoolOptions, Workers};
use crate::remote::Remote;
use crate::scheduler::{Scheduler, WORTH_SHARING};
use crate::supervisor::Supervisor;
use crate::thread_pool::ThreadPool;

/// The envs of a pool that is to be built.
pub struct Envs {
    /// Their rules and, unless they are remote, how to build them.
    pub blueprint: Blueprint,
    /// The chunks of remote envs, started and in order.
    pub remotes: Vec<Remote>,
    /// Whether those are shards, which have their layers beside their envs.
    pub are_shards: bool,
    /// The processes that serve them, unless they are native.
    pub workers: Option<Workers>,
}

impl From<Blueprint> for Envs {
    fn from(blueprint: Blueprint) -> Self {
        Self { blueprint, remotes: Vec::new(), are_shards: false, workers: None }
    }
}

/// Enough chunks to even out the threads' loads, but none so small that handling it costs as much as its envs.
fn native_chunks(
    envs: Range<usize>,
    preferred: usize,
    threads: usize,
    cost: Duration,
    first_ready: bool,
) -> Vec<Range<usize>> {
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
    let per_thread =
        if busy_threads == 1 { 1 } else { per_thread.min(envs.len() / busy_threads / preferred).max(1) };
    split_evenly(envs.clone(), busy_threads * per_thread.max(envs.len().div_ceil(MOST_ENVS * busy_threads)))
}

/// The layers of every chunk, from the inside out. Statistics see raw rewards and whole games.
fn layers(blueprint: &Blueprint, options: &PoolOptions) -> Result<Vec<LayerFactory>> {
    let (mut layers, applies) = (Vec::from_iter(blueprint.adapter.clone()), !blueprint.ends_at_limit);
    match blueprint.max_episode_steps.map(u32::try_from) {
        Some(Ok(0)) => bail!(InvalidArgument, "max_episode_steps must be positive"),
        Some(Ok(limit)) => {
            layers.push(Arc::new(move |inner| Ok(Box::new(TimeLimit::new(inner.num_envs(), limit, applies)))))
        }
        // No episode lasts 2^32 steps, and users write such numbers to mean no limit.
        _ => {}
    }
    if options.episode_statistics {
        layers.push(Arc::new(|inner| {
            Ok(Box::new(EpisodeStatistics::new(inner.num_envs(), inner.spec().slots())))
        }));
    }
    layers.extend(blueprint.layers.iter().cloned());
    layers.extend(options.split_filters().0.iter().map(|filter| filter.wrap.clone()));
    Ok(layers)
}

/// What goes around a driver.
#[derive(Clone, Default)]
struct Wrapping {
    first_env: usize,
    restarts: u32,
    only_losses: bool,
    layers: Vec<LayerFactory>,
}

impl Wrapping {
    fn supervise(&self, driver: impl Driver + 'static, envs: Range<usize>) -> Chunk {
        let rows = envs.start - self.first_env..envs.end - self.first_env;
        Chunk::new(Supervisor::new(Box::new(driver), envs, self.restarts, self.only_losses), rows)
    }

    fn native(&self, blueprint: &Blueprint, envs: Range<usize>) -> Result<Chunk> {
        let mut chunk = self.supervise(Inline::new(blueprint.build.clone(), envs.clone())?, envs);
        chunk.wrap(&self.layers).map(|()| chunk)
    }
}

/// Builds the chunks of native envs, or starts them on background threads if the caller must be able to walk away.
fn native(
    blueprint: &Blueprint,
    options: &PoolOptions,
    wrapping: &mut Wrapping,
    cost: Duration,
) -> Result<(Vec<Chunk>, Vec<Remote>, Option<ThreadPool>)> {
    let (envs, first_ready) = (options.envs(), options.batch_size.is_some());
    let is_in_background = first_ready || options.limits.timeout.is_some();
    // The layers go where the envs are, unless a restart after a timeout must happen below them.
    let bare = Wrapping { first_env: envs.start, ..Wrapping::default() };
    let beside = if options.limits.timeout.is_some() && options.restarts > 0 {
        bare
    } else {
        std::mem::replace(wrapping, bare)
    };
    let (mut ranges, mut threads, mut spec) = (vec![envs.clone()], 1, None);
    if !blueprint.in_one_piece || is_in_background {
        // One env tells the size of a batch before the memory is taken, and fails quickly if any would.
        let probed = if blueprint.in_one_piece { envs.clone() } else { envs.start..envs.start + 1 };
        let mut probe = beside.native(blueprint, probed).map_err(|error| error.offset_env(envs.start))?;
        let spec = spec.insert(probe.spec().clone());
        probe.call_now(Call::new(probe.rows.clone(), Method::Close))?;
        spec.observation.check_batch(envs.len()).and(spec.action.check_batch(envs.len()))?;
    }
    if !blueprint.in_one_piece {
        threads = options.worker_count();
        let edge = |block: usize| (envs.start + block * blueprint.lanes).min(envs.end);
        let preferred = blueprint.preferred_chunk.div_ceil(blueprint.lanes).max(1);
        let blocks =
            native_chunks(0..envs.len().div_ceil(blueprint.lanes), preferred, threads, cost, first_ready);
        ranges = blocks.into_iter().map(|blocks| edge(blocks.start)..edge(blocks.end)).collect();
    }
    if let Some(spec) = spec.filter(|_| is_in_background) {
        let threads = BackgroundThreads::new(threads.min(ranges.len()))?;
        let remote = |envs: Range<usize>| {
            let (beside, blueprint, own) = (beside.clone(), blueprint.clone(), envs.clone());
            let build: ChunkFactory = Arc::new(move || beside.native(&blueprint, own.clone()));
            Remote::new(threads.transport(build, spec.clone(), envs.len()), envs, options.limits.clone())
        };
        let mut remotes: Vec<_> = ranges.into_iter().map(remote).collect();
        Remote::start_all(&mut remotes)?;
        return Ok((Vec::new(), remotes, None));
    }
    let mut threads = ThreadPool::new(threads, ranges.len())?;
    let mut built: Vec<_> = ranges.into_iter().map(|envs| (envs, None)).collect();
    threads.for_each(&mut built, true, |(envs, chunk)| {
        *chunk = Some(beside.native(blueprint, envs.clone()).map_err(|error| error.offset_env(envs.start)));
    });
    Ok((built.into_iter().filter_map(|(_, chunk)| chunk).collect::<Result<_>>()?, Vec::new(), Some(threads)))
}

/// Builds every chunk, and returns the scheduler that suits them and whether any runs off the caller's thread.
pub(crate) fn assemble(
    blueprint: &Blueprint,
    mut remotes: Vec<Remote>,
    are_shards: bool,
    options: &PoolOptions,
) -> Result<(Vec<Chunk>, Scheduler, bool)> {
    let prepared = options
        .validate()
        .and_then(|()| if are_shards { Ok(Vec::new()) } else { layers(blueprint, options) });
    let layers = prepared.inspect_err(|_| Remote::close_all(&mut remotes))?;
    let mut wrapping = Wrapping {
        first_env: options.first_env,
        restarts: options.restarts,
        only_losses: are_shards,
        layers,
    };
    let cost = blueprint.step_cost.saturating_mul(options.num_envs as u32);
    let (mut chunks, remotes, threads) = match remotes.is_empty() {
        true => native(blueprint, options, &mut wrapping, cost)?,
        false => (Vec::new(), remotes, None),
    };
    chunks.extend(
        remotes
            .into_iter()
            .map(|remote| (remote.envs.clone(), remote))
            .map(|(envs, it)| wrapping.supervise(it, envs)),
    );
    let mut scheduler = Scheduler::new(threads, cost);
    let is_concurrent = scheduler.is_concurrent();
    let mut wrapped = (0..chunks.len()).try_for_each(|at| {
        let first_env = options.first_env + chunks[at].rows.start;
        chunks[at].wrap(&wrapping.layers).map_err(|error| error.offset_env(first_env))?;
        chunks[0].spec().expect_same(chunks[at].spec()).map_err(|error| error.at_env(first_env))
    });
    let mixing = if options.is_shard { &[] } else { options.split_filters().1 };
    if wrapped.is_ok() && (options.is_shard || !mixing.is_empty()) {
        if chunks.len() > 1 {
            let (group, bare) = (
                Group::new(chunks, scheduler),
                Wrapping { first_env: options.first_env, ..Wrapping::default() },
            );
            (chunks, scheduler) = (
                vec![bare.supervise(group, options.envs())],
                Scheduler::new(Some(ThreadPool::new(1, 1)?), cost),
            );
        }
        wrapped = chunks[0].wrap(mixing.iter().map(|filter| &filter.wrap));
    }
    if let Err(error) = wrapped {
        let _ = scheduler.call(&mut chunks, Call::new(0..options.num_envs, Method::Close));
        return Err(error);
    }
    Ok((chunks, scheduler, is_concurrent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_hold_every_env_once_and_none_is_empty() {
        for (envs, threads) in [(1, 4), (7, 2), (100, 3), (100_000, 16)] {
            for (nanos, first_ready) in [(10, false), (10, true), (100_000, false), (100_000, true)] {
                let chunks = native_chunks(
                    5..5 + envs,
                    8,
                    threads,
                    Duration::from_nanos(nanos * envs as u64),
                    first_ready,
                );
                assert!(chunks.iter().all(|chunk| !chunk.is_empty()));
                assert!(chunks.into_iter().flatten().eq(5..5 + envs));
            }
        }
    }

    #[test]
    fn work_too_small_to_share_stays_in_one_chunk() {
        assert_eq!(native_chunks(0..64, 1, 16, Duration::from_micros(1), false).len(), 1);
    }
}
