//! Types, laid out as the build under test does it.

use std::rc::Rc;

use kernelsmith_model::{Layout, Skip};

use super::Translator;
use super::raw::{Extent, TargetType, Ty, TypeKind};
use crate::program::{StructMember, Type, TypeStructure};
use crate::value::{FloatFormat, MAX_WIDTH, Scalar};

impl<'m> Translator<'m> {
    pub(super) fn ty(&mut self, ty: Ty<'m>) -> Result<Rc<Type>, Skip> {
        if let Some(known) = self.types.get(&ty) {
            return Ok(known.clone());
        }
        if let Some(TargetType::VulkanBuffer { contents: Some(contents) }) = ty.target_type() {
            self.refuse_array_of_padded_vectors(contents)?;
        }
        let translated = match (self.module.extent(ty), self.layout) {
            (Some(_), Some(layout)) if ty.target_type().is_none() => laid_out(ty, self.structure(ty)?, layout)?,
            (Some(Extent { size, align }), _) => Type::new(self.structure(ty)?, size, align),
            (None, _) => Type::empty(),
        };
        self.types.insert(ty, translated.clone());
        Ok(translated)
    }

    fn structure(&mut self, ty: Ty<'m>) -> Result<TypeStructure, Skip> {
        if let Some((element, count)) = ty.sequence() {
            let element = self.ty(element)?;
            let is_vector = ty.kind() == TypeKind::LLVMVectorTypeKind;
            let stride = if is_vector { element.scalar().width().into() } else { element.size.saturating_mul(8) };
            return Ok(TypeStructure::Sequence { element, count, stride });
        }
        Ok(TypeStructure::Scalar(match (ty.kind(), ty.integer_width()) {
            (TypeKind::LLVMStructTypeKind, _) => {
                let members =
                    self.module.members(ty).map(|(offset, member)| Ok(StructMember { offset, ty: self.ty(member)? }));
                return members.collect::<Result<_, _>>().map(TypeStructure::Struct);
            }
            (_, Some(width @ ..=MAX_WIDTH)) => Scalar::Int(width as u8),
            (TypeKind::LLVMHalfTypeKind, _) => Scalar::Float(FloatFormat::Half),
            (TypeKind::LLVMBFloatTypeKind, _) => Scalar::Float(FloatFormat::Bfloat),
            (TypeKind::LLVMFloatTypeKind, _) => Scalar::Float(FloatFormat::Single),
            (TypeKind::LLVMDoubleTypeKind, _) => Scalar::Float(FloatFormat::Double),
            (TypeKind::LLVMTargetExtTypeKind, _) if ty.target_type() == Some(TargetType::Padding) => {
                return Ok(TypeStructure::Struct(Vec::new()));
            }
            (TypeKind::LLVMPointerTypeKind | TypeKind::LLVMTargetExtTypeKind, _) => self.out.program.pointer,
            (kind, _) => return Err(Skip::unsupported(format!("{kind:?}"))),
        }))
    }
}

/// A type whose parts already follow `layout`, laid out by that too.
fn laid_out(ty: Ty, structure: TypeStructure, layout: &Layout) -> Result<Rc<Type>, Skip> {
    match structure {
        TypeStructure::Struct(members) => {
            Ok(Type::of_members(members.into_iter().map(|member| member.ty).collect(), ty.is_packed(), |_| None))
        }
        TypeStructure::Sequence { element, count, .. } if ty.kind() == TypeKind::LLVMArrayTypeKind => {
            let stride = element.size;
            Ok(Type::array(element, count, stride))
        }
        leaf => Type::measured(leaf, ty.address_space().is_some(), layout)
            .ok_or_else(|| Skip::unsupported("a vector whose layout is unknown")),
    }
}
