//! Threads that share a list of tasks with the caller, and start on it within a microsecond.
//!
//! Rayon's `join` takes several microseconds from outside its pool, which is a whole step of 500 CartPoles.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use envyard_core::{Result, error, split_evenly};

/// How long an idle thread stays awake, so that a caller in a tight loop never has to wake it.
pub const STAY_AWAKE: Duration = Duration::from_micros(200);

/// One thread's share of the tasks. It takes those first, which keeps their memory in its cache.
#[repr(align(128))]
struct Queue {
    tasks: Range<usize>,
    /// Tasks of the current job that nobody has claimed.
    left: AtomicUsize,
    asleep: AtomicBool,
}

struct Job {
    run: *const (dyn Fn(usize) + Sync),
    caller: Thread,
}

#[repr(align(128))]
struct Status {
    unfinished: AtomicUsize,
    caller_asleep: AtomicBool,
    job: UnsafeCell<Option<Job>>,
}

struct Shared {
    queues: Vec<Queue>,
    status: Status,
    stop: AtomicBool,
}

// SAFETY: the job is written only while no task is unfinished, and read only by the holder of one.
// What it points to is `Sync`.
unsafe impl Sync for Shared {}
// SAFETY: as above.
unsafe impl Send for Shared {}

impl Shared {
    /// Claims and runs tasks, from queue `home` onwards, until none is left. Returns how many it ran.
    fn work(&self, home: usize) -> usize {
        let mut ran = 0;
        for queue in self.queues[home..].iter().chain(&self.queues[..home]) {
            while let Ok(left) = queue.left.fetch_update(Acquire, Relaxed, |left| left.checked_sub(1)) {
                // SAFETY: a claimed task is unfinished, so the caller is still inside `for_each`,
                // where the job and all that it borrows stay alive and unchanged.
                let (run, caller) = unsafe {
                    let job = (*self.status.job.get()).as_ref().expect("tasks come with a job");
                    (&*job.run, &job.caller)
                };
                // A task that unwinds would leave the caller waiting, or free what other threads still use.
                if catch_unwind(AssertUnwindSafe(|| run(queue.tasks.end - left))).is_err() {
                    std::process::abort();
                }
                // A caller that falls asleep just after this look wakes by its own short timeout.
                let sleeper = self.status.caller_asleep.load(Relaxed).then(|| caller.clone());
                if self.status.unfinished.fetch_sub(1, Release) == 1 {
                    sleeper.inspect(Thread::unpark);
                }
                ran += 1;
            }
        }
        ran
    }

    fn serve(&self, home: usize) {
        let queue = &self.queues[home];
        while !self.stop.load(Relaxed) {
            if stay_awake_until(|| queue.left.load(Relaxed) > 0 || self.stop.load(Relaxed)) {
                self.work(home);
                continue;
            }
            queue.asleep.store(true, SeqCst);
            if queue.left.load(SeqCst) == 0 {
                thread::park();
            }
            queue.asleep.store(false, Relaxed);
        }
    }
}

/// Waits for work until `done` or for [`STAY_AWAKE`], giving way to other threads after the first microseconds.
pub fn stay_awake_until(done: impl FnMut() -> bool) -> bool {
    spin_until(Duration::from_micros(10), STAY_AWAKE, done)
}

fn spin_until(give_way_after: Duration, limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let mut since = None;
    loop {
        for _ in 0..64 {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        match since.get_or_insert_with(Instant::now).elapsed() {
            waited if waited >= limit => return false,
            waited if waited >= give_way_after => thread::yield_now(),
            _ => {}
        }
    }
}

/// Starts a thread, or says which limit forbids it.
pub fn spawn(name: String, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().name(name).spawn(work).map_err(|cause| {
        let advice = "lower `workers`, or raise the limit on processes (ulimit -u) or on memory (ulimit -v)";
        error!(System, "cannot start a thread: {cause}; {advice}")
    })
}

/// Helper threads for a fixed number of tasks. The caller works beside them.
pub struct ThreadPool {
    shared: Arc<Shared>,
    helpers: Vec<JoinHandle<()>>,
}

impl ThreadPool {
    /// Starts up to `threads - 1` helpers.
    pub fn new(threads: usize, tasks: usize) -> Result<Self> {
        let queue = |tasks| Queue { tasks, left: 0.into(), asleep: false.into() };
        let queues = split_evenly(0..tasks, threads).into_iter().map(queue).collect();
        let status = Status { unfinished: 0.into(), caller_asleep: false.into(), job: None.into() };
        let mut pool =
            Self { shared: Arc::new(Shared { queues, status, stop: false.into() }), helpers: Vec::new() };
        for home in 1..pool.shared.queues.len() {
            let shared = pool.shared.clone();
            pool.helpers.push(spawn(format!("envyard-{home}"), move || shared.serve(home))?);
        }
        Ok(pool)
    }

    /// Whether there is anyone but the caller.
    pub fn has_helpers(&self) -> bool {
        !self.helpers.is_empty()
    }

    /// Runs `run`, which must not panic, on every item. Helpers that sleep join only if `wake`.
    ///
    /// Returns how long all items would take on one thread, judging by the caller's share.
    pub fn for_each<T: Send>(
        &mut self,
        items: &mut [T],
        wake: bool,
        run: impl Fn(&mut T) + Sync,
    ) -> Option<Duration> {
        struct Items<T>(*mut T);
        // SAFETY: each item goes to exactly one thread.
        unsafe impl<T: Send> Sync for Items<T> {}

        let Shared { queues, status, .. } = &*self.shared;
        assert_eq!(Some(items.len()), queues.last().map(|queue| queue.tasks.end), "one item for each task");
        let (count, items) = (items.len(), &Items(items.as_mut_ptr()));
        // SAFETY: every index is below `count` and is claimed once.
        let run = |index: usize| run(unsafe { &mut *items.0.add(index) });
        // SAFETY: `&mut self` means that no job is under way. The lifetime is erased, and this function
        // neither returns nor unwinds before every task has finished.
        unsafe {
            let run =
                std::mem::transmute::<&(dyn Fn(usize) + Sync + '_), *const (dyn Fn(usize) + Sync)>(&run);
            *status.job.get() = Some(Job { run, caller: thread::current() });
        }
        status.unfinished.store(count, Relaxed);
        // The caller's queue is filled last, so that helpers find their own before they would take from it.
        queues.iter().rev().for_each(|queue| queue.left.store(queue.tasks.len(), Release));
        if wake {
            std::sync::atomic::fence(SeqCst);
            let sleepers =
                self.helpers.iter().zip(&queues[1..]).filter(|(_, queue)| queue.asleep.load(Relaxed));
            sleepers.for_each(|(helper, _)| helper.thread().unpark());
        }
        let started = Instant::now();
        let ran = self.shared.work(0);
        let cost = (ran > 0).then(|| started.elapsed() * count as u32 / ran as u32);
        let finished = || status.unfinished.load(Acquire) == 0;
        // The caller never gives way: on a busy machine that would cost the step a whole time slice.
        if !spin_until(Duration::MAX, STAY_AWAKE / 2, finished) {
            status.caller_asleep.store(true, Relaxed);
            while !finished() {
                thread::park_timeout(Duration::from_millis(1));
            }
            status.caller_asleep.store(false, Relaxed);
        }
        cost
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shared.stop.store(true, SeqCst);
        self.helpers.iter().for_each(|helper| helper.thread().unpark());
        self.helpers.drain(..).for_each(|helper| drop(helper.join()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_in_every_job() {
        for (threads, tasks) in [(1, 3), (2, 2), (3, 17), (8, 3)] {
            let (mut pool, mut counts) = (ThreadPool::new(threads, tasks).unwrap(), vec![0; tasks]);
            for job in 0..500 {
                pool.for_each(&mut counts, job % 2 == 0, |count| *count += 1);
            }
            assert_eq!(counts, vec![500; tasks]);
        }
    }

    #[test]
    fn helpers_that_sleep_are_woken() {
        let mut pool = ThreadPool::new(3, 3).unwrap();
        thread::sleep(50 * STAY_AWAKE);
        let (begun, since, mut have_met) = (AtomicUsize::new(0), Instant::now(), [false; 3]);
        pool.for_each(&mut have_met, true, |has_met| {
            begun.fetch_add(1, SeqCst);
            while !*has_met && since.elapsed() < Duration::from_secs(30) {
                *has_met = begun.load(SeqCst) == 3;
                thread::yield_now();
            }
        });
        assert_eq!(have_met, [true; 3]);
    }
}
