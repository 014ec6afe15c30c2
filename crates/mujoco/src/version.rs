//! Which of a task's two versions an id has.

use std::fmt;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Version {
    V4,
    #[default]
    V5,
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::V4 { "v4" } else { "v5" })
    }
}
