//! What follows a snapshot's header, in every version of the format. `docs/snapshots.md` describes it.

use envyard_core::snapshot::{Header, Reader, Writer};
use envyard_core::{Dict, Result};
use serde::de::IgnoredAny;

use crate::episodes::SavedEpisode;
use crate::states::States;

/// The state of some envs.
pub(crate) struct Snapshot {
    /// Whether they have had their first reset.
    pub is_reset: bool,
    pub states: States,
    /// Of a whole pool: each learning filter's statistics, and whether it is frozen.
    pub learnt: Option<(Vec<Dict>, Vec<bool>)>,
}

impl Snapshot {
    pub fn write(&self, header: &Header) -> Result<Vec<u8>> {
        let mut out = Writer::with_header(header)?;
        let States { bytes, spans, histories, .. } = &self.states;
        out.reserve(bytes.bytes().len() + 5 * spans.len() + 64);
        out.put(&(self.is_reset, histories))?;
        spans.iter().try_for_each(|span| out.put_bytes(&bytes.bytes()[span.clone()]))?;
        self.learnt.iter().filter(|learnt| !learnt.1.is_empty()).try_for_each(|learnt| out.put(learnt))?;
        Ok(out.seal())
    }

    pub fn read(mut input: Reader, num_envs: usize, has_learnt: bool) -> Result<Self> {
        let (is_reset, histories) = input.take_since(2)?.unwrap_or((true, Vec::new()));
        let mut states = States { histories, version: input.version, ..States::new(num_envs) };
        states.append_each(0, |env, state| {
            let is_last = env + 1 == num_envs;
            let bytes = if input.version == 1 {
                take_state_of_version_1(&mut input, is_last && has_learnt)
            } else {
                input.take_slice()
            };
            bytes.map(|bytes| state.append(bytes))
        })?;
        let learnt = has_learnt.then(|| input.take()).transpose()?;
        input.finish().map(|()| Self { is_reset, states, learnt })
    }
}

/// Version 1 gives no length. A state ends where the next begins, or before what the filters have learnt.
fn take_state_of_version_1<'a>(input: &mut Reader<'a>, precedes_learnt: bool) -> Result<&'a [u8]> {
    let start = input.rest();
    input.take::<SavedEpisode>()?;
    while !input.rest().is_empty() && input.clone().take::<SavedEpisode>().is_err() {
        let mut after = input.clone();
        after.take::<IgnoredAny>()?;
        if precedes_learnt && after.rest().is_empty() {
            break;
        }
        *input = after;
    }
    Ok(&start[..start.len() - input.rest().len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_of_version_1_are_told_apart_and_from_what_filters_have_learnt() {
        let state = |steps: u32| {
            let (mut state, episode): (_, SavedEpisode) =
                (Writer::default(), (false, steps, None, Default::default(), Dict::new()));
            state.put(&episode).and(state.put(&steps)).and(state.put(&([1.5, 2.5], "an env"))).unwrap();
            state.bytes().to_vec()
        };
        for has_learnt in [false, true] {
            let (mut body, learnt) = (Writer::default(), (vec![Dict::new().with("count", 3)], vec![true]));
            body.append(&[state(4), state(300)].concat());
            if has_learnt {
                body.put(&learnt).unwrap();
            }
            let mut input = Reader::new(body.bytes());
            input.version = 1;
            let read = Snapshot::read(input, 2, has_learnt).unwrap();
            let states =
                Vec::from_iter(read.states.spans.iter().map(|span| &read.states.bytes.bytes()[span.clone()]));
            assert_eq!(states, [state(4), state(300)]);
            assert_eq!((read.is_reset, read.learnt), (true, has_learnt.then_some(learnt)));
        }
    }
}
