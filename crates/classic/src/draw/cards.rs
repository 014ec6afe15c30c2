//! The picture of Blackjack.

use std::sync::LazyLock;

use envyard_canvas::color::{BLUE, INK, WHITE, YELLOW, mix};
use envyard_canvas::{Canvas, Color, Font, Shape, Stamp};

use super::{CENTER, blank};
use crate::toy_text::Blackjack;
use crate::toy_text::blackjack::{Hand, rank_name};

const FELT: Color = [34, 110, 78];
const CARD: [i32; 2] = [84, 118];
const MIDDLE: i32 = CENTER[0] as i32;

/// The dealer's second card lies face down until the player sticks. The game has no suits.
pub fn blackjack(env: &Blackjack) -> Canvas {
    static FONT: LazyLock<Font> = LazyLock::new(|| Font::new(18.0));
    let mut canvas = blank(FELT);
    canvas.block([60, CENTER[1] as i32 - 1], [480, 2], mix(FELT, WHITE, 50));
    let dealer = if env.has_stuck { format!("dealer: {}", env.dealer.describe()) } else { "dealer".into() };
    FONT.write(&mut canvas, &dealer, [MIDDLE, 32], WHITE);
    FONT.write(&mut canvas, &format!("player: {}", env.player.describe()), [MIDDLE, 368], YELLOW);
    lay_out(&mut canvas, env.dealer, 119, if env.has_stuck { usize::MAX } else { 1 });
    lay_out(&mut canvas, env.player, 281, usize::MAX);
    canvas
}

/// A long hand overlaps, with each card's corner in sight.
fn lay_out(canvas: &mut Canvas, hand: Hand, y: i32, face_up: usize) {
    static FONTS: LazyLock<[Font; 2]> = LazyLock::new(|| [12.0, 38.0].map(Font::new));
    static CARDS: LazyLock<[Stamp; 3]> = LazyLock::new(|| {
        let card = |inset| Shape::rectangle([0.0, 0.0], CARD.map(|side| (side - 2 * inset) as f32), 9.0);
        [card(0).outline(2.0), card(0), card(6)].map(|shape| Stamp::new(&shape))
    });
    let ([small, large], [edge, card, back]) = (&*FONTS, &*CARDS);
    let gaps = hand.ranks().count() as i32 - 1;
    let spacing = (CARD[0] + 10).min(480 / gaps.max(1));
    for (index, rank) in hand.ranks().enumerate() {
        let x = MIDDLE - gaps * spacing / 2 + index as i32 * spacing;
        canvas.stamp(edge, [x, y], INK);
        canvas.stamp(card, [x, y], WHITE);
        if index < face_up {
            small.write(canvas, rank_name(rank), [x - CARD[0] / 2 + 16, y - CARD[1] / 2 + 16], INK);
            large.write(canvas, rank_name(rank), [x, y + 5], INK);
        } else {
            canvas.stamp(back, [x, y], BLUE);
            large.write(canvas, "?", [x, y], WHITE);
        }
    }
}
