//! Whether the agent can walk to every object without moving one. Any door lets it through.

use smallvec::SmallVec;

use super::{Attempt, Builder, Placed, Stop};
use crate::cell::Kinds;
use crate::geometry::Pos;

/// The longest side of a grid that can be flood-filled.
pub const MAX_FILLED_SIDE: i32 = u128::BITS as i32;

impl Builder<'_> {
    pub fn are_objects_reachable(&self) -> bool {
        let (grid, agent) = (&self.world.grid, self.world.agent);
        // The outermost rows are walls, so every row that is filled has one above it and one below.
        let mut rows = SmallVec::<[Row; 24]>::from_elem(Row::default(), grid.area().height as usize);
        (0..).zip(&mut rows).for_each(|(y, row)| row.passable = grid.empty_cells(y));
        for Placed { cell, pos } in &self.rooms.objects {
            rows[pos.y as usize].passable |= u128::from(cell.is(Kinds::DOORS)) << pos.x;
        }
        let (height, rows) = (rows.len(), &mut rows[..]);
        rows[agent.y as usize].spread(1 << agent.x);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for y in (1..height - 1).chain((1..height - 1).rev()) {
                let beside = rows[y - 1].reached | rows[y + 1].reached;
                has_grown |= rows[y].spread(beside);
            }
        }
        let is_reached = |pos: &Pos| rows[pos.y as usize].reached >> pos.x & 1 == 1;
        self.rooms.objects.iter().all(|object| object.pos.neighbors().iter().any(is_reached))
    }

    pub fn expect_reachable(&self) -> Attempt {
        self.are_objects_reachable().then_some(()).ok_or(Stop::Rejected("an object is always out of reach"))
    }
}

/// A row of the grid, with a bit for each cell.
#[derive(Clone, Copy, Default)]
struct Row {
    passable: u128,
    reached: u128,
}

impl Row {
    /// Reaches the passable cells among `entries` and all that join them. Returns whether any is new.
    #[inline]
    fn spread(&mut self, entries: u128) -> bool {
        let mut fresh = entries & self.passable & !self.reached;
        if fresh == 0 {
            return false;
        }
        // Doubling steps find the lowest cell of each run of passable cells, and a carry from there fills the run.
        let mut open = self.passable;
        for shift in [1, 2, 4, 8, 16, 32, 64] {
            fresh |= fresh >> shift & open;
            open &= open >> shift;
        }
        self.reached |= self.passable & !(self.passable + (fresh & !(self.passable << 1)));
        true
    }
}
