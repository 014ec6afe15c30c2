//! Reads the kinds of arguments that levels take.

use envyard_core::{Args, DType, Result, Value, bail, error};

use crate::cell::{Cell, Color};
use crate::geometry::{Direction, Pos, at};
use crate::grid::MAX_SIDE;

pub trait LevelArgs {
    /// An integer of at least `least`. One that no grid could hold is as good as any larger one.
    fn count(&mut self, name: &'static str, default: i32, least: i32) -> Result<i32>;
    /// A length in cells, of at least `least`.
    fn side(&mut self, name: &'static str, default: i32, least: i32) -> Result<i32>;
    fn odd_side(&mut self, name: &'static str, default: i32, least: i32) -> Result<i32>;
    /// `None` is given as such, and not as the default.
    fn position(&mut self, name: &'static str, default: Option<Pos>) -> Result<Option<Pos>>;
    fn color(&mut self, name: &'static str) -> Result<Option<Color>>;
    /// The argument `obstacle_type`.
    fn obstacle(&mut self) -> Result<Cell>;
}

impl LevelArgs for Args<'_> {
    fn count(&mut self, name: &'static str, default: i32, least: i32) -> Result<i32> {
        match self.int(name, default.into())? {
            count if count < least.into() => {
                bail!(InvalidArgument, "`{name}` must be at least {least}, not {count}")
            }
            count => Ok(count.min(1 << 24) as i32),
        }
    }

    fn side(&mut self, name: &'static str, default: i32, least: i32) -> Result<i32> {
        match self.count(name, default, least)? {
            side @ ..=MAX_SIDE => Ok(side),
            _ => bail!(Unsupported, "`{name}` is over the native limit of {MAX_SIDE}"),
        }
    }

    fn odd_side(&mut self, name: &'static str, default: i32, least: i32) -> Result<i32> {
        match self.side(name, default, least)? {
            side if side % 2 == 0 => bail!(InvalidArgument, "`{name}` must be odd, not {side}"),
            side => Ok(side),
        }
    }

    fn position(&mut self, name: &'static str, default: Option<Pos>) -> Result<Option<Pos>> {
        if self.value(name).is_none() { Ok(default) } else { self.read(name, position) }
    }

    fn color(&mut self, name: &'static str) -> Result<Option<Color>> {
        self.read(name, |value| named(value.as_str()?, &Color::ALL.map(|color| (color.name(), color))))
    }

    fn obstacle(&mut self) -> Result<Cell> {
        let choices = [("lava", Cell::LAVA), ("wall", Cell::WALL)];
        Ok(self
            .read("obstacle_type", |value| named(&value.as_str()?.to_lowercase(), &choices))?
            .unwrap_or(Cell::LAVA))
    }
}

/// The choice with this name.
pub fn named<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(known, _)| *known == name).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| name).collect();
        error!(InvalidArgument, "expected one of {names:?}, got {name:?}")
    })
}

pub fn position(value: &Value) -> Result<Pos> {
    match *value.to_array(DType::Int64)?.as_slice::<i64>()? {
        [x, y] if [x, y].iter().all(|part| (0..MAX_SIDE.into()).contains(part)) => Ok(at(x as i32, y as i32)),
        _ => bail!(InvalidArgument, "expected the x and y of a place in the grid, got {value}"),
    }
}

pub fn direction(value: &Value) -> Result<Direction> {
    let direction = usize::try_from(value.as_int()?).ok().and_then(|code| Direction::ALL.get(code));
    direction.copied().ok_or_else(|| error!(InvalidArgument, "expected a direction from 0 to 3, got {value}"))
}

pub fn step_limit(value: &Value) -> Result<u64> {
    match value.as_int()? {
        limit @ 1.. => Ok(limit as u64),
        _ => bail!(InvalidArgument, "expected a positive number of steps, got {value}"),
    }
}
