//! The episode under way.

use envyard_core::Context;
use serde::{Deserialize, Serialize};

use super::memory::Memory;
use super::setup::Setup;
use crate::{RandomState, World, score};

#[derive(Serialize, Deserialize)]
pub(super) struct Episode {
    pub world: World,
    pub returns: Vec<f64>,
    pub memory: Option<Memory>,
    /// The stream from which the rails were drawn, unless they come from a file.
    #[serde(default)]
    pub rails_rng: Option<RandomState>,
}

impl Episode {
    pub fn score(&self) -> f64 {
        score(&self.returns, self.world.scene().max_steps())
    }

    pub fn remember(&mut self, setup: &mut Setup) {
        if let Some(memory) = &mut self.memory {
            memory.record(&self.world, setup.prepared_observer(&self.world));
        }
    }

    pub fn write_infos(&self, context: &mut Context) {
        let trains = || self.world.trains().iter();
        context.info_each("action_required", trains().map(|train| train.action_required()));
        context.info_each("malfunction", trains().map(|train| i64::from(train.malfunction())));
        context.info_each("speed", trains().map(|train| train.speed()));
        context.info_each("state", trains().map(|train| train.state() as i64));
        if self.world.is_over() {
            context.info("score", self.score());
        }
    }
}
