//! The episode rules: seeds, masked resets and the three modes of autoreset.

use std::task::{Poll, ready};

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Autoreset, Command, Dict, Error, Event, Orders, Outcome, Result, Rows, Seed, bail, catch_panic,
};

use crate::chunk::Chunk;
use crate::info_keys;
use crate::layers::SameStep;
use crate::options::PoolOptions;
use crate::reset::{Reset, Seeds};
use crate::step::{Step, StepView, Targets};

/// The first value of an env's state: whether it awaits a reset, its step count, its last seed, which agents are
/// present and live, and its last info.
pub(crate) type SavedEpisode = (bool, u32, Option<Seed>, [Vec<bool>; 2], Dict);

/// A chunk, and the rules that turn a caller's calls into its commands.
///
/// A call is `plan_reset` or `plan_step`, then `advance` until that is ready, then `deliver`.
pub(crate) struct Episodes {
    pub chunk: Chunk,
    /// The index of the chunk's first env, as seeds and errors count.
    first_env: usize,
    autoreset: Autoreset,
    has_statistics: bool,
    has_restarts: bool,
    /// Whether anyone wants records.
    pub recording: bool,
    commands: Vec<Command>,
    /// The seeds and options of the reset under way.
    seeds: Vec<Option<Seed>>,
    options: Vec<Option<Dict>>,
    /// For each env, or empty if none has any.
    pub autoreset_options: Vec<Option<Dict>>,
    /// The envs that the latest call was for, unless it was for all.
    pub chosen: Option<Vec<bool>>,
    /// Held envs keep `over`, so it says at all times which episodes have ended.
    pub outcome: Outcome,
    /// By slot, the agents that are still in the episode. Empty for single-agent envs.
    pub live: Vec<bool>,
    /// By env, the one of those who moves next. Empty unless they take turns.
    pub movers: Vec<usize>,
    same_step: Option<SameStep>,
    /// For each env, or empty if none has had one.
    last_seeds: Vec<Option<Seed>>,
    steps: Vec<u32>,
    /// Envs that were built anew after a failure.
    pub rebuilt: Vec<usize>,
}

impl AsMut<Chunk> for Episodes {
    #[inline]
    fn as_mut(&mut self) -> &mut Chunk {
        &mut self.chunk
    }
}

impl Episodes {
    pub fn new(chunk: Chunk, options: &PoolOptions) -> Self {
        let (spec, len) = (chunk.spec(), chunk.rows.len());
        Self {
            first_env: options.first_env + chunk.rows.start,
            autoreset: options.autoreset,
            has_statistics: options.episode_statistics,
            has_restarts: options.restarts > 0,
            recording: false,
            commands: vec![Command::Hold; len],
            seeds: Vec::new(),
            options: Vec::new(),
            autoreset_options: Vec::new(),
            chosen: None,
            outcome: Outcome::new(spec, len),
            live: vec![false; len * spec.agents.len()],
            movers: vec![0; if spec.takes_turns() { len } else { 0 }],
            same_step: (options.autoreset == Autoreset::SameStep).then(|| SameStep::new(spec, len)),
            last_seeds: Vec::new(),
            steps: vec![0; len],
            rebuilt: Vec::new(),
            chunk,
        }
    }

    /// Whether this env has ended and not yet started again, so that it takes no action.
    #[inline]
    pub fn awaits_reset(&self, env: usize) -> bool {
        self.same_step.is_none() && self.outcome.over[env]
    }

    /// Whether one of many agents acts in the next step.
    #[inline]
    pub fn acts(&self, env: usize, agent: usize) -> bool {
        self.live[self.outcome.slots(env).start + agent] && self.movers.get(env).is_none_or(|&it| it == agent)
    }

    #[inline]
    fn choose(&mut self, which: Option<&[bool]>) {
        self.seeds.clear();
        self.options.clear();
        if let Some(which) = which {
            return self.hold_others(which);
        }
        self.chosen = None;
        self.outcome.clear();
    }

    #[inline(never)]
    fn hold_others(&mut self, which: &[bool]) {
        which.clone_into(self.chosen.get_or_insert_default());
        self.outcome.events.clear();
        for (env, &chosen) in which.iter().enumerate() {
            match chosen {
                true => self.outcome.clear_env(env),
                false => {
                    let slots = self.outcome.slots(env);
                    self.commands[env] = Command::Hold;
                    self.outcome.rewards[slots.clone()].fill(0.0);
                    self.outcome.terminated[slots.clone()].fill(false);
                    self.outcome.truncated[slots].fill(false);
                }
            }
        }
    }

    pub fn set_autoreset_options(&mut self, env: usize, options: Option<Dict>) {
        set_entry(&mut self.autoreset_options, self.commands.len(), env, options);
    }

    pub fn last_seed(&self, env: usize) -> Option<&Seed> {
        self.last_seeds.get(env)?.as_ref()
    }

    pub fn set_last_seed(&mut self, env: usize, seed: Option<Seed>) {
        set_entry(&mut self.last_seeds, self.commands.len(), env, seed);
    }

    /// Plans this chunk's part of a reset of the envs in `mask`, or of all.
    pub fn plan_reset(&mut self, reset: &Reset, mask: Option<&[bool]>) {
        let rows = self.chunk.rows.clone();
        self.commands.fill(Command::Reset);
        self.choose(mask.map(|mask| &mask[rows.clone()]));
        // After a same-step autoreset, `present` is of the episode that has gone, and no reset shows that one.
        let has_stale_agents = self.same_step.is_some() && !self.live.is_empty();
        for env in (0..rows.len()).filter(|&env| has_stale_agents && self.outcome.over[env]) {
            let slots = self.outcome.slots(env);
            self.outcome.present[slots.clone()].copy_from_slice(&self.live[slots]);
        }
        match reset.each_options.get(rows.clone()) {
            Some(each) => self.options.extend_from_slice(each),
            None => self.options.push(reset.options.clone()),
        }
        match &reset.seeds {
            Seeds::None => {}
            Seeds::From(seed) => {
                self.seeds.extend((0..rows.len()).map(|env| Some(seed.plus(self.first_env + env))))
            }
            Seeds::Each(seeds) => self.seeds.extend_from_slice(&seeds[rows.clone()]),
        }
        for env in 0..self.seeds.len() {
            if self.seeds[env].is_some() && self.commands[env] == Command::Reset {
                self.set_last_seed(env, self.seeds[env].clone());
            }
        }
        // Layers may go on with an episode after an unseeded reset, and a new env has none.
        for env in self.rebuilt.drain(..).filter(|_| !self.has_restarts) {
            self.seeds.resize(rows.len(), None);
            self.seeds[env].get_or_insert_with(Seed::from_entropy);
        }
    }

    /// Plans a step of the envs in `which`, or of all.
    #[inline]
    pub fn plan_step(&mut self, which: Option<&[bool]>) {
        let resets = self.autoreset == Autoreset::NextStep;
        for (command, &over) in self.commands.iter_mut().zip(&self.outcome.over) {
            *command = if over & resets { Command::NextEpisode } else { Command::Step };
        }
        self.choose(which);
    }

    /// Carries out the plan or, if it is `resumed`, goes on with that.
    #[inline]
    pub fn advance(&mut self, actions: Rows, resumed: bool) -> Poll<Result<()>> {
        let Self { chunk, commands, seeds, options, autoreset_options, live, outcome, recording, .. } = self;
        // A reset has at least one entry.
        let options = if options.is_empty() { autoreset_options } else { options };
        let orders = Orders { commands, actions, seeds, options, live, recording: *recording };
        let advanced = catch_panic(None, || match &mut self.same_step {
            None => Ok(chunk.stack().advance(&orders, outcome, resumed)),
            Some(same_step) => Ok(chunk.stack().advance_below(same_step, &orders, outcome, resumed)),
        });
        ready!(advanced.unwrap_or_else(|panic| Poll::Ready(Err(panic)))).map_err(|error| self.fail(error))?;

        let reserved = [self.has_statistics, self.has_restarts, self.recording];
        let Self { commands, outcome, live, movers, steps, .. } = self;
        note_moves(commands, outcome, (live, movers), steps);
        info_keys::reserve(&mut outcome.infos, commands, reserved);
        let mut events_of_step = 0;
        if let Some(same_step) = self.same_step.as_mut().filter(|same_step| same_step.has_reset) {
            let SameStep { finals, commands, spare, .. } = same_step;
            events_of_step = same_step.events_of_step;
            note_moves(commands, spare, (live, movers), steps);
            info_keys::reserve(&mut finals.infos, commands, reserved);
            let last =
                outcome.events[..events_of_step].iter().filter(|(env, _)| commands[*env] != Command::Hold);
            last.for_each(|event| info_keys::write(&mut finals.infos, event));
        }
        for (at, event) in outcome.events.iter().enumerate() {
            // The statistics stay where they are in the other modes, too.
            if at >= events_of_step || matches!(event.1, Event::Episode { .. }) {
                info_keys::write(&mut outcome.infos, event);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Writes the observations, rewards and flags.
    #[inline]
    pub fn deliver(&mut self, targets: &mut Targets) -> Result<()> {
        if !targets.rewards.is_empty() {
            targets.rewards.copy_from_slice(&self.outcome.rewards);
            targets.terminated.set(&self.outcome.terminated);
            targets.truncated.set(&self.outcome.truncated);
        }
        self.chunk.observe(None, &mut targets.observations).map_err(|error| self.fail(error))
    }

    /// What the latest call has given besides what [`Episodes::deliver`] writes.
    #[inline]
    pub fn view(&self) -> StepView<'_> {
        let Outcome { present, over, infos, events, .. } = &self.outcome;
        let finals = self.same_step.as_ref().filter(|it| it.has_reset).map(|it| &it.finals);
        StepView { present, live: &self.live, agent: &self.movers, over, infos, events, finals }
    }

    /// Adds that to the results of a larger batch, from `row` on.
    #[inline]
    pub fn report(&self, row: usize, step: &mut Step) {
        step.acted[row..]
            .iter_mut()
            .zip(&self.commands)
            .for_each(|(acted, &it)| *acted = it == Command::Step);
        step.episode_steps[row..][..self.steps.len()].copy_from_slice(&self.steps);
        step.add(row, self.view(), self.chosen.as_deref());
        if let Some(chosen) = &self.chosen {
            step.over[row..].iter_mut().zip(chosen).for_each(|(over, &chosen)| *over &= chosen);
        }
    }

    /// Gives a failure of the plan its address.
    #[cold]
    fn fail(&self, error: Error) -> Error {
        let env = error.env_index().filter(|&env| env < self.commands.len());
        let resets = self.same_step.as_ref().filter(|same_step| same_step.has_reset);
        let call = resets.map_or(&self.commands, |resets| &resets.commands)[env.unwrap_or(0)].call();
        match env {
            Some(env) => self.address(error.during(call), env),
            None if error.is_env_fault() => {
                let envs = self.first_env..self.first_env + self.commands.len();
                error.during(call).context(format_args!("one of the envs {envs:?}"))
            }
            None => error,
        }
    }

    /// Names one of the chunk's envs in an error, with its seed and step count.
    pub fn address(&self, error: Error, env: usize) -> Error {
        error.at_env(self.first_env + env).in_episode(self.last_seed(env).cloned(), self.steps[env].into())
    }

    /// Begins one env's state.
    pub fn save(&self, env: usize, state: &mut Writer) -> Result<()> {
        let ended = self.awaits_reset(env);
        let [present, live] = [&self.outcome.present, &self.live]
            .map(|flags| flags.get(self.outcome.slots(env)).unwrap_or_default());
        // After a same-step autoreset, `present` is of the episode that has gone.
        let agents = (if self.outcome.over[env] && !ended { live } else { present }, live);
        let saved = (ended, self.steps[env], self.last_seed(env), agents, self.outcome.infos.of(env));
        state.put(&saved)?;
        state.put(&self.autoreset_options.get(env).and_then(Option::as_ref))?;
        self.movers.get(env).map_or(Ok(()), |mover| state.put(mover))
    }

    /// Reads back what `save` wrote. Unless `trusted`, an info that would run code is refused.
    pub fn load(&mut self, env: usize, state: &mut Reader, trusted: bool) -> Result<()> {
        let (ended, steps, seed, [present, live], info): SavedEpisode = state.take()?;
        let options = state.take_since::<Option<Dict>>(2)?.flatten();
        let holds_pickle = |dict: &Dict| dict.iter().any(|(key, it)| key.holds_pickle() || it.holds_pickle());
        if !trusted && options.iter().chain([&info]).any(holds_pickle) {
            bail!(Snapshot, "the snapshot of a native env holds a Python pickle");
        }
        if [present.len(), live.len()] != [self.live.len() / self.steps.len(); 2] {
            bail!(Snapshot, "the saved state is of {} agents", present.len());
        }
        self.set_autoreset_options(env, options);
        if !self.movers.is_empty() {
            let mover: usize = state.take()?;
            if mover >= live.len() {
                bail!(Snapshot, "the saved game has no agent {mover} to move");
            }
            (self.movers[env], self.outcome.movers[env]) = (mover, mover);
        }
        self.outcome.clear_env(env);
        self.outcome.infos.extend(env, info);
        let slots = self.outcome.slots(env);
        self.live.get_mut(slots.clone()).unwrap_or_default().copy_from_slice(&live);
        self.outcome.present.get_mut(slots).unwrap_or_default().copy_from_slice(&present);
        (self.outcome.over[env], self.steps[env]) = (ended, steps);
        self.set_last_seed(env, seed);
        self.same_step.iter_mut().for_each(|same_step| same_step.has_reset = false);
        self.outcome.events.clear();
        self.rebuilt.clear();
        (self.commands[env], self.chosen) = (Command::Hold, None);
        Ok(())
    }
}

/// Sets one of `len` entries of a list that stays empty for as long as all would be `None`.
#[inline]
fn set_entry<T: Clone>(entries: &mut Vec<Option<T>>, len: usize, at: usize, entry: Option<T>) {
    if entry.is_some() || !entries.is_empty() {
        entries.resize(len, None);
        entries[at] = entry;
    }
}

/// Counts the steps of the envs that did not hold, and notes which of their agents play on.
#[inline]
fn note_moves(
    commands: &[Command],
    outcome: &Outcome,
    (live, movers): (&mut [bool], &mut [usize]),
    steps: &mut [u32],
) {
    steps.iter_mut().zip(commands).for_each(|(steps, command)| *steps = command.count(*steps));
    if live.is_empty() {
        return;
    }
    for ((ours, &theirs), &command) in movers.iter_mut().zip(&outcome.movers).zip(commands) {
        *ours = if command == Command::Hold { *ours } else { theirs };
    }
    let agents = live.len() / commands.len();
    for env in Orders::bare(commands).moving() {
        for (slot, live) in (env * agents..).zip(&mut live[env * agents..][..agents]) {
            *live = outcome.present[slot]
                & !(outcome.terminated[slot] | outcome.truncated[slot] | outcome.over[env]);
        }
    }
}
