//! The types of debug information.

use std::ptr::{null, null_mut};

use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;

use crate::types::{AddrSpace, IrType};

// DWARF's encodings of base types, and its tag for a constant type.
const BOOLEAN: u32 = 2;
const FLOAT: u32 = 4;
const SIGNED: u32 = 5;
const UNSIGNED: u32 = 7;
const CONST_TYPE: u32 = 0x26;

/// Describes types. The builder is live for as long as this is, which its `unsafe` blocks rely on.
#[derive(Clone, Copy)]
pub(super) struct DebugTypes {
    pub builder: LLVMDIBuilderRef,
    pub file: LLVMMetadataRef,
    pub pointer_bits: u8,
    /// Whether there is more than numbers and pointers: vectors, aggregates, typedefs, qualifiers and signatures.
    pub is_full: bool,
}

impl DebugTypes {
    /// None if C could not declare the type.
    pub fn of(self, ty: &IrType) -> Option<LLVMMetadataRef> {
        match ty {
            IrType::Int(1) => Some(self.basic("bool", 8, BOOLEAN)),
            IrType::Int(64) if self.is_full => Some(self.typedef("size_t", self.basic("unsigned long", 64, UNSIGNED))),
            IrType::Int(bits @ (8 | 16 | 32 | 64)) => Some(self.basic(&format!("int{bits}_t"), *bits, SIGNED)),
            IrType::Float(_) => Some(self.basic(&format!("float{}_t", ty.bits()), ty.bits(), FLOAT)),
            IrType::Pointer(space, pointee) => Some(self.pointer(*space, pointee)),
            IrType::Vector(lanes, element) if self.is_full => self.sequence(ty, (*lanes).into(), element),
            IrType::Array(length, element) if self.is_full => self.sequence(ty, *length, element),
            IrType::Struct { .. } if self.is_full => self.structure(ty),
            _ => None,
        }
    }

    /// The type of a function with this result and these parameters.
    pub fn signature<'t>(self, types: impl Iterator<Item = &'t IrType>) -> LLVMMetadataRef {
        let described = types.enumerate().filter_map(|(at, ty)| self.of(ty).or((at == 0).then_some(null_mut())));
        let mut types = if self.is_full { described.collect() } else { vec![null_mut()] };
        // SAFETY: The count is that of the vector, and a null result stands for `void`.
        unsafe {
            LLVMDIBuilderCreateSubroutineType(
                self.builder,
                self.file,
                types.as_mut_ptr(),
                types.len() as u32,
                LLVMDIFlagZero,
            )
        }
    }

    /// The size and the alignment in bits.
    fn extent(self, ty: &IrType) -> (u64, u32) {
        let (size, align) = ty.layout(self.pointer_bits, None);
        (u64::from(size) * 8, align * 8)
    }

    fn basic(self, name: &str, bits: u8, encoding: u32) -> LLVMMetadataRef {
        // SAFETY: The name comes with its length.
        unsafe {
            LLVMDIBuilderCreateBasicType(
                self.builder,
                name.as_ptr().cast(),
                name.len(),
                bits.into(),
                encoding,
                LLVMDIFlagZero,
            )
        }
    }

    fn typedef(self, name: &str, of: LLVMMetadataRef) -> LLVMMetadataRef {
        // SAFETY: The name comes with its length.
        unsafe {
            LLVMDIBuilderCreateTypedef(self.builder, of, name.as_ptr().cast(), name.len(), self.file, 1, self.file, 0)
        }
    }

    fn pointer(self, space: AddrSpace, pointee: &IrType) -> LLVMMetadataRef {
        let mut pointee = self.of(pointee).unwrap_or(null_mut());
        // SAFETY: A null pointee stands for `void`, and the pointer has no name.
        unsafe {
            if self.is_full && space == AddrSpace::Constant {
                pointee = LLVMDIBuilderCreateQualifiedType(self.builder, CONST_TYPE, pointee);
            }
            LLVMDIBuilderCreatePointerType(self.builder, pointee, 64, 0, space as u32, null(), 0)
        }
    }

    fn sequence(self, ty: &IrType, length: u32, element: &IrType) -> Option<LLVMMetadataRef> {
        let (element, (size, align)) = (self.of(element)?, self.extent(ty));
        let create = if ty.lanes().is_some() { LLVMDIBuilderCreateVectorType } else { LLVMDIBuilderCreateArrayType };
        // SAFETY: There is one subscript.
        unsafe {
            let mut range = LLVMDIBuilderGetOrCreateSubrange(self.builder, 0, length.into());
            Some(create(self.builder, size, align, element, &mut range, 1))
        }
    }

    fn structure(self, ty: &IrType) -> Option<LLVMMetadataRef> {
        let Self { builder, file, .. } = self;
        let (mut members, mut end) = (Vec::new(), 0u64);
        for (index, field) in ty.parts().iter().enumerate() {
            let (name, described, (size, align)) = (format!("m{index}"), self.of(field)?, self.extent(field));
            let offset = if ty.is_packed() { end } else { end.next_multiple_of(align.into()) };
            let (text, length) = (name.as_ptr().cast(), name.len());
            // SAFETY: The name comes with its length.
            members.push(unsafe {
                LLVMDIBuilderCreateMemberType(
                    builder,
                    file,
                    text,
                    length,
                    file,
                    1,
                    size,
                    0,
                    offset,
                    LLVMDIFlagZero,
                    described,
                )
            });
            end = offset + size;
        }
        let ((size, align), count) = (self.extent(ty), members.len() as u32);
        // SAFETY: The count is that of the vector, and each string comes with its length or is null with none.
        Some(unsafe {
            LLVMDIBuilderCreateStructType(
                builder,
                file,
                c"s".as_ptr(),
                1,
                file,
                1,
                size,
                align,
                LLVMDIFlagZero,
                null_mut(),
                members.as_mut_ptr(),
                count,
                0,
                null_mut(),
                null(),
                0,
            )
        })
    }
}
