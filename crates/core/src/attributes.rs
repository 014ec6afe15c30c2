//! Helpers for [`Env::attribute`](crate::Env::attribute).
//!
//! A name may be a dotted path, such as `data.qpos` or `grid.encode`, whose earlier parts answer as a [`namespace`].
//! An edit of an array or a list in Python arrives as a write of the whole value.

use serde_bytes::{ByteBuf, Bytes};

use crate::snapshot::{Reader, Writer};
use crate::{Access, Dict, Error, ErrorKind, Generator, Result, Value, bail, error};

/// `reseed` sets this to a seed's bytes, the least significant first. An env that lacks it gets a new `np_random`.
pub const RESEED: &str = "envyard:reseed";

const NAMESPACE: &str = "envyard:namespace";

/// The error for a name that the env does not have.
pub fn missing(name: &str) -> Error {
    error!(
        MissingAttribute,
        "the native env has no `{name}`; backend=\"python\" has all of the reference's attributes"
    )
}

/// Answers for a value that can be read and not set.
pub fn read_only(name: &str, access: Access, value: impl Into<Value>) -> Result<Value> {
    match access {
        Access::Set(_) => {
            bail!(Unsupported, "`{name}` of a native env cannot be set; use backend=\"python\"")
        }
        _ => Ok(value.into()),
    }
}

/// Answers for an object whose own attributes have the names `NAME.x`.
pub fn namespace(name: &str, access: Access) -> Result<Value> {
    read_only(name, access, Dict::new().with(NAMESPACE, true))
}

/// Answers for a [`namespace`] that also has the items `NAME.0` to `NAME.{len - 1}`.
pub fn sequence(name: &str, access: Access, len: usize) -> Result<Value> {
    read_only(name, access, Dict::new().with(NAMESPACE, len as i64))
}

/// The positional and named arguments of a call. Reading or setting a method is an error.
pub fn method<'a>(name: &str, access: Access<'a>) -> Result<(&'a [Value], &'a Dict)> {
    match access {
        Access::Call(positional, named) => Ok((positional, named)),
        Access::Get => bail!(WrongType, "`{name}` is a method; call it"),
        Access::Set(_) => {
            bail!(Unsupported, "a native env's `{name}` cannot be replaced; use backend=\"python\"")
        }
    }
}

/// Answers for `np_random`: PCG64's state and increment as big-endian bytes, and the spare 32 bits or `None`.
pub fn generator(rng: &mut Generator, access: Access) -> Result<Value> {
    let mut state = Writer::default();
    let Access::Set(given) = access else {
        state.put(rng)?;
        let (words, spare): ([ByteBuf; 2], Option<u32>) = Reader::new(state.bytes()).take()?;
        let [state, increment] = words.map(|word| Value::Bytes(word.into_vec()));
        return Ok(Value::Tuple(vec![state, increment, spare.into()]));
    };
    let [Value::Bytes(word), Value::Bytes(increment), spare] = given.as_items()? else {
        bail!(InvalidArgument, "expected the state of a PCG64 generator, got {given}")
    };
    state.put(&([Bytes::new(word), Bytes::new(increment)], spare.as_int().ok()))?;
    *rng = Reader::new(state.bytes()).take().map_err(|error| error.with_kind(ErrorKind::InvalidArgument))?;
    Ok(Value::None)
}
