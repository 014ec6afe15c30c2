//! Makes one vector of an observation, as Gymnasium's `flatten` does.

use super::{BatchFilter, Below, bounds, no_state_by_row};
use crate::array::byte_size;
use crate::dtype::convert;
use crate::{Args, Array, ArrayRef, DType, Leaf, Result, Rows, RowsMut, Space, bail};

/// Where one leaf goes.
struct Piece {
    dtype: DType,
    /// Its bytes within a row of the vector.
    place: std::ops::Range<usize>,
    /// For Discrete and MultiDiscrete leaves, which are one-hot: each element's first value and count.
    choices: Option<Vec<(i128, usize)>>,
}

pub(super) struct Flatten {
    space: Space,
    dtype: DType,
    pieces: Vec<Piece>,
    /// The number one, as bytes.
    one: Array,
    converted: Vec<u8>,
}

fn choices(leaf: &Leaf, low: &Array, high: &Array) -> Option<Vec<(i128, usize)>> {
    let ends =
        low.view().numbers().zip(high.view().numbers()).filter_map(|(a, b)| a.to_int().zip(b.to_int()));
    matches!(leaf.space, Space::Discrete { .. } | Space::MultiDiscrete { .. })
        .then(|| ends.map(|(first, last)| (first, (last - first + 1) as usize)).collect())
}

impl Flatten {
    pub fn new(below: &Below, _: &mut Args) -> Result<Self> {
        let leaves = below.observation.leaves();
        let ends = leaves.iter().map(|leaf| bounds::of(&leaf.space).map_err(|error| leaf.blame(error)));
        let ends = ends.collect::<Result<Vec<_>>>()?;
        let dtype = DType::common(ends.iter().map(|(low, _)| low.dtype()));
        let (mut pieces, mut lows, mut highs) = (Vec::new(), Vec::new(), Vec::new());
        for (leaf, (low, high)) in leaves.iter().zip(&ends) {
            let (choices, start) = (choices(leaf, low, high), lows.len());
            let [low, high] = match &choices {
                Some(choices) => {
                    let width = choices.iter().fold(0, |sum: usize, (_, count)| sum.saturating_add(*count));
                    byte_size(dtype, &[below.rows, width])?;
                    [0u8, 1].map(|bit| Array::full(&[width], bit).cast(dtype))
                }
                None => [low, high].map(|bound| bound.cast(dtype)),
            };
            lows.extend_from_slice(low?.bytes());
            highs.extend_from_slice(high?.bytes());
            pieces.push(Piece { dtype: leaf.dtype.unwrap_or(dtype), place: start..lows.len(), choices });
        }
        let vector = |bytes: &[u8]| Array::from_ref(&[bytes.len() / dtype.size()], ArrayRef { dtype, bytes });
        let space = Space::Box { low: vector(&lows)?, high: vector(&highs)? };
        Ok(Self { space, dtype, pieces, one: Array::full(&[], 1u8).cast(dtype)?, converted: Vec::new() })
    }
}

impl BatchFilter for Flatten {
    no_state_by_row!();

    fn observation_space(&self) -> Option<Space> {
        Some(self.space.clone())
    }

    fn observe(&mut self, _: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        let (out, size) = (out.bytes_mut(0), self.dtype.size());
        let row_bytes = out.len() / seen.len();
        if self.pieces.iter().any(|piece| piece.choices.is_some()) {
            out.fill(0);
        }
        for (leaf, Piece { dtype, place, choices }) in self.pieces.iter().enumerate() {
            let mut from = ArrayRef { dtype: *dtype, bytes: seen.bytes(leaf) };
            if place.is_empty() {
                continue;
            } else if let Some(choices) = choices {
                for (row, out) in out.chunks_exact_mut(row_bytes).enumerate() {
                    let mut start = place.start;
                    for (at, &(first, count)) in (row * choices.len()..).zip(choices) {
                        let index = from.number(at).to_int().and_then(|x| usize::try_from(x - first).ok());
                        let Some(index) = index.filter(|&index| index < count) else {
                            bail!(MalformedResult, "the observation {} is outside its space", from.number(at))
                        };
                        out[start + index * size..][..size].copy_from_slice(self.one.bytes());
                        start += count * size;
                    }
                }
            } else if place.len() == row_bytes {
                convert(*dtype, from.bytes, self.dtype, out, &mut |_| ());
            } else {
                if *dtype != self.dtype {
                    self.converted.resize(from.len() * size, 0);
                    convert(*dtype, from.bytes, self.dtype, &mut self.converted, &mut |_| ());
                    from.bytes = &self.converted;
                }
                for (from, out) in from.bytes.chunks_exact(place.len()).zip(out.chunks_exact_mut(row_bytes)) {
                    out[place.clone()].copy_from_slice(from);
                }
            }
        }
        Ok(())
    }
}
