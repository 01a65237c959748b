//! Images and typed buffers, as loads and stores of their texels.
//!
//! An image has one level. A read that the specifications don't define gives open bits, and such a write is dropped.

mod instructions;
mod sampling;

use kernelsmith_model::{Channel, Skip, SkipReason};
use rspirv::spirv::{Dim, ImageChannelDataType, ImageChannelOrder, ImageFormat};

pub use instructions::leading_operands;
pub use sampling::Sampling;

use crate::functions::{LaneOp, Modifiers};
use crate::handles::{DESCRIPTION_WORDS, TEXELS_OFFSET};
use crate::program::{Access, CodeBuilder, MachineOp, Reg};
use crate::value::{FloatFormat, Lane, LaneKind, Scalar};

/// The index of the last of a texel's channels.
const ALPHA: u32 = 3;

/// What a query gives for a multisampled image. Only the first sample holds anything.
const SAMPLES: u32 = 4;

/// The formats that a type may declare, with 1, 2 and 4 channels.
const FORMATS: [(Channel, &[ImageFormat]); 6] = {
    use ImageFormat::*;
    [
        (Channel::F16, &[R16f, Rg16f, Rgba16f]),
        (Channel::F32, &[R32f, Rg32f, Rgba32f]),
        (Channel::I32, &[R32i, Rg32i, Rgba32i]),
        (Channel::U32, &[R32ui, Rg32ui, Rgba32ui]),
        (Channel::I64, &[R64i]),
        (Channel::U64, &[R64ui]),
    ]
};

/// What `OpTypeImage` says.
#[derive(Clone, Copy)]
pub struct ImageType {
    pub dim: Dim,
    pub is_depth: bool,
    pub is_arrayed: bool,
    /// The type and number of its channels, if it declares a format.
    pub format: Option<(Channel, u8)>,
}

/// An image in a run.
#[derive(Clone, Copy)]
pub struct ImageValue {
    pub ty: ImageType,
    size: Reg,
    channels: Reg,
    channel: Reg,
    texels: Reg,
}

/// One texel that an instruction names.
#[derive(Clone, Copy)]
pub struct Texel {
    pub image: ImageValue,
    pub coordinates: Reg,
    /// A level or a sample, of which only the first is known.
    pub level: Option<Reg>,
    /// Whether integer channels have to be signed, or unsigned, for the access to be defined.
    pub is_signed: Option<bool>,
}

/// The channel that holds scalars of this type without a conversion.
pub fn channel_for(ty: Scalar, is_signed: bool) -> Option<Channel> {
    Some(match (ty, is_signed) {
        (Scalar::Float(FloatFormat::Half), _) => Channel::F16,
        (Scalar::Float(FloatFormat::Single), _) => Channel::F32,
        (Scalar::I32, true) => Channel::I32,
        (Scalar::I32, false) => Channel::U32,
        (Scalar::I64, true) => Channel::I64,
        (Scalar::I64, false) => Channel::U64,
        _ => return None,
    })
}

impl ImageType {
    /// Reads the operands after the sampled type, which LLVM's target type has too.
    pub fn new(operands: &[u32]) -> Result<Self, Skip> {
        let unmodelled = |what| Skip::new(SkipReason::OpaqueType, format!("an image of this {what}"));
        let &[dim, depth, arrayed, _multisampled, _sampled, format, ..] = operands else {
            return Err(unmodelled("type"));
        };
        let dim = match (Dim::from_u32(dim), arrayed) {
            (Some(dim @ (Dim::Dim1D | Dim::Dim2D)), _) => dim,
            (Some(dim @ (Dim::Dim3D | Dim::DimCube | Dim::DimBuffer)), 0) => dim,
            _ => return Err(unmodelled("dimensionality")),
        };
        let declared = FORMATS.iter().find_map(|&(channel, formats)| {
            formats.iter().position(|&known| known as u32 == format).map(|column| (channel, 1 << column))
        });
        if declared.is_none() && format != ImageFormat::Unknown as u32 {
            return Err(unmodelled("format"));
        }
        Ok(Self { dim, is_depth: depth == 1, is_arrayed: arrayed != 0, format: declared })
    }

    /// Its sizes, apart from layers and a cube's faces.
    pub fn axes(self) -> u32 {
        match self.dim {
            Dim::Dim3D => 3,
            Dim::Dim2D | Dim::DimCube => 2,
            _ => 1,
        }
    }

    /// The coordinates of a texel.
    pub fn coordinates(self) -> u32 {
        self.axes() + u32::from(self.is_arrayed || self.dim == Dim::DimCube)
    }
}

impl ImageValue {
    /// The size along each axis, and then the number of layers.
    pub fn sizes(self) -> Reg {
        self.size.split(self.ty.axes() + u32::from(self.ty.is_arrayed)).0
    }

    pub fn texel(self, coordinates: Reg) -> Texel {
        Texel { image: self, coordinates, level: None, is_signed: None }
    }
}

impl CodeBuilder {
    pub fn image(&mut self, ty: ImageType, handle: Reg) -> Result<ImageValue, Skip> {
        self.modifiers = Modifiers::default();
        let (words, texels) = (self.register(Scalar::I32, DESCRIPTION_WORDS)?, self.register(handle.ty, 1u8)?);
        self.load(words, handle);
        let offset = self.word(TEXELS_OFFSET as u32);
        let field = self.offset(handle, offset, 1)?;
        self.load(texels, field);
        Ok(ImageValue { ty, size: words.split(3).0, channels: words.lane(3), channel: words.lane(4), texels })
    }

    pub(super) fn word(&mut self, value: u32) -> Reg {
        self.literal(Scalar::I32, value)
    }

    /// A scalar that the implementation chooses.
    pub fn unspecified(&mut self, ty: Scalar) -> Reg {
        self.constant(ty, Lane::wholly(ty, 0, LaneKind::Unspecified))
    }

    pub fn leave_open(&mut self, dest: Reg) -> Result<(), Skip> {
        self.set_lanes(dest, Lane::wholly(dest.ty, 0, LaneKind::Unspecified))
    }

    /// Gives `dest` the lanes of `value` if `condition` holds, and leaves it open if not.
    pub fn open_unless(&mut self, condition: Reg, dest: Reg, value: Reg) -> Result<(), Skip> {
        let open = self.unspecified(dest.ty);
        self.emitted(MachineOp::Select, dest, &[condition, value, open])
    }

    pub(super) fn equals(&mut self, value: Reg, constant: u32) -> Result<Reg, Skip> {
        let constant = self.literal(value.ty, constant);
        self.compute(LaneOp::IEqual, Scalar::BOOL, &[value, constant])
    }

    /// Whether every lane of every condition holds.
    pub(super) fn all_of(&mut self, conditions: &[Reg]) -> Result<Reg, Skip> {
        let dest = self.register(Scalar::BOOL, 1u8)?;
        self.reduce(LaneOp::BitwiseAnd, dest, conditions.iter().flat_map(|condition| condition.lanes()))?;
        Ok(dest)
    }

    /// Whether the image's channels hold scalars of this type.
    fn holds(&mut self, image: ImageValue, ty: Scalar, is_signed: Option<bool>) -> Result<Reg, Skip> {
        let mut is_channel = |sign| {
            let channel = channel_for(ty, is_signed.unwrap_or(sign));
            self.equals(image.channel, channel.map_or(u32::MAX, |channel| channel as u32))
        };
        let either = [is_channel(true)?, is_channel(false)?];
        self.compute(LaneOp::BitwiseOr, Scalar::BOOL, &either)
    }

    /// The address of a texel whose channels are of type `ty`, and whether it is in the image.
    pub fn locate(&mut self, Texel { image, coordinates, .. }: Texel, ty: Scalar) -> Result<(Reg, Reg), Skip> {
        let count = image.ty.coordinates();
        if coordinates.len < count || coordinates.ty.format().is_some() {
            return Err(self.wrong_operands());
        }
        let coordinates = self.compute(LaneOp::SConvert, Scalar::I64, &[coordinates.split(count).0])?;
        let sizes = self.compute(LaneOp::UConvert, Scalar::I64, &[image.size.split(count).0])?;
        let in_range = self.compute(LaneOp::ULessThan, Scalar::BOOL, &[coordinates, sizes])?;
        let mut index = coordinates.lane(count - 1);
        for axis in (0..count - 1).rev() {
            let start = self.compute(LaneOp::IMul, Scalar::I64, &[index, sizes.lane(axis)])?;
            index = self.compute(LaneOp::IAdd, Scalar::I64, &[start, coordinates.lane(axis)])?;
        }
        let first_channel = self.compute(LaneOp::IMul, Scalar::I64, &[index, image.channels])?;
        Ok((self.offset(image.texels, first_channel, ty.bytes())?, self.all_of(&[in_range])?))
    }

    /// Whether an access that can be made is also defined.
    fn is_defined(&mut self, texel: Texel, ty: Scalar) -> Result<Reg, Skip> {
        let mut conditions = vec![self.holds(texel.image, ty, texel.is_signed)?];
        conditions.extend(texel.level.map(|level| self.equals(level, 0)).transpose()?);
        self.all_of(&conditions)
    }

    /// For each of four channels, its address and whether it is there to be accessed.
    fn channels_of(&mut self, texel: Texel, ty: Scalar) -> Result<(Reg, Reg, Reg), Skip> {
        let ((first, is_inside), fits) = (self.locate(texel, ty)?, self.holds(texel.image, ty, None)?);
        let (numbers, is_there) = (self.lane_numbers(Scalar::I32, ALPHA + 1)?, self.all_of(&[is_inside, fits])?);
        let exists = self.compute(LaneOp::ULessThan, Scalar::BOOL, &[numbers, texel.image.channels])?;
        let enabled = self.compute(LaneOp::BitwiseAnd, Scalar::BOOL, &[exists, is_there])?;
        Ok((self.offset(first, numbers, ty.bytes())?, enabled, is_inside))
    }

    /// OpenCL lets work-items write one texel at once, and the passes keep its functions in order. So those are no race.
    fn channel_access(&self, channel: Reg) -> Access {
        Access { atomic: !self.program.is_shader, ..Access::dense(channel) }
    }

    /// What stands in for the channels that an image lacks.
    pub fn missing_channels(&mut self, ty: Scalar) -> Result<Reg, Skip> {
        let one = if ty.format().is_some() { self.real(ty, 1.0) } else { self.literal(ty, 1u8) };
        let zero = self.literal(ty, 0u8);
        self.concatenate(ty, &[zero, zero, zero, one])
    }

    /// Reads a texel, with the lanes of `missing` for channels that the image lacks. Returns whether it is inside.
    pub fn read_texel(&mut self, dest: Reg, texel: Texel, missing: Reg) -> Result<Reg, Skip> {
        if dest.len > ALPHA + 1 {
            return Err(self.wrong_operands());
        }
        let (pointers, enabled, is_inside) = self.channels_of(texel, dest.ty)?;
        for (index, lane) in (0..).zip(dest.lanes()) {
            self.copy(lane, &[missing.lane(index)])?;
            self.emit(MachineOp::Load(self.channel_access(lane)), lane, &[pointers.lane(index), enabled.lane(index)]);
        }
        let is_defined = self.is_defined(texel, dest.ty)?;
        let is_known = self.all_of(&[is_inside, is_defined])?;
        self.open_unless(is_known, dest, dest)?;
        Ok(is_inside)
    }

    /// Reads a texel as the specifications' instructions do.
    pub fn fetch(&mut self, dest: Reg, texel: Texel) -> Result<(), Skip> {
        let missing = self.missing_channels(dest.ty)?;
        self.read_texel(dest, texel, missing).map(drop)
    }

    pub fn write_texel(&mut self, texel: Texel, value: Reg) -> Result<(), Skip> {
        let (pointers, enabled, _) = self.channels_of(texel, value.ty)?;
        let (is_defined, open) = (self.is_defined(texel, value.ty)?, self.unspecified(value.ty));
        let value = self.select(is_defined, value, open)?;
        for index in 0..=ALPHA {
            let lane = if index < value.len { value.lane(index) } else { open };
            let args = [pointers.lane(index), lane, enabled.lane(index)];
            self.emit(MachineOp::Store(self.channel_access(lane)), Reg::NONE, &args);
        }
        Ok(())
    }

    /// Gives `dest` the first of these 32-bit answers.
    pub fn answer_with(&mut self, dest: Reg, answers: &[Reg]) -> Result<(), Skip> {
        let answers = self.concatenate(Scalar::I32, answers)?;
        if answers.len < dest.len {
            return Err(self.wrong_operands());
        }
        self.map(LaneOp::UConvert, dest, &[answers.split(dest.len).0])
    }

    /// The answers to a query of sizes at a level.
    pub fn sizes_at(&mut self, image: ImageValue, level: Reg) -> Result<Reg, Skip> {
        let (is_first, open) = (self.equals(level, 0)?, self.unspecified(Scalar::I32));
        self.select(is_first, image.sizes(), open)
    }

    pub fn level_count(&mut self) -> Reg {
        self.word(1)
    }

    pub fn sample_count(&mut self) -> Reg {
        self.word(SAMPLES)
    }

    /// SPIR-V's number for the type of an image's channels. It has none for those of 64 bits.
    pub fn channel_data_type(&mut self, image: ImageValue) -> Result<Reg, Skip> {
        use ImageChannelDataType::*;
        let types = [
            (Channel::F16, HalfFloat),
            (Channel::F32, Float),
            (Channel::I32, SignedInt32),
            (Channel::U32, UnsignedInt32),
        ];
        self.look_up(image.channel, types.map(|(channel, number)| (channel as u32, number as u32)))
    }

    /// SPIR-V's number for the channels that an image has.
    pub fn channel_order(&mut self, image: ImageValue) -> Result<Reg, Skip> {
        use ImageChannelOrder::*;
        let orders = [(1, if image.ty.is_depth { Depth } else { R }), (2, RG), (3, RGB), (4, RGBA)];
        self.look_up(image.channels, orders.map(|(channels, order)| (channels, order as u32)))
    }

    fn look_up(&mut self, key: Reg, table: [(u32, u32); 4]) -> Result<Reg, Skip> {
        let open = self.unspecified(Scalar::I32);
        table.into_iter().try_fold(open, |otherwise, (known, answer)| {
            let (is_known, answer) = (self.equals(key, known)?, self.word(answer));
            self.select(is_known, answer, otherwise)
        })
    }
}
