//! Builds failed envs anew, as they were set up, and with `restarts` hides the failure from the layers above.

use std::collections::BTreeMap;
use std::ops::Range;
use std::task::{Poll, ready};

use envyard_core::attributes::RESEED;
use envyard_core::{
    Command, Error, ErrorKind, Event, ObservationCache, Orders, Outcome, Result, RowsMut, Seed, SeedSequence,
    Value, error,
};

use crate::call::{APPLY, Call, Method, Reply};
use crate::driver::Driver;
use crate::remote::{MayWait, Remote, finish};
use crate::states::{History, States};

/// How many functions of `apply` a rebuilt env gets again.
const MOST_APPLIED: usize = 256;

/// Notes a write. It replaces an earlier one of its name, while functions add up: past a limit, repeats go first.
fn note_write(writes: &mut Vec<(String, Value)>, name: &str, value: &Value) {
    let earlier = || writes.iter().enumerate().filter(|(_, (earlier, _))| earlier == name);
    let replaced = match name {
        APPLY if earlier().count() < MOST_APPLIED => None,
        APPLY => earlier().find(|(_, (_, function))| function == value).or(earlier().next()),
        _ => earlier().next(),
    };
    if let Some((at, _)) = replaced {
        writes.remove(at);
    }
    writes.push((name.to_owned(), value.clone()));
}

/// A driver, and what it takes to bring its envs back.
pub(crate) struct Supervisor {
    pub driver: Box<dyn Driver>,
    /// The envs' indices, as the user counts them.
    envs: Range<usize>,
    /// By env, what `set_attr` has set.
    attributes: BTreeMap<usize, Vec<(String, Value)>>,
    /// The call that is under way, if its success must be noted.
    setting: Option<(Range<usize>, String, Vec<Value>)>,
    failed: Option<usize>,
    restarts: Option<Restarts>,
}

struct Restarts {
    allowed: u32,
    /// Whether other failures have been dealt with further in.
    only_losses: bool,
    envs: Vec<Record>,
    /// The last good observations, since a failed env cannot be asked for them.
    observations: ObservationCache,
    /// What is left to do of the current orders.
    commands: Vec<Command>,
    seeds: Vec<Option<Seed>>,
}

#[derive(Clone, Default)]
struct Record {
    failures: u32,
    rebuilds: u32,
    seed: Option<Seed>,
    /// Rebuilt and not yet reset.
    is_unstarted: bool,
    /// The cause of a rebuild that the caller has not heard of.
    untold: Option<String>,
}

impl Restarts {
    /// Sets the command of one env. A rebuilt env cannot step, and must not replay its first episodes.
    fn plan(&mut self, env: usize, orders: &Orders) {
        let Record { is_unstarted, seed, rebuilds, .. } = &self.envs[env];
        (self.commands[env], self.seeds[env]) = match (orders.commands[env], orders.seed(env)) {
            (Command::Step, _) if *is_unstarted => (Command::Hold, None),
            (command, None) if *is_unstarted && command.starts_episode() => {
                let derive =
                    |seed| Seed::from_words(&SeedSequence::spawned(seed, &[*rebuilds]).generate_state::<1>());
                (Command::Reset, seed.as_ref().map(derive))
            }
            (command, seed) => (command, seed.cloned()),
        };
        self.observations.is_stale[env] |= self.commands[env] != Command::Hold;
    }

    /// A lost episode is truncated with no reward, for the agents that were in it.
    fn report(&mut self, env: usize, orders: &Orders, outcome: &mut Outcome) {
        let (record, slots) = (&mut self.envs[env], outcome.slots(env));
        record.is_unstarted &= !orders.commands[env].starts_episode();
        record.seed = orders.seed(env).cloned().or(record.seed.take());
        if record.is_unstarted {
            let live = orders.live.get(slots.clone()).unwrap_or_default();
            outcome.present.get_mut(slots).unwrap_or_default().copy_from_slice(live);
            outcome.truncate(env);
        }
        outcome.events.extend(record.untold.take().map(|cause| (env, Event::Restarted(cause))));
    }
}

impl MayWait for Supervisor {
    fn remote(&mut self) -> Option<&mut Remote> {
        self.driver.remote()
    }
}

impl Supervisor {
    /// Each env is restarted `allowed` times: after any failure of its own, or only after the loss of its shard.
    pub fn new(driver: Box<dyn Driver>, envs: Range<usize>, allowed: u32, only_losses: bool) -> Self {
        let restarts = (allowed > 0).then(|| Restarts {
            allowed,
            only_losses,
            envs: vec![Record::default(); envs.len()],
            observations: ObservationCache::new(&driver.spec().observation, envs.len()),
            commands: vec![Command::Hold; envs.len()],
            seeds: vec![None; envs.len()],
        });
        Self { driver, envs, attributes: BTreeMap::new(), setting: None, failed: None, restarts }
    }

    #[cold]
    fn note(&mut self, error: Error) -> Error {
        if error.is_env_fault() {
            self.failed = Some(error.env_index().unwrap_or(0));
        }
        error
    }

    #[inline]
    pub fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, resumed: bool) -> Poll<Result<()>> {
        match self.restarts {
            None => self.driver.advance(orders, outcome, resumed).map_err(|error| self.note(error)),
            Some(_) => self.advance_or_restart(orders, outcome, resumed),
        }
    }

    fn advance_or_restart(
        &mut self,
        orders: &Orders,
        outcome: &mut Outcome,
        mut resumed: bool,
    ) -> Poll<Result<()>> {
        let mut unplanned = Vec::new();
        if let (Some(restarts), false) = (&mut self.restarts, resumed) {
            (0..self.envs.len()).for_each(|env| restarts.plan(env, orders));
        }
        while let Some(restarts) = &mut self.restarts {
            for env in unplanned.drain(..).filter(|&env: &usize| orders.commands[env] != Command::Hold) {
                outcome.clear_env(env);
                restarts.plan(env, orders);
            }
            let left = Orders { commands: &restarts.commands, seeds: &restarts.seeds, ..*orders };
            let advanced = ready!(self.driver.advance(&left, outcome, std::mem::take(&mut resumed)));
            let done =
                advanced.as_ref().map_or_else(|error| error.env_index().unwrap_or(0), |()| self.envs.len());
            let moved = std::mem::take(&mut outcome.moved);
            for (env, command) in restarts.commands.iter_mut().enumerate() {
                *command = if env < done || moved.get(env) == Some(&true) { Command::Hold } else { *command };
            }
            let observe = |which: Option<&[bool]>, out: &mut RowsMut| self.driver.observe(which, out);
            match advanced.and_then(|()| restarts.observations.refresh(observe).map(drop)) {
                Err(error) => unplanned = self.restart(error)?,
                Ok(()) => {
                    orders.moving().for_each(|env| restarts.report(env, orders, outcome));
                    break;
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Rebuilds after `error`, and returns the envs that were lost, or the error if it has come too often.
    fn restart(&mut self, mut error: Error) -> Result<Vec<usize>> {
        loop {
            error = self.note(error);
            let Some(restarts) = &mut self.restarts else { return Err(error) };
            let blamed = &mut restarts.envs[error.env_index().map_or(0..self.envs.len(), |env| env..env + 1)];
            let is_ours =
                if restarts.only_losses { error.kind() == ErrorKind::Lost } else { error.is_env_fault() };
            if !is_ours || blamed.iter().any(|env| env.failures >= restarts.allowed) {
                return Err(error);
            }
            blamed.iter_mut().for_each(|env| env.failures += 1);
            let cause = error.clone().with_record(None).offset_env(self.envs.start).to_string();
            log::warn!("restarting after a failure of {cause}");
            match self.call_now(Call::new(0..self.envs.len(), Method::Repair(None))) {
                Err(next) => error = next.during("its constructor"),
                Ok(Reply { rebuilt, .. }) => {
                    let records =
                        self.restarts.iter_mut().flat_map(|restarts| restarts.envs.iter_mut().enumerate());
                    records
                        .filter(|(env, _)| rebuilt.contains(env))
                        .for_each(|it| it.1.untold = Some(cause.clone()));
                    return Ok(rebuilt);
                }
            }
        }
    }

    #[inline]
    pub fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let mut observe = |which: Option<&[bool]>, out: &mut RowsMut| self.driver.observe(which, out);
        let observed = match &mut self.restarts {
            None => observe(which, out),
            Some(restarts) => restarts.observations.refresh(observe).map(|rows| out.copy_from(rows, which)),
        };
        observed.map_err(|error| self.note(error))
    }

    pub fn call_now(&mut self, call: Call) -> Result<Reply> {
        let mut call = Some(call);
        finish(self, |it, _| it.call(call.take()))
    }

    pub fn call(&mut self, mut call: Option<Call>) -> Poll<Result<Reply>> {
        if let Some(Call { envs, method, states }) = &mut call {
            self.setting = None;
            match method {
                // A rebuilt env must not replay its random numbers.
                Method::Set(name, values) if name != "np_random" && name != RESEED => {
                    self.setting = Some((envs.clone(), name.clone(), values.clone()))
                }
                Method::Save | Method::Backup => {
                    self.save(envs.clone(), states, matches!(method, Method::Save))?
                }
                Method::Load { is_reset } => self.load(envs.clone(), states, *is_reset),
                Method::Repair(failed) => *failed = self.failed,
                _ => {}
            }
        }
        let reply = ready!(self.driver.call(call));
        if let Some((envs, name, values)) = self.setting.take() {
            // The envs before one that refuses have taken their values.
            let end = reply.as_ref().map_or_else(|error| error.env_index().unwrap_or(0), |_| envs.end);
            for (env, value) in envs.take_while(|&env| env < end).zip(values.iter().cycle()) {
                note_write(self.attributes.entry(env).or_default(), &name, value);
            }
        }
        let reply = reply?;
        reply.rebuilt.iter().try_for_each(|&env| self.set_up(env))?;
        Poll::Ready(Ok(reply))
    }

    /// Brings an env that is new to where its constructor and `set_attr` had brought the old one.
    fn set_up(&mut self, env: usize) -> Result<()> {
        self.failed = None;
        if let Some(Restarts { envs, observations, .. }) = &mut self.restarts {
            (envs[env].rebuilds, envs[env].is_unstarted) = (envs[env].rebuilds + 1, true);
            observations.is_stale[env] = false;
        }
        for (name, value) in self.attributes.get(&env).cloned().unwrap_or_default() {
            match self.call_now(Call::new(env..env + 1, Method::Set(name.clone(), vec![value]))) {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                // Some can be set only in the middle of an episode, and go with it.
                Err(error) => log::warn!(
                    "the rebuilt env {} refuses its `{name}`: {}",
                    self.envs.start + env,
                    error.message()
                ),
                Ok(_) => {}
            }
        }
        Ok(())
    }

    fn save(&self, envs: Range<usize>, states: &mut States, is_for_caller: bool) -> Result<()> {
        for (env, attributes) in self.attributes.range(envs.clone()) {
            states.history(env - envs.start).attributes.clone_from(attributes);
        }
        for (at, record) in self.restarts.iter().flat_map(|restarts| &restarts.envs[envs.clone()]).enumerate()
        {
            if record.is_unstarted && is_for_caller {
                let refusal = error!(
                    Snapshot,
                    "the env has just been restarted and has no episode yet; step once more"
                );
                return Err(refusal.at_env(envs.start + at));
            }
            let History { failures, rebuilds, .. } = states.history(at);
            (*failures, *rebuilds) = (record.failures.max(*failures), record.rebuilds.max(*rebuilds));
        }
        Ok(())
    }

    fn load(&mut self, envs: Range<usize>, states: &States, is_reset: bool) {
        self.attributes.retain(|env, _| !envs.contains(env));
        let set = envs.clone().zip(&states.histories).filter(|(_, history)| !history.attributes.is_empty());
        self.attributes.extend(set.map(|(env, history)| (env, history.attributes.clone())));
        let Some(restarts) = &mut self.restarts else { return };
        for (at, env) in envs.enumerate() {
            let History { failures, rebuilds, seed, .. } =
                states.histories.get(at).cloned().unwrap_or_default();
            restarts.envs[env] = Record { failures, rebuilds, seed, ..Record::default() };
            restarts.observations.is_stale[env] = is_reset;
        }
    }
}
