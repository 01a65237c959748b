//! Adds instructions, blocks and functions to a module.
//!
//! Every handle is live: it comes from the module that is borrowed for `'m`, and each method that frees one
//! says so. Callers keep instructions well-typed, and the verifier checks each finished module.

use std::ffi::{CStr, CString};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::LLVMInstructionSetDebugLoc;
use inkwell::llvm_sys::linker::LLVMLinkModules2;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMCallConv, LLVMIntPredicate, LLVMLinkage, LLVMRealPredicate};
use inkwell::module::Module;
use kernelsmith_interpreter::raw::{self, Ty, Value, ValueKind, WHOLE_FUNCTION, attribute_kind};

use super::{erase_named_metadata, take_name};

const UNNAMED: *const std::ffi::c_char = c"".as_ptr();

pub struct Builder<'m> {
    pub(super) module: LLVMModuleRef,
    context: LLVMContextRef,
    raw: LLVMBuilderRef,
    /// The module, for reading.
    pub view: raw::Module<'m>,
}

/// Defines methods whose bodies are raw calls. `$raw` is the builder, and `$context` its context.
macro_rules! methods {
    ($this:ident, $raw:ident, $context:ident; $($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {
        $($(#[$doc])*
        #[allow(unused_variables)]
        pub fn $name(&self, $($arg: $ty),*) $(-> $result)? {
            let ($this, $raw, $context) = (self, self.raw, self.context);
            // SAFETY: The handles are live, as the head of this file says, and of the classes that their names say.
            unsafe { $body }
        })*
    };
}

/// # Safety
///
/// `raw` must be a live value of the module that is borrowed for `'m`.
unsafe fn value<'m>(raw: LLVMValueRef) -> Value<'m> {
    // SAFETY: The caller says so.
    unsafe { Value::from_ptr(raw) }
}

fn as_block(block: Value) -> LLVMBasicBlockRef {
    assert!(block.kind() == ValueKind::LLVMBasicBlockValueKind);
    // SAFETY: It is a block.
    unsafe { LLVMValueAsBasicBlock(block.as_ptr()) }
}

fn pointers(values: &[Value]) -> Vec<LLVMValueRef> {
    values.iter().map(|value| value.as_ptr()).collect()
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m Module) -> Self {
        // SAFETY: The module is live, and so is its context.
        unsafe {
            let context = LLVMGetModuleContext(module.as_mut_ptr());
            let raw = LLVMCreateBuilderInContext(context);
            Self { module: module.as_mut_ptr(), context, raw, view: raw::Module::new(module) }
        }
    }

    methods! {
        this, raw, context;

        fn int_type(bits: u32) -> Ty<'m> { Ty::from_ptr(LLVMIntTypeInContext(context, bits)) }
        fn pointer_type(space: u32) -> Ty<'m> { Ty::from_ptr(LLVMPointerTypeInContext(context, space)) }
        fn vector_type(lane: Ty<'m>, lanes: u32) -> Ty<'m> { Ty::from_ptr(LLVMVectorType(lane.as_ptr(), lanes)) }
        fn array_type(element: Ty<'m>, length: u64) -> Ty<'m> { Ty::from_ptr(LLVMArrayType2(element.as_ptr(), length)) }
        fn pair_type(members: [Ty<'m>; 2]) -> Ty<'m> {
            Ty::from_ptr(LLVMStructTypeInContext(context, members.map(Ty::as_ptr).as_mut_ptr(), 2, 0))
        }
        fn zero(ty: Ty<'m>) -> Value<'m> { value(LLVMConstNull(ty.as_ptr())) }
        /// Its type must be a number or a vector of them.
        fn one(ty: Ty<'m>) -> Value<'m> {
            value(match ty.sequence() {
                Some((lane, lanes)) => LLVMConstVector(vec![this.one(lane).as_ptr(); lanes as usize].as_mut_ptr(), lanes as u32),
                None if ty.integer_width().is_some() => LLVMConstInt(ty.as_ptr(), 1, 0),
                None => LLVMConstReal(ty.as_ptr(), 1.0),
            })
        }
        fn poison(ty: Ty<'m>) -> Value<'m> { value(LLVMGetPoison(ty.as_ptr())) }
        fn number(number: u32) -> Value<'m> { value(LLVMConstInt(this.int_type(32).as_ptr(), number.into(), 0)) }

        /// An internal variable of the module.
        fn global(initializer: Value<'m>, space: u32, alignment: u64) -> Value<'m> {
            let global = LLVMAddGlobalInAddressSpace(this.module, initializer.ty().as_ptr(), UNNAMED, space);
            LLVMSetInitializer(global, initializer.as_ptr());
            LLVMSetAlignment(global, alignment as u32);
            this.make_internal(value(global));
            value(global)
        }
        /// A private constant that holds a C string.
        fn string(text: &str) -> Value<'m> {
            let global = this.global(value(LLVMConstStringInContext2(context, text.as_ptr().cast(), text.len(), 0)), 0, 1);
            LLVMSetGlobalConstant(global.as_ptr(), 1);
            LLVMSetLinkage(global.as_ptr(), LLVMLinkage::LLVMPrivateLinkage);
            global
        }
        fn undefined(ty: Ty<'m>) -> Value<'m> { value(LLVMGetUndef(ty.as_ptr())) }

        fn block_of(instruction: Value<'m>) -> Value<'m> {
            value(LLVMBasicBlockAsValue(LLVMGetInstructionParent(instruction.as_ptr())))
        }
        fn function_of(instruction: Value<'m>) -> Value<'m> {
            value(LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction.as_ptr())))
        }

        /// New instructions go before this one, and take its place in the source.
        fn move_before(instruction: Value<'m>) { LLVMPositionBuilderBefore(raw, instruction.as_ptr()) }
        /// A phi must also precede the debug records of the block's first instruction.
        fn move_to_start(block: Value<'m>) {
            LLVMPositionBuilderBeforeInstrAndDbgRecords(raw, LLVMGetFirstInstruction(as_block(block)));
        }
        fn move_to_end(block: Value<'m>) {
            LLVMPositionBuilderAtEnd(raw, as_block(block));
            LLVMSetCurrentDebugLocation2(raw, null_mut());
        }

        /// A variable in the entry block of the function that the builder is in.
        fn variable(ty: Ty<'m>) -> Value<'m> {
            let (entry, at_entry) =
                (LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(LLVMGetInsertBlock(raw))), LLVMCreateBuilderInContext(context));
            LLVMPositionBuilder(at_entry, entry, LLVMGetFirstInstruction(entry));
            let variable = LLVMBuildAlloca(at_entry, ty.as_ptr(), UNNAMED);
            LLVMDisposeBuilder(at_entry);
            value(variable)
        }
        fn store(pointer: Value<'m>, stored: Value<'m>, is_volatile: bool) {
            LLVMSetVolatile(LLVMBuildStore(raw, stored.as_ptr(), pointer.as_ptr()), is_volatile.into());
        }
        fn load(ty: Ty<'m>, pointer: Value<'m>, is_volatile: bool) -> Value<'m> {
            let load = LLVMBuildLoad2(raw, ty.as_ptr(), pointer.as_ptr(), UNNAMED);
            LLVMSetVolatile(load, is_volatile.into());
            value(load)
        }
        fn insert_lane(vector: Value<'m>, lane: Value<'m>, index: Value<'m>) -> Value<'m> {
            value(LLVMBuildInsertElement(raw, vector.as_ptr(), lane.as_ptr(), index.as_ptr(), UNNAMED))
        }
        fn extract_lane(vector: Value<'m>, index: Value<'m>) -> Value<'m> {
            value(LLVMBuildExtractElement(raw, vector.as_ptr(), index.as_ptr(), UNNAMED))
        }
        fn insert_member(whole: Value<'m>, member: Value<'m>, index: u32) -> Value<'m> {
            value(LLVMBuildInsertValue(raw, whole.as_ptr(), member.as_ptr(), index, UNNAMED))
        }
        fn extract_member(whole: Value<'m>, index: u32) -> Value<'m> {
            value(LLVMBuildExtractValue(raw, whole.as_ptr(), index, UNNAMED))
        }
        fn cast_space(pointer: Value<'m>, ty: Ty<'m>) -> Value<'m> {
            value(LLVMBuildAddrSpaceCast(raw, pointer.as_ptr(), ty.as_ptr(), UNNAMED))
        }
        fn is_nonzero(number: Value<'m>) -> Value<'m> {
            value(LLVMBuildICmp(raw, LLVMIntPredicate::LLVMIntNE, number.as_ptr(), this.zero(number.ty()).as_ptr(), UNNAMED))
        }
        /// A sum or a test for equality that isn't folded, though both operands are constant.
        fn plain_operation(is_comparison: bool, operands: [Value<'m>; 2]) -> Value<'m> {
            let ty = operands[0].ty();
            let is_integer = ty.sequence().map_or(ty, |(lane, _)| lane).integer_width().is_some();
            let unknown = LLVMBuildFreeze(raw, operands[0].as_ptr(), UNNAMED);
            let operation = value(match (is_comparison, is_integer) {
                (false, true) => LLVMBuildAdd(raw, unknown, unknown, UNNAMED),
                (false, false) => LLVMBuildFAdd(raw, unknown, unknown, UNNAMED),
                (true, true) => LLVMBuildICmp(raw, LLVMIntPredicate::LLVMIntEQ, unknown, unknown, UNNAMED),
                (true, false) => LLVMBuildFCmp(raw, LLVMRealPredicate::LLVMRealOEQ, unknown, unknown, UNNAMED),
            });
            operands.into_iter().zip(0..).for_each(|(operand, index)| this.set_operand(operation, index, operand));
            LLVMInstructionEraseFromParent(unknown);
            operation
        }
        fn select(condition: Value<'m>, then: Value<'m>, otherwise: Value<'m>) -> Value<'m> {
            value(LLVMBuildSelect(raw, condition.as_ptr(), then.as_ptr(), otherwise.as_ptr(), UNNAMED))
        }
        /// Each value comes after its block.
        fn phi(ty: Ty<'m>, incoming: &[(Value<'m>, Value<'m>)]) -> Value<'m> {
            let phi = LLVMBuildPhi(raw, ty.as_ptr(), UNNAMED);
            incoming.iter().for_each(|&(from, it)| LLVMAddIncoming(phi, &mut it.as_ptr(), &mut as_block(from), 1));
            value(phi)
        }
        fn call(function: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
            let (callee, count) = (function.as_ptr(), arguments.len() as u32);
            let call = LLVMBuildCall2(raw, LLVMGlobalGetValueType(callee), callee, pointers(arguments).as_mut_ptr(), count, UNNAMED);
            LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
            value(call)
        }
        /// The same instruction, without its place in the source, and without a claim about the stack of its function.
        fn copy(instruction: Value<'m>) -> Value<'m> {
            let copy = LLVMInstructionClone(instruction.as_ptr());
            LLVMInstructionSetDebugLoc(copy, null_mut());
            if instruction.callee().is_some() {
                LLVMSetTailCall(copy, 0);
            }
            LLVMInsertIntoBuilder(raw, copy);
            value(copy)
        }

        /// Takes an instruction from where it is.
        fn move_here(instruction: Value<'m>) {
            let name = CString::new(instruction.name().as_bytes()).unwrap_or_default();
            LLVMInstructionRemoveFromParent(instruction.as_ptr());
            LLVMInsertIntoBuilderWithName(raw, instruction.as_ptr(), name.as_ptr());
        }
        fn take_name(old: Value<'m>, new: Value<'m>) { take_name(old.as_ptr(), new.as_ptr()) }

        fn branch(to: Value<'m>) -> Value<'m> { value(LLVMBuildBr(raw, as_block(to))) }
        fn branch_if(condition: Value<'m>, then: Value<'m>, otherwise: Value<'m>) -> Value<'m> {
            value(LLVMBuildCondBr(raw, condition.as_ptr(), as_block(then), as_block(otherwise)))
        }
        /// Each block comes after its constant.
        fn switch(number: Value<'m>, default: Value<'m>, cases: &[(Value<'m>, Value<'m>)]) -> Value<'m> {
            let switch = LLVMBuildSwitch(raw, number.as_ptr(), as_block(default), cases.len() as u32);
            cases.iter().for_each(|&(case, block)| LLVMAddCase(switch, case.as_ptr(), as_block(block)));
            value(switch)
        }
        fn ret(result: Option<Value<'m>>) -> Value<'m> {
            value(result.map_or_else(|| LLVMBuildRetVoid(raw), |result| LLVMBuildRet(raw, result.as_ptr())))
        }
        fn unreachable() -> Value<'m> { value(LLVMBuildUnreachable(raw)) }

        fn new_block_after(block: Value<'m>) -> Value<'m> {
            let new = LLVMAppendBasicBlockInContext(context, LLVMGetBasicBlockParent(as_block(block)), UNNAMED);
            LLVMMoveBasicBlockAfter(new, as_block(block));
            value(LLVMBasicBlockAsValue(new))
        }
        fn place_after(block: Value<'m>, other: Value<'m>) { LLVMMoveBasicBlockAfter(as_block(block), as_block(other)) }

        /// Moves all that precedes an instruction to a new block, and gives that and the old one. The builder is left
        /// at the end of the new block, which has no terminator. This way round, every phi names the right blocks.
        fn split_before(instruction: Value<'m>) -> (Value<'m>, Value<'m>) {
            let tail = this.block_of(instruction);
            let head = value(LLVMBasicBlockAsValue(LLVMInsertBasicBlockInContext(context, as_block(tail), UNNAMED)));
            for terminator in this.function_of(instruction).blocks().into_iter().filter_map(|it| it.instructions().last()) {
                for (_, index) in terminator.successors().into_iter().zip(0..).filter(|&(target, _)| target == tail) {
                    LLVMSetSuccessor(terminator.as_ptr(), index, as_block(head));
                }
            }
            this.move_to_end(head);
            let earlier: Vec<Value> = tail.instructions().take_while(|&it| it != instruction).collect();
            earlier.into_iter().for_each(|moved| this.move_here(moved));
            (head, tail)
        }

        /// An internal function. The builder is left in its one block.
        fn begin_function(name: &CStr, result: Ty<'m>, parameters: &[Ty<'m>]) -> Value<'m> {
            let mut parameters: Vec<LLVMTypeRef> = parameters.iter().map(|ty| ty.as_ptr()).collect();
            let ty = LLVMFunctionType(result.as_ptr(), parameters.as_mut_ptr(), parameters.len() as u32, 0);
            let function = LLVMAddFunction(this.module, name.as_ptr(), ty);
            LLVMSetFunctionCallConv(function, LLVMCallConv::LLVMSPIRFUNCCallConv as u32);
            this.make_internal(value(function));
            this.move_to_end(value(LLVMBasicBlockAsValue(LLVMAppendBasicBlockInContext(context, function, UNNAMED))));
            value(function)
        }
        fn make_internal(global: Value<'m>) { LLVMSetLinkage(global.as_ptr(), LLVMLinkage::LLVMInternalLinkage) }
        /// Gives a function or a call an attribute that has no value.
        fn add_attribute(owner: Value<'m>, name: &str) {
            let add = if owner.callee().is_some() { LLVMAddCallSiteAttribute } else { LLVMAddAttributeAtIndex };
            add(owner.as_ptr(), WHOLE_FUNCTION, LLVMCreateEnumAttribute(context, attribute_kind(name), 0));
        }
        fn set_operand(user: Value<'m>, index: u32, operand: Value<'m>) { LLVMSetOperand(user.as_ptr(), index, operand.as_ptr()) }

        /// Takes in the functions of another module of this context, which must define nothing that this one has.
        fn link(other: Module) {
            let has_failed = LLVMLinkModules2(this.module, ManuallyDrop::new(other).as_mut_ptr()) != 0;
            assert!(!has_failed, "the modules' symbols agree");
        }

        /// The caller must not use the old instruction again.
        fn replace(old: Value<'m>, new: Value<'m>) {
            LLVMReplaceAllUsesWith(old.as_ptr(), new.as_ptr());
            LLVMInstructionEraseFromParent(old.as_ptr());
        }
        /// The caller must not use the instruction again.
        fn erase_if_unused(instruction: Value<'m>) {
            if !instruction.is_used() {
                LLVMInstructionEraseFromParent(instruction.as_ptr());
            }
        }

        fn drop_source_name() { LLVMSetSourceFileName(this.module, UNNAMED, 0) }
        /// Leaves the named metadata `name` with those of its entries that `stays` picks, or takes it away if that is none.
        fn filter_named_metadata(name: &CStr, stays: impl Fn(Value<'m>) -> bool) {
            let entries = this.view.named_metadata(name);
            let kept: Vec<Value> = entries.iter().copied().filter(|&entry| stays(entry)).collect();
            let list = LLVMGetNamedMetadata(this.module, name.as_ptr(), name.count_bytes());
            // The entries belong to the context, and outlive the list.
            if !list.is_null() && (kept.is_empty() || kept != entries) {
                erase_named_metadata(list);
                kept.iter().for_each(|entry| LLVMAddNamedMetadataOperand(this.module, name.as_ptr(), entry.as_ptr()));
            }
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` made it, and nothing else frees it.
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}
