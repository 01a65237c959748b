//! The longer functions of integers, for the table of operations.

use super::Operands;
use crate::value::{Lane, LaneKind, MAX_WIDTH, Scalar, low_bits};

/// Up to this width and scale, a fixed-point product or quotient is exact in an `i128`.
const MAX_FIXED_POINT_BITS: u32 = 64;

/// The second operand as a shift amount, if it is less than the width.
pub fn shift(x: &Operands) -> Option<u32> {
    (x.u(1) < x.width().into()).then_some(x.u(1) as u32)
}

pub fn shifted_unsigned(x: &Operands) -> Option<u128> {
    x.u(0).checked_mul(1 << shift(x)?)
}

pub fn shifted_signed(x: &Operands) -> Option<i128> {
    let amount = shift(x)?;
    Some(x.s(0) << amount).filter(|shifted| shifted >> amount == x.s(0))
}

pub fn saturating_signed_shift(x: &Operands) -> Option<u128> {
    let limit = if x.s(0) < 0 { i128::MIN } else { i128::MAX };
    shift(x).map(|_| saturate(x, shifted_signed(x).unwrap_or(limit)))
}

pub fn fits_unsigned(x: &Operands, value: Option<u128>) -> u128 {
    value.is_some_and(|value| value <= x.types[0].mask()).into()
}

pub fn fits_signed(x: &Operands, value: Option<i128>) -> u128 {
    value.is_some_and(|value| x.types[0].signed(value as u128) == value).into()
}

/// Clamps to the signed range of the result.
pub fn saturate(x: &Operands, value: i128) -> u128 {
    let max = (x.result.mask() >> 1) as i128;
    value.clamp(!max, max) as u128
}

pub fn clamp<T: Ord>(value: T, low: T, high: T) -> Option<T> {
    (low <= high).then(|| value.clamp(low, high))
}

pub fn signed_modulus(x: &Operands) -> Option<u128> {
    let remainder = x.s(0).checked_rem(x.s(1))?;
    let has_wrong_sign = remainder != 0 && (remainder < 0) != (x.s(1) < 0);
    Some((remainder + if has_wrong_sign { x.s(1) } else { 0 }) as u128)
}

pub fn unsigned_high(x: &Operands) -> u128 {
    let (low, high) = x.u(0).carrying_mul(x.u(1), 0);
    high << (MAX_WIDTH - x.width()) | low.unbounded_shr(x.width())
}

pub fn signed_high(x: &Operands) -> u128 {
    let correction = |this, other| if x.s(this) < 0 { x.u(other) } else { 0 };
    unsigned_high(x).wrapping_sub(correction(0, 1)).wrapping_sub(correction(1, 0))
}

/// The result is implementation-defined unless both factors fit in 24 bits.
pub fn multiply_24(x: &Operands, fits: fn(&Operands, usize) -> bool) -> Option<Lane> {
    let open = if fits(x, 0) && fits(x, 1) { 0 } else { u128::MAX };
    let bits = x.u(0).wrapping_mul(x.u(1)).wrapping_add(x.u(2));
    Some(Lane::partly(x.result, bits, open, LaneKind::Unspecified))
}

/// Shifts the first operand left, with the top of `low` coming in.
pub fn funnel(x: &Operands, low: u128, amount: u128) -> u128 {
    x.u(0).unbounded_shl(amount as u32) | low.unbounded_shr(x.width() - amount as u32)
}

pub fn highest_bit(bits: u128) -> u128 {
    bits.checked_ilog2().map_or(u128::MAX, u128::from)
}

pub fn carryless_product(x: &Operands) -> u128 {
    (0..x.width()).filter(|bit| x.u(1) >> bit & 1 == 1).fold(0, |sum, bit| sum ^ (x.u(0) << bit))
}

/// The offset and count in the operands from `at`, if that field lies in the first operand.
fn field(x: &Operands, at: usize) -> Option<(u32, u32)> {
    (x.u(at).checked_add(x.u(at + 1))? <= x.width().into()).then_some((x.u(at) as u32, x.u(at + 1) as u32))
}

pub fn insert_field(x: &Operands) -> Option<u128> {
    let (offset, count) = field(x, 2)?;
    let mask = low_bits(count).unbounded_shl(offset);
    Some((x.u(0) & !mask) | (x.u(1).unbounded_shl(offset) & mask))
}

pub fn extract_field(x: &Operands, signed: bool) -> Option<u128> {
    let (offset, count) = field(x, 1)?;
    let bits = x.u(0).unbounded_shr(offset) & low_bits(count);
    Some(if signed && count > 0 { Scalar::Int(count as u8).signed(bits) as u128 } else { bits })
}

/// Looks each three bits up in the fourth operand.
pub fn truth_table(x: &Operands) -> u128 {
    let term = |row: u32, at: usize| {
        if row >> at & 1 == 1 { x.u(at) } else { !x.u(at) }
    };
    let rows = (0..8).filter(|row| x.u(3) >> row & 1 == 1);
    rows.fold(0, |bits, row| bits | (term(row, 0) & term(row, 1) & term(row, 2)))
}

/// The exact result of a fixed-point operation, before it is rounded.
pub struct Fraction {
    numerator: i128,
    denominator: i128,
}

pub fn fixed_product(a: i128, b: i128, unit: i128) -> Option<Fraction> {
    Some(Fraction { numerator: a.checked_mul(b)?, denominator: unit })
}

pub fn fixed_quotient(a: i128, b: i128, unit: i128) -> Option<Fraction> {
    Some(Fraction { numerator: a.checked_mul(unit)?, denominator: b })
}

/// LLVM's fixed-point intrinsics, which may round either way.
pub fn fixed_point(
    x: &Operands,
    signed: bool,
    saturating: bool,
    fraction: fn(i128, i128, i128) -> Option<Fraction>,
) -> Option<Lane> {
    let operand = |at| if signed { x.s(at) } else { x.u(at) as i128 };
    let is_narrow = x.width() <= MAX_FIXED_POINT_BITS && x.u(2) <= MAX_FIXED_POINT_BITS.into();
    let exact = is_narrow.then(|| fraction(operand(0), operand(1), 1 << x.u(2)));
    let Some(Fraction { numerator, denominator }) = exact.flatten() else {
        return Some(Lane::arbitrary(x.result, LaneKind::Unknown));
    };
    let max = (x.result.mask() >> u32::from(signed)) as i128;
    let min = if signed { !max } else { 0 };
    let fit = |value: i128| {
        let clamped = value.clamp(min, max);
        (saturating || clamped == value).then(|| Lane::exact(clamped as u128 & x.result.mask()))
    };
    let toward_zero = numerator.checked_div(denominator)?;
    let away = toward_zero + (numerator % denominator).signum() * denominator.signum();
    Some(fit(toward_zero)?.or(fit(away)?, x.result, LaneKind::Unspecified))
}
