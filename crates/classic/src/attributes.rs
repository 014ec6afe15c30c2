//! The attributes of the references that scripts read and write: `state` and `s`.

use envyard_core::attributes::missing;
use envyard_core::{Access, Array, DType, Result, Value, bail, error};

/// The state of a control env, and whether the reference holds it in float32.
pub struct State<const N: usize> {
    pub numbers: [f64; N],
    pub is_single: bool,
    /// Which of them are Python's own numbers, which NumPy rounds to float32 when they meet an action.
    pub is_python: [bool; N],
}

impl<const N: usize> State<N> {
    /// The state as an array of float32 or of float64.
    pub fn array(numbers: [f64; N], is_single: bool) -> Self {
        Self { numbers, is_single, is_python: [false; N] }
    }

    /// Answers for `state`, which is `self` now. `set` takes a new one.
    pub fn attribute(
        self,
        name: &str,
        access: Access,
        set: impl FnOnce(Self) -> Result<()>,
    ) -> Result<Value> {
        match access {
            _ if name != "state" => Err(missing(name)),
            Access::Set(given) => set(Self::read(given)?).map(|()| Value::None),
            _ if self.is_single => Ok(Array::from(self.numbers.map(|x| x as f32)).into()),
            _ => Ok(Array::from(self.numbers).into()),
        }
    }

    /// The numbers, for an env whose reference would go on in float32 from a float32 state.
    pub fn doubles(self) -> Result<[f64; N]> {
        if self.is_single {
            bail!(
                Unsupported,
                "a float32 `state` changes the reference's precision: give `state.astype(float)`, or use backend=\"python\""
            );
        }
        Ok(self.numbers)
    }

    fn read(given: &Value) -> Result<Self> {
        let is_single = |value: &Value| matches!(value, Value::Array(it) | Value::Scalar(it) if it.dtype() == DType::Float32);
        let array = given.to_array(DType::Float64)?;
        let numbers = <[f64; N]>::try_from(array.as_slice::<f64>()?).ok();
        let numbers = numbers.filter(|numbers| array.shape() == [N] && numbers.iter().all(|x| x.is_finite()));
        let item = |index: usize| given.as_items().ok()?.get(index);
        Ok(Self {
            is_python: std::array::from_fn(|index| {
                matches!(item(index), Some(Value::Float(_) | Value::Int(_)))
            }),
            numbers: numbers
                .ok_or_else(|| error!(InvalidArgument, "`state` must be {N} finite numbers, not {given}"))?,
            is_single: is_single(given) || given.as_items().is_ok_and(|items| items.iter().any(is_single)),
        })
    }
}

/// Answers for `s`, the index of a toy env's state among `count`. `set` takes a new one.
pub fn state_index(
    name: &str,
    access: Access,
    index: u32,
    count: u32,
    set: impl FnOnce(u32),
) -> Result<Value> {
    match access {
        _ if name != "s" => Err(missing(name)),
        Access::Set(given) => match u32::try_from(given.as_int()?) {
            Ok(index) if index < count => {
                set(index);
                Ok(Value::None)
            }
            _ => bail!(InvalidArgument, "`s` must be from 0 to {}, not {given}", count - 1),
        },
        _ => Ok(index.into()),
    }
}
