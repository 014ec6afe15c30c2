//! The rules of every game against ale-py's, on RAM that the test writes.

use envyard_atari::{Action, Game};
use fastrand::Rng;

use crate::games::script;
use crate::reference::{Line, Script, compare};

/// A program that leaves RAM alone, since real games may crash on what the test writes there. So that every menu finds
/// its mode, it counts through all values, one for each press of SELECT, DOWN or LEFT.
#[rustfmt::skip]
const STAND_IN: &[u8] = &[
    0xa9, 0x02, 0x85, 0x00, 0x85, 0x02, 0x85, 0x02, // start: LDA #2; STA VSYNC; STA WSYNC; STA WSYNC
    0xa9, 0x00, 0x85, 0x00,                         // LDA #0; STA VSYNC
    0xad, 0x82, 0x02, 0x29, 0x02, 0xf0, 0x0c,       // LDA SWCHB; AND #SELECT; BEQ held
    0xad, 0x80, 0x02, 0x49, 0xff, 0x29, 0x60,       // LDA SWCHA; EOR #$FF; AND #DOWN|LEFT
    0xd0, 0x03, 0xa8, 0xf0, 0xe1,                   // BNE held; TAY; BEQ start
    0xc8, 0xc0, 0x01, 0xd0, 0xdc,                   // held: INY; CPY #1; BNE start
    0xa5, 0x80, 0xa2, 0xff,                         // LDA $80; LDX #$FF
    0x95, 0x00, 0xca, 0xe0, 0xdf, 0xd0, 0xf9,       // the old count into $E0 to $FF, as Pac-Man's menu needs
    0x69, 0x00,                                     // ADC #0, with the carry set
    0x95, 0x00, 0xca, 0x30, 0xfb,                   // the new one into $80 to $DF
    0x4c, 0x00, 0xf0,                               // JMP start
];

/// The hexadecimal numbers in a game's entry of the table: the addresses that its rules read, and values that matter.
fn numbers_in_rules(game: &Game) -> Vec<u8> {
    const TABLE: &str = concat!(
        include_str!("../../src/games/a_to_d.rs"),
        include_str!("../../src/games/e_to_o.rs"),
        include_str!("../../src/games/p_to_z.rs"),
    );
    let entry = TABLE.split("Game {").find(|entry| entry.contains(game.md5)).unwrap();
    let rules = entry.split("choose_mode").next().unwrap();
    rules.split("0x").skip(1).map(|digits| u8::from_str_radix(&digits[..2], 16).unwrap()).collect()
}

/// Writes into the bytes that the rules read, to reach the scores, wraps and endings that random play does not.
fn tampered(mut script: Script) -> Script {
    let (numbers, mut random) = (numbers_in_rules(script.game), Rng::with_seed(script.seed.into()));
    let addresses: Vec<u8> = numbers.iter().copied().filter(|&number| number >= 0x80).collect();
    // The endings that chance does not reach.
    let ending: &[(u8, u8)] = match script.game.name {
        "donkey_kong" => &[(0xa3, 0), (0x8f, 3), (0x8b, 0x1f)],
        "krull" => &[(0x9f, 0), (0xa2, 3), (0x80, 0x80)],
        "pitfall2" => &[(0xc9, 0), (0xc8, 0x90), (0xc7, 0x19)],
        _ => &[],
    };
    let mut lines = Vec::new();
    for line in script.lines {
        if script.is_stand_in || random.u8(..4) == 0 {
            let (share, common) = (random.u8(..), [0, 0x99, 0xff, 1][random.usize(..4)]);
            for &address in &addresses {
                let value = match random.u8(..8) {
                    0 | 1 => common,
                    2 => 0,
                    3 => random.u8(..=21),
                    4 => random.u8(..10) * 16 + random.u8(..10),
                    5 => random.u8(..),
                    _ => *random.choice(&numbers).unwrap(),
                };
                lines.extend((random.u8(..) < share).then_some(Line::Poke(address, value)));
            }
        }
        if !ending.is_empty() && random.u8(..50) == 0 {
            lines.extend(ending.iter().map(|&(address, value)| Line::Poke(address, value)));
        }
        lines.push(if random.u8(..250) == 0 { Line::Reset } else { line });
    }
    script.lines = lines;
    script.settings.max_frames = None;
    script
}

fn on_stand_in(game: &'static Game, seed: u32, frames: usize) -> Script {
    let mut image = STAND_IN.to_vec();
    image.resize(2044, 0);
    image.extend([0x00, 0xf0, 0x00, 0xf0]);
    let lines = vec![Line::Act(Action::Noop); frames];
    tampered(Script { game, image, seed, settings: Default::default(), lines, is_stand_in: true })
}

fn check(scripts: Vec<Script>) {
    let mut untested = Vec::new();
    for (script, reached) in scripts.iter().zip(compare(&scripts)) {
        let name = script.game.name;
        // E.T. never ends.
        if reached.rewards == 0 || reached.endings == 0 && name != "et" {
            untested.push((name, reached));
        }
    }
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn real_games_with_tampered_ram() {
    let games = ["asteroids", "boxing", "chopper_command", "qbert", "riverraid", "tennis"];
    check(games.map(|name| tampered(script(Game::named(name).unwrap(), 2, [false; 2], 8, 1500))).into());
}

#[test]
#[ignore = "takes minutes"]
fn sweep_rules() {
    let script = |game: &'static Game| match game.name {
        // On the stand-in, ALE never finds its way through the first one's menu, and the second is over at once.
        "double_dunk" | "yars_revenge" => tampered(script(game, 14, [false; 2], 8, 5000)),
        _ => on_stand_in(game, 1, 5000),
    };
    check(Game::all().map(script).collect());
}
