//! When two failures are taken for one bug.
//!
//! There are three kinds of evidence: how alike the signatures are, whether experiments blamed the same thing, and how
//! far the footprints in the backend overlap. The less the signatures agree, the more the other two have to.

use std::collections::BTreeSet;

use kernelsmith_generator::{Input, Step};
use kernelsmith_model::{Crash, Failure, Signature, Verdict};

use super::cause::Cause;
use super::family::family;
use super::ingredients::Ingredient;
use super::naming::{Likeness, Naming};
use crate::unusual_type::UnusualType;

/// Under one signature, so much overlap shows a shared path and not just a shared type.
const SOME_OVERLAP: f64 = 0.25;
/// With so much, two failures that have something else in common took much the same path.
const MOST_OVERLAP: f64 = 0.6;
/// With so much, the path alone shows one bug, whatever the two are called or blamed on.
const FULL_OVERLAP: f64 = 0.85;

/// A known cause, under the signature that its reproducer has on another build.
pub struct Alias {
    renamed: Cause,
    /// Whether the signature can be another name for the known one. If not, a new bug may have struck first.
    is_plausible: bool,
}

/// A failure of a program that has not been reduced.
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
    /// The ingredients of a module that has no steps.
    Module(&'a BTreeSet<Ingredient>),
}

impl Cause {
    /// Whether `other` is taken for the same bug.
    pub fn explains(&self, other: &Self) -> bool {
        // A lost guarantee says just what is wrong, and one fix may concern a hundred operations.
        if self.signature.loss().or(other.signature.loss()).is_some() {
            return self.signature == other.signature;
        }
        let overlap =
            self.footprint.as_ref().zip(other.footprint.as_ref()).and_then(|(ours, theirs)| ours.overlap(theirs));
        let same_blame = self.blames_same_as(other);
        let same_rare_type = self.rare_type().zip(other.rare_type()).map(|(ours, theirs)| ours == theirs);
        let has_common_part = same_blame || same_rare_type == Some(true);
        if is_same_signature(&self.signature, &other.signature) {
            let same_options = !self.options.is_empty() && self.options == other.options;
            let by_path = overlap.map_or(same_rare_type != Some(false), |overlap| overlap >= SOME_OVERLAP);
            let shares_some_path = overlap >= Some(SOME_OVERLAP);
            let is_alike = if is_specific(&self.signature) { by_path || same_options } else { shares_some_path };
            same_blame || is_alike || self.is_made_like(other) || other.has_only_its_signature()
        } else if self.signature.without_opcodes() == other.signature.without_opcodes() {
            has_common_part || overlap >= Some(MOST_OVERLAP)
        } else if (self.verdict == Verdict::WrongCode) != (other.verdict == Verdict::WrongCode) {
            // Wrong code matters most, so it must not vanish among the witnesses of a crash.
            false
        } else {
            self.is_stray_access_like(other)
                || overlap >= Some(if has_common_part { MOST_OVERLAP } else { FULL_OVERLAP })
        }
    }

    /// Whether `other` would be no use as a witness beside this.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        // Under a signature that says little, each operation is worth a test of its own.
        let same_step = (&self.family, self.rare_type()) == (&other.family, other.rare_type());
        let adds_nothing = is_specific(&self.signature) || same_step || other.has_only_its_signature();
        is_same_signature(&self.signature, &other.signature) && self.explains(other) && adds_nothing
    }

    /// Whether a program that has not been reduced looks like a case of this. That costs no experiment.
    pub fn accounts_for(&self, Sighting { program, failure, blocks, numbering }: &Sighting) -> bool {
        let has_blamed_step = || match program {
            Sighted::Steps(input) => input.steps.iter().map(Step::kind).any(|kind| {
                self.unusual.is_none_or(|unusual| unusual.is_in(&kind))
                    && (self.any_op || family(kind.op.name()) == self.family)
            }),
            Sighted::Module(all) => self.ingredients.as_ref().is_some_and(|needed| needed.is_subset(all)),
        };
        let takes_path = || self.footprint.as_ref().and_then(|footprint| footprint.is_within(blocks, *numbering));
        let is_alike = || {
            takes_path()
                .map_or_else(has_blamed_step, |same| same && (is_specific(&self.signature) || has_blamed_step()))
        };
        is_same_signature(&self.signature, &failure.signature) && (self.signature.loss().is_some() || is_alike())
    }

    /// Where several steps or the O2 passes are needed, blame and footprint are as likely to show what stands by as the
    /// bug, and so can't set it apart. A bare "wrong value" says too little to go by even then.
    fn has_only_its_signature(&self) -> bool {
        !self.is_clear() && (self.verdict != Verdict::WrongCode || is_specific(&self.signature))
    }

    /// Whether both were reduced to the same few things, whichever steps they started from.
    fn is_made_like(&self, other: &Self) -> bool {
        let is_telling = |ingredients: &BTreeSet<_>| !ingredients.is_empty() || is_specific(&self.signature);
        self.ingredients == other.ingredients && self.ingredients.as_ref().is_some_and(is_telling)
    }

    /// Whether experiments blamed one operation on one kind of type, or that type whatever the operation.
    fn blames_same_as(&self, other: &Self) -> bool {
        let about_type = self.any_op && other.any_op && self.rare_type().is_some();
        (self.family == other.family || about_type)
            && self.rare_type() == other.rare_type()
            && self.options == other.options
    }

    /// Whether both die of a signal under one function of the backend, and take just the same steps to. Code that reads
    /// what it should not dies wherever the stray value leads, and that differs from one process to the next.
    fn is_stray_access_like(&self, other: &Self) -> bool {
        let (Signature::Crash(Crash::At(ours)), Signature::Crash(Crash::At(theirs))) =
            (&self.signature, &other.signature)
        else {
            return false;
        };
        let [ours, theirs] = [ours, theirs].map(|site| site.backend_caller.as_ref().unwrap_or(&site.function));
        let same_steps = (&self.op, self.unusual, &self.beside) == (&other.op, other.unusual, &other.beside);
        let same_flags = (&self.options, self.optimized) == (&other.options, other.optimized);
        ours == theirs && same_steps && same_flags
    }

    fn rare_type(&self) -> Option<UnusualType> {
        self.unusual.and_then(UnusualType::rare)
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
        let has_its_name = self.renamed.signature == other.signature;
        has_its_name && (is_telling || self.renamed.blames_same_as(other)) || self.renamed.is_stray_access_like(other)
    }
}

fn is_same_signature(ours: &Signature, theirs: &Signature) -> bool {
    ours == theirs || ours.import().is_some_and(|name| Some(name) == theirs.import())
}

/// Whether a signature says where the trouble is: in which function, opcode or rule, and not just in which pass.
fn is_specific(signature: &Signature) -> bool {
    match signature {
        Signature::Crash(Crash::At(site) | Crash::Assertion { site: Some(site), .. }) => !site.is_pass_entry(),
        Signature::Crash(crash) => !matches!(crash, Crash::InPass(_) | Crash::Unlocated(_)),
        Signature::Invalid(_) | Signature::RefusedAfterO2(_) | Signature::WrongCode { hint: Some(_), .. } => true,
        _ => signature.without_opcodes() != *signature,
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
        }
    }

    fn through(blocks: &[u32], cause: Cause) -> Cause {
        Cause { footprint: Some(Footprint::of_blocks(blocks)), ..cause }
    }

    #[test]
    fn under_one_signature_the_path_through_the_backend_decides() {
        for signature in ["wrong-code: wrong value", "invalid: ID _ has not been defined", "crash: SIGSEGV"] {
            let known = through(&[1, 2, 3], cause(signature, "select", None));
            assert!(known.explains(&through(&[2, 3, 4], cause(signature, "cmpxchg", None))));
            assert!(!known.explains(&through(&[7, 8, 9], cause(signature, "cmpxchg", None))));
        }
    }

    #[test]
    fn a_failure_that_needs_several_steps_goes_by_its_message() {
        for (signature, is_known) in
            [("fatal: Bad machine code: no dominance", true), ("wrong-code: wrong value", false)]
        {
            let known = through(&[1, 2, 3], cause(signature, "select", None));
            let tangled = Cause { beside: vec!["if".into()], ..through(&[7, 8], cause(signature, "cmpxchg", None)) };
            assert_eq!([known.is_repeated_by(&tangled), tangled.explains(&known)], [is_known, false]);
        }
    }

    #[test]
    fn different_signatures_take_more_of_one_path_the_less_else_they_share() {
        let known = through(&[1, 2, 3], cause("crash: SIGSEGV", "select", None));
        let invalid =
            |op, blocks| known.explains(&through(blocks, cause("invalid: ID _ has not been defined", op, None)));
        assert_eq!([invalid("select", &[1, 2, 9]), invalid("select", &[1, 8, 9])], [true, false]);
        assert_eq!([invalid("cmpxchg", &[1, 2, 3]), invalid("cmpxchg", &[1, 2, 9])], [true, false]);
        assert!(!known.explains(&through(&[1, 2, 3], cause("wrong-code: wrong value", "select", None))));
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
        let made_of = |names: &[&str], op, blocks| Cause {
            ingredients: Some(names.iter().map(|&name| name.to_owned().into()).collect()),
            ..through(blocks, cause("wrong-code: wrong value", op, None))
        };
        for (ours, theirs, are_one) in
            [(&["zext"][..], &["zext"][..], true), (&["zext"], &["sext"], false), (&[], &[], false)]
        {
            assert_eq!(made_of(ours, "select", &[1]).explains(&made_of(theirs, "cmpxchg", &[7])), are_one);
        }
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
            (cause(elsewhere, "cl.atom_max", None), false),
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
}
