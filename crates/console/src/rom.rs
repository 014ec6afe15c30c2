//! A cartridge's program, shared by every console that plays it.

use std::ops::Range;

/// The most program that any scheme holds.
pub(crate) const PROGRAM_SIZE: usize = 16 * 1024;
/// Banks are mapped in slices of this size, the smallest that a scheme switches.
pub(crate) const SLICE_SIZE: usize = 1024;
const DPC_GRAPHICS: Range<usize> = 8192..10240;

/// How a cartridge maps its contents into the CPU's 4K window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// 2K or 4K, with no switching.
    Plain,
    /// Two 4K banks.
    F8,
    /// Two 4K banks and 128 bytes of RAM.
    F8Ram,
    /// Four 4K banks.
    F6,
    /// Four 4K banks and 128 bytes of RAM.
    F6Ram,
    /// Parker Brothers' eight 1K slices.
    E0,
    /// Activision's two banks, chosen by address bit 13.
    Fe,
    /// Two 4K banks and Pitfall II's display processor.
    Dpc,
}

impl Scheme {
    fn sizes(self) -> &'static [usize] {
        match self {
            Self::Plain => &[2048, 4096],
            Self::F8 | Self::F8Ram | Self::E0 | Self::Fe => &[8192],
            Self::F6 | Self::F6Ram => &[16384],
            // Dumps often end with the random generator's sequence, which is not needed.
            Self::Dpc => &[10240, 10495, 10496],
        }
    }

    /// The offsets in the window that switch banks when touched.
    pub(crate) fn hotspots(self) -> Range<u32> {
        match self {
            Self::Plain | Self::Fe => 0x1000..0x1000,
            Self::F8 | Self::F8Ram | Self::Dpc => 0xff8..0xffa,
            Self::F6 | Self::F6Ram => 0xff6..0xffa,
            Self::E0 => 0xfe0..0xff8,
        }
    }

    pub(crate) fn has_ram(self) -> bool {
        matches!(self, Self::F8Ram | Self::F6Ram)
    }

    /// One stretch of the window, nearly all of it, where a read gives a byte of the program and does nothing else.
    pub(crate) fn plain_offsets(self) -> Range<u32> {
        match self {
            Self::Dpc => 0x80..0xfc0,
            _ if self.has_ram() => 0x100..self.hotspots().start,
            _ => 0..self.hotspots().start,
        }
    }

    /// Whether a read at this offset gives a byte of the program and does nothing else.
    #[cfg(feature = "translator")]
    pub(crate) fn shows_program(self, offset: u32) -> bool {
        offset >= self.plain_offsets().start && !self.reacts_to_read(offset)
    }

    /// Whether reading at this offset in the window changes the cartridge.
    pub(crate) fn reacts_to_read(self, offset: u32) -> bool {
        if self == Self::Dpc {
            !self.plain_offsets().contains(&offset)
        } else {
            self.hotspots().contains(&offset)
        }
    }
}

/// An image whose size does not suit its scheme.
#[derive(Debug, thiserror::Error)]
#[error("a ROM of scheme {scheme:?} has one of the sizes {:?}, not {size} bytes", scheme.sizes())]
pub struct RomSizeError {
    scheme: Scheme,
    size: usize,
}

/// The contents of a cartridge.
pub struct Rom {
    pub(crate) scheme: Scheme,
    /// The image, repeated to fill the space. Three bytes more let an instruction be fetched as one word.
    pub(crate) program: [u8; PROGRAM_SIZE + 3],
}

impl Rom {
    /// Takes the bytes of a ROM file.
    pub fn new(image: &[u8], scheme: Scheme) -> Result<Self, RomSizeError> {
        if !scheme.sizes().contains(&image.len()) {
            return Err(RomSizeError { scheme, size: image.len() });
        }
        Ok(Self { scheme, program: std::array::from_fn(|index| image[index % image.len()]) })
    }

    pub(crate) fn dpc_graphics(&self) -> &[u8] {
        &self.program[DPC_GRAPHICS]
    }
}
