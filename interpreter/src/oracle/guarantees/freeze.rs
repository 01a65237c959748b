//! `freeze` gives one value however often it is used, and each use of SPIR-V's undefined value may see another.

use kernelsmith_model::MismatchKind;
use rustc_hash::FxHashSet;

use super::Loss;
use crate::machine::FinalState;
use crate::oracle::Run;
use crate::value::LaneKind;

/// One undefined output could be the frozen value, so it takes two that come from the same one.
pub(super) fn losses(expected: &Run, actual: &FinalState) -> Vec<Loss> {
    if expected.trace.frozen == 0 {
        return Vec::new();
    }
    let mut used = FxHashSet::default();
    let mut cells =
        expected.buffers.iter().zip(&actual.buffers).flat_map(|(expected, actual)| expected.0.iter().zip(actual));
    let is_used_twice = cells.any(|(expected, actual)| match expected.kind {
        LaneKind::Frozen(value) if expected.index == 0 && actual.kind.undef_origin().is_some() => !used.insert(value),
        _ => false,
    });
    let loss = || {
        let actual = "both come from an undefined value, which may be another at each use".into();
        Loss::new(MismatchKind::LostGuarantee, "freeze is dropped", "two outputs come from one frozen value", actual)
    };
    is_used_twice.then(loss).into_iter().collect()
}
