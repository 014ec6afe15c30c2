//! One env, with plain values in and out.

use envyard_core::{Dict, Result, Space, Value};
use envyard_pool::{Reset, VecEnv};
use serde::{Deserialize, Serialize};

/// One env. The caller resets it when an episode ends.
///
/// ```
/// # #[cfg(feature = "classic")] {
/// let mut env = envyard::make("Pendulum-v1")?;
/// let (observation, _info) = env.reset(0)?;
/// let [_cos, _sin, spin] = observation.read::<[f32; 3]>()?;
/// assert!(env.step(-spin)?.reward < 0.0);
/// # }
/// # Ok::<(), envyard::Error>(())
/// ```
#[derive(Debug)]
pub struct SingleEnv(VecEnv);

/// What one env's step returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SingleStep {
    /// The observation.
    pub observation: Value,
    /// The reward.
    pub reward: f64,
    /// Whether the episode reached a terminal state.
    pub terminated: bool,
    /// Whether it was cut short.
    pub truncated: bool,
    /// The info.
    pub info: Dict,
}

impl SingleEnv {
    pub(crate) fn new(pool: VecEnv) -> Self {
        Self(pool)
    }

    /// The observation space.
    pub fn observation_space(&self) -> &Space {
        self.0.observation_space()
    }

    /// The action space.
    pub fn action_space(&self) -> &Space {
        self.0.action_space()
    }

    /// Starts an episode, and returns its observation and info.
    pub fn reset(&mut self, reset: impl Into<Reset>) -> Result<(Value, Dict)> {
        self.0.reset(reset).map(|step| (step.observations.value(0), step.infos.of(0)))
    }

    /// Takes an action: a number, an array, a `Vec`, a tuple or any other [`Value`].
    pub fn step(&mut self, action: impl Into<Value>) -> Result<SingleStep> {
        self.0.step(&[action.into()]).map(|step| SingleStep {
            observation: step.observations.value(0),
            reward: step.rewards[0],
            terminated: step.terminated[0],
            truncated: step.truncated[0],
            info: step.infos.of(0),
        })
    }

    /// A picture or text, as `render_mode` asked.
    pub fn render(&mut self) -> Result<Value> {
        self.0.render(0)
    }

    /// Closes the env. Dropping it does too, but can report no error.
    pub fn close(&mut self) -> Result<()> {
        self.0.close()
    }

    /// The pool of one behind this, for attributes, snapshots and the interpreter.
    pub fn pool(&mut self) -> &mut VecEnv {
        &mut self.0
    }
}
