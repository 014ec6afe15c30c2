//! The 6507. `instructions` says once what each opcode means; the interpreter and the translator both run that.

pub(crate) mod instructions;
pub(crate) mod interpreter;
pub(crate) mod opcodes;

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Index, IndexMut, Mul, Rem, Shl, Shr, Sub};

use serde::{Deserialize, Serialize};

/// The CPU's registers other than the program counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    A,
    X,
    Y,
    /// N and Z, kept as the result that set them, which is cheaper than taking them apart: Z is set when the
    /// low byte is 0, and N when bit 7 or bit 8 is set.
    Result,
    Carry,
    Stack,
    Overflow,
    Decimal,
    Interrupt,
}

impl Register {
    pub const ALL: [Self; 9] = {
        use Register::*;
        [A, X, Y, Result, Carry, Stack, Overflow, Decimal, Interrupt]
    };

    /// The largest value that the register holds.
    pub const fn max(self) -> u32 {
        match self {
            Self::A | Self::X | Self::Y | Self::Stack => 0xff,
            Self::Result => 0x1ff,
            Self::Carry | Self::Overflow | Self::Decimal | Self::Interrupt => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cpu {
    pub registers: [u32; Register::ALL.len()],
    pub pc: u32,
}

impl Cpu {
    pub fn starting_at(pc: u32) -> Self {
        let mut cpu = Self { pc, ..Self::default() };
        cpu[Register::Stack] = 0xff;
        cpu[Register::Result] = 1;
        cpu
    }

    pub fn is_valid(&self) -> bool {
        self.pc <= 0xffff && Register::ALL.iter().all(|&register| self[register] <= register.max())
    }
}

impl Index<Register> for Cpu {
    type Output = u32;

    #[inline(always)]
    fn index(&self, register: Register) -> &u32 {
        &self.registers[register as usize]
    }
}

impl IndexMut<Register> for Cpu {
    #[inline(always)]
    fn index_mut(&mut self, register: Register) -> &mut u32 {
        &mut self.registers[register as usize]
    }
}

/// An unsigned number, or the code that will compute one. Instructions never let it wrap around.
pub(crate) trait Word:
    Copy
    + From<u32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Add<u32, Output = Self>
    + Mul<u32, Output = Self>
    + Div<u32, Output = Self>
    + Rem<u32, Output = Self>
    + BitAnd<u32, Output = Self>
    + BitOr<u32, Output = Self>
    + BitXor<u32, Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// 1 if `self >= other`, else 0.
    fn at_least(self, other: Self) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn at_least(self, other: Self) -> Self {
        u32::from(self >= other)
    }
}

/// What an instruction acts on. The interpreter does each thing at once; the translator emits code that will.
pub(crate) trait Datapath {
    type Word: Word;

    fn get(&mut self, register: Register) -> Self::Word;
    fn set(&mut self, register: Register, value: Self::Word);
    fn in_decimal_mode(&self) -> bool;
    /// Lets time pass. ALE makes every access at its instruction's end, so this comes before the accesses.
    fn spend(&mut self, cycles: Self::Word);
    /// `bus` is the previous byte on the data bus, which shows through in the bits that the TIA does not drive.
    fn read(&mut self, address: Self::Word, bus: Self::Word) -> Self::Word;
    /// The CPU can only be halted on a read, so WSYNC does nothing to a write that `follows_write`.
    fn write(&mut self, address: Self::Word, value: Self::Word, follows_write: bool);
    fn jump(&mut self, target: Self::Word);
    /// Spends `cycles` and jumps to `target` if `test` being non-zero equals `when`.
    fn branch(&mut self, test: Self::Word, when: bool, target: u32, cycles: u32);
    /// Stops the CPU until the next reset.
    fn jam(&mut self);
}
