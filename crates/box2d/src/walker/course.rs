//! Generates the walker's course: rolling grass, and in hardcore also stumps, stairs and pits.

use envyard_core::Generator;

use super::proxies::ProxyIds;
use crate::engine::{Outline, Terrain, Vec2, vec2};
use crate::{SCALE, VIEW_HEIGHT};

pub const POINTS: usize = 200;
/// Between two points, and the unit in which obstacles are measured.
pub const SPACING: f64 = 14.0 / SCALE;
/// The height to which the grass tends.
pub const GROUND_LEVEL: f64 = VIEW_HEIGHT / 4.0;
/// The course starts with this many level points.
pub const FLAT_START: i64 = 20;
/// No obstacle has more than one block for every three points that it and the grass before it take up.
pub const MAX_BLOCKS: usize = POINTS / 3;

const FRICTION: f32 = 2.5;
const PIT_DEPTH: f64 = 4.0 * SPACING;
/// In points.
const STAIR_WIDTH: i64 = 4;

/// A stretch of the course.
#[derive(Clone, Copy)]
enum Section {
    Grass,
    Stump,
    Stairs { base: f64, direction: i64, length: i64 },
    Pit { rim: f64 },
}

struct Builder<'a> {
    terrain: &'a mut Terrain,
    proxies: &'a mut ProxyIds,
    rng: &'a mut Generator,
}

impl Builder<'_> {
    fn outline(&mut self, corners: [Vec2; 2]) -> Outline {
        Outline { corners, friction: FRICTION, proxy: self.proxies.take() }
    }

    fn block(&mut self, [left, right]: [f64; 2], [bottom, top]: [f64; 2]) {
        let outline = self.outline([vec2(left, bottom), vec2(right, top)]);
        self.terrain.blocks.push(outline);
    }

    /// Builds the obstacle of this number from a point on, and returns it with its length in points.
    fn obstacle(&mut self, number: i64, x: f64, y: f64) -> (Section, i64) {
        let units = |count: i64| count as f64 * SPACING;
        match number {
            1 => {
                let size = self.rng.integers(1, 3);
                self.block([x, x + units(size)], [y, y + units(size)]);
                (Section::Stump, size)
            }
            2 => {
                let direction = if self.rng.random() > 0.5 { 1 } else { -1 };
                let stairs = self.rng.integers(3, 5);
                for stair in 0..stairs {
                    let sides = [stair, stair + 1].map(|edge| x + units(edge * STAIR_WIDTH));
                    self.block(sides, [y + units(stair * direction - 1), y + units(stair * direction)]);
                }
                let length = stairs * STAIR_WIDTH;
                (Section::Stairs { base: y, direction, length }, length)
            }
            _ => {
                let width = self.rng.integers(3, 5);
                for shift in [0.0, units(width)] {
                    self.block([x + shift, x + SPACING + shift], [y - PIT_DEPTH, y]);
                }
                (Section::Pit { rim: y }, width + 2)
            }
        }
    }
}

/// -1, 0 or 1.
pub fn sign(x: f64) -> f64 {
    f64::from(x > 0.0) - f64::from(x < 0.0)
}

pub fn generate(terrain: &mut Terrain, proxies: &mut ProxyIds, is_hardcore: bool, rng: &mut Generator) {
    terrain.clear();
    let mut builder = Builder { terrain, proxies, rng };
    let (mut section, mut points_left) = (Section::Grass, FLAT_START);
    let (mut y, mut slope) = (GROUND_LEVEL, 0.0);
    // A section's first point keeps the height of the point before it.
    let (mut is_first_point, mut next_obstacle) = (false, None);
    let mut points = [Vec2::ZERO; POINTS];
    for (index, point) in (0..).zip(&mut points) {
        let x = index as f64 * SPACING;
        if let Some(number) = next_obstacle.take() {
            (section, points_left) = builder.obstacle(number, x, y);
        }
        match section {
            _ if is_first_point => {}
            Section::Grass => {
                slope = 0.8 * slope + 0.01 * sign(GROUND_LEVEL - y);
                if index > FLAT_START {
                    slope += builder.rng.uniform(-1.0, 1.0) / SCALE;
                }
                y += slope;
            }
            Section::Stump => {}
            Section::Stairs { base, direction, length } => {
                let stairs = (length - points_left - direction) as f64 / STAIR_WIDTH as f64;
                y = base + stairs * direction as f64 * SPACING;
            }
            Section::Pit { rim } => y = if points_left > 1 { rim - PIT_DEPTH } else { rim },
        }
        *point = vec2(x, y);

        points_left -= 1;
        is_first_point = points_left == 0;
        if is_first_point {
            points_left = builder.rng.integers(5, 10);
            next_obstacle =
                (is_hardcore && matches!(section, Section::Grass)).then(|| builder.rng.integers(1, 4));
            section = Section::Grass;
        }
    }
    for &ends in points.array_windows() {
        let outline = builder.outline(ends);
        builder.terrain.edges.push(outline);
    }
}
