//! Saves and restores a whole pool, or one env of it.

use std::ops::Range;

use envyard_core::snapshot::{Header, Reader, Writer, digest};
use envyard_core::{Dict, Errand, Error, ErrorKind, Result, RowsMut, Targets};

use crate::vec_env::State;
use crate::{Step, VecEnv};

impl VecEnv {
    /// The state of every env, from which [`VecEnv::restore`] continues exactly.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        self.save(None)
    }

    /// The state of one env, without what filters have learnt from all.
    pub fn snapshot_env(&mut self, env: usize) -> Result<Vec<u8>> {
        self.locate(env)?;
        self.save(Some(env))
    }

    /// Returns every env to a snapshot, and gives the observations and infos of that moment.
    ///
    /// A Python env is unpickled, which runs code: restore only what you trust.
    pub fn restore(&mut self, snapshot: &[u8]) -> Result<Step> {
        self.restored(None, snapshot)
    }

    /// Puts the snapshot of one env into any slot. The others stay as they are.
    pub fn restore_env(&mut self, env: usize, snapshot: &[u8]) -> Result<Step> {
        self.locate(env)?;
        self.restored(Some(env), snapshot)
    }

    /// [`VecEnv::restore`] into memory that a binding owns. [`VecEnv::infos`] has the infos.
    #[doc(hidden)]
    pub fn restore_raw(&mut self, snapshot: &[u8], observations: RowsMut) -> Result<()> {
        self.load(None, snapshot, observations)
    }

    fn restored(&mut self, only: Option<usize>, snapshot: &[u8]) -> Result<Step> {
        let mut step = self.blank_step();
        self.load(only, snapshot, step.observations.rows_mut())?;
        self.complete(&mut step);
        Ok(step)
    }

    fn rows(&self, only: Option<usize>) -> Range<usize> {
        only.map_or(0..self.num_envs(), |env| env..env + 1)
    }

    fn header(&self, rows: Range<usize>) -> Result<Header> {
        let (options, spec) = (&self.options, self.spec());
        let mut settings: Vec<_> = [
            ("env", options.id.clone()),
            ("backend", self.backend().to_owned()),
            ("autoreset_mode", format!("{:?}", options.autoreset)),
            ("max_episode_steps", self.max_episode_steps().map_or("none".into(), |limit| limit.to_string())),
            ("episode_statistics", options.episode_statistics.to_string()),
        ]
        .map(|(name, text)| (name.to_owned(), text))
        .into();
        settings.extend(options.settings.iter().cloned());
        if let Some(own) = options.own_settings.get(rows.clone()) {
            settings.push(("env_kwargs".into(), digest(&own)?));
        }
        let leaves = spec.observation.leaves().iter().chain(spec.action.leaves());
        let leaves: Vec<_> = leaves.map(|leaf| (&leaf.path, leaf.dtype, &leaf.shape)).collect();
        settings.push(("layout of spaces".into(), digest(&leaves)?));
        Ok(Header { num_envs: rows.len(), settings })
    }

    fn save_envs(&mut self, rows: Range<usize>, state: &mut Writer) -> Result<()> {
        rows.into_iter().try_for_each(|row| {
            let (chunk, env) = self.locate(row)?;
            self.chunks[chunk].save(env, state)
        })
    }

    fn load_envs(
        &mut self,
        rows: Range<usize>,
        mut state: Reader,
        trusted: bool,
        with_learners: bool,
    ) -> Result<()> {
        for row in rows {
            let (chunk, env) = self.locate(row)?;
            self.chunks[chunk].load(env, &mut state, trusted)?;
        }
        if !with_learners || self.learners()?.is_empty() {
            return state.finish();
        }
        let (statistics, frozen): (Vec<Dict>, Vec<bool>) = state.take()?;
        state.finish()?;
        self.set_filter_statistics(&statistics)?;
        self.learners()?
            .into_iter()
            .zip(frozen)
            .for_each(|((_, learner), frozen)| *learner.frozen() = frozen);
        Ok(())
    }

    fn save_learners(&mut self, state: &mut Writer) -> Result<()> {
        let frozen: Vec<bool> = self.learners()?.into_iter().map(|(_, learner)| *learner.frozen()).collect();
        if frozen.is_empty() { Ok(()) } else { state.put(&(self.filter_statistics()?, frozen)) }
    }

    fn save(&mut self, only: Option<usize>) -> Result<Vec<u8>> {
        let rows = self.rows(only);
        self.expect_running()?;
        self.expect_landed().map_err(|error| refusal(error.context("no snapshot can be made")))?;
        let mut state = Writer::with_header(&self.header(rows.clone())?)?;
        let save = |envs: &mut Self| envs.save_envs(rows, &mut state);
        self.on_errand(Errand::Save, if only.is_some() { 0 } else { self.num_envs() }, save)?;
        if only.is_none() {
            self.save_learners(&mut state)?;
        }
        Ok(state.seal())
    }

    fn load_or_undo(&mut self, only: Option<usize>, state: Reader) -> Result<()> {
        let rows = self.rows(only);
        // What is here now, to go back to if some env refuses its state after others have taken theirs.
        let mut before = Writer::default();
        let can_undo = self.is_running() && self.save_envs(rows.clone(), &mut before).is_ok();
        if let Err(error) = self.load_envs(rows.clone(), state, self.workers().is_some(), only.is_none()) {
            let undone = can_undo && self.load_envs(rows, Reader::new(before.bytes()), true, false).is_ok();
            if !undone && !matches!(self.state, State::Fresh) {
                self.state = State::Broken(error.clone());
            }
            return Err(refusal(error));
        }
        Ok(())
    }

    fn load(&mut self, only: Option<usize>, snapshot: &[u8], observations: RowsMut) -> Result<()> {
        let rows = self.rows(only);
        if rows.len() == self.num_envs() {
            self.expect_open()
        } else {
            self.expect_running().and(self.expect_landed())
        }?;
        let (header, state) = Reader::open(snapshot)?;
        self.header(rows)?.expect(&header)?;
        self.repair()?;
        self.on_errand(Errand::Restore, self.num_envs(), |envs| envs.load_or_undo(only, state))?;
        let mut targets = Targets::observations(observations);
        let result = self
            .chunks
            .iter_mut()
            .try_for_each(|chunk| chunk.deliver(targets.take_front(chunk.envs().len(), 0)));
        self.settle(result)
    }
}

fn refusal(error: Error) -> Error {
    if error.kind() == ErrorKind::Interrupted { error } else { error.with_kind(ErrorKind::Snapshot) }
}
