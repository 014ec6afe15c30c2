//! What `envyard bench` says of where the time goes.

use std::fmt;
use std::time::Duration;

use envyard::{Tally, Timing, Timings};
use serde_json::json;

/// The table has only the slowest parts beyond this many.
const MOST_ROWS: usize = 16;
/// For calls that are quicker, first-ready batches cost more than they save.
const WORTH_WAITING_FOR: Duration = Duration::from_micros(200);

/// The timings, and what follows from them.
pub struct Report<'a> {
    timings: &'a Timings,
    /// The parts, slowest first.
    by_time: Vec<&'a Timing>,
    /// How many times the median's time the slowest takes, if it stands out.
    straggling: Option<f64>,
    /// How much of the waiting an even load would spare, if that is much.
    idle_share: Option<f64>,
}

fn busy(part: &Timing) -> f64 {
    (part.steps.total + part.resets.total).as_secs_f64()
}

fn busy_per_env(part: &Timing) -> f64 {
    busy(part) / part.envs.len() as f64
}

fn name(part: &Timing) -> String {
    match part.envs.len() {
        1 => format!("env {}", part.envs.start),
        _ => format!("envs {}-{}", part.envs.start, part.envs.end - 1),
    }
}

impl<'a> Report<'a> {
    /// For a pool with this many threads or processes.
    pub fn new(timings: &'a Timings, workers: usize) -> Self {
        let mut by_time = Vec::from_iter(&timings.parts);
        by_time.sort_by(|a, b| busy_per_env(b).total_cmp(&busy_per_env(a)));
        let ratio = busy_per_env(by_time[0]) / busy_per_env(by_time[by_time.len() / 2]);
        let (workers, all) = (workers.min(by_time.len()), by_time.iter().copied().map(busy).sum::<f64>());
        let idle_share = 1.0 - all / workers as f64 / timings.waiting.as_secs_f64();
        let is_slow =
            by_time.iter().any(|part| busy(part) > WORTH_WAITING_FOR.as_secs_f64() * part.steps.count as f64);
        let idle_share = (workers > 1 && is_slow && idle_share > 0.25).then_some(idle_share);
        Self { timings, by_time, straggling: (ratio > 2.0).then_some(ratio), idle_share }
    }

    pub fn json(&self) -> serde_json::Value {
        let tally = |it: Tally| json!({ "count": it.count, "total": it.total.as_secs_f64(), "worst": it.worst.as_secs_f64() });
        let envs = |part: &Timing| [part.envs.start, part.envs.end];
        let part =
            |it: &Timing| json!({ "envs": envs(it), "steps": tally(it.steps), "resets": tally(it.resets) });
        json!({
            "parts": Vec::from_iter(self.timings.parts.iter().map(part)),
            "waiting": self.timings.waiting.as_secs_f64(),
            "straggler": self.straggling.map(|_| envs(self.by_time[0])),
            "first_ready_would_help": self.idle_share.is_some(),
        })
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heads = ["steps", "total", "worst", "resets", "total", "worst"].map(|head| format!("{head:>10}"));
        writeln!(f, "{:16}{}", "", heads.concat())?;
        let mut shown = Vec::from_iter(self.by_time.iter().take(MOST_ROWS));
        shown.sort_by_key(|part| part.envs.start);
        for part in shown {
            let cells = [part.steps, part.resets]
                .map(|it| format!("{:>10}{:>10.1?}{:>10.1?}", it.count, it.total, it.worst));
            writeln!(f, "{:16}{}", name(part), cells.concat())?;
        }
        if self.by_time.len() > MOST_ROWS {
            writeln!(f, "The other {} are quicker.", self.by_time.len() - MOST_ROWS)?;
        }
        write!(f, "The caller waited for {:.1?}.", self.timings.waiting)?;
        if let Some(ratio) = self.straggling {
            write!(
                f,
                "\nThere is a straggler, {}: {ratio:.1} times as slow as the median.",
                name(self.by_time[0])
            )?;
        }
        if let Some(share) = self.idle_share {
            let advice = "so first-ready batches (`batch_size`) would help";
            write!(f, "\nWorkers were idle for {:.0}% of that time, {advice}.", 100.0 * share)?;
        }
        Ok(())
    }
}
