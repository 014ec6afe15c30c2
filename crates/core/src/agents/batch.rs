//! Makes a batch of multi-agent worlds.

use std::ops::Range;
use std::sync::Arc;

use super::env::Stage;
use super::{MultiAgentEnv, Roster, Turn, TurnBasedEnv};
use crate::instances::{Instances, failure};
use crate::outcome::nan_reward;
use crate::snapshot::{Reader, Writer};
use crate::{
    Access, AgentTable, Args, Arguments, Blueprint, Command, Context, Dict, ErrorKind, Observation, Orders,
    Outcome, Progress, Result, RowsMut, Sim, Spec, Value, bail,
};

/// Worlds of one type as a [`Sim`], each with its own generator. An agent that is not reported has zeros
/// for its observation.
pub struct MultiAgentBatch<E> {
    all: Instances<E>,
    /// By slot.
    stages: Vec<Stage>,
    spec: Spec,
    roster: Arc<Roster>,
    /// Only if the agents take turns.
    mover_of: Option<fn(&E) -> usize>,
}

impl<E: TurnBasedEnv> MultiAgentBatch<E> {
    /// As [`MultiAgentBatch::new`], for games whose agents take turns.
    pub fn of_games(num_envs: usize, build: impl Fn(usize) -> Result<E> + Send + 'static) -> Result<Self> {
        let batch = Self::new(num_envs, build)?;
        let spec = batch.spec.in_turns();
        let roster = spec.roster.clone().expect("a multi-agent spec has a roster");
        Ok(Self { spec, roster, mover_of: Some(E::mover), ..batch })
    }
}

impl<E: MultiAgentEnv> MultiAgentBatch<E> {
    /// Builds `num_envs` worlds, whose agents and spaces must be equal. `build` gets each one's index.
    pub fn new(num_envs: usize, build: impl Fn(usize) -> Result<E> + Send + 'static) -> Result<Self> {
        let all = Instances::new(num_envs, build)?;
        let envs = &all.envs;
        let spec_of =
            |env: &E| Spec::multi_agent(env.agents(), env.spaces(), env.idle_action(), env.metadata());
        let spec = spec_of(&envs[0])?;
        let spaces = envs[0].spaces();
        if let Some(odd) = envs.iter().position(|env| env.spaces() != spaces || env.agents() != spec.agents) {
            spec.expect_same(&spec_of(&envs[odd])?).map_err(|error| error.at_env(odd))?;
        }
        Ok(Self {
            all,
            stages: vec![Stage::Outside; num_envs * spec.agents.len()],
            roster: spec.roster.clone().expect("a multi-agent spec has a roster"),
            mover_of: None,
            spec,
        })
    }

    fn slots(&self, env: usize) -> Range<usize> {
        env * self.spec.agents.len()..(env + 1) * self.spec.agents.len()
    }

    #[inline]
    fn command(&mut self, env: usize, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.all.progress.enter(env);
        let (slots, is_step) = (self.slots(env), orders.commands[env] == Command::Step);
        let stages = &mut self.stages[slots.clone()];
        match is_step {
            true => {
                stages.iter_mut().for_each(|it| *it = if *it == Stage::Ending { Stage::Gone } else { *it })
            }
            false => stages.fill(Stage::Outside),
        }
        let mut turn = Turn {
            stages,
            rewards: &mut outcome.rewards[slots.clone()],
            terminated: &mut outcome.terminated[slots.clone()],
            truncated: &mut outcome.truncated[slots.clone()],
            actions: is_step.then(|| orders.actions.slice(env..env + 1)),
            axis: &self.roster.actions,
            table: AgentTable::new(),
        };
        let mut context = Context::of(env, orders, &mut self.all.rngs[env], &mut outcome.infos);
        match is_step {
            true => self.all.envs[env].step(&mut turn, &mut context)?,
            false => self.all.envs[env].reset(&mut turn, &mut context)?,
        }
        if turn.rewards.iter().fold(false, |seen, reward| seen | reward.is_nan()) {
            return Err(nan_reward(env));
        }
        let has_live_agent = turn.stages.contains(&Stage::Live);
        if !has_live_agent && !is_step {
            bail!(MalformedResult, "no agent joined in the reset");
        }
        if let Some(mover) = self.mover_of.map(|mover_of| mover_of(&self.all.envs[env])) {
            if turn.stages.get(mover).is_none_or(|&stage| has_live_agent && stage != Stage::Live) {
                bail!(MalformedResult, "the agent at index {mover} is to move, but is not live");
            }
            outcome.movers[env] = mover;
        }
        outcome.over[env] = !has_live_agent;
        let present = outcome.present[slots].iter_mut();
        present.zip(&*turn.stages).for_each(|(present, stage)| *present = stage.is_reported());
        Ok(())
    }

    /// `out` has one row for each slot if the agents are stacked, and else one for each world.
    #[inline]
    fn observe_world(&mut self, env: usize, out: &mut RowsMut, table: &mut AgentTable) -> Result<()> {
        self.all.progress.enter(env);
        let (axis, slots) = (&self.roster.observations, self.slots(env));
        let world = &mut self.all.envs[env];
        for (agent, slot) in slots.enumerate() {
            let mut row = match axis.is_stacked() {
                true => out.slice(slot..slot + 1),
                false => axis.row_mut(out, env, agent, table),
            };
            if self.stages[slot].is_reported() {
                Observation::fill(axis.layout(agent), &mut row, 0, |out| world.observe(agent, out))?;
            } else {
                row.clear();
            }
        }
        Ok(())
    }
}

impl<E: MultiAgentEnv> Sim for MultiAgentBatch<E> {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.all.envs.len()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.all.seed(orders);
        (0..self.all.envs.len()).filter(|&env| orders.commands[env] != Command::Hold).try_for_each(|env| {
            self.command(env, orders, outcome).map_err(|error| failure(error, env, ErrorKind::EnvFailure))
        })
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let (axis, [mut all, mut own]) = (&self.roster.observations, [AgentTable::new(), AgentTable::new()]);
        let rows_per_world = if axis.is_stacked() { self.spec.slots() } else { 1 };
        let mut out = out.by_agent(rows_per_world, axis.layout(0), &mut all);
        (0..self.all.envs.len()).filter(|&env| which.is_none_or(|which| which[env])).try_for_each(|env| {
            let written = self.observe_world(env, &mut out, &mut own);
            written.map_err(|error| failure(error, env, ErrorKind::MalformedResult).during("observe"))
        })
    }

    fn progress(&mut self) -> Option<Arc<Progress>> {
        Some(self.all.progress.clone())
    }

    fn check_options(&mut self, options: &Dict) -> Result<()> {
        self.all.envs[0].check_options(options)
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        self.all.envs[env].render()
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        self.all.envs[env].attribute(name, access)
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&(self.all.saved_rng(env), &self.stages[self.slots(env)], &self.all.envs[env]))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (rng, stages, saved): (_, Vec<Stage>, _) = state.take()?;
        let slots = self.slots(env);
        if stages.len() != slots.len() {
            bail!(Snapshot, "the saved world has {} agents, not {}", stages.len(), slots.len());
        }
        self.all.envs[env].restore(saved)?;
        self.all.restore_rng(env, rng);
        self.stages[slots].copy_from_slice(&stages);
        Ok(())
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        self.all.rebuild(failed.map_or(0..0, |env| env..env + 1))
    }
}

impl Blueprint {
    /// For multi-agent worlds, each built from its index in the pool.
    pub fn of_worlds<E: MultiAgentEnv>(build: impl Fn(usize) -> Result<E> + Send + Sync + 'static) -> Self {
        let build = Arc::new(build);
        Self::of_batches(move |envs| {
            let build = build.clone();
            MultiAgentBatch::new(envs.len(), move |env| build(envs.start + env))
        })
    }

    /// For turn-based games, each built from its arguments. One that `construct` does not read is an error.
    pub fn games_from_arguments<E: TurnBasedEnv>(
        arguments: &Arguments,
        construct: impl Fn(&mut Args) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new((arguments.clone(), construct));
        Self::of_batches(move |envs| {
            let shared = shared.clone();
            MultiAgentBatch::of_games(envs.len(), move |env| shared.0.construct(envs.start + env, &shared.1))
        })
    }

    /// For multi-agent worlds, each built from its arguments. One that `construct` does not read is an error.
    pub fn worlds_from_arguments<E: MultiAgentEnv>(
        arguments: &Arguments,
        construct: impl Fn(&mut Args) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        let arguments = arguments.clone();
        Self::of_worlds(move |env| arguments.construct(env, &construct))
    }
}
