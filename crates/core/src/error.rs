//! The one error type: a kind to match on, and an address.

use std::error::Error as StdError;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crate::Seed;

/// The result of anything in envyard that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or argument has a value that cannot be used. No env has moved.
    InvalidArgument,
    /// An argument's name is not known.
    UnknownArgument,
    /// An action is not in the action space. No env has moved.
    InvalidAction,
    /// A value was read as a type that it does not have.
    WrongType,
    /// A value does not fit the type that it was to be converted to.
    FailedConversion,
    /// An env returned something that contradicts its spaces.
    MalformedResult,
    /// An env raised, panicked or took its worker down.
    EnvFailure,
    /// An env did not return within the timeout.
    Timeout,
    /// The shard that held the env is gone, as with its machine.
    Lost,
    /// The caller was interrupted while it waited, as by Ctrl-C.
    Interrupted,
    /// No env has this id, or what it needs is not installed.
    UnknownEnv,
    /// The env has no such attribute.
    MissingAttribute,
    /// This backend cannot do what was asked. From a native constructor, it sends `auto` to Python.
    Unsupported,
    /// A snapshot cannot be made, or cannot be restored here.
    Snapshot,
    /// The call is not allowed now: before a reset, after a failure, after closing.
    InvalidState,
    /// The operating system refused something.
    System,
    /// An error of another library or of your own, which is the [source](std::error::Error::source).
    Other,
}

/// An error that says which env failed, in which call, and why.
///
/// `?` turns the standard library's common errors and any boxed error into this, and [`Error::other`] takes all
/// others. The original stays its [source](std::error::Error::source).
///
/// ```
/// # use envyard_core::{Error, Result};
/// use std::error::Error as _;
/// use std::net::{AddrParseError, Ipv4Addr};
///
/// fn address(host: &str, port: &str) -> Result<(Ipv4Addr, u16)> {
///     Ok((host.parse().map_err(Error::other)?, port.parse()?))
/// }
/// assert!(address("here", "80").unwrap_err().source().unwrap().is::<AddrParseError>());
/// ```
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    env_index: Option<usize>,
    call: Option<String>,
    episode: Option<(Option<Seed>, u64)>,
    traceback: Option<String>,
    record: Option<serde_bytes::ByteBuf>,
    /// It stays in this process. The message has its text.
    #[serde(skip)]
    source: Option<Arc<AssertUnwindSafe<Box<dyn StdError + Send + Sync>>>>,
}

/// Returns early with an [`Error`] of the given kind and a formatted message.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error!($kind, $($message)+))
    };
}

/// Makes an [`Error`] of the given kind with a formatted message.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

impl Error {
    /// An error with no address yet.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            env_index: None,
            call: None,
            episode: None,
            traceback: None,
            record: None,
            source: None,
        }))
    }

    /// Any error as one of the kind [`ErrorKind::Other`], with that as its source. One of ours stays as it is.
    #[cold]
    pub fn other(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let source = match error.into().downcast::<Self>() {
            Ok(ours) => return *ours,
            Err(source) => source,
        };
        let mut message = source.to_string();
        for cause in std::iter::successors(source.source(), |&cause| cause.source()).map(ToString::to_string)
        {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        let mut error = Self::new(ErrorKind::Other, message);
        error.0.source = Some(Arc::new(AssertUnwindSafe(source)));
        error
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, without the address or the traceback.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The env that failed.
    pub fn env_index(&self) -> Option<usize> {
        self.0.env_index
    }

    /// The call that failed, such as `step`.
    pub fn call(&self) -> Option<&str> {
        self.0.call.as_deref()
    }

    /// The Python traceback, if a Python env raised.
    pub fn traceback(&self) -> Option<&str> {
        self.0.traceback.as_deref()
    }

    /// If a Python env has failed, what [`Error::save`] writes.
    pub fn record(&self) -> Option<&[u8]> {
        self.0.record.as_deref().map(Vec::as_slice)
    }

    /// Writes all that the failed env has been told to a file, from which `envyard replay` reproduces the failure.
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        let (Some(record), path) = (self.record(), path.as_ref()) else {
            bail!(
                InvalidState,
                "this error has no record: only a Python env that fails once it is built has one"
            )
        };
        std::fs::write(path, record)
            .map_err(|cause| error!(System, "cannot write {}: {cause}", path.display()))
    }

    /// Attaches or drops the failed env's record.
    pub fn with_record(mut self, record: Option<Vec<u8>>) -> Self {
        self.0.record = record.map(Into::into);
        self
    }

    /// Whether an env is to blame, so that rebuilding it may help.
    pub fn is_env_fault(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind(), EnvFailure | MalformedResult | Timeout | Lost)
    }

    /// Gives the error another kind.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Puts `context` in front of the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Names the env. A [`Sim`](crate::Sim) counts from its own first env.
    pub fn at_env(mut self, index: usize) -> Self {
        self.0.env_index = Some(index);
        self
    }

    /// Turns an index within a chunk into an index within the pool.
    pub fn offset_env(mut self, first_env: usize) -> Self {
        self.0.env_index = self.0.env_index.map(|index| index + first_env);
        self
    }

    /// Names the call, unless a layer nearer to the failure has.
    pub fn during(mut self, call: &str) -> Self {
        self.0.call.get_or_insert_with(|| call.to_owned());
        self
    }

    /// Attaches a Python traceback.
    pub fn with_traceback(mut self, traceback: impl Into<String>) -> Self {
        self.0.traceback = Some(traceback.into());
        self
    }

    /// Names the env's last seed and its step count.
    pub fn in_episode(mut self, seed: Option<Seed>, steps: u64) -> Self {
        self.0.episode = Some((seed, steps));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, env_index, call, episode, traceback, .. } = &*self.0;
        let mut address = Vec::new();
        address.extend(env_index.map(|index| format!("env {index}")));
        address.extend(call.as_ref().map(|call| format!("in {call}")));
        address.extend(episode.as_ref().map(|(seed, steps)| match seed {
            Some(seed) => format!("(seed {seed}, step count {steps})"),
            None => format!("(no seed, step count {steps})"),
        }));
        if !address.is_empty() {
            write!(f, "{}: ", address.join(" "))?;
        }
        f.write_str(message)?;
        if self.0.record.is_some() {
            f.write_str("\nTo reproduce this, call `error.save(path)`, and then run `envyard replay PATH`.")?;
        }
        traceback.iter().try_for_each(|traceback| write!(f, "\n\n{}", traceback.trim_end()))
    }
}

// `main` and `unwrap` print this form, and a traceback is only legible with real line breaks.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_ref().map(|source| &*source.0 as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::other(error).with_kind(ErrorKind::System)
    }
}

// A conversion from every error would include this one, and so clash with the standard library's own.
macro_rules! from_errors {
    ($($type:ty),+) => {$(
        impl From<$type> for Error {
            fn from(error: $type) -> Self {
                Self::other(error)
            }
        }
    )+};
}

from_errors! {
    Box<dyn StdError + Send + Sync>, fmt::Error, std::array::TryFromSliceError, std::env::VarError,
    std::num::ParseFloatError, std::num::ParseIntError, std::num::TryFromIntError, std::str::ParseBoolError,
    std::str::Utf8Error, std::string::FromUtf8Error
}

/// Such an error cannot leave its thread, so the source is a copy of its text and that of its causes.
impl From<Box<dyn StdError>> for Error {
    fn from(error: Box<dyn StdError>) -> Self {
        error.downcast::<Self>().map_or_else(|error| Self::other(Copied::of(&*error)), |ours| *ours)
    }
}

/// The text of an error, and its source.
#[derive(Debug)]
struct Copied(String, Option<Box<Copied>>);

impl Copied {
    fn of(error: &dyn StdError) -> Self {
        Self(error.to_string(), error.source().map(|source| Box::new(Self::of(source))))
    }
}

impl fmt::Display for Copied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl StdError for Copied {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.1.as_deref().map(|source| source as _)
    }
}
