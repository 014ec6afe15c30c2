//! The reference's A*, with its ties, and the laying of track along the path that it finds.

use crate::grid::{Cell, Grid, Heading, Tile, is_legal, passage, reverse, track};

/// Searches one grid many times without clearing or allocating.
pub(super) struct Pathfinder {
    /// For each cell, the number of the search that last reached it, and the heading with which it did.
    reached: Vec<(u32, Heading)>,
    search: u32,
    open: Heap,
}

impl Pathfinder {
    pub fn new(grid: &Grid) -> Self {
        Self { reached: vec![(0, 0); grid.tiles().len()], search: 0, open: Heap(Vec::new()) }
    }

    /// A path from `start` to `end`, both included; empty if there is none.
    ///
    /// `surcharge` gets a cell, the heading with which it was entered (none at the start) and an exit. It
    /// returns what is added to the estimate for the cell behind that exit, or `None` to forbid the move.
    /// As in the reference, a cell keeps the first parent that reaches it.
    pub fn find(
        &mut self,
        grid: &Grid,
        start: Cell,
        end: Cell,
        surcharge: impl Fn(Cell, Option<Heading>, Heading) -> Option<u32>,
    ) -> Vec<Cell> {
        self.search += 1;
        self.reached[grid.index(start)].0 = self.search;
        self.open.0.clear();
        self.open.push(Candidate { estimate: 0, length: 0, cell: start });
        while let Some(Candidate { length, cell, .. }) = self.open.pop() {
            let heading = |cell: Cell| (cell != start).then(|| self.reached[grid.index(cell)].1);
            if cell == end {
                let parent = |&cell: &Cell| heading(cell).map(|heading| cell.ahead(heading, -1));
                let mut path: Vec<Cell> = std::iter::successors(Some(end), parent).collect();
                path.reverse();
                return path;
            }
            let heading = heading(cell);
            for exit in [3, 1, 0, 2] {
                let next = cell.ahead(exit, 1);
                if grid.contains(next)
                    && self.reached[grid.index(next)].0 != self.search
                    && let Some(extra) = surcharge(cell, heading, exit)
                {
                    self.reached[grid.index(next)] = (self.search, exit);
                    let length = length + 1;
                    self.open.push(Candidate {
                        estimate: length + next.distance(end) + extra,
                        length,
                        cell: next,
                    });
                }
            }
        }
        Vec::new()
    }

    /// A path along which [`lay_with_ends`] leaves every tile legal.
    pub fn find_legal(&mut self, grid: &Grid, start: Cell, end: Cell) -> Vec<Cell> {
        self.find(grid, start, end, |cell, heading, exit| {
            let tile = grid.tile(cell);
            let laid =
                heading.map_or(with_end(tile, exit, exit), |heading| tile | track(reverse(heading), exit));
            let can_end = || is_legal(with_end(grid.tile(end), exit, reverse(exit)));
            (is_legal(laid) && (cell.ahead(exit, 1) != end || can_end())).then_some(0)
        })
    }
}

/// The tile at an end of a line that is driven with `heading` there, and leaves the cell by `side`.
fn with_end(tile: Tile, heading: Heading, side: Heading) -> Tile {
    if tile == 0 { track(side, side) } else { tile | passage(heading, heading) }
}

/// Lays track in all cells of `path` but the first and the last.
pub(super) fn lay(grid: &mut Grid, path: &[Cell]) {
    for cells in path.windows(3) {
        grid.add(cells[1], track(cells[1].bearing(cells[0]), cells[1].bearing(cells[2])));
    }
}

/// Lays track along a path of two cells or more. Ends that meet no rail become dead ends.
pub(super) fn lay_with_ends(grid: &mut Grid, path: &[Cell]) {
    lay(grid, path);
    if let ([first, second, ..], [.., penultimate, last]) = (path, path) {
        let (leaving, arriving) = (first.bearing(*second), penultimate.bearing(*last));
        grid.set(*first, with_end(grid.tile(*first), leaving, leaving));
        grid.set(*last, with_end(grid.tile(*last), arriving, reverse(arriving)));
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    estimate: u32,
    length: u32,
    cell: Cell,
}

/// A binary heap in which equal estimates come out in the order of Python's `heapq`.
struct Heap(Vec<Candidate>);

impl Heap {
    fn push(&mut self, candidate: Candidate) {
        self.0.push(candidate);
        self.raise(self.0.len() - 1, candidate);
    }

    fn pop(&mut self) -> Option<Candidate> {
        let last = self.0.pop()?;
        let Some(&least) = self.0.first() else { return Some(last) };
        // `heapq` moves the hole all the way down before it looks at the item that will fill it.
        let mut hole = 0;
        while let Some(left) = self.0.get(2 * hole + 1) {
            let goes_right = self.0.get(2 * hole + 2).is_some_and(|right| left.estimate >= right.estimate);
            let child = 2 * hole + 1 + usize::from(goes_right);
            self.0[hole] = self.0[child];
            hole = child;
        }
        self.raise(hole, last);
        Some(least)
    }

    fn raise(&mut self, mut hole: usize, candidate: Candidate) {
        while hole > 0 && candidate.estimate < self.0[(hole - 1) / 2].estimate {
            self.0[hole] = self.0[(hole - 1) / 2];
            hole = (hole - 1) / 2;
        }
        self.0[hole] = candidate;
    }
}
