//! `envyard run`.

use std::ops::ControlFlow;

use envyard::{
    Budget, CsvRecorder, Evaluation, RandomPolicy, Recorder, Result, TensorBoardRecorder, VecEnv, evaluate,
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::RunArguments;
use crate::{Maker, pictures};

/// Plays, and returns what to print.
pub fn run(arguments: &RunArguments, maker: &Maker) -> Result<String> {
    let config = pictures::configure(arguments.env.config()?.episode_statistics(true), arguments)?;
    let mut envs = maker.make(&config, &arguments.env)?;
    let num_envs = envs.num_envs() as u64;
    let budget = arguments
        .steps
        .map_or(Budget::Episodes(arguments.episodes.unwrap_or(num_envs.max(10))), Budget::Steps);
    // First, since it may refuse the run, and a log replaces its file at once.
    let pictures = pictures::recorder(&envs, arguments)?;
    let log = arguments.log.as_ref().map(CsvRecorder::episodes).transpose()?;
    let board = arguments.tensorboard.as_ref().map(TensorBoardRecorder::new).transpose()?;
    let mut recorders = (Bar::new(budget), ((log, board), pictures));
    let evaluation =
        evaluate(&mut envs, &mut RandomPolicy::new(arguments.seed), arguments.seed, budget, &mut recorders);
    drop(recorders);
    let summary = summary(&envs, &evaluation?, arguments.env.json);
    envs.close().map(|()| summary)
}

/// A bar on stderr, unless that is no terminal.
struct Bar {
    bar: ProgressBar,
    budget: Budget,
}

impl Bar {
    fn new(budget: Budget) -> Option<Self> {
        let (length, unit) = match budget {
            Budget::Episodes(episodes) => (episodes, "episodes"),
            Budget::Steps(steps) => (steps, "steps"),
        };
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::new(length).with_style(style).with_message(unit);
        (!bar.is_hidden()).then_some(Self { bar, budget })
    }
}

impl Recorder for Bar {
    fn watch(&mut self, envs: &mut VecEnv, so_far: &Evaluation) -> Result<ControlFlow<()>> {
        self.bar.set_position(match self.budget {
            Budget::Episodes(_) => so_far.episodes.len() as u64,
            Budget::Steps(_) => so_far.steps / envs.num_envs() as u64,
        });
        Ok(ControlFlow::Continue(()))
    }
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
