//! How filters are built from their names and arguments.

use std::sync::Arc;

use super::{
    BatchFilter, Below, ClipReward, Filter, Filtered, FrameStack, clip, dtype, each_env, flatten, keys,
    normalize, pictures, rescale,
};
use crate::{Args, Autoreset, Dict, LayerFactory, Result};

type Construct = dyn Fn(&Below, &mut Args, Autoreset) -> Result<Box<dyn BatchFilter>> + Send + Sync;

/// How to build a filter from its arguments.
#[derive(Clone)]
pub struct FilterKind {
    construct: Arc<Construct>,
    mixes_envs: bool,
}

/// A filter with its arguments, ready to go around any batch.
#[derive(Clone)]
pub struct FilterPlan {
    /// The name that it is registered under.
    pub name: String,
    /// Whether one env's results depend on the others', so that it must see the whole pool.
    pub mixes_envs: bool,
    /// Builds it.
    pub wrap: LayerFactory,
}

impl FilterKind {
    /// For a filter of which each env has its own.
    pub fn of_envs<F: Filter>(new: impl Fn(&Below, &mut Args) -> Result<F> + Send + Sync + 'static) -> Self {
        Self::of(move |below, args, _| each_env::EachEnv::new(below, || new(below, args)))
    }

    /// For a filter of whole batches.
    pub fn of_batches<F: BatchFilter + 'static>(
        new: impl Fn(&Below, &mut Args) -> Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self::of(move |below, args, _| new(below, args))
    }

    fn of<F: BatchFilter + 'static>(
        new: impl Fn(&Below, &mut Args, Autoreset) -> Result<F> + Send + Sync + 'static,
    ) -> Self {
        let construct: Arc<Construct> =
            Arc::new(move |below, args, mode| Ok(Box::new(new(below, args, mode)?)));
        Self { construct, mixes_envs: false }
    }

    /// Gives the filter all envs of a pool as one batch. Otherwise each chunk has a filter of its own.
    pub fn mixing_envs(self) -> Self {
        Self { mixes_envs: true, ..self }
    }

    /// The filter with these arguments. One that it does not read is an error when it is built.
    pub fn plan(&self, name: &str, arguments: &Dict, autoreset: Autoreset) -> FilterPlan {
        let (construct, label, arguments) = (self.construct.clone(), name.to_owned(), arguments.clone());
        let wrap: LayerFactory = Arc::new(move |inner| {
            let filtered = Filtered::boxed(inner, &label, |below| {
                let mut args = Args::new(&arguments);
                let filter = construct(below, &mut args, autoreset)?;
                args.finish().map(|()| filter)
            });
            Ok(Box::new(filtered?))
        });
        FilterPlan { name: name.to_owned(), mixes_envs: self.mixes_envs, wrap }
    }

    /// The built-in filters, by name.
    pub fn standard() -> Vec<(&'static str, Self)> {
        vec![
            ("clip_action", Self::of_batches(clip::action)),
            ("clip_observation", Self::of_batches(clip::observation)),
            ("clip_reward", Self::of_batches(ClipReward::from_arguments)),
            ("dtype", Self::of_batches(dtype::observation)),
            ("filter_observation", Self::of_batches(keys::observation)),
            ("flatten", Self::of_batches(flatten::Flatten::new)),
            ("frame_stack", Self::of_batches(FrameStack::from_arguments)),
            ("grayscale", Self::of_batches(pictures::grayscale)),
            ("normalize_observation", Self::of_batches(normalize::NormalizeObservation::new).mixing_envs()),
            ("normalize_reward", Self::of(normalize::NormalizeReward::new).mixing_envs()),
            ("rescale_action", Self::of_batches(rescale::action)),
            ("rescale_observation", Self::of_batches(rescale::observation)),
            ("resize", Self::of_batches(pictures::resize)),
        ]
    }
}
