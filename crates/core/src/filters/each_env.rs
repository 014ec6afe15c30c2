//! What the author of a filter writes, and how many of those make a filter of a batch.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BatchFilter, Below, Moves, Records};
use crate::snapshot::{Reader, Writer};
use crate::{Columns, Command, Layout, Result, Rows, RowsMut, Space, bail};

/// The observation or action that a [`Filter`] reads.
pub type Input<'a> = crate::Action<'a>;
/// Where a [`Filter`] writes an observation or an action, leaf after leaf.
pub type Output<'a> = crate::Observation<'a>;

/// A filter of one env, or of one agent. Its serde form is its part of a snapshot.
pub trait Filter: Serialize + DeserializeOwned + Send + 'static {
    /// The space of what [`Filter::observation`] writes, or `None` to leave observations alone.
    fn observation_space(&self) -> Option<Space> {
        None
    }

    /// The space of what [`Filter::action`] is given, or `None` to leave actions alone.
    fn action_space(&self) -> Option<Space> {
        None
    }

    /// Forgets the last episode. The new one's first observation follows.
    fn reset(&mut self) {}

    /// Writes what the caller sees. It is called once for each observation, the final ones too.
    fn observation(&mut self, seen: Input, out: &mut Output, _records: &mut Records) -> Result<()> {
        out.write_value(&seen.value())
    }

    /// Writes what the env gets.
    fn action(&mut self, given: Input, out: &mut Output) -> Result<()> {
        out.write_value(&given.value())
    }

    /// The reward that the caller gets for a step.
    fn reward(&mut self, reward: f64, _records: &mut Records) -> f64 {
        reward
    }
}

pub(super) struct EachEnv<F> {
    filters: Vec<F>,
    below: [std::sync::Arc<Layout>; 2],
    /// The layout of the caller's actions, if the filter changes them.
    given: Option<Layout>,
    /// What the filters last wrote, if they change observations.
    written: Option<Columns>,
}

impl<F: Filter> EachEnv<F> {
    pub fn new(below: &Below, mut new: impl FnMut() -> Result<F>) -> Result<Self> {
        let filters = (0..below.rows).map(|_| new()).collect::<Result<Vec<_>>>()?;
        let written = filters[0].observation_space().map(Layout::new).transpose()?;
        written.iter().try_for_each(|layout| layout.check_batch(below.rows))?;
        Ok(Self {
            below: [below.observation.clone(), below.action.clone()],
            given: filters[0].action_space().map(Layout::new).transpose()?,
            written: written.map(|layout| Columns::zeros(&layout.into(), below.rows)),
            filters,
        })
    }
}

impl<F: Filter> BatchFilter for EachEnv<F> {
    fn observation_space(&self) -> Option<Space> {
        self.written.as_ref().map(|written| written.layout().space().clone())
    }

    fn action_space(&self) -> Option<Space> {
        self.given.as_ref().map(|layout| layout.space().clone())
    }

    fn watches(&self) -> bool {
        self.written.is_some()
    }

    fn act(&mut self, commands: &[Command], given: Rows, out: &mut RowsMut) -> Result<()> {
        let layout = self.given.as_ref().unwrap_or(&self.below[1]);
        for (row, filter) in
            self.filters.iter_mut().enumerate().filter(|(row, _)| commands[*row] == Command::Step)
        {
            Output::fill(&self.below[1], out, row, |out| filter.action(Input::new(layout, given, row), out))?;
        }
        Ok(())
    }

    fn update(&mut self, moves: &mut Moves) -> Result<()> {
        let layout = self.written.as_ref().map(|written| written.layout().clone());
        for (row, filter) in self.filters.iter_mut().enumerate() {
            let records = moves.records.of(row);
            match moves.commands[row] {
                Command::Hold => continue,
                Command::Step => moves.rewards[row] = filter.reward(moves.rewards[row], records),
                Command::Reset | Command::NextEpisode => filter.reset(),
            }
            if moves.rewards[row].is_nan() {
                bail!(MalformedResult, "expected a number as the reward, got NaN");
            }
            if let (Some(written), Some(layout)) = (&mut self.written, &layout) {
                let seen = Input::new(&self.below[0], moves.observations, row);
                Output::fill(layout, &mut written.rows_mut(), row, |out| {
                    filter.observation(seen, out, records)
                })?;
            }
        }
        Ok(())
    }

    fn observe(&mut self, first_row: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        let written = self.written.as_ref().map(|it| it.rows().slice(first_row..first_row + seen.len()));
        out.copy_from(written.unwrap_or(seen), None);
        Ok(())
    }

    fn save(&self, row: usize, state: &mut Writer) -> Result<()> {
        state.put(&(&self.filters[row], self.written.as_ref().map(|written| written.value(row))))
    }

    fn load(&mut self, row: usize, state: &mut Reader) -> Result<()> {
        let (filter, value): (F, Option<crate::Value>) = state.take()?;
        if let Some(written) = &mut self.written {
            let layout = written.layout().clone();
            written.rows_mut().set(&layout, row, &value.unwrap_or_default())?;
        }
        self.filters[row] = filter;
        Ok(())
    }
}
