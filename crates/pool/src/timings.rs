//! Where the time goes, under the option `timings`. A layer times native chunks, and a worker each of its envs.

use std::ops::Range;
use std::time::{Duration, Instant};

use envyard_core::{Access, Command, Flow, Inner, Layer, Orders, Outcome, Result, RowsMut, Value, bail};

/// The attribute that the first env of each timed part answers, with the number of envs and two tallies.
pub(crate) const TIMINGS: &str = "envyard:timings";

/// The time of one kind of call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// How many there were.
    pub count: u64,
    /// What they took together.
    pub total: Duration,
    /// What the slowest took.
    pub worst: Duration,
}

/// The time of one Python env, or of one chunk of native envs.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// The envs.
    pub envs: Range<usize>,
    /// Their steps. A call in which some envs of a chunk step and others reset counts as one step.
    pub steps: Tally,
    /// Their resets.
    pub resets: Tally,
}

/// Where a pool's time has gone.
#[derive(Clone, Debug, PartialEq)]
pub struct Timings {
    /// For each Python env, or each chunk of native envs.
    pub parts: Vec<Timing>,
    /// How long the caller has spent in `step`, `reset` and `recv`.
    pub waiting: Duration,
}

impl Tally {
    fn to_value(self) -> Value {
        let seconds = [self.total, self.worst].map(|time| time.as_secs_f64().into());
        Value::Tuple([Value::Int(self.count as i64)].into_iter().chain(seconds).collect())
    }

    fn read(value: &Value) -> Result<Self> {
        let [count, total, worst] = value.as_items()? else { bail!(WrongType, "expected a tally") };
        let time = |seconds: &Value| seconds.as_float().map(Duration::from_secs_f64);
        Ok(Self { count: count.as_int()? as u64, total: time(total)?, worst: time(worst)? })
    }
}

impl Timing {
    /// Reads what the env `first` has answered for [`TIMINGS`].
    pub(crate) fn read(first: usize, answer: &Value) -> Result<Self> {
        let [envs, steps, resets] = answer.as_items()? else { bail!(WrongType, "expected timings") };
        let envs = first..first + envs.as_int()? as usize;
        Ok(Self { envs, steps: Tally::read(steps)?, resets: Tally::read(resets)? })
    }
}

/// Times a chunk's advance, together with the observing that follows it.
pub(crate) struct Timer {
    num_envs: usize,
    started: Instant,
    /// Of steps and of resets.
    tallies: [Tally; 2],
    /// The kind of the latest call, and its time so far.
    latest: (usize, Duration),
}

impl Timer {
    pub fn new(num_envs: usize) -> Self {
        Self { num_envs, started: Instant::now(), tallies: Default::default(), latest: Default::default() }
    }

    fn stop(&mut self) {
        let (time, tally) = (self.started.elapsed(), &mut self.tallies[self.latest.0]);
        self.latest.1 += time;
        (tally.total, tally.worst) = (tally.total + time, tally.worst.max(self.latest.1));
    }
}

impl Layer for Timer {
    fn down(&mut self, _: &Orders) -> Result<()> {
        self.started = Instant::now();
        Ok(())
    }

    fn up(&mut self, orders: &Orders, _: &mut Outcome, _: &mut dyn Inner) -> Result<Flow> {
        if orders.moving().next().is_some() {
            self.latest = (usize::from(!orders.commands.contains(&Command::Step)), Duration::ZERO);
            self.tallies[self.latest.0].count += 1;
            self.stop();
        }
        Ok(Flow::Done)
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut, inner: &mut dyn Inner) -> Result<()> {
        self.started = Instant::now();
        inner.observe(which, out).map(|()| self.stop())
    }

    fn attribute(&mut self, env: usize, name: &str, _: Access) -> Option<Result<Value>> {
        let report =
            || [Value::Int(self.num_envs as i64)].into_iter().chain(self.tallies.map(Tally::to_value));
        (name == TIMINGS).then(|| Ok((env == 0).then(|| Value::Tuple(report().collect())).into()))
    }
}
