//! Keeps the records of one worker's envs in step with its requests. They outlive the worker's process.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use envyard_core::{Command, Orders, Result, Seed, Value};

use crate::codec::garbled;
use crate::record::{Record, entry, row_bytes};

/// The command for a reset that first reports the state of the env's generators.
const RESET_AND_REPORT: u8 = 4;

/// A record for each env.
#[derive(Default)]
pub struct Recorder {
    pub records: Vec<Record>,
    /// For each env, the secret from which its unseeded generators follow.
    pub entropy: Vec<Value>,
    /// For each env, the seeds of the global generators as it is built.
    seeds: Vec<Value>,
    /// The records that a restore has replaced, until it is known to have worked.
    replaced: BTreeMap<usize, Record>,
    action_bytes: usize,
    /// The envs whose records end with the request that is out, and whether that only reads.
    asked: (Range<usize>, bool),
    /// When the latest orders were sent, and for how many envs.
    sent: Option<(Instant, usize)>,
}

fn new_entropy() -> Value {
    Value::Bytes(Seed::from_entropy().to_le_bytes())
}

/// A seed as the worker takes it.
pub fn seed_of(orders: &Orders, env: usize) -> Value {
    orders.seed(env).map(|seed| Value::Bytes(seed.to_le_bytes())).into()
}

impl Recorder {
    /// For envs that are about to be built.
    pub fn new(num_envs: usize) -> Self {
        Self { entropy: (0..num_envs).map(|_| new_entropy()).collect(), ..Self::default() }
    }

    /// Starts the records of the envs that have been built, with these seeds.
    pub fn start(&mut self, seeds: &[Value], action_bytes: usize) {
        (self.seeds, self.action_bytes) = (seeds.to_vec(), action_bytes);
        let origin = |(entropy, seeds): (&Value, &Value)| entry("build", [entropy.clone(), seeds.clone()]);
        self.records = self.entropy.iter().zip(seeds).map(|it| Record::new(&origin(it))).collect();
    }

    /// Starts the record of an env that is about to be built anew, and returns its entropy.
    pub fn start_again(&mut self, env: usize) -> Value {
        let entropy = new_entropy();
        self.records[env] = Record::new(&entry("build", [entropy.clone(), self.seeds[env].clone()]));
        entropy
    }

    /// Notes that a request is about to be sent.
    #[inline]
    pub fn begin(&mut self) {
        self.asked = (0..0, false);
    }

    /// Notes a call of the worker's `method` for some envs, each with its own arguments.
    pub fn note_call(&mut self, envs: Range<usize>, method: &str, each: &[Vec<Value>]) {
        for (record, arguments) in self.records[envs.clone()].iter_mut().zip(each) {
            record.push(&entry(method, arguments.iter().cloned()));
        }
        self.asked = (envs, matches!(method, "get" | "render"));
    }

    /// Notes orders, and appends each env's command to `request`.
    #[inline]
    pub fn note_orders(&mut self, orders: &Orders, most_seconds: f64, request: &mut Vec<u8>) -> Result<()> {
        let actions = orders.actions;
        let by_message = || (0..actions.leaves()).filter(|&leaf| !actions.values(leaf).is_empty());
        let (is_fixed, mut moving) = (by_message().next().is_none(), 0);
        for (env, (record, &command)) in self.records.iter_mut().zip(orders.commands).enumerate() {
            record.limit_episode(self.action_bytes)?;
            match command {
                Command::Hold => record.abandon(),
                Command::Step if is_fixed => record.push_step(row_bytes(actions, env)),
                Command::Step => {
                    let fixed = Value::Bytes(row_bytes(actions, env).flatten().copied().collect());
                    let sent = by_message().map(|leaf| actions.values(leaf)[env].clone());
                    record.push(&entry("step", [fixed, Value::List(sent.collect())]));
                }
                _ => {
                    record.push(&entry("reset", [seed_of(orders, env), orders.options(env).cloned().into()]))
                }
            }
            moving += usize::from(command != Command::Hold);
            let is_cut = command.starts_episode() && record.is_full(most_seconds);
            request.push(if is_cut { RESET_AND_REPORT } else { command as u8 });
        }
        (self.asked, self.sent) = ((0..self.records.len(), false), Some((Instant::now(), moving)));
        Ok(())
    }

    /// Each moving env's share of the time that the latest orders have taken.
    #[inline]
    pub fn seconds_each(&self) -> f64 {
        self.sent.map_or(0.0, |(sent, moving)| sent.elapsed().as_secs_f64() / moving as f64)
    }

    /// Notes the state from which an env says that it has reset.
    pub fn note_start(&mut self, env: usize, start: &Value) -> Result<()> {
        let is_cut = *start.as_items()?.first().ok_or_else(garbled)? == *"episode";
        self.records[env].insert_start(start, is_cut.then_some(self.action_bytes))
    }

    /// Whether the request that is out stands at the end of this env's record.
    pub fn has_asked(&self, env: usize) -> bool {
        self.asked.0.contains(&env)
    }

    /// Notes the end of a request. If an env has `failed`, those after it have not been reached.
    pub fn settle(&mut self, failed: Option<usize>) -> Result<()> {
        let (envs, only_reads) = std::mem::take(&mut self.asked);
        for env in envs {
            let record = &mut self.records[env];
            match failed {
                _ if only_reads => record.withdraw(),
                Some(failed) if env > failed => record.withdraw(),
                Some(failed) if env == failed => record.abandon(),
                _ => record.confirm([]),
            }
            record.limit_episode(self.action_bytes)?;
        }
        Ok(())
    }

    /// What a snapshot holds of an env, given the worker's answer: its pickle, or why it has none and more.
    pub fn saved(&self, env: usize, answer: Value) -> Value {
        let Value::Tuple(parts) = answer else { return answer };
        let Record { bytes, seconds, .. } = &self.records[env];
        Value::Tuple([Value::Bytes(bytes.clone()), (*seconds).into()].into_iter().chain(parts).collect())
    }

    /// Follows an env into what [`Recorder::saved`] gave or, for `None`, back to where it was.
    pub fn load(&mut self, env: usize, saved: &Value) -> Result<()> {
        let record = match saved {
            Value::None => {
                self.replaced.remove(&env).into_iter().for_each(|record| self.records[env] = record);
                return Ok(());
            }
            Value::Tuple(parts) => match &parts[..] {
                [Value::Bytes(bytes), seconds, ..] => Record::resumed(bytes.clone(), seconds.as_float()?),
                _ => return Err(garbled()),
            },
            pickle => Record::new(&entry("load", [pickle.clone()])),
        };
        let old = std::mem::replace(&mut self.records[env], record);
        self.replaced.entry(env).or_insert(old);
        Ok(())
    }

    /// Drops the records that `load` has replaced.
    pub fn commit(&mut self) {
        self.replaced.clear();
    }
}
