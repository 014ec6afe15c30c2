//! Element types, and conversions between them that never change a value silently.

use std::fmt;

use half::f16;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The type of an array's elements, under NumPy's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DType {
    /// `bool`.
    Bool,
    /// `i8`.
    Int8,
    /// `i16`.
    Int16,
    /// `i32`.
    Int32,
    /// `i64`.
    Int64,
    /// `u8`.
    UInt8,
    /// `u16`.
    UInt16,
    /// `u32`.
    UInt32,
    /// `u64`.
    UInt64,
    /// `f16`.
    Float16,
    /// `f32`.
    Float32,
    /// `f64`.
    Float64,
}

/// Evaluates `$body` with `$T` standing for the Rust type of a [`DType`].
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body, Bool bool, Int8 i8, Int16 i16, Int32 i32, Int64 i64,
            UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64, Float16 $crate::f16, Float32 f32, Float64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($name:ident $type:ty),+) => {
        match $dtype {
            $($crate::DType::$name => {
                type $T = $type;
                $body
            })+
        }
    };
}

impl DType {
    /// Every dtype. `dtype as usize` is its place here.
    pub const ALL: [Self; 12] = {
        use DType::*;
        [Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64]
    };

    /// Bytes in one element.
    #[inline]
    pub fn size(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// Whether elements are floating-point numbers.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    /// The least and the greatest value of a dtype that is no float.
    pub(crate) fn integer_range(self) -> (i128, i128) {
        let count = 1i128 << (8 * self.size());
        match self {
            Self::Bool => (0, 1),
            Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64 => (-count / 2, count / 2 - 1),
            _ => (0, count - 1),
        }
    }

    /// The narrowest dtype that holds all of these, as NumPy's `result_type` finds it.
    pub(crate) fn common(dtypes: impl Iterator<Item = Self> + Clone) -> Self {
        let holds = |wide: Self, narrow: Self| match (wide.is_float(), narrow.is_float()) {
            (true, true) => wide.size() >= narrow.size(),
            (true, false) => wide.size() > narrow.size(),
            (false, true) => false,
            (false, false) => {
                let (wide, narrow) = (wide.integer_range(), narrow.integer_range());
                wide.0 <= narrow.0 && narrow.1 <= wide.1
            }
        };
        let enough = Self::ALL.into_iter().filter(|&wide| dtypes.clone().all(|narrow| holds(wide, narrow)));
        enough.min_by_key(|wide| (wide.is_float(), wide.size())).unwrap_or(Self::Float64)
    }
}

impl std::str::FromStr for DType {
    type Err = crate::Error;

    fn from_str(name: &str) -> crate::Result<Self> {
        Self::ALL.into_iter().find(|dtype| crate::same_word(&dtype.to_string(), name)).ok_or_else(|| {
            let names = Self::ALL.map(|dtype| dtype.to_string()).join(", ");
            crate::error!(InvalidArgument, "there is no dtype {name:?}; there are {names}")
        })
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An element of any dtype, exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    /// An integer, or a boolean as 0 or 1.
    Int(i128),
    /// A floating-point number.
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The integer that this equals, if there is one.
    #[inline]
    pub fn to_int(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

// JSON has no infinities and no NaN, so they are written as text.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Int(value) => match i64::try_from(value) {
                Ok(value) => serializer.serialize_i64(value),
                Err(_) => serializer.serialize_u64(u64::try_from(value).map_err(serde::ser::Error::custom)?),
            },
            Self::Float(value) if value.is_finite() => serializer.serialize_f64(value),
            Self::Float(value) => serializer.collect_str(&value),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a number")]
        enum Written {
            Signed(i64),
            Unsigned(u64),
            Float(f64),
            Text(String),
        }
        Ok(match Written::deserialize(deserializer)? {
            Written::Signed(value) => Self::Int(value.into()),
            Written::Unsigned(value) => Self::Int(value.into()),
            Written::Float(value) => Self::Float(value),
            Written::Text(text) => Self::Float(text.parse().map_err(de::Error::custom)?),
        })
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that has a [`DType`]. `usize` and `isize` have that of the integers of their width.
pub trait Element:
    sealed::Sealed + bytemuck::CheckedBitPattern + bytemuck::NoUninit + Default + PartialOrd + Send + Sync
{
    /// The matching dtype.
    const DTYPE: DType;

    /// The same value, as a number of any type.
    fn to_number(self) -> Number;

    /// Floats take the nearest value. Other types take only a value that they hold exactly.
    fn from_number(number: Number) -> Option<Self>;
}

macro_rules! elements {
    ($($type:ty: $dtype:expr),+ => |$value:ident| $to:expr, |$number:ident| $from:expr) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: DType = {
                use DType::*;
                $dtype
            };

            #[inline]
            fn to_number(self) -> Number {
                let $value = self;
                $to
            }

            #[inline]
            fn from_number($number: Number) -> Option<Self> {
                $from
            }
        }
    )+};
}

elements!(i8: Int8, i16: Int16, i32: Int32, i64: Int64, u8: UInt8, u16: UInt16, u32: UInt32, u64: UInt64
    => |value| Number::Int(value.into()), |number| number.to_int()?.try_into().ok());
elements!(isize: if isize::BITS == 64 { Int64 } else { Int32 }, usize: if usize::BITS == 64 { UInt64 } else { UInt32 }
    => |value| Number::Int(value as i128), |number| number.to_int()?.try_into().ok());
elements!(bool: Bool
    => |value| Number::Int(value.into()), |number| number.to_int().filter(|bit| matches!(bit, 0 | 1)).map(|bit| bit == 1));
elements!(f16: Float16 => |value| Number::Float(value.into()), |number| Some(f16::from_f64(number.to_f64())));
elements!(f32: Float32 => |value| Number::Float(value.into()), |number| Some(number.to_f64() as f32));
elements!(f64: Float64 => |value| Number::Float(value), |number| Some(number.to_f64()));

/// Converts elements one by one. A value that does not fit becomes zero, and its place goes to `misfit`.
pub(crate) fn convert(
    from: DType,
    source: &[u8],
    to: DType,
    target: &mut [u8],
    misfit: &mut dyn FnMut(usize),
) {
    fn each<S: Element, T: Element>(source: &[u8], target: &mut [u8], misfit: &mut dyn FnMut(usize)) {
        let pairs = source.chunks_exact(size_of::<S>()).zip(target.chunks_exact_mut(size_of::<T>()));
        for (index, (source, target)) in pairs.enumerate() {
            let value = T::from_number(read::<S>(source)).unwrap_or_else(|| {
                misfit(index);
                T::default()
            });
            target.copy_from_slice(bytemuck::bytes_of(&value));
        }
    }
    if from == to && to != DType::Bool {
        return target.copy_from_slice(source);
    }
    with_element!(from, S => with_element!(to, T => each::<S, T>(source, target, misfit)));
}

/// Reads one element at any alignment. As in NumPy, a boolean byte other than zero is true.
#[inline]
pub(crate) fn read<T: Element>(bytes: &[u8]) -> Number {
    bytemuck::checked::try_pod_read_unaligned::<T>(bytes).map_or(Number::Int(1), T::to_number)
}
