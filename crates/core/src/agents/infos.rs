//! Splits a world's info among its agents.

use crate::{Array, ArrayRef, DType, Dict, Infos, Number, Value};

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
    pub fn of_world(infos: &Infos, env: usize, agents: &[Value]) -> Vec<(Value, Self)> {
        infos.entries(env).map(|(key, value)| (key.clone(), Self::new(value, agents))).collect()
    }

    fn new(value: Value, agents: &[Value]) -> Self {
        match value {
            Value::Array(array) if array.shape().first() == Some(&agents.len()) => Self::Stacked(array),
            Value::Dict(dict) if !dict.is_empty() && dict.iter().all(|(key, _)| agents.contains(key)) => {
                Self::Keyed(agents.iter().map(|id| dict.get(id).cloned()).collect())
            }
            Value::Dict(dict) => {
                Self::Nested(dict.into_iter().map(|(key, value)| (key, Self::new(value, agents))).collect())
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
