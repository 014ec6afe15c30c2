//! When a moving polygon first comes within reach of a fixed shape, by conservative advancement.

use std::f32::consts::TAU;

use super::distance::{Closest, Pair};
use crate::engine::figure::Part;
use crate::engine::geometry::{Pose, Vec2};
use crate::engine::motion::Position;
use crate::engine::{SKIN, SLOP};

/// The distance that the search aims at. It lies within the skins, so that the shapes then touch.
const TARGET: f32 = (2.0 * SKIN - 3.0 * SLOP).max(SLOP);
const TOLERANCE: f32 = 0.25 * SLOP;
/// Shapes that keep further apart than this have no impact.
pub const IMPACT_DISTANCE: f32 = TARGET + TOLERANCE;
const TOO_DEEP: f32 = TARGET - TOLERANCE;

const MAX_AXES: usize = 20;
const MAX_VERTEX_PAIRS: usize = 16;
const MAX_ROOT_ITERATIONS: usize = 50;

/// A body's move past a piece of terrain, from time 0 to time 1.
pub struct Sweep<'a> {
    part: &'a Part,
    start: Position,
    end: Position,
    terrain: &'a [Vec2],
    body_is_first: bool,
}

impl<'a> Sweep<'a> {
    pub fn new(
        part: &'a Part,
        start: Position,
        end: Position,
        terrain: &'a [Vec2],
        body_is_first: bool,
    ) -> Self {
        // This rounds a negative angle, as the reference does.
        let whole_turns = TAU * (start.angular / TAU).floor();
        let [start, end] = [start, end].map(|at| Position { angular: at.angular - whole_turns, ..at });
        Self { part, start, end, terrain, body_is_first }
    }

    #[inline]
    fn at(&self, time: f32) -> Pair<'a> {
        let (body, pose) = (self.part.polygon.vertices(), self.start.toward(self.end, time).pose(self.part));
        if self.body_is_first {
            Pair { vertices: [body, self.terrain], poses: [pose, Pose::IDENTITY] }
        } else {
            Pair { vertices: [self.terrain, body], poses: [Pose::IDENTITY, pose] }
        }
    }
}

/// A direction along which two shapes are apart.
enum Axis {
    /// From a vertex of the first shape to one of the second. It is fixed in the world.
    BetweenVertices(Vec2),
    /// Out of a side of one shape, with which it moves. The vectors are in that shape's coordinates.
    OutOfSide { owner: usize, normal: Vec2, midpoint: Vec2 },
}

impl Axis {
    fn new(pair: &Pair, closest: &Closest) -> Self {
        let [first, second] = match closest {
            Closest::Corner(corner) => {
                let gap = pair.vertex(1, corner.indices[1]) - pair.vertex(0, corner.indices[0]);
                return Self::BetweenVertices(gap.unit());
            }
            Closest::Side(corners, _) => corners.map(|corner| corner.indices),
        };
        let owner = usize::from(first[0] == second[0]);
        let [from, to] = [first, second].map(|indices| pair.vertices[owner][indices[owner]]);
        let (normal, midpoint) = ((to - from).right().unit(), (from + to) * 0.5);
        let points_away = Self::OutOfSide { owner, normal, midpoint }.separation(pair, first) < 0.0;
        Self::OutOfSide { owner, normal: if points_away { -normal } else { normal }, midpoint }
    }

    /// The vertex of each shape that reaches furthest toward the other.
    fn deepest(&self, pair: &Pair) -> [usize; 2] {
        match *self {
            Self::BetweenVertices(axis) => [pair.furthest(0, axis), pair.furthest(1, -axis)],
            // The owner's is never looked at.
            Self::OutOfSide { owner, normal, .. } => {
                [pair.furthest(1 - owner, -pair.poses[owner].rotation.apply(normal)); 2]
            }
        }
    }

    #[inline]
    fn separation(&self, pair: &Pair, vertices: [usize; 2]) -> f32 {
        match *self {
            Self::BetweenVertices(axis) => {
                (pair.vertex(1, vertices[1]) - pair.vertex(0, vertices[0])).dot(axis)
            }
            Self::OutOfSide { owner, normal, midpoint } => {
                let (pose, other) = (pair.poses[owner], 1 - owner);
                (pair.vertex(other, vertices[other]) - pose.apply(midpoint)).dot(pose.rotation.apply(normal))
            }
        }
    }
}

/// There is none if the shapes keep apart, nor if they overlap from the start.
pub fn time_of_impact(sweep: &Sweep) -> Option<f32> {
    let (mut safe_time, mut earlier) = (0.0, None);
    for _ in 0..MAX_AXES {
        let now = sweep.at(safe_time);
        let closest = Closest::find(&now, earlier)?;
        let distance = closest.distance();
        if distance < IMPACT_DISTANCE {
            return (distance > 0.0).then_some(safe_time);
        }
        earlier = Some(closest);

        // Shorten the rest of the move until no vertex passes too far along the axis.
        let (axis, mut end_time) = (Axis::new(&now, &closest), 1.0);
        for _ in 0..MAX_VERTEX_PAIRS {
            let then = sweep.at(end_time);
            let vertices = axis.deepest(&then);
            let at_end = axis.separation(&then, vertices);
            if at_end > IMPACT_DISTANCE {
                return None;
            } else if at_end > TOO_DEEP {
                safe_time = end_time;
                break;
            }
            let at_start = axis.separation(&now, vertices);
            if at_start <= IMPACT_DISTANCE {
                return (at_start >= TOO_DEEP).then_some(safe_time);
            }
            let separation = |time| axis.separation(&sweep.at(time), vertices);
            end_time =
                time_at_target((safe_time, at_start), (end_time, at_end), separation).unwrap_or(end_time);
        }
    }
    None
}

/// Narrows two times, each with its separation, by bisection and by the secant in turn.
fn time_at_target(
    mut early: (f32, f32),
    mut late: (f32, f32),
    separation: impl Fn(f32) -> f32,
) -> Option<f32> {
    for iteration in 0..MAX_ROOT_ITERATIONS {
        let time = match iteration % 2 {
            0 => 0.5 * (early.0 + late.0),
            _ => early.0 + (TARGET - early.1) * (late.0 - early.0) / (late.1 - early.1),
        };
        let found = separation(time);
        if (found - TARGET).abs() < TOLERANCE {
            return Some(time);
        }
        *(if found > TARGET { &mut early } else { &mut late }) = (time, found);
    }
    None
}
