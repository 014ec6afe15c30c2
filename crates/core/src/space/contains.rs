//! Membership.

use super::Space;
use crate::{Array, DType, Number, Value};

impl Space {
    /// Whether the value is in the space. Numbers of any dtype count, if they convert to the space's.
    pub fn contains(&self, value: &Value) -> bool {
        if let Some((dtype, shape)) = self.array_type() {
            let inside = |array: &Array| array.view().numbers().enumerate().all(|(at, x)| self.admits(at, x));
            return value.to_array(dtype).is_ok_and(|array| array.shape() == shape && inside(&array));
        }
        match (self, value) {
            (Self::Tuple(parts), Value::Tuple(items) | Value::List(items)) => {
                parts.len() == items.len() && parts.iter().zip(items).all(|(part, item)| part.contains(item))
            }
            (Self::Dict(entries), Value::Dict(dict)) => {
                entries.len() == dict.len()
                    && entries.iter().all(|(key, part)| dict.get(key).is_some_and(|item| part.contains(item)))
            }
            (Self::Text { min_length, max_length, charset }, Value::Text(text)) => {
                (*min_length..=*max_length).contains(&text.chars().count())
                    && text.chars().all(|letter| charset.contains(letter))
            }
            (Self::Sequence { feature, stack: false }, Value::Tuple(items)) => {
                items.iter().all(|item| feature.contains(item))
            }
            (Self::Sequence { feature, stack: true }, _) => feature.stack_length(value).is_some(),
            (Self::Graph { node, edge }, Value::Graph(parts)) => {
                let [nodes, edges, links] = &**parts;
                let Some(nodes) = node.stack_length(nodes) else { return false };
                if (edges, links) == (&Value::None, &Value::None) {
                    return true;
                }
                let edges = edge.as_ref().and_then(|edge| edge.stack_length(edges));
                edges.zip(links.to_array(DType::Int64).ok()).is_some_and(|(edges, links)| {
                    links.shape() == [edges, 2]
                        && links.view().numbers().all(|end| (0.0..nodes as f64).contains(&end.to_f64()))
                })
            }
            (Self::OneOf(parts), Value::Tuple(pair)) => match pair.as_slice() {
                [index, item] => {
                    let part = index.as_int().ok().and_then(|index| parts.get(usize::try_from(index).ok()?));
                    part.is_some_and(|part| part.contains(item))
                }
                _ => false,
            },
            (Self::Custom { .. }, _) => true,
            _ => false,
        }
    }

    /// Whether `number` may stand at a flat index of a value of this array space.
    pub(crate) fn admits(&self, index: usize, number: Number) -> bool {
        self.bounds(index).is_some_and(|(low, high)| low <= number && number <= high)
    }

    /// The least and the greatest number at a flat index of a value of this array space.
    pub(crate) fn bounds(&self, index: usize) -> Option<(Number, Number)> {
        let counted = |start: i128, n: i128| Some((Number::Int(start), Number::Int(start + n - 1)));
        match self {
            Self::Box { low, high } => Some((low.view().number(index), high.view().number(index))),
            Self::Discrete { n, start, .. } => counted((*start).into(), (*n).into()),
            Self::MultiDiscrete { nvec, start } => {
                counted(start.view().number(index).to_int()?, nvec.view().number(index).to_int()?)
            }
            Self::MultiBinary { .. } => counted(0, 2),
            _ => None,
        }
    }

    /// How many values of this space are stacked in `value`, if that is what it is.
    fn stack_length(&self, value: &Value) -> Option<usize> {
        fn first_extent(space: &Space, value: &Value) -> Option<usize> {
            match (space, value) {
                (Space::Tuple(parts), Value::Tuple(items)) => first_extent(parts.first()?, items.first()?),
                (Space::Dict(entries), Value::Dict(dict)) => {
                    entries.first().and_then(|(key, part)| first_extent(part, dict.get(key)?))
                }
                (_, Value::Array(array)) => array.shape().first().copied(),
                _ => value.as_items().ok().map(<[Value]>::len),
            }
        }
        first_extent(self, value)
            .filter(|&count| self.stacked(count).is_ok_and(|stack| stack.contains(value)))
    }
}
