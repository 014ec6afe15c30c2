//! The picture of Blackjack.

use envyard_canvas::color::{BLUE, INK, WHITE, YELLOW, mix};
use envyard_canvas::{Canvas, Color, Point, Shape};

use super::{CENTER, blank};
use crate::toy_text::Blackjack;
use crate::toy_text::blackjack::{Hand, rank_name};

const FELT: Color = [34, 110, 78];
const CARD: [i32; 2] = [84, 118];

/// The dealer's second card lies face down until the player sticks. The game has no suits.
pub fn blackjack(env: &Blackjack) -> Canvas {
    let mut canvas = blank(FELT);
    canvas.block([60, CENTER[1] as i32 - 1], [480, 2], mix(FELT, WHITE, 50));
    let dealer = if env.has_stuck { format!("dealer: {}", env.dealer.describe()) } else { "dealer".into() };
    canvas.fill(&Shape::text(&dealer, [CENTER[0], 32.0], 18.0), WHITE);
    canvas
        .fill(&Shape::text(&format!("player: {}", env.player.describe()), [CENTER[0], 368.0], 18.0), YELLOW);
    lay_out(&mut canvas, env.dealer, 60, if env.has_stuck { usize::MAX } else { 1 });
    lay_out(&mut canvas, env.player, 222, usize::MAX);
    canvas
}

fn lay_out(canvas: &mut Canvas, hand: Hand, top: i32, face_up: usize) {
    let gaps = hand.ranks().count() as i32 - 1;
    let spacing = (CARD[0] + 10).min(480 / gaps.max(1));
    for (index, rank) in hand.ranks().enumerate() {
        let left = CENTER[0] as i32 - (gaps * spacing + CARD[0]) / 2 + index as i32 * spacing;
        let at = |x: i32, y: i32| -> Point { [(left + x) as f32, (top + y) as f32] };
        let center = at(CARD[0] / 2, CARD[1] / 2);
        let card = |inset: i32| Shape::rectangle(center, CARD.map(|side| (side - 2 * inset) as f32), 9.0);
        if spacing < CARD[0] {
            canvas.fill(&card(-1), INK);
        }
        canvas.fill(&card(0), WHITE);
        if index < face_up {
            canvas.fill(&Shape::text(rank_name(rank), at(16, 16), 12.0), INK);
            canvas.fill(&Shape::text(rank_name(rank), at(CARD[0] / 2, 64), 38.0), INK);
        } else {
            canvas.fill(&card(6), BLUE);
            canvas.fill(&Shape::text("?", center, 38.0), WHITE);
        }
    }
}
