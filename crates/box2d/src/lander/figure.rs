//! The lander's hull and its two sprung legs. The numbers are Gymnasium's, and the masses those that Box2D derives.

use crate::engine::{Hinge, InverseMass, Part, Polygon, Vec2, vec2};
use crate::{SCALE, pixels};

/// From a leg's centre to the hull's origin, in pixels.
pub const LEG_AWAY: f64 = 20.0;
pub const LEG_DOWN: f64 = 18.0;
/// How far the legs are turned at the start.
pub const LEG_TILT: f64 = 0.05;
/// The direction in which each leg turns and has its hinge.
pub const LEG_SIDES: [f64; 2] = [-1.0, 1.0];

pub const HULL: Part = Part {
    polygon: Polygon::new(
        &[
            (pixels(17.0, -10.0), vec2(1.0, 0.0)),
            (pixels(17.0, 0.0), vec2(0.984_783_589_8, 0.173_785_328_9)),
            (pixels(14.0, 17.0), vec2(0.0, 1.0)),
            (pixels(-14.0, 17.0), vec2(-0.984_783_589_8, 0.173_785_328_9)),
            (pixels(-17.0, 0.0), vec2(-1.0, 0.0)),
            (pixels(-17.0, -10.0), vec2(0.0, -1.0)),
        ],
        vec2(3.867_083_1e-9, 0.101_307_176),
    ),
    inverse_mass: InverseMass::new(0.207_612_455, 1.275_704_26),
    center: vec2(0.0, 0.101_307_191),
    friction: 0.1,
};

const LEG: Part = Part {
    polygon: Polygon::rectangle(2.0 / SCALE, 8.0 / SCALE),
    inverse_mass: InverseMass::new(14.062_498_1, 558.363_831),
    center: Vec2::ZERO,
    friction: 0.2,
};

const fn hinge(leg: usize, limits: [f32; 2]) -> Hinge {
    Hinge {
        parts: [0, 1 + leg],
        anchors: [Vec2::ZERO, pixels(LEG_SIDES[leg] * LEG_AWAY, LEG_DOWN)],
        zero_angle: (LEG_SIDES[leg] * LEG_TILT) as f32,
        limits,
    }
}

pub const PARTS: &[Part] = &[HULL, LEG, LEG];
pub const HINGES: &[Hinge] = &[hinge(0, [0.4, 0.9]), hinge(1, [-0.9, -0.4])];
