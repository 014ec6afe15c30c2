//! One game being played, frame by frame: the counterpart of ale-py's `ALEInterface`.

use std::borrow::Cow;
use std::sync::Arc;

use envyard_console::{Console, ConsoleState, Controller, Controls, InvalidState, Joystick, Paddle, Twister};
use serde::{Deserialize, Serialize};

use crate::games::{Input, Step};
use crate::rules::RuleState;
use crate::{Action, Cartridge, Game};

/// The range of the agent's paddle, in ohms, and how far one frame turns it.
const PADDLE_MIN: u32 = 27_450;
const PADDLE_MAX: u32 = 790_196;
const PADDLE_MIDDLE: u32 = (PADDLE_MIN + PADDLE_MAX) / 2;
const PADDLE_STEP: u32 = 23_000;
/// A menu that has not shown the wanted entry after so many presses never will: its RAM has been tampered with.
const MOST_MENU_PRESSES: usize = 1000;

/// How a game is played.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// One of `Game::modes`; the first if `None`.
    pub mode: Option<u8>,
    /// One of `Game::difficulties`.
    pub difficulty: u8,
    /// The chance that a frame keeps the action of the frame before.
    pub repeat_action_probability: f32,
    /// After so many frames an episode is truncated.
    pub max_frames: Option<u64>,
}

/// What an emulator keeps beside its console.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct GameState {
    #[serde(rename = "referee")]
    rules: RuleState,
    stickiness: Twister,
    held: Action,
    paddle: u32,
    frame_number: u64,
    episode_frame_number: u64,
}

impl GameState {
    fn new(seed: u32) -> Self {
        Self {
            rules: RuleState::default(),
            stickiness: Twister::new(seed),
            held: Action::Noop,
            paddle: PADDLE_MIDDLE,
            frame_number: 0,
            episode_frame_number: 0,
        }
    }
}

/// All that an emulator's future depends on, apart from its ROM and settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmulatorState {
    console: ConsoleState,
    play: GameState,
}

/// A console with a game's rules around it.
pub struct Emulator {
    cartridge: Arc<Cartridge>,
    game: &'static Game,
    settings: Settings,
    console: Console,
    play: GameState,
}

impl Input {
    /// `resistances` are those of the agent's paddle and of the other one in its pair.
    pub(crate) fn controls(self, stick: Joystick, resistances: [u32; 2]) -> Controls {
        let agent = Paddle { resistance: resistances[0], fire: stick.fire };
        let other = Paddle { resistance: resistances[1], fire: false };
        let ports = match self {
            Self::Joystick => [Controller::Joystick(stick), Controller::default()],
            Self::RightJoystick => [Controller::default(), Controller::Joystick(stick)],
            Self::Paddle => [Controller::Paddles([agent, other]), Controller::default()],
            Self::SwappedPaddle => {
                [Controller::Paddles([other, agent]), Controller::Paddles(Default::default())]
            }
        };
        Controls { ports, ..Controls::default() }
    }
}

impl Emulator {
    /// Call [`load`](Self::load) or [`restore`](Self::restore) next.
    pub fn new(cartridge: Arc<Cartridge>, settings: Settings) -> Self {
        let game = cartridge.game;
        let console = Console::new(cartridge.program.clone(), game.display);
        Self { cartridge, game, settings, console, play: GameState::new(0) }
    }

    /// Starts afresh, like `loadROM`. The settings' mode and difficulty apply from the next reset.
    pub fn load(&mut self, seed: u32) {
        self.console.restore(&self.cartridge.booted).expect("the state comes from the same cartridge");
        self.play = GameState::new(seed);
        let wanted = self.settings;
        self.settings = Settings { mode: None, difficulty: 0, ..wanted };
        self.reset();
        self.settings = wanted;
    }

    /// Seeds the generator of the sticky actions, and leaves the game as it is.
    pub(crate) fn reseed(&mut self, seed: u32) {
        self.play.stickiness = Twister::new(seed);
    }

    /// Starts a new game, like `reset_game`. RAM is not cleared, so no two need be alike.
    pub fn reset(&mut self) {
        let game = self.game;
        (self.play.episode_frame_number, self.play.paddle) = (0, PADDLE_MIDDLE);
        self.console.reset();
        self.perform(&[Step::Hold(Action::Noop, 60), Step::Reset]);
        self.play.rules = RuleState::new(game);
        self.perform(game.choose_mode);
        if !matches!(game.choose_mode, [] | [Step::DunkMenu]) {
            self.perform(&[Step::Reset]);
        }
        self.perform(&[Step::Reset]);
        self.perform(game.start);
    }

    /// Plays one frame and returns its reward. `watched` is a hint that its screen will be asked for.
    pub fn act(&mut self, action: Action, watched: bool) -> i32 {
        let chance = f64::from(self.play.stickiness.draw()) / 2f64.powi(32);
        // ALE draws for the absent second player too.
        self.play.stickiness.draw();
        if chance >= self.settings.repeat_action_probability.into() {
            self.play.held = action;
        }
        if self.terminated() || self.truncated() {
            return 0;
        }
        self.count_frame();
        let is_allowed = self.game.allows_fire || !self.play.held.joystick().fire;
        let controls = self.press(if is_allowed { self.play.held } else { Action::Noop });
        self.run(controls, watched)
    }

    /// Whether the game is over.
    pub fn terminated(&self) -> bool {
        self.play.rules.is_over
    }

    /// Whether the episode has reached its limit of frames.
    pub fn truncated(&self) -> bool {
        self.settings.max_frames.is_some_and(|limit| self.play.episode_frame_number >= limit)
    }

    /// 0 in a game without lives.
    pub fn lives(&self) -> i32 {
        self.play.rules.lives(self.game)
    }

    /// Frames since the last load.
    pub fn frame_number(&self) -> u64 {
        self.play.frame_number
    }

    /// Frames since the last reset.
    pub fn episode_frame_number(&self) -> u64 {
        self.play.episode_frame_number
    }

    /// Palette indices, row by row.
    pub fn screen(&self) -> Cow<'_, [u8]> {
        self.console.screen()
    }

    /// The screen of the frame before. It is not restored from a saved state until a frame has been played.
    pub fn previous_screen(&self) -> Cow<'_, [u8]> {
        self.console.previous_screen()
    }

    /// Lifts the limit on an episode's frames, and returns it.
    pub(crate) fn take_frame_limit(&mut self) -> Option<u64> {
        self.settings.max_frames.take()
    }

    /// The console's RAM.
    pub fn ram(&self) -> &[u8; 128] {
        self.console.ram()
    }

    /// The console's RAM, to change.
    pub fn ram_mut(&mut self) -> &mut [u8; 128] {
        self.console.ram_mut()
    }

    /// Saves the state. Unlike ALE's, it includes the screens, the sticky action and the generator.
    pub fn save(&self) -> EmulatorState {
        EmulatorState { console: self.console.save(), play: self.play.clone() }
    }

    /// Goes back to a saved state. On an error nothing has changed.
    pub fn restore(&mut self, state: &EmulatorState) -> Result<(), InvalidState> {
        self.console.restore(&state.console)?;
        self.play.clone_from(&state.play);
        Ok(())
    }

    /// What ALE's `cloneState` saves: no sticky action, and their generator only if asked.
    pub(crate) fn save_as_ale(&self, with_generator: bool) -> EmulatorState {
        let mut state = self.save();
        state.play.held = Action::Noop;
        if !with_generator {
            state.play.stickiness = Twister::new(0);
        }
        state
    }

    /// Like ALE's `restoreState`: what the state leaves out stays as it is.
    pub(crate) fn restore_as_ale(
        &mut self,
        state: &EmulatorState,
        with_generator: bool,
    ) -> Result<(), InvalidState> {
        let GameState { held, stickiness, .. } = self.play.clone();
        self.restore(state)?;
        self.play.held = held;
        if !with_generator {
            self.play.stickiness = stickiness;
        }
        Ok(())
    }

    pub(crate) fn game(&self) -> &'static Game {
        self.game
    }

    fn count_frame(&mut self) {
        self.play.frame_number = self.play.frame_number.wrapping_add(1);
        self.play.episode_frame_number = self.play.episode_frame_number.wrapping_add(1);
    }

    /// Turns the paddle as `action` says, and returns the controls for a frame of it.
    fn press(&mut self, action: Action) -> Controls {
        let stick = action.joystick();
        let turn = PADDLE_STEP as i32 * (i32::from(stick.left) - i32::from(stick.right));
        self.play.paddle = self.play.paddle.saturating_add_signed(turn).clamp(PADDLE_MIN, PADDLE_MAX);
        let controls = self.game.input.controls(stick, [self.play.paddle, PADDLE_MIDDLE]);
        Controls { difficulty: self.settings.difficulty, ..controls }
    }

    fn run(&mut self, controls: Controls, watched: bool) -> i32 {
        self.console.run_frame(controls, watched);
        if controls.select { 0 } else { self.play.rules.update(self.game, self.console.ram()) }
    }

    fn run_many(&mut self, controls: Controls, frames: u8) {
        (0..frames).for_each(|_| _ = self.run(controls, false));
    }

    fn perform(&mut self, steps: &[Step]) {
        let mode = self.settings.mode.unwrap_or(self.game.modes[0]);
        for &step in steps {
            let idle = self.press(Action::Noop);
            match step {
                Step::Hold(action, frames) => {
                    let controls = self.press(action);
                    self.run_many(controls, frames);
                }
                Step::TapReset => self.run_many(Controls { reset: true, ..idle }, 1),
                Step::Reset => {
                    self.run_many(Controls { reset: true, ..idle }, 4);
                    self.play.held = Action::Noop;
                }
                Step::Select(frames) => {
                    self.run_many(Controls { select: true, ..idle }, frames);
                    self.run(idle, false);
                    self.count_frame();
                }
                Step::SelectUntil(frames, shows) => self.repeat_until(
                    |this| shows(&this.play.rules.view(this.ram()), mode.into()),
                    |this| this.perform(&[Step::Select(frames)]),
                ),
                Step::Wait(frames) => (0..frames).for_each(|_| _ = self.act(Action::Noop, false)),
                Step::DunkMenu => self.set_dunk_options(mode),
            }
        }
    }

    fn repeat_until(&mut self, is_done: impl Fn(&Self) -> bool, attempt: impl Fn(&mut Self)) {
        for _ in 0..MOST_MENU_PRESSES {
            if is_done(self) {
                return;
            }
            attempt(self);
        }
    }

    /// Each bit of the mode is one line of Double Dunk's menu.
    fn set_dunk_options(&mut self, mode: u8) {
        const OPTIONS: usize = 0x00;
        const CURSOR: usize = 0x30;
        let tap = |this: &mut Self, action| [action, Action::Noop].map(|action| this.act(action, false));
        let move_down = |this: &mut Self| {
            let line = this.ram()[CURSOR];
            this.repeat_until(|this| this.ram()[CURSOR] != line, |this| _ = tap(this, Action::Down));
        };
        self.perform(&[Step::Select(1)]);
        move_down(self);
        for (bit, option) in [0x08, 0x10, 0x04, 0x20].into_iter().enumerate() {
            let wanted = mode >> bit & 1 == 1;
            let action = if wanted { Action::Right } else { Action::Left };
            move_down(self);
            self.repeat_until(
                |this| (this.ram()[OPTIONS] & option != 0) == wanted,
                |this| _ = tap(this, action),
            );
        }
        self.perform(&[Step::Reset]);
        tap(self, Action::UpFire);
    }
}
