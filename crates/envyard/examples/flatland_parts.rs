//! Flatland with rails, rewards and an observation of our own.

use std::sync::Arc;

use envyard::flatland::{
    self, Cell, Dimensions, Event, Flatland, Grid, Layout, Observer, Part, Place, Procedural, RailGenerator,
    RandomState, Rewards, World,
};
use envyard::{Blueprint, Config, Registry};

/// A straight line for each train, with a target somewhere along it.
struct Lanes;

impl RailGenerator for Lanes {
    fn lay_out(&self, size: Dimensions, rng: &mut RandomState) -> flatland::Result<Layout> {
        const EAST_WEST: u16 = 0x0401;
        let grid = Grid::new(size.width, vec![EAST_WEST; size.height * size.width])?;
        let trip = |row: i32| {
            let target = Cell { row, col: 1 + rng.below(size.width - 1) as i32 };
            (Place { cell: Cell { row, col: 0 }, heading: 1 }, target)
        };
        Layout::direct(grid, &(0..size.trains as i32).map(trip).collect::<Vec<_>>())
    }
}

/// A point for arriving.
struct Arrivals;

impl Rewards for Arrivals {
    fn assign(&self, world: &World, rewards: &mut [f64]) {
        for (reward, train) in rewards.iter_mut().zip(world.trains()) {
            *reward = f64::from(train.event() == Some(Event::Arrived));
        }
    }
}

/// The distance to the target.
struct Odometer;

impl Observer for Odometer {
    fn parts(&self, _: Dimensions) -> Vec<Part> {
        vec![Part { shape: vec![1], low: 0.0, high: f32::INFINITY }]
    }

    fn write(&mut self, world: &World, train: usize, _part: usize, values: &mut [f32]) {
        values[0] =
            world.scene().distance(train, world.place(train)).map_or(f32::INFINITY, |cells| cells as f32);
    }
}

fn main() -> envyard::Result<()> {
    let size = Dimensions { height: 3, width: 20, trains: 3 };
    let generator = Arc::new(Procedural::new(Box::new(Lanes), size, &[], Vec::new())?);
    let build = move |_| Flatland::new(generator.clone()).with_rewards(Arrivals).with_observer(Odometer);
    let mut registry = Registry::default();
    registry.register_blueprint("Lanes-v0", move |_| Ok(Blueprint::of_worlds(build.clone())));

    let mut env = registry.make_parallel(&Config::new("Lanes-v0"))?;
    env.reset(1)?;
    let mut points = 0.0;
    while !env.agents().is_empty() {
        for report in env.step(env.agents().into_iter().map(|train| (train, 2)))? {
            assert_eq!(report.terminated, report.observation.as_slice::<f32>()? == [0.0]);
            points += report.reward;
        }
    }
    println!("{points} trains arrived");
    assert_eq!(points, 3.0);
    Ok(())
}

#[test]
fn every_train_arrives() -> envyard::Result<()> {
    main()
}
