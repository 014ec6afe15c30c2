//! Episodes and records as a TensorBoard log: framed protocol buffers, of which only the fields in use are declared.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use envyard_core::{DType, Result, Value};
use envyard_pool::VecEnv;
use prost::Message;

use super::log_file::LogFile;
use super::{Record, Recorder};
use crate::{Episode, Evaluation};

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    scalar: Option<f32>,
    #[prost(message, optional, tag = "5")]
    histogram: Option<Histogram>,
    #[prost(message, optional, tag = "8")]
    text: Option<TextTensor>,
    #[prost(message, optional, tag = "9")]
    metadata: Option<Metadata>,
}

#[derive(Message)]
struct Histogram {
    #[prost(double, tag = "1")]
    min: f64,
    #[prost(double, tag = "2")]
    max: f64,
    #[prost(double, tag = "3")]
    count: f64,
    #[prost(double, tag = "4")]
    sum: f64,
    #[prost(double, tag = "5")]
    sum_of_squares: f64,
    #[prost(double, repeated, tag = "6")]
    bucket_limits: Vec<f64>,
    #[prost(double, repeated, tag = "7")]
    buckets: Vec<f64>,
}

#[derive(Message)]
struct TextTensor {
    #[prost(int32, tag = "1")]
    dtype: i32,
    #[prost(string, repeated, tag = "8")]
    texts: Vec<String>,
}

#[derive(Message)]
struct Metadata {
    #[prost(message, optional, tag = "1")]
    plugin: Option<Plugin>,
}

#[derive(Message)]
struct Plugin {
    #[prost(string, tag = "1")]
    name: String,
}

impl Event {
    /// Its bytes in the file, stamped with the time.
    fn framed(self) -> Vec<u8> {
        let wall_time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let data = Self { wall_time, ..self }.encode_to_vec();
        let checksum = |bytes| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
        let length = (data.len() as u64).to_le_bytes();
        [&length[..], &checksum(&length), &data, &checksum(&data)].concat()
    }
}

impl Histogram {
    /// Of the finite values, if there are any.
    fn of(values: &[f64]) -> Option<Self> {
        const BUCKETS: usize = 30;
        let finite = || values.iter().copied().filter(|x| x.is_finite());
        let (min, max) = (finite().reduce(f64::min)?, finite().reduce(f64::max)?);
        let mut buckets = vec![0.0; if min < max { BUCKETS } else { 1 }];
        let (width, last) = ((max - min) / buckets.len() as f64, buckets.len() - 1);
        finite().for_each(|x| buckets[(((x - min) / width) as usize).min(last)] += 1.0);
        Some(Self {
            min,
            max,
            count: finite().count() as f64,
            sum: finite().sum(),
            sum_of_squares: finite().map(|x| x * x).sum(),
            bucket_limits: (1..=buckets.len()).map(|bucket| min + width * bucket as f64).collect(),
            buckets,
        })
    }
}

impl Entry {
    fn new(tag: String, value: &Value) -> Option<Self> {
        const STRING_DTYPE: i32 = 7;
        let blank = Self { tag, ..Self::default() };
        if let Some(number) = value.number() {
            return Some(Self { scalar: Some(number.to_f64() as f32), ..blank });
        }
        if let Ok(array) = value.to_array(DType::Float64) {
            return Some(Self { histogram: Some(Histogram::of(array.as_slice().ok()?)?), ..blank });
        }
        // TensorBoard renders text as Markdown, in which indented lines stay as they are.
        let text = format!("    {}", value.as_name().replace("\r\n", "\n").replace(['\r', '\n'], "\n    "));
        let metadata = Some(Metadata { plugin: Some(Plugin { name: "text".into() }) });
        Some(Self { text: Some(TextTensor { dtype: STRING_DTYPE, texts: vec![text] }), metadata, ..blank })
    }
}

/// Writes a TensorBoard log: numbers as scalars, arrays as histograms, and text.
///
/// Episodes are `episode/return` and `episode/length`, by their index. A record of env 3 is under `env_3/`.
#[derive(Debug)]
pub struct TensorBoardRecorder {
    file: LogFile,
    wants_steps: bool,
}

impl TensorBoardRecorder {
    /// Starts a new log in this folder, beside any that are there.
    pub fn new(folder: impl AsRef<Path>) -> Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (seconds, nanoseconds, process) = (now.as_secs(), now.subsec_nanos(), std::process::id());
        let name = format!("events.out.tfevents.{seconds}.{nanoseconds:09}.{process}");
        let header = Event { file_version: Some("brain.Event:2".into()), ..Event::default() }.framed();
        Ok(Self { file: LogFile::open_in(folder.as_ref(), &name, header)?, wants_steps: false })
    }

    /// Has [`evaluate`](crate::evaluate) log every step too.
    pub fn with_steps(self) -> Self {
        Self { wants_steps: true, ..self }
    }
}

impl Recorder for TensorBoardRecorder {
    fn wants_steps(&self) -> bool {
        self.wants_steps
    }

    fn step(&mut self, record: &Record) -> Result<()> {
        let group = record.env.map(|env| format!("env_{env}/")).unwrap_or_default();
        let entry = |(name, value): (&Value, &Value)| Entry::new(format!("{group}{}", name.as_name()), value);
        let summary = Some(Summary { values: record.values.iter().filter_map(entry).collect() });
        self.file.add(&Event { step: record.step as i64, summary, ..Event::default() }.framed())?;
        // A trainer's own records are few, and it is watched while it runs.
        if record.env.is_none() { self.flush() } else { Ok(()) }
    }

    fn episode(&mut self, index: u64, episode: &Episode) -> Result<()> {
        let scalars = [("episode/return", episode.episode_return), ("episode/length", episode.length as f64)];
        let values = scalars.into_iter().filter_map(|(tag, x)| Entry::new(tag.into(), &x.into())).collect();
        self.file.add(
            &Event { step: index as i64, summary: Some(Summary { values }), ..Event::default() }.framed(),
        )
    }

    /// A run that is killed keeps its log.
    fn watch(&mut self, _: &mut VecEnv, _: &Evaluation) -> Result<ControlFlow<()>> {
        self.flush().map(ControlFlow::Continue)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush()
    }
}
