//! The getters of values: instructions, constants, functions and metadata.

use std::borrow::Cow;
use std::ffi::{c_char, c_uint};
use std::marker::PhantomData;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::{
    LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMGEPFlagInBounds, LLVMGEPFlagNUW, LLVMLinkage, LLVMVisibility,
};
use strum::FromRepr;

use super::{Attribute, IntPredicate, Opcode, RealPredicate, SPIR_KERNEL, Ty, Value, ValueKind, list, ty, value};
use crate::functions::{FastMath, Promise};

/// The operation of an `atomicrmw`, in the order of the C API. The enum of `llvm-sys` lacks the last two.
#[derive(Clone, Copy, Debug, FromRepr)]
#[repr(u32)]
pub enum AtomicBinOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
    FMaximum,
    FMinimum,
    FMaximumNum,
    FMinimumNum,
}

unsafe extern "C" {
    /// It gives a plain number, since one that a Rust enum lacks would be undefined behaviour.
    #[link_name = "LLVMGetAtomicRMWBinOp"]
    fn atomic_bin_op(instruction: LLVMValueRef) -> c_uint;
}

/// The type that a `getelementptr` indexes, and its flags.
pub struct Indexing<'m> {
    pub ty: Ty<'m>,
    pub in_bounds: bool,
    pub no_unsigned_wrap: bool,
}

/// An operand bundle of a call.
pub struct Bundle<'m> {
    pub tag: String,
    pub operands: Vec<Value<'m>>,
}

/// # Safety
///
/// `start` must be null, or point to `len` bytes that stay unchanged for `'m`.
pub(super) unsafe fn bytes<'m>(start: *const c_char, len: usize) -> &'m [u8] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: The pointer is not null, so the caller vouches for its bytes.
    unsafe { std::slice::from_raw_parts(start.cast(), len) }
}

/// A keyword of LLVM's, or nothing if it isn't UTF-8.
///
/// # Safety
///
/// As for [`bytes`].
pub(super) unsafe fn text<'m>(start: *const c_char, len: usize) -> &'m str {
    // SAFETY: The caller makes the same promise.
    str::from_utf8(unsafe { bytes(start, len) }).unwrap_or_default()
}

/// Before LLVM 22 a switch's cases are among its operands.
///
/// # Safety
///
/// `switch` must be a live `switch`, and `index` that of a successor other than the default.
#[cfg(feature = "llvm21")]
#[allow(non_snake_case)]
unsafe fn LLVMGetSwitchCaseValue(switch: LLVMValueRef, index: u32) -> LLVMValueRef {
    // SAFETY: A switch has two operands for each successor.
    unsafe { LLVMGetOperand(switch, index * 2) }
}

/// The value of an integer constant of 65 to 128 bits.
///
/// The C API has no accessor for more than 64 bits. So LLVM prints it, as `i128 -5`, and that is read back.
fn wide_integer(constant: Value) -> Option<u128> {
    let number: i128 = constant.printed().split_once(' ')?.1.parse().ok()?;
    Some(number as u128)
}

/// Whether a part of an intrinsic's name is a mangled type, such as `i32`, `v4f32`, `p11` or `tspirv.Image`.
pub(in crate::llvm) fn starts_with_type(suffix: &str) -> bool {
    let is_sized = |kind| suffix.strip_prefix(kind).is_some_and(|rest| rest.starts_with(char::is_numeric));
    ["i", "f", "bf", "v", "p", "a"].into_iter().any(is_sized) || suffix.starts_with("tspirv.")
}

/// Defines `fn name(self, ...) -> T`, which is `body` if one of the class tests passes.
macro_rules! getters {
    ($($(#[$doc:meta])* fn $name:ident($raw:ident $(, $arg:ident: $ty:ty)*) -> $result:ty, if $($class:ident)|+ => $body:expr;)*) => {
        $($(#[$doc])*
        pub fn $name(self $(, $arg: $ty)*) -> $result {
            let $raw = self.0;
            // SAFETY: The value is live, and a class test takes any value. The body runs only for the
            // classes that its calls require, and bounds each index by the count that LLVM gives.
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
        /// Whether the passes may drop it if the module doesn't use it.
        fn is_discardable(raw) -> bool, if LLVMIsAGlobalValue => {
            use LLVMLinkage::*;
            !matches!(LLVMGetLinkage(raw), LLVMExternalLinkage | LLVMWeakAnyLinkage | LLVMWeakODRLinkage)
        };
        fn is_hidden(raw) -> bool, if LLVMIsAGlobalValue => LLVMGetVisibility(raw) == LLVMVisibility::LLVMHiddenVisibility;
        fn value_type(raw) -> Option<Ty<'m>>, if LLVMIsAGlobalValue => ty(LLVMGlobalGetValueType(raw));
        /// It counts even if the host may overwrite it, since no launch does.
        fn initializer(raw) -> Option<Self>, if LLVMIsAGlobalVariable => value(LLVMGetInitializer(raw));
        fn is_read_only(raw) -> bool, if LLVMIsAGlobalVariable => LLVMIsGlobalConstant(raw) != 0;
        fn alignment(raw) -> u64, if LLVMIsALoadInst | LLVMIsAStoreInst | LLVMIsAAllocaInst | LLVMIsAGlobalVariable =>
            LLVMGetAlignment(raw).into();
        fn is_atomic(raw) -> bool, if LLVMIsALoadInst | LLVMIsAStoreInst =>
            LLVMGetOrdering(raw) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
        fn is_volatile(raw) -> bool, if LLVMIsALoadInst | LLVMIsAStoreInst => LLVMGetVolatile(raw) != 0;
        /// That of a `cmpxchg` is the one for success.
        fn ordering(raw) -> Option<LLVMAtomicOrdering>,
            if LLVMIsALoadInst | LLVMIsAStoreInst | LLVMIsAAtomicRMWInst | LLVMIsAFenceInst | LLVMIsAAtomicCmpXchgInst =>
            Some(if LLVMIsAAtomicCmpXchgInst(raw).is_null() { LLVMGetOrdering(raw) } else { LLVMGetCmpXchgSuccessOrdering(raw) });
        fn failure_ordering(raw) -> Option<LLVMAtomicOrdering>, if LLVMIsAAtomicCmpXchgInst => Some(LLVMGetCmpXchgFailureOrdering(raw));
        /// Whether its synchronisation scope is the one of this name, which the context knows from then on.
        fn has_scope(raw, name: &str) -> bool,
            if LLVMIsALoadInst | LLVMIsAStoreInst | LLVMIsAAtomicRMWInst | LLVMIsAFenceInst | LLVMIsAAtomicCmpXchgInst => {
            let context = LLVMGetTypeContext(LLVMTypeOf(raw));
            LLVMIsAtomic(raw) != 0 && LLVMGetAtomicSyncScopeID(raw) == LLVMGetSyncScopeID(context, name.as_ptr().cast(), name.len())
        };
        fn is_weak(raw) -> bool, if LLVMIsAAtomicCmpXchgInst => LLVMGetWeak(raw) != 0;
        /// The text of inline assembly, and its constraints.
        fn assembly(raw) -> Option<(&'m str, &'m str)>, if LLVMIsAInlineAsm => {
            let mut len = 0;
            let code = text(LLVMGetInlineAsmAsmString(raw, &mut len), len);
            Some((code, text(LLVMGetInlineAsmConstraintString(raw, &mut len), len)))
        };
        fn atomic_operation(raw) -> Option<AtomicBinOp>, if LLVMIsAAtomicRMWInst => AtomicBinOp::from_repr(atomic_bin_op(raw));
        fn allocated_type(raw) -> Option<Ty<'m>>, if LLVMIsAAllocaInst => ty(LLVMGetAllocatedType(raw));
        fn integer_predicate(raw) -> Option<IntPredicate>, if LLVMIsAICmpInst => Some(LLVMGetICmpPredicate(raw));
        fn float_predicate(raw) -> Option<RealPredicate>, if LLVMIsAFCmpInst => Some(LLVMGetFCmpPredicate(raw));
        fn fast_math(raw) -> FastMath, if LLVMIsAInstruction => {
            let bits = if LLVMCanValueUseFastMathFlags(raw) == 0 { 0 } else { LLVMGetFastMathFlags(raw) };
            FastMath::from_bits_retain(bits as u16)
        };
        fn indices(raw) -> &'m [u32], if LLVMIsAExtractValueInst | LLVMIsAInsertValueInst =>
            std::slice::from_raw_parts(LLVMGetIndices(raw), LLVMGetNumIndices(raw) as usize);
        /// A poison lane is `None`.
        fn shuffle_mask(raw) -> Vec<Option<u32>>, if LLVMIsAShuffleVectorInst =>
            (0..LLVMGetNumMaskElements(raw)).map(|lane| LLVMGetMaskValue(raw, lane).try_into().ok()).collect();
        fn callee(raw) -> Option<Self>, if LLVMIsACallInst => value(LLVMGetCalledValue(raw));
        fn called_type(raw) -> Option<Ty<'m>>, if LLVMIsACallInst => ty(LLVMGetCalledFunctionType(raw));
        fn arguments(raw) -> Vec<Self>, if LLVMIsACallInst =>
            (0..LLVMGetNumArgOperands(raw)).filter_map(|index| value(LLVMGetOperand(raw, index))).collect();
        fn bundles(raw) -> Vec<Bundle<'m>>, if LLVMIsACallInst => (0..LLVMGetNumOperandBundles(raw)).map(|index| {
            let (bundle, mut len) = (LLVMGetOperandBundleAtIndex(raw, index), 0);
            let tag = text(LLVMGetOperandBundleTag(bundle, &mut len), len).into();
            let operands = (0..LLVMGetNumOperandBundleArgs(bundle)).filter_map(|at| value(LLVMGetOperandBundleArgAtIndex(bundle, at))).collect();
            LLVMDisposeOperandBundle(bundle);
            Bundle { tag, operands }
        }).collect();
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
        /// An operand of a user or of a metadata node.
        fn operand(raw, index: u32) -> Option<Self>, if LLVMIsAUser | LLVMIsAMDNode =>
            if index < LLVMGetNumOperands(raw) as u32 { value(LLVMGetOperand(raw, index)) } else { None };
        fn opcode(raw) -> Option<Opcode>, if LLVMIsAInstruction | LLVMIsAConstantExpr =>
            Some(if LLVMIsAInstruction(raw).is_null() { LLVMGetConstOpcode(raw) } else { LLVMGetInstructionOpcode(raw) });
        /// The flags that it has. No instruction takes more than two.
        fn promises(raw) -> [Option<Promise>; 2], if LLVMIsAInstruction => {
            use Opcode::*;
            let flag = |get: unsafe extern "C" fn(LLVMValueRef) -> i32, promise| (get(raw) != 0).then_some(promise);
            match LLVMGetInstructionOpcode(raw) {
                LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMTrunc =>
                    [flag(LLVMGetNUW, Promise::NoUnsignedWrap), flag(LLVMGetNSW, Promise::NoSignedWrap)],
                LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr => [flag(LLVMGetExact, Promise::Exact), None],
                LLVMOr => [flag(LLVMGetIsDisjoint, Promise::Disjoint), None],
                LLVMZExt | LLVMUIToFP => [flag(LLVMGetNNeg, Promise::NonNegative), None],
                LLVMICmp => [flag(LLVMGetICmpSameSign, Promise::SameSign), None],
                _ => [None; 2],
            }
        };
        /// An enum attribute of a function or a call.
        fn attribute(raw, index: u32, kind: u32) -> Option<Attribute<'m>>, if LLVMIsAFunction | LLVMIsACallInst => {
            let get = if LLVMIsAFunction(raw).is_null() { LLVMGetCallSiteEnumAttribute } else { LLVMGetEnumAttributeAtIndex };
            Some(Attribute(get(raw, index, kind), PhantomData)).filter(|attribute| !attribute.0.is_null())
        };
        fn string_attribute(raw, key: &str) -> Option<&'m str>, if LLVMIsAFunction => {
            let (attribute, mut len) = (LLVMGetStringAttributeAtIndex(raw, LLVMAttributeFunctionIndex, key.as_ptr().cast(), key.len() as u32), 0);
            (!attribute.is_null()).then(|| text(LLVMGetStringAttributeValue(attribute, &mut len), len as usize))
        };
        /// The metadata node that an instruction, a function or a variable has under `key`.
        fn metadata(raw, key: &str) -> Option<Self>, if LLVMIsAInstruction | LLVMIsAGlobalObject => {
            let is_global = LLVMIsAInstruction(raw).is_null();
            if !is_global && LLVMHasMetadata(raw) == 0 {
                return None;
            }
            let context = LLVMGetTypeContext(LLVMTypeOf(raw));
            let kind = LLVMGetMDKindIDInContext(context, key.as_ptr().cast(), key.len() as u32);
            if !is_global {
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
        /// An intrinsic's name, without `llvm.` and the types that it is overloaded on.
        fn intrinsic(raw) -> Option<&'m str>, if LLVMIsAFunction => {
            const PREFIX: &str = "llvm.";
            let mut len = 0;
            let (id, name) = (LLVMGetIntrinsicID(raw), text(LLVMGetValueName2(raw, &mut len), len));
            let mut ends = name.strip_prefix(PREFIX)?.match_indices('.').map(|(at, _)| PREFIX.len() + at);
            // The linked LLVM has no id for a newer one's intrinsic.
            let end = ends.find(|&end| match id {
                0 => starts_with_type(&name[end + 1..]),
                _ => LLVMLookupIntrinsicID(name.as_ptr().cast(), end) == id,
            });
            Some(&name[PREFIX.len()..end.unwrap_or(name.len())])
        };
        /// The bits of an integer constant that has at most 128.
        fn integer_bits(raw) -> Option<u128>, if LLVMIsAConstantInt => {
            let is_wide = ty(LLVMTypeOf(raw))?.integer_width()? > u64::BITS;
            if is_wide { wide_integer(value(raw)?) } else { Some(LLVMConstIntGetZExtValue(raw).into()) }
        };
        /// The `width` bits of a scalar floating-point constant. Reading it as a double would lose a NaN's.
        fn float_bits(raw, width: u32) -> Option<u128>, if LLVMIsAConstantFP => {
            let integer = LLVMIntTypeInContext(LLVMGetTypeContext(LLVMTypeOf(raw)), width);
            value(LLVMConstBitCast(raw, integer))?.integer_bits()
        };
    }

    pub fn as_ptr(self) -> LLVMValueRef {
        self.0
    }

    /// Each attribute of a function or a call, with those of its parameters and its result, after its index.
    pub fn all_attributes(self) -> Vec<(u32, Attribute<'m>)> {
        let parameters = (self.parameters().len() + self.arguments().len()) as u32;
        let indices = (super::RETURN_VALUE..=parameters).chain([super::WHOLE_FUNCTION]);
        indices.flat_map(|index| self.attributes(index).into_iter().map(move |it| (index, it))).collect()
    }

    pub fn kind(self) -> ValueKind {
        // SAFETY: The value is live.
        unsafe { LLVMGetValueKind(self.0) }
    }

    pub fn ty(self) -> Ty<'m> {
        // SAFETY: The value is live, and every value has a type.
        Ty(unsafe { LLVMTypeOf(self.0) }, PhantomData)
    }

    /// Decoded as the names in SPIR-V are, so that the two compare equal whatever their bytes.
    pub fn name(self) -> Cow<'m, str> {
        let mut len = 0;
        // SAFETY: The value is live, and owns the `len` bytes of its name.
        String::from_utf8_lossy(unsafe { bytes(LLVMGetValueName2(self.0, &mut len), len) })
    }

    pub fn is_shader(self) -> bool {
        self.string_attribute("hlsl.shader").is_some()
    }

    /// Whether it is a kernel or a shader that this module defines.
    pub fn is_entry_point(self) -> bool {
        !self.is_external() && (self.calling_convention() == SPIR_KERNEL || self.is_shader())
    }

    /// An instruction's line of IR, or any other value as an operand with its type.
    pub fn printed(self) -> String {
        // SAFETY: The value is live, and LLVM returns a new C string.
        unsafe { super::take_message(LLVMPrintValueToString(self.0)) }
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..).map_while(move |index| self.operand(index))
    }

    /// The instructions of a block.
    pub fn instructions(self) -> impl Iterator<Item = Self> {
        // SAFETY: The list starts at an instruction, if it is not empty.
        unsafe { list(self.first_instruction(), LLVMGetNextInstruction) }
    }

    pub fn indexing(self) -> Option<Indexing<'m>> {
        if self.opcode()? != Opcode::LLVMGetElementPtr {
            return None;
        }
        // SAFETY: The value is a `getelementptr`, and both calls take an instruction or a constant one.
        let (flags, source) = unsafe { (LLVMGEPGetNoWrapFlags(self.0), LLVMGetGEPSourceElementType(self.0)) };
        let has = |flag| flags & flag != 0;
        Some(Indexing { ty: ty(source)?, in_bounds: has(LLVMGEPFlagInBounds), no_unsigned_wrap: has(LLVMGEPFlagNUW) })
    }
}
