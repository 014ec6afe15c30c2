//! Scales observations and rewards by their running moments over all envs.

use fearless_simd::{Level, dispatch};

use super::leafwise::{Suits, choose};
use super::moments::{self, Moments, Real, unrolled};
use super::{BatchFilter, Below, Learner, Moves, no_state_by_row};
use crate::array::typed;
use crate::dtype::convert;
use crate::snapshot::{Reader, Writer};
use crate::{Args, ArrayRef, Autoreset, Command, DType, Dict, Result, Rows, RowsMut, Space, Value, bail};

/// What both filters learn, and how.
struct Running {
    moments: Moments,
    shape: Vec<usize>,
    epsilon: f64,
    frozen: bool,
}

impl Running {
    fn new(shape: Vec<usize>, args: &mut Args) -> Result<Self> {
        let (epsilon, frozen) = (args.float("epsilon", 1e-8)?, args.bool("frozen", false)?);
        if !(epsilon > 0.0 && epsilon.is_finite()) {
            bail!(InvalidArgument, "`epsilon` must be a positive number, not {epsilon}");
        }
        let mut running = Self { moments: Moments::new(shape.iter().product()), shape, epsilon, frozen };
        args.read("statistics", |given: &Value| running.set_statistics(given.as_dict()?))?;
        Ok(running)
    }
}

impl Learner for Running {
    fn statistics(&self) -> Dict {
        self.moments.to_dict(&self.shape)
    }

    fn set_statistics(&mut self, statistics: &Dict) -> Result<()> {
        Moments::from_dict(statistics, self.moments.mean.len()).map(|moments| self.moments = moments)
    }

    fn frozen(&mut self) -> &mut bool {
        &mut self.frozen
    }
}

/// One infinity or NaN would spoil the moments for good.
#[inline(always)]
fn expect_finite<T: Real>(var: &[T], what: &str) -> Result<()> {
    if !var.iter().fold(true, |all, var| all & var.is_finite()) {
        bail!(FailedConversion, "{what} is infinite, NaN or too large to square; clip it first");
    }
    Ok(())
}

/// Works on one leaf in the precision `T`, which is `f32` for float32 and else `f64`, as NumPy promotes.
struct Scaler<T> {
    leaf: usize,
    dtype: DType,
    /// The leaf's place among the moments.
    first: usize,
    /// Room for a mean and a spread of each element, and for converted rows.
    centre: Vec<T>,
    spread: Vec<T>,
    rows: Vec<T>,
}

impl<T: Real + bytemuck::Pod> Scaler<T> {
    fn new(leaf: usize, dtype: DType, first: usize, width: usize) -> Self {
        let zeros = vec![T::zero(); width];
        Self { leaf, dtype, first, centre: zeros.clone(), spread: zeros, rows: Vec::new() }
    }

    /// The rows that `moved`, or all, as `T`.
    fn read<'a>(from: ArrayRef<'a>, moved: Option<&[Command]>, room: &'a mut Vec<T>) -> Result<&'a [T]> {
        if moved.is_none() && from.dtype == T::DTYPE {
            return typed(Some(T::DTYPE), from.bytes);
        }
        let commands = moved.unwrap_or(&[Command::Step]);
        let (row_bytes, mut filled) = (from.bytes.len() / commands.len(), 0);
        room.resize(from.len(), T::zero());
        let mut rooms = room.chunks_exact_mut(row_bytes / from.dtype.size());
        for (row, _) in from.bytes.chunks_exact(row_bytes).zip(commands).filter(|it| *it.1 != Command::Hold) {
            let room = rooms.next().unwrap_or_default();
            filled += room.len();
            convert(from.dtype, row, T::DTYPE, bytemuck::cast_slice_mut(room), &mut |_| ());
        }
        Ok(&room[..filled])
    }

    #[inline(always)]
    fn measure(&mut self, seen: Rows, moved: Option<&[Command]>) -> Result<()> {
        let batch =
            Self::read(ArrayRef { dtype: self.dtype, bytes: seen.bytes(self.leaf) }, moved, &mut self.rows)?;
        moments::of_batch(batch, &mut self.centre, &mut self.spread);
        expect_finite(&self.spread, "an observation")
    }

    #[inline(always)]
    fn merge(&self, moments: &mut Moments, rows: usize) {
        moments.merge::<T, f32, T>(self.first, &self.centre, &self.spread, rows);
    }

    #[inline(always)]
    fn scale(&mut self, running: &Running, seen: Rows, out: &mut RowsMut) -> Result<()> {
        let Moments { mean, var, .. } = &running.moments;
        self.centre.iter_mut().zip(&mean[self.first..]).for_each(|(centre, &mean)| *centre = T::of(mean));
        for (spread, &var) in self.spread.iter_mut().zip(&var[self.first..]) {
            *spread = (T::of(var) + T::of(running.epsilon)).sqrt();
        }
        let batch =
            Self::read(ArrayRef { dtype: self.dtype, bytes: seen.bytes(self.leaf) }, None, &mut self.rows)?;
        let (width, out) = (self.centre.len(), out.get_mut::<f32>(self.leaf)?);
        unrolled!(width => for (row, out) in batch.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
            let moments = self.centre[..width].iter().zip(&self.spread[..width]);
            for ((out, &x), (&centre, &spread)) in out.iter_mut().zip(row).zip(moments) {
                *out = ((x - centre) / spread).wide() as f32;
            }
        });
        Ok(())
    }
}

pub(super) struct NormalizeObservation {
    running: Running,
    space: Space,
    narrow: Vec<Scaler<f32>>,
    wide: Vec<Scaler<f64>>,
    untouched: Vec<usize>,
    simd: Level,
}

impl NormalizeObservation {
    pub fn new(below: &Below, args: &mut Args) -> Result<Self> {
        const BOXES: Suits = ("a Box (the filter `flatten` makes one)", |leaf| {
            matches!(leaf.space, Space::Box { .. }) && leaf.row_bytes > 0
        });
        let (chosen, leaves) = (choose(below.observation, args, BOXES)?, below.observation.leaves());
        let (mut narrow, mut wide, mut untouched, mut spaces) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut first, mut shapes) = (0, Vec::new());
        for (at, leaf) in leaves.iter().enumerate() {
            let Some(dtype) = leaf.dtype.filter(|_| chosen[at]) else {
                untouched.push(at);
                spaces.push(leaf.space.clone());
                continue;
            };
            let width = leaf.shape.iter().product();
            match dtype {
                DType::Float16 | DType::Float32 => narrow.push(Scaler::new(at, dtype, first, width)),
                _ => wide.push(Scaler::new(at, dtype, first, width)),
            }
            first += width;
            shapes.push(&leaf.shape);
            spaces.push(Space::uniform(&leaf.shape, f32::NEG_INFINITY, f32::INFINITY));
        }
        let running = Running::new(if let [only] = shapes[..] { only.clone() } else { vec![first] }, args)?;
        Ok(Self {
            running,
            space: below.observation.with_leaves(spaces),
            narrow,
            wide,
            untouched,
            simd: crate::simd_level(),
        })
    }
}

impl BatchFilter for NormalizeObservation {
    no_state_by_row!();

    fn observation_space(&self) -> Option<Space> {
        Some(self.space.clone())
    }

    fn watches(&self) -> bool {
        true
    }

    fn update(&mut self, moves: &mut Moves) -> Result<()> {
        let rows = moves.commands.iter().filter(|&&command| command != Command::Hold).count();
        if rows == 0 || self.running.frozen {
            return Ok(());
        }
        let (moved, moments) =
            (Some(moves.commands).filter(|all| rows < all.len()), &mut self.running.moments);
        let (simd, seen) = (self.simd, moves.observations);
        self.narrow
            .iter_mut()
            .try_for_each(|scaler| dispatch!(simd, _wide => scaler.measure(seen, moved)))?;
        self.wide.iter_mut().try_for_each(|scaler| dispatch!(simd, _wide => scaler.measure(seen, moved)))?;
        self.narrow.iter().for_each(|scaler| dispatch!(simd, _wide => scaler.merge(moments, rows)));
        self.wide.iter().for_each(|scaler| dispatch!(simd, _wide => scaler.merge(moments, rows)));
        moments.count += rows as f64;
        Ok(())
    }

    fn observe(&mut self, _: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        self.untouched.iter().for_each(|&leaf| out.copy_leaf(leaf, seen));
        let (simd, running) = (self.simd, &self.running);
        self.narrow
            .iter_mut()
            .try_for_each(|scaler| dispatch!(simd, _wide => scaler.scale(running, seen, out)))?;
        self.wide.iter_mut().try_for_each(|scaler| dispatch!(simd, _wide => scaler.scale(running, seen, out)))
    }

    fn learner(&mut self) -> Option<&mut dyn Learner> {
        Some(&mut self.running)
    }
}

/// Divides rewards by the spread of the discounted returns.
pub(super) struct NormalizeReward {
    running: Running,
    gamma: f32,
    /// Under next-step autoreset, Gymnasium carries the return over into the next episode.
    carries_over: bool,
    returns: Vec<f32>,
    stepped: Vec<f32>,
}

impl NormalizeReward {
    pub fn new(below: &Below, args: &mut Args, autoreset: Autoreset) -> Result<Self> {
        let gamma = args.float("gamma", 0.99)?;
        if !(0.0..=1.0).contains(&gamma) {
            bail!(InvalidArgument, "`gamma` must be between 0 and 1, not {gamma}");
        }
        Ok(Self {
            running: Running::new(Vec::new(), args)?,
            gamma: gamma as f32,
            carries_over: autoreset == Autoreset::NextStep,
            returns: vec![0.0; below.rows],
            stepped: vec![0.0; below.rows],
        })
    }
}

impl BatchFilter for NormalizeReward {
    fn update(&mut self, moves: &mut Moves) -> Result<()> {
        moves.record_rewards();
        let rows = moves.commands.iter().zip(moves.rewards.iter().zip(moves.terminated));
        for (sum, (&command, (&reward, &terminated))) in self.returns.iter_mut().zip(rows) {
            let grown = (f64::from(*sum * self.gamma) * f64::from(u8::from(!terminated)) + reward) as f32;
            let forgets =
                (command == Command::Reset) | (command == Command::NextEpisode) & !self.carries_over;
            let kept = if forgets { 0.0 } else { *sum };
            *sum = if command == Command::Step { grown } else { kept };
        }
        let mut count = 0;
        for (&sum, &command) in self.returns.iter().zip(moves.commands) {
            self.stepped[count] = sum;
            count += usize::from(command == Command::Step);
        }
        let Running { moments, epsilon, frozen, .. } = &mut self.running;
        if count > 0 && !*frozen {
            let (mut mean, mut var) = ([0.0], [0.0]);
            moments::of_batch(&self.stepped[..count], &mut mean, &mut var);
            expect_finite(&var, "a return")?;
            moments.merge::<f64, f64, f32>(0, &mean, &var, count);
            moments.count += count as f64;
        }
        let spread = (moments.var[0] + *epsilon).sqrt();
        for (reward, &command) in moves.rewards.iter_mut().zip(moves.commands) {
            *reward /= if command == Command::Hold { 1.0 } else { spread };
        }
        Ok(())
    }

    fn save(&self, row: usize, state: &mut Writer) -> Result<()> {
        state.put(&self.returns[row])
    }

    fn load(&mut self, row: usize, state: &mut Reader) -> Result<()> {
        state.take().map(|sum| self.returns[row] = sum)
    }

    fn learner(&mut self) -> Option<&mut dyn Learner> {
        Some(&mut self.running)
    }
}
