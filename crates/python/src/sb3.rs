//! A step in the shape of Stable-Baselines3's `VecEnv`.

use envyard::{ArrayRef, Targets};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::actions::Given;
use crate::arrays;
use crate::infos::keep_own;
use crate::pool_lock::{Held, PoolLock};
use crate::results::Observations;
use crate::values::to_python;

/// Steps a same-step pool, and returns observations, float32 rewards, dones and one dict for each env.
///
/// An env that ends reports its last step's info, and its reset's goes into `reset_infos`. Where `has_monitor` is
/// not zero, only the env's own `episode` is reported.
pub fn step<'py>(
    pool: &PoolLock,
    actions: &Bound<'py, PyAny>,
    reset_infos: &Bound<'_, PyAny>,
    has_monitor: &[u8],
) -> PyResult<Bound<'py, PyTuple>> {
    let (py, held) = (actions.py(), &mut *pool.hold()?);
    let (release, Held { envs, keys, memory, spare, .. }) = (held.releases_gil(), held);
    let (len, has_statistics) = (envs.num_envs(), envs.options().episode_statistics);
    let mut observations = Observations::fresh(py, memory, &envs.spec().observation, len)?;
    let step = spare.get_or_insert_with(|| envs.blank_step());
    let targets = Targets { observations: observations.rows(), ..step.targets() };
    pool.step(py, envs, release, &Given { object: actions, is_batch: true }, targets)?;
    let observations = observations.into_python(py, memory, envs.observation_space())?;

    let (view, mut infos) = (envs.view(), Vec::with_capacity(len));
    let has_own_episodes =
        |infos: &envyard::Infos| has_statistics && infos.holders("own_episode").next().is_some();
    let any_own = has_own_episodes(view.infos) || view.finals.is_some_and(|it| has_own_episodes(&it.infos));
    for env in 0..len {
        let mut info = keys.one(py, view.infos, env)?;
        if let Some(finals) = view.finals.filter(|_| view.over[env]) {
            if has_statistics {
                prefer_own_episode(&info, true)?;
            }
            reset_infos.set_item(env, std::mem::replace(&mut info, keys.one(py, &finals.infos, env)?))?;
            let key = intern!(py, "terminal_observation");
            keep_own(&info, key)?;
            info.set_item(key, to_python(py, &finals.observations.value(env))?)?;
        }
        let is_monitored = has_monitor.get(env).is_some_and(|&flag| flag != 0);
        if has_statistics && (any_own || is_monitored && view.over[env]) {
            prefer_own_episode(&info, is_monitored)?;
        }
        info.set_item(intern!(py, "TimeLimit.truncated"), step.truncated[env] && !step.terminated[env])?;
        infos.push(info);
    }
    let rewards: Vec<f32> = step.rewards.iter().map(|&reward| reward as f32).collect();
    let [rewards, dones] =
        [ArrayRef::new(&rewards), ArrayRef::new(view.over)].map(|all| arrays::copied(py, &[len], all));
    (observations, rewards?, dones?, PyList::new(py, infos)?).into_pyobject(py)
}

/// Gives the key `episode` back to an env that has its own. With `drops_ours`, it is removed from any other.
fn prefer_own_episode(info: &Bound<'_, PyDict>, drops_ours: bool) -> PyResult<()> {
    let (key, own_key) = (intern!(info.py(), "episode"), intern!(info.py(), "own_episode"));
    match info.get_item(own_key)? {
        Some(own) => info.del_item(own_key).and_then(|()| info.set_item(key, own)),
        None if drops_ours && info.contains(key)? => info.del_item(key),
        None => Ok(()),
    }
}
