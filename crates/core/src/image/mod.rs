//! Gray and resized pictures, with the very bytes that OpenCV and Gymnasium give.

mod area;
mod enlarge;
mod gray;

pub use area::AreaResize;
pub use gray::{Luminance, gray};

use crate::Result;
use enlarge::Enlarge;

enum Method {
    Shrink(AreaResize),
    Enlarge(Enlarge),
}

/// `cv2.resize(..., interpolation=cv2.INTER_AREA)` for pictures of one size, with their channels last.
pub struct Resize {
    method: Method,
    channels: usize,
    /// One channel of the source and of the output.
    planes: [Vec<u8>; 2],
}

impl Resize {
    /// Sizes are `[height, width]`, and none is zero.
    pub fn new(from: [usize; 2], to: [usize; 2], channels: usize) -> Result<Self> {
        let method = match to[0] <= from[0] && to[1] <= from[1] {
            true => Method::Shrink(AreaResize::new(from, to)?.for_channels(channels)),
            false => Method::Enlarge(Enlarge::new(from, to)),
        };
        Ok(Self { method, channels, planes: [from, to].map(|[height, width]| vec![0; height * width]) })
    }

    /// Writes all of `output`.
    pub fn apply(&mut self, source: &[u8], output: &mut [u8]) {
        let Self { method, channels, planes: [from, to] } = self;
        let mut resize = |from: &[u8], to: &mut [u8]| match method {
            Method::Shrink(shrink) => shrink.resize(from, to),
            Method::Enlarge(enlarge) => enlarge.resize(from, to),
        };
        if *channels == 1 {
            return resize(source, output);
        }
        for channel in 0..*channels {
            from.iter_mut().zip(source.chunks_exact(*channels)).for_each(|(to, pixel)| *to = pixel[channel]);
            resize(from, to);
            output.chunks_exact_mut(*channels).zip(&*to).for_each(|(pixel, &value)| pixel[channel] = value);
        }
    }
}
