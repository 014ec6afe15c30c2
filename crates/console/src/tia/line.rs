//! Turning a line's six rows of bits into collisions and pixels.

use fearless_simd::{Simd, mask8x32, prelude::*, u8x32, u32x8};

use super::shapes::Row;
use super::{BALL, BAR_WIDTH, M0, M1, P0, P1, PLAYFIELD, Star, Tia};
use crate::SCREEN_WIDTH;

pub(super) const SCORE: u8 = 0x02;
pub(super) const PRIORITY: u8 = 0x04;

/// The pairs that each collision register reports, bit 6 first. CXBLPF has nothing in bit 6.
const COLLISIONS: [[Option<(usize, usize)>; 2]; 8] = [
    [Some((M0, P0)), Some((M0, P1))],
    [Some((M1, P1)), Some((M1, P0))],
    [Some((P0, BALL)), Some((P0, PLAYFIELD))],
    [Some((P1, BALL)), Some((P1, PLAYFIELD))],
    [Some((M0, BALL)), Some((M0, PLAYFIELD))],
    [Some((M1, BALL)), Some((M1, PLAYFIELD))],
    [None, Some((BALL, PLAYFIELD))],
    [Some((M0, M1)), Some((P0, P1))],
];

#[inline(always)]
fn any<S: Simd>(simd: S, bits: u32x8<S>) -> bool {
    bits.simd_eq(u32x8::splat(simd, 0)).any_false()
}

impl Tia {
    /// Moves the beam forward to `clock`, which is seldom past this line. Returns the pixel that it is on.
    #[inline(always)]
    pub(super) fn reach<S: Simd, const PAINT: bool>(
        &mut self,
        simd: S,
        clock: i32,
        pixels: &mut [u8],
    ) -> usize {
        // With both bits set, the playfield's colour depends on which objects are on, so any write may change it.
        if clock > self.line_end || PAINT && self.state.ctrlpf & (SCORE | PRIORITY) == SCORE | PRIORITY {
            self.resolve_until::<S, PAINT>(simd, clock, pixels);
        }
        self.state.beam = self.state.beam.max(clock);
        self.x()
    }

    /// Moves the beam forward to `clock`, and resolves all that it has passed.
    #[cold]
    #[inline(never)]
    pub(super) fn resolve_until<S: Simd, const PAINT: bool>(
        &mut self,
        simd: S,
        clock: i32,
        pixels: &mut [u8],
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                self.finish_lines::<S, PAINT>(simd, clock, pixels);
                self.state.beam = self.state.beam.max(clock);
                self.resolve::<S, PAINT>(simd, self.x(), pixels);
            },
        );
    }

    /// Finishes the lines that end before `clock`.
    #[inline(always)]
    pub(super) fn finish_lines<S: Simd, const PAINT: bool>(
        &mut self,
        simd: S,
        clock: i32,
        pixels: &mut [u8],
    ) {
        // A write on the very boundary still belongs to the old line, whose end can undo it.
        while clock > self.line_end {
            self.resolve::<S, PAINT>(simd, SCREEN_WIDTH, pixels);
            self.state.bar = [self.state.bar[1], false];
            // Drawing stops on the last row's boundary, so that row never ends.
            if self.line_end_work && self.row + 1 < self.display.rows.into() {
                self.apply_line_end_effects(simd);
            }
            // Row by row, as they were stored: a wider load would wait for the stores to finish.
            for (line, current) in self.line.iter_mut().zip(&self.current) {
                line.store(current.load(simd));
            }
            self.resolved = 0;
            self.enter_row(self.row + 1);
        }
    }

    #[inline(always)]
    fn apply_line_end_effects<S: Simd>(&mut self, simd: S) {
        let state = &mut self.state;
        state.first_copy_hidden = [false; 2];
        state.mirrored = state.ctrlpf & 1 != 0;
        if let Some(step) = &mut state.starfield {
            let steps = [(33, Star::Wide), (0, Star::Invisible), (17, Star::Normal), (18, Star::Normal)];
            let (distance, look) = steps[usize::from(*step % 4)];
            *step = (*step % 4 + 1) % 4;
            state.star = look;
            self.shift(M0, -distance);
        }
        self.line_end_work = self.state.starfield.is_some();
        self.rebuild_objects(simd);
    }

    /// Tests the line for collisions up to the pixel before `end`, and paints it.
    #[inline(always)]
    pub(super) fn resolve<S: Simd, const PAINT: bool>(&mut self, simd: S, end: usize, pixels: &mut [u8]) {
        let start = self.resolved;
        if end <= start {
            return;
        }
        self.resolved = end;
        let span = self.shapes.before[end % 256].load(simd) & !self.shapes.before[start % 256].load(simd);
        if !self.state.blank {
            self.collide(simd, span);
        }
        if PAINT {
            let row = &mut pixels.as_chunks_mut::<SCREEN_WIDTH>().0[self.row];
            if self.state.blank {
                row[start..end].fill(0);
            } else if end - start == SCREEN_WIDTH {
                self.paint(simd, None, row);
            } else {
                self.paint(simd, Some(span), row);
            }
            // Blanking the whole bar each time is harmless: it is armed before the line's first pixel.
            if self.state.bar[0] {
                row[..BAR_WIDTH].fill(0);
            }
        }
    }

    #[inline(always)]
    fn collide<S: Simd>(&mut self, simd: S, span: u32x8<S>) {
        let (mut covered, mut overlap) = (self.line[0].load(simd), u32x8::splat(simd, 0));
        for object in &self.line[1..] {
            overlap |= covered & object.load(simd);
            covered |= object.load(simd);
        }
        if !any(simd, overlap & span) {
            return;
        }
        seq_macro::seq!(BIT in 0..16 {
            if let Some((first, second)) = COLLISIONS.as_flattened()[BIT] {
                let shared = self.line[first].load(simd) & self.line[second].load(simd) & span;
                self.state.collisions |= u16::from(any(simd, shared)).rotate_left(BIT);
            }
        });
    }

    /// Paints the pixels in `span`, or all of them.
    #[inline(always)]
    fn paint<S: Simd>(&self, simd: S, span: Option<u32x8<S>>, row: &mut [u8; SCREEN_WIDTH]) {
        let layers = self.layers(simd);
        let mut inside = Row::default();
        if let Some(span) = span {
            inside.store(span);
        }
        for (word, pixels) in row.as_chunks_mut::<32>().0.iter_mut().enumerate() {
            let mut painted = u8x32::splat(simd, self.state.colours[3]);
            for layer in [2, 1, 0] {
                let colour = u8x32::splat(simd, self.state.colours[layer]);
                painted = mask8x32::from_bitmask(simd, layers[layer].0[word].into()).select(colour, painted);
            }
            if span.is_some() {
                let old = u8x32::load_array_ref(simd, pixels);
                painted = mask8x32::from_bitmask(simd, inside.0[word].into()).select(painted, old);
            }
            painted.store_array(pixels);
        }
    }

    /// The pixels in player 0's, player 1's and the playfield's colour. An earlier layer covers a later one.
    #[inline(always)]
    fn layers<S: Simd>(&self, simd: S) -> [Row; 3] {
        let mut first = self.line[P0].load(simd) | self.line[M0].load(simd);
        let mut second = self.line[P1].load(simd) | self.line[M1].load(simd);
        let (ball, playfield) = (self.line[BALL].load(simd), self.line[PLAYFIELD].load(simd));
        let mode = self.state.ctrlpf & (SCORE | PRIORITY);
        // With both bits set, ALE uses the score colours only while nothing else is switched on.
        if mode == SCORE || mode == SCORE | PRIORITY && !self.any_object_is_on() {
            let left = self.shapes.before[SCREEN_WIDTH / 2].load(simd);
            first |= playfield & left;
            second |= playfield & !left;
        } else if mode & PRIORITY != 0 {
            first &= !(ball | playfield);
            second &= !(ball | playfield);
        }
        let mut layers = [Row::default(); 3];
        layers[0].store(first);
        layers[1].store(second);
        layers[2].store(ball | playfield);
        layers
    }
}
