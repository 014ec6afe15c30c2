//! Digits and capitals, as strokes of a round pen.

use tiny_skia::PathBuilder;

use crate::{Point, Shape};

/// What a letter is wide, and what it takes with its gap, as shares of the height.
const WIDTH: f32 = 0.56;
const ADVANCE: f32 = 0.86;
const PEN: f32 = 0.15;

/// Strokes are separated by `|`. A point is a column, 0 to 6, and a row, 0 to 8. One marked `~` is not passed
/// through, and bends the stroke toward itself.
fn strokes(letter: char) -> &'static str {
    match letter.to_ascii_uppercase() {
        ' ' => "",
        '0' | 'O' => "30 ~60 63 65 ~68 38 ~08 05 03 ~00 30",
        '1' => "12 40 48",
        '2' => "02 ~00 30 ~60 62 ~63 54 08 68",
        '3' => "01 ~10 30 ~60 ~64 34 24|34 ~64 ~68 38 ~18 07",
        '4' => "58 50 06 66",
        '5' => "60 10 04 ~13 33 ~63 ~68 38 ~18 07",
        '6' => "50 40 ~00 05 ~08 38 ~68 ~63 33 ~03 05",
        '7' => "00 60 28",
        '8' => "34 ~04 ~00 30 ~60 ~64 34 ~04 ~08 38 ~68 ~64 34",
        '9' => "18 28 ~68 63 ~60 30 ~00 ~05 35 ~65 63",
        'A' => "08 30 68|16 56",
        'B' => "04 34 ~64 ~60 30 00 08 38 ~68 ~64 34",
        'C' => "61 ~50 30 ~00 04 ~08 38 ~58 67",
        'D' => "00 08 28 ~68 64 ~60 20 00",
        'E' => "60 00 08 68|04 54",
        'F' => "60 00 08|04 54",
        'G' => "61 ~50 30 ~00 04 ~08 38 ~68 65 64 34",
        'H' => "00 08|60 68|04 64",
        'I' => "30 38|10 50|18 58",
        'J' => "50 55 ~58 ~08 06",
        'K' => "00 08|60 05|24 68",
        'L' => "00 08 68",
        'M' => "08 00 35 60 68",
        'N' => "08 00 68 60",
        'P' => "08 00 30 ~60 ~65 35 05",
        'Q' => "30 ~60 63 65 ~68 38 ~08 05 03 ~00 30|36 69",
        'R' => "08 00 30 ~60 ~64 34 04|34 68",
        'S' => "61 ~50 30 ~00 ~04 34 ~64 ~68 38 ~18 07",
        'T' => "00 60|30 38",
        'U' => "00 05 ~08 38 ~68 65 60",
        'V' => "00 38 60",
        'W' => "00 18 33 58 60",
        'X' => "00 68|60 08",
        'Y' => "00 34 60|34 38",
        'Z' => "00 60 08 68",
        '+' => "04 64|32 36",
        '-' => "14 54",
        '/' => "18 50",
        '.' => "38 38",
        ':' => "33 33|37 37",
        '!' => "30 35|38 38",
        _ => "02 ~00 30 ~60 ~63 44 ~34 35|38 38",
    }
}

/// How wide [`Shape::text`] is.
pub(crate) fn text_width(text: &str, height: f32) -> f32 {
    (text.chars().count() as f32 * ADVANCE - (ADVANCE - WIDTH)).max(0.0) * height
}

impl Shape {
    /// Text in capitals around `center`. There are digits, `A` to `Z` and `+-/.:!`; anything else shows as `?`.
    pub fn text(text: &str, center: Point, height: f32) -> Self {
        let (left, top) = (center[0] - text_width(text, height) / 2.0, center[1] - height / 2.0);
        let mut path = PathBuilder::new();
        for (index, letter) in text.chars().enumerate() {
            let point = |column: u8, row: u8| {
                let across = index as f32 * ADVANCE + f32::from(column - b'0') / 6.0 * WIDTH;
                [left + across * height, top + f32::from(row - b'0') / 8.0 * height]
            };
            strokes(letter).split('|').for_each(|stroke| trace(&mut path, stroke, point));
        }
        Self(path.finish()).outline(PEN * height)
    }
}

fn trace(path: &mut PathBuilder, stroke: &str, point: impl Fn(u8, u8) -> Point) {
    let mut bend: Option<Point> = None;
    for (index, word) in stroke.split_ascii_whitespace().map(str::as_bytes).enumerate() {
        let ([x, y], bends) = (point(word[word.len() - 2], word[word.len() - 1]), word[0] == b'~');
        match (bend.take(), bends) {
            _ if index == 0 => path.move_to(x, y),
            (None, false) => path.line_to(x, y),
            (None, true) => {}
            (Some([bx, by]), false) => path.quad_to(bx, by, x, y),
            // Between two bends, the stroke passes through their middle.
            (Some([bx, by]), true) => path.quad_to(bx, by, bx.midpoint(x), by.midpoint(y)),
        }
        bend = bends.then_some([x, y]);
    }
}
