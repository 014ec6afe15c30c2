//! First-ready batches: envs step on their own, and the caller takes those that finish first.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use envyard_core::{Columns, Result, Rows};

use crate::episodes::Episodes;
use crate::remote::serve;
use crate::step::Step;

/// The steps that have been sent and not yet received.
pub(crate) struct InFlight {
    /// By row.
    pub is_sent: Vec<bool>,
    pub count: usize,
    /// By row: sent, and waiting until its chunk is free.
    is_queued: Vec<bool>,
    /// By chunk.
    pub is_running: Vec<bool>,
    /// Finished steps, oldest first, so that none starves: the row, its chunk's results and its place in them.
    finished: VecDeque<(usize, Arc<Step>, usize)>,
    /// Room to check actions before they replace those of their envs.
    pub incoming: Columns,
    has_finals: bool,
}

impl InFlight {
    pub fn new(actions: &Columns, chunks: usize, has_finals: bool) -> Self {
        let (rows, is_running) = (vec![false; actions.len()], vec![false; chunks]);
        let (finished, incoming) = (VecDeque::new(), actions.clone());
        Self { is_sent: rows.clone(), count: 0, is_queued: rows, is_running, finished, incoming, has_finals }
    }

    /// Starts a step of these rows, whose actions are among `actions`, or queues it if their chunk is busy.
    pub fn send(&mut self, chunks: &mut [Episodes], actions: Rows, rows: &[usize]) -> Result<()> {
        rows.iter().for_each(|&row| (self.is_sent[row], self.is_queued[row]) = (true, true));
        self.count += rows.len();
        serve(chunks, |chunks| Poll::Ready(self.pass(chunks, actions, false)))
    }

    /// Waits until `wanted` steps have finished, and returns the oldest that many, with their rows.
    pub fn receive(
        &mut self,
        chunks: &mut [Episodes],
        actions: Rows,
        wanted: usize,
    ) -> Result<(Step, Vec<usize>)> {
        serve(chunks, |chunks| {
            self.pass(chunks, actions, true)?;
            if self.finished.len() >= wanted { Poll::Ready(Ok(())) } else { Poll::Pending }
        })?;
        let (mut step, mut rows) = (Step::zeros(chunks[0].chunk.spec(), wanted, self.has_finals), Vec::new());
        for (row, results, env) in self.finished.drain(..wanted) {
            step.copy_env(rows.len(), &results, env);
            rows.push(row);
            self.is_sent[row] = false;
        }
        self.count -= wanted;
        Ok((step, rows))
    }

    /// Starts the chunks that are free and have steps queued. If it `collects`, it first resumes those that run.
    fn pass(&mut self, chunks: &mut [Episodes], actions: Rows, collects: bool) -> Result<()> {
        for (chunk, is_running) in chunks.iter_mut().zip(&mut self.is_running).filter(|it| collects || !*it.1)
        {
            let rows = chunk.chunk.rows.clone();
            let is_queued = &mut self.is_queued[rows.clone()];
            while *is_running || is_queued.contains(&true) {
                let resumed = std::mem::replace(is_running, true);
                if !resumed {
                    chunk.plan_step(Some(is_queued));
                    is_queued.fill(false);
                }
                if chunk.advance(actions.slice(rows.clone()), resumed)?.is_pending() {
                    break;
                }
                let mut results = Step::zeros(chunk.chunk.spec(), rows.len(), self.has_finals);
                chunk.deliver(&mut results.targets())?;
                chunk.report(0, &mut results);
                let (results, chosen) = (Arc::new(results), chunk.chosen.as_deref().unwrap_or_default());
                let stepped = (0..rows.len()).filter(|&env| chosen[env]);
                self.finished.extend(stepped.map(|env| (rows.start + env, results.clone(), env)));
                *is_running = false;
            }
        }
        Ok(())
    }
}
