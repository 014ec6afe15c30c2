//! The part of a cartridge that changes: its banks, its RAM and its display processor.

use serde::{Deserialize, Serialize};

use crate::dpc::Dpc;
use crate::rom::{PROGRAM_SIZE, Rom, SLICE_SIZE, Scheme};
use crate::twister::Twister;

const SLICES: usize = PROGRAM_SIZE / SLICE_SIZE;
/// RAM is written through the window's first 128 bytes, and read through the next 128.
pub(crate) const RAM_READ_PORT: std::ops::Range<u32> = 0x80..0x100;

/// The slice of the program that shows in each 1K of the address space, by address bits 10 to 13.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mapping(pub [u8; 16]);

impl Mapping {
    #[inline(always)]
    pub fn slice(&self, address: u32) -> usize {
        usize::from(self.0[(address as usize / SLICE_SIZE) % 16]) % SLICES
    }

    /// Where in the program the byte at `address` lies.
    #[inline(always)]
    pub fn locate(&self, address: u32) -> usize {
        self.slice(address) * SLICE_SIZE + address as usize % SLICE_SIZE
    }

    fn of_bank(bank: u32) -> Self {
        Self(std::array::from_fn(|index| bank as u8 * 4 + index as u8 % 4))
    }

    fn at_reset(scheme: Scheme) -> Self {
        match scheme {
            Scheme::Plain | Scheme::F6 | Scheme::F6Ram => Self::of_bank(0),
            Scheme::F8 | Scheme::F8Ram | Scheme::E0 | Scheme::Dpc => Self::of_bank(1),
            Scheme::Fe => Self(std::array::from_fn(|index| index as u8 % 4 + if index < 8 { 4 } else { 0 })),
        }
    }

    fn touch(&mut self, scheme: Scheme, offset: u32) {
        let hotspots = scheme.hotspots();
        if !hotspots.contains(&offset) {
            return;
        }
        let choice = offset - hotspots.start;
        if scheme == Scheme::E0 {
            self.0
                .iter_mut()
                .skip(choice as usize / 8)
                .step_by(4)
                .for_each(|slice| *slice = choice as u8 % 8);
        } else {
            *self = Self::of_bank(choice);
        }
    }

    /// Whether the scheme's hotspots can lead to this mapping.
    fn is_valid(&self, scheme: Scheme) -> bool {
        let mut rebuilt = Self::at_reset(scheme);
        let first = scheme.hotspots().start;
        if scheme == Scheme::E0 {
            (0..3).for_each(|part| {
                rebuilt.touch(scheme, first + 8 * part + u32::from(self.0[part as usize] % 8))
            });
        } else {
            rebuilt.touch(scheme, first + u32::from(self.0[0] / 4));
        }
        rebuilt == *self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cartridge {
    pub mapping: Mapping,
    #[serde(with = "serde_bytes")]
    pub ram: [u8; 128],
    pub dpc: Dpc,
}

impl Cartridge {
    pub fn new() -> Self {
        Self { mapping: Mapping::default(), ram: [0; 128], dpc: Dpc::new() }
    }

    pub fn reset(&mut self, scheme: Scheme, noise: &mut Twister) {
        self.mapping = Mapping::at_reset(scheme);
        if scheme.has_ram() {
            self.ram.fill_with(|| noise.draw() as u8);
        }
        self.dpc.reset_clock();
    }

    pub fn read(&mut self, rom: &Rom, address: u32, cycle: u32) -> u8 {
        let offset = address & 0xfff;
        if rom.scheme == Scheme::Dpc
            && rom.scheme.reacts_to_read(offset)
            && let Some(value) = self.dpc.read(rom.dpc_graphics(), offset, cycle)
        {
            return value;
        }
        if rom.scheme.has_ram() && RAM_READ_PORT.contains(&offset) {
            return self.ram[offset as usize % 128];
        }
        self.mapping.touch(rom.scheme, offset);
        rom.program[self.mapping.locate(address)]
    }

    pub fn write(&mut self, scheme: Scheme, address: u32, value: u8) {
        let offset = address & 0xfff;
        if scheme == Scheme::Dpc && scheme.reacts_to_read(offset) {
            self.dpc.write(offset, value);
        }
        if scheme.has_ram() && offset < RAM_READ_PORT.start {
            self.ram[offset as usize] = value;
        }
        self.mapping.touch(scheme, offset);
    }

    pub fn is_valid(&self, scheme: Scheme, cycle: u32) -> bool {
        self.mapping.is_valid(scheme) && self.dpc.is_valid(cycle)
    }
}
