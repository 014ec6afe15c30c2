//! Rules that stand between the caller and the envs, wherever those run.

use std::sync::Arc;

use crate::snapshot::{Reader, Writer};
use crate::{Access, Columns, Command, Dict, Layout, Orders, Outcome, Result, Rows, RowsMut, Spec, Value};

/// A wrapper around a batch of envs. Orders pass it once on the way down, and their outcome on the way up.
/// It never advances the envs itself, and never sees a failure.
#[allow(unused_variables)]
pub trait Layer: Send {
    /// The spaces as they look from above, if the layer changes them.
    fn spec(&self) -> Option<&Spec> {
        None
    }

    /// Hears the orders from above.
    fn down(&mut self, orders: &Orders) -> Result<()> {
        Ok(())
    }

    /// The orders to pass on in the place of those `given`, if they differ.
    fn orders<'a>(&'a self, given: &Orders<'a>) -> Option<Orders<'a>> {
        None
    }

    /// Hears and may change the outcome of what it passed on. `orders` are those from above.
    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, inner: &mut dyn Inner) -> Result<Flow>;

    /// Writes the current observations: of the envs marked in `which`, or of all.
    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut, inner: &mut dyn Inner) -> Result<()> {
        inner.observe(which, out)
    }

    /// Answers for an attribute, which then reaches no env.
    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Option<Result<Value>> {
        None
    }

    /// Appends what the layer knows of one env.
    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        Ok(())
    }

    /// Reads back what `save` wrote, perhaps for another env.
    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        Ok(())
    }

    /// The layer's name and the state that belongs to no one env, if it has any.
    fn learner(&mut self) -> Option<(&str, &mut dyn Learner)> {
        None
    }
}

/// What a layer wants after an outcome has come up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The outcome goes on up.
    Done,
    /// Its [orders](Layer::orders) go down once more. It has cleared the outcome of the envs that are to move.
    Again,
}

/// The envs as they look through the layers below.
pub trait Inner {
    /// The spaces and agents.
    fn spec(&self) -> &Spec;

    /// The number of envs.
    fn num_envs(&self) -> usize;

    /// Writes the current observations: of the envs marked in `which`, or of all.
    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()>;

    /// Reads, sets or calls an attribute of one env.
    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value>;
}

/// Builds a layer for one chunk.
pub type LayerFactory = Arc<dyn Fn(&mut dyn Inner) -> Result<Box<dyn Layer>> + Send + Sync>;

/// What a filter has learnt from all envs together.
pub trait Learner {
    /// All of it.
    fn statistics(&self) -> Dict;

    /// Takes what `statistics` gave, perhaps in a pool of another size.
    fn set_statistics(&mut self, statistics: &Dict) -> Result<()>;

    /// Whether it has stopped learning.
    fn frozen(&mut self) -> &mut bool;
}

/// A copy of a batch's observations, in which each is written at most once after its env has moved.
pub struct ObservationCache {
    columns: Columns,
    /// By env.
    pub is_stale: Vec<bool>,
}

impl ObservationCache {
    /// Zeros, none of them stale.
    pub fn new(layout: &Arc<Layout>, num_envs: usize) -> Self {
        Self { columns: Columns::zeros(layout, num_envs), is_stale: vec![false; num_envs] }
    }

    /// Marks the envs that do not hold as stale.
    #[inline]
    pub fn invalidate(&mut self, commands: &[Command]) {
        self.is_stale
            .iter_mut()
            .zip(commands)
            .for_each(|(stale, &command)| *stale |= command != Command::Hold);
    }

    /// All observations, after `observe` has written those that were stale.
    #[inline]
    pub fn refresh(
        &mut self,
        observe: impl FnOnce(Option<&[bool]>, &mut RowsMut) -> Result<()>,
    ) -> Result<Rows<'_>> {
        if self.is_stale.contains(&true) {
            let which = Some(&self.is_stale[..]).filter(|stale| stale.contains(&false));
            observe(which, &mut self.columns.rows_mut())?;
            self.is_stale.fill(false);
        }
        Ok(self.columns.rows())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Space;

    #[test]
    fn the_cache_asks_once_for_just_the_envs_that_have_moved() {
        let mut cache = ObservationCache::new(&Arc::new(Layout::new(Space::discrete(9)).unwrap()), 2);
        let mut asked = Vec::new();
        for commands in [[Command::Step; 2], [Command::Hold; 2], [Command::Hold, Command::Reset]] {
            cache.invalidate(&commands);
            let observe = |which: Option<&[bool]>, _: &mut RowsMut| {
                asked.push(which.map(<[bool]>::to_vec));
                Ok(())
            };
            cache.refresh(observe).unwrap();
        }
        assert_eq!(asked, [None, Some(vec![false, true])]);
    }
}
