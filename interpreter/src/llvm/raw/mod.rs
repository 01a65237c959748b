//! Read-only access to a module through LLVM's C API.
//!
//! inkwell can't wrap every value that a SPIR-V module has. Each getter here first checks the class
//! of its value, and gives a default for any other, so that none can be misused.
//!
//! Every handle here is live: it is not null, and it comes from a module that is borrowed for `'m`,
//! which keeps its values, types and attributes from being freed. This crate never edits the module.
#![allow(unsafe_code)]

#[macro_use]
mod values;
mod listing;

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::target::{
    LLVMABIAlignmentOfType, LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement, LLVMPointerSize,
};
pub use inkwell::llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMIntPredicate as IntPredicate, LLVMOpcode as Opcode,
    LLVMRealPredicate as RealPredicate, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex, LLVMCallConv};
use kernelsmith_model::{Target, pattern};

pub(super) use values::starts_with_type;
pub use values::{AtomicBinOp, Bundle, Indexing};

/// The index of the return value's attributes. Those of parameter `n` are at `n + 1`.
pub const RETURN_VALUE: u32 = LLVMAttributeReturnIndex;

/// The index of a function's own attributes.
pub const WHOLE_FUNCTION: u32 = LLVMAttributeFunctionIndex;

const SPIR_KERNEL: u32 = LLVMCallConv::LLVMSPIRKERNELCallConv as u32;

/// The bytes that a type takes in an array, and its alignment.
pub struct Extent {
    pub size: u64,
    pub align: u64,
}

/// A target extension type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TargetType<'m> {
    VulkanBuffer {
        contents: Option<Ty<'m>>,
    },
    Padding,
    /// An image, sampler, pipe, event or the like.
    Opaque,
}

#[derive(Clone, Copy)]
pub struct Module<'m>(LLVMModuleRef, PhantomData<&'m ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'m>(LLVMValueRef, PhantomData<&'m ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ty<'m>(LLVMTypeRef, PhantomData<&'m ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Attribute<'m>(LLVMAttributeRef, PhantomData<&'m ()>);

/// An attribute, whatever its value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum AttributeKey {
    Keyword(u32),
    String(Vec<u8>),
}

fn value<'m>(raw: LLVMValueRef) -> Option<Value<'m>> {
    (!raw.is_null()).then_some(Value(raw, PhantomData))
}

fn ty<'m>(raw: LLVMTypeRef) -> Option<Ty<'m>> {
    (!raw.is_null()).then_some(Ty(raw, PhantomData))
}

/// One of LLVM's linked lists.
///
/// # Safety
///
/// `next` must be the function that follows the list that `first` is in.
unsafe fn list<'m>(
    first: Option<Value<'m>>,
    next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
) -> impl Iterator<Item = Value<'m>> {
    // SAFETY: `next` is only given live members of its own list, and ends it with null.
    std::iter::successors(first, move |previous| value(unsafe { next(previous.0) }))
}

impl<'m> Module<'m> {
    pub fn new(module: &'m inkwell::module::Module) -> Self {
        Self(module.as_mut_ptr(), PhantomData)
    }

    pub fn functions(self) -> impl Iterator<Item = Value<'m>> {
        // SAFETY: The module is live, and both calls walk its functions.
        unsafe { list(value(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction) }
    }

    pub fn variables(self) -> impl Iterator<Item = Value<'m>> {
        // SAFETY: The module is live, and both calls walk its variables.
        unsafe { list(value(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal) }
    }

    /// Whether this is the text of its data layout.
    pub fn has_layout(self, text: &str) -> bool {
        // SAFETY: The module is live, and owns the C string.
        unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(self.0)) }.to_bytes() == text.as_bytes()
    }

    /// The nodes of the named metadata `name`.
    pub fn named_metadata(self, name: &CStr) -> Vec<Value<'m>> {
        // SAFETY: The module is live, and the list has room for as many nodes as LLVM counts.
        unsafe {
            let mut nodes = vec![std::ptr::null_mut(); LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr()) as usize];
            LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr());
            nodes.into_iter().filter_map(value).collect()
        }
    }

    pub fn target(self) -> Target {
        Target::new(&self.triple())
    }

    pub fn triple(self) -> Cow<'m, str> {
        // SAFETY: The module is live, and owns the C string.
        unsafe { CStr::from_ptr(LLVMGetTarget(self.0)) }.to_string_lossy()
    }

    /// Whether it has a `module asm`.
    pub fn has_assembly(self) -> bool {
        let mut len = 0;
        // SAFETY: The module is live, and only the length of the text is read.
        unsafe { LLVMGetModuleInlineAsm(self.0, &mut len) };
        len > 0
    }

    pub fn pointer_bytes(self) -> u32 {
        // SAFETY: The module is live, and always has a data layout.
        unsafe { LLVMPointerSize(LLVMGetModuleDataLayout(self.0)) }
    }

    /// The size and alignment of a type that has them.
    pub fn extent(self, ty: Ty) -> Option<Extent> {
        // SAFETY: The module and the type are live, and only a sized type is measured.
        unsafe {
            let data = LLVMGetModuleDataLayout(self.0);
            (LLVMTypeIsSized(ty.0) != 0).then(|| Extent {
                size: LLVMABISizeOfType(data, ty.0),
                align: LLVMABIAlignmentOfType(data, ty.0).into(),
            })
        }
    }

    /// The members of a sized struct, each after its offset.
    pub fn members(self, of: Ty<'m>) -> impl Iterator<Item = (u64, Ty<'m>)> {
        let is_struct = of.kind() == TypeKind::LLVMStructTypeKind && self.extent(of).is_some();
        // SAFETY: The type is a live struct.
        let count = if is_struct { unsafe { LLVMCountStructElementTypes(of.0) } } else { 0 };
        // SAFETY: There is an index only if the type is a sized struct, and it is below the count of members.
        (0..count).filter_map(move |index| unsafe {
            let offset = LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.0), of.0, index);
            Some((offset, ty(LLVMStructGetTypeAtIndex(of.0, index))?))
        })
    }
}

/// The text of a message from LLVM, which this frees.
///
/// # Safety
///
/// `message` must be a C string that LLVM has allocated for the caller.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: The caller owns the string, and it is freed once, after its last use.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

impl<'m> Ty<'m> {
    /// The type as the IR spells it.
    pub fn printed(self) -> String {
        // SAFETY: The type is live, and LLVM returns a new C string.
        unsafe { take_message(LLVMPrintTypeToString(self.0)) }
    }

    pub fn kind(self) -> TypeKind {
        // SAFETY: The type is live.
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub fn integer_width(self) -> Option<u32> {
        // SAFETY: The call is made only for an integer type.
        (self.kind() == TypeKind::LLVMIntegerTypeKind).then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    pub fn is_packed(self) -> bool {
        // SAFETY: The call is made only for a struct.
        self.kind() == TypeKind::LLVMStructTypeKind && unsafe { LLVMIsPackedStruct(self.0) } != 0
    }

    pub fn is_variadic(self) -> bool {
        // SAFETY: The call is made only for a function type.
        self.kind() == TypeKind::LLVMFunctionTypeKind && unsafe { LLVMIsFunctionVarArg(self.0) != 0 }
    }

    /// The types that it is made of: members, elements, parameters or a result.
    pub fn parts(self) -> Vec<Self> {
        // SAFETY: The type is live, and the list has room for as many types as LLVM counts.
        unsafe {
            let mut parts = vec![std::ptr::null_mut(); LLVMGetNumContainedTypes(self.0) as usize];
            LLVMGetSubtypes(self.0, parts.as_mut_ptr());
            parts.into_iter().filter_map(ty).collect()
        }
    }

    /// The element and length of an array or a vector.
    pub fn sequence(self) -> Option<(Self, u64)> {
        let count = match self.kind() {
            // SAFETY: The type is an array.
            TypeKind::LLVMArrayTypeKind => unsafe { LLVMGetArrayLength2(self.0) },
            // SAFETY: The type is a vector.
            TypeKind::LLVMVectorTypeKind => unsafe { LLVMGetVectorSize(self.0).into() },
            _ => return None,
        };
        // SAFETY: Only arrays and vectors get here, and both have an element type.
        Some((ty(unsafe { LLVMGetElementType(self.0) })?, count))
    }

    /// The address space of a pointer, or of a vector of them.
    pub fn address_space(self) -> Option<u32> {
        match self.kind() {
            // SAFETY: The type is a pointer.
            TypeKind::LLVMPointerTypeKind => Some(unsafe { LLVMGetPointerAddressSpace(self.0) }),
            TypeKind::LLVMVectorTypeKind => self.sequence()?.0.address_space(),
            _ => None,
        }
    }

    /// The name of a target extension type.
    pub fn target_name(self) -> Option<&'m [u8]> {
        let is_target_type = self.kind() == TypeKind::LLVMTargetExtTypeKind;
        // SAFETY: The type is a target extension type, whose name is a C string that its context owns.
        is_target_type.then(|| unsafe { CStr::from_ptr(LLVMGetTargetExtTypeName(self.0)) }.to_bytes())
    }

    /// The integer parameters of a target extension type.
    pub fn target_numbers(self) -> Vec<u32> {
        // SAFETY: The call is made only for a target extension type.
        let count = self.target_name().map_or(0, |_| unsafe { LLVMGetTargetExtTypeNumIntParams(self.0) });
        // SAFETY: There is an index only for a target extension type, and it is below the count of its parameters.
        (0..count).map(|index| unsafe { LLVMGetTargetExtTypeIntParam(self.0, index) }).collect()
    }

    /// The first type parameter of a target extension type.
    pub fn target_parameter(self) -> Option<Self> {
        self.target_name()?;
        // SAFETY: The type is a target extension type, and its first parameter is read only if it has one.
        unsafe { (LLVMGetTargetExtTypeNumTypeParams(self.0) > 0).then(|| LLVMGetTargetExtTypeTypeParam(self.0, 0)) }
            .and_then(ty)
    }

    pub fn target_type(self) -> Option<TargetType<'m>> {
        Some(match self.target_name()? {
            b"spirv.VulkanBuffer" => TargetType::VulkanBuffer { contents: self.target_parameter() },
            b"spirv.Padding" => TargetType::Padding,
            _ => TargetType::Opaque,
        })
    }
}

impl<'m> Attribute<'m> {
    pub fn as_ptr(self) -> LLVMAttributeRef {
        self.0
    }

    pub fn key(self) -> AttributeKey {
        // SAFETY: The attribute is live, and is read as the kind that it is of. It owns the `len` bytes of its key.
        unsafe {
            if LLVMIsStringAttribute(self.0) == 0 {
                return AttributeKey::Keyword(LLVMGetEnumAttributeKind(self.0));
            }
            let mut len = 0;
            let start = LLVMGetStringAttributeKind(self.0, &mut len);
            AttributeKey::String(values::bytes(start, len as usize).into())
        }
    }

    pub fn number(self) -> u64 {
        // SAFETY: The attribute is live, and its number is read only if it is of a kind that has one.
        unsafe { if LLVMIsEnumAttribute(self.0) == 0 { 0 } else { LLVMGetEnumAttributeValue(self.0) } }
    }

    /// The start and the end of a `range` of `owner`.
    ///
    /// The C API has no accessor for them. So LLVM prints a scratch declaration that has only this attribute.
    pub fn range(self, owner: Value<'m>) -> Option<[u128; 2]> {
        // SAFETY: The attribute and the value are live and of one context. The scratch module and the printed C string
        // are new, and each is freed once, after its last use.
        let printed = unsafe {
            let context = LLVMGetTypeContext(owner.ty().0);
            let scratch = LLVMModuleCreateWithNameInContext(c"".as_ptr(), context);
            let signature = LLVMFunctionType(LLVMVoidTypeInContext(context), std::ptr::null_mut(), 0, 0);
            let function = LLVMAddFunction(scratch, c"f".as_ptr(), signature);
            LLVMAddAttributeAtIndex(function, RETURN_VALUE, self.0);
            let printed = take_message(LLVMPrintValueToString(function));
            LLVMDisposeModule(scratch);
            printed
        };
        let (_, bounds) = pattern!(r"range\(i\d+ (-?\d+), (-?\d+)\)").captures(&printed)?.extract();
        let [start, end] = bounds.map(|bound| bound.parse::<i128>().ok());
        Some([start? as u128, end? as u128])
    }

    pub fn ty(self) -> Option<Ty<'m>> {
        // SAFETY: The attribute is live, and its type is read only if it has one.
        unsafe { if LLVMIsTypeAttribute(self.0) == 0 { None } else { ty(LLVMGetTypeAttributeValue(self.0)) } }
    }
}

/// The number that LLVM has for an enum attribute.
pub fn attribute_kind(name: &str) -> u32 {
    // SAFETY: LLVM reads only the given length of the name, and keeps no pointer to it.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}
