//! What a cell of the grid shows, in one byte.

use serde::{Deserialize, Serialize};

/// The discriminants are the codes in an observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Red,
    Green,
    Blue,
    Purple,
    Yellow,
    Grey,
}

impl Color {
    /// In the order in which levels draw them, which is alphabetical.
    pub const ALL: [Self; 6] = [Self::Blue, Self::Green, Self::Grey, Self::Purple, Self::Red, Self::Yellow];

    pub fn name(self) -> &'static str {
        ["red", "green", "blue", "purple", "yellow", "grey"][self as usize]
    }
}

/// A door's state counts as part of its kind, so that a cell fits in a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unseen,
    Empty,
    Wall,
    OpenDoor,
    /// Closed, and not locked. In a description it stands for a door in any state.
    Door,
    LockedDoor,
    Key,
    Ball,
    Box,
    Goal,
    Lava,
}

impl Kind {
    /// By discriminant, and filled up so that any four bits are an index.
    pub const BY_BITS: [Self; 16] = {
        use Kind::*;
        let rest = Unseen;
        [
            Unseen, Empty, Wall, OpenDoor, Door, LockedDoor, Key, Ball, Box, Goal, Lava, rest, rest, rest,
            rest, rest,
        ]
    };
    /// In the order in which levels draw them.
    pub const PORTABLE: [Self; 3] = [Self::Key, Self::Ball, Self::Box];
    /// The code of the agent, in the images that show it.
    pub const AGENT_CODE: u8 = 10;

    /// The codes of the type and of the state in an observation.
    pub const fn codes(self) -> (u8, u8) {
        match self {
            Self::Unseen => (0, 0),
            Self::Empty => (1, 0),
            Self::Wall => (2, 0),
            Self::OpenDoor => (4, 0),
            Self::Door => (4, 1),
            Self::LockedDoor => (4, 2),
            Self::Key => (5, 0),
            Self::Ball => (6, 0),
            Self::Box => (7, 0),
            Self::Goal => (8, 0),
            Self::Lava => (9, 0),
        }
    }

    pub fn name(self) -> &'static str {
        let names = ["unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava"];
        names[usize::from(self.codes().0)]
    }
}

/// A set of kinds.
#[derive(Clone, Copy)]
pub struct Kinds(u16);

impl Kinds {
    pub const DOORS: Self = Self::of(&[Kind::OpenDoor, Kind::Door, Kind::LockedDoor]);
    pub const OPAQUE: Self = Self::of(&[Kind::Wall, Kind::Door, Kind::LockedDoor]);
    pub const WALKABLE: Self = Self::of(&[Kind::Empty, Kind::OpenDoor, Kind::Goal, Kind::Lava]);

    pub const fn of(kinds: &[Kind]) -> Self {
        match kinds {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }
}

/// The kind in the low four bits, and the colour above them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell(pub u8);

impl Cell {
    pub const UNSEEN: Self = Self::new(Kind::Unseen, Color::Red);
    pub const EMPTY: Self = Self::new(Kind::Empty, Color::Red);
    pub const WALL: Self = Self::new(Kind::Wall, Color::Grey);
    pub const GOAL: Self = Self::new(Kind::Goal, Color::Green);
    pub const LAVA: Self = Self::new(Kind::Lava, Color::Red);
    /// Every valid cell is less than this.
    pub const COUNT: usize = 6 << 4;

    pub const fn new(kind: Kind, color: Color) -> Self {
        Self(kind as u8 | (color as u8) << 4)
    }

    #[inline]
    pub const fn kind(self) -> Kind {
        Kind::BY_BITS[(self.0 & 15) as usize]
    }

    /// The kind by which a mission would name it.
    #[inline]
    pub fn noun(self) -> Kind {
        if self.is(Kinds::DOORS) { Kind::Door } else { self.kind() }
    }

    #[inline]
    pub fn color(self) -> Color {
        use Color::*;
        [Red, Green, Blue, Purple, Yellow, Grey][usize::from(self.0 >> 4)]
    }

    #[inline]
    pub const fn is(self, kinds: Kinds) -> bool {
        kinds.0 >> (self.0 & 15) & 1 == 1
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        Self::new(kind, self.color())
    }

    /// Whether a grid may hold this.
    pub fn is_valid(self) -> bool {
        usize::from(self.0) < Self::COUNT && self.kind() != Kind::Unseen
    }

    /// The type, the colour and the state, as an observation gives them.
    #[inline]
    pub fn encode(self) -> [u8; 3] {
        const CODES: [[u8; 3]; 256] = {
            let (mut codes, mut byte) = ([[0; 3]; 256], 0);
            while byte < 256 {
                let (kind, state) = Cell(byte as u8).kind().codes();
                codes[byte] = [kind, byte as u8 >> 4, state];
                byte += 1;
            }
            codes
        };
        CODES[usize::from(self.0)]
    }
}

/// A cell with what does not show, all of which moves when the agent carries it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub cell: Cell,
    /// What a box holds.
    pub contents: Cell,
    /// A bit for each target of the task that this object was at the start. Objects that look alike may differ in it.
    pub marks: u8,
}

impl Object {
    pub const NONE: Self = Self { cell: Cell::EMPTY, contents: Cell::EMPTY, marks: 0 };

    /// A box of this colour with something in it.
    pub fn boxed(color: Color, contents: Cell) -> Self {
        Self { cell: Cell::new(Kind::Box, color), contents, marks: 0 }
    }

    #[inline]
    pub fn is_none(self) -> bool {
        self.cell == Cell::EMPTY
    }

    pub fn is_valid(self) -> bool {
        self.cell.is_valid() && self.contents.is_valid()
    }
}

impl From<Cell> for Object {
    #[inline]
    fn from(cell: Cell) -> Self {
        Self { cell, ..Self::NONE }
    }
}
