//! A taxi that fetches and delivers a passenger, after Dietterich (2000).

use envyard_core::{Access, Action, Args, Context, Env, Observation, Result, Space, Transition, Value};
use serde::{Deserialize, Serialize};

use super::{categorical, neighbour};
use crate::attributes::state_index;
use crate::saved::{are_same, is_on_grid, restore};

pub const SIZE: [u32; 2] = [5, 5];
/// Red, green, yellow and blue.
pub const STANDS: [[u32; 2]; 4] = [[0, 0], [0, 4], [4, 0], [4, 3]];
pub const STAND_NAMES: [&str; 4] = ["R", "G", "Y", "B"];
/// The passenger's place when it is no stand.
pub const IN_TAXI: usize = 4;
/// For each row, a bit for each column that has a wall to its east.
const EAST_WALLS: [u32; 5] = [0b10, 0b10, 0, 0b101, 0b101];
/// South, north, east, west.
const MOVES: [[i32; 2]; 4] = [[1, 0], [-1, 0], [0, 1], [0, -1]];
/// For each move: itself, and the moves to the driver's left and right.
const SKIDS: [[usize; 3]; 4] = [[0, 2, 3], [1, 3, 2], [2, 1, 0], [3, 0, 1]];
const PICK_UP: usize = 4;
const STATES: u32 = 500;

/// The running sums of the reference's distribution over first states: 25 cells by 12 journeys.
static START_SUMS: [f64; 300] = {
    let (mut sums, mut index) = ([1.0 / 300.0; 300], 1);
    while index < sums.len() {
        sums[index] += sums[index - 1];
        index += 1;
    }
    sums
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Taxi {
    pub cell: [u32; 2],
    pub passenger: usize,
    pub destination: usize,
    pub last_action: Option<u8>,
    /// In the rain: the probabilities of the three [`SKIDS`].
    rain: Option<[f64; 3]>,
    /// With a fickle passenger: the probability of a change of mind in an episode.
    fickleness: Option<f64>,
    will_change_mind: bool,
}

impl Taxi {
    pub fn new(args: &mut Args) -> Result<Self> {
        let straight = args.double("rainy_probability", 0.8)?;
        let rain = args.bool("is_rainy", false)?.then_some([
            straight,
            (1.0 - straight) / 2.0,
            (1.0 - straight) / 2.0,
        ]);
        let fickleness = args.double("fickle_probability", 0.3)?;
        let fickleness = args.bool("fickle_passenger", false)?.then_some(fickleness);
        Ok(Self {
            cell: [0, 0],
            passenger: 0,
            destination: 0,
            last_action: None,
            rain,
            fickleness,
            will_change_mind: false,
        })
    }

    /// The number of the state, which is the observation.
    #[inline]
    fn index(&self) -> u32 {
        let cell = self.cell[0] * SIZE[1] + self.cell[1];
        (cell * 5 + self.passenger as u32) * 4 + self.destination as u32
    }

    /// The cell that a move leads to.
    #[inline]
    fn ahead(&self, direction: usize) -> [u32; 2] {
        let next = neighbour(self.cell, MOVES[direction], SIZE);
        let wall = has_east_wall([next[0], next[1].min(self.cell[1])]);
        if wall & (next[1] != self.cell[1]) { self.cell } else { next }
    }

    #[inline]
    fn stand(&self) -> Option<usize> {
        STANDS.iter().position(|&stand| stand == self.cell)
    }

    #[inline]
    fn report(&self, probability: f64, context: &mut Context) {
        let [south, north, east, west] = [0, 1, 2, 3].map(|direction| self.ahead(direction) != self.cell);
        let (pick_up, drop_off) =
            (self.stand() == Some(self.passenger), self.passenger == IN_TAXI && self.stand().is_some());
        context.info("prob", probability);
        context.info_slice("action_mask", &[south, north, east, west, pick_up, drop_off].map(i8::from));
    }
}

#[inline]
pub fn has_east_wall([row, column]: [u32; 2]) -> bool {
    EAST_WALLS[row as usize] >> column & 1 == 1
}

/// The `index`th stand that is not `excluded`.
fn other_stand(excluded: usize, index: usize) -> usize {
    index + usize::from(index >= excluded)
}

impl Env for Taxi {
    const HAS_FIXED_SPACES: bool = true;

    fn spaces(&self) -> (Space, Space) {
        (Space::discrete(STATES.into()), Space::discrete(6))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let draw = context.rng.random();
        let start = START_SUMS.partition_point(|&sum| sum <= draw) % START_SUMS.len();
        (self.cell, self.passenger) = ([start as u32 / 60, start as u32 / 12 % 5], start % 12 / 3);
        self.destination = other_stand(self.passenger, start % 3);
        self.will_change_mind = self.fickleness.is_some_and(|fickleness| context.rng.random() < fickleness);
        self.last_action = None;
        self.report(1.0, context);
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        let (action, from) = (action.discrete()? as usize, self.cell);
        let chances = self.rain.as_ref().filter(|_| action < PICK_UP).map_or(&[1.0][..], |rain| rain);
        let drawn = categorical(context.rng, chances.iter().copied());
        let (probability, mut transition) = (chances[drawn], Transition::new(-1.0, false));
        match (action, self.stand()) {
            // A taxi that faces a wall does not skid.
            (..PICK_UP, _) if self.ahead(action) == from => {}
            (..PICK_UP, _) => self.cell = self.ahead(SKIDS[action][drawn]),
            (PICK_UP, Some(stand)) if stand == self.passenger => self.passenger = IN_TAXI,
            (5, Some(stand)) if self.passenger == IN_TAXI => {
                self.passenger = stand;
                if stand == self.destination {
                    transition = Transition::new(20.0, true);
                }
            }
            _ => transition.reward = -10.0,
        }
        if self.will_change_mind && self.passenger == IN_TAXI && self.cell != from {
            self.will_change_mind = false;
            self.destination = other_stand(self.destination, context.rng.up_to(2) as usize);
        }
        self.last_action = Some(action as u8);
        self.report(probability, context);
        Ok(transition)
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        state_index(name, access, self.index(), STATES, |index| {
            (self.cell, self.passenger, self.destination) =
                ([index / 100, index / 20 % 5], index as usize / 4 % 5, index as usize % 4);
        })
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.index().into())
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        let checks = [
            ("cell", is_on_grid(saved.cell, SIZE)),
            ("passenger", saved.passenger <= IN_TAXI),
            ("destination", saved.destination < STANDS.len()),
            ("action", saved.last_action.is_none_or(|action| action < 6)),
            (
                "rainy_probability",
                are_same(self.rain.as_slice().as_flattened(), saved.rain.as_slice().as_flattened()),
            ),
            ("fickle_probability", are_same(self.fickleness.as_slice(), saved.fickleness.as_slice())),
        ];
        restore(self, checks, saved)
    }
}
