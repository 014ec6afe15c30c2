//! How long to wait for an env, and what may cut a wait short.

use std::sync::Arc;
use std::time::{Duration, Instant};

use envyard_core::{Error, ErrorKind, error};

/// Says whether the caller wants to stop a wait that has lasted this long.
pub type Interrupt = Arc<dyn Fn(Duration) -> bool + Send + Sync>;

/// The limits on every wait of one pool.
#[derive(Clone, Default)]
pub struct WaitLimits {
    /// How long one env may take over one call.
    pub timeout: Option<Duration>,
    /// Asked many times a second during a wait.
    pub interrupt: Option<Interrupt>,
}

/// The longest sleep between two looks at the clock, the interrupt and the health of remote envs.
pub const LONGEST_SLEEP: Duration = Duration::from_millis(25);
/// After this long an env is named in the log, or given up if no one wants its answer any more.
const SUSPICIOUS: Duration = Duration::from_secs(30);
/// How much longer an env may take after the caller has been interrupted.
const AFTER_INTERRUPT: Duration = Duration::from_secs(3);

/// The clock of one call. It starts again for each env, and runs only while the caller is waiting.
pub(crate) struct Deadline {
    limit: Option<Duration>,
    pub sent: Instant,
    last_look: Instant,
    running: Option<usize>,
    progress: u64,
    is_abandoned: bool,
    waited: Duration,
}

impl Deadline {
    pub fn new(limit: Option<Duration>) -> Self {
        let now = Instant::now();
        Self {
            limit,
            sent: now,
            last_look: now,
            running: None,
            progress: 0,
            is_abandoned: false,
            waited: Duration::ZERO,
        }
    }

    /// Bounds the wait for an answer that no one wants any more, because of `cause`.
    pub fn abandon(&mut self, cause: &Error) {
        self.limit = match cause.kind() {
            ErrorKind::Interrupted => Some(self.limit.map_or(AFTER_INTERRUPT, |it| it.min(AFTER_INTERRUPT))),
            _ => self.limit.or(Some(SUSPICIOUS)),
        };
        (self.waited, self.is_abandoned) = (Duration::ZERO, true);
    }

    /// Starts the clock again if a request that has many parts, such as a replay, has got further.
    pub fn follow(&mut self, progress: u64) -> &mut Self {
        if std::mem::replace(&mut self.progress, progress) != progress && !self.is_abandoned {
            self.waited = Duration::ZERO;
        }
        self
    }

    /// The error, if time is up for the env that is `running`. The log counts envs from `first_env`.
    pub fn check(&mut self, now: Instant, running: Option<usize>, first_env: usize) -> Option<Error> {
        // After a longer gap the caller was at work of its own, or the whole job was suspended.
        let gap = (now - std::mem::replace(&mut self.last_look, now)).min(4 * LONGEST_SLEEP);
        let before = self.waited;
        self.waited = if std::mem::replace(&mut self.running, running) == running {
            before + gap
        } else {
            Duration::ZERO
        };
        if self.limit.is_none() && before < SUSPICIOUS && self.waited >= SUSPICIOUS {
            let (env, seconds) = (first_env + running.unwrap_or(0), SUSPICIOUS.as_secs());
            log::warn!("env {env} has not answered for {seconds} s; `timeout` makes this an error");
        }
        let limit = self.limit.filter(|&limit| self.waited >= limit)?;
        Some(error!(
            Timeout,
            "no answer within {}{} s",
            if self.is_abandoned { "another " } else { "the timeout of " },
            limit.as_secs_f64()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Looks every 10 ms, and returns how many looks it took for time to be up, if it was.
    fn looks_until_up(deadline: &mut Deadline, looks: usize, running: usize) -> Option<usize> {
        (1..=looks).find(|_| {
            deadline.check(deadline.last_look + Duration::from_millis(10), Some(running), 0).is_some()
        })
    }

    #[test]
    fn each_env_has_the_whole_timeout() {
        let mut deadline = Deadline::new(Some(Duration::from_secs(1)));
        assert_eq!((0..5).find_map(|env| looks_until_up(&mut deadline, 90, env)), None);
        // The first look finds that the env has begun.
        assert_eq!(looks_until_up(&mut deadline, 200, 5), Some(101));
    }

    #[test]
    fn time_in_which_no_one_waits_does_not_count() {
        let mut deadline = Deadline::new(Some(Duration::from_secs(1)));
        assert_eq!(looks_until_up(&mut deadline, 10, 0), None);
        assert!(deadline.check(deadline.last_look + Duration::from_secs(3600), Some(0), 0).is_none());
    }

    #[test]
    fn an_answer_that_no_one_wants_is_not_awaited_for_ever() {
        for (cause, looks) in
            [(error!(Interrupted, "Ctrl-C"), 300), (error!(EnvFailure, "another env"), 3000)]
        {
            let mut deadline = Deadline::new(None);
            assert_eq!(looks_until_up(&mut deadline, 2000, 0), None);
            deadline.abandon(&cause);
            assert_eq!(looks_until_up(&mut deadline, 4000, 0), Some(looks));
        }
    }
}
