//! Properties that hold on every map. Equality with flatland-rl is tested from Python.

mod dynamics;
mod files;
mod generators;

use envyard_flatland::{
    Action, Dimensions, Fraction, Generator, MalfunctionRule, Procedural, RailGenerator, RandomState, Result,
    Traction, World,
};

fn generate(
    rails: impl RailGenerator + 'static,
    [height, width, trains]: [usize; 3],
    seed: u64,
) -> Result<World> {
    let speeds = [(Fraction::new(1, 1), 0.5), (Fraction::new(1, 3), 0.25), (Fraction::new(7, 10), 0.25)];
    let malfunctions = vec![MalfunctionRule::new(0.02, 1, 6)];
    let generator =
        Procedural::new(Box::new(rails), Dimensions { height, width, trains }, &speeds, malfunctions)?;
    generator.generate(Traction::default(), RandomState::from_flatland_seed(seed))
}

/// Takes a step of mostly forward actions.
fn wander(world: &mut World, rng: &mut RandomState) {
    world.step(std::iter::repeat_with(|| Action::ALL[rng.weighted(&[1.0, 2.0, 14.0, 2.0, 1.0])]));
}
