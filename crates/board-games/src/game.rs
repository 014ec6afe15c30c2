//! What the games share: turns, rewards, observations and illegal moves.

use std::marker::PhantomData;

use envyard_core::{
    Access, Args, Context, Dict, MultiAgentEnv, Observation, Result, Space, Transition, Turn, TurnBasedEnv,
    Value, bail,
};
use serde::{Deserialize, Serialize};

use crate::rules::Rules;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Game<R> {
    /// Each player's cells.
    cells: [u64; 2],
    mover: usize,
    is_over: bool,
    rules: PhantomData<R>,
}

/// For four cells, the bytes of the two planes of an observation. The low half of the index is the first plane's.
static PLANES: [[i8; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        let (index, byte) = (at / 8, at % 8);
        table[index][byte] = ((index >> (byte / 2 + 4 * (byte % 2))) & 1) as i8;
        at += 1;
    }
    table
};

impl<R: Rules> Game<R> {
    pub fn new(args: &mut Args) -> Result<Self> {
        args.render_mode(&[])?;
        // It matters only with a render mode, which the reference takes over.
        args.value(R::PICTURE_SIZE);
        Ok(Self { cells: [0; 2], mover: 0, is_over: false, rules: PhantomData })
    }

    #[inline]
    fn filled(&self) -> u64 {
        self.cells[0] | self.cells[1]
    }

    /// For each cell, 0 if it is empty, and else the number of its player from 1.
    fn squares(&self) -> Value {
        let owner = |cell| ((self.cells[0] >> cell) & 1) + 2 * ((self.cells[1] >> cell) & 1);
        Value::List((0..R::ROWS * R::COLUMNS).map(|cell| Value::Int(owner(cell) as i64)).collect())
    }
}

impl<R: Rules> TurnBasedEnv for Game<R> {
    #[inline]
    fn mover(&self) -> usize {
        self.mover
    }
}

impl<R: Rules> MultiAgentEnv for Game<R> {
    fn agents(&self) -> Vec<Value> {
        R::PLAYERS.map(Value::from).into()
    }

    fn spaces(&self) -> (Vec<Space>, Vec<Space>) {
        let bits = |shape: &[usize]| Space::uniform(shape, 0i8, 1);
        let parts = [("action_mask", bits(&[R::ACTIONS])), ("observation", bits(&[R::ROWS, R::COLUMNS, 2]))];
        (vec![Space::dict(parts)], vec![Space::discrete(R::ACTIONS as i64)])
    }

    #[inline]
    fn reset(&mut self, turn: &mut Turn, _: &mut Context) -> Result<()> {
        (self.cells, self.mover, self.is_over) = ([0; 2], 0, false);
        turn.join(0).and_then(|()| turn.join(1))
    }

    #[inline]
    fn step(&mut self, turn: &mut Turn, _: &mut Context) -> Result<()> {
        let (player, other) = (self.mover, self.mover ^ 1);
        let action = turn.action(player)?.discrete()? as usize;
        if (self.filled() >> action) & 1 != 0 {
            // PettingZoo ends the game in both ways, and selects the first player for the steps that follow.
            turn.report(player, Transition { reward: -1.0, terminated: true, truncated: true });
            turn.report(other, Transition { reward: 0.0, terminated: true, truncated: true });
            (self.mover, self.is_over) = (0, true);
            return Ok(());
        }
        self.cells[player] |= R::cell(action, self.filled());
        self.mover = other;
        let has_won = R::has_line(self.cells[player]);
        self.is_over = has_won || self.filled() == R::ALL_CELLS;
        if self.is_over {
            let (won, lost) = if has_won { (1.0, -1.0) } else { (0.0, 0.0) };
            turn.report(player, Transition::new(won, true));
            turn.report(other, Transition::new(lost, true));
        }
        Ok(())
    }

    #[inline(always)]
    fn observe(&mut self, agent: usize, out: &mut Observation) -> Result<()> {
        // At the end, PettingZoo selects each player once more and shows it the empty places.
        let legal = !self.filled() * u64::from((agent == self.mover) | self.is_over);
        let mask = &mut out.next_leaf::<i8>()?[..R::ACTIONS];
        mask.iter_mut().enumerate().for_each(|(action, bit)| *bit = ((legal >> action) & 1) as i8);
        let (own, other) = (self.cells[agent & 1], self.cells[!agent & 1]);
        let planes = &mut out.next_leaf::<i8>()?[..R::ROWS * R::COLUMNS * 2];
        let bytes =
            |at: usize| &PLANES[(((own >> (4 * at)) & 15) | (((other >> (4 * at)) & 15) << 4)) as usize];
        let (whole, rest) = planes.as_chunks_mut::<8>();
        whole.iter_mut().enumerate().for_each(|(at, part)| *part = *bytes(at));
        rest.copy_from_slice(&bytes(whole.len())[..rest.len()]);
        Ok(())
    }

    fn metadata(&self) -> Dict {
        Dict::new()
            .with("render_modes", Value::List(vec!["human".into(), "rgb_array".into()]))
            .with("name", format!("{}_v3", R::NAME))
            .with("is_parallelizable", false)
            .with("render_fps", R::FRAMES_PER_SECOND)
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        match (name, access) {
            ("board", Access::Set(_)) => bail!(Unsupported, "setting `board` needs backend=\"python\""),
            // The reference's tic-tac-toe has an object under this name.
            ("board", _) if R::NAME == "connect_four" => Ok(self.squares()),
            _ => bail!(MissingAttribute, "the native env has no attribute `{name}`; try backend=\"python\""),
        }
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        if saved.mover > 1 || saved.filled() > R::ALL_CELLS || saved.cells[0] & saved.cells[1] != 0 {
            bail!(Snapshot, "the saved board is none of {}", R::NAME);
        }
        *self = saved;
        Ok(())
    }
}
