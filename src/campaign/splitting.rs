//! Makes findings of the witnesses that a retest has shown to be other bugs.
//!
//! A new finding appears whole before the old one lets go of anything, so an interruption leaves a witness in both
//! at worst. The next retest finishes the move.

use std::fs;

use anyhow::Result;
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::Request;
use kernelsmith_triage::{Cause, Evidence};

use super::confirm::StockTools;
use super::ledger::Ledger;
use super::trial::Trial;
use crate::store::{Build, Files, Finding, Retest, Standing, Witness, Writer, checksum};
use crate::{files, report};

/// One finding, with what each build has made of its reproducers.
pub struct Splitting<'a> {
    pub folder: &'a Writer,
    pub finding: &'a mut Finding,
    pub builds: &'a [LlvmBuild],
    /// In the order of `builds`.
    pub trials: &'a [Trial],
}

impl Splitting<'_> {
    /// Makes one finding for each fate that differs from the reduced program's, and gives their ids.
    pub fn run(mut self, ledger: &mut Ledger) -> Result<Vec<String>> {
        self.release(ledger, &self.moved_already(ledger))?;
        let mut leaving = self.finding.witnesses.clone();
        leaving.retain(|witness| self.differ(&witness.file, Finding::REDUCED));
        let mut ids = Vec::new();
        while !leaving.is_empty() {
            let first = leaving.remove(0);
            let Some((build, evidence)) = self.evidence_for(&first)? else {
                let path = self.folder.file_of(self.finding, &first.file);
                let remedy = "to make it a finding, retest on the build that it was found in too";
                eprintln!("note: {} is another bug, and no build here shows it; {remedy}", path.display());
                continue;
            };
            let alike = leaving.extract_if(.., |other| !self.differ(&first.file, &other.file)).collect();
            let group = [vec![first], alike].concat();
            let finding = self.new_finding(&group, &build, &evidence)?;
            let files = self.files(&finding, &group, &evidence)?;
            let id = ledger.add(self.folder, finding, files)?;
            self.release(ledger, &group)?;
            eprintln!("note: {} of {} has another fate, and is now the finding {id}", group[0].file, self.finding.id);
            ids.push(id);
        }
        Ok(ids)
    }

    fn differ(&self, one: &str, other: &str) -> bool {
        self.trials.iter().any(|trial| trial.tells_apart(one, other))
    }

    /// The witnesses that an interrupted retest, or a merge, has left here as well as in their own finding.
    fn moved_already(&self, ledger: &Ledger) -> Vec<Witness> {
        let parts = ledger.findings().iter().filter(|other| other.split_from.as_ref() == Some(&self.finding.id));
        let text = |finding, reproducer: &Witness| self.folder.read_text(finding, &reproducer.file).ok();
        let texts: Vec<String> = parts.flat_map(|part| part.reproducers().filter_map(|it| text(part, &it))).collect();
        let has_moved = |witness: &&Witness| text(self.finding, witness).is_some_and(|text| texts.contains(&text));
        self.finding.witnesses.iter().filter(has_moved).cloned().collect()
    }

    fn release(&mut self, ledger: &mut Ledger, witnesses: &[Witness]) -> Result<()> {
        if witnesses.is_empty() {
            return Ok(());
        }
        self.finding.forget(witnesses);
        ledger.update(self.folder, &self.finding.id, |stored| {
            stored.forget(witnesses);
            Ok(())
        })?;
        // A file that is left over does no harm.
        witnesses.iter().for_each(|witness| drop(fs::remove_file(self.folder.file_of(self.finding, &witness.file))));
        Ok(())
    }

    /// A witness is stored without its evidence, so it has to fail again: at best as it did, and where it was found.
    fn evidence_for(&self, witness: &Witness) -> Result<Option<(LlvmBuild, Evidence)>> {
        let found_in = witness.build.as_ref().unwrap_or(&self.finding.build);
        let failing = self.builds.iter().zip(self.trials).filter(|(_, trial)| trial.fails(&witness.file) == Some(true));
        let mut shown = Vec::new();
        for (build, _) in failing {
            shown.extend(self.run_on(build, witness)?);
        }
        let fails_as_it_did = |evidence: &Evidence| evidence.failure.signature == witness.cause.signature;
        // The linked LLVM is always at hand. No other build is run unasked, since a folder can name any program.
        if found_in.linked && self.trials.iter().all(|trial| !trial.build.linked) {
            shown.extend(self.run_on(&LlvmBuild::linked(), witness)?.filter(|(_, evidence)| fails_as_it_did(evidence)));
        }
        let merit = |(build, evidence): &(LlvmBuild, Evidence)| {
            (fails_as_it_did(evidence), Build::of(build).has_place_of(found_in))
        };
        Ok(shown.into_iter().max_by_key(merit))
    }

    fn run_on(&self, build: &LlvmBuild, witness: &Witness) -> Result<Option<(LlvmBuild, Evidence)>> {
        let module = files::read_ir(&self.folder.file_of(self.finding, &witness.file))?;
        let mut runner = Runner::new(build, Isolation::Fresh)?;
        let outcome = runner.run(&Request { artefacts: true, ..Request::ir(module) })?;
        let Some(mut evidence) = Evidence::at(witness.level, outcome) else { return Ok(None) };
        evidence.add_assembly(|request| Ok(runner.run(request)?))?;
        Ok(Some((build.clone(), evidence)))
    }

    /// The first of `group` is its reduced program, and the others are its witnesses.
    fn new_finding(&self, group: &[Witness], build: &LlvmBuild, evidence: &Evidence) -> Result<Finding> {
        let (first, failure) = (&group[0], &evidence.failure);
        let cause = Cause { verdict: failure.verdict(), signature: failure.signature.clone(), ..first.cause.clone() };
        let mut finding = Finding {
            witnesses: group[1..].into(),
            split_from: Some(self.finding.id.clone()),
            // This lets `merge` see one finding where two copies of a folder were retested.
            time: self.finding.time,
            ..Finding::of(&cause, evidence, &Build::of(build), &mut StockTools { build, device: None })?
        };
        for trial in self.trials.iter().filter(|trial| trial.fails(&first.file).is_some()) {
            // A fix counted only if every witness passed, so a failure in its place is a return.
            let is_fix_there = |it: &&Retest| it.standing == Standing::Fixed && it.build.has_place_of(&trial.build);
            finding.retests.extend(self.finding.retests.iter().rfind(is_fix_there).cloned());
            finding.record(trial.result_for(&first.file));
        }
        Ok(finding)
    }

    /// The reproducers keep their text, with any edits.
    fn files(&self, finding: &Finding, group: &[Witness], evidence: &Evidence) -> Result<Files> {
        let mut files = vec![(
            Finding::TEST.into(),
            report::lit_test(finding, &evidence.reproducer, evidence.assembly.as_deref()).into(),
        )];
        for (now, before) in finding.reproducers().zip(group) {
            files.push((now.file, self.folder.read_text(self.finding, &before.file)?.into()));
        }
        let mut rest = self.finding.clone();
        rest.forget(group);
        if !self.folder.has_room_for_added_keys(&rest)? {
            let stored = self.folder.read_text(self.finding, Finding::FILE)?;
            files.push((format!("finding.{}.json", checksum(stored.as_bytes())), stored.into()));
        }
        Ok(files)
    }
}
