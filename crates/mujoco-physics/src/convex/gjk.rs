//! The distance between two convex shapes, by the algorithm of Gilbert, Johnson and Keerthi.
//!
//! The differences between their points form a convex shape too, which holds the origin if they overlap. A simplex
//! inside it moves towards the origin.

use smallvec::SmallVec;

use super::simplex::{Nearest, nearest, weighted_sum};
use super::{ITERATIONS, Point, Support, TOLERANCE, Vertex};
use crate::algebra::{TINY, Vector};

/// The simplex at which the search ended.
pub struct Approach {
    pub vertices: SmallVec<[Vertex; 4]>,
    /// Those of its point that is nearest to the origin.
    pub weights: SmallVec<[f64; 4]>,
    pub distance: f64,
}

/// Starts from `nearest_point`, any difference. Gives up once the shapes are known to be further apart than `reach`,
/// and is content once they are nearer than `resolution`.
pub fn approach(
    support: &impl Support,
    mut nearest_point: Point,
    reach: f64,
    resolution: f64,
) -> Option<Approach> {
    let mut distance = nearest_point.length();
    if distance < TINY {
        (nearest_point, distance) = (Vector([1.0, 0.0, 0.0]), 1.0);
    }
    let (mut vertices, mut weights) = (SmallVec::<[Vertex; 4]>::new(), SmallVec::new());
    let mut are_apart = false;
    for _ in 0..ITERATIONS {
        let vertex = support(nearest_point * -distance.recip());
        let clearance = nearest_point.dot(vertex.difference);
        are_apart |= clearance > 0.0;
        if clearance > 0.0 && clearance >= reach * distance {
            return None;
        }
        if vertices.is_empty() {
            (nearest_point, distance) = (vertex.difference, vertex.difference.length());
            vertices.push(vertex);
            weights.push(1.0);
            if distance < TINY {
                break;
            }
            continue;
        }
        if nearest_point.dot(nearest_point - vertex.difference) < 0.5 * (TOLERANCE * TOLERANCE) {
            break;
        }
        vertices.push(vertex);
        let points: SmallVec<[Point; 4]> = vertices.iter().map(|vertex| vertex.difference).collect();
        let Nearest { weights: found, projection } = nearest(&points);
        let mut found_in_turn = found.iter();
        vertices.retain(|_| found_in_turn.next() != Some(&0.0));
        weights = found.into_iter().filter(|&weight| weight != 0.0).collect();
        if vertices.len() == 4 {
            distance = if are_apart { distance } else { 0.0 };
            break;
        }
        nearest_point =
            projection.unwrap_or_else(|| weighted_sum(&weights, vertices.iter().map(|it| it.difference)));
        let previous = std::mem::replace(&mut distance, nearest_point.length());
        if distance < resolution || (distance - previous).abs() < TINY {
            break;
        }
    }
    Some(Approach { vertices, weights, distance })
}
