//! Numbers that are known at translation time, or else computed by the code being built.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, Opcode};
use cranelift_frontend::FunctionBuilder;

use crate::cpu::Word;

pub(super) type Builder<'f> = RefCell<FunctionBuilder<'f>>;

/// A number between `min` and `max`. The bounds decide which chips an address can reach.
#[derive(Clone, Copy)]
pub(super) struct Value<'a, 'f> {
    pub min: u32,
    pub max: u32,
    /// What it would be if all that is unknown were 0. For an indexed address that is the base.
    pub base: u32,
    computed: Option<(&'a Builder<'f>, ir::Value)>,
}

impl From<u32> for Value<'_, '_> {
    fn from(known: u32) -> Self {
        Self { min: known, max: known, base: known, computed: None }
    }
}

impl<'a, 'f> Value<'a, 'f> {
    pub fn computed(builder: &'a Builder<'f>, value: ir::Value, max: u32) -> Self {
        Self { min: 0, max, base: 0, computed: Some((builder, value)) }
    }

    pub fn known(self) -> Option<u32> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn emit(self, builder: &Builder) -> ir::Value {
        match self.computed {
            Some((_, value)) => value,
            None => builder.borrow_mut().ins().iconst(I64, i64::from(self.min)),
        }
    }

    fn combine(self, other: Self, opcode: Opcode, base: u32, (min, max): (u32, u32)) -> Self {
        let Some((builder, _)) = self.computed.or(other.computed).filter(|_| min != max) else {
            return if min == max { min } else { base }.into();
        };
        let (left, right) = (self.emit(builder), other.emit(builder));
        let mut code = builder.borrow_mut();
        let value = if opcode == Opcode::Icmp {
            let holds = code.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, left, right);
            code.ins().uextend(I64, holds)
        } else {
            let (instruction, graph) = code.ins().Binary(opcode, I64, left, right);
            graph.first_result(instruction)
        };
        Self { min, max, base, computed: Some((builder, value)) }
    }

    /// Every bit that either of the two might have set.
    fn possible_bits(self, other: Self) -> u32 {
        ((self.max | other.max) + 1).next_power_of_two() - 1
    }
}

impl Word for Value<'_, '_> {
    fn at_least(self, other: Self) -> Self {
        self.combine(other, Opcode::Icmp, self.base.at_least(other.base), (0, 1))
    }
}

/// Implements an operator, given the Cranelift opcode and the bounds of its result.
macro_rules! operators {
    ($($Trait:ident $method:ident $opcode:ident |$a:ident, $b:ident| $bounds:expr;)*) => {$(
        impl<Other: Into<Self>> $Trait<Other> for Value<'_, '_> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                let ($a, $b): (Self, Self) = (self, other.into());
                self.combine($b, Opcode::$opcode, $a.base.$method($b.base), $bounds)
            }
        }
    )*};
}

operators! {
    Add add Iadd |a, b| (a.min + b.min, a.max + b.max);
    Sub sub Isub |a, b| (a.min.saturating_sub(b.max), a.max - b.min);
    Mul mul Imul |a, b| (a.min * b.min, a.max * b.max);
    Div div Udiv |a, b| (a.min / b.max, a.max / b.min);
    Rem rem Urem |a, b| (0, a.max.min(b.max.saturating_sub(1)));
    Shl shl Ishl |a, b| (a.min << b.min, a.max << b.max);
    Shr shr Ushr |a, b| (a.min >> b.max, a.max >> b.min);
    BitOr bitor Bor |a, b| (a.min.max(b.min), a.possible_bits(b));
    BitXor bitxor Bxor |a, b| (0, a.possible_bits(b));
}

impl<Other: Into<Self>> BitAnd<Other> for Value<'_, '_> {
    type Output = Self;

    fn bitand(self, other: Other) -> Self {
        let other: Self = other.into();
        match other.known() {
            Some(mask) if (mask + 1).is_power_of_two() && self.max <= mask => self,
            _ => self.combine(other, Opcode::Band, self.base & other.base, (0, self.max.min(other.max))),
        }
    }
}
