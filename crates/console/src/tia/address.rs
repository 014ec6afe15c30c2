//! The TIA's write registers, by their names in the Stella Programmer's Guide.

pub const VSYNC: u8 = 0x00;
pub const VBLANK: u8 = 0x01;
pub const WSYNC: u8 = 0x02;
pub const NUSIZ0: u8 = 0x04;
pub const NUSIZ1: u8 = 0x05;
pub const COLUP0: u8 = 0x06;
pub const COLUP1: u8 = 0x07;
pub const COLUPF: u8 = 0x08;
pub const COLUBK: u8 = 0x09;
pub const CTRLPF: u8 = 0x0a;
pub const REFP0: u8 = 0x0b;
pub const REFP1: u8 = 0x0c;
pub const PF0: u8 = 0x0d;
pub const PF1: u8 = 0x0e;
pub const PF2: u8 = 0x0f;
pub const RESP0: u8 = 0x10;
pub const RESP1: u8 = 0x11;
pub const RESM0: u8 = 0x12;
pub const RESM1: u8 = 0x13;
pub const RESBL: u8 = 0x14;
pub const GRP0: u8 = 0x1b;
pub const GRP1: u8 = 0x1c;
pub const ENAM0: u8 = 0x1d;
pub const ENAM1: u8 = 0x1e;
pub const ENABL: u8 = 0x1f;
pub const HMP0: u8 = 0x20;
pub const HMP1: u8 = 0x21;
pub const HMM0: u8 = 0x22;
pub const HMM1: u8 = 0x23;
pub const HMBL: u8 = 0x24;
pub const VDELP0: u8 = 0x25;
pub const VDELP1: u8 = 0x26;
pub const VDELBL: u8 = 0x27;
pub const RESMP0: u8 = 0x28;
pub const RESMP1: u8 = 0x29;
pub const HMOVE: u8 = 0x2a;
pub const HMCLR: u8 = 0x2b;
pub const CXCLR: u8 = 0x2c;

/// False for the synchronisation and sound registers, and for the addresses that have no register.
pub const fn affects_picture(register: u8) -> bool {
    matches!(register, VBLANK | NUSIZ0..=RESBL | GRP0..=CXCLR)
}
