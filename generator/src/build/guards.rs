//! Guards: a few instructions that bring an operand into the range where an operation is defined.
//!
//! LLVM's builder folds a guard on a constant, so only variables pay for one.

use super::ProgramBuilder;
use super::constants::ones;
use crate::ir::{Definition, ValueId};
use crate::keywords::{FloatCondition, IntCondition, PlainOpcode};
use crate::ops::{FixedOperand, OpenClType, OperandGuard, TypeArguments};
use crate::types::{IrType, Sign};

// A bound must be finite in the type that it is compared in, so these are just below the largest half and float.
const LARGE_HALF: f64 = 65_000.0;
const LARGE_FLOAT: f64 = 1e38;

impl ProgramBuilder<'_> {
    pub(super) fn guard(&mut self, value: ValueId, guard: OperandGuard, type_arguments: &TypeArguments) -> ValueId {
        let ty = self.ty(value);
        let (bits, upper_half) = (ty.bits(), u128::from(ty.bits().div_ceil(2)));
        match guard {
            OperandGuard::Nonzero => self.replace_with_one(value, value, 1),
            OperandGuard::Divisor => {
                let successor = self.binary_with(PlainOpcode::Add, value, 1);
                self.replace_with_one(value, successor, 2)
            }
            OperandGuard::Shift => self.below(value, bits.into()),
            OperandGuard::Overshifted => self.binary_with(PlainOpcode::Shl, value, bits.into()),
            OperandGuard::HalfShift => self.below(value, upper_half + 1),
            OperandGuard::Lane => self.below(value, type_arguments.types[0].ty.lanes().unwrap_or(1).into()),
            OperandGuard::Half => self.binary_with(PlainOpcode::LShr, value, upper_half),
            OperandGuard::SignedHalf => self.binary_with(PlainOpcode::AShr, value, upper_half),
            OperandGuard::High => self.binary_with(PlainOpcode::Shl, value, upper_half),
            OperandGuard::Top => self.binary_with(PlainOpcode::Or, value, 1 << (bits - 1)),
            OperandGuard::Positive => self.binary_with(PlainOpcode::And, value, ones(bits - 1)),
            OperandGuard::Fits => {
                self.binary_with(PlainOpcode::And, value, ones(type_arguments.types[1].ty.bits() - 1))
            }
            OperandGuard::Holds => {
                let negation = self.binary_with(PlainOpcode::Xor, value, 1);
                self.binary(PlainOpcode::Or, value, negation)
            }
            OperandGuard::Convertible => self.convertible(value, &type_arguments.types[1]),
            OperandGuard::Number if ty.is_float() => {
                // The bits of a computed NaN are not unique.
                let (is_nan, one) =
                    (self.binary(PlainOpcode::FCmp(FloatCondition::Uno), value, value), self.real(&ty, 1.0));
                self.select(is_nan, one, value)
            }
            OperandGuard::Number => value,
            OperandGuard::Below(bound) => self.below(value, bound),
            OperandGuard::Within(low, high) if ty.is_float() => self.within(value, low, high),
            OperandGuard::Within(low, high) => {
                let excess = self.below(value, (high - low) as u128);
                self.binary_with(PlainOpcode::Add, excess, low as u128)
            }
        }
    }

    /// The value that a row asks for in place of an operand.
    pub(super) fn fixed_operand(&mut self, ty: &IrType, fixed: FixedOperand) -> ValueId {
        match fixed {
            FixedOperand::Constant => {
                let code = self.choices.operand();
                self.constant(ty, code.into())
            }
            FixedOperand::Null => self.zero(ty),
            FixedOperand::Undef => self.add_value(ty.clone(), Definition::Undef),
            FixedOperand::Poison => self.poison(ty),
            FixedOperand::Unique => self.integer(ty, self.module.values.len() as u128),
        }
    }

    /// An integer below `bound`.
    pub(super) fn below(&mut self, value: ValueId, bound: u128) -> ValueId {
        if bound.is_power_of_two() {
            self.binary_with(PlainOpcode::And, value, bound - 1)
        } else {
            self.binary_with(PlainOpcode::URem, value, bound)
        }
    }

    /// The value, or 1 where `tested` is below `bound`.
    fn replace_with_one(&mut self, value: ValueId, tested: ValueId, bound: u128) -> ValueId {
        let unsafe_lanes = self.binary_with(PlainOpcode::ICmp(IntCondition::Ult), tested, bound);
        let one = self.integer(&self.ty(value), 1);
        self.select(unsafe_lanes, one, value)
    }

    /// A float that any rounding takes to an integer in range.
    fn convertible(&mut self, value: ValueId, to: &OpenClType) -> ValueId {
        let signed = to.sign == Sign::Signed;
        let largest = if self.module[value].ty.bits() == 16 { LARGE_HALF } else { LARGE_FLOAT };
        let limit = ((ones(to.ty.bits() - u8::from(signed))) as f64).min(largest);
        self.within(value, if signed { -limit } else { 0.0 }, limit)
    }

    /// The value if it is at least `low` and less than `high`, or else `low`.
    fn within(&mut self, value: ValueId, low: f64, high: f64) -> ValueId {
        let ty = self.ty(value);
        let (low, high) = (self.real(&ty, low), self.real(&ty, high));
        let under = self.binary(PlainOpcode::FCmp(FloatCondition::Olt), value, high);
        let value = self.select(under, value, low);
        let over = self.binary(PlainOpcode::FCmp(FloatCondition::Ogt), value, low);
        self.select(over, value, low)
    }
}
