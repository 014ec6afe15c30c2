//! Linux and macOS: a Unix socket carries descriptors, and a worker leads a process group.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
pub use std::os::fd::{OwnedFd as OwnedSocket, RawFd as RawFile, RawFd as RawSocket};
use std::os::unix::ffi::OsStringExt;
pub use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Pid, Resource, Signal, WaitId, WaitIdOptions, getrlimit, kill_process_group, waitid};

use super::lifeline::Lifeline;

/// Where an environment's folder has its interpreter.
pub const PYTHON_IN_FOLDER: [&str; 2] = ["bin/python", "python"];
/// What to look for on the `PATH`, in this order.
pub const PYTHON_ON_PATH: [&str; 2] = ["python3", "python"];

/// A child that leads its own process group, so that a terminal's Ctrl-C spares it and we can end what it starts.
pub struct Group {
    child: Child,
    _lifeline: Lifeline,
}

impl Group {
    /// Starts Python on `code`, which finds our socket's peer as `s`, and the arguments of `take_over` as `given`.
    pub fn spawn(
        mut python: Command,
        code: &str,
        memory: &File,
        context: Option<OwnedSocket>,
    ) -> io::Result<(Self, Socket)> {
        let ((socket, theirs), (lifeline, their_lifeline)) = (Socket::pair()?, Lifeline::new()?);
        let opening =
            "import socket; s = socket.socket(fileno=0); given = s.recvmsg(1, socket.CMSG_SPACE(12))[1]";
        python.arg(super::starter(opening, code)).stdin(OwnedSocket::from(theirs)).process_group(0);
        let group = Self { child: python.spawn()?, _lifeline: lifeline };
        let descriptors =
            [memory.as_fd(), their_lifeline.as_fd()].into_iter().chain(context.as_ref().map(AsFd::as_fd));
        let descriptors: Vec<_> = descriptors.collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        // Without them the worker ends, and the first wait says so.
        let _ = sendmsg(&socket, &[IoSlice::new(b"!")], &mut control, SendFlags::empty());
        Ok((group, socket))
    }

    /// The worker's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the worker has ended. It is not reaped, so its group's id cannot pass to a stranger.
    pub fn has_ended(&mut self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    /// Ends the worker and all that it started. Call it only once.
    pub fn kill(&mut self) -> io::Result<ExitStatus> {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        // In case the env has moved the worker to another group.
        let _ = self.child.kill();
        self.child.wait()
    }
}

/// How a process has crashed, if it has.
pub fn crash_in(status: ExitStatus) -> Option<String> {
    status.signal().map(|_| format!("was killed by {}", status.to_string().replace(':', "")))
}

/// The number that stands for a socket in [`wait_for_sockets`].
pub fn number_of(socket: &Socket) -> usize {
    socket.as_raw_fd() as usize
}

/// Waits until one of these open sockets can be read or, if its flag is set, written. Returns false after `limit`,
/// or on a signal.
pub fn wait_for_sockets(sockets: impl Iterator<Item = (usize, bool)>, limit: Duration) -> bool {
    let watch = |(number, is_sending)| {
        let flags = if is_sending { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
        // SAFETY: the caller holds the socket, and `poll` only looks at it.
        PollFd::from_borrowed_fd(unsafe { BorrowedFd::borrow_raw(number as i32) }, flags)
    };
    let mut watched: Vec<_> = sockets.map(watch).collect();
    poll(&mut watched, Timespec::try_from(limit).ok().as_ref()).is_ok_and(|ready| ready > 0)
}

/// Takes over what Python's `socket.detach` has returned.
///
/// # Safety
///
/// The socket must be open, and have no other owner.
pub unsafe fn adopt_socket(socket: RawSocket) -> OwnedSocket {
    // SAFETY: the caller says so.
    unsafe { OwnedSocket::from_raw_fd(socket) }
}

/// Moves an idle worker's main thread to the core of its place, if there are just as many workers as cores.
/// It is not pinned there, since whatever its envs start would inherit that.
#[cfg(target_os = "linux")]
pub fn move_to_own_core(worker: u32, (index, workers): (usize, usize)) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let worker = Pid::from_raw(worker as i32);
    let Ok(cores) = sched_getaffinity(worker) else { return };
    let own = (0..CpuSet::MAX_CPU).filter(|&core| cores.is_set(core)).nth(index);
    if let Some(own) = own.filter(|_| workers == cores.count() as usize) {
        let mut only = CpuSet::new();
        only.set(own);
        // It only affects speed.
        let _ = [only, cores].map(|cores| sched_setaffinity(worker, &cores));
    }
}

/// Only Linux lets us choose a core.
#[cfg(not(target_os = "linux"))]
pub fn move_to_own_core(_worker: u32, _place: (usize, usize)) {}

/// An empty file that ends with the last process that has it.
pub fn nameless_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("envyard", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

/// Makes a file this long. It refuses a length past the limit on file size, for which the kernel would kill us.
pub fn grow(file: &File, bytes: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if bytes > limit => Err(Errno::FBIG.into()),
        _ => file.set_len(bytes),
    }
}

/// How Python in this process is told of a file.
pub fn raw_file(file: &File) -> RawFile {
    file.as_raw_fd()
}

/// The path for what Python's `os.fsencode` has returned.
pub fn path_from_python(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// Keeps our sockets and memory off the numbers of closed standard streams, to which a stray print would write.
pub fn reserve_standard_streams() {
    while let Ok(null) = File::options().read(true).write(true).open("/dev/null")
        && null.as_raw_fd() <= 2
    {
        let _ = null.into_raw_fd();
    }
}

/// What to do about an error that means a limit of the system.
pub fn advice_for(cause: &io::Error) -> Option<&'static str> {
    Some(match Errno::from_io_error(cause)? {
        Errno::MFILE | Errno::NFILE => "lower `workers`, or raise the limit on open files (ulimit -n)",
        Errno::AGAIN => "lower `workers`, or raise the limit on processes and threads (ulimit -u)",
        Errno::NOMEM | Errno::NOSPC => "lower `num_envs`, or raise the limit on memory (ulimit -v)",
        Errno::FBIG => "lower `num_envs`, or raise the limit on file size (ulimit -f)",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::explain;

    #[test]
    fn only_a_limit_gets_advice() {
        let message = |cause: Errno| explain("start a worker", cause.into()).message().to_owned();
        assert!(
            message(Errno::MFILE).ends_with("lower `workers`, or raise the limit on open files (ulimit -n)")
        );
        assert!(!message(Errno::NOENT).contains("ulimit"));
    }
}
