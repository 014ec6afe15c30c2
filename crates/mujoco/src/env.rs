//! The env that plays any task.

use envyard_core::{
    Access, Action, Advanced, Args, Array, Batch, Command, Context, Dict, Env, Observation, Result, Space,
    Transition, Value, bail, simd_level,
};
use envyard_mujoco_physics::State;
use serde::{Deserialize, Serialize};

use crate::arguments::Options;
use crate::attributes;
use crate::data::{Data, Step};
use crate::task::{Parts, Task};
use crate::version::Version;

/// Its snapshot is the state's arrays alone. The rest follows from the arguments, or lasts for one step.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct MujocoEnv<T: Task> {
    /// If resets write to `init_qpos`, that follows the model's own arrays.
    #[serde(with = "saved_state")]
    state: State,
    #[serde(skip)]
    task: T,
    #[serde(skip)]
    version: Version,
    #[serde(skip)]
    tracked: [f64; 2],
}

mod saved_state {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::State;

    pub fn serialize<S: Serializer>(state: &State, serializer: S) -> Result<S::Ok, S::Error> {
        state.values.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<State, D::Error> {
        Deserialize::deserialize(deserializer).map(|values| State { values, ..State::default() })
    }
}

impl<T: Task> MujocoEnv<T> {
    pub fn new(args: &mut Args, version: Version) -> Result<Self> {
        let mut options = Options::new(args, version)?;
        let mut state = T::model(version).new_state(options.frame_skip(T::FRAME_SKIP)?);
        if T::RESET_WRITES_INIT_QPOS {
            state.values = [&state.values, T::model(version).qpos0()].concat().into();
        }
        Ok(Self { state, task: T::new(&mut options)?, version, tracked: [0.0; 2] })
    }

    fn data(&self) -> Data<'_> {
        Data { model: T::model(self.version), values: &self.state.values }
    }

    fn seconds_per_step(&self) -> f64 {
        T::model(self.version).seconds_per_step(&self.state)
    }

    fn begin_step(&mut self, action: &[f32]) {
        self.tracked = self.task.track(self.data());
        let controls = &mut self.state.values[T::model(self.version).fields().ctrl.clone()];
        controls.iter_mut().zip(action).for_each(|(control, &action)| *control = action.into());
    }

    fn finish_step(&self, action: &[f32], context: &mut Context) -> Transition {
        let (data, seconds) = (self.data(), self.seconds_per_step());
        self.describe(context);
        self.task.reward(
            &Step { data, action, before: self.tracked, after: self.task.track(data), seconds },
            context,
        )
    }

    fn describe(&self, context: &mut Context) {
        if self.version == Version::V5 {
            self.task.describe(self.data(), context);
        }
    }
}

/// Counts the numbers.
impl Parts for usize {
    fn extend(&mut self, numbers: impl ExactSizeIterator<Item = f64>) {
        *self += numbers.len();
    }
}

/// What is left of the observation's memory.
impl Parts for &mut [f64] {
    #[inline]
    fn extend(&mut self, numbers: impl ExactSizeIterator<Item = f64>) {
        let part = self.split_off_mut(..numbers.len()).expect("the space was counted from the same parts");
        part.iter_mut().zip(numbers).for_each(|(slot, number)| *slot = number);
    }
}

impl<T: Task> Env for MujocoEnv<T> {
    fn spaces(&self) -> (Space, Space) {
        let mut len = 0;
        self.task.observe(self.data(), &mut len);
        let [low, high] = [0, 1].map(|side| {
            let bounds = T::model(self.version).control_ranges().iter().map(|range| range[side] as f32);
            Array::from(&bounds.collect::<Vec<_>>()[..])
        });
        (Space::uniform(&[len], f64::NEG_INFINITY, f64::INFINITY), Space::Box { low, high })
    }

    fn metadata(&self) -> Dict {
        let frames_per_second = (1.0 / self.seconds_per_step()).round_ties_even() as i64;
        Dict::new().with("render_modes", Value::List(Vec::new())).with("render_fps", frames_per_second)
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let model = T::model(self.version);
        model.reset(&mut self.state);
        let (qpos, qvel) =
            self.state.values[..model.fields().qvel.end].split_at_mut(model.fields().qvel.start);
        self.task.randomise(qpos, qvel, context.rng);
        if T::RESET_WRITES_INIT_QPOS {
            self.state.values.copy_within(model.fields().qpos.clone(), model.fields().cfrc_ext.end);
        }
        model.forward(&mut self.state, simd_level());
        self.describe(context);
        Ok(())
    }

    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        self.begin_step(action.slice()?);
        T::model(self.version).step(&mut std::iter::once(&mut self.state), simd_level());
        Ok(self.finish_step(action.slice()?, context))
    }

    fn advance_together(envs: &mut [Self], batch: &mut Batch) -> Result<Advanced> {
        let (model, commands) = (T::model(envs[0].version), batch.commands());
        let stepping = || (0..commands.len()).filter(|&env| commands[env] == Command::Step);
        for env in stepping() {
            envs[env].begin_step(batch.action(env).slice()?);
        }
        let with_commands = envs.iter_mut().zip(commands);
        let mut states =
            with_commands.filter(|(_, command)| **command == Command::Step).map(|(env, _)| &mut env.state);
        model.step(&mut states, simd_level());
        for env in stepping() {
            let transition = envs[env].finish_step(batch.action(env).slice()?, &mut batch.context(env));
            batch.record(env, transition)?;
        }
        Ok(Advanced::Steps)
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        self.task.observe(self.data(), &mut out.next_leaf::<f64>()?);
        Ok(())
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        attributes::access(T::model(self.version), &mut self.state, name, access)
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        let (expected, found) = (self.state.values.len(), saved.state.values.len());
        if found != expected {
            bail!(Snapshot, "the state of this model has {expected} numbers, not {found}");
        }
        self.state.values = saved.state.values;
        Ok(())
    }
}
