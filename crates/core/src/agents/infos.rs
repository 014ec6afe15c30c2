//! A world's info is kept by key, with an agent axis. This splits it among the agents, and gathers it.

use super::Roster;
use crate::{Array, ArrayRef, DType, Dict, Event, Form, Infos, Number, Outcome, Result, Value, bail};

/// One entry of a world's info, as its agents see it.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentInfo {
    /// An array whose first axis is the agent axis.
    Stacked(Box<Array>),
    /// From a dict whose keys are all agent ids: each agent's value, if it has one.
    Keyed(Vec<Option<Value>>),
    /// Any other dict. Its entries are split in turn.
    Nested(Vec<(Value, AgentInfo)>),
    /// What every agent gets.
    Shared(Value),
}

impl AgentInfo {
    /// The entries of the info of world `env`.
    pub fn of_world(infos: &Infos, env: usize, roster: &Roster) -> Vec<(Value, Self)> {
        infos.entries(env).map(|(key, value)| (key.clone(), Self::new(value, roster))).collect()
    }

    /// Sets the info of world `env` from PettingZoo's, which is by agent. A key becomes an array if all
    /// agents that are present have numbers of one type and shape under it.
    pub fn gather(
        by_agent: Dict,
        (agents, roster): (&[Value], &Roster),
        outcome: &mut Outcome,
        env: usize,
    ) -> Result<()> {
        let (slots, Outcome { present, infos, events, .. }) = (outcome.slots(env), outcome);
        let mut by_key: Vec<(Value, Vec<(usize, Value)>)> = Vec::new();
        for (id, info) in by_agent {
            let (agent, info) = match (roster.index_of(&id), info) {
                (Some(agent), Value::Dict(info)) => (agent, info),
                (Some(_), info) => {
                    bail!(MalformedResult, "expected a dict as the info of agent {id}, got {info}")
                }
                (None, value) => {
                    events.push((env, Event::WorldInfo(id.clone())));
                    infos.set_value(env, id, value);
                    continue;
                }
            };
            for (key, value) in info {
                match by_key.iter_mut().find(|(known, _)| *known == key) {
                    Some((_, values)) => values.push((agent, value)),
                    None => by_key.push((key, vec![(agent, value)])),
                }
            }
        }
        let reported = present[slots].iter().filter(|&&present| present).count();
        for (key, values) in by_key {
            match (&key, stack(&values, agents.len()).filter(|_| values.len() == reported)) {
                (Value::Text(key), Some(array)) => {
                    infos.set_numbers(env, key, Form::Array, array.shape(), array.view())
                }
                _ => {
                    let keyed = values.into_iter().map(|(agent, value)| (agents[agent].clone(), value));
                    infos.set_value(env, key, keyed.collect::<Dict>());
                }
            }
        }
        Ok(())
    }

    /// One entry's value.
    pub fn new(value: Value, roster: &Roster) -> Self {
        let (index_of, agents) = (|id: &Value| roster.index_of(id), roster.indices.len());
        match value {
            Value::Array(array) if array.shape().first() == Some(&agents) => Self::Stacked(array),
            Value::Dict(dict) if !dict.is_empty() && dict.iter().all(|(key, _)| index_of(key).is_some()) => {
                let mut values = vec![None; agents];
                dict.into_iter().for_each(|(id, value)| values[index_of(&id).unwrap_or(0)] = Some(value));
                Self::Keyed(values)
            }
            Value::Dict(dict) => {
                Self::Nested(dict.into_iter().map(|(key, value)| (key, Self::new(value, roster))).collect())
            }
            value => Self::Shared(value),
        }
    }

    /// One agent's info, from the entries of its world's.
    pub fn dict(entries: &[(Value, Self)], agent: usize) -> Dict {
        entries.iter().filter_map(|(key, entry)| Some((key.clone(), entry.of(agent)?))).collect()
    }

    /// One agent's value. A lone `bool`, `i64` or `f64` is a plain number, and any other a NumPy scalar.
    #[inline]
    pub fn of(&self, agent: usize) -> Option<Value> {
        let array = match self {
            Self::Stacked(array) => array,
            Self::Keyed(values) => return values[agent].clone(),
            Self::Nested(entries) => return Some(Self::dict(entries, agent).into()),
            Self::Shared(value) => return Some(value.clone()),
        };
        let (dtype, shape) = (array.dtype(), &array.shape()[1..]);
        if shape.is_empty() {
            match (dtype, array.view().number(agent)) {
                (DType::Bool, Number::Int(bit)) => return Some(Value::Bool(bit != 0)),
                (DType::Int64, Number::Int(value)) => return Some(Value::Int(value as i64)),
                (DType::Float64, Number::Float(value)) => return Some(Value::Float(value)),
                _ => {}
            }
        }
        let width = array.bytes().len() / array.shape()[0];
        let own = Array::from_ref(shape, ArrayRef { dtype, bytes: &array.bytes()[agent * width..][..width] })
            .ok()?;
        Some(if shape.is_empty() { Value::Scalar(own.into()) } else { Value::Array(own.into()) })
    }
}

/// The agents' values along a new first axis, with zeros for the others, if they are numbers and alike.
fn stack(values: &[(usize, Value)], agents: usize) -> Option<Array> {
    let numbers = |value: &Value| match value {
        &Value::Bool(flag) => Some(Array::full(&[], flag)),
        &Value::Int(number) => Some(Array::full(&[], number)),
        &Value::Float(number) => Some(Array::full(&[], number)),
        Value::Scalar(array) | Value::Array(array) => Some((**array).clone()),
        _ => None,
    };
    let first = numbers(&values.first()?.1)?;
    let mut stacked = Array::zeros(first.dtype(), &[&[agents], first.shape()].concat());
    for (agent, value) in values {
        let own =
            numbers(value).filter(|own| own.dtype() == first.dtype() && own.shape() == first.shape())?;
        stacked.bytes_mut()[agent * own.bytes().len()..][..own.bytes().len()].copy_from_slice(own.bytes());
    }
    Some(stacked)
}
