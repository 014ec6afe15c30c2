//! The Rust samples of the README and of every page in `docs/`, as doctests that `build.rs` gathers.
//!
//! The crate is not published, so that no crate that is needs a file from outside its own folder.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/samples.rs"));
