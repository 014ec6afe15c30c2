//! Convex polygons and edges.

use super::geometry::{Vec2, least, vec2};

pub const MAX_VERTICES: usize = 6;
/// [`MAX_VERTICES`], rounded up to whole SIMD vectors.
pub const ROW: usize = 8;

/// A convex polygon. Its vertices go anticlockwise, and face `k` runs from vertex `k` to the next.
#[derive(Clone, Copy, Debug)]
pub struct Polygon {
    vertices: [Vec2; MAX_VERTICES],
    normals: [Vec2; MAX_VERTICES],
    len: usize,
    pub centroid: Vec2,
    /// The vertices again, one coordinate after the other. The first vertex fills the rest of each row.
    pub rows: Vec2<[f32; ROW]>,
    /// No vertex is further from the origin than this.
    pub reach: f32,
}

impl Polygon {
    /// From each face's first vertex and its normal.
    pub const fn new(faces: &[(Vec2, Vec2)], centroid: Vec2) -> Self {
        let (mut vertices, mut normals) = ([Vec2::ZERO; MAX_VERTICES], [Vec2::ZERO; MAX_VERTICES]);
        let mut rows = Vec2 { x: [faces[0].0.x; ROW], y: [faces[0].0.y; ROW] };
        let (mut reach, mut face) = (0.0f32, 0);
        while face < faces.len() {
            (vertices[face], normals[face]) = faces[face];
            Vec2 { x: rows.x[face], y: rows.y[face] } = vertices[face];
            reach = reach.max(vertices[face].x.abs() + vertices[face].y.abs());
            face += 1;
        }
        Self { vertices, normals, len: faces.len(), centroid, rows, reach }
    }

    /// A rectangle around the origin, from its lower left corner.
    pub const fn rectangle(half_width: f64, half_height: f64) -> Self {
        let faces = [
            (vec2(-half_width, -half_height), vec2(0.0, -1.0)),
            (vec2(half_width, -half_height), vec2(1.0, 0.0)),
            (vec2(half_width, half_height), vec2(0.0, 1.0)),
            (vec2(-half_width, half_height), vec2(-1.0, 0.0)),
        ];
        Self::new(&faces, Vec2::ZERO)
    }

    /// A rectangle between two corners, from its lower right one. Its normals and its centroid are computed as
    /// for any polygon, and so carry rounding errors.
    pub fn between([lower, upper]: [Vec2; 2]) -> Self {
        let vertices = [Vec2 { x: upper.x, y: lower.y }, upper, Vec2 { x: lower.x, y: upper.y }, lower];
        let (mut area, mut moment) = (0.0, Vec2::ZERO);
        let faces = [0, 1, 2, 3].map(|face| {
            let (from, to) = (vertices[face], vertices[(face + 1) % 4]);
            let triangle = 0.5 * from.cross(to);
            area += triangle;
            moment = moment + (from + to) * (triangle * (1.0 / 3.0));
            (from, (to - from).right().unit())
        });
        Self::new(&faces, moment * (1.0 / area))
    }

    #[inline]
    pub fn vertices(&self) -> &[Vec2] {
        &self.vertices[..self.len]
    }

    #[inline]
    pub fn normals(&self) -> &[Vec2] {
        &self.normals[..self.len]
    }

    #[inline]
    pub fn next(&self, index: usize) -> usize {
        if index + 1 < self.len { index + 1 } else { 0 }
    }

    #[inline]
    pub fn previous(&self, index: usize) -> usize {
        index.checked_sub(1).unwrap_or(self.len - 1)
    }
}

/// The index of the vertex or normal that reaches furthest in `direction`. Ties go to the first.
#[inline]
pub fn furthest(vectors: &[Vec2], direction: Vec2) -> usize {
    least(vectors.iter().map(|vector| -vector.dot(direction))).0
}

/// A line segment that is solid from both sides.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub ends: [Vec2; 2],
    /// To the right, as seen from the first end.
    pub normal: Vec2,
}

impl Edge {
    pub fn between(ends: [Vec2; 2]) -> Self {
        Self { ends, normal: (ends[1] - ends[0]).unit().right() }
    }
}
