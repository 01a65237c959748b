//! The instructions that use images, or elements of an array of resources.
//!
//! A variable that holds a bound image or sampler stands for its handle here, so loading from it only copies that.

use kernelsmith_model::{Resource, Skip};
use rspirv::spirv::{Op as SpirvOp, StorageClass};

use super::Translator;
use super::binary::{Instruction, malformed};
use crate::library::{ImageType, leading_operands};
use crate::value::Scalar;

impl Translator<'_> {
    /// Translates an instruction if it is one of those.
    pub(super) fn resource_instruction(&mut self, instruction: Instruction) -> Option<Result<(), Skip>> {
        Some(match (instruction.op(), instruction.operands) {
            (SpirvOp::Load, &[pointer, ..]) if self.is_bound_handle(pointer) => {
                self.values(&[instruction.id, pointer]).and_then(|regs| self.out.copy(regs[0], &regs[1..]))
            }
            (SpirvOp::AccessChain | SpirvOp::InBoundsAccessChain, &[base, index]) => {
                let &array = self.resource_arrays.get(&base)?;
                self.element(instruction.id, array, index)
            }
            (SpirvOp::ImageTexelPointer, &[image, at, _]) => self.texel_pointer(instruction.id, image, at),
            (op, _) => self.image_instruction(instruction, leading_operands(op)?),
        })
    }

    fn is_bound_handle(&self, pointer: u32) -> bool {
        let ty = || self.definition(pointer).and_then(|pointer| self.definition(pointer.ty));
        let is_bound = |ty: Instruction| matches!(ty.operands, &[class, pointee] if class == StorageClass::UniformConstant as u32 && self.is_handle(pointee));
        self.out.program.is_shader && ty().is_ok_and(is_bound)
    }

    pub(super) fn is_handle(&self, ty: u32) -> bool {
        self.definition(ty).is_ok_and(|ty| matches!(ty.op(), SpirvOp::TypeImage | SpirvOp::TypeSampler))
    }

    fn element(&mut self, id: u32, array: Resource, index: u32) -> Result<(), Skip> {
        let (dest, index) = (self.value(id)?, self.value(index)?);
        self.out.resource_element(dest, array, index)
    }

    /// `ty` is an image's type, a sampled image's, or that of a pointer to one.
    fn image_type(&self, ty: u32) -> Result<ImageType, Skip> {
        let definition = self.definition(ty)?;
        match (definition.op(), definition.operands) {
            (SpirvOp::TypeImage, [_, operands @ ..]) => ImageType::new(operands),
            (SpirvOp::TypeSampledImage | SpirvOp::TypePointer, &[.., image]) if self.is_handle(image) => {
                self.image_type(image)
            }
            _ => Err(malformed()),
        }
    }

    fn texel_pointer(&mut self, id: u32, variable: u32, at: u32) -> Result<(), Skip> {
        if !self.is_bound_handle(variable) {
            return Err(Skip::unsupported("ImageTexelPointer"));
        }
        let (ty, channel) = (self.image_type(self.definition(variable)?.ty)?, self.target_of(id)?.scalar());
        let (dest, handle, at) = (self.value(id)?, self.value(variable)?, self.value(at)?);
        let image = self.out.image(ty, handle)?;
        let (pointer, _) = self.out.locate(image.texel(at), channel)?;
        self.out.copy(dest, &[pointer])
    }

    /// The word after the `leading` operands is a mask, and all others are ids.
    fn image_instruction(&mut self, instruction: Instruction, leading: usize) -> Result<(), Skip> {
        let (dest, &image) = (self.result_of(instruction)?, instruction.operands.first().ok_or_else(malformed)?);
        let ty = self.image_type(self.definition(image)?.ty)?;
        let argument =
            |(index, &word)| if index == leading { Ok(self.out.literal(Scalar::I32, word)) } else { self.value(word) };
        let args = instruction.operands.iter().enumerate().map(argument).collect::<Result<Vec<_>, _>>()?;
        self.out.image_instruction(instruction.op(), ty, dest, &args)
    }
}
