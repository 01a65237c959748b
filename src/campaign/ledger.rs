//! The findings of a folder: one for each cause, with one witness for each further message.

use std::collections::HashMap;
use std::{fs, mem};

use anyhow::Result;
use kernelsmith_triage::{Alias, Cause, Sighting};

use crate::report;
use crate::store::{Build, Files, Finding, Folder, SourceFile, Witness, Writer, checksum};

/// Enough for every opcode that one bug about a type can name, and a bound on disk use.
const MAX_WITNESSES: usize = 100;

/// Where a reduced failure belongs.
#[derive(Debug, PartialEq, Eq)]
pub enum Place {
    NewFinding,
    /// It is a new message of the finding with this id.
    Witness(String),
    /// The finding with this id says it all.
    Known(String),
}

pub struct Ledger {
    findings: Vec<Finding>,
    /// The build of the campaign, if there is one, which decides what counts as fixed.
    fuzzed: Option<Build>,
    /// What that build calls the failures of other builds, each with the id of its finding.
    aliases: Vec<(String, Alias)>,
    /// For each id, the hits that its file doesn't have yet.
    hits: HashMap<String, u64>,
}

impl Ledger {
    pub fn read(folder: &Folder, fuzzed: Option<&Build>) -> Result<Self> {
        Ok(Self { findings: folder.findings()?, fuzzed: fuzzed.cloned(), aliases: Vec::new(), hits: HashMap::new() })
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn get(&self, id: &str) -> &Finding {
        self.findings.iter().find(|finding| finding.id == id).expect("ids come from this ledger")
    }

    /// Those that are not fixed, and those whose return nobody wants to hear of.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().filter(|it| !it.is_fixed(self.fuzzed.as_ref()) || it.is_dismissed(&self.findings))
    }

    pub fn add_alias(&mut self, id: &str, alias: Alias) {
        self.aliases.push((id.into(), alias));
    }

    /// A fixed finding takes nothing in, so that a bug which returns is reported again.
    pub fn place(&self, cause: &Cause) -> Place {
        let alias = self.aliases.iter().find(|(_, alias)| alias.covers(cause));
        let owner = self.findings.iter().find(|finding| finding.is_repeated_by(cause));
        // Two bugs that a retest has told apart never take in each other's reproducers.
        let may_take = |it: &&Finding| it.is_repeated_by(cause) || owner.is_none_or(|owner| !owner.was_parted_from(it));
        match (place_among(self.open_findings().filter(may_take), cause), alias) {
            (Place::Witness(_) | Place::NewFinding, Some((id, _))) => Place::Known(id.clone()),
            (place, _) => place,
        }
    }

    /// The id of an open finding that accounts for a failure which has not been reduced.
    pub fn recognise(&mut self, sighting: &Sighting, counts_as_hit: bool) -> Option<String> {
        let found = self.open_findings().find(|finding| finding.causes().any(|cause| cause.accounts_for(sighting)));
        let id = found?.id.clone();
        if counts_as_hit {
            *self.hits.entry(id.clone()).or_default() += 1;
        }
        Some(id)
    }

    /// Lists those of the user's files in the finding `id` that fail as they are.
    pub fn add_files(&mut self, folder: &Writer, id: &str, sources: &[SourceFile]) -> Result<()> {
        if sources.iter().all(|source| source.mutated) || !folder.has_entry(id) {
            return Ok(());
        }
        self.update(folder, id, |finding| {
            sources.iter().for_each(|source| finding.add_file(source));
            Ok(())
        })
    }

    pub fn save_hits(&mut self, folder: &Writer) -> Result<()> {
        for (id, hits) in mem::take(&mut self.hits) {
            // The user may have renamed or deleted it meanwhile.
            if folder.has_entry(&id) {
                self.update(folder, &id, |finding| {
                    finding.hits += hits;
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Whether a failure with this cause would belong to a finding that is fixed.
    pub fn has_fixed(&self, cause: &Cause) -> bool {
        let fixed = self.findings.iter().filter(|finding| finding.is_fixed(self.fuzzed.as_ref()));
        place_among(fixed, cause) != Place::NewFinding
    }

    /// Whether a campaign has filed the cause of `fixed` anew, since that was last seen to be fixed.
    pub fn has_found_again(&self, fixed: &Finding) -> bool {
        let mut later = self.findings.iter().filter(|other| other.follows_fix && other.time > fixed.last_fixed());
        later.any(|other| other.id != fixed.id && place_among([fixed].into_iter(), &other.cause) != Place::NewFinding)
    }

    /// Saves a new finding with its `files`, its source and its report, and gives its id.
    pub fn add(&mut self, folder: &Writer, mut finding: Finding, mut files: Files) -> Result<String> {
        finding.id = self.free_id(folder, &finding.id);
        files.extend(finding.source.iter().map(|source| (Finding::SOURCE.into(), source.text.clone().into())));
        finding.checksums = files.iter().map(|(name, contents)| (name.clone(), checksum(contents))).collect();
        let (_, reduced) = files.iter().find(|(name, _)| name == Finding::REDUCED).expect("a finding has a program");
        let report = report::bug_report(&finding, &String::from_utf8_lossy(reduced));
        files.extend([
            (Finding::REPORT.into(), report.into()),
            (Finding::FILE.into(), serde_json::to_vec_pretty(&finding)?),
        ]);
        self.create(folder, finding, &files)
    }

    /// Saves a finding of `other` with its `files`, and gives its id here.
    pub fn add_copy(&mut self, folder: &Writer, other: &Folder, theirs: &Finding, mut files: Files) -> Result<String> {
        let finding = Finding { id: self.free_id(folder, &theirs.id), former_id: None, ..theirs.clone() };
        // It comes last, and so replaces the earlier copy.
        files.push((Finding::FILE.into(), other.with_added_keys(theirs, &finding)?));
        self.create(folder, finding, &files)
    }

    fn create(&mut self, folder: &Writer, finding: Finding, files: &Files) -> Result<String> {
        folder.create_finding(&finding.id, files)?;
        let id = finding.id.clone();
        self.findings.push(finding);
        Ok(id)
    }

    /// `name`, with a number if anything has or had that name.
    fn free_id(&self, folder: &Folder, name: &str) -> String {
        let is_free = |id: &String| {
            let goes_by_it = |finding: &Finding| finding.id == *id || finding.former_id.as_ref() == Some(id);
            !folder.has_entry(id) && !self.findings.iter().any(goes_by_it)
        };
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        std::iter::once(name.into()).chain(numbered).find(is_free).expect("the numbers don't end")
    }

    /// Saves `text` as a witness of the finding `id`, in a file that is named here.
    pub fn add_witness(&mut self, folder: &Writer, id: &str, mut witness: Witness, text: &str) -> Result<()> {
        self.update(folder, id, |finding| {
            let mut names = (finding.witnesses.len() + 1..)
                .map(|number| format!("witnesses/{number:02}-{}.ll", witness.cause.slug()));
            witness.file = names.find(|name| !folder.file_of(finding, name).exists()).expect("the numbers don't end");
            folder.write_file_of(finding, &witness.file, text.as_bytes())?;
            finding.checksums.insert(witness.file.clone(), checksum(text.as_bytes()));
            finding.witnesses.push(witness);
            Ok(())
        })
    }

    /// Changes the finding `id`, and writes its report again unless that has been edited.
    pub fn update(&mut self, folder: &Writer, id: &str, change: impl FnOnce(&mut Finding) -> Result<()>) -> Result<()> {
        // Someone may have edited it meanwhile.
        let home = folder.home_of(self.get(id));
        let mut stored = Finding::read(&home)?;
        stored.follow_renames(&self.findings);
        let finding = self.findings.iter_mut().find(|finding| finding.id == id);
        let finding = finding.expect("ids come from this ledger");
        *finding = stored;
        let (before, may_write_report) = (serde_json::to_value(&finding)?, has_own_report(folder, finding));
        change(finding)?;
        if serde_json::to_value(&finding)? == before {
            return Ok(());
        }
        // The report goes first, since one without a checksum is recognised only beside the finding as it was.
        if let Some(reduced) = finding.trusted_reduced(&home).filter(|_| may_write_report) {
            folder.write_file_of(finding, Finding::REPORT, report::bug_report(finding, &reduced).as_bytes())?;
        }
        folder.save_finding(finding)
    }
}

/// Where a failure with this cause belongs, if there were only these findings.
pub fn place_among<'a>(mut findings: impl Iterator<Item = &'a Finding> + Clone, cause: &Cause) -> Place {
    if let Some(finding) = findings.clone().find(|finding| finding.is_repeated_by(cause)) {
        return Place::Known(finding.id.clone());
    }
    // Only the first cause counts here: a chain of similar witnesses can lead anywhere.
    match findings.find(|finding| finding.cause.explains(cause)) {
        Some(it) if it.witnesses.len() < MAX_WITNESSES => Place::Witness(it.id.clone()),
        Some(it) => Place::Known(it.id.clone()),
        None => Place::NewFinding,
    }
}

/// Whether writing a finding's report would lose nothing, since there is none or nobody has edited it.
pub fn has_own_report(folder: &Folder, finding: &Finding) -> bool {
    let path = folder.file_of(finding, Finding::REPORT);
    let reduced = folder.read_text(finding, Finding::REDUCED).unwrap_or_default();
    fs::read_to_string(&path).map_or(!path.exists(), |report| report::is_unedited_report(&report, finding, &reduced))
}
