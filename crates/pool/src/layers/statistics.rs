//! Reports each episode's return, length and duration.

use std::time::Instant;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Command, Event, Flow, Inner, Layer, Orders, Outcome, Result, bail};

/// Tells of an [`Event::Episode`] on each episode's last step.
pub(crate) struct EpisodeStatistics {
    /// By slot.
    returns: Vec<f64>,
    slots: usize,
    lengths: Vec<u32>,
    /// Seconds after `epoch` at which each episode began.
    starts: Vec<f64>,
    epoch: Instant,
}

impl EpisodeStatistics {
    pub fn new(envs: usize, slots: usize) -> Self {
        let returns = vec![0.0; envs * slots];
        Self { returns, slots, lengths: vec![0; envs], starts: vec![0.0; envs], epoch: Instant::now() }
    }
}

impl Layer for EpisodeStatistics {
    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, _: &mut dyn Inner) -> Result<Flow> {
        let mut clock = None;
        let mut now = || *clock.get_or_insert_with(|| self.epoch.elapsed().as_secs_f64());
        // All envs may end at once, and no later step is to allocate for that.
        outcome.events.reserve(self.lengths.len());
        for (env, (&command, returns)) in
            orders.commands.iter().zip(self.returns.chunks_exact_mut(self.slots)).enumerate()
        {
            self.lengths[env] = command.count(self.lengths[env]);
            if command.starts_episode() {
                returns.fill(0.0);
                self.starts[env] = now();
            } else if command == Command::Step {
                returns
                    .iter_mut()
                    .zip(&outcome.rewards[env * self.slots..])
                    .for_each(|(sum, reward)| *sum += reward);
                if outcome.over[env] {
                    let episode = Event::Episode {
                        episode_return: returns.iter().sum(),
                        by_agent: if outcome.present.is_empty() { Vec::new() } else { returns.to_vec() },
                        length: self.lengths[env],
                        seconds: ((now() - self.starts[env]) * 1e6).round() / 1e6,
                    };
                    outcome.events.push((env, episode));
                }
            }
        }
        Ok(Flow::Done)
    }

    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        let age = self.epoch.elapsed().as_secs_f64() - self.starts[env];
        state.put(&(&self.returns[env * self.slots..][..self.slots], self.lengths[env], age))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (returns, length, age): (Vec<f64>, u32, f64) = state.take()?;
        if returns.len() != self.slots {
            bail!(Snapshot, "the saved statistics are of {} agents", returns.len());
        }
        self.returns[env * self.slots..][..self.slots].copy_from_slice(&returns);
        (self.lengths[env], self.starts[env]) = (length, self.epoch.elapsed().as_secs_f64() - age);
        Ok(())
    }
}
