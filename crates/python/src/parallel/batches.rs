//! Rearranges the results of many worlds: for the movers of games, and for trainers that want one row an agent.

use envyard::{AgentInfo, ArrayRef, Event, Infos, Roster, Value};
use numpy::{PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays;
use crate::errors::OrRaise;
use crate::infos::Keys;
use crate::pool::Pool;
use crate::pool_lock::Held;
use crate::values::to_python;

type Object<'py> = Bound<'py, PyAny>;

/// The same nesting of dicts and tuples, with what `change` makes of each array.
fn map_arrays<'py>(
    nested: &Object<'py>,
    change: &impl Fn(&[usize], ArrayRef) -> PyResult<Object<'py>>,
) -> PyResult<Object<'py>> {
    if let Ok(dict) = nested.cast::<PyDict>() {
        let changed = PyDict::new(nested.py());
        dict.iter().try_for_each(|(key, part)| changed.set_item(key, map_arrays(&part, change)?))?;
        return Ok(changed.into_any());
    }
    if let Ok(tuple) = nested.cast::<PyTuple>() {
        let parts = tuple.iter().map(|part| map_arrays(&part, change)).collect::<PyResult<Vec<_>>>()?;
        return Ok(PyTuple::new(nested.py(), parts)?.into_any());
    }
    let array = nested.cast::<PyUntypedArray>()?;
    arrays::with_elements(array, |elements| change(array.shape(), elements))
        .unwrap_or_else(|| Err(misshapen()))
}

fn misshapen() -> PyErr {
    PyValueError::new_err("expected contiguous arrays of shape [env, agent, ...]")
}

/// From observations `[env, agent, ...]`, those of each game's mover, as `[env, ...]`.
pub fn of_movers<'py>(observations: &Object<'py>, movers: PyReadonlyArray1<i64>) -> PyResult<Object<'py>> {
    let movers = movers.as_slice()?;
    map_arrays(observations, &|shape, all| {
        let &[envs, agents, ref row @ ..] = shape else { return Err(misshapen()) };
        if envs != movers.len() || movers.iter().any(|&mover| mover as usize >= agents) {
            return Err(misshapen());
        }
        let width = row.iter().product::<usize>() * all.dtype.size();
        arrays::written(observations.py(), all.dtype, &[&[envs], row].concat(), |bytes| {
            for (env, (own, &mover)) in bytes.chunks_exact_mut(width.max(1)).zip(movers).enumerate() {
                own.copy_from_slice(&all.bytes[(env * agents + mover as usize) * width..][..width]);
            }
        })
    })
}

/// A copy of observations `[env, agent, ...]` with zeros for the agents that have neither flag.
pub fn of_ended<'py>(
    observations: &Object<'py>,
    terminated: &Bound<'py, PyUntypedArray>,
    truncated: &Bound<'py, PyUntypedArray>,
) -> PyResult<Object<'py>> {
    let flags = |array| arrays::with_elements(array, |flags| flags.bytes.to_vec()).ok_or_else(misshapen);
    let mut has_ended = flags(terminated)?;
    has_ended.iter_mut().zip(flags(truncated)?).for_each(|(ended, truncated)| *ended |= truncated);
    map_arrays(observations, &|shape, all| {
        if shape.get(..2) != Some(terminated.shape()) {
            return Err(misshapen());
        }
        let width = (all.bytes.len() / has_ended.len().max(1)).max(1);
        arrays::written(observations.py(), all.dtype, shape, |bytes| {
            let rows = bytes.chunks_exact_mut(width).zip(all.bytes.chunks_exact(width)).zip(&has_ended);
            rows.filter(|(_, ended)| **ended != 0).for_each(|((own, row), _)| own.copy_from_slice(row));
        })
    })
}

/// One dict for each agent of world `env`. What belongs to no agent is in all of them.
fn split<'py>(
    py: Python<'py>,
    (keys, roster): (&Keys, &Roster),
    (infos, events): (&Infos, &[(usize, Event)]),
    env: usize,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let dicts: Vec<_> = (0..roster.num_agents()).map(|_| PyDict::new(py)).collect();
    for (key, value) in infos.entries(env) {
        let is_of_world =
            |key: &Value| events.iter().any(|it| matches!(&it.1, Event::WorldInfo(own) if own == key));
        let entry = if is_of_world(key) { AgentInfo::Shared(value) } else { AgentInfo::new(value, roster) };
        let name = keys.get(py, key)?.0;
        for (agent, dict) in dicts.iter().enumerate() {
            entry.of(agent).map_or(Ok(()), |value| dict.set_item(&name, to_python(py, &value)?))?;
        }
    }
    Ok(dicts)
}

/// The infos of the latest call, by env and agent. With `finals`, an episode that has been replaced gives its last.
pub fn agent_infos<'py>(pool: &Bound<'py, Pool>, finals: bool) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let Held { envs, keys, .. } = &mut *pool.get().lock.hold()?;
    let roster = envs.roster().or_raise()?.clone();
    let (view, mut all) = (envs.view(), Vec::new());
    for (env, &is_over) in view.over.iter().enumerate() {
        let infos = view.finals.filter(|_| finals && is_over).map_or(view.infos, |last| &last.infos);
        all.extend(split(pool.py(), (keys, &roster), (infos, view.events), env)?);
    }
    Ok(all)
}
