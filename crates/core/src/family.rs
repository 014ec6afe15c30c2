//! A family of envs: all that the runtime, the binding and the command line need to know about it.

use std::path::{Path, PathBuf};

use crate::limits::MAX_HEAVY_ENVS;
use crate::{Arguments, Blueprint, Dict, Result, bail};

/// Native envs that belong together, and the Python package that they equal.
pub trait Family: Send + Sync + 'static {
    /// Every native id.
    fn registrations(&self) -> Vec<Registration>;

    /// The package that has envs of the same ids, to which `backend="auto"` can fall back.
    fn reference(&self) -> Option<Reference>;

    /// The native envs of one of the ids. An [`Unsupported`](crate::ErrorKind::Unsupported) error, here or when
    /// the envs are built, sends `backend="auto"` to Python.
    fn native(&self, id: &str, request: &FamilyRequest) -> Result<Blueprint>;

    /// Whether an id that is not native looks like one of the reference's. A worker then imports the reference.
    fn may_be_reference_id(&self, _id: &str) -> bool {
        false
    }

    /// What applies the recipe that `preprocess` names to Python envs, if the family has recipes. It takes its
    /// settings out of `arguments`, and the workers get the rest.
    fn over_workers(&self, _recipe: &str, _arguments: &mut Arguments) -> Result<Option<OverWorkers>> {
        Ok(None)
    }
}

/// Turns the blueprint of Python envs into that of the preprocessed ones.
pub type OverWorkers = Box<dyn FnOnce(Blueprint) -> Blueprint>;

/// A native id, as the reference registers it with Gymnasium. A caller's spec that differs is another env.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    /// Such as `CartPole-v1`.
    pub id: String,
    /// Such as `gymnasium.envs.classic_control.cartpole:CartPoleEnv`. Empty in a family with no reference.
    pub entry_point: String,
    /// The spec's `kwargs`. They are only compared: [`Family::native`] gets the user's arguments alone.
    pub arguments: Dict,
    /// The spec's time limit. It is only compared: the blueprint has the one that applies.
    pub max_episode_steps: Option<u64>,
}

/// The Python package that a family equals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The package whose import registers the ids, such as `ale_py`. `ale_py:ID` is then as native as `ID`.
    pub package: &'static str,
    /// What pip installs it as, such as `ale-py` or `gymnasium[box2d]`.
    pub requirement: &'static str,
    /// How the native pictures compare with the package's.
    pub pictures: Pictures,
}

/// What the native envs of a family draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pictures {
    /// The reference's pixels.
    Same,
    /// Pictures of their own. From Python, `auto` leaves "rgb_array" and "human" to the reference.
    Own,
    /// Nothing. From any language, `auto` leaves every render mode to the reference.
    None,
}

/// What a user asks of a family.
pub struct FamilyRequest<'a> {
    /// The constructors' arguments, `render_mode` among them.
    pub arguments: &'a Arguments,
    /// The number of envs.
    pub num_envs: usize,
    /// The user's time limit in place of the id's own; -1 for none. The runtime applies it.
    pub max_episode_steps: Option<i64>,
    /// The option `preprocess`. Only a family with recipes gets one.
    pub recipe: Option<&'a str>,
    /// The option `roms`.
    pub roms: Option<&'a Path>,
    /// Finds the folder of an installed Python package, for its data files. It may have to start an interpreter.
    pub package_folder: &'a dyn Fn(&str) -> Result<PathBuf>,
}

/// Refuses more envs of a kind that takes much memory, such as "Atari games", than a machine could hold.
pub fn expect_few_envs(num_envs: usize, kind: &str) -> Result<()> {
    if num_envs > MAX_HEAVY_ENVS {
        bail!(InvalidArgument, "num_envs must be at most {MAX_HEAVY_ENVS} for {kind}, not {num_envs}");
    }
    Ok(())
}
