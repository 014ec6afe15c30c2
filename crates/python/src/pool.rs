//! A [`VecEnv`] as a Python object. The package's env classes are thin shells around it.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use envyard::{Access, Autoreset, Step, Targets, VecEnv};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, marker::Ungil};

use crate::actions::Given;
use crate::embedding::{Signals, configure, fork_generation};
use crate::errors::OrRaise;
use crate::infos::Keys;
use crate::parallel::add_masks;
use crate::results::{Observations, Results, keep_memory_for};
use crate::spaces::to_gymnasium;
use crate::values::{dict_from_python, from_python, to_python};
use crate::{arrays, first_ready, registry, sb3, seeds, shards};

/// A step that is shorter than this keeps the GIL: getting it back from a busy thread takes milliseconds.
const WORTH_RELEASING_GIL: Duration = Duration::from_micros(20);

type Object<'py> = Bound<'py, PyAny>;

/// Many envs.
#[pyclass(frozen, weakref, module = "envyard._native")]
pub struct Pool {
    held: Mutex<Held>,
    signals: Signals,
    generation: u64,
}

/// What one caller at a time may use.
pub struct Held {
    pub envs: VecEnv,
    pub keys: Keys,
    /// The results of the methods for one env, kept for their memory.
    last: Option<Step>,
    /// Whether a step may have to wait, however cheap it usually is.
    may_wait: bool,
}

impl Held {
    #[inline]
    pub fn releases_gil(&self) -> bool {
        self.may_wait || self.envs.step_cost() >= WORTH_RELEASING_GIL
    }

    /// The shape of the rewards and flags.
    #[inline]
    pub fn slots(&self) -> smallvec::SmallVec<[usize; 2]> {
        let agents = self.envs.spec().agents.len();
        smallvec::SmallVec::from_buf_and_len([self.envs.num_envs(), agents], if agents == 0 { 1 } else { 2 })
    }

    /// The infos of the latest step, with what same-step autoreset adds.
    #[inline]
    pub fn step_infos<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Self { envs, keys, .. } = self;
        let infos = keys.batched(py, envs.infos())?;
        add_masks(envs, &infos)?;
        if envs.options().autoreset == Autoreset::SameStep
            && envs.chunks().any(|(_, chunk)| chunk.finals().is_some())
        {
            let over: Vec<bool> =
                envs.chunks().flat_map(|(_, chunk)| &chunk.outcome().over).copied().collect();
            let observations = envs.chunks().flat_map(|(_, chunk)| {
                chunk.outcome().over.iter().enumerate().map(|(env, &over)| match chunk.finals() {
                    Some((rows, _)) if over => to_python(py, &rows.value(&chunk.spec().observation, env)),
                    _ => Ok(py.None().into_bound(py)),
                })
            });
            let observations = arrays::of_objects(py, observations)?;
            keys.put_finals(&infos, observations, envs.final_infos(), &over)?;
        }
        Ok(infos)
    }
}

impl Pool {
    /// The envs, unless another thread or process has them.
    #[inline]
    pub fn hold(&self) -> PyResult<MutexGuard<'_, Held>> {
        if self.generation != fork_generation() {
            return Err(PyRuntimeError::new_err(
                "these envs belong to the process that made them, and this is a forked child",
            ));
        }
        match self.held.try_lock() {
            Ok(held) => Ok(held),
            Err(TryLockError::Poisoned(held)) => Ok(held.into_inner()),
            Err(TryLockError::WouldBlock) => Err(PyRuntimeError::new_err(
                "these envs are in use by another thread; only one call may run at a time",
            )),
        }
    }

    /// Runs work that may take long, without the GIL if `release`.
    #[inline]
    pub fn run<T>(
        &self,
        py: Python<'_>,
        release: bool,
        work: impl FnOnce() -> envyard::Result<T> + Ungil,
    ) -> PyResult<T>
    where
        envyard::Result<T>: Ungil,
    {
        self.signals.or_raise(if release { py.detach(work) } else { work() })
    }

    /// Runs any call but a step.
    pub fn with_envs<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut VecEnv) -> envyard::Result<T> + Send,
    ) -> PyResult<T> {
        let envs = &mut self.hold()?.envs;
        self.run(py, true, || work(envs))
    }

    /// Steps into `targets`.
    #[inline]
    pub fn step_to(&self, held: &mut Held, actions: &Object, targets: Targets) -> PyResult<()> {
        let release = held.releases_gil();
        let staged = held.envs.stage(&Given { object: actions, is_batch: true }).or_raise()?;
        self.run(actions.py(), release, || staged.step(targets))
    }

    /// The observations and infos of a reset or a restore.
    fn begin<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut VecEnv, envyard::RowsMut) -> envyard::Result<()> + Send,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let mut held = self.hold()?;
        let (release, Held { envs, keys, .. }) = (held.releases_gil(), &mut *held);
        let mut observations = Observations::fresh(py, &envs.spec().observation, envs.num_envs())?;
        let rows = observations.rows();
        self.run(py, release, || work(envs, rows))?;
        let infos = keys.batched(py, envs.infos())?;
        add_masks(envs, &infos)?;
        Ok((observations.into_python(py, envs.observation_space())?, infos))
    }

    /// [`Pool::begin`] for one env.
    fn begin_one<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut VecEnv) -> envyard::Result<Step> + Send,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let mut held = self.hold()?;
        let (release, Held { envs, keys, last, .. }) = (held.releases_gil(), &mut *held);
        let step = last.insert(self.run(py, release, || work(envs))?);
        Ok((to_python(py, &step.observations.value(0))?, keys.one(py, &step.infos, 0)?))
    }

    fn attribute<'py>(
        &self,
        py: Python<'py>,
        env: usize,
        name: &str,
        access: Access,
    ) -> PyResult<Object<'py>> {
        to_python(py, &self.with_envs(py, |envs| envs.attribute(env, name, access))?)
    }
}

#[pymethods]
impl Pool {
    #[new]
    fn new(
        py: Python<'_>,
        env: String,
        options: &Bound<'_, PyDict>,
        context: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let (config, embedding, signals) = configure(env, options, context)?;
        let envs = signals.or_raise(py.detach(|| registry().make_embedded(&config, &embedding)))?;
        let is_remote = envs.workers().is_some() || embedding.shards.is_some();
        keep_memory_for(&envs.spec().observation, envs.num_envs());
        let may_wait = is_remote || config.timeout.is_some() || config.batch_size.is_some();
        let held = Held { envs, keys: Keys::default(), last: None, may_wait }.into();
        Ok(Self { held, signals, generation: fork_generation() })
    }

    /// What does not change: spaces, metadata, the backend and so on.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (envs, facts) = (&self.hold()?.envs, PyDict::new(py));
        facts.set_item("num_envs", envs.num_envs())?;
        facts.set_item("backend", envs.backend())?;
        facts.set_item("autoreset_mode", format!("{:?}", envs.options().autoreset))?;
        facts.set_item("max_episode_steps", envs.max_episode_steps())?;
        facts.set_item("reward_threshold", envs.reward_threshold())?;
        facts.set_item("library", envs.workers().map(|workers| &workers.library))?;
        facts.set_item("agents", to_python(py, &envs.spec().agents.clone().into())?)?;
        facts.set_item("metadata", to_python(py, &envs.spec().metadata.clone().into())?)?;
        Ok(facts)
    }

    /// New objects for one env's observation space and action space.
    fn spaces<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
        let envs = &self.hold()?.envs;
        Ok((to_gymnasium(py, envs.observation_space())?, to_gymnasium(py, envs.action_space())?))
    }

    /// The seed that an env was last given, as bytes with the least significant first.
    fn last_seed(&self, env: usize) -> PyResult<Option<Vec<u8>>> {
        Ok(self.hold()?.envs.last_seed(env).or_raise()?.map(envyard::Seed::to_le_bytes))
    }

    fn is_running(&self) -> PyResult<bool> {
        Ok(self.hold()?.envs.is_running())
    }

    #[pyo3(signature = (*, seed=None, options=None))]
    fn reset<'py>(
        &self,
        py: Python<'py>,
        seed: Option<&Object>,
        options: Option<&Object>,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let num_envs = self.hold()?.envs.num_envs();
        let reset = seeds::reset(seed, options, Some(num_envs))?;
        self.begin(py, |envs, rows| envs.reset_raw(&reset, rows))
    }

    /// Steps every env, and returns observations, rewards, terminated, truncated and infos.
    fn step<'py>(&self, actions: &Object<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, held) = (actions.py(), &mut *self.hold()?);
        let mut results = Results::fresh(py, &held.envs.spec().observation, &held.slots())?;
        self.step_to(held, actions, results.targets())?;
        let Results { observations, scalars: [rewards, terminated, truncated], .. } = results;
        let observations = observations.into_python(py, held.envs.observation_space())?;
        (observations, rewards, terminated, truncated, held.step_infos(py)?).into_pyobject(py)
    }

    fn step_into<'py>(
        &self,
        actions: &Object<'py>,
        observations: &Object<'py>,
        rewards: &Object<'py>,
        terminated: &Object<'py>,
        truncated: &Object<'py>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let held = &mut *self.hold()?;
        let scalars = [rewards, terminated, truncated];
        let mut results = Results::lent(observations, scalars, &held.envs.spec().observation, &held.slots())?;
        self.step_to(held, actions, results.targets())?;
        held.step_infos(actions.py())
    }

    #[pyo3(signature = (*, seed=None, options=None))]
    fn reset_one<'py>(
        &self,
        py: Python<'py>,
        seed: Option<&Object>,
        options: Option<&Object>,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let reset = seeds::reset(seed, options, None)?;
        self.begin_one(py, |envs| envs.reset(reset))
    }

    /// Steps the env, and returns its observation, reward, terminated, truncated and info.
    fn step_one<'py>(&self, action: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, held) = (action.py(), &mut *self.hold()?);
        let (release, Held { envs, keys, last, .. }) = (held.releases_gil(), held);
        let step = last.get_or_insert_with(|| envs.blank_step());
        let (staged, targets) =
            (envs.stage(&Given { object: action, is_batch: false }).or_raise()?, step.targets());
        self.run(py, release, || staged.step(targets))?;
        let observation = to_python(py, &step.observations.value(0))?;
        (observation, step.rewards[0], step.terminated[0], step.truncated[0], keys.one(py, envs.infos(), 0)?)
            .into_bound_py_any(py)
    }

    fn send(&self, actions: &Object, env_ids: Vec<usize>) -> PyResult<()> {
        self.signals.or_raise(self.hold()?.envs.send(&Given { object: actions, is_batch: true }, &env_ids))
    }

    fn recv<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let Held { envs, keys, .. } = &mut *self.hold()?;
        let (step, env_ids) = self.run(py, true, || envs.recv())?;
        first_ready::batch(py, &step, &env_ids, keys)
    }

    fn step_for_sb3<'py>(
        &self,
        actions: &Object<'py>,
        reset_infos: &Object,
    ) -> PyResult<Bound<'py, PyTuple>> {
        sb3::step(self, actions, reset_infos)
    }

    /// Each env's own info from the latest call.
    fn each_info<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let Held { envs, keys, .. } = &*self.hold()?;
        let each = envs.chunks().flat_map(|(_, chunk)| (0..chunk.envs().len()).map(move |env| (chunk, env)));
        each.map(|(chunk, env)| keys.one(py, &chunk.outcome().infos, env)).collect()
    }

    /// Serves these envs as a shard, with their observations in the bytes that `allocate(size)` gives.
    fn host(this: Py<Self>, allocate: &Object) -> PyResult<shards::Host> {
        shards::Host::new(this, allocate)
    }

    fn filter_statistics<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_python(py, &self.hold()?.envs.filter_statistics().or_raise()?.into())
    }

    fn set_filter_statistics(&self, statistics: Vec<Object>) -> PyResult<()> {
        let statistics = statistics.iter().map(dict_from_python).collect::<PyResult<Vec<_>>>()?;
        self.hold()?.envs.set_filter_statistics(&statistics).or_raise()
    }

    fn freeze_filters(&self, frozen: bool) -> PyResult<()> {
        self.hold()?.envs.freeze_filters(frozen).or_raise()
    }

    /// The options that a configuration file sets.
    #[staticmethod]
    fn options_in(py: Python<'_>, path: std::path::PathBuf) -> PyResult<Object<'_>> {
        to_python(py, &envyard::Config::options_in(path).or_raise()?.into())
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.with_envs(py, VecEnv::snapshot)?))
    }

    fn restore<'py>(&self, py: Python<'py>, data: &[u8]) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        self.begin(py, |envs, rows| envs.restore_raw(data, rows))
    }

    fn restore_one<'py>(&self, py: Python<'py>, data: &[u8]) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        self.begin_one(py, |envs| envs.restore(data))
    }

    fn render<'py>(&self, py: Python<'py>, env: usize) -> PyResult<Object<'py>> {
        to_python(py, &self.with_envs(py, |envs| envs.render(env))?)
    }

    fn render_first<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Object<'py>> {
        to_python(py, &envyard::Value::Tuple(self.with_envs(py, |envs| envs.render_first(count))?))
    }

    fn get_attr<'py>(&self, py: Python<'py>, env: usize, name: &str) -> PyResult<Object<'py>> {
        self.attribute(py, env, name, Access::Get)
    }

    fn set_attr(&self, env: usize, name: &str, value: &Object) -> PyResult<()> {
        self.attribute(value.py(), env, name, Access::Set(&from_python(value)?)).map(drop)
    }

    fn call<'py>(
        &self,
        env: usize,
        name: &str,
        args: &Object<'py>,
        kwargs: &Object,
    ) -> PyResult<Object<'py>> {
        let positional = args.try_iter()?.map(|arg| from_python(&arg?)).collect::<PyResult<Vec<_>>>()?;
        self.attribute(args.py(), env, name, Access::Call(&positional, &dict_from_python(kwargs)?))
    }

    /// Closes the envs. In a forked child they are the parent's, and nothing happens.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if self.generation == fork_generation() { self.with_envs(py, VecEnv::close) } else { Ok(()) }
    }
}
