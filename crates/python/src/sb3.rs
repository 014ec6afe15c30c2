//! A step in the shape of Stable-Baselines3's `VecEnv`.

use envyard::wrappers::EpisodeStatistics;
use envyard::{ArrayRef, Targets};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::arrays;
use crate::pool::{Held, Pool};
use crate::results::Observations;
use crate::values::to_python;

/// Steps a same-step pool, and returns observations, float32 rewards, dones and one dict for each env.
///
/// An env that ends reports its last step's info, and its reset's goes into `reset_infos`.
pub fn step<'py>(
    pool: &Pool,
    actions: &Bound<'py, PyAny>,
    reset_infos: &Bound<'_, PyAny>,
) -> PyResult<Bound<'py, PyTuple>> {
    let (py, held) = (actions.py(), &mut *pool.hold()?);
    let len = held.envs.num_envs();
    let mut observations = Observations::fresh(py, &held.envs.spec().observation, len)?;
    pool.step_to(held, actions, Targets::observations(observations.rows()))?;

    let Held { envs, keys, .. } = &*held;
    let (mut rewards, mut dones, mut infos) =
        (Vec::with_capacity(len), Vec::with_capacity(len), Vec::with_capacity(len));
    for (row, chunk) in envs.chunks() {
        let outcome = chunk.outcome();
        rewards.extend(outcome.rewards.iter().map(|&reward| reward as f32));
        dones.extend_from_slice(&outcome.over);
        for (env, &over) in outcome.over.iter().enumerate() {
            let mut info = keys.one(py, &outcome.infos, env)?;
            if let Some((last_observations, last_infos)) = chunk.finals().filter(|_| over) {
                if envs.options().episode_statistics && info.contains(EpisodeStatistics::KEY)? {
                    info.del_item(EpisodeStatistics::KEY)?;
                }
                reset_infos
                    .set_item(row + env, std::mem::replace(&mut info, keys.one(py, last_infos, env)?))?;
                let last = to_python(py, &last_observations.value(&envs.spec().observation, env))?;
                info.set_item(intern!(py, "terminal_observation"), last)?;
            }
            info.set_item(
                intern!(py, "TimeLimit.truncated"),
                outcome.truncated[env] && !outcome.terminated[env],
            )?;
            infos.push(info);
        }
    }
    let (rewards, dones) = (
        arrays::copied(py, &[len], ArrayRef::new(&rewards))?,
        arrays::copied(py, &[len], ArrayRef::new(&dones))?,
    );
    (observations.into_python(py, envs.observation_space())?, rewards, dones, PyList::new(py, infos)?)
        .into_pyobject(py)
}
