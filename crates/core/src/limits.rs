//! Sizes past which input is refused, before memory is taken.

/// Envs in one pool.
pub const MAX_ENVS: usize = 1 << 24;
/// Python envs or Atari games in one pool. Each takes far more memory than its observation shows.
pub const MAX_HEAVY_ENVS: usize = 1 << 17;
/// Threads or worker processes in one pool.
pub const MAX_WORKERS: usize = 1024;
/// Bytes in one array, and in one batch of observations or actions.
pub const MAX_BATCH_BYTES: usize = 1 << 34;
/// Bytes in one env's stack of frames. Its space's bounds take several times as much.
pub const MAX_STACK_BYTES: usize = 1 << 27;
/// Levels of nesting in a space or a value.
pub const MAX_DEPTH: usize = 64;
/// Bits in a seed.
pub const MAX_SEED_BITS: usize = 1 << 16;
