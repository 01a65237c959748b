//! Takes every promise out of a module that the reference doesn't hold a run to.
//!
//! The lists here say what stays, so that a promise which a later LLVM adds goes too.
#![allow(unsafe_code)]

use inkwell::attributes::Attribute;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::{LLVMGEPFlagInBounds, LLVMTailCallKind};
use inkwell::module::Module;
use inkwell::values::AsValueRef;
use kernelsmith_interpreter::raw::{self, AttributeKey, Value};
use kernelsmith_interpreter::{CHECKED_ASSUMPTIONS, CHECKED_ATTRIBUTES, CHECKED_METADATA};

/// Attributes that change what a program means, or that only steer the compiler. String attributes stay too.
const MEANINGFUL_ATTRIBUTES: &str = "byval byref sret inalloca preallocated elementtype immarg signext zeroext inreg \
    nest convergent noduplicate nomerge strictfp denormal_fpenv null_pointer_is_valid builtin nobuiltin \
    noinline alwaysinline inlinehint optnone optsize minsize cold hot";

/// Promises that are kept by any run which the reference takes to its end.
const EVIDENT_ATTRIBUTES: &str = "nounwind willreturn mustprogress norecurse nofree nocallback";

/// The metadata of instructions that promises nothing. That of functions and variables describes them to the backend.
const MEANINGFUL_METADATA: &str = "spirv.Decorations hlsl.controlflow.hint fpmath nontemporal srcloc DIAssignID";

/// Intrinsics that do nothing but promise.
const PROMISING_INTRINSICS: [&str; 3] = ["invariant.start", "invariant.end", "experimental.noalias.scope.decl"];

/// LLVM's numbers for what stays, and whether anything else was met.
struct Stripper {
    attributes: Vec<u32>,
    metadata: Vec<u32>,
    has_stripped: bool,
}

/// Says whether there were any.
pub(crate) fn strip_unchecked_promises(module: &Module) -> bool {
    let attributes = MEANINGFUL_ATTRIBUTES.split(' ').chain(EVIDENT_ATTRIBUTES.split(' '));
    let metadata = MEANINGFUL_METADATA.split(' ').chain(CHECKED_METADATA.iter().copied());
    let mut stripper = Stripper {
        attributes: attributes
            .chain(CHECKED_ATTRIBUTES.iter().copied())
            .map(Attribute::get_named_enum_kind_id)
            .collect(),
        metadata: metadata.map(|name| module.get_context().get_kind_id(name)).collect(),
        has_stripped: false,
    };
    // An intrinsic's attributes are LLVM's own.
    for function in module.get_functions().filter(|function| function.get_intrinsic_id() == 0) {
        // SAFETY: The function is live.
        stripper.strip_attributes(unsafe { Value::from_ptr(function.as_value_ref()) });
    }
    let instructions = raw::Module::new(module).functions().flat_map(Value::blocks).flat_map(Value::instructions);
    for instruction in instructions.collect::<Vec<_>>() {
        // SAFETY: Each instruction is met once, and none but itself is erased then. Nothing else refers to the module.
        unsafe { stripper.strip_instruction(instruction) };
    }
    stripper.has_stripped
}

impl Stripper {
    /// `owner` is a function or a call.
    fn strip_attributes(&mut self, owner: Value) {
        let is_call = owner.callee().is_some();
        let remove = if is_call { LLVMRemoveCallSiteEnumAttribute } else { LLVMRemoveEnumAttributeAtIndex };
        for (index, attribute) in owner.all_attributes() {
            if let AttributeKey::Keyword(kind) = attribute.key()
                && !self.attributes.contains(&kind)
            {
                // SAFETY: The owner is live and the call suits its class. Attributes outlive their removal.
                unsafe { remove(owner.as_ptr(), index, kind) };
                self.has_stripped = true;
            }
        }
    }

    /// # Safety
    ///
    /// The instruction may be erased, so it must not be used again.
    unsafe fn strip_instruction(&mut self, instruction: Value) {
        let raw = instruction.as_ptr();
        // SAFETY: The instruction is live, and each call is made only for the class that it takes.
        unsafe {
            if only_promises(instruction) {
                if !LLVMGetFirstUse(raw).is_null() {
                    LLVMReplaceAllUsesWith(raw, LLVMGetPoison(LLVMTypeOf(raw)));
                }
                LLVMInstructionEraseFromParent(raw);
                self.has_stripped = true;
                return;
            }
            if instruction.callee().is_some() {
                self.strip_attributes(instruction);
                // The marker promises that the callee leaves the caller's allocas alone.
                if LLVMGetTailCallKind(raw) == LLVMTailCallKind::LLVMTailCallKindTail {
                    LLVMSetTailCallKind(raw, LLVMTailCallKind::LLVMTailCallKindNone);
                    self.has_stripped = true;
                }
            }
            // The reference knows an address to wrap only if it has to stay inside its object.
            let flags = if instruction.indexing().is_some() { LLVMGEPGetNoWrapFlags(raw) } else { 0 };
            if flags != 0 && flags & LLVMGEPFlagInBounds == 0 {
                LLVMGEPSetNoWrapFlags(raw, 0);
                self.has_stripped = true;
            }
            let mut count = 0;
            let entries = LLVMInstructionGetAllMetadataOtherThanDebugLoc(raw, &mut count);
            for kind in (0..count as u32).map(|index| LLVMValueMetadataEntriesGetKind(entries, index)) {
                if !self.metadata.contains(&kind) {
                    LLVMSetMetadata(raw, kind, std::ptr::null_mut());
                    self.has_stripped = true;
                }
            }
            LLVMDisposeValueMetadataEntries(entries);
        }
    }
}

fn only_promises(instruction: Value) -> bool {
    match instruction.callee().and_then(Value::intrinsic) {
        Some("assume") => instruction.bundles().iter().any(|bundle| !CHECKED_ASSUMPTIONS.contains(&&*bundle.tag)),
        intrinsic => intrinsic.is_some_and(|name| PROMISING_INTRINSICS.contains(&name)),
    }
}
