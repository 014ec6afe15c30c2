//! Saves and restores a whole pool, or one env of it.

use std::borrow::Cow;
use std::ops::Range;

use envyard_core::snapshot::{Header, Reader, digest};
use envyard_core::{Error, ErrorKind, Result, RowsMut};

use super::{State, VecEnv, complete};
use crate::call::{Call, Method};
use crate::snapshot_format::Snapshot;
use crate::states::States;
use crate::step::{Step, Targets};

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

    /// Makes each of `targets` a copy of the env `source`, random streams included. No other env is touched.
    pub fn copy_env(&mut self, source: usize, targets: &[usize]) -> Result<()> {
        self.expect_running().and(self.expect_received())?;
        for &env in [source].iter().chain(targets) {
            self.locate(env)?;
            if self.options.own_settings.get(env) != self.options.own_settings.get(source) {
                envyard_core::bail!(Snapshot, "the envs {source} and {env} were made in different ways");
            }
        }
        let original = self.states_of(source..source + 1, Method::Save)?;
        for run in targets.chunk_by(|&env, &next| next == env + 1) {
            let (rows, mut states) = (run[0]..run[0] + run.len(), States::new(0));
            run.iter().for_each(|_| states.append(&original, 0..1));
            let loaded = self.load_states(rows.clone(), states, true, true);
            self.settle(loaded.map_err(refusal))?;
            if self.workers.is_some() {
                self.commit(rows, true)?;
            }
        }
        Ok(())
    }

    /// [`VecEnv::restore_env`] into memory that a binding owns.
    #[doc(hidden)]
    pub fn restore_env_raw(&mut self, env: usize, snapshot: &[u8], observations: RowsMut) -> Result<()> {
        self.locate(env)?;
        self.load(Some(env), snapshot, observations)
    }

    /// [`VecEnv::restore`] into memory that a binding owns. [`VecEnv::view`] has the rest.
    #[doc(hidden)]
    pub fn restore_raw(&mut self, snapshot: &[u8], observations: RowsMut) -> Result<()> {
        self.load(None, snapshot, observations)
    }

    fn restored(&mut self, only: Option<usize>, snapshot: &[u8]) -> Result<Step> {
        let mut step = self.blank_step();
        self.load(only, snapshot, step.observations.rows_mut())?;
        complete(&self.chunks, &mut step);
        step.acted.fill(false);
        Ok(step)
    }

    fn rows(&self, only: Option<usize>) -> Range<usize> {
        only.map_or(0..self.num_envs(), |env| env..env + 1)
    }

    fn header(&self, rows: Range<usize>) -> Result<Cow<'_, Header>> {
        match self.header.get().filter(|_| rows.len() == self.num_envs()) {
            Some(whole) => Ok(Cow::Borrowed(whole)),
            None if rows.len() < self.num_envs() => self.new_header(rows).map(Cow::Owned),
            None => self.new_header(rows).map(|whole| Cow::Borrowed(self.header.get_or_init(|| whole))),
        }
    }

    fn new_header(&self, rows: Range<usize>) -> Result<Header> {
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

    /// Fails unless a snapshot with the `saved` header fits these envs.
    fn expect_header(&self, rows: Range<usize>, mut saved: Header, version: u32) -> Result<()> {
        let (mut ours, by_env) = (self.header(rows)?, &self.blueprint.checked_by_env);
        // Format 1 has those arguments in its digest of the envs' own, too.
        let is_compared = |(name, _): &(String, String)| {
            !by_env
                .iter()
                .any(|key| *name == format!("argument {key:?}") || (version == 1 && name == "env_kwargs"))
        };
        if !by_env.is_empty() {
            [ours.to_mut(), &mut saved].into_iter().for_each(|header| header.settings.retain(is_compared));
        }
        ours.expect(&saved)
    }

    fn states_of(&mut self, envs: Range<usize>, method: Method) -> Result<States> {
        let (mut states, mut chunk) = (States::new(envs.len()), self.locate(envs.start)?.0);
        states.append_each(envs.start, |row, state| {
            chunk += usize::from(row == self.chunks[chunk].chunk.rows.end);
            self.chunks[chunk].save(row - self.chunks[chunk].chunk.rows.start, state)
        })?;
        self.ask(Call { envs, method, states }).map(|reply| reply.states)
    }

    fn state_of(&mut self, only: Option<usize>, method: Method) -> Result<Snapshot> {
        let states = self.states_of(self.rows(only), method)?;
        let learnt = Some((self.filter_statistics()?, self.frozen_filters()?)).filter(|_| only.is_none());
        Ok(Snapshot { is_reset: !matches!(self.state, State::Fresh), states, learnt })
    }

    fn save(&mut self, only: Option<usize>) -> Result<Vec<u8>> {
        self.expect_unbroken()?;
        self.expect_received().map_err(|error| refusal(error.context("no snapshot can be made")))?;
        self.state_of(only, Method::Save)?.write(&*self.header(self.rows(only))?)
    }

    fn load_states(
        &mut self,
        envs: Range<usize>,
        mut states: States,
        is_reset: bool,
        trusted: bool,
    ) -> Result<()> {
        let mut chunk = self.locate(envs.start)?.0;
        states.read_each(envs.start, false, |row, state| {
            chunk += usize::from(row == self.chunks[chunk].chunk.rows.end);
            let chunk = &mut self.chunks[chunk];
            chunk.load(row - chunk.chunk.rows.start, state, trusted)
        })?;
        for (at, row) in envs.clone().enumerate().filter(|_| self.options.restarts > 0) {
            states.history(at).seed = self.last_seed(row)?.cloned();
        }
        self.ask(Call { envs, method: Method::Load { is_reset }, states }).map(drop)
    }

    /// Closes the envs that have been replaced, or whose replacement has been undone.
    fn commit(&mut self, rows: Range<usize>, has_loaded: bool) -> Result<()> {
        match self.ask(Call::new(rows, Method::Commit)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) if has_loaded => log::warn!("an env that was replaced has not closed: {error}"),
            _ => {}
        }
        Ok(())
    }

    /// Loads the states and, if the envs have them by then, writes the observations.
    fn put_back(
        &mut self,
        envs: Range<usize>,
        snapshot: Snapshot,
        trusted: bool,
        out: &mut RowsMut,
    ) -> Result<()> {
        let Snapshot { is_reset, states, learnt } = snapshot;
        self.load_states(envs, states, is_reset, trusted)?;
        if let Some((statistics, frozen)) = learnt {
            self.set_filter_statistics(&statistics)?;
            self.set_frozen_filters(&frozen)?;
        }
        for chunk in self.chunks.iter_mut().filter(|_| is_reset) {
            chunk.deliver(&mut Targets::observations(out.slice(chunk.chunk.rows.clone())))?;
        }
        Ok(())
    }

    fn load(&mut self, only: Option<usize>, bytes: &[u8], mut observations: RowsMut) -> Result<()> {
        let (rows, is_whole) = (self.rows(only), self.rows(only).len() == self.num_envs());
        if is_whole { self.expect_open() } else { self.expect_running().and(self.expect_received()) }?;
        let (header, body) = Reader::open(bytes)?;
        self.expect_header(rows.clone(), header, body.version)?;
        let has_learnt = only.is_none() && !self.frozen_filters()?.is_empty();
        let snapshot = Snapshot::read(body, rows.len(), has_learnt)?;
        let is_reset = snapshot.is_reset;
        if !is_reset && !is_whole {
            envyard_core::bail!(Snapshot, "the saved env had not been reset, and the others here have");
        }
        self.repair()?;
        // What is here now, to go back to if some env refuses its state after others have taken theirs.
        let backup = match &self.state {
            State::Broken(cause) => Err(cause.clone()),
            _ => self.state_of(only, Method::Backup),
        };
        let loaded = self.put_back(rows.clone(), snapshot, self.workers.is_some(), &mut observations);
        match &loaded {
            Ok(()) => self.state = if is_reset { State::Running } else { State::Fresh },
            Err(error) if error.kind() == ErrorKind::Interrupted => return loaded,
            Err(error) => {
                let undone =
                    backup.and_then(|backup| self.put_back(rows.clone(), backup, true, &mut observations));
                if undone.is_err() && !matches!(self.state, State::Fresh) {
                    self.state = State::Broken(error.clone());
                }
            }
        }
        self.commit(rows, loaded.is_ok())?;
        loaded.map_err(refusal)
    }
}

fn refusal(error: Error) -> Error {
    if error.kind() == ErrorKind::Interrupted { error } else { error.with_kind(ErrorKind::Snapshot) }
}
