//! Scenario files of flatland-rl: today's pickles and the msgpack of 2019. No code in a file is ever run.

mod agents;
mod arrays;
mod classes;
mod document;
mod effects;
mod evaluator;
mod msgpack;
mod pickle;
mod pickled;
mod trajectory;
mod writer;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use self::document::{Document, MAX_FILE_BYTES, Value};
use self::effects::Effect;
use self::evaluator::AfterReset;
pub use self::evaluator::Evaluator;
pub(crate) use self::trajectory::Trajectory;
use crate::error::{Error, Result, ensure};
use crate::grid::{Cell, Grid, MAX_SIDE, check_size};
use crate::malfunction::{MalfunctionChanges, MalfunctionRule, default_malfunctions};
use crate::network::Network;
use crate::random::RandomState;
use crate::scene::{Scene, stations};
use crate::timetable::step_limit_without_timetable;
use crate::train::{SavedTrain, Traction, TrainState};
use crate::world::{Progress, Randomness, World};

/// A scene from a file. Every episode starts from the saved trains, on the same rails and timetable.
#[derive(Debug, Clone)]
pub struct Scenario {
    scene: Arc<Scene>,
    progress: Progress,
    rng: Option<RandomState>,
    effects: Vec<Effect>,
    fingerprint: String,
    after_reset: AfterReset,
    evaluator: Option<Evaluator>,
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
            // Before protocol 2, a pickle begins with its dict.
            [0x80 | b'(' | b'}', _, ..] | [b'c', b'c', ..] => pickle::read(bytes)?,
            [0x81..=0x8f | 0xde | 0xdf, ..] => msgpack::read(bytes)?,
            _ => return Err(Error::File("it is neither a pickle nor a msgpack map".into())),
        };
        Self::from_root(document.root()).map_err(|error| Error::File(error.to_string()))
    }

    fn from_root(root: Value) -> Result<Self> {
        let grid = root.read("grid", read_grid)?;
        let (journeys, mut trains) = agents::read(root, &grid)?;
        let cells = |cells: Value| cells.items()?.map(agents::cell).collect::<Result<Vec<_>>>();
        let mut level_free = root.optional("level_free_positions", cells)?.unwrap_or_default();
        level_free.retain(|&cell| grid.contains(cell));
        let mut network = Network::new(grid, &stations(&journeys), level_free)?;
        let limit = root.optional("max_episode_steps", agents::first_step_from)?.filter(|&limit| limit > 0);
        let limit = limit.map(|limit| limit.try_into().unwrap_or(u32::MAX));
        let max_steps = limit.map_or_else(|| step_limit_without_timetable(&mut network, &journeys), Ok)?;
        let after_reset = AfterReset {
            journeys: agents::after_reset(root, network.grid(), &journeys, &trains),
            max_steps: limit.unwrap_or(100),
        };
        let mut elapsed_steps = root.optional("elapsed_steps", Value::integer)?.unwrap_or(0);
        // An env that was saved after its last step has nothing left to play but the same journeys again.
        if elapsed_steps >= max_steps || trains.iter().all(|train| train.state == TrainState::Done) {
            (elapsed_steps, trains) = (0, journeys.iter().map(SavedTrain::before_departure).collect());
        }
        let effects = effects::read(root)?;
        let mut scenario = Self {
            scene: Arc::new(Scene::new(network, journeys, max_steps, rules(&effects))?),
            progress: Progress { elapsed_steps, trains },
            rng: root.optional("np_random_state", effects::random_state)?,
            effects,
            fingerprint: String::new(),
            after_reset,
            evaluator: None,
        };
        // Faults in the saved trains should show now, not at the first reset.
        scenario.start(Traction::default(), RandomState::new(0))?;
        scenario.fingerprint = scenario.digest()?;
        Ok(scenario)
    }

    /// The saved trains, with malfunctions drawn from `rng`.
    pub(crate) fn start(&self, traction: Traction, rng: RandomState) -> Result<World> {
        let kept = self.effects.iter().filter(|_| self.evaluator.is_some());
        let randomness = Randomness { rng, rule_states: kept.map(Effect::rule_state).collect() };
        World::resume(self.scene.clone(), traction, &self.progress, randomness)
    }

    /// The saved trains, with the file's random numbers, or with `rng` if it has none.
    pub(crate) fn start_unseeded(&self, traction: Traction, rng: RandomState) -> Result<World> {
        let rule_states = self.effects.iter().map(Effect::rule_state).collect();
        let randomness = Randomness { rng: self.rng.clone().unwrap_or(rng), rule_states };
        World::resume(self.scene.clone(), traction, &self.progress, randomness)
    }

    /// A digest of what is played, whichever way it was written down.
    fn digest(&self) -> Result<String> {
        let Self { scene, progress, rng, effects, .. } = self;
        let rule_states: Vec<_> = effects.iter().map(Effect::rule_state).collect();
        let played = (scene.grid(), sorted_level_free(scene), scene.journeys(), scene.max_steps(), progress);
        envyard_core::snapshot::digest(&(played, scene.malfunctions(), rng, rule_states))
            .map_err(|error| Error::File(error.to_string()))
    }

    /// Tells files with different contents apart. Changes to the malfunctions leave it as it is.
    pub(crate) fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Whether `scene` has these rails and journeys.
    pub(crate) fn is_played_on(&self, scene: &Scene) -> bool {
        self.scene.grid() == scene.grid()
            && self.scene.journeys() == scene.journeys()
            && sorted_level_free(&self.scene) == sorted_level_free(scene)
    }

    /// The rails and journeys.
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// Replaces the file's causes of malfunctions.
    pub fn with_malfunctions(self, rules: Vec<MalfunctionRule>) -> Result<Self> {
        self.with_effects(rules.into_iter().map(Effect::general).collect())
    }

    /// Changes some parameters of the file's general malfunctions. A rate of 0 ends all other kinds too.
    pub(crate) fn with_changed_malfunctions(&self, changes: MalfunctionChanges) -> Result<Self> {
        let mut effects = self.effects.clone();
        if changes.rate.is_some() && !effects.iter().any(|effect| effect.is_general) {
            effects.push(Effect::general(default_malfunctions()));
        }
        for effect in &mut effects {
            if effect.is_general || changes.rate == Some(0.0) {
                effect.rule = changes.applied_to(effect.rule.clone());
            }
        }
        self.with_effects(effects)
    }

    fn with_effects(&self, effects: Vec<Effect>) -> Result<Self> {
        let old = &self.scene;
        let scene =
            Scene::new(old.network().clone(), old.journeys().to_vec(), old.max_steps(), rules(&effects))?;
        Ok(Self { scene: Arc::new(scene), effects, ..self.clone() })
    }
}

fn rules(effects: &[Effect]) -> Vec<MalfunctionRule> {
    effects.iter().map(|effect| effect.rule.clone()).collect()
}

/// A file holds them as a set, in any order.
fn sorted_level_free(scene: &Scene) -> BTreeSet<Cell> {
    scene.network().level_free().iter().copied().collect()
}

/// From an array, or from rows that are lists or arrays.
fn read_grid(rows: Value) -> Result<Grid> {
    if let Some(array) = rows.array()? {
        let &[height, width] = &array.shape[..] else {
            return Err(Error::File(format!("expected two axes, found the shape {:?}", array.shape)));
        };
        check_size(height, width)?;
        return Grid::new(width, rows.integers(height * width)?);
    }
    let (height, width) = (rows.items()?.len(), rows.item(0)?.integers::<u16>(MAX_SIDE)?.len());
    check_size(height, width)?;
    let mut tiles = Vec::with_capacity(height * width);
    for row in rows.items()? {
        let row = row.integers::<u16>(MAX_SIDE)?;
        ensure!(row.len() == width, File, "its rows differ in length");
        tiles.extend(row);
    }
    Grid::new(width, tiles)
}
