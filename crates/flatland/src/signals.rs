//! What a trainer wants to know beside the rewards: who has a choice, who is deadlocked, and how far the stops are.

use std::sync::Arc;

use crate::error::Result;
use crate::grid::Cell;
use crate::network::{Distances, NONE, Network, PlaceId};
use crate::train::{Action, Train, TrainState};
use crate::world::World;

/// A train and one of its moves: left, forward or right.
type Move = (usize, usize);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Unknown,
    /// It is free, may become free, or is being examined.
    Open,
    /// It stays taken for as long as the train stays where it is.
    Blocked,
}

/// Which trains are deadlocked, and which have a real choice, in one state of a world.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    /// For each resource, the train that holds it.
    holders: Vec<u32>,
    ways: Vec<[Way; 3]>,
    examined: Vec<Move>,
    has_choice: Vec<bool>,
    is_deadlocked: Vec<bool>,
}

impl Choices {
    /// Looks at `world`. After the first call for a scene, this allocates nothing.
    pub fn update(&mut self, world: &World) {
        let (network, trains) = (world.scene().network(), world.trains());
        let on_map = || trains.iter().enumerate().filter(|(_, train)| train.state.is_on_map());
        let resource = |train: &Train| network.node(train.place).resource as usize;
        self.holders.resize(network.resource_count(), NONE);
        on_map().for_each(|(handle, train)| self.holders[resource(train)] = handle as u32);
        self.ways.clear();
        self.ways.resize(trains.len(), [Way::Unknown; 3]);
        self.examined.reserve(3 * trains.len());
        self.is_deadlocked.clear();
        self.is_deadlocked.resize(trains.len(), false);
        for (handle, _) in on_map() {
            self.is_deadlocked[handle] = (0..3).all(|turn| self.is_blocked(world, (handle, turn)));
        }
        self.has_choice.clear();
        for handle in 0..trains.len() {
            self.has_choice.push(self.finds_choice(world, handle));
        }
        on_map().for_each(|(_, train)| self.holders[resource(train)] = NONE);
    }

    /// Whether a train is on the map and can never leave its cell, whatever any train does.
    pub fn is_deadlocked(&self, handle: usize) -> bool {
        self.is_deadlocked[handle]
    }

    /// For each train, whether it has more to decide in the next step than to [drive on](World::driving_on).
    pub fn has_choice(&self) -> &[bool] {
        &self.has_choice
    }

    fn holder(&self, world: &World, place: PlaceId) -> Option<usize> {
        let holder = self.holders[world.scene().network().node(place).resource as usize];
        (holder != NONE).then_some(holder as usize)
    }

    /// A move is blocked if it is invalid, or leads to a train whose own moves all lead back or are blocked.
    /// A ring of trains can turn, and comes out as open, since its first move is open while it is examined.
    fn is_blocked(&mut self, world: &World, first: Move) -> bool {
        let next =
            |(handle, turn): Move| world.scene().network().node(world.trains()[handle].place).moves[turn];
        if self.ways[first.0][first.1] == Way::Unknown {
            self.examined.push(first);
        }
        while let Some(&(handle, turn)) = self.examined.last() {
            self.ways[handle][turn] = Way::Open;
            let holder_after = |step: Move| (next(step) != NONE).then(|| self.holder(world, next(step)));
            let way_out = match holder_after((handle, turn)) {
                None => None,
                Some(None) => Some((handle, turn)),
                Some(Some(ahead)) => (0..3).map(|turn| (ahead, turn)).find(|&step| {
                    self.ways[step.0][step.1] != Way::Blocked && holder_after(step) != Some(Some(handle))
                }),
            };
            match way_out {
                Some(step) if self.ways[step.0][step.1] == Way::Unknown => self.examined.push(step),
                _ => {
                    self.ways[handle][turn] = if way_out.is_some() { Way::Open } else { Way::Blocked };
                    self.examined.pop();
                }
            }
        }
        self.ways[first.0][first.1] == Way::Blocked
    }

    fn finds_choice(&self, world: &World, handle: usize) -> bool {
        let (network, train) = (world.scene().network(), &world.trains()[handle]);
        if train.malfunction > 0 || train.state == TrainState::Done || world.is_over() {
            return false;
        }
        if train.state.is_off_map() {
            let is_due = train.state != TrainState::Waiting && train.is_due(world.elapsed_steps() + 1);
            return (is_due || train.state == TrainState::ReadyToDepart)
                && !self.holder(world, train.place).is_some_and(|other| self.is_deadlocked[other]);
        }
        let (node, is_moving) = (network.node(train.place), train.state == TrainState::Moving);
        let ahead = || node.moves.into_iter().filter(|&next| next != NONE);
        let stops = || world.scene().journeys()[handle].stops.iter();
        if self.is_deadlocked[handle] && !is_moving {
            return false;
        }
        train.brakes_slowly()
            || train.action_required()
                && (node.only_exit().is_none()
                    || ahead().any(|next| network.node(next).tile.count_ones() > 2)
                    || (is_moving && ahead().any(|next| self.holder(world, next).is_some()))
                    || stops().any(|stop| stop.places.contains(&node.place)))
    }
}

impl World {
    /// What a train does when it has no choice: off the map nothing, and on it forward, or else the turn that is valid.
    pub fn driving_on(&self, handle: usize) -> Action {
        let train = &self.trains()[handle];
        let is_valid =
            |action: &Action| self.scene().network().node(train.place).moves[action.branch()] != NONE;
        let moves = [Action::Forward, Action::Left, Action::Right].into_iter();
        moves.filter(|_| train.state.is_on_map()).find(is_valid).unwrap_or_default()
    }

    /// For each intermediate stop of a train, whether it has halted there.
    pub fn stops_served(&self, handle: usize) -> impl DoubleEndedIterator<Item = bool> + ExactSizeIterator {
        let halts = move || self.trains()[handle].visits().iter().filter(|visit| visit.halted);
        let stops = self.scene().journeys()[handle].stops.iter();
        stops.map(move |stop| halts().any(|visit| stop.places.contains(&visit.place)))
    }
}

/// How far every place of a scene is from each intermediate stop.
#[derive(Debug, Clone)]
pub struct StopDistances {
    /// The rails with the stops as their stations, since distances lead only to those.
    network: Network,
    /// By train and stop.
    tables: Vec<Vec<Arc<Distances>>>,
}

impl StopDistances {
    /// For all states of `world`'s scene.
    pub fn new(world: &World) -> Result<Self> {
        let (grid, journeys) = (world.scene().grid(), world.scene().journeys());
        let places = journeys.iter().flat_map(|journey| &journey.stops).flat_map(|stop| &stop.places);
        let cells: Vec<Cell> =
            places.filter(|&&place| grid.is_usable(place)).map(|place| place.cell).collect();
        let mut network = Network::new(grid.clone(), &cells, Vec::new())?;
        let mut tables = Vec::new();
        for journey in journeys {
            let stops = journey.stops.iter().map(|stop| stop.places.iter().copied());
            let stops = stops.map(|places| network.distances_to(places.filter(|&it| grid.is_usable(it))));
            tables.push(stops.collect::<Result<_>>()?);
        }
        Ok(Self { network, tables })
    }

    /// The moves to the first stop that a train can reach after the last one served, or else to its target.
    pub fn to_next_stop(&self, world: &World, handle: usize) -> Option<u32> {
        let place = world.place(handle);
        let first = world.stops_served(handle).rposition(|is_served| is_served).map_or(0, |last| last + 1);
        let id = self.network.id(place).filter(|_| world.trains()[handle].state != TrainState::Done);
        let mut ahead =
            self.tables[handle][first..].iter().filter_map(|to| Some(self.network.distance(to, id?)));
        ahead.find(|&moves| moves != NONE).or_else(|| world.scene().distance(handle, place))
    }
}
