//! A PettingZoo parallel env's share of a worker's messages. `parallel.py` is the other end.
//!
//! In the answer for one world, the first flag says whether it is over. The info is by agent. Every agent's
//! reward follows, then every agent's flags, in a turn-based game the next mover, and then the observed agents'
//! leaves of no fixed size.

use envyard_core::{AgentInfo, AgentTable, Dict, Outcome, Result, Roster, RowsMut, Space, Spec, Value};

use crate::codec::{Decoder, garbled};

const PRESENT: u8 = 1;
const TERMINATED: u8 = 2;
const TRUNCATED: u8 = 4;
/// Present, but not observed.
const WAITING: u8 = 8;

/// The spec of a world, from its two Dict spaces by agent.
pub fn world_spec(observation: Space, action: Space, metadata: Dict) -> Result<Spec> {
    let (Space::Dict(observations), Space::Dict(actions)) = (observation, action) else {
        return Err(garbled());
    };
    let (agents, observations) = observations.into_iter().unzip();
    let actions = actions.into_iter().map(|(_, space)| space).collect();
    Spec::multi_agent(agents, (observations, actions), None, metadata)
}

/// Takes the infos of world `env`, and reads what follows them in its answer.
pub fn read_world(
    (infos, reply): (Value, &mut Decoder),
    (agents, roster): (&[Value], &Roster),
    env: usize,
    outcome: &mut Outcome,
    observations: &mut RowsMut,
) -> Result<()> {
    let slots = outcome.slots(env);
    for slot in slots.clone() {
        outcome.rewards[slot] = f64::from_ne_bytes(reply.array()?);
    }
    let all_flags = reply.bytes(slots.len())?;
    for (slot, flags) in slots.zip(all_flags) {
        [outcome.present[slot], outcome.terminated[slot], outcome.truncated[slot]] =
            [PRESENT, TERMINATED, TRUNCATED].map(|flag| flags & flag != 0);
    }
    if roster.takes_turns {
        outcome.movers[env] = u32::from_ne_bytes(reply.array()?) as usize;
    }
    let mut table = AgentTable::new();
    for (agent, flags) in all_flags.iter().enumerate() {
        let mut row = roster.observations.row_mut(observations, env, agent, &mut table);
        if flags & (PRESENT | WAITING) != PRESENT {
            row.clear();
            continue;
        }
        for leaf in 0..row.view().leaves() {
            if let Some(value) = row.values_mut(leaf).first_mut() {
                *value = reply.value()?;
            }
        }
    }
    match infos {
        Value::Dict(by_agent) => AgentInfo::gather(by_agent, (agents, roster), outcome, env),
        _ => Ok(()),
    }
}
