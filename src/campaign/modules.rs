//! A job's work on the user's modules: each file as it is, and then mutants.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::Result;
use kernelsmith_model::{Depth, Failure, IrFile, Level, Levels, Outcome, Reproducer, Request, Subject, Verdict};

use super::filing::Original;
use super::job::Job;
use super::supply::{Feedback, Parent};
use super::user_files::{Reader, UserFile, is_interrupt};
use crate::store::{FileFate, SourceFile, UserModule};

impl Job<'_, '_> {
    pub(super) fn run_file(
        &mut self,
        file: &UserFile,
        reader: &Reader,
        feedback: Option<&Sender<Feedback>>,
    ) -> Result<()> {
        let mut fates = Vec::new();
        match reader.read(file) {
            Ok(commands) => {
                for command in commands {
                    fates.push(self.run_command(command, &file.source, feedback)?);
                }
            }
            Err(error) if is_interrupt(&error) => return Err(error),
            Err(error) => fates.push((FileFate::Unusable, format!("{error:#}"))),
        }
        // A mutant from the corpus is none of the user's files.
        if let Some((fate, reason)) = fates.into_iter().max().filter(|_| !file.source.mutated) {
            self.campaign.record_file(&file.source.file, fate, reason.lines().next().unwrap_or_default());
        }
        Ok(())
    }

    /// Says what became of the file under one of its commands, and why.
    fn run_command(
        &mut self,
        file: IrFile,
        source: &SourceFile,
        feedback: Option<&Sender<Feedback>>,
    ) -> Result<(FileFate, String)> {
        if file.expects_failure {
            return Ok((FileFate::ExpectedToFail, String::new()));
        }
        let outcome = self.testbed.run(&Request { artefacts: true, ..Request::ir(file.clone()) })?;
        let reason = outcome.failure().map(|failure| failure.message.clone()).unwrap_or_default();
        let Some(reproducer) = outcome.original.clone().filter(|_| outcome.verdict() != Verdict::BadInput) else {
            return Ok((FileFate::Unusable, reason));
        };
        let module =
            Arc::new(UserModule { source: source.clone(), reproducer, own_extensions: file.flags.extensions.len() });
        let answer = self.judge_module(&module, &outcome)?;
        feedback.inspect(|supply| drop(supply.send(answer)));
        let mut bugs: Vec<&Failure> = outcome.failures.iter().filter(|failure| failure.verdict().is_bug()).collect();
        bugs.dedup_by_key(|bug| &bug.signature);
        let mut fate = match outcome.verdict() {
            Verdict::Ok => FileFate::Passes,
            Verdict::Unsupported => FileFate::Refused,
            _ => FileFate::Unusable,
        };
        // Whatever the budget, each failure of a file has to end in a finding.
        for bug in bugs {
            let pending = self.campaign.pending_module(&module, bug.signature.clone());
            let is_known = self.campaign.recognises_module(&module, bug, &outcome)? || {
                self.campaign.backlog().take_up(pending);
                let triaged = self.triage(Original::Module(&module, file.clone()), bug.clone())?;
                self.campaign.backlog().settle(&bug.signature, triaged);
                triaged
            };
            fate = fate.max(if is_known { FileFate::Fails } else { FileFate::Unsteady });
        }
        Ok((fate, reason))
    }

    /// Has a worker make the mutant, since LLVM's passes can crash, and then runs it.
    pub(super) fn run_mutant(&mut self, parent: &UserModule, number: u64) -> Result<Feedback> {
        let making = Request::new(Subject::Mutant(parent.reproducer.clone(), number));
        let made = self.testbed.run(&Request {
            depth: Depth::Read,
            levels: Levels::Only(Level::O0),
            artefacts: true,
            ..making
        })?;
        let source = SourceFile { mutated: true, ..parent.source.clone() };
        match (made.failure().map(|failure| failure.signature.to_string()), made.original) {
            (None, Some(reproducer)) if !is_same_module(&reproducer, &parent.reproducer) => {
                self.run_module(&Arc::new(UserModule { source, reproducer, ..*parent }))
            }
            (reason, _) => {
                self.campaign.count_unmade(
                    reason.unwrap_or("the rewrites changed nothing, or brought out undefined behaviour".into()),
                );
                Ok(Feedback::default())
            }
        }
    }

    pub(super) fn run_module(&mut self, module: &Arc<UserModule>) -> Result<Feedback> {
        let guarantees = self.campaign.knowledge.read().unwrap().guarantees_to_check(false);
        let outcome = self.testbed.run(&Request {
            guarantees,
            inputs: Request::ONE_INPUT,
            ..Request::ir(module.reproducer.clone())
        })?;
        let answer = self.judge_module(module, &outcome)?;
        let Some(bug) = outcome.failure().filter(|failure| failure.verdict().is_bug()) else { return Ok(answer) };
        if self.campaign.aim.misses(&outcome) {
            self.campaign.count(|counts| counts.off_focus += 1);
        } else if self.campaign.backlog().take_up(self.campaign.pending_module(module, bug.signature.clone())) {
            let repeated = self.triage_mutant(module, bug)?;
            self.campaign.backlog().settle(&bug.signature, repeated);
        } else if self.campaign.recognises_module(module, bug, &outcome)? {
            self.campaign.count(|counts| counts.explained += 1);
        } else if self.campaign.has_budget_for_modules() {
            self.triage_mutant(module, bug)?;
        } else {
            self.campaign.count(|counts| counts.over_budget += 1);
        }
        Ok(answer)
    }

    /// The reducer keeps the extensions of a crash, so those that a rewrite added for nothing have to go first.
    fn triage_mutant(&mut self, module: &UserModule, bug: &Failure) -> Result<bool> {
        let mut file = IrFile::from(module.reproducer.clone());
        for added in (module.own_extensions..file.flags.extensions.len()).rev() {
            let mut without = file.clone();
            without.flags.extensions.remove(added);
            let outcome = self.testbed.run(&Request { depth: Depth::Compile, ..Request::ir(without.clone()) })?;
            if outcome.signature() == Some(&bug.signature) {
                file = without;
            }
        }
        self.triage(Original::Module(module, file), bug.clone())
    }

    /// Counts an outcome, and says what it means for breeding.
    fn judge_module(&mut self, module: &Arc<UserModule>, outcome: &Outcome) -> Result<Feedback> {
        let shot = self.campaign.aim.record(outcome);
        // A lost guarantee hides no other failure.
        let passes = outcome.failures.iter().all(|failure| failure.signature.loss().is_some());
        self.campaign.record_module(module, outcome, passes)?;
        self.campaign.knowledge.write().unwrap().saw_module(outcome);
        let parent = (passes && outcome.instructions > 0).then(|| Parent::Module(module.clone()));
        Ok(self.campaign.aim.feedback(&shot, outcome, parent))
    }
}

/// LLVM starts a module's text with the name of the file that it read.
fn is_same_module(one: &Reproducer, other: &Reproducer) -> bool {
    one.flags == other.flags && one.ir.lines().skip(1).eq(other.ir.lines().skip(1))
}
