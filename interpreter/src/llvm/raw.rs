//! Read-only access to a module through LLVM's C API.
//!
//! inkwell can't wrap every value that a SPIR-V module has. Each getter here first checks the class
//! of its value, and gives a default for any other, so that none can be misused.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::target::{
    LLVMABIAlignmentOfType, LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement, LLVMPointerSize,
};
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMLinkage};
pub use inkwell::llvm_sys::{LLVMOpcode as Opcode, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind};

/// The indices of attributes. Those of parameter `n` are at `n + 1`.
pub const RETURN_VALUE: u32 = 0;
const FUNCTION: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Module<'m>(LLVMModuleRef, PhantomData<&'m ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'m>(LLVMValueRef, PhantomData<&'m ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ty<'m>(LLVMTypeRef, PhantomData<&'m ()>);

#[derive(Clone, Copy)]
pub struct Attribute<'m>(LLVMAttributeRef, PhantomData<&'m ()>);

fn value<'m>(raw: LLVMValueRef) -> Option<Value<'m>> {
    (!raw.is_null()).then_some(Value(raw, PhantomData))
}

fn ty<'m>(raw: LLVMTypeRef) -> Option<Ty<'m>> {
    (!raw.is_null()).then_some(Ty(raw, PhantomData))
}

unsafe fn bytes<'m>(start: *const c_char, len: usize) -> &'m [u8] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), len) } }
}

/// A keyword of LLVM's, or nothing if it isn't UTF-8.
unsafe fn text<'m>(start: *const c_char, len: usize) -> &'m str {
    str::from_utf8(unsafe { bytes(start, len) }).unwrap_or_default()
}

/// Before LLVM 22 a switch's cases are among its operands.
#[cfg(feature = "llvm21")]
#[allow(non_snake_case)]
unsafe fn LLVMGetSwitchCaseValue(switch: LLVMValueRef, index: u32) -> LLVMValueRef {
    unsafe { LLVMGetOperand(switch, index * 2) }
}

/// One of LLVM's linked lists.
fn list<'m>(
    first: Option<Value<'m>>,
    next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
) -> impl Iterator<Item = Value<'m>> {
    std::iter::successors(first, move |previous| value(unsafe { next(previous.0) }))
}

impl<'m> Module<'m> {
    pub fn new(module: &'m inkwell::module::Module) -> Self {
        Self(module.as_mut_ptr(), PhantomData)
    }

    pub fn functions(self) -> impl Iterator<Item = Value<'m>> {
        list(value(unsafe { LLVMGetFirstFunction(self.0) }), LLVMGetNextFunction)
    }

    pub fn variables(self) -> impl Iterator<Item = Value<'m>> {
        list(value(unsafe { LLVMGetFirstGlobal(self.0) }), LLVMGetNextGlobal)
    }

    pub fn pointer_bytes(self) -> u32 {
        unsafe { LLVMPointerSize(LLVMGetModuleDataLayout(self.0)) }
    }

    /// The size and alignment of a type that has them.
    pub fn layout(self, ty: Ty) -> Option<(u64, u64)> {
        unsafe {
            let data = LLVMGetModuleDataLayout(self.0);
            (LLVMTypeIsSized(ty.0) != 0)
                .then(|| (LLVMABISizeOfType(data, ty.0), LLVMABIAlignmentOfType(data, ty.0).into()))
        }
    }

    /// The members of a sized struct, at their offsets.
    pub fn members(self, of: Ty<'m>) -> impl Iterator<Item = (u64, Ty<'m>)> {
        let is_struct = of.kind() == TypeKind::LLVMStructTypeKind && self.layout(of).is_some();
        let count = if is_struct { unsafe { LLVMCountStructElementTypes(of.0) } } else { 0 };
        (0..count).filter_map(move |index| unsafe {
            Some((
                LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.0), of.0, index),
                ty(LLVMStructGetTypeAtIndex(of.0, index))?,
            ))
        })
    }
}

impl<'m> Ty<'m> {
    pub fn kind(self) -> TypeKind {
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub fn integer_width(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMIntegerTypeKind).then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    /// The element and length of an array or a vector.
    pub fn sequence(self) -> Option<(Self, u64)> {
        let count = match self.kind() {
            TypeKind::LLVMArrayTypeKind => unsafe { LLVMGetArrayLength2(self.0) },
            TypeKind::LLVMVectorTypeKind => unsafe { LLVMGetVectorSize(self.0).into() },
            _ => return None,
        };
        Some((ty(unsafe { LLVMGetElementType(self.0) })?, count))
    }

    /// Of a pointer, or a vector of them.
    pub fn address_space(self) -> Option<u32> {
        match self.kind() {
            TypeKind::LLVMPointerTypeKind => Some(unsafe { LLVMGetPointerAddressSpace(self.0) }),
            TypeKind::LLVMVectorTypeKind => self.sequence()?.0.address_space(),
            _ => None,
        }
    }

    /// The name, first type parameter and first integer parameter of a target extension type.
    pub fn extension(self) -> Option<(&'m str, Option<Self>, Option<u32>)> {
        (self.kind() == TypeKind::LLVMTargetExtTypeKind).then(|| unsafe {
            let name = CStr::from_ptr(LLVMGetTargetExtTypeName(self.0)).to_str().unwrap_or_default();
            let inner =
                (LLVMGetTargetExtTypeNumTypeParams(self.0) > 0).then(|| ty(LLVMGetTargetExtTypeTypeParam(self.0, 0)));
            let number =
                (LLVMGetTargetExtTypeNumIntParams(self.0) > 0).then(|| LLVMGetTargetExtTypeIntParam(self.0, 0));
            (name, inner.flatten(), number)
        })
    }
}

impl<'m> Attribute<'m> {
    pub fn number(self) -> u64 {
        unsafe { if LLVMIsEnumAttribute(self.0) == 0 { 0 } else { LLVMGetEnumAttributeValue(self.0) } }
    }

    pub fn ty(self) -> Option<Ty<'m>> {
        unsafe { if LLVMIsTypeAttribute(self.0) == 0 { None } else { ty(LLVMGetTypeAttributeValue(self.0)) } }
    }
}

/// Defines `fn name(self, ...) -> T`, which is `body` if one of the class tests passes.
macro_rules! getters {
    ($($(#[$doc:meta])* fn $name:ident($raw:ident $(, $arg:ident: $ty:ty)*) -> $result:ty, if $($class:ident)|+ => $body:expr;)*) => {
        $($(#[$doc])*
        pub fn $name(self $(, $arg: $ty)*) -> $result {
            let $raw = self.0;
            unsafe { if $(!$class($raw).is_null())||+ { $body } else { Default::default() } }
        })*
    };
}

impl<'m> Value<'m> {
    getters! {
        fn is_constant(_raw) -> bool, if LLVMIsAConstant => true;
        fn is_zero(raw) -> bool, if LLVMIsAConstant => LLVMIsNull(raw) != 0;
        fn element(raw, index: u32) -> Option<Self>, if LLVMIsAConstant => value(LLVMGetAggregateElement(raw, index));
        fn is_declaration(raw) -> bool, if LLVMIsAGlobalValue => LLVMIsDeclaration(raw) != 0;
        /// Whether another module has to define it.
        fn is_external(raw) -> bool, if LLVMIsAGlobalValue =>
            LLVMIsDeclaration(raw) != 0 || LLVMGetLinkage(raw) == LLVMLinkage::LLVMAvailableExternallyLinkage;
        fn value_type(raw) -> Option<Ty<'m>>, if LLVMIsAGlobalValue => ty(LLVMGlobalGetValueType(raw));
        fn initializer(raw) -> Option<Self>, if LLVMIsAGlobalVariable =>
            value(LLVMGetInitializer(raw)).filter(|_| LLVMIsExternallyInitialized(raw) == 0);
        fn is_read_only(raw) -> bool, if LLVMIsAGlobalVariable => LLVMIsGlobalConstant(raw) != 0;
        fn alignment(raw) -> u64, if LLVMIsALoadInst | LLVMIsAStoreInst | LLVMIsAAllocaInst | LLVMIsAGlobalVariable =>
            LLVMGetAlignment(raw).into();
        fn is_atomic(raw) -> bool, if LLVMIsALoadInst | LLVMIsAStoreInst =>
            LLVMGetOrdering(raw) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
        fn atomic_operation(raw) -> usize, if LLVMIsAAtomicRMWInst => LLVMGetAtomicRMWBinOp(raw) as usize;
        fn allocated_type(raw) -> Option<Ty<'m>>, if LLVMIsAAllocaInst => ty(LLVMGetAllocatedType(raw));
        /// From 0 for `eq`.
        fn integer_predicate(raw) -> usize, if LLVMIsAICmpInst => LLVMGetICmpPredicate(raw) as usize - 32;
        fn float_predicate(raw) -> usize, if LLVMIsAFCmpInst => LLVMGetFCmpPredicate(raw) as usize;
        fn fast_math(raw) -> u16, if LLVMIsAInstruction =>
            if LLVMCanValueUseFastMathFlags(raw) == 0 { 0 } else { LLVMGetFastMathFlags(raw) as u16 };
        fn indices(raw) -> &'m [u32], if LLVMIsAExtractValueInst | LLVMIsAInsertValueInst =>
            std::slice::from_raw_parts(LLVMGetIndices(raw), LLVMGetNumIndices(raw) as usize);
        /// `None` for a poison lane.
        fn shuffle_mask(raw) -> Vec<Option<u32>>, if LLVMIsAShuffleVectorInst =>
            (0..LLVMGetNumMaskElements(raw)).map(|lane| LLVMGetMaskValue(raw, lane).try_into().ok()).collect();
        fn callee(raw) -> Option<Self>, if LLVMIsACallInst => value(LLVMGetCalledValue(raw));
        fn called_type(raw) -> Option<Ty<'m>>, if LLVMIsACallInst => ty(LLVMGetCalledFunctionType(raw));
        fn arguments(raw) -> Vec<Self>, if LLVMIsACallInst =>
            (0..LLVMGetNumArgOperands(raw)).filter_map(|index| value(LLVMGetOperand(raw, index))).collect();
        fn calling_convention(raw) -> u32, if LLVMIsAFunction | LLVMIsACallInst =>
            if LLVMIsAFunction(raw).is_null() { LLVMGetInstructionCallConv(raw) } else { LLVMGetFunctionCallConv(raw) };
        fn parameters(raw) -> Vec<Self>, if LLVMIsAFunction => list(value(LLVMGetFirstParam(raw)), LLVMGetNextParam).collect();
        fn blocks(raw) -> Vec<Self>, if LLVMIsAFunction => {
            let mut blocks = vec![std::ptr::null_mut(); LLVMCountBasicBlocks(raw) as usize];
            LLVMGetBasicBlocks(raw, blocks.as_mut_ptr());
            blocks.into_iter().filter_map(|block| value(LLVMBasicBlockAsValue(block))).collect()
        };
        fn first_instruction(raw) -> Option<Self>, if LLVMIsABasicBlock => value(LLVMGetFirstInstruction(LLVMValueAsBasicBlock(raw)));
        fn successors(raw) -> Vec<Self>, if LLVMIsATerminatorInst =>
            (0..LLVMGetNumSuccessors(raw)).filter_map(|index| value(LLVMBasicBlockAsValue(LLVMGetSuccessor(raw, index)))).collect();
        /// Whether it is a `br` or a `switch`.
        fn is_branch(raw) -> bool, if LLVMIsATerminatorInst => {
            let others = [Opcode::LLVMIndirectBr, Opcode::LLVMInvoke, Opcode::LLVMCallBr];
            LLVMGetNumSuccessors(raw) > 0 && !others.contains(&LLVMGetInstructionOpcode(raw))
        };
        /// The value of each successor but the first.
        fn cases(raw) -> Vec<Self>, if LLVMIsASwitchInst =>
            (1..LLVMGetNumSuccessors(raw)).filter_map(|index| value(LLVMGetSwitchCaseValue(raw, index))).collect();
        fn incoming(raw, block: Self) -> Option<Self>, if LLVMIsAPHINode => {
            let is_from = |&index: &u32| LLVMBasicBlockAsValue(LLVMGetIncomingBlock(raw, index)) == block.0;
            (0..LLVMCountIncoming(raw)).find(is_from).and_then(|index| value(LLVMGetIncomingValue(raw, index)))
        };
        /// Of a user, or of a metadata node.
        fn operand(raw, index: u32) -> Option<Self>, if LLVMIsAUser | LLVMIsAMDNode =>
            if index < LLVMGetNumOperands(raw) as u32 { value(LLVMGetOperand(raw, index)) } else { None };
        fn opcode(raw) -> Option<Opcode>, if LLVMIsAInstruction | LLVMIsAConstantExpr =>
            Some(if LLVMIsAInstruction(raw).is_null() { LLVMGetConstOpcode(raw) } else { LLVMGetInstructionOpcode(raw) });
        /// The flags `nuw`, `nsw`, `exact`, `disjoint`, `nneg` and `samesign` that it has.
        fn promises(raw) -> [Option<&'static str>; 2], if LLVMIsAInstruction => {
            use Opcode::*;
            let flag = |get: unsafe extern "C" fn(LLVMValueRef) -> i32, name| (get(raw) != 0).then_some(name);
            match LLVMGetInstructionOpcode(raw) {
                LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc => [flag(LLVMGetNUW, "nuw"), flag(LLVMGetNSW, "nsw")],
                LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr => [flag(LLVMGetExact, "exact"), None],
                LLVMOr => [flag(LLVMGetIsDisjoint, "disjoint"), None],
                LLVMZExt | LLVMUIToFP => [flag(LLVMGetNNeg, "nneg"), None],
                LLVMICmp => [flag(LLVMGetICmpSameSign, "samesign"), None],
                _ => [None; 2],
            }
        };
        /// An enum attribute of a function or a call.
        fn attribute(raw, index: u32, kind: u32) -> Option<Attribute<'m>>, if LLVMIsAFunction | LLVMIsACallInst => {
            let get = if LLVMIsAFunction(raw).is_null() { LLVMGetCallSiteEnumAttribute } else { LLVMGetEnumAttributeAtIndex };
            Some(Attribute(get(raw, index, kind), PhantomData)).filter(|attribute| !attribute.0.is_null())
        };
        fn string_attribute(raw, key: &str) -> Option<&'m str>, if LLVMIsAFunction => {
            let (attribute, mut len) = (LLVMGetStringAttributeAtIndex(raw, FUNCTION, key.as_ptr().cast(), key.len() as u32), 0);
            (!attribute.is_null()).then(|| text(LLVMGetStringAttributeValue(attribute, &mut len), len as usize))
        };
        /// The metadata node that an instruction or a function has under `key`.
        fn metadata(raw, key: &str) -> Option<Self>, if LLVMIsAInstruction | LLVMIsAFunction => {
            let is_function = !LLVMIsAFunction(raw).is_null();
            if !is_function && LLVMHasMetadata(raw) == 0 {
                return None;
            }
            let context = LLVMGetTypeContext(LLVMTypeOf(raw));
            let kind = LLVMGetMDKindIDInContext(context, key.as_ptr().cast(), key.len() as u32);
            if !is_function {
                return value(LLVMGetMetadata(raw, kind));
            }
            let mut count = 0;
            let entries = LLVMGlobalCopyAllMetadata(raw, &mut count);
            let found = (0..count as u32).find(|&index| LLVMValueMetadataEntriesGetKind(entries, index) == kind);
            let node = found.map(|index| LLVMMetadataAsValue(context, LLVMValueMetadataEntriesGetMetadata(entries, index)));
            LLVMDisposeValueMetadataEntries(entries);
            node.and_then(value)
        };
        fn metadata_string(raw) -> Option<&'m str>, if LLVMIsAMDString => {
            let mut len = 0;
            Some(text(LLVMGetMDString(raw, &mut len), len as usize))
        };
        /// Of an intrinsic: its name without `llvm.` and the types that it is overloaded on.
        fn intrinsic(raw) -> Option<&'m str>, if LLVMIsAFunction => {
            let mut len = 0;
            let (id, name) = (LLVMGetIntrinsicID(raw), text(LLVMGetValueName2(raw, &mut len), len));
            let ends = name.strip_prefix("llvm.")?.match_indices('.').map(|(at, _)| at + 5);
            let end = ends.into_iter().find(|&end| id != 0 && LLVMLookupIntrinsicID(name.as_ptr().cast(), end) == id);
            Some(&name[5..end.unwrap_or(name.len())])
        };
        /// Of an integer constant that has at most 128.
        fn integer_bits(raw) -> Option<u128>, if LLVMIsAConstantInt => {
            if ty(LLVMTypeOf(raw))?.integer_width()? <= 64 {
                return Some(LLVMConstIntGetZExtValue(raw).into());
            }
            let printed = LLVMPrintValueToString(raw);
            let number = CStr::from_ptr(printed).to_str().ok().and_then(|text| text.split_once(' ')?.1.parse::<i128>().ok());
            LLVMDisposeMessage(printed);
            number.map(|number| number as u128)
        };
        /// Of a scalar floating-point constant of `width` bits. Its value as a double would lose a NaN's.
        fn float_bits(raw, width: u32) -> Option<u128>, if LLVMIsAConstantFP => {
            let integer = LLVMIntTypeInContext(LLVMGetTypeContext(LLVMTypeOf(raw)), width);
            value(LLVMConstBitCast(raw, integer))?.integer_bits()
        };
    }

    pub fn kind(self) -> ValueKind {
        unsafe { LLVMGetValueKind(self.0) }
    }

    pub fn ty(self) -> Ty<'m> {
        Ty(unsafe { LLVMTypeOf(self.0) }, PhantomData)
    }

    /// Decoded as the names in SPIR-V are, so that the two compare equal whatever their bytes.
    pub fn name(self) -> Cow<'m, str> {
        let mut len = 0;
        String::from_utf8_lossy(unsafe { bytes(LLVMGetValueName2(self.0, &mut len), len) })
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..).map_while(move |index| self.operand(index))
    }

    /// Of a block.
    pub fn instructions(self) -> impl Iterator<Item = Self> {
        list(self.first_instruction(), LLVMGetNextInstruction)
    }

    /// Of a `getelementptr`: the type that it indexes, and whether it is `inbounds` and `nuw`.
    pub fn indexing(self) -> Option<(Ty<'m>, bool, bool)> {
        if self.opcode()? != Opcode::LLVMGetElementPtr {
            return None;
        }
        let flags = unsafe { LLVMGEPGetNoWrapFlags(self.0) };
        Some((ty(unsafe { LLVMGetGEPSourceElementType(self.0) })?, flags & 1 != 0, flags & 4 != 0))
    }
}

/// The number that LLVM has for an enum attribute.
pub fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}
