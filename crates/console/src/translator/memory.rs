//! The code for reads and writes. What is known of an address picks the chips that get code of their own.
//!
//! Every index that reaches a load or a store is masked to its array in `element`, whatever its bounds are thought
//! to be, so a mistake in the bounds could give a wrong byte but never a stray access.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Block, InstBuilder};

use super::abi::{self, CLOCK_SHIFT, REFUSED, TRUSTED};
use super::emitter::{Counter, Emitter};
use super::value::Value;
use crate::LINE_CYCLES;
use crate::cartridge::RAM_READ_PORT;
use crate::device::Device;
use crate::rom::{PROGRAM_SIZE, SLICE_SIZE, Scheme};
use crate::tia::Write;
use crate::tia::address::{WSYNC, affects_picture};

const SLICE: u32 = SLICE_SIZE as u32;
const BANK: u32 = 4 * SLICE;

/// Whether all that the value can be lies in one aligned block of this size.
fn stays_in_block(value: Value, size: u32) -> bool {
    value.min / size == value.max / size
}

fn is_always_ram(address: Value) -> bool {
    stays_in_block(address, 128) && Device::at(address.min) == Device::Ram
}

impl<'a, 'f> Emitter<'a, 'f> {
    pub(super) fn emit_read(&mut self, address: Value<'a, 'f>, bus: Value<'a, 'f>) -> Value<'a, 'f> {
        if let Some(byte) = address.known().and_then(|address| self.region.constant(address)) {
            return u32::from(byte).into();
        }
        let scheme = self.region.rom.scheme;
        let (usual, offset) = (Device::at(address.base), address.base % BANK);
        let is_pointer = address.max - address.min >= BANK;
        let byte = match usual {
            _ if is_always_ram(address) => self.load_ram(address),
            _ if is_pointer && !self.is_call => {
                self.read_first_of(&[Device::Cartridge, Device::Ram], address, bus)
            }
            Device::Cartridge if scheme.has_ram() && RAM_READ_PORT.contains(&offset) => {
                self.read_device(address, bus)
            }
            Device::Cartridge if scheme.plain_offsets().contains(&offset) => self.read_only(usual, address),
            _ if is_pointer => self.read_only(Device::Cartridge, address),
            Device::Ram => self.read_only(usual, address),
            Device::Cartridge
                if address.known().is_some_and(|known| abi::refuses(scheme, known, self.only_reads)) =>
            {
                self.bail_always();
                return 0.into();
            }
            Device::Tia if address.known().is_none() => self.read_first_of(&[Device::Ram], address, bus),
            _ => self.read_device(address, bus),
        };
        Value::computed(self.code, byte, 0xff)
    }

    /// Reads RAM or plain ROM, and bails out if the address turns out to be elsewhere.
    fn read_only(&mut self, device: Device, address: Value<'a, 'f>) -> ir::Value {
        let plain = self.region.rom.scheme.plain_offsets();
        let is_always_rom = stays_in_block(address, BANK)
            && Device::at(address.min) == Device::Cartridge
            && [address.min, address.max].iter().all(|address| plain.contains(&(address % BANK)));
        if !is_always_rom {
            self.bail_unless(self.reaches(device, address));
        }
        self.load(device, address)
    }

    /// Tries RAM or plain ROM in this order, and then asks the board.
    fn read_first_of(&mut self, devices: &[Device], address: Value<'a, 'f>, bus: Value<'a, 'f>) -> ir::Value {
        let (join, byte) = self.join_block();
        for &device in devices {
            let (yes, no) = self.fork(self.reaches(device, address));
            self.code.borrow_mut().switch_to_block(yes);
            self.jump_with(join, self.load(device, address));
            self.switch_to_cold(no);
        }
        let from_device = self.read_device(address, bus);
        if let Some(block) = { self.code.borrow().current_block() } {
            self.code.borrow_mut().set_cold_block(block);
        }
        self.jump_with(join, from_device);
        self.code.borrow_mut().switch_to_block(join);
        byte
    }

    fn read_device(&mut self, address: Value<'a, 'f>, bus: Value<'a, 'f>) -> ir::Value {
        let (clock, log) = (self.total(self.state.clock), self.total(self.state.log));
        let arguments = [self.board, clock, log, address.emit(self.code), bus.emit(self.code)];
        let function =
            if self.only_reads { abi::read::<true> as *const () } else { abi::read::<false> as *const () };
        let function = self.constant(function as i64);
        let call = self.code.borrow_mut().ins().call_indirect(self.read_signature, function, &arguments);
        let byte = self.code.borrow().inst_results(call)[0];
        if address.max >= BANK {
            self.bail_unless(self.is_within(byte, 0..REFUSED as u32));
        }
        byte
    }

    pub(super) fn emit_write(&mut self, address: Value<'a, 'f>, value: Value<'a, 'f>) {
        let (usual, scheme) = (Device::at(address.base), self.region.rom.scheme);
        match (usual, address.known()) {
            _ if is_always_ram(address) => self.store(abi::RAM, address, value),
            (Device::Tia, Some(address)) => self.write_tia(address as u8 % 64, value),
            (Device::Cartridge, Some(known)) if scheme.has_ram() && known % BANK < RAM_READ_PORT.start => {
                self.store(abi::CARTRIDGE_RAM, address, value);
            }
            (Device::Ram, _) => {
                self.bail_unless(self.reaches(Device::Ram, address));
                self.store(abi::RAM, address, value);
            }
            (Device::Tia, None) => self.write_ram_or_tia(address, value),
            _ => self.bail_always(),
        }
    }

    fn write_ram_or_tia(&mut self, address: Value<'a, 'f>, value: Value<'a, 'f>) {
        let (join, log) = self.join_block();
        let (ram, other) = self.fork(self.reaches(Device::Ram, address));
        self.code.borrow_mut().switch_to_block(ram);
        self.store(abi::RAM, address, value);
        self.jump_with(join, self.total(self.state.log));

        self.code.borrow_mut().switch_to_block(other);
        // The select lines must be low, and the register past those that have an effect on time.
        let selected = address & (Device::Tia.select_lines().0 | 63);
        self.bail_unless(self.is_within(selected.emit(self.code), u32::from(WSYNC) + 1..64));
        self.log_write(selected, value);
        self.jump_with(join, self.total(self.state.log));

        self.code.borrow_mut().switch_to_block(join);
        self.state.log = log.into();
    }

    fn write_tia(&mut self, register: u8, value: Value<'a, 'f>) {
        if register < WSYNC {
            return self.bail_always();
        }
        if affects_picture(register) {
            return self.log_write(u32::from(register).into(), value);
        }
        let clock = self.total(self.state.clock);
        let mut code = self.code.borrow_mut();
        let cycle = code.ins().ushr_imm_u(clock, i64::from(CLOCK_SHIFT));
        code.ins().istore32(TRUSTED, cycle, self.board, abi::TOUCHED);
        if register == WSYNC {
            // Division by a reciprocal, which is exact for the cycles below 69,905.
            const PRECISION: u32 = 22;
            let rounded_up = code.ins().iadd_imm_u(cycle, i64::from(LINE_CYCLES - 1));
            let scaled =
                code.ins().imul_imm_u(rounded_up, i64::from((1u32 << PRECISION).div_ceil(LINE_CYCLES)));
            let line = code.ins().ushr_imm_u(scaled, i64::from(PRECISION));
            self.state.clock = code.ins().imul_imm_u(line, i64::from(LINE_CYCLES << CLOCK_SHIFT)).into();
            self.state.unchecked += LINE_CYCLES;
        }
    }

    /// Appends a `Write` to the log.
    fn log_write(&mut self, register: Value<'a, 'f>, value: Value<'a, 'f>) {
        let Counter { mut start, mut change } = self.state.clock;
        for part in [register << 8, value] {
            match part.known() {
                Some(known) => change += i64::from(known),
                None => {
                    let part = part.emit(self.code);
                    start = self.code.borrow_mut().ins().iadd(start, part);
                }
            }
        }
        let (entry, log) = (self.total(Counter { start, change }), self.state.log);
        self.code.borrow_mut().ins().istore32(TRUSTED, entry, log.start, log.change as i32);
        self.state.log.change += size_of::<Write>() as i64;
    }

    /// Whether the address is in RAM or, for the cartridge, in its plain ROM.
    fn reaches(&self, device: Device, address: Value<'a, 'f>) -> ir::Value {
        let (lines, levels) = device.select_lines();
        let plain = self.region.rom.scheme.plain_offsets();
        if device == Device::Cartridge && plain.len() < BANK as usize {
            return self
                .is_within((address & (2 * BANK - 1)).emit(self.code), BANK + plain.start..BANK + plain.end);
        }
        // In both selections one line is high. Often the address is too small to raise any other.
        let lines = if address.max < 0x200 { lines & 0x1ff } else { lines };
        let selected = (address & lines).emit(self.code);
        if lines == levels {
            return selected;
        }
        self.code.borrow_mut().ins().icmp_imm_u(IntCC::Equal, selected, i64::from(levels))
    }

    fn load(&self, device: Device, address: Value<'a, 'f>) -> ir::Value {
        if device == Device::Ram { self.load_ram(address) } else { self.load_rom(address) }
    }

    fn load_ram(&self, address: Value<'a, 'f>) -> ir::Value {
        self.load_byte(self.element(self.board, address, 128), abi::RAM)
    }

    fn load_rom(&self, address: Value<'a, 'f>) -> ir::Value {
        let (rom, mapping) = (self.region.rom, self.region.entry.mapping);
        let size = match rom.scheme {
            Scheme::E0 if stays_in_block(address, SLICE) && self.region.knows_slice(address.min) => SLICE,
            Scheme::Fe if stays_in_block(address, BANK) => BANK,
            Scheme::E0 | Scheme::Fe => {
                let index = self.slice_at(address) * SLICE + (address & (SLICE - 1));
                return self.load_from(&rom.program[..PROGRAM_SIZE], index);
            }
            _ => BANK,
        };
        let start = mapping.locate(address.min / size * size);
        self.load_from(&rom.program[start..start + size as usize], address)
    }

    /// The slice of the program that is mapped at an address.
    pub(super) fn slice_at(&self, address: Value<'a, 'f>) -> Value<'a, 'f> {
        let slice = self.load_byte(self.element(self.board, address >> SLICE.ilog2(), 16), abi::MAPPING);
        Value::computed(self.code, slice, 15)
    }

    fn load_from(&self, bytes: &[u8], index: Value<'a, 'f>) -> ir::Value {
        self.load_byte(self.element(self.constant(bytes.as_ptr() as i64), index, bytes.len()), 0)
    }

    fn load_byte(&self, address: ir::Value, offset: i32) -> ir::Value {
        self.code.borrow_mut().ins().uload8(I64, TRUSTED, address, offset)
    }

    /// Stores into the 128 bytes at this offset in the board.
    fn store(&self, offset: i32, address: Value<'a, 'f>, value: Value<'a, 'f>) {
        let (address, value) = (self.element(self.board, address, 128), value.emit(self.code));
        self.code.borrow_mut().ins().istore8(TRUSTED, value, address, offset);
    }

    /// `start + index % length`, for a length that is a power of two.
    fn element(&self, start: ir::Value, index: Value<'a, 'f>, length: usize) -> ir::Value {
        let index = index.emit(self.code);
        let index = self.code.borrow_mut().ins().band_imm_u(index, length as i64 - 1);
        self.code.borrow_mut().ins().iadd(start, index)
    }

    /// A block with one parameter.
    fn join_block(&self) -> (Block, ir::Value) {
        let block = self.code.borrow_mut().create_block();
        (block, self.code.borrow_mut().append_block_param(block, I64))
    }

    fn jump_with(&self, block: Block, value: ir::Value) {
        self.code.borrow_mut().ins().jump(block, &[value.into()]);
    }
}
