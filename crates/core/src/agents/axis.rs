//! Where each agent's observation or action lies in its world's row.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{AgentTable, Layout, Result, Rows, RowsMut, Space, Value, bail};

/// The observation spaces or the action spaces of all agents, and the space of the world that they make.
///
/// Equal spaces of fixed size are stacked, so a column is `[env, agent, ...]`. Otherwise the world's space
/// is a Dict by agent id, and each agent has columns of its own. Agents that take turns share one row of actions.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentAxis {
    world: Arc<Layout>,
    /// One for all if stacked, else one for each agent.
    layouts: Vec<Layout>,
    /// Where each agent's leaves begin among the world's. Empty if stacked.
    first_leaves: Vec<usize>,
    is_shared: bool,
}

impl AgentAxis {
    /// Takes one space for all agents, or one for each.
    pub fn new(agents: &[Value], mut spaces: Vec<Space>) -> Result<Self> {
        if spaces.is_empty() || ![1, agents.len()].contains(&spaces.len()) {
            bail!(InvalidArgument, "{} agents cannot have {} spaces", agents.len(), spaces.len());
        }
        let first = Layout::new(spaces[0].clone())?;
        let are_equal = spaces.iter().all(|space| space == first.space());
        if are_equal && first.leaves().iter().all(|leaf| leaf.dtype.is_some()) {
            let world = Arc::new(Layout::new(first.space().stacked(agents.len())?)?);
            return Ok(Self { world, layouts: vec![first], first_leaves: Vec::new(), is_shared: false });
        }
        spaces.resize(agents.len(), first.space().clone());
        let world = Arc::new(Layout::new(Space::dict(agents.iter().cloned().zip(spaces.iter().cloned())))?);
        let layouts = spaces.into_iter().map(Layout::new).collect::<Result<Vec<_>>>()?;
        let first_leaves = layouts
            .iter()
            .scan(0, |next, layout| Some(std::mem::replace(next, *next + layout.leaves().len())));
        Ok(Self { world, first_leaves: first_leaves.collect(), layouts, is_shared: false })
    }

    /// The same with one row for all agents, if they are stacked.
    pub(crate) fn shared(self) -> Self {
        match self.is_stacked() {
            true => Self { world: Arc::new(self.layouts[0].clone()), is_shared: true, ..self },
            false => self,
        }
    }

    /// Whether the world's space is that of one agent: whichever moves.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Whether columns have an agent axis.
    #[inline]
    pub fn is_stacked(&self) -> bool {
        self.first_leaves.is_empty() && !self.is_shared
    }

    /// The whole world's space.
    pub fn world(&self) -> &Arc<Layout> {
        &self.world
    }

    /// One agent's space.
    #[inline]
    pub fn layout(&self, agent: usize) -> &Layout {
        self.locate(agent).0
    }

    /// An agent's layout, its first leaf among the world's, and its index along the agent axis.
    #[inline]
    pub fn locate(&self, agent: usize) -> (&Layout, usize, usize) {
        match self.first_leaves.get(agent) {
            Some(&first_leaf) => (&self.layouts[agent], first_leaf, 0),
            None => (&self.layouts[0], 0, if self.is_shared { 0 } else { agent }),
        }
    }

    /// The agent to whom an element of one of the world's leaves belongs.
    pub(crate) fn agent_at(&self, leaf: usize, element: usize) -> usize {
        match self.is_stacked() {
            true => element / self.layouts[0].leaves()[leaf].shape.iter().product::<usize>(),
            false => self.first_leaves.partition_point(|&first| first <= leaf) - 1,
        }
    }

    /// The one row that is an agent's part of world `env`.
    #[inline]
    pub fn row<'t>(&self, worlds: Rows<'t>, env: usize, agent: usize, table: &'t mut AgentTable) -> Rows<'t> {
        let (layout, first_leaf, index) = self.locate(agent);
        worlds.part(env, first_leaf, index, layout, table)
    }

    /// The same row, to write.
    #[inline]
    pub fn row_mut<'t>(
        &self,
        worlds: &'t mut RowsMut,
        env: usize,
        agent: usize,
        table: &'t mut AgentTable,
    ) -> RowsMut<'t> {
        let (layout, first_leaf, index) = self.locate(agent);
        worlds.part(env, first_leaf, index, layout, table)
    }

    /// An agent's part of world `env`, as a value.
    pub fn value(&self, worlds: Rows, env: usize, agent: usize) -> Value {
        self.row(worlds, env, agent, &mut AgentTable::new()).value(self.layout(agent), 0)
    }
}

impl RowsMut<'_> {
    /// Writes what stands for an agent that is not reported: zeros, and `None` where values have no fixed size.
    #[inline]
    pub fn clear(&mut self) {
        for leaf in 0..self.view().leaves() {
            self.bytes_mut(leaf).fill(0);
            self.values_mut(leaf).fill(Value::None);
        }
    }
}

/// What a multi-agent [`Spec`](crate::Spec) knows about each agent.
#[derive(Clone, Debug, PartialEq)]
pub struct Roster {
    /// The agents' observation spaces.
    pub observations: AgentAxis,
    /// The agents' action spaces.
    pub actions: AgentAxis,
    /// What a live agent does when the caller names no action for it. Without one, that is an error.
    pub idle_action: Option<Value>,
    /// Whether only one agent acts in each step.
    pub takes_turns: bool,
    /// Each id's place among the agents, by its debug form.
    pub(crate) indices: HashMap<String, usize>,
}

impl Roster {
    /// The number of possible agents.
    pub fn num_agents(&self) -> usize {
        self.indices.len()
    }

    /// An agent's place among the possible agents.
    pub fn index_of(&self, id: &Value) -> Option<usize> {
        self.indices.get(&format!("{id:?}")).copied()
    }
}
