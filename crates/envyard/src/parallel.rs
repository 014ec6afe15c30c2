//! Builds worlds with many agents.

use envyard_core::{Autoreset, Result};
use envyard_pool::{ParallelEnv, VecEnv};

use crate::{Config, Registry};

/// One world of an id, with the default options. A PettingZoo env runs in a worker.
///
/// ```
/// # #[cfg(feature = "flatland")] {
/// let mut env = envyard::make_parallel("Flatland-v0")?;
/// env.reset(42)?;
/// while !env.agents().is_empty() {
///     let reports = env.step(env.agents().into_iter().map(|train| (train, 2)))?;
///     assert!(reports.iter().all(|report| report.reward <= 0.0));
/// }
/// # }
/// # Ok::<(), envyard::Error>(())
/// ```
pub fn make_parallel(env: &str) -> Result<ParallelEnv> {
    Config::new(env).make_parallel()
}

/// `num_envs` worlds of an id, with the default options. Columns are `[env, agent, ...]`.
pub fn make_parallel_vec(env: &str, num_envs: usize) -> Result<VecEnv> {
    Config::new(env).num_envs(num_envs).make_parallel_vec()
}

impl Config {
    /// Builds one world, which the caller resets when it is over.
    pub fn make_parallel(&self) -> Result<ParallelEnv> {
        Registry::standard().make_parallel(self)
    }

    /// Builds the worlds.
    pub fn make_parallel_vec(&self) -> Result<VecEnv> {
        Registry::standard().make_parallel_vec(self)
    }
}

impl Registry {
    /// Builds one world, which the caller resets when it is over.
    pub fn make_parallel(&self, config: &Config) -> Result<ParallelEnv> {
        ParallelEnv::new(
            self.make_parallel_vec(&config.clone().num_envs(1).autoreset_mode(Autoreset::Disabled))?,
        )
    }

    /// Builds the worlds of a configuration, and refuses an env with a single agent or with turns.
    pub fn make_parallel_vec(&self, config: &Config) -> Result<VecEnv> {
        let envs = self.make_vec(config)?;
        envs.expect_turns(false)?;
        Ok(envs)
    }
}
