//! What each level adds to the shared step: mostly, when it is won or lost.

use envyard_core::Generator;
use serde::{Deserialize, Serialize};

use crate::cell::{Cell, Kind, Kinds, Object};
use crate::geometry::{Pos, area};
use crate::sampler::Sampler;
use crate::verifier::Verifier;
use crate::world::{Action, Ending, World};

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    /// Goals and lava end every level's episodes, so this adds nothing.
    ReachGoal,
    /// The same among moving obstacles, without walking into anything.
    AvoidObstacles,
    /// Pick up an object like this, and no other.
    Fetch(Cell),
    /// Pick up the marked object.
    PickUpMarked,
    /// Say "done" beside an object like this.
    GoTo(Cell),
    /// Say "done" beside this door, whatever its state.
    GoToDoor(Pos),
    Unlock(Pos),
    /// Walk to one position, and never to the other.
    Choose {
        right: Pos,
        wrong: Pos,
    },
    PutNear {
        moved: Cell,
        fixed: Cell,
        fixed_at: Pos,
    },
    /// Open the second door while the first is open.
    OpenInOrder {
        doors: [Pos; 2],
        were_open: [bool; 2],
    },
    /// A BabyAI instruction.
    Follow(Verifier),
}

impl Task {
    /// Takes one step of the world.
    #[inline]
    pub fn step(&mut self, world: &mut World, mut action: Action, rng: &mut Generator) -> Option<Ending> {
        let mut collision = None;
        match self {
            Self::AvoidObstacles => {
                // The reference judges by what was in front before the obstacles moved.
                let is_clear = world.grid.get_near(world.front()).is(Kinds::of(&[Kind::Empty, Kind::Goal]));
                collision = ((action == Action::Forward) & !is_clear).then_some(Ending::Collision);
                move_obstacles(world, rng);
            }
            Self::Choose { .. } if action == Action::PickUp => action = Action::Toggle,
            _ => {}
        }
        let held = world.carrying;
        let ending = world.step(action);
        collision.or(self.judge(world, action, held)).or(ending)
    }

    /// Whether the step that has just been taken ends the episode. The agent `held` something or nothing before it.
    #[inline]
    fn judge(&mut self, world: &World, action: Action, held: Object) -> Option<Ending> {
        let (grid, carrying) = (&world.grid, world.carrying);
        let is_open = |door| grid.get(door).kind() == Kind::OpenDoor;
        let declares = |has_arrived: &dyn Fn() -> bool| match action {
            Action::Done => Some(Ending::success_if(has_arrived())),
            Action::Toggle => Some(Ending::Failure),
            _ => None,
        };
        match self {
            Self::ReachGoal | Self::AvoidObstacles => None,
            Self::Fetch(wanted) => {
                (!carrying.is_none()).then(|| Ending::success_if(carrying.cell == *wanted))
            }
            Self::PickUpMarked => {
                ((carrying.marks != 0) & (action == Action::PickUp)).then_some(Ending::Success)
            }
            Self::GoTo(wanted) => {
                declares(&|| world.agent.neighbors().iter().any(|&pos| grid.get(pos) == *wanted))
            }
            Self::GoToDoor(door) => declares(&|| world.agent.neighbors().contains(door)),
            Self::Unlock(door) => (is_open(*door) & (action == Action::Toggle)).then_some(Ending::Success),
            Self::Choose { right, wrong } => {
                [*right, *wrong].contains(&world.agent).then(|| Ending::success_if(world.agent == *right))
            }
            Self::PutNear { moved, fixed, fixed_at } => {
                if !held.is_none() & (action == Action::Drop) {
                    let is_near = grid.get(*fixed_at) == *fixed && world.front().touches(*fixed_at);
                    return Some(Ending::success_if(carrying.is_none() && is_near));
                }
                let is_wrong = !carrying.is_none() & (carrying.cell != *moved);
                (is_wrong & (action == Action::PickUp)).then_some(Ending::Failure)
            }
            Self::OpenInOrder { doors, were_open } => {
                let are_open = doors.map(is_open);
                match (std::mem::replace(were_open, are_open), are_open) {
                    ([first_was_open, _], [_, true]) => Some(Ending::success_if(first_was_open)),
                    ([_, true], [true, _]) => Some(Ending::Failure),
                    _ => None,
                }
            }
            Self::Follow(verifier) => verifier.verify(world, action),
        }
    }
}

/// Each obstacle moves to a random free cell around it, if it finds one.
fn move_obstacles(world: &mut World, rng: &mut Generator) {
    let mut rng = Sampler::new(rng);
    for index in 0..world.obstacles.len() {
        let from = world.obstacles[index];
        if let Ok(to) = rng.free_cell(world, area(from.x - 1, from.y - 1, 3, 3), Some(100), |_| true) {
            world.grid.set(to, world.grid.get_near(from));
            world.grid.set(from, Cell::EMPTY);
            world.obstacles[index] = to;
        }
    }
}
