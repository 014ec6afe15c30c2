//! Changes envs while they run, and asks where their time goes.

use std::ops::Range;

use envyard_core::attributes::{RESEED, generator};
use envyard_core::{Access, Autoreset, Dict, ErrorKind, Generator, Result, Seed, Value, bail};

use super::VecEnv;
use crate::call::APPLY;
use crate::reset::{Reset, Seeds};
use crate::timings::{TIMINGS, Timing, Timings};

impl VecEnv {
    /// Calls a function on each of some Python envs, where they live, and returns the results.
    ///
    /// The function is Python's source, such as `"lambda env: env.unwrapped.gravity"`, or a pickle.
    pub fn apply(&mut self, envs: Range<usize>, function: impl Into<Value>) -> Result<Vec<Value>> {
        if self.workers.is_none() {
            bail!(
                Unsupported,
                "`apply` needs Python envs: use `get_attr` and `set_attr`, or make them with backend=\"python\""
            );
        }
        self.attributes(envs, APPLY, Access::Set(&function.into()))
    }

    /// For each env, the options of its autoresets.
    pub fn autoreset_options(&self) -> Vec<Option<Dict>> {
        let each =
            self.chunks.iter().flat_map(|chunk| (0..chunk.chunk.rows.len()).map(move |env| (chunk, env)));
        each.map(|(chunk, env)| chunk.autoreset_options.get(env).cloned().flatten()).collect()
    }

    /// Sets the options of later autoresets: one entry for all envs, or one for each.
    pub fn set_autoreset_options(&mut self, options: &[Option<Dict>]) -> Result<()> {
        self.expect_unbroken()?;
        self.expect_received()?;
        if ![1, self.num_envs()].contains(&options.len()) {
            let (envs, given) = (self.num_envs(), options.len());
            bail!(InvalidArgument, "expected options for all envs or for each of the {envs}, got {given}");
        }
        if self.options.autoreset == Autoreset::Disabled && options.iter().any(Option::is_some) {
            bail!(InvalidArgument, "autoreset is off, so give the options to `reset`");
        }
        self.check_options(options.iter().enumerate().filter_map(|(row, it)| Some((row, it.as_ref()?))))?;
        for chunk in &mut self.chunks {
            for (env, row) in chunk.chunk.rows.clone().enumerate() {
                chunk.set_autoreset_options(env, options[row % options.len()].clone());
            }
        }
        Ok(())
    }

    /// Gives envs new random streams without a reset: `reseed(42)` gives env `i` that of `42 + i`.
    pub fn reseed(&mut self, seeds: impl Into<Seeds>) -> Result<()> {
        self.expect_running()?;
        self.expect_received()?;
        let reset = Reset { seeds: seeds.into(), ..Reset::default() };
        reset.check(self.num_envs())?;
        for row in 0..self.num_envs() {
            let seed = match &reset.seeds {
                Seeds::None => Seed::from_entropy(),
                Seeds::From(seed) => seed.plus(self.options.first_env + row),
                Seeds::Each(seeds) => match &seeds[row] {
                    Some(seed) => seed.clone(),
                    None => continue,
                },
            };
            match self.set_attr(row, RESEED, Value::Bytes(seed.to_le_bytes())) {
                // Most native envs draw from nothing but the generator that they are given.
                Err(error) if error.kind() == ErrorKind::MissingAttribute => self.set_attr(
                    row,
                    "np_random",
                    generator(&mut Generator::new(seed.clone()), Access::Get)?,
                ),
                done => done,
            }
            .map_err(|error| error.context("the env cannot be reseeded"))?;
            let (chunk, env) = self.locate(row)?;
            self.chunks[chunk].set_last_seed(env, Some(seed));
        }
        Ok(())
    }

    /// Where the time has gone so far. Needs the option `timings`.
    pub fn timings(&mut self) -> Result<Timings> {
        let Some(waiting) = self.waiting else { bail!(InvalidState, "`timings` needs the option timings") };
        let answers = self.attributes(0..self.num_envs(), TIMINGS, Access::Get)?;
        let parts = answers.iter().enumerate().filter(|(_, answer)| **answer != Value::None);
        Ok(Timings { parts: parts.map(|(env, it)| Timing::read(env, it)).collect::<Result<_>>()?, waiting })
    }
}
