//! Where an env's episodes come from: a generator or a list of files, with a number of trains.

use std::ops::RangeInclusive;
use std::sync::Arc;

use envyard_core::Dict;

use super::scenarios::File;
use crate::{Dimensions, Generator, Procedural, Scenario};

/// One way to start an episode.
pub(super) enum Map {
    /// It decides the number of trains itself.
    Complete(Arc<dyn Generator>),
    /// It draws lines for any number of trains in the range, whose end it has been checked for.
    WithNewLines(Procedural, RangeInclusive<usize>),
}

impl Map {
    /// With the most trains.
    pub fn largest(&self) -> &dyn Generator {
        match self {
            Self::Complete(generator) => &**generator,
            Self::WithNewLines(generator, _) => generator,
        }
    }

    /// The number of trains comes from `rng`, so that Flatland's own stream stays the reference's.
    pub fn generator(&self, rng: &mut envyard_core::Generator) -> Arc<dyn Generator> {
        match self {
            Self::Complete(generator) => generator.clone(),
            Self::WithNewLines(generator, trains) => {
                let more = rng.up_to((trains.end() - trains.start()) as u64) as usize;
                Arc::new(generator.with_fewer_trains(trains.start() + more))
            }
        }
    }
}

pub(super) struct Source {
    /// One for each file, or else one.
    pub maps: Vec<Map>,
    pub files: Vec<File>,
    pub is_in_random_order: bool,
    /// What it was made from, unless that was a generator of the user's.
    pub arguments: Option<Dict>,
}

impl Source {
    pub fn of_generator(generator: Arc<dyn Generator>) -> Self {
        Self {
            maps: vec![Map::Complete(generator)],
            files: Vec::new(),
            is_in_random_order: false,
            arguments: None,
        }
    }

    /// The sizes of each map, with its most trains.
    pub fn sizes(&self) -> impl Iterator<Item = Dimensions> {
        self.maps.iter().map(|map| map.largest().dimensions())
    }

    /// The sizes that hold all of its episodes.
    pub fn largest(&self) -> Dimensions {
        self.sizes().reduce(Dimensions::max).expect("a source has a map")
    }

    /// One of the sizes, if all of its episodes agree in it.
    pub fn fixed(&self, size: fn(Dimensions) -> usize) -> Option<usize> {
        let smallest = |(map, sizes): (&Map, Dimensions)| match map {
            Map::Complete(_) => sizes,
            Map::WithNewLines(_, trains) => Dimensions { trains: *trains.start(), ..sizes },
        };
        let largest = size(self.largest());
        self.maps.iter().zip(self.sizes()).map(smallest).all(|it| size(it) == largest).then_some(largest)
    }

    /// The file behind a map.
    pub fn scenario(&self, map: usize) -> Option<&Scenario> {
        self.maps[map].largest().scenario().or_else(|| Some(&self.files.get(map)?.scenario))
    }

    /// Tells sources with other files apart, wherever those lie.
    pub fn fingerprint(&self) -> Option<String> {
        let all: Vec<&str> =
            (0..self.maps.len()).filter_map(|map| Some(self.scenario(map)?.fingerprint())).collect();
        (!all.is_empty()).then(|| all.join(", "))
    }
}
