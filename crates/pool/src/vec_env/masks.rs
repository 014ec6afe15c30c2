//! Legal actions, and the global state of worlds.

use envyard_core::{
    Access, ActionMasks, Array, ArrayRef, Columns, Dict, ErrorKind, Generator, Result, Value, bail, error,
};

use super::VecEnv;
use crate::call::Method;
use crate::step::Step;

/// The info under which a world sends its state.
const STATE: &str = "global_state";
const MASK_METHOD: &str = "action_masks";

/// What every env's method has given, or `None` if they lack it.
fn if_there(answers: Result<Vec<Value>>) -> Result<Option<Vec<Value>>> {
    match answers {
        Err(error) if error.kind() == ErrorKind::MissingAttribute => Ok(None),
        answers => answers.map(Some),
    }
}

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
    fn call_each(&mut self, name: &str) -> Result<Vec<Value>> {
        self.attributes(0..self.num_envs(), name, Access::Call(&[], &Dict::new()))
    }

    /// The masks in the observations or infos. If there are none but a method may give some, they are not yet known.
    fn given_masks(&self) -> Result<Option<ActionMasks>> {
        // Filters may flatten or rescale a mask, so it is read below them.
        let bare = &self.chunks[0].chunk.bare_spec;
        let are_observed = ActionMasks::are_observed(&bare.observation, bare.roster.as_deref());
        let is_in_infos =
            self.chunks.iter().any(|it| it.outcome.infos.holders(ActionMasks::KEY).next().is_some());
        if !are_observed && !is_in_infos && (self.lacks_mask_method.get() || self.in_flight() > 0) {
            return Ok(None);
        }
        self.expect_received()?;
        let (movers, roster) = (Vec::from_iter(self.movers()), self.spec.roster.as_ref());
        let Some(mut masks) = ActionMasks::new(&self.spec.action, roster, self.num_envs(), &movers) else {
            self.lacks_mask_method.set(true);
            return Ok(None);
        };
        for episodes in &self.chunks {
            let rows = &episodes.chunk.rows;
            if are_observed {
                let mut seen = Columns::zeros(&bare.observation, rows.len());
                episodes.chunk.observe_bare(&mut seen.rows_mut())?;
                masks.read_observations(rows.start, (seen.layout(), bare.roster.as_deref()), seen.rows())?;
            } else {
                masks.read_infos(rows.start, &episodes.outcome.infos)?;
            }
        }
        Ok(Some(masks).filter(|masks| masks.are_known() || !(are_observed || is_in_infos)))
    }

    /// The masks that the envs' method has given.
    fn answered_masks(
        &self,
        mut masks: ActionMasks,
        answers: Result<Vec<Value>>,
    ) -> Result<Option<ActionMasks>> {
        let answers = if_there(answers)?;
        self.lacks_mask_method.set(answers.is_none());
        for (env, mask) in answers.into_iter().flatten().enumerate() {
            masks.read_value(env, mask, self.spec.takes_turns())?;
        }
        Ok(Some(masks).filter(ActionMasks::are_known))
    }

    fn find_masks(&mut self) -> Result<Option<ActionMasks>> {
        match self.given_masks()? {
            Some(masks) if !masks.are_known() => {
                let answers = self.call_each(MASK_METHOD);
                self.answered_masks(masks, answers)
            }
            given => Ok(given),
        }
    }

    /// The same through a shared reference, with which the chunks can only be asked one after another.
    fn find_masks_in_turn(&self) -> Result<Option<ActionMasks>> {
        let ask = |chunk: &crate::chunk::Chunk| {
            let reply = chunk.call_bare(Method::Invoke(MASK_METHOD.into(), Vec::new(), Dict::new()));
            reply.map(|reply| reply.values).map_err(|error| error.offset_env(chunk.rows.start))
        };
        match self.given_masks()? {
            Some(masks) if !masks.are_known() => {
                let answers = self.chunks.iter().map(|it| ask(&it.chunk)).collect::<Result<Vec<_>>>();
                self.answered_masks(masks, answers.map(|answers| answers.concat()))
            }
            given => Ok(given),
        }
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
    pub fn sample_actions(&self, rng: &mut Generator) -> Result<Columns> {
        let mut actions = Columns::zeros(&self.spec.action, self.num_envs());
        actions.sample(rng)?;
        if self.is_running()
            && let Some(masks) = self.find_masks_in_turn()?
        {
            masks.sample(&mut actions, rng);
        }
        Ok(actions)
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
                if_there(self.call_each(method))?.ok_or(none)?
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
