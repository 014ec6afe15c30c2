//! Takes every chunk through a call: on the caller's thread, on the crew, or as remote work.

use std::time::{Duration, Instant};

use envyard_core::{Episodes, Patience, Remote, Result, Rows, Targets};
use smallvec::SmallVec;

use crate::crew::{Crew, STAY_AWAKE};

/// Work below this is done sooner than it is shared with threads that are awake.
pub const WORTH_SHARING: Duration = Duration::from_micros(3);
/// Work below this is done before a sleeping thread would join.
const WORTH_WAKING: Duration = Duration::from_micros(60);

/// Decides where chunks run. Results never depend on it.
pub struct Scheduler {
    /// `None` if the chunks are remote.
    crew: Option<Crew>,
    is_concurrent: bool,
    patience: Patience,
    /// What a step of all chunks takes on one thread: a guess at first, then measured.
    cost: Duration,
    last_finished: Instant,
}

/// One chunk's part in a call.
struct Task<'a, 'b> {
    chunk: &'a mut Episodes,
    actions: Rows<'a>,
    targets: Option<Targets<'b>>,
    result: Result<()>,
}

impl Task<'_, '_> {
    #[inline]
    fn run(&mut self, plan: &impl Fn(&mut Episodes)) -> Result<()> {
        plan(self.chunk);
        while !self.chunk.proceed(self.actions)? {}
        self.deliver()
    }

    #[inline]
    fn deliver(&mut self) -> Result<()> {
        self.targets.take().map_or(Ok(()), |targets| self.chunk.deliver(targets))
    }
}

impl Scheduler {
    /// Schedules on `crew`, or with none, as remote work.
    pub fn new(crew: Option<Crew>, patience: Patience, cost: Duration) -> Self {
        let is_concurrent = crew.as_ref().is_none_or(Crew::has_helpers);
        Self { crew, is_concurrent, patience, cost, last_finished: Instant::now() }
    }

    /// A scheduler for the one chunk into which this one's chunks are gathered.
    pub fn above(&self) -> Result<Self> {
        let own = Self::new(Some(Crew::new(1, 1)?), self.patience.clone(), self.cost);
        Ok(Self { is_concurrent: self.is_concurrent, ..own })
    }

    /// Whether the chunks are remote work.
    #[inline]
    pub fn is_remote(&self) -> bool {
        self.crew.is_none()
    }

    /// What a step is expected to take.
    #[inline]
    pub fn cost(&self) -> Duration {
        self.cost
    }

    /// Whether anything runs off the caller's thread.
    #[inline]
    pub fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }

    /// Plans each chunk, carries the plan out and delivers the results.
    #[inline]
    pub fn run(
        &mut self,
        chunks: &mut [Episodes],
        plan: impl Fn(&mut Episodes) + Sync,
        actions: Rows,
        mut targets: Targets,
    ) -> Result<()> {
        if let ([chunk], Some(_)) = (&mut *chunks, &self.crew) {
            return Task { chunk, actions, targets: Some(targets), result: Ok(()) }.run(&plan);
        }
        let (first_env, slots) = (chunks[0].envs().start, chunks[0].spec().slots());
        let mut tasks = SmallVec::<[Task; 16]>::new();
        for chunk in chunks {
            let rows = chunk.envs().start - first_env..chunk.envs().end - first_env;
            let targets = Some(targets.take_front(rows.len(), slots));
            let actions = if actions.is_empty() { actions } else { actions.slice(rows) };
            tasks.push(Task { chunk, actions, targets, result: Ok(()) });
        }
        if self.is_remote() {
            return run_remotely(&mut tasks, plan);
        }
        self.share(&mut tasks, |task| task.result = task.run(&plan));
        tasks.into_iter().try_for_each(|task| task.result)
    }

    /// Runs `work`, which must not panic, on one item for each chunk: on the crew, if that is worth it.
    #[inline]
    pub fn share<T: Send>(&mut self, items: &mut [T], work: impl Fn(&mut T) + Sync) {
        let started = Instant::now();
        let cost = match &mut self.crew {
            Some(crew) if crew.has_helpers() && self.cost >= WORTH_SHARING => {
                let wake = self.cost >= WORTH_WAKING || started - self.last_finished < STAY_AWAKE / 2;
                crew.for_each(items, wake, &self.patience, work)
            }
            _ => {
                items.iter_mut().for_each(work);
                Some(started.elapsed())
            }
        };
        self.cost = cost.map_or(self.cost, |cost| (self.cost * 3 + cost) / 4);
        self.last_finished = Instant::now();
    }
}

/// Starts every chunk, then serves whichever is ready, so that no chunk waits for another.
fn run_remotely(tasks: &mut [Task], plan: impl Fn(&mut Episodes)) -> Result<()> {
    for task in tasks.iter_mut() {
        plan(task.chunk);
        task.chunk.start(task.actions)?;
    }
    // None can be ready yet, and one may be waiting for our core.
    let tokens: SmallVec<[usize; 16]> =
        tasks.iter_mut().filter_map(|task| Some(task.chunk.remote()?.token())).collect();
    tasks[0].chunk.remote().map_or(Ok(()), |remote| remote.wait_any(&tokens))?;
    let mut pending: SmallVec<[&mut Task; 16]> = tasks.iter_mut().collect();
    while let Some(index) = next_ready(&mut pending, |task| task.chunk.remote())? {
        let task = &mut *pending[index];
        if task.chunk.proceed(task.actions)? {
            task.deliver()?;
            pending.remove(index);
        } else {
            task.chunk.start(task.actions)?;
        }
    }
    Ok(())
}

/// Waits until the remote work of one of `pending` is ready, and returns its place.
pub fn next_ready<T>(
    pending: &mut [T],
    remote_of: impl Fn(&mut T) -> Option<&mut dyn Remote>,
) -> Result<Option<usize>> {
    while !pending.is_empty() {
        let mut tokens = SmallVec::<[usize; 16]>::new();
        for (index, item) in pending.iter_mut().enumerate() {
            let Some(remote) = remote_of(item) else { return Ok(Some(index)) };
            if remote.is_ready() {
                return Ok(Some(index));
            }
            tokens.push(remote.token());
        }
        remote_of(&mut pending[0]).map_or(Ok(()), |remote| remote.wait_any(&tokens))?;
    }
    Ok(None)
}
