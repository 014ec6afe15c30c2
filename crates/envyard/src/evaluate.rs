//! Plays a policy and reports its episodes.

use std::time::Instant;

use envyard_core::{Autoreset, Columns, Event, Result, bail};
use envyard_pool::{Reset, Step, VecEnv};
use serde::{Deserialize, Serialize};

use crate::{Episode, Evaluation, Policy, Record, Recorder};

/// How long to play.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Budget {
    /// This many episodes, shared out among the envs beforehand: the first to end would be the short ones.
    Episodes(u64),
    /// This many steps of every env.
    Steps(u64),
}

/// How [`evaluate`] plays. A [`Budget`] stands for the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvaluationOptions {
    budget: Budget,
    keep_episodes: bool,
    update_filters: bool,
}

impl EvaluationOptions {
    /// The defaults.
    pub fn new(budget: Budget) -> Self {
        Self { budget, keep_episodes: true, update_filters: false }
    }

    /// With `true`, the filters that are not frozen go on learning. By default none does.
    pub fn update_filters(self, update_filters: bool) -> Self {
        Self { update_filters, ..self }
    }

    /// With `false`, only the recorder gets the episodes. The [`Evaluation`] has none, so memory does not grow.
    pub fn keep_episodes(self, keep_episodes: bool) -> Self {
        Self { keep_episodes, ..self }
    }
}

impl From<Budget> for EvaluationOptions {
    fn from(budget: Budget) -> Self {
        Self::new(budget)
    }
}

/// Resets the envs and plays. Give `&mut ()` for no recorder.
///
/// Episodes are those of `info["episode"]`: whole games, with their rewards as they were before any filter.
pub fn evaluate(
    envs: &mut VecEnv,
    policy: &mut (impl Policy + ?Sized),
    reset: impl Into<Reset>,
    options: impl Into<EvaluationOptions>,
    recorder: &mut (impl Recorder + ?Sized),
) -> Result<Evaluation> {
    if !envs.options().episode_statistics || envs.options().autoreset == Autoreset::Disabled {
        bail!(
            InvalidArgument,
            "evaluating needs envs that have autoreset and are built with `episode_statistics(true)`"
        );
    }
    let (options, were_frozen) = (options.into(), envs.frozen_filters()?);
    if !options.update_filters {
        envs.freeze_filters(true)?;
    }
    let was_recording = envs.set_recording(true);
    envs.set_recording(was_recording || recorder.wants_steps());
    let mut has_recorded = false;
    let played = play(envs, policy, reset.into(), options, recorder, &mut has_recorded);
    envs.set_recording(was_recording);
    let thawed = envs.set_frozen_filters(&were_frozen);
    // What was recorded before a failure is kept. A run that fails with nothing recorded replaces no file.
    let flushed = if played.is_ok() || has_recorded { recorder.flush() } else { Ok(()) };
    played.and_then(|evaluation| flushed.and(thawed).map(|()| evaluation))
}

fn play(
    envs: &mut VecEnv,
    policy: &mut (impl Policy + ?Sized),
    reset: Reset,
    EvaluationOptions { budget, keep_episodes, .. }: EvaluationOptions,
    recorder: &mut (impl Recorder + ?Sized),
    has_recorded: &mut bool,
) -> Result<Evaluation> {
    let num_envs = envs.num_envs() as u64;
    let share = |env: u64| match budget {
        Budget::Episodes(total) => total / num_envs + u64::from(env < total % num_envs),
        Budget::Steps(_) => u64::MAX,
    };
    let mut wanted: Vec<u64> = (0..num_envs).map(share).collect();
    let mut actions = Columns::zeros(&envs.spec().action, envs.num_envs());
    let (mut step, mut evaluation, started) = (envs.reset(reset)?, Evaluation::default(), Instant::now());
    let mut episodes = 0;
    while match budget {
        Budget::Episodes(total) => episodes < total,
        Budget::Steps(steps) => evaluation.steps / num_envs < steps,
    } {
        policy.act_in(envs, &step, &mut actions)?;
        envs.step_into(&actions, &mut step)?;
        if recorder.wants_steps() {
            *has_recorded = true;
            for env in (0..wanted.len()).filter(|&env| step.acted[env] && wanted[env] > 0) {
                recorder.step(&Record::of(&step, env, evaluation.steps / num_envs))?;
            }
        }
        evaluation.steps += num_envs;
        for episode in ended(&step) {
            if wanted[episode.env] > 0 {
                wanted[episode.env] -= 1;
                *has_recorded = true;
                recorder.episode(episodes, &episode)?;
                evaluation.episodes.extend(keep_episodes.then_some(episode));
                episodes += 1;
            }
        }
        if recorder.watch(envs, &evaluation)?.is_break() {
            break;
        }
    }
    Ok(Evaluation { seconds: started.elapsed().as_secs_f64(), ..evaluation })
}

/// The episodes that a step reports. One may have ended in the steps that a recipe hides in a reset.
fn ended(step: &Step) -> impl Iterator<Item = Episode> {
    step.events.iter().filter_map(|&(env, ref event)| match *event {
        Event::Episode { episode_return, length, .. } => {
            Some(Episode { env, episode_return, length: length.into() })
        }
        _ => None,
    })
}
