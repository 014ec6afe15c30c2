//! The games from A to D.

use envyard_console::{Display, Scheme};

use super::Step::*;
use super::{Game, Input, Reward};
use crate::Action;
use crate::ram::digit;

pub(super) static GAMES: &[Game] = &[
    Game {
        name: "air_raid",
        md5: "35be55426c1fec32dfb503b4f0651572",
        display: Display::PAL,
        score: |r| r.bcd([0xaa, 0xa9, 0xa8]),
        lives: |_| 1,
        is_over: |r| r[0xa7] == 0xff,
        choose_mode: &[Select(20), SelectUntil(10, |r, mode| r[0xaa] == mode)],
        start: &[Hold(Action::Fire, 1)],
        modes: &[1, 2, 3, 4, 5, 6, 7, 8],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "alien",
        md5: "f1a0a23e6464d954e3a9579c4ccd01c8",
        score: |r| 10 * r.glyphs([0x8b, 0x89, 0x87, 0x85, 0x83]),
        lives: |r| r[0xc0] & 15,
        is_over: |r| r[0xc0] & 15 == 0,
        keeps_lives: true,
        choose_mode: &[SelectUntil(1, |r, mode| r[0x81] == mode)],
        modes: &[0, 1, 2, 3],
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "amidar",
        md5: "acb7750b4d0c4bd34969802a7deb2990",
        boot_difficulty: 3,
        score: |r| r.bcd([0xd9, 0xda, 0xdb]),
        lives: |r| r[0xd6] & 15,
        is_over: |r| r[0xd6] == 0x80,
        difficulties: &[0, 3],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 10, 11, 12, 13],
        ..Game::USUAL
    },
    Game {
        name: "assault",
        md5: "de78b3a064d374390ac0710f95edde92",
        score: |r| r.bcd([0x82, 0x81, 0x80]),
        lives: |r| r[0xe5],
        is_over: |r| r[0xe5] == 0,
        minimal_actions: &[0, 1, 2, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "asterix",
        md5: "89a68746eff7f266bbf08de2483abe55",
        scheme: Scheme::F8,
        score: |r| r.bcd([0xe0, 0xdf, 0xde]),
        lives: |r| r[0xd3] & 15,
        is_over: |r| r[0xc7] == 1 && r[0xd3] & 15 == 1,
        start: &[Hold(Action::Fire, 1)],
        minimal_actions: &[0, 2, 3, 4, 5, 6, 7, 8, 9],
        ..Game::USUAL
    },
    Game {
        name: "asteroids",
        md5: "ccbd36746ed4525821a8083b0d6d2c2c",
        scheme: Scheme::F8,
        display: Display { hmove_bar: false, ..Display::NTSC },
        score: |r| 10 * r.bcd([0xbe, 0xbd]),
        lives: |r| r[0xbc] >> 4,
        is_over: |r| r[0xbc] >> 4 == 0,
        reward: Reward::WrappingAt(100_000),
        choose_mode: &[SelectUntil(2, |r, mode| r[0x80] == mode)],
        modes: &[
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
            27, 28, 29, 30, 31, 128,
        ],
        difficulties: &[0, 3],
        minimal_actions: &[0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15],
        ..Game::USUAL
    },
    Game {
        name: "atlantis",
        md5: "9ad36e699ef6f45d9eb6c4cf90475c9f",
        score: |r| 100 * r.bcd([0xa2, 0xa3, 0xa1]),
        lives: |r| r[0xf1],
        is_over: |r| r[0xf1] == 0xff,
        reward: Reward::NoneAtEnd,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x8d] == mode)],
        modes: &[0, 1, 2, 3],
        minimal_actions: &[0, 1, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "atlantis2",
        md5: "826481f6fc53ea47c9f272f7050eedf7",
        has_old_ids: false,
        score: |r| r.bcd([0xa1, 0xa2, 0xa3]),
        lives: |r| r[0xf1],
        is_over: |r| r[0xf1] == 0xff,
        reward: Reward::NoneAtEnd,
        minimal_actions: &[0, 1, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "bank_heist",
        md5: "00ce0bdd43aed84a983bef38fe7f5ee3",
        score: |r| r.bcd([0xda, 0xd9, 0xd8]),
        lives: |r| r[0xd5],
        is_over: |r| r[0xce] == 1 && r[0xd5] == 0,
        choose_mode: &[SelectUntil(1, |r, mode| r[0x80] == mode)],
        modes: &[0, 4, 8, 12, 16, 20, 24, 28],
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "basic_math",
        md5: "819aeeb9a2e11deb54e6de334f843894",
        has_old_ids: false,
        score: |r| r.bcd([0x84]),
        lives: |_| 1,
        is_over: |r| r[0x86] != 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xc5] == mode)],
        modes: &[5, 6, 7, 8],
        difficulties: &[0, 2, 3],
        minimal_actions: &[0, 1, 2, 3, 4, 5],
        ..Game::USUAL
    },
    Game {
        name: "battle_zone",
        md5: "41f252a66c6301f1e8ab3612c19bc5d4",
        scheme: Scheme::F8,
        display: Display { hmove_bar: false, ..Display::NTSC },
        score: |r| 1000 * (digit(r[0x9d] >> 4) + 10 * digit(r[0x9e] & 15) + 100 * digit(r[0x9e] >> 4)),
        lives: |r| r[0xba] & 15,
        is_over: |r| r[0xba] & 15 == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xa1] == mode)],
        modes: &[1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "beam_rider",
        md5: "79ab4123a83dc11d468fb2108ea09e2e",
        scheme: Scheme::F8,
        score: |r| r.bcd([0x89, 0x8a, 0x8b]),
        lives: |r| if r[0x85] + 2 == r.lives && r[0x8c] != 1 { r.lives } else { r[0x85] + 1 },
        is_over: |r| r[0x85] == 0xff,
        first_lives: 3,
        start: &[Hold(Action::Right, 1)],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 2, 3, 4, 6, 7, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "berzerk",
        md5: "136f75c4dd02c29283752b7e5799f978",
        score: |r| r.bcd([0xdf, 0xde, 0xdd]),
        lives: |r| r[0xda] + 1,
        is_over: |r| r[0xda] == 0xff,
        choose_mode: &[Wait(20), SelectUntil(2, |r, mode| r[0x80] == mode)],
        modes: &[1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 18],
        ..Game::USUAL
    },
    Game {
        name: "bowling",
        md5: "c9b7afad3bfd922e006a6bfc1d4f3fe7",
        score: |r| r.bcd([0xa1, 0xa6]),
        is_over: |r| r[0xa4] > 0x10,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x82] == mode)],
        modes: &[0, 2, 4],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 2, 5, 10, 13],
        ..Game::USUAL
    },
    Game {
        name: "boxing",
        md5: "c3ef5c4653212088eda54dc91d787870",
        score: |r| {
            (if r[0x92] == 0xc0 { 100 } else { r.bcd([0x92]) })
                - (if r[0x93] == 0xc0 { 100 } else { r.bcd([0x93]) })
        },
        is_over: |r| {
            r[0x92] == 0xc0
                || r[0x93] == 0xc0
                || r.bcd([0x92]) == 100
                || r.bcd([0x93]) == 100
                || (r[0x90] >> 4 == 0 && r[0x91] == 0)
        },
        difficulties: &[0, 1, 2, 3],
        ..Game::USUAL
    },
    Game {
        name: "breakout",
        md5: "f34f08e5eb96e500e851a80be3277a56",
        input: Input::Paddle,
        score: |r| r.bcd([0xcd]) + 100 * (r[0xcc] & 15),
        lives: |r| r[0xb9],
        is_over: |r| r.latched && r[0xb9] == 0,
        latch: |r| r[0xb9] == 5,
        choose_mode: &[SelectUntil(1, |r, mode| r[0xb2] == mode)],
        modes: &[0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 3, 4],
        ..Game::USUAL
    },
    Game {
        name: "carnival",
        md5: "028024fb8e5e5f18ea586652f9799c96",
        display: Display { first_line: 26, rows: 214, ..Display::NTSC },
        score: |r| 10 * r.bcd([0xae, 0xad]),
        is_over: |r| r[0x83] == 0,
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "centipede",
        md5: "91c2098e88a6b13f977af8c003e0bca5",
        scheme: Scheme::F8,
        score: |r| r.bcd([0xf6, 0xf5, 0xf4]),
        lives: |r| ((r[0xed] >> 4) & 7) + 1,
        is_over: |r| r[0xa6] & 0x40 != 0,
        reward: Reward::Clamped(0, i32::MAX),
        choose_mode: &[SelectUntil(2, |r, mode| r[0xa7] == mode)],
        modes: &[22, 86],
        ..Game::USUAL
    },
    Game {
        name: "chopper_command",
        md5: "c1cb228470a87beb5f36e90ac745da26",
        score: |r| 100 * r.bcd([0xee, 0xec]),
        lives: |r| r[0xe4] & 15,
        is_over: |r| r.latched && r[0xe4] & 15 == 0,
        latch: |r| r[0xc2] & 1 != 0,
        keeps_lives: true,
        choose_mode: &[SelectUntil(2, |r, mode| r[0xe0] == mode)],
        modes: &[0, 2],
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "crazy_climber",
        md5: "55ef7b65066428367844342ed59f956c",
        scheme: Scheme::F8,
        score: |r| 100 * (r[0x82] + 10 * r[0x83] + 100 * r[0x84] + 1000 * r[0x85]),
        lives: |r| r[0xaa],
        is_over: |r| r[0xaa] == 0,
        reward: Reward::Clamped(0, i32::MAX),
        choose_mode: &[SelectUntil(2, |r, mode| r[0x80] == mode)],
        modes: &[0, 1, 2, 3],
        difficulties: &[0, 1],
        minimal_actions: &[0, 2, 3, 4, 5, 6, 7, 8, 9],
        ..Game::USUAL
    },
    Game {
        name: "crossbow",
        md5: "8cd26dcf249456fe4aeb8db42d49df74",
        has_old_ids: false,
        scheme: Scheme::F6,
        score: |r| r.bcd([0x8d, 0x8c, 0x8b]),
        lives: |_| 1,
        is_over: |r| r[0xe7] == 0x82,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x8d] == mode + 1)],
        modes: &[0, 2, 4, 6],
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "defender",
        md5: "0f643c34e40e3f1daafd9c524d3ffe64",
        score: |r| r.digits([0x9c, 0x9d, 0x9e, 0x9f, 0xa0, 0xa1]),
        lives: |r| r[0xc2],
        is_over: |r| r[0xc2] == 0,
        choose_mode: &[SelectUntil(2, |r, mode| r[0x9b] == mode)],
        modes: &[1, 2, 3, 4, 5, 6, 7, 8, 9, 16],
        difficulties: &[0, 1],
        ..Game::USUAL
    },
    Game {
        name: "demon_attack",
        md5: "f0e0addc07971561ab80d9abe1b8d333",
        score: |r| {
            if r[0x81] == 0xab && r[0x83] == 0xcd && r[0x85] == 0xea { 0 } else { r.bcd([0x85, 0x83, 0x81]) }
        },
        lives: |r| r[0xf2] + 1,
        is_over: |r| r[0xf2] == 0 && r[0xf1] == 0xbd,
        choose_mode: &[SelectUntil(1, |r, mode| r[0xea] == mode)],
        modes: &[1, 3, 5, 7],
        difficulties: &[0, 1],
        minimal_actions: &[0, 1, 3, 4, 11, 12],
        ..Game::USUAL
    },
    Game {
        name: "donkey_kong",
        md5: "36b20c427975760cb9cf4a47e41369e4",
        has_old_ids: false,
        score: |r| 100 * r.bcd([0x88, 0x87]),
        lives: |r| r[0xa3],
        is_over: |r| r[0xa3] == 0 && r[0x8f] == 3 && r[0x8b] == 0x1f,
        ..Game::USUAL
    },
    Game {
        name: "double_dunk",
        md5: "368d88a6c071caba60b4f778615aae94",
        scheme: Scheme::F6,
        score: |r| r.bcd([0xf6]) - r.bcd([0xf7]),
        is_over: |r| (r.bcd([0xf6]) >= 24 || r.bcd([0xf7]) >= 24) && r[0xfe] == 0xe7,
        choose_mode: &[DunkMenu],
        start: &[Hold(Action::UpFire, 1)],
        modes: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
        ..Game::USUAL
    },
];
