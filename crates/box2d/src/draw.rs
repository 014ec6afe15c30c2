//! The render mode "rgb_array".

use envyard_canvas::color::{BLUE, FAINT, GREEN, INK, MUTED, ORANGE, PAPER, RED, WHITE, YELLOW, mix};
use envyard_canvas::{Canvas, Color, Point, Shape};

use crate::engine::{Body, Figure, Vec2, World, vec2};
use crate::env::Picture;
use crate::lander::{Lander, PAD_ENDS, PAD_HEIGHT};
use crate::walker::{FINISH, Walker, lidar};
use crate::{SCALE, VIEW_HEIGHT, VIEW_WIDTH, pixels};

/// A picture that is drawn in the world's coordinates.
struct Scene {
    canvas: Canvas,
    /// Where in the world its left side is.
    left: f32,
}

impl Scene {
    fn new(left: f32) -> Self {
        let [width, height] = [VIEW_WIDTH, VIEW_HEIGHT].map(|side| (side * SCALE).round() as usize);
        Self { canvas: Canvas::new(width, height, PAPER), left }
    }

    fn pixel(&self, point: Vec2) -> Point {
        [(point.x - self.left) * SCALE as f32, (VIEW_HEIGHT as f32 - point.y) * SCALE as f32]
    }

    fn shows(&self, [from, to]: [Vec2; 2]) -> bool {
        self.left <= to.x && from.x <= self.left + VIEW_WIDTH as f32
    }

    fn polygon(&mut self, corners: &[Vec2], color: Color) {
        self.canvas.fill(&Shape::polygon(corners.iter().map(|&corner| self.pixel(corner))), color);
    }

    /// The width is in pixels.
    fn line(&mut self, points: &[Vec2], width: f32, color: Color) {
        self.canvas.fill(&Shape::line(points.iter().map(|&point| self.pixel(point)), width), color);
    }

    /// The ground under a chain of edges.
    fn ground(&mut self, edges: impl Iterator<Item = [Vec2; 2]>) {
        let mut surface: Vec<Vec2> = edges.filter(|&ends| self.shows(ends)).flatten().collect();
        surface.dedup();
        let (Some(&first), Some(&last)) = (surface.first(), surface.last()) else { return };
        self.polygon(&[&surface[..], &[Vec2 { y: -1.0, ..last }, Vec2 { y: -1.0, ..first }]].concat(), FAINT);
        self.line(&surface, 3.0, INK);
    }

    fn flag(&mut self, foot: Vec2) {
        self.polygon(
            &[pixels(0.0, 46.0), pixels(26.0, 36.0), pixels(0.0, 26.0)].map(|corner| foot + corner),
            GREEN,
        );
        self.line(&[foot, foot + pixels(0.0, 46.0)], 3.0, INK);
    }

    fn body<F: Figure>(&mut self, world: &World<F>, index: usize, color: Color) {
        let corners =
            F::PARTS[index].polygon.vertices().iter().map(|&vertex| world.bodies[index].locate(vertex));
        self.polygon(&corners.collect::<Vec<_>>(), color);
    }

    /// Red after a crash, and with a window that shows which way is up.
    fn hull<F: Figure>(&mut self, world: &World<F>, window: Vec2) {
        self.body(world, 0, if world.hull().has_touched { RED } else { BLUE });
        self.canvas.fill(&Shape::circle(self.pixel(world.hull().locate(window)), 4.5), WHITE);
    }

    /// From a nozzle to a tip, both in the hull's coordinates.
    fn flame(&mut self, hull: &Body, nozzle: Vec2, length: Vec2) {
        if length == Vec2::ZERO {
            return;
        }
        for (size, color) in [(1.0, ORANGE), (0.55, YELLOW)] {
            let (tip, side) = (length * size, length.right() * (0.25 * size));
            self.polygon(&[side, tip, -side].map(|corner| hull.locate(nozzle + corner)), color);
        }
    }
}

/// A leg that stands on the ground is green.
fn leg_color(leg: &Body) -> Color {
    if leg.is_grounded { GREEN } else { ORANGE }
}

impl Picture for Lander {
    /// The flames are those of the last step.
    fn draw(&self, world: &World<Self>) -> Canvas {
        let mut scene = Scene::new(0.0);
        // The first edge is a floor that lies under all the others.
        scene.ground(world.terrain.edges.outlines().skip(1).map(|edge| edge.corners));
        PAD_ENDS.into_iter().for_each(|x| scene.flag(vec2(x, PAD_HEIGHT)));
        let (hull, engines) = (world.hull(), self.engines);
        scene.flame(hull, pixels(0.0, -10.0), pixels(0.0, -30.0 * engines.main));
        scene.flame(hull, pixels(-15.0 * engines.side.signum(), 10.0), pixels(-18.0 * engines.side, 0.0));
        for (index, leg) in world.bodies.iter().enumerate().skip(1) {
            scene.line(&[hull.origin(), leg.locate(pixels(0.0, 7.0))], 2.0, INK);
            scene.body(world, index, leg_color(leg));
        }
        scene.hull(world, pixels(0.0, 7.0));
        scene.canvas
    }
}

impl Picture for Walker {
    /// The view follows the walker, and the numbers on the ground are metres.
    fn draw(&self, world: &World<Self>) -> Canvas {
        let start = world.hull().origin();
        let mut scene = Scene::new(start.x - VIEW_WIDTH as f32 / 5.0);
        scene.ground(world.terrain.edges.outlines().map(|edge| edge.corners));
        for [lower, upper] in world.terrain.blocks.outlines().map(|block| block.corners) {
            scene.polygon(&[lower, Vec2 { x: upper.x, ..lower }, upper, Vec2 { x: lower.x, ..upper }], MUTED);
        }
        for metres in (5..FINISH as u32).step_by(5) {
            let place = vec2(metres.into(), 0.5);
            if scene.shows([place - vec2(1.0, 0.0), place + vec2(1.0, 0.0)]) {
                scene.canvas.fill(&Shape::text(&metres.to_string(), scene.pixel(place), 13.0), MUTED);
            }
        }
        if let Some(last) = world.terrain.edges.outlines().find(|edge| edge.corners[0].x >= FINISH as f32) {
            scene.flag(last.corners[0]);
        }
        let (ends, fractions) = lidar(world);
        for (end, fraction) in ends.into_iter().zip(fractions) {
            scene.line(&[start, start + (end - start) * fraction], 1.0, mix(PAPER, RED, 90));
        }
        // The first leg is the further one, and so is darker.
        for (limb, shade) in [(1, 70), (2, 70), (3, 0), (4, 0)] {
            scene.body(world, limb, mix(leg_color(&world.bodies[limb]), INK, shade));
        }
        scene.hull(world, pixels(14.0, 0.0));
        scene.canvas
    }
}
