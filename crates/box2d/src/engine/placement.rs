//! A body's polygon in the world.

use super::geometry::{Bounds, Pose, Vec2};
use super::lanes::Lanes;
use super::shape::{Polygon, ROW};

#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    pub pose: Pose,
    /// As in [`Polygon::rows`].
    rows: Vec2<[f32; ROW]>,
    /// Without the skin.
    pub bounds: Bounds,
}

/// Folds a row in halves, which the compiler does in SIMD.
#[inline(always)]
fn reduce(row: [f32; ROW], pick: impl Fn(f32, f32) -> f32) -> f32 {
    let half: [f32; 4] = std::array::from_fn(|index| pick(row[index], row[index + 4]));
    pick(pick(half[0], half[2]), pick(half[1], half[3]))
}

impl Placement {
    #[inline]
    pub fn new(polygon: &Polygon, pose: Pose) -> Self {
        let mut rows = polygon.rows;
        for (x, y) in rows.x.iter_mut().zip(&mut rows.y) {
            Vec2 { x: *x, y: *y } = pose.apply(Vec2 { x: *x, y: *y });
        }
        let lower = Vec2 { x: reduce(rows.x, f32::lesser), y: reduce(rows.y, f32::lesser) };
        let upper = Vec2 { x: reduce(rows.x, f32::greater), y: reduce(rows.y, f32::greater) };
        Self { pose, rows, bounds: Bounds { lower, upper } }
    }

    #[inline]
    pub fn vertex(&self, index: usize) -> Vec2 {
        Vec2 { x: self.rows.x[index], y: self.rows.y[index] }
    }

    /// How far the polygon keeps from the line through `point`, on the side of `normal`.
    #[inline]
    pub fn height_above(&self, normal: Vec2, point: Vec2) -> f32 {
        reduce(std::array::from_fn(|index| normal.dot(self.vertex(index) - point)), f32::lesser)
    }
}
