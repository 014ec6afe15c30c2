//! Integrates the orientation of a free joint.

use std::f64::consts::{PI, TAU};

use crate::algebra::{Quaternion, Vector};
use crate::lanes::Lanes;
use crate::trigonometry::Trigonometry;

/// `orientation` after `time` at the angular `velocity`, which is in the body's own frame.
#[inline(always)]
pub fn turn<V: Lanes>(
    orientation: Quaternion<V>,
    velocity: Vector<V>,
    time: f64,
    trigonometry: &mut Trigonometry,
) -> Quaternion<V> {
    let (axis, speed) = velocity.normalised();
    let mut half_angle = [[speed * time * 0.5; 2]];
    trigonometry.sin_cos(&mut half_angle);
    orientation.normalised() * Quaternion::about(axis, half_angle[0][0], half_angle[0][1])
}

/// The rate at which the rotation vector `turned` grows, for a body that has the angular `velocity` there.
///
/// Runge-Kutta's stages need this, since rotations about different axes do not add.
#[inline(always)]
pub fn rate_of_rotation_vector<V: Lanes>(mut turned: Vector<V>, velocity: Vector<V>) -> Vector<V> {
    /// A polynomial in the squared angle for (1 - θ / (2 tan(θ / 2))) / θ², highest power first.
    const SERIES: [f64; 9] = [
        1.230313397310169e-14,
        3.161551550077822e-13,
        1.3455485951057888e-11,
        5.282849430384459e-10,
        2.0876900642039142e-8,
        8.267194907152073e-7,
        3.30687830944332e-5,
        0.0013888888888859755,
        0.08333333333333338,
    ];
    const END_OF_SERIES: f64 = 3.0625;

    for lane in V::true_lanes(turned.dot(turned).above(PI * PI)) {
        let angle = turned.dot(turned).lanes()[lane].sqrt();
        for component in &mut turned.0 {
            component.lanes_mut()[lane] *= (angle - TAU * (angle / TAU + 0.5).floor()) / angle;
        }
    }
    let square = turned.dot(turned);
    let mut coefficient = square.constant(SERIES[0]);
    for term in &SERIES[1..] {
        coefficient = coefficient * square + *term;
    }
    for lane in V::true_lanes(!square.below(END_OF_SERIES)) {
        let (square, angle) = (square.lanes()[lane], square.lanes()[lane].sqrt());
        coefficient.lanes_mut()[lane] = (1.0 - angle / (2.0 * (angle / 2.0).tan())) / square;
    }
    let once = turned.cross(velocity);
    velocity + once * 0.5 + turned.cross(once) * coefficient
}
