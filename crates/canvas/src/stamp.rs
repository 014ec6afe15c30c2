//! Shapes as coverage of pixels.

use tiny_skia::{FillRule, Mask, Transform};

use crate::Shape;

/// What a stamp keeps of a shape: this many pixels each way from the origin.
const REACH: i32 = 2048;

/// A shape that is worked out once, to be put down often, in any colour and at any whole pixel.
#[derive(Clone, Debug, Default)]
pub struct Stamp {
    pub(crate) corner: [i32; 2],
    pub(crate) width: usize,
    /// In 255ths, row by row.
    pub(crate) coverage: Vec<u8>,
}

impl Stamp {
    /// The stamp of a shape near the origin.
    pub fn new(shape: &Shape) -> Self {
        Self::within(shape, [-REACH; 2], [REACH; 2])
    }

    /// The stamp of the part of a shape that lies between two corners.
    pub fn within(shape: &Shape, low: [i32; 2], high: [i32; 2]) -> Self {
        let covered = shape.0.as_ref().and_then(|path| {
            let bounds = path.bounds();
            let (left, top) =
                (low[0].max(bounds.left().floor() as i32), low[1].max(bounds.top().floor() as i32));
            let width = high[0].min(bounds.right().ceil() as i32).saturating_sub(left);
            let height = high[1].min(bounds.bottom().ceil() as i32).saturating_sub(top);
            let mut mask = Mask::new(width.try_into().ok()?, height.try_into().ok()?)?;
            mask.fill_path(
                path,
                FillRule::Winding,
                true,
                Transform::from_translate(-left as f32, -top as f32),
            );
            Some(Self { corner: [left, top], width: width as usize, coverage: mask.take() })
        });
        covered.unwrap_or_default()
    }
}
