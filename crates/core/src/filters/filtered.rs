//! Puts a filter around a batch.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BatchFilter, Below, Learner, Moves, Records};
use crate::snapshot::{Reader, Writer};
use crate::wrappers::catch_panic;
use crate::{
    ActionSink, AgentAxis, AgentTable, Columns, Command, ErrorKind, Layout, Orders, Outcome, Remote, Result,
    Rows, RowsMut, Sim, Space, Spec, bail, forward_to_inner,
};

/// How far an agent has come in its world's episode.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Seat {
    Waiting,
    Live,
    /// Reported for the last time.
    Leaving,
    Gone,
}

/// The layouts of one row, observation first.
type Layouts = [Arc<Layout>; 2];

/// A batch as it looks through a filter.
pub struct Filtered {
    inner: Box<dyn Sim>,
    name: String,
    filter: Box<dyn BatchFilter>,
    spec: Spec,
    below: Layouts,
    above: Layouts,
    changes_observations: bool,
    /// The inner observations, if the filter needs them, and which of them are out of date.
    latest: Option<(Columns, Vec<bool>)>,
    /// The actions to pass on, if the filter changes them.
    actions: Option<Columns>,
    /// Whether `start` has filtered the actions of the coming `advance`.
    has_acted: bool,
    /// With many agents, by row. Otherwise empty.
    seats: Vec<Seat>,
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
        if is_touched && !(old.is_stacked() && new.is_stacked()) {
            bail!(InvalidArgument, "the agents' spaces must be equal and of a fixed size");
        }
        Ok(new)
    };
    let roster = crate::Roster {
        idle_action: roster.idle_action.clone().filter(|_| action.is_none()),
        observations: axis(observation, &roster.observations, watches)?,
        actions: axis(action, &roster.actions, false)?,
    };
    let (observation, action) = (roster.observations.world().clone(), roster.actions.world().clone());
    Ok(Spec { observation, action, roster: Some(Arc::new(roster)), ..spec.clone() })
}

impl Filtered {
    /// Wraps a batch in the filter that `new` builds. `name` is for errors and records.
    pub fn around<F: BatchFilter + 'static>(
        inner: Box<dyn Sim>,
        name: &str,
        new: impl FnOnce(&Below) -> Result<F>,
    ) -> Result<Box<dyn Sim>> {
        Self::boxed(inner, name, |below| Ok(Box::new(new(below)?)))
    }

    pub(super) fn boxed(
        inner: Box<dyn Sim>,
        name: &str,
        new: impl FnOnce(&Below) -> Result<Box<dyn BatchFilter>>,
    ) -> Result<Box<dyn Sim>> {
        blame(name, || {
            let (old, envs, below) = (inner.spec(), inner.num_envs(), row_layouts(inner.spec()));
            let filter = new(&Below { observation: &below[0], action: &below[1], rows: envs * old.slots() })?;
            let (observation, action) = (filter.observation_space(), filter.action_space());
            let (changes_observations, changes_actions) = (observation.is_some(), action.is_some());
            let spec = changed(old, observation, action, filter.watches())?;
            spec.observation.check_batch(envs).and(spec.action.check_batch(envs))?;
            let latest = || (Columns::zeros(&old.observation, envs), vec![true; envs]);
            Ok(Box::new(Self {
                name: name.to_owned(),
                above: row_layouts(&spec),
                changes_observations,
                latest: (changes_observations || filter.watches()).then(latest),
                actions: changes_actions.then(|| Columns::zeros(&old.action, envs)),
                has_acted: false,
                seats: vec![Seat::Waiting; envs * old.agents.len()],
                agent_commands: vec![Command::Hold; envs * old.agents.len()],
                filter,
                spec,
                below,
                inner,
            }) as Box<dyn Sim>)
        })
    }

    fn rows_of(&self, env: usize) -> Range<usize> {
        env * self.spec.slots()..(env + 1) * self.spec.slots()
    }

    /// Filters the actions, and checks what comes out: envs rely on getting valid ones.
    fn act(&mut self, orders: &Orders) -> Result<()> {
        let Some(actions) = self.actions.as_mut().filter(|_| orders.commands.contains(&Command::Step)) else {
            return Ok(());
        };
        let (slots, [mut ours, mut theirs]) = (self.spec.slots(), [AgentTable::new(), AgentTable::new()]);
        for (row, (command, &seat)) in self.agent_commands.iter_mut().zip(&self.seats).enumerate() {
            let steps = seat == Seat::Live && orders.commands[row / slots] == Command::Step;
            *command = if steps { Command::Step } else { Command::Hold };
        }
        let commands = if self.seats.is_empty() { orders.commands } else { &self.agent_commands };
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

    fn note_seats(&mut self, commands: &[Command], outcome: &Outcome) {
        for (row, (command, seat)) in self.agent_commands.iter_mut().zip(&mut self.seats).enumerate() {
            let world = commands[row / self.spec.slots()];
            let is_new = world.starts_episode() || *seat == Seat::Waiting;
            let ended = outcome.terminated[row] | outcome.truncated[row];
            (*command, *seat) = match (world, outcome.present[row]) {
                (Command::Hold, _) => (Command::Hold, *seat),
                (_, false) => (Command::Hold, if is_new { Seat::Waiting } else { Seat::Gone }),
                // To the filter, an agent's episode starts when it joins.
                (_, true) => (
                    if is_new && world == Command::Step { Command::NextEpisode } else { world },
                    if ended { Seat::Leaving } else { Seat::Live },
                ),
            };
        }
    }

    fn refresh(&mut self) -> Result<()> {
        let Some((latest, stale)) = &mut self.latest else { return Ok(()) };
        let count = stale.iter().filter(|&&stale| stale).count();
        if count > 0 {
            self.inner.observe(Some(&stale[..]).filter(|_| count < stale.len()), &mut latest.rows_mut())?;
            stale.fill(false);
        }
        Ok(())
    }

    fn observe_run(&mut self, envs: Range<usize>, out: &mut RowsMut) -> Result<()> {
        let (slots, [mut ours, mut theirs]) = (self.spec.slots(), [AgentTable::new(), AgentTable::new()]);
        let seen = self.latest.as_ref().map_or(Rows::NONE, |(latest, _)| latest.rows().slice(envs.clone()));
        let (seen, mut out) = (seen.by_agent(slots, &self.below[0], &mut theirs), out.slice(envs.clone()));
        let mut out = out.by_agent(slots, &self.above[0], &mut ours);
        blame(&self.name, || self.filter.observe(envs.start * slots, seen, &mut out))?;
        let seats = self.seats.get(envs.start * slots..envs.end * slots).unwrap_or_default();
        for row in (0..seats.len()).filter(|&row| matches!(seats[row], Seat::Waiting | Seat::Gone)) {
            out.slice(row..row + 1).clear();
        }
        Ok(())
    }
}

/// The orders with the filtered actions, if there are any.
fn passed_on<'a>(orders: &Orders<'a>, actions: &'a Option<Columns>) -> Orders<'a> {
    Orders { actions: actions.as_ref().map_or(orders.actions, Columns::rows), ..*orders }
}

impl Sim for Filtered {
    forward_to_inner!(size);

    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn start(&mut self, orders: &Orders) -> Result<()> {
        self.act(orders)?;
        self.has_acted = true;
        self.inner.start(&passed_on(orders, &self.actions))
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.inner.remote()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        if !std::mem::take(&mut self.has_acted) {
            self.act(orders)?;
        }
        self.inner.advance(&passed_on(orders, &self.actions), outcome)?;
        self.note_seats(orders.commands, outcome);
        if let Some((_, stale)) = &mut self.latest {
            stale
                .iter_mut()
                .zip(orders.commands)
                .for_each(|(stale, &command)| *stale |= command != Command::Hold);
        }
        if self.filter.watches() {
            self.refresh()?;
        }
        let (slots, mut table) = (self.spec.slots(), AgentTable::new());
        let watched = self.latest.as_ref().filter(|_| self.filter.watches());
        let infos = orders.recording.then_some(&mut outcome.infos);
        let mut moves = Moves {
            commands: if self.seats.is_empty() { orders.commands } else { &self.agent_commands },
            observations: watched
                .map_or(Rows::NONE, |it| it.0.rows().by_agent(slots, &self.below[0], &mut table)),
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
        blame(&self.name, || self.filter.update(&mut moves))
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        if !self.changes_observations {
            return self.inner.observe(which, out);
        }
        self.refresh()?;
        let Some(which) = which else { return self.observe_run(0..self.num_envs(), out) };
        let mut first = 0;
        for run in which.chunk_by(|a, b| a == b) {
            if run[0] {
                self.observe_run(first..first + run.len(), out)?;
            }
            first += run.len();
        }
        Ok(())
    }

    fn learners(&mut self) -> Vec<(&str, &mut dyn Learner)> {
        let mut learners = self.inner.learners();
        learners.extend(self.filter.learner().map(|learner| (self.name.as_str(), learner)));
        learners
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        if let Some(seats) = self.seats.get(self.rows_of(env)) {
            state.put(seats)?;
        }
        blame(&self.name, || self.rows_of(env).try_for_each(|row| self.filter.save(row, state)))?;
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let mut rows = self.rows_of(env);
        if let Some(seats) = self.seats.get_mut(rows.clone()) {
            let saved: Vec<Seat> = state.take()?;
            if saved.len() != seats.len() {
                bail!(Snapshot, "the saved filter is of {} agents", saved.len());
            }
            seats.copy_from_slice(&saved);
        }
        blame(&self.name, || rows.try_for_each(|row| self.filter.load(row, state)))?;
        self.latest.iter_mut().for_each(|(_, stale)| stale[env] = true);
        self.inner.load(env, state)
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        self.has_acted = false;
        self.inner.repair(failed)
    }
}
