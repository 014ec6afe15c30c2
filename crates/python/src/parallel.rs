//! Many agents: one world as dicts by agent, and what trainers need of a batch.

mod batches;

use std::sync::{Arc, Mutex, PoisonError};

use envyard::{
    ActionsByAgent, AgentInfo, AgentTable, ArrayRef, Event, Leaf, Roster, Rows, Space, Step, VecEnv,
};
use numpy::{PyReadonlyArray1, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyTuple};

use crate::errors::OrRaise;
use crate::pool::Pool;
use crate::pool_lock::Held;
use crate::spaces::to_gymnasium;
use crate::values::{action_from_python, to_python};
use crate::{arrays, seeds};

type Object<'py> = Bound<'py, PyAny>;
type ByAgent<'py> = Bound<'py, PyDict>;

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
        present: &'a [bool],
    ) -> impl Iterator<Item = (usize, &'a Object<'py>)> + Clone
    where
        'py: 'a,
    {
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
        let (observations, infos) = (PyDict::new(py), PyDict::new(py));
        let view = envs.view();
        let (mut entries, mut of_world) = (Vec::new(), Vec::new());
        for (key, value) in view.infos.entries(0) {
            let name = keys.get(py, key)?.0;
            match view.events.iter().any(|(_, event)| matches!(event, Event::WorldInfo(own) if own == key)) {
                true => of_world.push((name, to_python(py, &value)?)),
                false => entries.push((name, AgentInfo::new(value, &self.roster))),
            }
        }
        for (agent, id) in self.reported(py, view.present) {
            observations.set_item(id, self.observation(py, step.observations.rows(), agent)?)?;
            let info = PyDict::new(py);
            for (key, entry) in &entries {
                if let Some(value) = entry.of(agent) {
                    info.set_item(key, to_python(py, &value)?)?;
                }
            }
            infos.set_item(id, info)?;
        }
        of_world.into_iter().try_for_each(|(name, value)| infos.set_item(name, value))?;
        Ok((observations, infos))
    }

    fn begin<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut VecEnv) -> envyard::Result<Step> + Send,
    ) -> PyResult<(ByAgent<'py>, ByAgent<'py>)> {
        let pool = &self.pool.get().lock;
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
        let held = pool.get().lock.hold()?;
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
        let (held, live) = (self.pool.get().lock.hold()?, PyList::empty(py));
        self.ids.iter().zip(held.envs.live()).filter(|it| it.1).try_for_each(|(id, _)| live.append(id))?;
        Ok(live)
    }

    /// The agent of a turn-based game who moves next or, once it is over, who is the first to leave.
    fn mover(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        Ok(self.pool.get().lock.hold()?.envs.movers().next().map(|mover| self.ids[mover].clone_ref(py)))
    }

    #[staticmethod]
    fn of_movers<'py>(observations: &Object<'py>, movers: PyReadonlyArray1<i64>) -> PyResult<Object<'py>> {
        batches::of_movers(observations, movers)
    }

    #[staticmethod]
    fn of_ended<'py>(
        observations: &Object<'py>,
        terminated: &Bound<'py, PyUntypedArray>,
        truncated: &Bound<'py, PyUntypedArray>,
    ) -> PyResult<Object<'py>> {
        batches::of_ended(observations, terminated, truncated)
    }

    #[staticmethod]
    fn agent_infos<'py>(pool: &Bound<'py, Pool>, finals: bool) -> PyResult<Vec<ByAgent<'py>>> {
        batches::agent_infos(pool, finals)
    }

    /// The masks of any pool, with one agent or many.
    #[staticmethod]
    fn action_masks<'py>(pool: &Bound<'py, Pool>) -> PyResult<Object<'py>> {
        to_python(pool.py(), &pool.get().lock.with_envs(pool.py(), VecEnv::action_masks)?.into())
    }

    #[staticmethod]
    fn state<'py>(pool: &Bound<'py, Pool>) -> PyResult<Object<'py>> {
        to_python(pool.py(), &pool.get().lock.with_envs(pool.py(), VecEnv::state)?.into())
    }

    #[staticmethod]
    fn takes_turns(pool: &Bound<'_, Pool>) -> PyResult<bool> {
        Ok(pool.get().lock.hold()?.envs.spec().takes_turns())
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
        let (py, pool) = (actions.py(), &self.pool.get().lock);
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
                chosen.set(agent, &action_from_python(&action)?).or_raise()?;
            }
        }
        chosen.finish().or_raise()?;
        let release = held.releases_gil();
        pool.step(py, &mut held.envs, release, chosen, step.targets())?;

        let [rewards, terminated, truncated] = [(); 3].map(|()| PyDict::new(py));
        for (agent, id) in self.reported(py, held.envs.view().present) {
            rewards.set_item(id, step.rewards[agent])?;
            terminated.set_item(id, step.terminated[agent])?;
            truncated.set_item(id, step.truncated[agent])?;
        }
        let (observations, infos) = self.seen(py, held, step)?;
        (observations, rewards, terminated, truncated, infos).into_pyobject(py)
    }
}
