//! Makes a batch of multi-agent worlds.

use std::ops::Range;
use std::sync::Arc;

use super::env::Stage;
use super::{MultiAgentEnv, Roster, Turn};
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
            spec,
        })
    }

    fn slots(&self, env: usize) -> Range<usize> {
        env * self.spec.agents.len()..(env + 1) * self.spec.agents.len()
    }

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
        outcome.over[env] = !has_live_agent;
        let present = outcome.present[slots].iter_mut();
        present.zip(&*turn.stages).for_each(|(present, stage)| *present = stage.is_reported());
        Ok(())
    }

    fn observe_world(&mut self, env: usize, out: &mut RowsMut) -> Result<()> {
        self.all.progress.enter(env);
        let (axis, mut table) = (&self.roster.observations, AgentTable::new());
        for (agent, stage) in self.stages[self.slots(env)].iter().enumerate() {
            let mut row = axis.row_mut(out, env, agent, &mut table);
            if stage.is_reported() {
                Observation::fill(axis.layout(agent), &mut row, 0, |out| {
                    self.all.envs[env].observe(agent, out)
                })?;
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
        (0..self.all.envs.len()).filter(|&env| which.is_none_or(|which| which[env])).try_for_each(|env| {
            let written = self.observe_world(env, out);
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

    /// For multi-agent worlds, each built from its arguments. One that `construct` does not read is an error.
    pub fn worlds_from_arguments<E: MultiAgentEnv>(
        arguments: &Arguments,
        construct: impl Fn(&mut Args) -> Result<E> + Send + Sync + 'static,
    ) -> Self {
        let arguments = arguments.clone();
        Self::of_worlds(move |env| arguments.construct(env, &construct))
    }
}
