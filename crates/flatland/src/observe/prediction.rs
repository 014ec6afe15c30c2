//! The shortest-path predictor: who will be in which cell, and when.
//!
//! A prediction depends only on a train's place, so only trains that have moved are predicted again.

use crate::grid::{Heading, headings, reverse};
use crate::network::{NONE, Node, PlaceId};
use crate::train::TrainState;
use crate::world::World;

/// A slot counts the trains of each heading in 15 bits, which is enough for `MAX_TRAINS`.
const COUNT_BITS: u8 = 15;
/// A train that has arrived stays on its target for ever, in everyone's way.
const ARRIVED: u64 = 1 << 63;

fn one_train(heading: Heading) -> u64 {
    1 << (COUNT_BITS * heading)
}

#[derive(Debug, Clone, Default)]
pub(super) struct Prediction {
    /// Times 0 to the depth of the prediction.
    times: usize,
    /// `[cell, time]`.
    slots: Vec<u64>,
    /// `[train, time]`.
    places: Vec<PlaceId>,
    path: Vec<PlaceId>,
}

impl Prediction {
    pub fn new(world: &World, depth: usize) -> Self {
        let times = depth + 1;
        Self {
            times,
            slots: vec![0; world.scene().network().cell_places.len() * times],
            places: vec![NONE; world.trains().len() * times],
            path: Vec::with_capacity(times),
        }
    }

    pub fn update(&mut self, world: &World) {
        let (scene, times) = (world.scene(), self.times);
        let network = scene.network();
        for (handle, (train, places)) in world.trains().iter().zip(self.places.chunks_mut(times)).enumerate()
        {
            let first_slot = |place: PlaceId| network.node(place).cell as usize * times;
            if train.state == TrainState::Done && self.slots[first_slot(train.place)] & ARRIVED == 0 {
                self.slots[first_slot(train.place)..][..times].iter_mut().for_each(|slot| *slot |= ARRIVED);
            }
            if places[0] == train.place {
                continue;
            }
            let route = &scene.routes[handle];
            self.path.clear();
            if !network.follow_path(&route.distances, train.place, times - 1, |place| self.path.push(place)) {
                self.path.truncate(1);
            }
            let at_target = self.path.iter().position(|&place| network.node(place).cell == route.target_cell);
            let last = at_target.unwrap_or(self.path.len() - 1);
            let steps_per_cell = scene.journeys()[handle].max_speed.recip().to_integer() as usize;
            for (time, place) in places.iter_mut().enumerate() {
                if *place != NONE {
                    self.slots[first_slot(*place) + time] -= one_train(network.node(*place).place.heading);
                }
                *place = self.path[last.min(time / steps_per_cell)];
                self.slots[first_slot(*place) + time] += one_train(network.node(*place).place.heading);
            }
        }
    }

    /// The times that are predicted.
    pub fn times(&self) -> usize {
        self.times
    }

    /// Whether train `handle` would meet an oncoming or arrived train if it were at `node` at `time`, which
    /// is at least 1. Only the first of `time`, the step before and the step after with another train counts.
    pub fn has_conflict(&self, world: &World, handle: usize, node: &Node, time: usize) -> bool {
        let slots = &self.slots[node.cell as usize * self.times..][..self.times];
        let has_others = |&time: &usize| {
            slots[time] != 0 && {
                let own = world.scene().network().node(self.places[handle * self.times + time]);
                own.cell != node.cell || slots[time] & !ARRIVED != one_train(own.place.heading)
            }
        };
        [time, time - 1, (time + 1).min(self.times - 1)].into_iter().find(has_others).is_some_and(|time| {
            // The train's own prediction takes part in this test, as in the reference.
            let oncoming = headings(node.exits).map(reverse).filter(|&heading| heading != node.place.heading);
            let counts = oncoming.map(|heading| one_train(heading + 1) - one_train(heading));
            slots[time] & (ARRIVED | counts.sum::<u64>()) != 0
        })
    }
}
