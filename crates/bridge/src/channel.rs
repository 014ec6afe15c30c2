//! One request at a time to one worker, with a wait that ends whatever the worker does.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use envyard_core::{Error, ErrorKind, Patience, Remote, Result, Value, Wait, bail, error};

use crate::codec::{Decoder, encode, garbled};
use crate::memory::SharedMemory;
use crate::polling::Polling;
use crate::process::{Hangup, Interpreter, Process, wait_readable};

/// How long workers get to close their envs and exit.
const CLOSING: Duration = Duration::from_millis(1500);
/// Starting an interpreter and importing an env take this much on top of the timeout.
const STARTING: Duration = Duration::from_secs(5);

/// Answers a request on the calling thread.
pub type Handler = Box<dyn FnMut(&[u8]) -> Result<Vec<u8>> + Send>;

/// Where Python envs run.
#[derive(Clone)]
pub enum Host {
    /// In child processes.
    Workers(Interpreter),
    /// In this process, if it is Python: the function makes a `Server` on the shared memory's descriptor.
    Caller(Arc<dyn Fn(RawFd) -> Result<Handler> + Send + Sync>),
}

enum Link {
    Process(Process),
    Caller(Handler),
}

/// The line to a worker.
pub struct Channel {
    link: Link,
    memory: SharedMemory,
    patience: Patience,
    /// For the log, which counts envs as the user does.
    first_env: usize,
    /// The clock of a request that has no answer yet.
    wait: Option<Wait>,
    /// While envs are built, the one whose clock is running: each gets the whole timeout.
    building: Option<usize>,
    last_look: Instant,
    polling: Polling,
    reply: Vec<u8>,
    /// Why the worker is gone.
    lost: Option<Error>,
    closing_since: Option<Instant>,
}

impl Channel {
    /// Starts a worker, and does not wait for it.
    pub fn open(host: &Host, patience: &Patience, first_env: usize) -> Result<Self> {
        let memory = SharedMemory::new()?;
        let link = match host {
            Host::Workers(interpreter) => Link::Process(Process::spawn(interpreter, memory.file())?),
            Host::Caller(serve) => Link::Caller(serve(memory.file().as_raw_fd())?),
        };
        let (patience, last_look, reply) = (patience.clone(), Instant::now(), Vec::new());
        Ok(Self {
            link,
            memory,
            patience,
            first_env,
            wait: None,
            building: None,
            last_look,
            polling: Polling::default(),
            reply,
            lost: None,
            closing_since: None,
        })
    }

    /// Whether the worker is a process of its own.
    pub fn is_remote(&self) -> bool {
        matches!(self.link, Link::Process(_))
    }

    /// Says which of the pool's workers this is, so that it can have a core of its own where that helps.
    pub fn set_place(&mut self, worker: usize, workers: usize) {
        self.polling = Polling::new(worker, workers);
    }

    /// Whether every request has been answered.
    pub fn is_idle(&self) -> bool {
        self.wait.is_none()
    }

    /// Whether a request was too long for the socket, and is still going out.
    pub fn is_sending(&self) -> bool {
        matches!(&self.link, Link::Process(process) if process.is_sending())
    }

    /// The shared memory, unless the worker may be writing to it.
    pub fn memory(&mut self) -> Result<&mut SharedMemory> {
        if self.wait.is_some() {
            bail!(InvalidState, "the worker has not answered an earlier call");
        }
        Ok(&mut self.memory)
    }

    /// Sends a request. A worker that is gone shows in the reply.
    pub fn send(&mut self, request: &[u8]) -> Result<()> {
        self.memory()?;
        match &mut self.link {
            Link::Caller(handle) => self.reply = handle(request)?,
            Link::Process(_) if self.lost.is_some() => {}
            Link::Process(process) => {
                process.send(request);
                (self.wait, self.building) = (Some(self.patience.wait()), None);
            }
        }
        Ok(())
    }

    /// Asks for a method of the worker's `Server`, about one env.
    pub fn send_call(
        &mut self,
        method: &str,
        env: usize,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        let mut request = vec![b'C'];
        encode(
            &Value::Tuple([method.into(), (env as i64).into()].into_iter().chain(arguments).collect()),
            &mut request,
        );
        self.send(&request)?;
        if matches!(method, "build" | "rebuild") {
            (self.wait, self.building) = (self.wait.map(|wait| wait.extended(STARTING)), Some(env));
        }
        Ok(())
    }

    /// Waits for the reply. The memory comes with it, since the two are read together.
    pub fn reply(&mut self) -> Result<(Decoder<'_>, &mut SharedMemory)> {
        while !self.is_ready() {
            self.wait_any(&[self.token()])?;
        }
        self.lost.clone().map_or(Ok(()), Err)?;
        Ok((Decoder(&self.reply), &mut self.memory))
    }

    /// Waits for what a call returns.
    pub fn returned(&mut self) -> Result<Value> {
        read_returned(self.reply()?.0)
    }

    /// Calls a method of the worker's `Server`.
    pub fn call(
        &mut self,
        method: &str,
        env: usize,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        self.send_call(method, env, arguments)?;
        self.returned()
    }

    /// Gives an unanswered request a moment to finish. Returns whether the worker is alive and idle.
    pub fn settle(&mut self) -> Result<bool> {
        const GRACE: Duration = Duration::from_millis(500);
        let since = Instant::now();
        while !self.is_ready() && since.elapsed() < GRACE {
            self.wait_any(&[self.token()])?;
        }
        let has_ended = matches!(&self.link, Link::Process(process) if process.has_ended());
        Ok(self.wait.is_none() && self.lost.is_none() && !has_ended)
    }

    /// Kills the worker, so that what its envs hold is free for those that replace them.
    pub fn abandon(&mut self) {
        if let Link::Process(process) = &mut self.link {
            let ending = process.end();
            self.lost.get_or_insert_with(|| error!(EnvFailure, "its worker {ending}").at_env(0));
            self.wait = None;
        }
    }

    /// Tells the worker to close its envs and exit.
    pub fn start_closing(&mut self) {
        if let Link::Process(process) = &mut self.link {
            process.hang_up();
        }
        self.closing_since.get_or_insert_with(Instant::now);
    }

    /// Closes the envs and ends the worker, by force if need be.
    pub fn close(&mut self) -> Result<()> {
        self.start_closing();
        let Link::Process(process) = &mut self.link else { return self.call("close", 0, []).map(drop) };
        let (mut result, mut open) = (None, true);
        while !process.has_ended() && self.closing_since.is_some_and(|since| since.elapsed() < CLOSING) {
            match open {
                true => drop(wait_readable(&[process.token()], Duration::from_millis(2))),
                false => std::thread::sleep(Duration::from_millis(1)),
            }
            open = open && Self::drain(process, &mut self.reply, &mut result);
        }
        Self::drain(process, &mut self.reply, &mut result);
        let (was_stuck, ending) = (!process.has_ended(), process.end());
        let env = self.memory.running();
        let was_well = self.lost.replace(error!(InvalidState, "the worker is closed")).is_none();
        match (result, env) {
            (Some(result), _) => return result,
            (None, Some(env)) if was_well && was_stuck && self.wait.is_none() => {
                log::warn!(
                    "env {} did not finish within {CLOSING:?} of closing, and was killed",
                    self.first_env + env
                );
            }
            (None, Some(env)) if was_well && self.wait.is_none() => {
                return Err(error!(EnvFailure, "its worker {ending}").at_env(env));
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// Reads what has come, keeping the result of closing. Returns whether the socket is still open.
    fn drain(process: &mut Process, reply: &mut Vec<u8>, result: &mut Option<Result<()>>) -> bool {
        loop {
            match (process.receive(reply), reply.strip_prefix(b"Z")) {
                (Ok(true), Some(closed)) => *result = Some(read_returned(Decoder(closed)).map(drop)),
                (Ok(true), None) => {}
                (more, _) => return more.is_ok(),
            }
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // Envs that were built before another failed get an orderly close too, unless one is stuck.
        if self.closing_since.is_none() && self.wait.is_none() {
            let _ = self.close();
        }
    }
}

impl Remote for Channel {
    fn is_ready(&mut self) -> bool {
        let (Link::Process(process), Some(wait)) = (&mut self.link, &mut self.wait) else { return true };
        // A child of the env may hold the socket open after the worker has died.
        let looks = self.last_look.elapsed() >= Patience::SLICE;
        let has_ended = looks && process.has_ended();
        let received = process.receive(&mut self.reply);
        let running = self.memory.running();
        if looks {
            self.last_look = Instant::now();
        }
        if self.building.is_some() && running > self.building {
            (*wait, self.building) = (self.patience.wait().extended(STARTING), running);
        }
        let loss = match received {
            Ok(true) => None,
            Ok(false) if !has_ended => match wait.overdue(self.first_env + running.unwrap_or(0)) {
                None => return false,
                Some(timeout) => Some((timeout, process.end()).0),
            },
            Ok(false) | Err(Hangup) => Some(obituary(process, running.is_some())),
        };
        if loss.is_none() {
            self.polling.note(wait.elapsed(), process.pid());
        }
        (self.wait, self.lost) = (None, loss.map(|error| error.at_env(running.unwrap_or(0))));
        true
    }

    fn token(&self) -> usize {
        match &self.link {
            Link::Process(process) => process.token(),
            Link::Caller(_) => 0,
        }
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<()> {
        if self.wait.is_some_and(|wait| self.polling.pays(wait.elapsed())) {
            std::thread::yield_now();
            return Ok(());
        }
        match wait_readable(
            tokens,
            if self.is_sending() { Duration::from_micros(100) } else { Patience::SLICE },
        ) {
            true => Ok(()),
            false => self.patience.check_interrupt(),
        }
    }
}

/// Says how a worker died.
fn obituary(process: &mut Process, was_running: bool) -> Error {
    // The socket closes a moment before the exit code is there.
    let since = Instant::now();
    while !process.has_ended() && since.elapsed() < Duration::from_millis(500) {
        std::thread::sleep(Duration::from_micros(200));
    }
    let when = if was_running { "" } else { " while none of its envs was running" };
    error!(EnvFailure, "its worker {}{when}", process.end())
}

fn read_returned(mut reply: Decoder) -> Result<Value> {
    match reply.byte()? {
        b'V' => reply.value(),
        b'E' => Err(read_error(&mut reply)?),
        b'X' => bail!(
            UnknownEnv,
            "the worker needs NumPy and the env's library: {}",
            String::from_utf8_lossy(reply.0)
        ),
        _ => Err(garbled()),
    }
}

/// Reads what follows the tag `E`: the env, the kind, the message and the traceback.
pub fn read_error(reply: &mut Decoder) -> Result<Error> {
    use ErrorKind::*;
    let described = reply.value()?;
    let [env, kind, message, traceback] = described.as_items()? else { return Err(garbled()) };
    let kinds = [
        InvalidArgument,
        UnknownArgument,
        MalformedResult,
        UnknownEnv,
        MissingAttribute,
        Snapshot,
        WrongType,
    ];
    let kind = kinds.into_iter().find(|known| *kind == *format!("{known:?}")).unwrap_or(EnvFailure);
    let error = Error::new(kind, message.as_str()?).at_env(env.as_int()?.max(0) as usize);
    Ok(match traceback.as_str()? {
        "" => error,
        traceback => error.with_traceback(traceback),
    })
}
