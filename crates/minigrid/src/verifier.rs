//! Follows the agent's progress through a BabyAI instruction.

use serde::{Deserialize, Serialize};

use crate::cell::{Kind, Kinds, Object};
use crate::world::{Action, Ending, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verb {
    GoTo,
    PickUp,
    Open,
    PutNext,
}

/// The test of one clause.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Check {
    verb: Verb,
    /// The mark of the objects to act on. Those to put something next to have the mark above it.
    mark: u8,
    /// Whether acting on a wrong object fails the episode.
    is_strict: bool,
    /// What the agent carried when this was last checked, which for a later clause is not the last step.
    held: Object,
    /// Whether the last step fulfilled the clause, if the agent has to say "done" after it.
    was_fulfilled: bool,
    /// Whether it has succeeded, if it waits for the other half of an "and".
    has_succeeded: bool,
}

impl Check {
    pub fn new(verb: Verb, mark: u8, is_strict: bool) -> Self {
        Self { verb, mark, is_strict, held: Object::NONE, was_fulfilled: false, has_succeeded: false }
    }

    #[inline]
    fn verify(&mut self, world: &World, action: Action, needs_done: bool) -> Option<Ending> {
        if needs_done && action == Action::Done {
            return Some(Ending::success_if(self.was_fulfilled));
        }
        let ending = self.judge(world, action);
        self.was_fulfilled = ending == Some(Ending::Success);
        ending.filter(|_| !needs_done)
    }

    /// The rare conditions come before the action, which a processor cannot predict.
    #[inline]
    fn judge(&mut self, world: &World, action: Action) -> Option<Ending> {
        let (front, carrying) = (world.front(), world.carrying);
        let held = std::mem::replace(&mut self.held, carrying);
        let is_target = |object: Object| object.marks & self.mark != 0;
        let (succeeds, is_attempt) = match self.verb {
            Verb::GoTo => (world.remembered_marks(front) & self.mark != 0, false),
            Verb::PickUp => {
                let has_picked_up = !carrying.is_none() & (action == Action::PickUp);
                (has_picked_up & held.is_none() & is_target(carrying), has_picked_up)
            }
            Verb::Open => {
                let faced = world.grid.object(front);
                let has_toggled = faced.cell.is(Kinds::DOORS) & (action == Action::Toggle);
                (has_toggled && is_target(faced) && faced.cell.kind() == Kind::OpenDoor, has_toggled)
            }
            Verb::PutNext => {
                let is_fixed = |pos| world.grid.object(pos).marks & self.mark << 1 != 0;
                let has_dropped = is_target(held) & carrying.is_none() & (action == Action::Drop);
                (has_dropped && front.neighbors().into_iter().any(is_fixed), false)
            }
        };
        (succeeds | (is_attempt & self.is_strict)).then(|| Ending::success_if(succeeds))
    }
}

/// One clause, or two that may be done in any order.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stage(pub Check, pub Option<Check>);

impl Stage {
    #[inline]
    fn verify(&mut self, world: &World, action: Action, needs_done: bool) -> Option<Ending> {
        let Self(first, Some(second)) = self else { return self.0.verify(world, action, needs_done) };
        let [a, b] = [first, second].map(|check| {
            let ending = if check.has_succeeded {
                Some(Ending::Success)
            } else {
                check.verify(world, action, needs_done)
            };
            check.has_succeeded = ending == Some(Ending::Success);
            ending
        });
        a.filter(|_| a == b)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Verifier {
    current: Stage,
    next: Option<Stage>,
    /// Whether a clause only counts when the action "done" follows it.
    needs_done: bool,
}

impl Verifier {
    pub fn new(first: Stage, second: Option<Stage>) -> Self {
        Self { current: first, next: second, needs_done: false }
    }

    pub fn needing_done(self, needs_done: bool) -> Self {
        Self { needs_done, ..self }
    }

    /// Tells the first clause what the agent starts with.
    pub fn start_holding(&mut self, object: Object) {
        self.current.0.held = object;
    }

    /// The walks that the instruction asks for, by which the time limit goes.
    pub fn walks(&self) -> u64 {
        let checks =
            [Some(self.current), self.next].into_iter().flatten().flat_map(|stage| [Some(stage.0), stage.1]);
        checks.flatten().map(|check| if check.verb == Verb::PutNext { 2 } else { 1 }).sum()
    }

    #[inline]
    pub fn verify(&mut self, world: &World, action: Action) -> Option<Ending> {
        let ending = self.current.verify(world, action, self.needs_done)?;
        let Some(next) = self.next.take_if(|_| ending == Ending::Success) else { return Some(ending) };
        // The step that ends one stage may fulfil the next too, but cannot fail it.
        self.current = next;
        self.current.verify(world, action, self.needs_done).filter(|&ending| ending == Ending::Success)
    }
}
