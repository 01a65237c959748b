//! The C API's constant for each keyword.

use inkwell::llvm_sys::LLVMAtomicOrdering::{self, *};
use inkwell::llvm_sys::LLVMAtomicRMWBinOp::{self, *};
use inkwell::llvm_sys::LLVMIntPredicate::{self, *};
use inkwell::llvm_sys::LLVMLinkage::{self, *};
use inkwell::llvm_sys::LLVMOpcode::{self, *};
use inkwell::llvm_sys::LLVMRealPredicate::{self, *};
use inkwell::llvm_sys::LLVMVisibility::{self, *};

use crate::keywords::{FloatCondition, IntCondition, Linkage, MemoryOrdering, PlainOpcode, RmwOperation, Visibility};

pub(super) fn opcode(opcode: PlainOpcode) -> LLVMOpcode {
    match opcode {
        PlainOpcode::Add => LLVMAdd,
        PlainOpcode::Sub => LLVMSub,
        PlainOpcode::Mul => LLVMMul,
        PlainOpcode::And => LLVMAnd,
        PlainOpcode::Or => LLVMOr,
        PlainOpcode::Xor => LLVMXor,
        PlainOpcode::Shl => LLVMShl,
        PlainOpcode::LShr => LLVMLShr,
        PlainOpcode::AShr => LLVMAShr,
        PlainOpcode::UDiv => LLVMUDiv,
        PlainOpcode::SDiv => LLVMSDiv,
        PlainOpcode::URem => LLVMURem,
        PlainOpcode::SRem => LLVMSRem,
        PlainOpcode::FAdd => LLVMFAdd,
        PlainOpcode::FSub => LLVMFSub,
        PlainOpcode::FMul => LLVMFMul,
        PlainOpcode::FDiv => LLVMFDiv,
        PlainOpcode::FRem => LLVMFRem,
        PlainOpcode::BitCast => LLVMBitCast,
        PlainOpcode::ZExt => LLVMZExt,
        PlainOpcode::SExt => LLVMSExt,
        PlainOpcode::Trunc => LLVMTrunc,
        PlainOpcode::SIToFP => LLVMSIToFP,
        PlainOpcode::UIToFP => LLVMUIToFP,
        PlainOpcode::FPToSI => LLVMFPToSI,
        PlainOpcode::FPToUI => LLVMFPToUI,
        PlainOpcode::FPExt => LLVMFPExt,
        PlainOpcode::FPTrunc => LLVMFPTrunc,
        PlainOpcode::PtrToInt => LLVMPtrToInt,
        PlainOpcode::IntToPtr => LLVMIntToPtr,
        PlainOpcode::AddrSpaceCast => LLVMAddrSpaceCast,
        PlainOpcode::FNeg => LLVMFNeg,
        PlainOpcode::Freeze => LLVMFreeze,
        PlainOpcode::Select => LLVMSelect,
        PlainOpcode::ExtractElement => LLVMExtractElement,
        PlainOpcode::InsertElement => LLVMInsertElement,
        PlainOpcode::ShuffleVector => LLVMShuffleVector,
        PlainOpcode::ICmp(_) => LLVMICmp,
        PlainOpcode::FCmp(_) => LLVMFCmp,
    }
}

pub(super) fn int_predicate(condition: IntCondition) -> LLVMIntPredicate {
    match condition {
        IntCondition::Eq => LLVMIntEQ,
        IntCondition::Ne => LLVMIntNE,
        IntCondition::Ult => LLVMIntULT,
        IntCondition::Ule => LLVMIntULE,
        IntCondition::Ugt => LLVMIntUGT,
        IntCondition::Uge => LLVMIntUGE,
        IntCondition::Slt => LLVMIntSLT,
        IntCondition::Sle => LLVMIntSLE,
        IntCondition::Sgt => LLVMIntSGT,
        IntCondition::Sge => LLVMIntSGE,
    }
}

pub(super) fn float_predicate(condition: FloatCondition) -> LLVMRealPredicate {
    match condition {
        FloatCondition::Oeq => LLVMRealOEQ,
        FloatCondition::One => LLVMRealONE,
        FloatCondition::Olt => LLVMRealOLT,
        FloatCondition::Ole => LLVMRealOLE,
        FloatCondition::Ogt => LLVMRealOGT,
        FloatCondition::Oge => LLVMRealOGE,
        FloatCondition::Ord => LLVMRealORD,
        FloatCondition::Uno => LLVMRealUNO,
        FloatCondition::Ueq => LLVMRealUEQ,
        FloatCondition::Une => LLVMRealUNE,
        FloatCondition::Ult => LLVMRealULT,
        FloatCondition::Ule => LLVMRealULE,
        FloatCondition::Ugt => LLVMRealUGT,
        FloatCondition::Uge => LLVMRealUGE,
        FloatCondition::True => LLVMRealPredicateTrue,
        FloatCondition::False => LLVMRealPredicateFalse,
    }
}

pub(super) fn rmw_operation(operation: RmwOperation) -> LLVMAtomicRMWBinOp {
    match operation {
        RmwOperation::Xchg => LLVMAtomicRMWBinOpXchg,
        RmwOperation::Add => LLVMAtomicRMWBinOpAdd,
        RmwOperation::Sub => LLVMAtomicRMWBinOpSub,
        RmwOperation::And => LLVMAtomicRMWBinOpAnd,
        RmwOperation::Nand => LLVMAtomicRMWBinOpNand,
        RmwOperation::Or => LLVMAtomicRMWBinOpOr,
        RmwOperation::Xor => LLVMAtomicRMWBinOpXor,
        RmwOperation::Max => LLVMAtomicRMWBinOpMax,
        RmwOperation::Min => LLVMAtomicRMWBinOpMin,
        RmwOperation::UMax => LLVMAtomicRMWBinOpUMax,
        RmwOperation::UMin => LLVMAtomicRMWBinOpUMin,
        RmwOperation::FAdd => LLVMAtomicRMWBinOpFAdd,
        RmwOperation::FSub => LLVMAtomicRMWBinOpFSub,
        RmwOperation::FMax => LLVMAtomicRMWBinOpFMax,
        RmwOperation::FMin => LLVMAtomicRMWBinOpFMin,
        RmwOperation::FMaximum => LLVMAtomicRMWBinOpFMaximum,
        RmwOperation::FMinimum => LLVMAtomicRMWBinOpFMinimum,
        RmwOperation::UIncWrap => LLVMAtomicRMWBinOpUIncWrap,
        RmwOperation::UDecWrap => LLVMAtomicRMWBinOpUDecWrap,
        RmwOperation::USubCond => LLVMAtomicRMWBinOpUSubCond,
        RmwOperation::USubSat => LLVMAtomicRMWBinOpUSubSat,
    }
}

pub(super) fn ordering(ordering: MemoryOrdering) -> LLVMAtomicOrdering {
    match ordering {
        MemoryOrdering::Unordered => LLVMAtomicOrderingUnordered,
        MemoryOrdering::Monotonic => LLVMAtomicOrderingMonotonic,
        MemoryOrdering::Acquire => LLVMAtomicOrderingAcquire,
        MemoryOrdering::Release => LLVMAtomicOrderingRelease,
        MemoryOrdering::AcqRel => LLVMAtomicOrderingAcquireRelease,
        MemoryOrdering::SeqCst => LLVMAtomicOrderingSequentiallyConsistent,
    }
}

pub(super) fn linkage(linkage: Linkage) -> LLVMLinkage {
    match linkage {
        Linkage::External => LLVMExternalLinkage,
        Linkage::Internal => LLVMInternalLinkage,
        Linkage::Private => LLVMPrivateLinkage,
        Linkage::LinkOnce => LLVMLinkOnceAnyLinkage,
        Linkage::LinkOnceOdr => LLVMLinkOnceODRLinkage,
        Linkage::Weak => LLVMWeakAnyLinkage,
        Linkage::WeakOdr => LLVMWeakODRLinkage,
        Linkage::Common => LLVMCommonLinkage,
        Linkage::AvailableExternally => LLVMAvailableExternallyLinkage,
        Linkage::Appending => LLVMAppendingLinkage,
    }
}

pub(super) fn visibility(visibility: Visibility) -> LLVMVisibility {
    match visibility {
        Visibility::Default => LLVMDefaultVisibility,
        Visibility::Hidden => LLVMHiddenVisibility,
        Visibility::Protected => LLVMProtectedVisibility,
    }
}
