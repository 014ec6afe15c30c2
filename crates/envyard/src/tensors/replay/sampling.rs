//! Takes transitions out of a replay buffer, with their n-step returns and their weights.

use envyard_core::{Columns, Generator, Result, bail, prefetch};

use super::store::Part;
use super::{MAX_ROWS, ReplayBuffer, ReplayOptions};

/// Added to every priority, so that a transition without an error can still be drawn.
const SMALLEST_PRIORITY: f64 = 1e-6;

/// Transitions from a [`ReplayBuffer`]. A learner's target is `rewards + discounts * value(next_observations)`.
///
/// Each covers `n_steps` steps, or fewer where its episode has ended or the buffer has no more of it.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplayBatch {
    /// Which transitions they are, for [`ReplayBuffer::set_priorities`].
    pub ids: Vec<u64>,
    /// What the actions were chosen from.
    pub observations: Columns,
    /// The actions of the first step, in the space's dtype.
    pub actions: Columns,
    /// The discounted sum of the steps' rewards.
    pub rewards: Vec<f32>,
    /// What the last step led to: at an ending, the episode's last observation.
    pub next_observations: Columns,
    /// `gamma` to the power of the number of steps, or 0 if the last one terminated.
    pub discounts: Vec<f32>,
    /// Whether the last step reached a terminal state.
    pub terminated: Vec<bool>,
    /// Whether the last step was cut short.
    pub truncated: Vec<bool>,
    /// The factors for the losses that make up for priorities: at most 1, and all 1 if sampling is uniform.
    pub weights: Vec<f32>,
}

/// The steps that one sampled transition covers.
#[derive(Clone, Copy)]
struct Run {
    /// The slots of the first and of the last.
    first: usize,
    last: usize,
    reward: f64,
    discount: f64,
}

impl ReplayBuffer {
    /// Draws `size` transitions, each on its own, so that one may come twice.
    pub fn sample(&self, size: usize, rng: &mut Generator) -> Result<ReplayBatch> {
        let mut batch = self.blank_batch(size)?;
        self.sample_into(&mut batch, rng).map(|()| batch)
    }

    /// Draws as many transitions as `batch` has rows, and overwrites it. For spaces of a fixed size it allocates nothing.
    pub fn sample_into(&self, batch: &mut ReplayBatch, rng: &mut Generator) -> Result<()> {
        self.expect_batch(batch)?;
        if self.is_empty() {
            bail!(InvalidState, "the replay buffer is empty; push some steps before you sample");
        }
        let (oldest, len) = (self.ids().start, self.len());
        batch.ids.fill_with(|| match &self.priorities {
            Some(priorities) => {
                oldest + ((priorities.find(rng.random()) + len - self.slot(oldest)) % len) as u64
            }
            None => oldest + rng.up_to(len as u64 - 1),
        });
        self.fill(batch)
    }

    /// The transitions with these [ids](ReplayBuffer::ids), in the order given.
    pub fn take(&self, ids: &[u64]) -> Result<ReplayBatch> {
        if let Some(id) = ids.iter().find(|id| !self.ids().contains(id)) {
            bail!(InvalidArgument, "there is no transition {id}; the buffer holds {:?}", self.ids());
        }
        let mut batch = self.blank_batch(ids.len())?;
        batch.ids.copy_from_slice(ids);
        self.fill(&mut batch).map(|()| batch)
    }

    /// A batch of zeros, for [`ReplayBuffer::sample_into`].
    pub fn blank_batch(&self, size: usize) -> Result<ReplayBatch> {
        if size > MAX_ROWS {
            bail!(InvalidArgument, "a batch of {size} transitions is over the limit of {MAX_ROWS}");
        }
        let (observation, action) = (&self.store.observation, &self.store.action);
        observation.check_batch(size).and(action.check_batch(size))?;
        Ok(ReplayBatch {
            ids: vec![0; size],
            observations: Columns::zeros(observation, size),
            actions: Columns::zeros(action, size),
            rewards: vec![0.0; size],
            next_observations: Columns::zeros(observation, size),
            discounts: vec![0.0; size],
            terminated: vec![false; size],
            truncated: vec![false; size],
            weights: vec![0.0; size],
        })
    }

    /// Gives transitions new priorities, such as the absolute values of their errors.
    ///
    /// One that has left the buffer since it was drawn is passed over. After an error no priority has changed.
    pub fn set_priorities(&mut self, ids: &[u64], priorities: &[f32]) -> Result<()> {
        let (held, ReplayOptions { alpha, capacity, .. }) = (self.ids(), self.options);
        let Some(ours) = &mut self.priorities else {
            bail!(InvalidState, "this buffer samples uniformly; for priorities, give it an `alpha` above 0")
        };
        if ids.len() != priorities.len() {
            bail!(
                InvalidArgument,
                "expected {} priorities, one for each id, got {}",
                ids.len(),
                priorities.len()
            );
        }
        for (&id, &priority) in ids.iter().zip(priorities) {
            if id >= held.end {
                bail!(InvalidArgument, "there is no transition {id}; the buffer holds {held:?}");
            }
            if !(priority >= 0.0 && priority.is_finite()) {
                bail!(
                    InvalidArgument,
                    "the priority of transition {id} must be finite and at least 0, not {priority}"
                );
            }
        }
        for (&id, &priority) in ids.iter().zip(priorities).filter(|(id, _)| held.contains(id)) {
            ours.set((id % capacity as u64) as usize, (f64::from(priority) + SMALLEST_PRIORITY).powf(alpha));
        }
        Ok(())
    }

    /// Changes [`beta`](ReplayOptions::beta), which learners usually raise to 1 in the course of training.
    pub fn set_beta(&mut self, beta: f64) -> Result<()> {
        let options = ReplayOptions { beta, ..self.options };
        options.check().map(|()| self.options = options)
    }

    fn expect_batch(&self, batch: &ReplayBatch) -> Result<()> {
        let (size, store) = (batch.ids.len(), &self.store);
        let columns = [
            (&batch.observations, &store.observation),
            (&batch.actions, &store.action),
            (&batch.next_observations, &store.observation),
        ];
        // Equal layouts need not be compared, bounds and all, if they are the same one.
        let fits = columns.iter().all(|(given, ours)| {
            given.len() == size && (std::sync::Arc::ptr_eq(given.layout(), ours) || given.layout() == *ours)
        }) && [batch.rewards.len(), batch.discounts.len(), batch.weights.len()] == [size; 3]
            && [batch.terminated.len(), batch.truncated.len()] == [size; 2];
        if !fits {
            bail!(
                InvalidArgument,
                "the batch to overwrite is not shaped like this buffer's; use `blank_batch`"
            );
        }
        Ok(())
    }

    fn run_from(&self, id: u64) -> Run {
        let (ReplayOptions { n_steps, gamma, .. }, first) = (self.options, self.slot(id));
        let mut run = Run { first, last: first, reward: self.entries[first].reward, discount: gamma };
        for _ in 1..n_steps {
            let to_next @ 1.. = self.entries[run.last].to_next else { break };
            run.last = self.slot(run.last as u64 + u64::from(to_next));
            run.reward += run.discount * self.entries[run.last].reward;
            run.discount *= gamma;
        }
        run
    }

    /// Writes the transitions whose ids the batch has.
    fn fill(&self, batch: &mut ReplayBatch) -> Result<()> {
        let mut runs = batch.ids.iter().map(|&id| self.run_from(id)).enumerate().peekable();
        while let Some((row, run)) = runs.next() {
            if let Some(slot) = batch.ids.get(row + 2).map(|&id| self.slot(id)) {
                prefetch(&self.entries[slot..=slot]);
                prefetch(self.pieces_of(slot));
            }
            let (end, coming) = (self.entries[run.last], runs.peek().map_or(run, |&(_, coming)| coming));
            (batch.terminated[row], batch.truncated[row]) = (end.terminated, end.truncated);
            batch.rewards[row] = run.reward as f32;
            batch.discounts[row] = if end.terminated { 0.0 } else { run.discount as f32 };
            let odds = self.priorities.as_ref().map(|all| all.least() / all.get(run.first));
            batch.weights[row] = odds.map_or(1.0, |odds| odds.powf(self.options.beta) as f32);
            for (part, slots, out) in [
                (Part::Observation, [run.first, coming.first], &mut batch.observations),
                (Part::NextObservation, [run.last, coming.last], &mut batch.next_observations),
                (Part::Action, [run.first, coming.first], &mut batch.actions),
            ] {
                let [ids, coming] = slots.map(|slot| self.pieces_of(slot));
                self.store.write(part, ids, coming, out.rows_mut().slice(row..row + 1))?;
            }
        }
        Ok(())
    }
}
