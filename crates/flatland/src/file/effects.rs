//! The malfunction generators of a scenario file, and the state of their random numbers.

use super::document::{Number, Value};
use crate::error::{Error, Result, ensure};
use crate::malfunction::{Condition, Lottery, MalfunctionRule, TABLE_LENGTH, Table};
use crate::random::RandomState;

/// Real files have up to four. The limit also ends a list that contains itself.
const MAX_EFFECTS: usize = 64;

const MALFUNCTIONS: &str = "flatland.envs.malfunction_effects_generators";

type Effect = (MalfunctionRule, Lottery);

pub(super) fn read(root: Value) -> Result<Vec<Effect>> {
    if let Some(effects) = root.optional("effects_generator", flatten)? {
        return Ok(effects);
    }
    let rule = root.optional("malfunction", |fields| {
        // The reference ignores these parameters unless the rate is a float.
        let Number::Float(rate) = fields.item(0)?.number()? else { return Ok(None) };
        Ok(Some(MalfunctionRule::new(rate, fields.item(1)?.integer()?, fields.item(2)?.integer()?)))
    })?;
    rule.flatten().map(|rule| Ok((rule.clone(), lottery(root, &rule)?))).into_iter().collect()
}

/// Python would import the classes that these records name. We know a fixed list of them.
fn flatten(outermost: Value) -> Result<Vec<Effect>> {
    let (mut pending, mut effects, mut count) = (vec![outermost], Vec::new(), 1);
    while let Some(effect) = pending.pop() {
        let class = effect.read("cls", Value::text)?;
        let specs = effect.field("specs")?;
        let spec = |name| specs.map_or(Ok(None), |specs| specs.field(name));
        match (class.rsplit_once('.').unwrap_or_default(), spec("kwargs")?) {
            (("flatland.core.effects_generator", "MultiEffectsGeneratorWrapped"), _) => {
                let Some(members) = spec("args")? else { continue };
                count += members.items()?.len();
                ensure!(count <= MAX_EFFECTS, File, "there are more than {MAX_EFFECTS} effects");
                pending.extend(members.items()?.collect::<Vec<_>>().into_iter().rev());
            }
            (("flatland.core.effects_generator", "EffectsGenerator"), _)
            | (("flatland.envs.record_steps_effects_generator", "RecordStepsEffectsGenerator"), _) => {}
            // Without parameters it breaks nothing, but still takes its table from the env's stream.
            ((MALFUNCTIONS, "MalfunctionEffectsGenerator"), None) => {
                effects.push((MalfunctionRule::new(0.0, 0, 0), Lottery::default()));
            }
            ((MALFUNCTIONS, "MalfunctionEffectsGenerator"), Some(arguments)) => {
                let rule = arguments.read("param_malfunction_gen", named_rule)?;
                effects.push((rule.clone(), lottery(arguments, &rule)?));
            }
            ((MALFUNCTIONS, "IntermediateStopMalfunctionEffectsGenerator"), Some(arguments)) => {
                effects.push(conditional(arguments, Condition::StoppedAtWaypoint)?);
            }
            ((MALFUNCTIONS, "ConditionalMalfunctionEffectsGenerator"), Some(arguments)) => {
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

fn named_rule(fields: Value) -> Result<MalfunctionRule> {
    Ok(MalfunctionRule::new(
        fields.read("malfunction_rate", Value::float)?,
        fields.read("min_duration", Value::integer)?,
        fields.read("max_duration", Value::integer)?,
    ))
}

fn conditional(arguments: Value, condition: Condition) -> Result<Effect> {
    let rule = MalfunctionRule {
        condition,
        earliest_step: arguments.optional("earliest_malfunction", Value::integer)?.unwrap_or(0),
        max_count: arguments.optional("max_num_malfunctions", Value::integer)?,
        ..named_rule(arguments)?
    };
    Ok((rule, Lottery::default()))
}

fn condition(arguments: Value) -> Result<Condition> {
    let module = arguments.optional("condition_pkg", Value::text)?.unwrap_or_default();
    match (module, arguments.optional("condition_cls", Value::text)?) {
        (_, None) => Ok(Condition::Always),
        (MALFUNCTIONS, Some("on_map_state_condition")) => Ok(Condition::OnMap),
        (MALFUNCTIONS, Some("IntermediateStopMalfunctionEffectsGenerator._condition")) => {
            Ok(Condition::StoppedAtWaypoint)
        }
        (_, Some(name)) => {
            Err(Error::File(format!("the malfunction condition {module}.{name} is Python code")))
        }
    }
}

fn lottery(record: Value, rule: &MalfunctionRule) -> Result<Lottery> {
    let index: u32 = record.optional("malfunction_rand_idx", Value::integer)?.unwrap_or(0);
    let mut lottery = Lottery { index: index % TABLE_LENGTH, ..Lottery::default() };
    if let Some(stream) = record.optional("malfunction_cached_random_state", random_state)? {
        lottery.use_stream(stream);
    } else if let Some(table) = record.optional("malfunction_cached_rand", |array| array.array_bytes("f8"))? {
        let probability = rule.probability();
        let entries = (0..TABLE_LENGTH).zip(table.as_chunks().0);
        let hits = entries.filter(|(_, entry)| f64::from_le_bytes(**entry) < probability);
        lottery.table = Table::Listed(hits.map(|(index, _)| index).collect());
    }
    Ok(lottery)
}

/// From the tuple that `RandomState.get_state()` returns, whose key may have been made a tuple too.
pub(super) fn random_state(state: Value) -> Result<RandomState> {
    ensure!(state.item(0)?.text()? == "MT19937", File, "the generator is not a Mersenne Twister");
    let key = state.item(1)?;
    let words = match key.class() {
        Some(_) => {
            key.array_bytes("u4")?.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
        }
        None => key.items()?.map(Value::integer).collect::<Result<_>>()?,
    };
    (words, state.item(2)?.integer()?).try_into()
}
