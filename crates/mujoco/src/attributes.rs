//! The attributes and methods of the reference that the native envs have too.

use envyard_core::attributes::{method, missing, namespace, read_only};
use envyard_core::{Access, Array, DType, Dict, Result, Value, bail, simd_level};
use envyard_mujoco_physics::{Model, State};

pub fn access(model: &'static Model, state: &mut State, name: &str, access: Access) -> Result<Value> {
    let (fields, array) = (model.fields(), |numbers: &[f64]| read_only(name, access, Array::from(numbers)));
    match name {
        "dt" => read_only(name, access, model.seconds_per_step(state)),
        "frame_skip" => read_only(name, access, state.frame_skip),
        "init_qpos" if state.values.len() > fields.cfrc_ext.end => {
            array(&state.values[fields.cfrc_ext.end..])
        }
        "init_qpos" => array(model.qpos0()),
        "init_qvel" => array(&vec![0.0; fields.qvel.len()]),
        "data" => namespace(name, access),
        "data.qpos" => array(&state.values[fields.qpos.clone()]),
        "data.qvel" => array(&state.values[fields.qvel.clone()]),
        "state_vector" => match method(name, access)? {
            ([], named) if named.is_empty() => array(&state.values[..fields.qvel.end]),
            _ => bail!(InvalidArgument, "`state_vector` takes no arguments"),
        },
        "set_state" => {
            method(name, access).and_then(|(positional, named)| set_state(model, state, positional, named))
        }
        _ => Err(missing(name)),
    }
}

/// Keeps the controls and the solver's warm start, as the reference does.
fn set_state(model: &'static Model, state: &mut State, positional: &[Value], named: &Dict) -> Result<Value> {
    let argument = |index: usize, name: &str, len: usize| {
        let given = positional.get(index).or(named.get(name)).filter(|_| positional.len() + named.len() == 2);
        let Some(given) = given else { bail!(InvalidArgument, "`set_state` takes `qpos` and `qvel`") };
        let array = given.to_array(DType::Float64)?;
        if array.shape() != [len] {
            bail!(InvalidArgument, "`{name}` must have the shape [{len}], not {:?}", array.shape());
        }
        Ok(array)
    };
    let fields = model.fields();
    let (qpos, qvel) = (argument(0, "qpos", fields.qpos.len())?, argument(1, "qvel", fields.qvel.len())?);
    state.values[fields.qpos.clone()].copy_from_slice(qpos.as_slice()?);
    state.values[fields.qvel.clone()].copy_from_slice(qvel.as_slice()?);
    model.forward(state, simd_level());
    Ok(Value::None)
}
