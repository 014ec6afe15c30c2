//! The whole machine, a frame at a time.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::board::{Board, Machine};
use crate::cpu::Cpu;
use crate::timer::Timer;
use crate::video::{Video, VideoState};
use crate::{Controls, Display, LINE_CYCLES, Program, Twister};

/// ALE seeds the machine's noise with this at every load, whatever the user's seed.
const NOISE_SEED: u32 = 4_753_849;
/// A frame that has not ended after so many instructions is left unfinished.
const FRAME_BUDGET: u32 = 25_000;
const RESET_VECTOR: u32 = 0xfffc;
/// The timer register with an interval of 64 cycles.
const TIM64T: u32 = 0x296;
/// The time of a frame that never ends is set back by whole multiples of this, so that it stays in range. It is an
/// even number of lines, far more than a picture has.
const LONG_TIME: u32 = 1024 * LINE_CYCLES;

/// An Atari 2600 with a cartridge in it.
pub struct Console {
    board: Box<Board>,
    program: Arc<Program>,
    /// The source of what the hardware leaves undefined at a reset.
    noise: Twister,
    /// Whether the last frame ran out of instructions, so that the next goes on with its picture.
    unfinished: bool,
}

/// A console's logical state between two frames. It holds no ROM and does not depend on how the code was run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsoleState {
    machine: Machine,
    video: VideoState,
    noise: Twister,
    unfinished: bool,
}

/// A state that this console could never have been in.
#[derive(Debug, thiserror::Error)]
#[error("the saved console is damaged, or has another kind of cartridge or screen")]
pub struct InvalidState;

impl Console {
    /// Switches a console on, with the RAM that ALE starts with.
    pub fn new(program: Arc<Program>, display: Display) -> Self {
        let mut noise = Twister::new(NOISE_SEED);
        let ram = std::array::from_fn(|_| noise.draw() as u8);
        noise.draw();
        let board = Box::new(Board::new(program.rom.clone(), Video::new(display, program.simd), ram));
        let mut console = Self { board, program, noise, unfinished: false };
        console.reset();
        console
    }

    /// Changes the screen's settings, and resets.
    pub fn reset_with_display(&mut self, display: Display) {
        self.board.video = Video::new(display, self.program.simd);
        self.reset();
    }

    /// Resets the chips. RAM keeps its contents.
    pub fn reset(&mut self) {
        let board = &mut *self.board;
        let (ram, mut cartridge) = (board.machine.ram, board.machine.cartridge.clone());
        let timer = Timer::new(TIM64T, 25 + (self.noise.draw() % 75) as u8, 0);
        cartridge.reset(board.rom.scheme, &mut self.noise);
        board.machine = Machine { timer, ..Machine::new(ram, cartridge) };
        board.video.reset();
        let start = [RESET_VECTOR, RESET_VECTOR + 1].map(|address| board.read(address, 0, 0));
        board.machine.cpu = Cpu::starting_at(u16::from_le_bytes(start).into());
    }

    /// Runs one frame. `watched` says whether [`screen`](Self::screen) is likely to be called for it, and affects
    /// nothing but speed.
    pub fn run_frame(&mut self, controls: Controls, watched: bool) {
        let board = &mut *self.board;
        if self.unfinished {
            board.machine.rebase((board.machine.cycle / LONG_TIME).saturating_sub(1) * LONG_TIME);
            board.video.resume_frame();
        } else {
            let lines = board.machine.cycle / LINE_CYCLES;
            board.machine.rebase(lines * LINE_CYCLES);
            board.machine.frame_began = board.machine.cycle.into();
            board.video.begin_frame(lines, watched);
        }
        (board.controls, board.budget, board.frame_ended) = (controls, FRAME_BUDGET, false);
        board.overrun = board.video.display.standard.overrun();
        if !board.machine.jammed {
            self.program.run(board);
        }
        board.video.end_frame();
        if !board.frame_ended && !self.unfinished {
            board.video.dim_from(board.machine.cycle / LINE_CYCLES);
        }
        self.unfinished = !board.frame_ended;
    }

    /// The palette index of each pixel, row by row. A frame that was not watched is drawn now.
    pub fn screen(&self) -> Cow<'_, [u8]> {
        self.board.video.screen()
    }

    /// What [`screen`](Self::screen) gave before the last frame, provided that frame ran after any reset or restore.
    pub fn previous_screen(&self) -> Cow<'_, [u8]> {
        self.board.video.previous_screen()
    }

    /// The 128 bytes at `$80` to `$FF`.
    pub fn ram(&self) -> &[u8; 128] {
        &self.board.machine.ram
    }

    /// RAM, to change.
    pub fn ram_mut(&mut self) -> &mut [u8; 128] {
        &mut self.board.machine.ram
    }

    /// Saves all that the future depends on, both pictures included.
    pub fn save(&self) -> ConsoleState {
        let (machine, video) = (self.board.machine.clone(), self.board.video.save());
        ConsoleState { machine, video, noise: self.noise.clone(), unfinished: self.unfinished }
    }

    /// Goes back to a saved state. On an error nothing has changed.
    pub fn restore(&mut self, state: &ConsoleState) -> Result<(), InvalidState> {
        let Machine { cpu, cycle, cartridge, timer, .. } = &state.machine;
        let longest_frame = 2 * LONG_TIME + FRAME_BUDGET * 2 * LINE_CYCLES;
        let is_valid = cpu.is_valid()
            && *cycle <= longest_frame
            && timer.is_valid(*cycle)
            && cartridge.is_valid(self.board.rom.scheme, *cycle)
            && self.board.video.accepts(&state.video);
        if !is_valid {
            return Err(InvalidState);
        }
        self.board.machine.clone_from(&state.machine);
        self.board.video.restore(&state.video);
        self.noise.clone_from(&state.noise);
        self.unfinished = state.unfinished;
        Ok(())
    }
}

#[cfg(all(test, feature = "translator"))]
impl Console {
    pub(crate) fn board(&self) -> &Board {
        &self.board
    }

    pub(crate) fn jump(&mut self, pc: u16) {
        self.board.machine.cpu.pc = pc.into();
    }
}
