//! The tools with which levels are generated.

mod instruction;
mod reach;
mod rooms;

use envyard_core::Generator;

pub use crate::sampler::{Attempt, Sampler, Stop};
pub use instruction::{Clause, Description, Group, Instruction, Location};
pub use reach::MAX_FILLED_SIDE;
pub use rooms::{Objects, Placed, RoomGrid};

use crate::cell::{Cell, Kinds, Object};
use crate::geometry::{Area, Direction, Pos, at};
use crate::world::World;

const OUTSIDE: &str = "something lies outside the grid";

/// A world that is being generated. Writing outside its grid fails the level.
pub struct Builder<'a> {
    pub world: &'a mut World,
    pub rng: Sampler<'a>,
    mission: &'a mut String,
    rooms: rooms::Rooms,
}

impl<'a> Builder<'a> {
    /// Starts from an empty grid.
    pub fn new(world: &'a mut World, mission: &'a mut String, generator: &'a mut Generator) -> Self {
        world.clear();
        mission.clear();
        Self { world, rng: Sampler::new(generator), mission, rooms: rooms::Rooms::default() }
    }

    /// Checks what has been built.
    pub fn finish(&mut self) -> Attempt {
        self.rng.spend(0, "it takes too many tries")?;
        match self.world.grid.get(self.world.agent).is(Kinds::WALKABLE) {
            true => Ok(()),
            false => Err(Stop::Impossible("the agent starts in a wall, on an object or outside the grid")),
        }
    }

    /// The whole grid.
    #[inline]
    pub fn area(&self) -> Area {
        self.world.grid.area()
    }

    /// Appends to the mission.
    #[inline]
    pub fn say<const N: usize>(&mut self, words: [&str; N]) {
        self.mission.extend(words);
    }

    /// Appends words and then the name of an object, such as "red ball".
    pub fn say_with(&mut self, words: &str, object: Cell) {
        self.say([words, object.color().name(), " ", object.kind().name()]);
    }

    #[inline]
    pub fn put(&mut self, pos: Pos, object: impl Into<Object>) {
        match self.area().contains(pos) {
            true => self.world.grid.set(pos, object),
            false => self.rng.note_mistake(OUTSIDE),
        }
    }

    #[inline]
    pub fn fill(&mut self, area: Area, cell: Cell) {
        let corners = [at(area.x, area.y), at(area.x + area.width - 1, area.y + area.height - 1)];
        if area.width > 0 && area.height > 0 {
            match corners.iter().all(|&corner| self.area().contains(corner)) {
                true => self.world.grid.fill(area, cell),
                false => self.rng.note_mistake(OUTSIDE),
            }
        }
    }

    /// Makes the outermost cells of an area walls.
    pub fn enclose(&mut self, area: Area) {
        for side in Direction::ALL {
            self.fill(area.side(side), Cell::WALL);
        }
    }

    /// Puts an object on a random free cell.
    pub fn place(&mut self, within: Area, object: Cell) -> Attempt {
        let pos = self.rng.free_cell(self.world, within, None, |_| true)?;
        self.world.grid.set(pos, object);
        Ok(())
    }

    /// Puts the agent on a random free cell, facing anywhere.
    pub fn place_agent(&mut self, within: Area) -> Attempt {
        self.try_to_place_agent(within, None)
    }

    #[inline]
    fn try_to_place_agent(&mut self, within: Area, limit: Option<u32>) -> Attempt {
        self.world.agent = World::NOWHERE;
        self.world.agent = self.rng.free_cell(self.world, within, limit, |_| true)?;
        self.world.direction = self.rng.direction();
        Ok(())
    }

    pub fn put_agent(&mut self, pos: Pos, direction: Direction) {
        (self.world.agent, self.world.direction) = (pos, direction);
    }
}
