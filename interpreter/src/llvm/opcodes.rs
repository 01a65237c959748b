//! What LLVM's opcodes and predicates mean. The strings are their names in the IR's text, which
//! messages print and the constrained intrinsics repeat.

use super::raw::{AtomicBinOp, IntPredicate, Opcode, RealPredicate};
use crate::functions::LaneOp;
use crate::library::AtomicOp;

/// The instructions that apply one operation to each lane of their operands.
pub const LANE_INSTRUCTIONS: &[(Opcode, &str, LaneOp)] = &[
    (Opcode::LLVMAdd, "add", LaneOp::IAdd),
    (Opcode::LLVMSub, "sub", LaneOp::ISub),
    (Opcode::LLVMMul, "mul", LaneOp::IMul),
    (Opcode::LLVMUDiv, "udiv", LaneOp::UDiv),
    (Opcode::LLVMSDiv, "sdiv", LaneOp::SDiv),
    (Opcode::LLVMURem, "urem", LaneOp::UMod),
    (Opcode::LLVMSRem, "srem", LaneOp::SRem),
    (Opcode::LLVMShl, "shl", LaneOp::ShiftLeftLogical),
    (Opcode::LLVMLShr, "lshr", LaneOp::ShiftRightLogical),
    (Opcode::LLVMAShr, "ashr", LaneOp::ShiftRightArithmetic),
    (Opcode::LLVMAnd, "and", LaneOp::BitwiseAnd),
    (Opcode::LLVMOr, "or", LaneOp::BitwiseOr),
    (Opcode::LLVMXor, "xor", LaneOp::BitwiseXor),
    (Opcode::LLVMFNeg, "fneg", LaneOp::FNegate),
    (Opcode::LLVMFAdd, "fadd", LaneOp::FAdd),
    (Opcode::LLVMFSub, "fsub", LaneOp::FSub),
    (Opcode::LLVMFMul, "fmul", LaneOp::FMul),
    (Opcode::LLVMFDiv, "fdiv", LaneOp::FDiv),
    (Opcode::LLVMFRem, "frem", LaneOp::fmod),
    (Opcode::LLVMTrunc, "trunc", LaneOp::UConvert),
    (Opcode::LLVMZExt, "zext", LaneOp::UConvert),
    (Opcode::LLVMSExt, "sext", LaneOp::SConvert),
    (Opcode::LLVMFPToUI, "fptoui", LaneOp::ConvertFToU),
    (Opcode::LLVMFPToSI, "fptosi", LaneOp::ConvertFToS),
    (Opcode::LLVMUIToFP, "uitofp", LaneOp::ConvertUToF),
    (Opcode::LLVMSIToFP, "sitofp", LaneOp::ConvertSToF),
    (Opcode::LLVMFPTrunc, "fptrunc", LaneOp::FConvert),
    (Opcode::LLVMFPExt, "fpext", LaneOp::FConvert),
    (Opcode::LLVMPtrToInt, "ptrtoint", LaneOp::UConvert),
    #[cfg(not(feature = "llvm21"))]
    (Opcode::LLVMPtrToAddr, "ptrtoaddr", LaneOp::UConvert),
    (Opcode::LLVMIntToPtr, "inttoptr", LaneOp::UConvert),
];

pub const FLOAT_PREDICATES: [(RealPredicate, &str, LaneOp); 16] = [
    (RealPredicate::LLVMRealPredicateFalse, "false", LaneOp::AlwaysFalse),
    (RealPredicate::LLVMRealOEQ, "oeq", LaneOp::FOrdEqual),
    (RealPredicate::LLVMRealOGT, "ogt", LaneOp::FOrdGreaterThan),
    (RealPredicate::LLVMRealOGE, "oge", LaneOp::FOrdGreaterThanEqual),
    (RealPredicate::LLVMRealOLT, "olt", LaneOp::FOrdLessThan),
    (RealPredicate::LLVMRealOLE, "ole", LaneOp::FOrdLessThanEqual),
    (RealPredicate::LLVMRealONE, "one", LaneOp::FOrdNotEqual),
    (RealPredicate::LLVMRealORD, "ord", LaneOp::Ordered),
    (RealPredicate::LLVMRealUNO, "uno", LaneOp::Unordered),
    (RealPredicate::LLVMRealUEQ, "ueq", LaneOp::FUnordEqual),
    (RealPredicate::LLVMRealUGT, "ugt", LaneOp::FUnordGreaterThan),
    (RealPredicate::LLVMRealUGE, "uge", LaneOp::FUnordGreaterThanEqual),
    (RealPredicate::LLVMRealULT, "ult", LaneOp::FUnordLessThan),
    (RealPredicate::LLVMRealULE, "ule", LaneOp::FUnordLessThanEqual),
    (RealPredicate::LLVMRealUNE, "une", LaneOp::FUnordNotEqual),
    (RealPredicate::LLVMRealPredicateTrue, "true", LaneOp::AlwaysTrue),
];

pub fn float_comparison(predicate: RealPredicate) -> Option<LaneOp> {
    FLOAT_PREDICATES.iter().find_map(|&(key, _, op)| (key == predicate).then_some(op))
}

pub fn integer_comparison(predicate: IntPredicate) -> LaneOp {
    match predicate {
        IntPredicate::LLVMIntEQ => LaneOp::IEqual,
        IntPredicate::LLVMIntNE => LaneOp::INotEqual,
        IntPredicate::LLVMIntUGT => LaneOp::UGreaterThan,
        IntPredicate::LLVMIntUGE => LaneOp::UGreaterThanEqual,
        IntPredicate::LLVMIntULT => LaneOp::ULessThan,
        IntPredicate::LLVMIntULE => LaneOp::ULessThanEqual,
        IntPredicate::LLVMIntSGT => LaneOp::SGreaterThan,
        IntPredicate::LLVMIntSGE => LaneOp::SGreaterThanEqual,
        IntPredicate::LLVMIntSLT => LaneOp::SLessThan,
        IntPredicate::LLVMIntSLE => LaneOp::SLessThanEqual,
    }
}

pub fn read_modify_write(op: AtomicBinOp) -> AtomicOp {
    AtomicOp::Update(match op {
        AtomicBinOp::Xchg => return AtomicOp::Exchange,
        AtomicBinOp::Add => LaneOp::IAdd,
        AtomicBinOp::Sub => LaneOp::ISub,
        AtomicBinOp::And => LaneOp::BitwiseAnd,
        AtomicBinOp::Nand => LaneOp::Nand,
        AtomicBinOp::Or => LaneOp::BitwiseOr,
        AtomicBinOp::Xor => LaneOp::BitwiseXor,
        AtomicBinOp::Max => LaneOp::s_max,
        AtomicBinOp::Min => LaneOp::s_min,
        AtomicBinOp::UMax => LaneOp::u_max,
        AtomicBinOp::UMin => LaneOp::u_min,
        AtomicBinOp::FAdd => LaneOp::FAdd,
        AtomicBinOp::FSub => LaneOp::FSub,
        AtomicBinOp::FMax => LaneOp::fmax,
        AtomicBinOp::FMin => LaneOp::fmin,
        AtomicBinOp::UIncWrap => LaneOp::UIncWrap,
        AtomicBinOp::UDecWrap => LaneOp::UDecWrap,
        AtomicBinOp::USubCond => LaneOp::USubCond,
        AtomicBinOp::USubSat => LaneOp::u_sub_sat,
        AtomicBinOp::FMaximum => LaneOp::Maximum,
        AtomicBinOp::FMinimum => LaneOp::Minimum,
        AtomicBinOp::FMaximumNum => LaneOp::MaximumNum,
        AtomicBinOp::FMinimumNum => LaneOp::MinimumNum,
    })
}
