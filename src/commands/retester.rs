//! Judges how a finding fares on one build.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Failure, Guarantees, Outcome, Request, Signature, Skip, SkipReason, Verdict};
use kernelsmith_triage::{Likeness, Naming};

use super::verdicts;
use crate::campaign::{Stock, Trial, stock_result};
use crate::store::{Build, Finding, Retest, Standing, Witness, checksum, now};
use crate::{files, report};

pub struct Retester {
    llvm: LlvmBuild,
    runner: Runner,
}

impl Retester {
    pub fn new(llvm: LlvmBuild) -> Result<Self> {
        Ok(Self { runner: Runner::new(&llvm, Isolation::Fresh)?, llvm })
    }

    pub fn build(&self) -> Build {
        Build::of(&self.llvm)
    }

    /// Trusts each edited reproducer of the finding in the folder `home` from now on, if it shows the bug on this build.
    pub fn accept_edits(&mut self, home: &Path, finding: &mut Finding) -> Result<()> {
        let edited: Vec<Witness> = finding.reproducers().filter(|it| !finding.is_trusted(home, it)).collect();
        for reproducer in edited {
            if let Ok(contents) = fs::read(home.join(&reproducer.file))
                && self.judge(home, finding, &reproducer)?.0 == Standing::StillFails
            {
                finding.accepted_edits.insert(reproducer.file, checksum(&contents));
            }
        }
        Ok(())
    }

    /// Runs the reduced program and every witness.
    pub fn trial(&mut self, home: &Path, finding: &Finding) -> Result<Trial> {
        let mut results = BTreeMap::new();
        for reproducer in finding.reproducers() {
            results.insert(reproducer.file.clone(), self.judge(home, finding, &reproducer)?);
        }
        Ok(Trial { build: self.build(), results })
    }

    /// The result for the reduced program alone.
    pub fn reduced(&mut self, home: &Path, finding: &Finding) -> Result<Retest> {
        let (standing, detail) = self.judge(home, finding, &finding.reduced())?;
        Ok(Retest { build: self.build(), standing, detail, time: now() })
    }

    /// A file that has changed can still show the bug, but it can't show that the bug has gone.
    fn judge(&mut self, home: &Path, finding: &Finding, reproducer: &Witness) -> Result<(Standing, String)> {
        let outcome = self.run(home, reproducer)?;
        let (standing, detail) = match outcome.failure() {
            None => judge_success(reproducer.cause.verdict, &outcome),
            Some(failure) if self.is_same(finding, reproducer, failure, &outcome)? => {
                (Standing::StillFails, String::new())
            }
            Some(failure) => judge_other_failure(failure),
        };
        if matches!(standing, Standing::StillFails | Standing::Unreadable) || finding.is_trusted(home, reproducer) {
            return Ok((standing, detail));
        }
        let remedy = "restore it, or retest it on a build that has the bug";
        Ok((
            Standing::Unreadable,
            format!("{} was edited or cut short since it showed the bug; {remedy}", reproducer.file),
        ))
    }

    fn run(&mut self, home: &Path, reproducer: &Witness) -> Result<Outcome> {
        let (level, guarantees) = (reproducer.level, Guarantees::to_see(&reproducer.cause.signature));
        match files::read_ir(&home.join(&reproducer.file)) {
            Ok(module) => {
                Ok(self.runner.run(&Request { artefacts: true, guarantees, ..Request::reproducer(module, level) })?)
            }
            Err(error) => Ok(verdicts::unreadable(&error)),
        }
    }

    /// A crash of the reproducer is the finding's own, unless names of one kind say otherwise.
    fn is_same(&self, finding: &Finding, reproducer: &Witness, failure: &Failure, outcome: &Outcome) -> Result<bool> {
        if reproducer.file != Finding::REDUCED {
            return Ok(failure.signature == reproducer.cause.signature);
        }
        let mut likeness = likeness_to(finding, failure);
        // The build's own `llc` may name the crash in the way that the finding knows.
        if likeness == Likeness::Incomparable
            && self.llvm.is_in_process()
            && let Some(program) = &outcome.original
            && let Stock::Fails(stock) = stock_result(&self.llvm, program, finding.level, &failure.signature)?
        {
            likeness = likeness.max(likeness_to(finding, &stock));
        }
        Ok(matches!(likeness, Likeness::Same | Likeness::Incomparable))
    }
}

fn likeness_to(finding: &Finding, failure: &Failure) -> Likeness {
    let now = Naming { signature: &failure.signature, stack: &failure.stack };
    let own = Naming { signature: &finding.signature, stack: &finding.stack }.likeness(now);
    // Stock tools may have failed in another way, and the first findings of format 1 count that as a repeat too.
    let is_own =
        |stock: &&Signature| finding.stock_repeats == Some(true) && stock.verdict() == finding.signature.verdict();
    let stock = finding.stock_signature.iter().filter(is_own).map(|name| Naming::without_stack(name).likeness(now));
    stock.fold(own, Likeness::max)
}

fn judge_success(verdict: Verdict, outcome: &Outcome) -> (Standing, String) {
    let needed = |skip: &&Skip| match verdict {
        _ if verdict.needs_comparison() => true,
        Verdict::Invalid => skip.reason == SkipReason::NotValidated,
        _ => false,
    };
    match outcome.skip().filter(needed).map(report::skip_note) {
        Some(why) => (Standing::NotJudged, why),
        None => (Standing::Fixed, String::new()),
    }
}

fn judge_other_failure(Failure { signature, message, .. }: &Failure) -> (Standing, String) {
    match signature.verdict() {
        Verdict::BadInput => (Standing::Unreadable, message.lines().next().unwrap_or_default().into()),
        Verdict::OurFault => (Standing::NotJudged, signature.to_string()),
        Verdict::Unsupported => (Standing::Refused, format!("{signature:#}")),
        _ => (Standing::Changed, signature.to_string()),
    }
}
