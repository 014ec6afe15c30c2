//! Values of any shape: one env's observation, an argument, an info, an attribute.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Array, DType, Element, Error, Number, Result, bail, error};

/// A value as Python would hold it.
///
/// Numbers, texts, arrays, slices, `Vec`s and tuples become one with `into`, and [`Value::read`] leads back.
///
/// ```
/// # use envyard_core::Value;
/// let action = Value::from((2usize, [0.5f32, -1.0]));
/// assert_eq!(action.to_string(), "(2, [0.5, -1.0])");
/// assert_eq!(action.read_at::<Vec<f64>>("1")?, [0.5, -1.0]);
/// # Ok::<(), envyard_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    /// Python's `None`.
    #[default]
    None,
    /// A boolean.
    Bool(bool),
    /// An integer. A value of a Discrete space is one.
    Int(i64),
    /// A floating-point number.
    Float(#[serde(with = "any_float")] f64),
    /// A string.
    Text(String),
    /// A byte string.
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A NumPy scalar, held as an array with no axes.
    Scalar(Box<Array>),
    /// An array. A value of a Box, MultiDiscrete or MultiBinary space is one.
    Array(Box<Array>),
    /// A list.
    List(Vec<Value>),
    /// A tuple. A value of a Tuple, Sequence or OneOf space is one.
    Tuple(Vec<Value>),
    /// A dict.
    Dict(Dict),
    /// A value of a Graph space: nodes, edges and edge links.
    Graph(Box<[Value; 3]>),
    /// Any other Python object, as a pickle.
    Pickled(#[serde(with = "serde_bytes")] Vec<u8>),
}

mod any_float {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Number;

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        Number::Float(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Number::deserialize(deserializer).map(Number::to_f64)
    }
}

impl Value {
    fn wrong_type(&self, wanted: &str) -> Error {
        error!(WrongType, "expected {wanted}, got {self}")
    }

    /// The number that this is, if it is a boolean, an integer, a float or a NumPy scalar.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Bool(value) => Some(value.to_number()),
            Self::Int(value) => Some(value.to_number()),
            Self::Float(value) => Some(value.to_number()),
            Self::Scalar(array) | Self::Array(array) if array.shape().is_empty() => {
                Some(array.view().number(0))
            }
            _ => None,
        }
    }

    /// A boolean, or the integer 0 or 1.
    pub fn as_bool(&self) -> Result<bool> {
        self.number().and_then(bool::from_number).ok_or_else(|| self.wrong_type("a boolean"))
    }

    /// An integer, such as the value of a Discrete space.
    pub fn as_int(&self) -> Result<i64> {
        match self.number() {
            Some(Number::Int(value)) => {
                value.try_into().map_err(|_| error!(FailedConversion, "{value} is not an int64"))
            }
            _ => Err(self.wrong_type("an integer")),
        }
    }

    /// Any number, as a float.
    pub fn as_float(&self) -> Result<f64> {
        self.number().map(Number::to_f64).ok_or_else(|| self.wrong_type("a number"))
    }

    /// A string.
    pub fn as_str(&self) -> Result<&str> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(self.wrong_type("text")),
        }
    }

    /// Becomes this text, in the memory of the text that it was.
    #[inline]
    pub fn set_text(&mut self, text: &str) {
        match self {
            _ if *self == *text => {}
            Self::Text(held) => text.clone_into(held),
            _ => *self = text.into(),
        }
    }

    /// A key or an id as it stands in a path or a name: text without quotes.
    pub fn as_name(&self) -> String {
        self.as_str().map_or_else(|_| self.to_string(), str::to_owned)
    }

    /// An array, such as the value of a Box space.
    pub fn as_array(&self) -> Result<&Array> {
        match self {
            Self::Array(array) => Ok(array),
            _ => Err(self.wrong_type("an array")),
        }
    }

    /// The elements of an array of `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.as_array()?.as_slice()
    }

    /// The items of a list or a tuple.
    pub fn as_items(&self) -> Result<&[Value]> {
        match self {
            Self::List(items) | Self::Tuple(items) => Ok(items),
            _ => Err(self.wrong_type("a list or a tuple")),
        }
    }

    /// A dict.
    pub fn as_dict(&self) -> Result<&Dict> {
        match self {
            Self::Dict(dict) => Ok(dict),
            _ => Err(self.wrong_type("a dict")),
        }
    }

    /// Converts a number, an array or nested lists of numbers to an array of `dtype`.
    pub fn to_array(&self, dtype: DType) -> Result<Array> {
        fn collect(value: &Value, numbers: &mut Vec<Number>) -> Result<Vec<usize>> {
            if let Value::Array(array) = value {
                numbers.extend(array.view().numbers());
                return Ok(array.shape().to_vec());
            }
            if let Some(number) = value.number() {
                numbers.push(number);
                return Ok(Vec::new());
            }
            let items = value.as_items().map_err(|_| value.wrong_type("numbers"))?;
            let shapes = items.iter().map(|item| collect(item, numbers)).collect::<Result<Vec<_>>>()?;
            if shapes.iter().any(|shape| *shape != shapes[0]) {
                bail!(FailedConversion, "the rows of {value} differ in shape");
            }
            Ok([vec![items.len()], shapes.into_iter().next().unwrap_or_default()].concat())
        }
        if let Self::Array(array) = self {
            return array.cast(dtype);
        }
        let mut numbers = Vec::new();
        let shape = collect(self, &mut numbers)?;
        Array::from_numbers(dtype, &shape, &numbers)
    }

    /// Whether a pickle lies anywhere inside.
    pub fn holds_pickle(&self) -> bool {
        match self {
            Self::Pickled(_) => true,
            Self::List(items) | Self::Tuple(items) => items.iter().any(Self::holds_pickle),
            Self::Graph(parts) => parts.iter().any(Self::holds_pickle),
            Self::Dict(dict) => dict.iter().any(|(key, value)| key.holds_pickle() || value.holds_pickle()),
            _ => false,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: &[Value]| items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
            Self::Scalar(array) | Self::Array(array) => write!(f, "{array:?}"),
            Self::List(items) => write!(f, "[{}]", joined(items)),
            Self::Tuple(items) => write!(f, "({})", joined(items)),
            Self::Dict(dict) => write!(f, "{dict}"),
            Self::Graph(parts) => write!(f, "Graph({})", joined(&**parts)),
            Self::Pickled(_) => f.write_str("a Python object"),
        }
    }
}

impl PartialEq<str> for Value {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        // An empty string points at no memory, on which glibc's `memcmp` takes over 100 ns with AVX-512.
        matches!(self, Self::Text(text) if text.len() == other.len() && (other.is_empty() || text == other))
    }
}

/// A dict that keeps its order. Keys are usually text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dict(Vec<(Value, Value)>);

impl Dict {
    /// An empty dict.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// The value under a text key or any other [`Value`].
    pub fn get<K: ?Sized>(&self, key: &K) -> Option<&Value>
    where
        Value: PartialEq<K>,
    {
        self.0.iter().find(|(held, _)| held == key).map(|(_, value)| value)
    }

    /// The value under a key that must be there.
    pub fn require(&self, key: &str) -> Result<&Value> {
        self.get(key).ok_or_else(|| error!(WrongType, "expected the key {key:?} in {self}"))
    }

    /// Sets a key, in its old place if it has one.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        let (key, value) = (key.into(), value.into());
        match self.0.iter_mut().find(|(held, _)| *held == key) {
            Some(entry) => entry.1 = value,
            None => self.0.push((key, value)),
        }
    }

    /// The dict with one more key set.
    pub fn with(mut self, key: impl Into<Value>, value: impl Into<Value>) -> Self {
        self.insert(key, value);
        self
    }

    /// Takes a key out.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.0.iter().position(|(held, _)| held == key).map(|index| self.0.remove(index).1)
    }

    /// The keys and values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Value, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Dict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<_> = self.iter().map(|(key, value)| format!("{key}: {value}")).collect();
        write!(f, "{{{}}}", entries.join(", "))
    }
}

/// The keys must differ from one another.
impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl IntoIterator for Dict {
    type Item = (Value, Value);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
