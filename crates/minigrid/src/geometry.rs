//! Positions, directions and rectangles. x grows to the east and y to the south.

use std::ops::{Add, Mul, Sub};

use serde::{Deserialize, Serialize};

/// A position, or the offset between two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pos {
    pub x: i32,
    pub y: i32,
}

pub const fn at(x: i32, y: i32) -> Pos {
    Pos { x, y }
}

impl Pos {
    /// The steps between two positions.
    #[inline]
    pub fn distance(self, other: Self) -> i32 {
        (self.x - other.x).abs() + (self.y - other.y).abs()
    }

    /// Whether the two are at most one cell apart, diagonals included.
    pub fn touches(self, other: Self) -> bool {
        (self.x - other.x).abs() <= 1 && (self.y - other.y).abs() <= 1
    }

    /// How far this offset goes in a direction.
    #[inline]
    pub fn along(self, direction: Direction) -> i32 {
        self.x * direction.offset().x + self.y * direction.offset().y
    }

    #[inline]
    pub fn neighbors(self) -> [Self; 4] {
        Direction::ALL.map(|direction| self + direction.offset())
    }
}

impl Add for Pos {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        at(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Pos {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        at(self.x - other.x, self.y - other.y)
    }
}

impl Mul<i32> for Pos {
    type Output = Self;

    #[inline]
    fn mul(self, factor: i32) -> Self {
        at(self.x * factor, self.y * factor)
    }
}

/// The discriminants are the codes in an observation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    #[default]
    East,
    South,
    West,
    North,
}

impl Direction {
    pub const ALL: [Self; 4] = [Self::East, Self::South, Self::West, Self::North];

    #[inline]
    pub const fn offset(self) -> Pos {
        const OFFSETS: [Pos; 4] = [at(1, 0), at(0, 1), at(-1, 0), at(0, -1)];
        OFFSETS[self as usize]
    }

    /// After this many quarter turns to the right.
    #[inline]
    pub const fn turned(self, quarters: i32) -> Self {
        Self::ALL[((self as i32 + quarters) & 3) as usize]
    }
}

/// A rectangle of cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

pub const fn area(x: i32, y: i32, width: i32, height: i32) -> Area {
    Area { x, y, width, height }
}

/// A horizontal line of cells.
pub const fn row(x: i32, y: i32, length: i32) -> Area {
    area(x, y, length, 1)
}

/// A vertical line of cells.
pub const fn column(x: i32, y: i32, length: i32) -> Area {
    area(x, y, 1, length)
}

impl Area {
    #[inline]
    pub fn contains(self, pos: Pos) -> bool {
        (self.x..self.x + self.width).contains(&pos.x) && (self.y..self.y + self.height).contains(&pos.y)
    }

    /// Without its outermost cells.
    pub fn interior(self) -> Self {
        area(self.x + 1, self.y + 1, self.width - 2, self.height - 2)
    }

    /// Its outermost cells on one side.
    #[inline]
    pub fn side(self, side: Direction) -> Self {
        match side {
            Direction::East => column(self.x + self.width - 1, self.y, self.height),
            Direction::South => row(self.x, self.y + self.height - 1, self.width),
            Direction::West => column(self.x, self.y, self.height),
            Direction::North => row(self.x, self.y, self.width),
        }
    }

    /// The same without the corners, which is where a door can be.
    #[inline]
    pub fn wall(self, side: Direction) -> Self {
        let Self { x, y, width, height } = self.side(side);
        match side {
            Direction::East | Direction::West => column(x, y + 1, height - 2),
            Direction::South | Direction::North => row(x + 1, y, width - 2),
        }
    }

    /// Column after column, as images list them.
    pub fn positions(self) -> impl Iterator<Item = Pos> {
        (self.x..self.x + self.width).flat_map(move |x| (self.y..self.y + self.height).map(move |y| at(x, y)))
    }
}
