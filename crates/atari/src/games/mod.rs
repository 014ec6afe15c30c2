//! What sets one game apart from another, as data: its cartridge, its controls, its menu, and where in RAM it keeps
//! its score and lives.

mod a_to_d;
mod e_to_o;
mod p_to_z;

use envyard_console::{Display, Scheme};

use crate::Action;
use crate::ram::Ram;

/// One of the games that run natively.
#[derive(Debug)]
pub struct Game {
    /// ale-py's name for the ROM, such as `ms_pacman`.
    pub name: &'static str,
    /// The ROM's checksum.
    pub md5: &'static str,
    /// Whether ale-py registers `-v0` and `-v4` ids beside the `-v5` one.
    pub has_old_ids: bool,
    /// The kind of cartridge.
    pub scheme: Scheme,
    /// The part of the frame that is shown, and its palette.
    pub display: Display,
    /// The game variations. The first is the default.
    pub modes: &'static [u8],
    /// The positions of the difficulty switches that matter.
    pub difficulties: &'static [u8],
    /// Indices into `Action::ALL`.
    pub(crate) minimal_actions: &'static [u8],
    pub(crate) input: Input,
    /// If not, an action with FIRE in it does nothing.
    pub(crate) allows_fire: bool,
    /// The difficulty switches while the ROM is being loaded.
    pub(crate) boot_difficulty: u8,
    /// What a reset does to reach a mode, even the default one. A press of RESET follows.
    pub(crate) choose_mode: &'static [Step],
    /// What a reset does last.
    pub(crate) start: &'static [Step],
    pub(crate) score: fn(&Ram) -> i32,
    pub(crate) reward: Reward,
    pub(crate) lives: fn(&Ram) -> i32,
    /// `Ram::lives` before the first frame.
    pub(crate) first_lives: i32,
    /// Whether the lives still count once the game is over. Otherwise they are then 0.
    pub(crate) keeps_lives: bool,
    pub(crate) is_over: fn(&Ram) -> bool,
    /// What sets `Ram::latched`.
    pub(crate) latch: fn(&Ram) -> bool,
    /// The address whose last value is `Ram::was`, and that value before the first frame.
    pub(crate) remembers: (u8, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Joystick,
    RightJoystick,
    /// The first paddle of the left port.
    Paddle,
    /// The second paddle of the left port, with paddles in both ports.
    SwappedPaddle,
}

/// How a change in the score becomes a reward.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reward {
    Change,
    Clamped(i32, i32),
    /// The score starts again from 0 on reaching this.
    WrappingAt(i32),
    /// The score is garbage on the last frame.
    NoneAtEnd,
    /// A change of exactly this much is not earned.
    Ignoring(i32),
    /// While the score stands still, a second one counts.
    OrChangeIn(fn(&Ram) -> i32),
}

/// A part of a reset. Numbers count frames.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Hold(Action, u8),
    /// RESET for one frame.
    TapReset,
    /// RESET for the usual four.
    Reset,
    Select(u8),
    /// Presses SELECT again and again until RAM shows the mode.
    SelectUntil(u8, fn(&Ram, i32) -> bool),
    /// Frames without input that count as the agent's.
    Wait(u8),
    /// Double Dunk's options, set with the joystick. This step presses RESET itself.
    DunkMenu,
}

impl Game {
    const USUAL: Self = Self {
        name: "",
        md5: "",
        has_old_ids: true,
        scheme: Scheme::Plain,
        display: Display::NTSC,
        modes: &[0],
        difficulties: &[0],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17],
        input: Input::Joystick,
        allows_fire: true,
        boot_difficulty: 0,
        choose_mode: &[],
        start: &[],
        score: |_| 0,
        reward: Reward::Change,
        lives: |_| 0,
        first_lives: 0,
        keeps_lives: false,
        is_over: |_| false,
        latch: |_| false,
        remembers: (0x80, 0),
    };

    /// Every native game, in alphabetical order.
    pub fn all() -> impl Iterator<Item = &'static Game> {
        [a_to_d::GAMES, e_to_o::GAMES, p_to_z::GAMES].into_iter().flatten()
    }

    /// The game with ale-py's name `name`, if it runs natively.
    pub fn named(name: &str) -> Option<&'static Game> {
        Self::all().find(|game| game.name == name)
    }

    /// What each of the agent's actions means: those that matter in this game, or with `full` all that it allows.
    pub fn actions(&self, full: bool) -> Vec<Action> {
        if full {
            Action::ALL.into_iter().filter(|action| self.allows_fire || !action.joystick().fire).collect()
        } else {
            self.minimal_actions.iter().map(|&index| Action::ALL[usize::from(index)]).collect()
        }
    }
}
