//! Takes every chunk through a request: on the caller's thread, on the thread pool, or as remote work.

use std::ops::Range;
use std::task::{Poll, ready};
use std::time::{Duration, Instant};

use envyard_core::Result;
use smallvec::SmallVec;

use crate::call::{Call, Reply};
use crate::chunk::Chunk;
use crate::remote::serve_each;
use crate::thread_pool::{STAY_AWAKE, ThreadPool};

/// Work below this is done sooner than it is shared with threads that are awake.
pub const WORTH_SHARING: Duration = Duration::from_micros(3);
/// Work below this is done before a sleeping thread would join.
const WORTH_WAKING: Duration = Duration::from_micros(60);

/// Decides where chunks run. Results never depend on it.
pub(crate) struct Scheduler {
    /// `None` if the chunks are remote.
    threads: Option<ThreadPool>,
    /// What a step of all chunks takes on one thread: a guess at first, then measured.
    pub cost: Duration,
    /// What the latest request would have taken on one thread.
    measured: Option<Duration>,
    last_finished: Instant,
}

impl Scheduler {
    pub fn new(threads: Option<ThreadPool>, cost: Duration) -> Self {
        Self { threads, cost, measured: None, last_finished: Instant::now() }
    }

    /// Whether anything runs off the caller's thread.
    pub fn is_concurrent(&self) -> bool {
        self.threads.as_ref().is_none_or(ThreadPool::has_helpers)
    }

    /// [`Scheduler::run`] for a step, from which it learns what steps cost.
    #[inline]
    pub fn step<C: AsMut<Chunk> + Send, W: Send>(
        &mut self,
        chunks: &mut [C],
        share_of: impl FnMut(Range<usize>) -> W,
        work: impl Fn(&mut C, &mut W, bool) -> Poll<Result<()>> + Sync,
    ) -> Result<()> {
        let result = self.run(chunks, share_of, work);
        self.cost = self.measured.take().map_or(self.cost, |cost| (self.cost * 3 + cost) / 4);
        result
    }

    /// Does `work`, which must not panic, on each chunk and its share of the request, until it is ready.
    /// The last argument of `work` says whether it resumes.
    #[inline]
    pub fn run<C: AsMut<Chunk> + Send, W: Send>(
        &mut self,
        chunks: &mut [C],
        mut share_of: impl FnMut(Range<usize>) -> W,
        work: impl Fn(&mut C, &mut W, bool) -> Poll<Result<()>> + Sync,
    ) -> Result<()> {
        let mut share_of = |chunk: &mut C| share_of(chunk.as_mut().rows.clone());
        if self.threads.is_none() {
            let mut shares: SmallVec<[W; 16]> = chunks.iter_mut().map(share_of).collect();
            return serve_each(chunks, |at, chunk, resumed| work(chunk, &mut shares[at], resumed));
        }
        let finish = |chunk: &mut C, share: &mut W| match work(chunk, share, false) {
            Poll::Ready(result) => result,
            Poll::Pending => {
                Err(envyard_core::error!(InvalidState, "a chunk in this process cannot be waited for"))
            }
        };
        if let [only] = chunks {
            let mut share = share_of(only);
            return finish(only, &mut share);
        }
        let mut tasks: SmallVec<[_; 16]> = chunks.iter_mut().map(|it| (share_of(it), it, Ok(()))).collect();
        self.measured = self.for_each(&mut tasks, |task| task.2 = finish(task.1, &mut task.0));
        tasks.into_iter().try_for_each(|task| task.2)
    }

    /// Runs one task for each chunk, each on the thread that usually has that chunk in its cache. Returns how long
    /// all would take on one thread.
    #[inline]
    pub fn for_each<T: Send>(&mut self, tasks: &mut [T], run: impl Fn(&mut T) + Sync) -> Option<Duration> {
        let started = Instant::now();
        let cost = match self.threads.as_mut().filter(|it| it.has_helpers() && self.cost >= WORTH_SHARING) {
            Some(threads) => {
                let wake = self.cost >= WORTH_WAKING || started - self.last_finished < STAY_AWAKE / 2;
                threads.for_each(tasks, wake, run)
            }
            None => {
                tasks.iter_mut().for_each(run);
                Some(started.elapsed())
            }
        };
        self.last_finished = Instant::now();
        cost
    }

    /// Gives each chunk its part of a call, and joins the replies.
    pub fn call<C: AsMut<Chunk> + Send>(&mut self, chunks: &mut [C], mut call: Call) -> Result<Reply> {
        let mut joined = Reply::default();
        let at_once = if call.method.stops_at_refusal() { 1 } else { chunks.len().max(1) };
        chunks
            .chunks_mut(at_once)
            .try_for_each(|chunks| self.call_at_once(chunks, &mut call, &mut joined))?;
        Ok(joined)
    }

    /// All chunks are heard out before an error is returned.
    fn call_at_once<C: AsMut<Chunk> + Send>(
        &mut self,
        chunks: &mut [C],
        Call { envs, method, states }: &mut Call,
        joined: &mut Reply,
    ) -> Result<()> {
        let mut replies: SmallVec<[Result<Reply>; 2]> = chunks.iter().map(|_| Ok(Reply::default())).collect();
        let mut room = replies.iter_mut();
        let share_of = |rows: Range<usize>| {
            let own =
                envs.start.max(rows.start) - rows.start..envs.end.min(rows.end).saturating_sub(rows.start);
            let first = (rows.start + own.start).saturating_sub(envs.start);
            let places = first..first + own.len();
            let states = states.part(places.clone());
            ((!own.is_empty()).then(|| Call { envs: own, method: method.part(places), states }), room.next())
        };
        self.run(chunks, share_of, |chunk, (call, reply), resumed| {
            if let (true, Some(reply)) = (resumed || call.is_some(), reply) {
                **reply = ready!(chunk.as_mut().call(call.take()));
            }
            Poll::Ready(Ok(()))
        })?;
        for (chunk, reply) in chunks.iter_mut().zip(replies) {
            let first = chunk.as_mut().rows.start;
            let Reply { values, states, rebuilt } = reply.map_err(|error| error.offset_env(first))?;
            joined.values.extend(values);
            match joined.states.spans.is_empty() {
                true => joined.states = states,
                false => joined.states.append(&states, 0..states.spans.len()),
            }
            joined.rebuilt.extend(rebuilt.into_iter().map(|env| first + env));
        }
        Ok(())
    }
}
