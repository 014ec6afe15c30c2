//! Makes a batch of single envs.

use std::ops::Range;
use std::sync::Arc;

use crate::snapshot::{Reader, Writer};
use crate::wrappers::catch_panic;
use crate::{
    Access, Action, Command, Context, Dict, Env, Error, ErrorKind, Generator, Observation, Orders, Outcome,
    Progress, Result, RowsMut, Seed, Sim, Spec, Value, bail,
};

/// Envs of one type as a [`Sim`], each with its own generator.
pub struct EnvBatch<E> {
    envs: Vec<E>,
    rngs: Vec<Generator>,
    spec: Spec,
    build: Box<dyn Fn(usize) -> Result<E> + Send>,
    progress: Arc<Progress>,
}

impl<E: Env> EnvBatch<E> {
    /// Builds `num_envs` envs, whose spaces must be equal. `build` gets each one's index.
    pub fn new(num_envs: usize, build: impl Fn(usize) -> Result<E> + Send + 'static) -> Result<Self> {
        let envs = construct_all(num_envs, &build)?;
        let first = &envs[0];
        let spaces = first.spaces();
        let spec = Spec { metadata: first.metadata(), ..Spec::new(spaces.0.clone(), spaces.1.clone())? };
        if let Some(odd) = envs.iter().position(|env| env.spaces() != spaces) {
            let (observation, action) = envs[odd].spaces();
            spec.expect_same(&Spec::new(observation, action)?).map_err(|error| error.at_env(odd))?;
        }
        let rngs = unseeded_generators(num_envs);
        Ok(Self { envs, rngs, spec, build: Box::new(build), progress: Arc::default() })
    }

    /// The envs.
    pub fn envs(&self) -> &[E] {
        &self.envs
    }

    #[inline(always)]
    fn command(&mut self, env: usize, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.progress.enter(env);
        let rng = &mut self.rngs[env];
        if orders.commands[env] == Command::Step {
            let mut context = Context {
                rng,
                seed: None,
                options: None,
                infos: &mut outcome.infos,
                env,
                recording: orders.recording,
            };
            let transition =
                self.envs[env].step(Action::new(&self.spec.action, orders.actions, env), &mut context)?;
            return outcome.record(env, transition);
        }
        self.envs[env].reset(&mut Context::of(env, orders, rng, &mut outcome.infos))
    }
}

/// The envs of a batch, of which there is at least one.
pub(crate) fn construct_all<E>(num_envs: usize, build: &impl Fn(usize) -> Result<E>) -> Result<Vec<E>> {
    if num_envs == 0 {
        bail!(InvalidArgument, "a batch needs at least one env");
    }
    let construct =
        |env| catch_panic(None, || build(env)).map_err(|e| e.at_env(env).during("its constructor"));
    (0..num_envs).map(construct).collect()
}

pub(crate) fn unseeded_generators(num_envs: usize) -> Vec<Generator> {
    let mut parent = Generator::new(Seed::from_entropy());
    (0..num_envs).map(|_| parent.child()).collect()
}

/// Whatever an env's own code returns while it plays is that env's failure.
#[cold]
pub(crate) fn failure(error: Error, env: usize, kind: ErrorKind) -> Error {
    if error.is_env_fault() { error } else { error.with_kind(kind) }.at_env(env)
}

impl<E: Env> Sim for EnvBatch<E> {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.envs.len()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        let stepped = !orders.actions.is_empty()
            && E::step_together(&mut self.envs, orders.commands, orders.actions, outcome)?;
        // A mask of the envs with work left, 64 at a time, spares the others a branch each.
        for (block, commands) in orders.commands.chunks(64).enumerate() {
            let mut due = [0; 64];
            for (due, &command) in due.iter_mut().zip(commands) {
                *due = u8::from(command.starts_episode() | (!stepped & (command == Command::Step)));
            }
            // The product gathers the low bits of eight bytes in its top byte.
            let gather =
                |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            let mut mask = due.as_chunks().0.iter().rev().fold(0, |mask, bytes| mask << 8 | gather(bytes));
            while mask != 0 {
                let env = block * 64 + mask.trailing_zeros() as usize;
                mask &= mask - 1;
                self.command(env, orders, outcome)
                    .map_err(|error| failure(error, env, ErrorKind::EnvFailure))?;
            }
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let (layout, progress, mut out) =
            (&*self.spec.observation, &*self.progress, out.slice(0..self.envs.len()));
        for (index, env) in self.envs.iter().enumerate() {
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
        Some(self.progress.clone())
    }

    fn check_options(&mut self, options: &Dict) -> Result<()> {
        self.envs[0].check_options(options)
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        self.envs[env].render()
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        self.envs[env].attribute(name, access)
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&(&self.rngs[env], &self.envs[env]))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (rng, saved) = state.take()?;
        self.envs[env].restore(saved)?;
        self.rngs[env] = rng;
        Ok(())
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        let Some(env) = failed else { return Ok(0..0) };
        self.envs[env] = (self.build)(env).map_err(|error| error.at_env(env).during("its constructor"))?;
        Ok(env..env + 1)
    }
}
