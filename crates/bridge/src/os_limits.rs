//! Errors that name the system's limit which was hit, and the option to lower.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};

use envyard_core::{Error, Result, error};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// The error for a failure to do `what`.
pub fn explain(what: &str, cause: io::Error) -> Error {
    let advice = match Errno::from_io_error(&cause) {
        Some(Errno::MFILE | Errno::NFILE) => {
            "; lower `workers`, or raise the limit on open files (ulimit -n)"
        }
        Some(Errno::AGAIN) => "; lower `workers`, or raise the limit on processes and threads (ulimit -u)",
        Some(Errno::NOMEM | Errno::NOSPC) => "; lower `num_envs`, or raise the limit on memory (ulimit -v)",
        Some(Errno::FBIG) => "; lower `num_envs`, or raise the limit on file size (ulimit -f)",
        _ => "",
    };
    error!(System, "cannot {what}: {cause}{advice}")
}

/// Refuses shared memory past the limit on file size, for which the kernel would kill us.
pub fn expect_file_size(bytes: usize) -> Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if bytes as u64 > limit => {
            Err(explain(&format!("make {bytes} bytes of shared memory"), Errno::FBIG.into()))
        }
        _ => Ok(()),
    }
}

/// Keeps our sockets and memory off the numbers of closed standard streams, to which a stray print would write.
pub fn reserve_standard_streams() {
    while let Ok(null) = File::options().read(true).write(true).open("/dev/null")
        && null.as_raw_fd() <= 2
    {
        let _ = null.into_raw_fd();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_limit_gets_advice() {
        let message = |cause: Errno| explain("start a worker", cause.into()).message().to_owned();
        assert!(
            message(Errno::MFILE).ends_with("lower `workers`, or raise the limit on open files (ulimit -n)")
        );
        assert!(!message(Errno::NOENT).contains("ulimit"));
    }
}
