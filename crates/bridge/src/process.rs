//! A worker process and the socket to it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::process::ExitStatus;
use std::time::Duration;

use envyard_core::Result;

use crate::interpreter::Interpreter;
use crate::system::{Group, Socket, crash_in, explain, number_of, wait_for_sockets};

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
    "system", "failure", "codec", "spaces", "access", "hosted", "atari", "parallel", "aec", "pickling", "inspection",
    "usage", "exclusive", "generators", "imports", "caller", "script", "sharing", "registries", "settings", "logs",
    "context", "making", "randomness", "replay", "timing", "server", "local", "serving", "crash"
);

/// A worker, and all that it starts.
pub struct Process {
    group: Group,
    status: Option<io::Result<ExitStatus>>,
    socket: Socket,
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
        let (context, context_service) =
            interpreter.context_server.as_ref().map(|serve| serve()).transpose()?.unzip();
        let texts = [BOOT].into_iter().chain(WORKER_MODULES.iter().copied()).map(str::as_bytes);
        let paths = interpreter.sys_path.iter().map(|path| path.as_encoded_bytes());
        let program = texts.chain(paths).collect::<Vec<_>>().join(&0);
        // With a buffer of one byte nothing is read ahead, and the first request stays in the socket.
        let code = format!(
            "import os; p = s.makefile('rb', 1).read({size}).split(b'\\0'); envyard = {{}}; exec(p[0], envyard); \
             envyard['main'](s, given, [os.fsdecode(it) for it in p[{end}:]], [it.decode() for it in p[1:{end}]])",
            size = program.len(),
            end = 1 + WORKER_MODULES.len(),
        );
        let mut python = interpreter.command();
        python.args(["-u", "-c"]);
        let (group, socket) = Group::spawn(python, &code, memory, context)
            .map_err(|cause| explain(&format!("start a worker, {}", interpreter.path.display()), cause))?;
        let (inbox, outbox) = (vec![0; 1 << 12], program);
        let mut process =
            Self { group, status: None, socket, context_service, inbox, filled: 0, outbox, sent: 0 };
        process.socket.set_nonblocking(true)?;
        process.flush();
        Ok(process)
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
    pub fn pid(&self) -> u32 {
        self.group.id()
    }

    /// Tells the worker that no more requests will come.
    pub fn hang_up(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Stands for the socket in [`wait_for_any`]. Its lowest bit says whether there is more to send.
    pub fn token(&self) -> usize {
        number_of(&self.socket) << 1 | usize::from(self.is_sending())
    }

    /// Whether the worker has ended.
    pub fn has_ended(&mut self) -> bool {
        self.status.is_some() || self.group.has_ended()
    }

    /// Ends the worker and all that it started, and says how it ended.
    pub fn end(&mut self) -> String {
        let status = self.status.get_or_insert_with(|| self.group.kill());
        self.context_service = None;
        let Ok(status) = status else { return "ended".into() };
        crash_in(*status).unwrap_or_else(|| format!("exited with code {}", status.code().unwrap_or_default()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// Waits until one of these workers' sockets is ready. Returns false after `limit`, or on a signal.
pub fn wait_for_any(tokens: &[usize], limit: Duration) -> bool {
    wait_for_sockets(tokens.iter().map(|token| (token >> 1, token & 1 == 1)), limit)
}
