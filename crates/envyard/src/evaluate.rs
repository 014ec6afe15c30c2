//! Plays a policy and reports its episodes.

use std::time::Instant;

use envyard_core::{Autoreset, Columns, Generator, Result, Seed, SeedSequence, bail};
use envyard_pool::{Reset, Step, VecEnv};
use serde::{Deserialize, Serialize};

/// Chooses actions for a batch. A closure with the signature of [`Policy::act`] is one.
pub trait Policy {
    /// Writes an action for each env, given the latest results.
    fn act(&mut self, step: &Step, actions: &mut Columns) -> Result<()>;
}

impl<F: FnMut(&Step, &mut Columns) -> Result<()>> Policy for F {
    fn act(&mut self, step: &Step, actions: &mut Columns) -> Result<()> {
        self(step, actions)
    }
}

/// Samples the action space.
#[derive(Clone, Debug)]
pub struct RandomPolicy(Generator);

impl RandomPolicy {
    /// A policy whose stream is independent of that of any env with the same seed.
    pub fn new(seed: Option<u64>) -> Self {
        let seed = seed.map_or_else(Seed::from_entropy, Seed::from);
        Self(Generator::from_sequence(&SeedSequence::spawned(&seed, &[0])))
    }
}

impl Policy for RandomPolicy {
    fn act(&mut self, _: &Step, actions: &mut Columns) -> Result<()> {
        actions.sample(&mut self.0)
    }
}

/// How long to play.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Budget {
    /// This many episodes, shared out among the envs beforehand: the first to end would be the short ones.
    Episodes(u64),
    /// This many steps of every env.
    Steps(u64),
}

/// One finished episode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The env that played it.
    pub env: usize,
    /// The sum of its rewards; with many agents, of all of theirs.
    pub episode_return: f64,
    /// Its number of steps.
    pub length: u64,
}

/// The sums of an [`evaluate`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The episodes that count, in the order in which they ended.
    pub episodes: Vec<Episode>,
    /// Steps of all envs together.
    pub steps: u64,
    /// The time that they took, with the policy's.
    pub seconds: f64,
}

impl Evaluation {
    fn mean(&self, of: impl Fn(&Episode) -> f64) -> Option<f64> {
        (!self.episodes.is_empty())
            .then(|| self.episodes.iter().map(of).sum::<f64>() / self.episodes.len() as f64)
    }

    /// The mean return, if any episode ended.
    pub fn mean_return(&self) -> Option<f64> {
        self.mean(|episode| episode.episode_return)
    }

    /// The mean length, if any episode ended.
    pub fn mean_length(&self) -> Option<f64> {
        self.mean(|episode| episode.length as f64)
    }
}

/// Resets the envs and plays. `watch` sees the envs and the sums so far after every step.
///
/// Episodes are those of `info["episode"]`, so the envs need `episode_statistics`.
pub fn evaluate(
    envs: &mut VecEnv,
    policy: &mut impl Policy,
    reset: impl Into<Reset>,
    budget: Budget,
    mut watch: impl FnMut(&mut VecEnv, &Evaluation) -> Result<()>,
) -> Result<Evaluation> {
    if !envs.options().episode_statistics || envs.options().autoreset == Autoreset::Disabled {
        bail!(InvalidArgument, "evaluating needs envs with episode_statistics and with autoreset");
    }
    let num_envs = envs.num_envs() as u64;
    let share = |env: u64| match budget {
        Budget::Episodes(total) => total / num_envs + u64::from(env < total % num_envs),
        Budget::Steps(_) => u64::MAX,
    };
    let mut wanted: Vec<u64> = (0..num_envs).map(share).collect();
    let mut actions = Columns::zeros(&envs.spec().action, envs.num_envs());
    let (mut step, mut evaluation, started) = (envs.reset(reset)?, Evaluation::default(), Instant::now());
    while match budget {
        Budget::Episodes(total) => (evaluation.episodes.len() as u64) < total,
        Budget::Steps(steps) => evaluation.steps / num_envs < steps,
    } {
        policy.act(&step, &mut actions)?;
        envs.step_into(&actions, &mut step)?;
        evaluation.steps += num_envs;
        if let Some(statistics) = step.infos.get_nested("episode") {
            for env in (0..wanted.len()).filter(|&env| step.over[env]) {
                let (Some(returns), Some(length)) = (statistics.get(env, "r"), statistics.get(env, "l"))
                else {
                    continue;
                };
                if wanted[env] > 0 {
                    wanted[env] -= 1;
                    let episode_return =
                        returns.as_float().or_else(|_| returns.as_slice().map(|each| each.iter().sum()))?;
                    evaluation.episodes.push(Episode {
                        env,
                        episode_return,
                        length: length.as_int()? as u64,
                    });
                }
            }
        }
        watch(envs, &evaluation)?;
    }
    Ok(Evaluation { seconds: started.elapsed().as_secs_f64(), ..evaluation })
}
