//! One moving body, and its contacts with the terrain.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::figure::Part;
use super::geometry::{Bounds, Pose, Rotation, Vec2};
use super::impulse::ContactImpulse;
use super::manifold::{self, Manifold};
use super::motion::{Position, Velocity};
use super::placement::Placement;
use super::terrain::{AnyPiece, PieceId, Terrain};
use super::{ANGULAR_SLOP, SKIN, TIME_STEP};

/// More contacts than a body has in ordinary play. Only further ones allocate.
pub const USUAL_CONTACTS: usize = 16;

/// A body and a piece of terrain whose fat boxes overlap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contact {
    pub piece: PieceId,
    pub friction: f32,
    /// There is one while they touch.
    pub manifold: Option<Manifold>,
    /// What the solver found for each point, from which it starts in the next step.
    pub impulses: [ContactImpulse; 2],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    pub position: Position,
    pub velocity: Velocity,
    pub is_awake: bool,
    /// Set when any contact begins to touch and cleared when any stops, even if another still touches.
    pub is_grounded: bool,
    /// Whether it has ever touched the terrain.
    pub has_touched: bool,
    /// As in [`Outline`](super::Outline).
    pub proxy: u32,
    seconds_at_rest: f32,
    fat_box: Bounds,
    /// Oldest first. The reference visits them newest first.
    pub(super) contacts: Vec<Contact>,
    /// The indices of the contacts that touched when the step began, newest first.
    #[serde(skip)]
    pub(super) touching: SmallVec<[u32; USUAL_CONTACTS]>,
    /// For `position`, except while the solver runs.
    #[serde(skip)]
    pub(super) placement: Placement,
    /// For `position`, as the solver leaves it.
    #[serde(skip)]
    pub(super) solved_pose: Pose,
    /// Where the body was when the step began.
    #[serde(skip)]
    pub(super) start: Position,
}

impl Body {
    /// Where the origin of the part's polygon is.
    pub fn origin(&self) -> Vec2 {
        self.placement.pose.origin
    }

    /// Where a point in the polygon's coordinates is.
    pub fn locate(&self, point: Vec2) -> Vec2 {
        self.placement.pose.apply(point)
    }

    pub fn angle(&self) -> f32 {
        self.position.angular
    }

    /// Applies an impulse at a point of the world.
    pub fn push(&mut self, part: &Part, impulse: Vec2, point: Vec2) {
        self.velocity.push_at(part.inverse_mass, impulse, point - self.position.linear);
    }

    /// Starts anew, at rest.
    pub(super) fn spawn(&mut self, part: &Part, terrain: &Terrain, origin: Vec2, angle: f32, proxy: u32) {
        let pose = Pose { origin, rotation: Rotation::by(angle) };
        let mut contacts = std::mem::take(&mut self.contacts);
        contacts.clear();
        *self = Self {
            position: Position { linear: pose.apply(part.center), angular: angle },
            is_awake: true,
            proxy,
            fat_box: Placement::new(&part.polygon, pose).bounds.widened(SKIN).widened(Bounds::FAT_MARGIN),
            contacts,
            ..Self::default()
        };
        self.prepare(part);
        self.find_contacts(part, terrain);
    }

    /// Sets up what a snapshot leaves out.
    pub(super) fn prepare(&mut self, part: &Part) {
        self.contacts.reserve(USUAL_CONTACTS);
        self.place(part);
    }

    /// Brings the placement up to date with the position.
    #[inline]
    pub(super) fn place(&mut self, part: &Part) {
        self.placement = Placement::new(&part.polygon, self.position.pose(part));
    }

    /// Drops the contacts that the body has left behind, and finds where the others touch.
    #[inline]
    pub(super) fn update_contacts(&mut self, part: &Part, terrain: &Terrain) {
        self.touching.clear();
        for index in (0..self.contacts.len()).rev() {
            let (contact, piece) = (&self.contacts[index], terrain.piece(self.contacts[index].piece));
            let stays_clear = contact.manifold.is_none()
                && matches!(piece, AnyPiece::Edge(edge) if manifold::is_clear_of(&self.placement, &edge.shape));
            if !piece.fat_box().overlaps(&self.fat_box) {
                self.is_grounded &= self.contacts.remove(index).manifold.is_none();
                self.touching.iter_mut().for_each(|newer| *newer -= 1);
            } else if !stays_clear && self.update_contact(index, part, terrain) {
                self.touching.push(index as u32);
            }
        }
    }

    /// Finds where one contact touches, and returns whether it does.
    pub(super) fn update_contact(&mut self, index: usize, part: &Part, terrain: &Terrain) -> bool {
        let contact = &mut self.contacts[index];
        let found = match terrain.piece(contact.piece) {
            AnyPiece::Edge(edge) => manifold::with_edge(&part.polygon, &self.placement, &edge.shape),
            AnyPiece::Block(block) => {
                let body_is_first = self.proxy < block.outline.proxy;
                manifold::with_block(&part.polygon, self.placement.pose, &block.shape, body_is_first)
            }
        };
        if found.is_none() && contact.manifold.is_none() {
            return false;
        }
        if found.is_some() != contact.manifold.is_some() {
            self.is_grounded = found.is_some();
            self.has_touched = true;
        }
        let old_impulses = std::mem::take(&mut contact.impulses);
        if let (Some(old), Some(new)) = (&contact.manifold, &found) {
            for (impulse, point) in contact.impulses.iter_mut().zip(new.points()) {
                if let Some(same) = old.points().iter().position(|old| old.features == point.features) {
                    *impulse = old_impulses[same];
                }
            }
        }
        contact.manifold = found;
        found.is_some()
    }

    /// The `slot`th of the contacts that touch.
    #[inline(always)]
    pub(super) fn touching_contact(&self, slot: usize) -> Option<&Contact> {
        self.touching.get(slot).map(|&index| &self.contacts[index as usize])
    }

    /// After a move from `start`, makes sure that the fat box holds all of it.
    #[inline]
    pub(super) fn follow_move(&mut self, start: &Placement, part: &Part, terrain: &Terrain) {
        let swept = start.bounds.union(self.placement.bounds).widened(SKIN);
        let displacement = self.origin() - start.pose.origin;
        let (holds, grown) =
            (self.fat_box.contains(&swept), swept.widened(Bounds::FAT_MARGIN).stretched(displacement * 2.0));
        // No branch can foresee when a box is outgrown.
        self.fat_box = *select_unpredictable(holds, &self.fat_box, &grown);
        if !holds & (grown.lower.y <= terrain.top()) {
            self.find_contacts(part, terrain);
        }
    }

    fn find_contacts(&mut self, part: &Part, terrain: &Terrain) {
        let known = self.contacts.len();
        terrain.overlapping(self.fat_box).for_each(|piece| {
            if self.contacts[..known].iter().all(|contact| contact.piece != piece) {
                let friction = (terrain.piece(piece).outline().friction * part.friction).sqrt();
                self.contacts.push(Contact { piece, friction, manifold: None, impulses: Default::default() });
                self.is_awake = true;
            }
        });
        self.contacts[known..].sort_unstable_by_key(|contact| terrain.piece(contact.piece).outline().proxy);
    }

    /// Counts a step of rest or starts the count again, and returns whether the body is ready to sleep.
    #[inline]
    pub(super) fn note_rest(&mut self) -> bool {
        const RESTING_SPEED: f32 = 0.01;
        const SECONDS_TO_SLEEP: f32 = 0.5;
        let Velocity { linear, angular } = self.velocity;
        let is_moving = (linear.dot(linear) > RESTING_SPEED * RESTING_SPEED)
            | (angular * angular > ANGULAR_SLOP * ANGULAR_SLOP);
        self.seconds_at_rest = if is_moving { 0.0 } else { self.seconds_at_rest + TIME_STEP };
        self.seconds_at_rest >= SECONDS_TO_SLEEP
    }

    pub(super) fn fall_asleep(&mut self) {
        (self.is_awake, self.seconds_at_rest, self.velocity) = (false, 0.0, Velocity::default());
    }
}
