//! Builds envs from the arguments of `Flatland-v0`.

use std::sync::Arc;
use std::time::Duration;

use envyard_core::{Args, Arguments, Blueprint, ErrorKind, Result, Value, bail, error};

use super::scenarios::Scenarios;
use super::state::Flatland;
use crate::generate::{DEFAULT_DIMENSIONS, default_speed_ratios};
use crate::malfunction::{MalfunctionChanges, default_malfunctions};
use crate::{
    ComplexRails, Dimensions, Evaluator, Fraction, Generator, GlobalObserver, MalfunctionRule, NoObserver,
    Penalties, Procedural, RailGenerator, RandomRails, SparseRails, Traction, TreeFormat, TreeObserver,
    TreeOptions, fraction_from_float,
};

pub(super) const RENDER_MODES: &[&str] = if cfg!(feature = "draw") { &["rgb_array"] } else { &[] };

/// Roughly what a train costs in a step, with its observation and its share of the resets.
const COST_PER_TRAIN: Duration = Duration::from_nanos(150);

/// How to build `Flatland-v0` from arguments. `docs/flatland.md` lists them.
pub fn blueprint(arguments: &Arguments) -> Result<Blueprint> {
    let scenarios = Scenarios::of_pool(arguments)?;
    let first =
        arguments.construct(arguments.first_env, &|args| Flatland::in_pool(args, &scenarios, None))?;
    let step_cost = COST_PER_TRAIN * first.setup.actions.len() as u32;
    // With equal arguments, all worlds of a scenario share one scene.
    let shared = arguments.each.is_empty().then_some(first.setup.generator);
    let arguments = arguments.clone();
    let build = move |world| {
        let mut env =
            arguments.construct(world, &|args| Flatland::in_pool(args, &scenarios, shared.as_ref()))?;
        env.setup.is_repeat = scenarios.is_repeat(world);
        Ok(env)
    };
    let blueprint = Blueprint::of_worlds(build).step_cost(step_cost);
    Ok(Blueprint { ends_at_limit: true, checked_by_env: vec!["scenario".into()], ..blueprint })
}

impl Flatland {
    /// Reads the arguments of `Flatland-v0`. An env of your own can start here, and then replace a part.
    pub fn from_args(args: &mut Args) -> Result<Self> {
        Self::in_pool(args, &Scenarios::default(), None)
    }

    fn in_pool(args: &mut Args, scenarios: &Scenarios, shared: Option<&Arc<dyn Generator>>) -> Result<Self> {
        let (changes, evaluator) = (malfunction_changes(args)?, args.read("evaluator", evaluator)?);
        let generator: Arc<dyn Generator> = match (args.read("scenario", Value::as_str)?, shared) {
            (Some(_), Some(shared)) => shared.clone(),
            (Some(path), None) => {
                let mut scenario = scenarios.get(path)?;
                if changes != MalfunctionChanges::default() {
                    scenario = Arc::new(scenario.with_changed_malfunctions(changes)?);
                }
                if let Some(evaluator) = evaluator {
                    scenario = Arc::new(scenario.as_evaluated(evaluator)?);
                }
                scenario
            }
            (None, _) if evaluator.is_some() => {
                bail!(InvalidArgument, "`evaluator` needs a `scenario`; save_scenario makes one of any world")
            }
            (None, _) => Arc::new(procedural(args, changes.applied_to(default_malfunctions()))?),
        };
        let defaults = Traction::default();
        let traction = Traction {
            acceleration_delta: args
                .read("acceleration_delta", fraction)?
                .unwrap_or(defaults.acceleration_delta),
            braking_delta: args.read("braking_delta", fraction)?.unwrap_or(defaults.braking_delta),
        };
        let rewards = args.read("rewards", penalties)?.unwrap_or_default();
        let env =
            with_observation(Self::new(generator).with_rewards(rewards).with_traction(traction)?, args)?;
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

fn count<T: TryFrom<i64>>(value: &Value) -> Result<T> {
    let number = value.as_int()?;
    let problem = if number < 0 { "negative" } else { "too large" };
    T::try_from(number).map_err(|_| error!(InvalidArgument, "{number} is {problem}"))
}

fn count_or<T: TryFrom<i64>>(args: &mut Args, name: &'static str, default: T) -> Result<T> {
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

fn evaluator(name: &Value) -> Result<Evaluator> {
    match name.as_str()? {
        "online" => Ok(Evaluator::Online),
        "offline" => Ok(Evaluator::Offline),
        other => bail!(InvalidArgument, "expected \"online\" or \"offline\", got {other:?}"),
    }
}

fn malfunction_changes(args: &mut Args) -> Result<MalfunctionChanges> {
    let min_duration = args.read("malfunction_duration_min", count)?;
    let max_duration = args.read("malfunction_duration_max", count)?;
    // As in the reference, an explicit `None` turns malfunctions off.
    let is_none = args.value("malfunction_interval") == Some(&Value::None);
    let rate = match args.read("malfunction_interval", Value::as_float)?.or(is_none.then_some(0.0)) {
        None => None,
        Some(0.0) => Some(0.0),
        Some(interval) if interval > 0.0 => Some(1.0 / interval),
        Some(interval) => bail!(InvalidArgument, "malfunction_interval must not be {interval}"),
    };
    Ok(MalfunctionChanges { rate, min_duration, max_duration })
}

fn procedural(args: &mut Args, malfunctions: MalfunctionRule) -> Result<Procedural> {
    let dimensions = Dimensions {
        trains: count_or(args, "n_agents", DEFAULT_DIMENSIONS.trains)?,
        width: count_or(args, "x_dim", DEFAULT_DIMENSIONS.width)?,
        height: count_or(args, "y_dim", DEFAULT_DIMENSIONS.height)?,
    };
    let rails: Box<dyn RailGenerator> = match args.read("rail_generator", Value::as_str)?.unwrap_or("sparse")
    {
        "sparse" => Box::new(sparse_rails(args)?),
        "complex" => Box::new(complex_rails(args)?),
        "random" => Box::new(args.read("cell_type_relative_proportion", random_rails)?.unwrap_or_default()),
        other => bail!(
            InvalidArgument,
            "rail_generator must be \"sparse\", \"complex\" or \"random\", not {other:?}"
        ),
    };
    let speed_ratios = args.read("speed_ratios", |ratios| {
        ratios.as_dict()?.iter().map(|(speed, share)| Ok((fraction(speed)?, share.as_float()?))).collect()
    })?;
    let speed_ratios: Vec<_> = speed_ratios.unwrap_or_else(default_speed_ratios);
    Ok(Procedural::new(rails, dimensions, &speed_ratios, vec![malfunctions])?)
}

fn sparse_rails(args: &mut Args) -> Result<SparseRails> {
    let default = SparseRails::default();
    Ok(SparseRails {
        n_cities: count_or(args, "n_cities", default.n_cities)?,
        grid_mode: args.bool("grid_mode", default.grid_mode)?,
        max_rails_between_cities: count_or(
            args,
            "max_rails_between_cities",
            default.max_rails_between_cities,
        )?,
        max_rail_pairs_in_city: count_or(args, "max_rail_pairs_in_city", default.max_rail_pairs_in_city)?,
        p_level_free: args.read("p_level_free", Value::as_float)?.unwrap_or(default.p_level_free),
        line_length: count_or(args, "line_length", default.line_length)?,
    })
}

fn complex_rails(args: &mut Args) -> Result<ComplexRails> {
    let default = ComplexRails::default();
    Ok(ComplexRails {
        nr_start_goal: args.read("nr_start_goal", count)?,
        min_dist: count_or(args, "min_dist", default.min_dist)?,
        max_dist: count_or(args, "max_dist", default.max_dist)?,
        nr_extra: count_or(args, "nr_extra", default.nr_extra)?,
    })
}

fn random_rails(weights: &Value) -> Result<RandomRails> {
    let weights = weights.to_array(envyard_core::DType::Float64)?;
    match weights.as_slice::<f64>()?.try_into() {
        Ok(cell_type_relative_proportion) => Ok(RandomRails { cell_type_relative_proportion }),
        Err(_) => bail!(InvalidArgument, "expected 11 weights, got {}", weights.len()),
    }
}

pub(super) fn penalties(choice: &Value) -> Result<Penalties> {
    let factors = match choice {
        Value::Text(name) if name == "default" => return Ok(Penalties::default()),
        Value::Text(name) if name == "ecml2026" => return Ok(Penalties::ECML_2026),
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

fn with_observation(env: Flatland, args: &mut Args) -> Result<Flatland> {
    let default = TreeOptions::default();
    let options = TreeOptions {
        tree_depth: count_or(args, "tree_depth", default.tree_depth)?,
        predictor_depth: count_or(args, "predictor_depth", default.predictor_depth)?,
        predict_conflicts: args.bool("predict_conflicts", default.predict_conflicts)?,
        observation_radius: count_or(args, "observation_radius", default.observation_radius)?,
    };
    let format = match args.read("observation", Value::as_str)?.unwrap_or("normalized") {
        "normalized" => TreeFormat::Normalized,
        "tree" => TreeFormat::Nodes,
        "split_tree" => TreeFormat::Split,
        "global" => return env.with_observer(GlobalObserver::default()),
        "none" => return env.with_observer(NoObserver),
        other => bail!(
            InvalidArgument,
            "observation must be \"normalized\", \"tree\", \"split_tree\", \"global\" or \"none\", not {other:?}"
        ),
    };
    env.with_observer(TreeObserver::new(format, options)?)
}
