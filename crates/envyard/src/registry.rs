//! The native envs by id, and the filters by name.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use envyard_core::filters::{Below, Filter, FilterKind, FilterPlan};
use envyard_core::{Args, Blueprint, Env, Family, FamilyRequest, Reference, Registration, Result, same_word};

use crate::config_file::unknown;
use crate::{Config, Request, mock};

type Plan = Arc<dyn Fn(&Request) -> Result<Blueprint> + Send + Sync>;

/// A native id.
#[derive(Clone)]
pub(crate) struct Entry {
    pub plan: Plan,
    /// Its family, unless it was registered by itself.
    pub family: Option<Arc<dyn Family>>,
    /// Its reference, and how that registers it.
    pub reference: Option<(Reference, Registration)>,
}

/// Ids and how to build each. An id that is not here goes to Python.
///
/// ```
/// use envyard::mock::{Kind, Mock};
/// use envyard::{Config, Registry};
///
/// let (mut registry, kind) = (Registry::standard().clone(), Kind::Timestep);
/// registry.register("Counter-v0", move |args| Mock::new(kind, args));
/// let mut env = registry.make(&Config::new("Counter-v0").set("episode_length", 1))?;
/// env.reset(0)?;
/// assert!(env.step(0)?.terminated);
/// # Ok::<(), envyard::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    entries: BTreeMap<String, Entry>,
    families: Vec<Arc<dyn Family>>,
    filters: BTreeMap<String, FilterKind>,
}

impl Registry {
    /// The envs that come with envyard. Clone it to add your own.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<Registry> = LazyLock::new(|| {
            let mut registry = Registry::default();
            #[cfg(feature = "classic")]
            registry.register_family(envyard_classic::Classic);
            #[cfg(feature = "box2d")]
            registry.register_family(envyard_box2d::Box2d);
            #[cfg(feature = "flatland")]
            registry.register_family(envyard_flatland::FlatlandFamily);
            #[cfg(feature = "mujoco")]
            registry.register_family(envyard_mujoco::Mujoco);
            #[cfg(feature = "atari")]
            registry.register_family(envyard_atari::Atari);
            #[cfg(feature = "minigrid")]
            registry.register_family(envyard_minigrid::MiniGrid);
            #[cfg(feature = "board-games")]
            registry.register_family(envyard_board_games::BoardGames);
            registry.register_mocks();
            registry
        });
        &STANDARD
    }

    fn register_mocks(&mut self) {
        for kind in [mock::Kind::Constant, mock::Kind::StepCount, mock::Kind::Timestep] {
            let id = format!("mock/{kind:?}-v0");
            self.register_blueprint(&id, move |request| Ok(mock::blueprint(kind, request.arguments)));
        }
        #[cfg(feature = "classic")]
        self.register_blueprint("mock/SharedCartPole-v0", |request| {
            mock::shared_cart_pole_blueprint(request.arguments)
        })
        .register_blueprint("mock/SharedCartPole-v1", |request| {
            mock::serial_cart_pole_blueprint(request.arguments)
        });
    }

    /// Registers an env by its constructor, which is called once for each env and may be a closure.
    pub fn register<E: Env>(
        &mut self,
        id: &str,
        new: impl Fn(&mut Args) -> Result<E> + Send + Sync + 'static,
    ) -> &mut Self {
        let new = Arc::new(new);
        self.register_blueprint(id, move |request| {
            let new = new.clone();
            Ok(Blueprint::from_arguments(request.arguments, move |args| new(args)))
        })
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
        self.entries.insert(id.to_owned(), Entry { plan: Arc::new(plan), family: None, reference: None });
        self
    }

    /// Registers every id of a family.
    pub fn register_family(&mut self, family: impl Family) -> &mut Self {
        let family: Arc<dyn Family> = Arc::new(family);
        for registration in family.registrations() {
            let (id, owner) = (registration.id.clone(), family.clone());
            let plan = move |request: &Request| {
                let Request { config, arguments, .. } = request;
                let request = FamilyRequest {
                    arguments,
                    num_envs: config.num_envs,
                    max_episode_steps: config.max_episode_steps,
                    recipe: config.preprocess.as_deref(),
                    roms: config.roms.as_deref(),
                    package_folder: &|package| crate::packages::folder(request, package),
                };
                owner.native(&id, &request)
            };
            let reference = family.reference().map(|reference| (reference, registration.clone()));
            let entry = Entry { plan: Arc::new(plan), family: Some(family.clone()), reference };
            self.entries.insert(registration.id, entry);
        }
        self.families.push(family);
        self
    }

    /// The native env of an id, which may start with its reference's package, as `ale_py:ALE/Pong-v5` does.
    pub(crate) fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.get(id).or_else(|| {
            let (module, id) = id.split_once(':')?;
            let is_reference =
                |(reference, _): &(Reference, _)| module.split('.').next() == Some(reference.package);
            self.entries.get(id).filter(|entry| entry.reference.as_ref().is_some_and(is_reference))
        })
    }

    /// The families that may know about a Python env: this registry's, and those that come with envyard.
    pub(crate) fn families(&self) -> impl Iterator<Item = &dyn Family> {
        self.families.iter().chain(&Self::standard().families).map(|family| &**family)
    }

    /// Whether an id is native and, if it is, what it is the equal of.
    #[doc(hidden)]
    pub fn reference_of(&self, id: &str) -> Option<Option<&(Reference, Registration)>> {
        self.entry(id).map(|entry| entry.reference.as_ref())
    }

    /// Registers a filter by its constructor, so that `filters` can name it.
    pub fn register_filter<F: Filter>(
        &mut self,
        name: &str,
        new: impl Fn(&Below, &mut Args) -> Result<F> + Send + Sync + 'static,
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
        let find = |given: &str| {
            let exact = known.clone().find(|(name, _)| *name == given);
            exact.or_else(|| known.clone().find(|(name, _)| same_word(name, given)))
        };
        let plan = |filter: &crate::FilterConfig| match find(&filter.name) {
            Some((name, kind)) => Ok(kind.plan(name, &filter.arguments, config.autoreset_mode)),
            None => Err(unknown("filter", &filter.name, known.clone().map(|(name, _)| name))),
        };
        config.filters.iter().map(plan).collect()
    }

    /// The same envs under ids that start with `prefix`.
    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.entries = self.entries.into_iter().map(|(id, entry)| (format!("{prefix}{id}"), entry)).collect();
        self
    }

    /// Every id, in order.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }
}
