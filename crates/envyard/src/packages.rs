//! Finds an installed Python package, for a family that reads its data files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{io, io::Read};

use envyard_core::{Result, bail, error};

use crate::Request;

/// Prints a package's folder without importing it, which is slow. A user's files must not pass for modules.
const FIND: &str = "import sys; sys.path = [p for p in sys.path if p]; import importlib.util, os; \
    sys.stdout.buffer.write(os.fsencode(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0]))";

/// The folder of a top-level package in the request's interpreter.
pub(crate) fn folder(request: &Request, package: &str) -> Result<PathBuf> {
    // A caller that is Python has told us where it looks, which saves starting another.
    let own_path = request.caller.sys_path.iter().flatten().take_while(|entry| *entry != "*");
    let mut folders = own_path.map(|entry| Path::new(entry).join(package));
    if let Some(folder) = folders.find(|folder| folder.join("__init__.py").is_file()) {
        return Ok(folder);
    }
    let python = request.interpreter()?;
    let printed =
        ask(&python, package).map_err(|cause| error!(System, "cannot run {}: {cause}", python.display()))?;
    if printed.is_empty() {
        bail!(UnknownEnv, "{} has no {}", python.display(), package.replace('_', "-"));
    }
    Ok(envyard_bridge::path_from_python(printed))
}

fn ask(python: &Path, package: &str) -> io::Result<Vec<u8>> {
    let mut command = Command::new(python);
    command.args(["-c", FIND, package]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut printed) = (command.spawn()?, Vec::new());
    let read = child.stdout.take().expect("it is piped").read_to_end(&mut printed);
    // A program that ignores SIGCHLD gets no exit status, so the output alone must tell.
    let _ = child.wait();
    read.map(|_| printed)
}
