//! What a write to each register does.

use fearless_simd::Simd;

use super::address::*;
use super::line::{PRIORITY, SCORE};
use super::shapes::{copies, stretch};
use super::{BALL, BAR_WIDTH, HORIZONTAL_BLANK, LINE_CLOCKS, M0, M1, P0, P1, Star, Tia, Write};
use crate::SCREEN_WIDTH;

/// After a reset that falls inside a player, ALE draws the old one for so many more clocks.
const RESET_LAG: i32 = 11;

/// Where a reset strobe at this clock of the line puts a missile or the ball. A player lands one pixel further.
fn reset_position(line_clock: i32) -> usize {
    if line_clock < HORIZONTAL_BLANK { 2 } else { (line_clock - HORIZONTAL_BLANK + 4) as usize }
}

impl Tia {
    #[inline(always)]
    pub(super) fn apply<S: Simd, const PAINT: bool>(&mut self, simd: S, write: Write, pixels: &mut [u8]) {
        let (clock, register, value) = (write.clock(), write.register(), write.0 as u8);
        self.finish_lines::<S, PAINT>(simd, clock, pixels);
        // The pixel at which a write shows, given its delay in clocks. Writes that draw nothing need not ask.
        macro_rules! after {
            ($delay:expr) => {
                self.reach::<S, PAINT>(simd, clock + $delay, pixels)
            };
        }
        // The playfield changes only between its cells of four pixels.
        let playfield_delay = 5 - ((clock + 1) & 3);
        // No ranges here: they would be tested one by one, after the jump table.
        match register {
            GRP0 => {
                let x = after!(1);
                self.set_graphics(simd, P0, value, x);
            }
            GRP1 => {
                let x = after!(1);
                self.set_graphics(simd, P1, value, x);
                self.state.ball_enabled[1] = self.state.ball_enabled[0];
                if self.state.ball_delayed {
                    self.show_ball(simd, x);
                }
            }
            PF0 | PF1 | PF2 => {
                let x = after!(playfield_delay);
                self.state.playfield[usize::from(register - PF0)] = value.into();
                self.show_playfield(simd, x);
            }
            COLUP0 | COLUP1 | COLUPF | COLUBK => {
                let (index, colour) =
                    (usize::from(register - COLUP0), value & 0xfe | u8::from(self.state.colour_loss));
                if PAINT && clock > self.first_pixel && self.state.colours[index] != colour {
                    let x = after!(0);
                    self.resolve::<S, PAINT>(simd, x, pixels);
                }
                self.state.colours[index] = colour;
            }
            ENAM0 | ENAM1 => {
                let (player, x) = (usize::from(register - ENAM0), after!(0));
                self.state.missile_enabled[player] = value & 2 != 0;
                self.show_missile(simd, player, x);
            }
            ENABL => {
                let x = after!(0);
                self.state.ball_enabled[0] = value & 2 != 0;
                self.show_ball(simd, x);
            }
            HMP0 | HMP1 | HMM0 | HMM1 | HMBL => {
                let state = &mut self.state;
                if clock - state.last_hmove == 3 * 21
                    && (register, state.motions[M0], value >> 4) == (HMM0, 7, 6)
                {
                    (state.starfield, self.line_end_work) = (Some(0), true);
                }
                state.motions[usize::from(register - HMP0)] = value >> 4;
            }
            HMCLR => self.state.motions = [0; 5],
            HMOVE => {
                let x = after!(0);
                self.move_objects(simd, clock, x);
            }
            NUSIZ0 | NUSIZ1 => {
                let (player, x) = (usize::from(register - NUSIZ0), after!(8));
                (self.state.nusiz[player], self.state.first_copy_hidden[player]) = (value, false);
                self.place_player(simd, player, x);
                self.renew_missile(simd, player, x);
            }
            REFP0 | REFP1 => {
                let (player, x) = (usize::from(register - REFP0), after!(1));
                self.state.reflected[player] = value & 8 != 0;
                self.place_player(simd, player, x);
            }
            CTRLPF => {
                let x = after!(0);
                if PAINT && (self.state.ctrlpf ^ value) & (SCORE | PRIORITY) != 0 {
                    self.resolve::<S, PAINT>(simd, x, pixels);
                }
                self.set_playfield_control(simd, value, clock, x);
            }
            RESP0 | RESP1 => {
                self.reset_player::<S, PAINT>(simd, usize::from(register - RESP0), clock, pixels)
            }
            RESM0 | RESM1 | RESBL => {
                let x = after!(if register == RESBL { 0 } else { 8 });
                self.reset_missile_or_ball(simd, usize::from(register - RESP0), clock, x);
            }
            VDELP0 | VDELP1 => {
                let (player, x) = (usize::from(register - VDELP0), after!(0));
                self.state.player_delayed[player] = value & 1 != 0;
                self.show_player(simd, player, x);
            }
            VDELBL => {
                let x = after!(0);
                self.state.ball_delayed = value & 1 != 0;
                self.show_ball(simd, x);
            }
            RESMP0 | RESMP1 => {
                let x = after!(0);
                self.lock_missile(simd, usize::from(register - RESMP0), value & 2 != 0, x);
            }
            VBLANK | CXCLR => {
                let x = after!(i32::from(register == VBLANK));
                self.resolve::<S, PAINT>(simd, x, pixels);
                match register {
                    VBLANK => self.state.blank = value & 2 != 0,
                    _ => self.state.collisions = 0,
                }
            }
            _ => {}
        }
    }

    /// A write to one player's graphics also moves the other's into its register for vertical delay.
    #[inline(always)]
    fn set_graphics<S: Simd>(&mut self, simd: S, player: usize, value: u8, x: usize) {
        let other = 1 - player;
        self.state.graphics[player][0] = value;
        self.state.graphics[other][1] = self.state.graphics[other][0];
        if !self.state.player_delayed[player] {
            self.show_player(simd, player, x);
        }
        if self.state.player_delayed[other] {
            self.show_player(simd, other, x);
        }
    }

    /// Places a missile, ending any look that the starfield gave it.
    #[inline(always)]
    fn renew_missile<S: Simd>(&mut self, simd: S, player: usize, x: usize) {
        if player == P0 {
            self.state.star = Star::Normal;
        }
        self.place_missile(simd, player, x);
    }

    #[inline(always)]
    fn set_playfield_control<S: Simd>(&mut self, simd: S, value: u8, clock: i32, x: usize) {
        self.state.ctrlpf = value;
        self.place_ball(simd, x);
        if self.state.mirrored == (value & 1 != 0) {
            return;
        }
        if clock % LINE_CLOCKS < HORIZONTAL_BLANK + SCREEN_WIDTH as i32 / 2 - 1 {
            self.state.mirrored = value & 1 != 0;
            self.show_playfield(simd, x);
        } else {
            self.line_end_work = true;
        }
    }

    #[inline(always)]
    fn reset_player<S: Simd, const PAINT: bool>(
        &mut self,
        simd: S,
        player: usize,
        clock: i32,
        pixels: &mut [u8],
    ) {
        let position = (reset_position(clock % LINE_CLOCKS) + 1) % SCREEN_WIDTH;
        let (nusiz, old) = (self.state.nusiz[player], usize::from(self.state.positions[player]));
        let distances =
            copies(nusiz).iter().map(|offset| (position + 2 * SCREEN_WIDTH - old - offset) % SCREEN_WIDTH);
        let past_copy_start = distances.min().unwrap_or_default();
        let is_inside_copy = (4..4 + (8 << stretch(nusiz))).contains(&past_copy_start);
        let x = self.reach::<S, PAINT>(simd, clock + if is_inside_copy { RESET_LAG } else { 0 }, pixels);
        self.state.positions[player] = position as u8;
        self.state.first_copy_hidden[player] = past_copy_start >= 4;
        self.line_end_work = true;
        self.place_player(simd, player, x);
    }

    #[inline(always)]
    fn reset_missile_or_ball<S: Simd>(&mut self, simd: S, object: usize, clock: i32, x: usize) {
        let line_clock = clock % LINE_CLOCKS;
        // ALE does not model a reset during an HMOVE, but it knows the outcome for a few games' timings.
        self.state.positions[object] = match (object, (clock - self.state.last_hmove) / 3, line_clock) {
            (M0, 20, 69) => 8,
            (M1 | BALL, 3, 18) => 3,
            (BALL, 6, 27) => 5,
            (BALL, 7, 30) => 6,
            (BALL, 18, 60 | 69) => 10,
            _ => (reset_position(line_clock) % SCREEN_WIDTH) as u8,
        };
        if object == BALL { self.place_ball(simd, x) } else { self.renew_missile(simd, object - M0, x) }
    }

    #[inline(always)]
    fn lock_missile<S: Simd>(&mut self, simd: S, player: usize, locked: bool, x: usize) {
        let was_locked = std::mem::replace(&mut self.state.missile_locked[player], locked);
        if was_locked && !locked {
            self.state.positions[M0 + player] = self.state.positions[player];
            self.shift(M0 + player, 4 << stretch(self.state.nusiz[player]));
            self.renew_missile(simd, player, x);
        } else {
            self.show_missile(simd, player, x);
        }
    }

    /// HMOVE moves everything at once, by an amount that depends on when in the line it comes.
    #[inline(always)]
    fn move_objects<S: Simd>(&mut self, simd: S, clock: i32, x: usize) {
        let cycle = clock % LINE_CLOCKS / 3;
        let state = &mut self.state;
        if self.display.hmove_bar && matches!(cycle, 0..=20 | 75) {
            state.bar[usize::from(x >= BAR_WIDTH)] = true;
        }
        (state.last_hmove, state.starfield) = (clock, None);
        // Many games strobe HMOVE on every line, with nothing to move.
        let is_at_rest =
            state.motions == [0; 5] && state.first_copy_hidden == [false; 2] && state.star == Star::Normal;
        if is_at_rest && cycle < 4 {
            return;
        }
        let pulses_missed = (3 * cycle + 1) / 4;
        seq_macro::seq!(OBJECT in 0..5 {
            let asked = -i32::from((self.state.motions[OBJECT] << 4) as i8 >> 4);
            let distance = match cycle {
                4..=20 => asked.max(pulses_missed - 9),
                21..=54 => 0,
                55..=74 => (asked + 47 - pulses_missed).min(0),
                _ => asked,
            };
            self.move_object(simd, OBJECT, distance, x);
        });
    }

    #[inline(always)]
    fn move_object<S: Simd>(&mut self, simd: S, object: usize, distance: i32, x: usize) {
        let reappears = match object {
            P0 | P1 => std::mem::take(&mut self.state.first_copy_hidden[object]),
            M0 => self.state.star != Star::Normal,
            _ => false,
        };
        if distance != 0 || reappears {
            self.shift(object, distance);
            match object {
                P0 | P1 => self.place_player(simd, object, x),
                M0 | M1 => self.renew_missile(simd, object - M0, x),
                _ => self.place_ball(simd, x),
            }
        }
    }
}
