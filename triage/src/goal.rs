//! The failure that experiments try to keep, and the cheapest requests that tell whether they have.

use std::time::Duration;

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Depth, Failure, Guarantees, Levels, Outcome, Reproducer, Request, Verdict};

use crate::testbed::Testbed;

/// With the next, this is some twenty times what a release build needs. Reducing a hang pays it many times.
const BASE_TIME_LIMIT: Duration = Duration::from_millis(60);
const TIME_LIMIT_PER_STEP: Duration = Duration::from_millis(10);
/// About so many lines of IR come from one step.
const LINES_PER_STEP: usize = 8;

/// The failure that experiments try to keep.
pub struct Goal {
    pub failure: Failure,
    /// Whether the baseline gets the program right, and has to go on doing so.
    pub regression: bool,
}

impl Goal {
    /// `failure` as experiments see it. With their further inputs, an undefined value can turn out to be a wrong one.
    pub fn new(testbed: &mut dyn Testbed, input: &Input, failure: Failure) -> Result<Self> {
        let mut goal = Self { failure, regression: false };
        goal.regression = goal.baseline_passes(testbed, input)? == Some(true);
        let again = goal.experiment(testbed, input)?.filter(|again| again.verdict() == goal.failure.verdict());
        Ok(Self { failure: again.unwrap_or(goal.failure), ..goal })
    }

    /// Whether `input` fails as wanted.
    pub fn is_met_by(&self, testbed: &mut dyn Testbed, input: &Input) -> Result<bool> {
        let same = self.experiment(testbed, input)?.is_some_and(|failure| failure.signature == self.failure.signature);
        Ok(same && (!self.regression || self.baseline_passes(testbed, input)? == Some(true)))
    }

    /// How `input` fails, looking no further than it takes to see the goal.
    pub(crate) fn experiment(&self, testbed: &mut dyn Testbed, input: &Input) -> Result<Option<Failure>> {
        Ok(self.outcome_of(testbed, input)?.failure().cloned())
    }

    pub(crate) fn outcome_of(&self, testbed: &mut dyn Testbed, input: &Input) -> Result<Outcome> {
        testbed.run(&Request { time_limit: time_limit(testbed, input.steps.len()), ..self.request_for(input) })
    }

    /// Whether the baseline, if there is one, gets `input` right at the goal's level.
    pub(crate) fn baseline_passes(&self, testbed: &mut dyn Testbed, input: &Input) -> Result<Option<bool>> {
        let outcome = testbed.run_baseline(&Request { depth: Depth::Run, ..self.request_for(input) })?;
        Ok(outcome.map(|outcome| outcome.verdict() == Verdict::Ok))
    }

    /// How the candidate fails, if it does so as wanted and has no undefined behaviour.
    pub(crate) fn failure_if_met_by(
        &self,
        testbed: &mut dyn Testbed,
        candidate: &Reproducer,
    ) -> Result<Option<Failure>> {
        let depth = match self.failure.verdict() {
            // Only a run of the program's own launches shows undefined behaviour.
            verdict if verdict.needs_comparison() || !candidate.launches.is_empty() => Depth::Run,
            Verdict::Invalid => Depth::Validate,
            _ => Depth::Compile,
        };
        let time_limit = time_limit(testbed, candidate.ir.lines().count() / LINES_PER_STEP);
        let (levels, inputs) = (self.levels(), Request::MANY_INPUTS);
        let guarantees = Guarantees::to_see(&self.failure.signature);
        let request = Request { levels, depth, inputs, guarantees, time_limit, ..Request::ir(candidate.clone()) };
        let outcome = testbed.run(&request)?;
        let mut is_met = outcome.reference_fault.is_none() && outcome.signature() == Some(&self.failure.signature);
        if is_met && self.regression {
            let before = testbed.run_baseline(&Request { depth: Depth::Run, time_limit: None, ..request })?;
            is_met = before.is_some_and(|before| before.verdict() == Verdict::Ok);
        }
        Ok(outcome.failure().filter(|_| is_met).cloned())
    }

    /// The one level and the cheapest oracles that can show the failure.
    fn request_for(&self, input: &Input) -> Request {
        let (depth, inputs) = match self.failure.verdict() {
            verdict if verdict.needs_comparison() => (Depth::Run, Request::MANY_INPUTS),
            Verdict::OurFault => (Depth::Run, Request::FEW_INPUTS),
            _ => (Depth::Validate, Request::FEW_INPUTS),
        };
        let guarantees = Guarantees::to_see(&self.failure.signature);
        Request { levels: self.levels(), depth, inputs, guarantees, ..Request::generated(input.to_bytes()) }
    }

    fn levels(&self) -> Levels {
        self.failure.level.map_or(Levels::Both, Levels::Only)
    }
}

/// A build of unknown speed gets the harness's own long limit.
fn time_limit(testbed: &dyn Testbed, steps: usize) -> Option<Duration> {
    testbed.is_fast().then_some(BASE_TIME_LIMIT + TIME_LIMIT_PER_STEP * steps as u32)
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::{Level, MismatchKind, Signature, Stage};

    use super::*;
    use crate::fake::{FakeCompiler, PlantedBug, program_with};

    #[test]
    fn wrong_code_is_pursued_under_the_signature_that_further_inputs_give_it() {
        let wrong = |kind| Signature::WrongCode { kind, hint: None };
        let bug = PlantedBug { signature: wrong(MismatchKind::WrongValue), ..PlantedBug::in_operation("xor") };
        let compiler = &mut FakeCompiler { bugs: vec![bug], baseline: None };
        let first_seen = Failure::new(wrong(MismatchKind::UndefinedValue), "").at(Level::O0, Stage::Backend);
        let input = program_with(|kind| kind.op.name() == "xor");
        let goal = Goal::new(compiler, &input, first_seen).unwrap();
        assert_eq!(goal.failure.signature, wrong(MismatchKind::WrongValue));
        assert!(goal.is_met_by(compiler, &input).unwrap());
    }
}
