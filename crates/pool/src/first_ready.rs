//! First-ready batches: envs step on their own, and the caller takes those that finish first.

use std::collections::VecDeque;
use std::sync::Arc;

use envyard_core::{Actions, Autoreset, Columns, Episodes, Result, bail};

use crate::scheduler::next_ready;
use crate::{Step, VecEnv};

/// The steps that have been sent and not yet received.
pub(crate) struct Flights {
    /// By row.
    sent: Vec<bool>,
    count: usize,
    /// By row: sent, and waiting until its chunk is free.
    queued: Vec<bool>,
    /// By chunk.
    running: Vec<bool>,
    /// Finished steps, oldest first, so that none starves: the row, its chunk's results and its place in them.
    finished: VecDeque<(usize, Arc<Step>, usize)>,
    /// Room to check actions before they replace those of their envs.
    incoming: Columns,
}

impl Flights {
    pub(crate) fn new(actions: &Columns, chunks: usize) -> Self {
        let (rows, running) = (vec![false; actions.len()], vec![false; chunks]);
        Self {
            sent: rows.clone(),
            count: 0,
            queued: rows,
            running,
            finished: VecDeque::new(),
            incoming: actions.clone(),
        }
    }
}

impl VecEnv {
    /// How many envs have been sent an action and not yet been received.
    #[inline]
    pub fn in_flight(&self) -> usize {
        self.flights.as_ref().map_or(0, |flights| flights.count)
    }

    /// Whether a chunk is busy with steps that were sent.
    pub(crate) fn is_flying(&self, chunk: usize) -> bool {
        self.flights.as_ref().is_some_and(|flights| flights.running[chunk])
    }

    /// Starts a step of the envs `env_ids`, with one action for each, and returns at once. Needs `batch_size`.
    pub fn send(&mut self, actions: &(impl Actions + ?Sized), env_ids: &[usize]) -> Result<()> {
        self.expect_running()?;
        let Some(mut flights) = self.flights.take() else {
            bail!(InvalidState, "`send` needs the option batch_size")
        };
        let accepted = self.accept(&mut flights, actions, env_ids);
        let started = accepted.map(|()| self.start_idle_chunks(&mut flights));
        self.flights = Some(flights);
        self.settle(started?)
    }

    /// Waits for the `batch_size` envs that finish first, or for all in flight if they are fewer.
    ///
    /// Returns their results, and their ids in the same order.
    pub fn recv(&mut self) -> Result<(Step, Vec<usize>)> {
        self.expect_running()?;
        let wanted = self.in_flight().min(self.options.batch_size.unwrap_or(0));
        let Some(mut flights) = self.flights.take_if(|_| wanted > 0) else {
            bail!(InvalidState, "no step is in flight, so `recv` would wait for ever; `send` actions first")
        };
        let batch = self.gather(&mut flights, wanted).map(|()| {
            let (mut step, mut env_ids) = (self.zeroed_step(wanted), Vec::with_capacity(wanted));
            for (row, results, env) in flights.finished.drain(..wanted) {
                step.copy_env(env_ids.len(), &results, env);
                env_ids.push(row);
                flights.sent[row] = false;
            }
            flights.count -= wanted;
            (step, env_ids)
        });
        self.flights = Some(flights);
        self.settle(batch.as_ref().map(drop).map_err(Clone::clone)).and(batch)
    }

    /// Lets the steps in flight finish and drops their results, so that a reset does not depend on timing.
    pub(crate) fn land(&mut self) -> Result<()> {
        let Some(mut flights) = self.flights.take_if(|flights| flights.count > 0) else { return Ok(()) };
        let count = flights.count;
        let landed = if self.is_running() { self.gather(&mut flights, count) } else { Ok(()) };
        self.flights = Some(Flights::new(&self.actions, self.chunks.len()));
        landed.or_else(|error| self.settle(Err(error)))
    }

    /// Checks the ids and the actions, and queues them. After an error nothing has changed.
    fn accept(
        &mut self,
        flights: &mut Flights,
        actions: &(impl Actions + ?Sized),
        env_ids: &[usize],
    ) -> Result<()> {
        let mut sorted = env_ids.to_vec();
        sorted.sort_unstable();
        for (index, &row) in sorted.iter().enumerate() {
            let (chunk, env) = self.locate(row)?;
            if flights.sent[row] || sorted.get(index + 1) == Some(&row) {
                bail!(InvalidArgument, "env {row} already has a step in flight; `recv` it first");
            }
            if self.options.autoreset == Autoreset::Disabled && self.chunks[chunk].outcome().over[env] {
                return Err(crate::vec_env::needs_reset(self.options.first_env + row));
            }
        }
        let Self { chunks, spec, options, .. } = &*self;
        let rows = &mut flights.incoming.rows_mut();
        crate::vec_env::take_actions(chunks, spec, actions, rows.slice(0..env_ids.len()), |at| {
            options.first_env + env_ids[at]
        })?;
        for (at, &row) in env_ids.iter().enumerate() {
            self.actions.rows_mut().slice(row..row + 1).copy_from(rows.view().slice(at..at + 1), None);
            (flights.sent[row], flights.queued[row]) = (true, true);
        }
        flights.count += env_ids.len();
        Ok(())
    }

    fn rows_of(&self, chunk: usize) -> std::ops::Range<usize> {
        let envs = self.chunks[chunk].envs();
        envs.start - self.options.first_env..envs.end - self.options.first_env
    }

    fn start_idle_chunks(&mut self, flights: &mut Flights) -> Result<()> {
        for chunk in 0..self.chunks.len() {
            let rows = self.rows_of(chunk);
            let queued = &mut flights.queued[rows.clone()];
            if !flights.running[chunk] && queued.contains(&true) {
                self.chunks[chunk].plan_step(Some(queued));
                self.chunks[chunk].start(self.actions.rows().slice(rows))?;
                queued.fill(false);
                flights.running[chunk] = true;
            }
        }
        Ok(())
    }

    /// Serves chunks until `wanted` steps have finished, and then those that are ready anyway.
    fn gather(&mut self, flights: &mut Flights, wanted: usize) -> Result<()> {
        let is_ready = |chunk: &mut Episodes| chunk.remote().is_none_or(|remote| remote.is_ready());
        loop {
            for chunk in 0..self.chunks.len() {
                if flights.running[chunk] && is_ready(&mut self.chunks[chunk]) {
                    self.serve(flights, chunk)?;
                }
            }
            self.start_idle_chunks(flights)?;
            if flights.finished.len() >= wanted {
                return Ok(());
            }
            let running = self.chunks.iter_mut().zip(&flights.running).filter(|(_, running)| **running);
            next_ready(&mut running.collect::<Vec<_>>(), |(chunk, _)| chunk.remote())?;
        }
    }

    fn serve(&mut self, flights: &mut Flights, index: usize) -> Result<()> {
        let rows = self.rows_of(index);
        let (mut results, actions) = (self.zeroed_step(rows.len()), self.actions.rows().slice(rows.clone()));
        let chunk = &mut self.chunks[index];
        if !chunk.proceed(actions)? {
            return chunk.start(actions);
        }
        chunk.deliver(results.targets())?;
        results.complete(0, chunk);
        let (results, chosen) = (Arc::new(results), chunk.chosen().unwrap_or_default());
        let stepped = (0..rows.len()).filter(|&env| chosen[env]);
        flights.finished.extend(stepped.map(|env| (rows.start + env, results.clone(), env)));
        flights.running[index] = false;
        Ok(())
    }
}
