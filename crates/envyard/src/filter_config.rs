//! A filter or a Python wrapper, as a configuration names it.

use envyard_core::{Dict, Result, Value, bail};
use serde::{Serialize, Serializer};

use crate::PlainValue;

const MAX_FILTERS: usize = 256;

/// A filter's name and arguments. It is written as the bare name, or as a table with `name` among the arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct FilterConfig {
    /// The name of a built-in filter, or of one in the [`Registry`](crate::Registry).
    pub name: String,
    /// Its arguments.
    pub arguments: Dict,
}

/// A Python wrapper's name, as `"module:Class"` or `"module:function"`, and the arguments that follow the env.
///
/// ```
/// use envyard::{Config, PythonWrapper};
///
/// let skip = PythonWrapper::new("gymnasium.wrappers:MaxAndSkipObservation").set("skip", 4);
/// let config = Config::new("CarRacing-v3").python_wrapper(skip);
/// ```
pub type PythonWrapper = FilterConfig;

impl FilterConfig {
    /// The filter with its default arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: Dict::new() }
    }

    /// Gives it an argument.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.arguments.insert(name, value);
        self
    }

    /// Reads a list of filters or of wrappers, a single one, or none. `what` is one's name in errors.
    pub(crate) fn list(written: &Value, what: &str) -> Result<Vec<Self>> {
        let read = |written: &Value| {
            let mut arguments = written.as_dict().cloned().unwrap_or_default();
            match arguments.remove("name").as_ref().unwrap_or(written) {
                Value::Text(name) => Ok(Self { name: name.clone(), arguments }),
                _ => bail!(
                    WrongType,
                    "a {what} is a name, or a table with its `name` and arguments, not {written}"
                ),
            }
        };
        match written {
            Value::None => Ok(Vec::new()),
            Value::List(all) | Value::Tuple(all) if all.len() > MAX_FILTERS => {
                bail!(InvalidArgument, "there may be at most {MAX_FILTERS} {what}s")
            }
            Value::List(all) | Value::Tuple(all) => all.iter().map(read).collect(),
            one => Ok(vec![read(one)?]),
        }
    }
}

impl From<&str> for FilterConfig {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl Serialize for FilterConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = [("name".into(), self.name.as_str().into())];
        PlainValue(Value::Dict(name.into_iter().chain(self.arguments.clone()).collect()))
            .serialize(serializer)
    }
}
