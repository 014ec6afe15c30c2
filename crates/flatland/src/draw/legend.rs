//! The bar below the map, which counts the steps and the trains, and explains the signs.

use envyard_canvas::color::{BLUE, INK, PAPER, RED, WHITE};
use envyard_canvas::{Canvas, Color, Font, Stamp};

use super::{map, trains};
use crate::{TrainState, World};

pub(super) struct Legend {
    top: usize,
    size: [usize; 2],
    font: Font,
    /// Of waiting, running, broken and arrived trains.
    signs: [[(Stamp, Color); 2]; 4],
}

impl Legend {
    /// The legend for a map of this width and height in pixels.
    pub fn new([width, top]: [usize; 2]) -> Self {
        // There is room for the longest texts: five digits in each count.
        let letter = (width as f32 / 80.0).round();
        let sign = 1.7 * letter;
        let signs = [
            (trains::train([0.0; 2], map::angle(1), 0.7 * sign, 0.1 * sign), [BLUE, WHITE]),
            (trains::train([0.0; 2], map::angle(1), sign, 0.05 * sign), [WHITE, BLUE]),
            (trains::breakdown([0.0; 2], sign / 2.0), [RED, WHITE]),
            (map::target([0.0; 2], 1.2 * sign), [BLUE, WHITE]),
        ];
        let signs =
            signs.map(|(shapes, colors)| [0, 1].map(|layer| (Stamp::new(&shapes[layer]), colors[layer])));
        Self { top, size: [width, 3 * letter as usize], font: Font::new(letter), signs }
    }

    pub fn height(&self) -> usize {
        self.size[1]
    }

    pub fn draw(&self, canvas: &mut Canvas, world: &World) {
        let mut counts = [0; 4];
        for train in world.trains() {
            counts[match train.state() {
                TrainState::Waiting | TrainState::ReadyToDepart => 0,
                TrainState::Moving | TrainState::Stopped => 1,
                TrainState::Malfunction | TrainState::MalfunctionOffMap => 2,
                TrainState::Done => 3,
            }] += 1;
        }
        canvas.block([0, self.top as i32], self.size, INK);
        let (slot, pitch, y) =
            (self.size[0] as i32 / 5, self.font.pitch(), (self.top + self.size[1] / 2) as i32);
        let write = |canvas: &mut Canvas, text: String, left: i32| {
            self.font.write(canvas, &text, [left + text.len() as i32 * pitch / 2, y], PAPER);
        };
        write(canvas, format!("step {}/{}", world.elapsed_steps(), world.scene().max_steps()), pitch);
        for (index, name) in ["waiting", "running", "broken", "arrived"].into_iter().enumerate() {
            let left = slot * (index as i32 + 1);
            self.signs[index]
                .iter()
                .for_each(|(stamp, color)| canvas.stamp(stamp, [left + 2 * pitch, y], *color));
            write(canvas, format!("{} {name}", counts[index]), left + 4 * pitch);
        }
    }
}
