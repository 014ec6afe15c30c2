//! The levels whose instruction is drawn from BabyAI's whole grammar.

use envyard_core::{Args, Result, Value};

use super::one_room;
use crate::arguments::{LevelArgs, named};
use crate::build::{
    Attempt, Builder, Clause, Description, Group, Instruction, Location, Placed, RoomGrid, Sampler, Stop,
};
use crate::cell::{Color, Kind};
use crate::geometry::Pos;
use crate::levels::{Level, any_maze, rooms};
use crate::verifier::{Verb, Verifier};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Clause,
    And,
    Sequence,
}

const VERBS: [(&str, Verb); 4] =
    [("goto", Verb::GoTo), ("pickup", Verb::PickUp), ("open", Verb::Open), ("putnext", Verb::PutNext)];
const FORMS: [(&str, Form); 3] = [("action", Form::Clause), ("and", Form::And), ("seq", Form::Sequence)];

/// What a level fixes. The rest is left to the arguments.
#[derive(Clone, Copy, Default)]
struct Fixed {
    layout: Option<RoomGrid>,
    distractors: Option<i32>,
    locked_room_chance: Option<f64>,
    locations: Option<bool>,
    unblocking: Option<bool>,
    implicit_unlock: Option<bool>,
    verb: Option<Verb>,
    form: Option<Form>,
}

pub fn boss(args: &mut Args) -> Result<Level> {
    level(args, Fixed::default())
}

pub fn boss_without_lock(args: &mut Args) -> Result<Level> {
    level(args, Fixed { locked_room_chance: Some(0.0), implicit_unlock: Some(false), ..Fixed::default() })
}

pub fn mini_boss(args: &mut Args) -> Result<Level> {
    let (layout, distractors) = (Some(rooms(5, 2, 2)), Some(7));
    level(args, Fixed { layout, distractors, locked_room_chance: Some(0.25), ..Fixed::default() })
}

fn synthetic(locations: bool, form: Option<Form>) -> Fixed {
    let (unblocking, implicit_unlock) = (Some(true), Some(false));
    Fixed { locations: Some(locations), unblocking, implicit_unlock, form, ..Fixed::default() }
}

pub fn synth<const HAS_LOCATIONS: bool>(args: &mut Args) -> Result<Level> {
    level(args, synthetic(HAS_LOCATIONS, Some(Form::Clause)))
}

pub fn synth_sequence(args: &mut Args) -> Result<Level> {
    level(args, synthetic(true, None))
}

fn unobstructed(verb: Verb, locations: bool) -> Fixed {
    let (locked_room_chance, unblocking) = (Some(0.0), Some(false));
    Fixed { verb: Some(verb), locations: Some(locations), locked_room_chance, unblocking, ..Fixed::default() }
}

pub fn go_to_sequence(args: &mut Args) -> Result<Level> {
    level(args, unobstructed(Verb::GoTo, false))
}

pub fn pick_up_by_location(args: &mut Args) -> Result<Level> {
    let layout = Some(one_room(args)?);
    level(
        args,
        Fixed { layout, distractors: Some(8), form: Some(Form::Clause), ..unobstructed(Verb::PickUp, true) },
    )
}

fn level(args: &mut Args, fixed: Fixed) -> Result<Level> {
    let mut flag = |fixed: Option<bool>, name| fixed.map_or_else(|| args.bool(name, true), Ok);
    let settings = Settings {
        locations: flag(fixed.locations, "locations")?,
        unblocking: flag(fixed.unblocking, "unblocking")?,
        implicit_unlock: flag(fixed.implicit_unlock, "implicit_unlock")?,
        distractors: fixed.distractors.map_or_else(|| args.count("num_dists", 18, 0), Ok)?,
        locked_room_chance: fixed
            .locked_room_chance
            .map_or_else(|| args.float("locked_room_prob", 0.5), Ok)?,
        verbs: choices(args, "action_kinds", fixed.verb, &VERBS)?,
        forms: choices(args, "instr_kinds", fixed.form, &FORMS)?,
    };
    Level::instructed(fixed.layout.map_or_else(|| any_maze(args), Ok)?, None, move |map| {
        settings.generate(map)
    })
}

/// The one that is fixed, or those that an argument lists, or all.
fn choices<T: Copy>(
    args: &mut Args,
    name: &'static str,
    fixed: Option<T>,
    all: &[(&str, T)],
) -> Result<Vec<T>> {
    if let Some(choice) = fixed {
        return Ok(vec![choice]);
    }
    let listed = |list: &Value| list.as_items()?.iter().map(|item| named(item.as_str()?, all)).collect();
    Ok(args.read(name, listed)?.unwrap_or_else(|| all.iter().map(|&(_, choice)| choice).collect()))
}

struct Settings {
    distractors: i32,
    locked_room_chance: f64,
    /// Whether descriptions may say where an object lies.
    locations: bool,
    /// Whether objects may have to be moved out of the way.
    unblocking: bool,
    /// Whether a description may refer to nothing outside the locked room.
    implicit_unlock: bool,
    verbs: Vec<Verb>,
    forms: Vec<Form>,
}

impl Settings {
    fn generate(&self, map: &mut Builder) -> Attempt<Verifier> {
        let has_lock = map.rng.generator.random() < self.locked_room_chance;
        let (locked, door) = has_lock.then(|| lock_an_inner_wall(map)).transpose()?.unzip();
        map.connect_rooms(&Color::ALL)?;
        map.add_distractors(None, self.distractors, false)?;
        map.place_agent_outside(locked)?;
        if !self.unblocking {
            map.expect_reachable()?;
        }
        let instruction = Grammar { settings: self, map, locked }.instruction()?;
        let names_key = |door: Placed| {
            instruction
                .descriptions()
                .any(|it| it.kind == Some(Kind::Key) && it.color == Some(door.cell.color()))
        };
        if self.unblocking && door.is_some_and(names_key) {
            return Err(Stop::Rejected("the mission always names the key of the locked door"));
        }
        map.instruct(instruction)
    }
}

/// As [`super::lock_a_room`], but the room is drawn again with each side that has no neighbour.
fn lock_an_inner_wall(map: &mut Builder) -> Attempt<(Pos, Placed)> {
    let rooms = map.layout().rooms();
    let inner_wall = |rng: &mut Sampler| {
        Some((rng.position(rooms), rng.direction()))
            .filter(|&(room, side)| rooms.contains(room + side.offset()))
    };
    let (room, side) = map.rng.until("there is no second room", inner_wall)?;
    let door = map.add_door(room, side, None, Some(true))?;
    map.hide_key(door, room).map(|_| (room, door))
}

/// Draws instructions about the objects of a finished map.
struct Grammar<'a, 'b> {
    settings: &'a Settings,
    map: &'a mut Builder<'b>,
    locked: Option<Pos>,
}

impl Grammar<'_, '_> {
    fn instruction(&mut self) -> Attempt<Instruction> {
        let form = self.map.rng.pick(&self.settings.forms)?;
        if form != Form::Sequence {
            return self.group(form).map(Instruction::Just);
        }
        let mut part = || {
            let form = self.map.rng.one_of([Form::Clause, Form::And]);
            self.group(form)
        };
        let (first, second) = (part()?, part()?);
        Ok(self.map.rng.one_of([Instruction::Then(first, second), Instruction::After(first, second)]))
    }

    fn group(&mut self, form: Form) -> Attempt<Group> {
        Ok(Group(self.clause()?, (form == Form::And).then(|| self.clause()).transpose()?))
    }

    fn clause(&mut self) -> Attempt<Clause> {
        const ANY: [Kind; 4] = [Kind::Box, Kind::Ball, Kind::Key, Kind::Door];
        let (portable, doors) = ANY.split_at(3);
        Ok(match self.map.rng.pick(&self.settings.verbs)? {
            Verb::GoTo => Clause::new(Verb::GoTo, self.description(&ANY)?),
            Verb::PickUp => Clause::new(Verb::PickUp, self.description(portable)?),
            Verb::Open => Clause::new(Verb::Open, self.description(doors)?),
            Verb::PutNext => Clause::put_next(self.description(portable)?, self.description(&ANY)?),
        })
    }

    fn description(&mut self, kinds: &[Kind]) -> Attempt<Description> {
        const PROBLEM: &str = "no object suits the instruction";
        let shut_off = self.locked.filter(|_| !self.settings.implicit_unlock);
        let shut_off = shut_off.map(|room| self.map.layout().area_of(room));
        for _ in 0..=100 {
            let rng = &mut self.map.rng;
            rng.spend(1 + i64::from(self.settings.distractors) / 8, PROBLEM)?;
            let color = rng.index(7).checked_sub(1).map(|index| Color::ALL[index]);
            let kind = Some(rng.pick(kinds)?);
            let location = (self.settings.locations && rng.boolean()).then(|| rng.one_of(Location::ALL));
            let description = Description { kind, color, location };
            if self.map.find(description).any(|pos| shut_off.is_none_or(|room| !room.contains(pos))) {
                return Ok(description);
            }
        }
        Err(Stop::Rejected(PROBLEM))
    }
}
