//! The longer functions of floating-point numbers, for the table of operations.

use std::cmp::Ordering;
use std::f64::consts::PI;

use super::Operands;
use crate::value::{FloatClass, FloatFormat, Lane, LaneKind, Rounding};

// Each outcome of a comparison is one bit, as in LLVM's predicates.
pub const EQUAL: u8 = 1;
pub const GREATER: u8 = 1 << 1;
pub const LESS: u8 = 1 << 2;
pub const UNORDERED: u8 = 1 << 3;

/// `llvm.powi` is allowed what OpenCL allows `pown`, and this many ulps more for each factor.
const POWER_ULPS: u128 = 16;
const ULPS_PER_FACTOR: u128 = 2;

/// With this many factors the result is wholly open anyway, and more could overflow the sum of ulps.
const MAX_FACTORS: u128 = 1 << 40;

/// Whether comparing the operands has one of the `outcomes`.
pub fn compares(x: &Operands, outcomes: u8) -> u128 {
    let outcome = match x.f(0).partial_cmp(&x.f(1)) {
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        Some(Ordering::Less) => LESS,
        None => UNORDERED,
    };
    (outcomes & outcome != 0).into()
}

fn number(x: &Operands, value: f64) -> Lane {
    Lane::number(x.result_format(), x.result_format().encode(value))
}

pub fn either(x: &Operands, value: f64, other: f64) -> Lane {
    number(x, value).or(number(x, other), x.result, LaneKind::Unspecified)
}

pub fn integer_if(x: &Operands, is_specified: bool, value: i32) -> Option<Lane> {
    let open = if is_specified { 0 } else { u128::MAX };
    Some(Lane::partly(x.result, value as u128, open, LaneKind::Unspecified))
}

/// SPIR-V gives only a non-zero remainder its sign.
pub fn remainder(x: &Operands, value: f64) -> Lane {
    either(x, value, if value == 0.0 { -value } else { value })
}

pub fn modulus(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}

/// OpenCL promises the sign and the lowest seven bits of the quotient.
pub fn quotient(x: &Operands) -> Option<Lane> {
    let (remainder, quotient) = libm::remquo(x.f(0), x.f(1));
    let is_small = (x.f(0) / x.f(1)).abs() < 127.0;
    integer_if(x, is_small && !remainder.is_nan(), quotient % 128)
}

pub fn to_integer(x: &Operands, signed: bool) -> Option<u128> {
    let value = x.modifiers.rounding.unwrap_or(Rounding::TowardZero).to_integral(x.f(0));
    let max = x.result.mask() >> u32::from(signed);
    let end = libm::scalbn(1.0, max.count_ones() as i32);
    let (start, min) = if signed { (-end, !max) } else { (0.0, 0) };
    match value {
        _ if (start..end).contains(&value) => Some(if signed { value as i128 as u128 } else { value as u128 }),
        _ if !x.modifiers.saturate => None,
        _ if value.is_nan() => Some(0),
        _ => Some(if value < 0.0 { min } else { max }),
    }
}

pub fn from_integer(x: &Operands, negative: bool, magnitude: u128) -> u128 {
    let rounding = x.modifiers.rounding.unwrap_or(Rounding::NearestEven);
    x.result_format().round_scaled(negative, magnitude, 0, rounding)
}

pub fn fused(x: &Operands) -> f64 {
    if x.format() == FloatFormat::Double {
        return libm::fma(x.f(0), x.f(1), x.f(2));
    }
    // The product is exact. Rounding the sum to odd lets it be rounded again without error.
    let (product, addend) = (x.f(0) * x.f(1), x.f(2));
    let sum = product + addend;
    let from_addend = sum - product;
    let error = (product - (sum - from_addend)) + (addend - from_addend);
    match sum {
        _ if !sum.is_finite() || error == 0.0 || sum.to_bits() & 1 == 1 => sum,
        _ if error > 0.0 => sum.next_up(),
        _ => sum.next_down(),
    }
}

pub fn maybe_fused(x: &Operands) -> Option<Lane> {
    let format = x.result_format();
    let fused = number(x, fused(x));
    let apart = number(x, format.decode(format.encode(x.f(0) * x.f(1))) + x.f(2));
    Some(if fused != apart && fused.is_exact() && apart.is_exact() {
        fused.loosened(format, format.ulps(fused.bits, apart.bits))
    } else {
        fused.or(apart, x.result, LaneKind::Unspecified)
    })
}

pub fn fraction(x: &Operands) -> Option<Lane> {
    let (value, format) = (x.f(0), x.format());
    let below_one = format.decode(format.encode(1.0) - 1);
    Some(match value {
        _ if value.is_nan() => Lane::nan(format),
        _ if value == 0.0 || value.is_infinite() => number(x, 0f64.copysign(value)),
        _ => number(x, (value - value.floor()).min(below_one)),
    })
}

pub fn logb(value: f64) -> f64 {
    match value {
        0.0 => f64::NEG_INFINITY,
        _ if !value.is_finite() => value.abs(),
        _ => libm::ilogb(value).into(),
    }
}

pub fn next_after(x: &Operands) -> Option<Lane> {
    let (from, toward) = (x.f(0), x.f(1));
    Some(match from {
        _ if from.is_nan() || toward.is_nan() => Lane::nan(x.format()),
        _ if from == toward => Lane::exact(x.u(1)),
        0.0 => Lane::exact(x.u(1) & x.result.sign_bit() | 1),
        _ if (from < toward) == (from > 0.0) => Lane::exact(x.u(0) + 1),
        _ => Lane::exact(x.u(0) - 1),
    })
}

pub fn both_finite(x: &Operands) -> bool {
    x.f(0).is_finite() && x.f(1).is_finite()
}

/// The operand that isn't a NaN, if there is one.
pub fn the_number(x: &Operands) -> f64 {
    if x.f(0).is_nan() { x.f(1) } else { x.f(0) }
}

/// Picks an operand as C's `fmin` does: zeros tie, and a signalling NaN may or may not win.
pub fn pick_number(x: &Operands, second: bool) -> Lane {
    let value = if second { x.f(1) } else { the_number(x) };
    let signals = (0..2).any(|at| x.format().class(x.u(at)) == FloatClass::SIGNALLING_NAN);
    match value {
        _ if signals => either(x, value, f64::NAN),
        _ if x.f(0) == x.f(1) => either(x, value, x.f(1)),
        _ => number(x, value),
    }
}

pub fn pick_any_for_nan(x: &Operands, second: bool) -> Lane {
    let is_ordered = !x.f(0).is_nan() && !x.f(1).is_nan();
    if is_ordered { pick_number(x, second) } else { either(x, x.f(0), x.f(1)) }
}

/// The greater or lesser of two numbers, with -0 below +0.
pub fn extreme(x: &Operands, greater: bool) -> Option<f64> {
    let (a, b) = (x.f(0), x.f(1));
    a.partial_cmp(&b).map(|_| if a.total_cmp(&b).is_gt() == greater { a } else { b })
}

pub fn sign(value: f64) -> f64 {
    match value {
        0.0 => value,
        _ if value.is_nan() => 0.0,
        _ => value.signum(),
    }
}

pub fn gamma_sign(x: &Operands) -> Option<Lane> {
    let is_pole = x.f(0) <= 0.0 && x.f(0).fract() == 0.0;
    integer_if(x, x.f(0).is_finite() && !is_pole, libm::lgamma_r(x.f(0)).1)
}

pub fn sin_pi(value: f64) -> f64 {
    let turn = libm::remainder(value, 2.0);
    let folded = if turn.abs() > 0.5 { turn.signum() - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(value) } else { libm::sin(folded * PI) }
}

pub fn cos_pi(value: f64) -> f64 {
    libm::sin((0.5 - libm::remainder(value, 2.0).abs()) * PI)
}

/// `exp(exponent * log(base))`, with the special cases that follow from that.
pub fn real_power(base: f64, exponent: f64) -> f64 {
    if (exponent * libm::log(base)).is_nan() { f64::NAN } else { libm::pow(base.abs(), exponent) }
}

/// `llvm.powi` multiplies in any order, so each step may round, and may leave the range.
pub fn repeated_product(x: &Operands) -> Option<Lane> {
    let (format, value) = (x.format(), libm::pow(x.f(0), x.f(1)));
    let is_normal = |value| FloatClass::NORMAL.contains(format.class(format.encode(value)));
    let lane = number(x, value);
    Some(if is_normal(value) && is_normal(1.0 / value) {
        lane.loosened(format, x.s(1).unsigned_abs().min(MAX_FACTORS) * ULPS_PER_FACTOR + POWER_ULPS)
    } else {
        Lane::wholly(x.result, lane.bits, LaneKind::Unspecified)
    })
}

pub fn root(value: f64, degree: i128) -> f64 {
    let is_odd = degree % 2 != 0;
    if degree == 0 || (value < 0.0 && !is_odd) {
        return f64::NAN;
    }
    let (magnitude, degree) = (value.abs(), degree as f64);
    let guess = libm::pow(magnitude, 1.0 / degree);
    // One step of Newton's method makes up for the rounding of `1 / degree`.
    let power = libm::pow(guess, degree);
    let root = if power.is_normal() { guess + guess * ((magnitude / power - 1.0) / degree) } else { guess };
    if is_odd { root.copysign(value) } else { root }
}
