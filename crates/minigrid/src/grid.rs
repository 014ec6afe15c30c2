//! The cells of a level.

use serde::{Deserialize, Serialize};

use crate::cell::{Cell, Object};
use crate::geometry::{Area, Pos, area, at};

/// The longest side of a grid.
pub const MAX_SIDE: i32 = 1024;
/// The walls that are stored around the grid, so that the usual view never needs to test for the edge.
const MARGIN: i32 = 6;

/// A byte for each cell, row after row. Everything outside reads as wall.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct Grid {
    width: i32,
    height: i32,
    /// The margin to the left of a row is also that to the right of the row before.
    cells: Vec<u8>,
    /// The contents and the marks of each object, laid out like `cells`.
    hidden: Vec<[u8; 2]>,
}

/// Contents are stored relative to an empty cell, so that a plain object has only zeros.
fn hidden_part(object: Object) -> [u8; 2] {
    [object.contents.0 ^ Cell::EMPTY.0, object.marks]
}

impl Grid {
    pub fn new(width: i32, height: i32) -> Self {
        let len = ((height + 2 * MARGIN) * (width + MARGIN)) as usize + size_of::<u64>();
        let mut grid = Self { width, height, cells: vec![Cell::WALL.0; len], hidden: vec![[0; 2]; len] };
        grid.clear();
        grid
    }

    #[inline]
    pub fn area(&self) -> Area {
        area(0, 0, self.width, self.height)
    }

    #[inline]
    fn stride(&self) -> usize {
        (self.width + MARGIN) as usize
    }

    #[inline]
    fn index(&self, pos: Pos) -> usize {
        (pos.y + MARGIN) as usize * self.stride() + (pos.x + MARGIN) as usize
    }

    #[inline]
    pub fn get(&self, pos: Pos) -> Cell {
        if self.area().contains(pos) { self.get_near(pos) } else { Cell::WALL }
    }

    /// As `get`, for a position that is inside or within the margin.
    #[inline]
    pub fn get_near(&self, pos: Pos) -> Cell {
        Cell(self.cells[self.index(pos)])
    }

    /// The object at a position that is inside or within the margin.
    #[inline]
    pub fn object(&self, pos: Pos) -> Object {
        let [contents, marks] = self.hidden[self.index(pos)];
        Object { cell: self.get_near(pos), contents: Cell(contents ^ Cell::EMPTY.0), marks }
    }

    /// Replaces what is at a position inside.
    #[inline]
    pub fn set(&mut self, pos: Pos, object: impl Into<Object>) {
        let (index, object) = (self.index(pos), object.into());
        self.cells[index] = object.cell.0;
        self.hidden[index] = hidden_part(object);
    }

    #[inline]
    pub fn mark(&mut self, pos: Pos, marks: u8) {
        let index = self.index(pos);
        self.hidden[index][1] |= marks;
    }

    /// Fills an area inside, in which nothing has contents or marks.
    #[inline]
    pub fn fill(&mut self, area: Area, cell: Cell) {
        let (start, stride) = (self.index(at(area.x, area.y)), self.stride());
        for row in (0..area.height as usize).map(|y| start + y * stride) {
            match area.width {
                1 => self.cells[row] = cell.0,
                width => self.cells[row..][..width as usize].fill(cell.0),
            }
        }
    }

    pub fn clear(&mut self) {
        let inside = self.index(at(0, 0))..self.index(at(0, self.height));
        self.hidden[inside].fill([0; 2]);
        self.fill(self.area(), Cell::EMPTY);
    }

    /// A bit for each empty cell of a row that is at most 128 long, and has a wall at the start of the next.
    pub fn empty_cells(&self, y: i32) -> u128 {
        const ONES: u64 = u64::from_ne_bytes([1; 8]);
        let words = &self.cells[self.index(at(0, y))..].as_chunks().0[..(self.width as usize).div_ceil(8)];
        words.iter().rev().fold(0, |bits, &word| {
            // Only a byte that was empty stays below 128. The product gathers one bit of each byte.
            let is_empty =
                !((u64::from_le_bytes(word) ^ (ONES * u64::from(Cell::EMPTY.0))) + ONES * 127) >> 7 & ONES;
            bits << 8 | u128::from(is_empty.wrapping_mul(0x0102_0408_1020_4080) >> 56)
        })
    }

    fn row(&self, y: i32) -> &[u8] {
        &self.cells[self.index(at(0, y))..][..self.width as usize]
    }

    /// Seven rows of eight cells, from a corner that puts the first seven of each inside or within the margin.
    #[inline(always)]
    pub fn window(&self, corner: Pos) -> [u64; 8] {
        let (cells, stride) = (&self.cells[self.index(corner)..], self.stride());
        let mut rows = [0; 8];
        for (y, row) in rows[..7].iter_mut().enumerate() {
            *row = u64::from_ne_bytes(*cells[y * stride..].first_chunk().expect("the margin holds the view"));
        }
        rows
    }
}

/// A grid in a snapshot, which knows nothing of the margin.
#[derive(Serialize, Deserialize)]
struct Saved {
    width: i32,
    height: i32,
    #[serde(with = "serde_bytes")]
    cells: Vec<u8>,
    /// The objects that have contents or marks.
    objects: Vec<(Pos, Object)>,
}

impl From<Grid> for Saved {
    fn from(grid: Grid) -> Self {
        let cells = (0..grid.height).flat_map(|y| grid.row(y)).copied().collect();
        let objects = grid.area().positions().map(|pos| (pos, grid.object(pos)));
        let objects = objects.filter(|(_, object)| *object != object.cell.into()).collect();
        Self { width: grid.width, height: grid.height, cells, objects }
    }
}

impl TryFrom<Saved> for Grid {
    type Error = &'static str;

    fn try_from(Saved { width, height, cells, objects }: Saved) -> Result<Self, Self::Error> {
        let is_sound = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side))
            && cells.len() == (width * height) as usize
            && cells.iter().all(|&cell| Cell(cell).is_valid())
            && objects
                .iter()
                .all(|(pos, object)| area(0, 0, width, height).contains(*pos) && object.is_valid());
        if !is_sound {
            return Err("the grid is damaged");
        }
        let mut grid = Self::new(width, height);
        (0..).zip(cells).for_each(|(index, cell)| grid.set(at(index % width, index / width), Cell(cell)));
        objects.into_iter().for_each(|(pos, object)| grid.set(pos, object));
        Ok(grid)
    }
}
