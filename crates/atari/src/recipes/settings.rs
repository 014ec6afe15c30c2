//! A recipe's name and settings.

use envyard_core::{Args, Arguments, Dict, Result, Value, bail};

/// The most that `frame_skip`, `noop_max` and `stack_size` may be: far beyond any use, and small enough that no
/// call takes long.
const LARGEST_SETTING: i64 = 100_000;

/// Whose conventions a recipe follows where the libraries differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Library {
    Gymnasium,
    Ale,
    Baselines,
}

/// A way to preprocess, with its settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub(super) library: Library,
    pub(super) frame_skip: u32,
    pub(super) noop_max: u32,
    /// Height and width.
    pub(super) screen_size: [usize; 2],
    pub(super) stack_size: usize,
    pub(super) terminal_on_life_loss: bool,
    pub(super) clip_reward: bool,
}

impl Recipe {
    /// The recipe with this name. Its settings are taken out of `arguments`, and the rest are left for the env.
    pub fn new(name: &str, arguments: &mut Arguments) -> Result<Self> {
        let (library, terminal_on_life_loss, clip_reward) = match name {
            "gymnasium" => (Library::Gymnasium, false, false),
            "ale" => (Library::Ale, false, true),
            "train" => (Library::Baselines, true, true),
            "eval" => (Library::Baselines, false, false),
            _ => bail!(
                InvalidArgument,
                "`preprocess` must be \"gymnasium\", \"ale\", \"train\" or \"eval\", not {name:?}"
            ),
        };
        let names =
            ["frame_skip", "noop_max", "screen_size", "stack_size", "terminal_on_life_loss", "clip_reward"];
        let settings: Dict =
            names.into_iter().filter_map(|name| Some((name, arguments.shared.remove(name)?))).collect();
        let mut args = Args::new(&settings);
        let recipe = Self {
            library,
            frame_skip: args.read("frame_skip", |value| count(value, 1))?.unwrap_or(4),
            noop_max: args.read("noop_max", |value| count(value, 0))?.unwrap_or(30),
            screen_size: args.read("screen_size", height_and_width)?.unwrap_or([84, 84]),
            stack_size: args.read("stack_size", |value| count(value, 1))?.unwrap_or(4) as usize,
            terminal_on_life_loss: args.bool("terminal_on_life_loss", terminal_on_life_loss)?,
            clip_reward: args.bool("clip_reward", clip_reward)?,
        };
        for given in arguments.each.iter().chain([&arguments.shared]) {
            if let Some(skip) = given.get("frameskip").filter(|skip| !matches!(skip.as_int(), Ok(1))) {
                bail!(
                    InvalidArgument,
                    "`preprocess` does the frame skipping: give frame_skip, not frameskip={skip}"
                );
            }
            if given.get("obs_type").is_some_and(|kind| *kind == *"ram") {
                bail!(InvalidArgument, "`preprocess` makes pictures, so it cannot go with obs_type=\"ram\"");
            }
        }
        Ok(recipe)
    }

    /// Whether a lost life ends an episode while the game goes on.
    pub(super) fn makes_lives_episodes(&self) -> bool {
        self.library == Library::Baselines && self.terminal_on_life_loss
    }
}

fn count(value: &Value, least: i64) -> Result<u32> {
    match value.as_int()? {
        count if (least..=LARGEST_SETTING).contains(&count) => Ok(count as u32),
        count => bail!(InvalidArgument, "expected an integer from {least} to {LARGEST_SETTING}, got {count}"),
    }
}

/// One number, or a width and a height, which is Gymnasium's order.
fn height_and_width(value: &Value) -> Result<[usize; 2]> {
    let (width, height) = match value {
        Value::Tuple(sides) | Value::List(sides) if sides.len() == 2 => (&sides[0], &sides[1]),
        side => (side, side),
    };
    Ok([count(height, 1)? as usize, count(width, 1)? as usize])
}
