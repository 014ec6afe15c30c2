//! Runs a chunk on another thread, so that the caller can stop waiting for it.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use envyard_core::{Command, ObservationCache, Orders, Outcome, Progress, Result, RowsMut, Spec, error};

use crate::call::{Call, Method, Reply};
use crate::chunk::Chunk;
use crate::deadline::LONGEST_SLEEP;
use crate::owned_orders::OwnedOrders;
use crate::remote::Transport;
use crate::thread_pool::{spawn, stay_awake_until};

/// Builds the same chunk each time.
pub(crate) type ChunkFactory = Arc<dyn Fn() -> Result<Chunk> + Send + Sync>;

/// A chunk with its own copy of all that it reads and writes, so that it can be abandoned.
struct Job {
    token: usize,
    build: ChunkFactory,
    /// `None` until it has been built.
    chunk: Option<Chunk>,
    /// Without a call, the orders are to be carried out.
    call: Option<Call>,
    orders: OwnedOrders,
    outcome: Outcome,
    observations: ObservationCache,
    reply: Result<Reply>,
}

impl Job {
    fn run(&mut self) -> Result<Reply> {
        let Self { chunk, outcome, observations, .. } = self;
        let (call, chunk) = match (self.call.take(), chunk) {
            (Some(Call { method: Method::Start, envs, .. }), chunk) => {
                *chunk = Some((self.build)()?);
                return Ok(Reply { rebuilt: envs.collect(), ..Reply::default() });
            }
            (_, None) => return Ok(Reply::default()),
            (call, Some(chunk)) => (call, chunk),
        };
        if let Some(call) = call {
            if let Method::Load { is_reset } = call.method {
                observations.is_stale[call.envs.clone()].fill(is_reset);
            }
            let reply = chunk.call_now(call)?;
            reply.rebuilt.iter().for_each(|&env| observations.is_stale[env] = false);
            return Ok(reply);
        }
        outcome.clear();
        observations.invalidate(&self.orders.commands);
        chunk.advance_now(&self.orders.borrow(), outcome)?;
        let observed = observations.refresh(|which, out| chunk.observe(which, out));
        observed.map(|_| Reply::default()).inspect_err(|_| outcome.moved = vec![true; chunk.rows.len()])
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Threads that run jobs in the order in which they were sent. They end when this is dropped.
pub(crate) struct BackgroundThreads {
    outbox: Sender<Box<Job>>,
    inbox: Arc<Mutex<Receiver<Box<Job>>>>,
    #[expect(clippy::vec_box, reason = "jobs are large, and move between threads on every step")]
    finished: Arc<(Mutex<Vec<Box<Job>>>, Condvar)>,
    tokens: Mutex<usize>,
}

impl BackgroundThreads {
    pub fn new(count: usize) -> Result<Arc<Self>> {
        let (outbox, inbox) = channel();
        let threads =
            Self { outbox, inbox: Arc::new(inbox.into()), finished: Arc::default(), tokens: 0.into() };
        (0..count).try_for_each(|_| threads.add_thread())?;
        Ok(Arc::new(threads))
    }

    fn add_thread(&self) -> Result<()> {
        let (inbox, finished) = (self.inbox.clone(), self.finished.clone());
        let next = move || {
            let (inbox, mut found) = (lock(&inbox), None);
            stay_awake_until(|| {
                found = inbox.try_recv().ok();
                found.is_some()
            });
            found.or_else(|| inbox.recv().ok())
        };
        let work = move || {
            while let Some(mut job) = next() {
                job.reply = job.run();
                lock(&finished.0).push(job);
                finished.1.notify_all();
            }
        };
        spawn("envyard-background".into(), work).map(drop)
    }

    /// The way to a chunk of this many envs that `build` will make.
    pub fn transport(
        self: &Arc<Self>,
        build: ChunkFactory,
        spec: Spec,
        num_envs: usize,
    ) -> impl Transport + use<> {
        let (threads, is_stuck) = (self.clone(), false);
        OnThread { job: None, token: 0, is_stuck, build, spec, num_envs, progress: None, threads }
    }
}

struct OnThread {
    /// `None` while a thread has it.
    job: Option<Box<Job>>,
    token: usize,
    is_stuck: bool,
    build: ChunkFactory,
    spec: Spec,
    num_envs: usize,
    progress: Option<Arc<Progress>>,
    threads: Arc<BackgroundThreads>,
}

impl OnThread {
    fn job(&mut self) -> Result<&mut Job> {
        self.job
            .as_deref_mut()
            .ok_or_else(|| error!(InvalidState, "the envs have not returned from their last call"))
    }

    fn new_job(&mut self) -> Result<()> {
        // A thread cannot be stopped. A stuck one keeps its job, and another takes its place.
        if self.is_stuck {
            self.threads.add_thread()?;
        }
        let mut tokens = lock(&self.threads.tokens);
        (*tokens, self.token, self.is_stuck, self.progress) = (*tokens + 1, *tokens, false, None);
        self.job = Some(Box::new(Job {
            token: self.token,
            build: self.build.clone(),
            chunk: None,
            call: None,
            orders: OwnedOrders::new(&self.spec, self.num_envs),
            outcome: Outcome::new(&self.spec, self.num_envs),
            observations: ObservationCache::new(&self.spec.observation, self.num_envs),
            reply: Ok(Reply::default()),
        }));
        Ok(())
    }

    fn start(&mut self, call: Option<Call>) -> Result<()> {
        self.job()?.call = call;
        // The threads own the receiver, so this cannot fail.
        self.job.take().into_iter().for_each(|job| drop(self.threads.outbox.send(job)));
        Ok(())
    }
}

impl Transport for OnThread {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn send(&mut self, call: Call) -> Result<()> {
        if self.job.is_none() || matches!(call.method, Method::Start) {
            self.new_job()?;
        }
        self.start(Some(call))
    }

    fn send_orders(&mut self, orders: &Orders) -> Result<()> {
        self.job()?.orders.copy_from(orders);
        self.start(None)
    }

    fn has_answered(&mut self) -> Result<bool> {
        let mut finished = lock(&self.threads.finished.0);
        self.job = finished.iter().position(|job| job.token == self.token).map(|at| finished.swap_remove(at));
        Ok(self.job.is_some())
    }

    fn reply(&mut self) -> Result<Reply> {
        let (chunk, spec) = (self.job.as_ref().and_then(|job| job.chunk.as_ref()), &self.spec);
        self.progress = chunk.and_then(Chunk::progress);
        chunk.map_or(Ok(()), |chunk| spec.expect_same(chunk.spec()).map_err(|error| error.at_env(0)))?;
        std::mem::replace(&mut self.job()?.reply, Ok(Reply::default()))
    }

    fn outcome(&mut self, commands: &[Command], outcome: &mut Outcome) -> Result<()> {
        let job = self.job()?;
        outcome.copy_from(0, &job.outcome, commands);
        outcome.moved = std::mem::take(&mut job.outcome.moved);
        job.reply.as_ref().map(drop).map_err(Clone::clone)
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let Job { chunk, observations, .. } = self.job()?;
        let observe = |which: Option<&[bool]>, out: &mut RowsMut| {
            chunk.iter_mut().try_for_each(|it| it.observe(which, out))
        };
        observations.refresh(observe).map(|rows| out.copy_from(rows, which))
    }

    fn running(&self) -> Option<usize> {
        self.progress.as_ref().map(|progress| progress.env())
    }

    fn token(&self) -> usize {
        self.token
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<bool> {
        let (finished, arrived) = &*self.threads.finished;
        let none = |jobs: &mut Vec<Box<Job>>| !jobs.iter().any(|job| tokens.contains(&job.token));
        Ok(!arrived.wait_timeout_while(lock(finished), LONGEST_SLEEP, none).is_ok_and(|it| it.1.timed_out()))
    }

    fn kill(&mut self) {
        self.is_stuck = true;
    }
}
