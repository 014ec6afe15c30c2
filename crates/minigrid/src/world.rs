//! The grid with the agent in it, and the step function that all levels share.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use crate::cell::{Cell, Kind, Kinds, Object};
use crate::geometry::{Direction, Pos, at};
use crate::grid::Grid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Left,
    Right,
    Forward,
    PickUp,
    Drop,
    Toggle,
    Done,
}

impl Action {
    pub const ALL: [Self; 7] =
        [Self::Left, Self::Right, Self::Forward, Self::PickUp, Self::Drop, Self::Toggle, Self::Done];
}

/// How an episode terminates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Success,
    Failure,
    Collision,
}

impl Ending {
    pub fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::Success } else { Self::Failure }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct World {
    pub grid: Grid,
    pub agent: Pos,
    pub direction: Direction,
    pub carrying: Object,
    pub steps: u64,
    /// The balls that move by themselves.
    pub obstacles: Vec<Pos>,
    /// Where marked objects were picked up or destroyed since the last drop action, with their marks.
    vacated: Vec<(Pos, u8)>,
}

impl World {
    /// Where the agent is until a level has placed it.
    pub const NOWHERE: Pos = at(-1, -1);

    pub fn new(width: i32, height: i32) -> Self {
        Self {
            grid: Grid::new(width, height),
            agent: Self::NOWHERE,
            direction: Direction::East,
            carrying: Object::NONE,
            steps: 0,
            obstacles: Vec::new(),
            vacated: Vec::with_capacity(8),
        }
    }

    pub fn clear(&mut self) {
        self.grid.clear();
        self.obstacles.clear();
        self.vacated.clear();
        (self.agent, self.carrying, self.steps) = (Self::NOWHERE, Object::NONE, 0);
    }

    /// Whether the agent and the obstacles are on the grid, as stepping needs.
    pub fn is_valid(&self) -> bool {
        let area = self.grid.area();
        (area.contains(self.agent) || self.agent == Self::NOWHERE)
            && self.carrying.is_valid()
            && self.obstacles.iter().all(|&obstacle| area.contains(obstacle))
    }

    #[inline]
    pub fn front(&self) -> Pos {
        self.agent + self.direction.offset()
    }

    /// The marks at a position as of the last drop action, which is when the reference looks for its targets again.
    #[inline]
    pub fn remembered_marks(&self, pos: Pos) -> u8 {
        let vacated = self.vacated.iter().filter(|(vacated, _)| *vacated == pos);
        vacated.fold(self.grid.object(pos).marks, |all, (_, marks)| all | marks)
    }

    /// Turning and walking take no branch, since a processor cannot predict actions.
    #[inline]
    pub fn step(&mut self, action: Action) -> Option<Ending> {
        const QUARTER_TURNS: [i32; 7] = [-1, 1, 0, 0, 0, 0, 0];
        let front = self.front();
        let faced = self.grid.get_near(front);
        self.steps += 1;
        self.direction = self.direction.turned(QUARTER_TURNS[action as usize]);
        let walks = (action == Action::Forward) & faced.is(Kinds::WALKABLE);
        self.agent = select_unpredictable(walks, front, self.agent);
        self.vacated.truncate(select_unpredictable(action == Action::Drop, 0, usize::MAX));
        let affected = AFFECTED[usize::from(self.carrying.is_none())][action as usize];
        if faced.is(affected) { self.interact(action, front) } else { None }
    }

    /// Applies an action to an object that it [affects](AFFECTED).
    fn interact(&mut self, action: Action, front: Pos) -> Option<Ending> {
        let faced = self.grid.object(front);
        let becomes = |kind| Object { cell: faced.cell.with_kind(kind), ..faced };
        match (action, faced.cell.kind()) {
            (Action::Forward, kind) => return Some(Ending::success_if(kind == Kind::Goal)),
            (Action::PickUp, _) => self.carrying = self.replace(front, Cell::EMPTY),
            (Action::Drop, _) => self.grid.set(front, std::mem::replace(&mut self.carrying, Object::NONE)),
            (_, Kind::Box) => _ = self.replace(front, faced.contents),
            (_, Kind::OpenDoor) => self.grid.set(front, becomes(Kind::Door)),
            (_, Kind::LockedDoor) if self.carrying.cell != faced.cell.with_kind(Kind::Key) => {}
            _ => self.grid.set(front, becomes(Kind::OpenDoor)),
        }
        None
    }

    /// Takes an object off the grid, and leaves `cell` in its place.
    pub fn replace(&mut self, pos: Pos, cell: Cell) -> Object {
        let object = self.grid.object(pos);
        self.grid.set(pos, cell);
        if object.marks != 0 {
            self.vacated.push((pos, object.marks));
        }
        object
    }
}

/// The kinds in front of the agent on which each action has an effect: with a load, and with empty hands.
const AFFECTED: [[Kinds; 7]; 2] = {
    let none = Kinds::of(&[]);
    let final_cells = Kinds::of(&[Kind::Goal, Kind::Lava]);
    let toggled = Kinds::of(&[Kind::OpenDoor, Kind::Door, Kind::LockedDoor, Kind::Box]);
    [
        [none, none, final_cells, none, Kinds::of(&[Kind::Empty]), toggled, none],
        [none, none, final_cells, Kinds::of(&Kind::PORTABLE), none, toggled, none],
    ]
};
