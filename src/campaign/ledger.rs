//! The findings of a folder: one for each cause, with one witness for each further message.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;
use kernelsmith_triage::{Alias, Cause, Place};

use crate::store::{Build, Files, Finding, Folder, Witness, Writer};
use crate::{files, report};

/// Enough for every opcode that one bug about a type can name, and a bound on disk use.
const MAX_WITNESSES: usize = 100;

pub struct Ledger {
    findings: Vec<Finding>,
    /// The build of the campaign, if there is one, which decides what counts as fixed.
    fuzzed: Option<Build>,
    /// What that build calls the failures of other builds, each with the id of its finding.
    aliases: Vec<(String, Alias)>,
}

impl Ledger {
    pub fn read(folder: &Folder, fuzzed: Option<&Build>) -> Result<Self> {
        Ok(Self { findings: folder.findings()?, fuzzed: fuzzed.cloned(), aliases: Vec::new() })
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Those that are not fixed.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.is_fixed(self.fuzzed.as_ref()))
    }

    pub fn add_alias(&mut self, id: &str, alias: Alias) {
        self.aliases.push((id.into(), alias));
    }

    /// A fixed finding takes nothing in, so that a bug which returns is reported again.
    pub fn place(&self, cause: &Cause) -> Place {
        let shows_it = |finding: &&Finding| finding.causes().any(|known| known.is_repeated_by(cause));
        if let Some(finding) = self.open_findings().find(shows_it) {
            return Place::Known(finding.id.clone());
        }
        if let Some((id, _)) = self.aliases.iter().find(|(_, alias)| alias.covers(cause)) {
            return Place::Known(id.clone());
        }
        // Only the first cause counts here: a chain of similar witnesses can lead anywhere.
        match self.open_findings().find(|finding| finding.cause.explains(cause)) {
            Some(it) if it.witnesses.len() < MAX_WITNESSES => Place::Witness(it.id.clone()),
            Some(it) => Place::Known(it.id.clone()),
            None => Place::NewFinding,
        }
    }

    /// Saves a finding with its `files`, under an id that is free, and gives that id.
    pub fn add(&mut self, folder: &Writer, mut finding: Finding, mut files: Files) -> Result<String> {
        let name = finding.id.clone();
        for number in 2.. {
            if self.findings.iter().all(|it| it.id != finding.id) {
                break;
            }
            finding.id = format!("{name}-{number}");
        }
        let reduced = files.iter().find(|(name, _)| name == Finding::REDUCED);
        let reduced = reduced.map_or_else(Default::default, |it| String::from_utf8_lossy(&it.1));
        // They come last, and so replace any earlier copy.
        let written = written_from(&finding, &reduced)?;
        files.extend(written.map(|(name, text)| (name.into(), text.into_bytes())));
        folder.create_finding(&finding.id, &files)?;
        let id = finding.id.clone();
        self.findings.push(finding);
        Ok(id)
    }

    /// Saves `text` as a witness of the finding `id`, in a file that is named here.
    pub fn add_witness(&mut self, folder: &Writer, id: &str, mut witness: Witness, text: &str) -> Result<()> {
        self.update(folder, id, |finding| {
            let number = finding.witnesses.len() + 1;
            witness.file = format!("witnesses/{number:02}-{}.ll", witness.cause.slug());
            folder.write_file_of(finding, &witness.file, text.as_bytes())?;
            finding.witnesses.push(witness);
            Ok(())
        })
    }

    /// Changes the finding `id`, and writes again what is made from it.
    pub fn update(&mut self, folder: &Writer, id: &str, change: impl FnOnce(&mut Finding) -> Result<()>) -> Result<()> {
        let finding = self.findings.iter_mut().find(|finding| finding.id == id);
        let finding = finding.expect("ids come from this ledger");
        change(finding)?;
        let reduced = folder.read_text(finding, Finding::REDUCED)?;
        for (name, text) in written_from(finding, &reduced)? {
            folder.write_file_of(finding, name, text.as_bytes())?;
        }
        Ok(())
    }

    /// Takes in another campaign's findings, and gives the id here for each of its ids.
    pub fn absorb(&mut self, folder: &Writer, other: &Folder) -> Result<HashMap<String, String>> {
        let mut ids = HashMap::new();
        for finding in Self::read(other, self.fuzzed.as_ref())?.open_findings() {
            let id = match self.place(&finding.cause) {
                Place::NewFinding => self.add(folder, finding.clone(), files_of(other, finding)?)?,
                Place::Witness(id) | Place::Known(id) => id,
            };
            for witness in finding.reproducers() {
                if !matches!(self.place(&witness.cause), Place::Known(_)) {
                    let text = other.read_text(finding, &witness.file)?;
                    self.add_witness(folder, &id, witness, &text)?;
                }
            }
            ids.insert(finding.id.clone(), id);
        }
        Ok(ids)
    }
}

/// The files that follow from a finding and its reduced program. `test.ll` is not among them,
/// since a maintainer adds to it.
fn written_from(finding: &Finding, reduced: &str) -> Result<[(&'static str, String); 2]> {
    Ok([(Finding::FILE, serde_json::to_string_pretty(finding)?), ("report.md", report::bug_report(finding, reduced))])
}

fn files_of(folder: &Folder, finding: &Finding) -> Result<Files> {
    let root = folder.file_of(finding, "");
    let paths = files::files_under(&root, |_| true)?;
    let read = |path: &std::path::PathBuf| {
        let name = path.strip_prefix(&root)?.to_string_lossy().into_owned();
        Ok((name, fs::read(path)?))
    };
    paths.iter().map(read).collect()
}
