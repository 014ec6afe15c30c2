//! The episode rules: seeds, masked resets and the three modes of autoreset.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::snapshot::{Reader, Writer};
use crate::wrappers::{EpisodeStatistics, catch_panic};
use crate::{
    Columns, Command, Dict, Error, Infos, Orders, Outcome, Progress, Remote, Result, Rows, RowsMut, Seed,
    Sim, Spec, bail,
};

/// What happens when an episode ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Autoreset {
    /// The next step ignores the env's action and returns the new episode's first observation.
    #[default]
    NextStep,
    /// The ending step returns the new episode's first observation, and the last one beside it.
    SameStep,
    /// The caller resets the env. Stepping it before that is an error.
    Disabled,
}

impl FromStr for Autoreset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "NextStep" => Self::NextStep,
            "SameStep" => Self::SameStep,
            "Disabled" => Self::Disabled,
            _ => {
                bail!(InvalidArgument, "autoreset_mode must be NextStep, SameStep or Disabled, not {name:?}")
            }
        })
    }
}

/// The seeds of a reset.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Seeds {
    /// Every env goes on with its stream.
    #[default]
    None,
    /// Env `i` gets this seed plus `i`.
    From(Seed),
    /// One for each env.
    Each(Vec<Option<Seed>>),
}

/// The memory that a step's results go to. Flags and rewards are by slot, as in [`Outcome`].
pub struct Targets<'a> {
    /// One row for each env.
    pub observations: RowsMut<'a>,
    /// May be empty, as after a reset, and then the flags are too.
    pub rewards: &'a mut [f64],
    /// As long as `rewards`.
    pub terminated: &'a mut [bool],
    /// As long as `rewards`.
    pub truncated: &'a mut [bool],
}

impl<'a> Targets<'a> {
    /// Targets for observations alone.
    pub fn observations(observations: RowsMut<'a>) -> Self {
        Self { observations, rewards: &mut [], terminated: &mut [], truncated: &mut [] }
    }

    /// Splits off the targets of the first `envs` envs, each of which has `slots` slots.
    #[inline]
    pub fn take_front(&mut self, envs: usize, slots: usize) -> Self {
        fn front<'a, T>(all: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            all.split_off_mut(..len).unwrap_or_default()
        }
        Self {
            observations: self.observations.take_front(envs),
            rewards: front(&mut self.rewards, envs * slots),
            terminated: front(&mut self.terminated, envs * slots),
            truncated: front(&mut self.truncated, envs * slots),
        }
    }
}

/// The last observations and infos of episodes that same-step autoreset has replaced.
struct Finals {
    observations: Columns,
    infos: Infos,
    /// What the resets return. Only its infos are wanted.
    outcome: Outcome,
}

/// One chunk of a pool: a batch, and the rules that turn a caller's calls into its commands.
///
/// A call is `plan_*`, then `start` and `proceed` until that returns true, then `deliver`.
// Aligned so that threads on neighbouring chunks never write to one cache line.
#[repr(align(128))]
pub struct Episodes {
    sim: Box<dyn Sim>,
    progress: Option<Arc<Progress>>,
    envs: Range<usize>,
    autoreset: Autoreset,
    has_statistics: bool,
    /// Whether anyone wants records.
    pub recording: bool,
    commands: Vec<Command>,
    /// The seeds and options of the reset under way.
    seeds: Vec<Option<Seed>>,
    options: Option<Dict>,
    /// The envs that the call under way is for, unless it is for all.
    chosen: Option<Vec<bool>>,
    /// Held envs keep theirs, so `over` says at all times which episodes have ended.
    outcome: Outcome,
    /// By slot, the agents that act in the next step. Empty for single-agent envs.
    live: Vec<bool>,
    finals: Option<Finals>,
    /// Whether same-step autoreset is under way or was the last thing done.
    renewing: bool,
    /// Whether another pool's rules give the commands.
    is_relaying: bool,
    last_seeds: Vec<Option<Seed>>,
    steps: Vec<u32>,
    failed: Option<usize>,
}

impl Episodes {
    /// Takes a batch whose first env has the index `first_env`.
    pub fn new(mut sim: Box<dyn Sim>, first_env: usize, autoreset: Autoreset, has_statistics: bool) -> Self {
        let progress = sim.progress();
        let (spec, len) = (sim.spec(), sim.num_envs());
        let finals = (autoreset == Autoreset::SameStep).then(|| Finals {
            observations: Columns::zeros(&spec.observation, len),
            infos: Infos::new(len),
            outcome: Outcome::new(spec, len),
        });
        Self {
            progress,
            envs: first_env..first_env + len,
            autoreset,
            has_statistics,
            recording: false,
            commands: vec![Command::Hold; len],
            seeds: Vec::new(),
            options: None,
            chosen: None,
            outcome: Outcome::new(spec, len),
            live: vec![false; len * spec.agents.len()],
            finals,
            renewing: false,
            is_relaying: false,
            last_seeds: vec![None; len],
            steps: vec![0; len],
            failed: None,
            sim,
        }
    }

    /// The indices of this chunk's envs, as seeds and errors count them.
    #[inline]
    pub fn envs(&self) -> Range<usize> {
        self.envs.clone()
    }

    /// The spaces and agents.
    pub fn spec(&self) -> &Spec {
        self.sim.spec()
    }

    /// The remote work of this chunk, if it has any.
    #[inline]
    pub fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.sim.remote()
    }

    /// Each env's latest rewards, flags and info.
    #[inline]
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// By slot, the agents that act in the next step. Empty for single-agent envs.
    #[inline]
    pub fn live(&self) -> &[bool] {
        &self.live
    }

    /// The envs that the latest call was for, unless it was for all.
    #[inline]
    pub fn chosen(&self) -> Option<&[bool]> {
        self.chosen.as_deref()
    }

    /// After a same-step autoreset: the last observations and infos, valid for the envs that are `over`.
    #[inline]
    pub fn finals(&self) -> Option<(Rows<'_>, &Infos)> {
        self.finals
            .as_ref()
            .filter(|_| self.renewing)
            .map(|finals| (finals.observations.rows(), &finals.infos))
    }

    /// Which envs have ended and not yet started again.
    #[inline]
    pub fn awaiting_reset(&self) -> Option<&[bool]> {
        self.finals.is_none().then_some(&self.outcome.over)
    }

    /// The seed that this env was last given.
    pub fn last_seed(&self, env: usize) -> Option<&Seed> {
        self.last_seeds[env].as_ref()
    }

    #[inline]
    fn choose(&mut self, which: Option<&[bool]>) {
        self.renewing = false;
        self.finals.iter_mut().for_each(|finals| finals.infos.clear());
        let Some(which) = which else {
            self.chosen = None;
            return self.outcome.clear();
        };
        which.clone_into(self.chosen.get_or_insert_default());
        for (env, &chosen) in which.iter().enumerate() {
            match chosen {
                true => self.outcome.clear_env(env),
                false => self.commands[env] = Command::Hold,
            }
        }
    }

    /// Plans a reset of the envs in `which`, or of all. A list of seeds starts at env `seeds_from`.
    pub fn plan_reset(
        &mut self,
        seeds: &Seeds,
        seeds_from: usize,
        which: Option<&[bool]>,
        options: Option<&Dict>,
    ) {
        self.commands.fill(Command::Reset);
        self.choose(which);
        self.options = options.cloned();
        self.seeds.clear();
        match seeds {
            Seeds::None => {}
            Seeds::From(seed) => self.seeds.extend(self.envs().map(|env| Some(seed.plus(env)))),
            Seeds::Each(seeds) => {
                self.seeds.extend_from_slice(&seeds[self.envs.start - seeds_from..][..self.envs.len()])
            }
        }
        for (env, seed) in self.seeds.iter().enumerate() {
            if seed.is_some() && self.commands[env] == Command::Reset {
                self.last_seeds[env].clone_from(seed);
            }
        }
    }

    /// Plans a step of the envs in `which`, or of all.
    #[inline]
    pub fn plan_step(&mut self, which: Option<&[bool]>) {
        let renew = self.autoreset == Autoreset::NextStep;
        for (command, &over) in self.commands.iter_mut().zip(&self.outcome.over) {
            *command = if over & renew { Command::NextEpisode } else { Command::Step };
        }
        self.choose(which);
        self.seeds.clear();
        self.options = None;
    }

    /// Plans what the episode rules of another pool have decided, whose orders start at env `orders_from`.
    ///
    /// From then on, `deliver` leaves the observations of held envs as they are.
    pub fn plan_orders(&mut self, orders: &Orders, orders_from: usize) {
        let ours = self.envs.start - orders_from..self.envs.end - orders_from;
        self.commands.copy_from_slice(&orders.commands[ours.clone()]);
        let moving = || self.commands.iter().map(|&command| command != Command::Hold).collect::<Vec<_>>();
        self.choose(self.commands.contains(&Command::Hold).then(moving).as_deref());
        orders.seeds.get(ours).unwrap_or_default().clone_into(&mut self.seeds);
        (self.options, self.recording, self.is_relaying) = (orders.options.cloned(), orders.recording, true);
    }

    /// Sets remote work going.
    pub fn start(&mut self, actions: Rows) -> Result<()> {
        let orders = Orders {
            commands: &self.commands,
            actions,
            seeds: &self.seeds,
            options: self.options.as_ref(),
            recording: self.recording,
        };
        catch_panic(None, || self.sim.start(&orders)).map_err(|error| self.fail(error))
    }

    /// Carries out the plan. Returns false if a same-step autoreset needs another round.
    #[inline]
    pub fn proceed(&mut self, actions: Rows) -> Result<bool> {
        let Self {
            sim,
            commands,
            seeds,
            options,
            outcome,
            finals,
            renewing,
            steps,
            has_statistics,
            live,
            ..
        } = self;
        let finished = catch_panic(self.progress.as_deref(), || {
            let orders =
                Orders { commands, actions, seeds, options: options.as_ref(), recording: self.recording };
            match finals.as_mut().filter(|_| *renewing) {
                None => sim.advance(&orders, outcome)?,
                Some(finals) => {
                    finals.outcome.clear();
                    sim.advance(
                        &Orders { recording: self.recording, ..Orders::bare(commands) },
                        &mut finals.outcome,
                    )?;
                    for env in (0..commands.len()).filter(|&env| commands[env] != Command::Hold) {
                        outcome.infos.copy_env(env, &finals.outcome.infos, env);
                    }
                }
            }
            if !live.is_empty() {
                if !*renewing {
                    outcome.limit_restarts_to(commands, live);
                }
                finals
                    .as_ref()
                    .filter(|_| *renewing)
                    .map_or(&*outcome, |it| &it.outcome)
                    .note_live(commands, live);
            }
            steps.iter_mut().zip(&*commands).for_each(|(steps, command)| *steps = command.count(*steps));
            let Some(finals) = finals.as_mut().filter(|_| !*renewing) else { return Ok(true) };
            // `finals.outcome.over` is free until the second round, and serves as the mask.
            let ended = &mut finals.outcome.over;
            for ((command, &over), ended) in commands.iter_mut().zip(&outcome.over).zip(ended.iter_mut()) {
                *ended = over & (*command == Command::Step);
                *command = if *ended { Command::NextEpisode } else { Command::Hold };
            }
            *renewing = ended.contains(&true);
            if *renewing {
                sim.observe(Some(ended), &mut finals.observations.rows_mut())?;
                for env in (0..ended.len()).filter(|&env| ended[env]) {
                    finals.infos.copy_env(env, &outcome.infos, env);
                    // The statistics stay where they are in the other modes, too.
                    outcome.infos.remove(env, |key| !*has_statistics || key != EpisodeStatistics::KEY);
                }
            }
            Ok(!*renewing)
        });
        finished.map_err(|error| self.fail(error))
    }

    /// Writes the observations, rewards and flags.
    #[inline]
    pub fn deliver(&mut self, mut targets: Targets) -> Result<()> {
        if !targets.rewards.is_empty() {
            targets.rewards.copy_from_slice(&self.outcome.rewards);
            targets.terminated.copy_from_slice(&self.outcome.terminated);
            targets.truncated.copy_from_slice(&self.outcome.truncated);
        }
        let which = self.chosen.as_deref().filter(|_| self.is_relaying);
        catch_panic(self.progress.as_deref(), || self.sim.observe(which, &mut targets.observations))
            .map_err(|error| self.fail(error))
    }

    /// Writes the observations of the envs in `which`, or of all.
    #[inline]
    pub fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        catch_panic(self.progress.as_deref(), || self.sim.observe(which, out))
            .map_err(|error| self.fail(error))
    }

    /// Notes a failure of the plan, and gives it its address.
    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        let env = error.env_index().filter(|&env| env < self.commands.len());
        let at_fault = error.is_env_fault();
        self.failed = env.or(Some(0)).filter(|_| at_fault);
        let command = self.commands[env.unwrap_or(0)];
        match env {
            Some(env) => self.address(error.during(command.call()), env),
            None if at_fault => {
                error.during(command.call()).context(format_args!("one of the envs {:?}", self.envs))
            }
            None => error,
        }
    }

    fn address(&self, error: Error, env: usize) -> Error {
        error.at_env(self.envs.start + env).in_episode(self.last_seeds[env].clone(), self.steps[env].into())
    }

    /// Runs anything but a step or a reset on one env, so that its panics and errors have an address.
    pub fn with_env<T>(
        &mut self,
        env: usize,
        call: &str,
        work: impl FnOnce(&mut dyn Sim) -> Result<T>,
    ) -> Result<T> {
        catch_panic(None, || work(&mut *self.sim)).map_err(|error| {
            // A worker that is on an errand for all its envs may fail in another.
            let blamed = error.env_index().filter(|&other| other < self.commands.len());
            self.address(error.during(call), blamed.unwrap_or(env))
        })
    }

    /// What the chunk's filters have learnt from all its envs together.
    pub fn learners(&mut self) -> Vec<(&str, &mut dyn crate::filters::Learner)> {
        self.sim.learners()
    }

    /// Makes the chunk ready for a full reset after a failure or an abandoned call.
    pub fn repair(&mut self) -> Result<()> {
        self.sim.repair(self.failed).map_err(|error| error.offset_env(self.envs.start))?;
        (self.failed, self.progress) = (None, self.sim.progress());
        Ok(())
    }

    /// Refuses reset options before any env moves.
    pub fn check_options(&mut self, options: &Dict) -> Result<()> {
        catch_panic(None, || self.sim.check_options(options))
    }

    /// Tells remote envs to close. `close` follows.
    pub fn start_closing(&mut self) {
        self.sim.start_closing();
    }

    /// Closes every env.
    pub fn close(&mut self) -> Result<()> {
        catch_panic(None, || self.sim.close()).map_err(|error| match error.env_index() {
            Some(env) => self.address(error.during("close"), env),
            None => error.during("close"),
        })
    }

    /// Appends one env's whole state.
    pub fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        let ended = self.awaiting_reset().is_some_and(|ended| ended[env]);
        let [present, live] = [&self.outcome.present, &self.live]
            .map(|flags| flags.get(self.outcome.slots(env)).unwrap_or_default());
        // After a same-step autoreset, `present` is of the episode that has gone.
        let agents = (if self.outcome.over[env] && !ended { live } else { present }, live);
        state.put(&(ended, self.steps[env], &self.last_seeds[env], agents, self.outcome.infos.of(env)))?;
        self.with_env(env, "snapshot", |sim| sim.save(env, state))
    }

    /// Reads back what `save` wrote. Unless `trusted`, an info that would run code is refused.
    pub fn load(&mut self, env: usize, state: &mut Reader, trusted: bool) -> Result<()> {
        let (ended, steps, seed, [present, live], info): (bool, u32, Option<Seed>, [Vec<bool>; 2], Dict) =
            state.take()?;
        if !trusted && info.iter().any(|(key, value)| key.holds_pickle() || value.holds_pickle()) {
            bail!(Snapshot, "the snapshot of a native env holds a Python pickle");
        }
        if [present.len(), live.len()] != [self.spec().agents.len(); 2] {
            bail!(Snapshot, "the saved state is of {} agents", present.len());
        }
        self.with_env(env, "restore", |sim| sim.load(env, state))?;
        self.outcome.clear_env(env);
        self.outcome.infos.extend(env, info);
        let slots = self.outcome.slots(env);
        self.live.get_mut(slots.clone()).unwrap_or_default().copy_from_slice(&live);
        self.outcome.present.get_mut(slots).unwrap_or_default().copy_from_slice(&present);
        (self.outcome.over[env], self.steps[env], self.last_seeds[env]) = (ended, steps, seed);
        (self.renewing, self.chosen) = (false, None);
        Ok(())
    }
}
