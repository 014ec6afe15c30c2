//! The trains.

use std::f32::consts::{FRAC_PI_4, SQRT_2};

use envyard_canvas::color::{INK, RED, WHITE};
use envyard_canvas::{Canvas, Color, Font, Point, Shape, Stamp, toward};

use super::frame::Frame;
use super::map::angle;
use crate::grid::{exits, reverse};
use crate::{Heading, Place, TrainState, World};

/// However small the cells, a train has this length in pixels.
const LEAST_LENGTH: f32 = 8.0;
/// From this size of a cell on, a train bears its number.
const NUMBERED: usize = 18;

/// A train: its edge, and its body.
pub(super) fn train(center: Point, angle: f32, length: f32, edge: f32) -> [Shape; 2] {
    let corners = [[0.0, -52.0], [31.0, -20.0], [31.0, 44.0], [-31.0, 44.0], [-31.0, -20.0], [0.0, -52.0]];
    let body = Shape::polygon(corners).placed(center, angle, length / 100.0);
    [body.clone().outline((2.0 * edge).max(1.5)), body]
}

/// The sign of a breakdown: a disc, and a cross on it.
pub(super) fn breakdown(center: Point, radius: f32) -> [Shape; 2] {
    let cross = Shape::line([[-40.0, -40.0], [40.0, 40.0], [0.0, 0.0], [40.0, -40.0], [-40.0, 40.0]], 27.0);
    [Shape::circle(center, radius), cross.placed(center, 0.0, radius / 100.0)]
}

/// The middle of a train in the middle of its way through a cell, and its angle there.
fn pose(heading: Heading, exit: Heading, side: f32) -> (Point, f32) {
    let center = [side / 2.0; 2];
    let turn = match (exit + 4 - heading) % 4 {
        1 => FRAC_PI_4,
        3 => -FRAC_PI_4,
        _ => return (center, angle(heading)),
    };
    (toward(center, angle(exit) + turn, (SQRT_2 - 1.0) * side / 2.0), angle(heading) + turn)
}

/// All that is put down for trains, at one size of a cell.
pub(super) struct TrainSprites {
    /// By heading and exit.
    trains: [[[Stamp; 2]; 4]; 4],
    /// By heading.
    waiting: [[Stamp; 2]; 4],
    alarm: Stamp,
    breakdown: [Stamp; 2],
    numbers: Option<Font>,
}

impl TrainSprites {
    pub fn new(cell_size: usize) -> Self {
        let side = cell_size as f32;
        let (length, center) = (side.max(LEAST_LENGTH), [side / 2.0; 2]);
        let stamps = |shapes: [Shape; 2]| shapes.map(|shape| Stamp::new(&shape));
        let posed = |heading, exit| {
            let (center, angle) = pose(heading, exit, side);
            stamps(train(center, angle, length, 0.05 * length))
        };
        let sign = match cell_size {
            NUMBERED.. => breakdown(toward(center, FRAC_PI_4, 0.74 * side), 0.3 * side),
            _ => breakdown(center, 0.62 * length),
        };
        Self {
            trains: [0, 1, 2, 3].map(|heading| [0, 1, 2, 3].map(|exit| posed(heading, exit))),
            waiting: [0, 1, 2, 3]
                .map(|heading| stamps(train(center, angle(heading), 0.56 * side, 0.08 * side))),
            alarm: Stamp::new(&Shape::circle(center, 0.74 * length).outline(0.12 * length)),
            breakdown: stamps(sign),
            numbers: (cell_size >= NUMBERED).then(|| Font::new(0.3 * side)),
        }
    }

    /// Trains that wait at their start lie lowest, and the signs of breakdowns on top.
    pub fn draw(&self, canvas: &mut Canvas, frame: Frame, world: &World, colors: &[Color]) {
        let shown = |is_wanted: fn(TrainState) -> bool| {
            let handles = (0..colors.len()).filter(move |&handle| is_wanted(world.trains()[handle].state()));
            handles.filter_map(|handle| {
                Some((handle, world.place(handle), frame.corner(world.place(handle).cell)?))
            })
        };
        let put = |canvas: &mut Canvas, stamps: &[Stamp; 2], corner, colors: [Color; 2]| {
            stamps.iter().zip(colors).for_each(|(stamp, color)| canvas.stamp(stamp, corner, color));
        };
        for (state, edge) in [
            (shown(|state| state == TrainState::MalfunctionOffMap), Some(RED)),
            (shown(|state| matches!(state, TrainState::Waiting | TrainState::ReadyToDepart)), None),
        ] {
            for (handle, Place { heading, .. }, corner) in state {
                let colors = edge.map_or([colors[handle], WHITE], |red| [red, red]);
                put(canvas, &self.waiting[usize::from(heading)], corner, colors);
            }
        }
        for (handle, Place { cell, heading }, corner) in shown(TrainState::is_on_map) {
            // With a choice of exits, or at a dead end, the train points straight on.
            let ways = exits(world.scene().grid().tile(cell), heading) & !(1 << reverse(heading));
            let exit = if ways.is_power_of_two() { ways.trailing_zeros() as Heading } else { heading };
            put(canvas, &self.trains[usize::from(heading)][usize::from(exit)], corner, [INK, colors[handle]]);
            if let Some(font) = &self.numbers {
                let (center, angle) = pose(heading, exit, frame.side as f32);
                let label = toward(center, angle, -0.06 * frame.side as f32);
                let at = [0, 1].map(|axis| corner[axis] + label[axis].round() as i32);
                font.write(canvas, &handle.to_string(), at, WHITE);
            }
        }
        for (_, _, corner) in shown(|state| state == TrainState::Malfunction) {
            canvas.stamp(&self.alarm, corner, RED);
            put(canvas, &self.breakdown, corner, [RED, WHITE]);
        }
    }
}
