//! Shows the last few observations together.

use std::sync::Arc;

use crate::snapshot::{Reader, Writer};
use crate::{Columns, Command, Layout, Orders, Outcome, Result, RowsMut, Sim, Spec, bail, forward_to_inner};

/// What fills the stack when an episode starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// Copies of the first observation.
    First,
    /// Zeros.
    Zeros,
}

/// Gives every leaf of the observation a new first axis, oldest first.
pub struct FrameStack {
    inner: Box<dyn Sim>,
    spec: Spec,
    padding: Padding,
    depth: usize,
    latest: Columns,
    /// Each env's stack, as a ring that starts at its `oldest`.
    rings: Columns,
    oldest: Vec<usize>,
    moved: Vec<bool>,
}

impl FrameStack {
    /// Wraps a batch of single-agent envs whose observations have a fixed size.
    pub fn new(inner: Box<dyn Sim>, depth: usize, padding: Padding) -> Result<Self> {
        let (single, envs) = (&inner.spec().observation, inner.num_envs());
        if depth == 0 {
            bail!(InvalidArgument, "a stack must hold at least one observation");
        }
        if single.leaves().iter().any(|leaf| leaf.dtype.is_none()) || !inner.spec().agents.is_empty() {
            bail!(
                InvalidArgument,
                "only one agent's observations of a fixed size can be stacked, not {}",
                single.space()
            );
        }
        let observation = Arc::new(Layout::new(single.space().stacked(depth)?)?);
        observation.check_batch(envs)?;
        Ok(Self {
            padding,
            depth,
            latest: Columns::zeros(single, envs),
            rings: Columns::zeros(&observation, envs),
            oldest: vec![0; envs],
            moved: vec![false; envs],
            spec: Spec { observation, ..inner.spec().clone() },
            inner,
        })
    }

    fn push(&mut self, env: usize, starts_episode: bool) {
        let (latest, mut rings) = (self.latest.rows().slice(env..env + 1), self.rings.rows_mut());
        let mut ring = rings.slice(env..env + 1);
        for leaf in 0..latest.leaves() {
            let (frame, ring) = (latest.bytes(leaf), ring.bytes_mut(leaf));
            for (place, held) in ring.chunks_exact_mut(frame.len().max(1)).enumerate() {
                if place == self.oldest[env] || starts_episode && self.padding == Padding::First {
                    held.copy_from_slice(frame);
                } else if starts_episode {
                    held.fill(0);
                }
            }
        }
        self.oldest[env] = (self.oldest[env] + 1) % self.depth;
    }

    /// One leaf of one env's stack, in order, as two pieces.
    fn pieces(&self, env: usize, leaf: usize) -> [&[u8]; 2] {
        let ring = self.rings.rows().slice(env..env + 1).bytes(leaf);
        let (newer, older) = ring.split_at(ring.len() / self.depth * self.oldest[env]);
        [older, newer]
    }
}

impl Sim for FrameStack {
    forward_to_inner!(size, start);

    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.inner.advance(orders, outcome)?;
        self.moved
            .iter_mut()
            .zip(orders.commands)
            .for_each(|(moved, &command)| *moved = command != Command::Hold);
        self.inner.observe(Some(&self.moved), &mut self.latest.rows_mut())?;
        for (env, command) in
            orders.commands.iter().enumerate().filter(|(_, command)| **command != Command::Hold)
        {
            self.push(env, command.starts_episode());
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        for env in (0..self.oldest.len()).filter(|&env| which.is_none_or(|which| which[env])) {
            let mut out = out.slice(env..env + 1);
            for leaf in 0..self.spec.observation.leaves().len() {
                let [older, newer] = self.pieces(env, leaf);
                let (front, back) = out.bytes_mut(leaf).split_at_mut(older.len());
                front.copy_from_slice(older);
                back.copy_from_slice(newer);
            }
        }
        Ok(())
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        for leaf in 0..self.spec.observation.leaves().len() {
            state.put_bytes(&self.pieces(env, leaf).concat())?;
        }
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        for leaf in 0..self.spec.observation.leaves().len() {
            state.take_into(self.rings.rows_mut().slice(env..env + 1).bytes_mut(leaf))?;
        }
        self.oldest[env] = 0;
        self.inner.load(env, state)
    }
}
