//! The arguments that shape episodes. The env is made with them, and a curriculum writes others over them.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use envyard_core::{Args, Dict, Result, Value, bail, word};

use super::arguments::{count, count_or, fraction};
use super::scenarios::{File, Scenarios};
use super::source::{Map, Source};
use super::stations::Stations;
use crate::generate::{DEFAULT_DIMENSIONS, default_speed_ratios};
use crate::malfunction::{MalfunctionChanges, default_malfunctions};
use crate::{
    ComplexRails, Dimensions, Evaluator, FixedRails, Fraction, MalfunctionRule, Procedural, RailGenerator,
    RandomRails, SparseRails,
};

/// Once one of these has changed, the rails of the last episode are not kept.
const OF_RAILS: &[&str] = &[
    "scenario",
    "stations",
    "evaluator",
    "x_dim",
    "y_dim",
    "rail_generator",
    "n_cities",
    "grid_mode",
    "max_rails_between_cities",
    "max_rail_pairs_in_city",
    "p_level_free",
    "nr_start_goal",
    "min_dist",
    "max_dist",
    "nr_extra",
    "cell_type_relative_proportion",
];
const OTHERS: &[&str] = &[
    "scenario_order",
    "n_agents",
    "line_length",
    "speed_ratios",
    "malfunction_interval",
    "malfunction_duration_min",
    "malfunction_duration_max",
];

type ReadRails = fn(&mut Layers) -> Result<Box<dyn RailGenerator>>;

const RAILS: &[(&str, ReadRails)] = &[
    ("sparse", |args| Ok(Box::new(sparse_rails(args)?))),
    ("complex", |args| Ok(Box::new(complex_rails(args)?))),
    ("random", |args| {
        Ok(Box::new(args.read("cell_type_relative_proportion", random_rails)?.unwrap_or_default()))
    }),
];

/// Takes them out of all the env's arguments.
pub(super) fn among(args: &mut Args) -> Dict {
    OF_RAILS.iter().chain(OTHERS).filter_map(|&name| Some((name, args.value(name)?.clone()))).collect()
}

pub(super) fn have_same_rails(one: &Source, other: &Source) -> bool {
    let agree = |(one, other): (&Dict, &Dict)| OF_RAILS.iter().all(|&name| one.get(name) == other.get(name));
    one.arguments.as_ref().zip(other.arguments.as_ref()).is_some_and(agree)
        && one.fingerprint() == other.fingerprint()
}

/// Makes the sources of a pool. Worlds that get the same arguments, one after the other, share one.
#[derive(Default)]
pub(super) struct Sources(Mutex<(Scenarios, Dict, Weak<Source>)>);

impl Sources {
    /// Each of `given` must take effect. Those of `base` fill in for the rest, where they apply.
    pub fn make(&self, given: &Dict, base: Option<&Source>) -> Result<Arc<Source>> {
        let none = Dict::new();
        let Some(inherited) = base.map_or(Some(&none), |base| base.arguments.as_ref()) else {
            bail!(InvalidArgument, "the episodes of this env come from a Generator, and not from arguments")
        };
        let (scenarios, last_given, last) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut args = Layers { given, strict: Args::new(given), inherited: Args::new(inherited) };
        let files = match base.filter(|_| given.get("scenario").is_none()) {
            Some(base) => base.files.clone(),
            None => args.read("scenario", |names| scenarios.named_by(names))?.unwrap_or_default(),
        };
        let arguments =
            given.iter().fold(inherited.clone(), |all, (name, it)| all.with(name.clone(), it.clone()));
        let arguments = Some(arguments);
        let addresses = |files: &[File]| Vec::from_iter(files.iter().map(|file| Arc::as_ptr(&file.scenario)));
        let is_equal =
            |last: &Arc<Source>| last.arguments == arguments && addresses(&last.files) == addresses(&files);
        if let Some(last) = last.upgrade().filter(is_equal).filter(|_| last_given == given) {
            return Ok(last);
        }
        let is_in_random_order = args.read("scenario_order", is_random)?.unwrap_or(false);
        let maps = if files.is_empty() { vec![generated(&mut args)?] } else { loaded(&mut args, &files)? };
        args.strict.finish()?;
        let source = Arc::new(Source { maps, files, is_in_random_order, arguments });
        (*last_given, *last) = (given.clone(), Arc::downgrade(&source));
        Ok(source)
    }
}

struct Layers<'a> {
    given: &'a Dict,
    strict: Args<'a>,
    inherited: Args<'a>,
}

impl<'a> Layers<'a> {
    /// The layer that decides `name`.
    fn of(&mut self, name: &'static str) -> &mut Args<'a> {
        if self.strict.value(name).is_some() { &mut self.strict } else { &mut self.inherited }
    }

    fn read<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        self.of(name).read(name, read)
    }

    fn count<T: TryFrom<i64>>(&mut self, name: &'static str, default: T) -> Result<T> {
        count_or(self.of(name), name, default)
    }

    /// Fails if one of `names` is given, since they have no effect without what they `need`.
    fn refuse(&mut self, names: &[&'static str], need: &str) -> Result<()> {
        for &name in names {
            self.strict.value(name);
            if self.given.get(name).is_some_and(|value| *value != Value::None) {
                bail!(InvalidArgument, "`{name}` needs {need}");
            }
        }
        Ok(())
    }
}

fn generated(args: &mut Layers) -> Result<Map> {
    args.refuse(
        &["stations", "evaluator", "scenario_order"],
        "a `scenario`; save_scenario makes one of any world",
    )?;
    let rules = vec![malfunction_changes(args)?.applied_to(default_malfunctions())];
    let (width, height) =
        (args.count("x_dim", DEFAULT_DIMENSIONS.width)?, args.count("y_dim", DEFAULT_DIMENSIONS.height)?);
    let rails =
        word("rail_generator", args.read("rail_generator", Value::as_str)?.unwrap_or("sparse"), RAILS)?(
            args,
        )?;
    with_new_lines(
        args,
        rails,
        Dimensions { height, width, ..DEFAULT_DIMENSIONS },
        default_speed_ratios(),
        rules,
    )
}

fn loaded(args: &mut Layers, files: &[File]) -> Result<Vec<Map>> {
    let (changes, evaluator) = (malfunction_changes(args)?, args.read("evaluator", evaluator)?);
    let stations = args.read("stations", Stations::from_value)?;
    match (&stations, evaluator) {
        (Some(_), Some(_)) => {
            bail!(InvalidArgument, "an `evaluator` plays the file's own lines, so it takes no `stations`")
        }
        (Some(_), None) => {}
        (None, _) => {
            args.refuse(&["n_agents", "line_length", "speed_ratios"], "`stations` beside a `scenario`")?
        }
    }
    let mut map_of = |file: &File| {
        let mut scenario = file.scenario.clone();
        if changes != MalfunctionChanges::default() {
            scenario = Arc::new(scenario.with_changed_malfunctions(changes)?);
        }
        if let Some(evaluator) = evaluator {
            scenario = Arc::new(scenario.as_evaluated(evaluator)?);
        }
        let (Some(stations), scene) = (&stations, scenario.scene()) else {
            return Ok(Map::Complete(scenario));
        };
        let rails = FixedRails::new(stations.on_rails_of(scene)?, args.count("line_length", 2)?);
        with_new_lines(
            args,
            Box::new(rails),
            Dimensions::of(scene),
            Vec::new(),
            scene.malfunctions().to_vec(),
        )
    };
    files.iter().map(|file| map_of(file).map_err(|cause| cause.context(&file.path))).collect()
}

/// The trains in `size` and the `speed_ratios` are the defaults of those arguments.
fn with_new_lines(
    args: &mut Layers,
    rails: Box<dyn RailGenerator>,
    size: Dimensions,
    speed_ratios: Vec<(Fraction, f64)>,
    malfunctions: Vec<MalfunctionRule>,
) -> Result<Map> {
    let trains = args.read("n_agents", train_counts)?.unwrap_or(size.trains..=size.trains);
    let ratios = |ratios: &Value| {
        ratios.as_dict()?.iter().map(|(speed, share)| Ok((fraction(speed)?, share.as_float()?))).collect()
    };
    let speed_ratios = args.read("speed_ratios", ratios)?.unwrap_or(speed_ratios);
    let size = Dimensions { trains: *trains.end(), ..size };
    Ok(Map::WithNewLines(Procedural::new(rails, size, &speed_ratios, malfunctions)?, trains))
}

fn train_counts(given: &Value) -> Result<RangeInclusive<usize>> {
    let Ok(ends) = given.as_items() else { return count(given).map(|trains| trains..=trains) };
    match ends.iter().map(count).collect::<Result<Vec<usize>>>()?[..] {
        [least, most] if (1..=most).contains(&least) => Ok(least..=most),
        _ => {
            bail!(InvalidArgument, "expected a number, or (least, most) with 1 <= least <= most, got {given}")
        }
    }
}

fn is_random(order: &Value) -> Result<bool> {
    word("it", order.as_str()?, &[("sequential", false), ("random", true)])
}

fn evaluator(name: &Value) -> Result<Evaluator> {
    word("it", name.as_str()?, &[("online", Evaluator::Online), ("offline", Evaluator::Offline)])
}

fn malfunction_changes(args: &mut Layers) -> Result<MalfunctionChanges> {
    let min_duration = args.read("malfunction_duration_min", count)?;
    let max_duration = args.read("malfunction_duration_max", count)?;
    // As in the reference, an explicit `None` turns malfunctions off.
    let is_none = args.of("malfunction_interval").value("malfunction_interval") == Some(&Value::None);
    let rate = match args.read("malfunction_interval", Value::as_float)?.or(is_none.then_some(0.0)) {
        None => None,
        Some(0.0) => Some(0.0),
        Some(interval) if interval > 0.0 => Some(1.0 / interval),
        Some(interval) => bail!(InvalidArgument, "malfunction_interval must not be {interval}"),
    };
    Ok(MalfunctionChanges { rate, min_duration, max_duration })
}

fn sparse_rails(args: &mut Layers) -> Result<SparseRails> {
    let default = SparseRails::default();
    Ok(SparseRails {
        n_cities: args.count("n_cities", default.n_cities)?,
        grid_mode: args.of("grid_mode").bool("grid_mode", default.grid_mode)?,
        max_rails_between_cities: args.count("max_rails_between_cities", default.max_rails_between_cities)?,
        max_rail_pairs_in_city: args.count("max_rail_pairs_in_city", default.max_rail_pairs_in_city)?,
        p_level_free: args.read("p_level_free", Value::as_float)?.unwrap_or(default.p_level_free),
        line_length: args.count("line_length", default.line_length)?,
    })
}

fn complex_rails(args: &mut Layers) -> Result<ComplexRails> {
    let default = ComplexRails::default();
    Ok(ComplexRails {
        nr_start_goal: args.read("nr_start_goal", count)?,
        min_dist: args.count("min_dist", default.min_dist)?,
        max_dist: args.count("max_dist", default.max_dist)?,
        nr_extra: args.count("nr_extra", default.nr_extra)?,
    })
}

fn random_rails(weights: &Value) -> Result<RandomRails> {
    let weights = weights.to_array(envyard_core::DType::Float64)?;
    match weights.as_slice::<f64>()?.try_into() {
        Ok(cell_type_relative_proportion) => Ok(RandomRails { cell_type_relative_proportion }),
        Err(_) => bail!(InvalidArgument, "expected 11 weights, got {}", weights.len()),
    }
}
