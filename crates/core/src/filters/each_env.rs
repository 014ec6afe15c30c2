//! What the author of a filter writes, and how many of those make a filter of a batch.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BatchFilter, Below, Moves, Records};
use crate::snapshot::{Reader, Writer};
use crate::{Columns, Command, Generator, Layout, Result, Rows, RowsMut, Space, bail, catch_panic};

/// The observation or action that a [`Filter`] reads.
pub type Input<'a> = crate::Action<'a>;
/// Where a [`Filter`] writes an observation or an action, leaf after leaf.
pub type Output<'a> = crate::Observation<'a>;

/// A filter of one env, or of one agent. Its serde form is its part of a snapshot.
pub trait Filter: Serialize + DeserializeOwned + Send + 'static {
    /// The space of what [`Filter::observation`] writes, if it is not that of what it is given.
    fn observation_space(&self) -> Option<Space> {
        None
    }

    /// The space of what [`Filter::action`] is given, if it is not that of what it writes.
    fn action_space(&self) -> Option<Space> {
        None
    }

    /// Forgets the last episode. The new one's first observation follows.
    fn reset(&mut self) {}

    /// Writes what the caller sees. It is called once for each observation, the final ones too.
    fn observation(&mut self, seen: Input, out: &mut Output, _records: &mut Records) -> Result<()> {
        out.is_unchanged = true;
        out.write_value(&seen.value())
    }

    /// Writes what the env gets.
    fn action(&mut self, given: Input, out: &mut Output) -> Result<()> {
        out.is_unchanged = true;
        out.write_value(&given.value())
    }

    /// The reward that the caller gets for a step.
    fn reward(&mut self, reward: f64, _records: &mut Records) -> f64 {
        reward
    }
}

pub(super) struct EachEnv<F> {
    filters: Vec<F>,
    below: [Arc<Layout>; 2],
    /// The layout of the caller's actions, if the filter changes them.
    given: Option<Arc<Layout>>,
    /// What the filters last wrote, if they change observations.
    written: Option<Columns>,
    /// Rows from a snapshot of format 1, which lacks that for a filter that declares no space. They show what they see.
    unwritten: Vec<usize>,
}

/// The layout of what a filter's method takes and gives, unless it is the default one. Where the filter declares no
/// space, only a call tells, so a spare filter gets a random value.
fn layout_of<F: Filter>(
    declared: Option<Space>,
    below: &Arc<Layout>,
    mut new: impl FnMut() -> Result<F>,
    method: impl FnOnce(&mut F, Input, &mut Output) -> Result<()>,
) -> Result<Option<Arc<Layout>>> {
    if let Some(space) = declared {
        return Ok(Some(Arc::new(Layout::new(space)?)));
    }
    let (mut spare, [mut given, mut room], mut is_default) =
        (new()?, [0; 2].map(|_| Columns::zeros(below, 1)), false);
    let _ = given.sample(&mut Generator::new(0));
    spare.reset();
    let _ = catch_panic(None, || {
        Output::fill(below, &mut room.rows_mut(), 0, |out| {
            (method(&mut spare, Input::new(below, given.rows(), 0), out), is_default = out.is_unchanged).0
        })
    });
    Ok((!is_default).then(|| below.clone()))
}

impl<F: Filter> EachEnv<F> {
    pub fn new(below: &Below, mut new: impl FnMut() -> Result<F>) -> Result<Self> {
        let filters = (0..below.rows).map(|_| new()).collect::<Result<Vec<_>>>()?;
        let records = &mut Records { infos: None, filter: "", agents: &[], row: 0 };
        let observe = |filter: &mut F, seen: Input, out: &mut Output| filter.observation(seen, out, records);
        let written = layout_of(filters[0].observation_space(), below.observation, &mut new, observe)?;
        written.iter().try_for_each(|layout| layout.check_batch(below.rows))?;
        Ok(Self {
            below: [below.observation.clone(), below.action.clone()],
            given: layout_of(filters[0].action_space(), below.action, new, F::action)?,
            written: written.map(|layout| Columns::zeros(&layout, below.rows)),
            unwritten: Vec::new(),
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
        self.unwritten.retain(|&row| moves.commands[row] == Command::Hold);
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
        for at in
            self.unwritten.iter().filter_map(|row| row.checked_sub(first_row)).filter(|&at| at < seen.len())
        {
            out.slice(at..at + 1).copy_from(seen.slice(at..at + 1), None);
        }
        Ok(())
    }

    fn save(&self, row: usize, state: &mut Writer) -> Result<()> {
        let written = self.written.as_ref().filter(|_| !self.unwritten.contains(&row));
        state.put(&(&self.filters[row], written.map(|written| written.value(row))))
    }

    fn load(&mut self, row: usize, state: &mut Reader) -> Result<()> {
        let (filter, value): (F, Option<crate::Value>) = state.take()?;
        self.unwritten.retain(|&other| other != row);
        match (&mut self.written, value) {
            (Some(written), Some(value)) => {
                let layout = written.layout().clone();
                written.rows_mut().set(&layout, row, &value)?;
            }
            (Some(_), None) if self.filters[row].observation_space().is_none() => self.unwritten.push(row),
            (Some(_), None) => bail!(Snapshot, "the saved filter has no observation"),
            (None, _) => {}
        }
        self.filters[row] = filter;
        Ok(())
    }
}
