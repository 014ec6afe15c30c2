//! ROMs that the tests assemble themselves. They reach what no game is known to, and need no commercial ROM.

use envyard_atari::{Action, Game, Settings};
use fastrand::Rng;

use crate::reference::{Line, Script, compare};

const LDA_IMMEDIATE: u8 = 0xa9;
const LDA_ZERO_PAGE: u8 = 0xa5;
const LDA_ABSOLUTE: u8 = 0xad;
const STA_ZERO_PAGE: u8 = 0x85;
const STA_ABSOLUTE: u8 = 0x8d;
const ADC_ZERO_PAGE: u8 = 0x65;
const EOR_IMMEDIATE: u8 = 0x49;
const LDX_IMMEDIATE: u8 = 0xa2;
const LDY_IMMEDIATE: u8 = 0xa0;
const NOP: u8 = 0xea;
const VSYNC: u8 = 0x00;
const VBLANK: u8 = 0x01;
const WSYNC: u8 = 0x02;
/// Changes with every frame, and feeds the values that are written.
const COUNTER: u8 = 0xf0;

/// Straight-line code for one frame, which runs again and again.
struct Assembler {
    code: Vec<u8>,
    random: Rng,
}

impl Assembler {
    fn emit(&mut self, bytes: &[u8]) {
        self.code.extend(bytes);
    }

    fn store(&mut self, address: u8, value: u8) {
        self.emit(&[LDA_IMMEDIATE, value, STA_ZERO_PAGE, address]);
    }

    fn skip_lines(&mut self, lines: u8) {
        // STA WSYNC; DEX; BNE
        self.emit(&[LDX_IMMEDIATE, lines, STA_ZERO_PAGE, WSYNC, 0xca, 0xd0, 0xfb]);
    }

    fn pause(&mut self, most_cycles: u8) {
        let cycles = self.random.u8(..=most_cycles);
        if cycles % 2 == 1 {
            self.emit(&[0x24, COUNTER]);
        }
        self.emit(&vec![NOP; usize::from(cycles / 2)]);
    }

    fn load_varying(&mut self) {
        let mask = self.random.u8(..);
        self.emit(&[LDA_ZERO_PAGE, COUNTER, EOR_IMMEDIATE, mask]);
    }

    /// Mixes A into RAM, where the comparison sees it.
    fn keep(&mut self) {
        let slot = self.random.u8(0xb0..0xe0);
        self.emit(&[ADC_ZERO_PAGE, slot, STA_ZERO_PAGE, slot]);
    }

    fn touch_tia(&mut self) {
        let register = match self.random.u8(..20) {
            0 => WSYNC,
            1 => return self.store(VBLANK, [0, 0, 0, 2, 0x80][self.random.clone().usize(..5)]),
            2 | 3 => {
                let register = self.random.u8(..0x40);
                self.emit(&[LDA_ZERO_PAGE, register]);
                return self.keep();
            }
            4 => 0x2a,
            5..8 => self.random.u8(0x10..=0x14),
            8..11 => self.random.u8(0x1b..=0x1f),
            _ => self.random.u8(3..0x2e),
        };
        if self.random.bool() {
            self.load_varying();
        }
        self.emit(&[STA_ZERO_PAGE, register]);
        if self.random.bool() {
            self.pause(12);
        }
    }

    fn touch_riot(&mut self) {
        let (register, value) = (self.random.u8(0x80..0xa0), self.random.u8(..12));
        if self.random.u8(..4) == 0 {
            self.emit(&[LDA_IMMEDIATE, value, STA_ABSOLUTE, register, 0x02]);
        } else {
            self.emit(&[LDA_ABSOLUTE, register, 0x02]);
            self.keep();
        }
        self.pause(9);
    }

    fn here(&self) -> u16 {
        0xf000 + self.code.len() as u16
    }

    /// Calls and returns, with the stack in RAM or on the TIA's registers.
    fn use_stack(&mut self) {
        let stack = self.random.u8(0x04..0x30);
        let [low, high] = (self.here() + 6).to_le_bytes();
        match self.random.u8(..4) {
            // JSR to an RTS, which a JMP then passes over
            0 => {
                self.emit(&[&[0x20, low, high, 0x4c][..], &(self.here() + 7).to_le_bytes(), &[0x60]].concat())
            }
            // BRK, whose handler returns at once
            1 => self.emit(&[0x00, NOP]),
            // TXS; JSR to the next instruction
            2 => self.emit(&[LDX_IMMEDIATE, stack, 0x9a, 0x20, low, high]),
            // TXS; PHP; PLA
            _ => self.emit(&[LDX_IMMEDIATE, stack, 0x9a, 0x08, 0x68]),
        }
        self.keep();
        // ADC $FE; TXS
        self.emit(&[ADC_ZERO_PAGE, 0xfe, LDX_IMMEDIATE, 0xff, 0x9a]);
        self.touch_tia();
    }

    /// Spends more instructions than a frame may have, but too seldom for ALE to take the ROM for a PAL one.
    fn dawdle(&mut self) {
        if self.random.u16(..400) == 0 {
            let turns = self.random.u8(40..120);
            // AND #15; BNE past the rest; then a loop in X within one in Y
            self.emit(&[LDA_ZERO_PAGE, COUNTER, 0x29, 15, 0xd0, 0x08]);
            self.emit(&[LDY_IMMEDIATE, turns, 0xca, 0xd0, 0xfd, 0x88, 0xd0, 0xfa]);
        }
        self.touch_tia();
    }

    /// Any instruction that does not jump or jam, on operands that keep it within `$B0` to `$EF`.
    fn compute(&mut self) {
        let opcode = self.random.u8(..);
        let (index, address) = (self.random.u8(..16), self.random.u8(0xb0..0xe0));
        let operand: &[u8] = match opcode & 0x1f {
            _ if matches!(opcode, 0x00 | 0x20 | 0x40 | 0x60 | 0x4c | 0x6c | 0x02 | 0x22 | 0x42 | 0x62) => {
                return;
            }
            // These move the stack, which would then be written anywhere.
            _ if matches!(opcode, 0x08 | 0x28 | 0x48 | 0x68 | 0x9a | 0x9b | 0xbb) => return,
            0x12 => return,
            0x10 => &[0],
            0x01 | 0x03 => &[0xf2 - index],
            0x11 | 0x13 => &[0xf2],
            0x00 | 0x02 | 0x09 | 0x0b => &[self.random.u8(..)],
            0x08 | 0x0a | 0x18 | 0x1a => &[],
            0x04..=0x07 | 0x14..=0x17 => &[address],
            _ => &[address, 0],
        };
        self.store(0xf2, address);
        self.store(0xf3, 0);
        self.emit(&[LDX_IMMEDIATE, index, LDY_IMMEDIATE, index]);
        self.load_varying();
        // ALE's decimal subtraction has no defined result for some operands that are not BCD.
        let subtracts = opcode >= 0xe0 && opcode % 2 == 1;
        if !subtracts && self.random.u8(..4) == 0 {
            self.emit(&[0xf8]);
        }
        self.emit(&[&[opcode], operand].concat());
        // PHP; CLD; STX $F4; ADC $F4; keep; PLA; keep
        self.emit(&[0x08, 0xd8, 0x86, 0xf4, ADC_ZERO_PAGE, 0xf4]);
        self.keep();
        self.emit(&[0x68]);
        self.keep();
    }
}

/// A frame of about `lines` lines that does `part` all the way down.
fn script(seed: u64, lines: u8, part: fn(&mut Assembler)) -> Script {
    let mut rom = Assembler { code: Vec::new(), random: Rng::with_seed(seed) };
    // The ROM borrows Seaquest's rules, which go on for as long as this byte is 0.
    rom.store(0xa3, 0);
    rom.store(VSYNC, 2);
    rom.skip_lines(3);
    // The frame ends between two lines: within one, ALE may paint up to three pixels too many.
    rom.pause(10);
    rom.store(VSYNC, 0);
    rom.emit(&[LDA_IMMEDIATE, 0x9d, 0x18, ADC_ZERO_PAGE, COUNTER, STA_ZERO_PAGE, COUNTER]);
    for section in 1..=8 {
        rom.skip_lines((lines / 8).max(1));
        while rom.code.len() < section * 490 {
            part(&mut rom);
        }
    }
    rom.emit(&[0x4c, 0x00, 0xf0]);
    // RTI, then the vectors of reset and of BRK
    rom.code.resize(4092, 0x40);
    rom.emit(&[0x00, 0xf0, 0xfb, 0xff]);
    let lines = (0..30).map(|_| Line::Act(Action::ALL[rom.random.usize(..18)])).collect();
    Script {
        game: Game::named("seaquest").unwrap(),
        image: rom.code,
        seed: 0,
        settings: Settings::default(),
        lines,
        is_stand_in: false,
    }
}

fn check(seeds: std::ops::Range<u64>, lines: u8, part: fn(&mut Assembler)) {
    compare(&seeds.map(|seed| script(seed, lines, part)).collect::<Vec<_>>());
}

#[test]
fn tia_writes_at_any_time() {
    check(0..20, 160, Assembler::touch_tia);
}

#[test]
fn frames_that_end_inside_the_window() {
    check(20..30, 60, Assembler::touch_tia);
}

#[test]
#[ignore = "takes minutes"]
fn many_tia_programs() {
    // Longer frames would make ALE take the ROM for a PAL one.
    for (first_seed, lines) in (100..).step_by(100).zip([60, 100, 130, 160]) {
        check(first_seed..first_seed + 100, lines, Assembler::touch_tia);
    }
}

#[test]
fn timer_and_ports() {
    check(0..5, 160, Assembler::touch_riot);
}

#[test]
fn every_kind_of_instruction() {
    check(0..20, 160, Assembler::compute);
}

#[test]
fn calls_and_stack_tricks() {
    check(0..10, 160, Assembler::use_stack);
}

#[test]
fn frames_that_run_out_of_instructions() {
    check(0..10, 160, Assembler::dawdle);
}
