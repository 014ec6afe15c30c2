//! Shrinks pictures by averaging over areas.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch, f32x16, i32x16, prelude::*, u8x16, u8x64};

use crate::{Result, bail};

/// Output pixels are made this many at a time.
const LANES: usize = 16;
/// Each four of them take their source pixels from one load of this many bytes.
const WINDOW: usize = 16;

/// The source pixels that one output pixel covers along one axis, and how much each counts.
#[derive(Clone, Debug)]
struct Taps {
    first: usize,
    weights: Vec<f32>,
}

impl Taps {
    fn sources(&self) -> Range<usize> {
        self.first..self.first + self.weights.len()
    }

    /// The arithmetic and its precisions are OpenCV's, since ties would otherwise round differently.
    fn covering(output: usize, from: usize, to: usize) -> Self {
        let scale = 1.0 / (to as f64 / from as f64);
        let start = output as f64 * scale;
        let (end, width) = (start + scale, scale.min(from as f64 - start));
        let last = (end.floor() as usize).min(from - 1);
        let whole = (start.ceil() as usize).min(last)..last;
        let before = Some(whole.start as f64 - start).filter(|&share| share > 1e-3);
        let after =
            Some(end - last as f64).filter(|&share| share > 1e-3).map(|share| share.min(1.0).min(width));
        let first = whole.start - usize::from(before.is_some());
        let shares = before.into_iter().chain(whole.map(|_| 1.0)).chain(after);
        Self { first, weights: shares.map(|share| (share / width) as f32).collect() }
    }

    fn whole(output: usize, from: usize, to: usize) -> Self {
        Self { first: output * (from / to), weights: vec![1.0; from / to] }
    }
}

/// The horizontal taps of `LANES` neighbouring outputs, laid out for byte shuffles.
#[derive(Clone, Debug)]
struct Shuffles {
    windows: [usize; LANES / 4],
    /// For each tap: where in its window each lane's pixel is, in the lane's first byte, and its weight.
    taps: Vec<([u8; 4 * LANES], [f32; LANES])>,
}

impl Shuffles {
    /// `None` if the outputs are too far apart.
    fn new(columns: &[Taps], width: usize) -> Option<Self> {
        let last_window = width.checked_sub(WINDOW)?;
        let windows =
            std::array::from_fn(|quad| columns.get(4 * quad).map_or(0, |taps| taps.first.min(last_window)));
        let most_taps = columns.iter().map(|taps| taps.weights.len()).max()?;
        let mut taps = vec![([0; 4 * LANES], [0.0; LANES]); most_taps];
        for (lane, column) in columns.iter().enumerate() {
            for ((source, &weight), (places, weights)) in column.sources().zip(&column.weights).zip(&mut taps)
            {
                let place = Some(source - windows[lane / 4]).filter(|&place| place < WINDOW)?;
                places[4 * lane..][..4].fill(place as u8);
                weights[lane] = weight;
            }
        }
        Some(Self { windows, taps })
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, row: &[u8]) -> f32x16<S> {
        let [a, b, c, d] = self.windows;
        let left = u8x16::from_slice(simd, &row[a..a + WINDOW])
            .combine(u8x16::from_slice(simd, &row[b..b + WINDOW]));
        let right = u8x16::from_slice(simd, &row[c..c + WINDOW])
            .combine(u8x16::from_slice(simd, &row[d..d + WINDOW]));
        let (bytes, mut sum) = (left.combine(right), f32x16::splat(simd, 0.0));
        for (places, weights) in &self.taps {
            let pixels: i32x16<S> =
                bytes.swizzle_dyn_within_blocks(u8x64::load_array_ref(simd, places)).bitcast();
            sum += (pixels & 0xff).to_float::<f32x16<S>>() * f32x16::load_array_ref(simd, weights);
        }
        sum
    }
}

#[derive(Clone, Debug)]
struct Strip {
    outputs: Range<usize>,
    /// The blocks of a source row that it reads, as in `AreaResize::update`.
    blocks: u64,
    shuffles: Option<Shuffles>,
}

/// Shrinks one-channel pictures of one size as `cv2.resize(..., interpolation=cv2.INTER_AREA)` does.
#[derive(Clone, Debug)]
pub struct AreaResize {
    from: [usize; 2],
    rows: Vec<Taps>,
    columns: Vec<Taps>,
    strips: Vec<Strip>,
    /// What a weighted sum is multiplied by, and what is then added, before it is rounded to even.
    finish: (f32, f32),
    level: Level,
}

impl AreaResize {
    /// Changes to a picture are tracked in blocks of this many pixels of a row.
    pub const BLOCK: usize = 32;

    /// Sizes are `[height, width]`. Neither may grow: OpenCV then changes to another method.
    pub fn new(from: [usize; 2], to: [usize; 2]) -> Result<Self> {
        if (0..2).any(|axis| !(1..=from[axis]).contains(&to[axis])) {
            bail!(InvalidArgument, "a picture of height and width {from:?} cannot be shrunk to {to:?}");
        }
        // Where both ratios are whole OpenCV sums integers, and for 2 by 2 it rounds halves up.
        let ratios = [0, 1].map(|axis| from[axis] / to[axis]);
        let is_whole = (0..2).all(|axis| from[axis].is_multiple_of(to[axis]));
        let (taps, finish): (fn(_, _, _) -> _, _) = match is_whole {
            true => (
                Taps::whole,
                (1.0 / (ratios[0] * ratios[1]) as f32, if ratios == [2, 2] { 0.125 } else { 0.0 }),
            ),
            false => (Taps::covering, (1.0, 0.0)),
        };
        let [rows, columns] =
            [0, 1].map(|axis| Vec::from_iter((0..to[axis]).map(|at| taps(at, from[axis], to[axis]))));
        let strips = columns.chunks(LANES).enumerate().map(|(index, taps)| Strip {
            outputs: index * LANES..index * LANES + taps.len(),
            blocks: taps.iter().flat_map(Taps::sources).fold(0, |blocks, x| blocks | Self::block_of(x)),
            shuffles: Shuffles::new(taps, from[1]),
        });
        Ok(Self { from, strips: strips.collect(), rows, columns, finish, level: crate::simd_level() })
    }

    /// For one channel of several. OpenCV rounds halves up only in pictures of 1, 3 or 4.
    pub(super) fn for_channels(mut self, channels: usize) -> Self {
        self.finish.1 *= f32::from(matches!(channels, 1 | 3 | 4));
        self
    }

    /// The bit that stands for the block with the pixel `x`.
    #[inline(always)]
    pub fn block_of(x: usize) -> u64 {
        1 << (x / Self::BLOCK % 64)
    }

    /// Writes all of `output`.
    pub fn resize(&self, source: &[u8], output: &mut [u8]) {
        self.update(source, &vec![u64::MAX; self.from[0]], output);
    }

    /// Brings `output` up to date after `source` has changed. `changed` has a set of blocks for each source row.
    pub fn update(&self, source: &[u8], changed: &[u64], output: &mut [u8]) {
        assert_eq!(
            [source.len(), output.len()],
            [self.from[0] * self.from[1], self.rows.len() * self.columns.len()]
        );
        dispatch!(self.level, simd => self.update_with(simd, source, changed, output));
    }

    #[inline(always)]
    fn update_with<S: Simd>(&self, simd: S, source: &[u8], changed: &[u64], output: &mut [u8]) {
        let width = self.from[1];
        for (taps, output) in self.rows.iter().zip(output.chunks_exact_mut(self.columns.len())) {
            let changed = changed[taps.sources()].iter().fold(0, |all, blocks| all | blocks);
            if changed == 0 {
                continue;
            }
            for strip in &self.strips {
                if strip.blocks & changed == 0 {
                    continue;
                }
                let mut sum = f32x16::splat(simd, 0.0);
                for (row, &weight) in taps.sources().zip(&taps.weights) {
                    let row = &source[row * width..][..width];
                    sum += weight
                        * match &strip.shuffles {
                            Some(shuffles) => shuffles.apply(simd, row),
                            None => f32x16::load_array(simd, self.sum_one_by_one(strip, row)),
                        };
                }
                let rounded: i32x16<S> = (sum * self.finish.0 + self.finish.1).round_ties_even().to_int();
                let bytes = rounded.to_array().map(|value| value as u8);
                match output[strip.outputs.start..].first_chunk_mut() {
                    Some(whole_strip) => *whole_strip = bytes,
                    None => output[strip.outputs.clone()].copy_from_slice(&bytes[..strip.outputs.len()]),
                }
            }
        }
    }

    fn sum_one_by_one(&self, strip: &Strip, row: &[u8]) -> [f32; LANES] {
        let mut sums = [0.0; LANES];
        for (sum, taps) in sums.iter_mut().zip(&self.columns[strip.outputs.clone()]) {
            for (&pixel, weight) in row[taps.sources()].iter().zip(&taps.weights) {
                *sum += f32::from(pixel) * weight;
            }
        }
        sums
    }
}
