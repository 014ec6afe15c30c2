//! Reading the reward, the lives and the end of a game out of its RAM.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::games::{Game, Reward};

/// What a game's rules can see. `ram[0x80]` is the byte at `$80`.
pub(crate) struct Ram {
    bytes: [i32; 128],
    /// The lives one frame earlier.
    pub lives: i32,
    /// The byte that the game `remembers`, one frame earlier.
    pub was: i32,
    /// Whether the game's `latch` has held on any frame so far.
    pub latched: bool,
}

impl Index<u8> for Ram {
    type Output = i32;

    fn index(&self, address: u8) -> &i32 {
        &self.bytes[usize::from(address % 128)]
    }
}

/// Many games show a blank for a digit of 10.
pub(crate) fn digit(nibble: i32) -> i32 {
    if nibble == 10 { 0 } else { nibble }
}

/// Numbers. Their addresses are listed least significant first.
impl Ram {
    fn number<const N: usize>(&self, addresses: [u8; N], base: i32, place: fn(i32) -> i32) -> i32 {
        addresses.iter().rev().fold(0, |number, &address| number * base + place(self[address]))
    }

    /// Two digits a byte. Nibbles above 9 count at face value.
    pub fn bcd<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 100, |byte| (byte >> 4) * 10 + (byte & 15))
    }

    /// One digit in each low nibble.
    pub fn digits<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 10, |byte| digit(byte & 15))
    }

    /// Offsets into a font of eight bytes a digit, with a blank at `$80`.
    pub fn glyphs<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 10, |byte| if byte == 0x80 { 0 } else { byte / 8 })
    }

    /// The same, where anything but the exact offset of a digit is a blank.
    pub fn exact_glyphs<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 10, |byte| if byte % 8 == 0 && byte < 80 { byte / 8 } else { 0 })
    }
}

/// What the rules remember from frame to frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Referee {
    score: i32,
    second_score: i32,
    lives: i16,
    was: u8,
    latched: bool,
    pub is_over: bool,
}

impl Referee {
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
    pub fn judge(&mut self, game: &Game, ram: &[u8; 128]) -> i32 {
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
