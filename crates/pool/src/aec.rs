//! Turn-based games: one of them move by move, and what a batch of them shows its movers.

use std::sync::Arc;

use envyard_core::{AgentTable, Columns, Result, Value, bail};

use crate::parallel::{AgentStep, ParallelEnv};
use crate::reset::Reset;
use crate::step::Step;
use crate::vec_env::VecEnv;

/// A game that never resets itself. It is over when [`AecEnv::mover`] is `None`.
#[derive(Debug)]
pub struct AecEnv(ParallelEnv);

impl AecEnv {
    /// Takes a pool of one game with autoreset disabled. Most users call `envyard::make_aec` instead.
    pub fn new(pool: VecEnv) -> Result<Self> {
        pool.expect_turns(true)?;
        ParallelEnv::new(pool).map(Self)
    }

    /// The ids of all agents that can ever take part.
    pub fn possible_agents(&self) -> &[Value] {
        self.0.possible_agents()
    }

    /// The id of the agent who moves next.
    pub fn mover(&self) -> Option<Value> {
        self.0.agents().pop()
    }

    /// Starts a game, and reports as [`AecEnv::step`] does.
    pub fn reset(&mut self, reset: impl Into<Reset>) -> Result<Vec<AgentStep>> {
        self.0.reset(reset)
    }

    /// Makes the mover's move, and reports every agent in the game. Those that wait have no observation.
    pub fn step(&mut self, action: impl Into<Value>) -> Result<Vec<AgentStep>> {
        let mover = self.mover();
        self.0.step(mover.map(|mover| (mover, action)))
    }

    /// Returns to a snapshot of [`AecEnv::pool`].
    pub fn restore(&mut self, snapshot: &[u8]) -> Result<Vec<AgentStep>> {
        self.0.restore(snapshot)
    }

    /// The pool of one, for spaces, masks, snapshots, attributes and closing.
    pub fn pool(&mut self) -> &mut VecEnv {
        self.0.pool()
    }
}

impl Step {
    /// Whether an agent's observation is given: it is present and, in a game, moves next or has just ended.
    pub fn has_observation(&self, env: usize, agent: usize) -> bool {
        let slot = env * (self.rewards.len() / self.over.len()) + agent;
        let is_waiting = self.agent.get(env).is_some_and(|&mover| mover != agent);
        self.present.get(slot) != Some(&false)
            && (!is_waiting || self.terminated[slot] || self.truncated[slot])
    }
}

impl VecEnv {
    /// For each game, the index of the agent who moves next. Empty unless the agents take turns.
    pub fn movers(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().flat_map(|chunk| &chunk.movers).copied()
    }

    /// Fails unless the envs have many agents, who take turns or do not.
    #[doc(hidden)]
    pub fn expect_turns(&self, wanted: bool) -> Result<()> {
        let id = &self.options().id;
        match (self.roster()?.takes_turns, wanted) {
            (true, false) => bail!(InvalidArgument, "{id} is an AEC env: use make_aec or make_aec_vec"),
            (false, true) => {
                bail!(
                    InvalidArgument,
                    "the agents of {id} act at once: use make_parallel or make_parallel_vec"
                )
            }
            _ => Ok(()),
        }
    }

    /// One row for each game of `step`: the observation of the agent who moves next.
    pub fn movers_observations(&self, step: &Step) -> Result<Columns> {
        self.expect_turns(true)?;
        let axis = &self.roster()?.observations;
        if !axis.is_stacked() || step.observations.layout() != axis.world() {
            bail!(
                InvalidArgument,
                "expected results of these envs, whose agents have equal observation spaces"
            );
        }
        let (mut seen, mut table) =
            (Columns::zeros(&Arc::new(axis.layout(0).clone()), step.agent.len()), AgentTable::new());
        for (env, &mover) in step.agent.iter().enumerate() {
            let own = axis.row(step.observations.rows(), env, mover, &mut table);
            seen.rows_mut().slice(env..env + 1).copy_from(own, None);
        }
        Ok(seen)
    }
}
