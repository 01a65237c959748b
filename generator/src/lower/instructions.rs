//! Instructions, with their flags, attributes and metadata.

use std::ffi::c_char;
use std::ptr::null_mut;

use inkwell::llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{self, LLVMAttributeFunctionIndex, LLVMFastMathFlags, LLVMGEPFlagInBounds, LLVMGEPFlagNUW};

use super::{Lowering, keywords};
use crate::ir::{
    AtomicSemantics, BlockId, Definition, FunctionId, IrAttribute, IrInstruction, MemoryAccess, Operation, ValueId,
};
use crate::keywords::{InstructionFlags, PlainOpcode};
use crate::types::IrType;

const UNNAMED: *const c_char = c"".as_ptr();

const FLAG_SETTERS: [(InstructionFlags, unsafe extern "C" fn(LLVMValueRef, LLVMBool)); 8] = [
    (InstructionFlags::NSW, LLVMSetNSW),
    (InstructionFlags::NUW, LLVMSetNUW),
    (InstructionFlags::EXACT, LLVMSetExact),
    (InstructionFlags::DISJOINT, LLVMSetIsDisjoint),
    (InstructionFlags::NNEG, LLVMSetNNeg),
    (InstructionFlags::SAMESIGN, LLVMSetICmpSameSign),
    (InstructionFlags::VOLATILE, LLVMSetVolatile),
    (InstructionFlags::WEAK, LLVMSetWeak),
];

const FAST_MATH: [(InstructionFlags, LLVMFastMathFlags); 7] = [
    (InstructionFlags::NNAN, llvm_sys::LLVMFastMathNoNaNs),
    (InstructionFlags::NINF, llvm_sys::LLVMFastMathNoInfs),
    (InstructionFlags::NSZ, llvm_sys::LLVMFastMathNoSignedZeros),
    (InstructionFlags::ARCP, llvm_sys::LLVMFastMathAllowReciprocal),
    (InstructionFlags::CONTRACT, llvm_sys::LLVMFastMathAllowContract),
    (InstructionFlags::AFN, llvm_sys::LLVMFastMathApproxFunc),
    (InstructionFlags::REASSOC, llvm_sys::LLVMFastMathAllowReassoc),
];

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, value: ValueId) -> LLVMValueRef {
        let node = &self.ir[value];
        let Definition::Instruction(instruction) = &node.definition else { panic!("a block holds instructions") };
        self.declare_callee(instruction, &node.ty);
        let is_phi = matches!(instruction.operation, Operation::Phi(_));
        let mut operands = if is_phi { Vec::new() } else { self.value_list(&instruction.operands) };
        let raw = self.build(&instruction.operation, &node.ty, &mut operands);
        // SAFETY: `raw` is a value that the builder has just returned.
        let is_instruction = unsafe { !LLVMIsAInstruction(raw).is_null() };
        // The builder folds constants, and gives back the operand of a cast that changes nothing.
        if is_instruction && !operands.contains(&raw) {
            self.decorate(raw, instruction);
            if self.names_values && node.ty != IrType::Void {
                // SAFETY: `raw` is an instruction with a result, and the name is one byte long.
                unsafe { LLVMSetValueName2(raw, c"v".as_ptr(), 1) };
            }
        }
        raw
    }

    fn build(&mut self, operation: &Operation, result: &IrType, operands: &mut [LLVMValueRef]) -> LLVMValueRef {
        let (builder, ty) = (self.builder, self.ty(result));
        let block = |this: &Self, targets: &[BlockId], index: usize| this.blocks[targets[index].0 as usize];
        // SAFETY: The builder stands in a block, each pattern fixes the number of operands, and `build` gave them the
        // types that the instruction takes. All the function's blocks exist already.
        unsafe {
            match (operation, &mut *operands) {
                (&Operation::Plain(opcode), operands) => plain(builder, opcode, ty, operands),
                (&Operation::ExtractValue(index), &mut [whole]) => {
                    LLVMBuildExtractValue(builder, whole, index, UNNAMED)
                }
                (&Operation::InsertValue(index), &mut [whole, member]) => {
                    LLVMBuildInsertValue(builder, whole, member, index, UNNAMED)
                }
                (&Operation::Alloca(align), count) => {
                    let count = count.first().copied().unwrap_or(null_mut());
                    let raw = LLVMBuildArrayAlloca(builder, self.ty(result.space_and_pointee().1), count, UNNAMED);
                    self.access(raw, MemoryAccess { align, atomic: None })
                }
                (&Operation::Load(access), &mut [pointer]) => {
                    self.access(LLVMBuildLoad2(builder, ty, pointer, UNNAMED), access)
                }
                (&Operation::Store(access), &mut [pointer, value]) => {
                    self.access(LLVMBuildStore(builder, value, pointer), access)
                }
                (&Operation::ReadModifyWrite(operation, access), &mut [pointer, value]) => {
                    let operation = keywords::rmw_operation(operation);
                    self.access(
                        LLVMBuildAtomicRMW(builder, operation, pointer, value, LLVMAtomicOrderingMonotonic, 0),
                        access,
                    )
                }
                (
                    &Operation::CompareExchange(MemoryAccess { align, atomic: Some(atomic) }, failure),
                    &mut [pointer, old, new],
                ) => {
                    let [success, failure] = [atomic.ordering, failure].map(keywords::ordering);
                    let raw = LLVMBuildAtomicCmpXchgSyncScope(
                        builder,
                        pointer,
                        old,
                        new,
                        success,
                        failure,
                        self.scope(atomic),
                    );
                    self.access(raw, MemoryAccess { align, atomic: None })
                }
                (&Operation::Fence(atomic), []) => {
                    LLVMBuildFenceSyncScope(builder, keywords::ordering(atomic.ordering), self.scope(atomic), UNNAMED)
                }
                (Operation::Gep(source), [pointer, indices @ ..]) => LLVMBuildGEP2(
                    builder,
                    self.ty(source),
                    *pointer,
                    indices.as_mut_ptr(),
                    indices.len() as u32,
                    UNNAMED,
                ),
                (Operation::VaArg, &mut [list]) => LLVMBuildVAArg(builder, list, ty, UNNAMED),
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

    fn scope(&self, atomic: AtomicSemantics) -> u32 {
        // SAFETY: LLVM reads no more than the given length of the name.
        unsafe { LLVMGetSyncScopeID(self.context, atomic.scope.as_ptr().cast(), atomic.scope.len()) }
    }

    fn access(&self, raw: LLVMValueRef, access: MemoryAccess) -> LLVMValueRef {
        // SAFETY: `raw` is an alloca or a memory access, which the builder never folds. Only a load, a store or an
        // `atomicrmw` comes here with an ordering.
        unsafe {
            LLVMSetAlignment(raw, access.align);
            if let Some(atomic) = access.atomic {
                LLVMSetOrdering(raw, keywords::ordering(atomic.ordering));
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
        // SAFETY: The builder stands in a block of a function. Without `like` the callee is an intrinsic's
        // declaration, and so a global. The call copies the bundles before they are freed.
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
            let strict = self.attribute(&IrAttribute::Flag("strictfp"));
            let caller = LLVMGetBasicBlockParent(LLVMGetInsertBlock(self.builder));
            if !LLVMGetEnumAttributeAtIndex(caller, LLVMAttributeFunctionIndex, LLVMGetEnumAttributeKind(strict))
                .is_null()
            {
                LLVMAddCallSiteAttribute(raw, LLVMAttributeFunctionIndex, strict);
            }
            raw
        }
    }

    fn decorate(&mut self, raw: LLVMValueRef, instruction: &IrInstruction) {
        set_flags(raw, instruction);
        for (position, attribute) in &instruction.attributes {
            // SAFETY: Only calls have attributes, and each is at the position of one of the arguments.
            unsafe { LLVMAddCallSiteAttribute(raw, position + 1, self.attribute(attribute)) };
        }
        for (kind, metadata) in &instruction.metadata {
            // SAFETY: The caller checked that `raw` is an instruction, and `build` attaches only nodes.
            unsafe { LLVMSetMetadata(raw, self.metadata_kind(kind), self.metadata_value(metadata)) };
        }
    }
}

/// `raw` must be the instruction that was built for `instruction`, and not a value that it was folded to.
fn set_flags(raw: LLVMValueRef, instruction: &IrInstruction) {
    let flags = instruction.flags;
    if matches!(instruction.operation, Operation::Gep(_)) {
        let inbounds = if flags.contains(InstructionFlags::INBOUNDS) { LLVMGEPFlagInBounds } else { 0 };
        let nuw = if flags.contains(InstructionFlags::NUW) { LLVMGEPFlagNUW } else { 0 };
        // SAFETY: `raw` is a GEP instruction.
        return unsafe { LLVMGEPSetNoWrapFlags(raw, inbounds | nuw) };
    }
    for (_, set) in FLAG_SETTERS.into_iter().filter(|&(flag, _)| flags.contains(flag)) {
        // SAFETY: Each setter casts `raw` to a class that has its flag. The loader refuses a row whose instruction
        // is not of that class, and the only other flag that `build` sets here is `volatile`, on a load.
        unsafe { set(raw, 1) };
    }
    let fast_math = FAST_MATH.into_iter().filter(|&(flag, _)| flags.contains(flag)).fold(0, |all, (_, bit)| all | bit);
    if fast_math != 0 {
        // SAFETY: The loader allows `fast` only on floating-point operations.
        unsafe { LLVMSetFastMathFlags(raw, fast_math) };
    }
}

fn plain(builder: LLVMBuilderRef, opcode: PlainOpcode, ty: LLVMTypeRef, operands: &[LLVMValueRef]) -> LLVMValueRef {
    assert_eq!(operands.len(), opcode.operand_count(), "the operands of {opcode:?}");
    // SAFETY: The builder stands in a block and the operands are well typed. Their number is right, so the last two
    // arms get only casts and binary operators.
    unsafe {
        match (opcode, operands) {
            (PlainOpcode::ICmp(condition), &[left, right]) => {
                LLVMBuildICmp(builder, keywords::int_predicate(condition), left, right, UNNAMED)
            }
            (PlainOpcode::FCmp(condition), &[left, right]) => {
                LLVMBuildFCmp(builder, keywords::float_predicate(condition), left, right, UNNAMED)
            }
            (PlainOpcode::FNeg, &[value]) => LLVMBuildFNeg(builder, value, UNNAMED),
            (PlainOpcode::Freeze, &[value]) => LLVMBuildFreeze(builder, value, UNNAMED),
            (PlainOpcode::Select, &[condition, then, otherwise]) => {
                LLVMBuildSelect(builder, condition, then, otherwise, UNNAMED)
            }
            (PlainOpcode::ExtractElement, &[vector, lane]) => LLVMBuildExtractElement(builder, vector, lane, UNNAMED),
            (PlainOpcode::InsertElement, &[vector, value, lane]) => {
                LLVMBuildInsertElement(builder, vector, value, lane, UNNAMED)
            }
            (PlainOpcode::ShuffleVector, &[left, right, mask]) => {
                LLVMBuildShuffleVector(builder, left, right, mask, UNNAMED)
            }
            (_, &[value]) => LLVMBuildCast(builder, keywords::opcode(opcode), value, ty, UNNAMED),
            (_, &[left, right]) => LLVMBuildBinOp(builder, keywords::opcode(opcode), left, right, UNNAMED),
            _ => panic!("{opcode:?} has no builder"),
        }
    }
}
