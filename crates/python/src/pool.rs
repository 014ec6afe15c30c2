//! A [`VecEnv`] as a Python object. The package's env classes are thin wrappers around it.

use envyard::{Access, ArrayRef, Step, StepView, Targets, VecEnv};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::actions::Given;
use crate::embedding::configure;
use crate::errors::OrRaise;
use crate::flat_infos::FlatInfos;
use crate::infos::Keys;
use crate::pool_lock::{Held, PoolLock};
use crate::registry::registry;
use crate::results::{Observations, ResultMemory, Results, keep_memory_for};
use crate::spaces::to_gymnasium;
use crate::values::{dict_from_python, from_python, to_python};
use crate::{arrays, sb3, seeds};

type Object<'py> = Bound<'py, PyAny>;

/// Many envs.
#[pyclass(frozen, weakref, module = "envyard._native")]
pub struct Pool {
    pub lock: PoolLock,
}

impl Pool {
    /// The observations and infos of a reset or a restore.
    fn begin<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut VecEnv, envyard::RowsMut) -> envyard::Result<()> + Send,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let mut held = self.lock.hold()?;
        let (release, Held { envs, keys, memory, .. }) = (held.releases_gil(), &mut *held);
        let mut observations = Observations::fresh(py, memory, &envs.spec().observation, envs.num_envs())?;
        let rows = observations.rows();
        self.lock.run(py, release, || work(envs, rows))?;
        let infos = keys.of_step(py, StepView { finals: None, ..envs.view() })?;
        Ok((observations.into_python(py, memory, envs.observation_space())?, infos))
    }

    /// [`Pool::begin`] for one env.
    fn begin_one<'py>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut VecEnv) -> envyard::Result<Step> + Send,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let mut held = self.lock.hold()?;
        let (release, Held { envs, keys, spare, .. }) = (held.releases_gil(), &mut *held);
        let step = spare.insert(self.lock.run(py, release, || work(envs))?);
        Ok((to_python(py, &step.observations.value(0))?, keys.one(py, &step.infos, 0)?))
    }

    #[inline(never)]
    fn step_masked(
        &self,
        envs: &mut VecEnv,
        release: bool,
        actions: &Given,
        mask: &Object,
        targets: Targets,
    ) -> PyResult<()> {
        let (py, mask) = (mask.py(), seeds::step_mask(mask, envs.num_envs())?);
        let staged = envs.stage_masked(actions, &mask).or_raise()?;
        self.lock.run(py, release, || staged.step_masked(&mask, targets))
    }

    fn attribute<'py>(
        &self,
        py: Python<'py>,
        env: usize,
        name: &str,
        access: Access,
    ) -> PyResult<Object<'py>> {
        to_python(py, &self.lock.with_envs(py, |envs| envs.attribute(env, name, access))?)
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
        keep_memory_for(envs.num_envs());
        let may_wait = is_remote || config.timeout.is_some() || config.batch_size.is_some();
        let memory = ResultMemory::new(&envs.spec().observation);
        let held = Held { envs, keys: Keys::default(), memory, spare: None, may_wait };
        Ok(Self { lock: PoolLock::new(held, signals) })
    }

    /// What does not change: spaces, metadata, the backend and so on.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (envs, facts) = (&self.lock.hold()?.envs, PyDict::new(py));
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
        let envs = &self.lock.hold()?.envs;
        Ok((to_gymnasium(py, envs.observation_space())?, to_gymnasium(py, envs.action_space())?))
    }

    /// The seed that an env was last given, as bytes with the least significant first.
    fn last_seed(&self, env: usize) -> PyResult<Option<Vec<u8>>> {
        Ok(self.lock.hold()?.envs.last_seed(env).or_raise()?.map(envyard::Seed::to_le_bytes))
    }

    fn is_running(&self) -> PyResult<bool> {
        Ok(self.lock.hold()?.envs.is_running())
    }

    #[pyo3(signature = (*, seed=None, options=None))]
    fn reset<'py>(
        &self,
        py: Python<'py>,
        seed: Option<&Object>,
        options: Option<&Object>,
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        let num_envs = self.lock.hold()?.envs.num_envs();
        let reset = seeds::reset(seed, options, Some(num_envs))?;
        self.begin(py, |envs, rows| envs.reset_raw(&reset, rows))
    }

    /// Steps every env, and returns observations, rewards, terminated, truncated and infos.
    #[pyo3(signature = (actions, mask=None))]
    fn step<'py>(&self, actions: &Object<'py>, mask: Option<&Object>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, held) = (actions.py(), &mut *self.lock.hold()?);
        let (release, Held { envs, keys, memory, .. }) = (held.releases_gil(), held);
        let mut results = Results::fresh(py, memory, envs.spec(), envs.num_envs())?;
        let actions = Given { object: actions, is_batch: true };
        match mask {
            None => self.lock.step(py, envs, release, &actions, results.targets())?,
            Some(mask) => self.step_masked(envs, release, &actions, mask, results.targets())?,
        }
        let Results { observations, scalars: [rewards, terminated, truncated], .. } = results;
        let observations = observations.into_python(py, memory, envs.observation_space())?;
        (observations, rewards, terminated, truncated, keys.of_latest(py, envs)?).into_pyobject(py)
    }

    fn step_into<'py>(
        &self,
        actions: &Object<'py>,
        observations: &Object<'py>,
        rewards: &Object<'py>,
        terminated: &Object<'py>,
        truncated: &Object<'py>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, held) = (actions.py(), &mut *self.lock.hold()?);
        let (release, Held { envs, keys, .. }) = (held.releases_gil(), held);
        let mut results =
            Results::lent(observations, [rewards, terminated, truncated], envs.spec(), envs.num_envs())?;
        self.lock.step(py, envs, release, &Given { object: actions, is_batch: true }, results.targets())?;
        keys.of_latest(py, envs)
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
        let (py, held) = (action.py(), &mut *self.lock.hold()?);
        let (release, Held { envs, keys, spare, .. }) = (held.releases_gil(), held);
        let step = spare.get_or_insert_with(|| envs.blank_step());
        self.lock.step(py, envs, release, &Given { object: action, is_batch: false }, step.targets())?;
        let observation = to_python(py, &step.observations.value(0))?;
        (
            observation,
            step.rewards[0],
            step.terminated[0],
            step.truncated[0],
            keys.one(py, envs.view().infos, 0)?,
        )
            .into_bound_py_any(py)
    }

    fn send(&self, actions: &Object, env_ids: Vec<usize>) -> PyResult<()> {
        self.lock
            .signals
            .or_raise(self.lock.hold()?.envs.send(&Given { object: actions, is_batch: true }, &env_ids))
    }

    /// What `step` returns, for the envs that finish first, with their ids in the infos.
    fn recv<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let Held { envs, keys, memory, .. } = &mut *self.lock.hold()?;
        let (step, env_ids) = self.lock.run(py, true, || envs.recv())?;
        let mut results = Results::fresh(py, memory, envs.spec(), env_ids.len())?;
        let mut targets = results.targets();
        targets.observations.copy_from(step.observations.rows(), None);
        targets.rewards.copy_from_slice(&step.rewards);
        targets.terminated.set(&step.terminated);
        targets.truncated.set(&step.truncated);
        let (infos, ids) =
            (keys.of_step(py, step.view())?, Vec::from_iter(env_ids.iter().map(|&env| env as i64)));
        let mask = vec![true; ids.len()];
        keys.add(&infos, "env_id", arrays::copied(py, &[ids.len()], ArrayRef::new(&ids))?, Some(&mask))?;
        let Results { observations, scalars: [rewards, terminated, truncated], .. } = results;
        (
            observations.into_python(py, memory, envs.observation_space())?,
            rewards,
            terminated,
            truncated,
            infos,
        )
            .into_pyobject(py)
    }

    #[pyo3(signature = (actions, reset_infos, has_monitor=None))]
    fn step_for_sb3<'py>(
        &self,
        actions: &Object<'py>,
        reset_infos: &Object,
        has_monitor: Option<&[u8]>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        sb3::step(&self.lock, actions, reset_infos, has_monitor.unwrap_or_default())
    }

    /// From now on, batches of infos have the shape of Gymnasium 0.29's.
    fn use_flat_infos(&self) -> PyResult<()> {
        let Held { envs, keys, .. } = &mut *self.lock.hold()?;
        keys.flat = Some(FlatInfos { has_statistics: envs.options().episode_statistics });
        Ok(())
    }

    /// Each env's own info from the latest call.
    fn each_info<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let Held { envs, keys, .. } = &mut *self.lock.hold()?;
        let infos = envs.view().infos;
        (0..infos.num_envs()).map(|env| keys.one(py, infos, env)).collect()
    }

    fn filter_statistics<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_python(py, &self.lock.hold()?.envs.filter_statistics().or_raise()?.into())
    }

    fn set_filter_statistics(&self, statistics: Vec<Object>) -> PyResult<()> {
        let statistics = statistics.iter().map(dict_from_python).collect::<PyResult<Vec<_>>>()?;
        self.lock.hold()?.envs.set_filter_statistics(&statistics).or_raise()
    }

    fn freeze_filters(&self, frozen: bool) -> PyResult<()> {
        self.lock.hold()?.envs.freeze_filters(frozen).or_raise()
    }

    /// The options that a configuration file sets.
    #[staticmethod]
    fn options_in(py: Python<'_>, path: std::path::PathBuf) -> PyResult<Object<'_>> {
        to_python(py, &envyard::Config::options_in(path).or_raise()?.into())
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.lock.with_envs(py, VecEnv::snapshot)?))
    }

    fn restore<'py>(&self, py: Python<'py>, data: &[u8]) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        self.begin(py, |envs, rows| envs.restore_raw(data, rows))
    }

    fn restore_one<'py>(&self, py: Python<'py>, data: &[u8]) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        self.begin_one(py, |envs| envs.restore(data))
    }

    fn snapshot_env<'py>(&self, py: Python<'py>, env: usize) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.lock.with_envs(py, |envs| envs.snapshot_env(env))?))
    }

    fn restore_env<'py>(
        &self,
        py: Python<'py>,
        env: usize,
        data: &[u8],
    ) -> PyResult<(Object<'py>, Bound<'py, PyDict>)> {
        self.begin(py, |envs, rows| envs.restore_env_raw(env, data, rows))
    }

    fn copy_env(&self, py: Python<'_>, source: usize, targets: Vec<usize>) -> PyResult<()> {
        self.lock.with_envs(py, |envs| envs.copy_env(source, &targets))
    }

    fn reseed(&self, py: Python<'_>, seed: Option<&Object>) -> PyResult<()> {
        let seeds = seed.map(seeds::seeds).transpose()?.unwrap_or_default();
        self.lock.with_envs(py, |envs| envs.reseed(seeds))
    }

    /// What a function gives for each of the envs from `first` to before `end`.
    fn apply<'py>(&self, first: usize, end: usize, function: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, function) = (function.py(), from_python(function)?);
        to_python(py, &self.lock.with_envs(py, |envs| envs.apply(first..end, function))?.into())
    }

    fn autoreset_options<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_python(py, &self.lock.hold()?.envs.autoreset_options().into())
    }

    fn set_autoreset_options(&self, py: Python<'_>, options: Vec<Option<Object>>) -> PyResult<()> {
        let options = options.iter().map(|own| own.as_ref().map(dict_from_python).transpose());
        let options = options.collect::<PyResult<Vec<_>>>()?;
        self.lock.with_envs(py, |envs| envs.set_autoreset_options(&options))
    }

    /// The caller's waiting time, and for each part its first env, its end, and two tallies.
    fn timings<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let timings = self.lock.with_envs(py, VecEnv::timings)?;
        let tally = |it: envyard::Tally| (it.count, it.total.as_secs_f64(), it.worst.as_secs_f64());
        let parts =
            timings.parts.iter().map(|it| (it.envs.start, it.envs.end, tally(it.steps), tally(it.resets)));
        (timings.waiting.as_secs_f64(), Vec::from_iter(parts)).into_bound_py_any(py)
    }

    fn render<'py>(&self, py: Python<'py>, env: usize) -> PyResult<Object<'py>> {
        to_python(py, &self.lock.with_envs(py, |envs| envs.render(env))?)
    }

    fn render_first<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Object<'py>> {
        to_python(py, &envyard::Value::Tuple(self.lock.with_envs(py, |envs| envs.render_first(count))?))
    }

    fn get_attr<'py>(&self, py: Python<'py>, env: usize, name: &str) -> PyResult<Object<'py>> {
        self.attribute(py, env, name, Access::Get)
    }

    fn set_attr(&self, env: usize, name: &str, value: &Object) -> PyResult<()> {
        self.attribute(value.py(), env, name, Access::Set(&from_python(value)?)).map(drop)
    }

    fn set_attr_each(&self, py: Python<'_>, name: &str, values: Vec<Object>) -> PyResult<()> {
        let values = values.iter().map(from_python).collect::<PyResult<Vec<_>>>()?;
        self.lock.with_envs(py, |envs| envs.set_attr_each(name, values))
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

    /// The same for every env, side by side.
    fn call_all<'py>(&self, name: &str, args: Vec<Object>, kwargs: &Object<'py>) -> PyResult<Object<'py>> {
        let (args, named) =
            (args.iter().map(from_python).collect::<PyResult<Vec<_>>>()?, dict_from_python(kwargs)?);
        let call = |envs: &mut VecEnv| envs.attributes(0..envs.num_envs(), name, Access::Call(&args, &named));
        to_python(kwargs.py(), &envyard::Value::Tuple(self.lock.with_envs(kwargs.py(), call)?))
    }

    /// Closes the envs. At Python's exit, other threads that go on using them are ended.
    #[pyo3(signature = (is_exiting=false))]
    fn close(&self, py: Python<'_>, is_exiting: bool) -> PyResult<()> {
        self.lock.close(py, is_exiting)
    }
}
