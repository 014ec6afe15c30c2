//! The shard's end: a pool that carries out another pool's requests.

use std::ops::Range;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Command, Error, Outcome, Result, RowsMut};

use super::wire::{self, Description};
use crate::call::{Call, Method};
use crate::chunk::Chunk;
use crate::owned_orders::OwnedOrders;
use crate::vec_env::VecEnv;

/// Answers for a pool that was built as a shard, and so has one chunk.
pub struct ShardHost {
    orders: OwnedOrders,
    outcome: Outcome,
}

impl ShardHost {
    /// For this pool.
    pub fn new(envs: &VecEnv) -> Self {
        let (spec, num_envs) = (envs.spec(), envs.num_envs());
        Self { orders: OwnedOrders::new(spec, num_envs), outcome: Outcome::new(spec, num_envs) }
    }

    /// What [`ShardLink::description`](crate::ShardLink::description) must give.
    pub fn describe(envs: &VecEnv) -> Result<Vec<u8>> {
        let description = Description {
            envs: envs.options().envs(),
            spec: wire::SpecParts::of(envs.spec()),
            max_episode_steps: envs.max_episode_steps(),
            reward_threshold: envs.reward_threshold(),
            checked_by_env: envs.blueprint.checked_by_env.clone(),
            workers: envs.workers().cloned(),
            own_settings: envs.options().own_settings.clone(),
        };
        description.write()
    }

    /// The reply to a request, and the rows of `observations` that it has changed. The others must be kept.
    pub fn answer(
        &mut self,
        envs: &mut VecEnv,
        request: &[u8],
        observations: RowsMut,
    ) -> Result<(Writer, Range<usize>)> {
        let mut out = Writer::default();
        out.put(&None::<Error>)?;
        let answered = envs.expect_open().and_then(|()| {
            self.carry_out(&mut envs.chunks[0].chunk, Reader::new(request), observations, &mut out)
        });
        match answered {
            Ok(rows) => Ok((out, rows)),
            Err(error) => {
                let mut out = Writer::default();
                out.put(&Some(error)).map(|()| (out, 0..0))
            }
        }
    }

    fn carry_out(
        &mut self,
        chunk: &mut Chunk,
        mut input: Reader,
        mut observations: RowsMut,
        out: &mut Writer,
    ) -> Result<Range<usize>> {
        let changed: Vec<bool> = if let Some::<Call>(call) = input.take()? {
            let loaded =
                if let Method::Load { is_reset: true } = call.method { call.envs.clone() } else { 0..0 };
            out.put(&chunk.call_now(call)?)?;
            (0..chunk.rows.len()).map(|env| loaded.contains(&env)).collect()
        } else {
            wire::take_orders(&mut input, &mut self.orders)?;
            self.outcome.clear();
            chunk.advance_now(&self.orders.borrow(), &mut self.outcome)?;
            wire::put_outcome(out, &self.outcome)?;
            self.orders.commands.iter().map(|&command| command != Command::Hold).collect()
        };
        let ends = changed.iter().position(|&it| it).zip(changed.iter().rposition(|&it| it));
        let rows = ends.map_or(0..0, |(first, last)| first..last + 1);
        if !rows.is_empty() {
            chunk
                .observe(Some(&changed[..]).filter(|changed| changed.contains(&false)), &mut observations)?;
        }
        out.put(&rows)?;
        wire::put_rows(out, observations.view().slice(rows.clone()), false).map(|()| rows)
    }
}
