//! SPIR-V's image instructions, which the `__spirv_` builtins share.

use kernelsmith_model::Skip;
use rspirv::spirv::{ImageOperands, Op as SpirvOp};

use super::{ImageType, Sampling, Texel};
use crate::functions::LaneOp;
use crate::library::unmodelled;
use crate::program::{CodeBuilder, Reg};

/// What matters of an instruction's optional operands.
#[derive(Default)]
struct Options {
    level: Option<Reg>,
    offset: Option<Reg>,
}

/// For an instruction whose first operand is an image or a sampled one, how many operands come before the optional ones.
pub fn leading_operands(op: SpirvOp) -> Option<usize> {
    use SpirvOp::*;
    Some(match op {
        Image | ImageQuerySize | ImageQueryLevels | ImageQuerySamples | ImageQueryFormat | ImageQueryOrder => 1,
        SampledImage | ImageRead | ImageFetch | ImageQuerySizeLod | ImageQueryLod => 2,
        ImageSampleImplicitLod | ImageSampleExplicitLod => 2,
        ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod | ImageGather | ImageDrefGather | ImageWrite => 3,
        _ => return None,
    })
}

impl CodeBuilder {
    /// `ty` is that of the first operand's image.
    pub fn image_instruction(&mut self, op: SpirvOp, ty: ImageType, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        use SpirvOp::*;
        let leading = leading_operands(op).and_then(|count| args.split_at_checked(count));
        let Some((&[handle, ref args @ ..], optional)) = leading else { return Err(unmodelled(op)) };
        let Options { level, offset } = self.image_options(optional)?;
        match (op, args) {
            (SampledImage, &[sampler]) => return self.sampled_image(dest, handle, sampler),
            // A launch's samplers compare nothing, and its pixels have no neighbours.
            (ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod | ImageDrefGather | ImageQueryLod, _) => {
                return self.leave_open(dest);
            }
            _ => {}
        }
        let (handle, sampler) = self.split_sampled_image(handle)?;
        let image = self.image(ty, handle)?;
        let answer = match (op, args) {
            (Image, _) => return self.copy(dest, &[handle]),
            (ImageSampleImplicitLod | ImageSampleExplicitLod, &[at]) => {
                return self.sample(dest, Sampling { texel: image.texel(at), sampler, offset });
            }
            (ImageGather, &[at, channel]) => {
                return self.gather(dest, Sampling { texel: image.texel(at), sampler, offset }, channel);
            }
            (ImageRead | ImageFetch | ImageWrite, &[at, ref value @ ..]) => {
                let texel = Texel { level, ..image.texel(self.moved_by(at, offset)?) };
                return if let &[value] = value { self.write_texel(texel, value) } else { self.fetch(dest, texel) };
            }
            (ImageQuerySizeLod, &[level]) => self.sizes_at(image, level)?,
            (ImageQuerySize, _) => image.sizes(),
            (ImageQueryLevels, _) => self.level_count(),
            (ImageQuerySamples, _) => self.sample_count(),
            (ImageQueryFormat, _) => self.channel_data_type(image)?,
            (ImageQueryOrder, _) => self.channel_order(image)?,
            _ => return Err(unmodelled(op)),
        };
        self.answer_with(dest, &[answer])
    }

    /// Adds an offset to the first of a texel's coordinates.
    pub fn moved_by(&mut self, coordinates: Reg, offset: Option<Reg>) -> Result<Reg, Skip> {
        let Some(offset) = offset else { return Ok(coordinates) };
        let (along_axes, layer) = coordinates.split(offset.len);
        let offset = self.compute(LaneOp::SConvert, coordinates.ty, &[offset])?;
        let moved = self.compute(LaneOp::IAdd, coordinates.ty, &[along_axes, offset])?;
        self.concatenate(coordinates.ty, &[moved, layer])
    }

    /// `operands` are a mask, and then the values for its bits from the lowest up.
    fn image_options(&mut self, operands: &[Reg]) -> Result<Options, Skip> {
        let (mut options, mut values) = (Options::default(), operands.iter().copied());
        let mask = values.next().map_or(Ok(0), |mask| self.immediate(mask))?;
        for bit in (0..u32::BITS).map(|at| mask & 1 << at).filter(|&bit| bit != 0) {
            match ImageOperands::from_bits_retain(bit) {
                ImageOperands::LOD | ImageOperands::SAMPLE => options.level = values.next(),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => options.offset = values.next(),
                ImageOperands::BIAS | ImageOperands::MIN_LOD => _ = values.next(),
                ImageOperands::GRAD => _ = values.nth(1),
                ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND | ImageOperands::NONTEMPORAL => {}
                _ => return Err(Skip::unsupported("an image operand")),
            }
        }
        Ok(options)
    }
}
