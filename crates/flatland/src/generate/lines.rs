//! The reference's sparse line generator: lines from city to city, with every draw in the same order.

use super::{Dimensions, RailGenerator};
use crate::error::{Result, ensure};
use crate::grid::{Cell, Grid, Place, reverse};
use crate::network::{CityStations, NONE, Network};
use crate::random::RandomState;
use crate::scene::{Scene, stations};
use crate::timetable::{Layout, Line};

/// The most starts, stops and targets of all trains together. Lines of four cities are always within it.
const MAX_WAYPOINTS: usize = 1 << 17;

/// The same rails in every episode, with new lines between their cities.
#[derive(Debug, Clone)]
pub struct FixedRails {
    network: Network,
    line_length: usize,
}

impl FixedRails {
    /// `network` comes from [`Network::with_cities`], or from a scene of the sparse generator. A line has
    /// `line_length` cities, both ends included.
    pub fn new(network: Network, line_length: usize) -> Self {
        Self { network, line_length }
    }
}

impl RailGenerator for FixedRails {
    fn check(&self, dimensions: Dimensions) -> Result<()> {
        check_lines(self.network.cities().len(), self.line_length, dimensions.trains)
    }

    fn lay_out(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Layout> {
        draw_lines(self.network.clone(), self.line_length, dimensions.trains, rng)
    }

    fn lay_out_again(&self, last: &Scene, trains: usize, rng: &mut RandomState) -> Result<Layout> {
        draw_lines_again(last, self.line_length, trains, rng)
    }
}

pub(super) fn check_lines(cities: usize, line_length: usize, trains: usize) -> Result<()> {
    ensure!(cities >= 2, Parameters, "lines need stations in at least two cities, not in {cities}");
    ensure!(line_length >= 2, Parameters, "line_length must be at least 2, not {line_length}");
    let waypoints = trains.saturating_mul(line_length.min(cities));
    ensure!(
        waypoints <= MAX_WAYPOINTS,
        Parameters,
        "n_agents times line_length must be at most {MAX_WAYPOINTS}, not {waypoints}"
    );
    Ok(())
}

pub(super) fn draw_lines(
    mut network: Network,
    line_length: usize,
    trains: usize,
    rng: &mut RandomState,
) -> Result<Layout> {
    let cities = network.cities().to_vec();
    check_lines(cities.len(), line_length, trains)?;
    let (legs, stations) =
        (line_length.min(cities.len()) - 1, cities.iter().map(|city| city.stations.len()).sum());
    network.check_room_for((trains * legs).min(stations))?;
    let mut lines = Vec::with_capacity(trains);
    let mut itinerary = Vec::new();
    for handle in 0..trains {
        if handle % 2 == 0 {
            itinerary = rng.sample(cities.len(), line_length);
        } else {
            itinerary.reverse();
        }
        let legs =
            itinerary.windows(2).map(|pair| draw_leg(&mut network, &cities[pair[0]], &cities[pair[1]], rng));
        let legs = legs.collect::<Result<Vec<_>>>()?;
        let (start, target) = (legs[0].0, legs[legs.len() - 1].1);
        lines.push(match line_length {
            2 => Line { start, stops: Vec::new(), target },
            _ => drivable_line(network.grid(), start, legs[1..].iter().map(|leg| leg.0.cell).chain([target])),
        });
    }
    Ok(Layout { network, lines, cities: cities.len() })
}

pub(super) fn draw_lines_again(
    last: &Scene,
    line_length: usize,
    trains: usize,
    rng: &mut RandomState,
) -> Result<Layout> {
    let network = match last.network() {
        network if network.cities().is_empty() => {
            Network::with_cities(last.grid().clone(), cities_in_use(last), network.level_free().to_vec())?
        }
        network => network.clone(),
    };
    draw_lines(network, line_length, trains, rng)
}

/// A snapshot of format 1 has no cities. Those in which its trains start and end are known by their stations,
/// which lie side by side on parallel tracks.
fn cities_in_use(scene: &Scene) -> Vec<CityStations> {
    let (grid, mut cities) = (scene.grid(), Vec::<CityStations>::new());
    for cell in stations(scene.journeys()) {
        let is_known = cities.iter().any(|city| city.stations.contains(&cell));
        let Some(Place { heading, .. }) = grid.usable_places(cell).next().filter(|_| !is_known) else {
            continue;
        };
        let across = |tracks| cell.ahead(1 + heading % 2, tracks);
        let is_alike = |&tracks: &i32| grid.tile(across(tracks)) == grid.tile(cell);
        let first = (0..).map(|tracks| -tracks).take_while(is_alike).last().unwrap_or(0);
        let stations = (first..).take_while(is_alike).map(across).collect();
        cities.push(CityStations { position: cell, orientation: heading, stations });
    }
    cities
}

/// A start on an even track of one city, facing a way that leads to a target on an odd track of another.
fn draw_leg(
    network: &mut Network,
    from: &CityStations,
    to: &CityStations,
    rng: &mut RandomState,
) -> Result<(Place, Cell)> {
    let cell = from.stations[2 * rng.below(10) % from.stations.len()];
    let target = to.stations[(2 * rng.below(10) + 1) % to.stations.len()];
    let distances = network.distances_to(target.places())?;
    let mut feasible = vec![from.orientation, reverse(from.orientation)];
    feasible.retain(|&heading| {
        network.id(Place { cell, heading }).is_some_and(|id| network.distance(&distances, id) != NONE)
    });
    let heading = if feasible.is_empty() { 0 } else { rng.pick(&feasible) };
    Ok((Place { cell, heading }, target))
}

/// The line from `start` through `cells`, cut short before the first that cannot be reached.
fn drivable_line(grid: &Grid, start: Place, cells: impl Iterator<Item = Cell>) -> Line {
    let mut waypoints = vec![vec![start]];
    for cell in cells {
        let mut places = grid.reachable(&waypoints[waypoints.len() - 1], Some(cell));
        places.retain(|&place| place.cell == cell && grid.is_usable(place));
        if places.is_empty() {
            break;
        }
        places.sort_unstable();
        waypoints.push(places);
    }
    let target = waypoints.pop().map_or(start.cell, |places| places[0].cell);
    Line { start, stops: waypoints.into_iter().skip(1).collect(), target }
}
