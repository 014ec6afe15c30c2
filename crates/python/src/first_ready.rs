//! A first-ready batch as Python gets it.

use envyard::{ArrayRef, Step};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays;
use crate::infos::Keys;
use crate::results::Results;
use crate::values::to_python;

/// What `step` returns, for these envs alone, with their ids in the infos.
pub fn batch<'py>(
    py: Python<'py>,
    step: &Step,
    env_ids: &[usize],
    keys: &Keys,
) -> PyResult<Bound<'py, PyTuple>> {
    let (layout, len) = (step.observations.layout(), env_ids.len());
    let mut results = Results::fresh(py, layout, &[len])?;
    let mut targets = results.targets();
    targets.observations.copy_from(step.observations.rows(), None);
    targets.rewards.copy_from_slice(&step.rewards);
    targets.terminated.copy_from_slice(&step.terminated);
    targets.truncated.copy_from_slice(&step.truncated);

    let infos = keys.batched(py, &step.infos)?;
    let ids: Vec<i64> = env_ids.iter().map(|&env| env as i64).collect();
    keys.put(&infos, &"env_id".into(), arrays::copied(py, &[len], ArrayRef::new(&ids))?, &vec![true; len])?;
    if let Some(finals) = step.finals.as_ref().filter(|_| step.over.contains(&true)) {
        let last = |env: usize| to_python(py, &step.over[env].then(|| finals.observations.value(env)).into());
        keys.put_finals(&infos, arrays::of_objects(py, (0..len).map(last))?, &finals.infos, &step.over)?;
    }
    let Results { observations, scalars: [rewards, terminated, truncated], .. } = results;
    (observations.into_python(py, layout.space())?, rewards, terminated, truncated, infos).into_pyobject(py)
}
