//! Atari 2600 games that give the same episodes as ale-py 0.12.1, and the recipes that preprocess them.
//!
//! [`Atari`] is the family, and [`blueprint`] makes envs of an [`Id`]. [`Emulator`] is the layer below, one game frame by frame.

#![forbid(unsafe_code)]

mod action;
mod arguments;
mod emulator;
mod envs;
mod family;
mod games;
mod ram;
mod recipes;
mod roms;
mod rules;
mod seeding;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use envyard_core::{Args, Arguments, Blueprint, Result, Sim, error};

pub use action::Action;
pub use arguments::Id;
pub use emulator::{Emulator, EmulatorState, Settings};
pub use envyard_console::{Engine, Translation};
pub use family::Atari;
pub use games::Game;
pub use recipes::Recipe;
pub use roms::{Cartridge, HOW_TO_GET_ROMS, RomError, read_rom};

use self::arguments::{Config, Frameskip};
use self::envs::NativeEnvs;

/// Roughly what a frame takes.
const FRAME_COST: Duration = Duration::from_micros(8);

/// Native envs of one id, with ale-py's arguments and perhaps a recipe. `roms` gives the folder of ROMs, and is
/// called only once the arguments have been accepted.
pub fn blueprint(
    id: &Id,
    arguments: &Arguments,
    recipe: Option<&Recipe>,
    roms: impl FnOnce() -> Result<PathBuf>,
) -> Result<Blueprint> {
    let first_env = arguments.first_env;
    let read = |row| Config::read(id, Args::new(&arguments.of(first_env + row)));
    let configs = (0..arguments.each.len().max(1)).map(read).collect::<Result<Vec<_>>>()?;
    let cartridge =
        Cartridge::load(id.game, &roms()?, engine()).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
    let frames = if recipe.is_none() && configs[0].frameskip == Frameskip::Fixed(1) { 1 } else { 4 };
    let own_recipe = recipe.cloned();
    let build = move |envs: std::ops::Range<usize>| {
        let configs = envs.map(|env| configs.get(env - first_env).unwrap_or(&configs[0]).clone());
        let envs = NativeEnvs::new(&cartridge, configs.collect(), own_recipe.is_some())?;
        match &own_recipe {
            Some(recipe) => recipe.over(envs),
            None => Ok(Box::new(envs) as Box<dyn Sim>),
        }
    };
    let blueprint = Blueprint::of_boxed_batches(Arc::new(build)).step_cost(frames * FRAME_COST);
    Ok(match recipe {
        Some(recipe) => recipe.add_layers(blueprint),
        None => blueprint,
    })
}

/// `ENVYARD_TRANSLATOR=off` leaves all code to the interpreter.
fn engine() -> Engine {
    let is_off = std::env::var_os("ENVYARD_TRANSLATOR").is_some_and(|setting| setting == "off");
    let translation = if is_off { Translation::Off } else { Translation::Background };
    Engine { translation, simd: envyard_core::simd_allowed() }
}
