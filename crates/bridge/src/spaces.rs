//! Reads a worker's description of a space.

use envyard_core::{Result, Space, Value};

use crate::codec::garbled;

/// The space that `describe` in `spaces.py` described.
pub fn parse_space(description: &Value) -> Result<Space> {
    let [kind, fields @ ..] = description.as_items()? else { return Err(garbled()) };
    let size = |value: &Value| value.as_int().map(|size| size as usize);
    let spaces = |parts: &Value| parts.as_items()?.iter().map(parse_space).collect::<Result<_>>();
    let boxed = |part| parse_space(part).map(Box::new);
    Ok(match (kind.as_str()?, fields) {
        ("Box", [low, high]) => Space::Box { low: low.as_array()?.clone(), high: high.as_array()?.clone() },
        ("Discrete", [n, start]) => {
            Space::Discrete { n: n.as_int()?, start: start.as_int()?, dtype: n.as_array()?.dtype() }
        }
        ("MultiDiscrete", [nvec, start]) => {
            let nvec = nvec.as_array()?.clone();
            Space::MultiDiscrete { start: start.to_array(nvec.dtype())?, nvec }
        }
        ("MultiBinary", [shape]) => {
            Space::MultiBinary { shape: shape.as_items()?.iter().map(size).collect::<Result<_>>()? }
        }
        ("Tuple", [parts]) => Space::Tuple(spaces(parts)?),
        ("OneOf", [parts]) => Space::OneOf(spaces(parts)?),
        ("Dict", [Value::Dict(entries)]) => Space::Dict(
            entries.iter().map(|(key, part)| Ok((key.clone(), parse_space(part)?))).collect::<Result<_>>()?,
        ),
        ("Text", [min, max, charset]) => Space::Text {
            min_length: size(min)?,
            max_length: size(max)?,
            charset: charset.as_str()?.to_owned(),
        },
        ("Sequence", [feature, stack]) => {
            Space::Sequence { feature: boxed(feature)?, stack: stack.as_bool()? }
        }
        ("Graph", [node, Value::None]) => Space::Graph { node: boxed(node)?, edge: None },
        ("Graph", [node, edge]) => Space::Graph { node: boxed(node)?, edge: Some(boxed(edge)?) },
        ("Custom", [class]) => Space::Custom { class: class.as_str()?.to_owned() },
        _ => return Err(garbled()),
    })
}
