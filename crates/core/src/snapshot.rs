//! The bytes of a snapshot. `docs/snapshots.md` describes the format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Result, bail, error};

const MAGIC: &[u8; 8] = b"envyard\0";

/// The version of the format that this release writes.
pub const FORMAT_VERSION: u32 = 2;

/// Collects state, one serde value after another, as MessagePack.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Writer(#[serde(with = "serde_bytes")] Vec<u8>);

impl Writer {
    /// Appends a value.
    pub fn put(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        rmp_serde::encode::write(&mut self.0, value)
            .map_err(|cause| error!(Snapshot, "cannot save the state: {cause}"))
    }

    /// Appends bytes, which [`Reader::take_bytes`] reads back.
    #[inline]
    pub fn put_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.put(serde_bytes::Bytes::new(bytes))
    }

    /// Appends what another writer has written.
    #[inline]
    pub fn append(&mut self, written: &[u8]) {
        self.0.extend_from_slice(written);
    }

    /// Makes room for this many more bytes.
    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    /// Appends flags, which [`Reader::take_flags`] reads back.
    pub fn put_flags(&mut self, flags: &[bool]) -> Result<()> {
        self.put_bytes(crate::ArrayRef::new(flags).bytes)
    }

    /// What has been written.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Starts a snapshot.
    pub fn with_header(header: &Header) -> Result<Self> {
        let mut writer = Self([&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat());
        writer.put(header).map(|()| writer)
    }

    /// Ends a snapshot with its checksum.
    pub fn seal(mut self) -> Vec<u8> {
        self.0.extend(crc32fast::hash(&self.0).to_le_bytes());
        self.0
    }
}

/// Reads state back in the order in which it was written.
#[derive(Clone)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// The version of the format in which it was written.
    pub version: u32,
}

impl<'a> Reader<'a> {
    /// Reads what a [`Writer`] holds.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, version: FORMAT_VERSION }
    }

    /// Checks a sealed snapshot and reads its header.
    pub fn open(snapshot: &'a [u8]) -> Result<(Header, Self)> {
        let Some((version, rest)) = snapshot.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            bail!(Snapshot, "these bytes are not an envyard snapshot")
        };
        let version = u32::from_le_bytes(*version);
        if !(1..=FORMAT_VERSION).contains(&version) {
            bail!(
                Snapshot,
                "the snapshot has format version {version}, and this release reads 1 to {FORMAT_VERSION}"
            );
        }
        match rest.split_last_chunk() {
            Some((body, sum))
                if u32::from_le_bytes(*sum) == crc32fast::hash(&snapshot[..snapshot.len() - 4]) =>
            {
                let mut reader = Self { rest: body, version };
                Ok((reader.take()?, reader))
            }
            _ => bail!(Snapshot, "the snapshot is cut short or damaged: its checksum is wrong"),
        }
    }

    /// Reads the next value.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut deserializer = rmp_serde::Deserializer::new(&mut self.rest);
        deserializer.set_max_depth(4 * crate::limits::MAX_DEPTH);
        T::deserialize(&mut deserializer)
            .map_err(|cause| error!(Snapshot, "the saved state does not fit: {cause}"))
    }

    /// Reads a value that came with a later version of the format, unless the state is older.
    pub fn take_since<T: DeserializeOwned>(&mut self, version: u32) -> Result<Option<T>> {
        (self.version >= version).then(|| self.take()).transpose()
    }

    /// Reads what [`Writer::put_bytes`] wrote.
    pub fn take_bytes(&mut self) -> Result<Vec<u8>> {
        self.take_slice().map(<[u8]>::to_vec)
    }

    /// The same, without a copy.
    pub fn take_slice(&mut self) -> Result<&'a [u8]> {
        let width = match self.rest.first() {
            // MessagePack's markers of bytes, after which the length takes one, two or four.
            Some(marker @ 0xc4..=0xc6) => 1 << (marker - 0xc4),
            _ => usize::MAX - 1,
        };
        let split = self.rest.split_at_checked(1 + width).and_then(|(head, rest)| {
            rest.split_at_checked(head[1..].iter().fold(0, |len, &byte| len << 8 | usize::from(byte)))
        });
        let Some((bytes, rest)) = split else {
            bail!(Snapshot, "the saved state does not fit: expected bytes")
        };
        self.rest = rest;
        Ok(bytes)
    }

    fn take_exactly(&mut self, len: usize) -> Result<&'a [u8]> {
        let bytes = self.take_slice()?;
        if bytes.len() != len {
            bail!(Snapshot, "the saved state does not fit: {} bytes for {len}", bytes.len());
        }
        Ok(bytes)
    }

    /// The same, into a buffer whose length they must have.
    pub fn take_into(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.take_exactly(buffer.len()).map(|bytes| buffer.copy_from_slice(bytes))
    }

    /// Reads what [`Writer::put_flags`] wrote.
    pub fn take_flags(&mut self, flags: &mut [bool]) -> Result<()> {
        let bytes = self.take_exactly(flags.len())?;
        flags.iter_mut().zip(bytes).for_each(|(flag, &byte)| *flag = byte != 0);
        Ok(())
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Fails unless everything has been read.
    pub fn finish(self) -> Result<()> {
        if !self.rest.is_empty() {
            bail!(Snapshot, "the saved state does not fit: {} bytes are left over", self.rest.len());
        }
        Ok(())
    }
}

/// What a snapshot was made of. It restores only where all of this is the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The number of envs that it holds.
    pub num_envs: usize,
    /// The env's id, the backend, and each setting that changes results, as names and texts.
    pub settings: Vec<(String, String)>,
}

impl Header {
    /// Fails, naming the first difference, unless a snapshot with the `saved` header fits here.
    pub fn expect(&self, saved: &Self) -> Result<()> {
        fn find<'a>(header: &'a Header, name: &str) -> &'a str {
            header.settings.iter().find(|(held, _)| held == name).map_or("not set", |(_, text)| text)
        }
        let (ours, theirs) = (find(self, "backend"), find(saved, "backend"));
        if ours != theirs {
            bail!(
                Snapshot,
                "the snapshot is of {theirs} envs, and these are {ours}: make them with backend=\"{theirs}\""
            );
        }
        for (name, _) in self.settings.iter().chain(&saved.settings) {
            let (ours, theirs) = (find(self, name), find(saved, name));
            if ours != theirs {
                bail!(
                    Snapshot,
                    "the snapshot is of another env or configuration: its {name} is {theirs}, not {ours}"
                );
            }
        }
        if self.num_envs != saved.num_envs {
            bail!(Snapshot, "the snapshot holds {} envs, not {}", saved.num_envs, self.num_envs);
        }
        Ok(())
    }
}

/// A short stand-in for something too long to keep in a header.
pub fn digest(value: &impl Serialize) -> Result<String> {
    let mut writer = Writer::default();
    writer.put(value)?;
    Ok(format!("{} bytes with CRC-32 {:08x}", writer.0.len(), crc32fast::hash(&writer.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_of_any_length_come_back_and_cut_ones_are_refused() {
        for len in [0, 255, 256, 65_535, 65_536] {
            let (bytes, mut writer) = (vec![7; len], Writer::default());
            writer.put_bytes(&bytes).unwrap();
            assert_eq!(Reader::new(writer.bytes()).take_slice().unwrap(), bytes);
            assert!(Reader::new(&writer.bytes()[..writer.bytes().len() - 1]).take_slice().is_err());
        }
    }

    #[test]
    fn any_flipped_bit_is_noticed() {
        let header = Header { num_envs: 3, settings: vec![("env".into(), "CartPole-v1".into())] };
        let sealed = Writer::with_header(&header).unwrap().seal();
        assert_eq!(Reader::open(&sealed).unwrap().0, header);
        for bit in 0..8 * sealed.len() {
            let mut damaged = sealed.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Reader::open(&damaged).is_err(), "bit {bit}");
        }
    }
}
