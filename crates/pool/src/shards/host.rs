//! The shard's end: a pool that carries out another pool's commands.

use std::ops::Range;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Access, Autoreset, Command, Episodes, Orders, Result, Rows, RowsMut, Sim, Targets, bail};

use super::wire::{self, Description, Failure, Request};
use crate::VecEnv;

/// Answers for a pool that is one shard of a larger one.
#[derive(Default)]
pub struct ShardHost {
    /// The end of the snapshot that is being restored.
    snapshot: Vec<u8>,
}

fn with_env<T>(
    envs: &mut VecEnv,
    row: usize,
    call: &str,
    work: impl FnOnce(&mut dyn Sim, usize) -> Result<T>,
) -> Result<T> {
    let (chunk, env) = envs.locate(row)?;
    envs.chunks[chunk].with_env(env, call, |sim| work(sim, env))
}

impl ShardHost {
    /// What [`Link::description`](super::Link::description) must give. The pool must have autoreset off.
    pub fn describe(envs: &VecEnv) -> Result<Vec<u8>> {
        if envs.options.autoreset != Autoreset::Disabled || !envs.spec.agents.is_empty() {
            bail!(Unsupported, "a shard holds envs with a single agent, and leaves autoreset to its caller");
        }
        let description = Description {
            envs: envs.options.envs(),
            observation: envs.observation_space().clone(),
            action: envs.action_space().clone(),
            metadata: envs.spec.metadata.clone(),
            max_episode_steps: envs.max_episode_steps(),
            reward_threshold: envs.reward_threshold(),
            workers: envs.workers().cloned(),
            own_settings: envs.options.own_settings.clone(),
        };
        let mut out = Writer::default();
        description.write(&mut out).map(|()| out.bytes().to_vec())
    }

    /// The reply to a request, and the rows of `observations` that it has changed. The others must be kept.
    pub fn answer(
        &mut self,
        envs: &mut VecEnv,
        request: &[u8],
        observations: RowsMut,
    ) -> Result<(Writer, Range<usize>)> {
        let mut out = Writer::default();
        out.put(&None::<Failure>)?;
        match self.carry_out(envs, Reader::new(request), observations, &mut out) {
            Ok(rows) => Ok((out, rows)),
            Err(error) => {
                let mut out = Writer::default();
                out.put(&Some(Failure::new(&error, envs.options.first_env))).map(|()| (out, 0..0))
            }
        }
    }

    fn carry_out(
        &mut self,
        envs: &mut VecEnv,
        mut input: Reader,
        observations: RowsMut,
        out: &mut Writer,
    ) -> Result<Range<usize>> {
        envs.expect_open()?;
        let mut attribute = |row, name: &str, access| {
            let call = format!("attribute `{name}`");
            out.put(&with_env(envs, row, &call, |sim, env| sim.attribute(env, name, access))?)
        };
        let (request, earlier) = (input.take()?, std::mem::take(&mut self.snapshot));
        match &request {
            Request::Advance { seeds, options, recording } => {
                let commands = wire::take_commands(&mut input)?;
                let (options, recording) = (options.as_ref(), *recording);
                let orders = Orders { seeds, options, recording, ..Orders::bare(&commands) };
                return advance(envs, input, &orders, observations, out);
            }
            &Request::Load { env, left, is_new } => {
                self.snapshot = if is_new { input.rest().to_vec() } else { earlier };
                let state = &self.snapshot[self.snapshot.len().saturating_sub(left)..];
                return load(envs, env, Reader::new(state), observations, out);
            }
            Request::Get(row, name) => attribute(*row, name, Access::Get),
            Request::Set(row, name, value) => attribute(*row, name, Access::Set(value)),
            Request::Call(row, name, args, kwargs) => attribute(*row, name, Access::Call(args, kwargs)),
            Request::Render(row) => out.put(&with_env(envs, *row, "render", |sim, env| sim.render(env))?),
            Request::CheckOptions(options) => envs.chunks[0].check_options(options),
            Request::Save(first) => save(envs, *first, out),
            Request::Repair => envs.chunks.iter_mut().try_for_each(Episodes::repair),
        }?;
        Ok(0..0)
    }
}

fn put_observed(out: &mut Writer, observations: Rows, rows: Range<usize>) -> Result<Range<usize>> {
    out.put(&rows)?;
    wire::put_rows(out, observations.slice(rows.clone()), false).map(|()| rows)
}

fn advance(
    envs: &mut VecEnv,
    mut input: Reader,
    orders: &Orders,
    mut observations: RowsMut,
    out: &mut Writer,
) -> Result<Range<usize>> {
    let (commands, first_env) = (orders.commands, envs.options.first_env);
    if commands.contains(&Command::Step) {
        wire::take_rows(&mut input, envs.actions.rows_mut(), true)?;
    }
    let targets = Targets::observations(observations.slice(0..envs.num_envs()));
    envs.run(|chunk| chunk.plan_orders(orders, first_env), targets)?;
    let moves = |&command: &Command| command != Command::Hold;
    let moved = commands.iter().position(moves).zip(commands.iter().rposition(moves));
    let rows = put_observed(out, observations.view(), moved.map_or(0..0, |(first, last)| first..last + 1))?;
    envs.chunks.iter().try_for_each(|chunk| wire::put_outcome(out, chunk.outcome())).map(|()| rows)
}

fn save(envs: &mut VecEnv, first: usize, out: &mut Writer) -> Result<()> {
    for row in first..envs.num_envs() {
        let mut state = Writer::default();
        match with_env(envs, row, "snapshot", |sim, env| sim.save(env, &mut state)) {
            Ok(()) => out.put_bytes(state.bytes())?,
            Err(error) if row == first => return Err(error),
            Err(_) => break,
        }
    }
    Ok(())
}

fn load(
    envs: &mut VecEnv,
    row: usize,
    mut state: Reader,
    mut observations: RowsMut,
    out: &mut Writer,
) -> Result<Range<usize>> {
    with_env(envs, row, "restore", |sim, env| {
        sim.load(env, &mut state)?;
        let mut which = vec![false; sim.num_envs()];
        which[env] = true;
        sim.observe(Some(&which), &mut observations.slice(row - env..row - env + which.len()))
    })?;
    let rows = put_observed(out, observations.view(), row..row + 1)?;
    out.put(&state.rest().len()).map(|()| rows)
}
