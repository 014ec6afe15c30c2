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
        // The usual factors are several times as fast as constants.
        match factor {
            1 => self,
            2 => self.shrunk(2),
            3 => self.shrunk(3),
            _ => self.shrunk(factor),
        }
    }

    #[inline(always)]
    fn shrunk(&self, factor: usize) -> Self {
        let (width, height) = (self.width.div_ceil(factor), self.height.div_ceil(factor));
        let (mut pixels, mut sums) = (vec![[0; 3]; width * height], vec![[0u32; 3]; width * factor]);
        for (band, shrunk) in pixels.chunks_mut(width).enumerate() {
            // The last row and column are repeated where they do not fill a square.
            sums.fill([0; 3]);
            for row in (band * factor..(band + 1) * factor).map(|row| row.min(self.height - 1)) {
                let channels = self.pixels[row * self.width..][..self.width].as_flattened();
                sums.as_flattened_mut().iter_mut().zip(channels).for_each(|(sum, &it)| *sum += u32::from(it));
            }
            let last = sums[self.width - 1];
            sums[self.width..].fill(last);
            let area = (factor * factor) as u64;
            for (pixel, square) in shrunk.iter_mut().zip(sums.chunks_exact(factor)) {
                for channel in 0..3 {
                    let total: u64 = square.iter().map(|sum| u64::from(sum[channel])).sum();
                    pixel[channel] = ((total + area / 2) / area) as u8;
                }
            }
        }
        Self { width, height, pixels: pixels.into() }
    }
}
