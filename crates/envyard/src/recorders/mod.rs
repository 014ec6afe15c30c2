//! Where episodes and the records of steps go.

mod csv;
mod log_file;
#[cfg(feature = "tensorboard")]
mod tensorboard;

use std::ops::ControlFlow;

pub use csv::CsvRecorder;
use envyard_core::{Array, Dict, Infos, Result, Value};
use envyard_pool::{Step, VecEnv};
use serde::{Deserialize, Serialize};
#[cfg(feature = "tensorboard")]
pub use tensorboard::TensorBoardRecorder;

use crate::{Episode, Evaluation};

/// Named scalars, arrays and texts of one moment: of an env's step, or of a trainer's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The number of steps before it.
    pub step: u64,
    /// The env that it is of, if any.
    pub env: Option<usize>,
    /// The values, by name.
    pub values: Dict,
}

impl Record {
    /// A record with no values yet.
    pub fn at(step: u64) -> Self {
        Self { step, ..Self::default() }
    }

    /// Adds a value. The entries of a dict are added one by one, as `NAME.KEY`.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Dict(dict) => dict
                .into_iter()
                .fold(self, |all, (key, value)| all.with(&format!("{name}.{}", key.as_name()), value)),
            value => {
                self.values.insert(name, value);
                self
            }
        }
    }

    /// One env's part of a step: its reward and flags, its info as `info.KEY`, and the records of the env and of
    /// its filters, which are there while the pool [is recording](VecEnv::set_recording).
    pub fn of(results: &Step, env: usize, step: u64) -> Self {
        fn slots<T: envyard_core::Element + Into<Value>>(all: &[T], env: usize, results: &Step) -> Value {
            let agents = results.present.len() / results.over.len();
            if agents == 0 { all[env].into() } else { Array::from(&all[env * agents..][..agents]).into() }
        }
        let finals = results.finals.as_ref().filter(|_| results.over[env]);
        let mut info = finals.map_or(&results.infos, |finals| &finals.infos).of(env);
        if results
            .events
            .iter()
            .any(|(other, event)| *other == env && matches!(event, envyard_core::Event::Episode { .. }))
        {
            info.remove("episode");
        }
        let mut record = Self { step, env: Some(env), values: Dict::new() };
        record = record.with("reward", slots(&results.rewards, env, results));
        record = record.with("terminated", slots(&results.terminated, env, results));
        record = record.with("truncated", slots(&results.truncated, env, results));
        match info.remove(Infos::RECORDS) {
            Some(Value::Dict(own)) => {
                record = own.into_iter().fold(record, |all, (key, value)| all.with(&key.as_name(), value))
            }
            Some(other) => info.insert(Infos::RECORDS, other),
            None => {}
        }
        record.with("info", info)
    }
}

/// Hears what [`evaluate`](crate::evaluate) plays. `()` records nothing, and a pair gives everything to both.
pub trait Recorder {
    /// Whether `evaluate` is to make a [`Record`] of every step. While no one does, records cost nothing.
    fn wants_steps(&self) -> bool {
        false
    }

    /// Takes the record of a step, or one that a trainer has made.
    fn step(&mut self, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// Takes an episode, and the number of those before it.
    fn episode(&mut self, _index: u64, _episode: &Episode) -> Result<()> {
        Ok(())
    }

    /// Sees the envs after every step, and may end the run.
    fn watch(&mut self, _envs: &mut VecEnv, _so_far: &Evaluation) -> Result<ControlFlow<()>> {
        Ok(ControlFlow::Continue(()))
    }

    /// Writes out all that it has taken. `evaluate` calls this at its end, and after a failure if it has given any.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Recorder for () {}

/// Writes a recorder that passes everything on to each of `$parts`.
macro_rules! passing_on {
    (|$this:ident| $wants:expr, $parts:expr) => {
        fn wants_steps(&self) -> bool {
            let $this = self;
            $wants
        }

        fn step(&mut self, record: &Record) -> Result<()> {
            let $this = self;
            // `evaluate` makes records for all parts if one wants them.
            let wanting = $parts.filter(|part| record.env.is_none() || part.wants_steps());
            wanting.into_iter().try_for_each(|part| part.step(record))
        }

        fn episode(&mut self, index: u64, episode: &Episode) -> Result<()> {
            let $this = self;
            $parts.try_for_each(|part| part.episode(index, episode))
        }

        fn watch(&mut self, envs: &mut VecEnv, so_far: &Evaluation) -> Result<ControlFlow<()>> {
            let $this = self;
            let ends =
                $parts.try_fold(false, |ends, part| part.watch(envs, so_far).map(|it| ends | it.is_break()));
            Ok(if ends? { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        }

        fn flush(&mut self) -> Result<()> {
            let $this = self;
            $parts.map(|part| part.flush()).collect::<Vec<_>>().into_iter().collect()
        }
    };
}

impl<A: Recorder, B: Recorder> Recorder for (A, B) {
    passing_on!(
        |pair| pair.0.wants_steps() || pair.1.wants_steps(),
        [&mut pair.0 as &mut dyn Recorder, &mut pair.1].into_iter()
    );
}

impl<R: Recorder> Recorder for Option<R> {
    passing_on!(|some| some.iter().any(R::wants_steps), some.iter_mut());
}

/// Keeps what it is given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemoryRecorder {
    /// The episodes, in the order in which they ended.
    pub episodes: Vec<Episode>,
    /// The records.
    pub records: Vec<Record>,
    wants_steps: bool,
}

impl MemoryRecorder {
    /// One that keeps episodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that keeps the record of every step too.
    pub fn with_steps() -> Self {
        Self { wants_steps: true, ..Self::default() }
    }
}

impl Recorder for MemoryRecorder {
    fn wants_steps(&self) -> bool {
        self.wants_steps
    }

    fn step(&mut self, record: &Record) -> Result<()> {
        self.records.push(record.clone());
        Ok(())
    }

    fn episode(&mut self, _: u64, episode: &Episode) -> Result<()> {
        self.episodes.push(*episode);
        Ok(())
    }
}
