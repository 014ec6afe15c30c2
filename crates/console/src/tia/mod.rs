//! The TIA's picture side, as ALE models it: objects are positions, not counters.
//!
//! Each of the six objects is a row of bits. A write changes one object's row from the beam onwards, and nothing
//! else happens until the line ends, when collisions are a few ANDs and pixels a few blends. Only the writes that
//! change how the rows are combined (colours, priority, blanking) make the line be resolved in pieces.

pub(crate) mod address;
mod line;
mod objects;
mod shapes;
mod writes;

use fearless_simd::{Level, Simd, dispatch};
use serde::{Deserialize, Serialize};

use self::shapes::{Row, SHAPES, Shapes};
use crate::{Display, LINE_CYCLES, SCREEN_WIDTH};

const LINE_CLOCKS: i32 = 3 * LINE_CYCLES as i32;
/// The colour clocks of a line before its first pixel.
const HORIZONTAL_BLANK: i32 = LINE_CLOCKS - SCREEN_WIDTH as i32;
/// The width of the black bar that an early HMOVE leaves.
const BAR_WIDTH: usize = 8;

// The objects. A player's missile is `M0 + player`.
const P0: usize = 0;
const P1: usize = 1;
const M0: usize = 2;
const M1: usize = 3;
const BALL: usize = 4;
const PLAYFIELD: usize = 5;

/// A write to a register: the cycle in the high 16 bits, then the register, then the value.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct Write(pub u32);

impl Write {
    #[inline(always)]
    pub fn new(register: u8, value: u8, cycle: u32) -> Self {
        Self(cycle << 16 | u32::from(register) << 8 | u32::from(value))
    }

    #[inline(always)]
    fn clock(self) -> i32 {
        3 * (self.0 >> 16) as i32
    }

    #[inline(always)]
    fn register(self) -> u8 {
        (self.0 >> 8) as u8 % 64
    }
}

/// How the starfield effect makes missile 0 look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Star {
    #[default]
    Normal,
    Wide,
    Invisible,
}

/// The TIA's logical state. Times are colour clocks since the start of the frame's line 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Registers {
    /// How far the picture has advanced.
    beam: i32,
    last_hmove: i32,
    /// Two bits for each of the eight collision registers.
    collisions: u16,
    /// COLUP0, COLUP1, COLUPF and COLUBK.
    colours: [u8; 4],
    colour_loss: bool,
    blank: bool,
    nusiz: [u8; 2],
    ctrlpf: u8,
    /// The playfield's reflection in force, which can lag behind `ctrlpf`.
    mirrored: bool,
    /// A word each, since a load that spans a fresh store of one byte would have to wait for it.
    playfield: [u32; 3],
    /// Each player's new graphics, then the old ones that vertical delay shows.
    graphics: [[u8; 2]; 2],
    ball_enabled: [bool; 2],
    missile_enabled: [bool; 2],
    missile_locked: [bool; 2],
    player_delayed: [bool; 2],
    ball_delayed: bool,
    reflected: [bool; 2],
    first_copy_hidden: [bool; 2],
    positions: [u8; 5],
    /// The high nibbles of the motion registers.
    motions: [u8; 5],
    /// Whether the HMOVE bar is armed for the line being drawn, and for the next.
    bar: [bool; 2],
    /// The next step of the starfield effect, while it runs.
    starfield: Option<u8>,
    star: Star,
}

impl Registers {
    pub fn is_valid(&self) -> bool {
        self.positions.iter().all(|&position| usize::from(position) < SCREEN_WIDTH)
            && [self.beam, self.last_hmove].iter().all(|time| time.unsigned_abs() < 1 << 20)
    }
}

pub(crate) struct Tia {
    /// Each object as it would be drawn from now on.
    current: [Row; 6],
    /// Each object on this line: as it was, left of the beam, and as it is, from there on.
    line: [Row; 6],
    /// The pixels that each movable object covers when it is switched on.
    extents: [Row; 5],
    /// Each player's row of `Shapes::patterns`, and the rotation that puts a pattern in place.
    looks: [(usize, u32); 2],
    state: Registers,
    /// The time of this line's first pixel, and of its end. Below the window both lie in the far future.
    first_pixel: i32,
    line_end: i32,
    row: usize,
    /// The pixels of this line before this one have been painted and tested for collisions.
    resolved: usize,
    /// Whether something waits for the end of the line.
    line_end_work: bool,
    display: Display,
    shapes: &'static Shapes,
    level: Level,
}

impl Tia {
    pub fn new(display: Display, level: Level, state: Registers) -> Self {
        let mut tia = Self {
            current: Default::default(),
            line: Default::default(),
            extents: Default::default(),
            looks: Default::default(),
            state,
            first_pixel: 0,
            line_end: 0,
            row: 0,
            resolved: 0,
            line_end_work: true,
            display,
            shapes: &SHAPES,
            level,
        };
        tia.seek(state.beam);
        dispatch!(tia.level, simd => tia.rebuild_objects(simd));
        tia
    }

    /// Another TIA with the same screen.
    pub fn with(&self, state: Registers) -> Self {
        Self::new(self.display, self.level, state)
    }

    pub fn registers(&self) -> Registers {
        self.state
    }

    /// Puts the beam somewhere without drawing.
    fn seek(&mut self, beam: i32) {
        let top = i32::from(self.display.first_line) * LINE_CLOCKS;
        self.state.beam = beam.max(top);
        self.enter_row(((self.state.beam - top - 1).max(0) / LINE_CLOCKS) as usize);
        self.resolved = self.x();
        self.line = self.current;
    }

    #[inline(always)]
    fn enter_row(&mut self, row: usize) {
        self.row = row;
        let next_line = i32::from(self.display.first_line) + row as i32 + 1;
        self.line_end = if row < self.display.rows.into() { next_line * LINE_CLOCKS } else { i32::MAX };
        self.first_pixel = self.line_end - SCREEN_WIDTH as i32;
    }

    /// The pixel under the beam; 0 in horizontal blanking and outside the window.
    #[inline(always)]
    fn x(&self) -> usize {
        usize::from((self.state.beam - self.first_pixel).max(0) as u8)
    }

    /// Goes back to the top, after a frame of so many lines.
    pub fn begin_frame(&mut self, lines: u32, colour_loss: bool) {
        let state = &mut self.state;
        // Only distances of less than a line matter, so a distant HMOVE need not recede for ever.
        state.last_hmove = (state.last_hmove - lines as i32 * LINE_CLOCKS).max(-LINE_CLOCKS);
        state.colour_loss = colour_loss;
        state.colours = state.colours.map(|colour| colour & 0xfe | u8::from(colour_loss));
        self.seek(0);
    }

    /// Applies `writes`, then advances to the cycle `until`. Paints into `pixels` if there are any.
    pub fn run(&mut self, writes: &[Write], until: u32, pixels: Option<&mut [u8]>) {
        match pixels {
            Some(pixels) => {
                dispatch!(self.level, simd => self.run_on::<_, true>(simd, writes, until, pixels))
            }
            None => dispatch!(self.level, simd => self.run_on::<_, false>(simd, writes, until, &mut [])),
        }
    }

    #[inline(always)]
    fn run_on<S: Simd, const PAINT: bool>(
        &mut self,
        simd: S,
        writes: &[Write],
        until: u32,
        pixels: &mut [u8],
    ) {
        for &write in writes {
            self.apply::<S, PAINT>(simd, write, pixels);
        }
        let until = writes.last().map_or(0, |write| write.clock()).max(3 * until as i32);
        self.finish_lines::<S, PAINT>(simd, until, pixels);
        let x = self.reach::<S, PAINT>(simd, until, pixels);
        self.resolve::<S, PAINT>(simd, x, pixels);
    }

    /// Bits 6 and 7 of a collision register.
    pub fn collisions(&self, register: usize) -> u8 {
        ((self.state.collisions >> (2 * register)) as u8) << 6
    }

    /// Call after the frame's last `run`. Returns how many pixels of the buffer the frame has covered.
    pub fn finish_frame(&mut self, pixels: Option<&mut [u8]>) -> usize {
        if self.row >= self.display.rows.into() {
            return self.display.pixels();
        }
        let drawn = self.row * SCREEN_WIDTH + self.x();
        let to_bar_end = self.first_pixel + BAR_WIDTH as i32 - self.state.beam;
        let [bar, next_bar] = self.state.bar;
        self.state.bar = [next_bar || bar && to_bar_end > 0, false];
        // ALE blanks one pixel for each clock up to the bar's end, even for the clocks that have no pixel.
        let line_has_begun = self.state.beam > self.line_end - LINE_CLOCKS;
        let blanked = if bar && line_has_begun { to_bar_end.max(0) as usize } else { 0 };
        if let Some(pixels) = pixels {
            pixels[drawn..drawn + blanked].fill(0);
        }
        drawn + blanked
    }
}
