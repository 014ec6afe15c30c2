//! A pool whose chunks are other pools, on any machine.
//!
//! The episode rules run in the caller, as for any chunk. A shard's pool only carries out their commands, with
//! its own wrappers, threads and workers. What carries the bytes is the embedding program's affair.

mod host;
mod shard;
mod wire;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use envyard_core::snapshot::Reader;
use envyard_core::wrappers::Restarts;
use envyard_core::{Blueprint, ErrorKind, Result, RowsMut, Sim, Spec, bail, error};

pub use host::ShardHost;
use shard::Shard;
use wire::Description;

/// The caller's end of the way to one [`ShardHost`]. One that is gone gives [`ErrorKind::Lost`].
pub trait Link: Send {
    /// What [`ShardHost::describe`] returned.
    fn description(&mut self) -> Result<Vec<u8>>;

    /// Sends a request, and does not wait. A loss shows in the reply.
    fn send(&mut self, request: &[u8]) -> Result<()>;

    /// Whether `receive` would not have to wait long.
    fn is_ready(&mut self) -> bool;

    /// Sleeps until one of the shards with these indices may be ready.
    fn wait_any(&mut self, shards: &[usize]) -> Result<()>;

    /// Waits for the reply, and for the rows of observations that go with it.
    fn receive(&mut self, reply: &mut Vec<u8>) -> Result<()>;

    /// The observations as the host has written them. Values of no fixed size are for the caller to fill in.
    fn observations(&mut self, spec: &Spec, num_envs: usize) -> Result<RowsMut<'_>>;

    /// Makes the link usable after a loss or an abandoned request. Returns whether that took a new host.
    fn mend(&mut self) -> Result<bool>;

    /// Tells the host to close its envs. `close` follows.
    fn start_closing(&mut self);

    /// Ends the host.
    fn close(&mut self) -> Result<()>;
}

/// The shards of one pool, with their envs built.
#[derive(Clone)]
pub struct Shards {
    first: Description,
    own_settings: Vec<String>,
    ranges: Vec<Range<usize>>,
    unclaimed: Arc<Mutex<Vec<Option<Shard>>>>,
}

impl Shards {
    /// Takes the links in the order of their envs.
    pub fn new(links: Vec<Box<dyn Link>>) -> Result<Self> {
        let (mut first, mut own_settings, mut ranges, mut shards) =
            (None, Vec::new(), Vec::new(), Vec::new());
        for (index, mut link) in links.into_iter().enumerate() {
            let description = Description::read(&mut Reader::new(&link.description()?))?;
            shards.push(Some(Shard::new(link, index, description.spec()?, description.envs.len())));
            own_settings.extend_from_slice(&description.own_settings);
            ranges.push(description.envs.clone());
            first.get_or_insert(description);
        }
        let Some(first) = first else { bail!(InvalidArgument, "there must be at least one shard") };
        let (spec, num_envs) = (first.spec()?, ranges.iter().map(Range::len).sum());
        spec.observation.check_batch(num_envs)?;
        spec.action.check_batch(num_envs)?;
        Ok(Self { first, own_settings, ranges, unclaimed: Arc::new(shards.into()) })
    }

    /// For each env, a text for the arguments that only it has, as in [`PoolOptions`](crate::PoolOptions).
    pub fn own_settings(&self) -> Vec<String> {
        self.own_settings.clone()
    }

    /// The blueprint of the one pool that holds them. A shard that is lost is replaced `restarts` times.
    pub fn blueprint(&self, restarts: u32) -> Blueprint {
        let Self { first, ranges, unclaimed, .. } = self.clone();
        let shards = Some(ranges.clone());
        let build = move |envs: Range<usize>| -> Result<Box<dyn Sim>> {
            let index = ranges.partition_point(|range| range.end <= envs.start);
            let shard = unclaimed.lock().ok().and_then(|mut all| all.get_mut(index)?.take());
            let shard =
                Box::new(shard.ok_or_else(|| error!(InvalidState, "a shard can serve only one pool"))?);
            Ok(match restarts {
                0 => shard,
                // The shard's own pool has dealt with other failures as often as it may.
                _ => Box::new(Restarts::new(shard, restarts, envs.start).only_for(ErrorKind::Lost)),
            })
        };
        Blueprint {
            shards,
            max_episode_steps: first.max_episode_steps,
            reward_threshold: first.reward_threshold,
            workers: first.workers,
            ..Blueprint::of_boxed_batches(Arc::new(build))
        }
    }
}
