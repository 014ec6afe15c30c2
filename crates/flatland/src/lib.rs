//! Flatland, the railway world for many agents, with the episodes of flatland-rl 4.3.0.
//!
//! A [`Generator`] starts a [`World`]: trains on a [`Scene`] of rails and journeys. [`Rewards`] and an
//! [`Observer`] read the world after each step. [`Flatland`] puts the three together as an env, and you can
//! replace each of them.
#![forbid(unsafe_code)]

#[cfg(feature = "draw")]
mod draw;
mod env;
mod error;
mod family;
mod file;
mod generate;
mod grid;
mod malfunction;
mod motion;
mod network;
mod observe;
mod random;
mod rewards;
mod scene;
mod signals;
mod speed;
mod timetable;
mod train;
mod world;

#[cfg(feature = "draw")]
pub use draw::Drawing;
pub use env::{Flatland, blueprint};
pub use error::{Error, Result};
pub use family::FlatlandFamily;
pub use file::{Evaluator, Scenario};
pub use generate::{
    ComplexRails, Dimensions, FixedRails, Generator, Procedural, RailGenerator, RandomRails, SparseRails,
};
pub use grid::{Cell, Grid, Heading, MAX_SIDE, Place, Tile, is_legal};
pub use malfunction::{Condition, MalfunctionRule};
pub use network::{CityStations, Network};
pub use observe::{
    GlobalObserver, NoObserver, Observer, Part, TreeFormat, TreeObserver, TreeOptions, tree_cells,
};
pub use random::RandomState;
pub use rewards::{Penalties, Rewards, score};
pub use scene::{Journey, MAX_TRAINS, Scene, Stop, Window};
pub use signals::{Choices, StopDistances};
pub use speed::{Fraction, fraction_from_float};
pub use timetable::{Layout, Line};
pub use train::{Action, Event, Traction, Train, TrainState, Visit};
pub use world::World;
