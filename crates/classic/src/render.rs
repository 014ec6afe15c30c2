//! The render modes, kept apart from the envs so that they are no part of a step or a snapshot.

use std::ops::Range;
use std::sync::Arc;

use envyard_core::{Args, Arguments, Dict, Env, EnvBatch, Result, Value};

use crate::control::{Acrobot, CartPole, ContinuousMountainCar, MountainCar, Pendulum};
use crate::toy_text::{Blackjack, CliffWalking, FrozenLake, Taxi, text};

/// A render mode's name, and what it makes of an env.
type Mode<E> = (&'static str, fn(&E) -> Value);

pub trait Render: Env + Clone {
    const FRAMES_PER_SECOND: i64;
    const MODES: &[Mode<Self>];
}

macro_rules! render {
    ($($env:ty: $rate:literal, $picture:ident $(, $text:path)?;)+) => {$(
        impl Render for $env {
            const FRAMES_PER_SECOND: i64 = $rate;
            const MODES: &[Mode<Self>] = &[
                $(("ansi", |env| $text(env).into()),)?
                #[cfg(feature = "draw")]
                ("rgb_array", |env| crate::draw::$picture(env).into()),
            ];
        }
    )+};
}

render! {
    CartPole: 50, cart_pole;
    Pendulum: 30, pendulum;
    Acrobot: 15, acrobot;
    MountainCar: 30, mountain_car;
    ContinuousMountainCar: 30, mountain_car;
    FrozenLake: 4, frozen_lake, text::frozen_lake;
    Blackjack: 4, blackjack, text::blackjack;
    Taxi: 4, taxi, text::taxi;
    CliffWalking: 4, cliff_walking, text::cliff_walking;
}

/// A batch that renders each env in the mode of its arguments.
pub fn rendered<E: Render>(
    envs: Range<usize>,
    arguments: &Arc<Arguments>,
    new: impl Fn(&mut Args) -> Result<E> + Send + 'static,
) -> Result<EnvBatch<E>> {
    let modes: Vec<&str> = E::MODES.iter().map(|(name, _)| *name).collect();
    let metadata = Dict::new().with("render_modes", modes.clone()).with("render_fps", E::FRAMES_PER_SECOND);
    let construct = move |args: &mut Args| args.render_mode(&modes).and_then(|_| new(args));
    let (given, arguments, first_env) = (arguments.clone(), arguments.clone(), envs.start);
    // A copy costs less than reading the same arguments again. Only FrozenLake's random maps differ by env.
    let are_alike = given.each.is_empty() && given.shared.get("map_name") != Some(&Value::None);
    let alike = are_alike.then(|| given.construct(first_env, &construct).ok()).flatten();
    let build = move |env| alike.clone().map_or_else(|| given.construct(first_env + env, &construct), Ok);
    let batch = EnvBatch::new(envs.len(), build)?;
    Ok(batch.rendered_by(metadata, move |index, env| {
        let arguments = arguments.of(first_env + index);
        let wanted = arguments.get("render_mode");
        let mode = E::MODES.iter().find(|(name, _)| wanted.is_some_and(|wanted| wanted == *name));
        Ok(mode.map_or(Value::None, |(_, render)| render(env)))
    }))
}
