//! Keeps `envyard run` from writing over a file that it reads, or writing two things into one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use envyard::{Config, Result, Value, bail, find_interpreter};

use crate::arguments::RunArguments;

/// A regular file, by whichever name or link it is reached. Pipes and devices have nothing to lose.
#[derive(Clone, Copy, PartialEq, Eq)]
struct FileId {
    device: u64,
    inode: u64,
}

#[cfg(unix)]
impl FileId {
    fn of(metadata: io::Result<fs::Metadata>) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        metadata.ok().filter(fs::Metadata::is_file).map(|it| Self { device: it.dev(), inode: it.ino() })
    }

    fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        Self::of(fs::metadata(path))
    }

    fn of_stream(stream: impl std::os::fd::AsFd) -> Option<Self> {
        Self::of(stream.as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata()))
    }
}

#[cfg(windows)]
impl FileId {
    fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().is_file().then(|| Self::of_stream(File::open(path).ok()?))?
    }

    fn of_stream(stream: impl std::os::windows::io::AsHandle) -> Option<Self> {
        let file = File::from(stream.as_handle().try_clone_to_owned().ok()?);
        let found = winapi_util::file::information(&file).ok();
        let found = found.filter(|_| winapi_util::file::typ(&file).is_ok_and(|kind| kind.is_disk()))?;
        Some(Self { device: found.volume_serial_number(), inode: found.file_index() })
    }
}

/// Call this once the outputs exist, and before anything is written to them.
pub fn expect_apart(arguments: &RunArguments, config: &Config) -> Result<()> {
    let outputs = [("--log", &arguments.log), ("--record", &arguments.record)];
    if outputs.iter().all(|(_, path)| path.is_none()) {
        return Ok(());
    }
    let mut taken = inputs(arguments, config);
    taken.push(("standard output".into(), FileId::of_stream(io::stdout())));
    taken.push(("standard error".into(), FileId::of_stream(io::stderr())));
    for (flag, path) in outputs {
        let Some((path, id)) = path.as_ref().and_then(|path| Some((path, FileId::of_path(path)?))) else {
            continue;
        };
        let role = taken.iter().find(|(_, other)| *other == Some(id)).map(|(role, _)| role.as_str());
        if let Some(role) = role.or_else(|| is_among_roms(path, id, config).then_some("a file of the ROMs")) {
            bail!(InvalidArgument, "{flag} {} is also {role}; give {flag} a file of its own", path.display());
        }
        taken.push((format!("the file of {flag}"), Some(id)));
    }
    Ok(())
}

/// The files that the command names for reading, each with its role.
fn inputs(arguments: &RunArguments, config: &Config) -> Vec<(String, Option<FileId>)> {
    let mut inputs = vec![
        ("the file of --config".into(), arguments.env.config.as_ref().and_then(FileId::of_path)),
        ("the interpreter".into(), find_interpreter(config.python.as_deref()).ok().and_then(FileId::of_path)),
    ];
    inputs.extend(module_files(&config.env).map(|file| ("the env's module".into(), FileId::of_path(file))));
    // Any text among the env's arguments may be a path, as Flatland's `scenario` is.
    for (name, value) in config.each_env_kwargs.iter().chain([&config.env_kwargs]).flat_map(|it| it.iter()) {
        let mut values = vec![value];
        while let Some(value) = values.pop() {
            match value {
                Value::List(items) | Value::Tuple(items) => values.extend(items.iter()),
                Value::Dict(dict) => values.extend(dict.iter().map(|(_, item)| item)),
                other => {
                    let file = other.as_str().ok().and_then(FileId::of_path);
                    inputs.extend(file.map(|_| (format!("the env's argument `{}`", name.as_name()), file)));
                }
            }
        }
    }
    inputs
}

/// Where the user's module of an id such as `my_module:MyEnv-v0` may be.
fn module_files(id: &str) -> impl Iterator<Item = PathBuf> {
    let mut folders = vec![PathBuf::new()];
    folders.extend(std::env::split_paths(&std::env::var_os("PYTHONPATH").unwrap_or_default()));
    let module = id.split_once(':').map(|(module, _)| module.replace('.', "/"));
    let names = module.map(|module| [format!("{module}.py"), format!("{module}/__init__.py")]);
    folders
        .into_iter()
        .flat_map(move |folder| names.clone().into_iter().flatten().map(move |it| folder.join(it)))
}

/// A ROM may have any name, so any file in their folder counts, unless it is empty or an earlier run's output.
fn is_among_roms(path: &Path, id: FileId, config: &Config) -> bool {
    let folder = config.roms.clone().or_else(|| std::env::var_os("ENVYARD_ROMS").map(PathBuf::from));
    let mut entries = folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut start = [0; 6];
    entries.any(|entry| FileId::of_path(entry.path()) == Some(id))
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && ![b"episod", b"GIF89a"].contains(&&start)
}
