//! What the author of a native multi-agent env writes.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::AgentAxis;
use crate::{
    Access, Action, AgentTable, Context, Dict, Observation, Result, Rows, Space, Transition, Value, bail,
};

/// The dynamics of one world in which agents act at the same time. Agents are counted in the order of
/// [`MultiAgentEnv::agents`].
///
/// An agent is reported from the call in which it joins to the step that ends it, and never after. The
/// episode is over when no agent is left. The world's serde form is its snapshot.
pub trait MultiAgentEnv: Serialize + DeserializeOwned + Send + 'static {
    /// The ids of all agents that can ever take part.
    fn agents(&self) -> Vec<Value>;

    /// The observation spaces and the action spaces: one for all agents, or one for each.
    fn spaces(&self) -> (Vec<Space>, Vec<Space>);

    /// Starts an episode, and has the first agents [join](Turn::join).
    fn reset(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()>;

    /// Takes the live agents' [actions](Turn::action), and [reports](Turn::report) what came of them.
    ///
    /// An info array whose first axis is as long as the list of agents holds one entry for each agent.
    fn step(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()>;

    /// Writes every leaf of the observation of an agent that is reported. It may update caches, but must
    /// not change what later calls return.
    fn observe(&mut self, agent: usize, out: &mut Observation) -> Result<()>;

    /// What a live agent does when the caller names no action for it. By default that is an error.
    fn idle_action(&self) -> Option<Value> {
        None
    }

    /// Refuses reset options before any world moves.
    fn check_options(&self, _options: &Dict) -> Result<()> {
        Ok(())
    }

    /// PettingZoo's `metadata`.
    fn metadata(&self) -> Dict {
        Dict::new()
    }

    /// An RGB array of shape `[height, width, 3]` or text, as the `render_mode` argument asked.
    fn render(&self) -> Result<Value> {
        Ok(Value::None)
    }

    /// Reads, sets or calls an attribute.
    fn attribute(&mut self, name: &str, _access: Access) -> Result<Value> {
        bail!(MissingAttribute, "the native env has no attribute `{name}`")
    }

    /// Becomes the `saved` env. Override this to keep fields that serde skips, or to refuse a state.
    fn restore(&mut self, saved: Self) -> Result<()> {
        *self = saved;
        Ok(())
    }
}

/// A world in which only one agent acts in each step. Register it with
/// [`Blueprint::games_from_arguments`](crate::Blueprint::games_from_arguments).
///
/// Its `step` reads the mover's action alone, and may report rewards and endings for any agent.
pub trait TurnBasedEnv: MultiAgentEnv {
    /// The live agent who moves next. Once the game is over, any agent.
    fn mover(&self) -> usize;
}

/// How far an agent is in an episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    Outside,
    Live,
    /// Ended in the latest step, so it is reported once more.
    Ending,
    Gone,
}

impl Stage {
    pub fn is_reported(self) -> bool {
        matches!(self, Self::Live | Self::Ending)
    }
}

/// The agents' side of one reset or step.
pub struct Turn<'a> {
    pub(super) stages: &'a mut [Stage],
    pub(super) rewards: &'a mut [f64],
    pub(super) terminated: &'a mut [bool],
    pub(super) truncated: &'a mut [bool],
    /// The world's row; none in a reset.
    pub(super) actions: Option<Rows<'a>>,
    pub(super) axis: &'a AgentAxis,
    pub(super) table: AgentTable,
}

impl Turn<'_> {
    /// Whether the agent has joined and not ended. Only such an agent's action means anything.
    #[inline]
    pub fn is_live(&self, agent: usize) -> bool {
        self.stages[agent] == Stage::Live
    }

    /// Brings an agent into the episode. One that has ended cannot come back.
    #[inline]
    pub fn join(&mut self, agent: usize) -> Result<()> {
        if matches!(self.stages[agent], Stage::Ending | Stage::Gone) {
            bail!(MalformedResult, "the agent at index {agent} has ended, and cannot join again");
        }
        self.stages[agent] = Stage::Live;
        Ok(())
    }

    /// The action of an agent that was live when this step began.
    #[inline]
    pub fn action(&mut self, agent: usize) -> Result<Action<'_>> {
        let Some(world) = self.actions else { bail!(InvalidState, "there are no actions in a reset") };
        Ok(Action::new(self.axis.layout(agent), self.axis.row(world, 0, agent, &mut self.table), 0))
    }

    /// Gives a live agent its reward and its ending. It has no effect on any other agent, or in a reset.
    #[inline]
    pub fn report(&mut self, agent: usize, Transition { reward, terminated, truncated }: Transition) {
        if self.is_live(agent) && self.actions.is_some() {
            (self.rewards[agent], self.terminated[agent], self.truncated[agent]) =
                (reward, terminated, truncated);
            if terminated | truncated {
                self.stages[agent] = Stage::Ending;
            }
        }
    }
}
