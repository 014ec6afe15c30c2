//! Objects as rows of bits, one bit a pixel, and the tables that give them.

use std::sync::LazyLock;

use fearless_simd::{Simd, prelude::*, u32x8};

use crate::SCREEN_WIDTH;

/// Pixel `x` is bit `x % 32` of word `x / 32`. The last three words are padding, and stay 0.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct Row(pub [u32; 8]);

impl Row {
    /// Sets runs of `(start, length)` pixels, which wrap around within the line.
    fn of_runs(runs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut row = Self::default();
        for x in runs.into_iter().flat_map(|(start, length)| start..start + length).map(|x| x % SCREEN_WIDTH)
        {
            row.0[x / 32] |= 1 << (x % 32);
        }
        row
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> u32x8<S> {
        u32x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, bits: u32x8<S>) {
        bits.store_array(&mut self.0);
    }
}

/// The offsets of a player's or a missile's copies.
pub(super) fn copies(nusiz: u8) -> &'static [usize] {
    [&[0][..], &[0, 16], &[0, 32], &[0, 16, 32], &[0, 64], &[0], &[0, 32, 64], &[0]][usize::from(nusiz % 8)]
}

/// A player is 8 pixels wide, shifted left by this.
pub(super) fn stretch(nusiz: u8) -> usize {
    [0, 0, 0, 0, 0, 1, 0, 2][usize::from(nusiz % 8)]
}

/// Where a player's first copy starts: wide players come one pixel late.
pub(super) fn player_start(nusiz: u8, position: usize) -> usize {
    position + stretch(nusiz).min(1)
}

type ByPosition = [Row; SCREEN_WIDTH];

pub(super) struct Shapes {
    /// `before[x]` has the pixels left of `x`.
    pub before: [Row; 256],
    /// The pixels that a player's copies may cover, by NUSIZ and by whether the first copy is hidden.
    pub players: Box<[[ByPosition; 2]; 8]>,
    /// A missile's pixels, by NUSIZ and size. The ball is a missile with one copy.
    pub missiles: Box<[[ByPosition; 4]; 8]>,
    /// A player's graphics as pixels, repeated to fill a word, by `2 * stretch + reflected`. Copies lie a multiple of
    /// 16 apart and a line is five words long, so one rotated word serves for every copy.
    pub patterns: [[u32; 256]; 8],
    /// By whether the right half is reflected, by register and by its value.
    pub playfield: Box<[[[Row; 256]; 3]; 2]>,
}

pub(super) static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes {
    before: table(|x| Row::of_runs([(0, x.min(SCREEN_WIDTH))])),
    players: boxed(|nusiz| table(|hidden| table(|position| player(nusiz as u8, hidden, position)))),
    missiles: boxed(|nusiz| table(|size| table(|position| missile(nusiz as u8, size, position)))),
    patterns: table(|look| table(|graphics| pattern(look / 2, look % 2 == 1, graphics as u8))),
    playfield: boxed(|reflected| table(|register| table(|value| playfield(reflected == 1, register, value)))),
});

use std::array::from_fn as table;

/// Like `table`, without ever holding the whole on the stack.
fn boxed<T, const N: usize>(entry: impl FnMut(usize) -> T) -> Box<[T; N]> {
    (0..N).map(entry).collect::<Box<[T]>>().try_into().unwrap_or_else(|_| unreachable!("there are N entries"))
}

fn player(nusiz: u8, hidden_copies: usize, position: usize) -> Row {
    let start = player_start(nusiz, position);
    Row::of_runs(copies(nusiz)[hidden_copies..].iter().map(|offset| (start + offset, 8 << stretch(nusiz))))
}

fn missile(nusiz: u8, size: usize, position: usize) -> Row {
    Row::of_runs(copies(nusiz).iter().map(|offset| (position + offset, 1 << size)))
}

fn pattern(stretch: usize, reflected: bool, graphics: u8) -> u32 {
    let leftmost_lowest = if reflected { graphics } else { graphics.reverse_bits() };
    (0..32).fold(0, |word, x| word | u32::from(leftmost_lowest >> ((x >> stretch) % 8) & 1) << x)
}

fn playfield(reflected: bool, register: usize, value: usize) -> Row {
    let cells = (0..8).filter(|bit| value >> bit & 1 == 1).filter_map(|bit: usize| match register {
        0 => bit.checked_sub(4),
        1 => Some(11 - bit),
        _ => Some(12 + bit),
    });
    Row::of_runs(
        cells
            .flat_map(|cell| [cell, if reflected { 39 - cell } else { 20 + cell }])
            .map(|cell| (4 * cell, 4)),
    )
}
