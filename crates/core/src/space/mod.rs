//! Gymnasium's spaces.

mod contains;
mod sample;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::MAX_DEPTH;
use crate::{Array, DType, Element, Result, Value, bail, error};

/// The set of an env's observations or actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Space {
    /// Arrays between two bounds, which give the dtype and the shape.
    Box {
        /// The least value of each element.
        low: Array,
        /// The greatest value of each element.
        high: Array,
    },
    /// The integers `start..start + n`.
    Discrete {
        /// The number of values.
        n: i64,
        /// The first value.
        start: i64,
        /// Their type in a batch.
        dtype: DType,
    },
    /// Arrays whose elements lie in `start..start + nvec`. `nvec` gives the dtype and the shape.
    MultiDiscrete {
        /// The number of values of each element.
        nvec: Array,
        /// The first value of each element.
        start: Array,
    },
    /// Arrays of 0 and 1, as `i8`.
    MultiBinary {
        /// The extent of each axis.
        shape: Vec<usize>,
    },
    /// One value of each space.
    Tuple(Vec<Space>),
    /// One value of each space, by key.
    Dict(Vec<(Value, Space)>),
    /// Strings over a set of characters.
    Text {
        /// The fewest characters.
        min_length: usize,
        /// The most characters.
        max_length: usize,
        /// The characters that may occur.
        charset: String,
    },
    /// Any number of values of one space: a tuple or, with `stack`, arrays with one more axis.
    Sequence {
        /// The space of each item.
        feature: Box<Space>,
        /// Whether the items are stacked in arrays.
        stack: bool,
    },
    /// Graphs whose nodes and edges carry values.
    Graph {
        /// The space of a node's value.
        node: Box<Space>,
        /// The space of an edge's value, if there are edges.
        edge: Option<Box<Space>>,
    },
    /// A value of one of the spaces, as the pair of its index and the value.
    OneOf(Vec<Space>),
    /// A space of an env's own class. Its values pass through unchecked.
    Custom {
        /// The name of the class.
        class: String,
    },
}

impl Space {
    /// A one-dimensional Box with bounds for each element.
    pub fn bounded<T: Element, const N: usize>(low: [T; N], high: [T; N]) -> Self {
        Self::Box { low: low.into(), high: high.into() }
    }

    /// A Box with the same bounds everywhere.
    pub fn uniform<T: Element>(shape: &[usize], low: T, high: T) -> Self {
        Self::Box { low: Array::full(shape, low), high: Array::full(shape, high) }
    }

    /// The integers `0..n`.
    pub fn discrete(n: i64) -> Self {
        Self::Discrete { n, start: 0, dtype: DType::Int64 }
    }

    /// Arrays whose element `i` lies in `0..nvec[i]`.
    pub fn multi_discrete(nvec: &[i64]) -> Self {
        Self::MultiDiscrete { nvec: nvec.into(), start: Array::zeros(DType::Int64, &[nvec.len()]) }
    }

    /// A Dict with its keys in this order.
    pub fn dict<K: Into<Value>>(entries: impl IntoIterator<Item = (K, Space)>) -> Self {
        Self::Dict(entries.into_iter().map(|(key, space)| (key.into(), space)).collect())
    }

    /// The number of values of a Discrete space.
    pub fn n(&self) -> Result<i64> {
        match self {
            Self::Discrete { n, .. } => Ok(*n),
            _ => Err(error!(WrongType, "expected a Discrete space, got {self}")),
        }
    }

    /// The dtype and shape of every value, if values are arrays of one size.
    pub fn array_type(&self) -> Option<(DType, &[usize])> {
        match self {
            Self::Box { low: like, .. } | Self::MultiDiscrete { nvec: like, .. } => {
                Some((like.dtype(), like.shape()))
            }
            Self::Discrete { dtype, .. } => Some((*dtype, &[])),
            Self::MultiBinary { shape } => Some((DType::Int8, shape)),
            _ => None,
        }
    }

    /// The space of `count` values along a new first axis, as Gymnasium's `batch_space` makes it.
    pub fn stacked(&self, count: usize) -> Result<Self> {
        if let Some((dtype, shape)) = self.array_type() {
            crate::array::byte_size(dtype, &[&[count], shape].concat())?;
        }
        Ok(match self {
            Self::Box { low, high } => Self::Box { low: low.repeat(count), high: high.repeat(count) },
            Self::Discrete { n, start, dtype } => Self::MultiDiscrete {
                nvec: Array::full(&[count], *n).cast(*dtype)?,
                start: Array::full(&[count], *start).cast(*dtype)?,
            },
            Self::MultiDiscrete { nvec, start } => {
                Self::MultiDiscrete { nvec: nvec.repeat(count), start: start.repeat(count) }
            }
            Self::MultiBinary { shape } => Self::MultiBinary { shape: [&[count], &shape[..]].concat() },
            Self::Tuple(parts) => {
                Self::Tuple(parts.iter().map(|part| part.stacked(count)).collect::<Result<_>>()?)
            }
            Self::Dict(entries) => {
                let stack = |(key, part): &(Value, Self)| Ok((key.clone(), part.stacked(count)?));
                Self::Dict(entries.iter().map(stack).collect::<Result<_>>()?)
            }
            _ => Self::Tuple(vec![self.clone(); count]),
        })
    }

    /// Fails if the space is empty, contradicts itself or is nested too deeply.
    pub fn validate(&self) -> Result<()> {
        self.validate_at(0)
    }

    fn validate_at(&self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            bail!(InvalidArgument, "a space is nested more than {MAX_DEPTH} levels deep");
        }
        let alike = |a: &Array, b: &Array| a.dtype() == b.dtype() && a.shape() == b.shape();
        let below = |part: &Self| part.validate_at(depth + 1).map(|()| true);
        let all_below = |parts: &[Self]| parts.iter().try_fold(true, |_, part| below(part));
        let sound = match self {
            Self::Box { low, high } => {
                alike(low, high)
                    && crate::with_element!(low.dtype(), T => {
                        low.as_slice::<T>()?.iter().zip(high.as_slice::<T>()?).all(|(low, high)| low <= high)
                    })
            }
            Self::Discrete { n, start, dtype } => {
                *n > 0 && start.checked_add(n - 1).is_some() && !dtype.is_float()
            }
            Self::MultiDiscrete { nvec, start } => {
                alike(nvec, start)
                    && !nvec.dtype().is_float()
                    && nvec.view().numbers().all(|n| n.to_f64() > 0.0)
            }
            Self::MultiBinary { shape } => crate::array::byte_size(DType::Int8, shape).map(|_| true)?,
            Self::Tuple(parts) => all_below(parts)?,
            Self::Dict(entries) => entries.iter().try_fold(true, |_, (_, part)| below(part))?,
            Self::Text { min_length, max_length, .. } => min_length <= max_length,
            Self::Sequence { feature, .. } => below(feature)?,
            Self::Graph { node, edge } => below(node)? && edge.as_deref().map_or(Ok(true), below)?,
            Self::OneOf(parts) => !parts.is_empty() && all_below(parts)?,
            Self::Custom { .. } => true,
        };
        if !sound {
            bail!(InvalidArgument, "{self} is not a valid space: it is empty or its parts disagree");
        }
        Ok(())
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: &[Space]| parts.iter().map(Space::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Box { low, high } => write!(f, "Box({low:?}, {high:?})"),
            Self::Discrete { n, start: 0, .. } => write!(f, "Discrete({n})"),
            Self::Discrete { n, start, .. } => write!(f, "Discrete({n}, start={start})"),
            Self::MultiDiscrete { nvec, start } => write!(f, "MultiDiscrete({nvec:?}, start={start:?})"),
            Self::MultiBinary { shape } => write!(f, "MultiBinary({shape:?})"),
            Self::Tuple(parts) => write!(f, "Tuple({})", joined(parts)),
            Self::Dict(entries) => {
                let entries: Vec<_> = entries.iter().map(|(key, part)| format!("{key}: {part}")).collect();
                write!(f, "Dict({})", entries.join(", "))
            }
            Self::Text { min_length, max_length, .. } => write!(f, "Text({min_length}, {max_length})"),
            Self::Sequence { feature, stack } => write!(f, "Sequence({feature}, stack={stack})"),
            Self::Graph { node, edge: Some(edge) } => write!(f, "Graph({node}, {edge})"),
            Self::Graph { node, edge: None } => write!(f, "Graph({node}, None)"),
            Self::OneOf(parts) => write!(f, "OneOf({})", joined(parts)),
            Self::Custom { class } => f.write_str(class),
        }
    }
}
