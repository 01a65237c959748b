//! What an instruction allows a device beyond the plain meaning of its operation.

use bitflags::bitflags;

use super::{FastMath, LaneOp, Modifiers};
use crate::value::Scalar;

bitflags! {
    /// The fast-math flags have the bits that they have in [`FastMath`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Latitude: u16 {
        const REASSOC = FastMath::REASSOCIATE.bits();
        const NNAN = FastMath::NO_NANS.bits();
        const NINF = FastMath::NO_INFINITIES.bits();
        const NSZ = FastMath::NO_SIGNED_ZEROS.bits();
        const ARCP = FastMath::RECIPROCAL.bits();
        const CONTRACT = FastMath::CONTRACT.bits();
        const AFN = FastMath::APPROXIMATE.bits();
        /// It adds a product, and nothing keeps the two from being fused.
        const FUSIBLE = 1 << 13;
        const NSW = 1 << 14;
        const NUW = 1 << 15;
    }
}

/// An operation in its strictest form, and how far one instruction departs from that.
#[derive(Clone, Copy, Debug)]
pub struct Licence {
    pub op: LaneOp,
    pub latitude: Latitude,
}

impl Licence {
    /// That of an instruction whose first operand is of type `operand`, unless no such instruction has any latitude.
    pub fn of(op: LaneOp, operand: Scalar, modifiers: Modifiers) -> Option<Self> {
        let can_wrap = matches!(op, LaneOp::IAdd | LaneOp::ISub | LaneOp::IMul | LaneOp::ShiftLeftLogical);
        if operand.format().is_none() {
            return can_wrap.then_some(Self { op, latitude: modifiers.latitude });
        }
        let latitude = modifiers.latitude | Latitude::from_bits_truncate(modifiers.fast_math.bits());
        Some(match approximated_by(op) {
            Some(op) => Self { op, latitude: latitude | Latitude::AFN },
            None => Self { op, latitude },
        })
    }

    /// The most that a flag of LLVM's can be read to allow.
    pub fn at_its_widest(self) -> Latitude {
        let mut latitude = self.latitude;
        if latitude.contains(Latitude::REASSOC) {
            latitude |= Latitude::CONTRACT | Latitude::ARCP;
        }
        if latitude.contains(Latitude::CONTRACT) {
            latitude |= Latitude::FUSIBLE;
        }
        let approximates = match self.op {
            LaneOp::fma => Latitude::CONTRACT,
            LaneOp::FDiv => Latitude::ARCP,
            _ => Latitude::AFN,
        };
        if latitude.contains(approximates) { latitude | Latitude::AFN } else { latitude }
    }
}

/// The function that `op` computes with an accuracy of the device's choosing.
fn approximated_by(op: LaneOp) -> Option<LaneOp> {
    Some(match op {
        LaneOp::mad => LaneOp::fma,
        LaneOp::native_cos => LaneOp::cos,
        LaneOp::native_divide => LaneOp::FDiv,
        LaneOp::native_exp => LaneOp::exp,
        LaneOp::native_exp2 => LaneOp::exp2,
        LaneOp::native_exp10 => LaneOp::exp10,
        LaneOp::native_log => LaneOp::log,
        LaneOp::native_log2 => LaneOp::log2,
        LaneOp::native_log10 => LaneOp::log10,
        LaneOp::native_powr => LaneOp::powr,
        LaneOp::native_rsqrt => LaneOp::rsqrt,
        LaneOp::native_sin => LaneOp::sin,
        LaneOp::native_sqrt => LaneOp::sqrt,
        LaneOp::native_tan => LaneOp::tan,
        _ => return None,
    })
}
