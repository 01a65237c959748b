//! Tells images, samplers and accesses to texels from other types and accesses.

use kernelsmith_model::Skip;

use super::raw::{Opcode, Ty, Value};
use crate::library::ImageType;

/// What the type of an image or a sampled image says.
pub(super) fn image_type(ty: Ty) -> Option<Result<ImageType, Skip>> {
    matches!(ty.target_name()?, b"spirv.Image" | b"spirv.SignedImage" | b"spirv.SampledImage")
        .then(|| ImageType::new(&ty.target_numbers()))
}

pub(super) fn is_sampler(ty: Ty) -> bool {
    ty.target_name() == Some(b"spirv.Sampler")
}

/// The call that gives the pointer of a load or store, if that is a whole texel's, with the type of its channels.
pub(super) fn texel_pointer(access: Value) -> Option<Value> {
    let (value, pointer) = match access.opcode()? {
        Opcode::LLVMLoad => (access, access.operand(0)?),
        Opcode::LLVMStore => (access.operand(0)?, access.operand(1)?),
        _ => return None,
    };
    let is_subscript = pointer.callee()?.intrinsic()? == "spv.resource.getpointer";
    let image = pointer.operand(0).filter(|image| is_subscript && image_type(image.ty()).is_some())?;
    let channel = value.ty().sequence().map_or(value.ty(), |(lane, _)| lane);
    (image.ty().target_parameter() == Some(channel) && !access.is_atomic()).then_some(pointer)
}
