//! LLVM's target-independent intrinsics.

use kernelsmith_model::Skip;
use rspirv::spirv::Op as SpirvOp;

use super::amd::amd_intrinsic;
use super::calls::Call;
use super::opcodes::{FLOAT_PREDICATES, LANE_INSTRUCTIONS};
use super::{KINDS, Translator};
use crate::functions::{FastMath, LaneOp};
use crate::program::{Access, CodeBuilder, MachineOp, Reg, Type, VolatileUse};
use crate::value::{Lane, LaneKind, Rounding, Scalar};

/// The operation that an intrinsic applies to each lane, or that `llvm.vector.reduce` applies across them.
fn lane_op(name: &str) -> Option<LaneOp> {
    Some(match name {
        "smin" => LaneOp::s_min,
        "smax" => LaneOp::s_max,
        "umin" => LaneOp::u_min,
        "umax" => LaneOp::u_max,
        "add" => LaneOp::IAdd,
        "mul" => LaneOp::IMul,
        "and" => LaneOp::BitwiseAnd,
        "or" => LaneOp::BitwiseOr,
        "xor" => LaneOp::BitwiseXor,
        "fadd" => LaneOp::FAdd,
        "fmul" => LaneOp::FMul,
        "ctpop" => LaneOp::BitCount,
        "bitreverse" => LaneOp::BitReverse,
        "sadd.sat" => LaneOp::s_add_sat,
        "uadd.sat" => LaneOp::u_add_sat,
        "ssub.sat" => LaneOp::s_sub_sat,
        "usub.sat" => LaneOp::u_sub_sat,
        "minnum" | "fmin" => LaneOp::fmin,
        "maxnum" | "fmax" => LaneOp::fmax,
        "minimum" | "fminimum" => LaneOp::Minimum,
        "maximum" | "fmaximum" => LaneOp::Maximum,
        "rint" | "roundeven" | "nearbyint" => LaneOp::rint,
        "fmuladd" => LaneOp::mad,
        "bswap" => LaneOp::ByteSwap,
        "fshl" => LaneOp::FunnelShiftLeft,
        "fshr" => LaneOp::FunnelShiftRight,
        "scmp" => LaneOp::SCompare,
        "ucmp" => LaneOp::UCompare,
        "clmul" => LaneOp::CarrylessMul,
        "sshl.sat" => LaneOp::SShiftLeftSat,
        "ushl.sat" => LaneOp::UShiftLeftSat,
        "smul.fix" => LaneOp::SMulFix,
        "umul.fix" => LaneOp::UMulFix,
        "smul.fix.sat" => LaneOp::SMulFixSat,
        "umul.fix.sat" => LaneOp::UMulFixSat,
        "sdiv.fix" => LaneOp::SDivFix,
        "udiv.fix" => LaneOp::UDivFix,
        "sdiv.fix.sat" => LaneOp::SDivFixSat,
        "udiv.fix.sat" => LaneOp::UDivFixSat,
        "fabs" => LaneOp::fabs,
        "copysign" => LaneOp::copysign,
        "floor" => LaneOp::floor,
        "ceil" => LaneOp::ceil,
        "trunc" => LaneOp::trunc,
        "round" => LaneOp::round,
        "fma" => LaneOp::fma,
        "minimumnum" => LaneOp::MinimumNum,
        "maximumnum" => LaneOp::MaximumNum,
        "canonicalize" => LaneOp::FConvert,
        "is.fpclass" => LaneOp::IsFpClass,
        "ldexp" => LaneOp::ldexp,
        "sqrt" => LaneOp::sqrt,
        "sin" => LaneOp::sin,
        "cos" => LaneOp::cos,
        "tan" => LaneOp::tan,
        "asin" => LaneOp::asin,
        "acos" => LaneOp::acos,
        "atan" => LaneOp::atan,
        "atan2" => LaneOp::atan2,
        "sinh" => LaneOp::sinh,
        "cosh" => LaneOp::cosh,
        "tanh" => LaneOp::tanh,
        "exp" => LaneOp::exp,
        "exp2" => LaneOp::exp2,
        "exp10" => LaneOp::exp10,
        "log" => LaneOp::log,
        "log2" => LaneOp::log2,
        "log10" => LaneOp::log10,
        "pow" => LaneOp::pow,
        "powi" => LaneOp::PowI,
        _ => return None,
    })
}

/// Reads the metadata operand that names a rounding mode.
fn rounding_mode(name: &str) -> Option<Rounding> {
    Some(match name {
        "round.tonearest" => Rounding::NearestEven,
        "round.towardzero" => Rounding::TowardZero,
        "round.upward" => Rounding::Up,
        "round.downward" => Rounding::Down,
        _ => return None,
    })
}

/// What a call to an intrinsic has both in IR and in the SPIR-V that imports the intrinsic.
#[derive(Clone, Copy)]
pub struct PlainCall<'a> {
    pub dest: Reg,
    pub result: &'a Type,
    pub args: &'a [Reg],
    /// The alignments that are promised for the first two arguments.
    pub aligns: [u64; 2],
}

impl PlainCall<'_> {
    fn members(&self) -> Result<[Reg; 2], Skip> {
        Ok([self.dest.member(self.result, &[0])?, self.dest.member(self.result, &[1])?])
    }
}

impl<'m> Translator<'m> {
    pub(super) fn intrinsic(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        self.out.modifiers.fast_math |= FastMath::ANY_LIBRARY;
        match name.trim_start_matches("experimental.").split_once('.').unwrap_or((name, "")) {
            ("spv", name) => self.spirv_intrinsic(name, call),
            ("constrained", name) => self.constrained(name, call),
            ("matrix", name) if name.starts_with("column.major.") => self.access_columns(call),
            ("fptrunc", "round") => {
                let mode = call.strings().find_map(rounding_mode).ok_or_else(|| Skip::unsupported(name))?;
                self.out.modifiers.rounding = Some(mode);
                self.out.map(LaneOp::FConvert, call.dest, call.args)
            }
            ("assume", _) => {
                self.hold_to_assumptions(call.instruction)?;
                self.as_plain_intrinsic(name, call)
            }
            _ => self.as_plain_intrinsic(name, call),
        }
    }

    fn as_plain_intrinsic(&mut self, name: &str, Call { instruction, dest, args }: Call<'_, 'm>) -> Result<(), Skip> {
        let aligns = [1, 2].map(|index| instruction.attribute(index, KINDS.align).map_or(1, |align| align.number()));
        let result = self.ty(instruction.ty())?;
        self.out.plain_intrinsic(name, PlainCall { dest, result: &result, args, aligns })
    }

    fn constrained(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let is_given = |predicate| call.strings().any(|given| given == predicate);
        let comparison = FLOAT_PREDICATES.iter().find_map(|&(_, predicate, op)| is_given(predicate).then_some(op));
        let instruction = LANE_INSTRUCTIONS.iter().find_map(|&(_, mnemonic, op)| (mnemonic == name).then_some(op));
        // The constrained `trunc` is `llvm.trunc`, and not the instruction.
        match comparison.or(instruction.filter(|_| name != "trunc")) {
            Some(op) => self.out.map(op, call.dest, call.args)?,
            None => self.as_plain_intrinsic(name, call)?,
        }
        // A rounding mode here only asserts what the environment's is, and nothing sets that.
        let is_directed =
            |mode: &str| mode.starts_with("round.") && !matches!(mode, "round.tonearest" | "round.dynamic");
        if call.strings().any(is_directed) {
            self.out.set_lanes(call.dest, Lane::arbitrary(call.dest.ty, LaneKind::Unknown))
        } else {
            Ok(())
        }
    }
}

impl CodeBuilder {
    /// An intrinsic that needs nothing but its name and its operands, so that it can be run where SPIR-V imports it too.
    pub fn plain_intrinsic(&mut self, name: &str, call: PlainCall) -> Result<(), Skip> {
        match name.trim_start_matches("experimental.").split_once('.').unwrap_or((name, "")) {
            ("amdgcn", name) => amd_intrinsic(self, name, call.dest, call.args),
            ("vector" | "matrix" | "stepvector", _) => self.vector_intrinsic(name.trim_start_matches("vector."), call),
            ("masked", name) => self.masked(name, call),
            ("memcpy" | "memmove" | "memset" | "lifetime" | "stacksave" | "stackrestore", _) => {
                self.memory_intrinsic(name, call)
            }
            (
                "dbg" | "convergence" | "noalias" | "invariant" | "var" | "fake" | "codeview" | "donothing"
                | "sideeffect" | "prefetch" | "pseudoprobe",
                _,
            ) => Ok(()),
            ("expect" | "annotation" | "ptr" | "ssa" | "launder" | "strip" | "arithmetic" | "threadlocal", _) => {
                self.copy(call.dest, &call.args[..1])
            }
            _ => self.numeric_intrinsic(name, call),
        }
    }

    fn numeric_intrinsic(&mut self, name: &str, call: PlainCall) -> Result<(), Skip> {
        let PlainCall { dest, args, .. } = call;
        match (name, args) {
            ("abs", &[value, is_poison]) => {
                self.with_poison_flag(LaneOp::s_abs, LaneOp::NegationFits, dest, [value, is_poison])
            }
            ("ctlz", &[value, is_poison]) => {
                self.with_poison_flag(LaneOp::clz, LaneOp::IsNonZero, dest, [value, is_poison])
            }
            ("cttz", &[value, is_poison]) => {
                self.with_poison_flag(LaneOp::ctz, LaneOp::IsNonZero, dest, [value, is_poison])
            }
            ("fptosi.sat" | "fptoui.sat", _) => {
                self.modifiers.saturate = true;
                self.map(if name == "fptosi.sat" { LaneOp::ConvertFToS } else { LaneOp::ConvertFToU }, dest, args)
            }
            ("lround" | "llround" | "lrint" | "llrint", &[value]) => {
                let rounding = if matches!(name, "lround" | "llround") { LaneOp::round } else { LaneOp::rint };
                let rounded = self.compute(rounding, value.ty, args)?;
                self.map(LaneOp::ConvertFToS, dest, &[rounded])
            }
            ("frexp", _) => self.map_to_members([LaneOp::frexp, LaneOp::FrexpExponent], call),
            ("modf", _) => self.map_to_members([LaneOp::modf, LaneOp::trunc], call),
            ("sincos", _) => self.map_to_members([LaneOp::sin, LaneOp::cos], call),
            ("sincospi", _) => self.map_to_members([LaneOp::sinpi, LaneOp::cospi], call),
            ("sadd.with.overflow", _) => self.map_with_overflow(LaneOp::IAdd, LaneOp::AddFitsSigned, call),
            ("uadd.with.overflow", _) => self.map_with_overflow(LaneOp::IAdd, LaneOp::AddFitsUnsigned, call),
            ("ssub.with.overflow", _) => self.map_with_overflow(LaneOp::ISub, LaneOp::SubFitsSigned, call),
            ("usub.with.overflow", _) => self.map_with_overflow(LaneOp::ISub, LaneOp::SubFitsUnsigned, call),
            ("smul.with.overflow", _) => self.map_with_overflow(LaneOp::IMul, LaneOp::MulFitsSigned, call),
            ("umul.with.overflow", _) => self.map_with_overflow(LaneOp::IMul, LaneOp::MulFitsUnsigned, call),
            ("assume", _) => self.instruction(SpirvOp::AssumeTrueKHR, dest, args),
            ("ptrmask", &[pointer, mask]) => {
                // Subtracting the cleared bits keeps track of the object.
                let cleared = self.compute(LaneOp::Not, mask.ty, &[mask])?;
                let excess = self.compute(LaneOp::BitwiseAnd, mask.ty, &[pointer, cleared])?;
                self.map(LaneOp::ISub, dest, &[pointer, excess])
            }
            ("is.constant", &[value]) if value.len == 1 && self.known(value).is_some() => {
                self.set_lanes(dest, Lane::exact(1))
            }
            ("is.constant" | "objectsize" | "readcyclecounter" | "readsteadycounter", _) => {
                self.set_lanes(dest, Lane::wholly(dest.ty, 0, LaneKind::Unspecified))
            }
            _ => self.arithmetic(lane_op(name).ok_or_else(|| Skip::unsupported(name))?, dest, args),
        }
    }

    fn map_to_members(&mut self, ops: [LaneOp; 2], call: PlainCall) -> Result<(), Skip> {
        let members = call.members()?;
        self.pair(ops, members, call.args)
    }

    fn map_with_overflow(&mut self, op: LaneOp, fits: LaneOp, call: PlainCall) -> Result<(), Skip> {
        let members = call.members()?;
        self.with_overflow(op, fits, members, call.args)
    }

    /// If `flag` is set, the result is poison for a value that fails `test`.
    fn with_poison_flag(&mut self, op: LaneOp, test: LaneOp, dest: Reg, [value, flag]: [Reg; 2]) -> Result<(), Skip> {
        self.map(op, dest, &[value])?;
        if self.immediate(flag)? == 0 { Ok(()) } else { self.guard(test, dest, &[value]) }
    }

    fn vector_intrinsic(&mut self, name: &str, PlainCall { dest, args, .. }: PlainCall) -> Result<(), Skip> {
        let all: Vec<Reg> = args.iter().flat_map(|arg| arg.lanes()).collect();
        if let Some(op) = name.strip_prefix("reduce.").and_then(lane_op) {
            return self.reduce(op, dest, all);
        }
        // Reads the lanes of the first operands as columns of this height, and writes them by rows.
        let transposed = |height: u32| {
            let width = dest.len / height.max(1);
            (0..dest.len).map(|lane| all[(lane % width * height + lane / width) as usize]).collect::<Vec<_>>()
        };
        let parts = match (name.trim_end_matches(char::is_numeric), args) {
            ("reverse", _) => all.iter().rev().copied().collect(),
            ("interleave", [first, ..]) => transposed(first.len),
            ("deinterleave", _) => transposed(name["deinterleave".len()..].parse().unwrap_or(1)),
            ("matrix.transpose", &[_, rows, _]) => transposed(self.immediate(rows)?),
            ("stepvector", _) => vec![self.lane_numbers(dest.ty, dest.len)?],
            ("extract", &[vector, start]) => {
                vec![vector.split(self.immediate(start)?).1.split(dest.len).0]
            }
            ("insert", &[vector, part, start]) => {
                let hole = vector.split(self.immediate(start)?).1.split(part.len).0;
                return self.replace(dest, vector, hole, part);
            }
            (kind @ ("splice" | "splice.left" | "splice.right"), &[left, right, offset]) => {
                let offset = self.immediate(offset)?;
                let start = match kind {
                    "splice" => Some((offset as i32).rem_euclid(left.len as i32) as u32),
                    "splice.left" => Some(offset).filter(|&start| start <= left.len),
                    _ => left.len.checked_sub(offset),
                };
                let start = start.ok_or_else(|| Skip::unsupported(name))?;
                vec![left.split(start).1, right.split(start).0]
            }
            ("matrix.multiply", &[left, right, rows, inner, _]) => {
                let (rows, inner) = (self.immediate(rows)?, self.immediate(inner)?);
                return (0..dest.len).try_for_each(|lane| {
                    let row: Vec<Reg> = (0..inner).map(|at| left.lane(at * rows + lane % rows)).collect();
                    let column = right.split(lane / rows * inner).1.split(inner).0;
                    let row = self.concatenate(dest.ty, &row)?;
                    self.dot(dest.lane(lane), &[row, column])
                });
            }
            _ => return Err(Skip::unsupported(name)),
        };
        self.copy(dest, &parts)
    }

    /// Some versions of LLVM have an alignment among the operands, before the mask.
    fn masked(&mut self, name: &str, PlainCall { dest, args, .. }: PlainCall) -> Result<(), Skip> {
        let (value, pointers, mask, loads) = match (name, args) {
            ("load" | "gather", &[pointers, .., mask, otherwise]) => {
                self.copy(dest, &[otherwise])?;
                (dest, pointers, mask, true)
            }
            ("store" | "scatter", &[value, pointers, .., mask]) => (value, pointers, mask, false),
            _ => return Err(Skip::unsupported(name)),
        };
        let access = Access { align: 1, ..Access::dense(value.lane(0)) };
        if u64::from(value.ty.width()) != access.size * 8 {
            return Err(Skip::unsupported(name));
        }
        let numbers = self.lane_numbers(Scalar::I32, value.len)?;
        let pointers = if pointers.len == 1 { self.offset(pointers, numbers, access.size)? } else { pointers };
        for ((lane, pointer), is_on) in value.lanes().zip(pointers.lanes()).zip(mask.lanes()) {
            if loads {
                self.emit(MachineOp::Load(access.clone()), lane, &[pointer, is_on]);
            } else {
                self.emit(MachineOp::Store(access.clone()), Reg::NONE, &[pointer, lane, is_on]);
            }
        }
        Ok(())
    }

    fn memory_intrinsic(&mut self, name: &str, PlainCall { dest, args, aligns, .. }: PlainCall) -> Result<(), Skip> {
        let (op, args) = match name.trim_end_matches(".inline") {
            "memcpy" | "memmove" => (MachineOp::CopyMemory { may_overlap: name == "memmove", aligns }, args),
            "memset" => (MachineOp::Fill { align: aligns[0] }, args),
            "lifetime.start" | "lifetime.end" => {
                (MachineOp::Lifetime { start: name == "lifetime.start" }, &args[args.len() - 1..])
            }
            "stacksave" => (MachineOp::SaveStack, args),
            "stackrestore" => (MachineOp::RestoreStack, args),
            _ => return Err(Skip::unsupported(name)),
        };
        // Only a copy and a fill have four operands.
        if let &[to, _, size, is_volatile] = args
            && self.known(is_volatile) == Some(1)
        {
            self.note_volatile(VolatileUse { writes: true, is_single: false }, to, size);
        }
        self.emitted(op, dest, args)
    }
}
