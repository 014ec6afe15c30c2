//! Views, tensors, own types and the buffers. Each library's tests need its feature.

#[cfg(feature = "burn")]
mod for_burn;
#[cfg(feature = "candle")]
mod for_candle;
#[cfg(feature = "ndarray")]
mod for_ndarray;
#[cfg(feature = "tch")]
mod for_tch;
mod own_types;
mod replay;
mod rollout;

use envyard::{
    Action, Config, Context, Env, ErrorKind, Observation, Registry, Result, Space, Transition, VecEnv,
};
use serde::{Deserialize, Serialize};

/// Observes its last action, of three numbers.
#[derive(Default, Serialize, Deserialize)]
struct Mirror([f32; 3]);

impl Env for Mirror {
    fn spaces(&self) -> (Space, Space) {
        (Space::uniform(&[3], -9.0f32, 9.0), Space::uniform(&[3], -9.0f32, 9.0))
    }

    fn reset(&mut self, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        self.0.copy_from_slice(action.slice()?);
        Ok(Transition::new(0.0, false))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&self.0)
    }
}

fn two_mirrors() -> VecEnv {
    let mut registry = Registry::default();
    registry.register("Mirror-v0", |_| Ok(Mirror::default()));
    let mut envs = registry.make_vec(&Config::new("Mirror-v0").num_envs(2)).unwrap();
    envs.reset(0).unwrap();
    envs
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
