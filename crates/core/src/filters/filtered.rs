//! A filter as a layer.

use std::ops::Range;
use std::sync::Arc;

use super::{BatchFilter, Below, Learner, Moves, Records};
use crate::snapshot::{Reader, Writer};
use crate::{
    ActionSink, AgentAxis, AgentTable, Columns, Command, ErrorKind, Flow, Inner, Layer, Layout,
    ObservationCache, Orders, Outcome, Result, Rows, RowsMut, Space, Spec, Value, bail, catch_panic,
};

/// The layouts of one row, observation first.
type Layouts = [Arc<Layout>; 2];

/// A batch as it looks through a filter.
pub struct Filtered {
    name: String,
    filter: Box<dyn BatchFilter>,
    spec: Spec,
    below: Layouts,
    above: Layouts,
    changes_observations: bool,
    /// The inner observations, if the filter needs them.
    latest: Option<ObservationCache>,
    /// The actions to pass on, if the filter changes them.
    actions: Option<Columns>,
    /// What envs showed before a masked call taught the filter more, and which have not moved since.
    kept: Option<(Columns, Vec<bool>)>,
    /// With many agents, by row: whether the agent is reported, and what it does. Otherwise empty.
    present: Vec<bool>,
    agent_commands: Vec<Command>,
}

/// Runs a filter's own code, so that its errors and panics name it.
#[inline]
fn blame<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(None, work).map_err(|error| error.context(format_args!("filter `{name}`")))
}

fn row_layouts(spec: &Spec) -> Layouts {
    match &spec.roster {
        Some(roster) => [&roster.observations, &roster.actions].map(|axis| Arc::new(axis.layout(0).clone())),
        None => [spec.observation.clone(), spec.action.clone()],
    }
}

/// The spec of a batch once a filter has replaced these spaces.
fn changed(spec: &Spec, observation: Option<Space>, action: Option<Space>, watches: bool) -> Result<Spec> {
    let Some(roster) = &spec.roster else {
        let layout = |new: Option<Space>, old: &Arc<Layout>| match new {
            Some(space) => Layout::new(space).map(Arc::new),
            None => Ok(old.clone()),
        };
        let (observation, action) = (layout(observation, &spec.observation)?, layout(action, &spec.action)?);
        return Ok(Spec { observation, action, ..spec.clone() });
    };
    let axis = |new: Option<Space>, old: &AgentAxis, is_read: bool| {
        let is_touched = is_read || new.is_some();
        let new = new.map_or(Ok(old.clone()), |space| AgentAxis::new(&spec.agents, vec![space]))?;
        if is_touched && old.is_shared() {
            bail!(InvalidArgument, "the actions of a turn-based game cannot be filtered; wrap the env");
        }
        if is_touched && !(old.is_stacked() && new.is_stacked()) {
            bail!(InvalidArgument, "the agents' spaces must be equal and of a fixed size");
        }
        Ok(new)
    };
    let roster = crate::Roster {
        idle_action: roster.idle_action.clone().filter(|_| action.is_none()),
        observations: axis(observation, &roster.observations, watches)?,
        actions: axis(action, &roster.actions, false)?,
        takes_turns: roster.takes_turns,
        indices: roster.indices.clone(),
    };
    let (observation, action) = (roster.observations.world().clone(), roster.actions.world().clone());
    Ok(Spec { observation, action, roster: Some(Arc::new(roster)), ..spec.clone() })
}

impl Filtered {
    /// The filter that `new` builds. `name` is for errors and records.
    pub fn new<F: BatchFilter + 'static>(
        inner: &dyn Inner,
        name: &str,
        new: impl FnOnce(&Below) -> Result<F>,
    ) -> Result<Self> {
        Self::boxed(inner, name, |below| Ok(Box::new(new(below)?)))
    }

    pub(super) fn boxed(
        inner: &dyn Inner,
        name: &str,
        new: impl FnOnce(&Below) -> Result<Box<dyn BatchFilter>>,
    ) -> Result<Self> {
        blame(name, || {
            let (old, envs, below) = (inner.spec(), inner.num_envs(), row_layouts(inner.spec()));
            let filter = new(&Below { observation: &below[0], action: &below[1], rows: envs * old.slots() })?;
            let (observation, action) = (filter.observation_space(), filter.action_space());
            let (changes_observations, changes_actions) = (observation.is_some(), action.is_some());
            let spec = changed(old, observation, action, filter.watches())?;
            spec.observation.check_batch(envs).and(spec.action.check_batch(envs))?;
            let needs_latest = changes_observations || filter.watches();
            Ok(Self {
                name: name.to_owned(),
                above: row_layouts(&spec),
                changes_observations,
                latest: needs_latest.then(|| ObservationCache::new(&old.observation, envs)),
                actions: changes_actions.then(|| Columns::zeros(&old.action, envs)),
                kept: None,
                present: vec![false; envs * old.agents.len()],
                agent_commands: vec![Command::Hold; envs * old.agents.len()],
                filter,
                spec,
                below,
            })
        })
    }

    fn rows_of(&self, envs: Range<usize>) -> Range<usize> {
        envs.start * self.spec.slots()..envs.end * self.spec.slots()
    }

    fn note_agents(&mut self, orders: &Orders, outcome: &Outcome) {
        for (row, (command, present)) in self.agent_commands.iter_mut().zip(&mut self.present).enumerate() {
            let world = orders.commands[row / self.spec.slots()];
            *present = if world == Command::Hold { *present } else { outcome.present[row] };
            *command = match world {
                _ if !*present => Command::Hold,
                // To the filter, an agent's episode starts when it joins.
                Command::Step if !orders.live[row] => Command::NextEpisode,
                world => world,
            };
        }
    }

    fn kept(&mut self) -> &mut (Columns, Vec<bool>) {
        let envs = self.latest.as_ref().map_or(0, |latest| latest.is_stale.len());
        self.kept.get_or_insert_with(|| (Columns::zeros(&self.spec.observation, envs), vec![false; envs]))
    }

    /// Before a masked reset or step teaches the filter anything, keeps what the other envs show.
    fn keep_held(&mut self, orders: &Orders, inner: &mut dyn Inner) -> Result<()> {
        if let Some((_, is_kept)) = &mut self.kept {
            orders.moving().for_each(|env| is_kept[env] = false);
        }
        // The resets of same-step autoreset, which have no actions, are part of a step of all envs.
        let is_callers = || !orders.actions.is_empty() || orders.commands.contains(&Command::Reset);
        let is_masked = || orders.commands.contains(&Command::Hold) && is_callers();
        if self.changes_observations && self.filter.learner().is_some() && is_masked() {
            let held: Vec<bool> = orders.commands.iter().map(|&command| command == Command::Hold).collect();
            let mut shown = Columns::zeros(&self.spec.observation, held.len());
            self.observe(Some(&held), &mut shown.rows_mut(), inner)?;
            self.kept = Some((shown, held));
        }
        Ok(())
    }
}

impl Layer for Filtered {
    fn spec(&self) -> Option<&Spec> {
        Some(&self.spec)
    }

    /// Filters the actions, and checks what comes out: envs rely on getting valid ones.
    fn down(&mut self, orders: &Orders) -> Result<()> {
        let Some(actions) = self.actions.as_mut().filter(|_| orders.commands.contains(&Command::Step)) else {
            return Ok(());
        };
        let (slots, [mut ours, mut theirs]) = (self.spec.slots(), [AgentTable::new(), AgentTable::new()]);
        for (row, (command, &live)) in self.agent_commands.iter_mut().zip(orders.live).enumerate() {
            let steps = live && orders.commands[row / slots] == Command::Step;
            *command = if steps { Command::Step } else { Command::Hold };
        }
        let commands = if self.present.is_empty() { orders.commands } else { &self.agent_commands };
        let mut out = actions.rows_mut();
        let mut out = out.by_agent(slots, &self.below[1], &mut ours);
        blame(&self.name, || {
            self.filter.act(
                commands,
                orders.actions.by_agent(slots, &self.above[1], &mut theirs),
                &mut out,
            )?;
            let checked =
                ActionSink::new(&self.below[1], out, &|row| commands[row] != Command::Step).check_all();
            checked.map_err(|error| {
                let env = error.env_index().unwrap_or(0) / slots;
                error.with_kind(ErrorKind::MalformedResult).at_env(env)
            })
        })
    }

    fn orders<'a>(&'a self, given: &Orders<'a>) -> Option<Orders<'a>> {
        self.actions.as_ref().map(|actions| Orders { actions: actions.rows(), ..*given })
    }

    fn up(&mut self, orders: &Orders, outcome: &mut Outcome, inner: &mut dyn Inner) -> Result<Flow> {
        self.keep_held(orders, inner)?;
        self.note_agents(orders, outcome);
        let (slots, mut table, mut observations) = (self.spec.slots(), AgentTable::new(), Rows::NONE);
        if let Some(latest) = &mut self.latest {
            latest.invalidate(orders.commands);
            if self.filter.watches() {
                let latest = latest.refresh(|which, out| inner.observe(which, out))?;
                observations = latest.by_agent(slots, &self.below[0], &mut table);
            }
        }
        let infos = orders.recording.then_some(&mut outcome.infos);
        let mut moves = Moves {
            commands: if self.present.is_empty() { orders.commands } else { &self.agent_commands },
            observations,
            rewards: &mut outcome.rewards,
            terminated: &outcome.terminated,
            records: Records { infos, filter: &self.name, agents: &self.spec.agents, row: 0 },
        };
        if let Some(actions) = self.actions.as_ref().filter(|_| orders.recording) {
            let mut table = AgentTable::new();
            let actions = actions.rows().by_agent(slots, &self.below[1], &mut table);
            for row in (0..actions.len()).filter(|&row| moves.commands[row] == Command::Step) {
                moves.records.of(row).record("action", || actions.value(&self.below[1], row));
            }
        }
        blame(&self.name, || self.filter.update(&mut moves)).map(|()| Flow::Done)
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut, inner: &mut dyn Inner) -> Result<()> {
        let slots = self.spec.slots();
        let Some(latest) = self.latest.as_mut().filter(|_| self.changes_observations) else {
            return inner.observe(which, out);
        };
        let latest = latest.refresh(|which, out| inner.observe(which, out))?;
        let mut observe_run = |envs: Range<usize>| {
            let [mut ours, mut theirs] = [AgentTable::new(), AgentTable::new()];
            let (seen, mut out) = (latest.slice(envs.clone()), out.slice(envs.clone()));
            if let Some((kept, is_kept)) = &self.kept.as_ref().filter(|it| it.1[envs.start]) {
                out.copy_from(kept.rows().slice(envs.clone()), Some(&is_kept[envs]));
                return Ok(());
            }
            let seen = seen.by_agent(slots, &self.below[0], &mut theirs);
            let mut out = out.by_agent(slots, &self.above[0], &mut ours);
            blame(&self.name, || self.filter.observe(envs.start * slots, seen, &mut out))?;
            let present = self.present.get(envs.start * slots..envs.end * slots).unwrap_or_default();
            (0..present.len()).filter(|&row| !present[row]).for_each(|row| out.slice(row..row + 1).clear());
            Ok(())
        };
        let is_kept = self.kept.as_ref().map(|kept| &kept.1).filter(|is_kept| is_kept.contains(&true));
        if which.is_none() && is_kept.is_none() {
            return observe_run(0..latest.len());
        }
        // Runs of envs that are wanted, and are all kept or all not.
        let kind = |env: usize| (which.is_none_or(|which| which[env]), is_kept.is_some_and(|kept| kept[env]));
        let mut first = 0;
        for end in (1..=latest.len()).filter(|&end| end == latest.len() || kind(end) != kind(end - 1)) {
            if kind(first).0 {
                observe_run(first..end)?;
            }
            first = end;
        }
        Ok(())
    }

    fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        if let Some(present) = self.present.get(self.rows_of(env..env + 1)) {
            state.put(present)?;
        }
        state.put(&self.kept.as_ref().filter(|kept| kept.1[env]).map(|kept| kept.0.value(env)))?;
        blame(&self.name, || self.rows_of(env..env + 1).try_for_each(|row| self.filter.save(row, state)))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let mut rows = self.rows_of(env..env + 1);
        if let Some(present) = self.present.get_mut(rows.clone()) {
            let saved: Vec<bool> = match state.take_since(2)? {
                Some(saved) => saved,
                None => {
                    state.take::<Vec<String>>()?.iter().map(|it| it == "Live" || it == "Leaving").collect()
                }
            };
            if saved.len() != present.len() {
                bail!(Snapshot, "the saved filter is of {} agents", saved.len());
            }
            present.copy_from_slice(&saved);
        }
        self.kept.iter_mut().for_each(|kept| kept.1[env] = false);
        if let Some(Some::<Value>(shown)) = state.take_since(2)?.filter(|_| self.changes_observations) {
            let (layout, (kept, is_kept)) = (self.spec.observation.clone(), self.kept());
            is_kept[env] = true;
            kept.rows_mut().set(&layout, env, &shown)?;
        }
        self.latest.iter_mut().for_each(|latest| latest.is_stale[env] = true);
        blame(&self.name, || rows.try_for_each(|row| self.filter.load(row, state)))
    }

    fn learner(&mut self) -> Option<(&str, &mut dyn Learner)> {
        Some((&self.name, self.filter.learner()?))
    }
}
