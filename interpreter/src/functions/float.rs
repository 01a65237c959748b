//! Functions of floating-point numbers. The ulps are those of OpenCL's full profile.

use std::f64::consts::PI;

use super::Function::{self, Loose, Partial, Real, Total};
use super::Operands;
use super::Precision::{Exact, Ieee, Native, Ulps};
use super::Spread::{All, Sign};
use crate::value::{Format, Kind, Lane, Rounding};

pub fn named(name: &str) -> Option<Function> {
    let native = || match name.strip_prefix("native_").or(name.strip_prefix("half_"))? {
        "divide" => Some(Real(|x| x.f(0) / x.f(1), Native)),
        "recip" => Some(Real(|x| 1.0 / x.f(0), Native)),
        name => match inexact(name)? {
            Real(function, _) => Some(Real(function, Native)),
            _ => None,
        },
    };
    instruction(name).or_else(|| predicate(name)).or_else(|| exact(name)).or_else(|| inexact(name)).or_else(native)
}

/// An `f64` has over twice the digits of the narrower formats, so rounding twice does no harm.
fn instruction(name: &str) -> Option<Function> {
    Some(match name {
        "FAdd" => Real(|x| x.f(0) + x.f(1), Exact),
        "FSub" => Real(|x| x.f(0) - x.f(1), Exact),
        "FMul" | "VectorTimesScalar" => Real(|x| x.f(0) * x.f(1), Exact),
        "FDiv" => Real(|x| x.f(0) / x.f(1), Ieee(3)),
        "FRem" => Loose(|x| (x.f(1) != 0.0).then(|| remainder(x, x.f(0) % x.f(1)))),
        "FMod" => Loose(|x| (x.f(1) != 0.0).then(|| remainder(x, modulus(x.f(0), x.f(1))))),
        "FNegate" => Total(|x| x.u(0) ^ x.result.sign_bit(), Sign),
        "FConvert" | "canonicalize" => Real(|x| x.f(0), Exact),
        "ConvertFToU" => Partial(|x| to_integer(x, false), All),
        "ConvertFToS" => Partial(|x| to_integer(x, true), All),
        "ConvertUToF" => Total(|x| from_integer(x, false, x.u(0)), All),
        "ConvertSToF" => Total(|x| from_integer(x, x.s(0) < 0, x.s(0).unsigned_abs()), All),
        _ => return None,
    })
}

fn predicate(name: &str) -> Option<Function> {
    let holds: fn(&Operands) -> u128 = match name {
        "FOrdEqual" => |x| compares(x, 0b0001),
        "FOrdGreaterThan" => |x| compares(x, 0b0010),
        "FOrdGreaterThanEqual" => |x| compares(x, 0b0011),
        "FOrdLessThan" => |x| compares(x, 0b0100),
        "FOrdLessThanEqual" => |x| compares(x, 0b0101),
        "FOrdNotEqual" | "LessOrGreater" => |x| compares(x, 0b0110),
        "Ordered" => |x| compares(x, 0b0111),
        "Unordered" => |x| compares(x, 0b1000),
        "FUnordEqual" => |x| compares(x, 0b1001),
        "FUnordGreaterThan" => |x| compares(x, 0b1010),
        "FUnordGreaterThanEqual" => |x| compares(x, 0b1011),
        "FUnordLessThan" => |x| compares(x, 0b1100),
        "FUnordLessThanEqual" => |x| compares(x, 0b1101),
        "FUnordNotEqual" => |x| compares(x, 0b1110),
        "false" => |_| 0,
        "true" => |_| 1,
        "IsNan" => |x| x.f(0).is_nan().into(),
        "IsInf" => |x| x.f(0).is_infinite().into(),
        "IsFinite" => |x| x.f(0).is_finite().into(),
        "IsNormal" => |x| (x.format().class(x.u(0)) & 0x108 != 0).into(),
        "SignBitSet" => |x| (x.s(0) < 0).into(),
        "is.fpclass" => |x| (u128::from(x.format().class(x.u(0))) & x.u(1) != 0).into(),
        _ => return None,
    };
    Some(Total(holds, All))
}

fn exact(name: &str) -> Option<Function> {
    Some(match name {
        "identity" => Total(|x| x.u(0), Sign),
        "fabs" => Total(|x| x.u(0) & !x.result.sign_bit(), Sign),
        "copysign" => Total(|x| x.u(0) ^ ((x.u(0) ^ x.u(1)) & x.result.sign_bit()), Sign),
        "ceil" => Real(|x| x.f(0).ceil(), Exact),
        "floor" => Real(|x| x.f(0).floor(), Exact),
        "trunc" => Real(|x| x.f(0).trunc(), Exact),
        "round" => Real(|x| x.f(0).round(), Exact),
        "rint" => Real(|x| x.f(0).round_ties_even(), Exact),
        "Round" => Loose(|x| Some(either(x, x.f(0).round_ties_even(), x.f(0).round()))),
        "fmod" => Real(|x| x.f(0) % x.f(1), Ieee(0)),
        "remainder" => Real(|x| libm::remainder(x.f(0), x.f(1)), Exact),
        "remquo quotient" => Loose(quotient),
        "fdim" => Real(|x| libm::fdim(x.f(0), x.f(1)), Exact),
        "fma" => Real(fused, Exact),
        "mad" => Loose(maybe_fused),
        "ldexp" => Real(|x| libm::scalbn(x.f(0), x.s(1).clamp(-5000, 5000) as i32), Exact),
        "frexp" => Real(|x| libm::frexp(x.f(0)).0, Exact),
        "frexp exponent" => Loose(|x| integer_if(x, x.f(0).is_finite(), libm::frexp(x.f(0)).1)),
        "modf" => Real(|x| libm::modf(x.f(0)).0, Exact),
        "fract" => Loose(fraction),
        "Fract" => Real(|x| x.f(0) - x.f(0).floor(), Ulps(1)),
        "ilogb" => Loose(|x| integer_if(x, x.f(0).is_finite() && x.f(0) != 0.0, libm::ilogb(x.f(0)))),
        "logb" => Real(|x| logb(x.f(0)), Exact),
        "nan" => Real(|_| f64::NAN, Exact),
        "nextafter" => Loose(next_after),
        "fmin" => Loose(|x| Some(pick_number(x, x.f(1) < x.f(0)))),
        "fmax" => Loose(|x| Some(pick_number(x, x.f(0) < x.f(1)))),
        "minmag" => Loose(|x| Some(pick_number(x, (x.f(1).abs(), x.f(1)) < (x.f(0).abs(), x.f(0))))),
        "maxmag" => Loose(|x| Some(pick_number(x, (x.f(0).abs(), x.f(0)) < (x.f(1).abs(), x.f(1))))),
        "fmin_common" => Loose(|x| both_finite(x).then(|| pick_number(x, x.f(1) < x.f(0)))),
        "fmax_common" => Loose(|x| both_finite(x).then(|| pick_number(x, x.f(0) < x.f(1)))),
        "FMin" => Loose(|x| Some(pick_any_for_nan(x, x.f(1) < x.f(0)))),
        "FMax" => Loose(|x| Some(pick_any_for_nan(x, x.f(0) < x.f(1)))),
        "minimum" => Real(|x| extreme(x, false).unwrap_or(f64::NAN), Exact),
        "maximum" => Real(|x| extreme(x, true).unwrap_or(f64::NAN), Exact),
        "minimumnum" => Real(|x| extreme(x, false).unwrap_or(the_number(x)), Exact),
        "maximumnum" => Real(|x| extreme(x, true).unwrap_or(the_number(x)), Exact),
        "step" => Real(|x| if x.f(1) < x.f(0) { 0.0 } else { 1.0 }, Exact),
        "sign" => Real(|x| sign(x.f(0)), Exact),
        "FSign" => Loose(|x| Some(either(x, sign(x.f(0)) + 0.0, x.f(0) * 0.0 + sign(x.f(0))))),
        "lgamma_r sign" => Loose(gamma_sign),
        _ => return None,
    })
}

fn inexact(name: &str) -> Option<Function> {
    Some(match name {
        "sqrt" => Real(|x| x.f(0).sqrt(), Ieee(3)),
        "rsqrt" => Real(|x| 1.0 / x.f(0).sqrt(), Ulps(2)),
        "cbrt" => Real(|x| libm::cbrt(x.f(0)), Ulps(2)),
        "hypot" => Real(|x| libm::hypot(x.f(0), x.f(1)), Ulps(4)),
        "sin" => Real(|x| libm::sin(x.f(0)), Ulps(4)),
        "cos" => Real(|x| libm::cos(x.f(0)), Ulps(4)),
        "tan" => Real(|x| libm::tan(x.f(0)), Ulps(5)),
        "sinpi" => Real(|x| sin_pi(x.f(0)), Ulps(4)),
        "cospi" => Real(|x| cos_pi(x.f(0)), Ulps(4)),
        "tanpi" => Real(|x| sin_pi(x.f(0)) / cos_pi(x.f(0)), Ulps(6)),
        "asin" => Real(|x| libm::asin(x.f(0)), Ulps(4)),
        "acos" => Real(|x| libm::acos(x.f(0)), Ulps(4)),
        "atan" => Real(|x| libm::atan(x.f(0)), Ulps(5)),
        "atan2" => Real(|x| libm::atan2(x.f(0), x.f(1)), Ulps(6)),
        "asinpi" => Real(|x| libm::asin(x.f(0)) / PI, Ulps(5)),
        "acospi" => Real(|x| libm::acos(x.f(0)) / PI, Ulps(5)),
        "atanpi" => Real(|x| libm::atan(x.f(0)) / PI, Ulps(5)),
        "atan2pi" => Real(|x| libm::atan2(x.f(0), x.f(1)) / PI, Ulps(6)),
        "sinh" => Real(|x| libm::sinh(x.f(0)), Ulps(4)),
        "cosh" => Real(|x| libm::cosh(x.f(0)), Ulps(4)),
        "tanh" => Real(|x| libm::tanh(x.f(0)), Ulps(5)),
        "asinh" => Real(|x| libm::asinh(x.f(0)), Ulps(4)),
        "acosh" => Real(
            |x| {
                if x.f(0) < 1.0 { f64::NAN } else { libm::acosh(x.f(0)) }
            },
            Ulps(4),
        ),
        "atanh" => Real(|x| libm::atanh(x.f(0)), Ulps(5)),
        "exp" => Real(|x| libm::exp(x.f(0)), Ulps(3)),
        "exp2" => Real(|x| libm::exp2(x.f(0)), Ulps(3)),
        "exp10" => Real(|x| libm::pow(10.0, x.f(0)), Ulps(3)),
        "expm1" => Real(|x| libm::expm1(x.f(0)), Ulps(3)),
        "log" => Real(|x| libm::log(x.f(0)), Ulps(3)),
        "log2" => Real(|x| libm::log2(x.f(0)), Ulps(3)),
        "log10" => Real(|x| libm::log10(x.f(0)), Ulps(3)),
        "log1p" => Real(|x| libm::log1p(x.f(0)), Ulps(2)),
        "pow" | "pown" => Real(|x| libm::pow(x.f(0), x.f(1)), Ulps(16)),
        "powr" => Real(|x| real_power(x.f(0), x.f(1)), Ulps(16)),
        "powi" => Loose(repeated_product),
        "rootn" => Real(|x| root(x.f(0), x.s(1)), Ulps(16)),
        "erf" => Real(|x| libm::erf(x.f(0)), Ulps(16)),
        "erfc" => Real(|x| libm::erfc(x.f(0)), Ulps(16)),
        "tgamma" => Real(|x| libm::tgamma(x.f(0)), Ulps(16)),
        "lgamma" => Real(|x| libm::lgamma(x.f(0)), Native),
        "RoundFToTF32" => Real(|x| x.f(0), Ulps(1 << 13)),
        "degrees" => Real(|x| x.f(0).to_degrees(), Ulps(2)),
        "radians" => Real(|x| x.f(0).to_radians(), Ulps(2)),
        _ => return None,
    })
}

/// `outcomes` has a bit each for equal, greater, less and unordered.
fn compares(x: &Operands, outcomes: u8) -> u128 {
    let (a, b) = (x.f(0), x.f(1));
    let outcome = [a == b, a > b, a < b].iter().position(|&holds| holds).unwrap_or(3);
    (outcomes >> outcome & 1).into()
}

fn number(x: &Operands, value: f64) -> Lane {
    Lane::number(x.result_format(), x.result_format().encode(value))
}

fn either(x: &Operands, value: f64, other: f64) -> Lane {
    number(x, value).or(number(x, other), x.result, Kind::Unspecified)
}

fn integer_if(x: &Operands, is_specified: bool, value: i32) -> Option<Lane> {
    let open = if is_specified { 0 } else { u128::MAX };
    Some(Lane::partly(x.result, value as u128, open, Kind::Unspecified))
}

/// SPIR-V gives only a non-zero remainder its sign.
fn remainder(x: &Operands, value: f64) -> Lane {
    either(x, value, if value == 0.0 { -value } else { value })
}

fn modulus(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}

/// OpenCL promises the sign and the lowest seven bits of the quotient.
fn quotient(x: &Operands) -> Option<Lane> {
    let (remainder, quotient) = libm::remquo(x.f(0), x.f(1));
    let is_small = (x.f(0) / x.f(1)).abs() < 127.0;
    integer_if(x, is_small && !remainder.is_nan(), quotient % 128)
}

fn to_integer(x: &Operands, signed: bool) -> Option<u128> {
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

fn from_integer(x: &Operands, negative: bool, magnitude: u128) -> u128 {
    let rounding = x.modifiers.rounding.unwrap_or(Rounding::NearestEven);
    x.result_format().round_scaled(negative, magnitude, 0, rounding)
}

fn fused(x: &Operands) -> f64 {
    if x.format() == Format::Double {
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

fn maybe_fused(x: &Operands) -> Option<Lane> {
    let format = x.result_format();
    let fused = number(x, fused(x));
    let apart = number(x, format.decode(format.encode(x.f(0) * x.f(1))) + x.f(2));
    Some(if fused != apart && fused.is_exact() && apart.is_exact() {
        fused.loosened(format, format.ulps(fused.bits, apart.bits))
    } else {
        fused.or(apart, x.result, Kind::Unspecified)
    })
}

fn fraction(x: &Operands) -> Option<Lane> {
    let (value, format) = (x.f(0), x.format());
    let below_one = format.decode(format.encode(1.0) - 1);
    Some(match value {
        _ if value.is_nan() => Lane::nan(format),
        _ if value == 0.0 || value.is_infinite() => number(x, 0f64.copysign(value)),
        _ => number(x, (value - value.floor()).min(below_one)),
    })
}

fn logb(value: f64) -> f64 {
    match value {
        0.0 => f64::NEG_INFINITY,
        _ if !value.is_finite() => value.abs(),
        _ => libm::ilogb(value).into(),
    }
}

fn next_after(x: &Operands) -> Option<Lane> {
    let (from, toward) = (x.f(0), x.f(1));
    Some(match from {
        _ if from.is_nan() || toward.is_nan() => Lane::nan(x.format()),
        _ if from == toward => Lane::exact(x.u(1)),
        0.0 => Lane::exact(x.u(1) & x.result.sign_bit() | 1),
        _ if (from < toward) == (from > 0.0) => Lane::exact(x.u(0) + 1),
        _ => Lane::exact(x.u(0) - 1),
    })
}

fn both_finite(x: &Operands) -> bool {
    x.f(0).is_finite() && x.f(1).is_finite()
}

/// The operand that isn't a NaN, if there is one.
fn the_number(x: &Operands) -> f64 {
    if x.f(0).is_nan() { x.f(1) } else { x.f(0) }
}

/// Picks an operand as C's `fmin` does: zeros tie, and a signalling NaN may or may not win.
fn pick_number(x: &Operands, second: bool) -> Lane {
    let value = if second { x.f(1) } else { the_number(x) };
    let signals = (0..2).any(|at| x.format().class(x.u(at)) == 1);
    match value {
        _ if signals => either(x, value, f64::NAN),
        _ if x.f(0) == x.f(1) => either(x, value, x.f(1)),
        _ => number(x, value),
    }
}

fn pick_any_for_nan(x: &Operands, second: bool) -> Lane {
    let is_ordered = !x.f(0).is_nan() && !x.f(1).is_nan();
    if is_ordered { pick_number(x, second) } else { either(x, x.f(0), x.f(1)) }
}

/// The greater or lesser of two numbers, with -0 below +0.
fn extreme(x: &Operands, greater: bool) -> Option<f64> {
    let (a, b) = (x.f(0), x.f(1));
    a.partial_cmp(&b).map(|_| if a.total_cmp(&b).is_gt() == greater { a } else { b })
}

fn sign(value: f64) -> f64 {
    match value {
        0.0 => value,
        _ if value.is_nan() => 0.0,
        _ => value.signum(),
    }
}

fn gamma_sign(x: &Operands) -> Option<Lane> {
    let is_pole = x.f(0) <= 0.0 && x.f(0).fract() == 0.0;
    integer_if(x, x.f(0).is_finite() && !is_pole, libm::lgamma_r(x.f(0)).1)
}

fn sin_pi(value: f64) -> f64 {
    let turn = libm::remainder(value, 2.0);
    let folded = if turn.abs() > 0.5 { turn.signum() - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(value) } else { libm::sin(folded * PI) }
}

fn cos_pi(value: f64) -> f64 {
    libm::sin((0.5 - libm::remainder(value, 2.0).abs()) * PI)
}

/// `exp(exponent * log(base))`, with the special cases that follow from that.
fn real_power(base: f64, exponent: f64) -> f64 {
    if (exponent * libm::log(base)).is_nan() { f64::NAN } else { libm::pow(base.abs(), exponent) }
}

/// `llvm.powi` multiplies in any order, so each step may round, and may leave the range.
fn repeated_product(x: &Operands) -> Option<Lane> {
    let (format, value) = (x.format(), libm::pow(x.f(0), x.f(1)));
    let is_normal = |value| format.class(format.encode(value)) & 0x108 != 0;
    let lane = number(x, value);
    Some(if is_normal(value) && is_normal(1.0 / value) {
        lane.loosened(format, x.s(1).unsigned_abs().min(1 << 40) * 2 + 16)
    } else {
        Lane::wholly(x.result, lane.bits, Kind::Unspecified)
    })
}

fn root(value: f64, degree: i128) -> f64 {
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
