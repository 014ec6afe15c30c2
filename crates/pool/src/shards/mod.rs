//! A pool whose chunks are other pools, on any machine.
//!
//! The episode rules run in the caller, as for any chunk. A shard's pool only carries out their commands, with
//! its own layers, threads and workers. What carries the bytes is the embedding program's affair.

mod host;
mod shard;
mod wire;

pub use host::ShardHost;
pub use shard::{ShardLink, Shards};
