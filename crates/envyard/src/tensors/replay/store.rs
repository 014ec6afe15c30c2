//! The observations and actions of transitions, as ids of pieces.

use std::ops::Range;
use std::sync::Arc;

use envyard_core::{Layout, Result, Rows, RowsMut, bail};

use super::pieces::Pieces;

/// What a transition's ids stand for, in their order.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Observation,
    Action,
    NextObservation,
}

pub(super) struct Store {
    /// One agent's spaces.
    pub observation: Arc<Layout>,
    pub action: Arc<Layout>,
    /// The observation's leaves, and then the action's.
    pub leaves: Vec<Pieces>,
    /// For each id of a transition, its leaf.
    pub owners: Vec<usize>,
    /// How many of those ids make an observation.
    observation_ids: usize,
}

impl Store {
    /// For `capacity` transitions, and `spare` more that are being added.
    pub fn new(observation: &Layout, action: &Layout, capacity: usize, spare: usize) -> Result<Self> {
        let all = observation.leaves().iter().chain(action.leaves());
        let leaves = all.map(|leaf| Pieces::new(leaf, capacity)).collect::<Result<Vec<_>>>()?;
        let finest = leaves.iter().map(|pieces| pieces.per_value).max().unwrap_or(1);
        let most = (u32::MAX as usize / (2 * finest)).saturating_sub(spare);
        if capacity > most {
            bail!(InvalidArgument, "for values of this size `capacity` has a limit of {most}");
        }
        let owners =
            |of: Range<usize>| Vec::from_iter(of.flat_map(|leaf| vec![leaf; leaves[leaf].per_value]));
        let first_action = observation.leaves().len();
        let (observed, acted) = (owners(0..first_action), owners(first_action..leaves.len()));
        Ok(Self {
            observation: Arc::new(observation.clone()),
            action: Arc::new(action.clone()),
            owners: [&observed[..], &acted, &observed].concat(),
            observation_ids: observed.len(),
            leaves,
        })
    }

    fn leaves_of(&self, part: Part) -> Range<usize> {
        let first_action = self.observation.leaves().len();
        if let Part::Action = part { first_action..self.leaves.len() } else { 0..first_action }
    }

    /// Those of a transition's ids that make one part of it.
    pub fn part<'a>(&self, part: Part, ids: &'a [u32]) -> &'a [u32] {
        let first_next = self.owners.len() - self.observation_ids;
        match part {
            Part::Observation => &ids[..self.observation_ids],
            Part::Action => &ids[self.observation_ids..first_next],
            Part::NextObservation => &ids[first_next..],
        }
    }

    /// Makes room for this many more values of every leaf.
    pub fn reserve(&mut self, values: usize) -> Result<()> {
        self.leaves.iter_mut().try_for_each(|pieces| pieces.reserve(values))
    }

    /// Holds one row as the next part of a transition, and appends its ids.
    pub fn insert(&mut self, part: Part, row: Rows, ids: &mut Vec<u32>) -> Result<()> {
        let leaves = self.leaves_of(part);
        let mut leaves = self.leaves[leaves].iter_mut().enumerate();
        leaves.try_for_each(|(leaf, pieces)| pieces.insert_leaf(row, leaf, ids))
    }

    /// Lets go of a transition, or of its first parts.
    pub fn release(&mut self, ids: &[u32]) {
        ids.iter().zip(&self.owners).for_each(|(&id, &leaf)| self.leaves[leaf].release(id));
    }

    /// Writes one part of a transition to one row. The `coming` transition is the one for the next row.
    pub fn write(&self, part: Part, ids: &[u32], coming: &[u32], mut row: RowsMut) -> Result<()> {
        let (ids, coming, mut start) = (self.part(part, ids), self.part(part, coming), 0);
        for (leaf, pieces) in self.leaves[self.leaves_of(part)].iter().enumerate() {
            pieces.write_leaf(&ids[start..][..pieces.per_value], &coming[start..], &mut row, leaf)?;
            start += pieces.per_value;
        }
        Ok(())
    }
}
