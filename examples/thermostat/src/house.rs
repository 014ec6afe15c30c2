//! An env with many agents.

use envyard::{Args, Context, Env, MultiAgentEnv, Observation, Result, Space, Turn, Value};
use serde::{Deserialize, Serialize};

use crate::room::Room;

/// Two rooms, each with an agent at its heater.
#[derive(Serialize, Deserialize)]
pub struct House([Room; 2]);

impl House {
    pub fn new(args: &mut Args) -> Result<Self> {
        Room::new(args).map(|room| Self([room.clone(), room]))
    }
}

impl MultiAgentEnv for House {
    fn agents(&self) -> Vec<Value> {
        vec!["kitchen".into(), "attic".into()]
    }

    fn spaces(&self) -> (Vec<Space>, Vec<Space>) {
        self.0.iter().map(Room::spaces).unzip()
    }

    fn reset(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        self.0.iter_mut().enumerate().try_for_each(|(agent, room)| room.reset(context).and(turn.join(agent)))
    }

    fn step(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        for (agent, room) in self.0.iter_mut().enumerate() {
            let transition = room.step(turn.action(agent)?, context)?;
            turn.report(agent, transition);
        }
        Ok(())
    }

    fn observe(&mut self, agent: usize, out: &mut Observation) -> Result<()> {
        self.0[agent].observe(out)
    }
}
