//! Every game against ale-py, frame by frame. The ignored tests are the whole sweep.

use envyard_atari::{Action, Game, Settings, read_rom};
use fastrand::Rng;

use crate::reference::{Line, ROMS, Script, compare};

/// A script in the game's first or last mode and difficulty, whose actions are each held for up to `hold` frames.
pub fn script(game: &'static Game, seed: u32, last: [bool; 2], hold: usize, frames: usize) -> Script {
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
        is_stand_in: false,
        lines,
    }
}

fn check_all(script: impl Fn(&'static Game) -> Script) {
    let scripts: Vec<_> = Game::all().map(script).collect();
    assert_eq!(scripts.len(), 88);
    compare(&scripts);
}

#[test]
fn every_game_briefly() {
    check_all(|game| script(game, 1, [true; 2], 12, 500));
}

#[test]
#[ignore = "for an emulated processor, on which every game takes too long"]
fn a_few_games_briefly() {
    compare(&Game::all().step_by(15).map(|game| script(game, 1, [true; 2], 12, 500)).collect::<Vec<_>>());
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
