//! From a configuration to a pool: chooses the backend and builds on it.

use std::time::Duration;

use envyard_bridge::{Host, Interpreter, Launch, Launched, Source, find_interpreter};
use envyard_core::limits::MAX_HEAVY_ENVS;
use envyard_core::snapshot::digest;
use envyard_core::{
    Arguments, Autoreset, Blueprint, Dict, ErrorKind, Interrupt, Patience, Result, Value, bail, error,
    nearest, split_evenly,
};
use envyard_pool::{PoolOptions, Shards, VecEnv};

use crate::{Backend, Config, Registry, Request, SingleEnv};

/// What a program that embeds envyard, such as the Python package, adds to a [`Config`].
#[derive(Clone, Default)]
pub struct Embedding {
    /// Pickled factories, in place of the id: one for all envs, or one for each.
    pub factories: Vec<Vec<u8>>,
    /// Pickled specs of ids that the program registered with Gymnasium, by id.
    pub registered: Dict,
    /// The interpreter, unless the configuration names one.
    pub python: Option<std::path::PathBuf>,
    /// The workers' `sys.path`, if not their own. See [`Interpreter::sys_path`].
    pub sys_path: Option<Vec<String>>,
    /// Whether what Python envs print goes to stderr.
    pub print_to_stderr: bool,
    /// Where Python envs run with `workers = 0`.
    pub in_process: Option<Host>,
    /// What cuts a wait short.
    pub interrupt: Option<Interrupt>,
    /// The index of the first env, if this pool is a shard of a larger one.
    pub first_env: usize,
    /// Whether it is such a shard.
    pub is_shard: bool,
    /// The pools that hold the envs, if this is the larger one.
    pub shards: Option<Shards>,
}

impl Request<'_> {
    /// The interpreter that workers would run in.
    pub fn interpreter(&self) -> Result<std::path::PathBuf> {
        find_interpreter(self.config.python.as_deref().or(self.embedding.python.as_deref()))
    }

    /// Refuses more of these envs than a machine could hold.
    pub(crate) fn expect_few(&self, kind: &str) -> Result<()> {
        match self.config.num_envs {
            ..=MAX_HEAVY_ENVS => Ok(()),
            count => {
                bail!(InvalidArgument, "num_envs must be at most {MAX_HEAVY_ENVS} for {kind}, not {count}")
            }
        }
    }

    /// Starts the workers of this pool, with envs from `source`.
    #[doc(hidden)]
    pub fn launch(&self, source: Source, arguments: Arguments) -> Result<Launched> {
        self.expect_few("Python envs")?;
        let (Self { config, embedding, .. }, options) = (self, self.pool_options()?);
        let host = match (config.workers, &embedding.in_process) {
            (Some(0), Some(host)) => host.clone(),
            (Some(0), None) => {
                bail!(InvalidArgument, "workers=0 runs Python envs in the caller, which is not Python")
            }
            _ => {
                let own = Interpreter::new(self.interpreter()?);
                let sys_path = embedding.sys_path.clone().unwrap_or(own.sys_path);
                Host::Workers(Interpreter { sys_path, print_to_stderr: embedding.print_to_stderr, ..own })
            }
        };
        let (max_episode_steps, registered) = (config.max_episode_steps, embedding.registered.clone());
        let chunks = split_evenly(options.envs(), options.worker_count());
        Launch { source, arguments, max_episode_steps, registered, host, patience: options.patience, chunks }
            .start()
    }

    fn pool_options(&self) -> Result<PoolOptions> {
        let Self { config, embedding, .. } = self;
        let seconds = |seconds: f64| match Duration::try_from_secs_f64(seconds) {
            _ if seconds == f64::INFINITY => Ok(Duration::MAX),
            Ok(timeout) if seconds > 0.0 => Ok(timeout),
            _ => Err(error!(InvalidArgument, "timeout must be a positive number of seconds, not {seconds}")),
        };
        let timeout = config.timeout.map(seconds).transpose()?;
        let options = PoolOptions {
            num_envs: config.num_envs,
            first_env: embedding.first_env,
            is_shard: embedding.is_shard,
            workers: config.workers,
            autoreset: config.autoreset_mode,
            episode_statistics: config.episode_statistics,
            restarts: config.restarts,
            batch_size: config.batch_size,
            filters: self.filters.to_vec(),
            patience: Patience { timeout, interrupt: embedding.interrupt.clone() },
            id: config.env.clone(),
            settings: Vec::new(),
            own_settings: Vec::new(),
        };
        options.validate().map(|()| options)
    }

    /// Builds the pool. `identities` tells the envs of different factories apart, and may be empty.
    fn build(&self, mut blueprint: Blueprint, identities: Vec<String>) -> Result<VecEnv> {
        let (config, mut options) = (self.config, self.pool_options()?);
        if let Some(limit) = config.max_episode_steps {
            blueprint.max_episode_steps = u64::try_from(limit).ok();
        }
        options.settings = settings(&config.env_kwargs)?;
        options.settings.extend(config.preprocess.clone().map(|recipe| ("preprocess".to_owned(), recipe)));
        for (place, filter) in config.filters.iter().enumerate() {
            // What a filter has learnt is state, which the snapshot brings along.
            let mut arguments = filter.arguments.clone();
            let _ = ["statistics", "frozen"].map(|name| arguments.remove(name));
            options
                .settings
                .push((format!("filter {place}"), format!("{} {:?}", filter.name, settings(&arguments)?)));
        }
        let own = |env: usize| {
            let arguments = config.each_env_kwargs.get(env).map(settings).transpose()?;
            Ok(format!("{:?} {arguments:?}", identities.get(env)))
        };
        if let Some(shards) = &self.embedding.shards {
            options.own_settings = shards.own_settings();
        } else if !identities.is_empty() || !config.each_env_kwargs.is_empty() {
            options.own_settings = (0..config.num_envs).map(own).collect::<Result<_>>()?;
        }
        let mut envs = VecEnv::new(blueprint, options)?;
        envs.set_recording(config.records);
        Ok(envs)
    }
}

/// Arguments as a snapshot names them. Their order is left out, and so are the bytes of pickles, which vary.
fn settings(arguments: &Dict) -> Result<Vec<(String, String)>> {
    let text = |value: &Value| match value {
        _ if value.holds_pickle() => Ok(value.to_string()),
        _ if value.number().is_some() => Ok(value
            .number()
            .and_then(|x| x.to_int())
            .map_or(value.as_float()?.to_string(), |x| x.to_string())),
        Value::None | Value::Text(_) => Ok(value.to_string()),
        _ => digest(value),
    };
    let mut settings = arguments
        .iter()
        .map(|(key, value)| Ok((format!("argument {key}"), text(value)?)))
        .collect::<Result<Vec<_>>>()?;
    settings.sort();
    Ok(settings)
}

impl Registry {
    /// Builds the envs of a configuration.
    pub fn make_vec(&self, config: &Config) -> Result<VecEnv> {
        self.make_embedded(config, &Embedding::default())
    }

    /// Builds one env, which the caller resets when it ends.
    pub fn make(&self, config: &Config) -> Result<SingleEnv> {
        let pool = self.make_vec(&config.clone().num_envs(1).autoreset_mode(Autoreset::Disabled))?;
        if pool.roster().is_ok() {
            bail!(InvalidArgument, "{} has many agents: use make_parallel", config.env);
        }
        Ok(SingleEnv::new(pool))
    }

    /// Builds the envs of a configuration for a program that embeds envyard.
    #[doc(hidden)]
    pub fn make_embedded(&self, config: &Config, embedding: &Embedding) -> Result<VecEnv> {
        let arguments = arguments(config, embedding)?;
        let request =
            Request { config, arguments: &arguments, embedding, filters: &self.filter_plans(config)? };
        request.pool_options()?;
        if let Some(shards) = &embedding.shards {
            return request.build(shards.blueprint(config.restarts), Vec::new());
        }
        let (id, is_factory) = (&config.env, !embedding.factories.is_empty());
        let plan = self.plans.get(id).filter(|_| !is_factory);
        if config.preprocess.is_some() {
            #[cfg(not(feature = "atari"))]
            bail!(InvalidArgument, "`preprocess` needs the cargo feature `atari`");
            #[cfg(feature = "atari")]
            if plan.is_some() && !crate::atari::is_native(id) {
                bail!(InvalidArgument, "`preprocess` is for Atari envs, not {id}");
            }
        }
        let has_objects = arguments
            .each
            .iter()
            .chain([&arguments.shared])
            .any(|dict| dict.iter().any(|(_, value)| value.holds_pickle()));
        // An id that the program registered anew is no longer the one that we equal.
        let is_overridden = embedding.registered.get(id.as_str()).is_some();
        match (config.backend, plan) {
            (Backend::Native, None) if is_factory => {
                bail!(InvalidArgument, "a factory's env cannot run natively")
            }
            (Backend::Native, None) => {
                bail!(
                    UnknownEnv,
                    "no native env has the id {id:?}; the nearest are {:?}",
                    nearest(id, self.ids())
                )
            }
            (Backend::Python, _) | (_, None) => {}
            (Backend::Auto, Some(_)) if has_objects || is_overridden => {}
            (backend, Some(plan)) => {
                let build = |request: &Request| request.build(plan(request)?, Vec::new());
                match crate::render_modes::build_native(&request, build) {
                    Err(error) if error.kind() == ErrorKind::Unsupported && backend == Backend::Auto => {}
                    built => return built,
                }
            }
        }
        let source =
            if is_factory { Source::Factories(embedding.factories.clone()) } else { Source::Id(id.clone()) };
        #[cfg(feature = "atari")]
        let launched = crate::atari::launch(&request, source);
        #[cfg(not(feature = "atari"))]
        let launched = request.launch(source, arguments.clone());
        match (launched, nearest(id, self.ids())) {
            (Ok(Launched { blueprint, identities }), _) => {
                request.build(blueprint, if is_factory { identities } else { Vec::new() })
            }
            // The fault may be a slip in a native id, on a machine with no Python at all.
            (Err(error), near)
                if plan.is_none()
                    && !near.is_empty()
                    && error.env_index().is_none()
                    && error.kind() != ErrorKind::Interrupted =>
            {
                Err(error.context(format_args!("{id:?} is not native (the nearest native ids are {near:?})")))
            }
            (Err(error), _) => Err(error),
        }
    }
}

/// The constructors' arguments, indexed as the pool counts its envs.
fn arguments(config: &Config, embedding: &Embedding) -> Result<Arguments> {
    let (envs, lists) = (config.num_envs, config.each_env_kwargs.len());
    if config.env.is_empty() {
        bail!(InvalidArgument, "no env is named: give an id, or set `env` in the configuration");
    }
    if lists != 0 && lists != envs {
        bail!(InvalidArgument, "env_kwargs lists arguments for {lists} envs, and there are {envs}");
    }
    if embedding.factories.len() > 1 && embedding.factories.len() != envs {
        bail!(InvalidArgument, "there are {} factories for {envs} envs", embedding.factories.len());
    }
    if config.max_episode_steps.is_some_and(|limit| limit <= 0 && limit != -1) {
        bail!(InvalidArgument, "max_episode_steps must be positive, or -1 for no limit");
    }
    let mut shared = config.env_kwargs.clone();
    if let Some(mode) = &config.render_mode {
        shared.insert("render_mode", mode.as_str());
    }
    Ok(Arguments { shared, each: config.each_env_kwargs.clone(), first_env: embedding.first_env })
}
