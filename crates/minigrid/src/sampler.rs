//! The random draws of level generation, in the reference's order, with a bound on every loop.

use envyard_core::Generator;
use smallvec::SmallVec;

use crate::cell::{Cell, Color};
use crate::geometry::{Area, Direction, Pos, area, at};
use crate::world::World;

/// The tries that one reset may spend in all its loops. The registered ids need thousands at most.
const MAX_TRIES: i64 = 5_000_000;

/// Why a level was not completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// This attempt has failed. BabyAI starts another on the same random stream.
    Rejected(&'static str),
    /// The arguments allow no level.
    Impossible(&'static str),
}

pub type Attempt<T = ()> = Result<T, Stop>;

pub struct Sampler<'a> {
    pub generator: &'a mut Generator,
    tries_left: i64,
    /// The first mistake of an operation that returns no `Attempt`. The next one that does reports it.
    mistake: Option<&'static str>,
}

impl<'a> Sampler<'a> {
    #[inline]
    pub fn new(generator: &'a mut Generator) -> Self {
        Self { generator, tries_left: MAX_TRIES, mistake: None }
    }

    #[cold]
    pub fn note_mistake(&mut self, mistake: &'static str) {
        self.mistake.get_or_insert(mistake);
    }

    /// Counts the tries of a loop. `problem` is what it would mean that they run out here.
    #[inline]
    pub fn spend(&mut self, tries: i64, problem: &'static str) -> Attempt {
        self.tries_left -= tries;
        match self.mistake {
            None if self.tries_left >= 0 => Ok(()),
            mistake => Err(Stop::Impossible(mistake.unwrap_or(problem))),
        }
    }

    /// As `spend`, before a new attempt at the whole level. It gives up sooner, so that its `problem` is reported.
    pub fn spend_on_attempt(&mut self, tries: i64, problem: &'static str) -> Attempt {
        self.spend(if self.tries_left < MAX_TRIES / 4 { MAX_TRIES } else { tries }, problem)
    }

    /// Draws until `draw` gives something.
    #[inline]
    pub fn until<T>(
        &mut self,
        problem: &'static str,
        mut draw: impl FnMut(&mut Self) -> Option<T>,
    ) -> Attempt<T> {
        loop {
            self.spend(1, problem)?;
            if let Some(drawn) = draw(self) {
                return Ok(drawn);
            }
        }
    }

    /// An integer in `low..high`.
    #[inline(always)]
    pub fn between(&mut self, low: i32, high: i32) -> i32 {
        if low >= high {
            self.note_mistake("there is nothing to choose from, as when the grid is too small");
            return low;
        }
        low + self.generator.up_to((high.abs_diff(low) - 1).into()) as i32
    }

    #[inline]
    pub fn index(&mut self, len: usize) -> usize {
        self.between(0, len as i32) as usize
    }

    #[inline]
    pub fn boolean(&mut self) -> bool {
        self.index(2) == 0
    }

    #[inline]
    pub fn one_of<T: Copy, const N: usize>(&mut self, items: [T; N]) -> T {
        items[self.index(N)]
    }

    /// One of a list that the arguments may have left empty.
    #[inline]
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> Attempt<T> {
        items.get(self.index(items.len())).copied().ok_or(Stop::Impossible("there is nothing to choose from"))
    }

    /// `count` different items.
    pub fn pick_many<T: Copy>(&mut self, items: &[T], count: usize) -> Attempt<SmallVec<[T; 6]>> {
        if count > items.len() {
            return Err(Stop::Impossible("there are too few objects or colours to choose from"));
        }
        let mut left = SmallVec::<[T; 18]>::from_slice(items);
        Ok((0..count).map(|_| left.remove(self.index(left.len()))).collect())
    }

    pub fn pick_several<T: Copy, const N: usize>(&mut self, items: &[T]) -> Attempt<[T; N]> {
        self.pick_many(items, N).map(|picked| std::array::from_fn(|index| picked[index]))
    }

    #[inline]
    pub fn color(&mut self) -> Color {
        self.one_of(Color::ALL)
    }

    #[inline]
    pub fn direction(&mut self) -> Direction {
        self.one_of(Direction::ALL)
    }

    /// A position in an area. A side of length one takes no draw.
    #[inline(always)]
    pub fn position(&mut self, Area { x, y, width, height }: Area) -> Pos {
        at(self.between(x, x + width), self.between(y, y + height))
    }

    /// An empty cell of an area that is not the agent's and `suits`. As in the reference, a limit allows one try more.
    #[inline]
    pub fn free_cell(
        &mut self,
        world: &World,
        within: Area,
        limit: Option<u32>,
        suits: impl Fn(Pos) -> bool,
    ) -> Attempt<Pos> {
        const PROBLEM: &str = "there is no free cell for an object or the agent";
        let (grid, x, y) = (world.grid.area(), within.x.max(0), within.y.max(0));
        let within = area(x, y, within.width.min(grid.width - x), within.height.min(grid.height - y));
        for _ in 0..limit.map_or(u32::MAX, |limit| limit + 1) {
            let pos = self.position(within);
            self.spend(1, PROBLEM)?;
            if (world.grid.get_near(pos) == Cell::EMPTY) & (pos != world.agent) & suits(pos) {
                return Ok(pos);
            }
        }
        Err(Stop::Rejected(PROBLEM))
    }
}
