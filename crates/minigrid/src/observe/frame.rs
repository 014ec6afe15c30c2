//! Pictures of the whole grid and of the agent's view.

use super::tiles::{Tile, Tiles};
use super::view::View;
use crate::cell::Cell;
use crate::geometry::{Direction, Pos, at};
use crate::state::Frame;
use crate::world::World;

impl Frame {
    /// The height, the width and the channels.
    pub fn shape(self, world: &World, view_size: i32) -> [usize; 3] {
        let grid = world.grid.area();
        let (rows, columns) = if self.agent_pov { (view_size, view_size) } else { (grid.height, grid.width) };
        [rows as usize * self.tile_size, columns as usize * self.tile_size, 3]
    }

    pub fn draw(self, world: &World, view: &View, pixels: &mut [u8]) {
        if self.agent_pov {
            self.paint(view.size(), pixels, |pos| {
                let (cell, agent) = (view.get(pos), (pos == view.agent()).then_some(Direction::North));
                Tile { cell, agent, is_highlighted: self.highlight & (cell != Cell::UNSEEN) }
            });
        } else {
            self.paint(world.grid.area().width, pixels, |pos| {
                let (cell, agent) = (world.grid.get(pos), (pos == world.agent).then_some(world.direction));
                Tile { cell, agent, is_highlighted: self.highlight && view.shows(pos) }
            });
        }
    }

    fn paint(self, columns: i32, pixels: &mut [u8], tile_at: impl Fn(Pos) -> Tile) {
        // With the usual size as a constant, a tile's rows are copied without calls.
        match self.tile_size {
            8 => paint_tiles(8, columns, pixels, tile_at),
            size => paint_tiles(size, columns, pixels, tile_at),
        }
    }
}

#[inline(always)]
fn paint_tiles(size: usize, columns: i32, pixels: &mut [u8], tile_at: impl Fn(Pos) -> Tile) {
    let (tiles, tile_row) = (Tiles::of_size(size), 3 * size);
    let picture_row = columns as usize * tile_row;
    for (y, band) in (0..).zip(pixels.chunks_exact_mut(size * picture_row)) {
        for x in 0..columns {
            let tile = &tiles.pixels(tile_at(at(x, y)))[..size * tile_row];
            for (row, source) in tile.chunks_exact(tile_row).enumerate() {
                band[row * picture_row + x as usize * tile_row..][..tile_row].copy_from_slice(source);
            }
        }
    }
}
