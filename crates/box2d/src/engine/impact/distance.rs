//! The distance between two convex shapes, by the method of Gilbert, Johnson and Keerthi.

use crate::engine::geometry::{Pose, Vec2};
use crate::engine::shape::furthest;

const MAX_ITERATIONS: usize = 20;

/// Two shapes at one moment.
pub struct Pair<'a> {
    pub vertices: [&'a [Vec2]; 2],
    pub poses: [Pose; 2],
}

impl Pair<'_> {
    /// A vertex of one of the shapes, in the world.
    #[inline]
    pub fn vertex(&self, shape: usize, index: usize) -> Vec2 {
        self.poses[shape].apply(self.vertices[shape][index])
    }

    /// The index of a shape's vertex that reaches furthest in a direction of the world.
    #[inline]
    pub fn furthest(&self, shape: usize, direction: Vec2) -> usize {
        furthest(self.vertices[shape], self.poses[shape].rotation.undo(direction))
    }

    #[inline]
    fn corner(&self, indices: [usize; 2]) -> Corner {
        let points = [self.vertex(0, indices[0]), self.vertex(1, indices[1])];
        Corner { indices, points, gap: points[1] - points[0] }
    }
}

/// A vertex of each shape.
#[derive(Clone, Copy)]
pub struct Corner {
    pub indices: [usize; 2],
    points: [Vec2; 2],
    /// From the first to the second. The shapes are as far apart as the hull of all gaps is from zero.
    gap: Vec2,
}

/// The features in which two shapes come closest.
#[derive(Clone, Copy)]
pub enum Closest {
    Corner(Corner),
    /// A point between two corners, with the weight of each.
    Side([Corner; 2], [f32; 2]),
}

impl Closest {
    /// Searches from what was closest a moment ago, if anything. There is no result if the shapes overlap.
    pub fn find(pair: &Pair, earlier: Option<Self>) -> Option<Self> {
        let (mut closest, mut newest) = Self::resume(pair, earlier);
        for _ in 0..MAX_ITERATIONS {
            let visited = [closest.corners()[0], closest.corners()[closest.corners().len() - 1]];
            let visited = [visited[0].indices, visited[1].indices, newest.unwrap_or(visited[0]).indices];
            closest = match (closest, newest) {
                (_, None) => closest,
                (Self::Corner(first), Some(second)) => Self::on_segment([first, second]),
                (Self::Side([first, second], _), Some(third)) => Self::on_triangle([first, second, third])?,
            };
            let direction = closest.toward_zero();
            if direction.dot(direction) < f32::EPSILON * f32::EPSILON {
                break;
            }
            let indices = [pair.furthest(0, -direction), pair.furthest(1, direction)];
            if visited.contains(&indices) {
                break;
            }
            newest = Some(pair.corner(indices));
        }
        Some(closest)
    }

    /// The one or two corners to start from. An earlier side is of no use once its length has halved or doubled.
    fn resume(pair: &Pair, earlier: Option<Self>) -> (Self, Option<Corner>) {
        match earlier {
            Some(Self::Corner(corner)) => return (Self::Corner(pair.corner(corner.indices)), None),
            Some(Self::Side(old, _)) => {
                let new = old.map(|corner| pair.corner(corner.indices));
                let [before, now] = [old, new].map(|[first, second]| (first.gap - second.gap).length());
                if !(now < 0.5 * before || 2.0 * before < now || now < f32::EPSILON) {
                    return (Self::Corner(new[0]), Some(new[1]));
                }
            }
            None => {}
        }
        (Self::Corner(pair.corner([0, 0])), None)
    }

    fn corners(&self) -> &[Corner] {
        match self {
            Self::Corner(corner) => std::slice::from_ref(corner),
            Self::Side(corners, _) => corners,
        }
    }

    pub fn distance(&self) -> f32 {
        let point = |shape: usize| match self {
            Self::Corner(corner) => corner.points[shape],
            Self::Side([first, second], weights) => {
                first.points[shape] * weights[0] + second.points[shape] * weights[1]
            }
        };
        (point(0) - point(1)).length()
    }

    fn toward_zero(&self) -> Vec2 {
        match self {
            Self::Corner(corner) => -corner.gap,
            Self::Side([first, second], _) => {
                let side = second.gap - first.gap;
                if side.cross(-first.gap) > 0.0 { -side.right() } else { side.right() }
            }
        }
    }

    fn on_side(corners: [Corner; 2]) -> Self {
        let shares = shares(corners);
        let scale = 1.0 / (shares[0] + shares[1]);
        Self::Side(corners, shares.map(|share| share * scale))
    }

    fn on_segment(corners: [Corner; 2]) -> Self {
        match shares(corners) {
            [_, second] if second <= 0.0 => Self::Corner(corners[0]),
            [first, _] if first <= 0.0 => Self::Corner(corners[1]),
            _ => Self::on_side(corners),
        }
    }

    /// There is no result if zero is inside. The order of the tests settles what rounding leaves in doubt.
    fn on_triangle([a, b, c]: [Corner; 3]) -> Option<Self> {
        let winding = (b.gap - a.gap).cross(c.gap - a.gap);
        let faces_zero = |from: Corner, to: Corner| winding * from.gap.cross(to.gap) <= 0.0;
        let is_between = |shares: [f32; 2]| shares[0] > 0.0 && shares[1] > 0.0;
        let (ab, ac, bc) = (shares([a, b]), shares([a, c]), shares([b, c]));
        if ab[1] <= 0.0 && ac[1] <= 0.0 {
            Some(Self::Corner(a))
        } else if is_between(ab) && faces_zero(a, b) {
            Some(Self::on_side([a, b]))
        } else if is_between(ac) && faces_zero(c, a) {
            Some(Self::on_side([a, c]))
        } else if ab[0] <= 0.0 && bc[1] <= 0.0 {
            Some(Self::Corner(b))
        } else if ac[0] <= 0.0 && bc[0] <= 0.0 {
            Some(Self::Corner(c))
        } else {
            (is_between(bc) && faces_zero(b, c)).then(|| Self::on_side([c, b]))
        }
    }
}

/// In what proportion two corners make up the point of their line that is nearest to zero.
#[inline]
fn shares([first, second]: [Corner; 2]) -> [f32; 2] {
    let side = second.gap - first.gap;
    [second.gap.dot(side), -first.gap.dot(side)]
}
