//! From two screens of palette indices to one small gray picture, redoing only what has changed.

use std::sync::{Arc, LazyLock};

use envyard_console::{Display, SCREEN_WIDTH, Standard};
use envyard_core::Result;
use envyard_core::image::{self, AreaResize};
use envyard_core::snapshot::{Reader, Writer};

const BLOCK: usize = AreaResize::BLOCK;

/// The gray for each pair of palette indices, the first in the high byte.
pub(super) type Grays = [u8; 1 << 16];

/// The grays for a screen of this height. `in_colour` takes the brighter of each channel before turning gray.
pub(super) fn grays(rows: usize, in_colour: bool) -> &'static Grays {
    fn table(standard: Standard, in_colour: bool) -> Box<Grays> {
        let (rgb, gray) = (standard.rgb(), standard.gray());
        Box::new(std::array::from_fn(|pair| match (pair >> 8, pair & 255) {
            (a, b) if in_colour => {
                image::gray(std::array::from_fn(|channel| rgb[a][channel].max(rgb[b][channel])))
            }
            (a, b) => gray[a].max(gray[b]),
        }))
    }
    static TABLES: [[LazyLock<Box<Grays>>; 2]; 2] = [
        [LazyLock::new(|| table(Standard::Ntsc, false)), LazyLock::new(|| table(Standard::Ntsc, true))],
        [LazyLock::new(|| table(Standard::Pal, false)), LazyLock::new(|| table(Standard::Pal, true))],
    ];
    // In ALE the PAL games, and only they, have the tallest screen.
    &TABLES[usize::from(rows == usize::from(Display::PAL.rows))][usize::from(in_colour)]
}

/// One env's pictures.
pub(super) struct Pooler {
    grays: &'static Grays,
    resize: Arc<AreaResize>,
    /// The screens that were last pooled.
    screens: [Vec<u8>; 2],
    /// The full-size gray picture.
    pooled: Vec<u8>,
    /// Whether `pooled` was made from `screens`, so that equal screens need no work.
    is_in_step: bool,
    changed: Vec<u64>,
    pub observation: Vec<u8>,
}

impl Pooler {
    pub fn new(rows: usize, grays: &'static Grays, resize: Arc<AreaResize>, size: [usize; 2]) -> Self {
        let blank = || vec![0; rows * SCREEN_WIDTH];
        let (changed, observation) = (vec![0; rows], vec![0; size[0] * size[1]]);
        Self {
            grays,
            resize,
            screens: [blank(), blank()],
            pooled: blank(),
            is_in_step: false,
            changed,
            observation,
        }
    }

    /// Shows the brighter of two screens at each pixel.
    pub fn pool(&mut self, first: &[u8], second: &[u8]) {
        let [old_first, old_second] = &mut self.screens;
        let old = rows_mut(old_first).zip(rows_mut(old_second)).zip(rows_mut(&mut self.pooled));
        let new = rows(first).zip(rows(second));
        for ((((old_first, old_second), pooled), (first, second)), changed) in
            old.zip(new).zip(&mut self.changed)
        {
            *changed = 0;
            for block in 0..SCREEN_WIDTH / BLOCK {
                let (first, second) = (&first[block], &second[block]);
                if self.is_in_step & (*first == old_first[block]) & (*second == old_second[block]) {
                    continue;
                }
                (old_first[block], old_second[block]) = (*first, *second);
                pooled[block] =
                    std::array::from_fn(|x| self.grays[usize::from(first[x]) << 8 | usize::from(second[x])]);
                *changed |= AreaResize::block_of(block * BLOCK);
            }
        }
        self.is_in_step = true;
        self.resize.update(&self.pooled, &self.changed, &mut self.observation);
    }

    /// Pools the same screens again, or the second of them with a new first one.
    pub fn pool_again(&mut self, first: Option<&[u8]>) {
        let [old_first, second] = self.screens.clone();
        self.pool(first.unwrap_or(&old_first), &second);
    }

    /// Shows one screen, alone or pooled with the picture so far. The screens that were last pooled are kept.
    pub fn show(&mut self, screen: &[u8], over_the_last: bool) {
        for (pooled, &index) in self.pooled.iter_mut().zip(screen) {
            *pooled = self.grays[usize::from(index) * 0x101].max(if over_the_last { *pooled } else { 0 });
        }
        self.start_over();
    }

    fn start_over(&mut self) {
        self.is_in_step = false;
        self.changed.fill(u64::MAX);
        self.resize.update(&self.pooled, &self.changed, &mut self.observation);
    }

    pub fn save(&self, state: &mut Writer) -> Result<()> {
        self.screens.iter().chain([&self.pooled]).try_for_each(|picture| state.put_bytes(picture))
    }

    pub fn load(&mut self, state: &mut Reader) -> Result<()> {
        self.is_in_step = false;
        self.screens.iter_mut().chain([&mut self.pooled]).try_for_each(|picture| state.take_into(picture))?;
        self.start_over();
        Ok(())
    }
}

fn rows(picture: &[u8]) -> impl Iterator<Item = &[[u8; BLOCK]; SCREEN_WIDTH / BLOCK]> {
    picture.as_chunks().0.as_chunks().0.iter()
}

fn rows_mut(picture: &mut [u8]) -> impl Iterator<Item = &mut [[u8; BLOCK]; SCREEN_WIDTH / BLOCK]> {
    picture.as_chunks_mut().0.as_chunks_mut().0.iter_mut()
}
