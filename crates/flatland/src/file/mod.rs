//! Scenario files of flatland-rl: today's pickles and the msgpack of 2019. No code in a file is ever run.

mod agents;
mod document;
mod effects;
mod msgpack;
mod pickle;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use self::document::{Document, MAX_FILE_BYTES, Value};
use crate::error::{Error, Result, ensure};
use crate::generate::{Dimensions, Generator, step_limit_without_timetable};
use crate::grid::{Grid, check_size};
use crate::malfunction::{Lottery, MalfunctionRule};
use crate::network::Network;
use crate::random::RandomState;
use crate::scene::{Scene, stations};
use crate::train::{SavedTrain, Traction, TrainState};
use crate::world::{Chance, Progress, World};

/// A scene from a file. Every episode starts from the saved trains, on the same rails and timetable.
#[derive(Debug, Clone)]
pub struct Scenario {
    scene: Arc<Scene>,
    progress: Progress,
    rng: Option<RandomState>,
    lotteries: Vec<Lottery>,
}

impl Scenario {
    /// Reads a file. Its first byte tells the format, because files of 2019 named `.pkl` are msgpack.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let file = std::fs::File::open(path)?;
            let mut bytes = Vec::new();
            if file.metadata()?.len() > MAX_FILE_BYTES {
                return Err(std::io::Error::other("the file is larger than 1 GiB"));
            }
            file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        let scenario =
            read().map_err(|error| Error::File(error.to_string())).and_then(|it| Self::from_bytes(&it));
        scenario.map_err(|error| Error::File(format!("cannot load the scenario {}: {error}", path.display())))
    }

    /// Reads the contents of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, File, "the file is larger than 1 GiB");
        let document: Document = match bytes {
            [0x80, _, ..] => pickle::read(bytes)?,
            [0x81..=0x8f | 0xde | 0xdf, ..] => msgpack::read(bytes)?,
            _ => return Err(Error::File("it is neither a pickle nor a msgpack map".into())),
        };
        Self::from_root(document.root()).map_err(|error| Error::File(error.to_string()))
    }

    fn from_root(root: Value) -> Result<Self> {
        let grid = root.read("grid", read_grid)?;
        let (journeys, mut trains) = agents::read(root, &grid)?;
        let level_free =
            root.optional("level_free_positions", |cells| cells.items()?.map(agents::cell).collect())?;
        let mut network = Network::new(grid, &stations(&journeys), level_free.unwrap_or_default())?;
        let max_steps = match root.optional("max_episode_steps", Value::integer)? {
            None | Some(0) => step_limit_without_timetable(&mut network, &journeys)?,
            Some(limit) => limit,
        };
        let mut elapsed_steps = root.optional("elapsed_steps", Value::integer)?.unwrap_or(0);
        // An env that was saved after its last step has nothing left to play but the same journeys again.
        if elapsed_steps >= max_steps || trains.iter().all(|train| train.state == TrainState::Done) {
            (elapsed_steps, trains) = (0, journeys.iter().map(SavedTrain::before_departure).collect());
        }
        let (rules, lotteries) = effects::read(root)?.into_iter().unzip();
        let scenario = Self {
            scene: Arc::new(Scene::new(network, journeys, max_steps, rules)?),
            progress: Progress { elapsed_steps, trains },
            rng: root.optional("np_random_state", effects::random_state)?,
            lotteries,
        };
        // Faults in the saved trains should show now, not at the first reset.
        scenario.generate(Traction::default(), RandomState::new(0))?;
        Ok(scenario)
    }

    /// The rails and journeys.
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// Replaces the file's causes of malfunctions.
    pub fn with_malfunctions(self, rules: Vec<MalfunctionRule>) -> Result<Self> {
        let old = &self.scene;
        let scene = Scene::new(old.network().clone(), old.journeys().to_vec(), old.max_steps(), rules)?;
        Ok(Self { scene: Arc::new(scene), lotteries: Vec::new(), ..self })
    }
}

impl Generator for Scenario {
    fn dimensions(&self) -> Dimensions {
        Dimensions::of(&self.scene)
    }

    fn generate(&self, traction: Traction, rng: RandomState) -> Result<World> {
        World::resume(self.scene.clone(), traction, &self.progress, Chance { rng, lotteries: Vec::new() })
    }

    fn generate_unseeded(&self, traction: Traction, rng: RandomState) -> Result<World> {
        let chance = Chance { rng: self.rng.clone().unwrap_or(rng), lotteries: self.lotteries.clone() };
        World::resume(self.scene.clone(), traction, &self.progress, chance)
    }
}

fn read_grid(rows: Value) -> Result<Grid> {
    let (height, width) = (rows.items()?.len(), rows.item(0)?.items()?.len());
    check_size(height, width)?;
    let mut tiles = Vec::with_capacity(height * width);
    for row in rows.items()? {
        ensure!(row.items()?.len() == width, File, "its rows differ in length");
        for tile in row.items()? {
            tiles.push(tile.integer()?);
        }
    }
    Grid::new(width, tiles)
}
