//! Types, constants, globals, attributes and metadata.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMInlineAsmDialect, LLVMLinkage, LLVMVisibility};

use super::{Lowering, c_string};
use crate::ir::{Attribute, Definition, Global, Linkage, Metadata, Value};
use crate::types::{Float, I32, Type};

pub(super) fn set_linkage(global: LLVMValueRef, linkage: Linkage) {
    let raw = match linkage {
        Linkage::External | Linkage::Hidden => LLVMLinkage::LLVMExternalLinkage,
        Linkage::Internal => LLVMLinkage::LLVMInternalLinkage,
        Linkage::Private => LLVMLinkage::LLVMPrivateLinkage,
        Linkage::LinkOnceOdr => LLVMLinkage::LLVMLinkOnceODRLinkage,
        Linkage::Weak => LLVMLinkage::LLVMWeakAnyLinkage,
        Linkage::Appending => LLVMLinkage::LLVMAppendingLinkage,
    };
    unsafe {
        LLVMSetLinkage(global, raw);
        if linkage == Linkage::Hidden {
            LLVMSetVisibility(global, LLVMVisibility::LLVMHiddenVisibility);
        }
    }
}

impl Lowering<'_> {
    pub(super) fn type_list(&mut self, types: &[Type]) -> Vec<LLVMTypeRef> {
        types.iter().map(|ty| self.ty(ty)).collect()
    }

    pub(super) fn ty(&mut self, ty: &Type) -> LLVMTypeRef {
        let context = self.context;
        unsafe {
            match ty {
                Type::Void => LLVMVoidTypeInContext(context),
                Type::Token => LLVMTokenTypeInContext(context),
                Type::Int(bits) => LLVMIntTypeInContext(context, u32::from(*bits)),
                Type::Float(Float::Half) => LLVMHalfTypeInContext(context),
                Type::Float(Float::Brain) => LLVMBFloatTypeInContext(context),
                Type::Float(Float::Single) => LLVMFloatTypeInContext(context),
                Type::Float(Float::Double) => LLVMDoubleTypeInContext(context),
                Type::Vector(lanes, element) => LLVMVectorType(self.ty(element), u32::from(*lanes)),
                Type::Array(length, element) => LLVMArrayType2(self.ty(element), u64::from(*length)),
                Type::Pointer(space, _) => LLVMPointerTypeInContext(context, *space as u32),
                Type::Struct { .. } => self.structure(ty),
                Type::Opaque(opaque) => {
                    let (mut types, mut integers) = (self.type_list(&opaque.types), opaque.integers.clone());
                    let (name, counts) = (c_string(opaque.name), [types.len() as u32, integers.len() as u32]);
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

    fn structure(&mut self, ty: &Type) -> LLVMTypeRef {
        if let Some(known) = self.structs.iter().flatten().find(|known| known.0 == *ty) {
            return known.1;
        }
        let (mut fields, packed) = (self.type_list(ty.parts()), ty.is_packed().into());
        // Intrinsics and cmpxchg give literal pairs, so a pair is never identified.
        match self.structs.as_mut().filter(|_| fields.len() != 2) {
            None => unsafe { LLVMStructTypeInContext(self.context, fields.as_mut_ptr(), fields.len() as u32, packed) },
            Some(structs) => unsafe {
                let named =
                    LLVMStructCreateNamed(self.context, c_string(&format!("struct.s{}", structs.len())).as_ptr());
                LLVMStructSetBody(named, fields.as_mut_ptr(), fields.len() as u32, packed);
                structs.push((ty.clone(), named));
                named
            },
        }
    }

    pub(super) fn value_list(&mut self, values: &[Value]) -> Vec<LLVMValueRef> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Parameters and instructions are lowered in order. Everything else is lowered when first used.
    pub(super) fn value(&mut self, value: Value) -> LLVMValueRef {
        if self.values[value.0 as usize].is_null() {
            self.values[value.0 as usize] = self.constant(value);
        }
        self.values[value.0 as usize]
    }

    fn constant(&mut self, value: Value) -> LLVMValueRef {
        let (ir, node) = (self.ir, &self.ir[value]);
        let ty = self.ty(&node.ty);
        unsafe {
            match &node.definition {
                Definition::Bits(bits) => {
                    let (integer, words) = (self.ty(&Type::Int(node.ty.bits())), [*bits as u64, (bits >> 64) as u64]);
                    LLVMConstBitCast(LLVMConstIntOfArbitraryPrecision(integer, 2, words.as_ptr()), ty)
                }
                Definition::Real(real) => LLVMConstReal(ty, *real),
                Definition::Zero => LLVMConstNull(ty),
                Definition::Undef => LLVMGetUndef(ty),
                Definition::Poison => LLVMGetPoison(ty),
                Definition::Composite(members) => {
                    let (mut members, count) = (self.value_list(members), members.len() as u32);
                    match node.ty {
                        Type::Vector(..) => LLVMConstVector(members.as_mut_ptr(), count),
                        Type::Array(..) => LLVMConstArray2(LLVMGetElementType(ty), members.as_mut_ptr(), count.into()),
                        _ => LLVMConstNamedStruct(ty, members.as_mut_ptr(), count),
                    }
                }
                Definition::ConstantCast(pointer) => LLVMConstAddrSpaceCast(self.value(*pointer), ty),
                Definition::ConstantMember(pointer, index) => {
                    let mut indices = [0, *index].map(|index| LLVMConstInt(self.ty(&I32), index.into(), 0));
                    LLVMConstInBoundsGEP2(
                        self.ty(ir[*pointer].ty.target().1),
                        self.value(*pointer),
                        indices.as_mut_ptr(),
                        2,
                    )
                }
                Definition::Metadata(metadata) => self.metadata_value(metadata),
                Definition::Global(global) => self.global(value, global),
                Definition::Function(function) => self.functions[function.0 as usize],
                Definition::Intrinsic(name, overloads) => {
                    let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
                    assert!(id != 0, "this LLVM has no {name}");
                    let mut overloads =
                        self.type_list(if LLVMIntrinsicIsOverloaded(id) != 0 { overloads } else { &[] });
                    LLVMGetIntrinsicDeclaration(self.module, id, overloads.as_mut_ptr(), overloads.len())
                }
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
                Definition::Parameter { .. } | Definition::Instruction(_) => {
                    panic!("{value:?} is used before it is defined")
                }
            }
        }
    }

    fn global(&mut self, value: Value, global: &Global) -> LLVMValueRef {
        let (space, ty) = self.ir[value].ty.target();
        unsafe {
            let raw =
                LLVMAddGlobalInAddressSpace(self.module, self.ty(ty), c_string(&global.name).as_ptr(), space as u32);
            // An initialiser may lead back here.
            self.values[value.0 as usize] = raw;
            global.initializer.into_iter().for_each(|initializer| LLVMSetInitializer(raw, self.value(initializer)));
            global.section.into_iter().for_each(|section| LLVMSetSection(raw, c_string(section).as_ptr()));
            set_linkage(raw, global.linkage);
            LLVMSetGlobalConstant(raw, global.constant.into());
            LLVMSetExternallyInitialized(raw, global.externally_initialized.into());
            LLVMSetAlignment(raw, global.align);
            self.attach(raw, &global.metadata);
            raw
        }
    }

    pub(super) fn attribute(&mut self, attribute: &Attribute) -> LLVMAttributeRef {
        let kind = |name: &str| unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
        unsafe {
            match attribute {
                Attribute::Flag(name) => LLVMCreateEnumAttribute(self.context, kind(name), 0),
                Attribute::Integer(name, integer) => LLVMCreateEnumAttribute(self.context, kind(name), *integer),
                Attribute::Typed(name, ty) => LLVMCreateTypeAttribute(self.context, kind(name), self.ty(ty)),
                Attribute::Text(key, text) => LLVMCreateStringAttribute(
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
        unsafe {
            match metadata {
                Metadata::Text(text) => LLVMMDStringInContext2(self.context, text.as_ptr().cast(), text.len()),
                Metadata::Constant(value) => LLVMValueAsMetadata(self.value(*value)),
                Metadata::Node(operands) => {
                    let mut operands: Vec<_> = operands.iter().map(|operand| self.metadata(operand)).collect();
                    LLVMMDNodeInContext2(self.context, operands.as_mut_ptr(), operands.len())
                }
            }
        }
    }

    pub(super) fn metadata_value(&mut self, metadata: &Metadata) -> LLVMValueRef {
        unsafe { LLVMMetadataAsValue(self.context, self.metadata(metadata)) }
    }

    pub(super) fn metadata_kind(&self, name: &str) -> u32 {
        unsafe { LLVMGetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as u32) }
    }

    /// Attaches metadata to a function or a global variable.
    pub(super) fn attach(&mut self, global: LLVMValueRef, attachments: &[(&str, Metadata)]) {
        for (kind, metadata) in attachments {
            unsafe { LLVMGlobalSetMetadata(global, self.metadata_kind(kind), self.metadata(metadata)) };
        }
    }
}
