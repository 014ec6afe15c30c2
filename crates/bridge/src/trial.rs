//! Tries out the records of a snapshot in a spare worker, so that a problem shows when saving.

use std::time::{Duration, Instant};

use envyard_core::{Error, ErrorKind, Result, Value, error};
use envyard_pool::{Call, Method, Reply, Transport};

/// A worker that can be given records to replay.
pub trait Spare: Transport {
    /// Has the envs from `first` on take their pickles or records.
    fn load(&mut self, first: usize, saved: Vec<Value>) -> Result<()>;
}

/// Starting an interpreter and importing an env take this much on top of the timeout.
const STARTING: Duration = Duration::from_secs(30);

enum Stage {
    /// With each env's record, or `None`.
    Starting(Vec<Value>),
    Replaying,
    Closing,
}

/// A spare worker on its way from its start to its end.
pub struct Trial<W> {
    pub spare: W,
    /// The index of the spare's first env in the worker that saves.
    first: usize,
    stage: Stage,
    /// What the worker that saves is to answer.
    pub answer: Result<Reply>,
    /// Why the envs have no pickles.
    reason: String,
    timeout: Option<Duration>,
    /// When the spare was last seen to move, and how far it had come.
    last_move: (Instant, u64),
    /// How often the spare has been looked at.
    pub looks: u64,
}

impl<W: Spare> Trial<W> {
    /// Starts `spare`, which is to replay `records`. If it can, `saved` is the answer.
    pub fn start(
        mut spare: W,
        (first, records): (usize, Vec<Value>),
        saved: Reply,
        reason: String,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        spare.send(Call::new(0..records.len(), Method::Start))?;
        let (stage, last_move) = (Stage::Starting(records), (Instant::now(), 0));
        Ok(Self { spare, first, stage, answer: Ok(saved), reason, timeout, last_move, looks: 0 })
    }

    /// Takes the spare as far as it goes without waiting, and returns whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.looks += 1;
        loop {
            let replied = match self.spare.has_answered() {
                Ok(true) => self.spare.reply().map(drop),
                Ok(false) if !self.is_stuck() => return false,
                Ok(false) => {
                    self.spare.kill();
                    Err(error!(Timeout, "it did not answer within the timeout"))
                }
                Err(loss) => Err(loss),
            };
            self.last_move.0 = Instant::now();
            let replayed = match std::mem::replace(&mut self.stage, Stage::Closing) {
                Stage::Starting(records) => match replied.and_then(|()| self.spare.load(0, records)) {
                    Ok(()) => {
                        self.stage = Stage::Replaying;
                        continue;
                    }
                    failed => failed,
                },
                Stage::Replaying => replied,
                Stage::Closing => return true,
            };
            if let Err(cause) = replayed {
                self.answer = Err(self.refusal(cause));
            }
            if let Err(cause) = self.spare.send(Call::new(0..0, Method::Close)) {
                self.answer = Err(cause);
                return true;
            }
        }
    }

    fn is_stuck(&mut self) -> bool {
        if self.last_move.1 != self.spare.progress() {
            self.last_move = (Instant::now(), self.spare.progress());
        }
        self.timeout.is_some_and(|timeout| self.last_move.0.elapsed() > timeout.saturating_add(STARTING))
    }

    fn refusal(&self, cause: Error) -> Error {
        if cause.kind() == ErrorKind::Interrupted {
            return cause;
        }
        let env = self.first + cause.env_index().unwrap_or(0);
        let refusal = cause.with_kind(ErrorKind::Snapshot).at_env(env);
        refusal.context(format_args!("{}; nor can a second env be taken to its state", self.reason))
    }
}
