//! Reading the reward, the lives and the end of a game out of its RAM.

use serde::{Deserialize, Serialize};

use crate::games::{Game, Reward};
use crate::ram::Ram;

/// What the rules remember from frame to frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RuleState {
    score: i32,
    second_score: i32,
    lives: i16,
    was: u8,
    latched: bool,
    pub is_over: bool,
}

impl RuleState {
    pub fn new(game: &Game) -> Self {
        Self { lives: game.first_lives as i16, was: game.remembers.1 as u8, ..Self::default() }
    }

    pub fn view(&self, ram: &[u8; 128]) -> Ram {
        Ram {
            bytes: ram.map(i32::from),
            lives: self.lives.into(),
            was: self.was.into(),
            latched: self.latched,
        }
    }

    pub fn lives(&self, game: &Game) -> i32 {
        if self.is_over && !game.keeps_lives { 0 } else { self.lives.into() }
    }

    /// Takes in the RAM after a frame, and returns the frame's reward.
    pub fn update(&mut self, game: &Game, ram: &[u8; 128]) -> i32 {
        let mut ram = self.view(ram);
        ram.latched |= (game.latch)(&ram);
        (self.latched, self.was) = (ram.latched, ram[game.remembers.0] as u8);
        (self.lives, self.is_over) = ((game.lives)(&ram) as i16, (game.is_over)(&ram));
        let change = replace_score(&mut self.score, (game.score)(&ram));
        match game.reward {
            Reward::Clamped(least, most) => change.clamp(least, most),
            Reward::WrappingAt(limit) if change < 0 => change + limit,
            Reward::NoneAtEnd if self.is_over => 0,
            Reward::Ignoring(bonus) if change == bonus => 0,
            Reward::OrChangeIn(second) => {
                let second_change = replace_score(&mut self.second_score, second(&ram));
                if change == 0 { second_change } else { change }
            }
            _ => change,
        }
    }
}

/// Returns the change.
fn replace_score(score: &mut i32, new: i32) -> i32 {
    new.wrapping_sub(std::mem::replace(score, new))
}
