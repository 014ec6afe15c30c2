//! Values as bytes, in the machine's byte order. `codec.py` is the other end.
//!
//! A value is a tag and what follows it; counts and integers take eight bytes.
//!
//! | Tag | Value |
//! |---|---|
//! | `n`, `t`, `f` | none, true, false |
//! | `i`, `d` | an integer, a float |
//! | `s`, `b`, `p` | text, bytes or a pickle: a count and the bytes |
//! | `S`, `a` | a NumPy scalar or array: the dtype, for an array the count of axes and each extent, the elements |
//! | `l`, `u`, `g`, `m` | a list, tuple, graph or dict: a count and the items, or keys and values in turn |
//! | `N` | an info of numbers alone: the size of its keys, each key with a form and a dtype, the numbers |

use envyard_core::limits::MAX_DEPTH;
use envyard_core::{Array, ArrayRef, DType, Error, Form, Infos, Result, Value, bail, error};

/// Appends a value.
pub fn encode(value: &Value, out: &mut Vec<u8>) {
    fn counted(tag: u8, count: usize, out: &mut Vec<u8>) {
        out.push(tag);
        out.extend((count as u64).to_ne_bytes());
    }
    let raw = |tag, bytes: &[u8], out: &mut Vec<u8>| {
        counted(tag, bytes.len(), out);
        out.extend(bytes);
    };
    let items = |tag, items: &[Value], out: &mut Vec<u8>| {
        counted(tag, items.len(), out);
        items.iter().for_each(|item| encode(item, out));
    };
    match value {
        Value::None => out.push(b'n'),
        Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
        Value::Int(value) => out.extend([b'i'].into_iter().chain(value.to_ne_bytes())),
        Value::Float(value) => out.extend([b'd'].into_iter().chain(value.to_ne_bytes())),
        Value::Text(text) => raw(b's', text.as_bytes(), out),
        Value::Bytes(bytes) => raw(b'b', bytes, out),
        Value::Pickled(bytes) => raw(b'p', bytes, out),
        Value::Scalar(array) => out.extend([b'S', array.dtype() as u8].iter().chain(array.bytes())),
        Value::Array(array) => {
            out.push(b'a');
            counted(array.dtype() as u8, array.shape().len(), out);
            out.extend(array.shape().iter().flat_map(|&extent| (extent as u64).to_ne_bytes()));
            out.extend(array.bytes());
        }
        Value::List(list) => items(b'l', list, out),
        Value::Tuple(tuple) => items(b'u', tuple, out),
        Value::Graph(parts) => items(b'g', &**parts, out),
        Value::Dict(dict) => {
            counted(b'm', dict.len(), out);
            dict.iter().flat_map(|(key, value)| [key, value]).for_each(|part| encode(part, out));
        }
    }
}

/// The unread part of a worker's reply.
pub struct Decoder<'a>(pub &'a [u8]);

/// The error for bytes that no worker of ours writes, as when an env has written to our socket.
#[cold]
pub fn garbled() -> Error {
    error!(EnvFailure, "the worker's reply is garbled")
}

impl<'a> Decoder<'a> {
    /// The next `count` bytes.
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(garbled)
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| garbled())
    }

    /// The next byte.
    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    fn count(&mut self) -> Result<usize> {
        self.array().map(|bytes| u64::from_ne_bytes(bytes) as usize)
    }

    /// The bytes that follow their count.
    pub fn counted_bytes(&mut self) -> Result<&'a [u8]> {
        self.count().and_then(|count| self.bytes(count))
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.counted_bytes()?).map_err(|_| garbled())
    }

    fn dtype(&mut self) -> Result<DType> {
        DType::ALL.get(usize::from(self.byte()?)).copied().ok_or_else(garbled)
    }

    fn elements(&mut self, dtype: DType, shape: &[usize]) -> Result<Box<Array>> {
        let size = shape.iter().fold(dtype.size(), |size, &extent| size.saturating_mul(extent));
        Array::from_ref(shape, ArrayRef { dtype, bytes: self.bytes(size)? }).map(Box::new)
    }

    /// The next value.
    pub fn value(&mut self) -> Result<Value> {
        self.value_at(0)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Value>> {
        (0..self.count()?).map(|_| self.value_at(depth + 1)).collect()
    }

    fn value_at(&mut self, depth: usize) -> Result<Value> {
        Ok(match self.byte()? {
            _ if depth > MAX_DEPTH => return Err(garbled()),
            b'n' => Value::None,
            b't' => Value::Bool(true),
            b'f' => Value::Bool(false),
            b'i' => Value::Int(i64::from_ne_bytes(self.array()?)),
            b'd' => Value::Float(f64::from_ne_bytes(self.array()?)),
            b's' => self.text()?.into(),
            b'b' => Value::Bytes(self.counted_bytes()?.to_vec()),
            b'p' => Value::Pickled(self.counted_bytes()?.to_vec()),
            b'S' => Value::Scalar(self.dtype().and_then(|dtype| self.elements(dtype, &[]))?),
            b'a' => {
                let dtype = self.dtype()?;
                let shape = (0..self.count()?).map(|_| self.count()).collect::<Result<Vec<_>>>()?;
                Value::Array(self.elements(dtype, &shape)?)
            }
            b'l' => Value::List(self.items(depth)?),
            b'u' => Value::Tuple(self.items(depth)?),
            b'g' => Value::Graph(self.items(depth)?.try_into().map_err(|_| garbled())?),
            b'm' => {
                let entries =
                    (0..self.count()?).map(|_| Ok((self.value_at(depth + 1)?, self.value_at(depth + 1)?)));
                Value::Dict(entries.collect::<Result<_>>()?)
            }
            _ => return Err(garbled()),
        })
    }

    /// What a call has returned, or its error.
    pub fn returned(mut self) -> Result<Value> {
        match self.byte()? {
            b'V' => self.value(),
            b'E' => Err(self.error()?),
            b'X' => bail!(
                UnknownEnv,
                "the worker needs NumPy and the env's library: {}",
                String::from_utf8_lossy(self.0)
            ),
            _ => Err(garbled()),
        }
    }

    /// Reads what follows the tag `E`: the env, the kind, the message and the traceback.
    pub fn error(&mut self) -> Result<Error> {
        use envyard_core::ErrorKind::*;
        let described = self.value()?;
        let [env, kind, message, traceback] = described.as_items()? else { return Err(garbled()) };
        let kinds = [
            InvalidArgument,
            UnknownArgument,
            MalformedResult,
            UnknownEnv,
            MissingAttribute,
            Snapshot,
            WrongType,
        ];
        let kind = kinds.into_iter().find(|known| *kind == *format!("{known:?}")).unwrap_or(EnvFailure);
        let error = Error::new(kind, message.as_str()?).at_env(env.as_int()?.max(0) as usize);
        Ok(match traceback.as_str()? {
            "" => error,
            traceback => error.with_traceback(traceback),
        })
    }

    /// Reads the next value into one env's info.
    #[inline]
    pub fn info(&mut self, infos: &mut Infos, env: usize) -> Result<()> {
        if self.0.first() != Some(&b'N') {
            if let Value::Dict(info) = self.value()? {
                infos.extend(env, info);
            }
            return Ok(());
        }
        self.byte()?;
        let mut keys = Decoder(self.counted_bytes()?);
        while !keys.0.is_empty() {
            let (_, key, form, dtype) = (keys.byte()?, keys.text()?, keys.byte()?, keys.dtype()?);
            let form = if form == 0 { Form::Plain } else { Form::Scalar };
            infos.set_numbers(env, key, form, &[], ArrayRef { dtype, bytes: self.bytes(dtype.size())? });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use envyard_core::Dict;

    use super::*;

    #[test]
    fn a_value_comes_back_and_any_cut_of_it_is_an_error() {
        let array = Array::from_ref(&[2, 1], ArrayRef::new(&[1.5f32, -2.0])).unwrap();
        let items = vec![
            Value::None,
            true.into(),
            i64::MIN.into(),
            0.1.into(),
            "é".into(),
            Value::Array(array.into()),
        ];
        let value =
            Value::Dict(Dict::new().with("list", Value::List(items.clone())).with(3, Value::Tuple(items)));
        let mut bytes = Vec::new();
        encode(&value, &mut bytes);
        assert_eq!(Decoder(&bytes).value().unwrap(), value);
        assert!((0..bytes.len()).all(|len| Decoder(&bytes[..len]).value().is_err()));
    }

    #[test]
    fn huge_counts_and_deep_nesting_are_errors() {
        let list_of = |count: u64| [&b"l"[..], &count.to_ne_bytes()].concat();
        assert!(Decoder(&list_of(u64::MAX)).value().is_err());
        assert!(Decoder(&[list_of(1).repeat(100_000), b"n".into()].concat()).value().is_err());
    }
}
