//! The contract of a filter of whole batches.

use std::sync::Arc;

use super::Learner;
use crate::snapshot::{Reader, Writer};
use crate::{Command, Infos, Layout, Result, Rows, RowsMut, Space, Value};

/// What a filter is built on top of.
#[derive(Clone, Copy)]
pub struct Below<'a> {
    /// What it will be shown: one env's observation or, with many agents, one agent's.
    pub observation: &'a Arc<Layout>,
    /// The action that it must pass on, likewise.
    pub action: &'a Arc<Layout>,
    /// How many envs it serves; with many agents, how many agents in all.
    pub rows: usize,
}

/// A filter of a whole batch. A row is an env or, with many agents, an agent.
pub trait BatchFilter: Send {
    /// The space of what [`BatchFilter::observe`] writes, or `None` to leave observations alone.
    fn observation_space(&self) -> Option<Space> {
        None
    }

    /// The space of what [`BatchFilter::act`] is given, or `None` to leave actions alone.
    fn action_space(&self) -> Option<Space> {
        None
    }

    /// Whether [`BatchFilter::update`] needs the observations.
    fn watches(&self) -> bool {
        false
    }

    /// Writes the actions to pass on, at least for the rows that step.
    fn act(&mut self, _commands: &[Command], given: Rows, out: &mut RowsMut) -> Result<()> {
        out.copy_from(given, None);
        Ok(())
    }

    /// Hears of every step and every reset, once.
    fn update(&mut self, _moves: &mut Moves) -> Result<()> {
        Ok(())
    }

    /// Writes the observations of some rows, from `first_row` on. It may be asked again, so it changes no state.
    fn observe(&mut self, _first_row: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        out.copy_from(seen, None);
        Ok(())
    }

    /// Appends the state of one row.
    fn save(&self, row: usize, state: &mut Writer) -> Result<()>;

    /// Reads back what `save` wrote, perhaps for another row.
    fn load(&mut self, row: usize, state: &mut Reader) -> Result<()>;

    /// The state that belongs to no one row, if it has any.
    fn learner(&mut self) -> Option<&mut dyn Learner> {
        None
    }
}

/// What the envs have just done, by row. The rows that hold are to be left alone.
pub struct Moves<'a> {
    /// What each did.
    pub commands: &'a [Command],
    /// Their observations, if the filter [watches](BatchFilter::watches).
    pub observations: Rows<'a>,
    /// Their rewards, to change.
    pub rewards: &'a mut [f64],
    /// Whether each reached a terminal state.
    pub terminated: &'a [bool],
    /// Where the filter's records go.
    pub records: Records<'a>,
}

impl Moves<'_> {
    /// Records each step's reward as it came in.
    pub(super) fn record_rewards(&mut self) {
        if self.records.are_wanted() {
            for row in (0..self.commands.len()).filter(|&row| self.commands[row] == Command::Step) {
                self.records.of(row).record("reward", || self.rewards[row]);
            }
        }
    }
}

/// Takes a filter's named values.
pub struct Records<'a> {
    /// `None` while no one records.
    pub(super) infos: Option<&'a mut Infos>,
    pub(super) filter: &'a str,
    pub(super) agents: &'a [Value],
    pub(super) row: usize,
}

impl Records<'_> {
    /// Whether anyone records.
    #[inline]
    pub fn are_wanted(&self) -> bool {
        self.infos.is_some()
    }

    /// Turns to another row.
    #[inline]
    pub fn of(&mut self, row: usize) -> &mut Self {
        self.row = row;
        self
    }

    /// Records a value as `FILTER.NAME`. While no one records, `value` is not called.
    #[inline]
    pub fn record<V: Into<Value>>(&mut self, name: &str, value: impl FnOnce() -> V) {
        let Self { infos: Some(infos), filter, agents, row } = self else { return };
        let slots = agents.len().max(1);
        let agent = agents.get(*row % slots).map(|id| format!(".{}", id.as_name()));
        infos.record(*row / slots, &format!("{filter}.{name}{}", agent.unwrap_or_default()), value().into());
    }
}

/// Writes `save` and `load` for a filter that has no state of a row's own.
macro_rules! no_state_by_row {
    () => {
        fn save(&self, _: usize, _: &mut $crate::snapshot::Writer) -> $crate::Result<()> {
            Ok(())
        }

        fn load(&mut self, _: usize, _: &mut $crate::snapshot::Reader) -> $crate::Result<()> {
            Ok(())
        }
    };
}
pub(super) use no_state_by_row;
