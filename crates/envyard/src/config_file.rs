//! Configurations as TOML.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use envyard_core::{Dict, Error, Result, bail, error, nearest};
use serde::de::DeserializeOwned;

use crate::{Config, PlainValue};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The error for a name that is not among the `known` ones.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    match nearest(name, known.clone()).first() {
        Some(meant) => error!(UnknownArgument, "unknown {what} `{name}`; did you mean `{meant}`?"),
        None => {
            error!(UnknownArgument, "unknown {what} `{name}`; there are {}", Vec::from_iter(known).join(", "))
        }
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|cause| error!(InvalidArgument, "{}", cause.to_string().trim_end()))
}

/// Reads a TOML file, and gives what it holds to `then`. Any error names the file.
pub(crate) fn read<T: DeserializeOwned, R>(path: &Path, then: impl FnOnce(T) -> Result<R>) -> Result<R> {
    let read = || {
        let mut text = String::new();
        let size = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
        if size.map_err(|cause| error!(InvalidArgument, "cannot be read: {cause}"))? as u64 > MAX_FILE_BYTES {
            bail!(InvalidArgument, "a configuration file may have at most {} MiB", MAX_FILE_BYTES >> 20);
        }
        then(parse(&text)?)
    };
    read().map_err(|error| error.context(path.display()))
}

impl TryFrom<PlainValue> for Config {
    type Error = Error;

    fn try_from(PlainValue(written): PlainValue) -> Result<Self> {
        let mut config = Self::default();
        for (key, value) in written.as_dict()?.iter() {
            let name = key.as_str()?;
            if !Self::OPTIONS.contains(&name) {
                let error = unknown("key", name, Self::OPTIONS.into_iter());
                bail!(UnknownArgument, "{error} (the env's own arguments go under `env_kwargs`)");
            }
            config.set_by_name(name, value.clone())?;
        }
        Ok(config)
    }
}

impl Config {
    /// Reads a TOML file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        read(path.as_ref(), |written: PlainValue| written.try_into())
    }

    /// Reads TOML text.
    pub fn from_toml(text: &str) -> Result<Self> {
        parse::<PlainValue>(text)?.try_into()
    }

    /// The configuration as TOML text, which has no way to write an argument that is `None`.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|cause| error!(FailedConversion, "cannot write TOML: {cause}"))
    }

    /// Just the options that a TOML file sets, once they are checked, for a program to merge with its own.
    #[doc(hidden)]
    pub fn options_in(path: impl AsRef<Path>) -> Result<Dict> {
        read(path.as_ref(), |PlainValue(written)| {
            Self::try_from(PlainValue(written.clone()))?;
            written.as_dict().cloned()
        })
    }
}
