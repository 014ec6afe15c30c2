//! The conformance check: tries an env for the faults that spoil training without a word.

use std::fmt;

use envyard_core::{Access, Autoreset, Columns, Dict, Error, ErrorKind, Generator, Result, Value};
use envyard_pool::{Step, VecEnv};
use serde::{Deserialize, Serialize};

use crate::{CallerContext, Config, Registry};

/// Steps in each trial: enough to end the episodes of most small envs.
const STEPS: usize = 300;
/// Seconds that a call may take, unless the configuration says otherwise.
const TIMEOUT: f64 = 30.0;
const SEED: u64 = 2027;

/// How one part of the check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Nothing was found.
    Pass,
    /// Worth knowing, but no fault.
    Note,
    /// A fault.
    Fail,
}

/// The result of one part of the check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// `runs`, `spaces`, `dtypes`, `determinism`, `buffers`, `endings` or `snapshots`.
    pub check: String,
    /// How it went.
    pub verdict: Verdict,
    /// What was found, and how to mend it.
    pub message: String,
}

/// What the check found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// One for each part that ran.
    pub findings: Vec<Finding>,
}

impl Report {
    /// Whether no part failed.
    pub fn passed(&self) -> bool {
        self.findings.iter().all(|finding| finding.verdict != Verdict::Fail)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { check, verdict, message } in &self.findings {
            let line = format!("{:<4}  {check:<11}  {message}", format!("{verdict:?}").to_lowercase());
            writeln!(f, "{}", line.trim_end())?;
        }
        f.write_str(if self.passed() { "The env passes." } else { "The env fails." })
    }
}

type Judgement = (Verdict, String);

const PASS: Judgement = (Verdict::Pass, String::new());

fn fail(message: String) -> Result<Judgement> {
    Ok((Verdict::Fail, message))
}

/// An env under test, and a seeded run of it that other runs must repeat.
struct Trial<'a> {
    make: &'a dyn Fn() -> Result<VecEnv>,
    envs: VecEnv,
    actions: Vec<Columns>,
    /// The reset's results, then each step's.
    run: Vec<Step>,
}

impl Config {
    /// Tries the env for the faults that spoil training.
    pub fn check(&self) -> Result<Report> {
        Registry::standard().check(self)
    }
}

impl Registry {
    /// Tries an env's spaces, dtypes, determinism, buffers, endings and snapshots.
    ///
    /// What the env does wrong is in the report. An error means that the configuration is wrong.
    pub fn check(&self, config: &Config) -> Result<Report> {
        self.check_embedded(config, &CallerContext::default())
    }

    /// The same, for a program that embeds envyard.
    #[doc(hidden)]
    pub fn check_embedded(&self, config: &Config, embedding: &CallerContext) -> Result<Report> {
        let mut config =
            config.clone().autoreset_mode(Autoreset::NextStep).restarts(0).episode_statistics(false);
        config.timeout.get_or_insert(TIMEOUT);
        let make = || self.make_embedded(&config, embedding);
        let finding = |check: &str, judged: Result<Judgement>| -> Result<Finding> {
            let (verdict, message) = judged.or_else(|error| match error.kind() {
                _ if error.is_env_fault() => fail(format!("{}\n{}", advice(&error), error)),
                _ => Err(error),
            })?;
            Ok(Finding { check: check.to_owned(), verdict, message })
        };
        let mut trial = match Trial::new(&make) {
            Ok(trial) => trial,
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                let note = (Verdict::Note, format!("nothing was tried, for want of actions: {error}"));
                return Ok(Report { findings: vec![finding("runs", Ok(note))?] });
            }
            Err(error) => return Ok(Report { findings: vec![finding("runs", Err(error))?] }),
        };
        let mut findings = vec![finding("runs", Ok(PASS))?, finding("spaces", trial.spaces())?];
        let alone = finding("determinism", trial.determinism())?;
        let is_deterministic = alone.verdict == Verdict::Pass;
        findings.push(match is_deterministic && trial.envs.workers().is_some() {
            true => finding("determinism", self.independence(&config, embedding))?,
            false => alone,
        });
        findings.push(finding("endings", Ok(trial.endings()))?);
        // Without determinism, a replay tells nothing about snapshots.
        if is_deterministic {
            findings.push(finding("snapshots", trial.snapshots())?);
        }
        for check in ["dtypes", "buffers"] {
            findings.push(finding(check, trial.inspect(check))?);
        }
        Ok(Report { findings })
    }

    /// Whether a Python env does the same alone as beside another in its process.
    fn independence(&self, config: &Config, caller: &CallerContext) -> Result<Judgement> {
        let make = |count: usize| {
            let (mut config, mut caller) = (config.clone().num_envs(count), caller.clone());
            config.each_env_kwargs =
                config.each_env_kwargs.iter().take(1).cycle().take(count).cloned().collect();
            (config.workers, config.batch_size) = (Some(config.workers.unwrap_or(1).min(1)), None);
            // Some filters mix envs on purpose.
            config.filters.clear();
            caller.factories.truncate(1);
            self.make_embedded(&config, &caller)
        };
        let cure = "Keep all state in the env's own fields, or give each env a process of its own: \
                    `workers=1` for one env, and as many `workers` as envs in a pool.";
        let disturbed =
            |how: String| fail(format!("two envs disturb each other in one process: {how}. {cure}"));
        let make_two = || make(2);
        let Trial { envs: pair, actions, run, .. } = match Trial::new(&make_two) {
            Err(error) if error.is_env_fault() => return disturbed(error.message().to_owned()),
            together => together?,
        };
        if pair.workers().is_some_and(|workers| workers.chunks.len() > 1) {
            let note = "its library holds one world for each process, so each env gets a worker to itself. \
                        For a second lone env, give `workers=1`.";
            return Ok((Verdict::Note, note.into()));
        }
        drop(pair);
        let mut alone = make(1)?;
        let mut ours = alone.reset(SEED)?;
        for (step, theirs) in run.iter().enumerate() {
            let (observation, slots) = (ours.observations.value(0), ours.rewards.len());
            let is_seen_alike = observation == theirs.observations.value(0) || observation.holds_pickle();
            if !is_seen_alike || ours.rewards != theirs.rewards[..slots] || ours.over[0] != theirs.over[0] {
                return disturbed(format!("after {step} steps, one differs from what it is alone"));
            }
            if let Some(both) = actions.get(step) {
                ours = alone.step(&[both.value(0)])?;
            }
        }
        Ok(PASS)
    }
}

fn advice(error: &Error) -> &'static str {
    match error.kind() {
        ErrorKind::Timeout => "The env hangs. Make every call return, or raise `timeout` if it is only slow.",
        ErrorKind::MalformedResult => {
            "The env returns what it must not. Return what is expected, or change its spaces."
        }
        _ => {
            "The env fails under random actions of its own space. Mend the error, or narrow the action space."
        }
    }
}

/// The first of two runs' results that differ, and in what.
fn first_difference(ours: &[Step], theirs: &[Step]) -> Option<(usize, &'static str)> {
    ours.iter().zip(theirs).enumerate().find_map(|(index, (a, b))| {
        // Pickles of equal objects may differ, so observations that hold one cannot be compared.
        let observed = a.observations == b.observations || a.observations.value(0).holds_pickle();
        let same_endings = (&a.terminated, &a.truncated) == (&b.terminated, &b.truncated);
        let parts = [(observed, "observation"), (a.rewards == b.rewards, "reward"), (same_endings, "ending")];
        parts.into_iter().find(|(same, _)| !same).map(|(_, part)| (index, part))
    })
}

fn play(envs: &mut VecEnv, first: Step, actions: &[Columns]) -> Result<Vec<Step>> {
    [Ok(first)].into_iter().chain(actions.iter().map(|actions| envs.step(actions))).collect()
}

fn play_seeded(envs: &mut VecEnv, actions: &[Columns]) -> Result<Vec<Step>> {
    envs.reset(SEED).and_then(|first| play(envs, first, actions))
}

impl<'a> Trial<'a> {
    fn new(make: &'a dyn Fn() -> Result<VecEnv>) -> Result<Self> {
        let (mut envs, mut rng) = (make()?, Generator::new(SEED));
        let (mut actions, mut run) = (Vec::new(), vec![envs.reset(SEED)?]);
        for step in 0..STEPS {
            actions.push(envs.sample_actions(&mut rng)?);
            run.push(envs.step(&actions[step])?);
        }
        Ok(Self { make, envs, actions, run })
    }

    fn spaces(&self) -> Result<Judgement> {
        let (spec, mut table) = (self.envs.spec(), envyard_core::AgentTable::new());
        // Of many agents, only those that are reported have observations.
        let reports = self.run.iter().enumerate().flat_map(|(index, step)| {
            let agents = (0..spec.slots()).filter(|&agent| step.has_observation(0, agent));
            agents.map(move |agent| (index, step.observations.rows(), agent))
        });
        for (index, rows, agent) in reports {
            let (layout, rows) = match spec.roster.as_ref().map(|roster| &roster.observations) {
                Some(axis) => (axis.layout(agent), axis.row(rows, 0, agent, &mut table)),
                None => (&*spec.observation, rows),
            };
            for (at, leaf) in layout.leaves().iter().enumerate() {
                let value = rows.leaf_value(layout, at, 0);
                if !leaf.space.contains(&value) && !value.holds_pickle() {
                    let (path, space) = (&leaf.path, &leaf.space);
                    return fail(format!(
                        "after {index} steps the observation {path} is {value}, which is not in {space}. \
                         Widen the space or clip the observation, and never return NaN."
                    ));
                }
            }
        }
        Ok(PASS)
    }

    fn determinism(&mut self) -> Result<Judgement> {
        if let Some((step, part)) =
            first_difference(&self.run, &play_seeded(&mut (self.make)()?, &self.actions)?)
        {
            return fail(format!(
                "two envs with the same seed and actions differ in the {part} after {step} steps. Draw only from \
                 the env's own generator, and seed it: in Python, call `super().reset(seed=seed)` and use `self.np_random`."
            ));
        }
        match first_difference(&self.run, &play_seeded(&mut self.envs, &self.actions)?) {
            Some((step, part)) => fail(format!(
                "a second run with the same seed differs in the {part} after {step} steps. \
                 Something survives `reset`: set all of the state there. In Python, draw from `self.np_random`, \
                 after `super().reset(seed=seed)`, and not from `np.random` or `random`."
            )),
            None => Ok(PASS),
        }
    }

    fn endings(&self) -> Judgement {
        let endings: Vec<usize> = (0..self.run.len()).filter(|&index| self.run[index].over[0]).collect();
        // Under next-step autoreset, an episode of one step ends two calls after the last.
        let only_first_is_long =
            endings.len() > 20 && endings[0] > 1 && endings.windows(2).all(|pair| pair[1] - pair[0] == 2);
        if only_first_is_long {
            let message =
                "after the first episode, every one ends on its first step. Clear the ending in `reset`.";
            (Verdict::Fail, message.into())
        } else if endings.is_empty() && self.envs.max_episode_steps().is_none() {
            let advice = "If none ever does, register the env with `max_episode_steps`.";
            (
                Verdict::Note,
                format!("no episode ended in {STEPS} random steps, and no time limit is known. {advice}"),
            )
        } else {
            PASS
        }
    }

    fn snapshots(&mut self) -> Result<Judgement> {
        const TAKEN_AT: usize = STEPS / 8;
        let (before, after) = self.actions.split_at(TAKEN_AT);
        let taken = play_seeded(&mut self.envs, before)?.swap_remove(TAKEN_AT);
        let snapshot = match self.envs.snapshot() {
            Err(refusal) if refusal.kind() == ErrorKind::Snapshot => {
                return Ok((Verdict::Note, refusal.message().into()));
            }
            snapshot => snapshot?,
        };
        let mut other = (self.make)()?;
        let restored = match other.restore(&snapshot) {
            Err(refusal) if refusal.kind() == ErrorKind::Snapshot => {
                return fail(format!("its own snapshot does not restore: {refusal}"));
            }
            restored => restored?,
        };
        let replay = play(&mut other, Step { observations: restored.observations, ..taken.clone() }, after)?;
        // Not the first run, from which this one may differ by what survives a reset.
        match first_difference(&play(&mut self.envs, taken, after)?, &replay) {
            Some((step, part)) => fail(format!(
                "a restored env differs in the {part} after {step} steps. Keep all state in the env's own \
                 fields, none in globals, and skip none in serde or `__getstate__`."
            )),
            None => Ok(PASS),
        }
    }

    /// What only the worker can see, since results are converted and copied on their way here.
    /// A native env writes typed results into our memory, so it cannot have these faults.
    fn inspect(&mut self, check: &str) -> Result<Judgement> {
        if self.envs.workers().is_none() {
            return Ok(PASS);
        }
        self.envs.reset(SEED)?;
        let access = Access::Call(&[check.into()], &Dict::new());
        match self.envs.attribute(0, "envyard:inspect", access)? {
            Value::Text(fault) => fail(fault),
            _ => Ok(PASS),
        }
    }
}
