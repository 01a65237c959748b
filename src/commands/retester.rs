//! Judges how a finding fares on one build.

use std::path::Path;

use anyhow::Result;
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Failure, Level, Outcome, Request, Skip, SkipReason, Verdict};
use kernelsmith_triage::{Likeness, Naming};

use super::verdicts;
use crate::campaign::{Stock, stock_result};
use crate::store::{Build, Finding, Retest, Standing};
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

    /// The result for the finding in the folder `home`, which is fixed only if its witnesses are too.
    pub fn with_witnesses(&mut self, home: &Path, finding: &Finding) -> Result<Retest> {
        let result = self.reduced(home, finding)?;
        if result.standing != Standing::Fixed {
            return Ok(result);
        }
        for witness in &finding.witnesses {
            let outcome = self.run(&home.join(&witness.file), witness.level)?;
            if let Some(bug) = outcome.failure().filter(|failure| failure.verdict().is_bug()) {
                let detail = format!("passes, but {} gives {}", witness.file, bug.signature);
                return Ok(Retest { standing: Standing::Changed, detail, ..result });
            }
        }
        Ok(result)
    }

    /// The result for the reduced program alone.
    pub fn reduced(&mut self, home: &Path, finding: &Finding) -> Result<Retest> {
        let outcome = self.run(&home.join(Finding::REDUCED), finding.level)?;
        let (standing, detail) = match outcome.failure() {
            None => judge_success(finding, &outcome),
            Some(failure) if self.is_same(finding, failure, &outcome)? => (Standing::StillFails, String::new()),
            Some(failure) => judge_other_failure(failure),
        };
        Ok(Retest { build: self.build(), standing, detail })
    }

    fn run(&mut self, file: &Path, level: Level) -> Result<Outcome> {
        match files::read_ir(file) {
            Ok(module) => Ok(self.runner.run(&Request { artefacts: true, ..Request::reproducer(module, level) })?),
            Err(error) => Ok(verdicts::unreadable(&error)),
        }
    }

    /// A crash of the reproducer is the finding's own, unless names of one kind say otherwise.
    fn is_same(&self, finding: &Finding, failure: &Failure, outcome: &Outcome) -> Result<bool> {
        let mut likeness = likeness_to(finding, failure);
        // The build's own `llc` may name the crash in the way that the finding knows.
        if likeness == Likeness::Incomparable
            && self.llvm.is_in_process()
            && let Some(reproducer) = &outcome.original
            && let Stock::Fails(stock) = stock_result(&self.llvm, reproducer, finding.level, failure.verdict())?
        {
            likeness = likeness.max(likeness_to(finding, &stock));
        }
        Ok(matches!(likeness, Likeness::Same | Likeness::Incomparable))
    }
}

fn likeness_to(finding: &Finding, failure: &Failure) -> Likeness {
    let now = Naming { signature: &failure.signature, stack: &failure.stack };
    let own = Naming { signature: &finding.signature, stack: &finding.stack }.likeness(now);
    let stock = finding.stock_signature.iter().map(|signature| Naming::without_stack(signature).likeness(now));
    stock.fold(own, Likeness::max)
}

fn judge_success(finding: &Finding, outcome: &Outcome) -> (Standing, String) {
    let needed = |skip: &&Skip| match finding.verdict {
        verdict if verdict.needs_comparison() => true,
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
