//! Chooses between the native envs and the reference's, and builds on that backend.

use envyard_bridge::{Launched, Source};
use envyard_core::{Arguments, Dict, Error, ErrorKind, OverWorkers, Result, bail, nearest};
use envyard_pool::VecEnv;

use crate::registry::Entry;
use crate::{Backend, Registry, Request, render_modes};

impl Registry {
    pub(crate) fn build_on_chosen_backend(&self, request: &Request) -> Result<VecEnv> {
        let (id, is_factory) = (&request.config.env, !request.caller.factories.is_empty());
        let entry = self.entry(id).filter(|_| !is_factory);
        let mut arguments = request.arguments.clone();
        let recipe = self.recipe(request, entry, &mut arguments)?;
        let reason = match (request.config.backend, entry) {
            (Backend::Python, _) => "backend=\"python\" asks for it".to_owned(),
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
            (Backend::Auto, None) if is_factory => "a factory makes the envs".to_owned(),
            (Backend::Auto, None) => "no native env has this id".to_owned(),
            (backend, Some(entry)) => match build_native(request, entry) {
                Ok(envs) => {
                    log::info!("{id} runs natively, since the native env is the one that was asked for");
                    return Ok(envs);
                }
                Err(error) if backend == Backend::Auto && may_work_in_python(&error, request) => {
                    error.message().to_owned()
                }
                Err(error) => return Err(error),
            },
        };
        // Where there was no choice, a script that logs at the level INFO keeps the log that it had.
        let is_choice = entry.is_some() && request.config.backend == Backend::Auto;
        log::log!(
            if is_choice { log::Level::Info } else { log::Level::Debug },
            "{id} runs in Python: {reason}"
        );
        let source = match is_factory {
            true => Source::Factories(request.caller.factories.clone()),
            false => Source::Id(id.clone()),
        };
        let Launched { mut envs, identities } = request
            .launch(source, arguments, self.packages_for(id, entry))
            .map_err(|error| self.with_native_reason(error, request, entry.map(|_| reason.as_str())))?;
        if let Some(over_workers) = recipe {
            envs.blueprint = over_workers(envs.blueprint);
        }
        request.build(envs, if is_factory { identities } else { Vec::new() })
    }

    /// What `preprocess` does to Python envs. A native id must be of a family that has recipes, on any backend.
    fn recipe(
        &self,
        request: &Request,
        entry: Option<&Entry>,
        arguments: &mut Arguments,
    ) -> Result<Option<OverWorkers>> {
        let Some(name) = &request.config.preprocess else { return Ok(None) };
        let families: Vec<_> = match entry {
            Some(entry) => entry.family.as_deref().into_iter().collect(),
            None => self.families().collect(),
        };
        match families.iter().find_map(|family| family.over_workers(name, arguments).transpose()) {
            Some(recipe) => recipe.map(Some),
            None if entry.is_some() => {
                bail!(InvalidArgument, "`preprocess` is for Atari envs, not {}", request.config.env)
            }
            None => bail!(InvalidArgument, "`preprocess` needs the cargo feature `atari`"),
        }
    }

    /// The packages that may register an id once a worker has imported them, and what pip calls each.
    fn packages_for(&self, id: &str, entry: Option<&Entry>) -> Dict {
        let name = id.rsplit(':').next().unwrap_or(id);
        let references: Vec<_> = match entry.and_then(|entry| entry.reference.as_ref()) {
            Some((reference, _)) => vec![*reference],
            None => {
                let likely = self.families().filter(|family| family.may_be_reference_id(name));
                likely.filter_map(|family| family.reference()).collect()
            }
        };
        references.iter().fold(Dict::new(), |all, it| all.with(it.package, it.requirement))
    }

    /// Adds to the Python backend's error why the envs are not native. `reason` is that of a native id.
    fn with_native_reason(&self, error: Error, request: &Request, reason: Option<&str>) -> Error {
        let id = &request.config.env;
        match (reason, nearest(id, self.ids())) {
            _ if error.kind() == ErrorKind::Interrupted => error,
            (Some(reason), _) if request.config.backend == Backend::Auto => {
                error.context(format_args!("{id} is not native here ({reason}), and failed in Python"))
            }
            // The fault may be a slip in a native id, on a machine with no Python at all.
            (None, near) if !near.is_empty() && error.env_index().is_none() => {
                error.context(format_args!("{id:?} is not native (the nearest native ids are {near:?})"))
            }
            _ => error,
        }
    }
}

/// Native envs of one pool must have equal spaces, which Python envs need not.
fn may_work_in_python(error: &Error, request: &Request) -> bool {
    let may_differ = request.caller.bounds_may_differ && !request.arguments.each.is_empty();
    error.kind() == ErrorKind::Unsupported || (may_differ && error.kind() == ErrorKind::InvalidArgument)
}

/// Fails as unsupported if the native env is not the one that the request means.
fn build_native(request: &Request, entry: &Entry) -> Result<VecEnv> {
    if let Some(difference) = &request.caller.difference {
        bail!(Unsupported, "{difference}, which needs backend=\"python\"");
    }
    if !request.config.python_wrappers.is_empty() {
        bail!(Unsupported, "`python_wrappers` go around Python envs, and so need backend=\"python\"");
    }
    let Arguments { shared, each, .. } = request.arguments;
    let object = each.iter().chain([shared]).flat_map(Dict::iter).find(|(_, value)| value.holds_pickle());
    if let (Backend::Auto, Some((name, _))) = (request.config.backend, object) {
        bail!(Unsupported, "the argument `{}` holds a Python object", name.as_name());
    }
    if let Some((reference, _)) = &entry.reference {
        render_modes::expect_native_pictures(request, reference.pictures)?;
    }
    render_modes::build_native(request, |request| request.build((entry.plan)(request)?, Vec::new()))
}
