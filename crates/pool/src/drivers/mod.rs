//! The places in this process where envs can run.

mod group;
mod inline;
mod thread;

pub(crate) use group::Group;
pub(crate) use inline::Inline;
pub(crate) use thread::{BackgroundThreads, ChunkFactory};
