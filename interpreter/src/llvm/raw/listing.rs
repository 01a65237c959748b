//! The getters that running a module doesn't need, and listing all that it holds does.

use std::marker::PhantomData;
use std::ptr;

use inkwell::llvm_sys::comdat::LLVMGetComdat;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMLinkage, LLVMTailCallKind, LLVMUnnamedAddr, LLVMVisibility};

use super::values::text;
use super::{Attribute, Module, RETURN_VALUE, Ty, Value, list, take_message, value};
use crate::llvm::mangling::BuiltinName;

impl<'m> Module<'m> {
    pub fn aliases(self) -> impl Iterator<Item = Value<'m>> {
        // SAFETY: The module is live, and both calls walk its aliases.
        unsafe { list(value(LLVMGetFirstGlobalAlias(self.0)), LLVMGetNextGlobalAlias) }
    }

    pub fn indirect_functions(self) -> impl Iterator<Item = Value<'m>> {
        // SAFETY: The module is live, and both calls walk its ifuncs.
        unsafe { list(value(LLVMGetFirstGlobalIFunc(self.0)), LLVMGetNextGlobalIFunc) }
    }

    /// The names of its named metadata.
    pub fn metadata_names(self) -> Vec<&'m str> {
        let mut names = Vec::new();
        // SAFETY: The module is live, and owns each node of the list and the `len` bytes of its name.
        unsafe {
            let (mut node, mut len) = (LLVMGetFirstNamedMetadata(self.0), 0);
            while !node.is_null() {
                names.push(text(LLVMGetNamedMetadataName(node, &mut len), len));
                node = LLVMGetNextNamedMetadata(node);
            }
        }
        names
    }

    /// The name of a kind of metadata. The C API has no accessor for it, so LLVM prints a variable that has the kind.
    pub fn metadata_kind_name(self, kind: u32) -> String {
        // SAFETY: The variable and the node are of the scratch module's context, which has numbered the kind.
        let printed = self.print_scratch(|context, scratch| unsafe {
            let variable = LLVMAddGlobal(scratch, LLVMInt8TypeInContext(context), c"v".as_ptr());
            LLVMGlobalSetMetadata(variable, kind, LLVMMDNodeInContext2(context, ptr::null_mut(), 0));
            variable
        });
        printed.split('!').nth(1).unwrap_or_default().trim().into()
    }

    /// An attribute's keyword, or its key in quotes. For a keyword, LLVM prints a declaration that has the attribute.
    pub fn attribute_name(self, attribute: Attribute<'m>) -> String {
        let mut len = 0;
        // SAFETY: The attribute is live, and its key is read only if it has one.
        unsafe {
            if LLVMIsStringAttribute(attribute.0) != 0 {
                return format!("{:?}", text(LLVMGetStringAttributeKind(attribute.0, &mut len), len as usize));
            }
        }
        // SAFETY: The function and the attribute are of the scratch module's context.
        let printed = self.print_scratch(|context, scratch| unsafe {
            let signature = LLVMFunctionType(LLVMVoidTypeInContext(context), ptr::null_mut(), 0, 0);
            let function = LLVMAddFunction(scratch, c"f".as_ptr(), signature);
            LLVMAddAttributeAtIndex(function, RETURN_VALUE, attribute.0);
            function
        });
        printed.trim_start().split([' ', '(']).nth(1).unwrap_or_default().into()
    }

    /// Prints the value that `make` puts into a new module of this one's context.
    fn print_scratch(self, make: impl FnOnce(LLVMContextRef, LLVMModuleRef) -> LLVMValueRef) -> String {
        // SAFETY: This module is live. The scratch one and the C string are new, and each is freed after its last use.
        unsafe {
            let context = LLVMGetModuleContext(self.0);
            let scratch = LLVMModuleCreateWithNameInContext(c"".as_ptr(), context);
            let printed = take_message(LLVMPrintValueToString(make(context, scratch)));
            LLVMDisposeModule(scratch);
            printed
        }
    }
}

impl Ty<'_> {
    /// # Safety
    ///
    /// `raw` must be a type of a context that outlives the result.
    pub unsafe fn from_ptr(raw: LLVMTypeRef) -> Self {
        Self(raw, PhantomData)
    }

    pub fn as_ptr(self) -> LLVMTypeRef {
        self.0
    }
}

impl<'m> Value<'m> {
    getters! {
        fn linkage(raw) -> Option<LLVMLinkage>, if LLVMIsAGlobalValue => Some(LLVMGetLinkage(raw));
        fn visibility(raw) -> Option<LLVMVisibility>, if LLVMIsAGlobalValue => Some(LLVMGetVisibility(raw));
        fn has_unnamed_address(raw) -> bool, if LLVMIsAGlobalValue => LLVMGetUnnamedAddress(raw) != LLVMUnnamedAddr::LLVMNoUnnamedAddr;
        fn has_section(raw) -> bool, if LLVMIsAGlobalObject => LLVMGetSection(raw).as_ref().is_some_and(|&first| first != 0);
        fn has_comdat(raw) -> bool, if LLVMIsAGlobalObject => !LLVMGetComdat(raw).is_null();
        fn is_thread_local(raw) -> bool, if LLVMIsAGlobalVariable => LLVMIsThreadLocal(raw) != 0;
        fn is_externally_initialized(raw) -> bool, if LLVMIsAGlobalVariable => LLVMIsExternallyInitialized(raw) != 0;
        fn is_used(raw) -> bool, if LLVMIsAGlobalValue | LLVMIsAInstruction => !LLVMGetFirstUse(raw).is_null();
        fn tail_call_kind(raw) -> Option<LLVMTailCallKind>, if LLVMIsACallInst => Some(LLVMGetTailCallKind(raw));
        /// All attributes of a function or a call at one index.
        fn attributes(raw, index: u32) -> Vec<Attribute<'m>>, if LLVMIsAFunction | LLVMIsACallInst => {
            let is_call = LLVMIsAFunction(raw).is_null();
            let count = if is_call { LLVMGetCallSiteAttributeCount } else { LLVMGetAttributeCountAtIndex };
            let get = if is_call { LLVMGetCallSiteAttributes } else { LLVMGetAttributesAtIndex };
            let mut attributes = vec![ptr::null_mut(); count(raw, index) as usize];
            get(raw, index, attributes.as_mut_ptr());
            attributes.into_iter().map(|attribute| Attribute(attribute, PhantomData)).collect()
        };
        /// The kinds of metadata that it has, but for an instruction's debug location.
        fn metadata_kinds(raw) -> Vec<u32>, if LLVMIsAInstruction | LLVMIsAGlobalObject => {
            let is_global = LLVMIsAInstruction(raw).is_null();
            let copy = if is_global { LLVMGlobalCopyAllMetadata } else { LLVMInstructionGetAllMetadataOtherThanDebugLoc };
            let mut count = 0;
            let entries = copy(raw, &mut count);
            let kinds = (0..count as u32).map(|index| LLVMValueMetadataEntriesGetKind(entries, index)).collect();
            LLVMDisposeValueMetadataEntries(entries);
            kinds
        };
    }

    /// # Safety
    ///
    /// `raw` must be a live value of a module that is borrowed for `'m`.
    pub unsafe fn from_ptr(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    /// Its name without the mangled types of its parameters, unless it is in a class or a namespace.
    pub fn demangled_name(self) -> String {
        BuiltinName::parse(&self.name()).name.into()
    }
}
