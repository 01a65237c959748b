//! The edits that free something, which are made last.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::module::Module;
use kernelsmith_interpreter::raw::{self, RETURN_VALUE, Value, WHOLE_FUNCTION};

use super::{Builder, erase_debug_records, erase_global, run_passes, take_name};

/// What is to be deleted or made anew, and which of LLVM's passes follow.
pub struct Plan {
    module: LLVMModuleRef,
    deleted: Vec<LLVMValueRef>,
    signatures: Vec<Signature>,
    pub passes: Option<&'static str>,
    pub strips_debug_info: bool,
}

/// A function, which of its parameters stay, and the instructions that become further ones.
struct Signature {
    function: LLVMValueRef,
    kept: Vec<u32>,
    added: Vec<LLVMValueRef>,
}

impl Plan {
    /// `deleted` are distinct instructions, blocks and globals of the module, and only they use the blocks.
    pub fn new<'m>(builder: &Builder<'m>, deleted: &[Value<'m>]) -> Self {
        let deleted = deleted.iter().map(|value| value.as_ptr()).collect();
        Self { module: builder.module, deleted, signatures: Vec::new(), passes: None, strips_debug_info: false }
    }

    /// Plans to make a function anew, at the module's end. It loses its section, its comdat and the like. If it loses
    /// parameters, only direct calls may rely on them, and if it gains or reorders some, it must have no users.
    pub fn rebuild(&mut self, function: Value, kept: Vec<u32>, added: &[Value]) {
        assert!(function.kind() == raw::ValueKind::LLVMFunctionValueKind);
        assert!(kept.iter().all(|&index| (index as usize) < function.parameters().len()));
        let added = added.iter().map(|value| value.as_ptr()).collect();
        self.signatures.push(Signature { function: function.as_ptr(), kept, added });
    }

    /// None unless the result verifies.
    pub fn carry_out(self, module: &mut Module) -> Option<()> {
        assert_eq!(self.module, module.as_mut_ptr());
        // SAFETY: The values are of this module, and the mutable borrow shows that no `Value` is left to dangle. Each is
        // freed once, after its users, and rebuilding frees only functions that are not among the deleted.
        unsafe {
            let rebuilt: Vec<_> = self.signatures.iter().map(|signature| signature.rebuild(self.module)).collect();
            delete(&self.deleted);
            for (signature, function) in self.signatures.iter().zip(rebuilt) {
                signature.rebuild_calls(function?);
            }
        }
        if self.strips_debug_info {
            module.strip_debug_info();
        }
        module.verify().ok()?;
        self.passes.inspect(|passes| run_passes(module, passes));
        Some(())
    }
}

/// # Safety
///
/// As for [`Plan::new`], and nothing may use the values afterwards.
unsafe fn delete(values: &[LLVMValueRef]) {
    let of_class = |is_a: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef| -> Vec<_> {
        // SAFETY: Nothing has been freed yet.
        values.iter().copied().filter(|&value| unsafe { !is_a(value).is_null() }).collect()
    };
    let [instructions, blocks, globals] = [LLVMIsAInstruction, LLVMIsABasicBlock, LLVMIsAGlobalValue].map(of_class);
    // SAFETY: Each value is freed as its class requires, once it has no users, and before what holds it.
    unsafe {
        for &value in instructions.iter().chain(&globals).filter(|&&value| !LLVMGetFirstUse(value).is_null()) {
            LLVMReplaceAllUsesWith(value, LLVMGetPoison(LLVMTypeOf(value)));
        }
        for instruction in instructions {
            if LLVMGetNextInstruction(instruction).is_null() {
                erase_debug_records(instruction);
            }
            LLVMInstructionEraseFromParent(instruction);
        }
        blocks.into_iter().for_each(|block| LLVMDeleteBasicBlock(LLVMValueAsBasicBlock(block)));
        globals.into_iter().for_each(|global| erase_global(global));
    }
}

impl Signature {
    /// Puts a new function in the old one's place and frees that, unless the two live in different address spaces.
    ///
    /// # Safety
    ///
    /// The function and the instructions must be live, and nothing may use the function afterwards.
    unsafe fn rebuild(&self, module: LLVMModuleRef) -> Option<LLVMValueRef> {
        let old = self.function;
        // SAFETY: `kept` is within the old parameters. Each value is replaced by one of its own type.
        unsafe {
            let old_type = LLVMGlobalGetValueType(old);
            let kept = self.kept.iter().map(|&index| LLVMGetParam(old, index));
            let values: Vec<_> = kept.chain(self.added.iter().copied()).collect();
            let mut types: Vec<_> = values.iter().map(|&value| LLVMTypeOf(value)).collect();
            let (result, is_variadic) = (LLVMGetReturnType(old_type), LLVMIsFunctionVarArg(old_type));
            let new_type = LLVMFunctionType(result, types.as_mut_ptr(), types.len() as u32, is_variadic);
            let new = LLVMAddFunction(module, c"".as_ptr(), new_type);
            if LLVMTypeOf(new) != LLVMTypeOf(old) {
                return None;
            }
            take_name(old, new);
            LLVMSetLinkage(new, LLVMGetLinkage(old));
            LLVMSetVisibility(new, LLVMGetVisibility(old));
            LLVMSetFunctionCallConv(new, LLVMGetFunctionCallConv(old));
            self.copy_attributes(old, new, LLVMAddAttributeAtIndex);
            let mut count = 0;
            let entries = LLVMGlobalCopyAllMetadata(old, &mut count);
            for at in 0..count as u32 {
                let kind = LLVMValueMetadataEntriesGetKind(entries, at);
                LLVMGlobalSetMetadata(new, kind, LLVMValueMetadataEntriesGetMetadata(entries, at));
            }
            LLVMDisposeValueMetadataEntries(entries);
            while LLVMCountBasicBlocks(old) > 0 {
                let block = LLVMGetFirstBasicBlock(old);
                LLVMRemoveBasicBlockFromParent(block);
                LLVMAppendExistingBasicBlock(new, block);
            }
            for (value, index) in values.into_iter().zip(0..) {
                take_name(value, LLVMGetParam(new, index));
                LLVMReplaceAllUsesWith(value, LLVMGetParam(new, index));
            }
            for dropped in (0..LLVMCountParams(old)).map(|index| LLVMGetParam(old, index)) {
                LLVMReplaceAllUsesWith(dropped, LLVMGetPoison(LLVMTypeOf(dropped)));
            }
            LLVMReplaceAllUsesWith(old, new);
            erase_global(old);
            Some(new)
        }
    }

    /// Makes each call anew that has more arguments than the rebuilt function takes.
    ///
    /// # Safety
    ///
    /// `function` must be what [`Signature::rebuild`] gave, and nothing may use its calls afterwards.
    unsafe fn rebuild_calls(&self, function: LLVMValueRef) {
        // SAFETY: Each call is of the old signature, which `kept` is within. The builder and bundles are freed once.
        unsafe {
            let (ty, mut calls) = (LLVMGlobalGetValueType(function), Vec::new());
            let mut next = LLVMGetFirstUse(function);
            while !next.is_null() {
                let call = LLVMIsACallInst(LLVMGetUser(next));
                let is_direct = !call.is_null() && LLVMGetCalledValue(call) == function && !calls.contains(&call);
                let has_kept = || self.kept.iter().all(|&index| index < LLVMGetNumArgOperands(call));
                if is_direct
                    && LLVMCountParamTypes(LLVMGetCalledFunctionType(call)) > LLVMCountParamTypes(ty)
                    && has_kept()
                {
                    calls.push(call);
                }
                next = LLVMGetNextUse(next);
            }
            let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(ty));
            for old in calls {
                let mut arguments: Vec<_> = self.kept.iter().map(|&index| LLVMGetOperand(old, index)).collect();
                let mut bundles: Vec<_> =
                    (0..LLVMGetNumOperandBundles(old)).map(|at| LLVMGetOperandBundleAtIndex(old, at)).collect();
                LLVMPositionBuilderBefore(builder, old);
                let (arguments, count) = (arguments.as_mut_ptr(), arguments.len() as u32);
                let (first_bundle, bundle_count) = (bundles.as_mut_ptr(), bundles.len() as u32);
                let new = LLVMBuildCallWithOperandBundles(
                    builder,
                    ty,
                    function,
                    arguments,
                    count,
                    first_bundle,
                    bundle_count,
                    c"".as_ptr(),
                );
                bundles.into_iter().for_each(|bundle| LLVMDisposeOperandBundle(bundle));
                LLVMSetInstructionCallConv(new, LLVMGetInstructionCallConv(old));
                self.copy_attributes(old, new, LLVMAddCallSiteAttribute);
                take_name(old, new);
                LLVMReplaceAllUsesWith(old, new);
                LLVMInstructionEraseFromParent(old);
            }
            LLVMDisposeBuilder(builder);
        }
    }

    /// # Safety
    ///
    /// Both must be functions or both calls, and `add` must be for that class.
    unsafe fn copy_attributes(
        &self,
        old: LLVMValueRef,
        new: LLVMValueRef,
        add: unsafe extern "C" fn(LLVMValueRef, u32, LLVMAttributeRef),
    ) {
        let parameters = self.kept.iter().map(|index| index + 1).zip(1..);
        for (from, to) in parameters.chain([(RETURN_VALUE, RETURN_VALUE), (WHOLE_FUNCTION, WHOLE_FUNCTION)]) {
            // SAFETY: The caller vouches for the classes.
            unsafe { Value::from_ptr(old).attributes(from).into_iter().for_each(|it| add(new, to, it.as_ptr())) }
        }
    }
}
