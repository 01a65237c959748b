//! The experiments of a survey. Each asks only whether the build can read a program, and no message is looked at.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::{Result, bail};
use kernelsmith_generator::{GrammarPart, Program, Triple, other_spellings};
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Depth, Dialect, Failure, Level, Levels, Outcome, Request, Verdict};

use crate::program;

/// So many parts share a program. Fewer would cost more runs of a build's tools, and more would slow bisecting.
const PARTS_PER_PROGRAM: usize = 256;

struct Survey {
    runner: RefCell<Runner>,
    /// What is known so far. Each experiment builds on it.
    dialect: Dialect,
}

/// What a build takes.
pub fn survey(build: &LlvmBuild) -> Result<Dialect> {
    let runner = Runner::new(build, Isolation::Forking)?.into();
    let mut survey = Survey { runner, dialect: Dialect::default() };
    let mut newest = Vec::new();
    for family in Triple::families() {
        newest.extend(survey.family(family)?);
    }
    // 32-bit kernels have the same rows as 64-bit ones.
    newest.dedup_by_key(|triple| GrammarPart::rows(*triple));
    survey.parts(newest[0], &GrammarPart::extensions())?;
    for triple in newest {
        survey.parts(triple, &GrammarPart::features())?;
        for rows in GrammarPart::rows(triple).chunks(PARTS_PER_PROGRAM) {
            survey.parts(triple, rows)?;
        }
    }
    Ok(survey.dialect)
}

/// Only `bad-input` is a refusal. A build that fails in another way has a bug, which a campaign should meet.
fn refusal(outcome: &Outcome) -> Option<&Failure> {
    outcome.failures.iter().find(|failure| failure.verdict() == Verdict::BadInput)
}

impl Survey {
    /// Surveys the triples of one family. Gives the newest that the build takes, which has the most rows.
    fn family(&mut self, family: Triple) -> Result<Option<Triple>> {
        let is_taken = self.takes(family, &[], &self.dialect)? || self.amend(family, &[])?;
        let outcome = self.read(&Program::example(family, &[], &self.dialect), true)?;
        if !is_taken {
            let reason = refusal(&outcome).map_or("", |refusal| &refusal.message);
            let Some(feature) = family.feature() else { bail!("it refuses the simplest kernel: {reason}") };
            self.dialect.lacks.features.insert(feature.name().into());
            return Ok(None);
        }
        self.dialect.layouts.extend(outcome.layout.map(|layout| (family.to_string(), layout)));
        let mut newest = family;
        for triple in family.versions() {
            if self.takes(triple, &[], &self.dialect)? {
                newest = triple;
            } else {
                self.dialect.lacks.triples.insert(triple.to_string());
            }
        }
        Ok(Some(newest))
    }

    /// Tries the parts together, and bisects down to those that the build refuses.
    fn parts(&mut self, triple: Triple, parts: &[GrammarPart]) -> Result<()> {
        if self.takes(triple, parts, &self.dialect)? {
            return Ok(());
        }
        if let &[part] = parts {
            if !self.amend(triple, parts)? {
                self.switch_off(part);
            }
            return Ok(());
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        self.parts(triple, first)?;
        self.parts(triple, second)
    }

    fn switch_off(&mut self, part: GrammarPart) {
        let lacks = &mut self.dialect.lacks;
        match part {
            GrammarPart::Extension(extension) => lacks.extensions.insert(<&str>::from(extension).into()),
            GrammarPart::Feature(feature) => lacks.features.insert(feature.name().into()),
            GrammarPart::Row(row) => lacks.rows.insert(row.name().into()),
        };
    }

    /// Looks for a spelling, for tokens or for both, with which the build takes an example that it has refused.
    fn amend(&mut self, triple: Triple, parts: &[GrammarPart]) -> Result<bool> {
        let example = Program::example(triple, parts, &self.dialect);
        let mut candidates = vec![self.dialect.clone()];
        for name in example.names() {
            for &spelling in other_spellings(name) {
                let mut respelt = self.dialect.clone();
                respelt.spellings.insert(name.into(), spelling.into());
                candidates.push(respelt);
            }
        }
        let intrinsics = example.intrinsics().into_iter().map(String::from);
        let without_tokens: BTreeSet<String> = intrinsics.filter(|it| !self.dialect.convergent.contains(it)).collect();
        for mut candidate in candidates {
            // A token does no harm where none is needed. So every call gets one, and then each intrinsic does without.
            candidate.convergent.extend(without_tokens.clone());
            if !self.takes(triple, parts, &candidate)? {
                continue;
            }
            for name in without_tokens {
                candidate.convergent.remove(&name);
                if !self.takes(triple, parts, &candidate)? {
                    candidate.convergent.insert(name);
                }
            }
            self.dialect = candidate;
            return Ok(true);
        }
        Ok(false)
    }

    /// The linked LLVM has to take the example too, since it builds and runs every program.
    fn takes(&self, triple: Triple, parts: &[GrammarPart], dialect: &Dialect) -> Result<bool> {
        let example = Program::example(triple, parts, dialect);
        let is_hopeless = example.extensions().iter().any(|&name| dialect.lacks.extensions.contains(name));
        Ok(!is_hopeless && program::verifies(&example) && refusal(&self.read(&example, false)?).is_none())
    }

    fn read(&self, example: &Program, artefacts: bool) -> Result<Outcome> {
        let request = Request::ir(program::text(example));
        let request = Request { depth: Depth::Read, levels: Levels::Only(Level::O0), artefacts, ..request };
        let outcome = self.runner.borrow_mut().run(&request)?;
        // Such an answer says nothing of the build, and must not get into the cache.
        if let Some(fault) = outcome.failures.iter().find(|failure| failure.verdict() == Verdict::OurFault) {
            bail!("asking what it takes failed: {}", fault.message);
        }
        Ok(outcome)
    }
}
