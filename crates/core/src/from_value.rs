//! Reads values, or parts of them, as Rust's own types.

use std::any::type_name;

use crate::into_value::for_each_tuple;
use crate::{Array, ArrayRef, Dict, Element, Number, Result, Value, bail, error};

/// A type that a [`Value`] can be read as: a number, a `String`, or an array, a `Vec` or a tuple of those.
///
/// A float takes the nearest value. Any other change of a number, and a float's overflow, is an error.
///
/// ```
/// # use envyard_core::{Dict, Value};
/// let seen = Value::from(Dict::new().with("hand", (14, 10, true)).with("goal", [0.5, 1.5]));
/// assert_eq!(seen.read_at::<(usize, u8, bool)>("hand")?, (14, 10, true));
/// assert_eq!(seen.read_at::<[f32; 2]>("goal")?, [0.5, 1.5]);
/// assert!(seen.read_at::<usize>("goal.0").is_err());
/// # Ok::<(), envyard_core::Error>(())
/// ```
pub trait FromValue: Sized {
    /// Reads the value.
    fn from_value(value: &Value) -> Result<Self>;

    /// Reads an array as many of these: by default, one for each index of its first axis.
    fn from_array(array: &Array) -> Result<Vec<Self>> {
        slices(array)?.iter().map(Self::from_value).collect()
    }
}

/// The parts of an array along its first axis.
fn slices(array: &Array) -> Result<Vec<Value>> {
    let Some((&count, shape)) = array.shape().split_first() else {
        bail!(WrongType, "expected several values, got {array:?}")
    };
    let size = array.bytes().len() / count.max(1);
    let part = |at: usize| ArrayRef { dtype: array.dtype(), bytes: &array.bytes()[at * size..][..size] };
    (0..count).map(|at| Array::from_ref(shape, part(at)).map(Value::from)).collect()
}

fn fit<T: Element>(number: Number) -> Result<T> {
    let is_finite = |number: Number| number.to_f64().is_finite();
    let fitted = T::from_number(number).filter(|it| is_finite(it.to_number()) == is_finite(number));
    fitted.ok_or_else(|| error!(FailedConversion, "{number} does not fit the type {}", type_name::<T>()))
}

/// An array of one element counts as that number, and many numbers are all elements of an array of any shape.
impl<T: Element> FromValue for T {
    fn from_value(value: &Value) -> Result<Self> {
        match (value.number(), value) {
            (Some(number), _) => fit(number),
            (_, Value::Array(array)) if array.len() == 1 => fit(array.view().number(0)),
            _ => bail!(WrongType, "expected one number, got {value}"),
        }
    }

    fn from_array(array: &Array) -> Result<Vec<Self>> {
        match array.dtype() == T::DTYPE {
            true => array.as_slice().map(<[T]>::to_vec),
            false => array.view().numbers().map(fit).collect(),
        }
    }
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl FromValue for String {
    fn from_value(value: &Value) -> Result<Self> {
        value.as_str().map(str::to_owned)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Self> {
        if *value == Value::None { Ok(None) } else { value.read().map(Some) }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Array(array) => T::from_array(array),
            Value::List(items) | Value::Tuple(items) => items.iter().map(T::from_value).collect(),
            _ => bail!(WrongType, "expected an array, a list or a tuple, got {value}"),
        }
    }
}

impl<T: FromValue, const N: usize> FromValue for [T; N] {
    fn from_value(value: &Value) -> Result<Self> {
        let miscounted = |all: Vec<T>| error!(WrongType, "expected {N} items, got {} in {value}", all.len());
        value.read::<Vec<T>>()?.try_into().map_err(miscounted)
    }
}

macro_rules! to_tuple {
    ($($Part:ident $at:tt),+) => {
        impl<$($Part: FromValue),+> FromValue for ($($Part,)+) {
            fn from_value(value: &Value) -> Result<Self> {
                let parts: [Value; [$($at),+].len()] = value.read()?;
                Ok(($(parts[$at].read::<$Part>()?,)+))
            }
        }
    };
}
for_each_tuple!(to_tuple);

/// The part at a path among named items. A name may itself hold dots.
fn find<'a>(mut items: impl Iterator<Item = (String, &'a Value)>, path: &str) -> Option<&'a Value> {
    items.find_map(|(name, item)| match path.strip_prefix(&name)? {
        "" => Some(item),
        rest => item.part(rest.strip_prefix('.')?),
    })
}

fn read_part<T: FromValue>(part: Option<&Value>, path: &str, whole: &dyn std::fmt::Display) -> Result<T> {
    let Some(part) = part else { bail!(WrongType, "there is no {path:?} in {whole}") };
    part.read().map_err(|error| error.context(format_args!("at `{path}`")))
}

impl Value {
    /// The value as a type of Rust's, such as `usize`, `[f32; 4]` or `(u8, u8, bool)`. See [`FromValue`].
    pub fn read<T: FromValue>(&self) -> Result<T> {
        T::from_value(self)
    }

    /// The same for the part of a dict, a tuple or a list at a path such as `"camera.left"` or `"0"`.
    pub fn read_at<T: FromValue>(&self, path: &str) -> Result<T> {
        read_part(self.part(path), path, self)
    }

    fn part(&self, path: &str) -> Option<&Self> {
        match self {
            Self::Dict(dict) => dict.part(path),
            _ => find((0usize..).map(|at| at.to_string()).zip(self.as_items().ok()?), path),
        }
    }
}

impl Dict {
    /// The value at a key, or at a path such as `"episode.r"`, as a type of Rust's. See [`FromValue`].
    pub fn read_at<T: FromValue>(&self, path: &str) -> Result<T> {
        read_part(self.part(path), path, self)
    }

    fn part(&self, path: &str) -> Option<&Value> {
        find(self.iter().map(|(key, item)| (key.as_name(), item)), path)
    }
}
