//! Builds turn-based games.

use envyard_core::{Autoreset, Result};
use envyard_pool::{AecEnv, VecEnv};

use crate::{Config, Registry};

/// One game of an id, with the default options. A PettingZoo env that is not native runs in a worker.
pub fn make_aec(env: &str) -> Result<AecEnv> {
    Config::new(env).make_aec()
}

/// `num_envs` games of an id, with the default options. A step takes one action for each game.
pub fn make_aec_vec(env: &str, num_envs: usize) -> Result<VecEnv> {
    Config::new(env).num_envs(num_envs).make_aec_vec()
}

impl Config {
    /// Builds one game, which the caller resets when it is over.
    pub fn make_aec(&self) -> Result<AecEnv> {
        Registry::standard().make_aec(self)
    }

    /// Builds the games.
    pub fn make_aec_vec(&self) -> Result<VecEnv> {
        Registry::standard().make_aec_vec(self)
    }
}

impl Registry {
    /// Builds one game, which the caller resets when it is over.
    pub fn make_aec(&self, config: &Config) -> Result<AecEnv> {
        AecEnv::new(self.make_aec_vec(&config.clone().num_envs(1).autoreset_mode(Autoreset::Disabled))?)
    }

    /// Builds the games of a configuration, and refuses an env whose agents do not take turns.
    pub fn make_aec_vec(&self, config: &Config) -> Result<VecEnv> {
        let envs = self.make_vec(&config.clone().turn_based(true))?;
        envs.expect_turns(true).map(|()| envs)
    }
}
