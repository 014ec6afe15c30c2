//! ale-py's ids, and the arguments of its `AtariEnv`.

use std::ops::Range;

use envyard_core::{Args, Dict, Result, Value, bail};

use crate::{Game, Settings};

/// Half an hour of play, the limit in all of ale-py's registrations.
const MAX_FRAMES: u64 = 108_000;

/// An id that ale-py registers, and the defaults that it stands for.
#[derive(Clone, Debug)]
pub struct Id {
    /// Such as `ALE/Pong-v5`.
    pub name: String,
    /// The game.
    pub game: &'static Game,
    frameskip: Frameskip,
    repeat_action_probability: f64,
}

impl Id {
    /// The ids of all native games.
    pub fn all() -> impl Iterator<Item = Self> {
        Game::all().flat_map(|game| {
            let capitalise = |word: &str| word[..1].to_uppercase() + &word[1..];
            let title: String = game.name.split('_').map(capitalise).collect();
            let ids = [
                (format!("ALE/{title}-v5"), Frameskip::Fixed(4), 0.25),
                (format!("{title}-v0"), Frameskip::Random(2..5), 0.25),
                (format!("{title}-v4"), Frameskip::Random(2..5), 0.0),
                (format!("{title}NoFrameskip-v0"), Frameskip::Fixed(1), 0.25),
                (format!("{title}NoFrameskip-v4"), Frameskip::Fixed(1), 0.0),
            ];
            let id = move |(name, frameskip, repeat_action_probability)| Self {
                name,
                game,
                frameskip,
                repeat_action_probability,
            };
            ids.into_iter().take(if game.has_old_ids { 5 } else { 1 }).map(id)
        })
    }

    /// The arguments that ale-py registers the id with.
    pub(crate) fn arguments(&self) -> Dict {
        Dict::new()
            .with("game", self.game.name)
            .with("repeat_action_probability", self.repeat_action_probability)
            .with("full_action_space", false)
            .with("frameskip", self.frameskip.to_value())
            .with("max_num_frames_per_episode", MAX_FRAMES as i64)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Frameskip {
    Fixed(i64),
    Random(Range<i64>),
}

impl Frameskip {
    pub fn to_value(&self) -> Value {
        match self {
            Self::Fixed(frames) => Value::Int(*frames),
            Self::Random(range) => Value::Tuple(vec![range.start.into(), range.end.into()]),
        }
    }

    fn read(value: &Value) -> Result<Self> {
        let skip = match value {
            Value::Tuple(bounds) | Value::List(bounds) if bounds.len() == 2 => {
                Self::Random(bounds[0].as_int()?..bounds[1].as_int()?)
            }
            _ => Self::Fixed(value.as_int()?),
        };
        match &skip {
            Self::Fixed(1..) => Ok(skip),
            Self::Random(range) if range.start > 0 && !range.is_empty() => Ok(skip),
            _ => bail!(
                InvalidArgument,
                "expected a positive integer, or (low, high) with 0 < low < high, got {value}"
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObservationType {
    Rgb,
    Grayscale,
    Ram,
}

impl ObservationType {
    const ALL: [Self; 3] = [Self::Rgb, Self::Grayscale, Self::Ram];

    /// The value of `obs_type`.
    pub fn name(self) -> &'static str {
        ["rgb", "grayscale", "ram"][self as usize]
    }
}

/// One env's arguments.
#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub settings: Settings,
    pub observation: ObservationType,
    pub frameskip: Frameskip,
    pub full_action_space: bool,
    pub renders: bool,
}

impl Config {
    pub fn read(id: &Id, mut args: Args) -> Result<Self> {
        let game = id.game;
        if args.text("game", game.name)? != game.name {
            bail!(Unsupported, "another `game` than the id's is not native");
        }
        for feature in ["continuous", "sound_obs"] {
            if args.bool(feature, false)? {
                bail!(Unsupported, "{feature}=True is not native");
            }
        }
        // Without continuous actions it has no effect.
        args.float("continuous_action_threshold", 0.0)?;
        let wanted = args.text("obs_type", "rgb")?;
        let Some(observation) = ObservationType::ALL.into_iter().find(|kind| kind.name() == wanted) else {
            bail!(InvalidArgument, "`obs_type` must be \"rgb\", \"grayscale\" or \"ram\", not {wanted:?}")
        };
        let stickiness = args.float("repeat_action_probability", id.repeat_action_probability)?;
        if !(0.0..=1.0).contains(&stickiness) {
            bail!(InvalidArgument, "`repeat_action_probability` must be from 0 to 1, not {stickiness}");
        }
        // `None` lifts the id's limit, and so does 0.
        const LIMIT: &str = "max_num_frames_per_episode";
        let max_frames = match (args.value(LIMIT), args.read(LIMIT, Value::as_int)?) {
            (None, _) => Some(MAX_FRAMES),
            (_, Some(frames @ ..0)) => bail!(InvalidArgument, "`{LIMIT}` cannot be {frames}"),
            (_, frames) => frames.map(i64::unsigned_abs).filter(|&frames| frames > 0),
        };
        let settings = Settings {
            mode: args.read("mode", |value| one_of(value, game.modes))?,
            difficulty: args.read("difficulty", |value| one_of(value, game.difficulties))?.unwrap_or(0),
            repeat_action_probability: stickiness as f32,
            max_frames,
        };
        let config = Self {
            settings,
            observation,
            frameskip: args
                .read_not_none("frameskip", Frameskip::read)?
                .unwrap_or_else(|| id.frameskip.clone()),
            full_action_space: args.bool("full_action_space", false)?,
            renders: args.render_mode(&["rgb_array"])?.is_some(),
        };
        args.finish().map(|()| config)
    }
}

fn one_of(value: &Value, choices: &[u8]) -> Result<u8> {
    let number = value.as_int()?;
    match choices.iter().find(|&&choice| i64::from(choice) == number) {
        Some(&choice) => Ok(choice),
        None => bail!(InvalidArgument, "this game has {choices:?}, not {number}"),
    }
}
