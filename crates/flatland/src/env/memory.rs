//! `step_memory`: each train's latest observations.

use serde::{Deserialize, Serialize};

use crate::{Observer, Part, TrainState, World};

/// A ring of observations for each train.
#[derive(Serialize, Deserialize)]
pub(super) struct Memory {
    steps: usize,
    /// Where the newest observation is in each ring. Older ones follow it.
    newest: usize,
    /// For each part, `[train, step, value]`.
    rings: Vec<Vec<f32>>,
}

impl Memory {
    /// A memory in which the first observation stands for all earlier ones.
    pub fn new(steps: usize, parts: &[Part], world: &World, observer: &mut dyn Observer) -> Self {
        let rings = parts.iter().map(|part| vec![0.0; world.trains().len() * steps * part.size()]).collect();
        let mut memory = Self { steps, newest: 1 % steps, rings };
        memory.record(world, observer, |handle| world.trains()[handle].state() != TrainState::Done);
        for (rings, size) in memory.rings.iter_mut().zip(parts.iter().map(Part::size)).filter(|it| it.1 > 0) {
            for ring in rings.chunks_mut(steps * size) {
                (1..steps).for_each(|step| ring.copy_within(..size, step * size));
            }
        }
        memory
    }

    pub fn fits(&self, steps: usize, parts: &[Part], trains: usize) -> bool {
        let sizes = parts.iter().map(|part| trains * steps * part.size());
        self.steps == steps && self.newest < steps && self.rings.iter().map(Vec::len).eq(sizes)
    }

    pub fn record(&mut self, world: &World, observer: &mut dyn Observer, is_seen: impl Fn(usize) -> bool) {
        self.newest = (self.newest + self.steps - 1) % self.steps;
        let trains = world.trains();
        for (part, rings) in self.rings.iter_mut().enumerate() {
            let size = rings.len() / trains.len() / self.steps;
            for handle in (0..trains.len()).filter(|&handle| is_seen(handle)) {
                let slot = &mut rings[(handle * self.steps + self.newest) * size..][..size];
                observer.write(world, handle, part, slot);
            }
        }
    }

    /// Fills `values`, of shape `[step, value]`, newest first.
    pub fn write(&self, handle: usize, part: usize, values: &mut [f32]) {
        let ring = &self.rings[part][handle * values.len()..][..values.len()];
        let (older, newer) = ring.split_at(self.newest * (values.len() / self.steps));
        values[..newer.len()].copy_from_slice(newer);
        values[newer.len()..].copy_from_slice(older);
    }
}
