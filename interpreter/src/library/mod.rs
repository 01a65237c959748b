//! Expands SPIR-V's instructions and extended instructions into those of the machine.
//!
//! LLVM's intrinsics and OpenCL C's functions are mapped onto them, and the `__spirv_` builtins are
//! named after them, so both front ends share one meaning for each.

mod atomics;
mod bindings;
mod extended;
mod groups;
mod images;
mod outside;
mod queries;
mod vendor;

use kernelsmith_model::Skip;
use rspirv::grammar::INSTRUCTION_TABLE;
use rspirv::spirv::Op as SpirvOp;

pub use atomics::AtomicOp;
pub use bindings::{BOUND_ELEMENTS, is_provided, slot_of};
use groups::GroupOp;
pub use groups::Reduction;
pub use images::{ImageType, ImageValue, Sampling, Texel, channel_for, leading_operands};
pub use outside::{Passed, Recorder, is_uninterpreted, record_bytes};

use crate::functions::{Geometric, LaneOp};
use crate::program::{CodeBuilder, MachineOp, Reg};
use crate::value::{Lane, LaneKind, Scalar};

/// Which factors of an integer dot product are signed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignedFactors {
    Both,
    First,
    Neither,
}

/// The skip for an instruction that isn't modelled, or not with the operands that it was given.
fn unmodelled(op: SpirvOp) -> Skip {
    let name = INSTRUCTION_TABLE.get(op).opname;
    // An instruction's suffix changes as its extension is adopted, so it is left out.
    Skip::unsupported(["KHR", "INTEL", "ALTERA"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name))
}

impl CodeBuilder {
    /// A core instruction that needs no more of its operands' types than their registers tell.
    pub fn instruction(&mut self, op: SpirvOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (op, args) {
            (SpirvOp::UConvert, _) if self.modifiers.saturate => self.map(LaneOp::SatConvertUToU, dest, args),
            (SpirvOp::SConvert, _) if self.modifiers.saturate => self.map(LaneOp::SatConvertSToS, dest, args),
            _ if let Some(op) = LaneOp::from_spirv(op) => self.arithmetic(op, dest, args),
            (SpirvOp::ConvertPtrToU | SpirvOp::ConvertUToPtr, _) => self.map(LaneOp::UConvert, dest, args),
            (SpirvOp::Bitcast, &[value]) if value.len != dest.len => self.emitted(MachineOp::Bitcast, dest, args),
            (
                SpirvOp::Bitcast
                | SpirvOp::CopyObject
                | SpirvOp::CopyLogical
                | SpirvOp::ExpectKHR
                | SpirvOp::ArithmeticFenceEXT
                | SpirvOp::PtrCastToGeneric,
                &[value, ..],
            ) => self.copy(dest, &[value]),
            (SpirvOp::CompositeConstruct, _) => self.copy(dest, args),
            (SpirvOp::Select, [_, _, _]) => self.emitted(MachineOp::Select, dest, args),
            (SpirvOp::VectorExtractDynamic, [_, _]) => self.emitted(MachineOp::ExtractLanes, dest, args),
            (SpirvOp::VectorInsertDynamic, &[vector, value, index]) => self.insert_lane(dest, vector, value, index),
            (SpirvOp::Any, &[vector]) if vector.ty == Scalar::BOOL => {
                self.reduce(LaneOp::BitwiseOr, dest, vector.lanes())
            }
            (SpirvOp::All, &[vector]) if vector.ty == Scalar::BOOL => {
                self.reduce(LaneOp::BitwiseAnd, dest, vector.lanes())
            }
            (SpirvOp::Dot, _) => self.dot(dest, args),
            (SpirvOp::SDot, &[a, b, ..]) => self.integer_dot(SignedFactors::Both, dest, [a, b], None),
            (SpirvOp::SUDot, &[a, b, ..]) => self.integer_dot(SignedFactors::First, dest, [a, b], None),
            (SpirvOp::UDot, &[a, b, ..]) => self.integer_dot(SignedFactors::Neither, dest, [a, b], None),
            (SpirvOp::SDotAccSat, &[a, b, sum, ..]) => self.integer_dot(SignedFactors::Both, dest, [a, b], Some(sum)),
            (SpirvOp::SUDotAccSat, &[a, b, sum, ..]) => self.integer_dot(SignedFactors::First, dest, [a, b], Some(sum)),
            (SpirvOp::UDotAccSat, &[a, b, sum, ..]) => {
                self.integer_dot(SignedFactors::Neither, dest, [a, b], Some(sum))
            }
            (SpirvOp::IAddCarry, _) => self.with_overflow(LaneOp::IAdd, LaneOp::AddFitsUnsigned, dest.halves(), args),
            (SpirvOp::ISubBorrow, _) => self.with_overflow(LaneOp::ISub, LaneOp::SubFitsUnsigned, dest.halves(), args),
            (SpirvOp::UMulExtended, _) => self.pair([LaneOp::IMul, LaneOp::u_mul_hi], dest.halves(), args),
            (SpirvOp::SMulExtended, _) => self.pair([LaneOp::IMul, LaneOp::s_mul_hi], dest.halves(), args),
            (SpirvOp::AssumeTrueKHR, [_]) => self.emitted(MachineOp::Require("false assumption"), Reg::NONE, args),
            // A helper invocation goes on, but writes nothing more.
            (SpirvOp::Kill | SpirvOp::TerminateInvocation | SpirvOp::DemoteToHelperInvocation, _) => {
                self.emitted(MachineOp::Discard, Reg::NONE, &[])
            }
            // These depend on the neighbouring pixels, which a launch doesn't have.
            _ if op == SpirvOp::GroupNonUniformQuadSwap || (SpirvOp::DPdx..=SpirvOp::FwidthCoarse).contains(&op) => {
                self.set_lanes(dest, Lane::wholly(dest.ty, 0, LaneKind::Unspecified))
            }
            (SpirvOp::MemoryBarrier, _) => Ok(()),
            (SpirvOp::ControlBarrier, &[_, _, semantics]) => self.barrier(semantics),
            (SpirvOp::ReadClockKHR, _) => self.set_lanes(dest, Lane::wholly(dest.ty, 0, LaneKind::Unspecified)),
            (_, &[pointer, _scope, _semantics, ref values @ ..]) if let Some(atomic) = AtomicOp::from_spirv(op) => {
                self.atomic(atomic, dest, pointer, values)
            }
            (_, [_scope, args @ ..]) if let Some(group_op) = GroupOp::from_spirv(op) => {
                self.group_operation(group_op, dest, args)
            }
            _ => self.vendor_instruction(op, dest, args),
        }
    }

    /// As [`CodeBuilder::map`], and an integer division that has no result is undefined behaviour.
    pub fn arithmetic(&mut self, op: LaneOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        use LaneOp::*;
        let can_overflow = matches!(op, SDiv | SRem | SMod | SDivFix);
        if let [dividend, divisor, ..] = *args
            && (can_overflow || matches!(op, UDiv | UMod | UDivFix | SDivFixSat | UDivFixSat))
        {
            self.require_divisible(dividend, divisor, can_overflow)?;
        }
        self.map(op, dest, args)
    }

    /// The skip for operands that the instruction being translated doesn't take.
    fn wrong_operands(&self) -> Skip {
        Skip::unsupported(self.origin)
    }

    /// As [`CodeBuilder::emit`], for the last step of a translation that could have failed.
    pub fn emitted(&mut self, op: MachineOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        self.emit(op, dest, args);
        Ok(())
    }

    /// Sets each lane of `dest` to a constant.
    pub fn set_lanes(&mut self, dest: Reg, lane: Lane) -> Result<(), Skip> {
        let value = self.constant(dest.ty, lane);
        self.copy(dest, &vec![value; dest.len as usize])
    }

    fn geometric(&mut self, op: Geometric, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        if dest.ty.format().is_none() {
            return Err(self.wrong_operands());
        }
        self.emitted(MachineOp::Geometric(op), dest, args)
    }

    /// A sum of products, in any order, of the operands' own type.
    pub fn dot(&mut self, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        if dest.ty.format().is_some() {
            return self.geometric(Geometric::Dot, dest, args);
        }
        let products = self.compute(LaneOp::IMul, dest.ty, args)?;
        self.reduce(LaneOp::IAdd, dest, products.lanes())
    }

    /// Applies two operations to the same operands.
    pub fn pair(&mut self, ops: [LaneOp; 2], dests: [Reg; 2], args: &[Reg]) -> Result<(), Skip> {
        self.map(ops[0], dests[0], args)?;
        self.map(ops[1], dests[1], args)
    }

    /// Gives the result of `op`, and whether the test `fits` fails for its operands.
    pub fn with_overflow(
        &mut self,
        op: LaneOp,
        fits: LaneOp,
        [value, overflow]: [Reg; 2],
        args: &[Reg],
    ) -> Result<(), Skip> {
        self.map(op, value, args)?;
        let fits = self.compute(fits, Scalar::BOOL, args)?;
        let overflows = self.compute(LaneOp::Not, Scalar::BOOL, &[fits])?;
        self.map(LaneOp::UConvert, overflow, &[overflows])
    }

    /// Combines scalars from left to right.
    pub fn reduce(&mut self, op: LaneOp, dest: Reg, values: impl IntoIterator<Item = Reg>) -> Result<(), Skip> {
        let mut values = values.into_iter();
        let first = values.next().ok_or_else(|| Skip::unsupported("a reduction of nothing"))?;
        let result = values.try_fold(first, |sum, value| self.compute(op, first.ty, &[sum, value]))?;
        self.map(LaneOp::Identity, dest, &[result])
    }

    /// The vector 0, 1, 2...
    pub fn lane_numbers(&mut self, ty: Scalar, len: u32) -> Result<Reg, Skip> {
        let numbers: Vec<Reg> = (0..len).map(|index| self.literal(ty, index)).collect();
        Ok(Reg { len, ..numbers.first().copied().unwrap_or(Reg::NONE) })
    }

    fn require_divisible(&mut self, dividend: Reg, divisor: Reg, signed: bool) -> Result<(), Skip> {
        let nonzero = self.compute(LaneOp::IsNonZero, Scalar::BOOL, &[divisor])?;
        self.emit(MachineOp::Require("division by zero"), Reg::NONE, &[nonzero]);
        if signed {
            let (minus_one, always) = (self.literal(divisor.ty, u128::MAX), self.literal(Scalar::BOOL, true));
            let negates = self.compute(LaneOp::IEqual, Scalar::BOOL, &[divisor, minus_one])?;
            let can_negate = self.compute(LaneOp::NegationFits, Scalar::BOOL, &[dividend])?;
            let fits = self.select(negates, can_negate, always)?;
            self.emit(MachineOp::Require("overflowing division"), Reg::NONE, &[fits]);
        }
        Ok(())
    }

    fn insert_lane(&mut self, dest: Reg, vector: Reg, value: Reg, index: Reg) -> Result<(), Skip> {
        if let Some(index) = self.known(index).filter(|&index| index < vector.len.into()) {
            return self.replace(dest, vector, vector.lane(index as u32), value);
        }
        // These compare as plain numbers, whatever the width of the index.
        let (numbers, len) = (self.lane_numbers(Scalar::I32, vector.len)?, self.literal(Scalar::I32, vector.len));
        let is_here = self.compute(LaneOp::IEqual, Scalar::BOOL, &[numbers, index])?;
        self.emit(MachineOp::Select, dest, &[is_here, value, vector]);
        self.guard(LaneOp::ULessThan, dest, &[index, len])
    }

    /// A dot product that may be added to `sum` with saturation. A scalar operand holds four bytes.
    pub fn integer_dot(
        &mut self,
        signed: SignedFactors,
        dest: Reg,
        operands: [Reg; 2],
        sum: Option<Reg>,
    ) -> Result<(), Skip> {
        const WIDE: Scalar = Scalar::Int(128);
        let is_signed = signed != SignedFactors::Neither;
        let mut factors = Vec::new();
        for (mut operand, signed) in operands.into_iter().zip([is_signed, signed == SignedFactors::Both]) {
            if operand.len == 1 {
                let packed = std::mem::replace(&mut operand, self.register(Scalar::I8, 4u8)?);
                self.emit(MachineOp::Bitcast, operand, &[packed]);
            }
            factors.push(self.compute(if signed { LaneOp::SConvert } else { LaneOp::UConvert }, WIDE, &[operand])?);
        }
        let (products, exact) = (self.compute(LaneOp::IMul, WIDE, &factors)?, self.register(WIDE, 1u8)?);
        self.reduce(LaneOp::IAdd, exact, products.lanes())?;
        let dot = self.compute(LaneOp::UConvert, dest.ty, &[exact])?;
        let Some(sum) = sum else {
            return self.copy(dest, &[dot]);
        };
        // Only the final addition may overflow.
        self.guard(if is_signed { LaneOp::EqualAsSigned } else { LaneOp::IEqual }, dot, &[dot, exact])?;
        self.map(if is_signed { LaneOp::s_add_sat } else { LaneOp::u_add_sat }, dest, &[dot, sum])
    }
}
