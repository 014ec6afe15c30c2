//! The picture of a mock env.

use envyard_canvas::color::{BLUE, FAINT, INK, MUTED, PAPER};
use envyard_canvas::{Canvas, Shape};

use super::Mock;

/// The step count, over a bar that fills with the episode.
pub(super) fn draw(env: &Mock) -> Canvas {
    let (mut canvas, count) = (Canvas::new(400, 300, PAPER), env.steps.to_string());
    canvas.fill(&Shape::text(&count, [200.0, 120.0], (380.0 / count.len() as f32).min(96.0)), INK);
    canvas.fill(&Shape::text(&format!("of {} steps", env.episode_length), [200.0, 204.0], 16.0), MUTED);
    canvas.block([50, 236], [300, 14], FAINT);
    canvas.block([50, 236], [(300 * env.steps / env.episode_length) as usize, 14], BLUE);
    canvas
}
