//! Functions of integers and booleans.

use super::Function::{self, Loose, Partial, Total};
use super::Operands;
use super::Spread::{self, All, Move};
use crate::value::{Kind, Lane, MAX_WIDTH, Scalar, low_bits};

const SIGNED: Spread = Spread::Order { signed: true };
const UNSIGNED: Spread = Spread::Order { signed: false };

pub fn named(name: &str) -> Option<Function> {
    instruction(name).or_else(|| promise(name)).or_else(|| library(name))
}

fn instruction(name: &str) -> Option<Function> {
    Some(match name {
        "IAdd" => Total(|x| x.u(0).wrapping_add(x.u(1)), Spread::Add),
        "ISub" => Total(|x| x.u(0).wrapping_sub(x.u(1)), Spread::Subtract),
        "IMul" => Total(|x| x.u(0).wrapping_mul(x.u(1)), Spread::Multiply),
        "SNegate" => Total(|x| x.u(0).wrapping_neg(), All),
        "UDiv" => Partial(|x| x.u(0).checked_div(x.u(1)), All),
        "UMod" => Partial(|x| x.u(0).checked_rem(x.u(1)), All),
        "SDiv" => Partial(|x| Some(x.s(0).checked_div(x.s(1))? as u128), All),
        "SRem" => Partial(|x| Some(x.s(0).checked_rem(x.s(1))? as u128), All),
        "SMod" => Partial(signed_modulus, All),
        "BitwiseAnd" | "LogicalAnd" => Total(|x| x.u(0) & x.u(1), Spread::And),
        "BitwiseOr" | "LogicalOr" => Total(|x| x.u(0) | x.u(1), Spread::Or),
        "BitwiseXor" | "LogicalXor" => Total(|x| x.u(0) ^ x.u(1), Spread::Xor),
        "Not" | "LogicalNot" => Total(|x| !x.u(0), Spread::Xor),
        "ShiftLeftLogical" => Partial(|x| Some(x.u(0) << shift(x)?), Move(1)),
        "ShiftRightLogical" => Partial(|x| Some(x.u(0) >> shift(x)?), Move(1)),
        "ShiftRightArithmetic" => Partial(|x| Some((x.s(0) >> shift(x)?) as u128), Move(1)),
        "UConvert" => Total(|x| x.u(0), Spread::Resize),
        "SConvert" => Total(|x| x.s(0) as u128, Move(1)),
        "SatConvertUToU" => Total(|x| x.u(0).min(x.result.mask()), All),
        "SatConvertUToS" => Total(|x| x.u(0).min(x.result.mask() >> 1), All),
        "SatConvertSToU" => Total(|x| (x.s(0).max(0) as u128).min(x.result.mask()), All),
        "SatConvertSToS" => Total(|x| saturate(x, x.s(0)), All),
        "IEqual" | "LogicalEqual" | "PtrEqual" => Total(|x| (x.u(0) == x.u(1)).into(), Spread::Equality),
        "INotEqual" | "LogicalNotEqual" | "PtrNotEqual" => Total(|x| (x.u(0) != x.u(1)).into(), Spread::Equality),
        "ULessThan" => Total(|x| (x.u(0) < x.u(1)).into(), UNSIGNED),
        "ULessThanEqual" => Total(|x| (x.u(0) <= x.u(1)).into(), UNSIGNED),
        "UGreaterThan" => Total(|x| (x.u(0) > x.u(1)).into(), UNSIGNED),
        "UGreaterThanEqual" => Total(|x| (x.u(0) >= x.u(1)).into(), UNSIGNED),
        "SLessThan" => Total(|x| (x.s(0) < x.s(1)).into(), SIGNED),
        "SLessThanEqual" => Total(|x| (x.s(0) <= x.s(1)).into(), SIGNED),
        "SGreaterThan" => Total(|x| (x.s(0) > x.s(1)).into(), SIGNED),
        "SGreaterThanEqual" => Total(|x| (x.s(0) >= x.s(1)).into(), SIGNED),
        "BitCount" | "popcount" => Total(|x| x.u(0).count_ones().into(), All),
        "BitReverse" => Total(|x| x.u(0).reverse_bits() >> (MAX_WIDTH - x.width()), Move(1)),
        "BitFieldInsert" => Partial(insert_field, Move(2)),
        "BitFieldUExtract" => Partial(|x| extract_field(x, false), Move(1)),
        "BitFieldSExtract" => Partial(|x| extract_field(x, true), Move(1)),
        "BitwiseFunction" => Total(truth_table, All),
        _ => return None,
    })
}

/// What LLVM's flags promise, and its overflow intrinsics test.
fn promise(name: &str) -> Option<Function> {
    let holds: fn(&Operands) -> u128 = match name {
        "nuw IAdd" => |x| fits_unsigned(x, x.u(0).checked_add(x.u(1))),
        "nuw ISub" => |x| fits_unsigned(x, x.u(0).checked_sub(x.u(1))),
        "nuw IMul" => |x| fits_unsigned(x, x.u(0).checked_mul(x.u(1))),
        "nuw ShiftLeftLogical" => |x| fits_unsigned(x, shifted_unsigned(x)),
        "nsw IAdd" => |x| fits_signed(x, x.s(0).checked_add(x.s(1))),
        "nsw ISub" => |x| fits_signed(x, x.s(0).checked_sub(x.s(1))),
        "nsw IMul" => |x| fits_signed(x, x.s(0).checked_mul(x.s(1))),
        "nsw SNegate" => |x| fits_signed(x, x.s(0).checked_neg()),
        "nsw ShiftLeftLogical" => |x| fits_signed(x, shifted_signed(x)),
        "same signed value" => |x| (x.s(0) == x.s(1)).into(),
        "exact UDiv" => |x| (x.u(0).checked_rem(x.u(1)) == Some(0)).into(),
        "exact SDiv" => |x| (x.s(0).checked_rem(x.s(1)) == Some(0)).into(),
        "exact ShiftRightLogical" | "exact ShiftRightArithmetic" => {
            |x| (u128::from(x.u(0).trailing_zeros()) >= x.u(1)).into()
        }
        "disjoint" => |x| (x.u(0) & x.u(1) == 0).into(),
        "samesign" => |x| ((x.s(0) < 0) == (x.s(1) < 0)).into(),
        _ => return None,
    };
    Some(Total(holds, All))
}

fn library(name: &str) -> Option<Function> {
    Some(match name {
        // A missing operand reads as zero.
        "nonzero" => Total(|x| (x.u(0) != 0).into(), Spread::Equality),
        "negative" => Total(|x| (x.s(0) < 0).into(), Move(1)),
        "nneg" => Total(|x| (x.s(0) >= 0).into(), SIGNED),
        "s_abs" => Total(|x| x.s(0).unsigned_abs(), All),
        "u_abs" => Total(|x| x.u(0), Move(1)),
        "s_abs_diff" => Total(|x| x.s(0).abs_diff(x.s(1)), All),
        "u_abs_diff" => Total(|x| x.u(0).abs_diff(x.u(1)), All),
        "s_add_sat" => Total(|x| saturate(x, x.s(0).saturating_add(x.s(1))), All),
        "u_add_sat" => Total(|x| x.u(0).saturating_add(x.u(1)).min(x.result.mask()), All),
        "s_sub_sat" => Total(|x| saturate(x, x.s(0).saturating_sub(x.s(1))), All),
        "u_sub_sat" => Total(|x| x.u(0).saturating_sub(x.u(1)), All),
        "s_hadd" => Total(|x| ((x.s(0) & x.s(1)) + ((x.s(0) ^ x.s(1)) >> 1)) as u128, All),
        "u_hadd" => Total(|x| x.u(0).midpoint(x.u(1)), All),
        "s_rhadd" => Total(|x| ((x.s(0) | x.s(1)) - ((x.s(0) ^ x.s(1)) >> 1)) as u128, All),
        "u_rhadd" => Total(|x| (x.u(0) | x.u(1)) - ((x.u(0) ^ x.u(1)) >> 1), All),
        "s_max" => Total(|x| x.s(0).max(x.s(1)) as u128, All),
        "u_max" => Total(|x| x.u(0).max(x.u(1)), All),
        "s_min" => Total(|x| x.s(0).min(x.s(1)) as u128, All),
        "u_min" => Total(|x| x.u(0).min(x.u(1)), All),
        "s_clamp" => Partial(|x| clamp(x.s(0), x.s(1), x.s(2)).map(|value| value as u128), All),
        "u_clamp" => Partial(|x| clamp(x.u(0), x.u(1), x.u(2)), All),
        "s_mul_hi" | "s_mad_hi" => Total(|x| signed_high(x).wrapping_add(x.u(2)), All),
        "u_mul_hi" | "u_mad_hi" => Total(|x| unsigned_high(x).wrapping_add(x.u(2)), All),
        "s_mad_sat" => Total(|x| saturate(x, x.s(0).saturating_mul(x.s(1)).saturating_add(x.s(2))), All),
        "u_mad_sat" => Total(|x| x.u(0).saturating_mul(x.u(1)).saturating_add(x.u(2)).min(x.result.mask()), All),
        "s_mul24" | "s_mad24" => Loose(|x| multiply_24(x, |x, at| x.s(at) == Scalar::Int(24).signed(x.u(at)))),
        "u_mul24" | "u_mad24" => Loose(|x| multiply_24(x, |x, at| x.u(at) < 1 << 24)),
        "s_upsample" | "u_upsample" => Total(|x| x.u(0).unbounded_shl(x.width()) | x.u(1), Move(2)),
        "clz" => Total(|x| (x.u(0).leading_zeros() + x.width() - MAX_WIDTH).into(), All),
        "ctz" => Total(|x| x.u(0).trailing_zeros().min(x.width()).into(), All),
        "rotate" => Total(|x| funnel(x, x.u(0), x.u(1) % u128::from(x.width())), Move(1)),
        "bitselect" => Total(|x| (x.u(0) & !x.u(2)) | (x.u(1) & x.u(2)), Move(2)),
        "SSign" => Total(|x| x.s(0).signum() as u128, All),
        "FindILsb" => Total(|x| highest_bit(x.u(0) & x.u(0).wrapping_neg()), All),
        "FindUMsb" => Total(|x| highest_bit(x.u(0)), All),
        "FindSMsb" => Total(|x| highest_bit(x.s(0).max(!x.s(0)) as u128), All),
        "bswap" => Total(|x| x.u(0).swap_bytes() >> (MAX_WIDTH - x.width()), Move(1)),
        "fshl" => Total(|x| funnel(x, x.u(1), x.u(2) % u128::from(x.width())), Move(2)),
        "fshr" => Total(|x| funnel(x, x.u(1), u128::from(x.width()) - x.u(2) % u128::from(x.width())), Move(2)),
        "scmp" => Total(|x| x.s(0).cmp(&x.s(1)) as i128 as u128, All),
        "ucmp" => Total(|x| x.u(0).cmp(&x.u(1)) as i128 as u128, All),
        "clmul" => Total(carryless_product, All),
        "sshl.sat" => Partial(saturating_signed_shift, All),
        "ushl.sat" => Partial(|x| shift(x).map(|_| shifted_unsigned(x).unwrap_or(u128::MAX).min(x.result.mask())), All),
        "smul.fix" => Loose(|x| fixed_point(x, true, false, fixed_product)),
        "umul.fix" => Loose(|x| fixed_point(x, false, false, fixed_product)),
        "smul.fix.sat" => Loose(|x| fixed_point(x, true, true, fixed_product)),
        "umul.fix.sat" => Loose(|x| fixed_point(x, false, true, fixed_product)),
        "sdiv.fix" => Loose(|x| fixed_point(x, true, false, fixed_quotient)),
        "udiv.fix" => Loose(|x| fixed_point(x, false, false, fixed_quotient)),
        "sdiv.fix.sat" => Loose(|x| fixed_point(x, true, true, fixed_quotient)),
        "udiv.fix.sat" => Loose(|x| fixed_point(x, false, true, fixed_quotient)),
        "nand" => Total(|x| !(x.u(0) & x.u(1)), Spread::And),
        "uinc_wrap" => Total(|x| if x.u(0) >= x.u(1) { 0 } else { x.u(0) + 1 }, All),
        "udec_wrap" => Total(|x| x.u(0).wrapping_sub(1).min(x.u(1)), All),
        "usub_cond" => Total(|x| x.u(0).checked_sub(x.u(1)).unwrap_or(x.u(0)), All),
        _ => return None,
    })
}

/// The second operand as a shift amount, if it is less than the width.
fn shift(x: &Operands) -> Option<u32> {
    (x.u(1) < x.width().into()).then_some(x.u(1) as u32)
}

fn shifted_unsigned(x: &Operands) -> Option<u128> {
    x.u(0).checked_mul(1 << shift(x)?)
}

fn shifted_signed(x: &Operands) -> Option<i128> {
    let amount = shift(x)?;
    Some(x.s(0) << amount).filter(|shifted| shifted >> amount == x.s(0))
}

fn saturating_signed_shift(x: &Operands) -> Option<u128> {
    let limit = if x.s(0) < 0 { i128::MIN } else { i128::MAX };
    shift(x).map(|_| saturate(x, shifted_signed(x).unwrap_or(limit)))
}

fn fits_unsigned(x: &Operands, value: Option<u128>) -> u128 {
    value.is_some_and(|value| value <= x.types[0].mask()).into()
}

fn fits_signed(x: &Operands, value: Option<i128>) -> u128 {
    value.is_some_and(|value| x.types[0].signed(value as u128) == value).into()
}

/// Clamps to the signed range of the result.
fn saturate(x: &Operands, value: i128) -> u128 {
    let max = (x.result.mask() >> 1) as i128;
    value.clamp(!max, max) as u128
}

fn clamp<T: Ord>(value: T, low: T, high: T) -> Option<T> {
    (low <= high).then(|| value.clamp(low, high))
}

fn signed_modulus(x: &Operands) -> Option<u128> {
    let remainder = x.s(0).checked_rem(x.s(1))?;
    let has_wrong_sign = remainder != 0 && (remainder < 0) != (x.s(1) < 0);
    Some((remainder + if has_wrong_sign { x.s(1) } else { 0 }) as u128)
}

fn unsigned_high(x: &Operands) -> u128 {
    let (low, high) = x.u(0).carrying_mul(x.u(1), 0);
    high << (MAX_WIDTH - x.width()) | low.unbounded_shr(x.width())
}

fn signed_high(x: &Operands) -> u128 {
    let correction = |this, other| if x.s(this) < 0 { x.u(other) } else { 0 };
    unsigned_high(x).wrapping_sub(correction(0, 1)).wrapping_sub(correction(1, 0))
}

/// The result is implementation-defined unless both factors fit in 24 bits.
fn multiply_24(x: &Operands, fits: fn(&Operands, usize) -> bool) -> Option<Lane> {
    let open = if fits(x, 0) && fits(x, 1) { 0 } else { u128::MAX };
    let bits = x.u(0).wrapping_mul(x.u(1)).wrapping_add(x.u(2));
    Some(Lane::partly(x.result, bits, open, Kind::Unspecified))
}

/// Shifts the first operand left, with the top of `low` coming in.
fn funnel(x: &Operands, low: u128, amount: u128) -> u128 {
    x.u(0).unbounded_shl(amount as u32) | low.unbounded_shr(x.width() - amount as u32)
}

fn highest_bit(bits: u128) -> u128 {
    bits.checked_ilog2().map_or(u128::MAX, u128::from)
}

fn carryless_product(x: &Operands) -> u128 {
    (0..x.width()).filter(|bit| x.u(1) >> bit & 1 == 1).fold(0, |sum, bit| sum ^ (x.u(0) << bit))
}

/// The offset and count in the operands from `at`, if that field lies in the first operand.
fn field(x: &Operands, at: usize) -> Option<(u32, u32)> {
    (x.u(at).checked_add(x.u(at + 1))? <= x.width().into()).then_some((x.u(at) as u32, x.u(at + 1) as u32))
}

fn insert_field(x: &Operands) -> Option<u128> {
    let (offset, count) = field(x, 2)?;
    let mask = low_bits(count).unbounded_shl(offset);
    Some((x.u(0) & !mask) | (x.u(1).unbounded_shl(offset) & mask))
}

fn extract_field(x: &Operands, signed: bool) -> Option<u128> {
    let (offset, count) = field(x, 1)?;
    let bits = x.u(0).unbounded_shr(offset) & low_bits(count);
    Some(if signed && count > 0 { Scalar::Int(count as u8).signed(bits) as u128 } else { bits })
}

/// Looks each three bits up in the fourth operand.
fn truth_table(x: &Operands) -> u128 {
    let term = |row: u32, at: usize| {
        if row >> at & 1 == 1 { x.u(at) } else { !x.u(at) }
    };
    let rows = (0..8).filter(|row| x.u(3) >> row & 1 == 1);
    rows.fold(0, |bits, row| bits | (term(row, 0) & term(row, 1) & term(row, 2)))
}

/// A fraction's numerator and denominator, from two operands and the fixed point's unit.
type Fraction = fn(i128, i128, i128) -> Option<(i128, i128)>;

fn fixed_product(a: i128, b: i128, unit: i128) -> Option<(i128, i128)> {
    Some((a.checked_mul(b)?, unit))
}

fn fixed_quotient(a: i128, b: i128, unit: i128) -> Option<(i128, i128)> {
    Some((a.checked_mul(unit)?, b))
}

/// LLVM's fixed-point intrinsics, which may round either way.
fn fixed_point(x: &Operands, signed: bool, saturating: bool, fraction: Fraction) -> Option<Lane> {
    let operand = |at| if signed { x.s(at) } else { x.u(at) as i128 };
    let exact = (x.width() <= 64 && x.u(2) <= 64).then(|| fraction(operand(0), operand(1), 1 << x.u(2)));
    let Some((numerator, denominator)) = exact.flatten() else {
        return Some(Lane::void(x.result, Kind::Unknown));
    };
    let max = (x.result.mask() >> u32::from(signed)) as i128;
    let min = if signed { !max } else { 0 };
    let fit = |value: i128| {
        let clamped = value.clamp(min, max);
        (saturating || clamped == value).then(|| Lane::exact(clamped as u128 & x.result.mask()))
    };
    let toward_zero = numerator.checked_div(denominator)?;
    let away = toward_zero + (numerator % denominator).signum() * denominator.signum();
    Some(fit(toward_zero)?.or(fit(away)?, x.result, Kind::Unspecified))
}
