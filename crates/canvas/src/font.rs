//! Text that changes from frame to frame.

use std::sync::OnceLock;

use crate::{Canvas, Color, Shape, Stamp, text_width};

/// The letters of [`Shape::text`] in one size, each worked out once.
#[derive(Clone, Debug)]
pub struct Font {
    height: f32,
    /// By ASCII code.
    letters: Vec<OnceLock<Stamp>>,
}

impl Font {
    /// Letters of this height.
    pub fn new(height: f32) -> Self {
        Self { height, letters: vec![OnceLock::new(); 128] }
    }

    /// From one letter to the next, in pixels.
    pub fn pitch(&self) -> i32 {
        (text_width("00", self.height) - text_width("0", self.height)).round() as i32
    }

    /// Writes text around `center`.
    pub fn write(&self, canvas: &mut Canvas, text: &str, [x, y]: [i32; 2], color: Color) {
        let pitch = self.pitch();
        let first = x - (text.chars().count() as i32 - 1) * pitch / 2;
        for (letter, index) in
            text.chars().map(|letter| if letter.is_ascii() { letter } else { '?' }).zip(0..)
        {
            let new = || Stamp::new(&Shape::text(&letter.to_string(), [0.0, 0.0], self.height));
            canvas.stamp(self.letters[letter as usize].get_or_init(new), [first + index * pitch, y], color);
        }
    }
}
