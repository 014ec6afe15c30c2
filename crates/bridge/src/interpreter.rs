//! Finds the user's Python, and says how to start it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use envyard_core::{Result, error};

use crate::system::{OwnedSocket, PYTHON_IN_FOLDER, PYTHON_ON_PATH};

/// Without these, every worker would start a thread for each core.
const THREAD_LIMITS: [&str; 5] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
];

/// Starts to serve a Python caller's context to one worker. It gives the worker's socket, and what stops the
/// service when it is dropped.
pub type ContextServer = Arc<dyn Fn() -> Result<(OwnedSocket, Box<dyn Send>)> + Send + Sync>;

/// How to start a worker process.
#[derive(Clone)]
pub struct Interpreter {
    /// The executable.
    pub path: PathBuf,
    /// Its flags, such as `-O`.
    pub flags: Vec<String>,
    /// The worker's `sys.path`, in which `*` stands for the interpreter's own.
    pub sys_path: Vec<OsString>,
    /// Whether what envs print goes to stderr, as it must when stdout is for a program to read.
    pub print_to_stderr: bool,
    /// Where the worker gets the caller's context, if the caller is Python.
    pub context_server: Option<ContextServer>,
    folder: Option<PathBuf>,
    variables: Vec<(OsString, OsString)>,
}

impl Interpreter {
    /// An interpreter with its own `sys.path` and then the working folder. That folder and the environment stay as
    /// they are now, also for a worker that is started later.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            flags: Vec::new(),
            sys_path: vec!["*".into(), OsString::new()],
            print_to_stderr: false,
            context_server: None,
            folder: env::current_dir().ok(),
            variables: env::vars_os().collect(),
        }
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        let value = |name: &str| self.variables.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        // Under these flags Python would ignore the hash seed below, so we ignore the other variables for it.
        let ignores_variables = |flag: &&String| matches!(flag.as_str(), "-E" | "-I");
        let is_isolated = self.flags.iter().any(|flag| ignores_variables(&flag));
        let is_passed = |name: &OsString| !(is_isolated && name.as_encoded_bytes().starts_with(b"PYTHON"));
        command.args(self.flags.iter().filter(|flag| !ignores_variables(flag)));
        command.env_clear().envs(self.variables.iter().filter(|(name, _)| is_passed(name)).cloned());
        // The order of a set of strings, as in a Text space, must not depend on which worker has the env.
        command.env("PYTHONHASHSEED", "0");
        if THREAD_LIMITS.into_iter().all(|name| value(name).is_none()) {
            command.envs(THREAD_LIMITS.map(|name| (name, "1")));
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        if self.print_to_stderr {
            command.stdout(std::io::stderr());
        }
        command
    }
}

/// The interpreter `given`, else that of `ENVYARD_PYTHON`, `VIRTUAL_ENV`, `CONDA_PREFIX`, `./.venv` or `PATH`.
///
/// A folder stands for the environment in it. Links are not resolved: a venv is known by the link's place.
pub fn find_interpreter(given: Option<&Path>) -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let chosen = (given.map(Path::to_owned))
        .or_else(|| ["ENVYARD_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(variable))
        .or_else(|| Some(PathBuf::from(".venv")).filter(|folder| folder.is_dir()));
    let found = match &chosen {
        Some(folder) if folder.is_dir() => {
            PYTHON_IN_FOLDER.map(|name| folder.join(name)).into_iter().find(|path| path.is_file())
        }
        Some(name) if name.components().count() == 1 && !name.is_absolute() => on_path(name),
        Some(path) => program_at(path.clone()),
        None => PYTHON_ON_PATH.into_iter().find_map(|name| on_path(name.as_ref())),
    };
    let found = found.ok_or_else(|| {
        let place = chosen.map_or("on PATH".to_owned(), |path| format!("at {}", path.display()));
        error!(InvalidArgument, "there is no Python {place}; name one with `python` or ENVYARD_PYTHON")
    })?;
    Ok(std::path::absolute(found)?)
}

fn on_path(name: &Path) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| program_at(folder.join(name)))
}

/// On Windows a program is named with or without `.exe`.
fn program_at(path: PathBuf) -> Option<PathBuf> {
    [path.with_added_extension(env::consts::EXE_EXTENSION), path].into_iter().find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started_with(flags: &[&str], variables: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let command = Interpreter { flags, variables, ..Interpreter::new("python") }.command();
        let set = command
            .get_envs()
            .map(|(name, value)| format!("{}={}", name.display(), value.unwrap().display()));
        (command.get_args().map(|flag| flag.display().to_string()).collect(), set.collect())
    }

    #[test]
    fn the_users_thread_limit_stands_and_the_hash_seed_is_ours() {
        let (_, variables) = started_with(&[], &[("PYTHONHASHSEED", "7"), ("MKL_NUM_THREADS", "4")]);
        assert_eq!(variables, ["MKL_NUM_THREADS=4", "PYTHONHASHSEED=0"]);
    }

    #[test]
    fn an_interpreter_that_ignores_variables_still_gets_a_hash_seed() {
        let (flags, variables) =
            started_with(&["-O", "-E"], &[("PYTHONPATH", "x"), ("OMP_NUM_THREADS", "2")]);
        assert_eq!(flags, ["-O"]);
        assert_eq!(variables, ["OMP_NUM_THREADS=2", "PYTHONHASHSEED=0"]);
    }
}
