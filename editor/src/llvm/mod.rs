//! All the raw calls that edit a module, for rewrites and for cuts.
//!
//! A [`Value`] borrows its module. The [`Builder`] adds to a module, and the functions here change a value in place.
//! Cuts free nothing while a value is borrowed: what has to go is listed in a [`Plan`], which is carried out with the
//! module borrowed mutably.
#![allow(unsafe_code)]

mod builder;
mod plan;

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::transforms::pass_builder::*;
use inkwell::llvm_sys::{LLVMAtomicRMWBinOp, LLVMLinkage, LLVMTailCallKind, LLVMUnnamedAddr, LLVMVisibility};
use inkwell::module::Module;
use kernelsmith_interpreter::raw::{self, AttributeKey, Opcode, Value};

pub use builder::Builder;
pub use plan::Plan;

// The C API can't take away an alias, named metadata, a debug record or a fast-math flag, so these methods do.
unsafe extern "C" {
    #[link_name = "_ZN4llvm11GlobalValue15eraseFromParentEv"]
    fn erase_global(global: LLVMValueRef);
    #[link_name = "_ZN4llvm11NamedMDNode15eraseFromParentEv"]
    fn erase_named_metadata(list: LLVMNamedMDNodeRef);
    #[link_name = "_ZN4llvm11Instruction14dropDbgRecordsEv"]
    fn erase_debug_records(instruction: LLVMValueRef);
    #[link_name = "_ZN4llvm11Instruction7setFastEb"]
    fn set_all_fast_math_flags(instruction: LLVMValueRef, on: bool);
}

/// Runs a pipeline, as `opt -passes` spells it, on a module that verifies. The caller must not use any value again.
pub fn run_passes(module: &Module, pipeline: &str) {
    let pipeline = CString::new(pipeline).expect("no name has a zero byte");
    // SAFETY: The module is live, and our passes need no target. The options and the message are freed once.
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = LLVMRunPasses(module.as_mut_ptr(), pipeline.as_ptr(), null_mut(), options);
        LLVMDisposePassBuilderOptions(options);
        if !error.is_null() {
            let message = LLVMGetErrorMessage(error);
            let complaint = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(message);
            panic!("LLVM refuses the pipeline {pipeline:?}: {complaint}");
        }
    }
}

/// Has the users of `old` use `new`.
pub fn replace_uses(old: Value, new: Value) {
    assert!(old != new && old.ty() == new.ty() && !old.is_constant());
    // SAFETY: Both are live, distinct and of one type. No constant is rebuilt, as none refers to `old`.
    unsafe { LLVMReplaceAllUsesWith(old.as_ptr(), new.as_ptr()) }
}

/// The variable must be of a type that has a zero.
pub fn zero_initializer(variable: Value) {
    let initializer = variable.initializer().expect("a variable with an initializer");
    // SAFETY: It is a variable, and the constant is of its initializer's type.
    unsafe { LLVMSetInitializer(variable.as_ptr(), LLVMConstNull(LLVMTypeOf(initializer.as_ptr()))) }
}

pub fn drop_debug_records(instruction: Value) {
    assert!(instruction.kind() == raw::ValueKind::LLVMInstructionValueKind);
    // SAFETY: It is an instruction, and nothing refers to its records.
    unsafe { erase_debug_records(instruction.as_ptr()) }
}

/// Takes away an instruction's flags that only promise something.
pub fn drop_promises(instruction: Value) {
    assert!(instruction.kind() == raw::ValueKind::LLVMInstructionValueKind);
    let raw = instruction.as_ptr();
    // SAFETY: It is an instruction, and each flag is cleared only for the opcodes that have it.
    unsafe {
        use Opcode::*;
        match LLVMGetInstructionOpcode(raw) {
            LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc => _ = (LLVMSetNUW(raw, 0), LLVMSetNSW(raw, 0)),
            LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr => LLVMSetExact(raw, 0),
            LLVMOr => LLVMSetIsDisjoint(raw, 0),
            LLVMZExt | LLVMUIToFP => LLVMSetNNeg(raw, 0),
            LLVMCall => LLVMSetTailCallKind(raw, LLVMTailCallKind::LLVMTailCallKindNone),
            _ => {}
        }
        if LLVMCanValueUseFastMathFlags(raw) != 0 {
            set_all_fast_math_flags(raw, false);
        }
    }
}

/// LLVM adds a number if the name is taken. What has no result gets no name.
pub fn set_name(value: Value, name: &str) {
    if value.ty().kind() != raw::TypeKind::LLVMVoidTypeKind {
        // SAFETY: The value is live and has a type, and LLVM copies the name.
        unsafe { LLVMSetValueName2(value.as_ptr(), name.as_ptr().cast(), name.len()) }
    }
}

/// Sets that of a load, a store or a variable.
pub fn set_alignment(owner: Value, bytes: u64) {
    assert!(owner.alignment() > 0 && bytes.is_power_of_two());
    // SAFETY: Only those have an alignment.
    unsafe { LLVMSetAlignment(owner.as_ptr(), bytes as u32) }
}

pub fn make_atomic_sum(update: Value) {
    assert!(update.opcode() == Some(Opcode::LLVMAtomicRMW));
    // SAFETY: It is an `atomicrmw`.
    unsafe { LLVMSetAtomicRMWBinOp(update.as_ptr(), LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd) }
}

/// Gives a function the default linkage and visibility.
pub fn export_plainly(function: Value) {
    assert!(!function.blocks().is_empty());
    // SAFETY: Only a function has blocks.
    unsafe {
        LLVMSetLinkage(function.as_ptr(), LLVMLinkage::LLVMExternalLinkage);
        LLVMSetVisibility(function.as_ptr(), LLVMVisibility::LLVMDefaultVisibility);
    }
}

pub fn drop_unnamed_address(global: Value) {
    if global.has_unnamed_address() {
        // SAFETY: Only a global has an unnamed address.
        unsafe { LLVMSetUnnamedAddress(global.as_ptr(), LLVMUnnamedAddr::LLVMNoUnnamedAddr) }
    }
}

/// Takes metadata of one kind from an instruction, a function or a variable.
pub fn drop_metadata(owner: Value, kind: u32) {
    if owner.metadata_kinds().contains(&kind) {
        let raw = owner.as_ptr();
        // SAFETY: Only instructions and global objects have metadata, and the latter are constants.
        unsafe {
            if owner.is_constant() {
                LLVMGlobalEraseMetadata(raw, kind)
            } else {
                LLVMSetMetadata(raw, kind, null_mut())
            }
        }
    }
}

pub fn drop_attribute(owner: Value, key: &AttributeKey) {
    let (raw, is_call) = (owner.as_ptr(), owner.callee().is_some());
    let keyword = if is_call { LLVMRemoveCallSiteEnumAttribute } else { LLVMRemoveEnumAttributeAtIndex };
    let string = if is_call { LLVMRemoveCallSiteStringAttribute } else { LLVMRemoveStringAttributeAtIndex };
    for (index, _) in owner.all_attributes() {
        // SAFETY: Only a function or a call has attributes, and the calls suit its class.
        unsafe {
            match key {
                AttributeKey::Keyword(kind) => keyword(raw, index, *kind),
                AttributeKey::String(name) => string(raw, index, name.as_ptr().cast(), name.len() as u32),
            }
        }
    }
}

/// # Safety
///
/// Both must be live, and able to have names.
unsafe fn take_name(old: LLVMValueRef, new: LLVMValueRef) {
    // SAFETY: The name is copied before its owner gives it up.
    unsafe {
        let mut len = 0;
        let start = LLVMGetValueName2(old, &mut len);
        if len > 0 {
            let name = std::slice::from_raw_parts(start, len).to_vec();
            LLVMSetValueName2(old, c"".as_ptr(), 0);
            LLVMSetValueName2(new, name.as_ptr(), len);
        }
    }
}
