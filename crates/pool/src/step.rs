//! The results of a call, in memory that the caller owns.

use envyard_core::{Columns, Infos, Spec, Targets};
use serde::{Deserialize, Serialize};

/// What a step or a reset returns. After a reset, rewards are zero and flags are false.
///
/// With many agents, rewards and flags have one entry for each agent of each env.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// One row for each env.
    pub observations: Columns,
    /// The rewards.
    pub rewards: Vec<f64>,
    /// Whether the episode reached a terminal state.
    pub terminated: Vec<bool>,
    /// Whether the episode was cut short.
    pub truncated: Vec<bool>,
    /// With many agents, which are reported. Otherwise empty.
    pub present: Vec<bool>,
    /// With many agents, which act in the next step. Otherwise empty.
    pub live: Vec<bool>,
    /// For each env, whether this step ended its episode.
    pub over: Vec<bool>,
    /// One dict for each env.
    pub infos: Infos,
    /// Under same-step autoreset, how episodes ended. Otherwise `None`.
    pub finals: Option<Finals>,
}

/// The last observations and infos of the envs that are [`Step::over`]. Other rows mean nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finals {
    /// One row for each env.
    pub observations: Columns,
    /// One dict for each env.
    pub infos: Infos,
}

impl Step {
    /// Zeroed results, with room for finals if `same_step`.
    pub(crate) fn zeros(spec: &Spec, envs: usize, same_step: bool) -> Self {
        let observations = || Columns::zeros(&spec.observation, envs);
        let slots = envs * spec.slots();
        Self {
            observations: observations(),
            rewards: vec![0.0; slots],
            terminated: vec![false; slots],
            truncated: vec![false; slots],
            present: vec![false; envs * spec.agents.len()],
            live: vec![false; envs * spec.agents.len()],
            over: vec![false; envs],
            infos: Infos::new(envs),
            finals: same_step.then(|| Finals { observations: observations(), infos: Infos::new(envs) }),
        }
    }

    /// Whether this is shaped as [`Step::zeros`] would shape it.
    pub(crate) fn fits(&self, spec: &Spec, envs: usize, same_step: bool) -> bool {
        let fit = |observations: &Columns, infos: &Infos| {
            observations.len() == envs
                && *observations.layout() == spec.observation
                && infos.num_envs() == envs
        };
        fit(&self.observations, &self.infos)
            && [self.rewards.len(), self.terminated.len(), self.truncated.len()] == [envs * spec.slots(); 3]
            && (self.present.len(), self.over.len()) == (envs * spec.agents.len(), envs)
            && self.live.len() == self.present.len()
            && self.finals.as_ref().map_or(!same_step, |finals| fit(&finals.observations, &finals.infos))
    }

    /// Its memory, for [`Staged::step`](crate::Staged::step).
    pub fn targets(&mut self) -> Targets<'_> {
        let Self { observations, rewards, terminated, truncated, .. } = self;
        Targets { observations: observations.rows_mut(), rewards, terminated, truncated }
    }
}
