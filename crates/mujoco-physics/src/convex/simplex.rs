//! The point of a segment, a triangle or a tetrahedron that is nearest to the origin.
//!
//! The method is that of signed volumes (Montanari, Petrinic and Barbieri, 2017): a vertex has no part in the result if
//! the volume that is left when the origin takes its place has the other sign.

use super::Point;
use crate::algebra::{TINY, Vector};

/// A point as a weighted sum of a simplex's vertices.
#[derive(Clone, Copy)]
pub struct Nearest {
    pub weights: [f64; 4],
    /// The point itself, if it was found by a projection, which rounds less than the sum does.
    pub projection: Option<Point>,
}

pub fn weighted_sum(weights: &[f64], points: impl IntoIterator<Item = Point>) -> Point {
    let terms = points.into_iter().zip(weights).map(|(point, &weight)| point * weight);
    terms.reduce(|total, term| total + term).unwrap_or(Vector([0.0; 3]))
}

fn have_same_sign(a: f64, b: f64) -> bool {
    (a > 0.0 && b > 0.0) || (a < 0.0 && b < 0.0)
}

/// Takes two to four vertices.
pub fn nearest(vertices: &[Point]) -> Nearest {
    match *vertices {
        [a, b] => on_segment(a, b),
        [a, b, c] => on_triangle([a, b, c]),
        [a, b, c, d] => in_tetrahedron([a, b, c, d]),
        _ => unreachable!("a simplex has two to four vertices"),
    }
}

fn on_segment(a: Point, b: Point) -> Nearest {
    let (span, vertex) = (b - a, |weights| Nearest { weights, projection: None });
    if span.dot(span) < TINY * TINY {
        return vertex([0.0, 1.0, 0.0, 0.0]);
    }
    let nearer = if a.dot(a) <= b.dot(b) { a } else { b };
    let projection = span.cross(nearer.cross(span) * span.dot(span).recip());
    let longer =
        |best: usize, axis: usize| if span.0[axis].abs() >= span.0[best].abs() { axis } else { best };
    let [whole, to_b, to_a] = [a - b, projection - b, a - projection].map(|it| it.0[longer(longer(0, 1), 2)]);
    match (have_same_sign(whole, to_b), have_same_sign(whole, to_a)) {
        (false, _) => vertex([0.0, 1.0, 0.0, 0.0]),
        (true, false) => vertex([1.0, 0.0, 0.0, 0.0]),
        (true, true) => {
            Nearest { weights: [to_b / whole, to_a / whole, 0.0, 0.0], projection: Some(projection) }
        }
    }
}

fn on_triangle(vertices: [Point; 3]) -> Nearest {
    let Some(projection) = project_origin(vertices) else { return on_segment(vertices[0], vertices[1]) };
    let (whole, parts) = areas(vertices, projection);
    on_far_sides(vertices, whole, parts).unwrap_or_else(|| {
        let [a, b, c] = shares(parts);
        Nearest { weights: [a, b, c, 0.0], projection: Some(projection) }
    })
}

fn in_tetrahedron(vertices: [Point; 4]) -> Nearest {
    let [a, b, c, d] = vertices;
    let parts = [-b.dot(c.cross(d)), a.dot(c.cross(d)), -a.dot(b.cross(d)), a.dot(b.cross(c))];
    let whole = parts[0] + parts[1] + parts[2] + parts[3];
    on_far_sides(vertices, whole, parts)
        .unwrap_or_else(|| Nearest { weights: shares(parts), projection: None })
}

fn shares<const N: usize>(parts: [f64; N]) -> [f64; N] {
    let total: f64 = parts.iter().sum();
    parts.map(|part| part / total)
}

/// The best of the sides that the origin lies beyond, if there are any. Each of `parts` belongs to the side opposite
/// its vertex.
fn on_far_sides<const N: usize>(vertices: [Point; N], whole: f64, parts: [f64; N]) -> Option<Nearest> {
    let mut best: Option<(Nearest, f64)> = None;
    for left_out in (0..N).filter(|&vertex| !have_same_sign(whole, parts[vertex])) {
        let mut side = vertices;
        side.copy_within(left_out + 1.., left_out);
        let mut found = nearest(&side[..N - 1]);
        let point = weighted_sum(&found.weights[..N - 1], side);
        if best.is_none_or(|(_, least)| point.dot(point) < least) {
            found.weights[left_out..].rotate_right(1);
            best = Some((found, point.dot(point)));
        }
    }
    best.map(|(found, _)| found)
}

/// The origin's projection on the plane of a triangle, unless that has no area.
pub fn project_origin([a, b, c]: [Point; 3]) -> Option<Point> {
    let nearer = |a: Point, b: Point| if a.dot(a) <= b.dot(b) { a } else { b };
    let (corner, mut projection) = (nearer(a, nearer(b, c)), None);
    // A small triangle's normal is taken at another corner.
    for (first, second) in [(c - b, b - a), (b - a, c - a), (c - a, c - b)] {
        let normal = first.cross(second);
        let (height, square) = (corner.dot(normal), normal.dot(normal));
        if square == 0.0 {
            return None;
        }
        projection = Some(normal * (height / square));
        if height != 0.0 && square > TINY {
            break;
        }
    }
    projection
}

/// The weights with which a triangle's vertices sum to `point`, which is in its plane.
pub fn weights_in_triangle(vertices: [Point; 3], point: Point) -> [f64; 3] {
    shares(areas(vertices, point).1)
}

/// A triangle's signed area, and that with `point` in place of each vertex, along the axis that shows most of it.
fn areas([a, b, c]: [Point; 3], point: Point) -> (f64, [f64; 3]) {
    let whole = (b - a).cross(c - a).0;
    let larger = |a: usize, b: usize| if whole[a].abs() >= whole[b].abs() { a } else { b };
    let (axis, [a, b, c]) = (larger(0, larger(1, 2)), [a - point, b - point, c - point]);
    (whole[axis], [b.cross(c), c.cross(a), a.cross(b)].map(|part| part.0[axis]))
}
