//! Scenes drawn at random: rails, then lines on them, then a timetable.

mod argsort;
mod city;
mod complex;
mod lines;
mod pathfinder;
mod repair;
mod sparse;
mod tiles;

use std::sync::Arc;

pub use complex::ComplexRails;
pub use lines::FixedRails;
pub use sparse::SparseRails;
pub use tiles::RandomRails;

use crate::error::{Error, Result, ensure};
use crate::file::Scenario;
use crate::malfunction::{MalfunctionRule, default_malfunctions};
use crate::random::RandomState;
use crate::scene::{Scene, check_max_speed, check_train_count};
use crate::speed::Fraction;
use crate::timetable::{Layout, Line};
use crate::train::Traction;
use crate::world::World;

/// The sizes of a world.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dimensions {
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
    /// Trains.
    pub trains: usize,
}

impl Dimensions {
    /// The sizes of `scene`.
    pub fn of(scene: &Scene) -> Self {
        Self { height: scene.grid().height(), width: scene.grid().width(), trains: scene.journeys().len() }
    }

    /// The least sizes that hold both.
    pub fn max(self, other: Self) -> Self {
        Self {
            height: self.height.max(other.height),
            width: self.width.max(other.width),
            trains: self.trains.max(other.trains),
        }
    }
}

/// A source of episodes.
pub trait Generator: Send + Sync {
    /// The sizes of its worlds. One may have fewer trains, and another map if the observer's parts stay the same.
    fn dimensions(&self) -> Dimensions;

    /// Starts an episode. Draw from `rng`, then hand it to [`World::new`].
    fn generate(&self, traction: Traction, rng: RandomState) -> Result<World>;

    /// Starts an env's first episode when no seed was given. `rng` is seeded by the operating system.
    fn generate_unseeded(&self, traction: Traction, rng: RandomState) -> Result<World> {
        self.generate(traction, rng)
    }

    /// Starts an episode on the rails of `last`, with all else drawn from `rng`. This is the reset option
    /// `regenerate_rail=False`, which by default is refused.
    fn generate_on_same_rails(&self, _last: &Scene, _traction: Traction, _rng: RandomState) -> Result<World> {
        Err(Error::Parameters(
            "with this generator, regenerate_rail=False needs regenerate_schedule=False".into(),
        ))
    }

    /// The file that every episode replays, if there is one.
    fn scenario(&self) -> Option<&Scenario> {
        None
    }
}

impl Generator for Scenario {
    fn dimensions(&self) -> Dimensions {
        Dimensions::of(self.scene())
    }

    fn generate(&self, traction: Traction, rng: RandomState) -> Result<World> {
        self.start(traction, rng)
    }

    fn generate_unseeded(&self, traction: Traction, rng: RandomState) -> Result<World> {
        self.start_unseeded(traction, rng)
    }

    fn scenario(&self) -> Option<&Scenario> {
        Some(self)
    }
}

/// The part of a [`Procedural`] generator that lays rails and says where trains go.
pub trait RailGenerator: Send + Sync {
    /// Refuses sizes at which it could never succeed.
    fn check(&self, _dimensions: Dimensions) -> Result<()> {
        Ok(())
    }

    /// Draws rails, and a line for each train.
    fn lay_out(&self, dimensions: Dimensions, rng: &mut RandomState) -> Result<Layout>;

    /// The rails of `last`, with new lines for `trains` trains. By default the lines belong to the rails, and
    /// stay, however many they are.
    fn lay_out_again(&self, last: &Scene, _trains: usize, _rng: &mut RandomState) -> Result<Layout> {
        let lines = last.journeys().iter().map(|journey| Line {
            start: journey.start,
            stops: journey.stops.iter().map(|stop| stop.places.clone()).collect(),
            target: journey.targets[0].cell,
        });
        let (network, lines) = (last.network().clone(), lines.collect());
        Ok(Layout { cities: network.cities().len().max(2), network, lines })
    }
}

/// Draws new rails, speeds and a timetable for each episode, as the reference's `env_generator` does.
#[derive(Clone)]
pub struct Procedural {
    rails: Arc<dyn RailGenerator>,
    dimensions: Dimensions,
    speeds: Vec<Fraction>,
    shares: Vec<f64>,
    malfunctions: Vec<MalfunctionRule>,
}

impl Procedural {
    /// `speed_ratios` pairs each maximum speed with its share of the trains; if it is empty, all have speed 1.
    pub fn new(
        rails: Box<dyn RailGenerator>,
        dimensions: Dimensions,
        speed_ratios: &[(Fraction, f64)],
        malfunctions: Vec<MalfunctionRule>,
    ) -> Result<Self> {
        crate::grid::check_size(dimensions.height, dimensions.width)?;
        check_train_count(dimensions.trains)?;
        rails.check(dimensions)?;
        malfunctions.iter().try_for_each(MalfunctionRule::check)?;
        let (speeds, shares): (Vec<_>, Vec<_>) = speed_ratios.iter().copied().unzip();
        speeds.iter().copied().try_for_each(check_max_speed)?;
        let sums_to_one = (shares.iter().sum::<f64>() - 1.0).abs() <= f64::EPSILON.sqrt();
        ensure!(
            shares.is_empty() || (sums_to_one && shares.iter().all(|&share| share >= 0.0)),
            Parameters,
            "the shares in speed_ratios must not be negative and must sum to 1, but they are {shares:?}"
        );
        Ok(Self { rails: rails.into(), dimensions, speeds, shares, malfunctions })
    }

    pub(crate) fn with_fewer_trains(&self, trains: usize) -> Self {
        Self { dimensions: Dimensions { trains, ..self.dimensions }, ..self.clone() }
    }

    /// Draws speeds and a timetable.
    fn start(&self, layout: Layout, traction: Traction, mut rng: RandomState) -> Result<World> {
        let mut draw_speed = || match self.speeds.as_slice() {
            [] => 1.into(),
            speeds => speeds[rng.weighted(&self.shares)],
        };
        let speeds: Vec<Fraction> = layout.lines.iter().map(|_| draw_speed()).collect();
        let scene = Arc::new(layout.schedule(&speeds, self.malfunctions.clone(), &mut rng)?);
        World::new(scene, traction, rng)
    }
}

/// Refuses more searches of a whole map than end within seconds. `what` names the arguments that set their number.
fn check_searches(searches: usize, Dimensions { height, width, .. }: Dimensions, what: &str) -> Result<()> {
    let most = (1 << 27) / (height * width).max(1);
    ensure!(
        searches <= most,
        Parameters,
        "{what} must be at most {most} on a map with x_dim={width} and y_dim={height}, not {searches}"
    );
    Ok(())
}

pub(crate) const DEFAULT_DIMENSIONS: Dimensions = Dimensions { height: 30, width: 30, trains: 7 };

pub(crate) fn default_speed_ratios() -> Vec<(Fraction, f64)> {
    (1..=4).map(|steps| (Fraction::new(1, steps), 0.25)).collect()
}

impl Default for Procedural {
    /// `env_generator` without arguments.
    fn default() -> Self {
        let rails = Box::new(SparseRails::default());
        Self::new(rails, DEFAULT_DIMENSIONS, &default_speed_ratios(), vec![default_malfunctions()])
            .expect("the defaults are valid")
    }
}

impl Generator for Procedural {
    fn dimensions(&self) -> Dimensions {
        self.dimensions
    }

    fn generate(&self, traction: Traction, mut rng: RandomState) -> Result<World> {
        self.start(self.rails.lay_out(self.dimensions, &mut rng)?, traction, rng)
    }

    fn generate_on_same_rails(
        &self,
        last: &Scene,
        traction: Traction,
        mut rng: RandomState,
    ) -> Result<World> {
        self.start(self.rails.lay_out_again(last, self.dimensions.trains, &mut rng)?, traction, rng)
    }
}
