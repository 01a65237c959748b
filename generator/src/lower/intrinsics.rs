//! Declarations of intrinsics, which the linked LLVM and the build under test may know by different names.

use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;

use super::Lowering;
use crate::ir::{Definition, IrAttribute, Operation};
use crate::spellings::other_spellings;
use crate::types::IrType;

/// An intrinsic as the linked LLVM knows it.
#[derive(Clone, Copy)]
struct LinkedIntrinsic {
    name: &'static str,
    id: u32,
}

fn linked_spelling(name: &'static str) -> LinkedIntrinsic {
    let look_up = |spelling: &'static str| {
        // SAFETY: LLVM reads no more than the given length of the name.
        let id = unsafe { LLVMLookupIntrinsicID(spelling.as_ptr().cast(), spelling.len()) };
        (id != 0).then_some(LinkedIntrinsic { name: spelling, id })
    };
    let known = look_up(name).or_else(|| other_spellings(name).iter().copied().find_map(look_up));
    known.unwrap_or_else(|| panic!("the linked LLVM has no {name}"))
}

impl Lowering<'_> {
    /// Declares an intrinsic under the linked LLVM's name, which gives it its type and attributes.
    pub(super) fn intrinsic(&mut self, name: &'static str, overloads: &[IrType]) -> LLVMValueRef {
        let LinkedIntrinsic { name: spelling, id } = linked_spelling(name);
        self.has_other_spellings |= spelling != name;
        // SAFETY: The id is an intrinsic's, and `build` gives it the types that it is overloaded on.
        unsafe {
            let mut overloads = self.type_list(if LLVMIntrinsicIsOverloaded(id) != 0 { overloads } else { &[] });
            LLVMGetIntrinsicDeclaration(self.module, id, overloads.as_mut_ptr(), overloads.len())
        }
    }

    /// Fits calls of intrinsics to the build. It comes last, since lowering finds a declaration by its name.
    pub(super) fn adapt_intrinsics(&mut self) {
        let ir = self.ir;
        if !self.has_other_spellings && ir.convergent.is_empty() {
            return;
        }
        for (index, node) in ir.values.iter().enumerate() {
            let Definition::Instruction(call) = &node.definition else { continue };
            let Operation::Call { token, .. } = call.operation else { continue };
            let Definition::Intrinsic(name, _) = ir[call.operands[0]].definition else { continue };
            let (linked, wanted) = (linked_spelling(name), ir.spellings.get(name).map_or(name, String::as_str));
            // Only a convergent call may have a token, and one of the two LLVMs doesn't know that this is one.
            if token && (wanted != linked.name || ir.convergent.contains(name)) {
                let convergent = self.attribute(&IrAttribute::Flag("convergent"));
                // SAFETY: The value is a call, which the builder never folds.
                unsafe { LLVMAddCallSiteAttribute(self.values[index], LLVMAttributeFunctionIndex, convergent) };
            }
            if wanted != linked.name {
                rename(self.value(call.operands[0]), linked, wanted);
            }
        }
    }
}

/// Gives the declaration of an intrinsic another name, with the same types after it.
fn rename(declaration: LLVMValueRef, linked: LinkedIntrinsic, wanted: &str) {
    // SAFETY: The declaration is a live function, and its name is copied before it is set.
    unsafe {
        // It loses its id when an earlier call has it renamed.
        if LLVMGetIntrinsicID(declaration) == linked.id {
            let mut length = 0;
            let start = LLVMGetValueName2(declaration, &mut length);
            let types = &std::slice::from_raw_parts(start.cast::<u8>(), length)[linked.name.len()..];
            let renamed = [wanted.as_bytes(), types].concat();
            LLVMSetValueName2(declaration, renamed.as_ptr().cast(), renamed.len());
        }
    }
}
