//! The reference's sparse generator: cities linked by long lines, with every draw in the same order.

use super::argsort::argsort;
use super::city::{City, cities_along, lattice_centres, scattered_centres};
use super::lines::{check_lines, draw_lines, draw_lines_again};
use super::pathfinder::{Pathfinder, lay};
use super::repair::repair;
use super::{Dimensions, RailGenerator};
use crate::error::{Result, ensure};
use crate::grid::{Cell, DIAMOND, Grid, Heading, MAX_SIDE};
use crate::network::Network;
use crate::random::RandomState;
use crate::scene::Scene;
use crate::timetable::Layout;

/// The parameters of the sparse generator, named as in the reference's `env_generator`.
#[derive(Debug, Clone, PartialEq)]
pub struct SparseRails {
    /// The most cities. A map gets fewer if they do not fit.
    pub n_cities: usize,
    /// Puts cities on a lattice.
    pub grid_mode: bool,
    /// The most lines through a gate.
    pub max_rails_between_cities: usize,
    /// Half the most tracks in a city.
    pub max_rail_pairs_in_city: usize,
    /// The share of diamond crossings that are level-free.
    pub p_level_free: f64,
    /// The cities on a train's line, both ends included.
    pub line_length: usize,
}

impl Default for SparseRails {
    fn default() -> Self {
        Self {
            n_cities: 2,
            grid_mode: false,
            max_rails_between_cities: 2,
            max_rail_pairs_in_city: 4,
            p_level_free: 0.0,
            line_length: 2,
        }
    }
}

impl RailGenerator for SparseRails {
    fn check(&self, dimensions: Dimensions) -> Result<()> {
        let Self { n_cities, line_length, p_level_free, .. } = *self;
        ensure!(n_cities >= 2, Parameters, "n_cities must be at least 2, not {n_cities}");
        ensure!(
            self.max_rails_between_cities >= 1,
            Parameters,
            "max_rails_between_cities must be at least 1"
        );
        ensure!(
            (0.0..=1.0).contains(&p_level_free),
            Parameters,
            "p_level_free must be 0 to 1, not {p_level_free}"
        );
        let side = 2 * (self.radius() + 1);
        ensure!(
            self.city_limit(dimensions) >= 2,
            Parameters,
            "two cities do not fit on a map with x_dim={} and y_dim={}: with max_rail_pairs_in_city={} \
             it must be at least {} by {}",
            dimensions.width,
            dimensions.height,
            self.max_rail_pairs_in_city,
            2 * side + 2,
            side + 2
        );
        check_lines(self.city_limit(dimensions), line_length, dimensions.trains)
    }

    fn lay_out(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Layout> {
        draw_lines(self.draw_rails(dimensions, rng)?, self.line_length, dimensions.trains, rng)
    }

    fn lay_out_again(&self, last: &Scene, trains: usize, rng: &mut RandomState) -> Result<Layout> {
        draw_lines_again(last, self.line_length, trains, rng)
    }
}

impl SparseRails {
    fn draw_rails(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Network> {
        self.check(dimensions)?;
        let mut grid = Grid::empty(dimensions.height, dimensions.width)?;
        let cities = self.plan_cities(&grid, self.city_limit(dimensions), rng);
        let mut outward: Vec<Option<Heading>> = vec![None; grid.tiles().len()];
        for city in &cities {
            city.cells().for_each(|cell| outward[grid.index(cell)] = Some(city.outward(cell)));
        }
        let links = link_cities(&mut grid, &cities, &outward);
        cities.iter().for_each(|city| city.build(&mut grid));
        let suspects = cities.iter().flat_map(City::cells).chain(links);
        let suspects: Vec<_> = suspects.map(|cell| (cell, outward[grid.index(cell)])).collect();
        repair(&mut grid, suspects.into_iter());

        let level_free = self.draw_level_free(&grid, rng);
        Network::with_cities(grid, cities.iter().map(City::stations).collect(), level_free)
    }

    fn rail_pairs(&self) -> usize {
        self.max_rail_pairs_in_city.clamp(1, MAX_SIDE)
    }

    fn radius(&self) -> i32 {
        self.rail_pairs() as i32 + 2
    }

    fn city_limit(&self, Dimensions { height, width, .. }: Dimensions) -> usize {
        self.n_cities.min(cities_along(height, self.radius()) * cities_along(width, self.radius()))
    }

    fn plan_cities(&self, grid: &Grid, count: usize, rng: &mut RandomState) -> Vec<City> {
        let radius = self.radius();
        let mut centres =
            if self.grid_mode { Vec::new() } else { scattered_centres(grid, count, radius, rng) };
        if centres.len() < 2 {
            centres = lattice_centres(grid, count, radius);
        }
        let plan = |&centre: &Cell| {
            let others = centres.iter().filter(|&&other| other != centre);
            let orientation = match others.min_by_key(|other| other.distance(centre)) {
                Some(&nearest) if !self.grid_mode => centre.bearing(nearest),
                _ => rng.below(4) as Heading,
            };
            let tracks = 2 * (1 + rng.below(self.rail_pairs()));
            let through_tracks = 1 + rng.below(self.max_rails_between_cities.min(tracks));
            City { centre, radius, orientation, tracks: tracks as i32, through_tracks: through_tracks as i32 }
        };
        centres.iter().map(plan).collect()
    }

    fn draw_level_free(&self, grid: &Grid, rng: &mut RandomState) -> Vec<Cell> {
        let diamonds: Vec<usize> = (0..grid.tiles().len()).filter(|&i| grid.tiles()[i] == DIAMOND).collect();
        let expected = self.p_level_free * diamonds.len() as f64;
        let rounds_up = rng.weighted(&[expected.fract(), 1.0 - expected.fract()]) == 0;
        match expected as usize + usize::from(rounds_up) {
            0 => Vec::new(),
            count => rng.sample(diamonds.len(), count).into_iter().map(|i| grid.cell(diamonds[i])).collect(),
        }
    }
}

/// Lays a line from every gate to the nearest city on that side. Returns the cells of all lines.
fn link_cities(grid: &mut Grid, cities: &[City], outward: &[Option<Heading>]) -> Vec<Cell> {
    let mut pathfinder = Pathfinder::new(grid);
    let mut cells = Vec::new();
    for city in cities {
        let distances: Vec<u32> = cities.iter().map(|other| other.centre.distance(city.centre)).collect();
        let mut nearest: [Option<&City>; 4] = [None; 4];
        for other in argsort(&distances).into_iter().skip(1).map(|index| &cities[index]) {
            nearest[usize::from(city.centre.bearing(other.centre))].get_or_insert(other);
        }
        for side in 0..4 {
            let neighbour = [0, 3, 1, 2].into_iter().find_map(|turn| nearest[usize::from(side + turn) % 4]);
            for start in city.gate(side) {
                let ends = neighbour.iter().flat_map(|city| (0..4).flat_map(|side| city.gate(side)));
                let Some(end) = ends.min_by_key(|end| end.distance(start)) else { continue };
                let path = pathfinder.find(grid, start, end, |cell, _, exit| {
                    let next = cell.ahead(exit, 1);
                    let index = grid.index(next);
                    (outward[index].is_none() || next == end).then(|| u32::from(grid.tiles()[index] != 0))
                });
                lay(grid, &path);
                cells.extend(path);
            }
        }
    }
    cells
}
