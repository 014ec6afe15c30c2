//! The options that are one of a few words, as enums. Their texts are accepted too.

use std::fmt;
use std::str::FromStr;

use envyard_core::{Error, Result, Value, word};

macro_rules! choices {
    ($(#[$doc:meta])* $Name:ident for $option:literal { $($(#[$own:meta])* $Choice:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $Name {
            $($(#[$own])* $Choice,)+
        }

        impl $Name {
            /// Our spelling of the word, or the text as it is if it is none of ours.
            pub(crate) fn respell(text: impl Into<String>) -> String {
                let text = text.into();
                text.parse::<Self>().map_or(text, String::from)
            }
        }

        impl FromStr for $Name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                word($option, text, &[$(($word, Self::$Choice)),+])
            }
        }

        impl fmt::Display for $Name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$Choice => $word,)+
                })
            }
        }

        impl From<$Name> for String {
            fn from(choice: $Name) -> Self {
                choice.to_string()
            }
        }

        impl From<$Name> for Value {
            fn from(choice: $Name) -> Self {
                choice.to_string().into()
            }
        }
    };
}

choices! {
    /// An Atari recipe, for [`Config::preprocess`](crate::Config::preprocess). Each gives stacks of small gray frames.
    Preprocess for "preprocess" {
        /// Gymnasium's `AtariPreprocessing` and `FrameStackObservation`.
        Gymnasium = "gymnasium",
        /// ale-py's `AtariVectorEnv`.
        Ale = "ale",
        /// Stable-Baselines3's wrappers: a lost life ends the episode, and rewards are clipped.
        Train = "train",
        /// The same frames, with whole games and the games' own rewards.
        Eval = "eval",
    }
}

choices! {
    /// What `render` gives, for [`Config::render_mode`](crate::Config::render_mode). Any other mode of a Python env
    /// is given as text.
    RenderMode for "render_mode" {
        /// Nothing: a window shows every step.
        Human = "human",
        /// A frame of shape `[height, width, 3]`.
        RgbArray = "rgb_array",
        /// Text.
        Ansi = "ansi",
    }
}
