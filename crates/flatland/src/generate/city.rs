//! Cities of the sparse generator: where they go, and the parallel tracks inside them.

use crate::grid::{Cell, Grid, Heading, passage, reverse, track};
use crate::network::CityStations;
use crate::random::RandomState;

/// A square of parallel tracks, with a gate on each of two opposite sides.
pub(super) struct City {
    pub centre: Cell,
    pub radius: i32,
    /// The side of one gate.
    pub orientation: Heading,
    pub tracks: i32,
    /// How many tracks, the middle ones, run on through the gates.
    pub through_tracks: i32,
}

impl City {
    fn first_through_track(&self) -> i32 {
        (self.tracks - self.through_tracks) / 2
    }

    /// The cell of `track` that lies `reach` cells from the middle, towards `side`.
    fn on_track(&self, track: i32, side: Heading, reach: i32) -> Cell {
        let across = if side.is_multiple_of(2) { 1 } else { 2 };
        self.centre.ahead(across, track - self.first_through_track()).ahead(side, reach)
    }

    /// How far `track` runs from the middle. Outer tracks are shorter, which makes a ladder of switches.
    fn reach(&self, track: i32) -> i32 {
        let offset = track - self.tracks / 2;
        self.radius - (offset.abs() + offset.clamp(0, 1) + 1)
    }

    /// The border cells through which lines leave on `side`.
    pub fn gate(&self, side: Heading) -> impl Iterator<Item = Cell> {
        let count = if side % 2 == self.orientation % 2 { self.through_tracks } else { 0 };
        (0..count).map(move |i| self.on_track(self.first_through_track() + i, side, self.radius))
    }

    /// There is one in the middle of each track.
    pub fn stations(&self) -> CityStations {
        let stations = (0..self.tracks).map(|track| self.on_track(track, self.orientation, 0)).collect();
        CityStations { position: self.centre, orientation: self.orientation, stations }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        let around = |middle: i32| middle - self.radius..=middle + self.radius;
        around(self.centre.row).flat_map(move |row| around(self.centre.col).map(move |col| Cell { row, col }))
    }

    /// The nearer gate's side, seen from `cell`. Switches in the city face that way.
    pub fn outward(&self, cell: Cell) -> Heading {
        match self.orientation % 2 {
            0 => 2 * u8::from(cell.row > self.centre.row),
            _ => 1 + 2 * u8::from(cell.col < self.centre.col),
        }
    }

    /// Lays the tracks. Where they meet, tiles are left illegal, for the repair to turn into switches.
    pub fn build(&self, grid: &mut Grid) {
        let side = self.orientation % 2;
        let lay = |grid: &mut Grid, index: i32, from: i32, to: i32| {
            (from..=to)
                .for_each(|reach| grid.add(self.on_track(index, side, reach), track(side, reverse(side))));
        };
        for index in 0..self.tracks {
            lay(grid, index, -self.reach(index), self.reach(index));
        }
        for index in 0..self.tracks {
            let reach = self.reach(index);
            bend_to_neighbour(grid, self.on_track(index, side, reach));
            bend_to_neighbour(grid, self.on_track(index, side, -reach));
            if (0..self.through_tracks).contains(&(index - self.first_through_track())) {
                lay(grid, index, reach, self.radius);
                lay(grid, index, -self.radius, -reach);
            }
        }
    }
}

/// Makes a track's end a curve if it has exactly two neighbours with rails.
fn bend_to_neighbour(grid: &mut Grid, end: Cell) {
    let neighbours: Vec<Heading> = (0..4).filter(|&side| grid.tile(end.ahead(side, 1)) != 0).collect();
    if let [one, other] = neighbours[..] {
        grid.set(end, track(one, other));
        for side in [one, other] {
            grid.add(end.ahead(side, 1), passage(side, reverse(side)));
        }
    }
}

/// Up to `count` centres, each drawn from the cells that leave room to the border and the other cities.
pub(super) fn scattered_centres(grid: &Grid, count: usize, radius: i32, rng: &mut RandomState) -> Vec<Cell> {
    let margin = radius + 1;
    let inner = |side: usize| margin..side as i32 - margin;
    let mut free: Vec<Vec<i32>> = inner(grid.height()).map(|_| inner(grid.width()).collect()).collect();
    let mut centres = Vec::new();
    while centres.len() < count {
        let total = free.iter().map(Vec::len).sum();
        if total == 0 {
            break;
        }
        let (mut row, mut index) = (0, rng.below(total));
        while index >= free[row].len() {
            index -= free[row].len();
            row += 1;
        }
        let centre = Cell { row: row as i32 + margin, col: free[row][index] };
        let near_rows =
            free.iter_mut().zip(margin..).filter(|(_, row)| (row - centre.row).abs() <= 2 * margin);
        near_rows.for_each(|(cols, _)| cols.retain(|col| (col - centre.col).abs() > 2 * margin));
        centres.push(centre);
    }
    centres
}

/// How many cities fit along a side of the map.
pub(super) fn cities_along(side: usize, radius: i32) -> usize {
    side.saturating_sub(2) / (2 * (radius as usize + 1))
}

/// Up to `count` centres on a lattice, column by column.
pub(super) fn lattice_centres(grid: &Grid, count: usize, radius: i32) -> Vec<Cell> {
    let (height, width) = (grid.height(), grid.width());
    let wanted_rows = (count as f64 * (height as f64 / width as f64)).sqrt().ceil() as usize;
    let rows = wanted_rows.min(cities_along(height, radius));
    let cols = count.div_ceil(rows).min(cities_along(width, radius));
    // `numpy.linspace`, rounded down.
    let spread = |index: usize, points: usize, side: usize| {
        let (first, last) = (radius + 2, side as i32 - (radius + 2));
        match index {
            0 => first,
            _ if index == points - 1 => last,
            _ => (index as f64 * (f64::from(last - first) / (points - 1) as f64) + f64::from(first)) as i32,
        }
    };
    (0..count.min(rows * cols))
        .map(|i| Cell { row: spread(i % rows, rows, height), col: spread(i / rows, cols, width) })
        .collect()
}
