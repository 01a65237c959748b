//! What the handles of images and samplers hold. The machine sets them up, and the library's code reads them.
//!
//! An image's handle points to its description, and a sampler's is the number that OpenCL C gives it. That is below the
//! description's alignment, so their sum is the handle of a sampled image.

use kernelsmith_model::{Filter, Image, Sampler};

/// The words at the start of a description: the three sizes, the number of channels, and their type.
pub const DESCRIPTION_WORDS: u32 = 5;

/// Where the pointer to the texels lies in a description.
pub const TEXELS_OFFSET: u64 = 24;

/// The size and the alignment of a description.
pub const DESCRIPTION_BYTES: u64 = 64;

// The fields of a sampler's number.
pub const NORMALIZED: u32 = 1;
pub const ADDRESSING: u32 = 0xe;
pub const FILTER: u32 = 0x30;

pub fn description(image: &Image) -> [u32; DESCRIPTION_WORDS as usize] {
    let [x, y, z] = image.size;
    [x, y, z, image.channels.into(), image.channel as u32]
}

/// The field for an addressing mode with SPIR-V's number.
pub const fn addressing_bits(mode: u32) -> u32 {
    mode << ADDRESSING.trailing_zeros() & ADDRESSING
}

/// The field for a filter with SPIR-V's number.
pub const fn filter_bits(filter: u32) -> u32 {
    filter.wrapping_add(1) << FILTER.trailing_zeros() & FILTER
}

pub const NEAREST: u32 = filter_bits(Filter::Nearest as u32);

pub fn sampler_bits(sampler: Sampler) -> u32 {
    u32::from(sampler.is_normalized) | addressing_bits(sampler.addressing as u32) | filter_bits(sampler.filter as u32)
}
