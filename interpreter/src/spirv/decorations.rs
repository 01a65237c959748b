//! The decorations that change what a module computes.

use rspirv::spirv::{BuiltIn, Decoration, FunctionParameterAttribute, LinkageType};

use super::binary::string;
use crate::functions::{Modifiers, licence};
use crate::value::Rounding;

/// Each bit of `FPFastMathMode` with what it allows.
const FAST_MATH: [(u32, u16); 7] = [
    (0x1, licence::NO_NANS),
    (0x2, licence::NO_INFINITIES),
    (0x4, licence::NO_SIGNED_ZEROS),
    (0x8, licence::RECIPROCAL),
    (0x10, licence::NO_NANS | licence::NO_INFINITIES | licence::NO_SIGNED_ZEROS | licence::REASSOCIATE),
    (0x1_0000, licence::CONTRACT),
    (0x2_0000, licence::REASSOCIATE),
];

/// Those of one id.
#[derive(Clone, Default)]
pub struct Decorations {
    pub modifiers: Modifiers,
    /// `nsw` and `nuw`.
    pub promises: Vec<&'static str>,
    pub built_in: Option<BuiltIn>,
    pub import: Option<String>,
    pub set: Option<u32>,
    pub binding: Option<u32>,
    pub alignment: Option<u32>,
    pub array_stride: Option<u32>,
    /// Each member that has one, with its offset.
    pub offsets: Vec<(u32, u32)>,
    /// The `LocalSize` execution mode of an entry point.
    pub group_size: Option<[u32; 3]>,
    pub is_packed: bool,
    pub is_by_value: bool,
    pub is_constant: bool,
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
                let allowed = FAST_MATH.iter().filter(|(bit, _)| first.unwrap_or(0) & bit != 0);
                self.modifiers.licence = allowed.fold(0, |all, (_, licence)| all | licence);
            }
            Decoration::NoSignedWrap => self.promises.push("nsw"),
            Decoration::NoUnsignedWrap => self.promises.push("nuw"),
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
            Decoration::FuncParamAttr => self.is_by_value |= first == Some(FunctionParameterAttribute::ByVal as u32),
            _ => {}
        }
    }

    pub fn add_to_member(&mut self, member: u32, decoration: u32, operands: &[u32]) {
        if let (Some(Decoration::Offset), &[offset]) = (Decoration::from_u32(decoration), operands) {
            self.offsets.push((member, offset));
        }
    }
}
