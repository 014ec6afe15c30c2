//! Shows the last few observations together.

use std::sync::Arc;

use super::{BatchFilter, Below, Moves, bounds};
use crate::limits::MAX_STACK_BYTES;
use crate::snapshot::{Reader, Writer};
use crate::{
    Args, Array, Columns, Command, Layout, Leaf, Number, Result, Rows, RowsMut, Space, Value, bail, word,
};

/// What fills the stack when an episode starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// Copies of the first observation.
    First,
    /// Zeros, or what the space has nearest to them.
    Zeros,
}

impl Padding {
    const WORDS: [(&str, Self); 2] = [("reset", Self::First), ("zero", Self::Zeros)];
}

/// As the argument `padding_type`.
impl From<Padding> for Value {
    fn from(padding: Padding) -> Self {
        Padding::WORDS[padding as usize].0.into()
    }
}

/// Gives every leaf of the observation a new first axis, oldest first.
pub struct FrameStack {
    /// By leaf, one frame of padding. Empty to pad with the first observation.
    blanks: Vec<Array>,
    depth: usize,
    /// Each row's stack, as a ring that starts at its `oldest`.
    rings: Columns,
    oldest: Vec<usize>,
}

/// As Gymnasium's `create_zero_array`.
fn blank(leaf: &Leaf) -> Result<Array> {
    let (low, high) = bounds::of(&leaf.space)?;
    if !matches!(leaf.space, Space::Box { .. }) {
        return Ok(low);
    }
    let nearest = |(low, high): (Number, Number)| match (low.to_f64() > 0.0, high.to_f64() < 0.0) {
        (true, _) => low,
        (_, true) => high,
        _ => Number::Int(0),
    };
    let numbers: Vec<_> = low.view().numbers().zip(high.view().numbers()).map(nearest).collect();
    Array::from_numbers(low.dtype(), low.shape(), &numbers)
}

impl FrameStack {
    /// For observations of a fixed size.
    pub fn new(below: &Below, depth: usize, padding: Padding) -> Result<Self> {
        if depth == 0 {
            bail!(InvalidArgument, "a stack must hold at least one observation");
        }
        let (single, leaves) = (below.observation, below.observation.leaves());
        let bytes = single.row_bytes().saturating_mul(depth);
        if bytes > MAX_STACK_BYTES {
            bail!(
                InvalidArgument,
                "one env's stack would take {bytes} bytes, over the limit of {MAX_STACK_BYTES}"
            );
        }
        // Until it is built, the bounds of the new space stand a dozen times over.
        single.check_batch((below.rows + 12).saturating_mul(depth))?;
        // In Gymnasium only a Discrete stays discrete when it is stacked.
        let stacked = |leaf: &Leaf| match (&leaf.space, bounds::of(&leaf.space).map_err(|it| leaf.blame(it))?)
        {
            (Space::Discrete { .. }, _) => leaf.space.stacked(depth),
            (_, (low, high)) => Space::Box { low, high }.stacked(depth),
        };
        let space = single.with_leaves(leaves.iter().map(stacked).collect::<Result<Vec<_>>>()?);
        Ok(Self {
            blanks: leaves.iter().filter(|_| padding == Padding::Zeros).map(blank).collect::<Result<_>>()?,
            depth,
            rings: Columns::zeros(&Arc::new(Layout::new(space)?), below.rows),
            oldest: vec![0; below.rows],
        })
    }

    pub(super) fn from_arguments(below: &Below, args: &mut Args) -> Result<Self> {
        let padding = word("`padding_type`", args.text("padding_type", "reset")?, &Padding::WORDS)?;
        Self::new(below, args.int("stack_size", 4)?.try_into().unwrap_or(0), padding)
    }

    /// One leaf of one row's stack, in order, as two pieces.
    #[inline]
    fn pieces(&self, row: usize, leaf: usize) -> [&[u8]; 2] {
        let ring = self.rings.rows().slice(row..row + 1).bytes(leaf);
        let (newer, older) = ring.split_at(ring.len() / self.depth * self.oldest[row]);
        [older, newer]
    }
}

impl BatchFilter for FrameStack {
    fn observation_space(&self) -> Option<Space> {
        Some(self.rings.layout().space().clone())
    }

    fn watches(&self) -> bool {
        true
    }

    fn update(&mut self, moves: &mut Moves) -> Result<()> {
        let mut rings = self.rings.rows_mut();
        for leaf in 0..moves.observations.leaves() {
            let frames = moves.observations.bytes(leaf);
            let size = (frames.len() / self.oldest.len()).max(1);
            let rings =
                frames.chunks_exact(size).zip(rings.bytes_mut(leaf).chunks_exact_mut(size * self.depth));
            for ((frame, ring), (&command, &oldest)) in rings.zip(moves.commands.iter().zip(&self.oldest)) {
                if command.starts_episode() {
                    let padding = self.blanks.get(leaf).map_or(frame, Array::bytes);
                    ring.chunks_exact_mut(size).for_each(|held| held.copy_from_slice(padding));
                }
                if command != Command::Hold {
                    ring[oldest * size..][..size].copy_from_slice(frame);
                }
            }
        }
        for (oldest, &command) in self.oldest.iter_mut().zip(moves.commands) {
            *oldest += usize::from(command != Command::Hold);
            *oldest *= usize::from(*oldest < self.depth);
        }
        Ok(())
    }

    fn observe(&mut self, first_row: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        for leaf in 0..seen.leaves() {
            let size = (seen.bytes(leaf).len() / seen.len() * self.depth).max(1);
            for (row, out) in (first_row..).zip(out.bytes_mut(leaf).chunks_exact_mut(size)) {
                let [older, newer] = self.pieces(row, leaf);
                let (front, back) = out.split_at_mut(older.len());
                front.copy_from_slice(older);
                back.copy_from_slice(newer);
            }
        }
        Ok(())
    }

    fn save(&self, row: usize, state: &mut Writer) -> Result<()> {
        (0..self.rings.rows().leaves()).try_for_each(|leaf| state.put_bytes(&self.pieces(row, leaf).concat()))
    }

    fn load(&mut self, row: usize, state: &mut Reader) -> Result<()> {
        for leaf in 0..self.rings.rows().leaves() {
            state.take_into(self.rings.rows_mut().slice(row..row + 1).bytes_mut(leaf))?;
        }
        self.oldest[row] = 0;
        Ok(())
    }
}
