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

use envyard_core::{Patience, Result, split_evenly};

/// How long an idle thread stays awake, so that a caller in a tight loop never has to wake it.
pub const STAY_AWAKE: Duration = Duration::from_micros(200);

/// One thread's share of the tasks. It takes those first, which keeps their memory in its cache.
#[repr(align(128))]
struct Lane {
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
struct Tally {
    unfinished: AtomicUsize,
    caller_asleep: AtomicBool,
    job: UnsafeCell<Option<Job>>,
}

struct Shared {
    lanes: Vec<Lane>,
    tally: Tally,
    stop: AtomicBool,
}

// SAFETY: the job is written only while no task is unfinished, and read only by the holder of one.
// What it points to is `Sync`.
unsafe impl Sync for Shared {}
// SAFETY: as above.
unsafe impl Send for Shared {}

impl Shared {
    /// Claims and runs tasks, from lane `home` onwards, until none is left. Returns how many it ran.
    fn work(&self, home: usize) -> usize {
        let mut ran = 0;
        for lane in self.lanes[home..].iter().chain(&self.lanes[..home]) {
            while let Ok(left) = lane.left.fetch_update(Acquire, Relaxed, |left| left.checked_sub(1)) {
                // SAFETY: a claimed task is unfinished, so the caller is still inside `for_each`,
                // where the job and all that it borrows stay alive and unchanged.
                let (run, caller) = unsafe {
                    let job = (*self.tally.job.get()).as_ref().expect("tasks come with a job");
                    (&*job.run, &job.caller)
                };
                // A task that unwinds would leave the caller waiting, or free what other threads still use.
                if catch_unwind(AssertUnwindSafe(|| run(lane.tasks.end - left))).is_err() {
                    std::process::abort();
                }
                // A caller that falls asleep just after this look wakes by its own short timeout.
                let sleeper = self.tally.caller_asleep.load(Relaxed).then(|| caller.clone());
                if self.tally.unfinished.fetch_sub(1, Release) == 1 {
                    sleeper.inspect(Thread::unpark);
                }
                ran += 1;
            }
        }
        ran
    }

    fn serve(&self, home: usize) {
        let lane = &self.lanes[home];
        while !self.stop.load(Relaxed) {
            if stay_awake_until(|| lane.left.load(Relaxed) > 0) {
                self.work(home);
                continue;
            }
            lane.asleep.store(true, SeqCst);
            if lane.left.load(SeqCst) == 0 {
                thread::park();
            }
            lane.asleep.store(false, Relaxed);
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

/// Helper threads for a fixed number of tasks. The caller is one of the crew.
pub struct Crew {
    shared: Arc<Shared>,
    helpers: Vec<JoinHandle<()>>,
}

impl Crew {
    /// Starts up to `threads - 1` helpers.
    pub fn new(threads: usize, tasks: usize) -> Result<Self> {
        let lane = |tasks| Lane { tasks, left: 0.into(), asleep: false.into() };
        let lanes = split_evenly(0..tasks, threads).into_iter().map(lane).collect();
        let tally = Tally { unfinished: 0.into(), caller_asleep: false.into(), job: None.into() };
        let mut crew =
            Self { shared: Arc::new(Shared { lanes, tally, stop: false.into() }), helpers: Vec::new() };
        for home in 1..crew.shared.lanes.len() {
            let shared = crew.shared.clone();
            crew.helpers.push(
                thread::Builder::new().name(format!("envyard-{home}")).spawn(move || shared.serve(home))?,
            );
        }
        Ok(crew)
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
        patience: &Patience,
        run: impl Fn(&mut T) + Sync,
    ) -> Option<Duration> {
        struct Items<T>(*mut T);
        // SAFETY: each item goes to exactly one thread.
        unsafe impl<T: Send> Sync for Items<T> {}

        let Shared { lanes, tally, .. } = &*self.shared;
        assert_eq!(Some(items.len()), lanes.last().map(|lane| lane.tasks.end), "one item for each task");
        let (count, items) = (items.len(), &Items(items.as_mut_ptr()));
        // SAFETY: every index is below `count` and is claimed once.
        let run = |index: usize| run(unsafe { &mut *items.0.add(index) });
        // SAFETY: `&mut self` means that no job is under way. The lifetime is erased, and this function
        // neither returns nor unwinds before every task has finished.
        unsafe {
            let run =
                std::mem::transmute::<&(dyn Fn(usize) + Sync + '_), *const (dyn Fn(usize) + Sync)>(&run);
            *tally.job.get() = Some(Job { run, caller: thread::current() });
        }
        tally.unfinished.store(count, Relaxed);
        // The caller's lane is filled last, so that helpers find their own before they would take from it.
        lanes.iter().rev().for_each(|lane| lane.left.store(lane.tasks.len(), Release));
        if wake {
            std::sync::atomic::fence(SeqCst);
            let sleepers = self.helpers.iter().zip(&lanes[1..]).filter(|(_, lane)| lane.asleep.load(Relaxed));
            sleepers.for_each(|(helper, _)| helper.thread().unpark());
        }
        let started = Instant::now();
        let ran = self.shared.work(0);
        let cost = (ran > 0).then(|| started.elapsed() * count as u32 / ran as u32);
        let finished = || tally.unfinished.load(Acquire) == 0;
        // The caller never gives way: on a busy machine that would cost the step a whole time slice.
        if !spin_until(Duration::MAX, STAY_AWAKE / 2, finished) {
            tally.caller_asleep.store(true, Relaxed);
            while !finished() {
                thread::park_timeout(Duration::from_millis(1));
                // Asking is enough: tasks that wait on workers then hear of the interrupt themselves.
                let _ = catch_unwind(AssertUnwindSafe(|| patience.check_interrupt()));
            }
            tally.caller_asleep.store(false, Relaxed);
        }
        cost
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.shared.stop.store(true, SeqCst);
        self.helpers.iter().for_each(|helper| helper.thread().unpark());
        self.helpers.drain(..).for_each(|helper| drop(helper.join()));
    }
}
