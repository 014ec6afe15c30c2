//! The bus: reads and writes of the chips, and the timing signals that end a frame.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::LINE_CYCLES;
use crate::cartridge::Cartridge;
use crate::controls::Controls;
use crate::cpu::Cpu;
use crate::cpu::opcodes::Opcode;
use crate::device::Device;
use crate::rom::{Rom, SLICE_SIZE};
use crate::tia::address::{VBLANK, VSYNC, WSYNC, affects_picture};
use crate::timer::{Timer, WAIT_LOOP_LENGTH, WaitLoop};
use crate::video::Video;

/// The state of everything but the picture. Times are cycles since the start of the frame's line 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub cpu: Cpu,
    pub cycle: u32,
    #[serde(with = "serde_bytes")]
    pub ram: [u8; 128],
    pub cartridge: Cartridge,
    pub timer: Timer,
    pub jammed: bool,
    pub port_a_direction: u8,
    /// From when on the end of VSYNC ends the frame.
    pub vsync_done: Option<i64>,
    /// When the paddles' capacitors began to charge; `None` while they are grounded.
    pub paddles_released: Option<i64>,
    pub frame_began: i64,
}

impl Machine {
    pub fn new(ram: [u8; 128], cartridge: Cartridge) -> Self {
        Self {
            cpu: Cpu::default(),
            cycle: 0,
            ram,
            cartridge,
            timer: Timer::default(),
            jammed: false,
            port_a_direction: 0,
            vsync_done: None,
            paddles_released: Some(0),
            frame_began: 0,
        }
    }

    /// Moves the origin of time forward.
    pub fn rebase(&mut self, cycles: u32) {
        self.cycle -= cycles;
        self.timer.rebase(cycles);
        self.cartridge.dpc.rebase(cycles);
        let times = [self.vsync_done.as_mut(), self.paddles_released.as_mut(), Some(&mut self.frame_began)];
        times.into_iter().flatten().for_each(|time| *time = time.saturating_sub(cycles.into()));
    }
}

pub(crate) struct Board {
    pub machine: Machine,
    /// How many more instructions this frame may run.
    pub budget: u32,
    pub frame_ended: bool,
    /// From this cycle on, any write to the TIA ends the frame.
    pub overrun: u32,
    /// Translated code runs only while its clock is below this.
    #[cfg(feature = "translator")]
    pub deadline: u64,
    pub controls: Controls,
    pub rom: Arc<Rom>,
    /// `Scheme::plain_offsets`, as 13-bit addresses.
    plain_rom: Range<u32>,
    pub video: Video,
}

impl Board {
    pub fn new(rom: Arc<Rom>, video: Video, ram: [u8; 128]) -> Self {
        let plain = rom.scheme.plain_offsets();
        Self {
            machine: Machine::new(ram, Cartridge::new()),
            budget: 0,
            frame_ended: false,
            overrun: 0,
            #[cfg(feature = "translator")]
            deadline: 0,
            controls: Controls::default(),
            rom,
            plain_rom: 0x1000 + plain.start..0x1000 + plain.end,
            video,
        }
    }

    /// Where in the program the `length` bytes at `address` lie, if they are all plain ROM in one slice.
    #[inline(always)]
    fn locate_plain(&self, address: u32, length: u32) -> Option<usize> {
        let short = address & 0x1fff;
        let in_one_slice = (address % SLICE_SIZE as u32) + length <= SLICE_SIZE as u32;
        (short >= self.plain_rom.start && short + length <= self.plain_rom.end && in_one_slice)
            .then(|| self.machine.cartridge.mapping.locate(address))
    }

    /// The bytes of the instruction at `pc`, first byte lowest, perhaps with more after them.
    #[inline(always)]
    pub fn fetch(&mut self, pc: u32, cycle: u32) -> u32 {
        match self.locate_plain(pc, 3) {
            Some(at) => u32::from_le_bytes(self.rom.program[at..at + 4].try_into().expect("four bytes")),
            None => self.fetch_elsewhere(pc, cycle),
        }
    }

    #[inline(never)]
    fn fetch_elsewhere(&mut self, pc: u32, cycle: u32) -> u32 {
        if Device::Ram.answers(pc)
            && let Some(bytes) = self.machine.ram[pc as usize % 128..].first_chunk()
        {
            return u32::from_le_bytes(*bytes);
        }
        let mut bytes = [self.read(pc, 0, cycle), 0, 0, 0];
        for index in 1..Opcode::decode(bytes[0]).length as usize {
            bytes[index] = self.read(pc + index as u32, bytes[index - 1], cycle);
        }
        u32::from_le_bytes(bytes)
    }

    #[inline(always)]
    pub fn read(&mut self, address: u32, bus: u8, cycle: u32) -> u8 {
        if Device::Ram.answers(address) {
            self.machine.ram[address as usize % 128]
        } else if let Some(at) = self.locate_plain(address, 1) {
            self.rom.program[at]
        } else {
            self.read_device(address, bus, cycle)
        }
    }

    #[inline(never)]
    fn read_device(&mut self, address: u32, bus: u8, cycle: u32) -> u8 {
        match Device::at(address) {
            Device::Tia => self.read_tia(address as usize % 16, cycle) | bus & 0x3f,
            Device::Riot => match address % 8 {
                0 => self.controls.directions(),
                1 => self.machine.port_a_direction,
                2 => self.controls.switches(),
                3 => 0,
                4 | 6 => self.machine.timer.read(cycle),
                _ => self.machine.timer.flag(cycle),
            },
            _ => self.machine.cartridge.read(&self.rom, address, cycle),
        }
    }

    fn read_tia(&mut self, register: usize, cycle: u32) -> u8 {
        self.video.touched = cycle;
        let high = match register {
            0..8 => return self.video.collisions(register),
            8..12 => self.paddle_is_charged(register - 8, cycle),
            12 | 13 => !self.controls.trigger(register - 12),
            _ => false,
        };
        u8::from(high) << 7
    }

    fn paddle_is_charged(&self, input: usize, cycle: u32) -> bool {
        let Some(paddle) = self.controls.paddle(input) else { return false };
        let charged = self.machine.paddles_released.map(|time| time.saturating_add(paddle.charging_time()));
        // ALE's clock is unsigned and starts again with each frame, so a moment before that seems far ahead.
        paddle.resistance == 0
            || charged.is_some_and(|time| (self.machine.frame_began..cycle.into()).contains(&time))
    }

    /// Makes a write that concerns only RAM or the picture. Returns false, having done nothing, for any other.
    #[inline(always)]
    pub fn write_plain(&mut self, address: u32, value: u8, cycle: u32) -> bool {
        if Device::Ram.answers(address) {
            self.machine.ram[address as usize % 128] = value;
        } else if Device::Tia.answers(address) && address as u8 % 64 > WSYNC && cycle < self.overrun {
            self.video.log(address as u8 % 64, value, cycle);
        } else {
            return false;
        }
        true
    }

    /// Makes the writes that `write_plain` refuses. Returns the time at which the CPU goes on.
    #[inline(never)]
    pub fn write_device(&mut self, address: u32, value: u8, cycle: u32, follows_write: bool) -> u32 {
        match Device::at(address) {
            Device::Tia => return self.write_tia(address as u8 % 64, value, cycle, follows_write),
            Device::Riot if address & 0x14 == 0x14 => self.machine.timer = Timer::new(address, value, cycle),
            Device::Riot if address % 8 == 1 => self.machine.port_a_direction = value,
            Device::Cartridge => self.machine.cartridge.write(self.rom.scheme, address, value),
            Device::Riot | Device::Ram => {}
        }
        cycle
    }

    fn write_tia(&mut self, register: u8, value: u8, cycle: u32, follows_write: bool) -> u32 {
        let machine = &mut self.machine;
        self.frame_ended |= cycle >= self.overrun;
        self.video.touched = cycle;
        if affects_picture(register) {
            self.video.log(register, value, Video::fold(cycle));
        }
        match register {
            VSYNC if value & 2 != 0 => machine.vsync_done = Some((cycle + LINE_CYCLES).into()),
            VSYNC => {
                self.frame_ended |= machine.vsync_done.take_if(|done| i64::from(cycle) >= *done).is_some()
            }
            VBLANK if value & 0x80 != 0 => machine.paddles_released = None,
            VBLANK => _ = machine.paddles_released.get_or_insert(cycle.into()),
            WSYNC if !follows_write => return cycle.next_multiple_of(LINE_CYCLES),
            _ => {}
        }
        cycle
    }

    /// Skips the `idle_time` at the CPU's own place.
    #[cfg(feature = "translator")]
    pub fn skip_idle_time(&mut self) {
        let (cycles, instructions) = self.idle_time(self.machine.cpu.pc, self.machine.cycle, self.budget);
        self.machine.cycle += cycles;
        self.budget -= instructions;
    }

    /// If a loop that waits for the timer starts at `pc`, the cycles and instructions of the turns that can be
    /// skipped. They leave enough of `budget` for one real turn, which sets the registers.
    #[inline(never)]
    pub fn idle_time(&self, pc: u32, cycle: u32, budget: u32) -> (u32, u32) {
        let code = self.locate_plain(pc, WAIT_LOOP_LENGTH).map(|at| &self.rom.program[at..]);
        let Some(wait) = code.and_then(|code| WaitLoop::recognise(pc, code)) else { return (0, 0) };
        let turns = self.machine.timer.idle_turns(wait, cycle).min((budget / 2).saturating_sub(1));
        (turns * wait.cycles, turns * 2)
    }
}
