//! Generated programs must leave the translator and the interpreter in the same state, to the cycle.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::cpu::opcodes::{Mode, Opcode, Operation};
use crate::{Console, Controls, Display, Program, Rom, Scheme, Translation};

const SCHEMES: [(Scheme, usize); 8] = [
    (Scheme::Plain, 4096),
    (Scheme::F8, 8192),
    (Scheme::F8Ram, 8192),
    (Scheme::F6, 16384),
    (Scheme::F6Ram, 16384),
    (Scheme::E0, 8192),
    (Scheme::Fe, 8192),
    (Scheme::Dpc, 10240),
];
/// Jumps land in these pages, so that code is run often enough to matter. Two are next to a slice's end.
const CODE_PAGES: [u8; 4] = [0xf1, 0xf3, 0xd4, 0xfb];

fn address(random: &mut Rng) -> [u8; 2] {
    match random.u8(..16) {
        0 => [random.u8(0xd8..), 0xff],
        1 => [random.u8(..), 0x10],
        2 => [random.u8(0x80..0x98), 0x02],
        3..7 => [random.u8(..), random.u8(..2)],
        7 => [random.u8(..), random.u8(..)],
        _ => [random.u8(..), random.u8(0xf0..)],
    }
}

/// Any byte is as good a target as any other, so most jumps land in the middle of an instruction.
fn target(random: &mut Rng) -> [u8; 2] {
    [random.u8(..), CODE_PAGES[random.usize(..CODE_PAGES.len())]]
}

/// One instruction, or a short idiom that chance would not produce.
fn fragment(random: &mut Rng, touches_tia: bool) -> Vec<u8> {
    let (byte, [low, high]) = (random.u8(..), target(random));
    match random.u8(..60) {
        // Wait for the timer, in each of the ways that can be skipped and one that cannot.
        0 => {
            let [register, branch] =
                [[0x84, 0xd0], [0x84, 0x10], [0x85, 0x10], [0x84, 0xf0]][random.usize(..4)];
            return vec![
                0xa9,
                byte % 32,
                0x8d,
                random.u8(0x94..0x97),
                0x02,
                0xad,
                register,
                0x02,
                branch,
                0xfb,
            ];
        }
        // Put `INY; JMP` into RAM and run it.
        1 => {
            let code = [0xc8, 0x4c, low, high].into_iter().zip(0x90..);
            return code.flat_map(|(byte, at)| [0xa9, byte, 0x85, at]).chain([0x4c, 0x90, 0x00]).collect();
        }
        // Move the stack, at times onto the TIA.
        2 => return vec![0xa2, if touches_tia { byte } else { byte | 0xc0 }, 0x9a],
        // Return to an address that was pushed by hand.
        3 => return vec![0xa9, high, 0x48, 0xa9, low, 0x48, 0x60],
        4 | 5 => return vec![0xa9, low, 0x85, byte | 0x80, 0xa9, high, 0x85, byte.wrapping_add(1) | 0x80],
        6 if touches_tia => return vec![0x85, 0x02],
        _ => {}
    }
    let opcode = Opcode::decode(byte);
    let operand = match (opcode.operation, opcode.mode) {
        (Operation::Jam | Operation::Rti | Operation::Rts, _) | (_, Mode::Indirect) if random.u8(..8) > 0 => {
            return vec![];
        }
        (Operation::Jmp | Operation::Jsr, _) => [low, high],
        (_, Mode::Relative) => [random.i8(-12..40) as u8, 0],
        _ if opcode.length == 3 => address(random),
        _ => [random.u8(if touches_tia { 0 } else { 0x80 }..), 0],
    };
    [byte, operand[0], operand[1]][..opcode.length as usize].to_vec()
}

fn generate(seed: u64) -> (Vec<u8>, Scheme) {
    let mut random = Rng::with_seed(seed);
    let (scheme, size) = SCHEMES[seed as usize % SCHEMES.len()];
    // A program that leaves the TIA alone runs to the end of the instruction budget.
    let touches_tia = random.u8(..4) > 0;
    let mut image: Vec<u8> =
        std::iter::repeat_with(|| fragment(&mut random, touches_tia)).flatten().take(size).collect();
    // Operands are run as opcodes too, and a jam ends all that can be learnt.
    for byte in
        image.iter_mut().filter(|byte| Opcode::decode(**byte).operation == Operation::Jam && **byte != 2)
    {
        *byte += 3;
    }
    for bank in image.chunks_exact_mut(4096) {
        bank[4092..].copy_from_slice(&[target(&mut random), target(&mut random)].concat());
    }
    (image, scheme)
}

fn console((image, scheme): &(Vec<u8>, Scheme), translation: Translation) -> (Console, Arc<Program>) {
    let program = Program::new(Rom::new(image, *scheme).unwrap(), translation);
    (Console::new(program.clone(), Display::NTSC), program)
}

fn check_programs(seeds: Range<u64>) {
    // Frames that ended, frames that used up their budget, and frames that finished in decimal mode.
    let mut seen = [0; 3];
    for seed in seeds {
        let rom = generate(seed);
        let ((mut plain, _), (mut fast, program)) =
            (console(&rom, Translation::Off), console(&rom, Translation::Immediate));
        for frame in 0..24 {
            plain.run_frame(Controls::default(), true);
            fast.run_frame(Controls::default(), frame % 2 == 0);
            let (expected, found) = (plain.board(), fast.board());
            assert_eq!(found.machine, expected.machine, "seed {seed}, frame {frame}");
            assert!(fast.save() == plain.save(), "the pictures differ for seed {seed}, frame {frame}");
            let is_stuck = expected.machine.jammed || !expected.frame_ended;
            seen[0] += usize::from(expected.frame_ended);
            seen[1] += usize::from(is_stuck && !expected.machine.jammed);
            seen[2] += expected.machine.cpu[crate::cpu::Register::Decimal] as usize;
            if is_stuck || frame % 3 == 2 {
                // RAM survives a reset, so the program takes another path each time.
                for console in [&mut plain, &mut fast] {
                    console.reset();
                    console.jump(u16::from_le_bytes(target(&mut Rng::with_seed(seed << 8 | frame))));
                }
            }
        }
        assert!(program.translated_bytes() > 0, "nothing was translated for seed {seed}");
    }
    assert!(seen.iter().all(|&frames| frames > 10), "{seen:?}");
}

#[test]
fn generated_programs_run_alike() {
    check_programs(0..16);
}

#[test]
#[ignore = "takes minutes"]
fn many_generated_programs_run_alike() {
    check_programs(16..400);
}

#[test]
fn a_tampered_state_is_refused_or_runs_alike() {
    let (mut random, mut accepted) = (Rng::with_seed(0), 0);
    for seed in 0..SCHEMES.len() as u64 {
        let rom = generate(seed);
        let mut consoles =
            [Translation::Off, Translation::Immediate].map(|translation| console(&rom, translation).0);
        consoles[0].run_frame(Controls::default(), true);
        let saved = rmp_serde::to_vec(&consoles[0].save()).unwrap();
        for _ in 0..150 {
            // All but the pictures and the generator come first.
            let mut bytes = saved.clone();
            (0..3).for_each(|_| bytes[random.usize(..480)] = random.u8(..128));
            let Ok(state) = rmp_serde::from_slice(&bytes) else { continue };
            if consoles.iter_mut().all(|console| console.restore(&state).is_ok()) {
                accepted += 1;
                consoles.iter_mut().for_each(|console| console.run_frame(Controls::default(), true));
                assert!(consoles[0].save() == consoles[1].save(), "seed {seed}");
            }
        }
    }
    assert!((100..1100).contains(&accepted), "{accepted}");
}

#[test]
fn translation_in_the_background_changes_nothing_and_is_freed() {
    // DEY; STY COLUBK; BNE back; INX; STX $80; JMP to the start
    let mut image = vec![0x88, 0x84, 0x09, 0xd0, 0xfb, 0xe8, 0x86, 0x80, 0x4c, 0x00, 0xf0];
    image.resize(2044, 0);
    image.extend([0x00, 0xf0, 0x00, 0xf0]);
    let rom = (image, Scheme::Plain);
    let ((mut plain, _), (mut fast, program)) =
        (console(&rom, Translation::Off), console(&rom, Translation::Background));
    let (started, mut frames_since) = (Instant::now(), 0);
    let is_patient = || started.elapsed() < Duration::from_secs(60);
    while frames_since < 20 {
        assert!(is_patient(), "nothing was translated");
        frames_since += usize::from(program.translated_bytes() > 0);
        plain.run_frame(Controls::default(), true);
        fast.run_frame(Controls::default(), true);
        assert!(fast.save() == plain.save());
    }
    let shared = Arc::downgrade(&program.translator.as_ref().unwrap().shared);
    drop((fast, program));
    while shared.strong_count() > 0 {
        assert!(is_patient(), "the code outlives its last console");
        std::thread::yield_now();
    }
}
