//! How to build the envs of one id with given arguments.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::{Args, Arguments, Env, EnvBatch, Inner, Layer, LayerFactory, Result, Sim, bail};

/// Builds a batch of the pool's envs with these indices.
pub type SimFactory = Arc<dyn Fn(Range<usize>) -> Result<Box<dyn Sim>> + Send + Sync>;

/// Everything that a pool needs to know in order to build a kind of env.
#[derive(Clone)]
pub struct Blueprint {
    /// Builds the bare envs of one chunk.
    pub build: SimFactory,
    /// A layer that makes the bare envs into those that the time limit and the statistics count.
    pub adapter: Option<LayerFactory>,
    /// Layers to go above the time limit and the statistics, innermost first.
    pub layers: Vec<LayerFactory>,
    /// The time limit, unless the user sets another.
    pub max_episode_steps: Option<u64>,
    /// The return at which the task counts as solved.
    pub reward_threshold: Option<f64>,
    /// Roughly what one env's step takes. It sets the size of chunks and never changes results.
    pub step_cost: Duration,
    /// How many envs step at once in SIMD lanes. Chunks hold whole blocks of this many.
    pub lanes: usize,
    /// Smaller chunks cost more for each env, so a thread gets several chunks only if each holds this many.
    pub preferred_chunk: usize,
    /// Whether the envs apply the time limit themselves, so that the pool only reports it.
    pub ends_at_limit: bool,
    /// Arguments that a snapshot does not compare, since the env compares what they stand for when it is restored.
    pub checked_by_env: Vec<String>,
    /// Whether all envs must be in one batch, as when they share a simulator.
    pub in_one_piece: bool,
}

/// Cuts `envs` into at most `parts` runs whose lengths differ by at most one.
pub fn split_evenly(envs: Range<usize>, parts: usize) -> Vec<Range<usize>> {
    let parts = parts.clamp(1, envs.len().max(1));
    let edge = |part: usize| envs.start + (envs.len() * part).div_ceil(parts);
    (0..parts).map(|part| edge(part)..edge(part + 1)).collect()
}

impl Blueprint {
    /// For whole batches written by hand.
    pub fn of_batches<S: Sim + 'static>(
        build: impl Fn(Range<usize>) -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        Self::of_boxed_batches(Arc::new(move |envs| Ok(Box::new(build(envs)?))))
    }

    /// For envs that run elsewhere, and that the pool is given already built.
    #[doc(hidden)]
    pub fn of_remote_envs() -> Self {
        Self::of_boxed_batches(Arc::new(|_| bail!(InvalidState, "remote envs cannot be built here")))
    }

    /// For batches whose type is chosen at run time.
    pub fn of_boxed_batches(build: SimFactory) -> Self {
        Self {
            build,
            adapter: None,
            layers: Vec::new(),
            max_episode_steps: None,
            reward_threshold: None,
            step_cost: Duration::from_micros(20),
            lanes: 1,
            preferred_chunk: 1,
            ends_at_limit: false,
            checked_by_env: Vec::new(),
            in_one_piece: false,
        }
    }

    /// For single envs, each built from its index in the pool.
    pub fn of_envs<E: Env>(build: impl Fn(usize) -> Result<E> + Send + Sync + 'static) -> Self {
        let build = Arc::new(build);
        Self::of_batches(move |envs| {
            let build = build.clone();
            EnvBatch::new(envs.len(), move |env| build(envs.start + env))
        })
    }

    /// For single envs, each built from its arguments. One that `construct` does not read is an error.
    pub fn from_arguments<E: Env>(
        arguments: &Arguments,
        construct: impl Fn(&mut Args) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        let arguments = arguments.clone();
        Self::of_envs(move |env| arguments.construct(env, &construct))
    }

    /// Sets the time limit.
    pub fn max_episode_steps(self, steps: u64) -> Self {
        Self { max_episode_steps: Some(steps), ..self }
    }

    /// Sets the return at which the task counts as solved.
    pub fn reward_threshold(self, threshold: f64) -> Self {
        Self { reward_threshold: Some(threshold), ..self }
    }

    /// Sets what one env's step roughly takes.
    pub fn step_cost(self, step_cost: Duration) -> Self {
        Self { step_cost, ..self }
    }

    /// Sets how many envs step at once in SIMD lanes.
    pub fn lanes(self, lanes: usize) -> Self {
        Self { lanes: lanes.max(1), ..self }
    }

    /// Sets how many envs a chunk needs to run at full speed.
    pub fn preferred_chunk(self, envs: usize) -> Self {
        Self { preferred_chunk: envs.max(1), ..self }
    }

    /// Keeps all envs in one batch.
    pub fn in_one_piece(self) -> Self {
        Self { in_one_piece: true, ..self }
    }

    /// Adds a layer around those so far. Each chunk builds its own.
    pub fn wrap<L: Layer + 'static>(
        mut self,
        layer: impl Fn(&mut dyn Inner) -> Result<L> + Send + Sync + 'static,
    ) -> Self {
        self.layers.push(Arc::new(move |inner| Ok(Box::new(layer(inner)?))));
        self
    }
}
