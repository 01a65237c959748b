//! Arithmetic may have no more latitude in the SPIR-V than in the IR.
//!
//! Instructions are paired by their operation and the values of their operands. A backend may add arithmetic of its own,
//! and drop what is unused. So latitude counts as gained only if the SPIR-V has both more computations with it and fewer without.

use kernelsmith_model::MismatchKind;
use rspirv::spirv::Decoration;
use rustc_hash::FxHashMap;

use super::waivers::Waiver;
use super::{Loss, spirv_name};
use crate::functions::Latitude;
use crate::machine::{Computation, Trace};

/// The latitude of each computation of one operation on the same operands.
#[derive(Default)]
struct Alike {
    expected: Vec<Latitude>,
    actual: Vec<Latitude>,
    /// What the IR calls it.
    origin: &'static str,
}

impl Alike {
    fn gained(&self, latitude: Latitude) -> Latitude {
        let is_gained = |&flag: &Latitude| {
            let with = |all: &[Latitude]| all.iter().filter(|it| it.contains(flag)).count();
            let (before, after) = (with(&self.expected), with(&self.actual));
            after > before && self.actual.len() - after < self.expected.len() - before
        };
        latitude.iter().filter(is_gained).collect()
    }
}

pub(super) fn losses(expected: &Trace, actual: &Trace, is_shader: bool) -> Vec<Loss> {
    let (Some(expected), Some(actual)) = (expected.computations.complete(), actual.computations.complete()) else {
        return Vec::new();
    };
    let key = |computation: &Computation| (computation.licence.op, computation.operands);
    let loose = || actual.iter().filter(|computation| !computation.licence.latitude.is_empty());
    let mut groups: FxHashMap<_, Alike> = loose().map(|computation| (key(computation), Alike::default())).collect();
    if groups.is_empty() {
        return Vec::new();
    }
    for computation in expected {
        if let Some(alike) = groups.get_mut(&key(computation)) {
            alike.expected.push(computation.licence.at_its_widest());
            alike.origin = computation.origin;
        }
    }
    for computation in actual {
        if let Some(alike) = groups.get_mut(&key(computation)) {
            alike.actual.push(computation.licence.latitude);
        }
    }
    let mut losses = Vec::new();
    for computation in loose() {
        // Each group is judged once.
        let Some(alike) = groups.remove(&key(computation)) else { continue };
        let gained = alike.gained(alike.actual.iter().copied().collect());
        if !gained.is_empty() {
            losses.push(loss(computation, alike.origin, gained, is_shader));
        }
    }
    losses
}

fn loss(&Computation { licence, origin, .. }: &Computation, in_ir: &str, gained: Latitude, is_shader: bool) -> Loss {
    let (kind, origin) = (MismatchKind::LostPrecision, spirv_name(origin));
    let flags = gained.difference(Latitude::FUSIBLE).iter_names().map(|(name, _)| name.to_lowercase());
    let flags = flags.collect::<Vec<_>>().join(" ");
    let (lacks, allows) =
        (format!("the {in_ir} is without {flags}"), format!("{origin} is decorated as if it had {flags}"));
    if gained.intersects(Latitude::NSW | Latitude::NUW) {
        Loss::new(MismatchKind::FalseClaim, "wrap flag that the IR lacks", lacks, allows).unless(Waiver::InferredWrap)
    } else if gained.contains(Latitude::AFN) {
        let promised = format!("{:?} has its full precision", licence.op);
        Loss::new(kind, "function is approximated", promised, format!("{origin} is as inexact as the device likes"))
    } else if gained == Latitude::FUSIBLE {
        let (cause, off) = match is_shader {
            true => ("shader may fuse a multiply and an add", "NoContraction"),
            false => ("kernel may fuse a multiply and an add", "ContractionOff"),
        };
        let promised = format!("the {in_ir} is without contract, so the product that it uses is rounded first");
        let actual = format!("without {off}, {origin} may be fused with OpFMul");
        Loss { is_sweeping: true, ..Loss::new(kind, cause, promised, actual).unless(Waiver::Contraction) }
    } else {
        Loss::new(kind, "fast-math flag that the IR lacks", lacks, allows)
            .unless(Waiver::Asks(Decoration::FPFastMathMode))
    }
}
