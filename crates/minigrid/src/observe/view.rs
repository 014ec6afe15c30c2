//! What the agent sees: a square in front of it, less what walls and closed doors hide.
//!
//! In a view, x runs from the agent's left to its right, and y from the farthest row to the agent's own.

use crate::cell::{Cell, Kinds};
use crate::geometry::{Direction, Pos, area, at};
use crate::world::World;

/// A row of a view is the bits of a `u64`.
pub const MAX_VIEW_SIZE: i32 = 63;

/// Light enters a row at some cells and spreads sideways through those that are `clear`. Returns the cells that are
/// visible, and those at which it enters the next row. Either may have the bit after the row's last.
pub const fn spread_light(entries: u64, clear: u64) -> (u64, u64) {
    let mut lit = entries & clear;
    loop {
        let around = lit | lit << 1 | lit >> 1;
        if around & clear == lit {
            return (entries | around, around);
        }
        lit = around & clear;
    }
}

pub struct View<'a> {
    world: &'a World,
    size: i32,
    /// Where in the grid the view's first cell lies.
    origin: Pos,
    /// By y, with a bit for each x.
    visible: [u64; MAX_VIEW_SIZE as usize],
}

impl<'a> View<'a> {
    pub fn new(world: &'a World, size: i32, see_through_walls: bool) -> Self {
        // The reference's square has its extra cell to the west or north, if the size is even.
        let to_left = match world.direction {
            Direction::East | Direction::North => size / 2,
            Direction::South | Direction::West => (size - 1) / 2,
        };
        let (forward, right) = (world.direction.offset(), world.direction.turned(1).offset());
        let origin = world.agent + forward * (size - 1) - right * to_left;
        let mut view = Self { world, size, origin, visible: [u64::MAX; _] };
        let mut entries = 1 << (size / 2);
        for y in (0..size).rev().filter(|_| !see_through_walls) {
            let is_clear = |x| !view.in_grid(at(x, y)).is(Kinds::OPAQUE);
            let clear = (0..size).fold(0, |bits, x| bits | u64::from(is_clear(x)) << x);
            (view.visible[y as usize], entries) = spread_light(entries, clear);
        }
        view
    }

    #[inline]
    fn in_grid(&self, pos: Pos) -> Cell {
        let ahead = self.world.direction;
        self.world.grid.get(self.origin + ahead.turned(1).offset() * pos.x - ahead.offset() * pos.y)
    }

    pub fn size(&self) -> i32 {
        self.size
    }

    /// Where the agent is in the view.
    #[inline]
    pub fn agent(&self) -> Pos {
        at(self.size / 2, self.size - 1)
    }

    /// The agent's own cell shows what it carries.
    #[inline]
    pub fn get(&self, pos: Pos) -> Cell {
        let cell = if pos == self.agent() { self.world.carrying.cell } else { self.in_grid(pos) };
        if self.visible[pos.y as usize] >> pos.x & 1 == 1 { cell } else { Cell::UNSEEN }
    }

    /// Whether a position of the grid is visible.
    #[inline]
    pub fn shows(&self, pos: Pos) -> bool {
        let (offset, ahead) = (pos - self.origin, self.world.direction);
        let pos = at(offset.along(ahead.turned(1)), -offset.along(ahead));
        area(0, 0, self.size, self.size).contains(pos) && self.visible[pos.y as usize] >> pos.x & 1 == 1
    }
}
