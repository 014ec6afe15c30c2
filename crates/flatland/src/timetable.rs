//! The reference's timetable: a step limit from the longest journey, and a random window for each train.

use std::collections::BTreeMap;

use num_rational::BigRational;

use crate::error::{Result, ensure};
use crate::grid::{Cell, Grid, Place};
use crate::malfunction::MalfunctionRule;
use crate::network::Network;
use crate::random::RandomState;
use crate::scene::{Journey, Scene, Stop, Window, check_max_speed};
use crate::speed::{Fraction, big_to_float, quotient};

/// Where a train goes, before it has a speed or a timetable.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    /// Where it enters the map.
    pub start: Place,
    /// The places of each intermediate stop.
    pub stops: Vec<Vec<Place>>,
    /// Where it arrives, with any heading.
    pub target: Cell,
}

/// Rails and lines, without times.
#[derive(Debug, Clone)]
pub struct Layout {
    /// Every start, stop and target must be one of its stations.
    pub network: Network,
    /// One for each train.
    pub lines: Vec<Line>,
    /// Bounds the step limit. The reference assumes 2 for maps without cities.
    pub cities: usize,
}

impl Layout {
    /// A layout without cities or intermediate stops, from a start and a target for each train.
    pub fn direct(grid: Grid, trips: &[(Place, Cell)]) -> Result<Self> {
        let stations: Vec<Cell> = trips.iter().flat_map(|&(start, target)| [start.cell, target]).collect();
        let lines = trips.iter().map(|&(start, target)| Line { start, stops: Vec::new(), target }).collect();
        Ok(Self { network: Network::new(grid, &stations, Vec::new())?, lines, cities: 2 })
    }

    /// Draws a timetable for trains with these maximum speeds.
    pub fn schedule(
        mut self,
        speeds: &[Fraction],
        malfunctions: Vec<MalfunctionRule>,
        rng: &mut RandomState,
    ) -> Result<Scene> {
        let trains = self.lines.len();
        ensure!(trains > 0 && speeds.len() == trains, Scene, "{trains} lines have {} speeds", speeds.len());
        ensure!(
            self.lines.iter().flat_map(|line| &line.stops).all(|stop| !stop.is_empty()),
            Scene,
            "a stop is empty"
        );
        speeds.iter().copied().try_for_each(check_max_speed)?;
        // The reference times as many legs of every line as the first line has.
        let timed_legs = self.lines[0].stops.len() + 1;
        let legs = self.lines.iter().map(|line| leg_lengths(&mut self.network, line, timed_legs));
        let legs = legs.collect::<Result<Vec<_>>>()?;
        let trips: Vec<_> = legs.iter().map(|legs| legs.iter().sum()).zip(speeds.iter().copied()).collect();
        let grid = self.network.grid();
        let Limits { max_steps, margin } = Limits::new(grid, trains, self.cities, &trips);
        let last_arrival = i64::from(max_steps) - (f64::from(max_steps) * 0.05) as i64;

        let journeys =
            self.lines.into_iter().zip(legs).zip(trips).map(|((line, legs), (length, max_speed))| {
                let allowance = (travel_time(length, max_speed) * 1.3 + margin).ceil() as i64;
                let earliest_departure = rng.below((last_arrival - allowance).max(1) as usize) as i64;
                let latest_arrival = earliest_departure.saturating_add(allowance);
                let stops = line.stops.into_iter().enumerate().map(|(index, places)| {
                    // Windows count cells, not steps, whatever the speed.
                    let window = (index + 1 < legs.len()).then(|| {
                        let behind: i64 = legs[..=index].iter().sum();
                        let latest_arrival = latest_arrival - (length - behind);
                        Window { latest_arrival, earliest_departure: earliest_departure + behind }
                    });
                    Stop { places, window }
                });
                let targets = grid.usable_places(line.target).collect();
                Journey {
                    start: line.start,
                    stops: stops.collect(),
                    targets,
                    earliest_departure,
                    latest_arrival,
                    max_speed,
                }
            });
        let journeys = journeys.collect();
        Scene::new(self.network, journeys, max_steps, malfunctions)
    }
}

/// The number of places on each of the first `count` legs.
fn leg_lengths(network: &mut Network, line: &Line, count: usize) -> Result<Vec<i64>> {
    let stops = || line.stops.iter().map(|places| places[0]);
    let legs =
        [line.start].into_iter().chain(stops()).zip(stops().map(|stop| stop.cell).chain([line.target]));
    legs.take(count).map(|(from, to)| leg_length(network, from, to)).collect()
}

fn leg_length(network: &mut Network, from: Place, to: Cell) -> Result<i64> {
    let distances = network.distances_to(to.places())?;
    let is_there = from.cell == to;
    Ok(if is_there { 1 } else { network.path_length(&distances, network.station_id(from)?).into() })
}

fn travel_time(length: i64, speed: Fraction) -> f64 {
    quotient(i128::from(length) * i128::from(*speed.denom()), (*speed.numer()).into())
}

struct Limits {
    max_steps: u32,
    /// The steps that every train is granted on top of its own travel time.
    margin: f64,
}

impl Limits {
    /// `trips` holds path lengths with speeds, and is not empty.
    fn new(grid: &Grid, trains: usize, cities: usize, trips: &[(i64, Fraction)]) -> Self {
        // The mean is exact in the reference. Summing by speed keeps the big numbers few.
        let mut lengths = BTreeMap::new();
        for &(length, speed) in trips {
            *lengths.entry(speed.into_raw()).or_insert(0) += i128::from(length);
        }
        let mean_time = lengths.into_iter().map(|((cells, steps), length)| {
            BigRational::new(
                (length * i128::from(steps)).into(),
                (i128::from(cells) * trips.len() as i128).into(),
            )
        });
        let margin = big_to_float(&mean_time.sum()) * 0.2;
        let longest = trips.iter().map(|&(length, speed)| travel_time(length, speed)).fold(0.0, f64::max);
        let by_size = (8.0 * ((grid.width() + grid.height()) as f64 + trains as f64 / cities as f64)) as u32;
        let max_steps = (((longest * 1.5).ceil() + margin) as u32).min(by_size.saturating_mul(3));
        // With no reachable target the formula gives 0, and the reference ends after one step.
        Self { max_steps: max_steps.max(1), margin }
    }
}

/// The limit for a file that has none: the timetable's, over the trains that can arrive, but at least 100.
pub(crate) fn step_limit_without_timetable(network: &mut Network, journeys: &[Journey]) -> Result<u32> {
    let mut trips = Vec::new();
    for journey in journeys {
        check_max_speed(journey.max_speed)?;
        let distances = network.distances_to(journey.targets.iter().copied())?;
        match network.path_length(&distances, network.station_id(journey.start)?) {
            0 => {}
            length => trips.push((length.into(), journey.max_speed)),
        }
    }
    let limit = (!trips.is_empty()).then(|| Limits::new(network.grid(), journeys.len(), 2, &trips).max_steps);
    Ok(limit.unwrap_or(0).max(100))
}
