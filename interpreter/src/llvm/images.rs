//! OpenCL C's image functions, and HLSL's typed buffers and textures.

use kernelsmith_model::Skip;
use rspirv::spirv::Dim;

use super::calls::Call;
use super::image_types::{image_type, is_sampler};
use super::raw::{Opcode, Value};
use super::{Translator, malformed};
use crate::functions::LaneOp;
use crate::library::{ImageValue, Sampling, Texel};
use crate::program::Reg;
use crate::value::Scalar;

/// OpenCL C's `CLK_` constants are SPIR-V's numbers for channel orders and types, counted from these.
const CLK_R: u32 = 0x10b0;
const CLK_SNORM_INT8: u32 = 0x10d0;

impl<'m> Translator<'m> {
    /// The image that is a call's first argument.
    fn first_image(&mut self, call: Value<'m>) -> Result<ImageValue, Skip> {
        let ty = call.operand(0).and_then(|image| image_type(image.ty())).ok_or_else(malformed)??;
        let handle = self.operand(call, 0)?;
        self.out.image(ty, handle)
    }

    /// A function of OpenCL C whose first argument is an image.
    pub(super) fn image_function(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (image, Call { instruction, dest, args }) = (self.first_image(call.instruction)?, call);
        let has_sampler = instruction.operand(1).is_some_and(|second| is_sampler(second.ty()));
        let texel = |suffix: &str, coordinates, level: &[Reg]| Texel {
            level: level.first().copied(),
            is_signed: Some(suffix == "i"),
            ..image.texel(coordinates)
        };
        match (name.split_once("_image").ok_or_else(malformed)?, args) {
            (("read", suffix), &[_, sampler, at, ..]) if has_sampler => {
                self.out.sample(dest, Sampling { texel: texel(suffix, at, &[]), sampler, offset: None })
            }
            // Older front ends pass a sampler as an integer, which can't be told from a coordinate.
            (("read", _), [_, _, _, ..]) if !is_multisampled(instruction) => Err(malformed()),
            (("read", suffix), &[_, at, ref sample @ ..]) => self.out.fetch(dest, texel(suffix, at, sample)),
            (("write", suffix), &[_, at, ref level @ .., value]) => {
                self.out.write_texel(texel(suffix, at, level), value)
            }
            (("get", query), [_]) => {
                let answer = self.image_query(query, image)?;
                self.out.answer_with(dest, &[answer])
            }
            _ => Err(malformed()),
        }
    }

    fn image_query(&mut self, query: &str, image: ImageValue) -> Result<Reg, Skip> {
        let (out, (axes, layers)) = (&mut self.out, image.sizes().split(image.ty.axes()));
        let (number, first) = match query {
            "_width" => return Ok(axes),
            "_height" => return Ok(axes.split(1).1),
            "_depth" => return Ok(axes.split(2).1),
            "_array_size" => return Ok(layers),
            "_num_mip_levels" => return Ok(out.level_count()),
            "_num_samples" => return Ok(out.sample_count()),
            "_dim" => {
                let zero = out.literal(Scalar::I32, 0u8);
                return out.concatenate(Scalar::I32, &[axes, zero]);
            }
            "_channel_data_type" => (out.channel_data_type(image)?, CLK_SNORM_INT8),
            "_channel_order" => (out.channel_order(image)?, CLK_R),
            _ => return Err(malformed()),
        };
        let first = out.literal(Scalar::I32, first);
        out.compute(LaneOp::IAdd, Scalar::I32, &[number, first])
    }

    /// An intrinsic `llvm.spv.resource.NAME` whose first argument is an image.
    pub(super) fn texture_intrinsic(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (image, Call { instruction, dest, args }) = (self.first_image(call.instruction)?, call);
        let sampling = |sampler, at, offset| Sampling { texel: image.texel(at), sampler, offset: Some(offset) };
        match (name, &args[1..]) {
            ("getpointer", &[at]) => {
                let channel = instruction.operand(0).and_then(|image| image.ty().target_parameter());
                let channel = self.ty(channel.ok_or_else(malformed)?)?.scalar();
                let (pointer, is_inside) = self.out.locate(image.texel(at), channel)?;
                self.out.open_unless(is_inside, dest, pointer)
            }
            ("load.typedbuffer", &[at]) => self.out.fetch(dest, image.texel(at)),
            ("store.typedbuffer", &[at, value]) => self.out.write_texel(image.texel(at), value),
            ("load.level", &[at, level, offset]) if image.ty.dim != Dim::DimCube => {
                let at = self.out.moved_by(at, Some(offset))?;
                self.out.fetch(dest, Texel { level: Some(level), ..image.texel(at) })
            }
            ("sample" | "sample.clamp", &[sampler, at, offset, ..])
            | ("samplelevel" | "samplebias" | "samplebias.clamp", &[sampler, at, _, offset, ..])
            | ("samplegrad" | "samplegrad.clamp", &[sampler, at, _, _, offset, ..]) => {
                self.out.sample(dest, sampling(sampler, at, offset))
            }
            ("gather", &[sampler, at, channel, offset]) => {
                self.out.gather(dest, sampling(sampler, at, offset), channel)
            }
            ("samplecmp" | "samplecmp.clamp" | "samplecmplevelzero" | "gather.cmp", _)
            | ("calculate.lod" | "calculate.lod.unclamped", _) => self.out.leave_open(dest),
            ("getdimensions.x" | "getdimensions.xy" | "getdimensions.xyz", []) => {
                self.out.answer_with(dest, &[image.sizes()])
            }
            ("getdimensions.levels.x" | "getdimensions.levels.xy" | "getdimensions.levels.xyz", &[level]) => {
                let answers = [self.out.sizes_at(image, level)?, self.out.level_count()];
                self.out.answer_with(dest, &answers)
            }
            ("getdimensions.ms.xy" | "getdimensions.ms.xyz", []) => {
                let answers = [image.sizes(), self.out.sample_count()];
                self.out.answer_with(dest, &answers)
            }
            _ => Err(Skip::unsupported(name)),
        }
    }

    /// A load or store through the pointer that `subscript` gives, which may lie outside the image.
    pub(super) fn access_texel(&mut self, access: Value<'m>, subscript: Value<'m>) -> Result<(), Skip> {
        let is_load = access.opcode() == Some(Opcode::LLVMLoad);
        self.out.origin = if is_load { "load" } else { "store" };
        let texel = self.first_image(subscript)?.texel(self.operand(subscript, 1)?);
        if !is_load {
            let value = self.operand(access, 0)?;
            return self.out.write_texel(texel, value);
        }
        // The passes take a texel for memory, and may forward a stored channel that the image lacks.
        let dest = self.value(access)?;
        let missing = self.out.unspecified(dest.ty);
        self.out.read_texel(dest, texel, missing)?;
        self.hold_to_metadata(access, dest)
    }
}

/// Whether a call's first argument is a multisampled image.
fn is_multisampled(call: Value) -> bool {
    call.operand(0).is_some_and(|image| matches!(image.ty().target_numbers()[..], [_, _, _, 1, ..]))
}
