//! Several chunks as one, for the filters that mix envs and for a shard.

use std::task::{Poll, ready};

use envyard_core::{Orders, Outcome, Result, RowsMut, Spec};

use crate::call::{Call, Reply};
use crate::chunk::Chunk;
use crate::driver::Driver;
use crate::scheduler::Scheduler;

struct Part {
    chunk: Chunk,
    outcome: Outcome,
}

impl AsMut<Chunk> for Part {
    fn as_mut(&mut self) -> &mut Chunk {
        &mut self.chunk
    }
}

/// Advances its chunks side by side, as a pool does.
pub(crate) struct Group {
    parts: Vec<Part>,
    scheduler: Scheduler,
}

impl Group {
    pub fn new(chunks: Vec<Chunk>, scheduler: Scheduler) -> Self {
        let part = |chunk: Chunk| Part { outcome: Outcome::new(chunk.spec(), chunk.rows.len()), chunk };
        Self { parts: chunks.into_iter().map(part).collect(), scheduler }
    }
}

impl Driver for Group {
    fn spec(&self) -> &Spec {
        self.parts[0].chunk.spec()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, _: bool) -> Poll<Result<()>> {
        let step = |Part { chunk, outcome }: &mut Part, orders: &mut Orders, resumed: bool| {
            if !resumed {
                outcome.clear();
            }
            let advanced = ready!(chunk.advance(orders, outcome, resumed));
            Poll::Ready(advanced.map_err(|error| error.offset_env(chunk.rows.start)))
        };
        self.scheduler.step(&mut self.parts, |rows| orders.slice(rows), step)?;
        for Part { chunk, outcome: own } in &self.parts {
            outcome.copy_from(chunk.rows.start, own, &orders.commands[chunk.rows.clone()]);
        }
        Poll::Ready(Ok(()))
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let mut rest = out.slice(0..out.view().len());
        self.scheduler.run(
            &mut self.parts,
            |rows| rest.take_front(rows.len()),
            |Part { chunk, .. }, out, _| {
                let observed = chunk.observe(which.map(|which| &which[chunk.rows.clone()]), out);
                Poll::Ready(observed.map_err(|error| error.offset_env(chunk.rows.start)))
            },
        )
    }

    fn call(&mut self, call: Option<Call>) -> Poll<Result<Reply>> {
        Poll::Ready(call.map_or(Ok(Reply::default()), |call| self.scheduler.call(&mut self.parts, call)))
    }
}
