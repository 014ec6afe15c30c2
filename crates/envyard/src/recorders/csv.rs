//! Episodes or records as a CSV file.

use std::ops::ControlFlow;
use std::path::Path;

use envyard_core::{Result, Value};
use envyard_pool::VecEnv;

use super::log_file::LogFile;
use super::{Record, Recorder};
use crate::{Episode, Evaluation};

/// Where a spreadsheet may start a new cell, even within quotes, if it is not set to split on commas.
const OTHER_SEPARATORS: [char; 4] = [';', '\t', '\r', '\n'];
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Writes a CSV file, which starts with a header row and holds only whole rows, even on a full disk.
///
/// A file that is already there is kept until the first step.
#[derive(Debug)]
pub struct CsvRecorder {
    file: LogFile,
    of_steps: bool,
}

/// A cell that stays text. A spreadsheet would run what begins like a formula, but not after an apostrophe.
fn text_cell(text: &str) -> String {
    let mut cell = String::with_capacity(text.len());
    for part in text.split_inclusive(OTHER_SEPARATORS) {
        let is_formula =
            part.trim_start_matches(|it: char| it.is_whitespace() || it == '"').starts_with(FORMULA_SIGNS);
        if is_formula || (part.starts_with(['\t', '\r']) && !cell.ends_with(['\t', '\r', '\n'])) {
            cell.push('\'');
        }
        cell.push_str(part);
    }
    let needs_quotes = cell.contains([',', '"']) || cell.contains(OTHER_SEPARATORS);
    if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell }
}

impl CsvRecorder {
    /// One row for each episode: `episode,env,return,length`.
    pub fn episodes(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            file: LogFile::open(path.as_ref(), b"episode,env,return,length\n".into())?,
            of_steps: false,
        })
    }

    /// One row for each value of each record: `step,env,name,value`. An array's elements are `NAME.0` and so on.
    pub fn steps(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { file: LogFile::open(path.as_ref(), b"step,env,name,value\n".into())?, of_steps: true })
    }

    fn row(&mut self, record: &Record, name: &str, cell: impl std::fmt::Display) -> Result<()> {
        let env = record.env.map(|env| env.to_string()).unwrap_or_default();
        self.file.add(format!("{},{env},{},{cell}\n", record.step, text_cell(name)).as_bytes())
    }

    fn value(&mut self, record: &Record, name: &str, value: &Value) -> Result<()> {
        match (value, value.number()) {
            (_, Some(number)) => self.row(record, name, number),
            (Value::Array(array), _) => (array.view().numbers().enumerate())
                .try_for_each(|(at, number)| self.row(record, &format!("{name}.{at}"), number)),
            (Value::List(items) | Value::Tuple(items), _) => items
                .iter()
                .enumerate()
                .try_for_each(|(at, item)| self.value(record, &format!("{name}.{at}"), item)),
            (other, _) => self.row(record, name, text_cell(&other.as_name())),
        }
    }
}

impl Recorder for CsvRecorder {
    fn wants_steps(&self) -> bool {
        self.of_steps
    }

    fn step(&mut self, record: &Record) -> Result<()> {
        if !self.of_steps {
            return Ok(());
        }
        record.values.iter().try_for_each(|(name, value)| self.value(record, &name.as_name(), value))
    }

    fn episode(&mut self, index: u64, Episode { env, episode_return, length }: &Episode) -> Result<()> {
        if self.of_steps {
            return Ok(());
        }
        self.file.add(format!("{index},{env},{episode_return:?},{length}\n").as_bytes())
    }

    /// A run that is killed keeps its rows.
    fn watch(&mut self, _: &mut VecEnv, _: &Evaluation) -> Result<ControlFlow<()>> {
        self.flush().map(ControlFlow::Continue)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush()
    }
}
