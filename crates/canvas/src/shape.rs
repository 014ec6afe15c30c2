//! Outlines to fill.

use tiny_skia::{LineCap, LineJoin, Path, PathBuilder, Stroke, Transform};

/// `x` and `y`.
pub type Point = [f32; 2];

/// The point at `distance` from `from`, in the direction that lies `angle` clockwise of straight up.
pub fn toward([x, y]: Point, angle: f32, distance: f32) -> Point {
    [x + distance * angle.sin(), y - distance * angle.cos()]
}

/// An area. One with a coordinate that is not finite is empty, so a wild state draws nothing.
#[derive(Clone, Debug)]
pub struct Shape(pub(crate) Option<Path>);

impl Shape {
    /// A disc.
    pub fn circle([x, y]: Point, radius: f32) -> Self {
        Self(PathBuilder::from_circle(x, y, radius))
    }

    /// A rectangle around `center`, with corners of `radius`.
    pub fn rectangle([x, y]: Point, [width, height]: [f32; 2], radius: f32) -> Self {
        let (left, top, right, bottom) =
            (x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0);
        let mut path = PathBuilder::new();
        path.move_to(left + radius, top);
        path.line_to(right - radius, top);
        path.quad_to(right, top, right, top + radius);
        path.line_to(right, bottom - radius);
        path.quad_to(right, bottom, right - radius, bottom);
        path.line_to(left + radius, bottom);
        path.quad_to(left, bottom, left, bottom - radius);
        path.line_to(left, top + radius);
        path.quad_to(left, top, left + radius, top);
        Self(path.finish())
    }

    /// The area within these corners.
    pub fn polygon(corners: impl IntoIterator<Item = Point>) -> Self {
        let mut path = PathBuilder::new();
        for [x, y] in corners {
            if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
        }
        Self(path.finish())
    }

    /// A line through these points, with round ends and bends.
    pub fn line(points: impl IntoIterator<Item = Point>, width: f32) -> Self {
        Self::polygon(points).outline(width)
    }

    /// A line along a circle, between two angles as [`toward`] counts them.
    pub fn arc(center: Point, radius: f32, [from, to]: [f32; 2], width: f32) -> Self {
        // Chords that stray from the circle by a tenth of a pixel at most.
        let pieces = ((to - from).abs() * (radius / 0.8).sqrt()).ceil().clamp(1.0, 256.0);
        let point = |piece| toward(center, from + (to - from) * piece as f32 / pieces, radius);
        Self::line((0..=pieces as u32).map(point), width)
    }

    /// A line along this shape's edge.
    pub fn outline(self, width: f32) -> Self {
        let stroke =
            Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        Self(self.0.and_then(|path| path.stroke(&stroke, 1.0)))
    }

    /// A shape that was drawn around the origin: scaled, turned by `angle`, and moved to a point.
    pub fn placed(self, [x, y]: Point, angle: f32, scale: f32) -> Self {
        let (sin, cos) = (scale * angle.sin(), scale * angle.cos());
        Self(self.0.and_then(|path| path.transform(Transform::from_row(cos, sin, -sin, cos, x, y))))
    }
}

/// Several lines, or several shapes that do not overlap, as one.
impl FromIterator<Self> for Shape {
    fn from_iter<I: IntoIterator<Item = Self>>(shapes: I) -> Self {
        let mut path = PathBuilder::new();
        shapes.into_iter().filter_map(|shape| shape.0).for_each(|part| path.push_path(&part));
        Self(path.finish())
    }
}
