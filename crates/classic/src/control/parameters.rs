//! The physical parameters of a control env, which scripts read and set under the reference's names.

use std::sync::atomic::{AtomicBool, Ordering};

use envyard_core::{Access, Array, DType, Result, Value, bail};
use serde::{Deserialize, Serialize};

/// Some numbers by name. [`parameters!`] implements it.
pub trait Named: Copy {
    const DEFAULT: Self;
    const NAMES: &[&str];

    fn numbers(&mut self) -> impl Iterator<Item = &mut f64>;
}

/// A set of parameters.
pub trait Parameters: Named {
    /// Those that would change the precision of the reference's arithmetic if they were NumPy's float64.
    const PYTHON_ONLY: &[&str] = &[];

    /// Whether an env can step with them.
    fn are_possible(&self) -> bool {
        true
    }
}

/// Declares a struct of numbers, each with the reference's name and its default.
macro_rules! parameters {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $theirs:literal = $default:expr,)+ }) => {
        #[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$doc])* $field: f64,)+
        }

        impl super::parameters::Named for $name {
            const DEFAULT: Self = Self { $($field: $default,)+ };
            const NAMES: &[&str] = &[$($theirs,)+];

            fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
                [$(&mut self.$field,)+].into_iter()
            }
        }
    };
}
pub(super) use parameters;

/// One env's parameters once any has been set, and a bit for each that is NumPy's. Until then the compiler knows them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Option<Box<(P, u32)>>")]
pub struct Changed<P>(Option<Box<(P, u32)>>);

static ANY_ENV_IS_CHANGED: AtomicBool = AtomicBool::new(false);

/// Whether any env of this process has ever had a parameter set. Until then, a batch need not look at each of its own.
#[inline]
pub fn any_env_is_changed() -> bool {
    ANY_ENV_IS_CHANGED.load(Ordering::Relaxed)
}

impl<P> From<Option<Box<(P, u32)>>> for Changed<P> {
    fn from(changed: Option<Box<(P, u32)>>) -> Self {
        if changed.is_some() {
            ANY_ENV_IS_CHANGED.store(true, Ordering::Relaxed);
        }
        Self(changed)
    }
}

impl<P> Default for Changed<P> {
    fn default() -> Self {
        Self(None)
    }
}

impl<P: Parameters> Changed<P> {
    /// The parameters, unless they are the defaults.
    #[inline(always)]
    pub fn get(&self) -> Option<P> {
        self.0.as_ref().map(|changed| changed.0)
    }

    /// Whether any has been set.
    #[inline(always)]
    pub fn is_any(&self) -> bool {
        self.0.is_some()
    }

    /// Whether this one was set to NumPy's float64, which widens a float32 that it meets.
    pub fn is_numpys(&self, name: &str) -> bool {
        let place = P::NAMES.iter().position(|known| *known == name);
        self.0.as_ref().zip(place).is_some_and(|(changed, place)| changed.1 >> place & 1 == 1)
    }

    /// Whether an env can step with them.
    pub fn are_possible(&self) -> bool {
        self.get().is_none_or(|mut all| all.are_possible() && all.numbers().all(|x| x.is_finite()))
    }

    /// Answers for a parameter, if `name` is one.
    pub fn attribute(&mut self, name: &str, access: Access) -> Option<Result<Value>> {
        let place = P::NAMES.iter().position(|known| *known == name)?;
        let (mut all, numpys) = self.0.as_deref().copied().unwrap_or((P::DEFAULT, 0));
        let number = all.numbers().nth(place)?;
        let answer =
            access_number(name, access, number, self.is_numpys(name), !P::PYTHON_ONLY.contains(&name));
        Some(answer.and_then(|answer| {
            let Access::Set(given) = access else { return Ok(answer) };
            let bit = u32::from(is_numpys(given)) << place;
            let changed = Self::from(Some(Box::new((all, numpys & !(1 << place) | bit))));
            if !changed.are_possible() {
                bail!(InvalidArgument, "the env cannot step with `{name}` = {given}");
            }
            *self = changed;
            Ok(answer)
        }))
    }
}

fn is_numpys(value: &Value) -> bool {
    matches!(value, Value::Scalar(_) | Value::Array(_))
}

/// Reads or sets one number.
pub fn access_number(
    name: &str,
    access: Access,
    number: &mut f64,
    is_numpys: bool,
    takes_numpys: bool,
) -> Result<Value> {
    let Access::Set(given) = access else {
        return Ok(if is_numpys {
            Value::Scalar(Array::new(&[], &[*number])?.into())
        } else {
            (*number).into()
        });
    };
    if let Value::Scalar(array) | Value::Array(array) = given
        && !(takes_numpys && matches!(array.dtype(), DType::Float64 | DType::Int64))
    {
        bail!(
            Unsupported,
            "`{name}` as NumPy's {} changes the reference's precision: give `float(x)`, or use backend=\"python\"",
            array.dtype()
        );
    }
    match given.as_float()? {
        given if given.is_finite() => *number = given,
        _ => bail!(InvalidArgument, "`{name}` must be finite, not {given}"),
    }
    Ok(Value::None)
}
