//! An array, read as RGB pixels.

use std::borrow::Cow;

use envyard_core::{Array, DType, Result, bail};

pub(crate) type Pixel = [u8; 3];

/// The longest side of a picture.
const MAX_SIDE: usize = 1 << 14;

pub(crate) struct Picture<'a> {
    pub width: usize,
    pub height: usize,
    pub pixels: Cow<'a, [Pixel]>,
}

impl<'a> Picture<'a> {
    /// Some envs give gray or RGBA as their `rgb_array`, so those are taken too.
    pub fn of(array: &'a Array) -> Result<Self> {
        let (dtype, shape, bytes) = (array.dtype(), array.shape(), array.bytes());
        let pixels = match (dtype, shape) {
            (DType::UInt8, [_, _, 3]) => Cow::Borrowed(bytes.as_chunks().0),
            (DType::UInt8, [_, _, 4]) => {
                bytes.as_chunks().0.iter().map(|&[rgb @ .., _]: &[u8; 4]| rgb).collect()
            }
            (DType::UInt8, [_, _] | [_, _, 1]) => bytes.iter().map(|&gray| [gray; 3]).collect(),
            _ => bail!(
                MalformedResult,
                "expected a picture of uint8 and shape [height, width, 3], got {dtype} of shape {shape:?}"
            ),
        };
        let (height, width) = (shape[0], shape[1]);
        if ![height, width].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            bail!(
                MalformedResult,
                "a picture's sides must be 1 to {MAX_SIDE} pixels, not {width} by {height}"
            );
        }
        Ok(Self { width, height, pixels })
    }

    /// Shrunk by the least whole factor that makes it fit. Squares of pixels are averaged, so thin lines stay.
    pub fn fitted(self, [most_width, most_height]: [usize; 2]) -> Self {
        let factor = self.width.div_ceil(most_width).max(self.height.div_ceil(most_height));
        if factor == 1 {
            return self;
        }
        let (width, height) = (self.width.div_ceil(factor), self.height.div_ceil(factor));
        let (mut pixels, mut sums) = (Vec::with_capacity(width * height), vec![[0u32; 3]; self.width]);
        for band in self.pixels.chunks(self.width * factor) {
            sums.fill([0; 3]);
            for row in band.chunks(self.width) {
                let channels = sums.as_flattened_mut().iter_mut().zip(row.as_flattened());
                channels.for_each(|(sum, &channel)| *sum += u32::from(channel));
            }
            let rows = band.len() / self.width;
            pixels.extend(sums.chunks(factor).map(|square| -> Pixel {
                let add = |total: [f32; 3], sum: &[u32; 3]| std::array::from_fn(|i| total[i] + sum[i] as f32);
                let share = 1.0 / (rows * square.len()) as f32;
                square.iter().fold([0.0; 3], add).map(|total| (total * share + 0.5) as u8)
            }));
        }
        Self { width, height, pixels: pixels.into() }
    }
}
