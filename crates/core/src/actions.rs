//! Takes a caller's actions in: converts them to the space's dtype and refuses what is invalid.

use crate::dtype::convert;
use crate::into_value::for_each_tuple;
use crate::{
    Array, ArrayRef, Columns, DType, Dict, Element, ErrorKind, Layout, Leaf, Number, Result, RowsMut, Space,
    Spec, Value, bail, bf16, error,
};

/// Anything that holds one action for each env: an [`Array`], [`Columns`], or a slice, an array or a `Vec` of
/// numbers, of arrays or `Vec`s of numbers, of tuples, of texts, of [`Dict`]s or of [`Value`]s.
///
/// Numbers are converted to the space's dtype. A float takes the nearest value, and any other change is refused.
pub trait Actions {
    /// Hands every leaf to the sink.
    fn write(&self, sink: &mut ActionSink) -> Result<()>;
}

/// Whether an agent acts in this step, by row and agent.
type IsLive<'a> = &'a dyn Fn(usize, usize) -> bool;

/// Cuts rows into parts, and does some work on each part on a thread of its own. The work gets the index of the
/// part's first row. Returns whether it has succeeded on all.
#[doc(hidden)]
pub type SideBySide<'a> = &'a mut dyn FnMut(RowsMut, &(dyn Fn(usize, RowsMut) -> bool + Sync)) -> bool;

/// A smaller column is copied sooner than it is handed to other threads.
const BYTES_WORTH_SHARING: usize = 1 << 16;

/// Where actions go before any env moves.
pub struct ActionSink<'a> {
    layout: &'a Layout,
    rows: RowsMut<'a>,
    ignored: &'a dyn Fn(usize) -> bool,
    agents: Option<(&'a Spec, IsLive<'a>)>,
    side_by_side: Option<SideBySide<'a>>,
}

impl<'a> ActionSink<'a> {
    /// A sink that fills `rows`. The action of a row that is `ignored` is not checked.
    #[inline]
    pub fn new(layout: &'a Layout, rows: RowsMut<'a>, ignored: &'a dyn Fn(usize) -> bool) -> Self {
        Self { layout, rows, ignored, agents: None, side_by_side: None }
    }

    /// Has large columns converted and checked in parts, side by side.
    #[inline]
    #[doc(hidden)]
    pub fn sharing_work(self, side_by_side: Option<SideBySide<'a>>) -> Self {
        Self { side_by_side, ..self }
    }

    /// Whether a column could be taken in parts. The parts ignore no action, so a refusal proves nothing.
    #[inline(never)]
    fn take_in_parts(&mut self, index: usize, given: ArrayRef) -> bool {
        let (layout, envs) = (self.layout, self.num_envs());
        let row_bytes = given.bytes.len() / envs;
        let take = |first: usize, rows: RowsMut| {
            let bytes = &given.bytes[first * row_bytes..][..rows.view().len() * row_bytes];
            ActionSink::new(layout, rows, &|_| false).elements(index, ArrayRef { bytes, ..given }).is_ok()
        };
        self.side_by_side.as_mut().is_some_and(|run| run(self.rows.slice(0..envs), &take))
    }

    /// With many agents, checks only the actions of those for which `is_live(row, agent)`.
    #[inline]
    pub fn for_agents(self, spec: &'a Spec, is_live: IsLive<'a>) -> Self {
        let is_shared = spec.roster.as_ref().is_some_and(|roster| roster.actions.is_shared());
        Self { agents: (!is_shared).then_some((spec, is_live)), ..self }
    }

    /// The row of the element at `at` in a column, and with many agents, its agent.
    fn owner(&self, index: usize, at: usize) -> (usize, Option<usize>) {
        let width = self.layout.leaves()[index].shape.iter().product::<usize>();
        let roster = self.agents.and_then(|(spec, _)| spec.roster.as_ref());
        (at / width, roster.map(|roster| roster.actions.agent_at(index, at % width)))
    }

    fn ignores(&self, index: usize, at: usize) -> bool {
        let (row, agent) = self.owner(index, at);
        self.is_ignored(row)
            || agent.zip(self.agents).is_some_and(|(agent, (_, is_live))| !is_live(row, agent))
    }

    #[cold]
    fn invalid(&self, index: usize, at: usize, action: impl std::fmt::Display) -> crate::Error {
        let (row, agent) = self.owner(index, at);
        let refuse =
            |leaf: &Leaf| leaf.blame(error!(InvalidAction, "the action {action} is not in {}", leaf.space));
        let error = match (agent, self.agents) {
            (Some(agent), Some((Spec { roster: Some(roster), agents, .. }, _))) => {
                let (layout, first_leaf, _) = roster.actions.locate(agent);
                refuse(&layout.leaves()[index - first_leaf]).context(format_args!("agent {}", agents[agent]))
            }
            _ => refuse(&self.layout.leaves()[index]),
        };
        error.at_env(row)
    }

    /// The action space and its leaves.
    #[inline]
    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// The number of actions that are expected.
    #[inline]
    pub fn num_envs(&self) -> usize {
        self.rows.view().len()
    }

    /// Whether this row's action will reach no env.
    pub fn is_ignored(&self, row: usize) -> bool {
        (self.ignored)(row)
    }

    /// Takes a whole column of numbers, of any dtype.
    #[inline]
    pub fn elements(&mut self, index: usize, given: ArrayRef) -> Result<()> {
        let (leaf, envs) = (&self.layout.leaves()[index], self.num_envs());
        let Some(dtype) = leaf.dtype else {
            bail!(InvalidAction, "expected values of {}, got numbers", leaf.space)
        };
        let width: usize = leaf.shape.iter().product();
        if given.bytes.len() != envs * width * given.dtype.size() {
            let (wanted, got) = (envs * width, given.len());
            let error = error!(InvalidAction, "expected {wanted} numbers for {envs} envs, got {got}");
            return Err(leaf.blame(error));
        }
        if given.bytes.len() >= BYTES_WORTH_SHARING && self.take_in_parts(index, given) {
            return Ok(());
        }
        let mut misfits = Vec::new();
        convert(given.dtype, given.bytes, dtype, self.rows.bytes_mut(index), &mut |at| misfits.push(at));
        let stored = ArrayRef { dtype, bytes: self.rows.view().bytes(index) };
        if given.dtype != dtype && stored.has_infinity() {
            misfits.extend(given.overflows(stored));
        }
        match misfits.into_iter().find(|&at| !self.ignores(index, at)).or_else(|| self.first_invalid(index)) {
            Some(at) => Err(self.invalid(index, at, given.number(at))),
            None => Ok(()),
        }
    }

    /// Takes the only column, flat or with the env index first. Axes of extent 1 do not count.
    #[inline]
    pub fn array(&mut self, shape: &[usize], given: ArrayRef) -> Result<()> {
        let [leaf] = self.layout.leaves() else {
            bail!(InvalidAction, "expected values of {}, got plain numbers", self.layout.space())
        };
        let (envs, counts) = ([self.num_envs()], |extent: &&usize| **extent != 1);
        if shape.len() > 1 && !shape.iter().filter(counts).eq(envs.iter().chain(&leaf.shape).filter(counts)) {
            let wanted = [&envs, &leaf.shape[..]].concat();
            bail!(InvalidAction, "expected actions of shape {wanted:?}, got shape {shape:?}");
        }
        self.elements(0, given)
    }

    /// Takes a whole column of values that have no fixed size.
    pub fn values(&mut self, index: usize, given: Vec<Value>) -> Result<()> {
        self.expect_count(given.len())?;
        self.rows.values_mut(index).iter_mut().zip(given).for_each(|(slot, value)| *slot = value);
        self.check(index)
    }

    /// Fails unless there is one action for each env.
    pub fn expect_count(&self, count: usize) -> Result<()> {
        if count != self.num_envs() {
            bail!(InvalidAction, "expected {} actions, one for each env, got {count}", self.num_envs());
        }
        Ok(())
    }

    /// Refuses what is invalid among the rows as they stand.
    pub(crate) fn check_all(&self) -> Result<()> {
        (0..self.layout.leaves().len()).try_for_each(|index| self.check(index))
    }

    fn check(&self, index: usize) -> Result<()> {
        let (leaf, rows) = (&self.layout.leaves()[index], self.rows.view());
        if let (Some(at), Some(dtype)) = (self.first_invalid(index), leaf.dtype) {
            let number = ArrayRef { dtype, bytes: rows.bytes(index) }.number(at);
            return Err(self.invalid(index, at, number));
        }
        let refused =
            |(row, value): &(usize, &Value)| !self.ignores(index, *row) && !acceptable(&leaf.space, value);
        match rows.values(index).iter().enumerate().find(refused) {
            Some((row, value)) => Err(self.invalid(index, row, value)),
            None => Ok(()),
        }
    }

    /// The flat index of the first element that no env may be given. A Box's bounds are left to the envs, which clip.
    #[inline]
    fn first_invalid(&self, index: usize) -> Option<usize> {
        let (leaf, rows) = (&self.layout.leaves()[index], self.rows.view());
        let dtype = leaf.dtype?;
        // The usual cases first, as loops without branches.
        let all_valid = match (&leaf.space, dtype) {
            (&Space::Discrete { n, start, .. }, DType::Int64) => {
                let signs = |x: i64| x.wrapping_sub(start) | (start + (n - 1)).wrapping_sub(x);
                rows.get::<i64>(index).is_ok_and(|all| all.iter().fold(0, |seen, &x| seen | signs(x)) >= 0)
            }
            (Space::MultiDiscrete { nvec, start }, DType::Int64) if !nvec.is_empty() => {
                let (nvec, start) = (nvec.as_slice::<i64>().ok()?, start.as_slice::<i64>().ok()?);
                let inside =
                    |((x, n), start): ((&i64, &i64), &i64)| (x.wrapping_sub(*start) as u64) < *n as u64;
                let valid = |row: &[i64]| row.iter().zip(nvec).zip(start).all(inside);
                rows.get::<i64>(index).is_ok_and(|all| all.chunks(nvec.len()).all(valid))
            }
            (Space::Box { .. }, DType::Float32) => rows
                .get::<f32>(index)
                .is_ok_and(|all| all.iter().fold(true, |valid, x| valid & x.is_finite())),
            (Space::Box { .. }, _) => !dtype.is_float(),
            _ => false,
        };
        if all_valid {
            return None;
        }
        let width = leaf.row_bytes / dtype.size();
        let valid = |at: usize, number: Number| match leaf.space {
            Space::Box { .. } if self.layout.refuses_infinity => number.to_f64().is_finite(),
            Space::Box { .. } => !number.to_f64().is_nan(),
            _ => leaf.space.admits(at % width, number),
        };
        let numbers = ArrayRef { dtype, bytes: rows.bytes(index) }.numbers();
        numbers.enumerate().position(|(at, number)| !valid(at, number) && !self.ignores(index, at))
    }
}

/// Whether a value of no fixed size may be passed on. As for any Box, bounds are the env's business.
fn acceptable(space: &Space, value: &Value) -> bool {
    fn unbounded(space: &Space) -> Space {
        let boxed = |space: &Space| Box::new(unbounded(space));
        match space {
            Space::Box { low, .. } => Space::uniform(low.shape(), f64::NEG_INFINITY, f64::INFINITY),
            Space::Tuple(parts) => Space::Tuple(parts.iter().map(unbounded).collect()),
            Space::OneOf(parts) => Space::OneOf(parts.iter().map(unbounded).collect()),
            Space::Dict(entries) => {
                Space::dict(entries.iter().map(|(key, part)| (key.clone(), unbounded(part))))
            }
            Space::Sequence { feature, stack } => Space::Sequence { feature: boxed(feature), stack: *stack },
            Space::Graph { node, edge } => {
                Space::Graph { node: boxed(node), edge: edge.as_deref().map(boxed) }
            }
            _ => space.clone(),
        }
    }
    space.contains(value) || unbounded(space).contains(value)
}

impl<T: Element> Actions for [T] {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.array(&[self.len()], ArrayRef::new(self))
    }
}

impl<T: Element, const N: usize> Actions for [[T; N]] {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.array(&[self.len(), N], ArrayRef::new(self.as_flattened()))
    }
}

impl<T: Element, const N: usize, const M: usize> Actions for [[[T; N]; M]] {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.array(&[self.len(), M, N], ArrayRef::new(self.as_flattened().as_flattened()))
    }
}

impl Actions for [bf16] {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        self.iter().map(|number| number.to_f32()).collect::<Vec<_>>().write(sink)
    }
}

/// For actions that go in as one [`Value`] for each env.
macro_rules! actions_by_value {
    ($(<$($Part:ident),*> $type:ty;)+) => {$(
        impl<$($Part: Into<Value> + Clone),*> Actions for [$type] {
            fn write(&self, sink: &mut ActionSink) -> Result<()> {
                self.iter().cloned().map(Value::from).collect::<Vec<_>>().write(sink)
            }
        }
    )+};
}

macro_rules! tuples_by_value {
    ($($Part:ident $at:tt),+) => {
        actions_by_value!(<$($Part),+> ($($Part,)+););
    };
}

actions_by_value!(<T> Vec<T>; <> &str; <> String; <> Array; <> Dict;);
for_each_tuple!(tuples_by_value);

impl Actions for Array {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.array(self.shape(), self.view())
    }
}

impl Actions for [Value] {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.expect_count(self.len())?;
        for (row, action) in self.iter().enumerate() {
            if !sink.is_ignored(row) {
                let stored = sink.rows.set(sink.layout, row, action);
                stored.map_err(|error| error.with_kind(ErrorKind::InvalidAction).at_env(row))?;
            }
        }
        sink.check_all()
    }
}

impl Actions for Columns {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.expect_count(self.len())?;
        let (ours, theirs) = (self.layout().leaves(), sink.layout.leaves());
        let alike = |(a, b): (&Leaf, &Leaf)| a.path == b.path && a.dtype.is_some() == b.dtype.is_some();
        if ours.len() != theirs.len() || !ours.iter().zip(theirs).all(alike) {
            bail!(
                InvalidAction,
                "expected actions of {}, got {}",
                sink.layout.space(),
                self.layout().space()
            );
        }
        ours.iter().enumerate().try_for_each(|(index, leaf)| match leaf.dtype {
            Some(dtype) => sink.elements(index, ArrayRef { dtype, bytes: self.rows().bytes(index) }),
            None => sink.values(index, self.rows().values(index).to_vec()),
        })
    }
}

impl<T> Actions for Vec<T>
where
    [T]: Actions,
{
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        self.as_slice().write(sink)
    }
}

impl<T, const N: usize> Actions for [T; N]
where
    [T]: Actions,
{
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        self.as_slice().write(sink)
    }
}
