//! Random values.

use super::Space;
use crate::{Array, DType, Element, Generator, Number, Result, Value, bail, with_element};

impl Space {
    /// A random value. Only a space of an env's own class has none to give.
    ///
    /// The distributions are Gymnasium's: uniform where bounded, exponential where half-bounded, else normal.
    pub fn sample(&self, rng: &mut Generator) -> Result<Value> {
        if let Some((dtype, shape)) = self.array_type() {
            let mut array = Array::zeros(dtype, shape);
            self.sample_into(rng, array.bytes_mut());
            return Ok(self.value_of(array));
        }
        Ok(match self {
            Self::Tuple(parts) => {
                Value::Tuple(parts.iter().map(|part| part.sample(rng)).collect::<Result<_>>()?)
            }
            Self::Dict(entries) => {
                let entries = entries.iter().map(|(key, part)| Ok((key.clone(), part.sample(rng)?)));
                Value::Dict(entries.collect::<Result<_>>()?)
            }
            Self::Text { min_length, max_length, charset } => {
                let letters: Vec<char> = charset.chars().collect();
                let length = min_length + rng.up_to((max_length - min_length) as u64) as usize;
                let length = if letters.is_empty() { 0 } else { length };
                Value::Text((0..length).map(|_| rng.choice(&letters)).collect())
            }
            Self::Sequence { feature, stack } => {
                let length =
                    1 + std::iter::repeat_with(|| rng.random()).take_while(|&draw| draw >= 0.25).count();
                match stack {
                    true => feature.stacked(length)?.sample(rng)?,
                    false => Value::Tuple((0..length).map(|_| feature.sample(rng)).collect::<Result<_>>()?),
                }
            }
            Self::Graph { node, edge } => {
                const NODES: usize = 10;
                let mut parts = [node.stacked(NODES)?.sample(rng)?, Value::None, Value::None];
                if let Some(edge) = edge {
                    let edges = 1 + rng.up_to((NODES * (NODES - 1) - 2) as u64) as usize;
                    parts[1] = edge.stacked(edges)?.sample(rng)?;
                    parts[2] = Self::uniform(&[edges, 2], 0, NODES as i32 - 1).sample(rng)?;
                }
                Value::Graph(Box::new(parts))
            }
            Self::OneOf(parts) => {
                let index = rng.integers(0, parts.len() as i64);
                Value::Tuple(vec![index.into(), parts[index as usize].sample(rng)?])
            }
            _ => bail!(Unsupported, "only its own code can sample the space {self}"),
        })
    }

    /// An array of this space as the value that users see: an integer for a Discrete.
    pub(crate) fn value_of(&self, array: Array) -> Value {
        match self {
            Self::Discrete { .. } => i64::from_number(array.view().number(0)).into(),
            _ => array.into(),
        }
    }

    /// Fills `bytes` with any number of random values of this array space.
    pub(crate) fn sample_into(&self, rng: &mut Generator, bytes: &mut [u8]) {
        let Some((dtype, shape)) = self.array_type() else { return };
        if let Self::Discrete { n, start, dtype: DType::Int64 } = *self {
            let draw = |slot: &mut i64| *slot = start + rng.up_to(n as u64 - 1) as i64;
            return bytemuck::cast_slice_mut(bytes).iter_mut().for_each(draw);
        }
        let indices = (0..shape.iter().product()).cycle();
        with_element!(dtype, T => {
            for (slot, index) in bytes.chunks_exact_mut(size_of::<T>()).zip(indices) {
                let drawn = self.bounds(index).and_then(|(low, high)| T::from_number(between(low, high, rng)));
                slot.copy_from_slice(bytemuck::bytes_of(&drawn.unwrap_or_default()));
            }
        });
    }
}

fn between(low: Number, high: Number, rng: &mut Generator) -> Number {
    if let (Number::Int(low), Number::Int(high)) = (low, high) {
        return Number::Int(low + i128::from(rng.up_to((high - low) as u64)));
    }
    let (low, high) = (low.to_f64(), high.to_f64());
    let drawn = match (low.is_finite(), high.is_finite()) {
        // Weighted, because `high - low` can overflow.
        (true, true) => {
            let share = rng.random();
            low * (1.0 - share) + high * share
        }
        (true, false) => low + rng.exponential(),
        (false, true) => high - rng.exponential(),
        (false, false) => rng.standard_normal(),
    };
    Number::Float(drawn.max(low).min(high))
}
