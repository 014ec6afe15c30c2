//! What stays fixed through an episode: rails, journeys, the step limit and the causes of malfunctions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::grid::{Cell, Grid, Place};
use crate::malfunction::MalfunctionRule;
use crate::network::{CityStations, Distances, Network};
use crate::speed::Fraction;

/// The most trains in a world. The largest competition had 6,256.
pub const MAX_TRAINS: usize = 32_767;

/// Where a train goes, and when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Journey {
    /// Where the train enters the map.
    pub start: Place,
    /// Stops on the way. They matter only to rewards and stop malfunctions.
    pub stops: Vec<Stop>,
    /// The train has arrived at any of these, usually all the usable places of one cell.
    pub targets: Vec<Place>,
    /// The first step at which the train can be ready.
    pub earliest_departure: i64,
    /// Arriving after this step is late.
    pub latest_arrival: i64,
    /// In cells per step: above 0 and at most 1.
    pub max_speed: Fraction,
}

impl Journey {
    /// Whether `place` is the start, a stop or a target.
    pub fn has_waypoint(&self, place: Place) -> bool {
        self.waypoints().any(|places| places.contains(&place))
    }

    /// The places of the start, of each stop and of the target.
    pub(crate) fn waypoints(&self) -> impl Iterator<Item = &[Place]> {
        let stops = self.stops.iter().map(|stop| &stop.places[..]);
        [std::slice::from_ref(&self.start)].into_iter().chain(stops).chain([&self.targets[..]])
    }

    /// The reference's lists of earliest departures and latest arrivals, which leave out stops without a window.
    pub(crate) fn times(&self) -> (Vec<Option<i64>>, Vec<Option<i64>>) {
        let windows = self.stops.iter().map_while(|stop| stop.window);
        let stops = windows.map(|window| (Some(window.earliest_departure), Some(window.latest_arrival)));
        let (start, target) = ((Some(self.earliest_departure), None), (None, Some(self.latest_arrival)));
        [start].into_iter().chain(stops).chain([target]).unzip()
    }
}

/// An intermediate stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    /// Halting at any of these serves the stop.
    pub places: Vec<Place>,
    /// A stop without a window is never rewarded or penalised.
    pub window: Option<Window>,
}

/// The steps that a train should spend at a stop.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// Coming after this step is late.
    pub latest_arrival: i64,
    /// Leaving before this step is early.
    pub earliest_departure: i64,
}

/// A journey in the network's terms.
#[derive(Debug, Clone)]
pub(crate) struct Route {
    pub target_cell: u32,
    pub distances: Arc<Distances>,
}

/// Rails and journeys, checked against each other and ready to play.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "SceneParts", into = "SceneParts")]
pub struct Scene {
    network: Network,
    journeys: Vec<Journey>,
    pub(crate) max_steps: u32,
    malfunctions: Vec<MalfunctionRule>,
    pub(crate) routes: Vec<Route>,
}

impl Scene {
    /// Journeys must start and end in stations of the network. Targets may be unreachable.
    pub fn new(
        mut network: Network,
        journeys: Vec<Journey>,
        max_steps: u32,
        malfunctions: Vec<MalfunctionRule>,
    ) -> Result<Self> {
        check_train_count(journeys.len())?;
        check_step_limit(max_steps)?;
        malfunctions.iter().try_for_each(MalfunctionRule::check)?;
        let routes = journeys.iter().enumerate().map(|(handle, journey)| {
            route(&mut network, journey).map_err(|error| Error::Scene(format!("train {handle}: {error}")))
        });
        let routes = routes.collect::<Result<_>>()?;
        Ok(Self { network, journeys, max_steps, malfunctions, routes })
    }

    /// The rails.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The tiles.
    pub fn grid(&self) -> &Grid {
        self.network.grid()
    }

    /// One journey for each train.
    pub fn journeys(&self) -> &[Journey] {
        &self.journeys
    }

    /// The step that ends the episode.
    pub fn max_steps(&self) -> u32 {
        self.max_steps
    }

    /// What breaks trains down, in the order in which the rules draw.
    pub fn malfunctions(&self) -> &[MalfunctionRule] {
        &self.malfunctions
    }

    /// The number of moves from `place` to the target of train `handle`, if it can be reached.
    pub fn distance(&self, handle: usize, place: Place) -> Option<u32> {
        let distance = self.network.distance(&self.routes[handle].distances, self.network.id(place)?);
        (distance != crate::network::NONE).then_some(distance)
    }

    /// Fills `map`, of shape `[height, width, 4]`, with the distances of train `handle`; infinite where
    /// its target cannot be reached.
    pub fn write_distance_map(&self, handle: usize, map: &mut [f32]) {
        map.fill(f32::INFINITY);
        for place in self.network.nodes.iter().map(|node| node.place) {
            if let Some(distance) = self.distance(handle, place) {
                map[4 * self.grid().index(place.cell) + usize::from(place.heading)] = distance as f32;
            }
        }
    }
}

pub(crate) fn check_step_limit(steps: u32) -> Result<()> {
    ensure!(steps > 0, Scene, "the step limit must be at least 1");
    Ok(())
}

pub(crate) fn check_train_count(count: usize) -> Result<()> {
    ensure!((1..=MAX_TRAINS).contains(&count), Parameters, "n_agents must be 1 to {MAX_TRAINS}, not {count}");
    Ok(())
}

pub(crate) fn check_max_speed(speed: Fraction) -> Result<()> {
    let (numerator, denominator) = speed.into_raw();
    ensure!(
        0 < numerator && numerator <= denominator,
        Parameters,
        "a maximum speed must be above 0 and at most 1, not {speed}"
    );
    Ok(())
}

fn route(network: &mut Network, journey: &Journey) -> Result<Route> {
    check_max_speed(journey.max_speed)?;
    let target =
        journey.targets.first().ok_or_else(|| Error::Scene("its target is not on the rails".into()))?;
    network.station_id(journey.start)?;
    Ok(Route {
        target_cell: network.node(network.station_id(*target)?).cell,
        distances: network.distances_to(journey.targets.iter().copied())?,
    })
}

/// The cells in which `journeys` start or end.
pub(crate) fn stations(journeys: &[Journey]) -> Vec<Cell> {
    let places = journeys.iter().flat_map(|journey| journey.targets.iter().chain([&journey.start]));
    places.map(|place| place.cell).collect()
}

/// A scene without anything that can be derived.
#[derive(Serialize, Deserialize)]
struct SceneParts {
    grid: Grid,
    level_free: Vec<Cell>,
    journeys: Vec<Journey>,
    max_steps: u32,
    malfunctions: Vec<MalfunctionRule>,
    #[serde(default)]
    cities: Vec<CityStations>,
}

impl TryFrom<SceneParts> for Scene {
    type Error = Error;

    fn try_from(parts: SceneParts) -> Result<Self> {
        let network =
            Network::with_cities_and(parts.grid, parts.cities, stations(&parts.journeys), parts.level_free)?;
        Self::new(network, parts.journeys, parts.max_steps, parts.malfunctions)
    }
}

impl From<Scene> for SceneParts {
    fn from(Scene { network, journeys, max_steps, malfunctions, .. }: Scene) -> Self {
        let (grid, level_free) = (network.grid().clone(), network.level_free().to_vec());
        Self { grid, level_free, journeys, max_steps, malfunctions, cities: network.cities().to_vec() }
    }
}
