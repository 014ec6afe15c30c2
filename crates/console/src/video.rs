//! The two picture buffers, drawn only when someone looks.
//!
//! The CPU does not drive the TIA: it logs its writes, and the TIA works through the log when a collision is read
//! and when the frame ends. A frame that nobody is expected to see is not painted. Its log is kept instead, so it can
//! still be painted if an episode ends on it or a later, shorter frame lets it show through.

use std::borrow::Cow;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use crate::tia::{Registers, Tia, Write};
use crate::{Display, LINE_CYCLES, SCREEN_WIDTH};

/// More writes than a frame can hold: the closest come three in seven cycles, and an overrun ends the frame.
pub(crate) const LOG_CAPACITY: usize = 16384;
/// A line below every window and past every overrun.
const FAR_LINE: u32 = 512;

/// All that is needed to paint a frame later.
#[derive(Clone, Default)]
struct Recording {
    start: Registers,
    writes: Vec<Write>,
    end: u32,
    /// How many pixels of the buffer it covers; 0 when there is nothing to paint.
    coverage: usize,
}

impl Recording {
    fn paint(&self, like: &Tia, pixels: &mut [u8]) {
        if self.coverage > 0 {
            let mut tia = like.with(self.start);
            tia.run(&self.writes, self.end, Some(pixels));
            tia.finish_frame(Some(pixels));
        }
    }
}

struct Picture {
    pixels: Vec<u8>,
    /// The frame that belongs on top of `pixels`.
    owed: Recording,
}

impl Picture {
    fn settle(&mut self, like: &Tia) {
        self.owed.paint(like, &mut self.pixels);
        self.owed.coverage = 0;
    }

    fn settled(&self, like: &Tia) -> Cow<'_, [u8]> {
        let mut pixels = Cow::from(&self.pixels);
        if self.owed.coverage > 0 {
            self.owed.paint(like, pixels.to_mut());
        }
        pixels
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct VideoState {
    registers: Registers,
    pictures: [serde_bytes::ByteBuf; 2],
}

pub(crate) struct Video {
    pub display: Display,
    tia: Tia,
    /// The picture in progress or last finished, then the one before.
    pictures: [Picture; 2],
    /// The picture as it was before this frame, if this frame goes on with it.
    before_resuming: Option<Vec<u8>>,
    painting: bool,
    at_frame_start: Registers,
    /// The time of the last access to the TIA that is not in the log. The picture advances that far.
    pub touched: u32,
    /// How many writes the TIA has worked through.
    applied: usize,
    pub logged: usize,
    pub writes: [Write; LOG_CAPACITY],
}

impl Video {
    pub fn new(display: Display, level: Level) -> Self {
        let blank = || Picture { pixels: vec![0; display.pixels()], owed: Recording::default() };
        Self {
            display,
            tia: Tia::new(display, level, Registers::default()),
            pictures: [blank(), blank()],
            before_resuming: None,
            painting: false,
            at_frame_start: Registers::default(),
            touched: 0,
            applied: 0,
            logged: 0,
            writes: [Write::default(); LOG_CAPACITY],
        }
    }

    pub fn reset(&mut self) {
        self.tia = self.tia.with(Registers::default());
        for picture in &mut self.pictures {
            picture.pixels.fill(0);
            picture.owed.coverage = 0;
        }
    }

    /// Shortens a time so that it fits the log. Far below the window only the place in the line matters.
    pub fn fold(cycle: u32) -> u32 {
        cycle.min(FAR_LINE * LINE_CYCLES + cycle % LINE_CYCLES)
    }

    #[inline(always)]
    pub fn log(&mut self, register: u8, value: u8, cycle: u32) {
        self.writes[self.logged % LOG_CAPACITY] = Write::new(register, value, cycle);
        self.logged += 1;
    }

    /// Starts a new picture, after a frame of so many lines.
    pub fn begin_frame(&mut self, lines: u32, paint: bool) {
        self.pictures.swap(0, 1);
        self.before_resuming = None;
        self.tia.begin_frame(lines.min(FAR_LINE), self.display.standard.loses_colour(lines));
        self.begin(paint);
    }

    /// Goes on with an unfinished picture.
    pub fn resume_frame(&mut self) {
        self.before_resuming = Some(self.screen().into_owned());
        self.begin(true);
    }

    fn begin(&mut self, paint: bool) {
        (self.painting, self.at_frame_start) = (paint, self.tia.registers());
        (self.touched, self.applied, self.logged) = (0, 0, 0);
    }

    fn catch_up(&mut self) {
        let pixels = self.painting.then_some(&mut self.pictures[0].pixels[..]);
        self.tia.run(&self.writes[self.applied..self.logged], Self::fold(self.touched), pixels);
        self.applied = self.logged;
    }

    /// Bits 6 and 7 of a collision register.
    pub fn collisions(&mut self, register: usize) -> u8 {
        self.catch_up();
        self.tia.collisions(register)
    }

    pub fn end_frame(&mut self) {
        self.catch_up();
        let picture = &mut self.pictures[0];
        let coverage = self.tia.finish_frame(self.painting.then_some(&mut picture.pixels));
        let older_frame_shows = picture.owed.coverage > coverage;
        if older_frame_shows {
            picture.settle(&self.tia);
        }
        let owed = &mut picture.owed;
        owed.coverage = 0;
        if older_frame_shows || !self.painting {
            (owed.start, owed.end, owed.coverage) = (self.at_frame_start, Self::fold(self.touched), coverage);
            owed.writes.clear();
            owed.writes.extend_from_slice(&self.writes[..self.logged]);
        }
    }

    /// Greys the picture from `line` down, as ALE does to show that a frame is unfinished.
    pub fn dim_from(&mut self, line: u32) {
        let picture = &mut self.pictures[0];
        picture.settle(&self.tia);
        let row = (line as usize).saturating_sub(self.display.first_line.into());
        picture.pixels.iter_mut().skip(row * SCREEN_WIDTH).for_each(|pixel| *pixel = (*pixel & 15) >> 1);
    }

    pub fn screen(&self) -> Cow<'_, [u8]> {
        self.pictures[0].settled(&self.tia)
    }

    pub fn previous_screen(&self) -> Cow<'_, [u8]> {
        self.before_resuming.as_ref().map_or_else(|| self.pictures[1].settled(&self.tia), Cow::from)
    }

    pub fn save(&self) -> VideoState {
        let pictures = self.pictures.each_ref().map(|picture| picture.settled(&self.tia).into_owned().into());
        VideoState { registers: self.tia.registers(), pictures }
    }

    pub fn accepts(&self, state: &VideoState) -> bool {
        let size = self.display.pixels();
        state.registers.is_valid() && state.pictures.iter().all(|picture| picture.len() == size)
    }

    pub fn restore(&mut self, state: &VideoState) {
        self.tia = self.tia.with(state.registers);
        for (picture, saved) in self.pictures.iter_mut().zip(&state.pictures) {
            picture.pixels.copy_from_slice(saved);
            picture.owed.coverage = 0;
        }
    }
}
