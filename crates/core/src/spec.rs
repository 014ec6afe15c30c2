//! The spaces and agents of a batch.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{AgentAxis, Dict, Layout, Result, Roster, Space, Value, bail};

/// What is the same for every env of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// One env's observation. With many agents this is the whole world's, agent axis included.
    pub observation: Arc<Layout>,
    /// One env's action, likewise.
    pub action: Arc<Layout>,
    /// The ids of all agents that can ever take part. Empty for a single-agent env.
    pub agents: Vec<Value>,
    /// Each agent's own spaces. `None` for a single-agent env.
    pub roster: Option<Arc<Roster>>,
    /// Gymnasium's `metadata`: `render_modes`, `render_fps` and the like.
    pub metadata: Dict,
}

impl Spec {
    /// A single-agent env with no metadata.
    pub fn new(observation: Space, action: Space) -> Result<Self> {
        Ok(Self {
            observation: Arc::new(
                Layout::new(observation).map_err(|error| error.context("observation space"))?,
            ),
            action: Arc::new(Layout::new(action).map_err(|error| error.context("action space"))?),
            agents: Vec::new(),
            roster: None,
            metadata: Dict::new(),
        })
    }

    /// A world of these agents. Each list of spaces has one entry for all agents, or one for each.
    pub fn multi_agent(
        agents: Vec<Value>,
        (observations, actions): (Vec<Space>, Vec<Space>),
        idle_action: Option<Value>,
        metadata: Dict,
    ) -> Result<Self> {
        if agents.is_empty() {
            bail!(InvalidArgument, "a multi-agent env needs at least one possible agent");
        }
        let mut indices = HashMap::new();
        if let Some(twice) =
            agents.iter().find(|id| indices.insert(format!("{id:?}"), indices.len()).is_some())
        {
            bail!(InvalidArgument, "the agent {twice} is listed twice");
        }
        let axis = |spaces, name| AgentAxis::new(&agents, spaces).map_err(|error| error.context(name));
        let (observations, actions) =
            (axis(observations, "observation space")?, axis(actions, "action space")?);
        Ok(Self {
            observation: observations.world().clone(),
            action: actions.world().clone(),
            roster: Some(Arc::new(Roster {
                observations,
                actions,
                idle_action,
                takes_turns: false,
                indices,
            })),
            agents,
            metadata,
        })
    }

    /// The same world with agents that take turns. If their action spaces are equal, an env's action is its mover's.
    pub fn in_turns(self) -> Self {
        let Some(roster) = self.roster.as_deref().cloned() else { return self };
        let roster = Roster { actions: roster.actions.shared(), takes_turns: true, ..roster };
        Self { action: roster.actions.world().clone(), roster: Some(Arc::new(roster)), ..self }
    }

    /// Whether there are many agents, of whom only one acts in each step.
    #[inline]
    pub fn takes_turns(&self) -> bool {
        self.roster.as_ref().is_some_and(|roster| roster.takes_turns)
    }

    /// How many rewards one env gives on a step: one for each agent.
    #[inline]
    pub fn slots(&self) -> usize {
        self.agents.len().max(1)
    }

    /// Fails unless envs of the two specs can share a batch.
    pub fn expect_same(&self, other: &Self) -> Result<()> {
        for (name, ours, theirs) in
            [("observation", &self.observation, &other.observation), ("action", &self.action, &other.action)]
        {
            if ours != theirs {
                let (ours, theirs) = (ours.space(), theirs.space());
                bail!(InvalidArgument, "its {name} space is {theirs}, but the first env's is {ours}");
            }
        }
        if self.agents != other.agents {
            bail!(InvalidArgument, "its agents are not those of the first env");
        }
        Ok(())
    }
}
