//! The scenario files of a pool's worlds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use envyard_core::{Arguments, Result, Value};

use crate::Scenario;

/// Each file is read once, when the pool is made, so a later edit changes none of its worlds.
#[derive(Default)]
pub(super) struct Scenarios {
    by_path: HashMap<String, Arc<Scenario>>,
    /// The worlds that are the first to play their scenario.
    first_worlds: HashSet<usize>,
}

impl Scenarios {
    pub fn of_pool(arguments: &Arguments) -> Result<Self> {
        let (mut scenarios, mut seen) = (Self::default(), HashSet::new());
        for world in (arguments.first_env..).take(arguments.each.len().max(1)) {
            let given = arguments.of(world);
            let Some(Value::Text(path)) = given.get("scenario") else { continue };
            let scenario = scenarios.get(path).map_err(|error| error.at_env(world))?;
            // A later shard cannot know what the worlds before it play, and must not repeat them.
            if seen.insert(scenario.fingerprint().to_owned()) && arguments.first_env == 0 {
                scenarios.first_worlds.insert(world);
            }
            scenarios.by_path.insert(path.clone(), scenario);
        }
        Ok(scenarios)
    }

    pub fn get(&self, path: &str) -> Result<Arc<Scenario>> {
        self.by_path.get(path).cloned().map_or_else(|| Ok(Arc::new(Scenario::load(path)?)), Ok)
    }

    /// Whether an earlier world plays the same scenario.
    pub fn is_repeat(&self, world: usize) -> bool {
        !self.first_worlds.contains(&world)
    }
}
