//! The results of a call, in memory that the caller owns.

use envyard_core::{Columns, Episodes, Infos, Spec, Targets};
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

    /// Fills in what a chunk, whose first env has this row, does not write to its targets.
    pub(crate) fn complete(&mut self, row: usize, chunk: &Episodes) {
        let (outcome, rows) = (chunk.outcome(), row..row + chunk.envs().len());
        let first_slot = row * chunk.spec().agents.len();
        self.over[rows.clone()].copy_from_slice(&outcome.over);
        self.present[first_slot..][..outcome.present.len()].copy_from_slice(&outcome.present);
        self.live[first_slot..][..chunk.live().len()].copy_from_slice(chunk.live());
        self.infos.copy_from(&outcome.infos, row, chunk.chosen());
        if let (Some(finals), Some((observations, infos))) = (&mut self.finals, chunk.finals()) {
            finals.observations.rows_mut().slice(rows).copy_from(observations, Some(&outcome.over));
            finals.infos.copy_from(infos, row, None);
        }
    }

    /// Copies env `from` of `source` into our env `to`, which must be zeroed.
    pub(crate) fn copy_env(&mut self, to: usize, source: &Self, from: usize) {
        let envs = self.over.len();
        let copy_observation = |ours: &mut Columns, theirs: &Columns| {
            ours.rows_mut().slice(to..to + 1).copy_from(theirs.rows().slice(from..from + 1), None);
        };
        fn copy_slots<T: Copy>(ours: &mut [T], theirs: &[T], [envs, to, from]: [usize; 3]) {
            let slots = ours.len() / envs;
            ours[to * slots..][..slots].copy_from_slice(&theirs[from * slots..][..slots]);
        }
        copy_observation(&mut self.observations, &source.observations);
        copy_slots(&mut self.rewards, &source.rewards, [envs, to, from]);
        for (ours, theirs) in [
            (&mut self.terminated, &source.terminated),
            (&mut self.truncated, &source.truncated),
            (&mut self.present, &source.present),
            (&mut self.live, &source.live),
            (&mut self.over, &source.over),
        ] {
            copy_slots(ours, theirs, [envs, to, from]);
        }
        self.infos.copy_env(to, &source.infos, from);
        if let (Some(ours), Some(theirs), true) = (&mut self.finals, &source.finals, source.over[from]) {
            copy_observation(&mut ours.observations, &theirs.observations);
            ours.infos.copy_env(to, &theirs.infos, from);
        }
    }

    /// Its memory, for [`Staged::step`](crate::Staged::step).
    #[doc(hidden)]
    pub fn targets(&mut self) -> Targets<'_> {
        let Self { observations, rewards, terminated, truncated, .. } = self;
        Targets { observations: observations.rows_mut(), rewards, terminated, truncated }
    }
}
