//! Rust's own types as values. None of these conversions changes a number.

use crate::{Array, DType, Dict, Value, bf16, f16};

macro_rules! conversions {
    ($($($type:ty),+ => |$value:ident| $body:expr;)+) => {$($(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $body
            }
        }
    )+)+};
}

conversions! {
    bool => |value| Self::Bool(value);
    i8, i16, i32, u8, u16, u32 => |value| Self::Int(value.into());
    i64 => |value| Self::Int(value);
    isize => |value| Self::Int(value as i64);
    // One that is too large for an `i64` is kept whole, so that whatever needs an `i64` can refuse it.
    u64, usize => |value| {
        i64::try_from(value).map_or_else(|_| Self::Scalar(Box::new(Array::full(&[], value))), Self::Int)
    };
    f16, bf16, f32 => |value| Self::Float(value.into());
    f64 => |value| Self::Float(value);
    &str, &String => |value| Self::Text(value.to_owned());
    String => |value| Self::Text(value);
    DType => |value| Self::Text(value.to_string());
    Array => |value| Self::Array(Box::new(value));
    Dict => |value| Self::Dict(value);
    &Value => |value| value.clone();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T: Into<Value> + Clone> From<&Vec<T>> for Value {
    fn from(items: &Vec<T>) -> Self {
        items.as_slice().into()
    }
}

impl<T: Into<Value> + Clone, const N: usize> From<&[T; N]> for Value {
    fn from(items: &[T; N]) -> Self {
        items.as_slice().into()
    }
}

/// Calls a macro for tuples of one to eight parts, with the type and the index of each part.
macro_rules! for_each_tuple {
    ($each:ident) => {
        $each!(A 0);
        $each!(A 0, B 1);
        $each!(A 0, B 1, C 2);
        $each!(A 0, B 1, C 2, D 3);
        $each!(A 0, B 1, C 2, D 3, E 4);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}
pub(crate) use for_each_tuple;

macro_rules! from_tuple {
    ($($Part:ident $at:tt),+) => {
        impl<$($Part: Into<Value>),+> From<($($Part,)+)> for Value {
            fn from(parts: ($($Part,)+)) -> Self {
                Self::Tuple(vec![$(parts.$at.into()),+])
            }
        }
    };
}
for_each_tuple!(from_tuple);
