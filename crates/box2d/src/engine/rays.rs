//! How far rays from one point get before they meet the terrain.

use fearless_simd::Level;

use super::geometry::{Bounds, Vec2};
use super::lanes::{Lanes, Lanewise};
use super::shape::{Edge, Polygon};
use super::simd::{Job, run_in_blocks};
use super::terrain::Terrain;

/// For each end, the fraction of the way from `start` at which the terrain is first met, or 1.
pub fn cast_rays<const N: usize>(
    level: Option<Level>,
    terrain: &Terrain,
    start: Vec2,
    ends: [Vec2; N],
) -> [f32; N] {
    let mut rays = ends.map(|end| Ray { end, fraction: 1.0 });
    run_in_blocks(level, &Cast { terrain, start }, &mut rays);
    rays.map(|ray| ray.fraction)
}

struct Ray {
    end: Vec2,
    fraction: f32,
}

struct Cast<'a> {
    terrain: &'a Terrain,
    start: Vec2,
}

impl Job<Ray> for Cast<'_> {
    #[inline(always)]
    fn run<T: Lanes>(&self, zero: T, rays: &mut [Ray]) {
        let (mut spans, mut bounds) = (Vec2::filled(zero), Bounds::around(&[self.start]));
        for (lane, ray) in rays.iter().enumerate() {
            spans.set_lane(lane, ray.end - self.start);
            bounds = bounds.union(Bounds::around(&[ray.end]));
        }
        let mut fractions = zero.constant(1.0);
        for (_, edge) in self.terrain.edges.overlapping(bounds) {
            fractions = meet_edge(&edge.shape, self.start, spans, fractions);
        }
        for (_, block) in self.terrain.blocks.overlapping(bounds) {
            fractions = meet_block(&block.shape, self.start, spans, fractions);
        }
        for (lane, ray) in rays.iter_mut().enumerate() {
            ray.fraction = fractions.lane(lane);
        }
    }
}

/// The fraction of a ray's `span` at which it meets the edge, or `limit` if that is less.
#[inline(always)]
fn meet_edge<T: Lanes>(&Edge { ends: [from, to], normal }: &Edge, start: Vec2, span: Vec2<T>, limit: T) -> T {
    let (zero, side) = (limit.constant(0.0), to - from);
    let fraction = zero.constant(normal.dot(from - start)) / normal.in_lanes(zero).dot(span);
    let point = start.in_lanes(zero) + span * fraction;
    let along = (point - from.in_lanes(zero)).dot(side.in_lanes(zero)) / zero.constant(side.dot(side));
    let is_on_edge = zero.at_most(along) & along.at_most(zero.constant(1.0));
    T::select(is_on_edge & zero.at_most(fraction) & fraction.at_most(limit), fraction, limit)
}

/// Likewise for a block. A ray that starts inside it does not meet it.
#[inline(always)]
fn meet_block<T: Lanes>(block: &Polygon, start: Vec2, span: Vec2<T>, limit: T) -> T {
    let zero = limit.constant(0.0);
    let (mut enters, mut leaves) = (zero, limit);
    let (mut has_entered, mut passes_by) = (zero.below(zero), zero.below(zero));
    for (normal, &vertex) in block.normals().iter().zip(block.vertices()) {
        let (depth, rate) = (zero.constant(normal.dot(vertex - start)), normal.in_lanes(zero).dot(span));
        let enters_later = rate.below(zero) & depth.below(enters * rate);
        enters = T::select(enters_later, depth / rate, enters);
        leaves = T::select(zero.below(rate) & depth.below(leaves * rate), depth / rate, leaves);
        has_entered = has_entered | enters_later;
        passes_by = passes_by | (rate.equals(zero) & depth.below(zero)) | leaves.below(enters);
    }
    T::select(has_entered & !passes_by, enters, limit)
}
