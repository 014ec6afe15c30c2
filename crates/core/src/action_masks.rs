//! Which actions are legal: read from observations, infos or methods, and sampled from.

use std::sync::Arc;

use crate::{
    AgentInfo, AgentTable, Array, ArrayRef, Columns, DType, Element, Generator, Infos, Layout, Leaf, Number,
    Result, Roster, Rows, Space, Value, bail, with_element,
};

/// One row of flags for each agent that can act: one for each value of each discrete part of its action.
pub struct ActionMasks {
    action: Arc<Layout>,
    roster: Option<Arc<Roster>>,
    /// Each row's env and agent.
    rows: Vec<(usize, usize)>,
    /// By agent: its number of flags. Rows are as wide as the largest.
    widths: Vec<usize>,
    width: usize,
    legal: Vec<u8>,
}

/// The first value and the number of values of each element of a Discrete or a MultiDiscrete.
fn choices(leaf: &Leaf) -> Vec<(i128, usize)> {
    let is_discrete = matches!(leaf.space, Space::Discrete { .. } | Space::MultiDiscrete { .. });
    let of_element = |element| {
        let (low, high) = leaf.space.bounds(element)?;
        Some((low.to_int()?, usize::try_from(high.to_int()? - low.to_int()? + 1).ok()?))
    };
    (0..if is_discrete { leaf.shape.iter().product() } else { 0 }).filter_map(of_element).collect()
}

fn push_flags(numbers: ArrayRef, flags: &mut Vec<u8>) {
    match numbers.dtype.size() {
        1 => flags.extend(numbers.bytes.iter().map(|&byte| u8::from(byte != 0))),
        _ => flags.extend(numbers.numbers().map(|number| u8::from(number.to_f64() != 0.0))),
    }
}

/// Gymnasium gives the masks of an action with many parts as a tuple or a dict.
fn push_value(mask: &Value, flags: &mut Vec<u8>) -> Result<()> {
    match mask {
        Value::Array(array) => push_flags(array.view(), flags),
        Value::Dict(parts) => parts.iter().try_for_each(|(_, part)| push_value(part, flags))?,
        Value::List(parts) | Value::Tuple(parts) => parts.iter().try_for_each(|it| push_value(it, flags))?,
        Value::None => {}
        _ => flags.push(u8::from(mask.as_float().map_err(|error| error.context("action mask"))? != 0.0)),
    }
    Ok(())
}

fn is_mask(leaf: &Leaf) -> bool {
    leaf.path.split('.').next() == Some(ActionMasks::KEY)
}

impl ActionMasks {
    /// The key under which observations and infos hold a mask.
    pub const KEY: &str = "action_mask";

    /// Masks that have not been read yet, or `None` if no action is discrete. Only games have `movers`.
    pub fn new(
        action: &Arc<Layout>,
        roster: Option<&Arc<Roster>>,
        envs: usize,
        movers: &[usize],
    ) -> Option<Self> {
        let agents = roster.map_or(1, |roster| roster.num_agents());
        let width_of = |agent| {
            let leaves = roster.map_or(&**action, |roster| roster.actions.layout(agent)).leaves();
            leaves.iter().flat_map(choices).fold(0usize, |sum, (_, count)| sum.saturating_add(count))
        };
        let widths: Vec<usize> = (0..agents).map(width_of).collect();
        let width = widths.iter().copied().max().filter(|&width| width > 0)?;
        let rows = match movers.is_empty() {
            true => (0..envs * agents).map(|slot| (slot / agents, slot % agents)).collect(),
            false => movers.iter().copied().enumerate().collect(),
        };
        Some(Self { action: action.clone(), roster: roster.cloned(), rows, widths, width, legal: Vec::new() })
    }

    /// Whether observations of this layout, or those of some agent of this roster, hold a mask.
    pub fn are_observed(observation: &Layout, roster: Option<&Roster>) -> bool {
        let has_mask = |layout: &Layout| layout.leaves().iter().any(is_mask);
        roster.map_or_else(
            || has_mask(observation),
            |roster| (0..roster.num_agents()).any(|agent| has_mask(roster.observations.layout(agent))),
        )
    }

    /// Has `read` append the flags of each row of `envs`. An agent for which it has none may do anything.
    fn read(
        &mut self,
        envs: std::ops::Range<usize>,
        mut read: impl FnMut(usize, usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let rows = [envs.start, envs.end].map(|env| self.rows.partition_point(|row| row.0 < env));
        let mut flags = Vec::new();
        for row in rows[0]..rows[1] {
            let ((env, agent), width) = (self.rows[row], self.width);
            flags.clear();
            read(env - envs.start, agent, &mut flags).map_err(|error| error.at_env(env))?;
            let (given, wanted) = (flags.len(), self.widths[agent]);
            if given == 0 || wanted == 0 {
                continue;
            }
            if given != wanted {
                bail!(
                    InvalidArgument,
                    "the action mask of env {env} has {given} entries for {wanted} actions"
                );
            }
            if self.legal.is_empty() {
                let all = |&(_, agent): &(usize, usize)| (agent, 0..width);
                let all = self.rows.iter().map(all);
                let widths = &self.widths;
                self.legal
                    .extend(all.flat_map(|(agent, row)| row.map(move |at| u8::from(at < widths[agent]))));
            }
            self.legal[row * width..][..given].copy_from_slice(&flags);
        }
        Ok(())
    }

    /// Whether any env has given a mask.
    pub fn are_known(&self) -> bool {
        !self.legal.is_empty()
    }

    /// Reads the observations of the envs from `first` on, which have this layout and roster.
    pub fn read_observations(
        &mut self,
        first: usize,
        (layout, roster): (&Layout, Option<&Roster>),
        observations: Rows,
    ) -> Result<()> {
        let mut table = AgentTable::new();
        self.read(first..first + observations.len(), |env, agent, flags| {
            let (layout, row) = match roster.map(|roster| &roster.observations) {
                Some(axis) => (axis.layout(agent), axis.row(observations, env, agent, &mut table)),
                None => (layout, observations.slice(env..env + 1)),
            };
            for (index, leaf) in layout.leaves().iter().enumerate().filter(|(_, leaf)| is_mask(leaf)) {
                match leaf.dtype {
                    Some(dtype) => push_flags(ArrayRef { dtype, bytes: row.bytes(index) }, flags),
                    None => push_value(&row.values(index)[0], flags)?,
                }
            }
            Ok(())
        })
    }

    /// Reads the infos of the envs from `first` on.
    pub fn read_infos(&mut self, first: usize, infos: &Infos) -> Result<()> {
        infos.holders(Self::KEY).try_for_each(|env| {
            self.read_value(first + env, infos.get(env, Self::KEY).unwrap_or_default(), false)
        })
    }

    /// Reads one env's mask. That of a world is by agent, unless it is only `of_mover`.
    pub fn read_value(&mut self, env: usize, mask: Value, of_mover: bool) -> Result<()> {
        let mask = match (&self.roster, mask) {
            (Some(roster), Value::List(each)) if !of_mover && each.len() == roster.num_agents() => {
                AgentInfo::Keyed(each.into_iter().map(Some).collect())
            }
            (Some(roster), mask) if !of_mover => AgentInfo::new(mask, roster),
            (_, mask) => AgentInfo::Shared(mask),
        };
        self.read(env..env + 1, |_, agent, flags| push_value(&mask.of(agent).unwrap_or_default(), flags))
    }

    /// The flags as `[env, action]` or, where agents act at the same time, as `[env, agent, action]`.
    pub fn to_array(&self) -> Result<Array> {
        let shape = match self.roster.as_ref().filter(|roster| !roster.takes_turns) {
            Some(_) => vec![self.rows.len() / self.widths.len(), self.widths.len(), self.width],
            None => vec![self.rows.len(), self.width],
        };
        Array::from_ref(&shape, ArrayRef { dtype: DType::Bool, bytes: &self.legal })
    }

    /// Replaces the discrete parts of `actions` by legal ones. A part that has no legal value stays.
    pub fn sample(&self, actions: &mut Columns, rng: &mut Generator) {
        let axis = self.roster.as_ref().map(|roster| &roster.actions);
        let layout_of = |agent| axis.map_or(&*self.action, |axis| axis.layout(agent));
        let all_choices: Vec<Vec<_>> = (0..self.widths.len())
            .map(|agent| layout_of(agent).leaves().iter().map(choices).collect())
            .collect();
        let (mut worlds, mut table) = (actions.rows_mut(), AgentTable::new());
        for (&(env, agent), mut flags) in self.rows.iter().zip(self.legal.chunks_exact(self.width)) {
            let mut row = match axis {
                Some(axis) => axis.row_mut(&mut worlds, env, agent, &mut table),
                None => worlds.slice(env..env + 1),
            };
            for (index, leaf) in layout_of(agent).leaves().iter().enumerate() {
                for (element, &(first, count)) in all_choices[agent][index].iter().enumerate() {
                    let own = flags.split_off(..count).unwrap_or_default();
                    let (Some(chosen), Some(dtype)) = (choose(own, rng), leaf.dtype) else { continue };
                    with_element!(dtype, T => {
                        let value = T::from_number(Number::Int(first + chosen as i128)).unwrap_or_default();
                        let slot = &mut row.bytes_mut(index)[element * size_of::<T>()..][..size_of::<T>()];
                        slot.copy_from_slice(bytemuck::bytes_of(&value));
                    });
                }
            }
        }
    }
}

/// The index of a random flag among those that are set.
fn choose(flags: &[u8], rng: &mut Generator) -> Option<usize> {
    let count = flags.iter().map(|&flag| u64::from(flag)).sum::<u64>();
    let place = rng.up_to(count.checked_sub(1)?);
    (0..flags.len()).filter(|&at| flags[at] != 0).nth(place as usize)
}
