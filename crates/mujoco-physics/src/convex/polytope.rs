//! How deep two convex shapes overlap, by the expanding polytope algorithm (van den Bergen, 2001).
//!
//! A polytope around the origin grows inside the shapes' difference, always at its nearest face, until that face lies
//! on the boundary.

use smallvec::SmallVec;

use super::simplex::project_origin;
use super::{ITERATIONS, Point, Support, TOLERANCE, Vertex};
use crate::algebra::TINY;

/// MuJoCo's room for faces, deleted ones included, and for the edges around one new vertex.
const MOST_FACES: usize = 6 * ITERATIONS;
const MOST_EDGES: usize = 24;

#[derive(Clone, Copy)]
pub struct Face {
    pub corners: [usize; 3],
    /// The face across the edge from each corner to the next.
    neighbours: [usize; 3],
    /// Points outwards, and is as long as the origin is far from the face's plane.
    pub normal: Point,
    /// The square of that length. It is negative if the origin is outside.
    pub squared_depth: f64,
    is_deleted: bool,
}

/// A face that stays, and the edge of it along which its neighbour goes.
type Horizon = SmallVec<[(usize, usize); 32]>;

pub struct Polytope {
    pub vertices: SmallVec<[Vertex; 64]>,
    pub faces: SmallVec<[Face; 256]>,
    /// A point inside.
    centre: Point,
    /// The faces that may yet be the nearest. Their order breaks ties.
    candidates: SmallVec<[usize; 256]>,
}

impl Polytope {
    /// Each face has its corners and its neighbours.
    pub fn new(vertices: &[Vertex], centre: Point, faces: &[[[usize; 3]; 2]]) -> Self {
        let (vertices, candidates) = (vertices.into(), (0..faces.len()).collect());
        let mut polytope = Self { vertices, faces: SmallVec::new(), centre, candidates };
        for &[corners, neighbours] in faces {
            polytope.attach(corners, neighbours);
        }
        polytope
    }

    /// Returns the new face's squared depth, which is zero if it has no area.
    fn attach(&mut self, corners: [usize; 3], neighbours: [usize; 3]) -> f64 {
        let [a, b, c] = corners.map(|corner| self.vertices[corner].difference);
        let foot = project_origin([c, b, a]).unwrap_or(a * 0.0);
        let sign = if foot.dot(a - self.centre) < 0.0 { -1.0 } else { 1.0 };
        let (normal, squared_depth) = (foot * sign, foot.dot(foot) * sign);
        self.faces.push(Face { corners, neighbours, normal, squared_depth, is_deleted: false });
        squared_depth
    }

    /// The face that ends up nearest to the origin, unless rounding has broken the polytope.
    pub fn expand(&mut self, support: &impl Support) -> Option<Face> {
        // No face that is deeper than the boundary is along some normal can be the nearest.
        let (mut squared_bound, mut last) = (f64::MAX, None);
        // The face from which the boundary was nearest stands in if the candidates run out.
        let (mut fallback, mut least_reached) = (None, f64::MAX);
        for _ in 0..ITERATIONS {
            let depth_of = |face: usize| self.faces[face].squared_depth;
            let nearest =
                self.candidates.iter().copied().reduce(|a, b| if depth_of(b) < depth_of(a) { b } else { a });
            let Some(index) = nearest.filter(|&face| depth_of(face) <= squared_bound) else {
                return fallback;
            };
            let face = self.faces[index];
            let (depth, is_inside) = (face.squared_depth.abs().sqrt(), face.squared_depth >= 0.0);
            let vertex = support(face.normal.divided_by(depth));
            let reached = face.normal.dot(vertex.difference) / depth;
            if is_inside && reached < least_reached {
                (fallback, least_reached) = (Some(face), reached);
            }
            squared_bound = squared_bound.min(square(reached + TINY * (1.0 + reached)));
            last = Some(face);
            if is_inside && reached - depth < TOLERANCE {
                break;
            }
            let mut horizon = Horizon::new();
            self.delete_visible(index, 0..3, vertex.difference, &mut horizon);
            if !(3..=MOST_EDGES).contains(&horizon.len()) {
                return None;
            }
            if self.faces.len() + horizon.len() > MOST_FACES {
                break;
            }
            let least = if is_inside { square((depth - TINY * (1.0 + depth)).max(0.0)) } else { f64::MIN };
            self.cover(&horizon, vertex, least..=squared_bound)?;
        }
        last.filter(|face| face.squared_depth >= 0.0)
    }

    /// Deletes a face, and those beyond its `edges` that can be seen from `eye`.
    fn delete_visible(
        &mut self,
        index: usize,
        edges: std::ops::Range<usize>,
        eye: Point,
        horizon: &mut Horizon,
    ) {
        self.faces[index].is_deleted = true;
        if let Some(place) = self.candidates.iter().position(|&candidate| candidate == index) {
            self.candidates.swap_remove(place);
        }
        let Face { corners, neighbours, .. } = self.faces[index];
        for edge in edges {
            let (next, end) = (neighbours[edge % 3], corners[(edge + 1) % 3]);
            let face = &self.faces[next];
            if face.is_deleted {
                continue;
            }
            let shared = face.corners.iter().position(|&corner| corner == end).unwrap_or(2);
            if face.normal.dot(eye) - face.squared_depth > TINY {
                self.delete_visible(next, shared + 1..shared + 3, eye, horizon);
            } else {
                horizon.push((next, shared));
            }
        }
    }

    /// Joins `vertex` to each edge of the horizon. The new faces of a `plausible` squared depth become candidates.
    fn cover(
        &mut self,
        horizon: &Horizon,
        vertex: Vertex,
        plausible: std::ops::RangeInclusive<f64>,
    ) -> Option<()> {
        let (tip, first, count) = (self.vertices.len(), self.faces.len(), horizon.len());
        self.vertices.push(vertex);
        for (place, &(outer, edge)) in horizon.iter().enumerate() {
            self.faces[outer].neighbours[edge] = first + place;
            let [start, end] = [edge, (edge + 1) % 3].map(|corner| self.faces[outer].corners[corner]);
            let [before, after] = [place + count - 1, place + 1].map(|place| first + place % count);
            let squared_depth = self.attach([tip, end, start], [before, outer, after]);
            if squared_depth == 0.0 {
                return None;
            }
            if plausible.contains(&squared_depth) {
                self.candidates.push(first + place);
            }
        }
        Some(())
    }
}

fn square(number: f64) -> f64 {
    number * number
}
