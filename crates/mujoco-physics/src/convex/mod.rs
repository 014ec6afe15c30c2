//! Finds where a capsule touches an upright cylinder, for one env.
//!
//! MuJoCo has no formula for this pair, and searches as it does for any two convex shapes. The search stops at a
//! tolerance, so only the same steps give the same point.

mod cap;
mod enclosure;
mod gjk;
mod polytope;
mod simplex;

use smallvec::{SmallVec, smallvec};

use crate::algebra::{TINY, Vector};
use simplex::{weighted_sum, weights_in_triangle};

/// MuJoCo's default `ccd_iterations` and `ccd_tolerance`.
const ITERATIONS: usize = 35;
const TOLERANCE: f64 = 1e-6;

type Point = Vector<f64>;

impl Point {
    fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    fn divided_by(self, divisor: f64) -> Self {
        Self(self.0.map(|component| component / divisor))
    }
}

pub struct Capsule {
    pub centre: Point,
    /// It lies along the last.
    pub axes: [Point; 3],
    pub radius: f64,
    pub half_length: f64,
}

pub struct Cylinder {
    pub centre: Point,
    pub radius: f64,
    pub half_length: f64,
}

/// Where the capsule and the cylinder, each grown by half of the margin, reach into each other.
#[derive(Clone, Copy)]
pub struct Touch {
    pub points: [Point; 2],
    /// From the capsule to the cylinder.
    pub normal: Point,
    /// Negative if they do.
    pub distance: f64,
}

impl Touch {
    fn grown(self, [first, second]: [f64; 2]) -> Self {
        let points = [self.points[0] + self.normal * first, self.points[1] - self.normal * second];
        Self { points, normal: self.normal, distance: self.distance - (first + second) }
    }
}

/// A point of each shape.
#[derive(Clone, Copy)]
struct Vertex {
    points: [Point; 2],
    difference: Point,
    /// 1 if the second is on the cylinder's top, and -1 if on its bottom.
    side: f64,
}

/// Gives the vertex whose difference reaches furthest along a unit vector.
trait Support: Fn(Point) -> Vertex {}

impl<F: Fn(Point) -> Vertex> Support for F {}

fn sign(number: f64) -> f64 {
    if number >= 0.0 { 1.0 } else { -1.0 }
}

impl Capsule {
    fn furthest_of_axis(&self, direction: Point) -> Point {
        self.axes[2] * (sign(self.axes[2].dot(direction)) * self.half_length) + self.centre
    }

    fn furthest(&self, direction: Point) -> Point {
        let along = self.axes.map(|axis| axis.dot(direction));
        let [x, y, z] = along.map(|along| along * self.radius);
        weighted_sum(&[x, y, z + sign(along[2]) * self.half_length], self.axes) + self.centre
    }
}

impl Cylinder {
    fn furthest(&self, Vector([x, y, z]): Point) -> Point {
        let square = x * x + y * y;
        let scale = if square >= TINY * TINY { self.radius / square.sqrt() } else { 0.0 };
        Vector([x * scale, y * scale, sign(z) * self.half_length]) + self.centre
    }
}

impl Vertex {
    fn new(points: [Point; 2], direction: Point) -> Self {
        Self { points, difference: points[0] - points[1], side: sign(-direction.0[2]) }
    }
}

fn points_at(weights: &[f64], vertices: &[Vertex]) -> [Point; 2] {
    [0, 1].map(|shape| weighted_sum(weights, vertices.iter().map(|vertex| vertex.points[shape])))
}

/// The one or two places at which the shapes are within `margin` of each other, if they are.
pub fn touches(capsule: &Capsule, cylinder: &Cylinder, margin: f64) -> SmallVec<[Touch; 2]> {
    let Some((deepest, vertices)) = deepest_touch(capsule, cylinder, 0.5 * margin) else {
        return SmallVec::new();
    };
    let side = vertices[0].side;
    if vertices.iter().take(3).all(|vertex| vertex.side == side) {
        let ends = cap::lying_on(capsule, cylinder, side, deepest.normal, margin);
        if !ends.is_empty() {
            return ends;
        }
    }
    smallvec![deepest]
}

/// Also returns the vertices between which it lies.
fn deepest_touch(
    capsule: &Capsule,
    cylinder: &Cylinder,
    growth: f64,
) -> Option<(Touch, SmallVec<[Vertex; 4]>)> {
    // While the capsule's axis is outside the cylinder, their distance tells all.
    let of_axis = |toward: Point| {
        Vertex::new([capsule.furthest_of_axis(toward), cylinder.furthest(toward * -1.0)], toward)
    };
    let (apart, thicknesses) = (capsule.centre - cylinder.centre, [capsule.radius + growth, growth]);
    let found = gjk::approach(&of_axis, apart, thicknesses[0] + thicknesses[1], TINY)?;
    if found.distance > TOLERANCE {
        let points = points_at(&found.weights, &found.vertices);
        let normal = (points[1] - points[0]).normalised().0;
        let touch = Touch { points, normal, distance: found.distance }.grown(thicknesses);
        return (touch.distance < 0.0).then_some((touch, found.vertices));
    }

    let of_solids = |toward: Point| {
        let points =
            [capsule.furthest(toward) + toward * growth, cylinder.furthest(toward * -1.0) - toward * growth];
        Vertex::new(points, toward)
    };
    let found =
        gjk::approach(&of_solids, apart, 0.0, TOLERANCE).filter(|found| found.distance <= TOLERANCE)?;
    let mut polytope = enclosure::enclose(&found.vertices, &of_solids)?;
    let face = polytope.expand(&of_solids)?;
    let (corners, depth) = (face.corners.map(|corner| polytope.vertices[corner]), face.squared_depth.sqrt());
    let points =
        points_at(&weights_in_triangle(corners.map(|corner| corner.difference), face.normal), &corners);
    Some((Touch { points, normal: face.normal * depth.recip(), distance: -depth }, corners[..].into()))
}
