//! Builds envs from the arguments of `Flatland-v0`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use envyard_core::{Args, Arguments, Blueprint, ErrorKind, Result, Value, bail, error, word};

use super::episode_arguments::{self, Sources};
use super::infos::ExtraInfo;
use super::source::Source;
use super::state::Flatland;
use crate::{
    Dimensions, Fraction, GlobalObserver, NoObserver, Penalties, Traction, TreeFormat, TreeObserver,
    TreeOptions, fraction_from_float,
};

pub(super) const RENDER_MODES: &[&str] = if cfg!(feature = "draw") { &["rgb_array"] } else { &[] };

/// Roughly what a train costs in a step, with its observation and its share of the resets.
const COST_PER_TRAIN: Duration = Duration::from_nanos(150);

/// How to build `Flatland-v0` from arguments. `docs/flatland.md` lists them.
pub fn blueprint(arguments: &Arguments) -> Result<Blueprint> {
    let (sources, first_env) = (Arc::new(Sources::default()), arguments.first_env);
    // They are made now, so a later edit of a file changes none of the pool's worlds.
    let source_of = |world| {
        let source = sources.make(&episode_arguments::among(&mut Args::new(&arguments.of(world))), None);
        source.map_err(|error| if arguments.each.is_empty() { error } else { error.at_env(world) })
    };
    let each: Vec<_> =
        (first_env..).take(arguments.each.len().max(1)).map(source_of).collect::<Result<_>>()?;
    let largest = each.iter().map(|source| source.largest()).fold(each[0].largest(), Dimensions::max);
    // A later shard cannot know what the worlds before it play, and must not repeat them.
    let firsts = if first_env == 0 { first_players(&each) } else { HashSet::new() };
    let arguments = arguments.clone();
    let build = move |world: usize| {
        let source = &each[(world - first_env) % each.len()];
        let construct = |args: &mut Args| Flatland::in_pool(args, sources.clone(), source.clone(), largest);
        let mut env = arguments.construct(world, &construct)?;
        (env.setup.index, env.setup.is_repeat) = (world, !firsts.contains(&world));
        Ok(env)
    };
    let step_cost = COST_PER_TRAIN * build(first_env)?.setup.largest.trains as u32;
    let blueprint = Blueprint::of_worlds(build).step_cost(step_cost);
    Ok(Blueprint { ends_at_limit: true, checked_by_env: vec!["scenario".into()], ..blueprint })
}

/// The worlds that are the first to begin with their scenario. `each` has a source for each world, or one for all.
fn first_players(each: &[Arc<Source>]) -> HashSet<usize> {
    let (worlds, mut seen) = (if each.len() == 1 { each[0].maps.len() } else { each.len() }, HashSet::new());
    let is_first = |&world: &usize| {
        let source = &each[world % each.len()];
        let scenario = source.scenario(world % source.maps.len()).filter(|_| !source.is_in_random_order);
        scenario.is_some_and(|scenario| seen.insert(scenario.fingerprint()))
    };
    (0..worlds).filter(is_first).collect()
}

impl Flatland {
    /// Reads the arguments of `Flatland-v0`. An env of your own can start here, and then replace a part.
    pub fn from_args(args: &mut Args) -> Result<Self> {
        let sources = Arc::new(Sources::default());
        let source = sources.make(&episode_arguments::among(args), None)?;
        Self::in_pool(args, sources, source.clone(), source.largest())
    }

    /// `largest` holds the episodes of all the pool's worlds.
    fn in_pool(
        args: &mut Args,
        sources: Arc<Sources>,
        source: Arc<Source>,
        largest: Dimensions,
    ) -> Result<Self> {
        episode_arguments::among(args);
        let trains = count_or(args, "max_agents", largest.trains)?;
        crate::scene::check_train_count(trains)
            .map_err(|cause| error!(InvalidArgument, "max_agents: {cause}"))?;
        let mut env = Self::on(sources, source, Dimensions { trains, ..largest });
        let names = |given: &Value| given.as_items()?.iter().map(ExtraInfo::from_name).collect();
        env.setup.extra_infos = args.read("extra_infos", names)?.unwrap_or_default();
        if args.bool("skip_to_choice", false)? {
            env = env.skipping_to_choices();
        }
        let defaults = Traction::default();
        let traction = Traction {
            acceleration_delta: args
                .read("acceleration_delta", fraction)?
                .unwrap_or(defaults.acceleration_delta),
            braking_delta: args.read("braking_delta", fraction)?.unwrap_or(defaults.braking_delta),
        };
        let rewards = args.read("rewards", penalties)?.unwrap_or_default();
        let env = with_observation(env.with_rewards(rewards).with_traction(traction)?, args)?;
        let mut env = with_render_mode(env, args)?;
        // As for other envs, -1 asks for no limit beside the env's own endings.
        let limit = |value: &Value| (*value != Value::Int(-1)).then(|| step_limit(value)).transpose();
        if let Some(steps) = args.read("max_episode_steps", limit)?.flatten() {
            env = env.with_max_steps(steps)?;
        }
        match args.read("step_memory", count)? {
            Some(steps) => env.with_step_memory(steps),
            None => Ok(env),
        }
    }
}

pub(super) fn count<T: TryFrom<i64>>(value: &Value) -> Result<T> {
    let number = value.as_int()?;
    let problem = if number < 0 { "negative" } else { "too large" };
    T::try_from(number).map_err(|_| error!(InvalidArgument, "{number} is {problem}"))
}

pub(super) fn count_or<T: TryFrom<i64>>(args: &mut Args, name: &'static str, default: T) -> Result<T> {
    Ok(args.read(name, count)?.unwrap_or(default))
}

pub(super) fn step_limit(value: &Value) -> Result<u32> {
    match value.as_int() {
        // No episode lasts 2^32 steps.
        Ok(steps @ 1..) => Ok(steps.try_into().unwrap_or(u32::MAX)),
        _ => bail!(InvalidArgument, "the step limit must be a positive integer, not {value}"),
    }
}

/// A number, or text such as `"1/3"`, which is how a key comes from a file or the command line.
pub(super) fn fraction(value: &Value) -> Result<Fraction> {
    let Value::Text(text) = value else { return Ok(fraction_from_float(value.as_float()?)?) };
    match text.parse::<f64>() {
        Ok(number) => Ok(fraction_from_float(number)?),
        Err(_) => text.parse::<num_rational::Ratio<i32>>().map_or_else(
            |_| Err(error!(InvalidArgument, "{text:?} is not a number")),
            |ratio| Ok(Fraction::new((*ratio.numer()).into(), (*ratio.denom()).into())),
        ),
    }
}

pub(super) fn penalties(choice: &Value) -> Result<Penalties> {
    let factors = match choice {
        Value::Text(name) => {
            return word(
                "a name",
                name,
                &[("default", Penalties::default()), ("ecml2026", Penalties::ECML_2026)],
            );
        }
        Value::Dict(factors) => factors,
        other => {
            bail!(InvalidArgument, "expected \"default\", \"ecml2026\" or a dict of factors, got {other}")
        }
    };
    let (mut args, mut penalties) = (Args::new(factors), Penalties::default());
    for (name, factor) in penalties.factors_mut() {
        *factor = args.read(name, Value::as_float)?.unwrap_or(*factor);
    }
    penalties.check()?;
    args.finish().map(|()| penalties)
}

fn with_render_mode(env: Flatland, args: &mut Args) -> Result<Flatland> {
    // No Python env has this id, so a mode that we lack is a mistake, and no reason to look there.
    let mode = args.render_mode(RENDER_MODES).map_err(|error| error.with_kind(ErrorKind::InvalidArgument))?;
    #[cfg(feature = "draw")]
    {
        let region = |given: &Value| {
            let numbers = given.as_items()?.iter().map(count).collect::<Result<Vec<usize>>>()?;
            let shape = "[first row, first column, rows, columns]";
            numbers.try_into().map_err(|_| error!(InvalidArgument, "expected {shape}, got {given}"))
        };
        let drawing = crate::Drawing {
            cell_size: args.read("render_cell_size", count)?,
            region: args.read("render_region", region)?,
            tree: args.read("render_tree", count)?,
            tree_depth: count_or(args, "tree_depth", TreeOptions::default().tree_depth)?,
        };
        if mode.is_some() {
            return env.with_drawing(drawing);
        }
    }
    debug_assert!(mode.is_none());
    Ok(env)
}

#[derive(Clone, Copy)]
enum Observed {
    Tree(TreeFormat),
    Map,
    Nothing,
}

fn with_observation(env: Flatland, args: &mut Args) -> Result<Flatland> {
    let default = TreeOptions::default();
    let options = TreeOptions {
        tree_depth: count_or(args, "tree_depth", default.tree_depth)?,
        predictor_depth: count_or(args, "predictor_depth", default.predictor_depth)?,
        predict_conflicts: args.bool("predict_conflicts", default.predict_conflicts)?,
        observation_radius: count_or(args, "observation_radius", default.observation_radius)?,
    };
    let kinds = [
        ("normalized", Observed::Tree(TreeFormat::Normalized)),
        ("tree", Observed::Tree(TreeFormat::Nodes)),
        ("split_tree", Observed::Tree(TreeFormat::Split)),
        ("global", Observed::Map),
        ("none", Observed::Nothing),
    ];
    match word("observation", args.read("observation", Value::as_str)?.unwrap_or("normalized"), &kinds)? {
        Observed::Tree(format) => env.with_observer(TreeObserver::new(format, options)?),
        Observed::Map => {
            let Dimensions { height, width, .. } = env.setup.largest;
            let (height, width) = (count_or(args, "max_y_dim", height)?, count_or(args, "max_x_dim", width)?);
            crate::grid::check_size(height, width)?;
            env.with_sizes(height, width).with_observer(GlobalObserver::padded(height, width))
        }
        Observed::Nothing => env.with_observer(NoObserver),
    }
}
