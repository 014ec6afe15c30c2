//! The scenario files that an argument names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use envyard_core::{Result, Value, bail, error};

use crate::Scenario;

#[derive(Clone)]
pub(super) struct File {
    pub path: String,
    pub scenario: Arc<Scenario>,
}

/// When a file was last written, and its length.
type Version = Option<(SystemTime, u64)>;

/// The files that some world of a pool plays. Each is read once, unless it has been changed since.
#[derive(Default)]
pub(super) struct Scenarios(HashMap<(PathBuf, Version), Weak<Scenario>>);

impl Scenarios {
    /// Reads a file, the files in a folder, or a list of either.
    pub fn named_by(&mut self, given: &Value) -> Result<Vec<File>> {
        let mut paths = Vec::new();
        for name in given.as_items().unwrap_or(std::slice::from_ref(given)) {
            let (path, first) = (Path::new(name.as_str()?), paths.len());
            if !path.is_dir() {
                paths.push(path.to_owned());
                continue;
            }
            collect_files(path, &mut paths)
                .map_err(|cause| error!(InvalidArgument, "cannot read the folder {name}: {cause}"))?;
            if paths.len() == first {
                bail!(InvalidArgument, "the folder {name} has no .pkl or .mpk file");
            }
            paths[first..].sort();
        }
        if paths.is_empty() {
            bail!(InvalidArgument, "the list is empty");
        }
        self.0.retain(|_, scenario| scenario.strong_count() > 0);
        paths.into_iter().map(|path| self.read(path)).collect()
    }

    fn read(&mut self, path: PathBuf) -> Result<File> {
        let version = path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let known = self.0.entry((path.clone(), version)).or_default();
        let scenario = known.upgrade().map_or_else(|| Scenario::load(&path).map(Arc::new), Ok)?;
        *known = Arc::downgrade(&scenario);
        Ok(File { path: path.display().to_string(), scenario })
    }
}

/// Links to folders are not followed, since they may form a loop.
fn collect_files(folder: &Path, paths: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let (is_folder, path) = entry.and_then(|entry| Ok((entry.file_type()?.is_dir(), entry.path())))?;
        if is_folder {
            collect_files(&path, paths)?;
        } else if path.extension().is_some_and(|extension| extension == "pkl" || extension == "mpk") {
            paths.push(path);
        }
    }
    Ok(())
}
