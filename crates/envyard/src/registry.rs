//! The native envs by id, and the filters by name.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use envyard_core::filters::{Below, Filter, FilterKind, FilterPlan};
use envyard_core::{Args, Arguments, Blueprint, Env, Result};

use crate::config_file::unknown;
use crate::{Config, Embedding};

/// What a user asks of a registered id.
pub struct Request<'a> {
    /// The options.
    pub config: &'a Config,
    /// The constructors' arguments, `render_mode` among them.
    pub arguments: &'a Arguments,
    pub(crate) embedding: &'a Embedding,
    pub(crate) filters: &'a [FilterPlan],
}

pub(crate) type Plan = Arc<dyn Fn(&Request) -> Result<Blueprint> + Send + Sync>;

/// Ids and how to build each. An id that is not here goes to Python.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) plans: BTreeMap<String, Plan>,
    filters: BTreeMap<String, FilterKind>,
}

impl Registry {
    /// The envs that come with envyard. Clone it to add your own.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<Registry> = LazyLock::new(|| {
            let mut registry = Registry::default();
            #[cfg(feature = "classic")]
            for (id, plan) in envyard_classic::ENVS {
                registry.register_blueprint(id, move |request| {
                    crate::render_modes::leave_pixels_to_the_reference(request)
                        .map(|()| plan(request.arguments))
                });
            }
            #[cfg(feature = "flatland")]
            registry
                .register_blueprint("Flatland-v0", |request| envyard_flatland::blueprint(request.arguments));
            #[cfg(feature = "atari")]
            crate::atari::register(&mut registry);
            crate::mock::register(&mut registry);
            registry
        });
        &STANDARD
    }

    /// Registers an env by its constructor.
    pub fn register<E: Env>(&mut self, id: &str, new: fn(&mut Args) -> Result<E>) -> &mut Self {
        self.register_blueprint(id, move |request| Ok(Blueprint::from_arguments(request.arguments, new)))
    }

    /// Registers an id with a time limit, with wrappers, or as a whole batch.
    ///
    /// An [`Unsupported`](crate::ErrorKind::Unsupported) error, here or when the envs are built,
    /// sends `backend="auto"` to Python.
    pub fn register_blueprint(
        &mut self,
        id: &str,
        plan: impl Fn(&Request) -> Result<Blueprint> + Send + Sync + 'static,
    ) -> &mut Self {
        self.plans.insert(id.to_owned(), Arc::new(plan));
        self
    }

    /// Registers a filter by its constructor, so that `filters` can name it.
    pub fn register_filter<F: Filter>(
        &mut self,
        name: &str,
        new: fn(&Below, &mut Args) -> Result<F>,
    ) -> &mut Self {
        self.register_filter_kind(name, FilterKind::of_envs(new))
    }

    /// Registers a filter of whole batches, or one that mixes envs.
    pub fn register_filter_kind(&mut self, name: &str, kind: FilterKind) -> &mut Self {
        self.filters.insert(name.to_owned(), kind);
        self
    }

    /// The filters of a configuration. Every registry has the built-in ones.
    pub(crate) fn filter_plans(&self, config: &Config) -> Result<Vec<FilterPlan>> {
        static BUILT_IN: LazyLock<Vec<(&str, FilterKind)>> = LazyLock::new(FilterKind::standard);
        let own = self.filters.iter().map(|(name, kind)| (name.as_str(), kind));
        let known = own.chain(BUILT_IN.iter().map(|(name, kind)| (*name, kind)));
        let plan = |filter: &crate::FilterConfig| match known.clone().find(|(name, _)| *name == filter.name) {
            Some((name, kind)) => Ok(kind.plan(name, &filter.arguments, config.autoreset_mode)),
            None => Err(unknown("filter", &filter.name, known.clone().map(|(name, _)| name))),
        };
        config.filters.iter().map(plan).collect()
    }

    /// The same envs under ids that start with `prefix`.
    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.plans = self.plans.into_iter().map(|(id, plan)| (format!("{prefix}{id}"), plan)).collect();
        self
    }

    /// Every id, in order.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.plans.keys().map(String::as_str)
    }
}
