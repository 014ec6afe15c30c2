//! When to poll for a worker's reply rather than sleep, and when to give the worker a core of its own.
//!
//! Waking takes as long as many cheap steps, so polling pays while replies come quickly. But with the caller
//! polling too, the scheduler finds two workers on one core as even a load as any, so they are pinned then.
//! On a busy machine both would lose a time slice on every step. Replies are slow there, which turns both off.

use std::time::Duration;

use rustix::process::Pid;

/// How long the caller polls before it sleeps.
const POLL: Duration = Duration::from_millis(1);
/// Quick replies in a row before a worker is pinned.
const STREAK_TO_PIN: u32 = 32;

/// What one worker's recent replies have taught.
#[derive(Default)]
pub struct Polling {
    /// Waits to sleep through before polling again.
    sleeps: u8,
    /// What `sleeps` becomes when polling next fails.
    backoff: u8,
    streak: u32,
    /// The worker's place, and the number of workers.
    place: Option<(usize, usize)>,
    is_pinned: bool,
}

impl Polling {
    /// For one of a pool's workers.
    pub fn new(worker: usize, workers: usize) -> Self {
        Self { place: Some((worker, workers)), ..Self::default() }
    }

    /// Whether to go on polling for a reply that has taken this long.
    pub fn pays(&self, waited: Duration) -> bool {
        self.sleeps == 0 && waited < POLL
    }

    /// Learns from a reply that took this long.
    pub fn note(&mut self, waited: Duration, worker: Pid) {
        if self.sleeps > 0 {
            self.sleeps -= 1;
        } else if waited >= POLL {
            (self.sleeps, self.streak) = (self.backoff, 0);
            self.backoff = self.backoff.saturating_mul(2).saturating_add(1);
        } else {
            self.streak = self.streak.saturating_add(1);
            self.backoff = self.backoff.saturating_sub(1 + self.backoff / 16);
        }
        let pins =
            if self.is_pinned { self.backoff < 7 } else { self.backoff == 0 && self.streak >= STREAK_TO_PIN };
        if pins != std::mem::replace(&mut self.is_pinned, pins) {
            pin(worker, self.place.filter(|_| pins));
        }
    }
}

/// Ties a worker's main thread to the core of its place, if there are just as many workers as cores, or frees it.
#[cfg(target_os = "linux")]
fn pin(worker: Pid, place: Option<(usize, usize)>) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let Ok(mut cores) = sched_getaffinity(None) else { return };
    let place = place.filter(|&(_, workers)| workers == cores.count() as usize);
    if let Some(own) =
        place.and_then(|(index, _)| (0..CpuSet::MAX_CPU).filter(|&core| cores.is_set(core)).nth(index))
    {
        cores.clear();
        cores.set(own);
    }
    // It only affects speed.
    let _ = sched_setaffinity(Some(worker), &cores);
}

#[cfg(not(target_os = "linux"))]
fn pin(_worker: Pid, _place: Option<(usize, usize)>) {}
