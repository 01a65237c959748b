//! How one build of LLVM lays out the types of one target.

use std::fmt;

use serde::{Deserialize, Serialize};

/// HLSL's largest matrix and OpenCL's longest vector have so many lanes.
const MAX_LANES: u32 = 16;

/// A data layout, as measured on the build. Its text may use syntax that no other release reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The value of `target datalayout`.
    pub text: String,
    /// The ABI alignment in bytes of each of [`LeafType::measured`], in that order.
    alignments: Vec<u32>,
}

/// A scalar, or a vector of one. It displays as LLVM spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeafType {
    /// The type itself, or that of its lanes.
    pub scalar: ScalarType,
    /// None for a scalar.
    pub lanes: Option<u32>,
}

/// The types that a vector can have lanes of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarType {
    /// An integer of so many bits.
    Int(u32),
    /// `half`
    Half,
    /// `bfloat`
    Bfloat,
    /// `float`
    Float,
    /// `double`
    Double,
    /// A pointer to private memory.
    Pointer,
}

const SCALARS: [ScalarType; 11] = {
    use ScalarType::*;
    [Int(1), Int(8), Int(16), Int(32), Int(64), Int(128), Half, Bfloat, Float, Double, Pointer]
};

impl Layout {
    /// None unless there is one alignment for each of [`LeafType::measured`].
    pub fn new(text: String, alignments: Vec<u32>) -> Option<Self> {
        (alignments.len() == LeafType::measured().count()).then_some(Self { text, alignments })
    }

    /// The ABI alignment of a type in bytes, if it is one of those that were measured.
    pub fn alignment(&self, ty: LeafType) -> Option<u32> {
        let row = SCALARS.iter().position(|&scalar| scalar == ty.scalar)?;
        let column = ty.lanes.map_or(Some(0), |lanes| (1..=MAX_LANES).contains(&lanes).then_some(lanes))?;
        Some(self.alignments[row * (MAX_LANES as usize + 1) + column as usize])
    }

    /// The bytes that a type with lanes of `lane_bits` takes in an array, and its alignment.
    pub fn size_and_alignment(&self, ty: LeafType, lane_bits: u32) -> Option<(u32, u32)> {
        let alignment = self.alignment(ty).or_else(|| self.inferred_alignment(ty, lane_bits))?;
        Some((stored_bytes(ty, lane_bits)?.checked_next_multiple_of(alignment)?, alignment))
    }

    /// An odd integer is aligned as the next wider one. A vector follows the rule of the nearest that was measured,
    /// if that is aligned to its size or to its lane.
    fn inferred_alignment(&self, ty: LeafType, lane_bits: u32) -> Option<u32> {
        let (scalar, wider_bits) = match ty.scalar {
            ScalarType::Int(bits @ 2..) => {
                let wider = bits.next_power_of_two().max(u8::BITS);
                (ScalarType::Int(wider), wider)
            }
            other => (other, lane_bits),
        };
        let of_lane = self.alignment(LeafType { scalar, lanes: None })?;
        let Some(lanes) = ty.lanes else { return Some(of_lane) };
        let nearest = LeafType { scalar, lanes: Some(lanes.min(MAX_LANES)) };
        match self.alignment(nearest)? {
            measured if measured == stored_bytes(nearest, wider_bits)?.next_power_of_two() => {
                stored_bytes(ty, lane_bits)?.checked_next_power_of_two()
            }
            measured => (measured == of_lane).then_some(of_lane),
        }
    }
}

/// The bytes that a store of the type writes. A vector's lanes are packed.
fn stored_bytes(ty: LeafType, lane_bits: u32) -> Option<u32> {
    Some(lane_bits.checked_mul(ty.lanes.unwrap_or(1))?.div_ceil(u8::BITS))
}

impl LeafType {
    /// Each common scalar, and each vector of it.
    pub fn measured() -> impl Iterator<Item = Self> {
        let lanes = || [None].into_iter().chain((1..=MAX_LANES).map(Some));
        SCALARS.into_iter().flat_map(move |scalar| lanes().map(move |lanes| Self { scalar, lanes }))
    }
}

impl fmt::Display for LeafType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.lanes, self.scalar) {
            (Some(lanes), scalar) => write!(f, "<{lanes} x {}>", Self { scalar, lanes: None }),
            (None, ScalarType::Int(bits)) => write!(f, "i{bits}"),
            (None, ScalarType::Half) => f.write_str("half"),
            (None, ScalarType::Bfloat) => f.write_str("bfloat"),
            (None, ScalarType::Float) => f.write_str("float"),
            (None, ScalarType::Double) => f.write_str("double"),
            (None, ScalarType::Pointer) => f.write_str("ptr"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_measured_type_gets_its_own_alignment_back() {
        let layout =
            Layout::new(String::new(), (0..).zip(LeafType::measured()).map(|(index, _)| index).collect()).unwrap();
        assert!((0..).zip(LeafType::measured()).all(|(index, ty)| layout.alignment(ty) == Some(index)));
        assert_eq!(layout.alignment(LeafType { scalar: ScalarType::Int(24), lanes: None }), None);
    }

    #[test]
    fn a_type_that_was_not_measured_follows_the_rule_of_its_neighbour() {
        let layout = |align: fn(u32, u32) -> u32| {
            let bytes = |ty: LeafType| if let ScalarType::Int(bits) = ty.scalar { bits.div_ceil(8) } else { 4 };
            let alignments = LeafType::measured().map(|ty| align(bytes(ty), ty.lanes.unwrap_or(1)));
            Layout::new(String::new(), alignments.collect()).unwrap()
        };
        let of = |layout: &Layout, bits, lanes| {
            layout.size_and_alignment(LeafType { scalar: ScalarType::Int(bits), lanes }, bits)
        };
        let (by_size, by_lane) = (layout(|lane, lanes| (lane * lanes).next_power_of_two()), layout(|lane, _| lane));
        assert_eq!(of(&by_size, 24, None), Some((4, 4)));
        assert_eq!([of(&by_size, 24, Some(3)), of(&by_lane, 24, Some(3))], [Some((16, 16)), Some((12, 4))]);
        assert_eq!([of(&by_size, 32, Some(20)), of(&by_lane, 32, Some(20))], [Some((128, 128)), Some((80, 4))]);
        assert_eq!(of(&layout(|lane, lanes| lane * lanes.min(2)), 32, Some(20)), None);
    }
}
