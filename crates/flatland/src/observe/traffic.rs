//! Where the trains are in this step, in a form that a whole stretch of track can be looked up in at once.

use crate::network::{NONE, Network, PlaceId};
use crate::train::TrainState;
use crate::world::World;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CellTraffic {
    pub heading: u8,
    pub speed: f32,
    pub malfunction: u32,
    /// Trains that have yet to enter the map here.
    pub waiting: u32,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Traffic {
    /// A bit for each place whose cell holds a train, and a spare one at the end.
    occupied: Vec<u64>,
    /// Meaningful only for occupied cells.
    cells: Vec<CellTraffic>,
}

impl Traffic {
    pub fn new(network: &Network) -> Self {
        Self {
            occupied: vec![0; network.nodes.len() / 64 + 1],
            cells: vec![CellTraffic::default(); network.cell_places.len()],
        }
    }

    pub fn update(&mut self, world: &World) {
        let network = world.scene().network();
        self.occupied.fill(0);
        // On a level-free crossing the higher handle overwrites the lower, as in the reference.
        for train in world.trains().iter().filter(|train| train.state.is_on_map()) {
            let node = network.node(train.place);
            let speed = if train.state == TrainState::Moving { train.speed() as f32 } else { 0.0 };
            self.cells[node.cell as usize] = CellTraffic {
                heading: node.place.heading,
                speed,
                malfunction: train.malfunction,
                waiting: 0,
            };
            for place in network.cell_places[node.cell as usize] {
                let bit = if place == NONE { network.nodes.len() } else { place as usize };
                self.occupied[bit / 64] |= 1 << (bit % 64);
            }
        }
        for train in world.trains().iter().filter(|train| train.state.is_off_map()) {
            let waiting = &mut self.cells[network.node(train.place).cell as usize].waiting;
            *waiting = waiting.wrapping_add(1);
        }
    }

    #[inline]
    pub fn in_cell(&self, cell: u32) -> &CellTraffic {
        &self.cells[cell as usize]
    }

    /// Visits the occupied places in `first..=last`, in order.
    #[inline]
    pub fn for_each_occupied(&self, first: PlaceId, last: PlaceId, mut visit: impl FnMut(PlaceId)) {
        let mut word = first / 64;
        let mut bits = self.occupied[word as usize] & (u64::MAX << (first % 64));
        loop {
            let is_last_word = word == last / 64;
            if is_last_word {
                bits &= u64::MAX >> (63 - last % 64);
            }
            while bits != 0 {
                visit(64 * word + bits.trailing_zeros());
                bits &= bits - 1;
            }
            if is_last_word {
                return;
            }
            word += 1;
            bits = self.occupied[word as usize];
        }
    }
}
