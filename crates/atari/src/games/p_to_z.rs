//! The games from P to Z.

use envyard_console::{Display, Scheme};

use super::Step::*;
use super::{Game, Input, Reward};
use crate::Action;

pub(super) static GAMES: &[Game] = &[
    Game {
        name: "pacman",
        md5: "fc2233fc116faef0d3c31541717ca2db",
        has_old_ids: false,
        display: Display::PAL,
        score: |r| r.bcd([0xcc, 0xce, 0xd0]),
        lives: |r| r[0x98] + 1,
        is_over: |r| r[0x98] == 0 && r[0xe4] == 0x3f,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xcc] == mode + 1 && r[0xe6] == 0)],
        modes: &[0, 1, 2, 3, 4, 5, 6, 7],
        difficulties: &[0, 1],
        minimal_actions: &[0, 2, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "phoenix",
        md5: "7e52a95074a66640fcfde124fffd491a",
        scheme: Scheme::F8,
        score: |r| 100 * r.bcd([0xc8, 0xc9]) + 10 * (r[0xc7] >> 4),
        lives: |r| r[0xcb] & 7,
        is_over: |r| r[0xcc] == 0x80,
        minimal_actions: &[0, 1, 3, 4, 5, 11, 12, 13],
        ..Game::USUAL
    },
    Game {
        name: "pitfall",
        md5: "3e90cf23106f2e08b2781e41299de556",
        score: |r| r.bcd([0xd7, 0xd6, 0xd5]),
        lives: |r| {
            if r[0x80] >> 4 == 10 {
                3
            } else if r[0x80] >> 4 == 8 {
                2
            } else {
                1
            }
        },
        is_over: |r| r[0x80] >> 4 == 0 && r[0x9e] != 0,
        start: &[Hold(Action::Up, 1)],
        ..Game::USUAL
    },
    Game {
        name: "pitfall2",
        md5: "6d842c96d5a01967be9680080dd5be54",
        has_old_ids: false,
        scheme: Scheme::Dpc,
        score: |r| r.bcd([0xc9, 0xc8, 0xc7]),
        lives: |_| 1,
        is_over: |r| r.bcd([0xc9, 0xc8, 0xc7]) == 199_000,
        start: &[Hold(Action::Up, 1)],
        ..Game::USUAL
    },
    Game {
        name: "pong",
        md5: "60e0ea3cbe0913d39803477945e9e5ec",
        input: Input::SwappedPaddle,
        score: |r| r[0x8e] - r[0x8d],
        is_over: |r| r[0x8d] == 21 || r[0x8e] == 21,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x96] == mode)],
        modes: &[0, 1],
        difficulties: &[0, 1, 2, 3],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "pooyan",
        md5: "4799a40b6e889370b7ee55c17ba65141",
        display: Display { first_line: 26, rows: 220, ..Display::NTSC },
        score: |r| r.bcd([0x8a, 0x89, 0x88]),
        lives: |r| (r[0x96] & 7) + 1,
        is_over: |r| r[0x96] == 0 && r[0x98] == 5,
        choose_mode: &[Select(2), SelectUntil(2, |r, mode| r[0xbd] == mode)],
        modes: &[10, 30, 50, 70],
        minimal_actions: &[0, 1, 2, 5, 10, 13],
        ..Game::USUAL
    },
    Game {
        name: "private_eye",
        md5: "ef3a4f64b6494ba770862768caf04b86",
        scheme: Scheme::F8,
        score: |r| r.bcd([0xca, 0xc9, 0xc8]),
        is_over: |r| r[0xc2] > 1,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x80] == mode)],
        start: &[Hold(Action::Up, 1)],
        modes: &[0, 1, 2, 3, 4],
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "qbert",
        md5: "484b0076816a104875e00467d431c2d2",
        display: Display { first_line: 40, ..Display::NTSC },
        score: |r| r.bcd([0xdb, 0xda, 0xd9]),
        lives: |r| if (r.was - r[0x88]) & 255 == 1 { r.lives - 1 } else { r.lives },
        is_over: |r| r[0x88] == 0xfe || (r[0x88] == 2 && r.was == 0xff),
        first_lives: 4,
        remembers: (0x88, 2),
        reward: Reward::NoneAtEnd,
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 2, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "riverraid",
        md5: "393948436d1f4cc3192410bb918f9724",
        score: |r| r.exact_glyphs([0xd7, 0xd5, 0xd3, 0xd1, 0xcf, 0xcd]),
        lives: |r| {
            if r[0xc0] == 0x58 {
                4
            } else if r[0xc0] == 0x59 {
                1
            } else {
                (r[0xc0] >> 3) + 1
            }
        },
        is_over: |r| r[0xc0] == 0x58 && r.was == 0x59,
        remembers: (0xc0, 0x58),
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "road_runner",
        md5: "ce5cc62608be2cd3ed8abd844efb8919",
        scheme: Scheme::F6,
        score: |r| 100 * r.digits([0xc9, 0xca, 0xcb, 0xcc]),
        lives: |r| (r[0xc4] & 7) + 1,
        is_over: |r| r[0xc4] & 7 == 0 && (r[0xb9] != 0 || r[0xbd] != 0),
        ..Game::USUAL
    },
    Game {
        name: "robotank",
        md5: "4f618c2429138e0280969193ed6c107e",
        scheme: Scheme::Fe,
        score: |r| 12 * r[0xb6] + r[0xb5],
        lives: |r| (r[0xa8] & 15) + 1,
        is_over: |r| r[0xa8] == 0 && r[0xb4] == 0xff,
        ..Game::USUAL
    },
    Game {
        name: "seaquest",
        md5: "240bfbac5163af4df5ae713985386f92",
        score: |r| r.bcd([0xba, 0xb9, 0xb8]),
        lives: |r| r[0xbb] + 1,
        is_over: |r| r[0xa3] != 0,
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "sir_lancelot",
        md5: "dd0cbe5351551a538414fb9e37fc56e8",
        has_old_ids: false,
        scheme: Scheme::F8,
        display: Display::PAL,
        score: |r| r.bcd([0xa0, 0x9f, 0x9e]),
        lives: |r| r[0xa9],
        is_over: |r| r[0xa9] == 0 && r[0xa7] == 0xa0,
        start: &[TapReset, Hold(Action::Left, 1)],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "skiing",
        md5: "b76fbadc8ffb1f83e2ca08b6fb4d6c9f",
        allows_fire: false,
        score: |r| -6000 * r[0xe8] - r.bcd([0xea, 0xe9]),
        is_over: |r| r[0x91] == 0xff,
        start: &[Hold(Action::Down, 16)],
        minimal_actions: &[0, 3, 4],
        ..Game::USUAL
    },
    Game {
        name: "solaris",
        md5: "e72eb8d4410152bdcb69e7fba327b420",
        scheme: Scheme::F6,
        score: |r| 10 * r.bcd([0xdc, 0xdd, 0xde]),
        lives: |r| r[0xd9] & 15,
        is_over: |r| r[0xd9] == 0,
        ..Game::USUAL
    },
    Game {
        name: "space_invaders",
        md5: "72ffbef6504b75e69ee1045af9075f66",
        score: |r| r.bcd([0xe8, 0xe6]),
        lives: |r| r[0xc9],
        is_over: |r| r[0x98] >= 0x80 || r[0xc9] == 0,
        reward: Reward::WrappingAt(10_000),
        choose_mode: &[SelectUntil(2, |r, mode| r[0xdc] == mode)],
        modes: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "space_war",
        md5: "b702641d698c60bcdc922dbd8c9dd49c",
        has_old_ids: false,
        display: Display::PAL,
        score: |r| r.bcd([0xa7]),
        lives: |_| 1,
        is_over: |r| r.bcd([0xa7]) == 10 || r[0x80] == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r.bcd([0xa7]) == mode)],
        modes: &[6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17],
        ..Game::USUAL
    },
    Game {
        name: "star_gunner",
        md5: "a3c1c70024d7aabb41381adbfb6d3b25",
        score: |r| 100 * r.digits([0x83, 0x84, 0x85, 0x86]),
        lives: |r| if r.latched { r[0x87] & 15 } else { 5 },
        is_over: |r| r[0x87] == 0,
        latch: |r| r[0x87] == 5,
        choose_mode: &[SelectUntil(15, |r, mode| r[0xf4] == mode)],
        modes: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "surround",
        md5: "4d7517ae69f95cfbc053be01312b7dba",
        has_old_ids: false,
        input: Input::RightJoystick,
        score: |r| r.bcd([0xf7]) - r.bcd([0xf6]),
        lives: |_| 1,
        is_over: |r| r.bcd([0xf6]) == 10 || r.bcd([0xf7]) == 10,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xf9] == mode + 1)],
        modes: &[0, 2],
        difficulties: &[0, 1, 2, 3],
        minimal_actions: &[0, 2, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "tennis",
        md5: "42cdd6a9e42a3639e190722b8ea3fc51",
        score: |r| r[0xc7] - r[0xc8],
        is_over: |r| {
            (r[0xc7] >= 6 && r[0xc7] - r[0xc8] >= 2)
                || (r[0xc8] >= 6 && r[0xc8] - r[0xc7] >= 2)
                || r[0xc7] == 7
                || r[0xc8] == 7
        },
        reward: Reward::OrChangeIn(|r| r[0xc5] - r[0xc6]),
        choose_mode: &[SelectUntil(2, |r, mode| r[0x80] == mode)],
        modes: &[0, 2],
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "tetris",
        md5: "b0e1ee07fbc73493eac5651a52f90f00",
        has_old_ids: false,
        score: |r| r.bcd([0xf1, 0xf2]),
        is_over: |r| r[0xf3] >= 0x80,
        reward: Reward::Clamped(0, i32::MAX),
        minimal_actions: &[0, 1, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "time_pilot",
        md5: "fc2104dd2dadf9a6176c1c1c8f87ced9",
        scheme: Scheme::F8,
        score: |r| 100 * r.bcd([0x8d, 0x8f]),
        lives: |r| if r[0x80] & 15 == 2 { (r[0x8b] & 7) + 1 } else { r.lives },
        is_over: |r| r[0xa0] != 0,
        first_lives: 5,
        difficulties: &[0, 1, 2],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 10, 11, 12, 13],
        ..Game::USUAL
    },
    Game {
        name: "trondead",
        md5: "fb27afe896e7c928089307b32e5642ee",
        has_old_ids: false,
        score: |r| r.bcd([0xbf, 0xbe, 0xbd]),
        lives: |r| 5 - r[0xc8],
        is_over: |r| r[0xc8] == 5,
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "turmoil",
        md5: "7a5463545dfb2dcfdafa6074b2f2c15e",
        has_old_ids: false,
        score: |r| 10 * (r.bcd([0x89, 0x8a]) + r[0xd3]),
        lives: |r| r[0xb9],
        is_over: |r| r[0xb9] == 0 && r[0xc5] == 1,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xea] == mode)],
        start: &[Hold(Action::Fire, 1)],
        modes: &[0, 1, 2, 3, 4, 5, 6, 7, 8],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "tutankham",
        md5: "085322bae40d904f53bdcc56df0593fc",
        scheme: Scheme::E0,
        score: |r| r.bcd([0x9c, 0x9a]),
        lives: |r| r[0x9e] & 3,
        is_over: |r| r[0x9e] == 0 && r[0x81] != 0x84,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xab] == mode)],
        modes: &[0, 4, 8, 12],
        minimal_actions: &[0, 2, 3, 4, 5, 10, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "up_n_down",
        md5: "a499d720e7ee35c62424de882a3351b6",
        scheme: Scheme::F8,
        display: Display { first_line: 30, ..Display::NTSC },
        score: |r| r.bcd([0x82, 0x81, 0x80]),
        lives: |r| (r[0x86] & 15) + 1,
        is_over: |r| r[0x94] > 0x40 && r[0x86] & 15 == 0,
        start: &[Hold(Action::Fire, 1)],
        difficulties: &[0, 1, 2, 3],
        minimal_actions: &[0, 1, 2, 5, 10, 13],
        ..Game::USUAL
    },
    Game {
        name: "venture",
        md5: "3e899eba0ca8cd2972da1ae5479b4f0d",
        score: |r| 100 * r.bcd([0xc8, 0xc7]),
        lives: |r| (r[0xc6] & 7) + 1,
        is_over: |r| r[0xc6] == 0 && r[0xcd] == 0xff && r[0xbf] >= 0x80,
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "video_pinball",
        md5: "107cc025334211e6d29da0b6be46aec7",
        score: |r| r.bcd([0xb0, 0xb2, 0xb4]),
        lives: |r| 4 + (r[0xa8] & 1) - (r[0x99] & 7),
        is_over: |r| r[0xaf] & 1 == 1,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xc1] == mode)],
        modes: &[0, 2],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 10, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "wizard_of_wor",
        md5: "7e8aa18bc9502eb57daaf5e7c1e94da7",
        input: Input::RightJoystick,
        score: |r| 100 * (r.bcd([0x86, 0x88]) - (if r.bcd([0x86, 0x88]) >= 8000 { 8000 } else { 0 })),
        lives: |r| if r[0xd7] & 1 == 0 { r[0x8d] & 15 } else { r.lives },
        is_over: |r| r[0x8d] & 15 == 0 && r[0xf4] == 0xf8,
        first_lives: 3,
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 10, 11, 12, 13],
        ..Game::USUAL
    },
    Game {
        name: "yars_revenge",
        md5: "c5930d0e8cdae3e037349bfa08e871be",
        score: |r| r.bcd([0xe2, 0xe1, 0xe0]),
        lives: |r| r[0x9e] >> 4,
        is_over: |r| r[0x9e] >> 4 == 0,
        choose_mode: &[Select(2), SelectUntil(1, |r, mode| r[0xe3] == mode)],
        start: &[Hold(Action::Fire, 1)],
        modes: &[0, 32, 64, 96],
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "zaxxon",
        md5: "eea0da9b987d661264cce69a7c13c3bd",
        scheme: Scheme::F8,
        score: |r| 100 * r.bcd([0xe9, 0xe8]),
        lives: |r| r[0xea] & 7,
        is_over: |r| r[0xea] & 7 == 0,
        choose_mode: &[SelectUntil(10, |r, mode| r[0x82] == mode)],
        modes: &[0, 8, 16, 24],
        ..Game::USUAL
    },
];
