//! Keeps some parts of a Dict or a Tuple observation.

use super::{BatchFilter, Below, no_state_by_row};
use crate::{Args, Result, Rows, RowsMut, Space, Value, bail};

/// What is kept of a space.
pub(super) struct Kept {
    space: Space,
    /// For each of its leaves, the leaf of the whole observation that it shows.
    sources: Vec<usize>,
    /// The place in `filter_keys` of the first key that keeps any of it.
    rank: usize,
}

/// A walk through the observation's space.
struct Selection {
    picked: Option<Vec<String>>,
    dropped: Vec<String>,
    paths_seen: Vec<String>,
    leaves_seen: usize,
}

impl Selection {
    /// What is kept of the part `name` of the space at `parent`. That has a `rank` if it is picked as a whole.
    fn part(&mut self, space: &Space, parent: &str, name: String, rank: Option<usize>) -> Option<Kept> {
        let path = if parent.is_empty() { name } else { format!("{parent}.{name}") };
        let rank = rank.or(self.picked.iter().flatten().position(|key| *key == path));
        self.paths_seen.push(path.clone());
        self.whole(space, &path, rank).filter(|_| !self.dropped.contains(&path))
    }

    fn whole(&mut self, space: &Space, path: &str, rank: Option<usize>) -> Option<Kept> {
        let parts: Vec<(Value, &Space)> = match space {
            Space::Dict(entries) => entries.iter().map(|(key, part)| (key.clone(), part)).collect(),
            Space::Tuple(parts) => parts.iter().enumerate().map(|(at, part)| (at.into(), part)).collect(),
            _ => {
                self.leaves_seen += 1;
                return Some(Kept { space: space.clone(), sources: vec![self.leaves_seen - 1], rank: rank? });
            }
        };
        let keep = |(key, part): (Value, _)| self.part(part, path, key.as_name(), rank).map(|it| (key, it));
        let mut kept: Vec<_> = parts.into_iter().filter_map(keep).collect();
        let is_tuple = matches!(space, Space::Tuple(_));
        if is_tuple {
            kept.sort_by_key(|(_, part)| part.rank);
        }
        let rank = kept.iter().map(|(_, part)| part.rank).min()?;
        let sources = kept.iter().flat_map(|(_, part)| &part.sources).copied().collect();
        let entries = kept.into_iter().map(|(key, part)| (key, part.space));
        let space = match is_tuple {
            true => Space::Tuple(entries.map(|(_, part)| part).collect()),
            false => Space::dict(entries),
        };
        Some(Kept { space, sources, rank })
    }
}

pub(super) fn observation(below: &Below, args: &mut Args) -> Result<Kept> {
    let paths = |keys: &Value| Ok(keys.as_items()?.iter().map(Value::as_name).collect::<Vec<_>>());
    let (picked, dropped) = (args.read("filter_keys", paths)?, args.read("drop_keys", paths)?);
    let space = below.observation.space();
    if picked.is_none() && dropped.is_none() {
        bail!(InvalidArgument, "it needs `filter_keys`, the keys to keep, or `drop_keys`");
    }
    if !matches!(space, Space::Dict(_) | Space::Tuple(_)) {
        bail!(InvalidArgument, "it needs a Dict or a Tuple, and the space is {space}");
    }
    let rank = picked.is_none().then_some(0);
    let mut selection =
        Selection { picked, dropped: dropped.unwrap_or_default(), paths_seen: Vec::new(), leaves_seen: 0 };
    let kept = selection.whole(space, "", rank);
    let Selection { picked, dropped, paths_seen, .. } = &selection;
    if let Some(key) = picked.iter().flatten().chain(dropped).find(|key| !paths_seen.contains(key)) {
        bail!(InvalidArgument, "the observation has no key {key:?}; its keys are {paths_seen:?}");
    }
    let Some(kept) = kept else { bail!(InvalidArgument, "no part of the observation would be left") };
    Ok(kept)
}

impl BatchFilter for Kept {
    no_state_by_row!();

    fn observation_space(&self) -> Option<Space> {
        Some(self.space.clone())
    }

    fn observe(&mut self, _: usize, seen: Rows, out: &mut RowsMut) -> Result<()> {
        self.sources.iter().enumerate().for_each(|(leaf, &source)| out.copy_column(leaf, seen, source));
        Ok(())
    }
}
