//! What a shard and its caller say to each other. Both run the same release.
//!
//! A request is a call, or nil and then orders. A reply is an error, or nil and then the answer and the rows of the
//! observations that have changed.

use std::ops::Range;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    ArrayRef, Command, Dict, Event, Infos, Orders, Outcome, Result, Rows, RowsMut, Space, Spec, Value, bail,
};
use serde::{Deserialize, Serialize};

use crate::options::Workers;
use crate::owned_orders::OwnedOrders;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What the caller must know of a shard's pool.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub envs: Range<usize>,
    pub spec: SpecParts,
    pub max_episode_steps: Option<u64>,
    pub reward_threshold: Option<f64>,
    pub checked_by_env: Vec<String>,
    pub workers: Option<Workers>,
    pub own_settings: Vec<String>,
}

impl Description {
    pub fn write(&self) -> Result<Vec<u8>> {
        let mut out = Writer::default();
        out.put(RELEASE)?;
        out.put(self).map(|()| out.bytes().to_vec())
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut input = Reader::new(bytes);
        let release: String = input.take()?;
        if release != RELEASE {
            bail!(Unsupported, "a shard runs envyard {release}, and the caller {RELEASE}");
        }
        input.take()
    }
}

/// What a [`Spec`] is built from: the observation and action spaces of the env, or of each of its agents.
#[derive(Serialize, Deserialize)]
pub struct SpecParts {
    spaces: Vec<(Space, Space)>,
    agents: Vec<Value>,
    idle_action: Option<Value>,
    takes_turns: bool,
    metadata: Dict,
}

impl SpecParts {
    pub fn of(spec: &Spec) -> Self {
        let spaces = (0..spec.slots()).map(|agent| match &spec.roster {
            Some(roster) => (roster.observations.layout(agent), roster.actions.layout(agent)),
            None => (&*spec.observation, &*spec.action),
        });
        Self {
            spaces: spaces.map(|(seen, chosen)| (seen.space().clone(), chosen.space().clone())).collect(),
            agents: spec.agents.clone(),
            idle_action: spec.roster.as_ref().and_then(|roster| roster.idle_action.clone()),
            takes_turns: spec.takes_turns(),
            metadata: spec.metadata.clone(),
        }
    }

    pub fn build(self) -> Result<Spec> {
        let Self { mut spaces, agents, idle_action, takes_turns, metadata } = self;
        match spaces.pop_if(|_| agents.is_empty()) {
            Some((observation, action)) => Ok(Spec { metadata, ..Spec::new(observation, action)? }),
            None => Spec::multi_agent(agents, spaces.into_iter().unzip(), idle_action, metadata)
                .map(|spec| if takes_turns { spec.in_turns() } else { spec }),
        }
    }
}

pub fn put_orders(out: &mut Writer, orders: &Orders) -> Result<()> {
    out.put_bytes(&orders.commands.iter().map(|&command| command as u8).collect::<Vec<_>>())?;
    let seeds = if orders.commands.contains(&Command::Reset) { orders.seeds } else { &[] };
    out.put(&(seeds, orders.options, orders.recording))?;
    out.put_flags(orders.live)?;
    if orders.commands.contains(&Command::Step) { put_rows(out, orders.actions, true) } else { Ok(()) }
}

pub fn take_orders(input: &mut Reader, orders: &mut OwnedOrders) -> Result<()> {
    const ALL: [Command; 4] = [Command::Step, Command::Reset, Command::NextEpisode, Command::Hold];
    let commands = orders.commands.iter_mut().zip(input.take_slice()?);
    commands.for_each(|(command, &byte)| *command = ALL[usize::from(byte) % ALL.len()]);
    (orders.seeds, orders.options, orders.recording) = input.take()?;
    input.take_flags(&mut orders.live)?;
    if orders.commands.contains(&Command::Step) {
        take_rows(input, orders.actions.rows_mut(), true)
    } else {
        Ok(())
    }
}

/// Appends the columns of no fixed size, and with `elements` the others too.
pub fn put_rows(out: &mut Writer, rows: Rows, elements: bool) -> Result<()> {
    (0..rows.leaves()).try_for_each(|leaf| {
        out.put(rows.values(leaf))?;
        if elements { out.put_bytes(rows.bytes(leaf)) } else { Ok(()) }
    })
}

pub fn take_rows(input: &mut Reader, mut rows: RowsMut, elements: bool) -> Result<()> {
    (0..rows.view().leaves()).try_for_each(|leaf| {
        let mut values: Vec<Value> = input.take()?;
        if values.len() != rows.values_mut(leaf).len() {
            bail!(MalformedResult, "a shard's message is garbled");
        }
        rows.values_mut(leaf).swap_with_slice(&mut values);
        if elements { input.take_into(rows.bytes_mut(leaf)) } else { Ok(()) }
    })
}

pub fn put_outcome(out: &mut Writer, outcome: &Outcome) -> Result<()> {
    out.put_bytes(ArrayRef::new(&outcome.rewards).bytes)?;
    let flags = [&outcome.terminated, &outcome.truncated, &outcome.present, &outcome.over];
    flags.iter().try_for_each(|flags| out.put_flags(flags))?;
    out.put(&outcome.movers)?;
    out.put(&outcome.events)?;
    outcome.infos.write(out)
}

pub fn take_outcome(input: &mut Reader, outcome: &mut Outcome) -> Result<()> {
    let rewards = outcome.rewards.iter_mut().zip(input.take_slice()?.as_chunks().0);
    rewards.for_each(|(ours, &theirs)| *ours = f64::from_ne_bytes(theirs));
    for flags in [&mut outcome.terminated, &mut outcome.truncated, &mut outcome.present, &mut outcome.over] {
        input.take_flags(flags)?;
    }
    outcome.movers.iter_mut().zip(input.take::<Vec<usize>>()?).for_each(|(ours, theirs)| *ours = theirs);
    outcome.events.extend(input.take::<Vec<(usize, Event)>>()?);
    Infos::read(input, outcome.over.len()).map(|infos| outcome.infos.copy_from(&infos, 0, None))
}
