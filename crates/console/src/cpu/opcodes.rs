//! What each opcode is: its operation, addressing mode, length and time.

use Mode::*;
use Operation::*;

/// The usual mnemonics, the undocumented ones included.
#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Adc, Alr, Anc, And, Ane, Arr, Asl, Bcc, Bcs, Beq, Bit, Bmi, Bne, Bpl, Brk, Bvc,
    Bvs, Clc, Cld, Cli, Clv, Cmp, Cpx, Cpy, Dcp, Dec, Dex, Dey, Eor, Inc, Inx, Iny,
    Isc, Jam, Jmp, Jsr, Las, Lax, Lda, Ldx, Ldy, Lsr, Lxa, Nop, Ora, Pha, Php, Pla,
    Plp, Rla, Rol, Ror, Rra, Rti, Rts, Sax, Sbc, Sbx, Sec, Sed, Sei, Sha, Shs, Shx,
    Shy, Slo, Sre, Sta, Stx, Sty, Tax, Tay, Tsx, Txa, Txs, Tya,
}

#[rustfmt::skip]
const OPERATIONS: [Operation; 256] = [
    Brk, Ora, Jam, Slo, Nop, Ora, Asl, Slo, Php, Ora, Asl, Anc, Nop, Ora, Asl, Slo,
    Bpl, Ora, Jam, Slo, Nop, Ora, Asl, Slo, Clc, Ora, Nop, Slo, Nop, Ora, Asl, Slo,
    Jsr, And, Jam, Rla, Bit, And, Rol, Rla, Plp, And, Rol, Anc, Bit, And, Rol, Rla,
    Bmi, And, Jam, Rla, Nop, And, Rol, Rla, Sec, And, Nop, Rla, Nop, And, Rol, Rla,
    Rti, Eor, Jam, Sre, Nop, Eor, Lsr, Sre, Pha, Eor, Lsr, Alr, Jmp, Eor, Lsr, Sre,
    Bvc, Eor, Jam, Sre, Nop, Eor, Lsr, Sre, Cli, Eor, Nop, Sre, Nop, Eor, Lsr, Sre,
    Rts, Adc, Jam, Rra, Nop, Adc, Ror, Rra, Pla, Adc, Ror, Arr, Jmp, Adc, Ror, Rra,
    Bvs, Adc, Jam, Rra, Nop, Adc, Ror, Rra, Sei, Adc, Nop, Rra, Nop, Adc, Ror, Rra,
    Nop, Sta, Nop, Sax, Sty, Sta, Stx, Sax, Dey, Nop, Txa, Ane, Sty, Sta, Stx, Sax,
    Bcc, Sta, Jam, Sha, Sty, Sta, Stx, Sax, Tya, Sta, Txs, Shs, Shy, Sta, Shx, Sha,
    Ldy, Lda, Ldx, Lax, Ldy, Lda, Ldx, Lax, Tay, Lda, Tax, Lxa, Ldy, Lda, Ldx, Lax,
    Bcs, Lda, Jam, Lax, Ldy, Lda, Ldx, Lax, Clv, Lda, Tsx, Las, Ldy, Lda, Ldx, Lax,
    Cpy, Cmp, Nop, Dcp, Cpy, Cmp, Dec, Dcp, Iny, Cmp, Dex, Sbx, Cpy, Cmp, Dec, Dcp,
    Bne, Cmp, Jam, Dcp, Nop, Cmp, Dec, Dcp, Cld, Cmp, Nop, Dcp, Nop, Cmp, Dec, Dcp,
    Cpx, Sbc, Nop, Isc, Cpx, Sbc, Inc, Isc, Inx, Sbc, Nop, Sbc, Cpx, Sbc, Inc, Isc,
    Beq, Sbc, Jam, Isc, Nop, Sbc, Inc, Isc, Sed, Sbc, Nop, Isc, Nop, Sbc, Inc, Isc,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Implied,
    Immediate,
    Relative,
    ZeroPage,
    ZeroPageX,
    ZeroPageY,
    Absolute,
    AbsoluteX,
    AbsoluteY,
    Indirect,
    IndirectX,
    IndirectY,
}

/// What an instruction does with its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    None,
    Read,
    Write,
    Modify,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Opcode {
    pub operation: Operation,
    pub mode: Mode,
    pub access: Access,
    /// In bytes, with the operand.
    pub length: u32,
    /// Without the penalties for a taken branch or a crossed page.
    pub cycles: u32,
}

static OPCODES: [Opcode; 256] = {
    let mut opcodes = [Opcode::work_out(0); 256];
    let mut byte = 0;
    while byte < 256 {
        opcodes[byte] = Opcode::work_out(byte as u8);
        byte += 1;
    }
    opcodes
};

impl Opcode {
    #[inline(always)]
    pub const fn decode(byte: u8) -> Self {
        OPCODES[byte as usize]
    }

    const fn work_out(byte: u8) -> Self {
        let operation = OPERATIONS[byte as usize];
        let mode = mode(byte, operation);
        let access = access(operation, mode);
        let length = match mode {
            Implied => 1,
            Absolute | AbsoluteX | AbsoluteY | Indirect => 3,
            _ => 2,
        };
        Self { operation, mode, access, length, cycles: cycles(operation, mode, access) }
    }
}

/// The low five bits of an opcode choose its mode, with few exceptions.
const fn mode(byte: u8, operation: Operation) -> Mode {
    let works_on_x = matches!(operation, Ldx | Stx | Lax | Sax | Shx | Sha);
    match byte & 0x1f {
        _ if matches!(operation, Jam | Rts | Rti) => Implied,
        _ if matches!(operation, Jsr) => Absolute,
        _ if byte == 0x6c => Indirect,
        0x00 | 0x02 | 0x09 | 0x0b => Immediate,
        0x01 | 0x03 => IndirectX,
        0x04..=0x07 => ZeroPage,
        0x0c..=0x0f => Absolute,
        0x10 => Relative,
        0x11 | 0x13 => IndirectY,
        0x14..=0x17 if works_on_x => ZeroPageY,
        0x14..=0x17 => ZeroPageX,
        0x19 | 0x1b => AbsoluteY,
        0x1c..=0x1f if works_on_x => AbsoluteY,
        0x1c..=0x1f => AbsoluteX,
        _ => Implied,
    }
}

const fn access(operation: Operation, mode: Mode) -> Access {
    match (operation, mode) {
        (Asl | Lsr | Rol | Ror | Inc | Dec | Slo | Sre | Rla | Rra | Isc | Dcp, _) => Access::Modify,
        (Sta | Stx | Sty | Sax | Sha | Shs | Shx | Shy, _) => Access::Write,
        (Brk | Jsr | Jmp, _) | (_, Implied | Relative) => Access::None,
        _ => Access::Read,
    }
}

const fn cycles(operation: Operation, mode: Mode, access: Access) -> u32 {
    let (to_read, may_cross_page) = match (operation, mode) {
        (Jam, _) => return 0,
        (Brk, _) => return 7,
        (Jsr | Rts | Rti, _) => return 6,
        (Pla | Plp, _) => return 4,
        (Pha | Php, _) | (Jmp, Absolute) => return 3,
        // One more than the chip takes, as in ALE.
        (Lax, ZeroPage) => return 4,
        (_, Implied | Immediate | Relative) => return 2,
        (_, ZeroPage) => (3, 0),
        (_, ZeroPageX | ZeroPageY | Absolute) => (4, 0),
        (_, AbsoluteX | AbsoluteY) => (4, 1),
        (_, Indirect) => (5, 0),
        (_, IndirectY) => (5, 1),
        (_, IndirectX) => (6, 0),
    };
    match access {
        Access::None | Access::Read => to_read,
        Access::Write => to_read + may_cross_page,
        Access::Modify => to_read + may_cross_page + 2,
    }
}

/// Where a branch goes, given the address that follows it.
#[inline(always)]
pub(crate) fn branch_target(next: u32, operand: u32) -> u32 {
    next.wrapping_add(operand as u8 as i8 as u32) & 0xffff
}
