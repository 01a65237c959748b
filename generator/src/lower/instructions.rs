//! Instructions, by way of tables from their names in LLVM's assembly to the C API's constants.

use std::ffi::c_char;
use std::ptr::null_mut;

use inkwell::llvm_sys::LLVMAtomicOrdering::{self, *};
use inkwell::llvm_sys::LLVMAtomicRMWBinOp::{self, *};
use inkwell::llvm_sys::LLVMIntPredicate::{self, *};
use inkwell::llvm_sys::LLVMOpcode::{self, *};
use inkwell::llvm_sys::LLVMRealPredicate::{self, *};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMGEPFlagInBounds, LLVMGEPFlagNUW};

use super::Lowering;
use crate::ir::{Access, Atomic, Attribute, Definition, FunctionId, Instruction, Metadata, Operation, Value};
use crate::types::Type;

const UNNAMED: *const c_char = c"".as_ptr();

#[rustfmt::skip]
const OPCODES: [(&str, LLVMOpcode); 31] = [
    ("add", LLVMAdd), ("sub", LLVMSub), ("mul", LLVMMul), ("and", LLVMAnd), ("or", LLVMOr), ("xor", LLVMXor),
    ("shl", LLVMShl), ("lshr", LLVMLShr), ("ashr", LLVMAShr),
    ("udiv", LLVMUDiv), ("sdiv", LLVMSDiv), ("urem", LLVMURem), ("srem", LLVMSRem),
    ("fadd", LLVMFAdd), ("fsub", LLVMFSub), ("fmul", LLVMFMul), ("fdiv", LLVMFDiv), ("frem", LLVMFRem),
    ("bitcast", LLVMBitCast), ("zext", LLVMZExt), ("sext", LLVMSExt), ("trunc", LLVMTrunc),
    ("sitofp", LLVMSIToFP), ("uitofp", LLVMUIToFP), ("fptosi", LLVMFPToSI), ("fptoui", LLVMFPToUI),
    ("fpext", LLVMFPExt), ("fptrunc", LLVMFPTrunc),
    ("ptrtoint", LLVMPtrToInt), ("inttoptr", LLVMIntToPtr), ("addrspacecast", LLVMAddrSpaceCast),
];

#[rustfmt::skip]
const INT_PREDICATES: [(&str, LLVMIntPredicate); 10] = [
    ("eq", LLVMIntEQ), ("ne", LLVMIntNE),
    ("ult", LLVMIntULT), ("ule", LLVMIntULE), ("ugt", LLVMIntUGT), ("uge", LLVMIntUGE),
    ("slt", LLVMIntSLT), ("sle", LLVMIntSLE), ("sgt", LLVMIntSGT), ("sge", LLVMIntSGE),
];

#[rustfmt::skip]
const FLOAT_PREDICATES: [(&str, LLVMRealPredicate); 16] = [
    ("oeq", LLVMRealOEQ), ("one", LLVMRealONE), ("olt", LLVMRealOLT), ("ole", LLVMRealOLE), ("ogt", LLVMRealOGT),
    ("oge", LLVMRealOGE), ("ord", LLVMRealORD), ("true", LLVMRealPredicateTrue),
    ("ueq", LLVMRealUEQ), ("une", LLVMRealUNE), ("ult", LLVMRealULT), ("ule", LLVMRealULE), ("ugt", LLVMRealUGT),
    ("uge", LLVMRealUGE), ("uno", LLVMRealUNO), ("false", LLVMRealPredicateFalse),
];

#[rustfmt::skip]
const ATOMIC_OPERATIONS: [(&str, LLVMAtomicRMWBinOp); 21] = [
    ("xchg", LLVMAtomicRMWBinOpXchg), ("add", LLVMAtomicRMWBinOpAdd), ("sub", LLVMAtomicRMWBinOpSub),
    ("and", LLVMAtomicRMWBinOpAnd), ("nand", LLVMAtomicRMWBinOpNand),
    ("or", LLVMAtomicRMWBinOpOr), ("xor", LLVMAtomicRMWBinOpXor),
    ("max", LLVMAtomicRMWBinOpMax), ("min", LLVMAtomicRMWBinOpMin),
    ("umax", LLVMAtomicRMWBinOpUMax), ("umin", LLVMAtomicRMWBinOpUMin),
    ("fadd", LLVMAtomicRMWBinOpFAdd), ("fsub", LLVMAtomicRMWBinOpFSub),
    ("fmax", LLVMAtomicRMWBinOpFMax), ("fmin", LLVMAtomicRMWBinOpFMin),
    ("fmaximum", LLVMAtomicRMWBinOpFMaximum), ("fminimum", LLVMAtomicRMWBinOpFMinimum),
    ("uinc_wrap", LLVMAtomicRMWBinOpUIncWrap), ("udec_wrap", LLVMAtomicRMWBinOpUDecWrap),
    ("usub_cond", LLVMAtomicRMWBinOpUSubCond), ("usub_sat", LLVMAtomicRMWBinOpUSubSat),
];

#[rustfmt::skip]
const ORDERINGS: [(&str, LLVMAtomicOrdering); 6] = [
    ("unordered", LLVMAtomicOrderingUnordered), ("monotonic", LLVMAtomicOrderingMonotonic),
    ("acquire", LLVMAtomicOrderingAcquire), ("release", LLVMAtomicOrderingRelease),
    ("acq_rel", LLVMAtomicOrderingAcquireRelease), ("seq_cst", LLVMAtomicOrderingSequentiallyConsistent),
];

#[rustfmt::skip]
const FLAG_SETTERS: [(&str, unsafe extern "C" fn(LLVMValueRef, LLVMBool)); 8] = [
    ("nsw", LLVMSetNSW), ("nuw", LLVMSetNUW), ("exact", LLVMSetExact), ("disjoint", LLVMSetIsDisjoint),
    ("nneg", LLVMSetNNeg), ("samesign", LLVMSetICmpSameSign), ("volatile", LLVMSetVolatile), ("weak", LLVMSetWeak),
];

/// In the order of their bits.
const FAST_MATH: [&str; 7] = ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"];

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> T {
    table.iter().find(|row| row.0 == name).unwrap_or_else(|| panic!("LLVM has no {name}")).1
}

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, value: Value) -> LLVMValueRef {
        let node = &self.ir[value];
        let Definition::Instruction(instruction) = &node.definition else { panic!("a block holds instructions") };
        let is_phi = matches!(instruction.operation, Operation::Phi(_));
        let mut operands = if is_phi { Vec::new() } else { self.value_list(&instruction.operands) };
        let raw = self.build(&instruction.operation, &node.ty, &mut operands);
        // The builder folds constants, and gives back the operand of a cast that changes nothing.
        if unsafe { !LLVMIsAInstruction(raw).is_null() } && !operands.contains(&raw) {
            self.decorate(raw, instruction);
            if self.names_values && node.ty != Type::Void {
                unsafe { LLVMSetValueName2(raw, c"v".as_ptr(), 1) };
            }
        }
        raw
    }

    fn build(&mut self, operation: &Operation, result: &Type, operands: &mut [LLVMValueRef]) -> LLVMValueRef {
        let (builder, ty) = (self.builder, self.ty(result));
        let block = |this: &Self, targets: &[crate::ir::BlockId], index: usize| this.blocks[targets[index].0 as usize];
        unsafe {
            match (operation, &mut *operands) {
                (Operation::Plain(name), operands) => plain(builder, name, ty, operands),
                (&Operation::ExtractValue(index), &mut [whole]) => {
                    LLVMBuildExtractValue(builder, whole, index, UNNAMED)
                }
                (&Operation::InsertValue(index), &mut [whole, member]) => {
                    LLVMBuildInsertValue(builder, whole, member, index, UNNAMED)
                }
                (&Operation::Alloca(align), count) => {
                    let count = count.first().copied().unwrap_or(null_mut());
                    let raw = LLVMBuildArrayAlloca(builder, self.ty(result.target().1), count, UNNAMED);
                    self.access(raw, Access { align, atomic: None })
                }
                (&Operation::Load(access), &mut [pointer]) => {
                    self.access(LLVMBuildLoad2(builder, ty, pointer, UNNAMED), access)
                }
                (&Operation::Store(access), &mut [pointer, value]) => {
                    self.access(LLVMBuildStore(builder, value, pointer), access)
                }
                (&Operation::ReadModifyWrite(name, access), &mut [pointer, value]) => {
                    let operation = find(&ATOMIC_OPERATIONS, name);
                    self.access(
                        LLVMBuildAtomicRMW(builder, operation, pointer, value, LLVMAtomicOrderingMonotonic, 0),
                        access,
                    )
                }
                (
                    &Operation::CompareExchange(Access { align, atomic: Some(atomic) }, failure),
                    &mut [pointer, old, new],
                ) => {
                    let [success, failure] = [atomic.ordering, failure].map(|name| find(&ORDERINGS, name));
                    let raw = LLVMBuildAtomicCmpXchgSyncScope(
                        builder,
                        pointer,
                        old,
                        new,
                        success,
                        failure,
                        self.scope(atomic),
                    );
                    self.access(raw, Access { align, atomic: None })
                }
                (&Operation::Fence(atomic), []) => {
                    LLVMBuildFenceSyncScope(builder, find(&ORDERINGS, atomic.ordering), self.scope(atomic), UNNAMED)
                }
                (Operation::Gep(source), [pointer, indices @ ..]) => LLVMBuildGEP2(
                    builder,
                    self.ty(source),
                    *pointer,
                    indices.as_mut_ptr(),
                    indices.len() as u32,
                    UNNAMED,
                ),
                (Operation::Phi(_), _) => LLVMBuildPhi(builder, ty, UNNAMED),
                (&Operation::Call { like, token }, [callee, rest @ ..]) => {
                    let (token, arguments) = rest.split_at_mut(token.into());
                    self.call(*callee, like, token, arguments)
                }
                (Operation::Branch(targets), []) => LLVMBuildBr(builder, block(self, targets, 0)),
                (Operation::Branch(targets), &mut [condition]) => {
                    LLVMBuildCondBr(builder, condition, block(self, targets, 0), block(self, targets, 1))
                }
                (Operation::Switch(targets), [selector, cases @ ..]) => {
                    let raw = LLVMBuildSwitch(builder, *selector, block(self, targets, 0), cases.len() as u32);
                    cases
                        .iter()
                        .zip(1..)
                        .for_each(|(&case, index)| LLVMAddCase(raw, case, block(self, targets, index)));
                    raw
                }
                (Operation::Return, []) => LLVMBuildRetVoid(builder),
                (Operation::Return, &mut [value]) => LLVMBuildRet(builder, value),
                (Operation::Unreachable, []) => LLVMBuildUnreachable(builder),
                _ => panic!("an instruction has the wrong number of operands"),
            }
        }
    }

    fn scope(&self, atomic: Atomic) -> u32 {
        unsafe { LLVMGetSyncScopeID(self.context, atomic.scope.as_ptr().cast(), atomic.scope.len()) }
    }

    fn access(&self, raw: LLVMValueRef, access: Access) -> LLVMValueRef {
        unsafe {
            LLVMSetAlignment(raw, access.align);
            if let Some(atomic) = access.atomic {
                LLVMSetOrdering(raw, find(&ORDERINGS, atomic.ordering));
                LLVMSetAtomicSyncScopeID(raw, self.scope(atomic));
            }
        }
        raw
    }

    fn call(
        &mut self,
        callee: LLVMValueRef,
        like: Option<FunctionId>,
        token: &mut [LLVMValueRef],
        arguments: &mut [LLVMValueRef],
    ) -> LLVMValueRef {
        const TAG: &str = "convergencectrl";
        let like = like.map(|like| &self.ir[like]);
        unsafe {
            let ty = like.map_or_else(|| LLVMGlobalGetValueType(callee), |like| self.function_type(like));
            let mut bundles: Vec<_> = token
                .iter_mut()
                .map(|token| LLVMCreateOperandBundle(TAG.as_ptr().cast(), TAG.len(), token, 1))
                .collect();
            let counts = [arguments.len() as u32, bundles.len() as u32];
            let raw = LLVMBuildCallWithOperandBundles(
                self.builder,
                ty,
                callee,
                arguments.as_mut_ptr(),
                counts[0],
                bundles.as_mut_ptr(),
                counts[1],
                UNNAMED,
            );
            bundles.into_iter().for_each(|bundle| LLVMDisposeOperandBundle(bundle));
            if let Some(like) = like {
                LLVMSetInstructionCallConv(raw, like.convention as u32);
                self.parameter_attributes(like)
                    .into_iter()
                    .for_each(|(index, attribute)| LLVMAddCallSiteAttribute(raw, index, attribute));
            }
            // Every call in a strict function has to say that it is strict too.
            let strict = self.attribute(&Attribute::Flag("strictfp"));
            let caller = LLVMGetBasicBlockParent(LLVMGetInsertBlock(self.builder));
            if !LLVMGetEnumAttributeAtIndex(caller, u32::MAX, LLVMGetEnumAttributeKind(strict)).is_null() {
                LLVMAddCallSiteAttribute(raw, u32::MAX, strict);
            }
            raw
        }
    }

    fn decorate(&mut self, raw: LLVMValueRef, instruction: &Instruction) {
        let has = |flag| instruction.flags.contains(&flag);
        unsafe {
            if matches!(instruction.operation, Operation::Gep(_)) {
                LLVMGEPSetNoWrapFlags(
                    raw,
                    if has("inbounds") { LLVMGEPFlagInBounds } else { 0 } | if has("nuw") { LLVMGEPFlagNUW } else { 0 },
                );
            } else if !instruction.flags.is_empty() {
                FLAG_SETTERS.iter().filter(|row| has(row.0)).for_each(|row| row.1(raw, 1));
                let fast = FAST_MATH
                    .iter()
                    .enumerate()
                    .filter(|&(_, &flag)| has(flag))
                    .fold(0, |bits, (bit, _)| bits | 1 << bit);
                if fast != 0 {
                    LLVMSetFastMathFlags(raw, fast);
                }
            }
            for (position, attribute) in &instruction.attributes {
                LLVMAddCallSiteAttribute(raw, position + 1, self.attribute(attribute));
            }
            for (kind, metadata) in &instruction.metadata {
                let node = if *kind == "llvm.loop" { self.loop_id(metadata) } else { self.metadata(metadata) };
                LLVMSetMetadata(raw, self.metadata_kind(kind), LLVMMetadataAsValue(self.context, node));
            }
        }
    }

    /// A loop's metadata is a node whose first operand is the node itself.
    fn loop_id(&mut self, hint: &Metadata) -> LLVMMetadataRef {
        unsafe {
            let mut operands = [LLVMTemporaryMDNode(self.context, null_mut(), 0), self.metadata(hint)];
            let node = LLVMMDNodeInContext2(self.context, operands.as_mut_ptr(), operands.len());
            LLVMMetadataReplaceAllUsesWith(operands[0], node);
            node
        }
    }
}

fn plain(builder: LLVMBuilderRef, name: &str, ty: LLVMTypeRef, operands: &[LLVMValueRef]) -> LLVMValueRef {
    unsafe {
        match (name.split_once('.').unwrap_or((name, "")), operands) {
            (("icmp", predicate), &[left, right]) => {
                LLVMBuildICmp(builder, find(&INT_PREDICATES, predicate), left, right, UNNAMED)
            }
            (("fcmp", predicate), &[left, right]) => {
                LLVMBuildFCmp(builder, find(&FLOAT_PREDICATES, predicate), left, right, UNNAMED)
            }
            (("fneg", _), &[value]) => LLVMBuildFNeg(builder, value, UNNAMED),
            (("freeze", _), &[value]) => LLVMBuildFreeze(builder, value, UNNAMED),
            (("select", _), &[condition, then, otherwise]) => {
                LLVMBuildSelect(builder, condition, then, otherwise, UNNAMED)
            }
            (("extractelement", _), &[vector, lane]) => LLVMBuildExtractElement(builder, vector, lane, UNNAMED),
            (("insertelement", _), &[vector, value, lane]) => {
                LLVMBuildInsertElement(builder, vector, value, lane, UNNAMED)
            }
            (("shufflevector", _), &[left, right, mask]) => LLVMBuildShuffleVector(builder, left, right, mask, UNNAMED),
            (_, &[value]) => LLVMBuildCast(builder, find(&OPCODES, name), value, ty, UNNAMED),
            (_, &[left, right]) => LLVMBuildBinOp(builder, find(&OPCODES, name), left, right, UNNAMED),
            _ => panic!("{name} has the wrong number of operands"),
        }
    }
}
