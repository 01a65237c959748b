//! Types, constants, globals, attributes and metadata.

use std::ptr::null_mut;

use inkwell::llvm_sys::LLVMInlineAsmDialect;
use inkwell::llvm_sys::comdat::{LLVMGetOrInsertComdat, LLVMSetComdat};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use inkwell::llvm_sys::prelude::*;

use super::{Lowering, c_string, keywords};
use crate::ir::{Definition, IrAttribute, IrGlobal, Metadata, ValueId};
use crate::keywords::{PlainOpcode, Symbol};
use crate::types::{Float, I32, IrType};

pub(super) fn set_symbol(global: LLVMValueRef, symbol: Symbol) {
    // SAFETY: Both callers pass a function or a global variable that they have just made, and LLVM ends its name with
    // a zero.
    unsafe {
        LLVMSetLinkage(global, keywords::linkage(symbol.linkage));
        LLVMSetVisibility(global, keywords::visibility(symbol.visibility));
        if symbol.comdat {
            let name = LLVMGetValueName2(global, &mut 0);
            LLVMSetComdat(global, LLVMGetOrInsertComdat(LLVMGetGlobalParent(global), name));
        }
    }
}

impl Lowering<'_> {
    pub(super) fn type_list(&mut self, types: &[IrType]) -> Vec<LLVMTypeRef> {
        types.iter().map(|ty| self.ty(ty)).collect()
    }

    pub(super) fn ty(&mut self, ty: &IrType) -> LLVMTypeRef {
        let context = self.context;
        // SAFETY: The context is live, and each pointer to an array comes with the length of that array.
        unsafe {
            match ty {
                IrType::Void => LLVMVoidTypeInContext(context),
                IrType::Token => LLVMTokenTypeInContext(context),
                IrType::Int(bits) => LLVMIntTypeInContext(context, u32::from(*bits)),
                IrType::Float(Float::Half) => LLVMHalfTypeInContext(context),
                IrType::Float(Float::Bfloat) => LLVMBFloatTypeInContext(context),
                IrType::Float(Float::Single) => LLVMFloatTypeInContext(context),
                IrType::Float(Float::Double) => LLVMDoubleTypeInContext(context),
                IrType::Vector(lanes, element) => LLVMVectorType(self.ty(element), u32::from(*lanes)),
                IrType::Array(length, element) => LLVMArrayType2(self.ty(element), u64::from(*length)),
                IrType::Pointer(space, _) => LLVMPointerTypeInContext(context, *space as u32),
                IrType::Struct { .. } => self.structure(ty),
                IrType::Opaque(opaque) => {
                    let (mut types, mut integers) = (self.type_list(&opaque.types), opaque.integers.clone());
                    let (name, counts) = (c_string(opaque.name.into()), [types.len() as u32, integers.len() as u32]);
                    LLVMTargetExtTypeInContext(
                        context,
                        name.as_ptr(),
                        types.as_mut_ptr(),
                        counts[0],
                        integers.as_mut_ptr(),
                        counts[1],
                    )
                }
            }
        }
    }

    fn structure(&mut self, ty: &IrType) -> LLVMTypeRef {
        if let Some(&(_, raw)) = self.structs.iter().flatten().find(|(known, _)| known == ty) {
            return raw;
        }
        let (mut fields, packed) = (self.type_list(ty.parts()), ty.is_packed().into());
        // Intrinsics and cmpxchg give literal pairs, so a pair is never identified.
        match self.structs.as_mut().filter(|_| fields.len() != 2) {
            // SAFETY: The fields are types of the context, and the count is that of the vector.
            None => unsafe { LLVMStructTypeInContext(self.context, fields.as_mut_ptr(), fields.len() as u32, packed) },
            // SAFETY: The same holds here, and the struct is new, so it has no body yet.
            Some(structs) => unsafe {
                let named =
                    LLVMStructCreateNamed(self.context, c_string(&format!("struct.s{}", structs.len())).as_ptr());
                LLVMStructSetBody(named, fields.as_mut_ptr(), fields.len() as u32, packed);
                structs.push((ty.clone(), named));
                named
            },
        }
    }

    pub(super) fn value_list(&mut self, values: &[ValueId]) -> Vec<LLVMValueRef> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Parameters and instructions are lowered in order. Everything else is lowered when first used.
    pub(super) fn value(&mut self, value: ValueId) -> LLVMValueRef {
        if self.values[value.0 as usize].is_null() {
            self.values[value.0 as usize] = self.constant(value);
        }
        self.values[value.0 as usize]
    }

    fn constant(&mut self, value: ValueId) -> LLVMValueRef {
        let (ir, node) = (self.ir, &self.ir[value]);
        let ty = self.ty(&node.ty);
        // SAFETY: `build` gives each constant members of the types that its own type asks for, and each array or
        // string comes with its length.
        unsafe {
            match &node.definition {
                Definition::Bits(bits) => {
                    let (integer, words) = (self.ty(&IrType::Int(node.ty.bits())), [*bits as u64, (bits >> 64) as u64]);
                    LLVMConstBitCast(LLVMConstIntOfArbitraryPrecision(integer, 2, words.as_ptr()), ty)
                }
                Definition::Real(real) => LLVMConstReal(ty, *real),
                Definition::Zero => LLVMConstNull(ty),
                Definition::Undef => LLVMGetUndef(ty),
                Definition::Poison => LLVMGetPoison(ty),
                Definition::Composite(members) => {
                    let (mut members, count) = (self.value_list(members), members.len() as u32);
                    match node.ty {
                        IrType::Vector(..) => LLVMConstVector(members.as_mut_ptr(), count),
                        IrType::Array(..) => {
                            LLVMConstArray2(LLVMGetElementType(ty), members.as_mut_ptr(), count.into())
                        }
                        _ => LLVMConstNamedStruct(ty, members.as_mut_ptr(), count),
                    }
                }
                Definition::ConstantOperation(opcode, operands) => match (opcode, &self.value_list(operands)[..]) {
                    (PlainOpcode::AddrSpaceCast, &[pointer]) => LLVMConstAddrSpaceCast(pointer, ty),
                    (PlainOpcode::PtrToInt, &[pointer]) => LLVMConstPtrToInt(pointer, ty),
                    (PlainOpcode::IntToPtr, &[number]) => LLVMConstIntToPtr(number, ty),
                    (PlainOpcode::Sub, &[left, right]) => LLVMConstSub(left, right),
                    _ => panic!("{opcode:?} makes no constant"),
                },
                Definition::Alias(of) => {
                    let (of, space) = (self.value(*of), node.ty.space_and_pointee().0);
                    LLVMAddAlias2(self.module, LLVMGlobalGetValueType(of), space as u32, of, c"alias".as_ptr())
                }
                Definition::ConstantMember(pointer, index) => {
                    let mut indices = [0, *index].map(|index| LLVMConstInt(self.ty(&I32), index.into(), 0));
                    LLVMConstInBoundsGEP2(
                        self.ty(ir[*pointer].ty.space_and_pointee().1),
                        self.value(*pointer),
                        indices.as_mut_ptr(),
                        2,
                    )
                }
                Definition::Metadata(metadata) => self.metadata_value(metadata),
                Definition::Global(global) => self.global(value, global),
                Definition::Function(function) => self.functions[function.0 as usize],
                Definition::Assembly(text, constraints, like) => LLVMGetInlineAsm(
                    self.function_type(&ir[*like]),
                    text.as_ptr().cast(),
                    text.len(),
                    constraints.as_ptr().cast(),
                    constraints.len(),
                    1,
                    0,
                    LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
                    0,
                ),
                Definition::Parameter { .. } | Definition::Instruction(_) | Definition::Intrinsic(..) => {
                    panic!("{value:?} is used before it is defined")
                }
            }
        }
    }

    fn global(&mut self, value: ValueId, global: &IrGlobal) -> LLVMValueRef {
        let (space, ty) = self.ir[value].ty.space_and_pointee();
        // SAFETY: The global is new in the live module, and `build` gives it an initialiser of its own type.
        unsafe {
            let raw =
                LLVMAddGlobalInAddressSpace(self.module, self.ty(ty), c_string(&global.name).as_ptr(), space as u32);
            // An initialiser may lead back here.
            self.values[value.0 as usize] = raw;
            if let Some(initializer) = global.initializer {
                LLVMSetInitializer(raw, self.value(initializer));
            }
            if let Some(section) = global.section {
                LLVMSetSection(raw, c_string(section).as_ptr());
            }
            set_symbol(raw, global.symbol);
            LLVMSetThreadLocal(raw, global.thread_local.into());
            LLVMSetGlobalConstant(raw, global.constant.into());
            LLVMSetExternallyInitialized(raw, global.externally_initialized.into());
            LLVMSetAlignment(raw, global.align);
            self.attach(raw, &global.metadata);
            raw
        }
    }

    pub(super) fn attribute(&mut self, attribute: &IrAttribute) -> LLVMAttributeRef {
        // SAFETY: LLVM reads no more than the given length of the name.
        let kind = |name: &str| unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
        // SAFETY: The context is live, and each string comes with its length. The names are literals in `build`, each
        // of an attribute of the kind that its variant says.
        unsafe {
            match attribute {
                IrAttribute::Flag(name) => LLVMCreateEnumAttribute(self.context, kind(name), 0),
                IrAttribute::Integer(name, integer) => LLVMCreateEnumAttribute(self.context, kind(name), *integer),
                IrAttribute::Typed(name, ty) => LLVMCreateTypeAttribute(self.context, kind(name), self.ty(ty)),
                IrAttribute::Text(key, text) => LLVMCreateStringAttribute(
                    self.context,
                    key.as_ptr().cast(),
                    key.len() as u32,
                    text.as_ptr().cast(),
                    text.len() as u32,
                ),
            }
        }
    }

    pub(super) fn metadata(&mut self, metadata: &Metadata) -> LLVMMetadataRef {
        // SAFETY: The context is live, and each string or array comes with its length. A loop's temporary node is
        // freed when it is replaced, and is not used after that.
        unsafe {
            match metadata {
                Metadata::Text(text) => LLVMMDStringInContext2(self.context, text.as_ptr().cast(), text.len()),
                Metadata::Constant(value) => LLVMValueAsMetadata(self.value(*value)),
                Metadata::LoopId(hint) => {
                    let mut operands = [LLVMTemporaryMDNode(self.context, null_mut(), 0), self.metadata(hint)];
                    let node = LLVMMDNodeInContext2(self.context, operands.as_mut_ptr(), operands.len());
                    LLVMMetadataReplaceAllUsesWith(operands[0], node);
                    node
                }
                Metadata::Node(operands) => {
                    let mut operands: Vec<_> = operands.iter().map(|operand| self.metadata(operand)).collect();
                    LLVMMDNodeInContext2(self.context, operands.as_mut_ptr(), operands.len())
                }
            }
        }
    }

    pub(super) fn metadata_value(&mut self, metadata: &Metadata) -> LLVMValueRef {
        // SAFETY: The metadata was just made in this context.
        unsafe { LLVMMetadataAsValue(self.context, self.metadata(metadata)) }
    }

    pub(super) fn metadata_kind(&self, name: &str) -> u32 {
        // SAFETY: LLVM reads no more than the given length of the name.
        unsafe { LLVMGetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as u32) }
    }

    /// Attaches metadata to a function or a global variable.
    pub(super) fn attach(&mut self, global: LLVMValueRef, attachments: &[(&str, Metadata)]) {
        for (kind, metadata) in attachments {
            // SAFETY: `global` is a function or a variable, since a function that is only a type has no attachments,
            // and `build` attaches only nodes.
            unsafe { LLVMGlobalSetMetadata(global, self.metadata_kind(kind), self.metadata(metadata)) };
        }
    }
}
