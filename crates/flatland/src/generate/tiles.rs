//! The `random_rail_generator` of 2019: every cell gets a random tile that fits its neighbours.

use super::{Dimensions, RailGenerator};
use crate::error::{Error, Result, ensure};
use crate::grid::{Cell, Grid, KINDS, Place, Tile, headings, reverse, rotate, sides, track};
use crate::random::RandomState;
use crate::scene::Scene;
use crate::timetable::Layout;

/// Maps to try before giving up on finding any rail.
const MAPS: usize = 100;

/// The parameters of the random generator, under their name of 2019.
#[derive(Debug, Clone, PartialEq)]
pub struct RandomRails {
    /// The weights of: empty, straight, left switch, diamond, single slip, double slip, symmetric switch,
    /// dead end, right turn, left turn, right switch.
    pub cell_type_relative_proportion: [f64; 11],
}

impl Default for RandomRails {
    fn default() -> Self {
        Self { cell_type_relative_proportion: [1.0; 11] }
    }
}

impl RailGenerator for RandomRails {
    fn check(&self, dimensions @ Dimensions { height, width, trains }: Dimensions) -> Result<()> {
        super::check_searches(trains, dimensions, "with the random generator, n_agents")?;
        ensure!(
            height.min(width) >= 3,
            Parameters,
            "the random generator needs x_dim and y_dim of at least 3"
        );
        let weights = &self.cell_type_relative_proportion;
        ensure!(
            weights.iter().all(|weight| (0.0..1e300).contains(weight))
                && weights[1..].iter().any(|&w| w > 0.0),
            Parameters,
            "cell_type_relative_proportion must be finite, not negative, and above 0 for some kind of rail"
        );
        Ok(())
    }

    fn lay_out(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Layout> {
        draw_trips(self.draw_rails(dimensions, rng)?, dimensions.trains, rng)
    }

    fn lay_out_again(&self, last: &Scene, trains: usize, rng: &mut RandomState) -> Result<Layout> {
        draw_trips(last.grid().clone(), trains, rng)
    }
}

impl RandomRails {
    fn draw_rails(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Grid> {
        self.check(dimensions)?;
        for _ in 0..MAPS {
            let mut grid = Grid::empty(dimensions.height, dimensions.width)?;
            self.fill(&mut grid, rng);
            if grid.tiles().iter().any(|&tile| tile != 0) {
                return Ok(grid);
            }
        }
        Err(Error::Parameters("cell_type_relative_proportion gives maps without any rail".into()))
    }

    fn fill(&self, grid: &mut Grid, rng: &mut RandomState) {
        let tiles: Vec<Tile> =
            KINDS.iter().flat_map(|&kind| (0..4).map(move |turn| rotate(kind, turn))).collect();
        let cells = (0..grid.tiles().len()).map(|index| grid.cell(index));
        let (mut pending, border): (Vec<Cell>, Vec<Cell>) =
            cells.partition(|cell| (0..4).all(|side| grid.contains(cell.ahead(side, 1))));
        let mut is_filled = vec![false; grid.tiles().len()];
        let mut evictions_left = pending.len();
        while !pending.is_empty() {
            let cell = pending.swap_remove(rng.below(pending.len()));
            let (mut decided, mut required) = (0u8, 0u8);
            for side in (0..4).filter(|&side| is_filled[grid.index(cell.ahead(side, 1))]) {
                decided |= 1 << side;
                required |= (sides(grid.tile(cell.ahead(side, 1))) >> reverse(side) & 1) << side;
            }
            let fits = |index: usize| f64::from(sides(tiles[index]) & decided == required);
            let mut weights: [f64; 4 * KINDS.len()] =
                std::array::from_fn(|index| fits(index) * self.cell_type_relative_proportion[index / 4]);
            if weights.iter().all(|&weight| weight == 0.0) {
                if required.count_ones() > 1 && evictions_left > 0 {
                    evictions_left -= 1;
                    let evicted = cell.ahead(rng.pick(&headings(decided).collect::<Vec<_>>()), 1);
                    is_filled[grid.index(evicted)] = false;
                    pending.extend([evicted, cell]);
                    continue;
                }
                // Some tile has exactly the required sides: for one side, a dead end.
                weights = std::array::from_fn(|index| f64::from(sides(tiles[index]) == required));
            }
            grid.set(cell, tiles[rng.weighted(&weights)]);
            is_filled[grid.index(cell)] = true;
        }
        for (cell, side) in border.into_iter().flat_map(|cell| (0..4).map(move |side| (cell, side))) {
            if sides(grid.tile(cell.ahead(side, 1))) >> reverse(side) & 1 == 1 {
                grid.set(cell, track(side, side));
            }
        }
    }
}

fn draw_trips(grid: Grid, trains: usize, rng: &mut RandomState) -> Result<Layout> {
    let cells = (0..grid.tiles().len()).map(|index| grid.cell(index));
    let starts: Vec<Place> = cells.flat_map(|cell| grid.usable_places(cell)).collect();
    let trips: Vec<_> = (0..trains).map(|_| draw_trip(&grid, &starts, rng)).collect();
    Layout::direct(grid, &trips)
}

/// Every track leads into another cell, so there is always a target.
fn draw_trip(grid: &Grid, starts: &[Place], rng: &mut RandomState) -> (Place, Cell) {
    let start = rng.pick(starts);
    let mut targets = grid.reachable(&[start], None);
    targets.retain(|place| place.cell != start.cell);
    (start, rng.pick(&targets).cell)
}
