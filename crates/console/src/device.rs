//! Which chip answers at an address.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Device {
    Tia,
    Ram,
    /// The timer and the ports.
    Riot,
    Cartridge,
}

impl Device {
    /// The address bits that decide whether the device is chosen, and what they must be.
    pub const fn select_lines(self) -> (u32, u32) {
        match self {
            Self::Tia => (0x1080, 0),
            Self::Ram => (0x1280, 0x80),
            Self::Riot => (0x1280, 0x280),
            Self::Cartridge => (0x1000, 0x1000),
        }
    }

    #[inline(always)]
    pub fn answers(self, address: u32) -> bool {
        let (lines, levels) = self.select_lines();
        address & lines == levels
    }

    #[inline(always)]
    pub fn at(address: u32) -> Self {
        [Self::Tia, Self::Ram, Self::Riot]
            .into_iter()
            .find(|device| device.answers(address))
            .unwrap_or(Self::Cartridge)
    }
}
