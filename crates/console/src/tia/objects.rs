//! Keeping each object's row of bits in step with the registers. `x` is the pixel from which a change shows.

use fearless_simd::{Simd, prelude::*, u32x8};

use super::shapes::{player_start, stretch};
use super::{BALL, M0, P0, P1, PLAYFIELD, Star, Tia};
use crate::SCREEN_WIDTH;

impl Tia {
    #[inline(always)]
    fn change<S: Simd>(&mut self, simd: S, object: usize, x: usize, shape: u32x8<S>) {
        let past = self.shapes.before[x % 256].load(simd);
        let line = self.line[object].load(simd) & past | shape & !past;
        self.line[object].store(line);
        self.current[object].store(shape);
    }

    /// Shows the part of a movable object's extent that `pattern` lets through.
    #[inline(always)]
    fn show<S: Simd>(&mut self, simd: S, object: usize, x: usize, pattern: u32) {
        self.change(simd, object, x, self.extents[object].load(simd) & u32x8::splat(simd, pattern));
    }

    #[inline(always)]
    fn player_graphics(&self, player: usize) -> u8 {
        self.state.graphics[player][usize::from(self.state.player_delayed[player])]
    }

    #[inline(always)]
    fn missile_is_on(&self, player: usize) -> bool {
        self.state.missile_enabled[player] & !self.state.missile_locked[player]
    }

    #[inline(always)]
    fn ball_is_on(&self) -> bool {
        self.state.ball_enabled[usize::from(self.state.ball_delayed)]
    }

    #[inline(always)]
    pub(super) fn any_object_is_on(&self) -> bool {
        self.ball_is_on()
            || (0..2).any(|player| self.player_graphics(player) != 0 || self.missile_is_on(player))
    }

    #[inline(always)]
    pub(super) fn show_player<S: Simd>(&mut self, simd: S, player: usize, x: usize) {
        let (look, rotation) = self.looks[player];
        let pattern = self.shapes.patterns[look % 8][usize::from(self.player_graphics(player))];
        self.show(simd, player, x, pattern.rotate_left(rotation));
    }

    #[inline(always)]
    pub(super) fn show_missile<S: Simd>(&mut self, simd: S, player: usize, x: usize) {
        self.show(simd, M0 + player, x, u32::from(self.missile_is_on(player)).wrapping_neg());
    }

    #[inline(always)]
    pub(super) fn show_ball<S: Simd>(&mut self, simd: S, x: usize) {
        self.show(simd, BALL, x, u32::from(self.ball_is_on()).wrapping_neg());
    }

    #[inline(always)]
    pub(super) fn show_playfield<S: Simd>(&mut self, simd: S, x: usize) {
        let [pf0, pf1, pf2] = &self.shapes.playfield[usize::from(self.state.mirrored)];
        let values = &self.state.playfield;
        let shape = pf0[values[0] as usize % 256].load(simd)
            | pf1[values[1] as usize % 256].load(simd)
            | pf2[values[2] as usize % 256].load(simd);
        self.change(simd, PLAYFIELD, x, shape);
    }

    /// Call after a change to a player's position, size, copies or reflection.
    #[inline(always)]
    pub(super) fn place_player<S: Simd>(&mut self, simd: S, player: usize, x: usize) {
        let state = &self.state;
        let (nusiz, position) = (state.nusiz[player], usize::from(state.positions[player]));
        let hidden = usize::from(state.first_copy_hidden[player]);
        self.extents[player] = self.shapes.players[usize::from(nusiz % 8)][hidden][position];
        let look = 2 * stretch(nusiz) + usize::from(state.reflected[player]);
        self.looks[player] = (look, player_start(nusiz, position) as u32);
        self.show_player(simd, player, x);
    }

    #[inline(always)]
    pub(super) fn place_missile<S: Simd>(&mut self, simd: S, player: usize, x: usize) {
        let nusiz = usize::from(self.state.nusiz[player]);
        let look = if player == P0 { self.state.star } else { Star::Normal };
        let size = (nusiz >> 4 | usize::from(look == Star::Wide)) % 4;
        self.extents[M0 + player] = match look {
            Star::Invisible => Default::default(),
            _ => self.shapes.missiles[nusiz % 8][size][usize::from(self.state.positions[M0 + player])],
        };
        self.show_missile(simd, player, x);
    }

    #[inline(always)]
    pub(super) fn place_ball<S: Simd>(&mut self, simd: S, x: usize) {
        let size = usize::from(self.state.ctrlpf >> 4) % 4;
        self.extents[BALL] = self.shapes.missiles[0][size][usize::from(self.state.positions[BALL])];
        self.show_ball(simd, x);
    }

    /// Works out every object afresh, for the whole line.
    #[inline(always)]
    pub(super) fn rebuild_objects<S: Simd>(&mut self, simd: S) {
        for player in [P0, P1] {
            self.place_player(simd, player, 0);
            self.place_missile(simd, player, 0);
        }
        self.place_ball(simd, 0);
        self.show_playfield(simd, 0);
    }

    /// Moves an object right by less than a line. It must be placed again afterwards.
    #[inline(always)]
    pub(super) fn shift(&mut self, object: usize, distance: i32) {
        let position = i32::from(self.state.positions[object]) + distance + SCREEN_WIDTH as i32;
        self.state.positions[object] = (position as usize % SCREEN_WIDTH) as u8;
    }
}
