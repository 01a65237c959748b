//! Declarations of intrinsics, which the linked LLVM and the build under test may know by different names.

use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;

use super::{Lowering, c_string};
use crate::ir::{Definition, IrAttribute, IrInstruction, Operation};
use crate::spellings::other_spellings;
use crate::types::{Float, IrType};

/// An intrinsic as the linked LLVM knows it.
#[derive(Clone, Copy)]
struct LinkedIntrinsic {
    name: &'static str,
    id: u32,
}

/// One that only a later LLVM has keeps its name, and has the id zero.
fn linked_spelling(name: &'static str) -> LinkedIntrinsic {
    let look_up = |spelling: &'static str| {
        // SAFETY: LLVM reads no more than the given length of the name.
        let id = unsafe { LLVMLookupIntrinsicID(spelling.as_ptr().cast(), spelling.len()) };
        (id != 0).then_some(LinkedIntrinsic { name: spelling, id })
    };
    let known = look_up(name).or_else(|| other_spellings(name).iter().copied().find_map(look_up));
    known.unwrap_or(LinkedIntrinsic { name, id: 0 })
}

/// How an overloaded intrinsic's name spells a type.
fn suffix(ty: &IrType) -> String {
    match ty {
        IrType::Int(bits) => format!("i{bits}"),
        IrType::Float(Float::Bfloat) => "bf16".into(),
        IrType::Float(_) => format!("f{}", ty.bits()),
        IrType::Vector(lanes, element) => format!("v{lanes}{}", suffix(element)),
        IrType::Array(length, element) => format!("a{length}{}", suffix(element)),
        IrType::Pointer(space, _) => format!("p{}", *space as u32),
        IrType::Struct { fields, .. } => format!("sl_{}s", fields.iter().map(suffix).collect::<String>()),
        IrType::Opaque(opaque) => {
            let parameters = opaque.types.iter().map(suffix).chain(opaque.integers.iter().map(u32::to_string));
            format!("t{}{}t", <&str>::from(opaque.name), parameters.map(|it| format!("_{it}")).collect::<String>())
        }
        IrType::Void | IrType::Token => panic!("nothing is overloaded on {ty:?}"),
    }
}

impl Lowering<'_> {
    /// If the instruction calls an intrinsic, declares that under the linked LLVM's name, which gives it its type and
    /// attributes. One that the linked LLVM lacks gets its type from the call.
    pub(super) fn declare_callee(&mut self, call: &IrInstruction, result: &IrType) {
        let (ir, Operation::Call { token, .. }) = (self.ir, &call.operation) else { return };
        let Definition::Intrinsic(name, overloads) = &ir[call.operands[0]].definition else { return };
        let LinkedIntrinsic { name: spelling, id } = linked_spelling(name);
        self.has_other_spellings |= spelling != *name || id == 0;
        self.values[call.operands[0].0 as usize] = if id == 0 {
            let arguments = call.operands[1 + usize::from(*token)..].iter().map(|&argument| ir[argument].ty.clone());
            self.later_intrinsic(name, overloads, result, &arguments.collect::<Vec<_>>())
        } else {
            // SAFETY: The id is an intrinsic's, and `build` gives it the types that it is overloaded on.
            unsafe {
                let mut overloads = self.type_list(if LLVMIntrinsicIsOverloaded(id) != 0 { overloads } else { &[] });
                LLVMGetIntrinsicDeclaration(self.module, id, overloads.as_mut_ptr(), overloads.len())
            }
        };
    }

    fn later_intrinsic(
        &mut self,
        name: &str,
        overloads: &[IrType],
        result: &IrType,
        parameters: &[IrType],
    ) -> LLVMValueRef {
        let suffixes = overloads.iter().filter(|ty| **ty != IrType::Void).map(|ty| format!(".{}", suffix(ty)));
        let name = c_string(&(name.to_owned() + &suffixes.collect::<String>()));
        let (result, mut parameters) = (self.ty(result), self.type_list(parameters));
        // SAFETY: The module is live, the types are of its context, and the count is that of the vector.
        unsafe {
            let known = LLVMGetNamedFunction(self.module, name.as_ptr());
            let ty = LLVMFunctionType(result, parameters.as_mut_ptr(), parameters.len() as u32, 0);
            if known.is_null() { LLVMAddFunction(self.module, name.as_ptr(), ty) } else { known }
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
            if token && (wanted != linked.name || linked.id == 0 || ir.convergent.contains(name)) {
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
