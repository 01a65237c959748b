//! What the SPIR-V asserts has to hold in the run.

use kernelsmith_model::MismatchKind;
use rspirv::spirv::Decoration;

use super::waivers::Waiver;
use super::{Loss, spirv_name};
use crate::machine::{Claim, FalseClaim, Trace};

pub(super) fn losses(actual: &Trace) -> Vec<Loss> {
    actual.false_claims.iter().map(loss).collect()
}

fn loss(&FalseClaim { claim, origin }: &FalseClaim) -> Loss {
    let origin = spirv_name(origin);
    let (decoration, cause, promised, actual) = match claim {
        Claim::Access { claimed, owed } => (
            Decoration::Alignment,
            "access is more aligned than its object",
            "every access is as aligned as it says".into(),
            format!("{origin} needs an alignment of {claimed}, in an object that is aligned to {owed}"),
        ),
        Claim::Alignment { claimed, owed } => (
            Decoration::Alignment,
            "pointer lacks its Alignment",
            "every pointer is as aligned as it says".into(),
            format!("{origin} uses a pointer with Alignment {claimed}, which is aligned to {owed}"),
        ),
        Claim::MaxByteOffset { claimed, reached } => (
            Decoration::MaxByteOffset,
            "pointer goes past its MaxByteOffset",
            format!("the access at offset {reached} is defined, since dereferenceable sets no upper bound"),
            format!("{origin} is at offset {reached} from a pointer with MaxByteOffset {claimed}"),
        ),
        Claim::Unused(decoration @ Decoration::NonReadable) => (
            decoration,
            "write-only memory is read",
            "the memory may be read".into(),
            format!("{origin} reads through a pointer that is NonReadable or NoReadWrite"),
        ),
        Claim::Unused(decoration) => (
            decoration,
            "read-only memory is written",
            "the memory may be written".into(),
            format!("{origin} writes through a pointer that is NonWritable or NoWrite"),
        ),
        Claim::Restrict => (
            Decoration::Restrict,
            "restricted pointer has an alias",
            "two parameters may point to the same memory".into(),
            format!(
                "{origin} uses memory that is written, and reached through both a Restrict or NoAlias parameter and another"
            ),
        ),
    };
    Loss::new(MismatchKind::FalseClaim, cause, promised, actual).unless(Waiver::Asks(decoration))
}
