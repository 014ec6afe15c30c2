//! Makes a batch of single envs.

use std::ops::Range;
use std::sync::Arc;

use crate::instances::{Instances, failure};
use crate::snapshot::{Reader, Writer};
use crate::{
    Access, Advanced, Batch, Command, Dict, Env, ErrorKind, Observation, Orders, Outcome, Progress, Result,
    RowsMut, Sim, Spec, Value, catch_panic,
};

type Render<E> = Box<dyn Fn(usize, &E) -> Result<Value> + Send>;

/// Envs of one type as a [`Sim`], each with its own generator.
pub struct EnvBatch<E> {
    all: Instances<E>,
    spec: Spec,
    /// Whether [`Env::advance_together`] has failed, which may have left any env halfway.
    is_spoiled: bool,
    render: Render<E>,
}

impl<E: Env> EnvBatch<E> {
    /// Builds `num_envs` envs, whose spaces must be equal. `build` gets each one's index.
    pub fn new(num_envs: usize, build: impl Fn(usize) -> Result<E> + Send + 'static) -> Result<Self> {
        let all = Instances::new(num_envs, build)?;
        let (first, spaces) = (&all.envs[0], all.envs[0].spaces());
        let mut spec = Spec { metadata: first.metadata(), ..Spec::new(spaces.0.clone(), spaces.1.clone())? };
        Arc::make_mut(&mut spec.action).refuses_infinity = E::NEEDS_FINITE_ACTIONS;
        if !E::HAS_FIXED_SPACES
            && let Some(odd) = all.envs.iter().position(|env| env.spaces() != spaces)
        {
            let (observation, action) = all.envs[odd].spaces();
            spec.expect_same(&Spec::new(observation, action)?).map_err(|error| error.at_env(odd))?;
        }
        Ok(Self { all, spec, is_spoiled: false, render: Box::new(|_, env| env.render()) })
    }

    /// Has `render`, which gets an env and its index, draw in the place of [`Env::render`], with this metadata.
    pub fn rendered_by(
        self,
        metadata: Dict,
        render: impl Fn(usize, &E) -> Result<Value> + Send + 'static,
    ) -> Self {
        Self { spec: Spec { metadata, ..self.spec }, render: Box::new(render), ..self }
    }

    /// The envs.
    pub fn envs(&self) -> &[E] {
        &self.all.envs
    }
}

/// Resets the envs that start an episode and, unless they `have_stepped`, steps the others.
#[inline(always)]
fn advance_singly<E: Env>(envs: &mut [E], batch: &mut Batch, have_stepped: bool) -> Result<()> {
    // A mask of the envs with work left, 64 at a time, spares the others a branch each.
    for (block, commands) in batch.commands().chunks(64).enumerate() {
        let mut due = [0; 64];
        for (due, &command) in due.iter_mut().zip(commands) {
            *due = u8::from(command.starts_episode() | (!have_stepped & (command == Command::Step)));
        }
        // The product gathers the low bits of eight bytes in its top byte.
        let gather = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut mask = due.as_chunks().0.iter().rev().fold(0, |mask, bytes| mask << 8 | gather(bytes));
        while mask != 0 {
            let env = block * 64 + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            let done = match batch.commands()[env] {
                Command::Step => {
                    let transition = envs[env].step(batch.action(env), &mut batch.context(env));
                    transition.and_then(|transition| batch.record(env, transition))
                }
                _ => envs[env].reset(&mut batch.context(env)),
            };
            done.map_err(|error| failure(error, env, ErrorKind::EnvFailure))?;
        }
    }
    Ok(())
}

impl<E: Env> Sim for EnvBatch<E> {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.all.envs.len()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.all.seed(orders);
        let Instances { envs, rngs, progress, .. } = &mut self.all;
        let mut batch = Batch { orders: *orders, layout: &self.spec.action, rngs, outcome, progress };
        self.is_spoiled = true;
        let advanced = E::advance_together(envs, &mut batch).map_err(|error| {
            let env = error.env_index().unwrap_or(progress.env());
            failure(error, env, ErrorKind::EnvFailure)
        })?;
        self.is_spoiled = false;
        let have_stepped = match advanced {
            Advanced::All => return Ok(()),
            advanced => advanced == Advanced::Steps,
        };
        catch_panic(Some(progress), || advance_singly(envs, &mut batch, have_stepped)).inspect_err(|error| {
            let has_moved =
                |(env, &command)| Some(env) < error.env_index() || (have_stepped && command == Command::Step);
            outcome.moved = orders.commands.iter().enumerate().map(has_moved).collect();
        })
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let (layout, progress, mut out) =
            (&*self.spec.observation, &*self.all.progress, out.slice(0..self.all.envs.len()));
        for (index, env) in self.all.envs.iter().enumerate() {
            if which.is_none_or(|which| which[index]) {
                progress.enter(index);
                let written = Observation::fill(layout, &mut out, index, |out| env.observe(out));
                written
                    .map_err(|error| failure(error, index, ErrorKind::MalformedResult).during("observe"))?;
            }
        }
        Ok(())
    }

    fn progress(&mut self) -> Option<Arc<Progress>> {
        Some(self.all.progress.clone())
    }

    fn check_options(&mut self, options: &Dict) -> Result<()> {
        self.all.envs[0].check_options(options)
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        (self.render)(env, &self.all.envs[env])
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        match self.all.envs[env].attribute(name, access) {
            Err(error) if error.kind() == ErrorKind::MissingAttribute && name == "np_random" => {
                self.all.rngs_are_used = true;
                crate::attributes::generator(&mut self.all.rngs[env], access)
            }
            answer => answer,
        }
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&(self.all.saved_rng(env), &self.all.envs[env]))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (rng, saved) = state.take()?;
        self.all.envs[env].restore(saved)?;
        self.all.restore_rng(env, rng);
        Ok(())
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        let all = self.is_spoiled.then_some(0..self.num_envs());
        let rebuilt = self.all.rebuild(all.or(failed.map(|env| env..env + 1)).unwrap_or_default())?;
        self.is_spoiled = false;
        Ok(rebuilt)
    }
}
