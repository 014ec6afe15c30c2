//! BabyAI's instructions: what they refer to, and how they read.

use super::{Attempt, Builder, Placed, Stop};
use crate::cell::{Cell, Color, Kind};
use crate::geometry::Pos;
use crate::verifier::{Check, Stage, Verb, Verifier};

/// Where an object lies in the agent's room, as seen from its starting pose. The discriminants are quarter turns.
#[derive(Clone, Copy)]
pub enum Location {
    Front,
    Right,
    Behind,
    Left,
}

impl Location {
    /// In the order in which levels draw them.
    pub const ALL: [Self; 4] = [Self::Left, Self::Right, Self::Front, Self::Behind];
}

/// Refers to all objects that fit each of its parts.
#[derive(Clone, Copy, Default)]
pub struct Description {
    pub kind: Option<Kind>,
    pub color: Option<Color>,
    pub location: Option<Location>,
}

impl Description {
    pub fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    #[inline]
    fn fits(self, cell: Cell) -> bool {
        self.kind.is_none_or(|kind| kind == cell.noun())
            & self.color.is_none_or(|color| color == cell.color())
    }
}

/// By kind and colour.
impl From<Placed> for Description {
    fn from(object: Placed) -> Self {
        Self { color: Some(object.cell.color()), ..Self::of_kind(object.cell.noun()) }
    }
}

#[derive(Clone, Copy)]
pub struct Clause {
    verb: Verb,
    object: Description,
    /// What to put the object next to.
    place: Option<Description>,
    is_strict: bool,
}

impl Clause {
    pub fn new(verb: Verb, object: impl Into<Description>) -> Self {
        Self { verb, object: object.into(), place: None, is_strict: false }
    }

    pub fn put_next(object: impl Into<Description>, place: impl Into<Description>) -> Self {
        Self { place: Some(place.into()), ..Self::new(Verb::PutNext, object) }
    }

    /// If strict, opening or picking up a wrong object fails the episode.
    pub fn strict(self, is_strict: bool) -> Self {
        Self { is_strict, ..self }
    }
}

/// One clause, or two joined by "and".
#[derive(Clone, Copy)]
pub struct Group(pub Clause, pub Option<Clause>);

impl From<Clause> for Group {
    fn from(clause: Clause) -> Self {
        Self(clause, None)
    }
}

/// The groups stand in the order of the sentence.
#[derive(Clone, Copy)]
pub enum Instruction {
    Just(Group),
    Then(Group, Group),
    After(Group, Group),
}

impl From<Clause> for Instruction {
    fn from(clause: Clause) -> Self {
        Self::Just(clause.into())
    }
}

impl Instruction {
    pub fn descriptions(self) -> impl Iterator<Item = Description> {
        let groups = match self {
            Self::Just(group) => [Some(group), None],
            Self::Then(first, second) | Self::After(first, second) => [Some(first), Some(second)],
        };
        let clauses = groups.into_iter().flatten().flat_map(|group| [Some(group.0), group.1]).flatten();
        clauses.flat_map(|clause| [Some(clause.object), clause.place]).flatten()
    }
}

impl Builder<'_> {
    /// The positions of the objects that a description refers to.
    pub fn find(&self, description: Description) -> impl Iterator<Item = Pos> {
        let (layout, agent, facing) = (self.rooms.layout, self.world.agent, self.world.direction);
        let lies = move |pos: Pos, location: Location| {
            layout.area_of(layout.room_at(agent)).contains(pos)
                && (pos - agent).along(facing.turned(location as i32)) > 0
        };
        let fitting = self.rooms.objects.iter().filter(move |object| description.fits(object.cell));
        fitting
            .map(|object| object.pos)
            .filter(move |&pos| description.location.is_none_or(|at| lies(pos, at)))
    }

    /// Writes an instruction as the mission, and marks the objects that it refers to.
    pub fn instruct(&mut self, instruction: impl Into<Instruction>) -> Attempt<Verifier> {
        self.mission.clear();
        let mut write_both = |first, joint, second| {
            let first = self.write_group(first, 1)?;
            self.say([joint]);
            Ok((first, self.write_group(second, 1 << 4)?))
        };
        Ok(match instruction.into() {
            Instruction::Just(group) => Verifier::new(self.write_group(group, 1)?, None),
            Instruction::Then(first, second) => {
                let (earlier, later) = write_both(first, ", then ", second)?;
                Verifier::new(earlier, Some(later))
            }
            Instruction::After(first, second) => {
                let (later, earlier) = write_both(first, " after you ", second)?;
                Verifier::new(earlier, Some(later))
            }
        })
    }

    /// Uses four marks, from `mark` on.
    fn write_group(&mut self, Group(first, second): Group, mark: u8) -> Attempt<Stage> {
        let first = self.write_clause(first, mark)?;
        let second = second.map(|clause| {
            self.say([" and "]);
            self.write_clause(clause, mark << 2)
        });
        Ok(Stage(first, second.transpose()?))
    }

    /// Uses two marks, from `mark` on.
    fn write_clause(
        &mut self,
        Clause { verb, object, place, is_strict }: Clause,
        mark: u8,
    ) -> Attempt<Check> {
        self.say([["go to ", "pick up ", "open ", "put "][verb as usize]]);
        self.write_description(object, mark)?;
        if let Some(place) = place {
            if self.find(object).any(|moved| self.find(place).any(|fixed| moved.distance(fixed) <= 1)) {
                return Err(Stop::Rejected("the objects to bring together are always together"));
            }
            self.say([" next to "]);
            self.write_description(place, mark << 1)?;
        }
        Ok(Check::new(verb, mark, is_strict))
    }

    fn write_description(&mut self, description: Description, mark: u8) -> Attempt {
        let found: smallvec::SmallVec<[Pos; 32]> = self.find(description).collect();
        if found.is_empty() {
            return Err(Stop::Impossible("the mission refers to no object"));
        }
        found.iter().for_each(|&pos| self.world.grid.mark(pos, mark));
        // To the reference, walls are grey objects too.
        self.say([if found.len() > 1 || description.fits(Cell::WALL) { "a " } else { "the " }]);
        if let Some(color) = description.color {
            self.say([color.name(), " "]);
        }
        self.say([description.kind.map_or("object", Kind::name)]);
        if let Some(location) = description.location {
            self.say([
                [" in front of you", " on your right", " behind you", " on your left"][location as usize]
            ]);
        }
        Ok(())
    }
}
