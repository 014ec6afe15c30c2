//! What can go wrong while a scene is configured, generated or read.

/// An error from this crate. The message names the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Parameters from which no world can be built.
    #[error("{0}")]
    Parameters(String),
    /// Rails, journeys or saved trains that contradict each other.
    #[error("{0}")]
    Scene(String),
    /// A scenario file that cannot be read.
    #[error("{0}")]
    File(String),
}

/// The result of a fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns an error of the given kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
