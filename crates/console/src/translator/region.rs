//! Choosing the instructions that are translated together, as one function.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use super::table::{Entry, Table};
use crate::cpu::opcodes::{Mode, Opcode, Operation, branch_target};
use crate::device::Device;
use crate::rom::{Rom, SLICE_SIZE, Scheme};

/// Enough for the largest drawing loops, and still quick to compile.
const MOST_INSTRUCTIONS: usize = 400;

/// What can be reached from an entry by branches and jumps, short of code that has an entry of its own.
pub(super) struct Region<'a> {
    pub rom: &'a Rom,
    pub table: &'a Table,
    pub entry: Entry,
    /// The bytes of each instruction, by address. Instructions may overlap.
    pub instructions: BTreeMap<u32, u32>,
    /// The instructions that are jumped to.
    pub labels: BTreeSet<u32>,
}

impl<'a> Region<'a> {
    pub fn explore(rom: &'a Rom, table: &'a Table, entry: Entry) -> Self {
        let mut region = Self { rom, table, entry, instructions: BTreeMap::new(), labels: [entry.pc].into() };
        // Nearest first, so that a loop is whole before the limit is reached.
        let mut frontier = BTreeSet::from([(0, entry.pc)]);
        while let Some((_, pc)) = frontier.pop_first()
            && region.instructions.len() < MOST_INSTRUCTIONS
        {
            let Some(code) = region.fetch(pc) else { continue };
            let is_translated = table.code[table.slot(&Entry { pc, ..entry })].load(Relaxed) != 0;
            if is_translated || region.instructions.insert(pc, code).is_some() {
                continue;
            }
            let (next, target) = region.successors(pc, code);
            region.labels.extend(target);
            frontier.extend(next.into_iter().chain(target).map(|pc| (pc.abs_diff(entry.pc), pc)));
        }
        region.labels.retain(|pc| region.instructions.contains_key(pc));
        region
    }

    /// Where an instruction may fall through to, and where it may jump to, without a call or a change of bank.
    fn successors(&self, pc: u32, code: u32) -> (Option<u32>, Option<u32>) {
        use Operation::{Brk, Jam, Jmp, Jsr, Rti, Rts};
        let opcode = Opcode::decode(code as u8);
        let (next, operand) = ((pc + opcode.length) & 0xffff, code >> 8);
        match (opcode.operation, opcode.mode) {
            (Jmp, Mode::Absolute) => (None, Some(operand)),
            (Brk | Jam | Jmp | Jsr | Rti | Rts, _) => (None, None),
            (_, Mode::Relative) => (Some(next), Some(branch_target(next, operand))),
            _ => (Some(next), None),
        }
    }

    fn fetch(&self, pc: u32) -> Option<u32> {
        let length = Opcode::decode(self.constant(pc)?).length;
        (0..length)
            .try_fold(0, |code, index| Some(code | u32::from(self.constant(pc + index)?) << (8 * index)))
    }

    /// Whether the slice at this address is the same whenever the region runs.
    pub fn knows_slice(&self, address: u32) -> bool {
        let part = |address: u32| address as usize / SLICE_SIZE % 4;
        self.rom.scheme != Scheme::E0 || [3, part(self.entry.pc)].contains(&part(address))
    }

    /// The byte at this address, if reading it always gives the same and does nothing else.
    pub fn constant(&self, address: u32) -> Option<u8> {
        let is_program =
            Device::at(address) == Device::Cartridge && self.rom.scheme.shows_program(address & 0xfff);
        (is_program && self.knows_slice(address))
            .then(|| self.rom.program[self.entry.mapping.locate(address)])
    }
}
