//! Finds where the floor, spheres, capsules and a cylinder touch.

use crate::algebra::{TINY, Vector};
use crate::convex::{Capsule, Cylinder, touches};
use crate::description::{Geom, Pair, Shape};
use crate::lanes::{Lanes, vectorized};

/// One point at which a pair touches, in the lanes of `mask`.
#[derive(Clone, Copy)]
pub struct Contact<V: Lanes> {
    pub pair: &'static Pair,
    pub mask: V::Mask,
    /// Negative where the geoms overlap.
    pub distance: V,
    pub point: Vector<V>,
    /// From the first geom to the second.
    pub normal: Vector<V>,
    /// Zero without friction.
    pub tangents: [Vector<V>; 2],
}

/// A geom's centre and its z axis, along which a capsule lies.
#[derive(Clone, Copy)]
struct Placed<V> {
    centre: Vector<V>,
    axis: Vector<V>,
}

impl<V: Lanes> Placed<V> {
    #[inline(always)]
    fn of(geom: &Geom, placements: &[[V; 6]]) -> Self {
        let numbers = &placements[geom.id];
        Self { centre: Vector::from_slice(numbers), axis: Vector::from_slice(&numbers[3..]) }
    }
}

/// Appends the contacts of all `pairs`, in MuJoCo's order. They hold at least for these `lanes`.
#[inline(never)]
pub fn collide<V: Lanes>(
    pairs: &'static [Pair],
    lanes: V::Mask,
    placements: &[[V; 6]],
    side_axes: &[[V; 6]],
    contacts: &mut Vec<Contact<V>>,
) {
    vectorized!(placements[0][0], {
        for pair in pairs {
            let [a, b] = &pair.geoms;
            let apart = Vector::from_slice(&placements[b.id]) - Vector::from_slice(&placements[a.id]);
            if a.shape == Shape::Floor {
                if V::any(apart.0[2].below(pair.reach)) {
                    with_floor(pair, placements[a.id][2], Placed::of(b, placements), contacts);
                }
                continue;
            }
            let near = lanes & apart.dot(apart).below(pair.reach * pair.reach);
            if !V::any(near) {
                continue;
            }
            let (first, second) = (Placed::of(a, placements), Placed::of(b, placements));
            if b.shape == Shape::Cylinder {
                with_cylinder(pair, near, first, &side_axes[a.id], second.centre, contacts);
            } else {
                between_solids(pair, first, second, contacts);
            }
        }
    });
}

#[inline(always)]
fn with_floor<V: Lanes>(pair: &'static Pair, level: V, solid: Placed<V>, contacts: &mut Vec<Contact<V>>) {
    let (geom, zero, one) = (&pair.geoms[1], level.constant(0.0), level.constant(1.0));
    let (up, is_capsule) = (Vector([zero, zero, one]), geom.shape == Shape::Capsule);
    if geom.shape == Shape::Cylinder {
        // It stands on three points of its rim. Which ones does not matter, since it can neither tilt nor rise.
        let (distance, tangents) = (solid.centre.0[2] - level - geom.half_length, [up * zero; 2]);
        let mask = distance.below(pair.margin);
        return contacts
            .extend([Contact { pair, mask, distance, point: solid.centre, normal: up, tangents }; 3]);
    }
    for end in 0..1 + usize::from(is_capsule) {
        let [x, y, z] = (solid.centre + solid.axis * [geom.half_length, -geom.half_length][end]).0;
        let (height, distance) = (z - level, z - level - geom.radius);
        let mask = distance.below(pair.margin) & !height.above(pair.margin + geom.radius);
        if V::any(mask) {
            let point = Vector([x, y, z + (-distance * 0.5 - geom.radius)]);
            let hint = if is_capsule { solid.axis } else { Vector([zero, one, zero]) };
            contacts.push(Contact { pair, mask, distance, point, normal: up, tangents: tangents(up, hint) });
        }
    }
}

/// Searches in one of the `near` lanes after another.
#[inline(always)]
fn with_cylinder<V: Lanes>(
    pair: &'static Pair,
    near: V::Mask,
    placed: Placed<V>,
    side_axes: &[V; 6],
    centre: Vector<V>,
    contacts: &mut Vec<Contact<V>>,
) {
    let ([a, b], zero, first) = (&pair.geoms, side_axes[0].constant(0.0), contacts.len());
    let axes = [Vector::from_slice(side_axes), Vector::from_slice(&side_axes[3..]), placed.axis];
    for lane in V::true_lanes(near) {
        let axes = axes.map(|axis| axis.lane(lane));
        let capsule =
            Capsule { centre: placed.centre.lane(lane), axes, radius: a.radius, half_length: a.half_length };
        let cylinder = Cylinder { centre: centre.lane(lane), radius: b.radius, half_length: b.half_length };
        for (index, touch) in (first..).zip(touches(&capsule, &cylinder, pair.margin)) {
            if index == contacts.len() {
                let (distance, point) = (zero.constant(pair.margin), Vector([zero; 3]));
                contacts.push(Contact {
                    pair,
                    mask: near,
                    distance,
                    point,
                    normal: point,
                    tangents: [point; 2],
                });
            }
            let contact = &mut contacts[index];
            contact.distance.lanes_mut()[lane] = pair.margin + touch.distance;
            contact.mask = contact.distance.below(pair.margin);
            contact.point.set_lane(lane, (touch.points[0] + touch.points[1]) * 0.5);
            contact.normal.set_lane(lane, touch.normal.normalised().0);
        }
    }
}

/// The first lies in the plane of `normal` and `hint`, or is the x axis if they are parallel.
#[inline(always)]
fn tangents<V: Lanes>(normal: Vector<V>, hint: Vector<V>) -> [Vector<V>; 2] {
    let first = normal.cross(hint).cross(normal).normalised().0;
    [first, normal.cross(first)]
}

/// Two solids touch as the spheres do that lie at the nearest points of their axes.
#[inline(always)]
fn between_solids<V: Lanes>(
    pair: &'static Pair,
    first: Placed<V>,
    second: Placed<V>,
    contacts: &mut Vec<Contact<V>>,
) {
    let ([a, b], zero) = (&pair.geoms, first.centre.0[0].constant(0.0));
    let (all, axes) = (zero.equals(zero), [first.axis, second.axis]);
    if a.shape == Shape::Sphere {
        let along = second.axis.dot(first.centre - second.centre).clip(-b.half_length, b.half_length);
        return between_spheres(
            pair,
            all,
            [first.centre, second.axis * along + second.centre],
            axes,
            contacts,
        );
    }
    let (first, second) = (Segment::of(a, first), Segment::of(b, second));
    let (u, v, across) = (first.span, second.span, first.span.cross(second.span));
    let skew = (u.dot(u) * 1e-8 * v.dot(v)).less(across.dot(across));
    let crossing = (across.dot(v.cross(first.start - second.start)) / across.dot(across)).clip(0.0, 1.0);
    between_spheres(pair, all, first.nearest_points(second, crossing.only(skew)), axes, contacts);
    // Parallel capsules have a contact from each end of the first.
    if V::any(!skew) {
        between_spheres(pair, !skew, first.nearest_points(second, zero.constant(1.0)), axes, contacts);
    }
}

/// A capsule's axis.
#[derive(Clone, Copy)]
struct Segment<V> {
    start: Vector<V>,
    span: Vector<V>,
}

impl<V: Lanes> Segment<V> {
    #[inline(always)]
    fn of(geom: &Geom, placed: Placed<V>) -> Self {
        let half = placed.axis * geom.half_length;
        let start = placed.centre - half;
        Self { start, span: placed.centre + half - start }
    }

    /// Goes from the point at `fraction` of `self` to the nearest of `other`, and back if that is one of its ends.
    #[inline(always)]
    fn nearest_points(self, other: Self, mut fraction: V) -> [Vector<V>; 2] {
        let (u, v, apart) = (self.span, other.span, self.start - other.start);
        let along = (v.dot(apart) + u.dot(v) * fraction) / v.dot(v);
        let from_end = V::select(along.below(0.0), -u.dot(apart), u.dot(v) - u.dot(apart)) / u.dot(u);
        fraction.set(along.below(0.0) | along.above(1.0), from_end.clip(0.0, 1.0));
        [self.start + u * fraction, other.start + v * along.clip(0.0, 1.0)]
    }
}

#[inline(always)]
fn between_spheres<V: Lanes>(
    pair: &'static Pair,
    mask: V::Mask,
    centres: [Vector<V>; 2],
    axes: [Vector<V>; 2],
    contacts: &mut Vec<Contact<V>>,
) {
    let ([a, b], apart) = (&pair.geoms, centres[1] - centres[0]);
    let reach = pair.margin + a.radius + b.radius;
    let near = mask & !apart.dot(apart).above(reach * reach);
    if !V::any(near) {
        return;
    }
    let (mut normal, length) = apart.normalised();
    if V::any(length.below(TINY)) {
        normal = Vector::select(length.below(TINY), axes[0].cross(axes[1]).normalised().0, normal);
    }
    let distance = length - a.radius - b.radius;
    let (mask, point) =
        (near & distance.below(pair.margin), normal * (distance * 0.5 + a.radius) + centres[0]);
    let tangents = [Vector([length.constant(0.0); 3]); 2];
    contacts.push(Contact { pair, mask, distance, point, normal: normal.normalised().0, tangents });
}
