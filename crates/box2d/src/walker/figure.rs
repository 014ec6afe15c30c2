//! The walker's hull, and a thigh and a shin for each leg. The numbers are Gymnasium's, and the masses those that
//! Box2D derives.

use crate::engine::{Hinge, InverseMass, Part, Polygon, Vec2, vec2};
use crate::{SCALE, pixels};

/// Of a thigh or a shin.
pub const LIMB_LENGTH: f64 = 34.0 / SCALE;
/// How far the hips are below the hull's origin.
pub const HIP_DOWN: f64 = 8.0 / SCALE;
/// How far each leg is turned at the start.
pub const LEG_TILTS: [f64; 2] = [-0.05, 0.05];

const HULL: Part = Part {
    polygon: Polygon::new(
        &[
            (pixels(34.0, -8.0), vec2(1.0, 0.0)),
            (pixels(34.0, 1.0), vec2(0.274_721_145_6, 0.961_524_009_7)),
            (pixels(6.0, 9.0), vec2(0.0, 1.0)),
            (pixels(-30.0, 9.0), vec2(-1.0, 0.0)),
            (pixels(-30.0, -8.0), vec2(0.0, -1.0)),
        ],
        vec2(-0.020_036_447_8, -0.005_646_630_19),
    ),
    inverse_mass: InverseMass::new(0.184_426_218, 0.500_151_277),
    center: vec2(-0.020_036_436_6, -0.005_646_640_43),
    friction: 0.1,
};

const fn limb(half_width: f64, inverse_mass: InverseMass) -> Part {
    Part {
        polygon: Polygon::rectangle(half_width / SCALE, LIMB_LENGTH / 2.0),
        inverse_mass,
        center: Vec2::ZERO,
        friction: 0.2,
    }
}

const THIGH: Part = limb(4.0, InverseMass::new(3.308_823_59, 29.291_223_5));
const SHIN: Part = limb(3.2, InverseMass::new(4.136_029_24, 37.318_801_9));
const LIMB_TOP: Vec2 = vec2(0.0, LIMB_LENGTH / 2.0);

const fn hip(leg: usize) -> Hinge {
    let anchors = [vec2(0.0, -HIP_DOWN), LIMB_TOP];
    Hinge { parts: [0, 1 + 2 * leg], anchors, zero_angle: LEG_TILTS[leg] as f32, limits: [-0.8, 1.1] }
}

const fn knee(leg: usize) -> Hinge {
    let anchors = [vec2(0.0, -LIMB_LENGTH / 2.0), LIMB_TOP];
    Hinge { parts: [1 + 2 * leg, 2 + 2 * leg], anchors, zero_angle: 0.0, limits: [-1.6, -0.1] }
}

pub const PARTS: &[Part] = &[HULL, THIGH, SHIN, THIGH, SHIN];
pub const HINGES: &[Hinge] = &[hip(0), knee(0), hip(1), knee(1)];
