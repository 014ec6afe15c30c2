//! What stays still through an episode: rails, stations and targets.

use std::collections::{HashMap, HashSet};
use std::f32::consts::FRAC_PI_2;

use envyard_canvas::color::{FAINT, PAPER, WHITE, mix};
use envyard_canvas::{Canvas, Color, Point, Shape, Stamp, toward};

use super::frame::Frame;
use crate::grid::{exits, headings, reverse};
use crate::{Cell, Heading, Scene, Tile};

const RAIL: Color = [92, 98, 112];
const SLEEPER: Color = [200, 184, 158];
const PLATFORM: Color = [204, 214, 224];
/// Of trains and their targets. Red is kept for breakdowns.
const LIVERIES: [Color; 8] = [
    [36, 104, 200],
    [226, 122, 20],
    [28, 148, 84],
    [138, 72, 196],
    [0, 148, 164],
    [206, 72, 156],
    [128, 138, 20],
    [134, 88, 52],
];

/// From this size of a cell on, a track shows its two rails.
const DETAILED: usize = 12;

pub(super) struct Map {
    canvas: Canvas,
    frame: Frame,
    /// The track between each two sides of a cell.
    tracks: [[[Stamp; 2]; 4]; 4],
    target: [Stamp; 2],
    targets: HashMap<Cell, Color>,
    bridges: HashSet<Cell>,
    train_colors: Vec<Color>,
}

pub(super) fn angle(heading: Heading) -> f32 {
    f32::from(heading) * FRAC_PI_2
}

/// The track between two sides of a cell: its sleepers, and its rails. From a side to itself it is a dead end.
fn track(from: Heading, to: Heading, cell_size: usize) -> [Shape; 2] {
    let (side, turn) = (cell_size as f32, (to + 4 - from) % 4);
    if turn == 3 {
        return track(to, from, cell_size);
    }
    let (gauge, width) = match cell_size {
        DETAILED.. => ((0.13 * side).round(), (0.06 * side).round().max(1.0)),
        _ => (0.0, (side / 4.0).round().clamp(1.0, 2.0)),
    };
    // A thin line on the border of two pixels would be a blur.
    let (half, center) = (side / 2.0, [((side - width) / 2.0).floor() + width / 2.0; 2]);
    let entry = toward(center, angle(from), half);
    // The point at a share of the way through the cell, and some pixels beside the middle of the track.
    let point = |along: f32, beside: f32| match turn {
        1 => toward(toward(entry, angle(to), half), angle(from + 3) - along * FRAC_PI_2, half + beside),
        _ => toward(toward(entry, angle(from + 2), along * side), angle(from + 1), beside),
    };
    let across =
        |along: f32, reach: f32, width: f32| Shape::line([point(along, -reach), point(along, reach)], width);
    let (length, sleepers) = [(0.6, 2), (1.0, 3), (1.0, 4)][usize::from(turn)];
    let sleepers = (0..if gauge > 0.0 { sleepers } else { 0 })
        .map(|index| across((index as f32 + 0.5) * length / sleepers as f32, 0.21 * side, 0.1 * side));
    let rails = [-gauge, gauge]
        .map(|beside| Shape::line((0..=12).map(|k| point(length * k as f32 / 12.0, beside)), width));
    let buffer_stop = (turn == 0).then(|| across(length, 0.26 * side, (0.14 * side).max(width)));
    [sleepers.collect(), rails.into_iter().chain(buffer_stop).collect()]
}

/// A target: a disc, and its middle.
pub(super) fn target(center: Point, side: f32) -> [Shape; 2] {
    [Shape::circle(center, (0.4 * side).max(2.5).min(side / 2.0)), Shape::circle(center, 0.2 * side)]
}

impl Map {
    pub fn new(canvas: Canvas, frame: Frame, scene: &Scene) -> Self {
        let side = frame.side as f32;
        let in_cell = |shape: Shape| Stamp::within(&shape, [0, 0], [frame.side as i32; 2]);
        let tracks = [0, 1, 2, 3].map(|from| [0, 1, 2, 3].map(|to| track(from, to, frame.side).map(in_cell)));
        let mut targets = HashMap::new();
        let color_of = |journey: &crate::Journey| {
            let next = LIVERIES[targets.len() % LIVERIES.len()];
            *targets.entry(journey.targets[0].cell).or_insert(next)
        };
        let train_colors = scene.journeys().iter().map(color_of).collect();
        let target = target([side / 2.0; 2], side).map(in_cell);
        let bridges = scene.network().level_free().iter().copied().collect();
        let mut map =
            Self { canvas: Canvas::new(0, 0, PAPER), frame, tracks, target, targets, bridges, train_colors };
        map.canvas = map.draw(canvas, scene);
        map
    }

    pub fn canvas(&self) -> &Canvas {
        &self.canvas
    }

    /// Each train has the colour of its target.
    pub fn train_colors(&self) -> &[Color] {
        &self.train_colors
    }

    fn draw(&self, mut canvas: Canvas, scene: &Scene) -> Canvas {
        let (side, grid) = (self.frame.side, scene.grid());
        for cell in self.frame.cells() {
            let Some(corner) = self.frame.corner(cell) else { continue };
            if side >= DETAILED && (cell.row + cell.col) % 2 == 1 {
                canvas.block(corner, [side; 2], mix(PAPER, FAINT, 56));
            }
            self.lay(&mut canvas, corner, grid.tile(cell));
        }
        scene.network().level_free().iter().for_each(|&cell| self.bridge(&mut canvas, cell));
        for journey in scene.journeys() {
            let stops = journey.stops.iter().flat_map(|stop| &stop.places);
            for place in stops.chain([&journey.start]).chain(&journey.targets) {
                self.highlight(&mut canvas, scene, place.cell, PLATFORM);
            }
        }
        canvas
    }

    /// Draws a cell anew, on another ground.
    pub fn highlight(&self, canvas: &mut Canvas, scene: &Scene, cell: Cell, ground: Color) {
        let Some(corner) = self.frame.corner(cell) else { return };
        canvas.block(corner, [self.frame.side; 2], ground);
        self.lay(canvas, corner, scene.grid().tile(cell));
        if self.bridges.contains(&cell) {
            self.bridge(canvas, cell);
        }
        if let Some(&color) = self.targets.get(&cell) {
            self.target
                .iter()
                .zip([color, WHITE])
                .for_each(|(stamp, color)| canvas.stamp(stamp, corner, color));
        }
    }

    fn lay(&self, canvas: &mut Canvas, corner: [i32; 2], tile: Tile) {
        if tile == 0 {
            return;
        }
        let joins = |from: Heading, to: Heading| headings(exits(tile, reverse(from))).any(|exit| exit == to);
        let pairs = || (0..4).flat_map(|from| (from..4).map(move |to| (from, to)));
        for (layer, color) in [SLEEPER, RAIL].into_iter().enumerate() {
            for (from, to) in pairs().filter(|&(from, to)| joins(from, to) || joins(to, from)) {
                canvas.stamp(&self.tracks[usize::from(from)][usize::from(to)][layer], corner, color);
            }
        }
    }

    /// At a level-free crossing, the track from east to west passes over the other.
    fn bridge(&self, canvas: &mut Canvas, cell: Cell) {
        let (Some(corner @ [x, y]), side) = (self.frame.corner(cell), self.frame.side) else { return };
        canvas.block([x, y + (side / 6) as i32], [side, side - side / 6 * 2], FAINT);
        self.lay(canvas, corner, crate::grid::track(1, 3));
    }
}
