//! The reference's `GlobalObsForRailEnv`: the whole map, in three stacks of planes.

use super::{Observer, Part};
use crate::generate::Dimensions;
use crate::grid::Cell;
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
    /// The least height and width of the planes.
    least: [usize; 2],
    /// What all trains see alike.
    planes: [Vec<f32>; 3],
}

impl GlobalObserver {
    /// Shows smaller maps in the top left of planes of this size, as if the rest were empty cells.
    pub fn padded(height: usize, width: usize) -> Self {
        Self { least: [height, width], ..Self::default() }
    }

    fn size(&self, Dimensions { height, width, .. }: Dimensions) -> [usize; 2] {
        [height.max(self.least[0]), width.max(self.least[1])]
    }

    /// The position of a cell in the planes.
    fn index(&self, world: &World) -> impl Fn(Cell) -> usize + use<> {
        let [_, width] = self.size(Dimensions::of(world.scene()));
        move |cell| cell.row as usize * width + cell.col as usize
    }
}

impl Observer for GlobalObserver {
    fn parts(&self, dimensions: Dimensions) -> Vec<Part> {
        let [height, width] = self.size(dimensions);
        let planes =
            [(TILE_PLANES, 0.0, 1.0), (TRAIN_PLANES, -1.0, f32::INFINITY), (TARGET_PLANES, 0.0, 1.0)];
        planes.map(|(count, low, high)| Part { shape: vec![height, width, count], low, high }).into()
    }

    fn start(&mut self, world: &World) {
        let [height, width] = self.size(Dimensions::of(world.scene()));
        let cells = (0..height as i32).flat_map(|row| (0..width as i32).map(move |col| Cell { row, col }));
        let tiles = cells.map(|cell| world.scene().grid().tile(cell));
        let bits = tiles.flat_map(|tile| (0..TILE_PLANES).rev().map(move |bit| f32::from(tile >> bit & 1)));
        let blank = |planes: usize| vec![0.0; planes * height * width];
        self.planes = [bits.collect(), blank(TRAIN_PLANES), blank(TARGET_PLANES)];
    }

    fn prepare(&mut self, world: &World) {
        let index = self.index(world);
        let [_, trains, targets] = &mut self.planes;
        let trains = trains.as_chunks_mut::<TRAIN_PLANES>().0;
        trains.fill([-1.0, -1.0, -1.0, -1.0, 0.0]);
        targets.fill(0.0);
        for (handle, train) in world.trains().iter().enumerate() {
            if train.state() == TrainState::Done {
                continue;
            }
            targets[TARGET_PLANES * index(target(world, handle)) + 1] = 1.0;
            let place = world.place(handle);
            let cell = &mut trains[index(place.cell)];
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
        let index = self.index(world);
        if part == 1 {
            let place = world.place(handle);
            let cell = &mut values[TRAIN_PLANES * index(place.cell)..];
            cell[0] = place.heading.into();
            // A level-free crossing can hold a second train.
            let on_map = (0..world.trains().len()).filter(|&other| world.trains()[other].state().is_on_map());
            let mut others = on_map.filter(|&other| other != handle).map(|other| world.place(other));
            cell[1] = others.rfind(|other| other.cell == place.cell).map_or(-1.0, |it| it.heading.into());
        } else if part == 2 {
            values[TARGET_PLANES * index(target(world, handle))] = 1.0;
        }
    }
}

fn target(world: &World, handle: usize) -> Cell {
    world.scene().journeys()[handle].targets[0].cell
}
