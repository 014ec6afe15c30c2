//! The two points at which a capsule lies on a cylinder's flat end.

use smallvec::SmallVec;

use super::{Capsule, Cylinder, Point, Touch};
use crate::algebra::{Real, TINY, Vector};

/// The cosine and the sine of the angle, about 5.1°, within which directions count as parallel and as perpendicular.
const PARALLEL: f64 = 0.996;
const PERPENDICULAR: f64 = 0.0888;

/// The sines of the sixteen corners that stand for the rim, with MuJoCo's digits.
#[expect(clippy::approx_constant, reason = "more digits would give other bits")]
const SINES: [f64; 16] = {
    let (low, high) = (0.38268343236509, 0.923879532511287);
    let (rising, falling) = (0.707106781186547, 0.707106781186548);
    [0.0, low, rising, high, 1.0, high, falling, low, 0.0, -low, -rising, -high, -1.0, -high, -falling, -low]
};

/// The ends of the stretch of the capsule that is over the top or under the bottom, as `side` is 1 or -1. There are none
/// unless the capsule is level, and the `normal` of its deepest point upright.
pub fn lying_on(
    capsule: &Capsule,
    cylinder: &Cylinder,
    side: f64,
    normal: Point,
    margin: f64,
) -> SmallVec<[Touch; 2]> {
    let (outward, axis) = (Vector([0.0, 0.0, side]), capsule.axes[2]);
    if !(-normal.dot(outward) > PARALLEL * normal.length() && axis.0[2].abs() < PERPENDICULAR) {
        return SmallVec::new();
    }
    let corner = |index: usize| {
        let (cosine, sine) = (SINES[(index + 4) % 16], SINES[index % 16]);
        cylinder.centre
            + Vector([cylinder.radius * cosine, cylinder.radius * -sine * side, cylinder.half_length * side])
    };
    let (middle, half) = (capsule.centre - outward * capsule.radius, axis * capsule.half_length);
    let whole = [middle - half, middle + half];
    let Some(ends) =
        (0..16).try_fold(whole, |ends, index| clip(ends, corner(index), corner(index + 1), outward))
    else {
        return SmallVec::new();
    };
    let height = |end: Point| (end - corner(0)).dot(outward);
    let mut near: SmallVec<[Point; 2]> = ends.into_iter().filter(|&end| height(end) <= margin).collect();
    let [gap, a, b, span] = [ends[1] - ends[0], ends[0], ends[1], whole[1] - whole[0]].map(|it| it.dot(it));
    if gap <= a.max(b).max(span) * 1e-24 {
        near.truncate(1);
    }
    let touch = |end: Point| {
        let (on_cap, normal) = (end - outward * height(end), outward * -1.0);
        let points = [on_cap - normal * height(end), on_cap];
        Touch { points, normal, distance: height(end) }.grown([0.5 * margin; 2])
    };
    near.into_iter().map(touch).collect()
}

/// What is left of a segment inside the wall that stands on the rim from `corner` to `next`.
fn clip(mut ends: [Point; 2], corner: Point, next: Point, outward: Point) -> Option<[Point; 2]> {
    let inward = (next - corner).cross(corner + outward - corner).normalised().0;
    let [first, second] = ends.map(|end| (end - corner).dot(inward));
    let outside = match (first > -TINY, second > -TINY) {
        (true, true) => return Some(ends),
        (false, false) => return None,
        (is_first_inside, _) => usize::from(is_first_inside),
    };
    ends[outside] = ends[0] + (ends[1] - ends[0]) * (first / (first - second)).clip(0.0, 1.0);
    Some(ends)
}
