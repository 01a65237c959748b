//! When two failures are taken for one bug.
//!
//! The evidence is how far the signatures agree, what the reproducers are made of, and how far their footprints in the
//! backend overlap. A shared path alone proves nothing, since one routine can have several faults.

use std::collections::BTreeSet;

use kernelsmith_generator::{Input, Step};
use kernelsmith_model::{Failure, Signature};

use super::agreement::{Agreement, is_specific, says_it_all};
use super::cause::Cause;
use super::family::family;
use super::ingredients::{Ingredient, Role};
use super::naming::{Likeness, Naming};
use crate::unusual_type::UnusualType;

/// Under one specific signature, so much overlap shows a shared path and not just a shared type.
const SOME_OVERLAP: f64 = 0.15;
/// With so much, two failures that need the same rare types spoil the same value.
const MUCH_OVERLAP: f64 = 0.6;
/// With so much, two failures that have something else in common took much the same path.
const MOST_OVERLAP: f64 = 0.7;

/// A known cause, under the signature that its reproducer has on another build.
pub struct Alias {
    renamed: Cause,
    /// Whether the signature can be another name for the known one. If not, a new bug may have struck first.
    is_plausible: bool,
}

/// A failure that has no reproducer yet.
pub struct Sighting<'a> {
    pub program: Sighted<'a>,
    pub failure: &'a Failure,
    /// The blocks that the program reached, in ascending order.
    pub blocks: &'a [u32],
    /// The numbering that they are in.
    pub numbering: u32,
}

/// The program of a sighting.
#[derive(Clone, Copy)]
pub enum Sighted<'a> {
    Steps(&'a Input),
    /// Steps that have been reduced, and so have a blame.
    Blamed(&'a Cause),
    /// The ingredients of a module that has no steps.
    Module(&'a BTreeSet<Ingredient>),
}

impl Cause {
    /// Whether `other` is taken for the same bug.
    pub fn explains(&self, other: &Self) -> bool {
        let shares_path = self.overlap(other) >= Some(MOST_OVERLAP);
        let is_gap = self.signature.is_not_implemented() || other.signature.is_not_implemented();
        let (ours, theirs) = (self.subjects(), other.subjects());
        let (shares_subject, same_subjects) = (!ours.is_disjoint(&theirs), !ours.is_empty() && ours == theirs);
        match Agreement::between(&self.signature, &other.signature) {
            Agreement::Equal if self.is_repeated_by(other) => true,
            Agreement::Equal if is_specific(&self.signature) => shares_subject,
            Agreement::Equal => shares_path || same_subjects || self.blames_same_as(other),
            // What is missing has no blocks, and the path to the complaint is the same for every operation.
            Agreement::ButForOneName if is_gap => {
                self.rare_types() == other.rare_types()
                    && (!self.rare_types().is_empty() || self.family == other.family)
            }
            Agreement::Incompatible => false,
            _ if !is_gap && self.spoils_value_as(other) => true,
            Agreement::ButForOneName => {
                shares_path || shares_subject || self.is_made_like(other) || self.blames_same_as(other)
            }
            Agreement::Similar if !is_gap => shares_path || same_subjects,
            Agreement::Similar | Agreement::Different => shares_path && (self.holds(other) || other.holds(self)),
        }
    }

    /// Whether `other` is so plainly the same that it would be no use as a witness beside this.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        if !self.has_signature(&other.signature) {
            return false;
        }
        if !is_specific(&self.signature) {
            // Under a signature that says little, each operation is worth a test of its own.
            let is_telling = self.ingredients.as_ref().is_some_and(|ingredients| !ingredients.is_empty());
            return self.blames_same_step_as(other) || is_telling && self.ingredients == other.ingredients;
        }
        let same_types = self.rare_types() == other.rare_types();
        let by_path = self.overlap(other).map_or(same_types, |overlap| overlap >= SOME_OVERLAP);
        says_it_all(&self.signature) || by_path || self.is_made_like(other) || self.blames_same_as(other)
    }

    /// Whether a failure looks like a case of this. That costs no experiment.
    pub fn accounts_for(&self, Sighting { program, failure, blocks, numbering }: &Sighting) -> bool {
        let has_blamed_step = || match program {
            Sighted::Steps(input) => input.steps.iter().map(Step::kind).any(|kind| {
                self.unusual.is_none_or(|unusual| unusual.is_in(&kind))
                    && (self.any_op || family(kind.op.name()) == self.family)
            }),
            Sighted::Blamed(other) => self.blames_same_step_as(other),
            Sighted::Module(all) => self.ingredients.as_ref().is_some_and(|needed| needed.is_subset(all)),
        };
        let takes_path = || self.footprint.as_ref().and_then(|footprint| footprint.is_within(blocks, *numbering));
        let is_alike = || {
            takes_path()
                .map_or_else(has_blamed_step, |same| same && (is_specific(&self.signature) || has_blamed_step()))
        };
        self.has_signature(&failure.signature) && (says_it_all(&self.signature) || is_alike())
    }

    fn has_signature(&self, signature: &Signature) -> bool {
        Agreement::between(&self.signature, signature) == Agreement::Equal
    }

    /// Whether a part of this reproducer fails as `other` does, so that this may be only a later symptom of that.
    fn holds(&self, other: &Self) -> bool {
        self.parts_fail_with.contains(&other.signature)
    }

    /// None without coverage, and for causes from different builds.
    fn overlap(&self, other: &Self) -> Option<f64> {
        self.footprint.as_ref()?.overlap(other.footprint.as_ref()?)
    }

    /// Whether both reproducers hold the same few things, glue aside. Two that hold nothing else may be about anything.
    fn is_made_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other]
            .map(|it| it.ingredients.iter().flatten().filter(|it| it.role() != Role::Glue).collect::<Vec<_>>());
        !ours.is_empty() && ours == theirs
    }

    /// The families of what the reproducer is likely to be about.
    fn subjects(&self) -> BTreeSet<String> {
        let subjects = self.ingredients.iter().flatten().filter(|ingredient| ingredient.role() == Role::Subject);
        subjects.map(|subject| family(&subject.to_string())).collect()
    }

    /// Whether experiments blamed one operation on one kind of type, or that type whatever the operation.
    fn blames_same_as(&self, other: &Self) -> bool {
        let about_type = self.any_op && other.any_op && self.blamed_type().is_some();
        (self.family == other.family || about_type)
            && self.blamed_type() == other.blamed_type()
            && self.options == other.options
    }

    /// Whether both seem to spoil one value. Their messages then tell only which of its users noticed.
    fn spoils_value_as(&self, other: &Self) -> bool {
        let (types, overlap) = (self.rare_types(), self.overlap(other));
        let same_types = !types.is_empty() && types == other.rare_types();
        let same_operation = (&self.op, self.unusual, self.verdict) == (&other.op, other.unusual, other.verdict);
        same_types && overlap >= Some(MUCH_OVERLAP) || same_operation && overlap >= Some(MOST_OVERLAP)
    }

    fn blames_same_step_as(&self, other: &Self) -> bool {
        self.family == other.family && self.blames_same_as(other)
    }

    fn blamed_type(&self) -> Option<UnusualType> {
        self.unusual.and_then(UnusualType::rare)
    }

    /// The rare types that reduction has left in the reproducer.
    fn rare_types(&self) -> Vec<UnusualType> {
        let of_reproducer = |all: &BTreeSet<Ingredient>| all.iter().filter_map(Ingredient::as_type).collect();
        self.ingredients.as_ref().map_or_else(|| self.blamed_type().into_iter().collect(), of_reproducer)
    }
}

impl Alias {
    pub fn new(cause: Cause, signature: &Signature) -> Self {
        let likeness = Naming::without_stack(&cause.signature).likeness(Naming::without_stack(signature));
        Self {
            renamed: Cause { verdict: signature.verdict(), signature: signature.clone(), footprint: None, ..cause },
            is_plausible: matches!(likeness, Likeness::Same | Likeness::Incomparable),
        }
    }

    /// Whether `other` is the known bug. Where the signature proves little, the programs have to be alike.
    pub fn covers(&self, other: &Cause) -> bool {
        let is_telling = self.is_plausible && (is_specific(&other.signature) || !other.is_clear());
        match Agreement::between(&self.renamed.signature, &other.signature) {
            Agreement::Equal => is_telling || self.renamed.blames_same_as(other),
            Agreement::ButForOneName => self.renamed.blames_same_as(other),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_generator::OpId;

    use super::*;
    use crate::fake::program_with;
    use crate::locate::Footprint;

    fn cause(signature: &str, op: &str, unusual: Option<UnusualType>) -> Cause {
        let (signature, op): (Signature, OpId) = (signature.parse().unwrap(), op.parse().unwrap());
        Cause {
            verdict: signature.verdict(),
            signature,
            op: op.name().into(),
            family: family(op.name()),
            feature: op.feature().to_string(),
            unusual,
            any_op: false,
            beside: Vec::new(),
            optimized: false,
            options: Vec::new(),
            ingredients: None,
            footprint: None,
            parts_fail_with: BTreeSet::new(),
        }
    }

    fn made_of(names: &[&str], cause: Cause) -> Cause {
        Cause { ingredients: Some(names.iter().map(|&name| name.to_owned().into()).collect()), ..cause }
    }

    fn through(blocks: &[u32], cause: Cause) -> Cause {
        Cause { footprint: Some(Footprint::of_blocks(blocks)), ..cause }
    }

    #[test]
    fn under_one_signature_the_path_through_the_backend_decides() {
        for signature in ["wrong-code: wrong value", "invalid: ID _ has not been defined", "crash: SIGSEGV"] {
            let known = through(&[1, 2, 3, 4], cause(signature, "select", None));
            assert!(known.explains(&through(&[2, 3, 4, 5], cause(signature, "cmpxchg", None))));
            assert!(!known.explains(&through(&[7, 8, 9], cause(signature, "cmpxchg", None))));
        }
    }

    #[test]
    fn under_a_specific_signature_the_code_around_an_operation_makes_no_difference() {
        let unstructured = |names, op, blocks| {
            made_of(names, through(blocks, cause("invalid: Selection must be structured", op, None)))
        };
        let known = unstructured(&["br", "llvm.smin", "switch"], "switch", &[1]);
        assert!(known.is_repeated_by(&unstructured(&["add", "br", "icmp", "llvm.smin", "phi"], "while", &[7])));
        let twin = unstructured(&["llvm.umax", "select"], "select", &[7]);
        assert!(known.explains(&twin) && !known.is_repeated_by(&twin));
        assert!(!known.explains(&unstructured(&["br", "llvm.spv.discard"], "discard", &[7])));
    }

    #[test]
    fn two_crashes_on_one_subject_are_one_bug_wherever_they_die() {
        let crash = |site, name, blocks| made_of(&[name], through(blocks, cause(site, "select", None)));
        let known = crash("crash: SPIRVTypes::find", "ndrange_2D", &[1]);
        assert!(known.explains(&crash("crash: SPIRV::lowerBuiltin", "ndrange_3D", &[7])));
        assert!(!known.explains(&crash("crash: SPIRV::lowerBuiltin", "printf", &[7])));
    }

    #[test]
    fn one_path_with_two_complaints_is_two_bugs_unless_a_part_of_one_fails_as_the_other() {
        let known = through(&[1, 2, 3], cause("invalid: Illegal number of components", "cmpxchg", None));
        let later = |blocks| through(blocks, cause("fatal: cannot select: G_ADD", "cmpxchg", None));
        let holding = |blocks| Cause { parts_fail_with: [known.signature.clone()].into(), ..later(blocks) };
        assert!(!known.explains(&later(&[1, 2, 3])));
        assert!(known.explains(&holding(&[1, 2, 3, 9])) && holding(&[1, 2, 3, 9]).explains(&known));
        assert!(!known.explains(&holding(&[1, 8, 9])));
    }

    #[test]
    fn one_trigger_on_one_path_is_one_bug_wherever_its_value_is_noticed() {
        let (in_call, in_sum) = ("invalid: Argument does not match", "invalid: Expected int type: IAdd");
        let odd = Some(UnusualType::OddIntegers);
        for ((op, unusual), (other_op, other_unusual), blocks, are_one) in [
            (("assembly", None), ("assembly", None), [1, 2, 3], true),
            (("assembly", None), ("assembly", None), [1, 2, 9], false),
            (("cmpxchg", None), ("cmpxchg/pointer", None), [1, 2, 3], false),
            (("llvm.bitreverse", None), ("llvm.bitreverse", Some(UnusualType::Int64)), [1, 2, 3], false),
            (("zext", odd), ("llvm.ctlz", odd), [1, 2, 9], true),
            (("zext", odd), ("trunc", Some(UnusualType::Bool)), [1, 2, 3], false),
        ] {
            let known = through(&[1, 2, 3], cause(in_call, op, unusual));
            let other = through(&blocks, cause(in_sum, other_op, other_unusual));
            assert_eq!([known.explains(&other), other.explains(&known)], [are_one; 2], "{op} and {other_op}");
        }
    }

    #[test]
    fn a_program_is_recognised_only_if_it_takes_the_known_path() {
        let known = through(&[1, 2, 3], cause("wrong-code: wrong value", "xor", None));
        let (input, failure) =
            (program_with(|kind| kind.op.name() == "xor"), Failure::new(known.signature.clone(), ""));
        let is_recognised = |blocks| {
            known.accounts_for(&Sighting { program: Sighted::Steps(&input), failure: &failure, blocks, numbering: 0 })
        };
        assert_eq!([is_recognised(&[0, 1, 2, 3, 9]), is_recognised(&[0, 1, 9])], [true, false]);
    }

    #[test]
    fn reproducers_of_the_same_ingredients_are_one_finding_whatever_the_path() {
        let made_of = |names, op, blocks| made_of(names, through(blocks, cause("wrong-code: wrong value", op, None)));
        for (ours, theirs, are_one) in
            [(&["zext"][..], &["zext"][..], true), (&["zext"], &["sext"], false), (&[], &[], false)]
        {
            assert_eq!(made_of(ours, "select", &[1]).explains(&made_of(theirs, "cmpxchg", &[7])), are_one);
        }
    }

    #[test]
    fn two_reproducers_of_plain_accesses_are_not_alike_for_that() {
        let plain = |op, blocks| made_of(&["zext"], through(blocks, cause("invalid: Too many indexes", op, None)));
        assert!(!plain("byte-buffer/load", &[1]).explains(&plain("gep/local", &[7])));
    }

    #[test]
    fn a_lost_guarantee_is_one_finding_whatever_the_path() {
        let lost = |what, op, blocks| through(blocks, cause(&format!("wrong-code: lost guarantee ({what})"), op, None));
        let known = lost("atomic load is not atomic", "select", &[1, 2, 3]);
        assert!(known.is_repeated_by(&lost("atomic load is not atomic", "cmpxchg", &[7, 8, 9])));
        assert!(!known.explains(&lost("fence is missing", "select", &[1, 2, 3])));
        assert!(!known.explains(&through(&[1, 2, 3], cause("wrong-code: wrong value", "select", None))));
    }

    #[test]
    fn a_bug_about_a_type_is_one_whatever_the_operation() {
        let on_bool = |complaint, op| Cause { any_op: true, ..cause(complaint, op, Some(UnusualType::Bool)) };
        let add = on_bool("invalid: Expected int scalar or vector type as Result Type: IAdd", "add");
        assert!(add.explains(&on_bool("invalid: Expected int scalar or vector type as Result Type: IMul", "mul")));
        assert!(!add.explains(&on_bool("invalid: Type Id _ is not a scalar numeric type", "switch")));
        assert!(!add.explains(&on_bool("wrong-code: wrong value", "add")));
    }

    #[test]
    fn a_known_crash_that_dies_elsewhere_each_time_is_known_by_its_steps() {
        let known = cause("crash: generateAtomicInst < SPIRV::lowerBuiltin", "cl.atom_min", None);
        let alias = Alias::new(cause("crash: in pass IRTranslator", "cl.atom_min", None), &known.signature);
        let elsewhere = "crash: MachineRegisterInfo::getUniqueVRegDef < SPIRV::lowerBuiltin";
        for (other, is_known) in [
            (cause(elsewhere, "cl.atom_min", None), true),
            (cause(elsewhere, "cl.atom_add", None), false),
            (cause(elsewhere, "cl.atom_min", Some(UnusualType::Bool)), false),
            (cause("crash: SPIRVInstructionSelector::selectAtomicRMW", "cl.atom_min", None), false),
        ] {
            assert_eq!([known.explains(&other), alias.covers(&other)], [is_known; 2], "{other:?}");
        }
    }

    #[test]
    fn a_missing_builtin_is_known_by_the_wrong_code_that_an_older_folder_calls_it() {
        let stored = cause("wrong-code: unexpected import (atom_min)", "cl.atom_min", None);
        assert!(stored.is_repeated_by(&cause("missing-builtin: atom_min", "cl.atom_min", None)));
        assert!(!stored.explains(&cause("wrong-code: wrong value", "cl.atom_min", None)));
    }

    #[test]
    fn without_coverage_a_vague_signature_is_told_apart_by_operation_and_type() {
        for vague in
            ["crash: SPIRVEmitIntrinsics::runOnFunction", "crash: in pass Legalizer", "wrong-code: wrong value"]
        {
            let select = cause(vague, "select", Some(UnusualType::Aggregates));
            assert!(select.explains(&cause(vague, "select/poison", Some(UnusualType::PackedStructs))));
            assert!(!select.explains(&cause(vague, "select", Some(UnusualType::Bool))));
            assert!(!select.explains(&cause(vague, "cmpxchg", Some(UnusualType::Aggregates))));
        }
    }

    #[test]
    fn an_alias_covers_other_operations_only_if_it_is_exact_and_plausible() {
        let (in_pass, exact, elsewhere) = ("crash: in pass IRTranslator", "crash: SPIRVTypes::find", "crash: lower");
        for (known, now, covers_others) in [(in_pass, exact, true), (exact, in_pass, false), (exact, elsewhere, false)]
        {
            let alias = Alias::new(cause(known, "select", None), &now.parse().unwrap());
            assert!(alias.covers(&cause(now, "select", None)));
            assert_eq!(alias.covers(&cause(now, "cmpxchg", None)), covers_others, "{known} as {now}");
        }
    }

    #[test]
    fn missing_operations_stay_apart_and_their_twins_do_not() {
        let missing = |opcode, op| cause(&format!("fatal: cannot select: {opcode}"), op, None);
        let add = missing("G_SADDO", "llvm.sadd.with.overflow");
        assert!(add.explains(&missing("G_SSUBO", "llvm.ssub.with.overflow")));
        assert!(!add.explains(&missing("G_FEXP10", "llvm.exp10")));
    }

    #[test]
    fn what_is_missing_for_one_rare_type_is_one_finding() {
        let missing = |opcode, op, ty| made_of(&[op, ty], cause(&format!("fatal: cannot select: {opcode}"), op, None));
        let known = missing("G_FABS", "llvm.fabs", "long vectors");
        assert!(known.explains(&missing("G_SMIN", "llvm.smin", "long vectors")));
        assert!(!known.explains(&missing("G_SMIN", "llvm.smin", "i1")));
    }
}
