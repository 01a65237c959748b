//! The decorations that change what a module computes, or that claim something of it.

use rspirv::spirv::{BuiltIn, Decoration, FPFastMathMode, FunctionParameterAttribute, LinkageType};

use super::binary::string;
use crate::functions::{FastMath, Modifiers, Promise};
use crate::program::Type;
use crate::value::Rounding;

/// Each bit of `FPFastMathMode` with what it allows.
const FAST_MATH: [(FPFastMathMode, FastMath); 7] = [
    (FPFastMathMode::NOT_NAN, FastMath::NO_NANS),
    (FPFastMathMode::NOT_INF, FastMath::NO_INFINITIES),
    (FPFastMathMode::NSZ, FastMath::NO_SIGNED_ZEROS),
    (FPFastMathMode::ALLOW_RECIP, FastMath::RECIPROCAL),
    (FPFastMathMode::FAST, FastMath::NO_SPECIAL_VALUES.union(FastMath::REASSOCIATE)),
    (FPFastMathMode::ALLOW_CONTRACT, FastMath::CONTRACT),
    (FPFastMathMode::ALLOW_REASSOC, FastMath::REASSOCIATE),
];

/// The `Offset` decoration of one member of a struct.
#[derive(Clone, Copy)]
struct MemberOffset {
    member: u32,
    offset: u32,
}

/// The decorations of one id.
#[derive(Clone, Default)]
pub struct Decorations {
    pub modifiers: Modifiers,
    pub promises: Vec<Promise>,
    pub built_in: Option<BuiltIn>,
    pub import: Option<String>,
    pub set: Option<u32>,
    pub binding: Option<u32>,
    pub alignment: Option<u32>,
    pub array_stride: Option<u32>,
    offsets: Vec<MemberOffset>,
    /// The `LocalSize` execution mode of an entry point.
    pub group_size: Option<[u32; 3]>,
    pub is_packed: bool,
    pub is_by_value: bool,
    pub is_constant: bool,
    pub is_volatile: bool,
    pub is_restricted: bool,
    pub is_non_writable: bool,
    pub is_non_readable: bool,
    pub non_writable_members: Vec<u32>,
    pub max_byte_offset: Option<u32>,
    pub has_no_contraction: bool,
}

impl Decorations {
    pub fn add(&mut self, decoration: u32, operands: &[u32]) {
        let Some(decoration) = Decoration::from_u32(decoration) else {
            return;
        };
        let first = operands.first().copied();
        match decoration {
            Decoration::FPRoundingMode => self.modifiers.rounding = first.and_then(Rounding::from_spirv),
            Decoration::SaturatedConversion => self.modifiers.saturate = true,
            Decoration::FPFastMathMode => {
                let mode = FPFastMathMode::from_bits_retain(first.unwrap_or(0));
                let given = FAST_MATH.into_iter().filter(|&(bit, _)| mode.contains(bit));
                self.modifiers.fast_math = given.map(|(_, allowed)| allowed).collect();
            }
            Decoration::NoSignedWrap => self.promises.push(Promise::NoSignedWrap),
            Decoration::NoUnsignedWrap => self.promises.push(Promise::NoUnsignedWrap),
            Decoration::BuiltIn => self.built_in = first.and_then(BuiltIn::from_u32),
            Decoration::LinkageAttributes if operands.last() == Some(&(LinkageType::Import as u32)) => {
                self.import = Some(string(operands));
            }
            Decoration::DescriptorSet => self.set = first,
            Decoration::Binding => self.binding = first,
            Decoration::Alignment => self.alignment = first,
            Decoration::ArrayStride => self.array_stride = first,
            Decoration::CPacked => self.is_packed = true,
            Decoration::Constant => self.is_constant = true,
            Decoration::Volatile => self.is_volatile = true,
            Decoration::Restrict => self.is_restricted = true,
            Decoration::NonWritable => self.is_non_writable = true,
            Decoration::NonReadable => self.is_non_readable = true,
            Decoration::MaxByteOffset => self.max_byte_offset = first,
            Decoration::NoContraction => self.has_no_contraction = true,
            Decoration::FuncParamAttr => match first.and_then(FunctionParameterAttribute::from_u32) {
                Some(FunctionParameterAttribute::ByVal) => self.is_by_value = true,
                Some(FunctionParameterAttribute::NoAlias) => self.is_restricted = true,
                Some(FunctionParameterAttribute::NoWrite) => self.is_non_writable = true,
                Some(FunctionParameterAttribute::NoReadWrite) => {
                    (self.is_non_writable, self.is_non_readable) = (true, true)
                }
                _ => {}
            },
            _ => {}
        }
    }

    pub fn add_to_member(&mut self, member: u32, decoration: u32, operands: &[u32]) {
        match (Decoration::from_u32(decoration), operands) {
            (Some(Decoration::Offset), &[offset]) => self.offsets.push(MemberOffset { member, offset }),
            (Some(Decoration::NonWritable), _) if !self.non_writable_members.contains(&member) => {
                self.non_writable_members.push(member);
            }
            _ => {}
        }
    }

    pub fn offset_of(&self, member: u32) -> Option<u64> {
        self.offsets.iter().find(|given| given.member == member).map(|given| given.offset.into())
    }

    /// The alignment of a variable of type `ty` that has these decorations.
    pub fn alignment_of(&self, ty: &Type) -> u64 {
        ty.align.max(self.alignment.unwrap_or(1).into())
    }
}
