//! All that one env has been told since a point that can be rebuilt. `replay.py` plays it back.
//!
//! An entry is `s` and the bytes of an action, or `v`, a length and a tuple that starts with its kind. Either ends
//! with a checksum of what came of it, which is zero while that is not known.

use std::collections::HashSet;

use envyard_core::{Result, Rows, Value};
use envyard_pool::APPLY;

use crate::codec::{Decoder, encode, garbled};

/// After a record has grown by this much, it starts again with the next episode.
const MOST_BYTES: usize = 8 << 20;
/// An episode that takes more is given up.
const MOST_BYTES_OF_EPISODE: usize = 4 * MOST_BYTES;
const UNCHECKED: [u8; 4] = [0; 4];

/// One env's record.
#[derive(Default)]
pub struct Record {
    pub bytes: Vec<u8>,
    /// Roughly how long a replay takes.
    pub seconds: f64,
    /// How many of the bytes no cut would remove.
    lasting: usize,
    /// Where the latest entry starts, until it is answered.
    pending: Option<usize>,
}

/// An entry that is no plain step.
pub fn entry(kind: &str, parts: impl IntoIterator<Item = Value>) -> Value {
    Value::Tuple([kind.into()].into_iter().chain(parts).collect())
}

/// One env's bytes in each column of fixed size.
#[inline]
pub fn row_bytes<'a>(rows: Rows<'a>, env: usize) -> impl Iterator<Item = &'a [u8]> {
    let row = rows.slice(env..env + 1);
    (0..row.leaves()).map(move |leaf| row.bytes(leaf))
}

fn framed(entry: &Value, out: &mut Vec<u8>) {
    out.extend(b"v\0\0\0\0\0\0\0\0");
    let start = out.len();
    encode(entry, out);
    let length = (out.len() - start) as u64;
    out[start - 8..start].copy_from_slice(&length.to_ne_bytes());
    out.extend(UNCHECKED);
}

impl Record {
    /// The record of an env that has just been built or unpickled, as `origin` says.
    pub fn new(origin: &Value) -> Self {
        let mut bytes = Vec::new();
        framed(origin, &mut bytes);
        Self { lasting: bytes.len(), bytes, ..Self::default() }
    }

    /// Goes on with the record in a snapshot.
    pub fn resumed(bytes: Vec<u8>, seconds: f64) -> Self {
        Self { bytes, seconds, ..Self::default() }
    }

    /// Whether the record should start again with the next episode.
    pub fn is_full(&self, most_seconds: f64) -> bool {
        self.seconds > most_seconds || self.bytes.len() - self.lasting > MOST_BYTES
    }

    /// Notes a request.
    pub fn push(&mut self, entry: &Value) {
        self.pending = Some(self.bytes.len());
        framed(entry, &mut self.bytes);
    }

    /// Notes a step with an action of fixed size.
    #[inline]
    pub fn push_step<'a>(&mut self, action: impl Iterator<Item = &'a [u8]>) {
        self.pending = Some(self.bytes.len());
        self.bytes.push(b's');
        action.for_each(|leaf| self.bytes.extend_from_slice(leaf));
        self.bytes.extend_from_slice(&UNCHECKED);
    }

    /// Notes what has come of the latest request.
    #[inline]
    pub fn confirm<'a>(&mut self, results: impl IntoIterator<Item = &'a [u8]>) {
        let mut checksum = crc32fast::Hasher::new();
        results.into_iter().for_each(|bytes| checksum.update(bytes));
        if let (Some(_), Some(end)) = (self.pending.take(), self.bytes.last_chunk_mut()) {
            *end = checksum.finalize().max(1).to_ne_bytes();
        }
    }

    /// Leaves it open what has come of the latest request.
    #[inline]
    pub fn abandon(&mut self) {
        self.pending = None;
    }

    /// Forgets the latest request, which has not reached the env or has not changed it.
    pub fn withdraw(&mut self) {
        self.bytes.truncate(self.pending.take().unwrap_or(usize::MAX));
    }

    /// Puts the state from which the latest reset has started in front of it. With `action_bytes`, the size of an
    /// action, the record starts again there.
    pub fn insert_start(&mut self, start: &Value, action_bytes: Option<usize>) -> Result<()> {
        let reset = self.bytes.split_off(self.pending.ok_or_else(garbled)?);
        action_bytes.into_iter().try_for_each(|size| self.cut(size))?;
        framed(start, &mut self.bytes);
        self.pending = Some(self.bytes.len());
        self.bytes.extend(reset);
        Ok(())
    }

    /// Gives up an episode that is too long to keep.
    #[inline]
    pub fn limit_episode(&mut self, action_bytes: usize) -> Result<()> {
        if self.bytes.len() - self.lasting > MOST_BYTES_OF_EPISODE {
            self.cut(action_bytes)?;
            framed(&entry("gap", []), &mut self.bytes);
            self.seconds = f64::INFINITY;
        }
        Ok(())
    }

    /// Keeps only the origin, and what may have set the env up: the latest write or call of each name.
    #[cold]
    fn cut(&mut self, action_bytes: usize) -> Result<()> {
        let (mut rest, mut entries) = (Decoder(&self.bytes), Vec::new());
        while !rest.0.is_empty() {
            match rest.byte()? {
                b's' => drop(rest.bytes(action_bytes)?),
                _ => entries.push(rest.counted_bytes()?),
            }
            rest.bytes(UNCHECKED.len())?;
        }
        let (origin, later) = entries.split_first().ok_or_else(garbled)?;
        let (mut kept, mut names, mut size) = (Vec::new(), HashSet::new(), 0);
        for &bytes in later.iter().rev() {
            let entry = Decoder(bytes).value()?;
            let name = match entry.as_items()? {
                [kind, name, _] if *kind == *"set" && *name == *APPLY => bytes,
                [kind, name, _] if *kind == *"set" => name.as_str()?.as_bytes(),
                // Without arguments it is most likely a question.
                [kind, name, Value::List(args), Value::Dict(kwargs)]
                    if *kind == *"call" && args.len() + kwargs.len() > 0 =>
                {
                    name.as_str()?.as_bytes()
                }
                _ => continue,
            };
            if size < MOST_BYTES && names.insert(name.to_vec()) {
                size += bytes.len();
                kept.push(entry);
            }
        }
        let mut record = Self::new(&Decoder(origin).value()?);
        kept.iter().rev().for_each(|entry| framed(entry, &mut record.bytes));
        *self = Self { lasting: record.bytes.len(), ..record };
        Ok(())
    }
}
