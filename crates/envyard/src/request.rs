//! All that is given to build a pool: the configuration, the arguments, and what the calling program adds.

use std::sync::Arc;

use envyard_bridge::{ContextServer, Host, find_interpreter};
use envyard_core::filters::FilterPlan;
use envyard_core::{Arguments, Dict, Result};
use envyard_pool::{Interrupt, Shards, WaitLimits};

use crate::Config;

type StartShards = Arc<dyn Fn(WaitLimits) -> Result<Shards> + Send + Sync>;

/// What a program that calls envyard, such as the Python package, adds to a [`Config`].
#[derive(Clone, Default)]
pub struct CallerContext {
    /// Pickled factories, in place of the id: one for all envs, or one for each.
    pub factories: Vec<Vec<u8>>,
    /// Pickled specs that stand in for the registry's, by id.
    pub registered: Dict,
    /// Why the id means another env to the program than to the reference, if it does.
    pub difference: Option<String>,
    /// Whether envs may have spaces of one shape and dtype with other bounds.
    pub bounds_may_differ: bool,
    /// The interpreter, unless the configuration names one.
    pub python: Option<std::path::PathBuf>,
    /// The workers' `sys.path`, if not their own. See [`envyard_bridge::Interpreter::sys_path`].
    pub sys_path: Option<Vec<std::ffi::OsString>>,
    /// The flags of the workers' interpreter.
    pub python_flags: Vec<String>,
    /// Where workers get the rest of a Python program's context.
    pub context_server: Option<ContextServer>,
    /// The arguments that come with that context, each of one env or of all.
    pub carried_arguments: Vec<(Option<usize>, String)>,
    /// By this the program knows which of its pools a failure is of.
    pub token: Option<String>,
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
    /// Starts the pools that hold the envs, if this is the larger one.
    pub shards: Option<StartShards>,
}

/// What a user asks of a registered id.
pub struct Request<'a> {
    /// The options.
    pub config: &'a Config,
    /// The constructors' arguments, `render_mode` among them.
    pub arguments: &'a Arguments,
    pub(crate) caller: &'a CallerContext,
    pub(crate) filters: &'a [FilterPlan],
}

impl Request<'_> {
    /// The interpreter that workers would run in.
    pub fn interpreter(&self) -> Result<std::path::PathBuf> {
        find_interpreter(self.config.python.as_deref().or(self.caller.python.as_deref()))
    }
}
