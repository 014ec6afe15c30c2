//! Legal actions, and the global state of worlds.

use envyard_core::{
    Access, ActionMasks, Array, ArrayRef, Columns, Dict, ErrorKind, Generator, Result, Value, bail, error,
};

use super::VecEnv;
use crate::step::Step;

/// The info under which a world sends its state.
const STATE: &str = "global_state";

impl Step {
    /// The masks that these results hold, in their observations or else their infos. `actions` gives the layout.
    #[doc(hidden)]
    pub fn action_masks(&self, actions: &Columns) -> Result<Option<ActionMasks>> {
        let (layout, roster) = (self.observations.layout(), self.roster.0.as_ref());
        let are_observed = ActionMasks::are_observed(layout, roster.map(|it| &**it));
        let is_given = are_observed || self.infos.holders(ActionMasks::KEY).next().is_some();
        // Results that have been deserialised do not know their agents.
        if !is_given || roster.is_none() != self.live.is_empty() || actions.len() != self.over.len() {
            return Ok(None);
        }
        let Some(mut masks) = ActionMasks::new(actions.layout(), roster, actions.len(), &self.agent) else {
            return Ok(None);
        };
        match are_observed {
            true => masks.read_observations(0, (layout, roster.map(|it| &**it)), self.observations.rows())?,
            false => masks.read_infos(0, &self.infos)?,
        }
        Ok(Some(masks).filter(ActionMasks::are_known))
    }
}

impl VecEnv {
    /// What every env's method gives, or `None` if they lack it.
    fn call_if_there(&mut self, name: &str) -> Result<Option<Vec<Value>>> {
        match self.attributes(0..self.num_envs(), name, Access::Call(&[], &Dict::new())) {
            Err(error) if error.kind() == ErrorKind::MissingAttribute => Ok(None),
            values => values.map(Some),
        }
    }

    fn find_masks(&mut self) -> Result<Option<ActionMasks>> {
        // Filters may flatten or rescale a mask, so it is read below them.
        let bare = self.chunks[0].chunk.bare_spec();
        let are_observed = ActionMasks::are_observed(&bare.observation, bare.roster.as_deref());
        let is_in_infos =
            self.chunks.iter().any(|it| it.outcome.infos.holders(ActionMasks::KEY).next().is_some());
        if !are_observed && !is_in_infos && (self.lacks_mask_method || self.in_flight() > 0) {
            return Ok(None);
        }
        self.expect_received()?;
        let (movers, roster) = (Vec::from_iter(self.movers()), self.spec.roster.as_ref());
        let Some(mut masks) = ActionMasks::new(&self.spec.action, roster, self.num_envs(), &movers) else {
            self.lacks_mask_method = true;
            return Ok(None);
        };
        for episodes in &mut self.chunks {
            let (rows, bare) = (episodes.chunk.rows.clone(), episodes.chunk.bare_spec());
            if are_observed {
                let (roster, mut seen) = (bare.roster.clone(), Columns::zeros(&bare.observation, rows.len()));
                episodes.chunk.observe_bare(&mut seen.rows_mut())?;
                masks.read_observations(rows.start, (seen.layout(), roster.as_deref()), seen.rows())?;
            } else {
                masks.read_infos(rows.start, &episodes.outcome.infos)?;
            }
        }
        if !are_observed && !is_in_infos {
            let answers = self.call_if_there("action_masks")?;
            self.lacks_mask_method = answers.is_none();
            for (env, mask) in answers.into_iter().flatten().enumerate() {
                masks.read_value(env, mask, !movers.is_empty())?;
            }
        }
        Ok(Some(masks).filter(ActionMasks::are_known))
    }

    /// Which actions are legal now, as booleans `[env, action]`. Where agents act at once, `[env, agent, action]`.
    ///
    /// Envs give them as `action_mask` in the observation or the info, or through a method `action_masks`.
    pub fn action_masks(&mut self) -> Result<Array> {
        self.expect_running()?;
        self.expect_received()?;
        let masks = self.find_masks()?.ok_or_else(|| {
            let ways = "`action_mask` in the observation or the info, or a method `action_masks`";
            error!(
                MissingAttribute,
                "{} has no action masks, which need discrete actions and {ways}", self.options.id
            )
        })?;
        masks.to_array()
    }

    /// A random action for each env. Once the envs have been reset, it is a legal one if they have masks.
    pub fn sample_actions(&mut self, rng: &mut Generator) -> Result<Columns> {
        let mut actions = Columns::zeros(&self.spec.action, self.num_envs());
        self.sample_actions_into(rng, &mut actions).map(|()| actions)
    }

    /// The same, into the actions of an earlier call.
    #[doc(hidden)]
    pub fn sample_actions_into(&mut self, rng: &mut Generator, actions: &mut Columns) -> Result<()> {
        actions.sample(rng)?;
        if self.is_running()
            && let Some(masks) = self.find_masks()?
        {
            masks.sample(actions, rng);
        }
        Ok(())
    }

    /// Each world's global state after the latest reset or step, as `[env, ...]`.
    ///
    /// From the first call on, Python worlds send it with every step, as the info `global_state`.
    pub fn state(&mut self) -> Result<Array> {
        self.expect_running()?;
        self.expect_received()?;
        let infos = self.chunks.iter().map(|chunk| &chunk.outcome.infos);
        let sent = infos.flat_map(|infos| (0..infos.num_envs()).map(|env| infos.get(env, STATE))).collect();
        let method =
            if self.workers.is_some() && self.spec.roster.is_some() { "send_state" } else { "state" };
        let states: Vec<Value> = match sent {
            Some(states) => states,
            None => {
                let none = error!(MissingAttribute, "{} has no global state", self.options.id);
                self.call_if_there(method)?.ok_or(none)?
            }
        };
        let (first, mut bytes) = (states[0].as_array()?, Vec::new());
        for (env, state) in states.iter().enumerate() {
            let state = state.as_array()?;
            if (state.dtype(), state.shape()) != (first.dtype(), first.shape()) {
                bail!(
                    FailedConversion,
                    "the state of env {env} differs from the first in its shape or dtype"
                );
            }
            bytes.extend_from_slice(state.bytes());
        }
        Array::from_ref(
            &[&[states.len()], first.shape()].concat(),
            ArrayRef { dtype: first.dtype(), bytes: &bytes },
        )
    }
}
