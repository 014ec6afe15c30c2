//! What chooses actions.

use std::path::Path;

use envyard_core::{Columns, Generator, Result, Seed, SeedSequence, Spec};
use envyard_pool::{Step, VecEnv};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Chooses actions for a batch. A closure with the signature of [`Policy::act`] is one.
///
/// ```
/// use envyard::{Budget, Columns, Config, Step, evaluate};
///
/// let mut envs = Config::new("mock/Constant-v0").num_envs(4).episode_statistics(true).make_vec()?;
/// let mut always_one = |_: &Step, actions: &mut Columns| actions.rows_mut().get_mut(0).map(|all| all.fill(1i64));
/// let played = evaluate(&mut envs, &mut always_one, 0, Budget::Episodes(8), &mut ())?;
/// assert_eq!(played.mean_return(), Some(10.0));
/// # Ok::<(), envyard::Error>(())
/// ```
pub trait Policy {
    /// Writes an action for each env, given the latest results.
    fn act(&mut self, step: &Step, actions: &mut Columns) -> Result<()>;

    /// What [`evaluate`](crate::evaluate) calls. Override it to ask the envs too, as for their action masks.
    fn act_in(&mut self, _envs: &mut VecEnv, step: &Step, actions: &mut Columns) -> Result<()> {
        self.act(step, actions)
    }
}

impl<F: FnMut(&Step, &mut Columns) -> Result<()>> Policy for F {
    fn act(&mut self, step: &Step, actions: &mut Columns) -> Result<()> {
        self(step, actions)
    }
}

/// A policy, or anything else, that is built from a serde value for envs of known spaces.
pub trait FromConfig: Sized {
    /// Its settings.
    type Config: DeserializeOwned;

    /// Builds it for envs like these.
    fn from_config(config: Self::Config, envs: &Spec) -> Result<Self>;

    /// Builds it from a TOML file.
    fn from_file(path: impl AsRef<Path>, envs: &Spec) -> Result<Self> {
        crate::config_file::read(path.as_ref(), |config| Self::from_config(config, envs))
    }
}

/// Samples the legal actions. Outside [`evaluate`](crate::evaluate), it sees only the masks that a [`Step`] holds.
#[derive(Clone, Debug)]
pub struct RandomPolicy(Generator);

/// The settings of a [`RandomPolicy`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RandomPolicyConfig {
    /// Without one, each run differs.
    pub seed: Option<u64>,
}

impl RandomPolicy {
    /// A policy whose stream is independent of that of any env with the same seed.
    pub fn new(seed: Option<u64>) -> Self {
        let seed = seed.map_or_else(Seed::from_entropy, Seed::from);
        Self(Generator::from_sequence(&SeedSequence::spawned(&seed, &[0])))
    }
}

impl FromConfig for RandomPolicy {
    type Config = RandomPolicyConfig;

    fn from_config(config: Self::Config, _: &Spec) -> Result<Self> {
        Ok(Self::new(config.seed))
    }
}

impl Policy for RandomPolicy {
    fn act(&mut self, step: &Step, actions: &mut Columns) -> Result<()> {
        actions.sample(&mut self.0)?;
        if let Some(masks) = step.action_masks(actions)? {
            masks.sample(actions, &mut self.0);
        }
        Ok(())
    }

    fn act_in(&mut self, envs: &mut VecEnv, _: &Step, actions: &mut Columns) -> Result<()> {
        envs.sample_actions_into(&mut self.0, actions)
    }
}
