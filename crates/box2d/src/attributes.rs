//! The reference's attributes that scripts commonly use.

use envyard_core::attributes::{missing, namespace, read_only, sequence};
use envyard_core::{Access, Result, Value, bail};

use crate::engine::{Body, Figure, Vec2, World};

/// Answers for a field that can be read and set. `read` converts what is written.
pub fn writable<T: Copy + Into<Value>>(
    field: &mut T,
    access: Access,
    read: impl FnOnce(&Value) -> Result<T>,
) -> Result<Value> {
    let Access::Set(given) = access else { return Ok((*field).into()) };
    *field = read(given)?;
    Ok(Value::None)
}

/// What a dotted name leads to.
enum Found {
    Value(Value),
    Object,
    Sequence(usize),
}

/// Answers for what exists from the first reset on, which is when there is a `shaping`.
pub fn of_episode<F: Figure>(
    world: &World<F>,
    hull_name: &str,
    shaping: Option<f64>,
    name: &str,
    access: Access,
) -> Result<Value> {
    let found = match &name.split('.').collect::<Vec<_>>()[..] {
        ["game_over"] => value(world.hull().has_touched),
        ["prev_shaping"] => value(shaping),
        [hull, path @ ..] if *hull == hull_name => of_body(world.hull(), path),
        ["legs"] => Some(Found::Sequence(world.bodies.len() - 1)),
        ["legs", index, path @ ..] => index.parse().ok().and_then(|index| of_leg(world, index, path)),
        _ => None,
    };
    match found.ok_or_else(|| missing(name))? {
        _ if shaping.is_none() => bail!(MissingAttribute, "the env has no `{name}` until it has been reset"),
        Found::Value(value) => read_only(name, access, value),
        Found::Object => namespace(name, access),
        Found::Sequence(len) => sequence(name, access, len),
    }
}

fn value(value: impl Into<Value>) -> Option<Found> {
    Some(Found::Value(value.into()))
}

fn of_leg<F: Figure>(world: &World<F>, index: usize, path: &[&str]) -> Option<Found> {
    let leg = world.bodies[1..].get(index)?;
    // The reference keeps no flag for a thigh.
    let is_foot = (index + 1).is_multiple_of(F::LEG);
    if is_foot && path == ["ground_contact"] { value(leg.is_grounded) } else { of_body(leg, path) }
}

fn of_body(body: &Body, path: &[&str]) -> Option<Found> {
    match path {
        [] => Some(Found::Object),
        ["awake"] => value(body.is_awake),
        ["angle"] => value(f64::from(body.angle())),
        ["angularVelocity"] => value(f64::from(body.velocity.angular)),
        ["position", path @ ..] => of_vector(body.origin(), path),
        ["worldCenter", path @ ..] => of_vector(body.position.linear, path),
        ["linearVelocity", path @ ..] => of_vector(body.velocity.linear, path),
        _ => None,
    }
}

fn of_vector(vector: Vec2, path: &[&str]) -> Option<Found> {
    match path {
        [] => Some(Found::Sequence(2)),
        ["x" | "0"] => value(f64::from(vector.x)),
        ["y" | "1"] => value(f64::from(vector.y)),
        ["length"] => value(f64::from(vector.length())),
        _ => None,
    }
}
