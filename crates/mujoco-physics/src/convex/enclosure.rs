//! The first polytope around the origin, from the simplex at which the search for the distance ended.

use super::polytope::Polytope;
use super::{Point, Support, Vertex};
use crate::algebra::{TINY, Vector};

/// The corners and the neighbours of each face.
const TETRAHEDRON: [[[usize; 3]; 2]; 4] =
    [[[0, 1, 2], [1, 3, 2]], [[0, 3, 1], [2, 3, 0]], [[0, 2, 3], [0, 3, 1]], [[3, 2, 1], [2, 0, 1]]];
/// The same for two tips, 0 and 1, on either side of a triangle.
const BIPYRAMID: [[[usize; 3]; 2]; 6] = [
    [[0, 2, 3], [1, 3, 2]],
    [[0, 4, 2], [2, 4, 0]],
    [[0, 3, 4], [0, 5, 1]],
    [[1, 3, 2], [5, 0, 4]],
    [[1, 2, 4], [3, 1, 5]],
    [[1, 4, 3], [4, 2, 3]],
];

pub fn enclose(simplex: &[Vertex], support: &impl Support) -> Option<Polytope> {
    match *simplex {
        [a, b] => around_segment([a, b], support),
        [a, b, c] => around_triangle([a, b, c], support),
        [a, b, c, d] => from_tetrahedron([a, b, c, d], support),
        _ => None,
    }
}

fn mean(vertices: &[Vertex]) -> Point {
    let total = vertices[1..].iter().fold(vertices[0].difference, |total, vertex| total + vertex.difference);
    total * (vertices.len() as f64).recip()
}

fn from_tetrahedron(vertices: [Vertex; 4], support: &impl Support) -> Option<Polytope> {
    let polytope = Polytope::new(&vertices, mean(&vertices), &TETRAHEDRON);
    match polytope.faces.iter().find(|face| face.squared_depth.abs() < TINY * TINY) {
        Some(through_origin) => {
            around_triangle(through_origin.corners.map(|corner| vertices[corner]), support)
        }
        None => Some(polytope),
    }
}

/// Six times the volume that the line from `start` to `end` spans with each edge of a triangle. All have one sign if
/// it passes through.
fn windings(start: Vertex, end: Vertex, triangle: [Vertex; 3]) -> [f64; 3] {
    let (line, [a, b, c]) =
        (end.difference - start.difference, triangle.map(|it| it.difference - start.difference));
    [a.dot(b.cross(line)), b.dot(c.cross(line)), c.dot(a.cross(line))]
}

fn around_triangle(triangle: [Vertex; 3], support: &impl Support) -> Option<Polytope> {
    let [a, b, c] = triangle;
    let normal = (b.difference - a.difference).cross(c.difference - a.difference);
    if normal.length() < TINY {
        return None;
    }
    let up = normal.divided_by(normal.length());
    let (top, bottom) = (support(up), support(up * -1.0));
    // If the line between them misses the triangle, the edge that it passes has the tips, which keeps the shape convex.
    let [tip, other_tip, p, q, r] = match windings(top, bottom, triangle) {
        [ab, bc, ca] if ab > 0.0 && bc < -TINY && ca < -TINY => [a, b, c, bottom, top],
        [ab, bc, ca] if bc > 0.0 && ab < -TINY && ca < -TINY => [b, c, a, bottom, top],
        [ab, bc, ca] if ca > 0.0 && ab < -TINY && bc < -TINY => [c, a, b, bottom, top],
        _ => [top, bottom, a, b, c],
    };
    Some(Polytope::new(&[tip, other_tip, p, q, r], mean(&[p, q, r, tip, other_tip]), &BIPYRAMID))
}

fn around_segment([a, b]: [Vertex; 2], support: &impl Support) -> Option<Polytope> {
    let span = b.difference - a.difference;
    let shorter =
        |best: usize, axis: usize| if span.0[axis].abs() < span.0[best].abs() { axis } else { best };
    let mut axis = Vector([0.0; 3]);
    axis.0[shorter(shorter(0, 1), 2)] = 1.0;
    let (mut direction, turn) = (axis.cross(span), third_of_a_turn(span.divided_by(span.length())));
    let [p, q, r] = [(); 3].map(|()| {
        let vertex = support(direction.divided_by(direction.length()));
        direction = Vector(turn.map(|row| row.dot(direction)));
        vertex
    });
    let vertices = [a, b, p, q, r];
    Some(Polytope::new(&vertices, mean(&vertices), &BIPYRAMID))
}

/// The rows of the rotation by 120° about a unit vector, with MuJoCo's digits of the sine.
fn third_of_a_turn(Vector([x, y, z]): Point) -> [Point; 3] {
    let [a, b, c] = [x, y, z].map(|component| component * 0.86602540378);
    [
        Vector([x * x * 1.5 - 0.5, x * y * 1.5 - c, x * z * 1.5 + b]),
        Vector([x * y * 1.5 + c, y * y * 1.5 - 0.5, y * z * 1.5 - a]),
        Vector([x * z * 1.5 - b, y * z * 1.5 + a, z * z * 1.5 - 0.5]),
    ]
}
