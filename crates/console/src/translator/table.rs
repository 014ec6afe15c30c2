//! Where the translated code for each place in the program is, and how hot the places without any are.

use std::sync::atomic::{AtomicIsize, AtomicU16};

use crate::cartridge::Mapping;
use crate::rom::Scheme;

/// A place where translated code can be entered. Code is made for one mapping and one state of the decimal flag.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub pc: u32,
    pub decimal: bool,
    pub mapping: Mapping,
}

/// A slot's number holds `pc`, then the decimal flag, then the bank.
pub(super) const DECIMAL_SHIFT: u32 = 16;
pub(super) const BANK_SHIFT: u32 = 17;

pub(super) struct Table {
    scheme: Scheme,
    /// Each entry's code, as its distance from the code that returns to Rust, so an empty slot leads there.
    /// The length is a power of two.
    pub code: Box<[AtomicIsize]>,
    /// How often the interpreter has come to each entry.
    pub visits: Box<[AtomicU16]>,
}

impl Table {
    pub fn new(scheme: Scheme) -> Self {
        let banks = match scheme {
            Scheme::Plain => 1,
            Scheme::F8 | Scheme::F8Ram | Scheme::Fe | Scheme::Dpc => 2,
            Scheme::F6 | Scheme::F6Ram => 4,
            Scheme::E0 => 8,
        };
        // Zeroed by the system, so the pages of the many slots that are never used take no memory.
        let (code, visits) =
            (Box::new_zeroed_slice(banks << BANK_SHIFT), Box::new_zeroed_slice(banks << BANK_SHIFT));
        // SAFETY: all-zero bytes are a valid atomic integer.
        unsafe { Self { scheme, code: code.assume_init(), visits: visits.assume_init() } }
    }

    /// E0 has too many mappings to translate for each, so there only the slice that holds `pc` counts as the bank.
    #[inline(always)]
    pub fn bank(&self, mapping: &Mapping, pc: u32) -> usize {
        if self.scheme == Scheme::E0 { mapping.slice(pc) } else { mapping.slice(0x1000) / 4 }
    }

    #[inline(always)]
    pub fn slot(&self, entry: &Entry) -> usize {
        let bank = self.bank(&entry.mapping, entry.pc);
        (bank << BANK_SHIFT | usize::from(entry.decimal) << DECIMAL_SHIFT | entry.pc as usize)
            & (self.code.len() - 1)
    }
}
