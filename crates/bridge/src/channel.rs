//! The messages to and from one worker, be it a process or the caller's own interpreter. Nothing here waits long.

use std::sync::Arc;
use std::time::{Duration, Instant};

use envyard_core::{Error, Result, error};
use envyard_pool::LONGEST_SLEEP;

use crate::interpreter::Interpreter;
use crate::memory::SharedMemory;
use crate::polling::Polling;
use crate::process::{Hangup, Process, wait_for_any};
use crate::system::{RawFile, raw_file};

/// How long a worker whose envs have closed gets to end by itself.
const EXITING: Duration = Duration::from_millis(1500);

/// Answers a request on the calling thread.
pub type Handler = Box<dyn FnMut(&[u8]) -> Result<Vec<u8>> + Send>;

/// Where Python envs run.
#[derive(Clone)]
pub enum Host {
    /// In child processes.
    Workers(Interpreter),
    /// In this process, if it is Python: the function makes a `Server` on the shared memory's descriptor or handle.
    Caller(Arc<dyn Fn(RawFile) -> Result<Handler> + Send + Sync>),
}

enum Peer {
    Process(Process),
    Caller(Handler),
}

/// The way to a worker.
pub struct Channel {
    peer: Peer,
    /// The worker writes to it between a request and its reply.
    pub memory: SharedMemory,
    pub reply: Vec<u8>,
    /// When the request that has no reply yet was sent.
    sent: Option<Instant>,
    /// When the worker said that its envs have closed.
    closed: Option<Instant>,
    last_look: Instant,
    polling: Polling,
}

impl Channel {
    /// Starts a worker, and does not wait for it.
    pub fn open(host: &Host, polling: Polling) -> Result<Self> {
        let memory = SharedMemory::new()?;
        let peer = match host {
            Host::Workers(interpreter) => Peer::Process(Process::spawn(interpreter, memory.file())?),
            Host::Caller(serve) => Peer::Caller(serve(raw_file(memory.file()))?),
        };
        Ok(Self {
            peer,
            memory,
            reply: Vec::new(),
            sent: None,
            closed: None,
            last_look: Instant::now(),
            polling,
        })
    }

    /// Sends a request. A worker that is gone shows in [`Channel::has_replied`].
    pub fn send(&mut self, request: &[u8]) -> Result<()> {
        match &mut self.peer {
            Peer::Caller(handle) => self.reply = handle(request)?,
            Peer::Process(process) => {
                process.send(request);
                self.sent = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// Tells a process to close its envs, reply and end. Returns false if the worker is no process.
    pub fn hang_up(&mut self) -> bool {
        let Peer::Process(process) = &mut self.peer else { return false };
        process.hang_up();
        self.sent = Some(Instant::now());
        true
    }

    /// Whether no reply is due any more. Fails if the worker has died.
    pub fn has_replied(&mut self) -> Result<bool> {
        let Peer::Process(process) = &mut self.peer else { return Ok(true) };
        let Some(sent) = self.sent else {
            return if process.has_ended() { Err(exit_error(process, false)) } else { Ok(true) };
        };
        if let Some(closed) = self.closed {
            return Ok(process.has_ended() || closed.elapsed() >= EXITING);
        }
        // A child of the env may hold the socket open after the worker has died.
        let now = Instant::now();
        let looks = now - self.last_look >= LONGEST_SLEEP;
        let has_ended = looks && process.has_ended();
        self.last_look = if looks { now } else { self.last_look };
        match process.receive(&mut self.reply) {
            Ok(true) if self.reply.first() == Some(&b'Z') => {
                self.reply.remove(0);
                self.closed = Some(now);
                Ok(false)
            }
            Ok(true) => {
                self.polling.note(now - sent, process.pid());
                self.sent = None;
                Ok(true)
            }
            Ok(false) if !has_ended => Ok(false),
            Ok(false) | Err(Hangup) => Err(exit_error(process, self.memory.running().is_some())),
        }
    }

    /// Stands for this channel in [`Channel::wait_any`], unless no reply is due.
    pub fn token(&self) -> Option<usize> {
        let Peer::Process(process) = &self.peer else { return None };
        self.sent.map(|_| process.token())
    }

    /// Polls or sleeps until one of these channels may have a reply. Returns false if none has.
    pub fn wait_any(&self, tokens: &[usize]) -> bool {
        match (self.sent, self.closed) {
            // Its socket will be at its end, and always ready.
            (_, Some(_)) => std::thread::sleep(Duration::from_millis(1)),
            (Some(sent), _) if self.polling.pays(sent) => std::thread::yield_now(),
            _ => return wait_for_any(tokens, LONGEST_SLEEP),
        }
        true
    }
}

/// Says how a worker died.
fn exit_error(process: &mut Process, was_running: bool) -> Error {
    // The socket closes a moment before the exit code is there.
    let since = Instant::now();
    while !process.has_ended() && since.elapsed() < Duration::from_millis(500) {
        std::thread::sleep(Duration::from_micros(200));
    }
    let when = if was_running { "" } else { " while none of its envs was running" };
    error!(EnvFailure, "its worker {}{when}", process.end())
}
