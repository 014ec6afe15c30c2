//! What a batch of single envs and a batch of multi-agent worlds have in common.

use std::ops::Range;
use std::sync::Arc;

use crate::{Error, ErrorKind, Generator, Orders, Progress, Result, Seed, SeedSequence, bail, catch_panic};

/// Envs of one type, each with its own generator, and the way to build one again.
pub(crate) struct Instances<E> {
    pub envs: Vec<E>,
    pub rngs: Vec<Generator>,
    /// Until then the generators are left out of snapshots, so that copies of new envs differ as new envs do.
    pub rngs_are_used: bool,
    pub progress: Arc<Progress>,
    build: Box<dyn Fn(usize) -> Result<E> + Send>,
}

impl<E> Instances<E> {
    pub fn new(num_envs: usize, build: impl Fn(usize) -> Result<E> + Send + 'static) -> Result<Self> {
        if num_envs == 0 {
            bail!(InvalidArgument, "a batch needs at least one env");
        }
        let mut parent = Generator::new(Seed::from_entropy());
        let mut envs = Vec::with_capacity(num_envs);
        for env in 0..num_envs {
            envs.push(construct(&build, env)?);
        }
        Ok(Self {
            envs,
            rngs: (0..num_envs).map(|_| parent.child()).collect(),
            rngs_are_used: false,
            progress: Arc::default(),
            build: Box::new(build),
        })
    }

    /// Seeds the generators of the envs that are to reset with a seed.
    #[inline]
    pub fn seed(&mut self, orders: &Orders) {
        self.rngs_are_used = true;
        for env in 0..orders.seeds.len().min(self.rngs.len()) {
            if let Some(seed) = orders.seed(env) {
                self.rngs[env] = Generator::from_sequence(&SeedSequence::new(seed));
            }
        }
    }

    pub fn saved_rng(&self, env: usize) -> Option<&Generator> {
        self.rngs.get(env).filter(|_| self.rngs_are_used)
    }

    pub fn restore_rng(&mut self, env: usize, saved: Option<Generator>) {
        if let Some(rng) = saved {
            (self.rngs[env], self.rngs_are_used) = (rng, true);
        }
    }

    pub fn rebuild(&mut self, envs: Range<usize>) -> Result<Range<usize>> {
        for env in envs.clone() {
            self.envs[env] = construct(&self.build, env)?;
        }
        Ok(envs)
    }
}

fn construct<E>(build: &impl Fn(usize) -> Result<E>, env: usize) -> Result<E> {
    catch_panic(None, || build(env)).map_err(|error| error.at_env(env).during("its constructor"))
}

/// Whatever an env's own code returns while it plays is that env's failure.
#[cold]
pub(crate) fn failure(error: Error, env: usize, kind: ErrorKind) -> Error {
    if error.is_env_fault() { error } else { error.with_kind(kind) }.at_env(env)
}
