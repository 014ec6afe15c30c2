//! The malfunction generators of a scenario file, and the state of their random numbers.

use std::sync::Arc;

use super::document::Value;
use crate::error::{Error, Result, ensure};
use crate::malfunction::{Condition, MalfunctionRule, MalfunctionState, TABLE_LENGTH, Table};
use crate::random::RandomState;

/// Real files have up to four. The limit also ends a list that contains itself.
const MAX_EFFECTS: usize = 64;

pub(super) const MALFUNCTIONS: &str = "flatland.envs.malfunction_effects_generators";

/// One cause of breakdowns, and how far it had got.
#[derive(Debug, Clone)]
pub(super) struct Effect {
    pub rule: MalfunctionRule,
    /// Whether it is the kind that the `malfunction_*` arguments describe.
    pub is_general: bool,
    rule_state: MalfunctionState,
    /// Old files hold the table's numbers. Which of them are hits depends on the rate.
    pub table: Option<Arc<[f64]>>,
}

impl Effect {
    pub fn general(rule: MalfunctionRule) -> Self {
        Self { rule, is_general: true, rule_state: MalfunctionState::default(), table: None }
    }

    /// With the state of the random numbers that `record` holds.
    fn resumed(rule: MalfunctionRule, record: Value) -> Result<Self> {
        let mut effect = Self::general(rule);
        let index: u64 = record.optional("malfunction_rand_idx", Value::integer)?.unwrap_or(0);
        effect.rule_state.index = (index % u64::from(TABLE_LENGTH)) as u32;
        match record.optional("malfunction_cached_random_state", random_state)? {
            Some(stream) => effect.rule_state.use_stream(stream),
            None => {
                let numbers = |table: Value| table.numbers(TABLE_LENGTH as usize, |it| Ok(it.to_float()));
                effect.table = record.optional("malfunction_cached_rand", numbers)?.map(Arc::from);
            }
        }
        Ok(effect)
    }

    pub fn rule_state(&self) -> MalfunctionState {
        let Some(table) = &self.table else { return self.rule_state.clone() };
        let probability = self.rule.probability();
        let hits = (0..).zip(table.iter()).filter(|(_, entry)| **entry < probability);
        MalfunctionState { table: Table::Listed(hits.map(|(index, _)| index).collect()), ..self.rule_state }
    }
}

pub(super) fn read(root: Value) -> Result<Vec<Effect>> {
    if let Some(effects) = root.optional("effects_generator", flatten)? {
        return Ok(effects);
    }
    let rule = root.optional("malfunction", |fields| {
        // The reference ignores these unless they are a float and two ints. Published files hold text here.
        let is_usable = fields.item(0)?.is_python_float()
            && fields.item(1)?.is_python_int()
            && fields.item(2)?.is_python_int();
        is_usable.then(|| general_rule(fields)).transpose()
    })?;
    rule.flatten().map(|rule| Effect::resumed(rule, root)).into_iter().collect()
}

/// Python would import the classes that these records name. We know a fixed list of them.
fn flatten(outermost: Value) -> Result<Vec<Effect>> {
    let (mut pending, mut effects, mut count) = (vec![outermost], Vec::new(), 1);
    while let Some(effect) = pending.pop() {
        let class = effect.read("cls", Value::text)?;
        let specs = effect.field("specs")?;
        let spec = |name| specs.map_or(Ok(None), |specs| specs.field(name));
        let arguments = Arguments { positional: spec("args")?, named: spec("kwargs")? };
        match class.rsplit_once('.').unwrap_or_default() {
            ("flatland.core.effects_generator", "MultiEffectsGeneratorWrapped") => {
                let Some(members) = arguments.positional else { continue };
                count += members.items()?.len();
                ensure!(count <= MAX_EFFECTS, File, "there are more than {MAX_EFFECTS} effects");
                pending.extend(members.items()?.collect::<Vec<_>>().into_iter().rev());
            }
            ("flatland.core.effects_generator", "EffectsGenerator")
            | ("flatland.envs.record_steps_effects_generator", "RecordStepsEffectsGenerator") => {}
            (MALFUNCTIONS, "MalfunctionEffectsGenerator") => {
                let rule = |named: Value| named.optional("param_malfunction_gen", general_rule);
                effects.push(match arguments.named.map(rule).transpose()?.flatten().zip(arguments.named) {
                    Some((rule, named)) => Effect::resumed(rule, named)?,
                    // Without parameters it breaks nothing, but still takes its table from the env's stream.
                    None => Effect::general(MalfunctionRule::new(0.0, 0, 0)),
                });
            }
            (MALFUNCTIONS, "IntermediateStopMalfunctionEffectsGenerator") => {
                effects.push(conditional(arguments, Condition::StoppedAtWaypoint)?);
            }
            (MALFUNCTIONS, "ConditionalMalfunctionEffectsGenerator") => {
                effects.push(conditional(arguments, condition(arguments)?)?);
            }
            _ => {
                return Err(Error::File(format!(
                    "the effect {class} is not one that can be played without Python"
                )));
            }
        }
    }
    Ok(effects)
}

/// The arguments of a call, which a record may give by position or by name.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    positional: Option<Value<'a>>,
    named: Option<Value<'a>>,
}

impl<'a> Arguments<'a> {
    fn get<T>(self, position: usize, name: &str, convert: fn(Value<'a>) -> Result<T>) -> Result<Option<T>> {
        match self.positional.and_then(|values| values.optional_item(position)) {
            Some(value) => convert(value).map(Some),
            None => self.named.map_or(Ok(None), |named| named.optional(name, convert)),
        }
    }

    fn rule(self) -> Result<MalfunctionRule> {
        let rate = self.get(0, "malfunction_rate", Value::float)?.unwrap_or(0.0);
        let shortest = self.get(1, "min_duration", whole_steps)?.unwrap_or(0);
        Ok(MalfunctionRule::new(rate, shortest, self.get(2, "max_duration", whole_steps)?.unwrap_or(0)))
    }
}

/// Cut off as by Python's `int`.
fn whole_steps(value: Value) -> Result<u32> {
    let steps = value.float()?;
    ensure!(steps >= 0.0, File, "{steps} is not a number of steps");
    Ok(steps as u32)
}

/// From a tuple or a dict.
fn general_rule(fields: Value) -> Result<MalfunctionRule> {
    let is_tuple = fields.items().is_ok();
    Arguments { positional: is_tuple.then_some(fields), named: (!is_tuple).then_some(fields) }.rule()
}

fn conditional(arguments: Arguments, condition: Condition) -> Result<Effect> {
    let count = |value: Value| value.float().map(|count| count as u32);
    let rule = MalfunctionRule {
        condition,
        earliest_step: arguments.get(3, "earliest_malfunction", count)?.unwrap_or(0),
        max_count: arguments.get(4, "max_num_malfunctions", count)?,
        ..arguments.rule()?
    };
    Ok(Effect { is_general: false, ..Effect::general(rule) })
}

fn condition(arguments: Arguments) -> Result<Condition> {
    let in_parts = arguments.get(6, "condition_pkg", Value::text)?.zip(arguments.get(
        7,
        "condition_cls",
        Value::text,
    )?);
    let in_full = arguments.get(5, "condition", Value::text)?;
    match in_full.map(|name| name.rsplit_once('.').unwrap_or(("", name))).or(in_parts) {
        None => Ok(Condition::Always),
        Some((MALFUNCTIONS, "on_map_state_condition")) => Ok(Condition::OnMap),
        Some((MALFUNCTIONS, "IntermediateStopMalfunctionEffectsGenerator._condition")) => {
            Ok(Condition::StoppedAtWaypoint)
        }
        Some((module, name)) => {
            Err(Error::File(format!("the malfunction condition {module}.{name} is Python code")))
        }
    }
}

/// From the tuple or the dict that `RandomState.get_state()` returns, whose key may have been made a tuple.
pub(super) fn random_state(state: Value) -> Result<RandomState> {
    let [name, key, position] = match state.items() {
        Ok(_) => [state.item(0)?, state.item(1)?, state.item(2)?],
        Err(_) => {
            let inner = state.read("state", Ok)?;
            [state.read("bit_generator", Ok)?, inner.read("key", Ok)?, inner.read("pos", Ok)?]
        }
    };
    ensure!(name.text()? == "MT19937", File, "the generator is not a Mersenne Twister");
    (key.integers(crate::random::WORDS)?, position.integer()?).try_into()
}
