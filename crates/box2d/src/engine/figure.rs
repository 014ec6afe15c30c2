//! What never changes about a figure: its parts, and the hinges between them.

use super::geometry::Vec2;
use super::lanes::{Lanes, Lanewise, lanewise};
use super::shape::Polygon;

pub const MAX_PARTS: usize = 5;

/// A hull with two like legs. It is a type, so that the solver is compiled for its masses and its joints.
pub trait Figure: 'static {
    /// The hull, and then each leg from the hull outwards. There are at most [`MAX_PARTS`].
    const PARTS: &[Part];
    /// Hinge `k` holds part `k + 1`.
    const HINGES: &[Hinge];
    /// The number of parts in a leg.
    const LEG: usize = Self::HINGES.len() / 2;

    /// The reference visits the hinges from the second leg's foot up to the hull, and then down the first leg.
    #[inline(always)]
    fn hinge_at_turn(turn: usize) -> usize {
        if turn < Self::LEG { Self::HINGES.len() - 1 - turn } else { turn - Self::LEG }
    }
}

/// The shape and the mass of one body.
pub struct Part {
    pub polygon: Polygon,
    pub inverse_mass: InverseMass,
    /// The centre of mass, in the polygon's coordinates.
    pub center: Vec2,
    pub friction: f32,
}

/// One over a body's mass, and one over its moment of inertia.
#[derive(Clone, Copy)]
pub struct InverseMass<T = f32> {
    pub linear: T,
    pub angular: T,
}

lanewise!(InverseMass { linear, angular });

impl InverseMass {
    pub const fn new(linear: f64, angular: f64) -> Self {
        Self { linear: linear as f32, angular: angular as f32 }
    }

    /// The same in every lane.
    #[inline(always)]
    pub fn in_lanes<T: Lanes>(self, like: T) -> InverseMass<T> {
        InverseMass { linear: like.constant(self.linear), angular: like.constant(self.angular) }
    }
}

/// A pin through two parts, with a motor and two stops.
pub struct Hinge {
    /// The parent and the child.
    pub parts: [usize; 2],
    /// Where the pin is, in each one's coordinates.
    pub anchors: [Vec2; 2],
    /// The child's angle to the parent that counts as zero.
    pub zero_angle: f32,
    /// The least and the greatest angle.
    pub limits: [f32; 2],
}
