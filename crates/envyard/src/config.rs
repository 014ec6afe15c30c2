//! The options of `make` and `make_vec`.

use std::path::PathBuf;
use std::str::FromStr;

use envyard_core::{Autoreset, Dict, Error, Result, Value, bail, word};
use serde::{Deserialize, Serialize};

use crate::{FilterConfig, PlainValue, Preprocess, PythonWrapper, RenderMode, plain_value};

/// What runs the envs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// Native where that equals the reference for these arguments, else Python.
    #[default]
    Auto,
    /// Rust, or an error.
    Native,
    /// The reference itself, in workers.
    Python,
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        word("backend", name, &[("auto", Self::Auto), ("native", Self::Native), ("python", Self::Python)])
    }
}

/// An env and how to run it.
///
/// ```
/// # fn main() -> envyard::Result<()> {
/// let envs = envyard::Config::new("Pendulum-v1").num_envs(16).set("g", 9.81).max_episode_steps(100).make_vec()?;
/// assert_eq!(envs.backend(), "native");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "PlainValue")]
#[non_exhaustive]
pub struct Config {
    /// The reference's id, such as `CartPole-v1` or `module:MyEnv-v0`, or a Python factory as `module:function`.
    pub env: String,
    /// The number of envs.
    pub num_envs: usize,
    /// What runs them.
    pub backend: Backend,
    /// Threads or processes; by default, the usable cores.
    pub workers: Option<usize>,
    /// The interpreter for workers, or its venv. See [`find_interpreter`](crate::find_interpreter).
    pub python: Option<PathBuf>,
    /// What happens when an episode ends.
    pub autoreset_mode: Autoreset,
    /// A time limit in place of the id's own; -1 for none.
    pub max_episode_steps: Option<i64>,
    /// What `render` gives: a [`RenderMode`], or its text.
    pub render_mode: Option<String>,
    /// Seconds that one call may take.
    pub timeout: Option<f64>,
    /// How many times a failed env is rebuilt.
    pub restarts: u32,
    /// How many envs [`VecEnv::recv`](crate::VecEnv::recv) returns.
    pub batch_size: Option<usize>,
    /// Whether to add `info["episode"]`.
    pub episode_statistics: bool,
    /// Whether to time the envs, for [`VecEnv::timings`](crate::VecEnv::timings).
    pub timings: bool,
    /// After a Python env has run for this long, its record starts again with the next episode.
    pub replay_seconds: f64,
    /// An Atari recipe: a [`Preprocess`], or its text. Its settings go with the constructor's arguments.
    pub preprocess: Option<String>,
    /// A folder of ROMs for the native Atari games, in place of `ENVYARD_ROMS` or ale-py's.
    pub roms: Option<PathBuf>,
    /// Whether steps carry their records, as `info["records"]`.
    pub records: bool,
    /// Whether an id that PettingZoo has in both forms means its AEC env.
    pub turn_based: bool,
    /// The filters, from the env outwards.
    pub filters: Vec<FilterConfig>,
    /// The wrappers around each Python env, from the env outwards. They lie below the filters.
    pub python_wrappers: Vec<PythonWrapper>,
    /// The constructor's arguments, under the reference's names.
    #[serde(serialize_with = "plain_value::dict")]
    pub env_kwargs: Dict,
    /// Further arguments for each env: one dict per env, or none.
    #[serde(serialize_with = "plain_value::dicts")]
    pub each_env_kwargs: Vec<Dict>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new("")
    }
}

macro_rules! setters {
    ($($name:ident: $type:ty => $value:expr;)+) => {$(
        #[doc = concat!("Sets [`", stringify!($name), "`](Self#structfield.", stringify!($name), ").")]
        pub fn $name(self, $name: $type) -> Self {
            Self { $name: $value, ..self }
        }
    )+};
}

impl Config {
    /// The names of the options, which are the keys of a configuration file.
    pub const OPTIONS: [&str; 22] = [
        "env",
        "num_envs",
        "backend",
        "workers",
        "python",
        "autoreset_mode",
        "max_episode_steps",
        "render_mode",
        "timeout",
        "restarts",
        "batch_size",
        "episode_statistics",
        "timings",
        "replay_seconds",
        "preprocess",
        "roms",
        "records",
        "turn_based",
        "filters",
        "python_wrappers",
        "env_kwargs",
        "each_env_kwargs",
    ];

    /// One env of this id, with the default options.
    pub fn new(env: impl Into<String>) -> Self {
        Self {
            env: env.into(),
            num_envs: 1,
            backend: Backend::Auto,
            workers: None,
            python: None,
            autoreset_mode: Autoreset::NextStep,
            max_episode_steps: None,
            render_mode: None,
            timeout: None,
            restarts: 0,
            batch_size: None,
            episode_statistics: false,
            timings: false,
            replay_seconds: 60.0,
            preprocess: None,
            roms: None,
            records: false,
            turn_based: false,
            filters: Vec::new(),
            python_wrappers: Vec::new(),
            env_kwargs: Dict::new(),
            each_env_kwargs: Vec::new(),
        }
    }

    setters! {
        num_envs: usize => num_envs;
        backend: Backend => backend;
        workers: usize => Some(workers);
        python: impl Into<PathBuf> => Some(python.into());
        autoreset_mode: Autoreset => autoreset_mode;
        max_episode_steps: i64 => Some(max_episode_steps);
        render_mode: impl Into<String> => Some(RenderMode::respell(render_mode));
        timeout: f64 => Some(timeout);
        restarts: u32 => restarts;
        batch_size: usize => Some(batch_size);
        episode_statistics: bool => episode_statistics;
        timings: bool => timings;
        replay_seconds: f64 => replay_seconds;
        preprocess: impl Into<String> => Some(Preprocess::respell(preprocess));
        roms: impl Into<PathBuf> => Some(roms.into());
        records: bool => records;
        turn_based: bool => turn_based;
        each_env_kwargs: Vec<Dict> => each_env_kwargs;
    }

    /// Adds a filter around those so far: a [`BuiltinFilter`](crate::BuiltinFilter), a name, or a [`FilterConfig`].
    pub fn filter(mut self, filter: impl Into<FilterConfig>) -> Self {
        self.filters.push(filter.into());
        self
    }

    /// Adds a Python wrapper around those so far: `"module:Class"`, or a [`PythonWrapper`] with arguments. The envs
    /// then run in Python.
    pub fn python_wrapper(mut self, wrapper: impl Into<PythonWrapper>) -> Self {
        self.python_wrappers.push(wrapper.into());
        self
    }

    /// Gives every env a constructor argument.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.env_kwargs.insert(name, value);
        self
    }

    /// Sets the option of this name or, if there is none, the constructor argument.
    pub fn set_by_name(&mut self, name: &str, value: Value) -> Result<()> {
        fn count<T: TryFrom<i64>>(value: &Value) -> Result<T> {
            value.as_int()?.try_into().or_else(|_| bail!(InvalidArgument, "{value} is out of range"))
        }
        let given = Some(&value).filter(|value| **value != Value::None);
        let mut set = || {
            match name {
                "env" => self.env = value.as_str()?.to_owned(),
                "num_envs" => self.num_envs = count(&value)?,
                "backend" => self.backend = value.as_str()?.parse()?,
                "workers" => self.workers = given.map(count).transpose()?,
                "python" => self.python = given.map(Value::as_str).transpose()?.map(PathBuf::from),
                "autoreset_mode" => self.autoreset_mode = value.as_str()?.parse()?,
                "max_episode_steps" => self.max_episode_steps = given.map(Value::as_int).transpose()?,
                "render_mode" => {
                    self.render_mode = given.map(Value::as_str).transpose()?.map(RenderMode::respell)
                }
                "timeout" => self.timeout = given.map(Value::as_float).transpose()?,
                "batch_size" => self.batch_size = given.map(count).transpose()?,
                "restarts" => self.restarts = count(&value)?,
                "episode_statistics" => self.episode_statistics = value.as_bool()?,
                "timings" => self.timings = value.as_bool()?,
                "replay_seconds" => self.replay_seconds = value.as_float()?,
                "preprocess" => {
                    self.preprocess = given.map(Value::as_str).transpose()?.map(Preprocess::respell)
                }
                "roms" => self.roms = given.map(Value::as_str).transpose()?.map(PathBuf::from),
                "records" => self.records = value.as_bool()?,
                "turn_based" => self.turn_based = value.as_bool()?,
                "filters" => self.filters = FilterConfig::list(&value, "filter")?,
                "python_wrappers" => self.python_wrappers = PythonWrapper::list(&value, "wrapper")?,
                "env_kwargs" | "each_env_kwargs" => match &value {
                    Value::None => {}
                    Value::Dict(shared) => {
                        shared.iter().for_each(|(k, v)| self.env_kwargs.insert(k.clone(), v.clone()))
                    }
                    each => {
                        self.each_env_kwargs = each
                            .as_items()?
                            .iter()
                            .map(|own| own.as_dict().cloned())
                            .collect::<Result<_>>()?;
                    }
                },
                // Gymnasium's `make` takes this. We check results ourselves, always.
                "disable_env_checker" => {}
                _ => self.env_kwargs.insert(name, value.clone()),
            }
            Ok(())
        };
        set().map_err(|error: Error| error.context(format_args!("option `{name}`")))
    }
}
