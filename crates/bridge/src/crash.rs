//! The file from which a failure is reproduced. `crash.py` does that, and `docs/crashes.md` gives the format.

use std::path::Path;
use std::process::ExitStatus;

use envyard_core::{Dict, Result, Value, bail, error};

use crate::codec::{Decoder, encode};
use crate::interpreter::{Interpreter, find_interpreter};
use crate::process::{BOOT, WORKER_MODULES};

const MAGIC: &[u8; 14] = b"envyard crash\0";
const FORMAT_VERSION: u32 = 1;

/// A failed env's recipe and record, by name.
pub struct Crash(pub Dict);

impl Crash {
    /// The bytes of the file.
    pub fn write(self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        encode(&self.0.into(), &mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Checks and reads a file. This runs no code.
    pub fn read(file: &[u8]) -> Result<Self> {
        let Some((version, rest)) = file.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            bail!(Snapshot, "the file is not one that `error.save` has written, or it is cut short")
        };
        let version = u32::from_le_bytes(*version);
        if version != FORMAT_VERSION {
            bail!(Snapshot, "the file has format version {version}, and this release reads {FORMAT_VERSION}");
        }
        let is_whole = |sum: [u8; 4]| u32::from_le_bytes(sum) == crc32fast::hash(&file[..file.len() - 4]);
        let body = rest.split_last_chunk().filter(|(_, sum)| is_whole(**sum));
        match body.map(|(body, _)| Decoder(body).value()) {
            Some(Ok(Value::Dict(fields))) => Ok(Self(fields)),
            _ => bail!(Snapshot, "the file is cut short or damaged: its checksum is wrong"),
        }
    }

    /// Reproduces the failure in a Python process that has our terminal: by default, in the interpreter that it
    /// happened in. This runs the file's pickles.
    pub fn replay(path: &Path, python: Option<&Path>, with_debugger: bool) -> Result<ExitStatus> {
        let file =
            std::fs::read(path).map_err(|cause| error!(System, "cannot read {}: {cause}", path.display()))?;
        let Self(fields) = Self::read(&file).map_err(|error| error.context(path.display()))?;
        let own = Path::new(fields.require("python")?.as_str()?);
        let python = find_interpreter(python.or(Some(own).filter(|own| own.is_file())))?;
        // The sources go in variables, since they are too long for a command line on Windows.
        let starter = format!(
            "import os, sys; a = sys.argv[1:]; del sys.argv[1:]; \
             t = [os.environ.pop('ENVYARD_SOURCE_%d' % n) for n in range({count})]; boot = {{}}; exec(t[0], boot); \
             boot['install'](t[1:]); sys.modules['envyard_worker.crash'].main(a[0], a[1] == 'true')",
            count = 1 + WORKER_MODULES.len(),
        );
        let sources = [&BOOT].into_iter().chain(WORKER_MODULES).enumerate();
        let mut command = Interpreter::new(&python).command();
        command.envs(sources.map(|(number, text)| (format!("ENVYARD_SOURCE_{number}"), text)));
        command.args(["-c", &starter]).arg(path).arg(with_debugger.to_string());
        command.status().map_err(|cause| error!(System, "cannot start {}: {cause}", python.display()))
    }
}
