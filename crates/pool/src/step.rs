//! The results of a call, in memory that the caller owns.

use std::sync::Arc;

use envyard_core::{ArrayRef, Columns, Event, Infos, Roster, RowsMut, Spec};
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
    /// With many agents, which are still in the episode: all act in the next step, unless they take turns.
    /// Otherwise empty.
    pub live: Vec<bool>,
    /// For each turn-based game, the index of the agent who moves next. Otherwise empty.
    #[serde(default)]
    pub agent: Vec<usize>,
    /// For each env, whether this step ended its episode.
    pub over: Vec<bool>,
    /// For each env, whether its action reached it. It does not in a reset, or when next-step autoreset takes the step.
    #[serde(default)]
    pub acted: Vec<bool>,
    /// What has happened to some envs, in order: the ends of episodes if there are statistics, and restarts.
    #[serde(default)]
    pub events: Vec<(usize, Event)>,
    /// One dict for each env.
    pub infos: Infos,
    /// Under same-step autoreset, how episodes ended. Otherwise `None`.
    pub finals: Option<Finals>,
    /// For each env, how many steps the episode that it shows has taken: 0 after a reset.
    #[serde(default)]
    pub episode_steps: Vec<u32>,
    #[doc(hidden)]
    #[serde(skip)]
    pub roster: KnownRoster,
}

/// Tells a policy that has only a [`Step`] where each agent's mask is. It is no result, so all are equal.
#[derive(Clone, Default)]
pub struct KnownRoster(pub(crate) Option<Arc<Roster>>);

impl PartialEq for KnownRoster {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for KnownRoster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

/// The last observations and infos of the envs that are [`Step::over`]. Other rows mean nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finals {
    /// One row for each env.
    pub observations: Columns,
    /// One dict for each env.
    pub infos: Infos,
}

/// What a call has given besides observations, rewards and flags, borrowed. The fields are those of [`Step`].
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct StepView<'a> {
    pub present: &'a [bool],
    pub live: &'a [bool],
    pub agent: &'a [usize],
    pub over: &'a [bool],
    pub infos: &'a Infos,
    pub events: &'a [(usize, Event)],
    /// Only if same-step autoreset has replaced some episode.
    pub finals: Option<&'a Finals>,
}

/// The memory that a step's results go to. Flags and rewards are by slot, as in [`Step`].
pub struct Targets<'a> {
    /// One row for each env.
    pub observations: RowsMut<'a>,
    /// May be empty, as after a reset, and then the flags are too.
    pub rewards: &'a mut [f64],
    /// As long as `rewards`.
    pub terminated: Flags<'a>,
    /// As long as `rewards`.
    pub truncated: Flags<'a>,
}

/// Memory that flags go to.
pub enum Flags<'a> {
    /// That of a [`Step`].
    Bools(&'a mut [bool]),
    /// That of a binding, which may hold any bytes until it is written.
    Bytes(&'a mut [u8]),
}

impl Flags<'_> {
    /// Overwrites all of them.
    #[inline]
    pub fn set(&mut self, flags: &[bool]) {
        match self {
            Self::Bools(bools) => bools.copy_from_slice(flags),
            Self::Bytes(bytes) => bytes.copy_from_slice(ArrayRef::new(flags).bytes),
        }
    }

    #[inline]
    fn take_front(&mut self, len: usize) -> Self {
        match self {
            Self::Bools(bools) => Self::Bools(front(bools, len)),
            Self::Bytes(bytes) => Self::Bytes(front(bytes, len)),
        }
    }
}

#[inline]
fn front<'a, T>(all: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    all.split_off_mut(..len).unwrap_or_default()
}

impl<'a> Targets<'a> {
    /// Targets for observations alone.
    pub fn observations(observations: RowsMut<'a>) -> Self {
        Self {
            observations,
            rewards: &mut [],
            terminated: Flags::Bools(&mut []),
            truncated: Flags::Bools(&mut []),
        }
    }

    /// Splits off the targets of the first `envs` envs, each of which has `slots` slots.
    #[inline]
    pub fn take_front(&mut self, envs: usize, slots: usize) -> Self {
        Self {
            observations: self.observations.take_front(envs),
            rewards: front(&mut self.rewards, envs * slots),
            terminated: self.terminated.take_front(envs * slots),
            truncated: self.truncated.take_front(envs * slots),
        }
    }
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
            agent: vec![0; if spec.takes_turns() { envs } else { 0 }],
            roster: KnownRoster(spec.roster.clone()),
            over: vec![false; envs],
            acted: vec![false; envs],
            episode_steps: vec![0; envs],
            events: Vec::new(),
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
            && [self.live.len(), self.acted.len(), self.episode_steps.len()]
                == [self.present.len(), envs, envs]
            && self.agent.len() == if spec.takes_turns() { envs } else { 0 }
            && self.finals.as_ref().map_or(!same_step, |finals| fit(&finals.observations, &finals.infos))
    }

    /// Empties what [`Step::add`] appends to.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.infos.clear();
        self.events.clear();
        self.finals.iter_mut().for_each(|finals| finals.infos.clear());
    }

    /// Takes the results of a chunk whose first env has this row. Only the `chosen` envs, or all, have infos.
    #[inline]
    pub(crate) fn add(&mut self, row: usize, chunk: StepView, chosen: Option<&[bool]>) {
        let rows = row..row + chunk.over.len();
        self.over[rows.clone()].copy_from_slice(chunk.over);
        if !chunk.live.is_empty() {
            let first_slot = row * (chunk.live.len() / rows.len());
            self.present[first_slot..][..chunk.present.len()].copy_from_slice(chunk.present);
            self.live[first_slot..][..chunk.live.len()].copy_from_slice(chunk.live);
            self.agent.get_mut(rows.clone()).unwrap_or_default().copy_from_slice(chunk.agent);
        }
        self.infos.copy_from(chunk.infos, row, chosen);
        if !chunk.events.is_empty() {
            // All envs may end at once, and no later step is to allocate for that.
            self.events.reserve(self.over.len().saturating_sub(self.events.len()));
            self.events.extend(chunk.events.iter().map(|(env, event)| (row + env, event.clone())));
        }
        if let (Some(ours), Some(theirs)) = (&mut self.finals, chunk.finals) {
            ours.observations.rows_mut().slice(rows).copy_from(theirs.observations.rows(), Some(chunk.over));
            ours.infos.copy_from(&theirs.infos, row, None);
        }
    }

    /// For each env, whether it has been built anew after a failure since it was last reported.
    pub fn restarted(&self) -> Vec<bool> {
        let mut mask = vec![false; self.over.len()];
        self.events.iter().for_each(|(env, event)| mask[*env] |= matches!(event, Event::Restarted(_)));
        mask
    }

    /// All but the observations, rewards and flags.
    #[doc(hidden)]
    pub fn view(&self) -> StepView<'_> {
        let Self { present, live, agent, over, infos, events, finals, .. } = self;
        StepView {
            present,
            live,
            agent,
            over,
            infos,
            events,
            finals: finals.as_ref().filter(|_| over.contains(&true)),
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
        copy_slots(&mut self.agent, &source.agent, [envs, to, from]);
        copy_slots(&mut self.episode_steps, &source.episode_steps, [envs, to, from]);
        copy_slots(&mut self.rewards, &source.rewards, [envs, to, from]);
        for (ours, theirs) in [
            (&mut self.terminated, &source.terminated),
            (&mut self.truncated, &source.truncated),
            (&mut self.present, &source.present),
            (&mut self.live, &source.live),
            (&mut self.over, &source.over),
            (&mut self.acted, &source.acted),
        ] {
            copy_slots(ours, theirs, [envs, to, from]);
        }
        self.infos.copy_env(to, &source.infos, from);
        self.events
            .extend(source.events.iter().filter(|it| it.0 == from).map(|(_, event)| (to, event.clone())));
        if let (Some(ours), Some(theirs), true) = (&mut self.finals, &source.finals, source.over[from]) {
            copy_observation(&mut ours.observations, &theirs.observations);
            ours.infos.copy_env(to, &theirs.infos, from);
        }
    }

    /// Its memory, for [`Staged::step`](crate::Staged::step).
    #[doc(hidden)]
    pub fn targets(&mut self) -> Targets<'_> {
        let Self { observations, rewards, terminated, truncated, .. } = self;
        let (terminated, truncated) = (Flags::Bools(terminated), Flags::Bools(truncated));
        Targets { observations: observations.rows_mut(), rewards, terminated, truncated }
    }
}
