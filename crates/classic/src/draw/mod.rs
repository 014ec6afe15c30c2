//! The render mode "rgb_array". What never moves is drawn once, and every frame on a copy of that.

mod cards;
mod control;
mod grids;

use envyard_canvas::{Canvas, Color, Point, Shape, color};

pub use cards::blackjack;
pub use control::{acrobot, cart_pole, mountain_car, pendulum};
pub use grids::{cliff_walking, frozen_lake, taxi};

/// Every picture has this width and height, so that they tile.
const SIZE: [usize; 2] = [600, 400];
const CENTER: Point = [300.0, 200.0];

fn blank(color: Color) -> Canvas {
    Canvas::new(SIZE[0], SIZE[1], color)
}

/// Fills shapes that were drawn around the origin, in order.
fn fill_placed<const N: usize>(
    canvas: &mut Canvas,
    parts: [(Shape, Color); N],
    at: Point,
    angle: f32,
    scale: f32,
) {
    for (shape, color) in parts {
        canvas.fill(&shape.placed(at, angle, scale), color);
    }
}

/// The flag that marks a goal.
fn flag(canvas: &mut Canvas, foot: Point, height: f32) {
    let parts = [
        (Shape::polygon([[0.0, -100.0], [62.0, -77.0], [0.0, -54.0]]), color::GREEN),
        (Shape::line([[0.0, 0.0], [0.0, -100.0]], 7.0), color::INK),
    ];
    fill_placed(canvas, parts, foot, 0.0, height / 100.0);
}
