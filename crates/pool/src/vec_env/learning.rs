//! What filters have learnt from all envs together: reading it, setting it and freezing it.

use envyard_core::filters::Learner;
use envyard_core::{Dict, Result, bail};

use super::VecEnv;

impl VecEnv {
    /// Filters that learn mix envs, and so sit in a pool's only chunk.
    pub(super) fn learners(&mut self) -> Result<Vec<(&str, &mut dyn Learner)>> {
        self.expect_open()?;
        Ok(if let [only] = &mut self.chunks[..] { only.chunk.learners() } else { Vec::new() })
    }

    /// For each filter that learns, in order: its `name`, and for the built-in ones `count`, `mean` and `var`.
    pub fn filter_statistics(&mut self) -> Result<Vec<Dict>> {
        Ok(self
            .learners()?
            .into_iter()
            .map(|(name, learner)| learner.statistics().with("name", name))
            .collect())
    }

    /// Takes what [`VecEnv::filter_statistics`] gave, in a pool of any size. After an error nothing has changed.
    pub fn set_filter_statistics(&mut self, statistics: &[Dict]) -> Result<()> {
        let mut learners = self.learners()?;
        let ours: Vec<&str> = learners.iter().map(|(name, _)| *name).collect();
        let given =
            statistics.iter().map(|each| each.require("name")?.as_str()).collect::<Result<Vec<_>>>()?;
        if given != ours {
            bail!(
                InvalidArgument,
                "the statistics are of the filters {given:?}, and those that learn here are {ours:?}"
            );
        }
        let before: Vec<Dict> = learners.iter().map(|(_, learner)| learner.statistics()).collect();
        let mut set = |all: &[Dict]| {
            learners.iter_mut().zip(all).try_for_each(|((name, learner), statistics)| {
                learner
                    .set_statistics(statistics)
                    .map_err(|error| error.context(format_args!("filter `{name}`")))
            })
        };
        set(statistics).or_else(|error| set(&before).and(Err(error)))
    }

    /// Stops the filters' learning, as for an evaluation, or lets it go on.
    pub fn freeze_filters(&mut self, frozen: bool) -> Result<()> {
        self.learners()?.into_iter().for_each(|(_, learner)| *learner.frozen() = frozen);
        Ok(())
    }

    /// For each filter that learns, whether it has stopped.
    pub fn frozen_filters(&mut self) -> Result<Vec<bool>> {
        Ok(self.learners()?.into_iter().map(|(_, learner)| *learner.frozen()).collect())
    }

    /// Takes what [`VecEnv::frozen_filters`] gave.
    pub fn set_frozen_filters(&mut self, frozen: &[bool]) -> Result<()> {
        let learners = self.learners()?;
        if learners.len() != frozen.len() {
            bail!(InvalidArgument, "{} filters learn, not {}", learners.len(), frozen.len());
        }
        learners.into_iter().zip(frozen).for_each(|((_, learner), &frozen)| *learner.frozen() = frozen);
        Ok(())
    }

    /// Switches [records](envyard_core::Infos::record) on or off, and says whether they were on.
    pub fn set_recording(&mut self, recording: bool) -> bool {
        self.chunks.iter_mut().fold(false, |_, chunk| std::mem::replace(&mut chunk.recording, recording))
    }
}
