//! The games from E to O.

use envyard_console::{Display, Scheme};

use super::Step::*;
use super::{Game, Input, Reward};
use crate::Action;

pub(super) static GAMES: &[Game] = &[
    Game {
        name: "earthworld",
        md5: "5aea9974b975a6a844e6df10d2b861c4",
        has_old_ids: false,
        scheme: Scheme::F8,
        score: |r| r.bcd([0xa7]),
        lives: |_| 1,
        is_over: |r| r.bcd([0xa7]) == 10,
        ..Game::USUAL
    },
    Game {
        name: "elevator_action",
        md5: "71f8bacfbdca019113f3f0801849057e",
        scheme: Scheme::F8Ram,
        score: |r| r.bcd([0x89, 0x88, 0x87]),
        lives: |r| r[0x83],
        is_over: |r| r[0x83] == 0 && r[0x81] != 0,
        start: &[Hold(Action::Fire, 16)],
        ..Game::USUAL
    },
    Game {
        name: "enduro",
        md5: "94b92a882f6dbaa6993a46e2dcc58402",
        score: |r| if r[0xad] == 0 { 0 } else { 300 * r[0xad] - 100 - r.bcd([0xab, 0xac]) },
        is_over: |r| r[0xaf] == 0xff,
        start: &[Hold(Action::Fire, 1)],
        minimal_actions: &[0, 1, 3, 4, 5, 8, 9, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "entombed",
        md5: "6b683be69f92958abe0e2a9945157ad5",
        has_old_ids: false,
        score: |r| r[0xe3],
        lives: |_| 1,
        is_over: |r| r[0xc7] & 3 == 0,
        start: &[Hold(Action::Fire, 1), Hold(Action::Noop, 5)],
        difficulties: &[0, 2],
        ..Game::USUAL
    },
    Game {
        name: "et",
        md5: "615a3bf251a38eb6638cdc7ffbde5480",
        has_old_ids: false,
        scheme: Scheme::F8,
        score: |r| r.bcd([0xe1, 0xe0, 0xdf]),
        lives: |r| i32::from((r[0xe5] + 1) as i8),
        choose_mode: &[SelectUntil(25, |r, mode| r[0xea] == mode + 1)],
        modes: &[0, 1, 2],
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "fishing_derby",
        md5: "b8865f05676e64f3bec72b9defdacfa7",
        score: |r| r.bcd([0xbd]) - r.bcd([0xbe]),
        is_over: |r| r[0xbd] == 0x99 || r[0xbe] == 0x99,
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "flag_capture",
        md5: "30512e0e83903fc05541d2f6a6a62654",
        has_old_ids: false,
        score: |r| r.bcd([0xea]),
        lives: |_| 1,
        is_over: |r| r[0xeb] == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xd6] == mode)],
        modes: &[8, 9, 10],
        ..Game::USUAL
    },
    Game {
        name: "freeway",
        md5: "8e0ab801b1705a740b476b7f588c6d16",
        score: |r| r.bcd([0xe7]),
        is_over: |r| r[0x96] == 1,
        reward: Reward::Clamped(0, 1),
        choose_mode: &[SelectUntil(1, |r, mode| r[0x80] == mode)],
        modes: &[0, 1, 2, 3, 4, 5, 6, 7],
        difficulties: &[0, 1],
        minimal_actions: &[0, 2, 5],
        ..Game::USUAL
    },
    Game {
        name: "frogger",
        md5: "081e2c114c9c20b61acf25fc95c71bf4",
        has_old_ids: false,
        score: |r| r.bcd([0xce, 0xcc]),
        lives: |r| r[0xd0],
        is_over: |r| r[0xd0] == 0xff,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xdd] == 2 * mode + 1)],
        modes: &[0, 1, 2],
        difficulties: &[0, 1],
        minimal_actions: &[0, 2, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "frostbite",
        md5: "4ca73eb959299471788f0b685c3ba0b5",
        score: |r| r.bcd([0xca, 0xc9, 0xc8]),
        lives: |r| (r[0xcc] & 15) + 1,
        is_over: |r| r[0xcc] & 15 == 0 && r[0xf1] >= 0x80,
        choose_mode: &[SelectUntil(1, |r, mode| r[0x80] == mode)],
        modes: &[0, 2],
        ..Game::USUAL
    },
    Game {
        name: "galaxian",
        md5: "211774f4c5739042618be8ff67351177",
        has_old_ids: false,
        scheme: Scheme::F8,
        score: |r| r.bcd([0xae, 0xad, 0xac]),
        lives: |r| r[0xb9] + 1,
        is_over: |r| r[0xbf] >= 0x80,
        reward: Reward::WrappingAt(1_000_000),
        choose_mode: &[SelectUntil(1, |r, mode| r[0xb3] == mode)],
        modes: &[1, 2, 3, 4, 5, 6, 7, 8, 9],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "gopher",
        md5: "c16c79aad6272baffb8aae9a7fff0864",
        score: |r| r.bcd([0xb2, 0xb1, 0xb0]),
        lives: |r| (r[0xb4] & 7).count_ones() as i32,
        is_over: |r| r[0xb4] & 7 == 0,
        choose_mode: &[Reset, SelectUntil(5, |r, mode| r[0xd3] == mode)],
        start: &[Hold(Action::Fire, 1)],
        modes: &[0, 2],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 2, 3, 4, 10, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "gravitar",
        md5: "8ac18076d01a6b63acf6e2cab4968940",
        scheme: Scheme::F8,
        score: |r| r.bcd([0x89, 0x88, 0x87]),
        lives: |r| if r[0x81] == 0 { 6 } else { r[0x84] + 1 },
        is_over: |r| r[0x81] == 1,
        choose_mode: &[SelectUntil(10, |r, mode| r[0x80] == mode)],
        start: &[Hold(Action::Fire, 16)],
        modes: &[0, 1, 2, 3, 4],
        ..Game::USUAL
    },
    Game {
        name: "hero",
        md5: "fca4a5be1251927027f2c24774a02160",
        scheme: Scheme::F8,
        score: |r| r.bcd([0xb9, 0xb8, 0xb7]),
        lives: |r| r[0xb3],
        is_over: |r| r[0xb3] == 0,
        choose_mode: &[SelectUntil(1, |r, mode| r[0x80] == mode)],
        modes: &[0, 1, 2, 3, 4],
        ..Game::USUAL
    },
    Game {
        name: "human_cannonball",
        md5: "7972e5101fa548b952d852db24ad6060",
        has_old_ids: false,
        score: |r| r.bcd([0xb6]),
        lives: |_| 1,
        is_over: |r| r.bcd([0xb6]) == 7 || r.bcd([0xb7]) == 7,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xb6] == mode + 1 && r[0xb7] == 1)],
        modes: &[0, 1, 2, 3, 4, 5, 6, 7],
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "ice_hockey",
        md5: "a4c08c4994eb9d24fb78be1793e82e26",
        score: |r| r.bcd([0x8a]) - r.bcd([0x8b]),
        is_over: |r| r[0x87] == 0 && r[0x86] == 0,
        reward: Reward::Clamped(i32::MIN, 1),
        choose_mode: &[SelectUntil(2, |r, mode| r[0x80] == mode)],
        modes: &[0, 2],
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "jamesbond",
        md5: "e51030251e440cffaab1ac63438b44ae",
        scheme: Scheme::E0,
        score: |r| r.bcd([0xdc, 0xdd, 0xde]),
        lives: |r| (r[0x86] & 15) + 1,
        is_over: |r| r[0x86] & 15 == 0 && r[0x8c] == 0x68,
        choose_mode: &[SelectUntil(20, |r, mode| r[0x8c] == mode || r[0x8c] == mode + 0x48)],
        modes: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "journey_escape",
        md5: "718ae62c70af4e5fd8e932fee216948a",
        display: Display { rows: 230, ..Display::NTSC },
        score: |r| r.bcd([0x92, 0x91, 0x90]),
        is_over: |r| r[0x95] == 0 && r[0x96] == 0,
        reward: Reward::Ignoring(50_000),
        start: &[Hold(Action::Fire, 1)],
        difficulties: &[0, 1],
        minimal_actions: &[0, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 15, 16, 17],
        ..Game::USUAL
    },
    Game {
        name: "kaboom",
        md5: "5428cdfada281c569c74c7308c7f2c26",
        has_old_ids: false,
        input: Input::Paddle,
        score: |r| r.bcd([0xa5, 0xa4, 0xa3]),
        lives: |_| 1,
        is_over: |r| r[0xa1] == 0 || r.bcd([0xa5, 0xa4, 0xa3]) == 999_999,
        start: &[Hold(Action::Fire, 1)],
        minimal_actions: &[0, 1, 3, 4],
        ..Game::USUAL
    },
    Game {
        name: "kangaroo",
        md5: "4326edb70ff20d0ee5ba58fa5cb09d60",
        scheme: Scheme::F8,
        score: |r| 100 * r.bcd([0xa8, 0xa7]),
        lives: |r| (r[0xad] & 7) + 1,
        is_over: |r| r[0xad] == 0xff,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xba] == mode || r[0xba] == mode + 0x80)],
        modes: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "keystone_kapers",
        md5: "6c1f3f2e359dbf55df462ccbcdd2f6bf",
        has_old_ids: false,
        display: Display::PAL,
        score: |r| r.bcd([0x9c, 0x9b]),
        lives: |r| r[0x96],
        is_over: |r| r[0x96] == 0 && r[0x88] == 0,
        start: &[TapReset],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13],
        ..Game::USUAL
    },
    Game {
        name: "king_kong",
        md5: "0dd4c69b5f9a7ae96a7a08329496779a",
        has_old_ids: false,
        display: Display::PAL,
        score: |r| r.bcd([0x83, 0x82]),
        lives: |r| r[0xee],
        is_over: |r| r[0xee] == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xec] == 2 * mode)],
        modes: &[0, 1, 2, 3],
        minimal_actions: &[0, 1, 2, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "koolaid",
        md5: "534e23210dd1993c828d944c6ac4d9fb",
        has_old_ids: false,
        score: |r| 100 * r.bcd([0x81, 0x80]),
        is_over: |r| r[0xd1] == 0x80,
        minimal_actions: &[0, 2, 3, 4, 5, 6, 7, 8, 9],
        ..Game::USUAL
    },
    Game {
        name: "krull",
        md5: "4baada22435320d185c95b7dd2bcdb24",
        scheme: Scheme::F8,
        score: |r| r.bcd([0x9e, 0x9d, 0x9c]),
        lives: |r| (r[0x9f] & 7) + 1,
        is_over: |r| r[0x9f] == 0 && r[0xa2] == 3 && r[0x80] == 0x80,
        ..Game::USUAL
    },
    Game {
        name: "kung_fu_master",
        md5: "5b92a93b23523ff16e2789b820e2a4c5",
        scheme: Scheme::F8,
        score: |r| r.bcd([0x9a, 0x99, 0x98]),
        lives: |r| (r[0x9d] & 7) + 1,
        is_over: |r| r[0x9d] == 0xff,
        minimal_actions: &[0, 2, 3, 4, 5, 8, 9, 11, 12, 13, 14, 15, 16, 17],
        ..Game::USUAL
    },
    Game {
        name: "laser_gates",
        md5: "8e4cd60d93fcde8065c1a2b972a26377",
        has_old_ids: false,
        display: Display::PAL,
        score: |r| r.bcd([0x82, 0x81, 0x80]),
        is_over: |r| r[0x83] == 0,
        start: &[TapReset],
        ..Game::USUAL
    },
    Game {
        name: "lost_luggage",
        md5: "2d76c5d1aad506442b9e9fb67765e051",
        has_old_ids: false,
        allows_fire: false,
        score: |r| r.bcd([0x96, 0x95, 0x94]),
        lives: |r| r[0xca],
        is_over: |r| r[0xca] == 0 && r[0xc8] == 10 && r[0xa5] == 0 && r[0xa9] == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x94] == 3 * mode + 1)],
        start: &[Hold(Action::Fire, 1)],
        modes: &[0, 1],
        difficulties: &[0, 1],
        minimal_actions: &[0, 2, 3, 4, 5, 6, 7, 8, 9],
        ..Game::USUAL
    },
    Game {
        name: "mario_bros",
        md5: "e908611d99890733be31733a979c62d8",
        has_old_ids: false,
        scheme: Scheme::F8,
        score: |r| 100 * r.bcd([0x8a, 0x89]),
        lives: |r| r[0x87],
        is_over: |r| r[0x87] == 0,
        choose_mode: &[SelectUntil(5, |r, mode| r[0x80] == mode)],
        start: &[Hold(Action::Noop, 10), Hold(Action::Fire, 7)],
        modes: &[0, 2, 4, 6],
        ..Game::USUAL
    },
    Game {
        name: "montezuma_revenge",
        md5: "3347a6dd59049b15a38394aa2dafa585",
        scheme: Scheme::E0,
        score: |r| r.bcd([0x95, 0x94, 0x93]),
        lives: |r| (r[0xba] & 7) + 1,
        is_over: |r| r[0xba] == 0 && r[0xfe] == 0x60,
        ..Game::USUAL
    },
    Game {
        name: "mr_do",
        md5: "aa7bb54d2c189a31bb1fa20099e42859",
        has_old_ids: false,
        scheme: Scheme::F8,
        display: Display::PAL,
        score: |r| 10 * r.bcd([0x82, 0x83]),
        lives: |r| r[0xdb],
        is_over: |r| r[0xda] == 0x40,
        choose_mode: &[SelectUntil(5, |r, mode| r[0x80] == mode)],
        start: &[Hold(Action::Fire, 1)],
        modes: &[0, 1, 2, 3],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 10, 11, 12, 13],
        ..Game::USUAL
    },
    Game {
        name: "ms_pacman",
        md5: "87e79cd41ce136fd4f72cc6e2c161bee",
        scheme: Scheme::F8,
        display: Display { hmove_bar: false, ..Display::NTSC },
        score: |r| r.bcd([0xf8, 0xf9, 0xfa]),
        lives: |r| (r[0xfb] & 7) + 1,
        is_over: |r| r[0xfb] & 15 == 0 && r[0xa7] == 0x53,
        choose_mode: &[SelectUntil(10, |r, mode| {
            if mode == 0 { r[0x99] == 1 && r[0xa1] == 1 } else { r[0x99] == mode && r[0xa1] == 0 }
        })],
        modes: &[0, 1, 2, 3],
        minimal_actions: &[0, 2, 3, 4, 5, 6, 7, 8, 9],
        ..Game::USUAL
    },
    Game {
        name: "name_this_game",
        md5: "36306070f0c90a72461551a7a4f3a209",
        score: |r| r.bcd([0xc6, 0xc5, 0xc4]),
        lives: |r| r[0xc7] & 7,
        is_over: |r| r[0xc7] & 7 == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xde] == mode)],
        modes: &[8, 24, 40],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
];
