//! Filters change the observations, actions and rewards of any env, and chain.
//!
//! A user's own implements [`Filter`], which is written for one env. The built-in ones are [`BatchFilter`]s.

mod bounds;
mod clip;
mod dtype;
mod each_env;
mod filtered;
mod flatten;
mod frame_stack;
mod leafwise;
mod moments;
mod normalize;
mod pictures;
mod rescale;

use std::sync::Arc;

pub use clip::ClipReward;
pub use each_env::{Filter, Input, Output};
pub use filtered::Filtered;
pub use frame_stack::{FrameStack, Padding};

use crate::snapshot::{Reader, Writer};
use crate::{Args, Autoreset, Command, Dict, Infos, Layout, Result, Rows, RowsMut, SimWrapper, Space, Value};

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

/// What a filter has learnt from all envs together.
pub trait Learner {
    /// All of it.
    fn statistics(&self) -> Dict;

    /// Takes what `statistics` gave, perhaps in a pool of another size.
    fn set_statistics(&mut self, statistics: &Dict) -> Result<()>;

    /// Whether it has stopped learning.
    fn frozen(&mut self) -> &mut bool;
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
    fn record_rewards(&mut self) {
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
    infos: Option<&'a mut Infos>,
    filter: &'a str,
    agents: &'a [Value],
    row: usize,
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

type Construct = dyn Fn(&Below, &mut Args, Autoreset) -> Result<Box<dyn BatchFilter>> + Send + Sync;

/// How to build a filter from its arguments.
#[derive(Clone)]
pub struct FilterKind {
    construct: Arc<Construct>,
    mixes_envs: bool,
}

/// A filter with its arguments, ready to go around any batch.
#[derive(Clone)]
pub struct FilterPlan {
    /// The name that it is registered under.
    pub name: String,
    /// Whether one env's results depend on the others', so that it must see the whole pool.
    pub mixes_envs: bool,
    /// Builds it.
    pub wrap: SimWrapper,
}

impl FilterKind {
    /// For a filter of which each env has its own.
    pub fn of_envs<F: Filter>(new: fn(&Below, &mut Args) -> Result<F>) -> Self {
        Self::of(move |below, args, _| each_env::EachEnv::new(below, || new(below, args)))
    }

    /// For a filter of whole batches.
    pub fn of_batches<F: BatchFilter + 'static>(new: fn(&Below, &mut Args) -> Result<F>) -> Self {
        Self::of(move |below, args, _| new(below, args))
    }

    fn of<F: BatchFilter + 'static>(
        new: impl Fn(&Below, &mut Args, Autoreset) -> Result<F> + Send + Sync + 'static,
    ) -> Self {
        let construct: Arc<Construct> =
            Arc::new(move |below, args, mode| Ok(Box::new(new(below, args, mode)?)));
        Self { construct, mixes_envs: false }
    }

    /// Gives the filter all envs of a pool as one batch. Otherwise each chunk has a filter of its own.
    pub fn mixing_envs(self) -> Self {
        Self { mixes_envs: true, ..self }
    }

    /// The filter with these arguments. One that it does not read is an error when it is built.
    pub fn plan(&self, name: &str, arguments: &Dict, autoreset: Autoreset) -> FilterPlan {
        let (construct, label, arguments) = (self.construct.clone(), name.to_owned(), arguments.clone());
        let wrap: SimWrapper = Arc::new(move |sim| {
            Filtered::boxed(sim, &label, |below| {
                let mut args = Args::new(&arguments);
                let filter = construct(below, &mut args, autoreset)?;
                args.finish().map(|()| filter)
            })
        });
        FilterPlan { name: name.to_owned(), mixes_envs: self.mixes_envs, wrap }
    }

    /// The built-in filters, by name.
    pub fn standard() -> Vec<(&'static str, Self)> {
        vec![
            ("clip_action", Self::of_batches(clip::action)),
            ("clip_observation", Self::of_batches(clip::observation)),
            ("clip_reward", Self::of_batches(ClipReward::from_arguments)),
            ("dtype", Self::of_batches(dtype::observation)),
            ("flatten", Self::of_batches(flatten::Flatten::new)),
            ("frame_stack", Self::of_batches(FrameStack::from_arguments)),
            ("grayscale", Self::of_batches(pictures::grayscale)),
            ("normalize_observation", Self::of_batches(normalize::NormalizeObservation::new).mixing_envs()),
            ("normalize_reward", Self::of(normalize::NormalizeReward::new).mixing_envs()),
            ("rescale_action", Self::of_batches(rescale::action)),
            ("rescale_observation", Self::of_batches(rescale::observation)),
            ("resize", Self::of_batches(pictures::resize)),
        ]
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
use no_state_by_row;
