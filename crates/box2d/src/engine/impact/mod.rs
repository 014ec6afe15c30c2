//! Keeps a fast body from passing into the terrain: it is taken back to the moment of impact, pushed clear, and
//! moved on for the rest of the step. Its joints take no part.

mod distance;
mod mover;
mod response;
mod search;

use fearless_simd::Level;
use smallvec::SmallVec;

use super::TIME_STEP;
use super::body::Body;
use super::figure::Part;
use super::geometry::{Bounds, least};
use super::placement::Placement;
use super::simd::{BLOCK, run_in_blocks};
use super::terrain::{AnyPiece, Terrain};
use mover::{Candidate, Mover};
use response::StopBodies;
use search::{IMPACT_DISTANCE, Sweep};

/// A contact is passed over once it has been chosen more often than this in a step.
const MAX_IMPACTS: u8 = 8;
/// An impact after this fraction of the step is left to the next.
const TOO_LATE: f32 = 1.0 - 10.0 * f32::EPSILON;

/// So many bodies are dealt with side by side.
const WAITING: usize = 4 * BLOCK;

/// The bodies, of any worlds, that have an impact to be solved.
pub struct Impacts<'a> {
    level: Option<Level>,
    waiting: SmallVec<[Mover<'a>; WAITING]>,
}

impl<'a> Impacts<'a> {
    #[inline(always)]
    pub fn new(level: Option<Level>) -> Self {
        Self { level, waiting: SmallVec::new() }
    }

    /// Takes a body that has moved from `start`. Its step is over after the next [`Self::resolve`].
    #[inline]
    pub fn check(&mut self, body: &'a mut Body, start: &Placement, part: &'a Part, terrain: &'a Terrain) {
        let clearance = Clearance::new(body, start, part);
        if body.contacts.iter().all(|contact| clearance.misses(terrain.piece(contact.piece))) {
            return;
        }
        let mut mover = Mover { body, part, terrain, elapsed: 0.0, candidates: SmallVec::new() };
        if mover.go_to_next_impact(start) {
            self.waiting.push(mover);
        }
        while self.waiting.len() == WAITING {
            self.solve_one_each();
        }
    }

    pub fn resolve(&mut self) {
        while !self.waiting.is_empty() {
            self.solve_one_each();
        }
    }

    fn solve_one_each(&mut self) {
        self.waiting.sort_unstable_by_key(|mover| mover.body.touching.len());
        run_in_blocks(self.level, &StopBodies, &mut self.waiting);
        self.waiting.retain_mut(|mover| {
            let (start, body) = (mover.body.placement, &mut *mover.body);
            body.start = body.position;
            body.position.advance(&mut body.velocity, (1.0 - mover.elapsed) * TIME_STEP);
            body.place(mover.part);
            body.follow_move(&start, mover.part, mover.terrain);
            mover.go_to_next_impact(&start)
        });
    }
}

impl Mover<'_> {
    /// Returns whether the move from `start` has an impact. If so, the body is left there, clear of what it touches.
    fn go_to_next_impact(&mut self, start: &Placement) -> bool {
        self.time_candidates(start);
        let Some(first) = self.rewind_to_first_touch() else { return false };
        self.body.touching.clear();
        self.body.touching.push(first as u32);
        for other in (0..self.candidates.len()).rev().filter(|&other| other != first) {
            self.candidates[other].is_disabled = false;
            if self.body.update_contact(other, self.part, self.terrain) {
                self.body.touching.push(other as u32);
            }
        }
        response::move_clear(self.body, self.part);
        true
    }

    fn time_candidates(&mut self, start: &Placement) {
        let (body, clearance) = (&*self.body, Clearance::new(self.body, start, self.part));
        self.candidates.resize(body.contacts.len(), Candidate::default());
        for (candidate, contact) in self.candidates.iter_mut().zip(&body.contacts) {
            let piece = self.terrain.piece(contact.piece);
            let is_passed_over = candidate.is_disabled || candidate.times_chosen > MAX_IMPACTS;
            let hit = if is_passed_over || clearance.misses(piece) {
                None
            } else {
                find_hit(body, self.part, piece)
            };
            candidate.time = hit.map_or(1.0, |t| (self.elapsed + (1.0 - self.elapsed) * t).min(1.0));
        }
    }

    /// Takes the body back to the earliest candidate that does touch at its time, and returns its index.
    fn rewind_to_first_touch(&mut self) -> Option<usize> {
        let (body, candidates) = (&mut *self.body, &mut self.candidates);
        loop {
            let (age, time) = least(candidates.iter().rev().map(|candidate| candidate.time));
            if time > TOO_LATE {
                return None;
            }
            let (index, end) = (candidates.len() - 1 - age, (body.position, body.placement));
            candidates[index].times_chosen += 1;
            body.position = body.start.toward(body.position, (time - self.elapsed) / (1.0 - self.elapsed));
            body.place(self.part);
            if body.update_contact(index, self.part, self.terrain) {
                self.elapsed = time;
                return Some(index);
            }
            (candidates[index].is_disabled, candidates[index].time) = (true, 1.0);
            (body.position, body.placement) = end;
        }
    }
}

/// The fraction of its remaining move at which the body hits a piece.
fn find_hit(body: &Body, part: &Part, piece: AnyPiece) -> Option<f32> {
    let (vertices, body_is_first) = match piece {
        AnyPiece::Edge(edge) => (&edge.shape.ends[..], false),
        AnyPiece::Block(block) => (block.shape.vertices(), body.proxy < block.outline.proxy),
    };
    search::time_of_impact(&Sweep::new(part, body.start, body.position, vertices, body_is_first))
}

/// A quick proof that a search would find nothing, which spares most of them.
struct Clearance<'a> {
    ends: [&'a Placement; 2],
    /// A vertex that keeps this far from a line at both ends of the move is never within reach of it.
    margin: f32,
    bounds: Bounds,
}

impl<'a> Clearance<'a> {
    #[inline]
    fn new(body: &'a Body, start: &'a Placement, part: &Part) -> Self {
        let turn = body.angle() - body.start.angular;
        // How far a vertex's arc can stray from its chord, and generous room for the search's rounding.
        let radius = part.polygon.reach + part.center.x.abs() + part.center.y.abs();
        let (bulge, rounding) = (radius * turn * turn / 8.0, 0.001 + 1e-6 * body.angle().abs());
        let margin = IMPACT_DISTANCE + bulge + rounding;
        let bounds = start.bounds.union(body.placement.bounds).widened(margin);
        Self { ends: [start, &body.placement], margin, bounds }
    }

    #[inline]
    fn misses(&self, piece: AnyPiece) -> bool {
        if !self.bounds.overlaps(&Bounds::around(&piece.outline().corners)) {
            return true;
        }
        let AnyPiece::Edge(edge) = piece else { return false };
        let (upwards, point) = (-edge.shape.normal, edge.shape.ends[0]);
        self.ends.iter().all(|placement| placement.height_above(upwards, point) > self.margin)
    }
}
