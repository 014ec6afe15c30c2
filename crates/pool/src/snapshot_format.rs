//! What follows a snapshot's header, in every version of the format. `docs/snapshots.md` describes it.

use envyard_core::snapshot::{Header, Reader, Writer};
use envyard_core::{Dict, Result};
use serde::de::IgnoredAny;

use crate::call::EnvState;
use crate::episodes::SavedEpisode;

/// The state of some envs.
pub(crate) struct Snapshot {
    /// Whether they have had their first reset.
    pub is_reset: bool,
    pub states: Vec<EnvState>,
    /// Of a whole pool: each learning filter's statistics, and whether it is frozen.
    pub learnt: Option<(Vec<Dict>, Vec<bool>)>,
}

impl Snapshot {
    pub fn write(&self, header: &Header) -> Result<Vec<u8>> {
        let mut out = Writer::with_header(header)?;
        out.put(&self.is_reset)?;
        for state in &self.states {
            out.put(&state.history)?;
            out.put_bytes(state.bytes.bytes())?;
        }
        self.learnt.iter().filter(|learnt| !learnt.1.is_empty()).try_for_each(|learnt| out.put(learnt))?;
        Ok(out.seal())
    }

    pub fn read(mut input: Reader, num_envs: usize, has_learnt: bool) -> Result<Self> {
        let (is_reset, version) = (input.take_since(2)?.unwrap_or(true), input.version);
        let mut next = |is_last: bool| {
            let (history, bytes) = match input.take_since(2)? {
                Some(history) => (history, input.take_slice()?),
                None => (Default::default(), take_state_of_version_1(&mut input, is_last && has_learnt)?),
            };
            Ok(EnvState { history, bytes: Writer::after(bytes.to_vec()), version, ..EnvState::default() })
        };
        let states = (1..=num_envs).map(|count| next(count == num_envs)).collect::<Result<_>>()?;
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
