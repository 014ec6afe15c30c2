//! The usual ways to turn Atari frames into a learner's observations. Each equals its reference byte for byte.

mod frames;
mod hidden_steps;
mod life_loss;
mod native;
mod opening_moves;
mod pooling;
mod settings;
mod source;
mod workers;

use std::sync::Arc;

use envyard_core::filters::{ClipReward, Filtered, FrameStack, Padding};
use envyard_core::{Blueprint, Result, Sim};

use self::life_loss::LifeLoss;
use self::native::NativeFrames;
use self::opening_moves::OpeningMoves;
use self::settings::Library;
pub use self::settings::Recipe;
pub(crate) use self::source::{FrameSource, Report, Request, Status};
use self::workers::WorkerFrames;

impl Recipe {
    /// Applies the recipe to ale-py envs that the workers have wrapped in their `AtariFrames`.
    pub fn over_workers(&self, mut workers: Blueprint) -> Blueprint {
        let recipe = self.clone();
        workers.adapter = Some(Arc::new(move |inner| Ok(Box::new(WorkerFrames::new(inner, &recipe)?))));
        self.add_layers(workers)
    }

    pub(crate) fn over(&self, source: impl FrameSource + 'static) -> Result<Box<dyn Sim>> {
        Ok(Box::new(NativeFrames::new(source, self)?))
    }

    /// Adds what goes above the time limit and the statistics, which therefore see whole games and raw rewards.
    pub(crate) fn add_layers(&self, mut blueprint: Blueprint) -> Blueprint {
        if self.makes_lives_episodes() {
            blueprint = blueprint.wrap(LifeLoss::new);
        }
        if self.library == Library::Baselines {
            blueprint = blueprint.wrap(OpeningMoves::new);
        }
        if self.clip_reward {
            blueprint = blueprint.wrap(|inner| {
                Filtered::new(inner, "clip_reward", |_| Ok(ClipReward { low: -1.0, high: 1.0 }))
            });
        }
        let padding = if self.library == Library::Gymnasium { Padding::First } else { Padding::Zeros };
        let depth = self.stack_size;
        blueprint.wrap(move |inner| {
            Filtered::new(inner, "frame_stack", |below| FrameStack::new(below, depth, padding))
        })
    }
}
