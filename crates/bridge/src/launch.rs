//! Starts a pool's workers, all at once, and turns them into a blueprint.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use envyard_core::{
    Arguments, Blueprint, Dict, ErrorKind, Patience, Remote, Result, Spec, Value, Workers, bail,
};

use crate::channel::{Channel, Host};
use crate::codec::garbled;
use crate::os_limits::reserve_standard_streams;
use crate::spaces::parse_space;
use crate::worker::Worker;

/// What Python envs are made from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An id of Gymnasium or Gym, perhaps as `module:id`.
    Id(String),
    /// Pickled factories: one for all envs, or one for each.
    Factories(Vec<Vec<u8>>),
}

/// Everything that starts a pool's workers, and starts one again.
#[derive(Clone)]
pub struct Launch {
    /// What to make.
    pub source: Source,
    /// The constructors' arguments.
    pub arguments: Arguments,
    /// The packages that may register the id when they are imported, and what pip calls each.
    pub packages: Dict,
    /// The user's time limit. Zero or less removes the id's own.
    pub max_episode_steps: Option<i64>,
    /// Pickled specs that stand in for the registry's, by id.
    pub registered: Dict,
    /// Whether the envs' spaces need only have one shape and dtype. The pool then has the first env's.
    pub bounds_may_differ: bool,
    /// What the first worker has reported. It starts empty.
    pub first_report: OnceLock<Dict>,
    /// Where the envs run.
    pub host: Host,
    /// The limits on waiting.
    pub patience: Patience,
    /// The indices of each worker's envs.
    pub chunks: Vec<Range<usize>>,
}

/// Workers that have built their envs.
pub struct Launched {
    /// Hands them to a pool.
    pub blueprint: Blueprint,
    /// For each env, its classes from the outermost wrapper in.
    pub identities: Vec<String>,
}

impl Launch {
    /// Starts the workers, and waits until all have built their envs.
    pub fn start(mut self) -> Result<Launched> {
        reserve_standard_streams();
        let (mut started, mut pending) = (Vec::new(), self.chunks.clone());
        while !pending.is_empty() {
            let mut channels = pending.iter().map(|envs| self.open(envs)).collect::<Result<Vec<_>>>()?;
            let reports = collect_reports(&self, &mut channels, &pending);
            if reports.is_err() {
                channels.iter_mut().filter(|channel| channel.is_idle()).for_each(Channel::start_closing);
                channels
                    .iter_mut()
                    .filter(|channel| channel.is_idle())
                    .for_each(|channel| drop(channel.close()));
            }
            for ((envs, channel), report) in
                std::mem::take(&mut pending).into_iter().zip(channels).zip(reports?)
            {
                // A worker stops after an env that needs a process to itself. The rest then get one each.
                let end = envs.start + report.require("identities")?.as_items()?.len();
                pending.extend((end..envs.end).map(|env| env..env + 1));
                started.push((envs.start..end, (channel, report)));
            }
        }
        started.sort_by_key(|(envs, _)| envs.start);
        let (chunks, (channels, reports)): (Vec<_>, (Vec<_>, Vec<_>)) = started.into_iter().unzip();
        (self.chunks, self.first_report) = (chunks.clone(), reports[0].clone().into());
        let launch = Arc::new(self);
        let reports: Vec<_> = reports.into_iter().map(|report| launch.with_first_bounds(report)).collect();
        let spec = spec_of(&reports[0])?;
        spec.observation.check_batch(chunks.iter().map(Range::len).sum())?;
        let (mut ready, mut identities) = (Vec::new(), Vec::new());
        for ((channel, envs), report) in channels.into_iter().zip(&chunks).zip(&reports) {
            spec.expect_same(&spec_of(report)?).map_err(|error| error.at_env(envs.start))?;
            ready.push(Worker::attach(launch.clone(), channel, envs.clone(), spec.clone())?);
            for identity in report.require("identities")?.as_items()? {
                identities.push(identity.as_str()?.to_owned());
            }
        }
        let ready = Mutex::new(ready);
        let mut blueprint = Blueprint::of_batches(move |envs| {
            let mut ready = ready.lock().unwrap_or_else(PoisonError::into_inner);
            match ready.iter().position(|worker| worker.envs() == envs) {
                Some(index) => Ok(ready.swap_remove(index)),
                None => Worker::start_anew(launch.clone(), envs, spec.clone()),
            }
        });
        let report = &reports[0];
        let pair = |key| match report.require(key)?.as_items()? {
            [name, version] => Ok((name.as_str()?.to_owned(), version.as_str()?.to_owned())),
            _ => Err(garbled()),
        };
        let ((interpreter, interpreter_version), (library, library_version)) =
            (pair("interpreter")?, pair("library")?);
        let interpreter = interpreter.into();
        blueprint.workers =
            Some(Workers { chunks, interpreter, interpreter_version, library, library_version });
        blueprint.max_episode_steps =
            report.require("max_episode_steps")?.as_int().ok().map(|steps| steps as u64);
        blueprint.reward_threshold = report.require("reward_threshold")?.as_float().ok();
        Ok(Launched { blueprint, identities })
    }

    /// Starts one worker and asks it to build its envs.
    pub(crate) fn open(&self, envs: &Range<usize>) -> Result<Channel> {
        let mut channel = Channel::open(&self.host, &self.patience, envs.start)?;
        let shared = Dict::new()
            .with("max_episode_steps", self.max_episode_steps)
            .with("first_env", envs.start as i64)
            .with("bounds_may_differ", self.bounds_may_differ)
            .with("packages", self.packages.clone())
            .with("registered", self.registered.clone());
        let shared = match &self.source {
            Source::Id(id) => shared.with("id", id.as_str()),
            Source::Factories(all) => {
                shared.with("id", Value::None).with("factory", Value::Bytes(all[0].clone()))
            }
        };
        let recipe = |env: usize| {
            let place = env - self.arguments.first_env;
            let recipe =
                Dict::new().with("place", place as i64).with("kwargs", self.arguments.of(env).into_owned());
            match &self.source {
                Source::Factories(each) if each.len() > 1 => {
                    recipe.with("factory", Value::Bytes(each[place].clone()))
                }
                _ => recipe,
            }
        };
        channel.send_call(
            "build",
            0,
            [shared.into(), envs.clone().map(recipe).collect::<Vec<_>>().into()],
        )?;
        Ok(channel)
    }

    /// The report with the first worker's spaces, if its own differ from those only in bounds that may.
    fn with_first_bounds(&self, report: Dict) -> Dict {
        let first = self.first_report.get().filter(|_| self.bounds_may_differ);
        match first
            .filter(|first| first.get("layouts") == report.get("layouts"))
            .and_then(|it| it.get("spaces"))
        {
            Some(spaces) => report.with("spaces", spaces.clone()),
            None => report,
        }
    }

    /// Waits for a worker's description of the envs that it has built. Errors count from its first env.
    pub(crate) fn report(&self, channel: &mut Channel) -> Result<Dict> {
        match (channel.returned(), &self.host) {
            (Ok(report), _) => Ok(self.with_first_bounds(report.as_dict()?.clone())),
            (Err(error), Host::Workers(python))
                if error.kind() == ErrorKind::UnknownEnv && error.env_index().is_none() =>
            {
                let (what, python) = (self.source.name(), python.path.display());
                let advice = format!("install them with `{python} -m pip install gymnasium`");
                bail!(UnknownEnv, "{what} cannot be loaded in {python}: {}; {advice}", error.message())
            }
            (Err(error), _) => Err(error.during("its constructor")),
        }
    }
}

impl Source {
    /// The id, or what stands for one.
    pub fn name(&self) -> &str {
        match self {
            Self::Id(id) => id,
            Self::Factories(_) => "a factory's env",
        }
    }
}

/// Waits on all workers together, so that one that hangs cannot hide the error of another.
fn collect_reports(launch: &Launch, channels: &mut [Channel], chunks: &[Range<usize>]) -> Result<Vec<Dict>> {
    let mut reports = vec![None; channels.len()];
    loop {
        let mut waiting = Vec::new();
        for (index, channel) in
            channels.iter_mut().enumerate().filter(|(index, _)| reports[*index].is_none()).collect::<Vec<_>>()
        {
            match channel.is_ready() {
                true => {
                    reports[index] =
                        Some(launch.report(channel).map_err(|error| error.offset_env(chunks[index].start))?)
                }
                false => waiting.push(channel),
            }
        }
        let tokens: Vec<_> = waiting.iter().map(|channel| channel.token()).collect();
        // One that is still being sent its request waits in short slices.
        match waiting.into_iter().max_by_key(|channel| channel.is_sending()) {
            Some(channel) => channel.wait_any(&tokens)?,
            None => return Ok(reports.into_iter().flatten().collect()),
        }
    }
}

pub(crate) fn spec_of(report: &Dict) -> Result<Spec> {
    let [observation, action] = report.require("spaces")?.as_items()? else { return Err(garbled()) };
    let metadata = report.require("metadata")?.as_dict()?.clone();
    let (observation, action) = (parse_space(observation)?, parse_space(action)?);
    match report.require("has_agents")?.as_bool()? {
        true => crate::parallel::world_spec(observation, action, metadata),
        false => Ok(Spec { metadata, ..Spec::new(observation, action)? }),
    }
}
