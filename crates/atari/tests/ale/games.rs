//! Every game against ale-py, frame by frame. The ignored tests are the whole sweep.

use envyard_atari::{Action, Game, Settings, read_rom};
use fastrand::Rng;

use crate::reference::{Line, ROMS, Reached, Script, compare};

/// A script in the game's first or last mode and difficulty, whose actions are each held for up to `hold` frames.
fn script(game: &'static Game, seed: u32, last: [bool; 2], hold: usize, frames: usize) -> Script {
    let mut random = Rng::with_seed(seed.into());
    let pick = |choices: &[u8], last: bool| choices[if last { choices.len() - 1 } else { 0 }];
    let settings = Settings {
        mode: Some(pick(game.modes, last[0])),
        difficulty: pick(game.difficulties, last[1]),
        repeat_action_probability: if seed % 2 == 1 { 0.25 } else { 0.0 },
        // Games that never end are reset all the same.
        max_frames: Some(frames as u64 * 3 / 5),
    };
    let held =
        std::iter::repeat_with(|| vec![Line::Act(Action::ALL[random.usize(..18)]); random.usize(1..=hold)]);
    let lines = std::iter::once(Line::Reset).chain(held.flatten().take(frames)).collect();
    Script {
        game,
        image: read_rom(game, &ROMS).unwrap(),
        seed: seed.wrapping_mul(2_654_435_761),
        settings,
        lines,
    }
}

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
fn tampered(game: &'static Game, seed: u32, frames: usize) -> Script {
    let mut script = script(game, seed, [false; 2], 8, frames);
    let (numbers, mut random) = (numbers_in_rules(game), Rng::with_seed(seed.into()));
    let addresses: Vec<u8> = numbers.iter().copied().filter(|&number| number >= 0x80).collect();
    let mut lines = Vec::new();
    for line in script.lines {
        if random.u8(..4) == 0 {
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
        // A game whose RAM is nonsense soon stops using it.
        lines.push(if random.u8(..100) == 0 { Line::Reset } else { line });
    }
    script.lines = lines;
    script.settings.max_frames = None;
    script
}

fn check_all(script: impl Fn(&'static Game) -> Script) -> Vec<Reached> {
    let scripts: Vec<_> = Game::all().map(script).collect();
    assert_eq!(scripts.len(), 88);
    compare(&scripts)
}

#[test]
fn every_game_briefly() {
    check_all(|game| script(game, 1, [true; 2], 12, 500));
}

#[test]
fn tampered_ram_briefly() {
    let scripts = ["asteroids", "boxing", "chopper_command", "qbert", "riverraid", "tennis"]
        .map(|name| tampered(Game::named(name).unwrap(), 2, 1500));
    for (script, reached) in scripts.iter().zip(compare(&scripts)) {
        assert!(reached.rewards > 0 && reached.endings > 0, "{}: {reached:?}", script.game.name);
    }
}

#[test]
#[ignore = "takes minutes"]
fn sweep_held_actions_first_mode() {
    check_all(|game| script(game, 10, [false, false], 30, 20_000));
}

#[test]
#[ignore = "takes minutes"]
fn sweep_random_actions_last_mode_and_difficulty() {
    check_all(|game| script(game, 11, [true, true], 1, 20_000));
}

#[test]
#[ignore = "takes minutes"]
fn sweep_short_holds_first_mode_last_difficulty() {
    check_all(|game| script(game, 13, [false, true], 6, 20_000));
}

#[test]
#[ignore = "takes minutes"]
fn sweep_tampered_ram() {
    for (game, reached) in Game::all().zip(check_all(|game| tampered(game, 14, 3000))) {
        println!("{} {reached:?}", game.name);
    }
}

#[test]
#[ignore = "takes minutes"]
fn sweep_every_mode() {
    let scripts = Game::all().filter(|game| game.modes.len() > 1).flat_map(|game| {
        game.modes.iter().map(move |&mode| {
            let mut script = script(game, mode.into(), [false; 2], 8, 100);
            script.settings.mode = Some(mode);
            script
        })
    });
    compare(&scripts.collect::<Vec<_>>());
}
