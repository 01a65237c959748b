//! One job's loop: run a program, and if it fails and that is worth the time, hand it to triage.

use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Failure, Guarantees, IrFile, Outcome, Request, Verdict};
use kernelsmith_triage::{Goal, Testbed, Triage, Triaged, reduce_steps};

use super::confirm::Confirmer;
use super::filing::{Filing, Original};
use super::observed::Observed;
use super::state::Campaign;
use super::supply::{Candidate, Feedback, Next, Origin, Program};
use super::{aliases, baseline};
use crate::store::Pending;

/// The tries for reducing a fault of ours, which only has to be small enough to debug.
const FAULT_REDUCTION_BUDGET: usize = 400;
/// A job that has nothing to do leaves the supply's lock to others for this long.
const IDLE: Duration = Duration::from_millis(1);

pub struct Job<'a, 'c> {
    pub campaign: &'a Campaign<'c>,
    pub testbed: &'a mut dyn Testbed,
    pub confirmer: &'a mut dyn Confirmer,
}

impl Job<'_, '_> {
    pub fn run(mut self) -> Result<()> {
        baseline::ensure_it_works(self.testbed)?;
        let mut has_programs = true;
        while !self.campaign.is_stopping() {
            let has_time = !has_programs || self.campaign.has_budget();
            let pending = self.campaign.backlog().take_next(has_time);
            match pending {
                Some(pending) => self.triage_pending(pending)?,
                None if has_programs => match self.campaign.next_program()? {
                    Next::Ready(make) => self.fuzz(make())?,
                    Next::Later => thread::sleep(IDLE),
                    Next::End => has_programs = false,
                },
                None => break,
            }
        }
        Ok(())
    }

    fn fuzz(&mut self, Candidate { program, feedback }: Candidate) -> Result<()> {
        let answer = match program {
            Program::Steps(input, origin) => return self.run_steps(input, origin, feedback),
            Program::File(file, reader) => return self.run_file(&file, &reader, feedback.as_ref()),
            Program::Module(module) => self.run_module(&module)?,
            Program::Mutant(parent, number) => self.run_mutant(&parent, number)?,
        };
        // A supply that has stopped needs no answer.
        feedback.inspect(|supply| drop(supply.send(answer)));
        Ok(())
    }

    fn run_steps(&mut self, mut input: Input, mut origin: Origin, feedback: Option<Sender<Feedback>>) -> Result<()> {
        let as_supplied = input.clone();
        let unrestricted = self.campaign.knowledge.read().unwrap().restrictions().steer(&mut input);
        if input != as_supplied {
            origin.command = None;
        }
        let outcome = self.run_program(&input, unrestricted)?;
        if outcome.left_the_loop {
            self.campaign
                .progress
                .say("note: this LLVM keeps state between modules, so each now gets a process of its own");
        }
        let (aim, campaign) = (&self.campaign.aim, self.campaign);
        let shot = aim.record(&outcome);
        if let Some(supply) = feedback {
            let parent = aim.parent(&mut Observed::new(campaign, self.testbed), &input, &shot, &outcome)?;
            drop(supply.send(aim.feedback(&shot, &outcome, parent)));
        }
        self.campaign.record_program(&input, &outcome)?;
        self.campaign.knowledge.write().unwrap().saw_program(&input, &outcome, unrestricted);
        if let Some(ours) = outcome.failure().filter(|failure| failure.verdict() == Verdict::OurFault) {
            return self.report_fault(&input, ours);
        }
        if outcome.verdict().is_bug() && aim.misses(&outcome) {
            campaign.count(|counts| counts.off_focus += 1);
            return Ok(());
        }
        let bugs: Vec<&Failure> = outcome.failures.iter().filter(|failure| failure.verdict().is_bug()).collect();
        let recognised = bugs.first().is_some_and(|bug| self.campaign.recognises(&input, bug, &outcome, unrestricted));
        let new = self.take_up(&input, &bugs);
        baseline::sample(self.campaign, self.testbed, &input, outcome.verdict())?;
        if let Some(new) = new {
            let repeated = self.triage(Original::Steps(&input, &origin), new.clone())?;
            self.campaign.backlog().settle(&new.signature, repeated);
        } else if let Some(&known) = bugs.first().filter(|bug| {
            bug.signature.loss().is_none() && self.is_worth_triage_again(&input, unrestricted, recognised)
        }) {
            self.triage(Original::Steps(&input, &origin), known.clone())?;
        }
        Ok(())
    }

    /// A worker can die in our code of a heap that LLVM spoiled, so a fault of ours counts only if it repeats.
    fn run_program(&mut self, input: &Input, unrestricted: bool) -> Result<Outcome> {
        let guarantees = self.campaign.knowledge.read().unwrap().guarantees_to_check(unrestricted);
        let request = Request { guarantees, ..Request::generated(input.to_bytes()) };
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

    /// The first of a program's failures that has a new signature. Any further one has to wait.
    fn take_up<'f>(&self, input: &Input, bugs: &[&'f Failure]) -> Option<&'f Failure> {
        let pending = |bug: &Failure| self.campaign.pending(input, bug.signature.clone());
        let (mut bugs, mut backlog) = (bugs.iter().copied(), self.campaign.backlog());
        let new = bugs.find(|bug| backlog.take_up(pending(bug)));
        bugs.for_each(|bug| backlog.postpone(pending(bug)));
        new
    }

    /// A known signature may hide another cause or teach another rule.
    fn is_worth_triage_again(&self, input: &Input, unrestricted: bool, recognised: bool) -> bool {
        let is_avoided = || unrestricted && self.campaign.knowledge.read().unwrap().restrictions().cover(input);
        if recognised && !self.campaign.is_learning() || is_avoided() {
            self.campaign.count(|counts| counts.explained += 1);
        } else if !self.campaign.has_budget() {
            self.campaign.count(|counts| counts.over_budget += 1);
        } else {
            return true;
        }
        false
    }

    /// Runs the program again first, since it may be from another build.
    fn triage_pending(&mut self, Pending { signature, input, module, .. }: Pending) -> Result<()> {
        let (campaign, program, origin) = (self.campaign, Input::from_bytes(&input), Origin::default());
        let (request, original) = match &module {
            Some(module) => {
                let file = IrFile::from(module.reproducer.clone());
                (Request::ir(file.clone()), Original::Module(module, file))
            }
            None => (Request::generated(input), Original::Steps(&program, &origin)),
        };
        let request = Request { inputs: Request::MANY_INPUTS, guarantees: Guarantees::to_see(&signature), ..request };
        let outcome = Observed::new(campaign, self.testbed).run(&request)?;
        if campaign.aim.misses(&outcome) {
            campaign.backlog().set_aside(&signature);
            campaign.count(|counts| counts.off_focus += 1);
            return Ok(());
        }
        let pending = |signature| match &module {
            Some(module) => campaign.pending_module(module, signature),
            None => campaign.pending(&program, signature),
        };
        let bugs = || outcome.failures.iter().filter(|failure| failure.verdict().is_bug());
        let repeated = match bugs().find(|bug| bug.signature == signature) {
            Some(bug) => self.triage(original, bug.clone())?,
            None => {
                campaign.count(|counts| counts.not_repeated.count(signature.clone()));
                // This build may have another name for the failure.
                bugs().for_each(|bug| campaign.backlog().postpone(pending(bug.signature.clone())));
                false
            }
        };
        campaign.backlog().settle(&signature, repeated);
        Ok(())
    }

    /// Says whether the failure repeated.
    pub(super) fn triage(&mut self, original: Original, failure: Failure) -> Result<bool> {
        let (campaign, start) = (self.campaign, Instant::now());
        aliases::learn_once(campaign, self.testbed)?;
        let known_from = campaign.backlog().known_from(&failure.signature);
        let mut triage = Triage {
            testbed: &mut Observed {
                counts_ir: matches!(original, Original::Module(..)),
                ..Observed::new(campaign, self.testbed)
            },
            findings: &mut Filing { campaign, confirmer: self.confirmer, original: &original, known_from },
            knowledge: &campaign.knowledge,
        };
        let triaged = match &original {
            Original::Steps(input, _) => triage.run(input, failure)?,
            Original::Module(_, file) => triage.run_on_module(file.clone(), failure)?,
        };
        if let (Original::Module(module, _), Triaged::Filed(id)) = (&original, &triaged) {
            campaign.ledger().add_files(campaign.folder, id, std::slice::from_ref(&module.source))?;
        }
        let seconds = start.elapsed().as_secs_f64();
        campaign.count(|counts| {
            counts.reduced += 1;
            counts.seconds += seconds;
            match &triaged {
                Triaged::Filed(_) => {}
                Triaged::InBaseline => counts.in_baseline += 1,
                Triaged::NotRepeated(signature) => counts.not_repeated.count(signature.clone()),
            }
        });
        Ok(!matches!(triaged, Triaged::NotRepeated(_)))
    }

    /// Saves one reduced input for each way in which kernelsmith itself fails.
    fn report_fault(&mut self, input: &Input, failure: &Failure) -> Result<()> {
        let (campaign, signature) = (self.campaign, &failure.signature);
        if !campaign.backlog().is_first(signature) {
            return Ok(());
        }
        let (goal, mut testbed) =
            (Goal { failure: failure.clone(), regression: false }, Observed::new(campaign, self.testbed));
        let reduced = reduce_steps(input, FAULT_REDUCTION_BUDGET, |candidate| goal.is_met_by(&mut testbed, candidate))?;
        let path = campaign.folder.save_fault(signature, &reduced.minimal.to_bytes())?;
        let path = path.display();
        campaign
            .progress
            .say(&format!("a fault in kernelsmith, not in LLVM: {signature:#} (kernelsmith replay --input {path})"));
        Ok(())
    }
}
