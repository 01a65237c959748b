//! The experiments of a survey. Each asks only whether the build takes a program, and no message is looked at.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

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
    survey.parts(newest[0], &GrammarPart::extensions())?;
    // Kernels share their answers, and so do shaders, so each later family is asked only for what is its own.
    let mut asked = HashSet::new();
    for triple in newest {
        let mut is_new = |part: &GrammarPart| asked.insert((triple.is_vulkan(), *part));
        let features: Vec<GrammarPart> = GrammarPart::features().into_iter().filter(&mut is_new).collect();
        let rows: Vec<GrammarPart> = GrammarPart::rows(triple).into_iter().filter(&mut is_new).collect();
        survey.parts(triple, &features)?;
        let mut newer: Vec<(&str, GrammarPart)> =
            rows.iter().filter_map(|&row| Some((row.name_as_gain()?, row))).collect();
        newer.dedup_by_key(|(name, _)| *name);
        for (name, row) in newer {
            survey.gain(triple, name, row)?;
        }
        for rows in rows.chunks(PARTS_PER_PROGRAM) {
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
        let outcome = self.run(&Program::example(family, &[], &self.dialect), Depth::Read, true)?;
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

    /// Allows an operation that only later builds have, if this one reads it and does not refuse it on purpose.
    fn gain(&mut self, triple: Triple, name: &str, row: GrammarPart) -> Result<()> {
        self.dialect.gains.insert(name.into());
        let is_read = self.takes(triple, &[row], &self.dialect)?;
        let example = Program::example(triple, &[row], &self.dialect);
        if !is_read || self.run(&example, Depth::Compile, false)?.verdict() == Verdict::Unsupported {
            self.dialect.gains.remove(name);
        }
        Ok(())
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
        Ok(!is_hopeless && program::verifies(&example) && refusal(&self.run(&example, Depth::Read, false)?).is_none())
    }

    fn run(&self, example: &Program, depth: Depth, artefacts: bool) -> Result<Outcome> {
        let request = Request::ir(program::text(example));
        let request = Request { depth, levels: Levels::Only(Level::O0), artefacts, ..request };
        let outcome = self.runner.borrow_mut().run(&request)?;
        // Such an answer says nothing of the build, and must not get into the cache.
        if let Some(fault) = outcome.failures.iter().find(|failure| failure.verdict() == Verdict::OurFault) {
            bail!("asking what it takes failed: {}", fault.message);
        }
        Ok(outcome)
    }
}
