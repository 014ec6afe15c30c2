//! What is kept of a body while its impacts are solved.

use smallvec::SmallVec;

use crate::engine::body::{Body, USUAL_CONTACTS};
use crate::engine::figure::Part;
use crate::engine::terrain::Terrain;

/// What is known of one contact during a step.
#[derive(Clone, Copy, Default)]
pub struct Candidate {
    /// The fraction of the step at which the body hits it, or 1.
    pub time: f32,
    pub times_chosen: u8,
    /// Whether it proved not to touch at that time.
    pub is_disabled: bool,
}

/// A body on its way through a step.
pub struct Mover<'a> {
    pub body: &'a mut Body,
    pub part: &'a Part,
    pub terrain: &'a Terrain,
    /// The fraction of the step at which it had its last impact.
    pub elapsed: f32,
    /// One for each contact.
    pub candidates: SmallVec<[Candidate; USUAL_CONTACTS]>,
}
