//! What flatland-rl's evaluators make of a scenario file, which they load and then reset.

use std::sync::Arc;

use super::{Scenario, rules};
use crate::error::{Error, Result};
use crate::network::Network;
use crate::scene::{Journey, Scene, stations};
use crate::train::SavedTrain;
use crate::world::Progress;

/// One of flatland-rl's ways to evaluate a submission on a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evaluator {
    /// `FlatlandRemoteEvaluationService`, whose score does not limit what one train can lose.
    Online,
    /// `flatland-trajectory-generate-from-policy` with `--env-path` and `--post-seed`.
    Offline,
}

/// The journeys and the step limit that the reference's reset takes from a file.
#[derive(Debug, Clone)]
pub(super) struct AfterReset {
    /// Only an evaluator needs them, so only an evaluator fails for them.
    pub journeys: Result<Arc<[Journey]>>,
    pub max_steps: u32,
}

impl Scenario {
    /// The scenario as `evaluator` plays it: from step 0, without level-free crossings, and with the file's table
    /// of malfunctions whatever the seed.
    pub fn as_evaluated(&self, evaluator: Evaluator) -> Result<Self> {
        let AfterReset { journeys, max_steps } = self.after_reset.clone();
        let scene = journeys.and_then(|journeys| {
            let mut journeys = journeys.to_vec();
            for (journey, loaded) in journeys.iter_mut().zip(self.scene.journeys()) {
                match evaluator {
                    // Policies drive to the first target, which must be one that the file lists.
                    Evaluator::Online => journey.targets.sort_by_key(|it| !loaded.targets.contains(it)),
                    // It saves the env after the reset and loads it again, which brings back the listed targets.
                    Evaluator::Offline => journey.targets.clone_from(&loaded.targets),
                }
            }
            let network = Network::new(self.scene.grid().clone(), &stations(&journeys), Vec::new())?;
            Scene::new(network, journeys, max_steps, rules(&self.effects))
        });
        let scene = scene.map_err(|cause| {
            Error::File(format!(
                "the evaluator cannot reset this file, whose saved speeds it takes as the maximum speeds: {cause}"
            ))
        })?;
        let trains = scene.journeys().iter().map(SavedTrain::before_departure).collect();
        let mut effects = self.effects.clone();
        if evaluator == Evaluator::Offline {
            // Saving also loses a table that an old file has spelt out.
            effects.iter_mut().for_each(|effect| effect.table = None);
        }
        let (scene, progress) = (Arc::new(scene), Progress { elapsed_steps: 0, trains });
        Ok(Self { scene, progress, effects, evaluator: Some(evaluator), ..self.clone() })
    }

    pub(crate) fn evaluator(&self) -> Option<Evaluator> {
        self.evaluator
    }
}
