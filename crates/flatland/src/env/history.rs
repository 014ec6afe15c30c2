//! What it takes to play an episode again: its start and its actions.

use serde::{Deserialize, Serialize};

use crate::file::Trajectory;
use crate::world::{Progress, Randomness};
use crate::{Action, Rewards, World};

/// The actions for which a reset makes room, so that steps allocate nothing.
const RESERVED_ACTIONS: usize = 1 << 20;
/// The longest episode of the competitions has less than half as many.
pub(super) const MAX_ACTIONS: usize = 1 << 26;

#[derive(Serialize, Deserialize)]
pub(super) struct History {
    progress: Progress,
    randomness: Randomness,
    #[serde(with = "serde_bytes")]
    actions: Vec<u8>,
}

impl History {
    pub fn new(start: &World) -> Self {
        let expected = start.trains().len().saturating_mul(start.scene().max_steps() as usize);
        let actions = Vec::with_capacity(expected.min(RESERVED_ACTIONS));
        Self { progress: start.progress(), randomness: start.randomness().clone(), actions }
    }

    /// Takes one action for each train of the world.
    #[inline]
    pub fn record(&mut self, actions: &[Action]) {
        if !self.is_full() {
            self.actions.extend(actions.iter().map(|&action| action as u8));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.actions.len() >= MAX_ACTIONS
    }

    /// The episode's first world, under the step limit and the traction that `world` has now.
    pub fn start_of(&self, world: &World) -> crate::Result<World> {
        world.resumed(&self.progress, self.randomness.clone())
    }

    pub fn trajectory<'a>(
        &'a self,
        world: &World,
        rewards: &'a dyn Rewards,
    ) -> crate::Result<Trajectory<'a>> {
        Ok(Trajectory { start: self.start_of(world)?, actions: &self.actions, rewards })
    }
}
