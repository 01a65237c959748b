//! Guards: a few instructions that bring an operand into the range where an operation is defined.
//!
//! LLVM's builder folds a guard on a constant, so only variables pay for one.

use super::Builder;
use super::constants::ones;
use crate::ir::{Definition, Value};
use crate::ops::signature::{Binding, Typed};
use crate::types::{Sign, Type};

impl Builder<'_> {
    pub(super) fn guard(&mut self, value: Value, guard: &str, binding: &Binding) -> Value {
        let ty = self.ty(value);
        let (bits, upper_half) = (ty.bits(), u128::from(ty.bits().div_ceil(2)));
        match guard {
            "nonzero" => self.replace_with_one(value, value, 1),
            "divisor" => {
                let successor = self.binary_with("add", value, 1);
                self.replace_with_one(value, successor, 2)
            }
            "shift" => self.below(value, bits.into()),
            "half-shift" => self.below(value, upper_half + 1),
            "lane" => self.below(value, binding.types[0].ty.lanes().unwrap_or(1).into()),
            "half" => self.binary_with("lshr", value, upper_half),
            "signed-half" => self.binary_with("ashr", value, upper_half),
            "high" => self.binary_with("shl", value, upper_half),
            "top" => self.binary_with("or", value, 1 << (bits - 1)),
            "positive" => self.binary_with("and", value, ones(bits - 1)),
            "fits" => self.binary_with("and", value, ones(binding.types[1].ty.bits() - 1)),
            "holds" => {
                let negation = self.binary_with("xor", value, 1);
                self.binary("or", value, negation)
            }
            "convertible" => self.convertible(value, &binding.types[1]),
            "number" if ty.is_float() => {
                // The bits of a computed NaN are not unique.
                let (is_nan, one) = (self.binary("fcmp.uno", value, value), self.real(&ty, 1.0));
                self.select(is_nan, one, value)
            }
            "number" | "constant" | "null" | "undef" | "poison" | "unique" => value,
            _ => match (guard.strip_prefix("below-"), guard.split_once("..")) {
                (Some(bound), _) => self.below(value, bound.parse().expect("a bound")),
                (_, Some((low, high))) => {
                    self.within(value, low.parse().expect("a bound"), high.parse().expect("a bound"))
                }
                _ => panic!("unknown guard {guard}"),
            },
        }
    }

    /// The operand that a guard such as `constant` or `null` stands for, if it is one of those.
    pub(super) fn fixed_operand(&mut self, ty: &Type, guard: &str) -> Option<Value> {
        Some(match guard {
            "constant" => {
                let code = self.dice.operand();
                self.constant(ty, code.into())
            }
            "null" => self.zero(ty),
            "undef" => self.add_value(ty.clone(), Definition::Undef),
            "poison" => self.poison(ty),
            "unique" => self.integer(ty, self.module.values.len() as u128),
            _ => return None,
        })
    }

    /// An integer below `bound`.
    pub(super) fn below(&mut self, value: Value, bound: u128) -> Value {
        if bound.is_power_of_two() {
            self.binary_with("and", value, bound - 1)
        } else {
            self.binary_with("urem", value, bound)
        }
    }

    /// The value, or 1 where `tested` is below `bound`.
    fn replace_with_one(&mut self, value: Value, tested: Value, bound: u128) -> Value {
        let unsafe_lanes = self.binary_with("icmp.ult", tested, bound);
        let one = self.integer(&self.ty(value), 1);
        self.select(unsafe_lanes, one, value)
    }

    /// A float that any rounding takes to an integer in range.
    fn convertible(&mut self, value: Value, to: &Typed) -> Value {
        let signed = to.sign == Sign::Signed;
        let largest = if self.module[value].ty.bits() == 16 { 65_000.0 } else { 1e38 };
        let limit = ((ones(to.ty.bits() - u8::from(signed))) as f64).min(largest);
        self.within(value, if signed { -limit } else { 0.0 }, limit)
    }

    /// The value if it is at least `low` and less than `high`, or else `low`.
    fn within(&mut self, value: Value, low: f64, high: f64) -> Value {
        let ty = self.ty(value);
        let (low, high) = (self.real(&ty, low), self.real(&ty, high));
        let under = self.binary("fcmp.olt", value, high);
        let value = self.select(under, value, low);
        let over = self.binary("fcmp.ogt", value, low);
        self.select(over, value, low)
    }
}
