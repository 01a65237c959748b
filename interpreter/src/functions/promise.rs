//! Flags that promise something about an instruction's operands.

use strum::Display;

use super::{LaneOp, Latitude};

/// A flag whose instruction gives poison, or in SPIR-V an undefined value, if it is broken. It
/// displays as LLVM spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Promise {
    #[strum(to_string = "nuw")]
    NoUnsignedWrap,
    #[strum(to_string = "nsw")]
    NoSignedWrap,
    #[strum(to_string = "exact")]
    Exact,
    #[strum(to_string = "disjoint")]
    Disjoint,
    #[strum(to_string = "nneg")]
    NonNegative,
    #[strum(to_string = "samesign")]
    SameSign,
}

impl Promise {
    /// What it allows, if SPIR-V has such a flag too.
    pub fn latitude(self) -> Latitude {
        match self {
            Self::NoUnsignedWrap => Latitude::NUW,
            Self::NoSignedWrap => Latitude::NSW,
            _ => Latitude::empty(),
        }
    }

    /// The test of the operands of `op` that holds when the promise is kept, if `op` can make it.
    pub fn test(self, op: LaneOp) -> Option<LaneOp> {
        Some(match (self, op) {
            (Self::NoUnsignedWrap, LaneOp::IAdd) => LaneOp::AddFitsUnsigned,
            (Self::NoUnsignedWrap, LaneOp::ISub) => LaneOp::SubFitsUnsigned,
            (Self::NoUnsignedWrap, LaneOp::IMul) => LaneOp::MulFitsUnsigned,
            (Self::NoUnsignedWrap, LaneOp::ShiftLeftLogical) => LaneOp::ShiftFitsUnsigned,
            (Self::NoSignedWrap, LaneOp::IAdd) => LaneOp::AddFitsSigned,
            (Self::NoSignedWrap, LaneOp::ISub) => LaneOp::SubFitsSigned,
            (Self::NoSignedWrap, LaneOp::IMul) => LaneOp::MulFitsSigned,
            (Self::NoSignedWrap, LaneOp::SNegate) => LaneOp::NegationFits,
            (Self::NoSignedWrap, LaneOp::ShiftLeftLogical) => LaneOp::ShiftFitsSigned,
            (Self::Exact, LaneOp::UDiv) => LaneOp::UDivIsExact,
            (Self::Exact, LaneOp::SDiv) => LaneOp::SDivIsExact,
            (Self::Exact, LaneOp::ShiftRightLogical | LaneOp::ShiftRightArithmetic) => LaneOp::RightShiftIsExact,
            (Self::NoUnsignedWrap | Self::NoSignedWrap | Self::Exact, _) => return None,
            (Self::Disjoint, _) => LaneOp::AreDisjoint,
            (Self::NonNegative, _) => LaneOp::IsNonNegative,
            (Self::SameSign, _) => LaneOp::HaveSameSign,
        })
    }
}
