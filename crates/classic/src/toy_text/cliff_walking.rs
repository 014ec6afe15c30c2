//! A walk along a cliff, from example 6.6 of Sutton and Barto's book.

use envyard_core::{Access, Action, Args, Context, Env, Observation, Result, Space, Transition, Value};
use serde::{Deserialize, Serialize};

use super::{categorical, neighbour, walk};
use crate::attributes::state_index;
use crate::saved::{is_on_grid, restore};

pub const SIZE: [u32; 2] = [4, 12];
const START: [u32; 2] = [3, 0];
pub const GOAL: [u32; 2] = [3, 11];
/// Up, right, down, left.
const MOVES: [[i32; 2]; 4] = [[-1, 0], [0, 1], [1, 0], [0, -1]];

#[inline]
pub fn is_cliff([row, column]: [u32; 2]) -> bool {
    (row == START[0]) & (column != START[1]) & (column != GOAL[1])
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CliffWalking {
    pub cell: [u32; 2],
    is_slippery: bool,
}

impl CliffWalking {
    pub fn new(args: &mut Args, is_slippery: bool) -> Result<Self> {
        Ok(Self { cell: START, is_slippery: args.bool("is_slippery", is_slippery)? })
    }
}

impl Env for CliffWalking {
    const HAS_FIXED_SPACES: bool = true;

    fn spaces(&self) -> (Space, Space) {
        (Space::discrete((SIZE[0] * SIZE[1]).into()), Space::discrete(4))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        self.cell = [START][categorical(context.rng, [1.0])];
        context.info("prob", 1i64);
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        let slip = self.is_slippery.then_some([1.0 / 3.0; 3]);
        let (direction, probability) = walk(context.rng, action.discrete()? as usize, slip);
        context.info("prob", probability);
        let cell = neighbour(self.cell, MOVES[direction], SIZE);
        let falls = is_cliff(cell);
        self.cell = if falls { START } else { cell };
        Ok(Transition::new(if falls { -100.0 } else { -1.0 }, cell == GOAL))
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        let ([row, column], [rows, width]) = (self.cell, SIZE);
        state_index(name, access, row * width + column, rows * width, |index| {
            self.cell = [index / width, index % width]
        })
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete((self.cell[0] * SIZE[1] + self.cell[1]).into())
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        restore(self, [("cell", is_on_grid(saved.cell, SIZE))], saved)
    }
}
