//! Filters that have no state and treat each leaf on its own.

use super::{BatchFilter, no_state_by_row};
use crate::array::{typed, typed_mut};
use crate::{Args, Command, Element, Layout, Leaf, Result, Rows, RowsMut, Space, Value, bail};

/// Turns some rows of one column into as many of another.
pub(super) type Kernel = Box<dyn FnMut(&[u8], &mut [u8]) -> Result<()> + Send>;

pub(super) fn kernel<T: Element>(mut map: impl FnMut(&[T], &mut [T]) + Send + 'static) -> Kernel {
    Box::new(move |from, to| {
        map(typed(Some(T::DTYPE), from)?, typed_mut(Some(T::DTYPE), to)?);
        Ok(())
    })
}

/// A kernel that maps each element with the two constants of its place in the row.
pub(super) fn elementwise<T: Element>(
    a: &[T],
    b: &[T],
    map: impl Fn(T, T, T) -> T + Send + 'static,
) -> Kernel {
    // Short rows are repeated, so that the loop is long enough for SIMD.
    let [a, b] = [a, b].map(|row| row.repeat(256usize.div_ceil(row.len().max(1))));
    kernel::<T>(move |from, to| {
        for (from, to) in from.chunks(a.len().max(1)).zip(to.chunks_mut(a.len().max(1))) {
            to.iter_mut().zip(from).zip(a.iter().zip(&b)).for_each(|((to, &x), (&a, &b))| *to = map(x, a, b));
        }
    })
}

/// The leaves that a filter can work on: a description for errors, and the test.
pub(super) type Suits = (&'static str, fn(&Leaf) -> bool);

pub(super) const BOXES: Suits = ("a Box", |leaf| matches!(leaf.space, Space::Box { .. }));

/// Marks the leaves that the argument `keys` names or, without it, all that suit.
pub(super) fn choose(layout: &Layout, args: &mut Args, (wanted, suits): Suits) -> Result<Vec<bool>> {
    let leaves = layout.leaves();
    let mut chosen: Vec<bool> = leaves.iter().map(suits).collect();
    if let Some(keys) = args.read("keys", Value::as_items)? {
        chosen.fill(false);
        for key in keys {
            let at = layout.find(&key.as_name())?;
            if !suits(&leaves[at]) {
                bail!(InvalidArgument, "it needs {wanted}, and {key} is {}", leaves[at].space);
            }
            chosen[at] = true;
        }
    }
    if !chosen.contains(&true) {
        bail!(InvalidArgument, "it needs {wanted}, and the space is {}", layout.space());
    }
    Ok(chosen)
}

pub(super) enum Side {
    Observation,
    Action,
}

pub(super) struct Leafwise {
    side: Side,
    space: Space,
    /// By leaf. One without a kernel is copied.
    kernels: Vec<Option<Kernel>>,
}

impl Leafwise {
    /// `change` gives the space that the caller sees in place of a chosen leaf, and the kernel.
    pub fn new(
        side: Side,
        layout: &Layout,
        chosen: &[bool],
        change: impl Fn(&Leaf) -> Result<(Space, Kernel)>,
    ) -> Result<Self> {
        let (mut spaces, mut kernels) = (Vec::new(), Vec::new());
        for (leaf, &chosen) in layout.leaves().iter().zip(chosen) {
            let (space, kernel) =
                chosen.then(|| change(leaf)).transpose().map_err(|it| leaf.blame(it))?.unzip();
            spaces.push(space.unwrap_or_else(|| leaf.space.clone()));
            kernels.push(kernel);
        }
        Ok(Self { side, space: layout.with_leaves(spaces), kernels })
    }

    fn map(&mut self, from: Rows, to: &mut RowsMut) -> Result<()> {
        for (leaf, kernel) in self.kernels.iter_mut().enumerate() {
            match kernel {
                Some(kernel) => kernel(from.bytes(leaf), to.bytes_mut(leaf))?,
                None => to.copy_leaf(leaf, from),
            }
        }
        Ok(())
    }
}

impl BatchFilter for Leafwise {
    no_state_by_row!();

    fn observation_space(&self) -> Option<Space> {
        matches!(self.side, Side::Observation).then(|| self.space.clone())
    }

    fn action_space(&self) -> Option<Space> {
        matches!(self.side, Side::Action).then(|| self.space.clone())
    }

    fn act(&mut self, _: &[Command], given: Rows, out: &mut RowsMut) -> Result<()> {
        self.map(given, out)
    }

    fn observe(&mut self, _: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        self.map(seen, out)
    }
}
