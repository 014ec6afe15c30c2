//! Several pictures as one.

use envyard_core::{Array, DType, Result, bail};

use crate::picture::{Picture, Pixel};

/// Tiles shrink until the sheet has no longer side than this, or than the first picture.
const LONGEST_SIDE: usize = 2048;
const GUTTER: usize = 2;
const GUTTER_COLOR: Pixel = [44, 49, 60];

/// A grid of tiles, as near to square as can be. The first picture sets their size; any other is shrunk
/// to fit its tile, and centred. A sheet of one tile is just that picture.
#[derive(Debug)]
pub struct Sheet {
    tiles: usize,
    columns: usize,
    tile_size: [usize; 2],
    picture: Array,
}

impl Sheet {
    /// The most tiles on a sheet.
    pub const MAX_TILES: usize = 64;

    /// A sheet of `tiles` tiles, with `first` in the first of them.
    pub fn new(tiles: usize, first: &Array) -> Result<Self> {
        if !(1..=Self::MAX_TILES).contains(&tiles) {
            bail!(InvalidArgument, "a sheet has 1 to {} tiles, not {tiles}", Self::MAX_TILES);
        }
        let columns = (tiles - 1).isqrt() + 1;
        let (grid, picture) = ([columns, tiles.div_ceil(columns)], Picture::of(first)?);
        let longest = LONGEST_SIDE.max(picture.width).max(picture.height);
        let picture = picture.fitted(grid.map(|count| (longest + GUTTER) / count - GUTTER));
        let tile_size = [picture.width, picture.height];
        let [width, height] = [0, 1].map(|axis| grid[axis] * (tile_size[axis] + GUTTER) - GUTTER);
        let mut sheet =
            Self { tiles, columns, tile_size, picture: Array::zeros(DType::UInt8, &[height, width, 3]) };
        sheet.picture.bytes_mut().as_chunks_mut().0.fill(GUTTER_COLOR);
        sheet.put(0, first).map(|()| sheet)
    }

    /// Replaces a tile's picture. Tiles are counted row by row.
    pub fn put(&mut self, tile: usize, picture: &Array) -> Result<()> {
        if tile >= self.tiles {
            bail!(InvalidArgument, "there is no tile {tile} among {}", self.tiles);
        }
        let (picture, [width, height]) = (Picture::of(picture)?.fitted(self.tile_size), self.tile_size);
        let (left, top) = (tile % self.columns * (width + GUTTER), tile / self.columns * (height + GUTTER));
        let stride = self.picture.shape()[1];
        let area = &mut self.picture.bytes_mut().as_chunks_mut().0[top * stride + left..];
        if [picture.width, picture.height] != self.tile_size {
            area.chunks_mut(stride).take(height).for_each(|row| row[..width].fill(GUTTER_COLOR));
        }
        let inset = (height - picture.height) / 2 * stride + (width - picture.width) / 2;
        for (row, pixels) in area[inset..].chunks_mut(stride).zip(picture.pixels.chunks(picture.width)) {
            row[..picture.width].copy_from_slice(pixels);
        }
        Ok(())
    }

    /// The whole sheet.
    pub fn picture(&self) -> &Array {
        &self.picture
    }
}
