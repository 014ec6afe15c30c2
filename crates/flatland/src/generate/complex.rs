//! The `complex_rail_generator` of 2019: a line for each pair of end points, and shortcuts between the lines.

use super::pathfinder::{Pathfinder, lay_with_ends};
use super::{Dimensions, RailGenerator};
use crate::error::{Error, Result, ensure};
use crate::grid::{Cell, Grid, Place, reverse};
use crate::random::RandomState;
use crate::timetable::Layout;

/// Fresh starts on an empty grid before giving up.
const MAPS: usize = 20;
/// Draws of end points for one pair before giving up on a map.
const DRAWS: usize = 20_000;
/// Searches in a row that may fail before giving up on a map, or on further shortcuts.
const SEARCHES: usize = 100;

/// The parameters of the complex generator, under their names of 2019.
#[derive(Debug, Clone, PartialEq)]
pub struct ComplexRails {
    /// Pairs of end points; one for each train if `None`. Trains take the first pairs.
    pub nr_start_goal: Option<usize>,
    /// The least Manhattan distance within a pair.
    pub min_dist: u32,
    /// The greatest Manhattan distance within a pair.
    pub max_dist: u32,
    /// Further connections between random rail cells, as far as they can be laid.
    pub nr_extra: usize,
}

impl Default for ComplexRails {
    fn default() -> Self {
        Self { nr_start_goal: None, min_dist: 20, max_dist: 99_999, nr_extra: 100 }
    }
}

impl RailGenerator for ComplexRails {
    fn check(&self, dimensions @ Dimensions { height, width, trains }: Dimensions) -> Result<()> {
        let Self { min_dist, max_dist, nr_extra, .. } = *self;
        let pairs = self.nr_start_goal.unwrap_or(trains);
        let map = format!("a map with x_dim={width} and y_dim={height}");
        ensure!(pairs >= trains, Parameters, "nr_start_goal ({pairs}) must be at least n_agents ({trains})");
        ensure!(
            min_dist.max(2) <= max_dist,
            Parameters,
            "max_dist ({max_dist}) must be at least 2 and min_dist"
        );
        let has_room = min_dist.max(2) as usize + 2 <= height + width;
        ensure!(has_room, Parameters, "no two cells are min_dist={min_dist} apart on {map}");
        ensure!(
            pairs <= (height * width).div_ceil(4),
            Parameters,
            "nr_start_goal={pairs} pairs do not fit on {map}"
        );
        ensure!(nr_extra <= 100_000, Parameters, "nr_extra must be at most 100000, not {nr_extra}");
        super::check_searches(pairs + nr_extra, dimensions, "nr_start_goal + nr_extra")
    }

    fn lay_out(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Layout> {
        self.check(dimensions)?;
        let pairs = self.nr_start_goal.unwrap_or(dimensions.trains);
        let mut most = 0;
        for _ in 0..MAPS {
            let mut grid = Grid::empty(dimensions.height, dimensions.width)?;
            let mut pathfinder = Pathfinder::new(&grid);
            let trips = self.join_pairs(&mut grid, &mut pathfinder, pairs, rng);
            if trips.len() == pairs {
                self.add_shortcuts(&mut grid, &mut pathfinder, rng);
                return Layout::direct(grid, &trips[..dimensions.trains]);
            }
            most = most.max(trips.len());
            // Another map will not make up for falling this far short.
            if 2 * most + 8 < pairs {
                break;
            }
        }
        Err(Error::Parameters(format!(
            "only {most} of nr_start_goal={pairs} pairs could be joined: use a larger map or a smaller min_dist"
        )))
    }
}

impl ComplexRails {
    fn join_pairs(
        &self,
        grid: &mut Grid,
        pathfinder: &mut Pathfinder,
        pairs: usize,
        rng: &mut RandomState,
    ) -> Vec<(Place, Cell)> {
        let mut is_near_end = vec![false; grid.tiles().len()];
        let mut trips = Vec::new();
        let mut failures = 0;
        while trips.len() < pairs && failures < SEARCHES {
            let Some((start, goal)) = self.draw_pair(grid, &is_near_end, rng) else { break };
            let path = pathfinder.find_legal(grid, start, goal);
            if path.is_empty() {
                failures += 1;
                continue;
            }
            failures = 0;
            lay_with_ends(grid, &path);
            let neighbours =
                [start, goal].into_iter().flat_map(|end| (0..4).map(move |side| end.ahead(side, 1)));
            neighbours
                .filter(|&cell| grid.contains(cell))
                .for_each(|cell| is_near_end[grid.index(cell)] = true);
            // A train in a dead end faces the buffer, and turns round as it leaves.
            trips.push((Place { cell: start, heading: reverse(start.bearing(path[1])) }, goal));
        }
        trips
    }

    fn draw_pair(&self, grid: &Grid, is_near_end: &[bool], rng: &mut RandomState) -> Option<(Cell, Cell)> {
        (0..DRAWS).find_map(|_| {
            let ends = [(); 2].map(|()| rng.below(grid.tiles().len()));
            let [start, goal] = ends.map(|index| grid.cell(index));
            let are_free = ends.iter().all(|&index| grid.tiles()[index] == 0 && !is_near_end[index]);
            let is_in_range = (self.min_dist.max(2)..=self.max_dist).contains(&start.distance(goal));
            (are_free && is_in_range).then_some((start, goal))
        })
    }

    fn add_shortcuts(&self, grid: &mut Grid, pathfinder: &mut Pathfinder, rng: &mut RandomState) {
        let mut rails: Vec<Cell> = (0..grid.tiles().len()).map(|index| grid.cell(index)).collect();
        rails.retain(|&cell| grid.tile(cell) != 0);
        let (mut added, mut failures) = (0, 0);
        while added < self.nr_extra && failures < SEARCHES {
            let path = pathfinder.find_legal(grid, rng.pick(&rails), rng.pick(&rails));
            if path.len() < 2 {
                failures += 1;
                continue;
            }
            (added, failures) = (added + 1, 0);
            rails.extend(path.iter().filter(|&&cell| grid.tile(cell) == 0));
            lay_with_ends(grid, &path);
        }
    }
}
