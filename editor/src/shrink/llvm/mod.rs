//! The edits that LLVM makes for us.
//!
//! A [`Value`] borrows its module, and nothing here frees one while it does: what has to go is listed in a [`Plan`],
//! which is carried out with the module borrowed mutably. Each function checks the classes and types of its values.
#![allow(unsafe_code)]

mod plan;

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMLinkage, LLVMTailCallKind, LLVMUnnamedAddr};
use inkwell::module::Module;
use kernelsmith_interpreter::raw::{self, Opcode, RETURN_VALUE, Value, WHOLE_FUNCTION};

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

/// An attribute, whatever its value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum AttributeKey {
    Keyword(u32),
    String(Vec<u8>),
}

/// A module that is being edited.
#[derive(Clone, Copy)]
pub struct Editable<'m> {
    raw: LLVMModuleRef,
    pub view: raw::Module<'m>,
}

impl<'m> Editable<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { raw: module.as_mut_ptr(), view: raw::Module::new(module) }
    }

    pub fn drop_source_name(self) {
        // SAFETY: The module is live, and copies the name.
        unsafe { LLVMSetSourceFileName(self.raw, c"".as_ptr(), 0) }
    }

    /// Leaves the named metadata `name` with those of its entries that `stays` picks, or takes it away if that is none.
    pub fn filter_named_metadata(self, name: &CStr, stays: impl Fn(Value<'m>) -> bool) {
        let entries = self.view.named_metadata(name);
        let kept: Vec<Value> = entries.iter().copied().filter(|&entry| stays(entry)).collect();
        // SAFETY: Nothing refers to the list, whose entries belong to the context and outlive it.
        unsafe {
            let list = LLVMGetNamedMetadata(self.raw, name.as_ptr(), name.count_bytes());
            if !list.is_null() && (kept.is_empty() || kept != entries) {
                erase_named_metadata(list);
                kept.iter().for_each(|entry| LLVMAddNamedMetadataOperand(self.raw, name.as_ptr(), entry.as_ptr()));
            }
        }
    }
}

/// Has the users of `old` use `new`.
pub fn replace_uses(old: Value, new: Value) {
    assert!(old != new && old.ty() == new.ty() && !old.is_constant());
    // SAFETY: Both are live, distinct and of one type. No constant is rebuilt, as none refers to `old`.
    unsafe { LLVMReplaceAllUsesWith(old.as_ptr(), new.as_ptr()) }
}

/// The instruction must be of a type that has a zero.
pub fn replace_uses_by_zero(old: Value) {
    assert!(!old.is_constant());
    // SAFETY: The value is live, and the constant is of its type.
    unsafe { LLVMReplaceAllUsesWith(old.as_ptr(), LLVMConstNull(LLVMTypeOf(old.as_ptr()))) }
}

/// The variable must be of a type that has a zero.
pub fn zero_initializer(variable: Value) {
    let initializer = variable.initializer().expect("a variable with an initializer");
    // SAFETY: It is a variable, and the constant is of its initializer's type.
    unsafe { LLVMSetInitializer(variable.as_ptr(), LLVMConstNull(LLVMTypeOf(initializer.as_ptr()))) }
}

/// Has `build` add an instruction to `block`, at its start or its end.
fn build_in<'m>(block: Value<'m>, at_start: bool, build: impl FnOnce(LLVMBuilderRef)) -> Value<'m> {
    let first = block.first_instruction().expect("a block");
    // SAFETY: Only a block has a first instruction. The builder is new, and is freed after its last use.
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(LLVMTypeOf(block.as_ptr())));
        let before = if at_start { first.as_ptr() } else { null_mut() };
        LLVMPositionBuilderBeforeDbgRecords(builder, LLVMValueAsBasicBlock(block.as_ptr()), before);
        build(builder);
        LLVMDisposeBuilder(builder);
    }
    let added = if at_start { block.first_instruction() } else { block.instructions().last() };
    added.expect("an instruction was added")
}

fn as_block(block: Value) -> LLVMBasicBlockRef {
    assert!(block.kind() == raw::ValueKind::LLVMBasicBlockValueKind);
    // SAFETY: It is a block.
    unsafe { LLVMValueAsBasicBlock(block.as_ptr()) }
}

pub fn append_jump<'m>(block: Value<'m>, target: Value<'m>) -> Value<'m> {
    // SAFETY: The builder has a place, and the target is a block.
    build_in(block, false, |builder| _ = unsafe { LLVMBuildBr(builder, as_block(target)) })
}

/// Appends a copy of `switch` that lacks the case with this value.
pub fn append_switch_without<'m>(block: Value<'m>, switch: Value<'m>, dropped: Value<'m>) -> Value<'m> {
    assert!(switch.opcode() == Some(Opcode::LLVMSwitch));
    let targets = switch.successors();
    // SAFETY: The condition, the cases and their blocks are those of a switch.
    build_in(block, false, |builder| unsafe {
        let copy = LLVMBuildSwitch(builder, LLVMGetOperand(switch.as_ptr(), 0), as_block(targets[0]), 0);
        for (case, &target) in switch.cases().into_iter().zip(&targets[1..]).filter(|(case, _)| *case != dropped) {
            LLVMAddCase(copy, case.as_ptr(), as_block(target));
        }
    })
}

/// Prepends a copy of `phi` that has only the values from these of its blocks.
pub fn prepend_phi<'m>(block: Value<'m>, phi: Value<'m>, predecessors: &[Value<'m>]) -> Value<'m> {
    // SAFETY: The copy is a phi, and each value comes from a phi of its type.
    build_in(block, true, |builder| unsafe {
        let copy = LLVMBuildPhi(builder, LLVMTypeOf(phi.as_ptr()), c"".as_ptr());
        take_name(phi.as_ptr(), copy);
        for (value, from) in predecessors.iter().filter_map(|&from| Some((phi.incoming(from)?, from))) {
            LLVMAddIncoming(copy, &mut value.as_ptr(), &mut as_block(from), 1);
        }
    })
}

/// Moves an instruction to the end of another block.
pub fn move_to_end<'m>(instruction: Value<'m>, block: Value<'m>) {
    assert!(instruction.kind() == raw::ValueKind::LLVMInstructionValueKind);
    let name = CString::new(&*instruction.name()).unwrap_or_default();
    // SAFETY: It is an instruction, which is put back at once. No debug record is left behind at a block's end.
    build_in(block, false, |builder| unsafe {
        erase_debug_records(instruction.as_ptr());
        LLVMInstructionRemoveFromParent(instruction.as_ptr());
        LLVMInsertIntoBuilderWithName(builder, instruction.as_ptr(), name.as_ptr());
    });
}

/// Appends a `ret` of nothing or of zero, which the function's result must have.
pub fn append_return(block: Value) -> Value {
    // SAFETY: A block of a module has a function, and the value is of the type that it returns.
    build_in(block, false, |builder| unsafe {
        let result = LLVMGetReturnType(LLVMGlobalGetValueType(LLVMGetBasicBlockParent(as_block(block))));
        match LLVMGetTypeKind(result) {
            raw::TypeKind::LLVMVoidTypeKind => LLVMBuildRetVoid(builder),
            _ => LLVMBuildRet(builder, LLVMConstNull(result)),
        };
    })
}

/// Takes away an instruction's flags that only promise something, and its debug records.
pub fn drop_promises_and_records(instruction: Value) {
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
        erase_debug_records(raw);
    }
}

/// LLVM adds a number if the name is taken.
pub fn name_if_unnamed(instruction: Value, name: &str) {
    if instruction.name().is_empty() && instruction.ty().kind() != raw::TypeKind::LLVMVoidTypeKind {
        // SAFETY: The value is live and has a type, and LLVM copies the name.
        unsafe { LLVMSetValueName2(instruction.as_ptr(), name.as_ptr().cast(), name.len()) }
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

/// # Safety
///
/// `owner` must be a live function or call.
unsafe fn attributes_at(owner: LLVMValueRef, index: u32) -> Vec<LLVMAttributeRef> {
    // SAFETY: The calls suit the owner's class, and the list has room for as many attributes as LLVM counts.
    unsafe {
        let is_call = LLVMIsAFunction(owner).is_null();
        let count = if is_call { LLVMGetCallSiteAttributeCount } else { LLVMGetAttributeCountAtIndex };
        let get = if is_call { LLVMGetCallSiteAttributes } else { LLVMGetAttributesAtIndex };
        let mut attributes = vec![null_mut(); count(owner, index) as usize];
        get(owner, index, attributes.as_mut_ptr());
        attributes
    }
}

/// Where a function or a call can have attributes. Any other value has no such place.
fn attribute_indices(owner: Value) -> impl Iterator<Item = u32> {
    let is_owner = owner.callee().is_some() || owner.kind() == raw::ValueKind::LLVMFunctionValueKind;
    let parameters = (owner.parameters().len() + owner.arguments().len()) as u32;
    (RETURN_VALUE..=parameters).chain([WHOLE_FUNCTION]).filter(move |_| is_owner)
}

/// The attributes of a function or a call, with those of its parameters and its result.
pub fn attribute_keys(owner: Value) -> BTreeSet<AttributeKey> {
    // SAFETY: The attribute is live, and is read as the kind that it is of. It owns the `len` bytes of its key.
    let key = |attribute| unsafe {
        if LLVMIsStringAttribute(attribute) == 0 {
            return AttributeKey::Keyword(LLVMGetEnumAttributeKind(attribute));
        }
        let mut len = 0;
        let start = LLVMGetStringAttributeKind(attribute, &mut len);
        AttributeKey::String(if len == 0 {
            Vec::new()
        } else {
            std::slice::from_raw_parts(start.cast(), len as usize).into()
        })
    };
    // SAFETY: There is an index only for a function or a call.
    attribute_indices(owner).flat_map(|index| unsafe { attributes_at(owner.as_ptr(), index) }).map(key).collect()
}

pub fn drop_attribute(owner: Value, key: &AttributeKey) {
    let (raw, is_call) = (owner.as_ptr(), owner.callee().is_some());
    let keyword = if is_call { LLVMRemoveCallSiteEnumAttribute } else { LLVMRemoveEnumAttributeAtIndex };
    let string = if is_call { LLVMRemoveCallSiteStringAttribute } else { LLVMRemoveStringAttributeAtIndex };
    for index in attribute_indices(owner) {
        // SAFETY: There is an index only for a function or a call, and the calls suit its class.
        unsafe {
            match key {
                AttributeKey::Keyword(kind) => keyword(raw, index, *kind),
                AttributeKey::String(name) => string(raw, index, name.as_ptr().cast(), name.len() as u32),
            }
        }
    }
}

/// Has LLVM's `always-inline` pass inline a function and delete it.
pub fn mark_for_inlining(function: Value) {
    assert!(!function.blocks().is_empty());
    // SAFETY: Only a function has blocks, and the attribute is of its context.
    unsafe {
        let context = LLVMGetTypeContext(LLVMTypeOf(function.as_ptr()));
        let attribute = LLVMCreateEnumAttribute(context, raw::attribute_kind("alwaysinline"), 0);
        LLVMAddAttributeAtIndex(function.as_ptr(), WHOLE_FUNCTION, attribute);
        LLVMSetLinkage(function.as_ptr(), LLVMLinkage::LLVMInternalLinkage);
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
