//! One job's loop: run a program, and if it fails, reduce it, file it and learn from it.

use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_harness::{Failure, Outcome, Verdict};

use super::source::{Candidate, Next};
use super::state::Campaign;
use crate::store::{Place, TriageCounts};
use crate::triage::{Cause, Evidence, Lab, Lead, Origin, Study, Target, reduce};

/// Tries that one reduction may take, beside one for each step. Each try of a hang takes long.
const REDUCTION_BUDGET: usize = 400;
const HANG_REDUCTION_BUDGET: usize = 100;
/// Leaves the source to others for a moment.
const IDLE: Duration = Duration::from_millis(1);
/// What rules name instead of a finding, for a failure that `--baseline` has too.
const BASELINE: &str = "baseline";

pub struct Job<'a, 'c> {
    campaign: &'a Campaign<'c>,
    lab: Lab<'a>,
}

/// A failure on its way through triage.
struct Case<'a> {
    original: &'a Input,
    origin: &'a Origin,
    minimal: Input,
    target: Target,
    study: Study,
}

impl<'a, 'c> Job<'a, 'c> {
    pub fn new(campaign: &'a Campaign<'c>, lab: Lab<'a>) -> Self {
        campaign.introduce(lab.abilities());
        Self { campaign, lab }
    }

    pub fn run(mut self) -> Result<()> {
        while !self.campaign.is_stopping() {
            if let Some(Lead { input, failure }) = self.campaign.next_lead() {
                self.triage(&input, &Origin::default(), failure)?;
                continue;
            }
            let next = self.campaign.source.lock().unwrap().next()?;
            match next {
                Next::Ready(make) => self.fuzz(make())?,
                Next::Later => thread::sleep(IDLE),
                Next::End => break,
            }
        }
        Ok(())
    }

    fn fuzz(&mut self, Candidate { mut input, mut origin, feedback }: Candidate) -> Result<()> {
        let unrestricted = input.clone();
        let exempt = self.campaign.restrictions.read().unwrap().steer(&mut input);
        if input != unrestricted {
            origin.command = None;
        }
        let outcome = self.run_program(&input)?;
        // A source that has stopped needs no answer.
        feedback.inspect(|source| drop(source.send(outcome.coverage.clone())));
        self.campaign.observe_program(&input, &outcome)?;
        match outcome.failure() {
            None if exempt => {
                self.campaign.refute_with(&input);
                Ok(())
            }
            Some(ours) if ours.verdict == Verdict::OurFault => self.report_fault(&input, ours),
            _ => match self.worth_triage(&input, &outcome, exempt) {
                Some(failure) => self.triage(&input, &origin, failure.clone()),
                None => Ok(()),
            },
        }
    }

    /// A worker can die in our code of a heap that LLVM spoiled, so a fault of ours counts only if it repeats.
    fn run_program(&mut self, input: &Input) -> Result<Outcome> {
        let first = self.lab.run(input)?;
        let Some(fault) = first.failures.iter().find(|it| it.verdict == Verdict::OurFault) else {
            return Ok(first);
        };
        let second = self.lab.run(input)?;
        if !second.failures.iter().any(|it| it.signature == fault.signature) {
            self.campaign.stats.lock().unwrap().counts.triage.record_not_repeated(&fault.signature);
        }
        Ok(second)
    }

    /// A new signature always is. A known one may hide another cause or teach another rule.
    fn worth_triage<'o>(&self, input: &Input, outcome: &'o Outcome, exempt: bool) -> Option<&'o Failure> {
        let mut bugs = outcome.failures.iter().filter(|it| it.verdict.is_bug());
        let first = bugs.clone().next()?;
        if let Some(new) = bugs.find(|it| self.campaign.take_up(&it.signature)) {
            return Some(new);
        }
        if exempt && self.campaign.restrictions.read().unwrap().cover(input) {
            self.count(|counts| &mut counts.explained);
        } else if !self.campaign.has_budget() {
            self.count(|counts| &mut counts.over_budget);
        } else {
            return Some(first);
        }
        None
    }

    fn triage(&mut self, original: &Input, origin: &Origin, failure: Failure) -> Result<()> {
        let budget = match failure.verdict {
            Verdict::Hang => HANG_REDUCTION_BUDGET,
            _ => REDUCTION_BUDGET + original.steps.len(),
        };
        let target = self.lab.target(original, failure)?;
        let reduced = reduce(original, budget, |it| self.lab.repeats(it, &target))?;
        self.count(|counts| &mut counts.reduced);
        let teacher = &self.campaign.teacher;
        let familiarity = |kind: &_| teacher.lock().unwrap().familiarity(kind);
        let mut case = Case {
            original,
            origin,
            study: Study::of(&mut self.lab, &reduced.minimal, &target, familiarity)?,
            minimal: reduced.minimal,
            target,
        };
        match self.file(&case)? {
            Some(finding) => self.learn(&finding, &mut case, &reduced.essence)?,
            None => {
                let counts = &mut self.campaign.stats.lock().unwrap().counts.triage;
                counts.record_not_repeated(&case.target.failure.signature);
            }
        }
        self.campaign.add_leads(mem::take(&mut case.study.leads));
        Ok(())
    }

    /// Gives the id of the finding that the case is part of, unless a fresh process doesn't repeat it.
    fn file(&mut self, case: &Case) -> Result<Option<String>> {
        let (campaign, seen) = (self.campaign, &case.target.failure);
        let place = |cause: &Cause| campaign.ledger.lock().unwrap().place(cause);
        if let Place::Known(id) = place(&Cause::new(seen, &case.study)) {
            return Ok(Some(id));
        }
        if self.lab.baseline_passes(&case.minimal, seen)? == Some(false) {
            self.count(|counts| &mut counts.in_baseline);
            return Ok(Some(BASELINE.into()));
        }
        let Some(mut evidence) = Evidence::gather(&mut self.lab, &case.minimal, seen)? else {
            return Ok(None);
        };
        let mut cause = Cause::new(&evidence.failure, &case.study);
        let other = evidence.other_failure().filter(|it| it.verdict.is_bug());
        campaign.add_leads(Vec::from_iter(
            other.map(|failure| Lead { input: case.minimal.clone(), failure: failure.clone() }),
        ));
        evidence.polish(&mut self.lab, case.target.regression)?;
        cause.instructions = Some(evidence.skeleton());

        // Whoever holds the confirmer is the only one to add a finding.
        let mut confirmer = (place(&cause) == Place::NewFinding).then(|| campaign.confirmer.lock().unwrap());
        if let Some(confirmer) = confirmer.as_mut().filter(|_| place(&cause) == Place::NewFinding) {
            let source = (case.original, case.origin);
            let (finding, files) = evidence.finding(cause, source, &case.minimal, &self.lab, confirmer)?;
            let title = finding.title.clone();
            let id = campaign.ledger.lock().unwrap().add(campaign.folder, finding, files)?;
            campaign.findings.fetch_add(1, Ordering::Relaxed);
            campaign.progress.say(&format!("found {title}"));
            return Ok(Some(id));
        }
        let mut ledger = campaign.ledger.lock().unwrap();
        Ok(match ledger.place(&cause) {
            Place::Witness(id) => {
                let witness = evidence.witness(cause);
                ledger.add_witness(campaign.folder, &id, witness, &evidence.text())?;
                Some(id)
            }
            Place::Known(id) => Some(id),
            Place::NewFinding => unreachable!("findings are only ever added"),
        })
    }

    fn learn(&mut self, finding: &str, case: &mut Case, essence: &Input) -> Result<()> {
        let campaign = self.campaign;
        let teacher = || campaign.teacher.lock().unwrap();
        let rule = teacher().rule_for(finding, &case.study);
        campaign.restrict(rule);
        // Simplifying may have led away from the types that the program really had.
        if !campaign.restrictions.read().unwrap().cover(essence) {
            let rule = teacher().exact_rule(finding, &case.study, essence);
            campaign.restrict(rule);
        }
        let affordable = case.target.failure.verdict != Verdict::Hang && campaign.has_budget();
        if affordable && teacher().wants_sweep(finding, &case.study) {
            let ops = case.study.sweep(&mut self.lab, &case.minimal, &case.target)?;
            let rules = teacher().rules_for_sweep(finding, &case.study, &ops);
            campaign.restrict(rules);
        }
        Ok(())
    }

    /// Saves one reduced input for each way in which kernelsmith itself fails.
    fn report_fault(&mut self, input: &Input, failure: &Failure) -> Result<()> {
        if !self.campaign.take_up(&failure.signature) {
            return Ok(());
        }
        let target = Target { failure: failure.clone(), regression: false };
        let reduced = reduce(input, REDUCTION_BUDGET, |it| self.lab.repeats(it, &target))?;
        let path = (self.campaign.folder).save_fault(&failure.signature, &reduced.minimal.to_bytes())?;
        self.campaign.progress.say(&format!(
            "a fault in kernelsmith, not in LLVM: {} (kernelsmith replay --input {})",
            failure.cause(),
            path.display()
        ));
        Ok(())
    }

    fn count(&self, counter: fn(&mut TriageCounts) -> &mut u64) {
        *counter(&mut self.campaign.stats.lock().unwrap().counts.triage) += 1;
    }
}
