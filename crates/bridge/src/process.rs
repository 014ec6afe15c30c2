//! A worker process and the socket to it.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus};
use std::time::Duration;

use envyard_core::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::interpreter::Interpreter;
use crate::lifeline::Lifeline;
use crate::os_limits::explain;

/// The source that installs [`WORKER_MODULES`].
pub const BOOT: &str = include_str!("../envyard_worker/boot.py");

macro_rules! modules {
    ($($name:literal),+) => {
        &["envyard_worker", include_str!("../envyard_worker/__init__.py"),
            $(concat!("envyard_worker.", $name), include_str!(concat!("../envyard_worker/", $name, ".py"))),+]
    };
}

/// The worker's modules, as names and texts in turn, each after those that it imports.
#[rustfmt::skip]
pub const WORKER_MODULES: &[&str] = modules!(
    "failure", "codec", "spaces", "access", "hosted", "atari", "parallel", "aec", "pickling", "inspection", "usage",
    "exclusive", "generators", "imports", "caller", "script", "sharing", "registries", "settings", "logs", "context",
    "making", "randomness", "replay", "timing", "server", "local", "serving", "crash"
);

/// A child that leads its own process group, so that a terminal's Ctrl-C spares it and we can end what it starts.
pub struct Process {
    child: Child,
    status: Option<io::Result<ExitStatus>>,
    socket: UnixStream,
    _lifeline: Lifeline,
    /// Stops serving the caller's context when it is dropped.
    context_service: Option<Box<dyn Send>>,
    /// Bytes that have come, of which `filled` are valid.
    inbox: Vec<u8>,
    filled: usize,
    /// Bytes that the socket has had no room for, of which `sent` are gone.
    outbox: Vec<u8>,
    sent: usize,
}

/// The other end of the socket has closed.
pub struct Hangup;

impl Process {
    /// Starts a worker, and does not wait for it.
    pub fn spawn(interpreter: &Interpreter, memory: &File) -> Result<Self> {
        let failed = |cause| explain(&format!("start a worker, {}", interpreter.path.display()), cause);
        let (socket, theirs) = UnixStream::pair().map_err(failed)?;
        let (lifeline, their_lifeline) = Lifeline::new().map_err(failed)?;
        let (context, context_service) =
            interpreter.context_server.as_ref().map(|serve| serve()).transpose()?.unzip();
        let texts = [BOOT].into_iter().chain(WORKER_MODULES.iter().copied()).map(str::as_bytes);
        let program =
            texts.chain(interpreter.sys_path.iter().map(|path| path.as_bytes())).collect::<Vec<_>>().join(&0);
        // The working folder is left to `sys_path`, so that a user's `select.py` cannot stop the start.
        let starter = format!(
            "import sys; sys.path = [p for p in sys.path if p]; import os, socket; s = socket.socket(fileno=0); \
             p = s.recv({size}, socket.MSG_WAITALL).split(b'\\0'); envyard = {{}}; exec(p[0], envyard); \
             envyard['main'](s, [os.fsdecode(it) for it in p[{end}:]], [it.decode() for it in p[1:{end}]])",
            size = program.len(),
            end = 1 + WORKER_MODULES.len(),
        );
        let mut command = interpreter.command();
        command.args(["-u", "-c", &starter]).stdin(OwnedFd::from(theirs)).process_group(0);
        let child = command.spawn().map_err(failed)?;
        drop(command);
        let (inbox, outbox) = (vec![0; 1 << 12], Vec::new());
        let mut process = Self {
            child,
            status: None,
            socket,
            _lifeline: lifeline,
            context_service,
            inbox,
            filled: 0,
            outbox,
            sent: 0,
        };
        let descriptors =
            [memory.as_fd(), their_lifeline.as_fd()].into_iter().chain(context.as_ref().map(AsFd::as_fd));
        // A program that is no Python may be gone already, and then the first wait says so.
        let _ = process.send_program(&program, &descriptors.collect::<Vec<_>>());
        process.socket.set_nonblocking(true)?;
        Ok(process)
    }

    fn send_program(&mut self, program: &[u8], descriptors: &[BorrowedFd]) -> io::Result<()> {
        self.socket.write_all(program)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(descriptors));
        sendmsg(&self.socket, &[IoSlice::new(b"!")], &mut control, SendFlags::empty())?;
        Ok(())
    }

    /// Sends a message, or as much as there is room for. [`Process::receive`] sends the rest.
    pub fn send(&mut self, message: &[u8]) {
        self.outbox.extend((message.len() as u64).to_ne_bytes());
        self.outbox.extend(message);
        self.flush();
    }

    fn flush(&mut self) {
        while self.is_sending() {
            match self.socket.write(&self.outbox[self.sent..]) {
                Ok(count) => self.sent += count,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return;
                }
                // The worker is gone, which reading will show.
                Err(_) => break,
            }
        }
        self.outbox.clear();
        self.sent = 0;
    }

    /// Whether part of a message is still to be sent.
    fn is_sending(&self) -> bool {
        self.sent < self.outbox.len()
    }

    /// Moves the next message into `message` if all of it has come. Never waits.
    pub fn receive(&mut self, message: &mut Vec<u8>) -> Result<bool, Hangup> {
        self.flush();
        loop {
            let length =
                self.inbox[..self.filled].first_chunk().map(|&bytes| u64::from_ne_bytes(bytes) as usize);
            if let Some(end) = length.map(|length| length.saturating_add(8)).filter(|&end| end <= self.filled)
            {
                self.inbox[8..end].clone_into(message);
                self.inbox.copy_within(end..self.filled, 0);
                self.filled -= end;
                return Ok(true);
            }
            if self.filled == self.inbox.len() {
                self.inbox.resize(2 * self.filled, 0);
            }
            match self.socket.read(&mut self.inbox[self.filled..]) {
                Ok(count @ 1..) => self.filled += count,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return Ok(false);
                }
                _ => return Err(Hangup),
            }
        }
    }

    /// The worker's id.
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Tells the worker that no more requests will come.
    pub fn hang_up(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Stands for the socket in [`wait_for_sockets`]. Its lowest bit says whether there is more to send.
    pub fn token(&self) -> usize {
        (self.socket.as_raw_fd() as usize) << 1 | usize::from(self.is_sending())
    }

    /// Whether the worker has ended. It is not reaped, so its group's id cannot pass to a stranger.
    pub fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.status.is_some() || !matches!(waitid(WaitId::Pid(self.pid()), options), Ok(None))
    }

    /// Ends the worker and all that it started, and says how it ended.
    pub fn end(&mut self) -> String {
        let status = self.status.get_or_insert_with(|| {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            // In case the env has moved the worker to another group.
            let _ = self.child.kill();
            self.child.wait()
        });
        self.context_service = None;
        match status {
            Ok(status) if status.signal().is_some() => {
                format!("was killed by {}", status.to_string().replace(':', ""))
            }
            Ok(status) => format!("exited with code {}", status.code().unwrap_or_default()),
            Err(_) => "ended".into(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// Waits until one of these workers' sockets is ready. Returns false after `limit`, or on a signal.
pub fn wait_for_sockets(tokens: &[usize], limit: Duration) -> bool {
    let watch = |&token: &usize| {
        let flags = if token & 1 == 1 { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
        // SAFETY: a token is the socket of a process that the caller holds. `poll` only looks at it.
        PollFd::from_borrowed_fd(unsafe { BorrowedFd::borrow_raw((token >> 1) as i32) }, flags)
    };
    let mut watched: Vec<_> = tokens.iter().map(watch).collect();
    poll(&mut watched, Timespec::try_from(limit).ok().as_ref()).is_ok_and(|ready| ready > 0)
}
