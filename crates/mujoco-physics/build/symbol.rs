//! Numbers that record what is done to them.
//!
//! Running the dynamics on symbols unrolls every loop over the model and leaves a list of operations. Constants are
//! folded on the way, and so are `x * 0`, `x * 1` and `x + 0`, which can change nothing but the sign of a zero. Nothing
//! is ever regrouped.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::algebra::{Real, TINY};

/// An element of one of a kernel's arrays.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub array: &'static str,
    pub index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    /// The bits of a double.
    Constant(u64),
    /// What a place holds that this kernel does not write.
    Input(Place),
    /// The result of the operation with this index.
    Result(usize),
}

pub const ZERO: Symbol = Symbol::of(0.0);
pub const ONE: Symbol = Symbol::of(1.0);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Operation {
    /// Reads a place that the kernel may write later.
    Load(Place),
    Store(Place, Symbol),
    /// Calls a method of the lane type.
    Call(&'static str, Vec<Symbol>),
}

#[derive(Default)]
struct Recording {
    operations: Vec<Operation>,
    known: HashMap<Operation, usize>,
}

thread_local! {
    static RECORDING: RefCell<Recording> = RefCell::default();
}

/// The operations that `body` makes.
pub fn record<T>(body: impl FnOnce() -> T) -> (Vec<Operation>, T) {
    let returned = body();
    (RECORDING.take().operations, returned)
}

fn push(operation: Operation) -> usize {
    RECORDING.with_borrow_mut(|recording| {
        recording.operations.push(operation);
        recording.operations.len() - 1
    })
}

/// A call that was made before is not made again.
fn call(method: &'static str, arguments: &[Symbol]) -> Symbol {
    let operation = Operation::Call(method, arguments.to_vec());
    let known = RECORDING.with_borrow(|recording| recording.known.get(&operation).copied());
    let index = known.unwrap_or_else(|| push(operation.clone()));
    RECORDING.with_borrow_mut(|recording| recording.known.insert(operation, index));
    Symbol::Result(index)
}

impl Place {
    pub fn load(self) -> Symbol {
        Symbol::Result(push(Operation::Load(self)))
    }

    pub fn store(self, value: Symbol) {
        push(Operation::Store(self, value));
    }
}

impl Symbol {
    pub const fn of(value: f64) -> Self {
        Self::Constant(value.to_bits())
    }

    pub fn value(self) -> Option<f64> {
        if let Self::Constant(bits) = self { Some(f64::from_bits(bits)) } else { None }
    }

    fn unary(self, method: &'static str, fold: fn(f64) -> f64) -> Self {
        self.value().map_or_else(|| call(method, &[self]), |value| Self::of(fold(value)))
    }
}

impl Add for Symbol {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self.value(), other.value()) {
            (Some(a), Some(b)) => Self::of(a + b),
            (Some(0.0), _) => other,
            (_, Some(0.0)) => self,
            _ => call("add", &[self.min(other), self.max(other)]),
        }
    }
}

impl Sub for Symbol {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        match (self.value(), other.value()) {
            (Some(a), Some(b)) => Self::of(a - b),
            (Some(0.0), _) => -other,
            (_, Some(0.0)) => self,
            _ if self == other => ZERO,
            _ => call("sub", &[self, other]),
        }
    }
}

impl Mul for Symbol {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (low, high) = (self.min(other), self.max(other));
        match (low.value(), high.value()) {
            (Some(a), Some(b)) => Self::of(a * b),
            (Some(0.0), _) => ZERO,
            (Some(1.0), _) => high,
            (Some(-1.0), _) => -high,
            _ => call("mul", &[low, high]),
        }
    }
}

impl Div for Symbol {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        match (self.value(), other.value()) {
            (Some(a), Some(b)) => Self::of(a / b),
            (Some(0.0), _) => ZERO,
            _ => call("div", &[self, other]),
        }
    }
}

impl Neg for Symbol {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary("neg", f64::neg)
    }
}

macro_rules! with_constants {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator<f64> for Symbol {
            type Output = Self;

            fn $method(self, constant: f64) -> Self {
                self.$method(Self::of(constant))
            }
        }
    )*};
}

with_constants!(Add add, Sub sub, Mul mul, Div div);

impl Real for Symbol {
    fn constant(self, value: f64) -> Self {
        Self::of(value)
    }

    fn sqrt(self) -> Self {
        self.unary("sqrt", f64::sqrt)
    }

    fn abs(self) -> Self {
        self.unary("abs", f64::abs)
    }

    fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        match self.value().zip(bound.value()) {
            Some((value, bound)) if value < bound => then,
            Some(_) => otherwise,
            None => call("if_less", &[self, bound, then, otherwise]),
        }
    }

    fn normalising_factor(self) -> Self {
        self.unary("normalising_factor", |square| {
            if (square.sqrt() - 1.0).abs() > TINY { 1.0 / square.sqrt() } else { 1.0 }
        })
    }
}

pub fn sum(terms: impl IntoIterator<Item = Symbol>) -> Symbol {
    terms.into_iter().fold(ZERO, Add::add)
}
