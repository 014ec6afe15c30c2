//! The file behind a recorder.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use envyard_core::{Error, Result, error};

/// Entries are written out once this many bytes wait.
const BUFFER_BYTES: usize = 1 << 13;

/// A file of whole entries: a write that fails is taken back. Until the first write, a file that was there keeps its
/// contents, and one that was not goes away again with this value.
#[derive(Debug)]
pub(super) struct LogFile {
    file: File,
    path: PathBuf,
    /// What goes before the first entry, and then the entries that are not in the file yet.
    buffer: Vec<u8>,
    has_entries: bool,
    /// The bytes in the file, from the first write on.
    length: Option<u64>,
    is_new: bool,
    /// The folders that were made for it, from the inside out.
    new_folders: Vec<PathBuf>,
}

impl LogFile {
    /// Makes sure that the file can be written.
    pub fn open(path: &Path, header: Vec<u8>) -> Result<Self> {
        let is_new = !path.exists();
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let (file, path) = (file.map_err(|cause| cannot_write(path, cause))?, path.to_owned());
        Ok(Self { file, path, buffer: header, has_entries: false, length: None, is_new, new_folders: vec![] })
    }

    /// The same, in a folder that need not be there yet.
    #[cfg(feature = "tensorboard")]
    pub fn open_in(folder: &Path, name: &str, header: Vec<u8>) -> Result<Self> {
        let new_folders: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).map(Into::into).collect();
        let made = fs::create_dir_all(folder).map_err(|cause| cannot_write(folder, cause));
        let opened = made.and_then(|()| Self::open(&folder.join(name), header));
        let mut file = opened.inspect_err(|_| remove_empty(&new_folders))?;
        file.new_folders = new_folders;
        Ok(file)
    }

    /// Adds one whole entry.
    pub fn add(&mut self, entry: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(entry);
        self.has_entries = true;
        if self.buffer.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    /// Writes out what waits. After a failure it still waits, so the file never has a gap.
    pub fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.write().map_err(|cause| cannot_write(&self.path, cause))
    }

    fn write(&mut self) -> io::Result<()> {
        let length = self.length.map_or_else(|| self.cut_to(0).map(|()| 0), Ok)?;
        self.length = Some(length);
        if let Err(cause) = self.file.write_all(&self.buffer) {
            return self.cut_to(length).and(Err(cause));
        }
        self.length = Some(length + self.buffer.len() as u64);
        self.buffer.clear();
        Ok(())
    }

    /// A pipe or a terminal cannot take anything back.
    fn cut_to(&mut self, length: u64) -> io::Result<()> {
        if self.file.metadata()?.is_file() {
            self.file.set_len(length)?;
            self.file.seek(SeekFrom::Start(length))?;
        }
        Ok(())
    }
}

impl Drop for LogFile {
    fn drop(&mut self) {
        if self.has_entries {
            let _ = self.flush();
        } else if self.is_new && self.length.is_none() {
            // The path may be a link that was there before, to the file that was not.
            let _ = self.path.canonicalize().and_then(fs::remove_file);
            remove_empty(&self.new_folders);
        }
    }
}

fn remove_empty(folders: &[PathBuf]) {
    for folder in folders {
        let _ = fs::remove_dir(folder);
    }
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    error!(System, "cannot write {}: {cause}", path.display())
}
