//! A user's own observation and action types, through `From` and `TryFrom` with [`Value`].

use std::fmt::Display;

use envyard_core::{ActionSink, Actions, Columns, Result, Value, error};

/// Reads a batch as values of one's own type.
pub trait ToOwn {
    /// One `T` for each env. An error names the env whose value `T` refused.
    fn to_own<T: TryFrom<Value, Error: Display>>(&self) -> Result<Vec<T>>;
}

impl ToOwn for Columns {
    fn to_own<T: TryFrom<Value, Error: Display>>(&self) -> Result<Vec<T>> {
        (0..self.len()).map(|env| convert(env, self.value(env))).collect()
    }
}

/// Actions of one's own type, one for each env, for `step`.
#[derive(Clone, Copy, Debug)]
pub struct Converted<'a, T>(pub &'a [T]);

impl<T: Clone + TryInto<Value, Error: Display>> Actions for Converted<'_, T> {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.expect_count(self.0.len())?;
        let value = |(env, action): (usize, &T)| {
            if sink.is_ignored(env) { Ok(Value::None) } else { convert(env, action.clone()) }
        };
        self.0.iter().enumerate().map(value).collect::<Result<Vec<Value>>>()?.write(sink)
    }
}

fn convert<S: TryInto<T, Error: Display>, T>(env: usize, source: S) -> Result<T> {
    source.try_into().map_err(|cause| error!(FailedConversion, "{cause}").at_env(env))
}
