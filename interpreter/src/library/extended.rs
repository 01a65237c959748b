//! The extended instruction sets OpenCL.std and GLSL.std.450.

use kernelsmith_model::Skip;
use rspirv::spirv::{GlslStd450Op as GlslOp, OpenclStd100Op as OpenClOp};

use crate::functions::{Geometric, LaneOp};
use crate::program::{Access, CodeBuilder, MachineOp, Reg};
use crate::value::{FloatFormat, Rounding, Scalar};

const HALF: Scalar = Scalar::Float(FloatFormat::Half);

/// How the lanes of a `vload` or `vstore` lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StoredAs {
    SameType,
    Halves,
    /// The whole vector is aligned, with three lanes padded to four.
    AlignedHalves,
}

/// A function that stores a second result through its last operand.
struct TwoResults {
    ops: [LaneOp; 2],
    second_type: Scalar,
}

fn two_results(op: OpenClOp, ty: Scalar) -> Option<TwoResults> {
    let (ops, second_type) = match op {
        OpenClOp::fract => ([LaneOp::fract, LaneOp::floor], ty),
        OpenClOp::modf => ([LaneOp::modf, LaneOp::trunc], ty),
        OpenClOp::sincos => ([LaneOp::sin, LaneOp::cos], ty),
        OpenClOp::frexp => ([LaneOp::frexp, LaneOp::FrexpExponent], Scalar::I32),
        OpenClOp::lgamma_r => ([LaneOp::lgamma, LaneOp::GammaSign], Scalar::I32),
        OpenClOp::remquo => ([LaneOp::remainder, LaneOp::RemquoQuotient], Scalar::I32),
        _ => return None,
    };
    Some(TwoResults { ops, second_type })
}

fn geometric(op: OpenClOp) -> Option<Geometric> {
    Some(match op {
        OpenClOp::length | OpenClOp::distance => Geometric::Distance,
        OpenClOp::fast_length | OpenClOp::fast_distance => Geometric::FastDistance,
        OpenClOp::normalize => Geometric::Normalize,
        OpenClOp::fast_normalize => Geometric::FastNormalize,
        OpenClOp::cross => Geometric::Cross,
        OpenClOp::mix => Geometric::BoundedMix,
        OpenClOp::smoothstep => Geometric::Smoothstep,
        _ => return None,
    })
}

/// Vulkan promises neither NaNs nor infinities, so where GLSL leaves a function undefined outside
/// its domain, it is given OpenCL's result and is no finding.
fn same_in_opencl(op: GlslOp) -> Option<OpenClOp> {
    Some(match op {
        GlslOp::Trunc => OpenClOp::trunc,
        GlslOp::FAbs => OpenClOp::fabs,
        GlslOp::Floor => OpenClOp::floor,
        GlslOp::Ceil => OpenClOp::ceil,
        GlslOp::Radians => OpenClOp::radians,
        GlslOp::Degrees => OpenClOp::degrees,
        GlslOp::Sin => OpenClOp::sin,
        GlslOp::Cos => OpenClOp::cos,
        GlslOp::Tan => OpenClOp::tan,
        GlslOp::Asin => OpenClOp::asin,
        GlslOp::Acos => OpenClOp::acos,
        GlslOp::Atan => OpenClOp::atan,
        GlslOp::Sinh => OpenClOp::sinh,
        GlslOp::Cosh => OpenClOp::cosh,
        GlslOp::Tanh => OpenClOp::tanh,
        GlslOp::Asinh => OpenClOp::asinh,
        GlslOp::Acosh => OpenClOp::acosh,
        GlslOp::Atanh => OpenClOp::atanh,
        GlslOp::Atan2 => OpenClOp::atan2,
        GlslOp::Pow => OpenClOp::pow,
        GlslOp::Exp => OpenClOp::exp,
        GlslOp::Log => OpenClOp::log,
        GlslOp::Exp2 => OpenClOp::exp2,
        GlslOp::Log2 => OpenClOp::log2,
        GlslOp::Sqrt => OpenClOp::sqrt,
        GlslOp::Modf => OpenClOp::modf,
        GlslOp::Step => OpenClOp::step,
        GlslOp::SmoothStep => OpenClOp::smoothstep,
        GlslOp::Fma => OpenClOp::fma,
        GlslOp::Frexp => OpenClOp::frexp,
        GlslOp::Ldexp => OpenClOp::ldexp,
        GlslOp::Length => OpenClOp::length,
        GlslOp::Distance => OpenClOp::distance,
        GlslOp::Cross => OpenClOp::cross,
        GlslOp::Normalize => OpenClOp::normalize,
        GlslOp::RoundEven => OpenClOp::rint,
        GlslOp::InverseSqrt => OpenClOp::rsqrt,
        GlslOp::NMin => OpenClOp::fmin,
        GlslOp::NMax => OpenClOp::fmax,
        GlslOp::NClamp => OpenClOp::fclamp,
        GlslOp::SAbs => OpenClOp::s_abs,
        GlslOp::SMin => OpenClOp::s_min,
        GlslOp::SMax => OpenClOp::s_max,
        GlslOp::SClamp => OpenClOp::s_clamp,
        GlslOp::UMin => OpenClOp::u_min,
        GlslOp::UMax => OpenClOp::u_max,
        GlslOp::UClamp => OpenClOp::u_clamp,
        _ => return None,
    })
}

impl CodeBuilder {
    pub fn opencl_std(&mut self, op: OpenClOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (op, args) {
            (_, &[ref args @ .., pointer]) if let Some(TwoResults { ops, second_type }) = two_results(op, dest.ty) => {
                let second = self.register(second_type, dest.len)?;
                self.pair(ops, [dest, second], args)?;
                self.store(pointer, second);
                Ok(())
            }
            _ if let Some(op) = LaneOp::from_opencl(op) => self.map(op, dest, args),
            _ if let Some(op) = geometric(op) => self.geometric(op, dest, args),
            (OpenClOp::fclamp, &[value, low, high]) => {
                self.clamp([LaneOp::fmax, LaneOp::fmin], dest, [value, low, high])
            }
            (OpenClOp::select, &[no, yes, condition]) => {
                let test = if condition.len == 1 { LaneOp::IsNonZero } else { LaneOp::IsNegative };
                let condition = self.compute(test, Scalar::BOOL, &[condition])?;
                self.emitted(MachineOp::Select, dest, &[condition, yes, no])
            }
            (OpenClOp::shuffle | OpenClOp::shuffle2, &[ref vectors @ .., mask]) => {
                let lanes = self.concatenate(dest.ty, vectors)?;
                let last = self.literal(mask.ty, lanes.len.saturating_sub(1));
                let indices = self.compute(LaneOp::BitwiseAnd, mask.ty, &[mask, last])?;
                self.emitted(MachineOp::ExtractLanes, dest, &[lanes, indices])
            }
            (OpenClOp::vloadn, _) => self.vector_load(StoredAs::SameType, dest, args),
            (OpenClOp::vload_half | OpenClOp::vload_halfn, _) => self.vector_load(StoredAs::Halves, dest, args),
            (OpenClOp::vloada_halfn, _) => self.vector_load(StoredAs::AlignedHalves, dest, args),
            (OpenClOp::vstoren, _) => self.vector_store(StoredAs::SameType, args),
            (
                OpenClOp::vstore_half | OpenClOp::vstore_half_r | OpenClOp::vstore_halfn | OpenClOp::vstore_halfn_r,
                _,
            ) => self.vector_store(StoredAs::Halves, args),
            (OpenClOp::vstorea_halfn | OpenClOp::vstorea_halfn_r, _) => {
                self.vector_store(StoredAs::AlignedHalves, args)
            }
            (OpenClOp::prefetch, _) => Ok(()),
            _ => Err(Skip::unsupported(format!("{op:?}"))),
        }
    }

    pub fn glsl_std(&mut self, op: GlslOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (op, args) {
            _ if let Some(op) = LaneOp::from_glsl(op) => self.map(op, dest, args),
            _ if let Some(op) = same_in_opencl(op) => self.opencl_std(op, dest, args),
            (GlslOp::FMix, _) => self.geometric(Geometric::Mix, dest, args),
            (GlslOp::FaceForward, _) => self.geometric(Geometric::FaceForward, dest, args),
            (GlslOp::Reflect, _) => self.geometric(Geometric::Reflect, dest, args),
            (GlslOp::Refract, _) => self.geometric(Geometric::Refract, dest, args),
            (GlslOp::FClamp, &[value, low, high]) => self.clamp([LaneOp::FMax, LaneOp::FMin], dest, [value, low, high]),
            (GlslOp::ModfStruct, _) => self.pair([LaneOp::modf, LaneOp::trunc], dest.halves(), args),
            (GlslOp::FrexpStruct, _) => {
                let [fraction, exponent] = dest.halves();
                self.pair([LaneOp::frexp, LaneOp::FrexpExponent], [fraction, exponent.typed(Scalar::I32)], args)
            }
            (GlslOp::UnpackHalf2x16, [_]) => {
                let halves = self.register(HALF, 2u8)?;
                self.emit(MachineOp::Bitcast, halves, args);
                self.map(LaneOp::FConvert, dest, &[halves])
            }
            (GlslOp::PackHalf2x16, _) => {
                // No rounding mode is specified.
                let nearest = self.compute(LaneOp::FConvert, HALF, args)?;
                self.modifiers.rounding = Some(Rounding::TowardZero);
                let truncated = self.compute(LaneOp::FConvert, HALF, args)?;
                let halves = self.either(nearest, truncated)?;
                self.emitted(MachineOp::Bitcast, dest, &[halves])
            }
            (GlslOp::PackDouble2x32 | GlslOp::UnpackDouble2x32, [_]) => self.emitted(MachineOp::Bitcast, dest, args),
            _ => Err(Skip::unsupported(format!("{op:?}"))),
        }
    }

    fn clamp(&mut self, [max, min]: [LaneOp; 2], dest: Reg, [value, low, high]: [Reg; 3]) -> Result<(), Skip> {
        let raised = self.compute(max, dest.ty, &[value, low])?;
        self.map(min, dest, &[raised, high])?;
        self.guard(LaneOp::FUnordLessThanEqual, dest, &[low, high])
    }

    fn vector_load(&mut self, stored_as: StoredAs, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let &[offset, pointer, ref count @ ..] = args else {
            return Err(self.wrong_operands());
        };
        if count.first().is_some_and(|&count| self.known(count) != Some(dest.len.into())) {
            return Err(Skip::unsupported("a vload whose count is not its result's"));
        }
        let converts = stored_as != StoredAs::SameType;
        let stored = if converts { self.register(HALF, dest.len)? } else { dest };
        let (pointer, access) = self.vector_access(stored_as, stored, pointer, offset)?;
        self.emit(MachineOp::Load(access), stored, &[pointer]);
        if converts { self.map(LaneOp::FConvert, dest, &[stored]) } else { Ok(()) }
    }

    fn vector_store(&mut self, stored_as: StoredAs, args: &[Reg]) -> Result<(), Skip> {
        let &[mut value, offset, pointer, ref mode @ ..] = args else {
            return Err(self.wrong_operands());
        };
        if let Some(&mode) = mode.first() {
            self.modifiers.rounding = Rounding::from_spirv(self.immediate(mode)?);
        }
        if stored_as != StoredAs::SameType {
            value = self.compute(LaneOp::FConvert, HALF, &[value])?;
        }
        let (pointer, access) = self.vector_access(stored_as, value, pointer, offset)?;
        self.emitted(MachineOp::Store(access), Reg::NONE, &[pointer, value])
    }

    /// The address of a `vload` or `vstore` of `value`, and the access that it makes there.
    fn vector_access(
        &mut self,
        stored_as: StoredAs,
        value: Reg,
        pointer: Reg,
        offset: Reg,
    ) -> Result<(Reg, Access), Skip> {
        let mut access = Access::dense(value);
        if stored_as == StoredAs::AlignedHalves {
            access.align = access.size.next_power_of_two();
        }
        Ok((self.offset(pointer, offset, access.size.next_multiple_of(access.align))?, access))
    }
}
