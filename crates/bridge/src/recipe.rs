//! What a worker is told to build, and what it reports of that.

use std::ops::Range;
use std::sync::OnceLock;

use envyard_core::{Arguments, Dict, Error, ErrorKind, Result, Spec, Value, error};
use envyard_pool::WaitLimits;

use crate::channel::Host;
use crate::codec::garbled;
use crate::spaces::parse_space;

/// What Python envs are made from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An id of Gymnasium or Gym, perhaps as `module:id`.
    Id(String),
    /// Pickled factories: one for all envs, or one for each.
    Factories(Vec<Vec<u8>>),
}

/// Everything that starts a pool's workers, and starts one again.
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
    /// Whether the workers time their envs.
    pub timings: bool,
    /// After an env has run for this long, its record starts again with the next episode.
    pub replay_seconds: f64,
    /// By this a Python caller knows which of its pools a failure is of.
    pub token: Option<String>,
    /// What the first worker has reported, and the spec that all share. It starts empty.
    pub first: OnceLock<(Dict, Spec)>,
    /// Where the envs run.
    pub host: Host,
    /// The limits on waiting.
    pub limits: WaitLimits,
    /// The indices of each worker's envs.
    pub chunks: Vec<Range<usize>>,
}

impl Launch {
    /// The arguments of the worker's `build`.
    pub(crate) fn recipes(&self, envs: Range<usize>) -> [Value; 2] {
        let shared = Dict::new()
            .with("max_episode_steps", self.max_episode_steps)
            .with("first_env", envs.start as i64)
            .with("bounds_may_differ", self.bounds_may_differ)
            .with("timings", self.timings)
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
        [shared.into(), envs.map(recipe).collect::<Vec<_>>().into()]
    }

    /// The spec in a worker's report. Fails unless its envs can share a batch with the first worker's.
    pub(crate) fn spec_in(&self, report: &Dict) -> Result<Spec> {
        let Some((first, shared)) = self.first.get() else { return spec_of(report) };
        if !(self.bounds_may_differ && first.get("layouts") == report.get("layouts")) {
            shared.expect_same(&spec_of(report)?).map_err(|error| error.at_env(0))?;
        }
        Ok(shared.clone())
    }

    /// Says what to do if `error` means that the worker itself could not start.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match (&self.host, &self.source) {
            (Host::Workers(python), source)
                if error.kind() == ErrorKind::UnknownEnv && error.env_index().is_none() =>
            {
                let (python, cause) = (python.path.display(), error.message());
                let what = if let Source::Id(id) = source { id } else { "a factory's env" };
                let advice = format!("install them with `{python} -m pip install gymnasium`");
                error!(UnknownEnv, "{what} cannot be loaded in {python}: {cause}; {advice}")
            }
            _ => error,
        }
    }
}

fn spec_of(report: &Dict) -> Result<Spec> {
    let [observation, action] = report.require("spaces")?.as_items()? else { return Err(garbled()) };
    let metadata = report.require("metadata")?.as_dict()?.clone();
    let (observation, action) = (parse_space(observation)?, parse_space(action)?);
    match report.require("has_agents")?.as_bool()? {
        true if report.require("takes_turns")?.as_bool()? => {
            crate::parallel::world_spec(observation, action, metadata).map(Spec::in_turns)
        }
        true => crate::parallel::world_spec(observation, action, metadata),
        false => Ok(Spec { metadata, ..Spec::new(observation, action)? }),
    }
}
