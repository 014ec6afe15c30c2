//! All chunks of a pool as one batch, for filters that mix envs.

use std::ops::Range;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::wrappers::catch_panic;
use envyard_core::{Access, Command, Dict, Errand, Orders, Outcome, Result, RowsMut, Sim, Spec, Value};
use smallvec::SmallVec;

use crate::buffered::Buffered;
use crate::scheduler::{Scheduler, next_ready};

struct Part {
    envs: Range<usize>,
    batch: Buffered,
}

/// Advances its parts side by side, as a pool does its chunks.
pub(crate) struct Gathered {
    parts: Vec<Part>,
    spec: Spec,
    scheduler: Scheduler,
}

impl Gathered {
    pub fn new(sims: Vec<Box<dyn Sim>>, scheduler: Scheduler) -> Self {
        let (spec, mut end) = (sims[0].spec().clone(), 0);
        let part = |sim: Box<dyn Sim>| {
            end += sim.num_envs();
            Part { envs: end - sim.num_envs()..end, batch: Buffered::new(sim) }
        };
        Self { parts: sims.into_iter().map(part).collect(), spec, scheduler }
    }

    /// Runs `work` on the batch that holds an env, with the env's place in it.
    fn with_env<T>(&mut self, env: usize, work: impl FnOnce(&mut Buffered, usize) -> Result<T>) -> Result<T> {
        let index = self.parts.partition_point(|part| part.envs.end <= env);
        let Part { envs, batch } = &mut self.parts[index];
        work(batch, env - envs.start).map_err(|error| error.offset_env(envs.start))
    }

    fn advance_remotely(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        let moves =
            |part: &&mut Part| orders.commands[part.envs.clone()].iter().any(|&it| it != Command::Hold);
        let mut pending: SmallVec<[&mut Part; 16]> = self.parts.iter_mut().filter(moves).collect();
        for Part { envs, batch } in &mut pending {
            batch.result = catch_panic(None, || batch.sim.start(&orders.slice(envs.clone())));
            batch.result.clone().map_err(|error| error.offset_env(envs.start))?;
        }
        while let Some(index) = next_ready(&mut pending, |part| part.batch.sim.remote())? {
            let Part { envs, batch } = pending.remove(index);
            batch.run(&orders.slice(envs.clone()));
            batch.report(envs.start, outcome)?;
        }
        Ok(())
    }
}

impl Sim for Gathered {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.parts.last().map_or(0, |part| part.envs.end)
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        if self.scheduler.is_remote() {
            return self.advance_remotely(orders, outcome);
        }
        self.scheduler.share(&mut self.parts, |part| part.batch.run(&orders.slice(part.envs.clone())));
        self.parts.iter().try_for_each(|part| part.batch.report(part.envs.start, outcome))
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        for Part { envs, batch } in &mut self.parts {
            let rows = batch.observations().map_err(|error| error.offset_env(envs.start))?;
            out.slice(envs.clone()).copy_from(rows, which.map(|which| &which[envs.clone()]));
        }
        Ok(())
    }

    fn check_options(&mut self, options: &Dict) -> Result<()> {
        self.parts[0].batch.sim.check_options(options)
    }

    fn foresee(&mut self, errand: Option<Errand>, envs: usize) -> Result<()> {
        self.parts.iter_mut().try_for_each(|Part { envs: own, batch }| {
            let foreseen = batch.sim.foresee(errand, envs.saturating_sub(own.start).min(own.len()));
            foreseen.map_err(|error| error.offset_env(own.start))
        })
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        self.with_env(env, |batch, env| batch.sim.render(env))
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        self.with_env(env, |batch, env| batch.sim.attribute(env, name, access))
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        self.with_env(env, |batch, env| batch.sim.save(env, state))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.with_env(env, |batch, env| batch.load(env, state))
    }

    /// Several parts may have failed, and each knows of its own failure. No restart happens above this batch.
    fn repair(&mut self, _: Option<usize>) -> Result<Range<usize>> {
        for Part { envs, batch } in &mut self.parts {
            batch.repair(None).map_err(|error| error.offset_env(envs.start))?;
        }
        Ok(0..self.num_envs())
    }

    fn start_closing(&mut self) {
        self.parts.iter_mut().for_each(|part| part.batch.sim.start_closing());
    }

    fn close(&mut self) -> Result<()> {
        let close =
            |part: &mut Part| part.batch.sim.close().map_err(|error| error.offset_env(part.envs.start));
        self.parts.iter_mut().map(close).collect::<Vec<_>>().into_iter().collect()
    }
}
