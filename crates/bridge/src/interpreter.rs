//! Finds the user's Python.

use std::env;
use std::path::{Path, PathBuf};

use envyard_core::{Result, error};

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
            ["bin/python", "python"].map(|name| folder.join(name)).into_iter().find(|path| path.is_file())
        }
        Some(name) if name.components().count() == 1 && !name.is_absolute() => on_path(name),
        Some(path) => path.is_file().then(|| path.clone()),
        None => ["python3", "python"].into_iter().find_map(|name| on_path(name.as_ref())),
    };
    let found = found.ok_or_else(|| {
        let place = chosen.map_or("on PATH".to_owned(), |path| format!("at {}", path.display()));
        error!(InvalidArgument, "there is no Python {place}; name one with `python` or ENVYARD_PYTHON")
    })?;
    Ok(std::path::absolute(found)?)
}

fn on_path(name: &Path) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}
