//! Arguments as people write them in JSON or TOML: `g = 9.8`, with no tags.

use std::fmt;

use envyard_core::{Dict, Number, Value};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

const MAX_KEYS: usize = 4096;

/// A value in its plain written form. Tuples and arrays are written as lists.
pub struct PlainValue(pub Value);

impl Serialize for PlainValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plain = |value: &Value| PlainValue(value.clone());
        match &self.0 {
            Value::None => serializer.serialize_none(),
            Value::Bool(value) => value.serialize(serializer),
            Value::Int(value) => value.serialize(serializer),
            Value::Float(value) if value.is_finite() => value.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::List(items) | Value::Tuple(items) => serializer.collect_seq(items.iter().map(plain)),
            Value::Scalar(array) | Value::Array(array) => {
                PlainValue(as_lists(array.shape(), &mut array.view().numbers())).serialize(serializer)
            }
            Value::Dict(dict) => {
                serializer.collect_map(dict.iter().map(|(key, value)| (plain(key), plain(value))))
            }
            other => Err(ser::Error::custom(format!("the argument {other} has no written form"))),
        }
    }
}

fn as_lists(shape: &[usize], numbers: &mut impl Iterator<Item = Number>) -> Value {
    match shape.split_first() {
        Some((&count, rest)) => Value::List((0..count).map(|_| as_lists(rest, numbers)).collect()),
        None => numbers.next().map_or(Value::None, |number| match number {
            Number::Int(whole) => whole.try_into().map_or(Value::Float(whole as f64), Value::Int),
            Number::Float(float) => Value::Float(float),
        }),
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, text, list or table")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        i64::try_from(value).map(Value::Int).map_err(E::custom)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<PlainValue>().transpose());
        items.map(|item| Ok(item?.0)).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut dict = Dict::new();
        while let Some((PlainValue(key), PlainValue(value))) = entries.next_entry()? {
            if dict.len() == MAX_KEYS {
                return Err(de::Error::custom(format!("a table may have at most {MAX_KEYS} keys")));
            }
            dict.insert(key, value);
        }
        Ok(dict.into())
    }
}

impl<'de> Deserialize<'de> for PlainValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Self)
    }
}

pub fn dict<S: Serializer>(dict: &Dict, serializer: S) -> Result<S::Ok, S::Error> {
    PlainValue(dict.clone().into()).serialize(serializer)
}

pub fn dicts<S: Serializer>(dicts: &[Dict], serializer: S) -> Result<S::Ok, S::Error> {
    PlainValue(dicts.to_vec().into()).serialize(serializer)
}
