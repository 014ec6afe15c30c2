//! Makes each life an episode.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Command, Event, Flow, Inner, Layer, Orders, Outcome, Result};

use super::hidden_steps::HiddenSteps;

/// Ends the episode when the lives fall, while the game goes on: the next episode starts with one step of action 0.
/// So it does after an unseeded reset that follows the loss. Any other reset restarts the game.
pub(super) struct LifeLoss {
    hidden: HiddenSteps,
    games: Vec<Game>,
}

#[derive(Clone, Copy, Default)]
struct Game {
    lives: i64,
    /// The lives as they were last told, in the call under way.
    told: i64,
    can_go_on: bool,
    has_just_lost_life: bool,
}

impl LifeLoss {
    pub fn new(inner: &mut dyn Inner) -> Result<Self> {
        Ok(Self { hidden: HiddenSteps::new(inner), games: vec![Game::default(); inner.num_envs()] })
    }
}

impl Layer for LifeLoss {
    fn down(&mut self, orders: &Orders) -> Result<()> {
        self.hidden.copy(orders);
        for env in orders.moving() {
            let game = &mut self.games[env];
            let goes_on = match orders.commands[env] {
                Command::NextEpisode => game.can_go_on,
                Command::Reset => game.has_just_lost_life && orders.seed(env).is_none(),
                _ => false,
            };
            (game.told, game.has_just_lost_life) = (game.lives, false);
            if goes_on {
                self.hidden.step(env, 0)?;
            }
        }
        Ok(())
    }

    fn orders<'a>(&'a self, given: &Orders<'a>) -> Option<Orders<'a>> {
        Some(self.hidden.orders(given))
    }

    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, _: &mut dyn Inner) -> Result<Flow> {
        outcome.events.retain(|(env, event)| {
            let &Event::Lives(lives) = event else { return true };
            self.games[*env].told = lives;
            false
        });
        // The step that was to start the next life may have ended the game.
        for (env, command) in self.hidden.commands.iter_mut().enumerate() {
            let has_ended = orders.commands[env].starts_episode() && outcome.over[env];
            *command = if has_ended { Command::NextEpisode } else { Command::Hold };
        }
        if let Some(again) = self.hidden.again(outcome) {
            return Ok(again);
        }
        for env in orders.moving() {
            let game = &mut self.games[env];
            let had = std::mem::replace(&mut game.lives, game.told);
            game.can_go_on = !outcome.over[env];
            if orders.commands[env].starts_episode() {
                outcome.rewards[env] = 0.0;
            } else if 0 < game.lives && game.lives < had {
                // With no lives left, some games play on for a few frames before they end by themselves.
                (outcome.terminated[env], outcome.over[env], game.has_just_lost_life) =
                    (true, true, game.can_go_on);
            }
        }
        Ok(Flow::Done)
    }

    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        let game = self.games[env];
        state.put(&(game.lives, game.can_go_on))?;
        state.put(&game.has_just_lost_life)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let ((lives, can_go_on), has_just_lost_life) = (state.take()?, state.take_since(2)?.unwrap_or(false));
        self.games[env] = Game { lives, told: lives, can_go_on, has_just_lost_life };
        Ok(())
    }
}
