//! The reference's `GlobalObsForRailEnv`: the whole map, in three stacks of planes.

use super::{Observer, Part};
use crate::generate::Dimensions;
use crate::train::TrainState;
use crate::world::World;

const TILE_PLANES: usize = 16;
/// Own heading, others' headings, malfunction, speed, trains yet to depart.
const TRAIN_PLANES: usize = 5;
/// Own target, targets of all trains that have not arrived.
const TARGET_PLANES: usize = 2;

/// Shows each train the tiles, the trains and the targets.
#[derive(Debug, Clone, Default)]
pub struct GlobalObserver {
    /// What all trains see alike.
    planes: [Vec<f32>; 3],
}

impl Observer for GlobalObserver {
    fn parts(&self, Dimensions { height, width, .. }: Dimensions) -> Vec<Part> {
        let planes =
            [(TILE_PLANES, 0.0, 1.0), (TRAIN_PLANES, -1.0, f32::INFINITY), (TARGET_PLANES, 0.0, 1.0)];
        planes.map(|(count, low, high)| Part { shape: vec![height, width, count], low, high }).into()
    }

    fn start(&mut self, world: &World) {
        let tiles = world.scene().grid().tiles();
        let bits =
            tiles.iter().flat_map(|tile| (0..TILE_PLANES).rev().map(move |bit| f32::from(tile >> bit & 1)));
        let blank = |planes: usize| vec![0.0; planes * tiles.len()];
        self.planes = [bits.collect(), blank(TRAIN_PLANES), blank(TARGET_PLANES)];
    }

    fn prepare(&mut self, world: &World) {
        let [_, trains, targets] = &mut self.planes;
        let trains = trains.as_chunks_mut::<TRAIN_PLANES>().0;
        trains.fill([-1.0, -1.0, -1.0, -1.0, 0.0]);
        targets.fill(0.0);
        let scene = world.scene();
        for (handle, train) in world.trains().iter().enumerate() {
            if train.state() == TrainState::Done {
                continue;
            }
            targets[TARGET_PLANES * target_index(world, handle) + 1] = 1.0;
            let place = world.place(handle);
            let cell = &mut trains[scene.grid().index(place.cell)];
            if train.state().is_on_map() {
                cell[1..4].copy_from_slice(&[
                    place.heading.into(),
                    train.malfunction() as f32,
                    train.speed() as f32,
                ]);
            } else {
                cell[4] += 1.0;
            }
        }
    }

    fn write(&mut self, world: &World, handle: usize, part: usize, values: &mut [f32]) {
        values.copy_from_slice(&self.planes[part]);
        if part == 1 {
            let place = world.place(handle);
            let cell = &mut values[TRAIN_PLANES * world.scene().grid().index(place.cell)..];
            cell[0] = place.heading.into();
            // A level-free crossing can hold a second train.
            let on_map = (0..world.trains().len()).filter(|&other| world.trains()[other].state().is_on_map());
            let mut others = on_map.filter(|&other| other != handle).map(|other| world.place(other));
            cell[1] = others.rfind(|other| other.cell == place.cell).map_or(-1.0, |it| it.heading.into());
        } else if part == 2 {
            values[TARGET_PLANES * target_index(world, handle)] = 1.0;
        }
    }
}

fn target_index(world: &World, handle: usize) -> usize {
    world.scene().grid().index(world.scene().journeys()[handle].targets[0].cell)
}
