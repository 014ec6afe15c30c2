//! When to poll for a worker's reply rather than sleep, and when to give the worker a core of its own.
//!
//! Waking takes as long as many cheap steps, so polling pays while replies come quickly. But with the caller
//! polling too, the scheduler finds two workers on one core as even a load as any, so each is moved to its own then.
//! On a busy machine both would lose a time slice on every step. Replies are slow there, which turns both off.

use std::time::{Duration, Instant};

use crate::system::move_to_own_core;

/// How long the caller polls before it sleeps.
const POLL: Duration = Duration::from_millis(1);
/// Quick replies in a row after which a worker is moved to its core.
const STREAK_TO_MOVE: u32 = 32;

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
}

impl Polling {
    /// For one of a pool's workers.
    pub fn new(worker: usize, workers: usize) -> Self {
        Self { place: Some((worker, workers)), ..Self::default() }
    }

    /// Whether to go on polling for the reply to a request that was sent then.
    pub fn pays(&self, sent: Instant) -> bool {
        self.sleeps == 0 && sent.elapsed() < POLL
    }

    /// Learns from a reply that took this long.
    pub fn note(&mut self, waited: Duration, worker: u32) {
        if self.sleeps > 0 {
            self.sleeps -= 1;
        } else if waited >= POLL {
            (self.sleeps, self.streak) = (self.backoff, 0);
            self.backoff = self.backoff.saturating_mul(2).saturating_add(1);
        } else {
            self.streak = self.streak.saturating_add(1);
            self.backoff = self.backoff.saturating_sub(1 + self.backoff / 16);
        }
        if let (0, STREAK_TO_MOVE, Some(place)) = (self.backoff, self.streak, self.place) {
            self.streak = 0;
            move_to_own_core(worker, place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_becomes_rare_while_replies_are_slow_and_comes_back_when_they_are_quick() {
        let mut polling = Polling::default();
        let mut polls_in = |replies: usize, waited: Duration| {
            let polls = (0..replies).filter(|_| (polling.sleeps == 0, polling.note(waited, 1)).0);
            polls.count()
        };
        assert!(polls_in(1000, 2 * POLL) < 20);
        assert!(polls_in(1000, POLL / 10) > 700);
    }
}
