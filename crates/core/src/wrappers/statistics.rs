//! Reports each episode's return, length and duration.

use std::time::{Duration, Instant};

use crate::snapshot::{Reader, Writer};
use crate::{Command, Orders, Outcome, Result, Sim, bail, forward_to_inner};

/// On an episode's last step, sets `info["episode"]` to its return `r`, length `l` and seconds `t`.
///
/// With many agents, `r` holds one return for each.
pub struct EpisodeStatistics {
    inner: Box<dyn Sim>,
    /// By slot.
    returns: Vec<f64>,
    lengths: Vec<u32>,
    /// Seconds after `epoch` at which each episode began.
    starts: Vec<f64>,
    epoch: Instant,
}

impl EpisodeStatistics {
    /// The key in the info.
    pub const KEY: &str = "episode";

    /// Wraps a batch.
    pub fn new(inner: Box<dyn Sim>) -> Self {
        let envs = inner.num_envs();
        let returns = vec![0.0; envs * inner.spec().slots()];
        Self { inner, returns, lengths: vec![0; envs], starts: vec![0.0; envs], epoch: Instant::now() }
    }

    fn returns_of(&mut self, env: usize) -> &mut [f64] {
        let slots = self.returns.len() / self.lengths.len();
        &mut self.returns[env * slots..][..slots]
    }
}

impl Sim for EpisodeStatistics {
    forward_to_inner!(shape, observe, start);

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.inner.advance(orders, outcome)?;
        let mut clock = None;
        let mut now = || *clock.get_or_insert_with(|| Duration::as_secs_f64(&self.epoch.elapsed()));
        let slots = self.returns.len() / self.lengths.len();
        for (env, (&command, returns)) in
            orders.commands.iter().zip(self.returns.chunks_exact_mut(slots)).enumerate()
        {
            self.lengths[env] = command.count(self.lengths[env]);
            if command.starts_episode() {
                returns.fill(0.0);
                self.starts[env] = now();
            } else if command == Command::Step {
                returns
                    .iter_mut()
                    .zip(&outcome.rewards[env * slots..])
                    .for_each(|(sum, reward)| *sum += reward);
                if outcome.over[env] {
                    outcome.infos.remove(env, |key| key == Self::KEY);
                    let episode = outcome.infos.nested(env, Self::KEY);
                    match outcome.present.is_empty() {
                        true => episode.set(env, "r", returns[0]),
                        false => episode.set_slice(env, "r", returns),
                    }
                    episode.set(env, "l", i64::from(self.lengths[env]));
                    episode.set(env, "t", ((now() - self.starts[env]) * 1e6).round() / 1e6);
                }
            }
        }
        Ok(())
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        let (length, age) = (self.lengths[env], self.epoch.elapsed().as_secs_f64() - self.starts[env]);
        state.put(&(&*self.returns_of(env), length, age))?;
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (returns, length, age): (Vec<f64>, u32, f64) = state.take()?;
        if returns.len() != self.returns_of(env).len() {
            bail!(Snapshot, "the saved statistics are of {} agents", returns.len());
        }
        self.returns_of(env).copy_from_slice(&returns);
        (self.lengths[env], self.starts[env]) = (length, self.epoch.elapsed().as_secs_f64() - age);
        self.inner.load(env, state)
    }
}
