//! The arguments of an env's constructor.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::{DType, Dict, FromValue, Result, Value, bail};

/// The constructor arguments of every env in a pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    /// What all envs get.
    pub shared: Dict,
    /// What each env gets on top of that: one dict per env, or none.
    pub each: Vec<Dict>,
    /// The index of the env that gets the first of `each`.
    pub first_env: usize,
}

impl Arguments {
    /// The arguments of one env.
    pub fn of(&self, env: usize) -> Cow<'_, Dict> {
        let Some(own) = self.each.get(env - self.first_env) else { return Cow::Borrowed(&self.shared) };
        let add = |all: Dict, (key, value): (&Value, &Value)| all.with(key.clone(), value.clone());
        Cow::Owned(own.iter().fold(self.shared.clone(), add))
    }

    /// Builds one env from its arguments. One that `construct` does not read is an error.
    pub fn construct<E>(&self, env: usize, construct: &impl Fn(&mut Args) -> Result<E>) -> Result<E> {
        let given = self.of(env);
        let mut args = Args::new(&given);
        let built = construct(&mut args)?;
        args.finish().map(|()| built)
    }
}

/// Reads arguments by name, and knows afterwards which ones nobody asked for.
pub struct Args<'a> {
    given: &'a Dict,
    known: SmallVec<[&'static str; 16]>,
}

impl<'a> Args<'a> {
    /// Starts reading.
    pub fn new(given: &'a Dict) -> Self {
        Self { given, known: SmallVec::new() }
    }

    /// The argument as it was given.
    pub fn value(&mut self, name: &'static str) -> Option<&'a Value> {
        self.known.push(name);
        self.given.get(name)
    }

    /// The argument through `read`, whose error gains the name. `None` counts as not given.
    pub fn read<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        let given = self.value(name).filter(|value| **value != Value::None);
        given.map(read).transpose().map_err(|error| error.context(format_args!("argument `{name}`")))
    }

    /// The same for an argument that has a default. To a Python reference `None` does not mean that default, so
    /// it is unsupported.
    pub fn read_not_none<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.is_none(name) {
            bail!(Unsupported, "argument `{name}` cannot be None; leave it out for its default");
        }
        self.read(name, read)
    }

    fn is_none(&self, name: &str) -> bool {
        self.given.get(name) == Some(&Value::None)
    }

    /// An argument of any type that a value can be [read as](FromValue), such as `usize` or `[f32; 2]`.
    pub fn get<T: FromValue>(&mut self, name: &'static str, default: T) -> Result<T> {
        let given = self.value(name).map_or(Ok(default), Value::read);
        given.map_err(|error| error.context(format_args!("argument `{name}`")))
    }

    /// A boolean argument. `None` is false, as in Python.
    pub fn bool(&mut self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.read(name, Value::as_bool)?.unwrap_or(default && !self.is_none(name)))
    }

    /// An integer argument.
    pub fn int(&mut self, name: &'static str, default: i64) -> Result<i64> {
        Ok(self.read_not_none(name, Value::as_int)?.unwrap_or(default))
    }

    /// A numeric argument.
    pub fn float(&mut self, name: &'static str, default: f64) -> Result<f64> {
        Ok(self.read_not_none(name, Value::as_float)?.unwrap_or(default))
    }

    /// A numeric argument of a reference that computes with it in float64. A narrower NumPy float would pull that
    /// arithmetic down to its own precision, and is unsupported.
    pub fn double(&mut self, name: &'static str, default: f64) -> Result<f64> {
        let read = |value: &Value| match value {
            Value::Scalar(it) | Value::Array(it) if matches!(it.dtype(), DType::Float16 | DType::Float32) => {
                bail!(Unsupported, "a {} is not native; give a Python float", it.dtype())
            }
            _ => value.as_float(),
        };
        Ok(self.read_not_none(name, read)?.unwrap_or(default))
    }

    /// A text argument.
    pub fn text(&mut self, name: &'static str, default: &'a str) -> Result<&'a str> {
        Ok(self.read_not_none(name, Value::as_str)?.unwrap_or(default))
    }

    /// The `render_mode` argument. One that is not among `modes` is unsupported.
    pub fn render_mode(&mut self, modes: &[&str]) -> Result<Option<&'a str>> {
        match self.read("render_mode", Value::as_str)? {
            Some(mode) if !modes.contains(&mode) => {
                bail!(Unsupported, "render_mode={mode:?} is not native; the native modes are {modes:?}")
            }
            mode => Ok(mode),
        }
    }

    /// Fails on the first argument that was given and never read.
    pub fn finish(self) -> Result<()> {
        for (key, _) in self.given.iter() {
            let name = key.as_str()?;
            if !self.known.contains(&name) {
                match nearest(name, self.known.iter().copied()).first() {
                    Some(meant) => {
                        bail!(UnknownArgument, "unknown argument `{name}`; did you mean `{meant}`?")
                    }
                    None => {
                        bail!(
                            UnknownArgument,
                            "unknown argument `{name}`; the known ones are {:?}",
                            self.known
                        )
                    }
                }
            }
        }
        Ok(())
    }
}

/// Up to three of the `known` names that look most like `name`, best first.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let mut ranked: Vec<_> = known.into_iter().map(|other| (likeness(other), other)).collect();
    ranked.retain(|(likeness, _)| *likeness >= 0.5);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    ranked.dedup();
    ranked.into_iter().take(3).map(|(_, name)| name).collect()
}
