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
}
