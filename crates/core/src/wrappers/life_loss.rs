//! Makes each life an episode.

use super::detour::Detour;
use crate::snapshot::{Reader, Writer};
use crate::{Command, Orders, Outcome, Remote, Result, Sim, forward_to_inner};

/// Ends the episode when `info["lives"]` falls, while the game goes on: the next episode starts with one step of
/// action 0. A caller's reset always restarts the game.
pub struct LifeLoss {
    inner: Box<dyn Sim>,
    detour: Detour,
    /// Each env's lives, and whether its game can go on.
    games: Vec<(i64, bool)>,
}

impl LifeLoss {
    /// The key in the info.
    pub const KEY: &str = "lives";

    /// Wraps a batch with Discrete actions.
    pub fn new(inner: Box<dyn Sim>) -> Result<Self> {
        Ok(Self { detour: Detour::new(&*inner)?, games: vec![(0, false); inner.num_envs()], inner })
    }

    fn plan(&mut self, orders: &Orders) -> Result<()> {
        self.detour.copy(orders);
        for (env, &(_, goes_on)) in self.games.iter().enumerate() {
            if goes_on && orders.commands[env] == Command::NextEpisode {
                self.detour.step(env, 0)?;
            }
        }
        Ok(())
    }
}

impl Sim for LifeLoss {
    forward_to_inner!(shape, observe);

    fn start(&mut self, orders: &Orders) -> Result<()> {
        self.plan(orders)?;
        self.inner.start(&self.detour.orders(orders))
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.inner.remote()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.plan(orders)?;
        self.inner.advance(&self.detour.orders(orders), outcome)?;
        // The step that was to start the next life may have ended the game.
        for (env, command) in self.detour.commands.iter_mut().enumerate() {
            let has_ended = orders.commands[env].starts_episode() && outcome.over[env];
            *command = if has_ended { Command::NextEpisode } else { Command::Hold };
        }
        self.detour.go_on(&mut *self.inner, orders, outcome)?;

        for (env, &command) in
            orders.commands.iter().enumerate().filter(|(_, command)| **command != Command::Hold)
        {
            let had = self.games[env].0;
            let lives = outcome.infos.get(env, Self::KEY).map_or(Ok(had), |lives| lives.as_int())?;
            self.games[env] = (lives, !outcome.over[env]);
            if command.starts_episode() {
                self.detour.finish(env, outcome);
            } else if 0 < lives && lives < had {
                // With no lives left, some games play on for a few frames before they end by themselves.
                (outcome.terminated[env], outcome.over[env]) = (true, true);
            }
        }
        Ok(())
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&self.games[env])?;
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.games[env] = state.take()?;
        self.inner.load(env, state)
    }
}
