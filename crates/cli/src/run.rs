//! `envyard run`.

use std::fs::File;
use std::path::Path;

use envyard::{Budget, Episode, Error, Evaluation, RandomPolicy, Result, VecEnv, error, evaluate};
use indicatif::{ProgressBar, ProgressStyle};

use crate::Maker;
use crate::arguments::RunArguments;

/// Plays, and returns what to print.
pub fn run(arguments: &RunArguments, maker: &Maker) -> Result<String> {
    let config = arguments.env.config()?.episode_statistics(true);
    let mut envs = maker.make(&config, &arguments.env)?;
    let num_envs = envs.num_envs() as u64;
    let budget = arguments
        .steps
        .map_or(Budget::Episodes(arguments.episodes.unwrap_or(num_envs.max(10))), Budget::Steps);
    let mut log = arguments.log.as_deref().map(Log::create).transpose()?;
    let bar = progress_bar(budget);
    let evaluation =
        evaluate(&mut envs, &mut RandomPolicy::new(arguments.seed), arguments.seed, budget, |_, so_far| {
            if !bar.is_hidden() {
                bar.set_position(if arguments.steps.is_some() {
                    so_far.steps / num_envs
                } else {
                    so_far.episodes.len() as u64
                });
            }
            log.as_mut().map_or(Ok(()), |log| log.catch_up(&so_far.episodes))
        });
    bar.finish_and_clear();
    let summary = summary(&envs, &evaluation?, arguments.env.json);
    envs.close().map(|()| summary)
}

/// A bar on stderr, which hides itself unless that is a terminal.
fn progress_bar(budget: Budget) -> ProgressBar {
    let (length, unit) = match budget {
        Budget::Episodes(episodes) => (episodes, "episodes"),
        Budget::Steps(steps) => (steps, "steps"),
    };
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")
        .expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_message(unit)
}

fn summary(envs: &VecEnv, evaluation: &Evaluation, as_json: bool) -> String {
    let (id, backend, num_envs) = (&envs.options().id, envs.backend(), envs.num_envs());
    let (Evaluation { steps, seconds, .. }, episodes) = (evaluation, evaluation.episodes.len());
    let (mean_return, mean_length, rate) =
        (evaluation.mean_return(), evaluation.mean_length(), *steps as f64 / seconds);
    if as_json {
        let json = serde_json::json!({
            "env": id, "backend": backend, "envs": num_envs, "episodes": episodes, "steps": steps,
            "mean_return": mean_return, "mean_length": mean_length, "seconds": seconds, "steps_per_second": rate,
        });
        return json.to_string();
    }
    let means =
        mean_return.zip(mean_length).map(|(r, l)| format!(": mean return {r:.2}, mean length {l:.1}"));
    format!(
        "{id}, {backend}, {num_envs} envs\n{episodes} episodes{}\n{steps} steps in {seconds:.3} s: {rate:.0} steps/s",
        means.unwrap_or_default()
    )
}

/// The CSV file of episodes.
struct Log {
    file: csv::Writer<File>,
    rows: usize,
}

impl Log {
    fn create(path: &Path) -> Result<Self> {
        let failed = |cause| error!(System, "cannot write {}: {cause}", path.display());
        let mut file = csv::Writer::from_path(path).map_err(failed)?;
        file.write_record(["episode", "env", "return", "length"]).map_err(failed)?;
        file.flush()?;
        Ok(Self { file, rows: 0 })
    }

    fn catch_up(&mut self, episodes: &[Episode]) -> Result<()> {
        if self.rows == episodes.len() {
            return Ok(());
        }
        for (index, Episode { env, episode_return, length }) in episodes.iter().enumerate().skip(self.rows) {
            self.file
                .serialize((index, env, episode_return, length))
                .map_err(|cause| Error::from(std::io::Error::from(cause)))?;
        }
        self.rows = episodes.len();
        // A run that is stopped by Ctrl-C keeps its rows.
        Ok(self.file.flush()?)
    }
}
