//! An Atari 2600 that gives the same RAM and the same screens as the Arcade Learning Environment (ale-py 0.12.1).
//!
//! Where ALE and the hardware differ, this follows ALE. It makes no sound and knows nothing about rewards.
//!
//! ```
//! use envyard_console::{Console, Controls, Display, Program, Rom, Scheme, Translation};
//!
//! // LDA #$44; STA COLUBK; STA WSYNC; JMP back to the STA WSYNC
//! let mut image = vec![0xa9, 0x44, 0x85, 0x09, 0x85, 0x02, 0x4c, 0x04, 0xf0];
//! image.resize(4092, 0);
//! image.extend([0x00, 0xf0, 0x00, 0xf0]);
//!
//! let program = Program::new(Rom::new(&image, Scheme::Plain)?, Translation::Background);
//! let mut console = Console::new(program, Display::NTSC);
//! console.run_frame(Controls::default(), true);
//! assert!(console.screen().iter().all(|&pixel| pixel == 0x44));
//! # Ok::<(), envyard_console::RomSizeError>(())
//! ```

mod board;
mod cartridge;
mod console;
mod controls;
mod cpu;
mod device;
mod display;
mod dpc;
mod program;
mod rom;
mod tia;
mod timer;
#[cfg(feature = "translator")]
mod translator;
mod twister;
mod video;

pub use console::{Console, ConsoleState, InvalidState};
pub use controls::{Controller, Controls, Joystick, Paddle};
pub use display::{Display, Standard};
pub use program::{Engine, Program, Translation};
pub use rom::{Rom, RomSizeError, Scheme};
pub use twister::Twister;

/// Pixels in a row of the screen.
pub const SCREEN_WIDTH: usize = 160;
/// CPU cycles in a line.
const LINE_CYCLES: u32 = 76;
