//! A walk over ice with holes in it.

use std::sync::{Arc, OnceLock};

use envyard_core::{
    Access, Action, Args, Arguments, Context, Env, Generator, Observation, Result, Seed, Space, Transition,
    Value, bail, error,
};
use serde::{Deserialize, Serialize};

use super::{categorical, neighbour, walk};
use crate::attributes::state_index;
use crate::saved::{are_same, is_on_grid, restore};

const SMALL: &str = "SFFF FHFH FFFH HFFG";
const LARGE: &str = "SFFFFFFF FFFFFFFF FFFHFFFF FFFFFHFF FFFHFFFF FHHFFFHF FHFFHFHF FFFHFFFG";
/// Left, down, right, up.
const MOVES: [[i32; 2]; 4] = [[0, -1], [1, 0], [0, 1], [-1, 0]];
const MAX_CELLS: usize = 1 << 24;

/// Start, frozen, hole and goal tiles, by their initials, row after row.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Lake {
    pub tiles: Vec<u8>,
    pub size: [u32; 2],
    starts: Vec<u32>,
}

impl Lake {
    fn new(rows: &[impl AsRef<[u8]>]) -> Result<Self> {
        let width = rows.first().map_or(0, |row| row.as_ref().len());
        if rows.iter().any(|row| row.as_ref().len() != width) {
            bail!(InvalidArgument, "the map must have rows of one length");
        }
        let tiles: Vec<u8> = rows.iter().flat_map(AsRef::as_ref).copied().collect();
        let starts: Vec<u32> = (0..tiles.len() as u32).filter(|&at| tiles[at as usize] == b'S').collect();
        if starts.is_empty() {
            bail!(InvalidArgument, "the map has no start, which is the letter S");
        }
        Ok(Self { tiles, size: [rows.len() as u32, width as u32], starts })
    }

    fn named(name: &Value) -> Result<Self> {
        let map = match name {
            Value::None => return Self::random(),
            name if name == "4x4" => SMALL,
            name if name == "8x8" => LARGE,
            _ => bail!(InvalidArgument, "map_name must be \"4x4\", \"8x8\" or None, not {name}"),
        };
        Self::new(&map.split(' ').collect::<Vec<_>>())
    }

    /// From rows, each a string or a list of letters.
    fn described(desc: &Value) -> Result<Self> {
        fn letters(row: &Value) -> Result<Vec<u8>> {
            match row {
                Value::Bytes(bytes) => Ok(bytes.clone()),
                Value::Text(text) if text.is_ascii() => Ok(text.clone().into()),
                _ => Ok(row.as_items()?.iter().map(letters).collect::<Result<Vec<_>>>()?.concat()),
            }
        }
        let rows = desc.as_items()?;
        let cells =
            rows.len().saturating_mul(rows.first().map(letters).transpose()?.map_or(0, |row| row.len()));
        if !(1..=MAX_CELLS).contains(&cells) {
            bail!(InvalidArgument, "the map must have 1 to {MAX_CELLS} cells, not {cells}");
        }
        Self::new(&rows.iter().map(letters).collect::<Result<Vec<_>>>()?)
    }

    /// An 8x8 lake with a path to the goal. No seed reaches it, as in the reference.
    fn random() -> Result<Self> {
        let mut rng = Generator::new(Seed::from_entropy());
        loop {
            let mut rows = [[0; 8]; 8].map(|row| row.map(|_| if rng.random() < 0.8 { b'F' } else { b'H' }));
            (rows[0][0], rows[7][7]) = (b'S', b'G');
            let (lake, mut frontier) = (Self::new(&rows)?, vec![[0, 0]]);
            while let Some(cell @ [row, column]) = frontier.pop() {
                match std::mem::replace(&mut rows[row as usize][column as usize], b'H') {
                    b'G' => return Ok(lake),
                    b'H' => {}
                    _ => frontier.extend(MOVES.map(|offset| neighbour(cell, offset, lake.size))),
                }
            }
        }
    }

    fn could_be_random(&self) -> bool {
        let is_field = |tiles: &[u8]| tiles.len() == 62 && tiles.iter().all(|tile| b"FH".contains(tile));
        self.size == [8, 8]
            && self.starts == [0]
            && matches!(&self.tiles[..], [b'S', field @ .., b'G'] if is_field(field))
    }

    fn is_end(&self, cell: [u32; 2]) -> bool {
        matches!(self.tiles[self.index(cell) as usize], b'G' | b'H')
    }

    #[inline]
    pub fn index(&self, [row, column]: [u32; 2]) -> u32 {
        row * self.size[1] + column
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FrozenLake {
    pub lake: Arc<Lake>,
    slip: Option<[f64; 3]>,
    /// For reaching the goal, a hole, and any other tile.
    rewards: [f64; 3],
    pub cell: [u32; 2],
    pub last_action: Option<u8>,
    /// Whether a write to `s` has put the walker on a tile that ends the episode. It stays there, for no reward.
    #[serde(skip)]
    is_stuck: bool,
    #[serde(skip)]
    has_random_lake: bool,
}

impl FrozenLake {
    /// Envs with the same `desc` share one lake, so a large one is read and kept once.
    pub fn constructor(
        arguments: &Arguments,
        map_name: &'static str,
    ) -> impl Fn(&mut Args) -> Result<Self> + Clone + use<> {
        let is_shared = arguments.each.iter().all(|own| own.get("desc").is_none());
        let shared = Arc::new(OnceLock::new());
        move |args| {
            let described = args.read("desc", |desc| {
                let read = || Lake::described(desc).map(Arc::new);
                if is_shared { shared.get_or_init(read).clone() } else { read() }
            })?;
            let name = args.value("map_name");
            let has_random_lake = described.is_none() && name == Some(&Value::None);
            let lake =
                described.map_or_else(|| Lake::named(name.unwrap_or(&map_name.into())).map(Arc::new), Ok)?;
            Self::new(args, lake, has_random_lake)
        }
    }

    fn new(args: &mut Args, lake: Arc<Lake>, has_random_lake: bool) -> Result<Self> {
        let success = args.double("success_rate", 1.0 / 3.0)?;
        let failure = (1.0 - success) / 2.0;
        let slip = args.bool("is_slippery", true)?.then_some([failure, success, failure]);
        let rewards = args.read_not_none("reward_schedule", |given| {
            let rewards = given.to_array(envyard_core::DType::Float64)?;
            let three = rewards.as_slice()?.try_into();
            three.map_err(|_| {
                error!(InvalidArgument, "expected three rewards, for goal, hole and ice, got {given}")
            })
        })?;
        Ok(Self {
            lake,
            slip,
            rewards: rewards.unwrap_or([1.0, 0.0, 0.0]),
            cell: [0, 0],
            last_action: None,
            is_stuck: false,
            has_random_lake,
        })
    }
}

impl Env for FrozenLake {
    fn spaces(&self) -> (Space, Space) {
        (Space::discrete(self.lake.tiles.len() as i64), Space::discrete(4))
    }

    #[inline]
    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let Lake { starts, size: [_, width], .. } = &*self.lake;
        let start =
            starts[categorical(context.rng, std::iter::repeat_n(1.0 / starts.len() as f64, starts.len()))];
        (self.cell, self.last_action, self.is_stuck) = ([start / width, start % width], None, false);
        context.info("prob", 1i64);
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        let action = *self.last_action.insert(action.discrete()? as u8);
        if self.is_stuck {
            categorical(context.rng, [1.0]);
            context.info("prob", 1.0);
            return Ok(Transition::new(0.0, true));
        }
        let (direction, probability) = walk(context.rng, action.into(), self.slip);
        context.info("prob", probability);
        self.cell = neighbour(self.cell, MOVES[direction], self.lake.size);
        let tile = self.lake.tiles[self.lake.index(self.cell) as usize];
        let kind = 2 - 2 * usize::from(tile == b'G') - usize::from(tile == b'H');
        Ok(Transition::new(self.rewards[kind], kind != 2))
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        let [rows, width] = self.lake.size;
        state_index(name, access, self.lake.index(self.cell), rows * width, |index| {
            self.cell = [index / width, index % width];
            self.is_stuck = self.lake.is_end(self.cell);
        })
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.lake.index(self.cell).into())
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        // A random map differs from pool to pool, so the saved one replaces ours.
        let is_our_lake = saved.lake == self.lake;
        let checks = [
            ("map", is_our_lake || (self.has_random_lake && saved.lake.could_be_random())),
            ("cell", is_on_grid(saved.cell, self.lake.size)),
            ("action", saved.last_action.is_none_or(|action| action < 4)),
            ("success_rate", self.slip.zip(saved.slip).is_none_or(|(ours, saved)| are_same(&ours, &saved))),
            ("reward_schedule", are_same(&self.rewards, &saved.rewards)),
        ];
        let lake = if is_our_lake { self.lake.clone() } else { saved.lake.clone() };
        restore(self, checks, Self { lake, has_random_lake: self.has_random_lake, ..saved })?;
        self.is_stuck = self.lake.is_end(self.cell);
        Ok(())
    }
}
