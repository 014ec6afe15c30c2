//! The episode under way.

use envyard_core::Context;
use serde::{Deserialize, Serialize};

use super::history::History;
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
    #[serde(default)]
    pub history: Option<History>,
    /// Whether the score is the online evaluator's, which does not limit what one train can lose.
    #[serde(default)]
    pub is_uncapped: bool,
}

impl Episode {
    pub fn score(&self) -> f64 {
        let limit = self.world.scene().max_steps();
        match self.is_uncapped {
            true => self.returns.iter().sum::<f64>() / (f64::from(limit) * self.returns.len() as f64) + 1.0,
            false => score(&self.returns, limit),
        }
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
