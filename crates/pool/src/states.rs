//! The saved states of some envs, in one buffer. The layers write and read each in turn, from the outside in.

use std::ops::Range;

use envyard_core::snapshot::{FORMAT_VERSION, Reader, Writer};
use envyard_core::{Result, Seed, Value};
use serde::{Deserialize, Serialize};

/// A state for each of some consecutive envs.
#[derive(Default, Serialize, Deserialize)]
pub struct States {
    pub(crate) bytes: Writer,
    /// For each env, its bytes that have not been read.
    pub(crate) spans: Vec<Range<usize>>,
    /// The format that they were written in.
    pub(crate) version: u32,
    /// For the first envs. The others have none to speak of.
    pub(crate) histories: Vec<History>,
}

/// What building an env anew needs to know of its past.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// What `set_attr` has set, in order.
    pub attributes: Vec<(String, Value)>,
    pub failures: u32,
    pub rebuilds: u32,
    /// The seed that it was last given.
    pub seed: Option<Seed>,
}

impl States {
    /// Empty states.
    pub(crate) fn new(count: usize) -> Self {
        Self { spans: vec![0..0; count], version: FORMAT_VERSION, ..Self::default() }
    }

    pub(crate) fn history(&mut self, at: usize) -> &mut History {
        self.histories.resize_with(self.histories.len().max(at + 1), History::default);
        &mut self.histories[at]
    }

    /// Has `write` append to each state. It is told the env, counted from `first`, and an error names that.
    #[inline]
    pub fn append_each(
        &mut self,
        first: usize,
        mut write: impl FnMut(usize, &mut Writer) -> Result<()>,
    ) -> Result<()> {
        let (earlier, count) = (std::mem::take(&mut self.bytes), self.spans.len());
        self.bytes.reserve(64);
        for (env, span) in (first..).zip(&mut self.spans) {
            let start = self.bytes.bytes().len();
            self.bytes.append(&earlier.bytes()[span.clone()]);
            write(env, &mut self.bytes).map_err(|error| error.at_env(env))?;
            *span = start..self.bytes.bytes().len();
            if env == first {
                // States of one batch are mostly of about one size.
                self.bytes.reserve((span.len() + span.len() / 8) * (count - 1));
            }
        }
        Ok(())
    }

    /// Has `read` go on reading each state. With `is_last`, it must leave nothing over.
    #[inline]
    pub fn read_each(
        &mut self,
        first: usize,
        is_last: bool,
        mut read: impl FnMut(usize, &mut Reader) -> Result<()>,
    ) -> Result<()> {
        for (env, span) in (first..).zip(&mut self.spans) {
            let mut reader = Reader::new(&self.bytes.bytes()[span.clone()]);
            reader.version = self.version;
            let done =
                read(env, &mut reader).and_then(|()| if is_last { reader.clone().finish() } else { Ok(()) });
            done.map_err(|error| error.at_env(env))?;
            span.start = span.end - reader.rest().len();
        }
        Ok(())
    }

    /// Takes out the states in this range, if there are any at all.
    pub(crate) fn part(&mut self, range: Range<usize>) -> Self {
        if range.len() == self.spans.len() {
            return std::mem::take(self);
        }
        let mut part = Self { version: self.version, ..Self::default() };
        part.append(self, range.start.min(self.spans.len())..range.end.min(self.spans.len()));
        part
    }

    /// Adds some of another's states after ours.
    pub(crate) fn append(&mut self, other: &Self, range: Range<usize>) {
        for (at, history) in other.histories.iter().skip(range.start).take(range.len()).enumerate() {
            *self.history(self.spans.len() + at) = history.clone();
        }
        let spans = &other.spans[range];
        let Some(bytes) = spans.first().zip(spans.last()).map(|(first, last)| first.start..last.end) else {
            return;
        };
        let moved = |offset: usize| offset - bytes.start + self.bytes.bytes().len();
        self.spans.extend(spans.iter().map(|span| moved(span.start)..moved(span.end)));
        self.bytes.append(&other.bytes.bytes()[bytes]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(count: usize) -> States {
        let mut states = States::new(count);
        states.append_each(0, |env, state| state.put(&env)).unwrap();
        states.append_each(0, |env, state| state.put(&"x".repeat(env))).unwrap();
        states
    }

    fn read(mut states: States) -> Vec<(usize, String)> {
        let (mut numbers, mut texts) = (Vec::new(), Vec::new());
        states.read_each(0, false, |_, state| state.take().map(|number| numbers.push(number))).unwrap();
        states.read_each(0, true, |_, state| state.take().map(|text| texts.push(text))).unwrap();
        numbers.into_iter().zip(texts).collect()
    }

    #[test]
    fn parts_join_again_with_their_histories() {
        let mut all = numbered(5);
        all.history(3).rebuilds = 7;
        let (mut front, back) = (all.part(0..2), all.part(2..5));
        assert_eq!(back.histories[1].rebuilds, 7);
        front.append(&back, 0..3);
        assert_eq!(front.histories[3].rebuilds, 7);
        assert_eq!(read(front), Vec::from_iter((0..5).map(|env| (env, "x".repeat(env)))));
    }

    #[test]
    fn bytes_left_over_are_refused_and_name_their_env() {
        let error = numbered(2).read_each(10, true, |_, state| state.take::<usize>().map(drop)).unwrap_err();
        assert_eq!(error.env_index(), Some(10));
        assert!(error.message().contains("left over"), "{error}");
    }
}
