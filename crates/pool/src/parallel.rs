//! One multi-agent world, driven agent by agent as in PettingZoo's parallel interface.

use std::sync::Arc;

use envyard_core::{
    ActionSink, Actions, AgentInfo, AgentTable, Autoreset, Columns, DType, Dict, Error, ErrorKind, Result,
    Roster, Space, Value, bail, error,
};

use crate::reset::Reset;
use crate::step::Step;
use crate::vec_env::VecEnv;

/// What a reset or a step returns for one agent. After a reset, the reward is zero and the flags are false.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentStep {
    /// The agent's id.
    pub agent: Value,
    /// Its observation. In a turn-based game, `None` while it waits for its turn.
    pub observation: Value,
    /// Its reward.
    pub reward: f64,
    /// Whether it reached a terminal state.
    pub terminated: bool,
    /// Whether it was cut short.
    pub truncated: bool,
    /// Its info.
    pub info: Dict,
}

/// A world that never resets itself. The episode is over when [`ParallelEnv::agents`] is empty.
#[derive(Debug)]
pub struct ParallelEnv {
    pool: VecEnv,
    actions: ActionsByAgent,
}

impl ParallelEnv {
    /// Takes a pool of one world with autoreset disabled. Most users call `envyard::make_parallel` instead.
    pub fn new(pool: VecEnv) -> Result<Self> {
        if pool.num_envs() != 1 || pool.options().autoreset != Autoreset::Disabled {
            bail!(InvalidArgument, "a parallel env is one world without autoreset");
        }
        Ok(Self { actions: ActionsByAgent::new(&pool)?, pool })
    }

    /// The ids of all agents that can ever take part.
    pub fn possible_agents(&self) -> &[Value] {
        &self.pool.spec().agents
    }

    /// The ids of the agents that act in the next step.
    pub fn agents(&self) -> Vec<Value> {
        let agents = self.possible_agents().iter().zip(self.pool.live());
        agents.filter(|(_, is_live)| *is_live).map(|(id, _)| id.clone()).collect()
    }

    /// One agent's observation space.
    pub fn observation_space(&self, agent: impl Into<Value>) -> Result<&Space> {
        Ok(self.actions.roster.observations.layout(self.actions.index_of(&agent.into())?).space())
    }

    /// One agent's action space.
    pub fn action_space(&self, agent: impl Into<Value>) -> Result<&Space> {
        Ok(self.actions.roster.actions.layout(self.actions.index_of(&agent.into())?).space())
    }

    /// Starts an episode: `reset(42)`, `reset(None)`, or any [`Reset`].
    pub fn reset(&mut self, reset: impl Into<Reset>) -> Result<Vec<AgentStep>> {
        self.pool.reset(reset).map(|step| self.by_agent(&step))
    }

    /// Takes pairs of an agent's id and its action. Reports the agents that were live, and those that join.
    pub fn step<K: Into<Value>, A: Into<Value>>(
        &mut self,
        actions: impl IntoIterator<Item = (K, A)>,
    ) -> Result<Vec<AgentStep>> {
        self.actions.begin(&self.pool);
        for (agent, action) in actions {
            self.actions.set(self.actions.index_of(&agent.into())?, &action.into())?;
        }
        self.actions.finish()?;
        self.pool.step(&self.actions).map(|step| self.by_agent(&step))
    }

    /// Returns to a snapshot of [`ParallelEnv::pool`], and reports the agents that were reported then.
    pub fn restore(&mut self, snapshot: &[u8]) -> Result<Vec<AgentStep>> {
        self.pool.restore(snapshot).map(|step| self.by_agent(&step))
    }

    /// The pool of one, for snapshots, attributes, pictures and closing.
    pub fn pool(&mut self) -> &mut VecEnv {
        &mut self.pool
    }

    fn by_agent(&self, step: &Step) -> Vec<AgentStep> {
        let ids = self.possible_agents();
        let infos = AgentInfo::of_world(&step.infos, 0, &self.actions.roster);
        let report = |agent: usize| AgentStep {
            agent: ids[agent].clone(),
            observation: match step.has_observation(0, agent) {
                true => self.actions.roster.observations.value(step.observations.rows(), 0, agent),
                false => Value::None,
            },
            reward: step.rewards[agent],
            terminated: step.terminated[agent],
            truncated: step.truncated[agent],
            info: AgentInfo::dict(&infos, agent),
        };
        (0..ids.len()).filter(|&agent| step.present[agent]).map(report).collect()
    }
}

/// Collects one world's actions agent by agent: `begin`, any number of `set`, `finish`.
#[derive(Debug)]
pub struct ActionsByAgent {
    roster: Arc<Roster>,
    ids: Vec<Value>,
    columns: Columns,
    is_live: Vec<bool>,
    is_given: Vec<bool>,
}

impl ActionsByAgent {
    /// For the first world of `pool`.
    pub fn new(pool: &VecEnv) -> Result<Self> {
        let (roster, ids) = (pool.roster()?.clone(), pool.spec().agents.clone());
        let (is_live, is_given) = (vec![false; ids.len()], vec![false; ids.len()]);
        Ok(Self { columns: Columns::zeros(&pool.spec().action, 1), roster, ids, is_live, is_given })
    }

    /// An agent's place among the possible agents.
    pub fn index_of(&self, id: &Value) -> Result<usize> {
        let handle = id.as_int().ok().and_then(|handle| usize::try_from(handle).ok());
        let handle = handle.filter(|&index| self.ids.get(index) == Some(&Value::Int(index as i64)));
        handle.or_else(|| self.roster.index_of(id)).ok_or_else(|| self.unknown(id))
    }

    /// The error for an id that is no agent's.
    #[cold]
    pub fn unknown(&self, id: impl std::fmt::Display) -> Error {
        let first = Value::List(self.ids.iter().take(8).cloned().collect());
        error!(InvalidAction, "there is no agent {id}; the {} possible agents begin {first}", self.ids.len())
    }

    /// Whether the action of the agent at this index matters.
    #[inline]
    pub fn is_live(&self, agent: usize) -> bool {
        self.is_live[agent]
    }

    /// Forgets the last step's actions.
    #[inline]
    pub fn begin(&mut self, pool: &VecEnv) {
        self.is_live.iter_mut().zip(pool.live()).for_each(|(ours, theirs)| *ours = theirs);
        self.is_given.fill(false);
    }

    /// Takes the action of the agent at this index. That of an agent who is not live is ignored.
    #[inline]
    pub fn set(&mut self, agent: usize, action: &Value) -> Result<()> {
        if !self.is_live[agent] {
            return Ok(());
        }
        self.is_given[agent] = true;
        let (axis, mut worlds, mut table) =
            (&self.roster.actions, self.columns.rows_mut(), AgentTable::new());
        let (layout, mut row) = (axis.layout(agent), axis.row_mut(&mut worlds, 0, agent, &mut table));
        let stored = match (action, layout.space()) {
            (&Value::Int(number), Space::Discrete { dtype: DType::Int64, .. }) => {
                row.get_mut(0).map(|slot| slot[0] = number)
            }
            _ => row.set(layout, 0, action),
        };
        stored.map_err(|it| {
            it.with_kind(ErrorKind::InvalidAction).context(format_args!("agent {}", self.ids[agent]))
        })
    }

    /// Gives the idle action to the live agents that have none.
    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        for agent in 0..self.ids.len() {
            if self.is_live[agent] && !self.is_given[agent] {
                let Some(idle) = self.roster.idle_action.clone() else {
                    bail!(InvalidAction, "there is no action for the live agent {}", self.ids[agent]);
                };
                self.set(agent, &idle)?;
            }
        }
        Ok(())
    }
}

impl Actions for ActionsByAgent {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        self.columns.write(sink)
    }
}
