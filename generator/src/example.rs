//! The simplest inputs that use given parts of the grammar, by which a build is asked what it takes.

use kernelsmith_model::Dialect;
use strum::IntoEnumIterator;

use crate::feature::{Feature, FeatureKind, SpirvExtension, TargetFeature};
use crate::input::{Input, Step};
use crate::ops::{BuildRule, KnownRow, OpId};
use crate::options::{Options, Triple};
use crate::types::{Element, I32, IrType, TypeClass};

/// Some pair of these fits every row, even a cast that has to widen or to narrow.
const ELEMENTS: [Element; 5] = [Element::Int32, Element::Int64, Element::Int8, Element::Double, Element::Half];

/// Kernels and shaders both have vectors of this length.
const LANES: u8 = 4;

/// Something that a build may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GrammarPart {
    /// A name for `--spirv-ext`.
    Extension(SpirvExtension),
    /// A kind of type, a switch, or launches of several work-items.
    Feature(Feature),
    /// An operation.
    Row(OpId),
}

impl GrammarPart {
    /// The name by which a dialect allows it, if it is a row that only later builds have.
    pub fn name_as_gain(self) -> Option<&'static str> {
        if let Self::Row(op) = self { op.name_as_gain() } else { None }
    }

    /// Every extension, but for those that come with `newer` rows.
    pub fn extensions() -> Vec<Self> {
        SpirvExtension::iter().filter(|extension| !extension.is_newer()).map(Self::Extension).collect()
    }

    /// The features that are not sections of rows, or triples.
    pub fn features() -> Vec<Self> {
        let stands_alone = |feature: &Feature| match feature.kind() {
            FeatureKind::Type(_) | FeatureKind::Switch(_) | FeatureKind::Extension(_) => true,
            FeatureKind::Target(target) => target == TargetFeature::WorkGroups,
            FeatureKind::Section(_) => false,
        };
        Feature::all().filter(stands_alone).map(Self::Feature).collect()
    }

    /// The rows that a target has.
    pub fn rows(triple: Triple) -> Vec<Self> {
        OpId::all().filter(|op| op.op().runs_on(triple.target())).map(Self::Row).collect()
    }
}

/// An input that uses all of `parts` that are not extensions, as far as the triple and the dialect have them.
pub(crate) fn input(triple: Triple, parts: &[GrammarPart], dialect: &Dialect) -> Input {
    let mut options = Options { triple, ..Options::default() };
    // A shader's loop has a convergence token, and only beside one does the verifier miss another. The select
    // reads and writes a buffer.
    let mut steps = [KnownRow::Loop, KnownRow::End, KnownRow::Select].map(|row| Step::of(row.id())).to_vec();
    for &part in parts {
        match part {
            GrammarPart::Extension(_) => {}
            GrammarPart::Row(op) => steps.extend(steps_of_row(op, &options, dialect)),
            GrammarPart::Feature(feature) => match feature.kind() {
                FeatureKind::Type(_) => steps.extend(step_of_type(feature)),
                FeatureKind::Target(_) => options.grid = 1,
                _ => _ = options.switches.insert(feature),
            },
        }
    }
    Input { options: options.repaired(), steps }
}

fn typed(op: OpId, types: [IrType; 2]) -> Step {
    Step { types, ..Step::of(op) }
}

/// A step with a type that has this feature, and as few others as can be.
fn step_of_type(feature: Feature) -> Option<Step> {
    let steps = TypeClass::examples().map(|ty| typed(KnownRow::Select.id(), [ty, I32]));
    steps.filter(|step| step.features().contains(&feature)).min_by_key(|step| step.features().len())
}

/// The row on a scalar and on a vector, since the two may call different intrinsics.
fn steps_of_row(op: OpId, options: &Options, dialect: &Dialect) -> Vec<Step> {
    let mut steps = Vec::new();
    for lanes in [None, Some(LANES)] {
        let pairs = ELEMENTS.iter().flat_map(|first| ELEMENTS.map(|second| [first.example(), second.example()]));
        let candidates = pairs.map(|[first, second]| typed(op, [first.with_lanes(lanes), second]));
        let step = candidates.filter_map(|step| step.repaired(options)).find(|step| step.is_in(dialect));
        let Some(step) = step.filter(|step| !steps.contains(step)) else { continue };
        steps.push(step);
        if op.op().rule().is_some_and(BuildRule::opens_region) {
            steps.push(Step::of(KnownRow::End.id()));
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LLVM_21;
    use crate::ops::RowAttribute;
    use crate::program::Program;

    fn newest_triples() -> Vec<Triple> {
        Triple::families().map(|family| family.versions().pop().unwrap_or(family)).collect()
    }

    fn with_all_gains() -> Dialect {
        Dialect { gains: OpId::all().filter_map(OpId::name_as_gain).map(String::from).collect(), ..Dialect::default() }
    }

    #[test]
    fn every_row_and_kind_of_type_has_an_example() {
        let options: Vec<_> =
            newest_triples().into_iter().map(|triple| Options { triple, ..Options::default() }).collect();
        let dialect = with_all_gains();
        for op in OpId::all().filter(|op| !(op.is_follower() || LLVM_21 && op.op().has(RowAttribute::Llvm22))) {
            assert!(options.iter().any(|options| !steps_of_row(op, options, &dialect).is_empty()), "{op}");
        }
        for feature in Feature::all().filter(|feature| matches!(feature.kind(), FeatureKind::Type(_))) {
            assert!(step_of_type(feature).is_some(), "{feature}");
        }
    }

    #[test]
    fn no_row_hides_another_in_a_shared_example() {
        for triple in ["spirv64v1.6", "spirv1.6-unknown-vulkan1.3-compute"].map(|triple| triple.parse().unwrap()) {
            let names = |parts: &[GrammarPart]| Program::example(triple, parts, &Dialect::default()).names();
            let rows = GrammarPart::rows(triple);
            let together = names(&rows);
            for row in rows {
                assert!(names(&[row]).is_subset(&together), "{row:?}");
            }
        }
    }
}
