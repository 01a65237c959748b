//! One job's loop: run a program, and if it fails and that is worth the time, hand it to triage.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Failure, Outcome, Request, Subject, Verdict};
use kernelsmith_triage::{Goal, PendingFailure, Testbed, Triage, Triaged, reduce_steps};

use super::aliases;
use super::confirm::Confirmer;
use super::filing::Filing;
use super::state::{Campaign, Stopped};
use super::supply::{Candidate, Next, Origin};

/// The tries for reducing a fault of ours, which only has to be small enough to debug.
const FAULT_REDUCTION_BUDGET: usize = 400;
/// A job that has nothing to do leaves the supply's lock to others for this long.
const IDLE: Duration = Duration::from_millis(1);

pub struct Job<'a, 'c> {
    pub campaign: &'a Campaign<'c>,
    pub testbed: &'a mut dyn Testbed,
    pub confirmer: &'a mut dyn Confirmer,
}

/// A testbed whose experiments the campaign counts, learns coverage from, and can stop.
struct Observed<'a, 'c> {
    campaign: &'a Campaign<'c>,
    testbed: &'a mut dyn Testbed,
}

impl Job<'_, '_> {
    pub fn run(mut self) -> Result<()> {
        while !self.campaign.is_stopping() {
            if let Some(PendingFailure { input, failure }) = self.campaign.next_pending() {
                self.triage(&input, &Origin::default(), failure)?;
                continue;
            }
            match self.campaign.next_program()? {
                Next::Ready(make) => self.fuzz(make())?,
                Next::Later => thread::sleep(IDLE),
                Next::End => break,
            }
        }
        Ok(())
    }

    fn fuzz(&mut self, Candidate { mut input, mut origin, feedback }: Candidate) -> Result<()> {
        let as_supplied = input.clone();
        let unrestricted = self.campaign.knowledge.read().unwrap().restrictions().steer(&mut input);
        if input != as_supplied {
            origin.command = None;
        }
        let outcome = self.run_program(&input)?;
        if outcome.left_the_loop {
            self.campaign
                .progress
                .say("note: this LLVM keeps state between modules, so each now gets a process of its own");
        }
        // A supply that has stopped needs no answer.
        feedback.inspect(|supply| drop(supply.send(outcome.coverage.clone())));
        self.campaign.record_program(&input, &outcome)?;
        self.campaign.knowledge.write().unwrap().saw_program(&input, outcome.verdict() == Verdict::Ok, unrestricted);
        if let Some(ours) = outcome.failure().filter(|failure| failure.verdict() == Verdict::OurFault) {
            return self.report_fault(&input, ours);
        }
        match self.worth_triage(&input, &outcome, unrestricted) {
            Some(failure) => self.triage(&input, &origin, failure.clone()),
            None => Ok(()),
        }
    }

    /// A worker can die in our code of a heap that LLVM spoiled, so a fault of ours counts only if it repeats.
    fn run_program(&mut self, input: &Input) -> Result<Outcome> {
        let request = Request::generated(input.to_bytes());
        let first = self.testbed.run(&request)?;
        let Some(fault) = first.failure().filter(|failure| failure.verdict() == Verdict::OurFault) else {
            return Ok(first);
        };
        let second = self.testbed.run(&request)?;
        if !second.failures.iter().any(|failure| failure.signature == fault.signature) {
            self.campaign.count(|counts| counts.not_repeated.count(fault.signature.clone()));
        }
        Ok(second)
    }

    /// A new signature always is. A known one may hide another cause or teach another rule.
    fn worth_triage<'o>(&self, input: &Input, outcome: &'o Outcome, unrestricted: bool) -> Option<&'o Failure> {
        let mut bugs = outcome.failures.iter().filter(|failure| failure.verdict().is_bug());
        let (first, knowledge) = (bugs.clone().next()?, &self.campaign.knowledge);
        if let Some(new) = bugs.find(|bug| knowledge.write().unwrap().take_up(&bug.signature)) {
            return Some(new);
        }
        if unrestricted && knowledge.read().unwrap().restrictions().cover(input) {
            self.campaign.count(|counts| counts.explained += 1);
        } else if !self.campaign.has_budget() {
            self.campaign.count(|counts| counts.over_budget += 1);
        } else {
            return Some(first);
        }
        None
    }

    fn triage(&mut self, original: &Input, origin: &Origin, failure: Failure) -> Result<()> {
        let campaign = self.campaign;
        aliases::learn_once(campaign, self.testbed)?;
        let mut triage = Triage {
            testbed: &mut Observed { campaign, testbed: self.testbed },
            findings: &mut Filing { campaign, confirmer: self.confirmer, original, origin },
            knowledge: &campaign.knowledge,
        };
        let triaged = triage.run(original, failure)?;
        campaign.count(|counts| {
            counts.reduced += 1;
            match triaged {
                Triaged::Filed(_) => {}
                Triaged::InBaseline => counts.in_baseline += 1,
                Triaged::NotRepeated(signature) => counts.not_repeated.count(signature),
            }
        });
        Ok(())
    }

    /// Saves one reduced input for each way in which kernelsmith itself fails.
    fn report_fault(&mut self, input: &Input, failure: &Failure) -> Result<()> {
        let (campaign, signature) = (self.campaign, &failure.signature);
        if !campaign.knowledge.write().unwrap().take_up(signature) {
            return Ok(());
        }
        let (goal, mut testbed) =
            (Goal { failure: failure.clone(), regression: false }, Observed { campaign, testbed: self.testbed });
        let reduced = reduce_steps(input, FAULT_REDUCTION_BUDGET, |candidate| goal.is_met_by(&mut testbed, candidate))?;
        let path = campaign.folder.save_fault(signature, &reduced.minimal.to_bytes())?;
        let path = path.display();
        campaign
            .progress
            .say(&format!("a fault in kernelsmith, not in LLVM: {signature:#} (kernelsmith replay --input {path})"));
        Ok(())
    }
}

impl Testbed for Observed<'_, '_> {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        let outcome = self.testbed.run(request)?;
        if let Subject::Generated(input) = &request.subject {
            self.campaign.record_experiment(input, &outcome)?;
            if self.campaign.is_stopping() {
                return Err(Stopped.into());
            }
        }
        Ok(outcome)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        self.testbed.run_fresh(request)
    }

    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>> {
        self.testbed.run_baseline(request)
    }

    fn is_fast(&self) -> bool {
        self.testbed.is_fast()
    }

    fn has_budget(&self) -> bool {
        self.campaign.has_budget()
    }
}
