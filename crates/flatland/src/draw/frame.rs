//! Which part of the map a picture shows, and at what size.

use envyard_core::{Result, bail};

use crate::{Cell, Dimensions};

/// The longest side of a map in a picture, in pixels.
const MAX_PIXELS: usize = 8192;
/// Below this width the legend could not be read, so a smaller map gets a margin.
const LEAST_WIDTH: usize = 640;

/// What a picture shows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Drawing {
    /// A cell's side in pixels, 2 to 128. By default 48 for a small map, down to 4 for the largest.
    pub cell_size: Option<usize>,
    /// The first row, the first column, the rows and the columns to show. By default, the whole map.
    pub region: Option<[usize; 4]>,
    /// The train whose tree is marked.
    pub tree: Option<usize>,
    /// The depth of that tree.
    pub tree_depth: u32,
}

/// Where cells are in the picture.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    first: Cell,
    rows: usize,
    columns: usize,
    /// A cell's side.
    pub side: usize,
}

impl Frame {
    pub fn new(drawing: &Drawing, Dimensions { height, width, .. }: Dimensions) -> Result<Self> {
        let region @ [row, col, rows, columns] = drawing.region.unwrap_or([0, 0, height, width]);
        if rows == 0
            || columns == 0
            || row.saturating_add(rows) > height
            || col.saturating_add(columns) > width
        {
            bail!(
                InvalidArgument,
                "render_region {region:?} is not within {height} rows and {width} columns"
            );
        }
        let longest = rows.max(columns);
        let side = drawing.cell_size.unwrap_or((840 / longest).clamp(6, 48).min(4096 / longest));
        let largest = (MAX_PIXELS / longest).min(128);
        if !(2..=largest).contains(&side) {
            bail!(InvalidArgument, "render_cell_size must be 2 to {largest} pixels for this map, not {side}");
        }
        Ok(Self { first: Cell { row: row as i32, col: col as i32 }, rows, columns, side })
    }

    /// The width and the height of the picture above the legend.
    pub fn size(&self) -> [usize; 2] {
        [LEAST_WIDTH.max(self.columns * self.side), self.rows * self.side]
    }

    pub fn cells(self) -> impl Iterator<Item = Cell> {
        let Cell { row: top, col: left } = self.first;
        (top..top + self.rows as i32)
            .flat_map(move |row| (left..left + self.columns as i32).map(move |col| Cell { row, col }))
    }

    /// The top left pixel of a cell, if that is shown.
    pub fn corner(&self, cell: Cell) -> Option<[i32; 2]> {
        let (row, col) = ((cell.row - self.first.row) as usize, (cell.col - self.first.col) as usize);
        let margin = (self.size()[0] - self.columns * self.side) / 2;
        (row < self.rows && col < self.columns)
            .then(|| [margin + col * self.side, row * self.side].map(|at| at as i32))
    }
}
