//! Saves and loads a replay buffer. `docs/replay-buffer.md` describes the format.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crc32fast::Hasher;
use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Error, ErrorKind, Result, Space, bail, error};
use envyard_pool::VecEnv;
use serde::{Deserialize, Serialize};

use super::{Entry, ReplayBuffer, ReplayOptions};

const MAGIC: &[u8; 16] = b"envyard replay\0\0";
const FORMAT_VERSION: u32 = 1;
/// A section ends once it is this long, so that neither saving nor loading holds the data twice.
const SECTION_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    env_id: String,
    observation_space: Space,
    action_space: Space,
    options: ReplayOptions,
    pushed: u64,
    largest_priority: Option<f64>,
    /// Each agent's [`latest`](super::Agent::latest).
    latest: Vec<Option<(u64, u32)>>,
}

fn damaged(cause: &str) -> Error {
    error!(Snapshot, "the file is cut short or damaged: {cause}")
}

/// A file of sections. Each has its length, its bytes, and the checksum of all sections so far.
struct Sections<'a> {
    file: &'a File,
    checksum: Hasher,
}

impl Sections<'_> {
    fn checksum_with(&mut self, section: &[u8]) -> [u8; 4] {
        self.checksum.update(section);
        self.checksum.clone().finalize().to_le_bytes()
    }

    fn write(&mut self, section: Writer) -> Result<()> {
        let (bytes, checksum) = (section.bytes(), self.checksum_with(section.bytes()));
        let parts = [&(bytes.len() as u64).to_le_bytes()[..], bytes, &checksum];
        Ok(parts.iter().try_for_each(|part| self.file.write_all(part))?)
    }

    /// The next `len` bytes, or as many as there are.
    fn read_up_to(&mut self, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len.min(2 * SECTION_BYTES as u64) as usize);
        self.file.take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let len = self.read_up_to(8)?.try_into().map_err(|_| damaged("a section is missing"))?;
        let len = u64::from_le_bytes(len);
        if len > self.file.metadata()?.len() {
            return Err(damaged("a section is longer than the file"));
        }
        let section = self.read_up_to(len)?;
        if self.read_up_to(4)? != self.checksum_with(&section) {
            return Err(damaged("a checksum is wrong"));
        }
        Ok(section)
    }
}

impl ReplayBuffer {
    /// Writes the transitions, the priorities and the options to a file.
    ///
    /// The file takes its name only once it is whole and on the disk, so a failure leaves an earlier one as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let save = || {
            let folder = path.parent().unwrap_or(path);
            let unnamed = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            self.write(unnamed.as_file())?;
            unnamed.as_file().sync_all()?;
            Ok(unnamed.persist(path).map(drop).map_err(|failure| failure.error)?)
        };
        save().map_err(|error: Error| error.context(format_args!("cannot save to {}", path.display())))
    }

    /// Reads what [`ReplayBuffer::save`] wrote, for any number of envs with the same id and spaces.
    pub fn load(envs: &VecEnv, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let loaded = File::open(path).map_err(Error::from).and_then(|file| Self::read(envs, &file));
        loaded.map_err(|error| error.context(format_args!("cannot load {}", path.display())))
    }

    fn write(&self, mut file: &File) -> Result<()> {
        file.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat())?;
        let (mut sections, mut section) = (Sections { file, checksum: Hasher::new() }, Writer::default());
        section.put(&Header {
            env_id: self.env_id.clone(),
            observation_space: self.store.observation.space().clone(),
            action_space: self.store.action.space().clone(),
            options: self.options,
            pushed: self.pushed,
            largest_priority: self.priorities.as_ref().map(|priorities| priorities.largest),
            latest: self.agents.iter().map(|agent| agent.latest).collect(),
        })?;
        // For each leaf: by id, the number of each piece that has been written, and how many have.
        let mut numbers =
            Vec::from_iter(self.store.leaves.iter().map(|pieces| (vec![None; pieces.ids()], 0u32)));
        for (slot, entry) in self.entries.iter().enumerate() {
            if slot == 0 || section.bytes().len() >= SECTION_BYTES {
                sections.write(std::mem::take(&mut section))?;
            }
            section.put(&(entry, self.priorities.as_ref().map(|priorities| priorities.get(slot))))?;
            for (&id, &leaf) in self.pieces_of(slot).iter().zip(&self.store.owners) {
                let (numbers, count) = &mut numbers[leaf];
                let number = *numbers[id as usize].get_or_insert(*count);
                section.put(&number)?;
                if number == *count {
                    section.put_bytes(self.store.leaves[leaf].get(id))?;
                    *count += 1;
                }
            }
        }
        sections.write(section)
    }

    fn read(envs: &VecEnv, file: &File) -> Result<Self> {
        let mut sections = Sections { file, checksum: Hasher::new() };
        let start = sections.read_up_to(MAGIC.len() as u64 + 4)?;
        let Some(Ok(version)) = start.strip_prefix(MAGIC).map(TryInto::try_into) else {
            bail!(Snapshot, "the file is not a replay buffer of envyard")
        };
        let version = u32::from_le_bytes(version);
        if version != FORMAT_VERSION {
            bail!(Snapshot, "the file has format version {version}, and this release reads {FORMAT_VERSION}");
        }
        let header: Header = Reader::new(&sections.read()?).take()?;
        let mut buffer = Self::for_header(envs, &header)?;
        let len = header.pushed.min(header.options.capacity as u64) as usize;
        while buffer.len() < len {
            let section = sections.read()?;
            let mut reader = Reader::new(&section);
            while buffer.len() < len && !reader.rest().is_empty() {
                buffer.read_transition(&mut reader)?;
            }
            reader.finish()?;
        }
        if !sections.read_up_to(1)?.is_empty() {
            return Err(damaged("there are bytes after its end"));
        }
        if !buffer.ids().all(|id| u64::from(buffer.entries[buffer.slot(id)].to_next) < header.pushed - id) {
            return Err(damaged("an episode goes on past the last transition"));
        }
        Ok(buffer)
    }

    /// A buffer that lacks only its transitions.
    fn for_header(envs: &VecEnv, header: &Header) -> Result<Self> {
        if header.env_id != envs.options().id {
            bail!(Snapshot, "the file holds transitions of {}, not {}", header.env_id, envs.options().id);
        }
        header.options.check().map_err(|error| error.with_kind(ErrorKind::Snapshot))?;
        let mut buffer = Self::new(envs, header.options)?;
        for (name, saved, ours) in [
            ("observation", &header.observation_space, buffer.store.observation.space()),
            ("action", &header.action_space, buffer.store.action.space()),
        ] {
            if saved != ours {
                bail!(Snapshot, "the file's {name} space is {saved}, and that of these envs is {ours}");
            }
        }
        buffer.pushed = header.pushed;
        buffer.agents.iter_mut().zip(&header.latest).for_each(|(agent, &latest)| agent.latest = latest);
        if let Some(priorities) = &mut buffer.priorities {
            priorities.largest = checked_priority(header.largest_priority)?;
        }
        Ok(buffer)
    }

    fn read_transition(&mut self, reader: &mut Reader) -> Result<()> {
        let (entry, priority): (Entry, Option<f64>) = reader.take()?;
        if let Some(priorities) = &mut self.priorities {
            priorities.set(self.entries.len(), checked_priority(priority)?);
        }
        self.entries.push(entry);
        // Nothing is released while loading, so a piece's id is its number in the file.
        self.store.reserve(2)?;
        for &leaf in &self.store.owners {
            let (pieces, id): (_, u32) = (&mut self.store.leaves[leaf], reader.take()?);
            if (id as usize) < pieces.ids() {
                pieces.hold(id);
            } else if pieces.insert(reader.take_slice()?).ok() != Some(id) {
                return Err(damaged("a piece is out of place"));
            }
            self.pieces.push(id);
        }
        Ok(())
    }
}

fn checked_priority(saved: Option<f64>) -> Result<f64> {
    let is_valid = |priority: &f64| *priority > 0.0 && *priority <= 2.0 * f64::from(f32::MAX);
    saved.filter(is_valid).ok_or_else(|| damaged("a priority is out of range"))
}
