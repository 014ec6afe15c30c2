//! The rails as a graph of places, built once per map.
//!
//! Places are numbered so that a *run*, a stretch on which nothing can happen but driving on, is a range
//! of consecutive numbers. Distances are stored per run, and the tree observation crosses a run in one move.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::grid::{Cell, DIAMOND, Grid, Heading, Place, Tile, exits, headings};

pub(crate) type PlaceId = u32;

/// No place, cell or train; as a distance, unreachable.
pub(crate) const NONE: u32 = u32::MAX;

/// Bounds the memory of distance tables to 2 GiB. The largest competition map needs a fortieth of it.
const MAX_DISTANCE_ENTRIES: usize = 1 << 29;

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub place: Place,
    /// Numbers the cells that have places.
    pub cell: u32,
    /// What only one train may hold: the cell, or one axis of a level-free crossing.
    pub resource: u32,
    pub run: u32,
    pub run_end: PlaceId,
    /// The place behind each exit, by heading.
    pub next: [PlaceId; 4],
    /// Where left, forward and right lead.
    pub moves: [PlaceId; 3],
    pub exits: u8,
    pub tile: Tile,
}

impl Node {
    pub fn only_exit(&self) -> Option<Heading> {
        self.exits.is_power_of_two().then_some(self.exits.trailing_zeros() as Heading)
    }

    /// A switch that gives a choice only to trains from elsewhere.
    pub fn is_unusable_switch(&self) -> bool {
        self.tile.count_ones() > 2 && self.tile != DIAMOND && self.exits.count_ones() < 2
    }

    pub fn is_dead_end(&self) -> bool {
        self.tile.is_power_of_two() && self.exits != 0
    }
}

/// How far every place is from one set of targets.
#[derive(Debug)]
pub(crate) struct Distances {
    from_run_ends: Vec<u32>,
}

/// A city, as far as lines need it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CityStations {
    /// Where it is. Lines do not depend on that.
    pub position: Cell,
    /// Trains set out with this heading or against it.
    pub orientation: Heading,
    /// One for each track. Trains start on the even tracks, and end on the odd ones.
    pub stations: Vec<Cell>,
}

/// A grid, prepared for driving on.
#[derive(Debug, Clone)]
pub struct Network {
    grid: Grid,
    level_free: Vec<Cell>,
    cities: Vec<CityStations>,
    pub(crate) nodes: Vec<Node>,
    /// For each numbered cell, its place under each heading.
    pub(crate) cell_places: Vec<[PlaceId; 4]>,
    cell_numbers: Vec<u32>,
    is_station: Vec<bool>,
    runs: Vec<Run>,
    distances: HashMap<Vec<PlaceId>, Arc<Distances>>,
}

#[derive(Debug, Clone)]
struct Run {
    length: u32,
    /// The runs that lead into this one.
    feeders: [u32; 4],
}

impl Network {
    /// Prepares `grid`. Journeys can start and end only in `stations`. Two trains can share a cell of
    /// `level_free` if they are on different axes.
    pub fn new(grid: Grid, stations: &[Cell], level_free: Vec<Cell>) -> Result<Self> {
        for &cell in stations.iter().chain(&level_free) {
            ensure!(
                grid.contains(cell),
                Scene,
                "cell {cell} is off the {} by {} grid",
                grid.height(),
                grid.width()
            );
        }
        let mut network = Self {
            // The extra entry stands for every cell off the grid, into which damaged rails may lead.
            cell_numbers: vec![NONE; grid.tiles().len() + 1],
            grid,
            level_free,
            cities: Vec::new(),
            nodes: Vec::new(),
            cell_places: Vec::new(),
            is_station: Vec::new(),
            runs: Vec::new(),
            distances: HashMap::new(),
        };
        network.collect_places(stations);
        network.number_by_runs();
        network.link_moves_and_runs();
        Ok(network)
    }

    /// Prepares `grid` for lines between `cities`.
    pub fn with_cities(grid: Grid, cities: Vec<CityStations>, level_free: Vec<Cell>) -> Result<Self> {
        Self::with_cities_and(grid, cities, Vec::new(), level_free)
    }

    /// The same, with further stations.
    pub(crate) fn with_cities_and(
        grid: Grid,
        cities: Vec<CityStations>,
        mut stations: Vec<Cell>,
        level_free: Vec<Cell>,
    ) -> Result<Self> {
        for (number, city) in cities.iter().enumerate() {
            ensure!(!city.stations.is_empty(), Scene, "city {number} has no station");
            ensure!(city.orientation < 4, Scene, "the orientation of city {number} must be 0 to 3");
            for &cell in &city.stations {
                ensure!(
                    grid.tile(cell) != 0,
                    Scene,
                    "the station {cell} of city {number} is not on the rails"
                );
                stations.push(cell);
            }
        }
        Ok(Self { cities, ..Self::new(grid, &stations, level_free)? })
    }

    /// Makes a node of each place that has an exit, can be entered or lies in a station.
    fn collect_places(&mut self, stations: &[Cell]) {
        for place in stations.iter().flat_map(|cell| cell.places()) {
            self.intern(place);
        }
        let station_count = self.cell_places.len();
        for index in 0..self.grid.tiles().len() {
            let tile = self.grid.tiles()[index];
            if tile == 0 {
                continue;
            }
            for place in self.grid.cell(index).places().filter(|place| exits(tile, place.heading) != 0) {
                let id = self.intern(place);
                for next in self.grid.successors(place) {
                    self.nodes[id as usize].next[usize::from(next.heading)] = self.intern(next);
                }
            }
        }
        self.is_station = (0..self.cell_places.len()).map(|cell| cell < station_count).collect();
        for &cell in &self.level_free {
            for heading in [1, 3] {
                if let Some(id) = self.id(Place { cell, heading }) {
                    self.nodes[id as usize].resource |= 1;
                }
            }
        }
    }

    fn intern(&mut self, place: Place) -> PlaceId {
        let on_grid = self.grid.contains(place.cell);
        let index = if on_grid { self.grid.index(place.cell) } else { self.grid.tiles().len() };
        if self.cell_numbers[index] == NONE {
            self.cell_numbers[index] = self.cell_places.len() as u32;
            self.cell_places.push([NONE; 4]);
        }
        let cell = self.cell_numbers[index];
        let id = &mut self.cell_places[cell as usize][usize::from(place.heading)];
        if *id == NONE {
            *id = self.nodes.len() as PlaceId;
            let tile = self.grid.tile(place.cell);
            self.nodes.push(Node {
                place,
                cell,
                resource: 2 * cell,
                run: NONE,
                run_end: NONE,
                next: [NONE; 4],
                moves: [NONE; 3],
                exits: exits(tile, place.heading),
                tile,
            });
        }
        *id
    }

    fn number_by_runs(&mut self) {
        let count = self.nodes.len();
        let mut entrances = vec![0u8; count];
        for &next in self.nodes.iter().flat_map(|node| &node.next).filter(|&&next| next != NONE) {
            entrances[next as usize] = entrances[next as usize].saturating_add(1);
        }
        let follower = |node: &Node| node.only_exit().map(|exit| node.next[usize::from(exit)] as usize);
        let continues_run = |node: &Node| {
            let is_eventful =
                self.is_station[node.cell as usize] || node.is_unusable_switch() || node.is_dead_end();
            follower(node).filter(|&next| !is_eventful && entrances[next] == 1)
        };
        let mut starts_run = vec![true; count];
        self.nodes.iter().filter_map(continues_run).for_each(|next| starts_run[next] = false);

        let mut new_ids = vec![NONE; count];
        let mut ordered: Vec<Node> = Vec::with_capacity(count);
        // Rings without any switch have no start, so the second pass opens them anywhere.
        for first in (0..count).filter(|&id| starts_run[id]).chain(0..count) {
            let mut run_start = ordered.len();
            let mut current = Some(first).filter(|&id| new_ids[id] == NONE);
            while let Some(id) = current {
                new_ids[id] = ordered.len() as PlaceId;
                ordered.push(self.nodes[id].clone());
                current = follower(&self.nodes[id]).filter(|&next| new_ids[next] == NONE);
                if current.is_none_or(|next| starts_run[next]) {
                    for node in &mut ordered[run_start..] {
                        (node.run, node.run_end) = (self.runs.len() as u32, new_ids[id]);
                    }
                    self.runs.push(Run { length: (ordered.len() - run_start) as u32, feeders: [NONE; 4] });
                    run_start = ordered.len();
                }
            }
        }
        let links = ordered.iter_mut().map(|node| &mut node.next).chain(&mut self.cell_places);
        for id in links.flatten().filter(|id| **id != NONE) {
            *id = new_ids[*id as usize];
        }
        self.nodes = ordered;
    }

    fn link_moves_and_runs(&mut self) {
        for id in 0..self.nodes.len() {
            let node = &self.nodes[id];
            let heading = node.place.heading;
            let moves = [3, 0, 1].map(|turn| {
                let preferred = [(heading + turn) & 3, heading];
                let exit =
                    node.only_exit().or(preferred.into_iter().find(|exit| node.exits >> exit & 1 == 1));
                let next = exit.map(|exit| node.next[usize::from(exit)]);
                next.filter(|&next| self.node(next).exits != 0).unwrap_or(NONE)
            });
            if node.run_end as usize == id {
                for exit in headings(node.exits) {
                    let fed = self.nodes[node.next[usize::from(exit)] as usize].run;
                    self.runs[fed as usize].feeders[usize::from(heading)] = node.run;
                }
            }
            self.nodes[id].moves = moves;
        }
    }

    /// The tiles.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The crossings whose two axes do not block each other.
    pub fn level_free(&self) -> &[Cell] {
        &self.level_free
    }

    /// The cities between which lines are drawn, if they are known.
    pub fn cities(&self) -> &[CityStations] {
        &self.cities
    }

    pub(crate) fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub(crate) fn resource_count(&self) -> usize {
        2 * self.cell_places.len()
    }

    #[inline]
    pub(crate) fn node(&self, id: PlaceId) -> &Node {
        &self.nodes[id as usize]
    }

    pub(crate) fn id(&self, place: Place) -> Option<PlaceId> {
        let cell = self.grid.contains(place.cell).then(|| self.cell_numbers[self.grid.index(place.cell)])?;
        let id = *self.cell_places.get(cell as usize)?.get(usize::from(place.heading))?;
        (id != NONE).then_some(id)
    }

    pub(crate) fn station_id(&self, place: Place) -> Result<PlaceId> {
        let Place { cell, heading } = place;
        let id = self.id(place).filter(|&id| self.is_station[self.node(id).cell as usize]);
        id.ok_or_else(|| {
            crate::Error::Scene(format!("cell {cell} with heading {heading} is not in a station"))
        })
    }

    /// Refuses so many sets of targets that their distances would not fit.
    pub(crate) fn check_room_for(&self, targets: usize) -> Result<()> {
        ensure!(
            targets * self.runs.len() <= MAX_DISTANCE_ENTRIES,
            Scene,
            "the distance maps of {targets} different targets on so many rails would take more than 2 GiB"
        );
        Ok(())
    }

    /// Distances to the nearest usable place of `targets`. Equal sets share one table.
    pub(crate) fn distances_to(
        &mut self,
        targets: impl IntoIterator<Item = Place>,
    ) -> Result<Arc<Distances>> {
        let mut ids = targets.into_iter().map(|place| self.station_id(place)).collect::<Result<Vec<_>>>()?;
        ids.retain(|&id| self.node(id).exits != 0);
        ids.sort_unstable();
        if let Some(known) = self.distances.get(&ids) {
            return Ok(known.clone());
        }
        self.check_room_for(self.distances.len() + 1)?;
        let mut from_run_ends = vec![NONE; self.runs.len()];
        let mut frontier = BinaryHeap::new();
        let mut reach = |run: u32, distance: u32, frontier: &mut BinaryHeap<_>| {
            // All ways out of a run leave from its end, so the first one found is the shortest.
            if run != NONE && from_run_ends[run as usize] == NONE {
                from_run_ends[run as usize] = distance;
                let from_feeders = distance + self.runs[run as usize].length;
                frontier.push(Reverse(u64::from(from_feeders) << 32 | u64::from(run)));
            }
        };
        ids.iter().for_each(|&id| reach(self.node(id).run, 0, &mut frontier));
        while let Some(Reverse(entry)) = frontier.pop() {
            for feeder in self.runs[entry as u32 as usize].feeders {
                reach(feeder, (entry >> 32) as u32, &mut frontier);
            }
        }
        let distances = Arc::new(Distances { from_run_ends });
        self.distances.insert(ids, distances.clone());
        Ok(distances)
    }

    /// The number of moves from `id` to a target, or [`NONE`].
    #[inline]
    pub(crate) fn distance(&self, distances: &Distances, id: PlaceId) -> u32 {
        let node = self.node(id);
        distances.from_run_ends[node.run as usize].saturating_add(node.run_end - id)
    }

    /// Visits up to `limit` places of the shortest path from `start`, itself included. Ties go left,
    /// forward, right. Returns false if the path breaks off before a target or the limit.
    pub(crate) fn follow_path(
        &self,
        distances: &Distances,
        start: PlaceId,
        limit: usize,
        mut visit: impl FnMut(PlaceId),
    ) -> bool {
        let (mut id, mut remaining) = (start, NONE);
        for _ in 0..limit {
            visit(id);
            if self.distance(distances, id) == 0 {
                break;
            }
            let options = self.node(id).moves.into_iter().filter(|&next| next != NONE);
            match options.map(|next| (self.distance(distances, next), next)).min_by_key(|option| option.0) {
                Some(best) if best.0 < remaining => (remaining, id) = best,
                _ => return false,
            }
        }
        true
    }

    /// The number of places on the shortest path, both ends included; 0 if there is none.
    pub(crate) fn path_length(&self, distances: &Distances, start: PlaceId) -> u32 {
        let mut length = 0;
        if self.follow_path(distances, start, usize::MAX, |_| length += 1) { length } else { 0 }
    }
}
