//! `send` and `recv`.

use envyard_core::{Actions, Autoreset, Result, bail};

use super::stepping::{needs_reset, take_actions};
use super::{VecEnv, locate};
use crate::in_flight::InFlight;
use crate::step::Step;

impl VecEnv {
    /// How many envs have been sent an action and not yet been received.
    #[inline]
    pub fn in_flight(&self) -> usize {
        self.in_flight.as_ref().map_or(0, |in_flight| in_flight.count)
    }

    #[inline]
    pub(super) fn expect_received(&self) -> Result<()> {
        match self.in_flight() {
            0 => Ok(()),
            steps => bail!(InvalidState, "{steps} steps are in flight; `recv` them first"),
        }
    }

    /// Starts a step of the envs `env_ids`, with one action for each, and returns at once. Needs `batch_size`.
    pub fn send(&mut self, actions: &(impl Actions + ?Sized), env_ids: &[usize]) -> Result<()> {
        self.expect_running()?;
        env_ids.iter().try_for_each(|&row| self.locate(row).map(drop))?;
        let Self { in_flight: Some(in_flight), chunks, options, .. } = self else {
            bail!(InvalidState, "`send` needs the option batch_size")
        };
        let mut sorted = env_ids.to_vec();
        sorted.sort_unstable();
        for (index, &row) in sorted.iter().enumerate() {
            if in_flight.is_sent[row] || sorted.get(index + 1) == Some(&row) {
                bail!(InvalidArgument, "env {row} already has a step in flight; `recv` it first");
            }
            let (chunk, env) = locate(chunks, row);
            if options.autoreset == Autoreset::Disabled && chunks[chunk].awaits_reset(env) {
                return Err(needs_reset(options.first_env + row));
            }
        }
        let mut incoming = in_flight.incoming.rows_mut();
        take_actions(
            chunks,
            &self.spec,
            actions,
            incoming.slice(0..env_ids.len()),
            None,
            |at| env_ids[at],
            None,
        )
        .map_err(|error| error.offset_env(options.first_env))?;
        for (at, &row) in env_ids.iter().enumerate() {
            self.actions.rows_mut().slice(row..row + 1).copy_from(incoming.view().slice(at..at + 1), None);
        }
        let sent = in_flight.send(chunks, self.actions.rows(), env_ids);
        self.settle(sent)
    }

    /// Waits for the `batch_size` envs that finish first, or for all in flight if they are fewer.
    ///
    /// Returns their results, and their ids in the same order.
    pub fn recv(&mut self) -> Result<(Step, Vec<usize>)> {
        self.expect_running()?;
        self.receive(self.in_flight().min(self.options.batch_size.unwrap_or(0)))
    }

    fn receive(&mut self, wanted: usize) -> Result<(Step, Vec<usize>)> {
        let started = self.start_waiting();
        let Some(in_flight) = self.in_flight.as_mut().filter(|_| wanted > 0) else {
            bail!(InvalidState, "no step is in flight, so `recv` would wait for ever; `send` actions first")
        };
        let batch = in_flight.receive(&mut self.chunks, self.actions.rows(), wanted);
        self.stop_waiting(started);
        self.settle(batch.as_ref().map(drop).map_err(Clone::clone)).and(batch)
    }

    /// Lets the steps in flight finish and drops their results, so that what follows does not depend on timing.
    pub(super) fn drain(&mut self) -> Result<()> {
        let count @ 1.. = self.in_flight() else { return Ok(()) };
        let received = if self.is_running() { self.receive(count).map(drop) } else { Ok(()) };
        let has_finals = self.options.autoreset == Autoreset::SameStep;
        self.in_flight = Some(InFlight::new(&self.actions, self.chunks.len(), has_finals));
        received
    }
}
