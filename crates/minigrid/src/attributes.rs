//! The attributes and methods of minigrid's envs that wrappers and scripts use.
//!
//! An object is its three codes here. The Python package makes minigrid's own classes of them.

use envyard_core::{Access, Args, Array, DType, Dict, Result, Value, attributes, bail};

use crate::arguments::{LevelArgs, direction, position, step_limit};
use crate::cell::{Cell, Kinds, Object};
use crate::geometry::Pos;
use crate::grid_env::GridEnv;
use crate::observe::{Image, tile_size, within_view_limit, write_columns};
use crate::state::{Frame, State};
use crate::world::World;

type Method = fn(&GridEnv, &mut Args) -> Result<Value>;

/// With the names of their parameters.
const METHODS: [(&str, &[&str], Method); 6] = [
    ("get_frame", &["highlight", "tile_size", "agent_pov"], |env, args| {
        let agent_pov = args.bool("agent_pov", false)?;
        env.draw(frame(args, agent_pov)?, env.setup.observer.view_size)
    }),
    ("get_full_render", &["highlight", "tile_size"], |env, args| {
        env.draw(frame(args, false)?, env.setup.observer.view_size)
    }),
    ("get_pov_render", &["tile_size", "highlight"], |env, args| {
        env.draw(frame(args, true)?, view_size(env, args)?)
    }),
    ("gen_obs_image", &["agent_view_size"], |env, args| {
        Image::Partial(view_size(env, args)?).to_array(&env.state).map(Value::from)
    }),
    ("grid.encode", &[], |env, _| encode(&env.state.world, |object| object.cell)),
    ("grid.encode_contents", &[], |env, _| encode(&env.state.world, |object| object.contents)),
];

pub fn access(env: &mut GridEnv, name: &str, access: Access) -> Result<Value> {
    if let Some((_, parameters, method)) = METHODS.iter().find(|method| method.0 == name) {
        let (positional, named) = attributes::method(name, access)?;
        if positional.len() > parameters.len() {
            bail!(InvalidArgument, "`{name}` takes only the arguments {parameters:?}");
        }
        if !name.starts_with("grid.") && env.state.world.agent == World::NOWHERE {
            bail!(InvalidState, "there is no agent before the first reset");
        }
        let add = |all: Dict, (&name, value): (&&str, &Value)| all.with(name, value.clone());
        let given = parameters.iter().zip(positional).fold(named.clone(), add);
        let mut args = Args::new(&given);
        let result = method(env, &mut args)?;
        return args.finish().map(|()| result);
    }
    match access {
        _ if name == "grid" => attributes::namespace(name, access),
        Access::Set(value) => set(env, name, value),
        _ => get(env, name),
    }
}

fn get(env: &GridEnv, name: &str) -> Result<Value> {
    let State { world, frame, .. } = &env.state;
    let if_placed = |value: Value| if world.agent == World::NOWHERE { Value::None } else { value };
    let vector = |pos: Pos| if_placed(Array::from([i64::from(pos.x), pos.y.into()]).into());
    Ok(match name {
        "width" | "grid.width" => world.grid.area().width.into(),
        "height" | "grid.height" => world.grid.area().height.into(),
        "agent_pos" => if_placed(Value::Tuple(vec![world.agent.x.into(), world.agent.y.into()])),
        "agent_dir" => if_placed((world.direction as i32).into()),
        "front_pos" => vector(world.front()),
        "dir_vec" => vector(world.direction.offset()),
        "right_vec" => vector(world.direction.turned(1).offset()),
        "carrying_codes" if world.carrying.is_none() => Value::None,
        "carrying_codes" => Array::new(
            &[2, 3],
            [world.carrying.cell, world.carrying.contents].map(Cell::encode).as_flattened(),
        )?
        .into(),
        "mission" => env.state.mission.as_str().into(),
        "step_count" => (world.steps as i64).into(),
        "max_steps" => (env.state.max_steps as i64).into(),
        "steps_remaining" => (env.state.max_steps as i64 - world.steps as i64).into(),
        "agent_view_size" => env.setup.observer.view_size.into(),
        "see_through_walls" => env.state.see_through_walls.into(),
        "highlight" => frame.highlight.into(),
        "tile_size" => (frame.tile_size as i64).into(),
        "agent_pov" => frame.agent_pov.into(),
        _ => return Err(attributes::missing(name)),
    })
}

fn set(env: &mut GridEnv, name: &str, value: &Value) -> Result<Value> {
    let state = &mut env.state;
    match name {
        "agent_pos" => {
            let pos = position(value)?;
            if !state.world.grid.get(pos).is(Kinds::WALKABLE) {
                bail!(InvalidArgument, "the agent cannot stand at {value}");
            }
            state.world.agent = pos;
        }
        "agent_dir" => state.world.direction = direction(value)?,
        "max_steps" => state.max_steps = step_limit(value)?,
        "see_through_walls" => state.see_through_walls = value.as_bool()?,
        "highlight" => state.frame.highlight = value.as_bool()?,
        "agent_pov" => state.frame.agent_pov = value.as_bool()?,
        "tile_size" => {
            state.frame.tile_size = tile_size(&mut Args::new(&Dict::new().with(name, value.clone())), 32)?
        }
        _ => return attributes::read_only(name, Access::Set(value), get(env, name)?),
    }
    Ok(Value::None)
}

fn frame(args: &mut Args, agent_pov: bool) -> Result<Frame> {
    Ok(Frame { tile_size: tile_size(args, 32)?, highlight: args.bool("highlight", true)?, agent_pov })
}

fn view_size(env: &GridEnv, args: &mut Args) -> Result<i32> {
    match args.read("agent_view_size", Value::as_int)? {
        None => Ok(env.setup.observer.view_size),
        Some(_) => within_view_limit(args.side("agent_view_size", 0, 3)?),
    }
}

/// The codes of one part of every object.
fn encode(world: &World, part: fn(Object) -> Cell) -> Result<Value> {
    let mut codes = Array::try_zeros(DType::UInt8, &Image::Full.shape(world))?;
    write_columns(codes.bytes_mut(), world.grid.area().height, |pos| part(world.grid.object(pos)).encode());
    Ok(codes.into())
}
