//! Joysticks, paddles and the console's switches.

/// What is pressed and turned during one frame. The default is two idle joysticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    /// The left port and the right port.
    pub ports: [Controller; 2],
    /// Whether RESET is held.
    pub reset: bool,
    /// Whether SELECT is held.
    pub select: bool,
    /// Bit 0 puts the left difficulty switch at A, and bit 1 the right one.
    pub difficulty: u8,
}

/// What is plugged into a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    /// One joystick.
    Joystick(Joystick),
    /// A pair of paddles.
    Paddles([Paddle; 2]),
}

impl Default for Controller {
    fn default() -> Self {
        Self::Joystick(Joystick::default())
    }
}

/// The closed contacts of a joystick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Joystick {
    pub up: bool,
    pub down: bool,
    pub left: bool,
    pub right: bool,
    pub fire: bool,
}

/// A knob and its button.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paddle {
    /// In ohms. At 0 the input always reads as charged.
    pub resistance: u32,
    /// Whether the button is down.
    pub fire: bool,
}

impl Paddle {
    /// How many cycles the capacitor takes to charge.
    pub(crate) fn charging_time(self) -> i64 {
        (1.6 * f64::from(self.resistance) * 1e-8 * 1.19e6) as i64
    }
}

impl Controls {
    /// SWCHA.
    pub(crate) fn directions(&self) -> u8 {
        let [left, right] = self.ports.map(|port| match port {
            Controller::Joystick(stick) => bits([stick.up, stick.down, stick.left, stick.right]),
            Controller::Paddles([first, second]) => bits([false, false, second.fire, first.fire]),
        });
        !(left << 4 | right)
    }

    /// SWCHB.
    pub(crate) fn switches(&self) -> u8 {
        self.difficulty << 6 | (0x3f ^ bits([self.reset, self.select, false, false]))
    }

    pub(crate) fn trigger(&self, port: usize) -> bool {
        matches!(self.ports[port], Controller::Joystick(Joystick { fire: true, .. }))
    }

    pub(crate) fn paddle(&self, input: usize) -> Option<Paddle> {
        match self.ports[input / 2] {
            Controller::Paddles(pair) => Some(pair[input % 2]),
            Controller::Joystick(_) => None,
        }
    }
}

fn bits(lowest_first: [bool; 4]) -> u8 {
    lowest_first.iter().rev().fold(0, |bits, &set| bits << 1 | u8::from(set))
}
