//! Envs that work elsewhere: on a thread, in a worker or on a shard. All waiting is here.

use std::ops::Range;
use std::task::{Poll, ready};
use std::time::{Duration, Instant};

use envyard_core::{Command, Error, ErrorKind, Orders, Outcome, Result, RowsMut, Spec, bail};
use smallvec::SmallVec;

use crate::call::{Call, Method, Reply};
use crate::deadline::{Deadline, WaitLimits};

/// Starting an interpreter and importing an env take this much on top of the timeout.
const STARTING: Duration = Duration::from_secs(5);

/// Carries one request at a time to some envs, and their answer back. Only `wait_any` waits.
pub trait Transport: Send {
    /// The spaces and agents, once the envs have started.
    fn spec(&self) -> &Spec;

    /// Sends a call. The answer to an earlier one may not have been read.
    fn send(&mut self, call: Call) -> Result<()>;

    /// Sends orders, of which some are not to hold.
    fn send_orders(&mut self, orders: &Orders) -> Result<()>;

    /// Whether the answer has come. An error means that the envs are lost.
    fn has_answered(&mut self) -> Result<bool>;

    /// Reads the answer to a call.
    fn reply(&mut self) -> Result<Reply>;

    /// Reads the answer to orders with these commands.
    fn outcome(&mut self, commands: &[Command], outcome: &mut Outcome) -> Result<()>;

    /// Writes the observations, while no request is out.
    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()>;

    /// The env that is at work, if that is known.
    fn running(&self) -> Option<usize>;

    /// A number that changes with each part of a request that has many.
    fn progress(&self) -> u64 {
        0
    }

    /// Adds what it knows to the failure of the env that is at work.
    fn explain(&self, error: Error) -> Error {
        error
    }

    /// Stands for this transport in [`Transport::wait_any`].
    fn token(&self) -> usize;

    /// Sleeps until one of these transports of the same pool may have answered, and returns true. Returns false
    /// after [`LONGEST_SLEEP`](crate::LONGEST_SLEEP), or on a signal.
    fn wait_any(&mut self, tokens: &[usize]) -> Result<bool>;

    /// Gives up envs that are stuck.
    fn kill(&mut self);
}

enum State {
    Idle,
    Busy(Deadline),
    Lost(Error),
}

/// The envs behind one transport, and the request that is out.
pub struct Remote {
    pub(crate) transport: Box<dyn Transport>,
    /// Their indices in the pool, as the user counts them.
    pub envs: Range<usize>,
    limits: WaitLimits,
    state: State,
    /// A call that waits for the answer to one that was abandoned.
    queued: Option<Call>,
    /// Whether the envs have been built, and not lost since.
    has_started: bool,
    is_repairing: bool,
}

impl Remote {
    /// Envs that have not started yet.
    pub fn new(transport: impl Transport + 'static, envs: Range<usize>, limits: WaitLimits) -> Self {
        let transport = Box::new(transport);
        Self {
            transport,
            envs,
            limits,
            state: State::Idle,
            queued: None,
            has_started: false,
            is_repairing: false,
        }
    }

    /// Envs that are built already.
    pub(crate) fn started(
        transport: impl Transport + 'static,
        envs: Range<usize>,
        limits: WaitLimits,
    ) -> Self {
        Self { has_started: true, ..Self::new(transport, envs, limits) }
    }

    fn lose(&mut self, error: Error) {
        self.transport.kill();
        (self.state, self.has_started) = (State::Lost(error), false);
    }

    /// Ready once no request is out, with the error if the envs are lost.
    fn poll(&mut self) -> Poll<Result<()>> {
        if let State::Busy(deadline) = &mut self.state {
            let (answered, running) = (self.transport.has_answered(), self.transport.running());
            let loss = match answered {
                Ok(true) => None,
                Ok(false) => match deadline.follow(self.transport.progress()).check(
                    Instant::now(),
                    running,
                    self.envs.start,
                ) {
                    None => return Poll::Pending,
                    timeout => timeout,
                },
                Err(loss) => Some(loss),
            };
            self.state = State::Idle;
            if let Some(loss) = loss {
                self.lose(match running {
                    Some(env) => self.transport.explain(loss.at_env(env)),
                    None => loss.at_env(0),
                });
            }
        }
        Poll::Ready(if let State::Lost(error) = &self.state { Err(error.clone()) } else { Ok(()) })
    }

    /// Sends the orders or, if it is `resumed`, looks for their outcome.
    pub(crate) fn advance(
        &mut self,
        orders: &Orders,
        outcome: &mut Outcome,
        resumed: bool,
    ) -> Poll<Result<()>> {
        if !resumed && orders.moving().next().is_none() {
            return Poll::Ready(Ok(()));
        }
        ready!(self.poll())?;
        if resumed {
            return Poll::Ready(self.transport.outcome(orders.commands, outcome));
        }
        self.transport.send_orders(orders)?;
        self.state = State::Busy(Deadline::new(self.limits.timeout));
        Poll::Pending
    }

    /// Makes a call or, given none, looks for the reply.
    pub fn call(&mut self, call: Option<Call>) -> Poll<Result<Reply>> {
        if call.is_some() && !self.has_started && matches!(self.state, State::Busy(_)) {
            self.lose(envyard_core::error!(InvalidState, "the envs were given up before they were built"));
        }
        let was_busy = matches!(self.state, State::Busy(_));
        self.queued = call.or(self.queued.take());
        let answered = ready!(self.poll());
        let mut call = match (self.queued.take(), answered) {
            (None, Ok(())) => {
                let reply = self.transport.reply();
                self.has_started |= reply.is_ok();
                return Poll::Ready(reply);
            }
            // They may have been lost since the failure, unnoticed.
            (None, Err(_)) if self.is_repairing => Call::new(0..self.envs.len(), Method::Start),
            (Some(call @ Call { method: Method::Repair(_) | Method::Close, .. }), Err(loss)) => {
                if was_busy && loss.kind() == ErrorKind::Timeout {
                    let stuck = loss.with_record(None).offset_env(self.envs.start);
                    log::warn!(
                        "the envs {:?} were given up without being closed, since one is stuck: {stuck}",
                        self.envs
                    );
                }
                call
            }
            (_, Err(loss)) => return Poll::Ready(Err(loss)),
            (Some(call), Ok(())) => call,
        };
        if !self.has_started && matches!(call.method, Method::Repair(_)) {
            call.method = Method::Start;
        }
        self.is_repairing = matches!(call.method, Method::Repair(_));
        let extra =
            if self.is_repairing || matches!(call.method, Method::Start) { STARTING } else { Duration::ZERO };
        self.transport.send(call)?;
        self.state = State::Busy(Deadline::new(self.limits.timeout.map(|it| it.saturating_add(extra))));
        Poll::Pending
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<()> {
        if let (false, State::Busy(deadline), Some(interrupt)) =
            (self.transport.wait_any(tokens)?, &self.state, &self.limits.interrupt)
            && interrupt(deadline.sent.elapsed())
        {
            bail!(Interrupted, "interrupted while waiting for the envs");
        }
        Ok(())
    }

    /// Starts all at once, and returns what each has said of its envs. If one fails, all are closed.
    pub fn start_all(remotes: &mut [Self]) -> Result<Vec<Reply>> {
        let mut replies: Vec<Option<Reply>> = remotes.iter().map(|_| None).collect();
        let started = serve_each(remotes, |at, remote, resumed| {
            let call = (!resumed).then(|| Call::new(0..remote.envs.len(), Method::Start));
            let reply = ready!(remote.call(call)).map_err(|error| match error.env_index() {
                Some(_) => error.offset_env(remote.envs.start).during(&Method::Start.name()),
                None => error,
            });
            Poll::Ready(reply.map(|reply| replies[at] = Some(reply)))
        });
        if started.is_err() {
            Self::close_all(remotes);
        }
        started.map(|()| replies.into_iter().flatten().collect())
    }

    /// Closes envs that no pool will hold.
    pub fn close_all(remotes: &mut [Self]) {
        let _ = serve_each(remotes, |_, remote, resumed| {
            remote.call((!resumed).then(|| Call::new(0..remote.envs.len(), Method::Close))).map(|_| Ok(()))
        });
    }
}

/// Whatever may have remote envs inside.
pub(crate) trait MayWait {
    fn remote(&mut self) -> Option<&mut Remote>;
}

impl MayWait for Remote {
    fn remote(&mut self) -> Option<&mut Remote> {
        Some(self)
    }
}

/// The serving loop. Calls `pass` until it is ready, and between calls sleeps until some item may have an answer.
pub(crate) fn serve<C: MayWait, T>(
    items: &mut [C],
    mut pass: impl FnMut(&mut [C]) -> Poll<Result<T>>,
) -> Result<T> {
    fn busy<C: MayWait>(items: &mut [C]) -> impl Iterator<Item = &mut Remote> {
        items.iter_mut().filter_map(C::remote).filter(|remote| matches!(remote.state, State::Busy(_)))
    }
    let error = loop {
        match pass(items) {
            Poll::Ready(Ok(value)) => return Ok(value),
            Poll::Ready(Err(error)) => break error,
            Poll::Pending => {}
        }
        let tokens: SmallVec<[usize; 16]> = busy(items).map(|remote| remote.transport.token()).collect();
        if let Some(Err(error)) = busy(items).next().map(|first| first.wait_any(&tokens)) {
            break error;
        }
    };
    for remote in busy(items) {
        if let State::Busy(deadline) = &mut remote.state {
            deadline.abandon(&error);
        }
    }
    Err(error)
}

/// Serves one item until `work`, which is told whether it resumes, is ready.
pub(crate) fn finish<C: MayWait, T>(
    item: &mut C,
    mut work: impl FnMut(&mut C, bool) -> Poll<Result<T>>,
) -> Result<T> {
    let mut resumed = false;
    serve(std::slice::from_mut(item), |only| work(&mut only[0], std::mem::replace(&mut resumed, true)))
}

/// Serves until `work` is ready for every item, or fails for one. It is told the item's place, and whether it resumes.
pub(crate) fn serve_each<C: MayWait>(
    items: &mut [C],
    mut work: impl FnMut(usize, &mut C, bool) -> Poll<Result<()>>,
) -> Result<()> {
    let (mut is_done, mut resumed) = (SmallVec::<[bool; 64]>::from_elem(false, items.len()), false);
    serve(items, |items| {
        for (at, (item, is_done)) in items.iter_mut().zip(&mut is_done).enumerate() {
            *is_done = *is_done || work(at, item, resumed)?.is_ready();
        }
        resumed = true;
        if is_done.contains(&false) { Poll::Pending } else { Poll::Ready(Ok(())) }
    })
}

#[cfg(test)]
mod tests;
