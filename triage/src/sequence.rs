//! The steps from a failure to a finding: reduce, blame, confirm, file, learn.

use std::sync::RwLock;

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Failure, Guarantees, IrFile, Levels, Request, Signature, Verdict};

use crate::blame::{Blame, PendingFailure};
use crate::evidence::Evidence;
use crate::goal::Goal;
use crate::group::{Cause, Sighted, Sighting, ingredients};
use crate::learn::{Knowledge, Rule};
use crate::locate::{Footprint, Recording, ScoredBlock, Suspect, suspects};
use crate::reduce::reduce_steps;
use crate::testbed::Testbed;

/// The tries that one reduction may take, beside one for each step. Nearly all end well before that.
const REDUCTION_BUDGET: usize = 400;
/// Each try that keeps a hang costs the whole time limit.
const HANG_REDUCTION_BUDGET: usize = 100;

/// Where findings are kept.
pub trait Findings {
    /// The id of a finding that accounts for a failure which has no reproducer yet.
    fn recognise(&mut self, sighting: &Sighting) -> Option<String>;

    /// Keeps a failure in its place, and gives the id of its finding.
    fn file(&mut self, confirmed: Confirmed) -> Result<String>;

    /// Keeps another failure, which an experiment has met, for a triage of its own.
    fn postpone(&mut self, failure: PendingFailure);
}

/// A failure that is ready to be filed.
pub struct Confirmed<'a> {
    pub cause: Cause,
    pub evidence: Evidence,
    /// The steps from which the evidence was made, if it is of a generated program.
    pub minimal: Option<&'a Input>,
    /// Whether there is a baseline, and it gets the reproducer right.
    pub baseline_passes: bool,
    /// The functions of the backend to look at, the likeliest first.
    pub suspects: Vec<Suspect>,
}

/// What became of a failure.
#[derive(Debug, PartialEq, Eq)]
pub enum Triaged {
    /// It is part of the finding with this id.
    Filed(String),
    /// The baseline fails on the reduced program too.
    InBaseline,
    /// A fresh process did not give this signature for the reduced program.
    NotRepeated(Signature),
}

/// What triage works with.
pub struct Triage<'a> {
    pub testbed: &'a mut dyn Testbed,
    pub findings: &'a mut dyn Findings,
    /// Other jobs share it, so it is never locked during an experiment.
    pub knowledge: &'a RwLock<Knowledge>,
}

/// The triage of one failure.
struct Case<'a> {
    goal: Goal,
    testbed: Recording<'a>,
    findings: &'a mut dyn Findings,
    knowledge: &'a RwLock<Knowledge>,
}

impl Triage<'_> {
    /// Takes one failure of `original` through every step.
    pub fn run(&mut self, original: &Input, failure: Failure) -> Result<Triaged> {
        let goal = Goal::new(self.testbed, original, failure)?;
        let testbed = Recording::new(self.testbed, &goal.failure.signature);
        Case { goal, testbed, findings: self.findings, knowledge: self.knowledge }.run(original)
    }

    /// The same for anyone's module. It has no steps to blame or to avoid, so its reproducer has to tell the cause.
    pub fn run_on_module(&mut self, file: IrFile, failure: Failure) -> Result<Triaged> {
        let Some(mut evidence) = Evidence::of_module(self.testbed, file, &failure)? else {
            return Ok(Triaged::NotRepeated(failure.signature));
        };
        let request = Request::reproducer(evidence.reproducer.clone(), evidence.level);
        let on_baseline =
            self.testbed.run_baseline(&Request { guarantees: Guarantees::to_see(&failure.signature), ..request })?;
        if on_baseline.as_ref().is_some_and(|outcome| outcome.verdict() != Verdict::Ok) {
            return Ok(Triaged::InBaseline);
        }
        let goal = Goal { failure: evidence.failure.clone(), regression: on_baseline.is_some() };
        let testbed = Recording::new(self.testbed, &goal.failure.signature);
        let mut case = Case { goal, testbed, findings: self.findings, knowledge: self.knowledge };
        evidence.trim(&mut case.testbed, case.goal.regression)?;
        case.locate_and_file(Cause::of_module(&evidence.failure, &evidence.reproducer.ir), evidence, None)
    }
}

impl Case<'_> {
    fn run(&mut self, original: &Input) -> Result<Triaged> {
        let is_hang = self.goal.failure.verdict() == Verdict::Hang;
        let budget = if is_hang { HANG_REDUCTION_BUDGET } else { REDUCTION_BUDGET + original.steps.len() };
        let reduced = reduce_steps(original, budget, |candidate| self.goal.is_met_by(&mut self.testbed, candidate))?;
        let familiarity = |kind: &_| self.knowledge.read().unwrap().familiarity(kind);
        let mut blame = Blame::of(&mut self.testbed, &reduced.minimal, &self.goal, familiarity)?;
        self.postpone(blame.other_failures.drain(..));

        let triaged = self.file(&reduced.minimal, &blame)?;
        let finding = match &triaged {
            Triaged::Filed(id) => Some(id.as_str()),
            Triaged::InBaseline => Some(Rule::BASELINE),
            Triaged::NotRepeated(_) => None,
        };
        // A lost guarantee hides no other failure, so avoiding it would only cost reach.
        if let Some(finding) = finding.filter(|_| self.goal.failure.signature.loss().is_none()) {
            self.knowledge.write().unwrap().learn(finding, &blame, &reduced.needed_steps);
            if !is_hang && self.testbed.has_budget() && self.knowledge.write().unwrap().wants_sweep(finding, &blame) {
                let failing = blame.sweep(&mut self.testbed, &reduced.minimal, &self.goal)?;
                self.knowledge.write().unwrap().learn_from_sweep(finding, &blame, &failing);
                self.postpone(blame.other_failures);
            }
        }
        Ok(triaged)
    }

    fn postpone(&mut self, failures: impl IntoIterator<Item = PendingFailure>) {
        failures.into_iter().for_each(|failure| self.findings.postpone(failure));
    }

    fn file(&mut self, minimal: &Input, blame: &Blame) -> Result<Triaged> {
        if let Some(id) = self.recognise(minimal, blame)? {
            return Ok(Triaged::Filed(id));
        }
        let on_baseline = self.goal.baseline_passes(&mut self.testbed, minimal)?;
        if on_baseline == Some(false) {
            return Ok(Triaged::InBaseline);
        }
        let Some(mut evidence) = Evidence::gather(&mut self.testbed, minimal, &self.goal.failure)? else {
            return Ok(Triaged::NotRepeated(self.goal.failure.signature.clone()));
        };
        let cause = Cause::new(&evidence.failure, blame);
        let other = evidence.other_failure().filter(|failure| failure.verdict().is_bug());
        self.postpone(
            other.map(|failure| PendingFailure { input: minimal.clone(), signature: failure.signature.clone() }),
        );
        evidence.trim(&mut self.testbed, on_baseline.is_some())?;
        self.locate_and_file(cause, evidence, Some(minimal))
    }

    /// Most failures are known, and this spares them the fresh processes and the trimming.
    fn recognise(&mut self, minimal: &Input, blame: &Blame) -> Result<Option<String>> {
        let (failure, outcome) = (&self.goal.failure, self.goal.outcome_of(&mut self.testbed, minimal)?);
        let (program, numbering) = (Sighted::Blamed(&Cause::new(failure, blame)), self.testbed.blocks().numbering());
        Ok(self.findings.recognise(&Sighting { program, failure, blocks: &outcome.coverage, numbering }))
    }

    /// Adds to `cause` what the trimmed reproducer shows.
    fn locate_and_file(&mut self, mut cause: Cause, evidence: Evidence, minimal: Option<&Input>) -> Result<Triaged> {
        let baseline_passes = evidence.passes_on_baseline(&mut self.testbed)?;
        let (scores, blocks) = (self.scores(&evidence)?, self.testbed.blocks());
        cause.signature = evidence.failure.signature.clone();
        cause.ingredients = Some(ingredients(&evidence.reproducer.ir));
        cause.footprint = Footprint::new(&scores, blocks.numbering());
        cause.parts_fail_with = self.testbed.other_failures(evidence.outcome.instructions);
        let suspects = suspects(&evidence.failure, &scores, blocks);
        self.findings.file(Confirmed { cause, evidence, minimal, baseline_passes, suspects }).map(Triaged::Filed)
    }

    /// The candidates of trimming are the closest neighbours that there are, so this comes after it.
    fn scores(&mut self, Evidence { failure, level, reproducer, .. }: &Evidence) -> Result<Vec<ScoredBlock>> {
        // A hang would cost the whole time limit once more, and its signature names the pass.
        if failure.verdict() == Verdict::Hang {
            return Ok(Vec::new());
        }
        let outcome = self.testbed.run(&Request { levels: Levels::Only(*level), ..Request::ir(reproducer.clone()) })?;
        Ok(self.testbed.scores(&outcome, self.knowledge.read().unwrap().clean_reach()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::{FakeCompiler, PlantedBug, program_with};
    use crate::unusual_type::UnusualType;

    /// Takes every cause for a new finding.
    #[derive(Default)]
    struct Filed(Vec<(Cause, Input)>, Vec<PendingFailure>);

    impl Findings for Filed {
        fn recognise(&mut self, _: &Sighting) -> Option<String> {
            None
        }

        fn file(&mut self, confirmed: Confirmed) -> Result<String> {
            self.0.push((confirmed.cause, confirmed.minimal.unwrap().clone()));
            Ok("found".into())
        }

        fn postpone(&mut self, failure: PendingFailure) {
            self.1.push(failure);
        }
    }

    fn triage(mut compiler: FakeCompiler, input: &Input) -> (Triaged, Filed, Knowledge) {
        let failure = compiler.run(&Request::generated(input.to_bytes())).unwrap().failures.remove(0);
        let (mut findings, knowledge) = (Filed::default(), RwLock::new(Knowledge::default()));
        let triaged =
            Triage { testbed: &mut compiler, findings: &mut findings, knowledge: &knowledge }.run(input, failure);
        (triaged.unwrap(), findings, knowledge.into_inner().unwrap())
    }

    fn with_bugs(bugs: impl Into<Vec<PlantedBug>>) -> FakeCompiler {
        FakeCompiler { bugs: bugs.into(), ..FakeCompiler::default() }
    }

    #[test]
    fn a_bug_in_one_operation_is_reduced_to_it_blamed_on_it_and_avoided() {
        let input = program_with(|kind| kind.op.name() == "xor");
        let (triaged, filed, knowledge) = triage(with_bugs([PlantedBug::in_operation("xor")]), &input);
        assert_eq!(triaged, Triaged::Filed("found".into()));
        let (cause, minimal) = &filed.0[0];
        assert_eq!((cause.op.as_str(), cause.any_op, minimal.steps.len()), ("xor", false, 1));

        let mut later = input.clone();
        knowledge.restrictions().apply(&mut later);
        let others = input.steps.iter().filter(|step| step.kind().op.name() != "xor");
        assert!(later.steps.iter().eq(others));
    }

    #[test]
    fn a_bug_about_a_type_is_blamed_on_the_type() {
        let on_bool = |kind: &_| UnusualType::Bool.is_in(kind);
        let input = program_with(|kind| kind.op.name() == "add" && on_bool(kind));
        let (_, filed, knowledge) = triage(with_bugs([PlantedBug::new("no i1", on_bool)]), &input);
        let (cause, _) = &filed.0[0];
        assert_eq!((cause.unusual.and_then(UnusualType::rare), cause.any_op), (Some(UnusualType::Bool), true));
        assert!(knowledge.restrictions().count() > 5, "the sweep should name each operation");
    }

    #[test]
    fn a_failure_that_only_a_used_process_shows_is_neither_filed_nor_avoided() {
        let input = program_with(|kind| kind.op.name() == "xor");
        let leak = PlantedBug { in_fresh_process: false, ..PlantedBug::in_operation("xor") };
        let (triaged, filed, knowledge) = triage(with_bugs([leak]), &input);
        assert!(matches!(triaged, Triaged::NotRepeated(_)));
        assert_eq!((filed.0.len(), knowledge.restrictions().count()), (0, 0));
    }

    #[test]
    fn a_failure_of_the_baseline_is_avoided_and_not_filed() {
        let input = program_with(|kind| kind.op.name() == "xor");
        let bugs = || vec![PlantedBug::in_operation("xor")];
        let (triaged, filed, knowledge) = triage(FakeCompiler { bugs: bugs(), baseline: Some(bugs()) }, &input);
        assert_eq!((triaged, filed.0.len()), (Triaged::InBaseline, 0));
        assert!(knowledge.restrictions().cover(&input));
    }

    #[test]
    fn another_failure_that_an_experiment_meets_waits_for_its_own_triage() {
        let input = program_with(|kind| kind.op.name() == "xor");
        let elsewhere = PlantedBug::new("another bug", |kind| kind.op.name() != "xor");
        let (_, filed, _) = triage(with_bugs([PlantedBug::in_operation("xor"), elsewhere]), &input);
        assert!(filed.1.iter().any(|pending| pending.signature.to_string() == "fatal: another bug"));
    }
}
