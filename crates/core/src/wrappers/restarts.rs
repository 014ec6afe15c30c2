//! Rebuilds envs that fail, and reports each loss as a truncation.

use crate::snapshot::{Reader, Writer};
use crate::{
    Columns, Command, Error, ErrorKind, Orders, Outcome, Remote, Result, RowsMut, Seed, SeedSequence, Sim,
    bail, forward_to_inner,
};

/// Hides a limited number of failures for each env from the layers above.
///
/// A lost episode is truncated with no reward, its last good observation, and `info["restarted"]` true.
pub struct Restarts {
    inner: Box<dyn Sim>,
    first_env: usize,
    allowed: u32,
    only_for: Option<ErrorKind>,
    envs: Vec<History>,
    /// The last good observations, since a failed env cannot be asked for them.
    observations: Columns,
    /// What is left to do of the current orders, as the inner batch gets it.
    commands: Vec<Command>,
    seeds: Vec<Option<Seed>>,
    moved: Vec<bool>,
}

#[derive(Clone, Default)]
struct History {
    failures: u32,
    rebuilds: u32,
    seed: Option<Seed>,
    /// Rebuilt and not yet reset.
    unstarted: bool,
    /// The cause of a rebuild that the caller has not heard of.
    untold: Option<String>,
}

impl Restarts {
    /// The key that marks a rebuild in the info.
    pub const MARKER: &str = "restarted";
    /// The key that gives its cause.
    pub const CAUSE: &str = "restart_cause";

    /// Wraps a batch whose first env has the index `first_env` in its pool.
    pub fn new(inner: Box<dyn Sim>, allowed: u32, first_env: usize) -> Self {
        let (spec, envs) = (inner.spec(), inner.num_envs());
        Self {
            first_env,
            allowed,
            only_for: None,
            envs: vec![History::default(); envs],
            observations: Columns::zeros(&spec.observation, envs),
            commands: vec![Command::Hold; envs],
            seeds: vec![None; envs],
            moved: vec![false; envs],
            inner,
        }
    }

    /// Lets failures of every other kind through.
    pub fn only_for(self, kind: ErrorKind) -> Self {
        Self { only_for: Some(kind), ..self }
    }

    /// Sets the inner command of one env. A rebuilt env cannot step, and must not replay its first episodes.
    fn plan(&mut self, env: usize, orders: &Orders) {
        let History { unstarted, seed, rebuilds, .. } = &self.envs[env];
        (self.commands[env], self.seeds[env]) = match (orders.commands[env], orders.seed(env)) {
            (Command::Step, _) if *unstarted => (Command::Hold, None),
            (command, None) if *unstarted && command.starts_episode() => {
                let derive =
                    |seed| Seed::from_words(&SeedSequence::spawned(seed, &[*rebuilds]).generate_state::<1>());
                (Command::Reset, seed.as_ref().map(derive))
            }
            (command, seed) => (command, seed.cloned()),
        };
    }

    /// Rebuilds after `error`, and returns the envs that were lost, or the error if it has come too often.
    fn recover(&mut self, mut error: Error) -> Result<std::ops::Range<usize>> {
        loop {
            let blamed = error.env_index().map_or(0..self.envs.len(), |env| env..env + 1);
            if !self.only_for.map_or(error.is_env_fault(), |kind| error.kind() == kind)
                || self.envs[blamed.clone()].iter().any(|env| env.failures >= self.allowed)
            {
                return Err(error);
            }
            self.envs[blamed.clone()].iter_mut().for_each(|env| env.failures += 1);
            let cause = error.clone().offset_env(self.first_env).to_string();
            log::warn!("restarting after a failure of {cause}");
            match self.inner.repair(Some(blamed.start)) {
                Err(next) => error = next,
                Ok(lost) => {
                    for env in &mut self.envs[lost.clone()] {
                        (env.rebuilds, env.unstarted, env.untold) =
                            (env.rebuilds + 1, true, Some(cause.clone()));
                    }
                    return Ok(lost);
                }
            }
        }
    }

    fn report(&mut self, env: usize, orders: &Orders, outcome: &mut Outcome) {
        let (history, command, slots) = (&mut self.envs[env], orders.commands[env], outcome.slots(env));
        history.unstarted &= !command.starts_episode();
        if let Some(seed) = orders.seed(env) {
            history.seed = Some(seed.clone());
        }
        if history.unstarted {
            // `Episodes` knows which agents were still playing, and strikes out the others.
            outcome.present.get_mut(slots).unwrap_or_default().fill(true);
            outcome.truncate(env);
        }
        if let Some(cause) = history.untold.take() {
            outcome.infos.set(env, Self::MARKER, true);
            outcome.infos.set_value(env, Self::CAUSE, cause);
        }
    }
}

impl Sim for Restarts {
    forward_to_inner!(shape);

    fn start(&mut self, orders: &Orders) -> Result<()> {
        (0..self.envs.len()).for_each(|env| self.plan(env, orders));
        self.inner.start(&Orders { commands: &self.commands, seeds: &self.seeds, ..*orders })
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.inner.remote()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        for env in 0..self.envs.len() {
            self.plan(env, orders);
            self.moved[env] = self.commands[env] != Command::Hold;
        }
        loop {
            let advanced = self
                .inner
                .advance(&Orders { commands: &self.commands, seeds: &self.seeds, ..*orders }, outcome);
            let done =
                advanced.as_ref().map_or_else(|error| error.env_index().unwrap_or(0), |()| self.envs.len());
            self.commands[..done].fill(Command::Hold);
            for (command, _) in
                self.commands.iter_mut().zip(std::mem::take(&mut outcome.moved)).filter(|it| it.1)
            {
                *command = Command::Hold;
            }
            let observed = advanced
                .and_then(|()| self.inner.observe(Some(&self.moved), &mut self.observations.rows_mut()));
            let Err(error) = observed else { break };
            for env in self.recover(error)?.filter(|&env| orders.commands[env] != Command::Hold) {
                outcome.clear_env(env);
                self.plan(env, orders);
                self.moved[env] = self.commands[env] != Command::Hold;
            }
        }
        for env in (0..self.envs.len()).filter(|&env| orders.commands[env] != Command::Hold) {
            self.report(env, orders, outcome);
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        out.copy_from(self.observations.rows(), which);
        Ok(())
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        if self.envs[env].unstarted {
            bail!(Snapshot, "the env has just been restarted and has no episode yet; step once more");
        }
        self.inner.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.inner.load(env, state)?;
        (self.envs[env].unstarted, self.envs[env].untold) = (false, None);
        self.moved.fill(false);
        self.moved[env] = true;
        self.inner.observe(Some(&self.moved), &mut self.observations.rows_mut())
    }
}
