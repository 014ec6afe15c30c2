//! What a shard and its caller say to each other. Both run the same release.
//!
//! A request is a [`Request`] and what that names. A reply is a [`Failure`] or nil, and after nil the answer.

use std::ops::Range;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    ArrayRef, Command, Dict, Error, ErrorKind, Infos, Outcome, Result, Rows, RowsMut, Seed, Space, Spec,
    Value, Workers, bail, error,
};
use serde::{Deserialize, Serialize};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What the caller must know of a shard's pool.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub envs: Range<usize>,
    pub observation: Space,
    pub action: Space,
    pub metadata: Dict,
    pub max_episode_steps: Option<u64>,
    pub reward_threshold: Option<f64>,
    pub workers: Option<Workers>,
    pub own_settings: Vec<String>,
}

impl Description {
    pub fn write(&self, out: &mut Writer) -> Result<()> {
        out.put(RELEASE)?;
        out.put(self)
    }

    pub fn read(input: &mut Reader) -> Result<Self> {
        let release: String = input.take()?;
        if release != RELEASE {
            bail!(Unsupported, "a shard runs envyard {release}, and the caller {RELEASE}");
        }
        input.take()
    }

    pub fn spec(&self) -> Result<Spec> {
        let spec = Spec::new(self.observation.clone(), self.action.clone())?;
        Ok(Spec { metadata: self.metadata.clone(), ..spec })
    }
}

/// A call of a `Sim`'s method. Envs count from the shard's first.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Commands follow, and actions if an env steps. The answer is the observed rows and each chunk's outcome.
    Advance {
        seeds: Vec<Option<Seed>>,
        options: Option<Dict>,
        recording: bool,
    },
    CheckOptions(Dict),
    Render(usize),
    Get(usize, String),
    Set(usize, String, Value),
    Call(usize, String, Vec<Value>, Dict),
    /// The answer is the states of this env and those after it, up to one that cannot be saved.
    Save(usize),
    /// The state starts `left` bytes before the end of a snapshot, whose rest follows unless it came with the
    /// request before. The answer is the observed row, and how many bytes are left now.
    Load {
        env: usize,
        left: usize,
        is_new: bool,
    },
    Repair,
}

/// An error without the part of its address that the caller's own episode rules add.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    kind: ErrorKind,
    message: String,
    env: Option<usize>,
    call: Option<String>,
    traceback: Option<String>,
}

impl Failure {
    pub fn new(error: &Error, first_env: usize) -> Self {
        Self {
            kind: error.kind(),
            message: error.message().to_owned(),
            env: error.env_index().map(|env| env.saturating_sub(first_env)),
            call: error.call().map(str::to_owned),
            traceback: error.traceback().map(str::to_owned),
        }
    }

    pub fn into_error(self) -> Error {
        let error = self.env.into_iter().fold(Error::new(self.kind, self.message), Error::at_env);
        let error = self.call.as_deref().into_iter().fold(error, Error::during);
        self.traceback.into_iter().fold(error, Error::with_traceback)
    }
}

fn garbled() -> Error {
    error!(MalformedResult, "a shard's message is garbled")
}

pub fn put_commands(out: &mut Writer, commands: &[Command]) -> Result<()> {
    out.put_bytes(&commands.iter().map(|&command| command as u8).collect::<Vec<_>>())
}

pub fn take_commands(input: &mut Reader) -> Result<Vec<Command>> {
    const ALL: [Command; 4] = [Command::Step, Command::Reset, Command::NextEpisode, Command::Hold];
    Ok(input.take_slice()?.iter().map(|&byte| ALL[usize::from(byte) % ALL.len()]).collect())
}

/// Appends the columns of no fixed size, and with `elements` the others too.
pub fn put_rows(out: &mut Writer, rows: Rows, elements: bool) -> Result<()> {
    (0..rows.leaves()).try_for_each(|leaf| {
        out.put(rows.values(leaf))?;
        if elements { out.put_bytes(rows.bytes(leaf)) } else { Ok(()) }
    })
}

pub fn take_rows(input: &mut Reader, mut rows: RowsMut, elements: bool) -> Result<()> {
    (0..rows.view().leaves()).try_for_each(|leaf| {
        let mut values: Vec<Value> = input.take()?;
        if values.len() != rows.values_mut(leaf).len() {
            return Err(garbled());
        }
        rows.values_mut(leaf).swap_with_slice(&mut values);
        if elements { input.take_into(rows.bytes_mut(leaf)) } else { Ok(()) }
    })
}

pub fn put_outcome(out: &mut Writer, outcome: &Outcome) -> Result<()> {
    out.put_bytes(ArrayRef::new(&outcome.rewards).bytes)?;
    [&outcome.terminated, &outcome.truncated, &outcome.over]
        .iter()
        .try_for_each(|flags| out.put_flags(flags))?;
    outcome.infos.write(out)
}

/// Reads the outcome of a chunk that starts at env `first` of `outcome`. Returns where the next starts.
pub fn take_outcome(input: &mut Reader, outcome: &mut Outcome, first: usize) -> Result<usize> {
    let (rewards, _) = input.take_slice()?.as_chunks();
    let envs = first..first + rewards.len();
    let ours = outcome.rewards.get_mut(envs.clone()).filter(|ours| !ours.is_empty()).ok_or_else(garbled)?;
    ours.iter_mut().zip(rewards).for_each(|(ours, &theirs)| *ours = f64::from_ne_bytes(theirs));
    for flags in [&mut outcome.terminated, &mut outcome.truncated, &mut outcome.over] {
        input.take_flags(&mut flags[envs.clone()])?;
    }
    outcome.infos.copy_from(&Infos::read(input, envs.len())?, first, None);
    Ok(envs.end)
}
