//! From a configuration to a pool.

use std::time::Duration;

use envyard_bridge::{Host, Interpreter, Launch, Launched, Source};
use envyard_core::snapshot::digest;
use envyard_core::{Arguments, Autoreset, Dict, Result, Value, bail, error, expect_few_envs, split_evenly};
use envyard_pool::{Envs, PoolOptions, VecEnv, WaitLimits};

use crate::{CallerContext, Config, Registry, Request, SingleEnv};

impl Request<'_> {
    /// Starts the workers of this pool, with envs from `source`.
    pub(crate) fn launch(
        &self,
        source: Source,
        mut arguments: Arguments,
        packages: Dict,
    ) -> Result<Launched> {
        expect_few_envs(self.config.num_envs, "Python envs")?;
        let (Self { config, caller, .. }, options) = (self, self.pool_options()?);
        let host = match (config.workers, &caller.in_process) {
            (Some(0), Some(host)) => host.clone(),
            (Some(0), None) => {
                bail!(InvalidArgument, "workers=0 runs Python envs in the caller, which is not Python")
            }
            _ => {
                let mut python = Interpreter::new(self.interpreter()?);
                python.sys_path = caller.sys_path.clone().unwrap_or(python.sys_path);
                (python.flags, python.print_to_stderr) =
                    (caller.python_flags.clone(), caller.print_to_stderr);
                python.context_server = caller.context_server.clone();
                Host::Workers(python)
            }
        };
        for (env, name) in &caller.carried_arguments {
            let own = env.and_then(|env| arguments.each.get_mut(env));
            own.unwrap_or(&mut arguments.shared).remove(name.as_str());
        }
        arguments.shared.insert("envyard:turn_based", config.turn_based);
        arguments.shared.insert("envyard:has_filters", !config.filters.is_empty());
        if !config.python_wrappers.is_empty() {
            let wrappers = config.python_wrappers.iter().map(|it| (&it.name, it.arguments.clone()));
            arguments.shared.insert("envyard:wrappers", wrappers.collect::<Vec<_>>());
        }
        let (max_episode_steps, registered) = (config.max_episode_steps, caller.registered.clone());
        let chunks = split_evenly(options.envs(), options.worker_count());
        Launch {
            source,
            arguments,
            packages,
            max_episode_steps,
            registered,
            bounds_may_differ: caller.bounds_may_differ,
            timings: config.timings,
            replay_seconds: config.replay_seconds,
            token: caller.token.clone(),
            first: Default::default(),
            host,
            limits: options.limits,
            chunks,
        }
        .start()
    }

    fn pool_options(&self) -> Result<PoolOptions> {
        let Self { config, caller, .. } = self;
        let seconds = |seconds: f64| match Duration::try_from_secs_f64(seconds) {
            _ if seconds == f64::INFINITY => Ok(Duration::MAX),
            Ok(timeout) if seconds > 0.0 => Ok(timeout),
            _ => Err(error!(InvalidArgument, "timeout must be a positive number of seconds, not {seconds}")),
        };
        let timeout = config.timeout.map(seconds).transpose()?;
        let options = PoolOptions {
            num_envs: config.num_envs,
            first_env: caller.first_env,
            is_shard: caller.is_shard,
            workers: config.workers,
            autoreset: config.autoreset_mode,
            episode_statistics: config.episode_statistics,
            timings: config.timings,
            restarts: config.restarts,
            batch_size: config.batch_size,
            filters: self.filters.to_vec(),
            limits: WaitLimits { timeout, interrupt: caller.interrupt.clone() },
            id: config.env.clone(),
            settings: Vec::new(),
            own_settings: Vec::new(),
        };
        options.validate().map(|()| options)
    }

    /// Builds the pool. `identities` tells the envs of different factories apart, and may be empty. Those of shards
    /// say all that only one env has.
    pub(crate) fn build(&self, envs: impl Into<Envs>, identities: Vec<String>) -> Result<VecEnv> {
        let (config, mut options, mut envs) = (self.config, self.pool_options()?, envs.into());
        if let Some(limit) = config.max_episode_steps {
            envs.blueprint.max_episode_steps = u64::try_from(limit).ok();
        }
        options.settings = settings(&config.env_kwargs)?;
        options.settings.extend(config.preprocess.clone().map(|recipe| ("preprocess".to_owned(), recipe)));
        for (place, wrapper) in config.python_wrappers.iter().enumerate() {
            let setting = format!("{} {:?}", wrapper.name, settings(&wrapper.arguments)?);
            options.settings.push((format!("wrapper {place}"), setting));
        }
        for (place, (filter, plan)) in config.filters.iter().zip(self.filters).enumerate() {
            // What a filter has learnt is state, which the snapshot brings along.
            let mut arguments = filter.arguments.clone();
            let _ = ["statistics", "frozen"].map(|name| arguments.remove(name));
            options
                .settings
                .push((format!("filter {place}"), format!("{} {:?}", plan.name, settings(&arguments)?)));
        }
        let own = |env: usize| {
            let mut arguments = config.each_env_kwargs.get(env).cloned();
            if let Some(arguments) = &mut arguments {
                envs.blueprint.checked_by_env.iter().for_each(|name| drop(arguments.remove(name)));
            }
            let arguments = arguments.as_ref().map(settings).transpose()?;
            Ok(format!("{:?} {arguments:?}", identities.get(env)))
        };
        if envs.are_shards {
            options.own_settings = identities;
        } else if !identities.is_empty() || !config.each_env_kwargs.is_empty() {
            options.own_settings = (0..config.num_envs).map(own).collect::<Result<_>>()?;
        }
        let mut envs = VecEnv::new(envs, options)?;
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

impl Config {
    /// Builds the envs.
    pub fn make_vec(&self) -> Result<VecEnv> {
        Registry::standard().make_vec(self)
    }

    /// Builds one env, which the caller resets when it ends.
    pub fn make(&self) -> Result<SingleEnv> {
        Registry::standard().make(self)
    }
}

impl Registry {
    /// Builds the envs of a configuration.
    pub fn make_vec(&self, config: &Config) -> Result<VecEnv> {
        self.make_embedded(config, &CallerContext::default())
    }

    /// Builds one env, which the caller resets when it ends.
    pub fn make(&self, config: &Config) -> Result<SingleEnv> {
        let pool = self.make_vec(&config.clone().num_envs(1).autoreset_mode(Autoreset::Disabled))?;
        if pool.roster().is_ok() {
            bail!(InvalidArgument, "{} has many agents: use make_parallel", config.env);
        }
        Ok(SingleEnv::new(pool))
    }

    /// Builds the envs of a configuration for a program that calls envyard.
    #[doc(hidden)]
    pub fn make_embedded(&self, config: &Config, caller: &CallerContext) -> Result<VecEnv> {
        let arguments = arguments(config, caller)?;
        let request = Request { config, arguments: &arguments, caller, filters: &self.filter_plans(config)? };
        let limits = request.pool_options()?.limits;
        if let Some(start) = &caller.shards {
            return start(limits).and_then(|shards| request.build(shards.envs, shards.own_settings));
        }
        self.build_on_chosen_backend(&request)
    }
}

/// The constructors' arguments, indexed as the pool counts its envs.
fn arguments(config: &Config, caller: &CallerContext) -> Result<Arguments> {
    let (envs, lists) = (config.num_envs, config.each_env_kwargs.len());
    if config.env.is_empty() {
        bail!(InvalidArgument, "no env is named: give an id, or set `env` in the configuration");
    }
    if lists != 0 && lists != envs {
        bail!(InvalidArgument, "env_kwargs lists arguments for {lists} envs, and there are {envs}");
    }
    if caller.factories.len() > 1 && caller.factories.len() != envs {
        bail!(InvalidArgument, "there are {} factories for {envs} envs", caller.factories.len());
    }
    if config.max_episode_steps.is_some_and(|limit| limit <= 0 && limit != -1) {
        bail!(InvalidArgument, "max_episode_steps must be positive, or -1 for no limit");
    }
    if !(0.0..).contains(&config.replay_seconds) {
        bail!(InvalidArgument, "replay_seconds must be zero or more, not {}", config.replay_seconds);
    }
    let mut shared = config.env_kwargs.clone();
    if let Some(mode) = &config.render_mode {
        shared.insert("render_mode", mode.as_str());
    }
    Ok(Arguments { shared, each: config.each_env_kwargs.clone(), first_env: caller.first_env })
}
