//! A batch with its own room for results, so that another thread can run it.

use std::ops::Range;

use envyard_core::snapshot::Reader;
use envyard_core::wrappers::catch_panic;
use envyard_core::{Columns, Command, Orders, Outcome, Result, Rows, Sim};

// Aligned so that threads on neighbouring batches never write to one cache line.
#[repr(align(128))]
pub(crate) struct Buffered {
    pub sim: Box<dyn Sim>,
    observations: Columns,
    /// Whether an env has been restored since the observations were written.
    is_stale: bool,
    /// How the latest run went.
    pub result: Result<()>,
    outcome: Outcome,
    moved: Vec<bool>,
}

impl Buffered {
    pub fn new(sim: Box<dyn Sim>) -> Self {
        let (spec, envs) = (sim.spec(), sim.num_envs());
        Self {
            outcome: Outcome::new(spec, envs),
            moved: vec![false; envs],
            observations: Columns::zeros(&spec.observation, envs),
            is_stale: false,
            result: Ok(()),
            sim,
        }
    }

    /// Advances the envs, and observes those that moved.
    pub fn run(&mut self, orders: &Orders) {
        let Self { sim, outcome, moved, observations, result, .. } = self;
        moved.iter_mut().zip(orders.commands).for_each(|(moved, &command)| *moved = command != Command::Hold);
        outcome.clear();
        *result = catch_panic(sim.progress().as_deref(), || {
            if !moved.contains(&true) {
                return Ok(());
            }
            sim.advance(orders, outcome)?;
            sim.observe(Some(&moved[..]).filter(|moved| moved.contains(&false)), &mut observations.rows_mut())
        });
    }

    /// Copies the latest run's outcome into a larger one, from env `first` on.
    pub fn report(&self, first: usize, outcome: &mut Outcome) -> Result<()> {
        self.result.clone().map_err(|error| error.offset_env(first))?;
        outcome.copy_from(first, &self.outcome, &self.moved);
        Ok(())
    }

    /// As [`Sim::repair`], also for a failure that no one has heard of.
    pub fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        let unheard = self.result.as_ref().err().filter(|error| error.is_env_fault());
        let rebuilt = self.sim.repair(failed.or(unheard.map(|error| error.env_index().unwrap_or(0))))?;
        (self.result, self.is_stale) = (Ok(()), false);
        Ok(rebuilt)
    }

    /// Restores one env.
    pub fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.is_stale = true;
        self.sim.load(env, state)
    }

    /// The observations, brought up to date after a restore.
    pub fn observations(&mut self) -> Result<Rows<'_>> {
        if self.is_stale {
            self.sim.observe(None, &mut self.observations.rows_mut())?;
            self.is_stale = false;
        }
        Ok(self.observations.rows())
    }
}
