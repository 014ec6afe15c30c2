//! Episodes or records as a CSV file.

use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use envyard_core::{Result, Value, error};
use envyard_pool::VecEnv;
use serde::Serialize;

use super::{Record, Recorder};
use crate::{Episode, Evaluation};

/// Writes a CSV file, which starts with a header row and is whole after every step.
#[derive(Debug)]
pub struct CsvRecorder {
    file: csv::Writer<File>,
    path: PathBuf,
    of_steps: bool,
    has_new_rows: bool,
}

/// A spreadsheet would run text that begins like a formula. After an apostrophe it stays text.
fn as_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

impl CsvRecorder {
    /// One row for each episode: `episode,env,return,length`.
    pub fn episodes(path: impl AsRef<Path>) -> Result<Self> {
        Self::create(path.as_ref(), ["episode", "env", "return", "length"], false)
    }

    /// One row for each value of each record: `step,env,name,value`. An array's elements are `NAME.0` and so on.
    pub fn steps(path: impl AsRef<Path>) -> Result<Self> {
        Self::create(path.as_ref(), ["step", "env", "name", "value"], true)
    }

    fn create(path: &Path, header: [&str; 4], of_steps: bool) -> Result<Self> {
        let file = csv::Writer::from_path(path)
            .map_err(|cause| error!(System, "cannot write {}: {cause}", path.display()))?;
        let mut recorder = Self { file, path: path.to_owned(), of_steps, has_new_rows: false };
        recorder.row(header).and_then(|()| recorder.flush()).map(|()| recorder)
    }

    fn row(&mut self, cells: impl Serialize) -> Result<()> {
        self.has_new_rows = true;
        self.file
            .serialize(cells)
            .map_err(|cause| error!(System, "cannot write {}: {cause}", self.path.display()))
    }

    fn value(&mut self, record: &Record, name: &str, value: &Value) -> Result<()> {
        let Record { step, env, .. } = record;
        match (value, value.number()) {
            (_, Some(number)) => self.row((step, env, name, number.to_string())),
            (Value::Array(array), _) => (array.view().numbers().enumerate()).try_for_each(|(at, number)| {
                self.row((step, env, format!("{name}.{at}"), number.to_string()))
            }),
            (Value::List(items) | Value::Tuple(items), _) => items
                .iter()
                .enumerate()
                .try_for_each(|(at, item)| self.value(record, &format!("{name}.{at}"), item)),
            (other, _) => self.row((step, env, name, as_text(&other.as_name()))),
        }
    }
}

impl Recorder for CsvRecorder {
    fn wants_steps(&self) -> bool {
        self.of_steps
    }

    fn step(&mut self, record: &Record) -> Result<()> {
        let mut values = record.values.iter().filter(|_| self.of_steps).collect::<Vec<_>>().into_iter();
        values.try_for_each(|(name, value)| self.value(record, &as_text(&name.as_name()), value))
    }

    fn episode(&mut self, index: u64, Episode { env, episode_return, length }: &Episode) -> Result<()> {
        if self.of_steps { Ok(()) } else { self.row((index, env, episode_return, length)) }
    }

    /// A run that is stopped by Ctrl-C keeps its rows.
    fn watch(&mut self, _: &mut VecEnv, _: &Evaluation) -> Result<ControlFlow<()>> {
        self.flush().map(ControlFlow::Continue)
    }

    fn flush(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.has_new_rows) {
            return Ok(());
        }
        self.file.flush().map_err(|cause| error!(System, "cannot write {}: {cause}", self.path.display()))
    }
}
