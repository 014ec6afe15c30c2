//! Flat shapes and lettering on an RGB array, for an env's `render`.
//!
//! Lengths are in pixels, with `x` to the right and `y` down. Angles are in radians, clockwise.
//!
//! ```
//! use envyard_canvas::{Canvas, Shape, color};
//!
//! let mut canvas = Canvas::new(200, 100, color::PAPER);
//! canvas.fill(&Shape::circle([50.0, 50.0], 30.0), color::BLUE);
//! canvas.fill(&Shape::text("HELLO", [140.0, 50.0], 16.0), color::INK);
//! let picture = envyard_core::Array::from(canvas);
//! assert_eq!(picture.shape(), [100, 200, 3]);
//! assert_eq!(picture.bytes()[(50 * 200 + 50) * 3..][..3], color::BLUE);
//! ```
#![forbid(unsafe_code)]

mod canvas;
pub mod color;
mod font;
mod lettering;
mod shape;
mod stamp;

pub use canvas::Canvas;
pub use color::Color;
pub use font::Font;
use lettering::text_width;
pub use shape::{Point, Shape, toward};
pub use stamp::Stamp;
