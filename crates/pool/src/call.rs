//! Everything but a step or a reset that can be asked of envs, in a form that can travel.

use std::ops::Range;

use envyard_core::attributes::RESEED;
use envyard_core::{Access, Dict, Value};
use serde::{Deserialize, Serialize};

use crate::states::States;

/// Setting this attribute of a Python env to a function calls that with the env, and gives the result.
pub const APPLY: &str = "envyard:apply";

/// What a [`Call`] asks of its envs.
#[derive(Clone, Serialize, Deserialize)]
pub enum Method {
    /// To be built, for the first time or after they were lost.
    Start,
    /// To refuse these reset options.
    CheckOptions(Dict),
    /// For their pictures or texts.
    Render,
    /// For an attribute.
    Get(String),
    /// To set an attribute: to one value for all of them, or to one for each.
    Set(String, Vec<Value>),
    /// To run a method with positional and named arguments.
    Invoke(String, Vec<Value>, Dict),
    /// To append to their states.
    Save,
    /// The same, for states that only undo a `Load` before the next `Commit`. They may stand for envs that are kept.
    Backup,
    /// To take the rest of their states.
    Load {
        /// Whether the states have observations, which envs lack before their first reset.
        is_reset: bool,
    },
    /// To drop what `Backup` has kept.
    Commit,
    /// To become usable after a failure, with the env that failed built anew.
    Repair(Option<usize>),
    /// To close.
    Close,
}

impl Method {
    /// The attribute and the use of it, if that is what is asked of the env at this place in the call.
    pub fn access(&self, at: usize) -> Option<(&str, Access<'_>)> {
        match self {
            Self::Get(name) => Some((name, Access::Get)),
            Self::Set(name, values) => Some((name, Access::Set(&values[at % values.len()]))),
            Self::Invoke(name, args, kwargs) => Some((name, Access::Call(args, kwargs))),
            _ => None,
        }
    }

    pub(crate) fn of_attribute(name: &str, access: Access) -> Self {
        match access {
            Access::Get => Self::Get(name.into()),
            Access::Set(value) => Self::Set(name.into(), vec![value.clone()]),
            Access::Call(args, kwargs) => Self::Invoke(name.into(), args.into(), kwargs.clone()),
        }
    }

    /// What is asked of the envs at these places in the call.
    pub(crate) fn part(&self, places: Range<usize>) -> Self {
        match self {
            Self::Set(name, values) if values.len() > 1 => Self::Set(name.clone(), values[places].to_vec()),
            _ => self.clone(),
        }
    }

    /// Whether no env may be asked after one has refused, so that the outcome does not depend on the chunks.
    pub(crate) fn stops_at_refusal(&self) -> bool {
        matches!(self, Self::Set(_, values) if values.len() > 1)
    }

    /// What errors call it.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Set(name, _) if name == APPLY => "apply",
            Self::Set(name, _) if name == RESEED => "reseed",
            Self::Get(name) | Self::Set(name, _) | Self::Invoke(name, ..) => {
                return format!("attribute `{name}`");
            }
            Self::Start | Self::Repair(_) => "its constructor",
            Self::CheckOptions(_) => "reset",
            Self::Render => "render",
            Self::Save => "snapshot",
            Self::Backup | Self::Load { .. } | Self::Commit => "restore",
            Self::Close => "close",
        }
        .into()
    }
}

/// A request to some consecutive envs, counted from the first of whoever gets it.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// The envs.
    pub envs: Range<usize>,
    /// What is asked.
    pub method: Method,
    /// For saving and loading, one for each of the envs.
    pub states: States,
}

impl Call {
    /// A call with no states.
    pub fn new(envs: Range<usize>, method: Method) -> Self {
        Self { envs, method, states: States::default() }
    }
}

/// The answer to a [`Call`].
#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    /// Each env's picture or attribute.
    pub values: Vec<Value>,
    /// Each env's state.
    pub states: States,
    /// The envs that have been built anew.
    pub rebuilt: Vec<usize>,
}
