//! Many agents: one world as dicts by agent, and the masks of a batch of worlds.

use std::sync::{Arc, Mutex, PoisonError};

use envyard::{
    ActionsByAgent, AgentInfo, AgentTable, ArrayRef, Leaf, Roster, Rows, Space, Step, Value, VecEnv,
};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyTuple};

use crate::errors::OrRaise;
use crate::pool::{Held, Pool};
use crate::spaces::to_gymnasium;
use crate::values::{from_python, to_python};
use crate::{arrays, seeds};

type Object<'py> = Bound<'py, PyAny>;
type ByAgent<'py> = Bound<'py, PyDict>;

/// Adds `present`, `live` and `over` to the infos of a batch, if it has many agents.
#[inline]
pub fn add_masks(envs: &VecEnv, infos: &Bound<'_, PyDict>) -> PyResult<()> {
    if envs.spec().agents.is_empty() {
        return Ok(());
    }
    let (py, by_agent) = (infos.py(), [envs.num_envs(), envs.spec().agents.len()]);
    let (mut present, mut live, mut over) = (Vec::new(), Vec::new(), Vec::new());
    for (_, chunk) in envs.chunks() {
        present.extend_from_slice(&chunk.outcome().present);
        live.extend_from_slice(chunk.live());
        over.extend_from_slice(&chunk.outcome().over);
    }
    infos.set_item(intern!(py, "present"), arrays::copied(py, &by_agent, ArrayRef::new(&present))?)?;
    infos.set_item(intern!(py, "live"), arrays::copied(py, &by_agent, ArrayRef::new(&live))?)?;
    infos.set_item(intern!(py, "over"), arrays::copied(py, &by_agent[..1], ArrayRef::new(&over))?)
}

/// A pool of one world, as PettingZoo's parallel interface wants it.
#[pyclass(frozen, module = "envyard._native")]
pub struct World {
    pool: Py<Pool>,
    roster: Arc<Roster>,
    ids: Vec<Py<PyAny>>,
    /// Each id's index, so that ids are equal here just when they are in Python.
    indices: Py<PyDict>,
    /// Locked only while the pool is held.
    scratch: Mutex<(ActionsByAgent, Step)>,
}

impl World {
    fn index_of(&self, id: &Object, actions: &ActionsByAgent) -> PyResult<usize> {
        match self.indices.bind(id.py()).get_item(id)? {
            Some(index) => index.extract(),
            None => Err(actions.unknown(id.repr()?)).or_raise(),
        }
    }

    /// The reported agents: each one's index and id.
    fn reported<'a, 'py>(
        &'a self,
        py: Python<'py>,
        envs: &'a VecEnv,
    ) -> impl Iterator<Item = (usize, &'a Object<'py>)> + Clone
    where
        'py: 'a,
    {
        let present = envs.chunks().next().map_or(&[][..], |(_, chunk)| &chunk.outcome().present);
        present
            .iter()
            .enumerate()
            .filter(|(_, is)| **is)
            .map(move |(agent, _)| (agent, self.ids[agent].bind(py)))
    }

    fn observation<'py>(&self, py: Python<'py>, world: Rows, agent: usize) -> PyResult<Object<'py>> {
        let (axis, mut table) = (&self.roster.observations, AgentTable::new());
        let (layout, row) = (axis.layout(agent), axis.row(world, 0, agent, &mut table));
        match (layout.space(), layout.leaves()) {
            // The usual case, without a copy in between.
            (Space::Box { .. }, &[Leaf { dtype: Some(dtype), ref shape, .. }]) => {
                arrays::copied(py, shape, ArrayRef { dtype, bytes: row.bytes(0) })
            }
            _ => to_python(py, &row.value(layout, 0)),
        }
    }

    /// The observations and infos of the latest call.
    fn seen<'py>(
        &self,
        py: Python<'py>,
        held: &mut Held,
        step: &Step,
    ) -> PyResult<(ByAgent<'py>, ByAgent<'py>)> {
        let Held { envs, keys, .. } = held;
        let entries = envs
            .chunks()
            .flat_map(|(_, it)| AgentInfo::of_world(&it.outcome().infos, 0, &envs.spec().agents));
        let entries =
            entries.map(|(key, entry)| Ok((keys.get(py, &key)?.0, entry))).collect::<PyResult<Vec<_>>>()?;
        let (observations, infos) = (PyDict::new(py), PyDict::new(py));
        for (agent, id) in self.reported(py, envs) {
            observations.set_item(id, self.observation(py, step.observations.rows(), agent)?)?;
            let info = PyDict::new(py);
            for (key, entry) in &entries {
                if let Some(value) = entry.of(agent) {
                    info.set_item(key, to_python(py, &value)?)?;
                }
            }
            infos.set_item(id, info)?;
        }
        Ok((observations, infos))
    }

    fn begin<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut VecEnv) -> envyard::Result<Step> + Send,
    ) -> PyResult<(ByAgent<'py>, ByAgent<'py>)> {
        let pool = self.pool.get();
        let held = &mut *pool.hold()?;
        let envs = &mut held.envs;
        let step = pool.run(py, true, || work(envs))?;
        self.seen(py, held, &step)
    }
}

#[pymethods]
impl World {
    #[new]
    fn new(py: Python<'_>, pool: Py<Pool>) -> PyResult<Self> {
        let held = pool.get().hold()?;
        let (envs, indices) = (&held.envs, PyDict::new(py));
        let ids = envs
            .spec()
            .agents
            .iter()
            .map(|id| Ok(to_python(py, id)?.unbind()))
            .collect::<PyResult<Vec<_>>>()?;
        ids.iter().enumerate().try_for_each(|(index, id)| indices.set_item(id, index))?;
        let scratch = Mutex::new((ActionsByAgent::new(envs).or_raise()?, envs.blank_step()));
        let roster = envs.roster().or_raise()?.clone();
        drop(held);
        Ok(Self { pool, roster, ids, indices: indices.unbind(), scratch })
    }

    /// The ids of the agents that act in the next step.
    fn agents<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let (held, live) = (self.pool.get().hold()?, PyList::empty(py));
        self.ids.iter().zip(held.envs.live()).filter(|it| it.1).try_for_each(|(id, _)| live.append(id))?;
        Ok(live)
    }

    /// New objects for one agent's observation space and action space.
    fn spaces<'py>(&self, agent: &Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
        let index = self.indices.bind(agent.py()).as_any().get_item(agent)?.extract()?;
        let [observations, actions] = [&self.roster.observations, &self.roster.actions]
            .map(|axis| to_gymnasium(agent.py(), axis.layout(index).space()));
        Ok((observations?, actions?))
    }

    fn reset<'py>(
        &self,
        py: Python<'py>,
        seed: Option<&Object>,
        options: Option<&Object>,
    ) -> PyResult<(ByAgent<'py>, ByAgent<'py>)> {
        let reset = seeds::reset(seed, options, None)?;
        self.begin(py, |envs| envs.reset(reset))
    }

    fn restore<'py>(&self, py: Python<'py>, data: &[u8]) -> PyResult<(ByAgent<'py>, ByAgent<'py>)> {
        self.begin(py, |envs| envs.restore(data))
    }

    /// Steps the world, and returns observations, rewards, terminations, truncations and infos.
    fn step<'py>(&self, actions: &Bound<'py, PyMapping>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, pool) = (actions.py(), self.pool.get());
        let held = &mut *pool.hold()?;
        let (chosen, step) = &mut *self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        chosen.begin(&held.envs);
        // A copy, since reading an action can run code that changes the caller's dict.
        let given = match actions.cast_exact::<PyDict>() {
            Ok(dict) => dict.copy()?,
            Err(_) => PyDict::from_sequence(actions.items()?.as_any())?,
        };
        for (id, action) in given {
            let agent = self.index_of(&id, chosen)?;
            if chosen.is_live(agent) {
                chosen.set(agent, &action_value(&action)?).or_raise()?;
            }
        }
        chosen.finish().or_raise()?;
        let release = held.releases_gil();
        let (staged, targets) = (held.envs.stage(chosen).or_raise()?, step.targets());
        pool.run(py, release, || staged.step(targets))?;

        let [rewards, terminated, truncated] = [(); 3].map(|()| PyDict::new(py));
        for (agent, id) in self.reported(py, &held.envs) {
            rewards.set_item(id, step.rewards[agent])?;
            terminated.set_item(id, step.terminated[agent])?;
            truncated.set_item(id, step.truncated[agent])?;
        }
        let (observations, infos) = self.seen(py, held, step)?;
        (observations, rewards, terminated, truncated, infos).into_pyobject(py)
    }
}

/// Reads an integer of any class quickly, and a tensor or the like as an array.
#[inline]
fn action_value(action: &Object) -> PyResult<Value> {
    if !action.is_instance_of::<numpy::PyUntypedArray>()
        && !action.is_instance_of::<PyTuple>()
        && let Ok(integer) = action.extract()
    {
        return Ok(Value::Int(integer));
    }
    match from_python(action)? {
        Value::Pickled(pickle) => {
            let array = action.py().import("envyard._actions")?.call_method1("as_array", (action,))?;
            if array.is_none() { Ok(Value::Pickled(pickle)) } else { from_python(&array) }
        }
        value => Ok(value),
    }
}
