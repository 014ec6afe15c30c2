//! The RAM as a game's rules read it, and the ways in which games store numbers.

use std::ops::Index;

/// What a game's rules can see. `ram[0x80]` is the byte at `$80`.
pub(crate) struct Ram {
    pub bytes: [i32; 128],
    /// The lives one frame earlier.
    pub lives: i32,
    /// The byte that the game `remembers`, one frame earlier.
    pub was: i32,
    /// Whether the game's `latch` has held on any frame so far.
    pub latched: bool,
}

impl Index<u8> for Ram {
    type Output = i32;

    fn index(&self, address: u8) -> &i32 {
        &self.bytes[usize::from(address % 128)]
    }
}

/// Many games show a blank for a digit of 10.
pub(crate) fn digit(nibble: i32) -> i32 {
    if nibble == 10 { 0 } else { nibble }
}

/// Numbers. Their addresses are listed least significant first.
impl Ram {
    fn number<const N: usize>(&self, addresses: [u8; N], base: i32, place: fn(i32) -> i32) -> i32 {
        addresses.iter().rev().fold(0, |number, &address| number * base + place(self[address]))
    }

    /// Two digits a byte. Nibbles above 9 count at face value.
    pub fn bcd<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 100, |byte| (byte >> 4) * 10 + (byte & 15))
    }

    /// One digit in each low nibble.
    pub fn digits<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 10, |byte| digit(byte & 15))
    }

    /// Offsets into a font of eight bytes a digit, with a blank at `$80`.
    pub fn glyphs<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 10, |byte| if byte == 0x80 { 0 } else { byte / 8 })
    }

    /// The same, where anything but the exact offset of a digit is a blank.
    pub fn exact_glyphs<const N: usize>(&self, addresses: [u8; N]) -> i32 {
        self.number(addresses, 10, |byte| if byte % 8 == 0 && byte < 80 { byte / 8 } else { 0 })
    }
}
