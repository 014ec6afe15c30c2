//! The render mode "ansi". It equals the reference's, which has none for Blackjack.

use super::blackjack::{Hand, rank_name};
use super::{Blackjack, CliffWalking, FrozenLake, Taxi, cliff_walking, taxi};

const ON_RED: &str = "41";
const ON_GREEN: &str = "42";
const ON_YELLOW: &str = "43";
const BOLD_BLUE: &str = "34;1";
const MAGENTA: &str = "35";

fn styled(text: &str, style: &str) -> String {
    format!("\x1b[{style}m{text}\x1b[0m")
}

fn action_line(last_action: Option<u8>, names: &[&str]) -> String {
    last_action.map_or("\n".into(), |action| format!("  ({})\n", names[usize::from(action)]))
}

pub fn frozen_lake(env: &FrozenLake) -> String {
    let mut text = action_line(env.last_action, &["Left", "Down", "Right", "Up"]);
    let (width, walker) = (env.lake.size[1] as usize, env.lake.index(env.cell) as usize);
    for (index, &tile) in env.lake.tiles.iter().enumerate() {
        match char::from(tile) {
            tile if index == walker => text += &styled(&tile.to_string(), ON_RED),
            tile => text.push(tile),
        }
        if (index + 1).is_multiple_of(width) {
            text.push('\n');
        }
    }
    text
}

pub fn cliff_walking(env: &CliffWalking) -> String {
    let letter = |cell| match cell {
        _ if cell == env.cell => "x",
        cliff_walking::GOAL => "T",
        _ if cliff_walking::is_cliff(cell) => "C",
        _ => "o",
    };
    let [rows, columns] = cliff_walking::SIZE;
    let line = |row| (0..columns).map(|column| letter([row, column])).collect::<Vec<_>>().join("  ") + "\n";
    (0..rows).map(line).collect::<String>() + "\n"
}

pub fn taxi(env: &Taxi) -> String {
    let square = |cell| {
        let stand = taxi::STANDS.iter().position(|&stand| stand == cell);
        let mut text = stand.map_or(" ", |stand| taxi::STAND_NAMES[stand]).to_owned();
        match (cell == env.cell, env.passenger == taxi::IN_TAXI) {
            (true, true) => text = styled(&text.replace(' ', "_"), ON_GREEN),
            (true, false) => text = styled(&text, ON_YELLOW),
            _ => {}
        }
        for (marked, style) in [(env.passenger, BOLD_BLUE), (env.destination, MAGENTA)] {
            if stand == Some(marked) {
                text = styled(&text, style);
            }
        }
        text + if taxi::has_east_wall(cell) || cell[1] + 1 == taxi::SIZE[1] { "|" } else { ":" }
    };
    let line =
        |row| format!("|{}\n", (0..taxi::SIZE[1]).map(|column| square([row, column])).collect::<String>());
    let (edge, map) = ("+---------+\n", (0..taxi::SIZE[0]).map(line).collect::<String>());
    let action = action_line(env.last_action, &["South", "North", "East", "West", "Pickup", "Dropoff"]);
    [edge, &map, edge, &action].concat()
}

pub fn blackjack(env: &Blackjack) -> String {
    let cards = |hand: Hand| hand.ranks().map(rank_name).collect::<Vec<_>>();
    let open = |hand: Hand| format!("{} ({})", cards(hand).join(" "), hand.describe());
    let shown = env.dealer.ranks().next().map_or("?", rank_name);
    let dealer = if env.has_stuck { open(env.dealer) } else { format!("{shown} ?") };
    format!("Dealer: {dealer}\nPlayer: {}\n", open(env.player))
}
