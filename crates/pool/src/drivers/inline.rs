//! Envs that run on whichever thread asks.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use envyard_core::{
    ErrorKind, Orders, Outcome, Progress, Result, RowsMut, Sim, SimFactory, Spec, bail, catch_panic,
};

use crate::call::{Call, Method, Reply};
use crate::driver::Driver;

/// A [`Sim`] whose panics and NaN rewards become errors, and which can always be built anew.
pub(crate) struct Inline {
    sim: Box<dyn Sim>,
    build: SimFactory,
    envs: Range<usize>,
    progress: Option<Arc<Progress>>,
}

impl Inline {
    pub fn new(build: SimFactory, envs: Range<usize>) -> Result<Self> {
        let mut sim = catch_panic(None, || build(envs.clone()))?;
        if sim.num_envs() != envs.len() {
            bail!(MalformedResult, "asked for a batch of {} envs, got {}", envs.len(), sim.num_envs());
        }
        Ok(Self { progress: sim.progress(), sim, build, envs })
    }

    fn repair(&mut self, failed: usize) -> Result<Range<usize>> {
        match catch_panic(None, || self.sim.repair(Some(failed))) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            repaired => return repaired,
        }
        // Its failure has been reported, and the new batch may need what this one holds.
        let _ = catch_panic(None, || self.sim.close());
        *self = Self::new(self.build.clone(), self.envs.clone())?;
        Ok(0..self.envs.len())
    }

    fn answer(&mut self, Call { envs, method, mut states }: Call) -> Result<Reply> {
        let (mut reply, sim, progress) = (Reply::default(), &mut self.sim, self.progress.as_deref());
        let enter = |env: usize| (progress.inspect(|progress| progress.enter(env)), env).1;
        match (&method, method.access(0)) {
            (Method::Repair(Some(failed)), _) => reply.rebuilt = self.repair(*failed)?.collect(),
            (Method::CheckOptions(options), _) => sim.check_options(options)?,
            (Method::Save | Method::Backup, _) => {
                states.append_each(envs.start, |env, state| sim.save(enter(env), state))?
            }
            (Method::Load { .. }, _) => {
                states.read_each(envs.start, true, |env, state| sim.load(enter(env), state))?
            }
            (Method::Close, _) => sim.close()?,
            (Method::Render, _) | (_, Some(_)) => {
                for (at, env) in envs.map(enter).enumerate() {
                    let value = match method.access(at) {
                        Some((name, access)) => sim.attribute(env, name, access),
                        None => sim.render(env),
                    };
                    reply.values.push(value.map_err(|error| error.at_env(env))?);
                }
            }
            _ => {}
        }
        Ok(Reply { states, ..reply })
    }
}

impl Driver for Inline {
    fn spec(&self) -> &Spec {
        self.sim.spec()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, _: bool) -> Poll<Result<()>> {
        catch_panic(self.progress.as_deref(), || self.sim.advance(orders, outcome))?;
        Poll::Ready(outcome.check_rewards().inspect_err(|_| outcome.moved = vec![true; self.envs.len()]))
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        catch_panic(self.progress.as_deref(), || self.sim.observe(which, out))
    }

    fn call(&mut self, call: Option<Call>) -> Poll<Result<Reply>> {
        let progress = self.progress.clone();
        Poll::Ready(catch_panic(progress.as_deref(), || {
            call.map_or(Ok(Reply::default()), |call| self.answer(call))
        }))
    }

    fn progress(&self) -> Option<Arc<Progress>> {
        self.progress.clone()
    }
}
