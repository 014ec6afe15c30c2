//! The picture that is being drawn.

use std::ops::Range;

use envyard_core::{Array, DType, Value};

use crate::color::{Color, mix};
use crate::{Shape, Stamp};

/// A picture. To draw quickly, keep what never moves in one canvas, and draw each frame on a clone.
///
/// tiny-skia works out what a shape covers, and the colour goes straight into the array that `render`
/// returns. Its own RGBA pixels would cost more to convert than a frame costs to draw.
#[derive(Clone, Debug)]
pub struct Canvas(Array);

impl Canvas {
    /// A picture of one colour.
    pub fn new(width: usize, height: usize, color: Color) -> Self {
        let mut canvas = Self(Array::zeros(DType::UInt8, &[height, width, 3]));
        canvas.block([0, 0], [width, height], color);
        canvas
    }

    /// The width and the height.
    pub fn size(&self) -> [usize; 2] {
        [self.0.shape()[1], self.0.shape()[0]]
    }

    /// The columns and the rows of a rectangle that are in the picture, unless there are none.
    fn clip(&self, corner: [i32; 2], size: [usize; 2]) -> Option<[Range<usize>; 2]> {
        let ranges = [0, 1].map(|axis| {
            let within = |at: i64| at.clamp(0, self.size()[axis] as i64) as usize;
            within(corner[axis].into())..within(i64::from(corner[axis]) + size[axis] as i64)
        });
        (!ranges.iter().any(Range::is_empty)).then_some(ranges)
    }

    /// Fills whole pixels, from the top left `corner` on. This is far quicker than a shape.
    pub fn block(&mut self, corner: [i32; 2], size: [usize; 2], color: Color) {
        let Some([columns, rows]) = self.clip(corner, size) else { return };
        let width = self.size()[0];
        let pixels = self.0.bytes_mut().as_chunks_mut().0;
        let first = rows.start * width + columns.start..rows.start * width + columns.end;
        pixels[first.clone()].fill(color);
        rows.skip(1).for_each(|row| pixels.copy_within(first.clone(), row * width + columns.start));
    }

    /// Fills a shape, with smooth edges.
    pub fn fill(&mut self, shape: &Shape, color: Color) {
        self.stamp(&Stamp::within(shape, [0, 0], self.size().map(|side| side as i32)), [0, 0], color);
    }

    /// Fills a stamp's shape, moved by `offset`.
    pub fn stamp(&mut self, stamp: &Stamp, offset: [i32; 2], color: Color) {
        let corner = [0, 1].map(|axis| stamp.corner[axis].saturating_add(offset[axis]));
        let height = stamp.coverage.len().checked_div(stamp.width).unwrap_or(0);
        let Some([columns, rows]) = self.clip(corner, [stamp.width, height]) else { return };
        let (hidden_columns, hidden_rows) = ((-corner[0]).max(0) as usize, (-corner[1]).max(0) as usize);
        let width = self.size()[0];
        let pixels = self.0.bytes_mut().as_chunks_mut().0;
        for (row, coverage) in rows.zip(stamp.coverage.chunks(stamp.width).skip(hidden_rows)) {
            let pixels = pixels[row * width..][columns.clone()].chunks_mut(8);
            for (pixels, coverage) in pixels.zip(coverage[hidden_columns..].chunks(8)) {
                // Most of a shape's box is either empty or full.
                if coverage == [255; 8] && pixels.len() == 8 {
                    pixels.copy_from_slice(&[color; 8]);
                } else if coverage != [0; 8] {
                    pixels
                        .iter_mut()
                        .zip(coverage)
                        .for_each(|(pixel, &share)| *pixel = mix(*pixel, color, share));
                }
            }
        }
    }
}

impl From<Canvas> for Array {
    fn from(canvas: Canvas) -> Self {
        canvas.0
    }
}

impl From<Canvas> for Value {
    fn from(canvas: Canvas) -> Self {
        canvas.0.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The area that is white, in pixels.
    fn area(draw: impl FnOnce(&mut Canvas)) -> f32 {
        let mut canvas = Canvas::new(100, 60, [0; 3]);
        draw(&mut canvas);
        canvas.0.bytes().iter().map(|&byte| f32::from(byte)).sum::<f32>() / (3.0 * 255.0)
    }

    #[test]
    fn shapes_cover_their_area_and_are_cut_at_every_edge() {
        let quarter = std::f32::consts::PI * 20.0 * 20.0 / 4.0;
        let stamp = Stamp::new(&Shape::circle([0.0, 0.0], 20.0));
        for (at, quarters) in
            [([50, 30], 4.0), ([0, 0], 1.0), ([100, 60], 1.0), ([50, 0], 2.0), ([0, 90], 0.0)]
        {
            let filled = area(|it| it.fill(&Shape::circle(at.map(|x| x as f32), 20.0), [255; 3]));
            for covered in [filled, area(|it| it.stamp(&stamp, at, [255; 3]))] {
                assert!(
                    (covered - quarters * quarter).abs() <= 0.02 * quarters * quarter,
                    "{at:?}: {covered}"
                );
            }
        }
        assert_eq!(area(|it| it.block([-5, 50], [10, 20], [255; 3])), 50.0);
    }

    #[test]
    fn wild_coordinates_draw_nothing() {
        for x in [f32::NAN, f32::INFINITY, 1e30, -1e30, 3e9] {
            let shapes = [
                Shape::circle([x, 0.0], 5.0),
                Shape::line([[x, 0.0], [x, 9.0]], 3.0),
                Shape::text("8", [x, x], 9.0),
            ];
            assert_eq!(area(|it| shapes.iter().for_each(|shape| it.fill(shape, [255; 3]))), 0.0);
        }
    }
}
