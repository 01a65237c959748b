//! Every scalar operation, with what it gives for plain values.
//!
//! An operation of SPIR-V, OpenCL.std or GLSL.std.450 is spelt as its specification spells it. The
//! ulps are those of OpenCL's full profile. An operand that isn't passed reads as zero.

use std::f64::consts::PI;

use rspirv::spirv::{GlslStd450Op as GlslOp, Op as SpirvOp, OpenclStd100Op as OpenClOp};

use super::LaneFunction::{self, Loose, Partial, Real, Total};
use super::Precision::{Exact, Ieee, Native, Ulps};
use super::Propagation::{self, All, Move, Sign};
use super::float::*;
use super::integer::*;
use crate::value::{FloatClass, MAX_WIDTH, Scalar};

const SIGNED: Propagation = Propagation::Order { signed: true };
const UNSIGNED: Propagation = Propagation::Order { signed: false };

/// Scaling by more than this takes any double to zero or infinity, so clamping to it changes nothing.
const MAX_SCALE: i128 = 5000;

/// TF32 drops 13 of a float's fraction bits.
const TF32_ULPS: u32 = 1 << 13;

/// Defines [`LaneOp`] with one variant for each row, so that none can lack a meaning. Names after
/// a `|` are other opcodes of the same instruction set that mean the same.
macro_rules! lane_ops {
    (
        $(from $set:ident by $lookup:ident { $($name:ident $(| $alias:ident)* => $function:expr,)* })*
        own { $($own:ident => $own_function:expr,)* }
    ) => {
        /// An operation that is applied to each lane on its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types, reason = "OpenCL.std spells its names so")]
        pub enum LaneOp {
            $($($name,)*)*
            $($own,)*
        }

        impl LaneOp {
            pub fn function(self) -> LaneFunction {
                match self {
                    $($(Self::$name => $function,)*)*
                    $(Self::$own => $own_function,)*
                }
            }

            $(pub fn $lookup(op: $set) -> Option<Self> {
                match op {
                    $($set::$name $(| $set::$alias)* => Some(Self::$name),)*
                    _ => None,
                }
            })*
        }
    };
}

lane_ops! {
    from SpirvOp by from_spirv {
        IAdd => Total(|x| x.u(0).wrapping_add(x.u(1)), Propagation::Add),
        ISub => Total(|x| x.u(0).wrapping_sub(x.u(1)), Propagation::Subtract),
        IMul => Total(|x| x.u(0).wrapping_mul(x.u(1)), Propagation::Multiply),
        SNegate => Total(|x| x.u(0).wrapping_neg(), All),
        UDiv => Partial(|x| x.u(0).checked_div(x.u(1)), All),
        UMod => Partial(|x| x.u(0).checked_rem(x.u(1)), All),
        SDiv => Partial(|x| Some(x.s(0).checked_div(x.s(1))? as u128), All),
        SRem => Partial(|x| Some(x.s(0).checked_rem(x.s(1))? as u128), All),
        SMod => Partial(signed_modulus, All),
        BitwiseAnd | LogicalAnd => Total(|x| x.u(0) & x.u(1), Propagation::And),
        BitwiseOr | LogicalOr => Total(|x| x.u(0) | x.u(1), Propagation::Or),
        BitwiseXor => Total(|x| x.u(0) ^ x.u(1), Propagation::Xor),
        Not | LogicalNot => Total(|x| !x.u(0), Propagation::Xor),
        ShiftLeftLogical => Partial(|x| Some(x.u(0) << shift(x)?), Move(1)),
        ShiftRightLogical => Partial(|x| Some(x.u(0) >> shift(x)?), Move(1)),
        ShiftRightArithmetic => Partial(|x| Some((x.s(0) >> shift(x)?) as u128), Move(1)),
        UConvert => Total(|x| x.u(0), Propagation::Resize),
        SConvert => Total(|x| x.s(0) as u128, Move(1)),
        SatConvertUToS => Total(|x| x.u(0).min(x.result.mask() >> 1), All),
        SatConvertSToU => Total(|x| (x.s(0).max(0) as u128).min(x.result.mask()), All),
        IEqual | LogicalEqual | PtrEqual => Total(|x| (x.u(0) == x.u(1)).into(), Propagation::Equality),
        INotEqual | LogicalNotEqual | PtrNotEqual => Total(|x| (x.u(0) != x.u(1)).into(), Propagation::Equality),
        ULessThan => Total(|x| (x.u(0) < x.u(1)).into(), UNSIGNED),
        ULessThanEqual => Total(|x| (x.u(0) <= x.u(1)).into(), UNSIGNED),
        UGreaterThan => Total(|x| (x.u(0) > x.u(1)).into(), UNSIGNED),
        UGreaterThanEqual => Total(|x| (x.u(0) >= x.u(1)).into(), UNSIGNED),
        SLessThan => Total(|x| (x.s(0) < x.s(1)).into(), SIGNED),
        SLessThanEqual => Total(|x| (x.s(0) <= x.s(1)).into(), SIGNED),
        SGreaterThan => Total(|x| (x.s(0) > x.s(1)).into(), SIGNED),
        SGreaterThanEqual => Total(|x| (x.s(0) >= x.s(1)).into(), SIGNED),
        BitCount => Total(|x| x.u(0).count_ones().into(), All),
        BitReverse => Total(|x| x.u(0).reverse_bits() >> (MAX_WIDTH - x.width()), Move(1)),
        BitFieldInsert => Partial(insert_field, Move(2)),
        BitFieldUExtract => Partial(|x| extract_field(x, false), Move(1)),
        BitFieldSExtract => Partial(|x| extract_field(x, true), Move(1)),
        BitwiseFunctionINTEL => Total(truth_table, All),

        // An `f64` has over twice the digits of the narrower formats, so rounding twice does no harm.
        FAdd => Real(|x| x.f(0) + x.f(1), Exact),
        FSub => Real(|x| x.f(0) - x.f(1), Exact),
        FMul | VectorTimesScalar => Real(|x| x.f(0) * x.f(1), Exact),
        FDiv => Real(|x| x.f(0) / x.f(1), Ieee(3)),
        FRem => Loose(|x| (x.f(1) != 0.0).then(|| remainder(x, x.f(0) % x.f(1)))),
        FMod => Loose(|x| (x.f(1) != 0.0).then(|| remainder(x, modulus(x.f(0), x.f(1))))),
        FNegate => Total(|x| x.u(0) ^ x.result.sign_bit(), Sign),
        FConvert => Real(|x| x.f(0), Exact),
        ConvertFToU => Partial(|x| to_integer(x, false), All),
        ConvertFToS => Partial(|x| to_integer(x, true), All),
        ConvertUToF => Total(|x| from_integer(x, false, x.u(0)), All),
        ConvertSToF => Total(|x| from_integer(x, x.s(0) < 0, x.s(0).unsigned_abs()), All),
        FOrdEqual => Total(|x| compares(x, EQUAL), All),
        FOrdGreaterThan => Total(|x| compares(x, GREATER), All),
        FOrdGreaterThanEqual => Total(|x| compares(x, GREATER | EQUAL), All),
        FOrdLessThan => Total(|x| compares(x, LESS), All),
        FOrdLessThanEqual => Total(|x| compares(x, LESS | EQUAL), All),
        FOrdNotEqual | LessOrGreater => Total(|x| compares(x, LESS | GREATER), All),
        Ordered => Total(|x| compares(x, LESS | GREATER | EQUAL), All),
        Unordered => Total(|x| compares(x, UNORDERED), All),
        FUnordEqual => Total(|x| compares(x, UNORDERED | EQUAL), All),
        FUnordGreaterThan => Total(|x| compares(x, UNORDERED | GREATER), All),
        FUnordGreaterThanEqual => Total(|x| compares(x, UNORDERED | GREATER | EQUAL), All),
        FUnordLessThan => Total(|x| compares(x, UNORDERED | LESS), All),
        FUnordLessThanEqual => Total(|x| compares(x, UNORDERED | LESS | EQUAL), All),
        FUnordNotEqual => Total(|x| compares(x, UNORDERED | LESS | GREATER), All),
        IsNan => Total(|x| x.f(0).is_nan().into(), All),
        IsInf => Total(|x| x.f(0).is_infinite().into(), All),
        IsFinite => Total(|x| x.f(0).is_finite().into(), All),
        IsNormal => Total(|x| FloatClass::NORMAL.contains(x.format().class(x.u(0))).into(), All),
        SignBitSet => Total(|x| (x.s(0) < 0).into(), All),
        RoundFToTF32INTEL => Real(|x| x.f(0), Ulps(TF32_ULPS)),
    }

    from OpenClOp by from_opencl {
        popcount => LaneOp::BitCount.function(),
        s_abs => Total(|x| x.s(0).unsigned_abs(), All),
        u_abs => Total(|x| x.u(0), Move(1)),
        s_abs_diff => Total(|x| x.s(0).abs_diff(x.s(1)), All),
        u_abs_diff => Total(|x| x.u(0).abs_diff(x.u(1)), All),
        s_add_sat => Total(|x| saturate(x, x.s(0).saturating_add(x.s(1))), All),
        u_add_sat => Total(|x| x.u(0).saturating_add(x.u(1)).min(x.result.mask()), All),
        s_sub_sat => Total(|x| saturate(x, x.s(0).saturating_sub(x.s(1))), All),
        u_sub_sat => Total(|x| x.u(0).saturating_sub(x.u(1)), All),
        s_hadd => Total(|x| ((x.s(0) & x.s(1)) + ((x.s(0) ^ x.s(1)) >> 1)) as u128, All),
        u_hadd => Total(|x| x.u(0).midpoint(x.u(1)), All),
        s_rhadd => Total(|x| ((x.s(0) | x.s(1)) - ((x.s(0) ^ x.s(1)) >> 1)) as u128, All),
        u_rhadd => Total(|x| (x.u(0) | x.u(1)) - ((x.u(0) ^ x.u(1)) >> 1), All),
        s_max => Total(|x| x.s(0).max(x.s(1)) as u128, All),
        u_max => Total(|x| x.u(0).max(x.u(1)), All),
        s_min => Total(|x| x.s(0).min(x.s(1)) as u128, All),
        u_min => Total(|x| x.u(0).min(x.u(1)), All),
        s_clamp => Partial(|x| clamp(x.s(0), x.s(1), x.s(2)).map(|value| value as u128), All),
        u_clamp => Partial(|x| clamp(x.u(0), x.u(1), x.u(2)), All),
        s_mul_hi | s_mad_hi => Total(|x| signed_high(x).wrapping_add(x.u(2)), All),
        u_mul_hi | u_mad_hi => Total(|x| unsigned_high(x).wrapping_add(x.u(2)), All),
        s_mad_sat => Total(|x| saturate(x, x.s(0).saturating_mul(x.s(1)).saturating_add(x.s(2))), All),
        u_mad_sat => Total(|x| x.u(0).saturating_mul(x.u(1)).saturating_add(x.u(2)).min(x.result.mask()), All),
        s_mul24 | s_mad24 => Loose(|x| multiply_24(x, |x, at| x.s(at) == Scalar::Int(24).signed(x.u(at)))),
        u_mul24 | u_mad24 => Loose(|x| multiply_24(x, |x, at| x.u(at) < 1 << 24)),
        s_upsample | u_upsample => Total(|x| x.u(0).unbounded_shl(x.width()) | x.u(1), Move(2)),
        clz => Total(|x| (x.u(0).leading_zeros() + x.width() - MAX_WIDTH).into(), All),
        ctz => Total(|x| x.u(0).trailing_zeros().min(x.width()).into(), All),
        rotate => Total(|x| funnel(x, x.u(0), x.u(1) % u128::from(x.width())), Move(1)),
        bitselect => Total(|x| (x.u(0) & !x.u(2)) | (x.u(1) & x.u(2)), Move(2)),

        fabs => Total(|x| x.u(0) & !x.result.sign_bit(), Sign),
        copysign => Total(|x| x.u(0) ^ ((x.u(0) ^ x.u(1)) & x.result.sign_bit()), Sign),
        ceil => Real(|x| x.f(0).ceil(), Exact),
        floor => Real(|x| x.f(0).floor(), Exact),
        trunc => Real(|x| x.f(0).trunc(), Exact),
        round => Real(|x| x.f(0).round(), Exact),
        rint => Real(|x| x.f(0).round_ties_even(), Exact),
        fmod => Real(|x| x.f(0) % x.f(1), Ieee(0)),
        remainder => Real(|x| libm::remainder(x.f(0), x.f(1)), Exact),
        fdim => Real(|x| libm::fdim(x.f(0), x.f(1)), Exact),
        fma => Real(fused, Exact),
        mad => Loose(maybe_fused),
        ldexp => Real(|x| libm::scalbn(x.f(0), x.s(1).clamp(-MAX_SCALE, MAX_SCALE) as i32), Exact),
        frexp => Real(|x| libm::frexp(x.f(0)).0, Exact),
        modf => Real(|x| libm::modf(x.f(0)).0, Exact),
        fract => Loose(fraction),
        ilogb => Loose(|x| integer_if(x, x.f(0).is_finite() && x.f(0) != 0.0, libm::ilogb(x.f(0)))),
        logb => Real(|x| logb(x.f(0)), Exact),
        nan => Real(|_| f64::NAN, Exact),
        nextafter => Loose(next_after),
        fmin => Loose(|x| Some(pick_number(x, x.f(1) < x.f(0)))),
        fmax => Loose(|x| Some(pick_number(x, x.f(0) < x.f(1)))),
        minmag => Loose(|x| Some(pick_number(x, (x.f(1).abs(), x.f(1)) < (x.f(0).abs(), x.f(0))))),
        maxmag => Loose(|x| Some(pick_number(x, (x.f(0).abs(), x.f(0)) < (x.f(1).abs(), x.f(1))))),
        fmin_common => Loose(|x| both_finite(x).then(|| pick_number(x, x.f(1) < x.f(0)))),
        fmax_common => Loose(|x| both_finite(x).then(|| pick_number(x, x.f(0) < x.f(1)))),
        step => Real(|x| if x.f(1) < x.f(0) { 0.0 } else { 1.0 }, Exact),
        sign => Real(|x| sign(x.f(0)), Exact),
        sqrt => Real(|x| x.f(0).sqrt(), Ieee(3)),
        rsqrt => Real(|x| 1.0 / x.f(0).sqrt(), Ulps(2)),
        cbrt => Real(|x| libm::cbrt(x.f(0)), Ulps(2)),
        hypot => Real(|x| libm::hypot(x.f(0), x.f(1)), Ulps(4)),
        sin => Real(|x| libm::sin(x.f(0)), Ulps(4)),
        cos => Real(|x| libm::cos(x.f(0)), Ulps(4)),
        tan => Real(|x| libm::tan(x.f(0)), Ulps(5)),
        sinpi => Real(|x| sin_pi(x.f(0)), Ulps(4)),
        cospi => Real(|x| cos_pi(x.f(0)), Ulps(4)),
        tanpi => Real(|x| sin_pi(x.f(0)) / cos_pi(x.f(0)), Ulps(6)),
        asin => Real(|x| libm::asin(x.f(0)), Ulps(4)),
        acos => Real(|x| libm::acos(x.f(0)), Ulps(4)),
        atan => Real(|x| libm::atan(x.f(0)), Ulps(5)),
        atan2 => Real(|x| libm::atan2(x.f(0), x.f(1)), Ulps(6)),
        asinpi => Real(|x| libm::asin(x.f(0)) / PI, Ulps(5)),
        acospi => Real(|x| libm::acos(x.f(0)) / PI, Ulps(5)),
        atanpi => Real(|x| libm::atan(x.f(0)) / PI, Ulps(5)),
        atan2pi => Real(|x| libm::atan2(x.f(0), x.f(1)) / PI, Ulps(6)),
        sinh => Real(|x| libm::sinh(x.f(0)), Ulps(4)),
        cosh => Real(|x| libm::cosh(x.f(0)), Ulps(4)),
        tanh => Real(|x| libm::tanh(x.f(0)), Ulps(5)),
        asinh => Real(|x| libm::asinh(x.f(0)), Ulps(4)),
        acosh => Real(|x| if x.f(0) < 1.0 { f64::NAN } else { libm::acosh(x.f(0)) }, Ulps(4)),
        atanh => Real(|x| libm::atanh(x.f(0)), Ulps(5)),
        exp => Real(|x| libm::exp(x.f(0)), Ulps(3)),
        exp2 => Real(|x| libm::exp2(x.f(0)), Ulps(3)),
        exp10 => Real(|x| libm::pow(10.0, x.f(0)), Ulps(3)),
        expm1 => Real(|x| libm::expm1(x.f(0)), Ulps(3)),
        log => Real(|x| libm::log(x.f(0)), Ulps(3)),
        log2 => Real(|x| libm::log2(x.f(0)), Ulps(3)),
        log10 => Real(|x| libm::log10(x.f(0)), Ulps(3)),
        log1p => Real(|x| libm::log1p(x.f(0)), Ulps(2)),
        pow | pown => Real(|x| libm::pow(x.f(0), x.f(1)), Ulps(16)),
        powr => Real(|x| real_power(x.f(0), x.f(1)), Ulps(16)),
        rootn => Real(|x| root(x.f(0), x.s(1)), Ulps(16)),
        erf => Real(|x| libm::erf(x.f(0)), Ulps(16)),
        erfc => Real(|x| libm::erfc(x.f(0)), Ulps(16)),
        tgamma => Real(|x| libm::tgamma(x.f(0)), Ulps(16)),
        lgamma => Real(|x| libm::lgamma(x.f(0)), Native),
        degrees => Real(|x| x.f(0).to_degrees(), Ulps(2)),
        radians => Real(|x| x.f(0).to_radians(), Ulps(2)),

        native_cos | half_cos => native(LaneOp::cos),
        native_exp | half_exp => native(LaneOp::exp),
        native_exp2 | half_exp2 => native(LaneOp::exp2),
        native_exp10 | half_exp10 => native(LaneOp::exp10),
        native_log | half_log => native(LaneOp::log),
        native_log2 | half_log2 => native(LaneOp::log2),
        native_log10 | half_log10 => native(LaneOp::log10),
        native_powr | half_powr => native(LaneOp::powr),
        native_rsqrt | half_rsqrt => native(LaneOp::rsqrt),
        native_sin | half_sin => native(LaneOp::sin),
        native_sqrt | half_sqrt => native(LaneOp::sqrt),
        native_tan | half_tan => native(LaneOp::tan),
        native_divide | half_divide => native(LaneOp::FDiv),
        native_recip | half_recip => Real(|x| 1.0 / x.f(0), Native),
    }

    // GLSL's other functions mean what one of OpenCL's does.
    from GlslOp by from_glsl {
        SSign => Total(|x| x.s(0).signum() as u128, All),
        FindILsb => Total(|x| highest_bit(x.u(0) & x.u(0).wrapping_neg()), All),
        FindUMsb => Total(|x| highest_bit(x.u(0)), All),
        FindSMsb => Total(|x| highest_bit(x.s(0).max(!x.s(0)) as u128), All),

        Round => Loose(|x| Some(either(x, x.f(0).round_ties_even(), x.f(0).round()))),
        Fract => Real(|x| x.f(0) - x.f(0).floor(), Ulps(1)),
        FMin => Loose(|x| Some(pick_any_for_nan(x, x.f(1) < x.f(0)))),
        FMax => Loose(|x| Some(pick_any_for_nan(x, x.f(0) < x.f(1)))),
        FSign => Loose(|x| Some(either(x, sign(x.f(0)) + 0.0, x.f(0) * 0.0 + sign(x.f(0))))),
    }

    // These have no instruction: what only LLVM has, second results, and the tests behind promises.
    own {
        SatConvertUToU => Total(|x| x.u(0).min(x.result.mask()), All),
        SatConvertSToS => Total(|x| saturate(x, x.s(0)), All),
        AddFitsUnsigned => Total(|x| fits_unsigned(x, x.u(0).checked_add(x.u(1))), All),
        SubFitsUnsigned => Total(|x| fits_unsigned(x, x.u(0).checked_sub(x.u(1))), All),
        MulFitsUnsigned => Total(|x| fits_unsigned(x, x.u(0).checked_mul(x.u(1))), All),
        ShiftFitsUnsigned => Total(|x| fits_unsigned(x, shifted_unsigned(x)), All),
        AddFitsSigned => Total(|x| fits_signed(x, x.s(0).checked_add(x.s(1))), All),
        SubFitsSigned => Total(|x| fits_signed(x, x.s(0).checked_sub(x.s(1))), All),
        MulFitsSigned => Total(|x| fits_signed(x, x.s(0).checked_mul(x.s(1))), All),
        NegationFits => Total(|x| fits_signed(x, x.s(0).checked_neg()), All),
        ShiftFitsSigned => Total(|x| fits_signed(x, shifted_signed(x)), All),
        EqualAsSigned => Total(|x| (x.s(0) == x.s(1)).into(), All),
        UDivIsExact => Total(|x| (x.u(0).checked_rem(x.u(1)) == Some(0)).into(), All),
        SDivIsExact => Total(|x| (x.s(0).checked_rem(x.s(1)) == Some(0)).into(), All),
        RightShiftIsExact => Total(|x| (u128::from(x.u(0).trailing_zeros()) >= x.u(1)).into(), All),
        AreDisjoint => Total(|x| (x.u(0) & x.u(1) == 0).into(), All),
        HaveSameSign => Total(|x| ((x.s(0) < 0) == (x.s(1) < 0)).into(), All),
        IsNonZero => Total(|x| (x.u(0) != 0).into(), Propagation::Equality),
        IsNegative => Total(|x| (x.s(0) < 0).into(), Move(1)),
        IsNonNegative => Total(|x| (x.s(0) >= 0).into(), SIGNED),
        ByteSwap => Total(|x| x.u(0).swap_bytes() >> (MAX_WIDTH - x.width()), Move(1)),
        FunnelShiftLeft => Total(|x| funnel(x, x.u(1), x.u(2) % u128::from(x.width())), Move(2)),
        FunnelShiftRight =>
            Total(|x| funnel(x, x.u(1), u128::from(x.width()) - x.u(2) % u128::from(x.width())), Move(2)),
        SCompare => Total(|x| x.s(0).cmp(&x.s(1)) as i128 as u128, All),
        UCompare => Total(|x| x.u(0).cmp(&x.u(1)) as i128 as u128, All),
        CarrylessMul => Total(carryless_product, All),
        SShiftLeftSat => Partial(saturating_signed_shift, All),
        UShiftLeftSat =>
            Partial(|x| shift(x).map(|_| shifted_unsigned(x).unwrap_or(u128::MAX).min(x.result.mask())), All),
        SMulFix => Loose(|x| fixed_point(x, true, false, fixed_product)),
        UMulFix => Loose(|x| fixed_point(x, false, false, fixed_product)),
        SMulFixSat => Loose(|x| fixed_point(x, true, true, fixed_product)),
        UMulFixSat => Loose(|x| fixed_point(x, false, true, fixed_product)),
        SDivFix => Loose(|x| fixed_point(x, true, false, fixed_quotient)),
        UDivFix => Loose(|x| fixed_point(x, false, false, fixed_quotient)),
        SDivFixSat => Loose(|x| fixed_point(x, true, true, fixed_quotient)),
        UDivFixSat => Loose(|x| fixed_point(x, false, true, fixed_quotient)),
        Nand => Total(|x| !(x.u(0) & x.u(1)), Propagation::And),
        UIncWrap => Total(|x| if x.u(0) >= x.u(1) { 0 } else { x.u(0) + 1 }, All),
        UDecWrap => Total(|x| x.u(0).wrapping_sub(1).min(x.u(1)), All),
        USubCond => Total(|x| x.u(0).checked_sub(x.u(1)).unwrap_or(x.u(0)), All),

        AlwaysFalse => Total(|_| 0, All),
        AlwaysTrue => Total(|_| 1, All),
        IsFpClass => Total(|x| (u128::from(x.format().class(x.u(0)).bits()) & x.u(1) != 0).into(), All),
        Identity => Total(|x| x.u(0), Sign),
        RemquoQuotient => Loose(quotient),
        FrexpExponent => Loose(|x| integer_if(x, x.f(0).is_finite(), libm::frexp(x.f(0)).1)),
        Minimum => Real(|x| extreme(x, false).unwrap_or(f64::NAN), Exact),
        Maximum => Real(|x| extreme(x, true).unwrap_or(f64::NAN), Exact),
        MinimumNum => Real(|x| extreme(x, false).unwrap_or(the_number(x)), Exact),
        MaximumNum => Real(|x| extreme(x, true).unwrap_or(the_number(x)), Exact),
        GammaSign => Loose(gamma_sign),
        PowI => Loose(repeated_product),
    }
}

/// The same function with no stated accuracy.
fn native(op: LaneOp) -> LaneFunction {
    match op.function() {
        Real(function, _) => Real(function, Native),
        function => function,
    }
}
