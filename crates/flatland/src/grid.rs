//! Cells, headings and the tiles that say how trains may cross a cell.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};

/// The longest side of a map, in cells. The largest competition map has 314.
pub const MAX_SIDE: usize = 1024;

/// 0 north, 1 east, 2 south, 3 west.
pub type Heading = u8;

/// Four nibbles, for trains heading N, E, S and W, each with a bit for the exits N, E, S and W.
pub type Tile = u16;

/// A cell of the grid. Rows run south and columns east.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cell {
    /// Counted from the north edge.
    pub row: i32,
    /// Counted from the west edge.
    pub col: i32,
}

impl Cell {
    /// The cell `count` cells away along `heading`, which may lie off the grid.
    pub fn ahead(self, heading: Heading, count: i32) -> Self {
        let (rows, cols) = [(-1, 0), (0, 1), (1, 0), (0, -1)][usize::from(heading & 3)];
        Self { row: self.row + rows * count, col: self.col + cols * count }
    }

    /// The Manhattan distance.
    pub fn distance(self, other: Self) -> u32 {
        self.row.abs_diff(other.row) + self.col.abs_diff(other.col)
    }

    /// The heading that points most nearly at `other`; north or south on a tie.
    pub fn bearing(self, other: Self) -> Heading {
        match (other.row - self.row, other.col - self.col) {
            (rows, cols) if rows.abs() >= cols.abs() => 2 * u8::from(rows >= 0),
            (_, cols) => 1 + 2 * u8::from(cols < 0),
        }
    }

    /// This cell under each of the four headings.
    pub fn places(self) -> impl Iterator<Item = Place> {
        (0..4).map(move |heading| Place { cell: self, heading })
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "({}, {})", self.row, self.col)
    }
}

/// Where a train is: its cell, and the heading with which it came in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The cell.
    pub cell: Cell,
    /// The heading.
    pub heading: Heading,
}

pub(crate) const fn reverse(heading: Heading) -> Heading {
    (heading + 2) & 3
}

/// The bit that lets a train with `heading` leave by `exit`.
pub(crate) const fn passage(heading: Heading, exit: Heading) -> Tile {
    1 << (15 - 4 * heading - exit)
}

/// Track, usable both ways, between two sides of a cell. From a side to itself it is a dead end.
pub(crate) const fn track(side: Heading, other: Heading) -> Tile {
    passage(reverse(side), other) | passage(reverse(other), side)
}

/// The exits open to a train with `heading`: bit `h` stands for heading `h`.
pub(crate) const fn exits(tile: Tile, heading: Heading) -> u8 {
    ((tile >> (12 - 4 * heading)) as u8).reverse_bits() >> 4
}

/// The sides by which any train can leave, in the form of [`exits`].
pub(crate) const fn sides(tile: Tile) -> u8 {
    exits(tile | tile << 4 | tile << 8 | tile << 12, 0)
}

/// The headings in a mask such as [`exits`] returns.
pub(crate) fn headings(mask: u8) -> impl Iterator<Item = Heading> {
    (0..4).filter(move |heading| mask >> heading & 1 == 1)
}

/// Turns a tile clockwise by `quarters` right angles.
pub(crate) const fn rotate(tile: Tile, quarters: u8) -> Tile {
    let (mut turned, mut bit) = (0, 0);
    while bit < 16 {
        if tile & passage(bit / 4, bit % 4) != 0 {
            turned |= passage((bit / 4 + quarters) & 3, (bit + quarters) & 3);
        }
        bit += 1;
    }
    turned
}

const NORTH_SOUTH: Tile = track(0, 2);
pub(crate) const LEFT_SWITCH: Tile = NORTH_SOUTH | track(2, 3);
pub(crate) const RIGHT_SWITCH: Tile = NORTH_SOUTH | track(2, 1);
pub(crate) const DIAMOND: Tile = NORTH_SOUTH | track(1, 3);
pub(crate) const DOUBLE_SLIP: Tile = DIAMOND | track(2, 1) | track(0, 3);

/// The eleven kinds of tile, in the reference's order. Their rotations are the 30 legal tiles.
pub(crate) const KINDS: [Tile; 11] = [
    0,
    NORTH_SOUTH,
    LEFT_SWITCH,
    DIAMOND,
    DIAMOND | track(2, 3), // single slip
    DOUBLE_SLIP,
    track(2, 1) | track(2, 3), // symmetric switch
    track(2, 2),               // dead end
    track(2, 1),               // right turn
    track(2, 3),               // left turn
    RIGHT_SWITCH,
];

/// Whether `tile` is one of Flatland's 30 legal tiles.
pub fn is_legal(tile: Tile) -> bool {
    const LEGAL: [Tile; 4 * KINDS.len()] = {
        let mut tiles = [0; 4 * KINDS.len()];
        let mut i = 0;
        while i < tiles.len() {
            tiles[i] = rotate(KINDS[i / 4], (i % 4) as u8);
            i += 1;
        }
        tiles
    };
    LEGAL.contains(&tile)
}

/// A rectangle of tiles.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(usize, Vec<Tile>)", into = "(usize, Vec<Tile>)")]
pub struct Grid {
    height: usize,
    width: usize,
    tiles: Vec<Tile>,
}

impl Grid {
    /// A grid without rails.
    pub fn empty(height: usize, width: usize) -> Result<Self> {
        check_size(height, width)?;
        Ok(Self { height, width, tiles: vec![0; height * width] })
    }

    /// A grid of the given tiles, row by row. Tiles need not be legal: real files hold others.
    pub fn new(width: usize, tiles: Vec<Tile>) -> Result<Self> {
        let height = tiles.len().checked_div(width).unwrap_or(0);
        check_size(height, width)?;
        ensure!(tiles.len() == height * width, Scene, "{} tiles do not fill rows of {width}", tiles.len());
        Ok(Self { height, width, tiles })
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// All tiles, row by row.
    pub fn tiles(&self) -> &[Tile] {
        &self.tiles
    }

    /// Whether `cell` lies on the grid.
    pub fn contains(&self, cell: Cell) -> bool {
        (cell.row as usize) < self.height && (cell.col as usize) < self.width
    }

    /// The position in [`Grid::tiles`] of a cell on the grid.
    pub fn index(&self, cell: Cell) -> usize {
        cell.row as usize * self.width + cell.col as usize
    }

    /// The cell at a position in [`Grid::tiles`].
    pub fn cell(&self, index: usize) -> Cell {
        Cell { row: (index / self.width) as i32, col: (index % self.width) as i32 }
    }

    /// The tile of a cell; empty off the grid.
    pub fn tile(&self, cell: Cell) -> Tile {
        if self.contains(cell) { self.tiles[self.index(cell)] } else { 0 }
    }

    /// Replaces the tile of a cell. Panics if the cell is off the grid.
    pub fn set(&mut self, cell: Cell, tile: Tile) {
        assert!(self.contains(cell), "cell {cell} is off the grid");
        let index = self.index(cell);
        self.tiles[index] = tile;
    }

    pub(crate) fn add(&mut self, cell: Cell, passages: Tile) {
        self.set(cell, self.tile(cell) | passages);
    }

    /// Whether a train at `place` has a way out.
    pub fn is_usable(&self, place: Place) -> bool {
        place.heading < 4 && exits(self.tile(place.cell), place.heading) != 0
    }

    /// The places in `cell` that have a way out.
    pub fn usable_places(&self, cell: Cell) -> impl Iterator<Item = Place> {
        cell.places().filter(|&place| self.is_usable(place))
    }

    /// The places that a train enters from `place`, usable or not.
    pub(crate) fn successors(&self, place: Place) -> impl Iterator<Item = Place> + use<> {
        headings(exits(self.tile(place.cell), place.heading))
            .map(move |heading| Place { cell: place.cell.ahead(heading, 1), heading })
    }

    /// Every place that trains from `sources` can reach without driving on through `barrier`.
    pub(crate) fn reachable(&self, sources: &[Place], barrier: Option<Cell>) -> Vec<Place> {
        let mut seen = vec![0u8; self.tiles.len()];
        let mut is_new = |place: &Place| {
            self.contains(place.cell) && {
                let headings = &mut seen[self.index(place.cell)];
                std::mem::replace(headings, *headings | 1 << place.heading) >> place.heading & 1 == 0
            }
        };
        let mut found: Vec<Place> = sources.iter().copied().filter(&mut is_new).collect();
        let mut expanded = 0;
        while let Some(&place) = found.get(expanded) {
            expanded += 1;
            if Some(place.cell) != barrier {
                found.extend(self.successors(place).filter(&mut is_new));
            }
        }
        found
    }
}

pub(crate) fn check_size(height: usize, width: usize) -> Result<()> {
    ensure!(
        [height, width].iter().all(|side| (1..=MAX_SIDE).contains(side)),
        Parameters,
        "each side of a map must have 1 to {MAX_SIDE} cells, but this one is {width} wide and {height} high"
    );
    Ok(())
}

impl TryFrom<(usize, Vec<Tile>)> for Grid {
    type Error = crate::Error;

    fn try_from((width, tiles): (usize, Vec<Tile>)) -> Result<Self> {
        Self::new(width, tiles)
    }
}

impl From<Grid> for (usize, Vec<Tile>) {
    fn from(grid: Grid) -> Self {
        (grid.width, grid.tiles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_have_the_reference_values() {
        let expected = [0, 0x8020, 0x9220, 0x8421, 0x9621, 0xcc33, 0x5202, 0x2000, 0x4002, 0x1200, 0xc022];
        assert_eq!(KINDS, expected);
        assert_eq!((0..=Tile::MAX).filter(|&tile| is_legal(tile)).count(), 30);
    }
}
