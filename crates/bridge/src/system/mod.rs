//! All that differs between operating systems. `system.py` is the worker's counterpart.
//!
//! Each system gives a worker the same things: a socket as its standard input, a file to map, and a group of
//! processes that ends with the worker or with us.

#[cfg(unix)]
mod lifeline;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod this_system;

pub use this_system::*;

/// The error for a failure to do `what`. It names the system's limit which was hit, and the option to lower.
pub fn explain(what: &str, cause: std::io::Error) -> envyard_core::Error {
    let advice = advice_for(&cause).map(|advice| format!("; {advice}")).unwrap_or_default();
    envyard_core::error!(System, "cannot {what}: {cause}{advice}")
}

/// The working folder is left to the worker's `sys_path`, so that a user's `select.py` cannot stop the start.
fn starter(opening: &str, code: &str) -> String {
    format!("import sys; sys.path = [p for p in sys.path if p]; {opening}; {code}")
}
