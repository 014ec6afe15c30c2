//! `envyard run`.

use std::ops::ControlFlow;

use envyard::{
    Budget, CsvRecorder, Episode, Evaluation, EvaluationOptions, RandomPolicy, Recorder, Result,
    TensorBoardRecorder, VecEnv, evaluate,
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::RunArguments;
use crate::{Maker, outputs, pictures, signals};

/// Plays, and returns what to print.
pub fn run(arguments: &RunArguments, maker: &Maker) -> Result<String> {
    let config = pictures::configure(arguments.env.config()?.episode_statistics(true), arguments)?;
    maker.with_envs(&config, &arguments.env, |envs| {
        let episodes = arguments.episodes.unwrap_or((envs.num_envs() as u64).max(10));
        let budget = arguments.steps.map_or(Budget::Episodes(episodes), Budget::Steps);
        // None of these changes a file before the first step. The folder is first, since it may hold the others.
        let board = arguments.tensorboard.as_ref().map(TensorBoardRecorder::new).transpose()?;
        let pictures = pictures::recorder(envs, arguments)?;
        let log = arguments.log.as_ref().map(CsvRecorder::episodes).transpose()?;
        outputs::expect_apart(arguments, &config)?;

        // The pictures go first, since an env that cannot draw refuses the run.
        let mut recorders = ((pictures, (log, board)), Progress::new(budget));
        let options = EvaluationOptions::new(budget).keep_episodes(false);
        let mut policy = RandomPolicy::new(arguments.seed);
        let evaluation = evaluate(envs, &mut policy, arguments.seed, options, &mut recorders)?;
        Ok(summary(envs, &evaluation, &recorders.1, arguments.env.json))
    })
}

/// Sums up the episodes, shows a bar if stderr is a terminal, and ends the run at Ctrl-C.
struct Progress {
    bar: Option<ProgressBar>,
    budget: Budget,
    episodes: u64,
    total_return: f64,
    total_length: u64,
}

impl Progress {
    fn new(budget: Budget) -> Self {
        let (length, unit) = match budget {
            Budget::Episodes(episodes) => (episodes, "episodes"),
            Budget::Steps(steps) => (steps, "steps"),
        };
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::new(length).with_style(style).with_message(unit);
        let bar = (!bar.is_hidden()).then_some(bar);
        Self { bar, budget, episodes: 0, total_return: 0.0, total_length: 0 }
    }

    fn mean(&self, total: f64) -> Option<f64> {
        (self.episodes > 0).then(|| total / self.episodes as f64)
    }
}

impl Recorder for Progress {
    fn episode(&mut self, _: u64, episode: &Episode) -> Result<()> {
        self.episodes += 1;
        self.total_return += episode.episode_return;
        self.total_length += episode.length;
        Ok(())
    }

    fn watch(&mut self, envs: &mut VecEnv, so_far: &Evaluation) -> Result<ControlFlow<()>> {
        if let Some(bar) = &self.bar {
            bar.set_position(match self.budget {
                Budget::Episodes(_) => self.episodes,
                Budget::Steps(_) => so_far.steps / envs.num_envs() as u64,
            });
        }
        Ok(if signals::is_pending() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

fn summary(envs: &VecEnv, evaluation: &Evaluation, progress: &Progress, as_json: bool) -> String {
    let (id, backend, num_envs) = (&envs.options().id, envs.backend(), envs.num_envs());
    let (Evaluation { steps, seconds, .. }, episodes) = (evaluation, progress.episodes);
    let [mean_return, mean_length] =
        [progress.total_return, progress.total_length as f64].map(|total| progress.mean(total));
    let rate = *steps as f64 / seconds;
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
