//! Reads through a sampler, by OpenCL's "Image Addressing and Filtering" and Vulkan's "Image Operations".
//!
//! With one level and the nearest texel, no level of detail, bias or gradient changes the result.

use kernelsmith_model::{Addressing, Skip};
use rspirv::spirv::Dim;

use super::{ImageValue, Texel};
use crate::functions::LaneOp;
use crate::handles::{ADDRESSING, DESCRIPTION_BYTES, FILTER, NEAREST, NORMALIZED, addressing_bits};
use crate::program::{CodeBuilder, Reg};
use crate::value::Scalar;

/// A coordinate beyond this gives an open result, since a `float` that large no longer tells texels apart.
const MAX_COORDINATE: f64 = (1 << 20) as f64;

/// Where the four texels that are gathered lie, from the one with the least coordinates.
const GATHERED: [[u32; 2]; 4] = [[0, 1], [1, 1], [1, 0], [0, 0]];

/// A read through a sampler.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Its coordinates may be floating-point ones.
    pub texel: Texel,
    pub sampler: Reg,
    /// Texels to add along each axis.
    pub offset: Option<Reg>,
}

/// The texel that a sampler's coordinates fall into, before its addressing mode has moved them.
#[derive(Clone, Copy)]
struct Position {
    along_axes: Reg,
    layer: Reg,
    is_known: Reg,
}

impl CodeBuilder {
    pub fn sampled_image(&mut self, dest: Reg, image: Reg, sampler: Reg) -> Result<(), Skip> {
        let bits = self.low_bits_of(sampler)?;
        let handle = self.offset(image, bits, 1)?;
        self.copy(dest, &[handle])
    }

    /// The handles of the image and the sampler of a sampled image.
    pub(super) fn split_sampled_image(&mut self, handle: Reg) -> Result<(Reg, Reg), Skip> {
        let sampler = self.low_bits_of(handle)?;
        let back = self.compute(LaneOp::SNegate, sampler.ty, &[sampler])?;
        Ok((self.offset(handle, back, 1)?, sampler))
    }

    fn low_bits_of(&mut self, handle: Reg) -> Result<Reg, Skip> {
        self.field(handle, DESCRIPTION_BYTES as u32 - 1)
    }

    fn field(&mut self, sampler: Reg, mask: u32) -> Result<Reg, Skip> {
        let mask = self.literal(sampler.ty, mask);
        self.compute(LaneOp::BitwiseAnd, sampler.ty, &[sampler, mask])
    }

    fn field_is(&mut self, sampler: Reg, mask: u32, value: u32) -> Result<Reg, Skip> {
        let field = self.field(sampler, mask)?;
        self.equals(field, value)
    }

    fn addresses_by(&mut self, sampler: Reg, mode: Addressing) -> Result<Reg, Skip> {
        self.field_is(sampler, ADDRESSING, addressing_bits(mode as u32))
    }

    pub fn sample(&mut self, dest: Reg, sampling: Sampling) -> Result<(), Skip> {
        if sampling.texel.image.ty.dim == Dim::DimCube {
            return self.leave_open(dest);
        }
        let position = self.position(sampling, 0.0)?;
        let is_nearest = self.field_is(sampling.sampler, FILTER, NEAREST)?;
        let is_known = self.all_of(&[position.is_known, is_nearest])?;
        self.read_addressed(dest, sampling, Position { is_known, ..position })
    }

    /// One channel of each of the four texels that a linear filter would blend.
    pub fn gather(&mut self, dest: Reg, sampling: Sampling, channel: Reg) -> Result<(), Skip> {
        let (channel, texel) = (self.immediate(channel)?, self.register(dest.ty, 4u8)?);
        if sampling.texel.image.ty.dim != Dim::Dim2D || channel >= texel.len {
            return self.leave_open(dest);
        }
        let position = self.position(sampling, 0.5)?;
        for (lane, steps) in dest.lanes().zip(GATHERED) {
            let steps = steps.map(|step| self.literal(Scalar::I64, step));
            let steps = self.concatenate(Scalar::I64, &steps)?;
            let along_axes = self.compute(LaneOp::IAdd, Scalar::I64, &[position.along_axes, steps])?;
            self.read_addressed(texel, sampling, Position { along_axes, ..position })?;
            self.copy(lane, &[texel.lane(channel)])?;
        }
        Ok(())
    }

    /// `shift` is taken from a coordinate, in texels, before it is rounded down.
    fn position(&mut self, Sampling { texel, sampler, offset }: Sampling, shift: f64) -> Result<Position, Skip> {
        let (ty, is_unnormalized) = (texel.image.ty, self.field_is(sampler, NORMALIZED, 0)?);
        if texel.coordinates.len < ty.coordinates() || offset.is_some_and(|offset| offset.len < ty.axes()) {
            return Err(self.wrong_operands());
        }
        let coordinates = texel.coordinates.split(ty.coordinates()).0;
        let (whole, is_known) = match coordinates.ty.format() {
            Some(_) => self.round_coordinates(texel.image, coordinates, is_unnormalized, shift)?,
            None => (self.compute(LaneOp::SConvert, Scalar::I64, &[coordinates])?, is_unnormalized),
        };
        let (mut along_axes, layer) = whole.split(ty.axes());
        if let Some(offset) = offset {
            let offset = self.compute(LaneOp::SConvert, Scalar::I64, &[offset.split(ty.axes()).0])?;
            along_axes = self.compute(LaneOp::IAdd, Scalar::I64, &[along_axes, offset])?;
        }
        Ok(Position { along_axes, layer, is_known })
    }

    /// The coordinates as integers, and whether they are small enough to be known.
    fn round_coordinates(
        &mut self,
        image: ImageValue,
        coordinates: Reg,
        is_unnormalized: Reg,
        shift: f64,
    ) -> Result<(Reg, Reg), Skip> {
        let (ty, axes) = (coordinates.ty, image.ty.axes());
        let [zero, one, shift, limit] = [0.0, 1.0, shift, MAX_COORDINATE].map(|value| self.real(ty, value));
        let magnitudes = self.compute(LaneOp::fabs, ty, &[coordinates])?;
        let is_small = self.compute(LaneOp::FOrdLessThan, Scalar::BOOL, &[magnitudes, limit])?;
        let (along_axes, layer) = self.select(is_small, coordinates, zero)?.split(axes);
        let sizes = self.compute(LaneOp::ConvertUToF, ty, &[image.size.split(axes).0])?;
        let scales = self.select(is_unnormalized, one, sizes)?;
        let scaled = self.compute(LaneOp::FMul, ty, &[along_axes, scales])?;
        let shifted = self.compute(LaneOp::FSub, ty, &[scaled, shift])?;
        let rounded = [self.compute(LaneOp::floor, ty, &[shifted])?, self.compute(LaneOp::rint, ty, &[layer])?];
        let rounded = self.concatenate(ty, &rounded)?;
        Ok((self.compute(LaneOp::ConvertFToS, Scalar::I64, &[rounded])?, self.all_of(&[is_small])?))
    }

    fn read_addressed(
        &mut self,
        dest: Reg,
        Sampling { texel, sampler, .. }: Sampling,
        at: Position,
    ) -> Result<(), Skip> {
        let (coordinates, is_allowed) = self.address(texel.image, sampler, at)?;
        let missing = self.missing_channels(dest.ty)?;
        let is_inside = self.read_texel(dest, Texel { coordinates, ..texel }, missing)?;

        // The border has zeros in the channels that the image has.
        let (numbers, zero) = (self.lane_numbers(Scalar::I32, dest.len)?, self.literal(dest.ty, 0u8));
        let exists = self.compute(LaneOp::ULessThan, Scalar::BOOL, &[numbers, texel.image.channels])?;
        let border = self.select(exists, zero, missing.split(dest.len).0)?;
        let has_border = [self.addresses_by(sampler, Addressing::Clamp)?, self.is_defined(texel, dest.ty)?];
        let has_border = self.all_of(&has_border)?;
        self.open_unless(has_border, border, border)?;
        let (value, is_known) = (self.select(is_inside, dest, border)?, self.all_of(&[at.is_known, is_allowed])?);
        self.open_unless(is_known, dest, value)
    }

    /// The coordinates that the addressing mode leads to, and whether the sampler may have that mode.
    fn address(&mut self, image: ImageValue, sampler: Reg, at: Position) -> Result<(Reg, Reg), Skip> {
        const WIDE: Scalar = Scalar::I64;
        let ty = image.ty;
        let (zero, one) = (self.literal(WIDE, 0u8), self.literal(WIDE, 1u8));
        let all_sizes = self.compute(LaneOp::UConvert, WIDE, &[image.sizes()])?;
        let (lasts, last_layer) = self.compute(LaneOp::ISub, WIDE, &[all_sizes, one])?.split(ty.axes());
        let sizes = all_sizes.split(ty.axes()).0;

        let at_edge = self.compute(LaneOp::s_clamp, WIDE, &[at.along_axes, zero, lasts])?;
        let repeated = self.compute(LaneOp::SMod, WIDE, &[at.along_axes, sizes])?;
        let periods = self.compute(LaneOp::IAdd, WIDE, &[sizes, sizes])?;
        let forward = self.compute(LaneOp::SMod, WIDE, &[at.along_axes, periods])?;
        let ends = self.compute(LaneOp::IAdd, WIDE, &[sizes, lasts])?;
        let backward = self.compute(LaneOp::ISub, WIDE, &[ends, forward])?;
        let mirrored = self.compute(LaneOp::s_min, WIDE, &[forward, backward])?;

        let mut along_axes = at.along_axes;
        for (mode, moved) in
            [(Addressing::ClampToEdge, at_edge), (Addressing::Repeat, repeated), (Addressing::MirroredRepeat, mirrored)]
        {
            let is_chosen = self.addresses_by(sampler, mode)?;
            along_axes = self.select(is_chosen, moved, along_axes)?;
        }
        let layer =
            if ty.is_arrayed { self.compute(LaneOp::s_clamp, WIDE, &[at.layer, zero, last_layer])? } else { at.layer };

        // Only normalized coordinates repeat.
        let is_normalized = self.field_is(sampler, NORMALIZED, NORMALIZED)?;
        let [clamp, mirror] = [Addressing::Clamp, Addressing::MirroredRepeat]
            .map(|mode| self.literal(sampler.ty, addressing_bits(mode as u32)));
        let (mode, last_mode) = (self.field(sampler, ADDRESSING)?, self.select(is_normalized, mirror, clamp)?);
        let is_allowed = self.compute(LaneOp::ULessThanEqual, Scalar::BOOL, &[mode, last_mode])?;
        Ok((self.concatenate(WIDE, &[along_axes, layer])?, is_allowed))
    }
}
