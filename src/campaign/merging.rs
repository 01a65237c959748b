//! Takes the findings of one folder into another, with all that people have added to them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use kernelsmith_triage::{Restrictions, Rule};

use super::ledger::{Ledger, Place, has_own_report, place_among};
use super::marking;
use crate::store::{Build, Files, Finding, Folder, State, Writer, checksum};

struct Merging<'a> {
    folder: &'a Writer,
    other: &'a Folder,
    ledger: Ledger,
    fuzzed: Option<&'a Build>,
    /// The ids here of the other folder's own findings. What that folder keeps apart stays apart.
    copies: HashSet<String>,
}

/// Copies the findings, restrictions and pending failures of `other` into `folder`, one finding for each cause.
/// `fuzzed` is the build of the campaign that takes `other` as known, if this is for one.
pub fn carry_over(folder: &Writer, other: &Folder, fuzzed: Option<&Build>) -> Result<()> {
    // A running campaign may turn a pending failure into a finding at any time, so this order misses none.
    let (theirs, mut rules) = (other.pending()?, other.rules_for(fuzzed)?);
    let ids = absorb_findings(folder, other, fuzzed)?;
    rules.retain_mut(|rule| match ids.get(&rule.finding) {
        Some(id) => {
            rule.finding.clone_from(id);
            true
        }
        // A campaign must not avoid a bug of which it has no finding, and a baseline says nothing about other campaigns.
        None => fuzzed.is_none() && rule.finding != Rule::BASELINE,
    });
    folder.save_rules(Restrictions::from_iter(folder.rules_for(fuzzed)?.into_iter().chain(rules)).rules())?;
    let mut pending = folder.pending()?;
    pending.absorb(if fuzzed.is_some() { theirs.into_known() } else { theirs });
    folder.save_pending(&pending)
}

/// Gives the id here for each id of `other`.
fn absorb_findings(folder: &Writer, other: &Folder, fuzzed: Option<&Build>) -> Result<HashMap<String, String>> {
    let mut merging = Merging { folder, other, ledger: Ledger::read(folder, fuzzed)?, fuzzed, copies: HashSet::new() };
    let (findings, mut ids) = (other.findings()?, HashMap::new());
    for theirs in &findings {
        match other.files_of(theirs) {
            Ok(files) => drop(ids.insert(theirs.id.clone(), merging.absorb(theirs, files)?)),
            Err(error) => eprintln!("note: the finding {} is left out: {error:#}", theirs.id),
        }
    }
    for theirs in &findings {
        merging.take_references(theirs, &ids)?;
    }
    Ok(ids)
}

impl Merging<'_> {
    fn absorb(&mut self, theirs: &Finding, files: Files) -> Result<String> {
        let copy = self.candidates().find(|ours| are_copies(ours, theirs));
        let Some(ours) = copy.or_else(|| self.with_cause_of(theirs)).cloned() else {
            // What it says of other findings has to wait until they have their ids here.
            let alone = Finding { state: State::default(), ..theirs.clone() };
            let id = self.ledger.add_copy(self.folder, self.other, &alone, files)?;
            self.copies.insert(id.clone());
            return Ok(id);
        };
        if are_copies(&ours, theirs) {
            self.copies.insert(ours.id.clone());
        }
        // A result holds only for the program that was run.
        if are_copies(&ours, theirs) || self.have_one_program(&ours, theirs) {
            self.ledger.update(self.folder, &ours.id, |ours| {
                ours.absorb_history(theirs);
                // The other machine may have had a clang.
                if let (None, Some(source)) = (&ours.source, &theirs.source)
                    && !self.folder.file_of(ours, Finding::SOURCE).exists()
                {
                    self.folder.write_file_of(ours, Finding::SOURCE, source.text.as_bytes())?;
                    ours.checksums.insert(Finding::SOURCE.into(), checksum(source.text.as_bytes()));
                    ours.source = Some(source.clone());
                }
                Ok(())
            })?;
        }
        self.ledger.add_files(self.folder, &ours.id, &theirs.from)?;
        self.take_witnesses(&ours.id, theirs)?;
        self.take_edits(self.ledger.get(&ours.id), theirs, files)?;
        Ok(ours.id)
    }

    /// Takes the decision about `theirs` and where it was split from, in terms of the ids here.
    fn take_references(&mut self, theirs: &Finding, ids: &HashMap<String, String>) -> Result<()> {
        let Some(id) = ids.get(&theirs.id) else { return Ok(()) };
        if let Some(parent) = theirs.split_from.as_ref().and_then(|parent| ids.get(parent)).filter(|it| *it != id) {
            self.ledger.update(self.folder, id, |ours| {
                ours.split_from = Some(parent.clone());
                Ok(())
            })?;
        }
        let mut state = theirs.state.clone();
        if let Some(original) = state.original_mut()
            && let Some(here) = ids.get(original)
        {
            original.clone_from(here);
        }
        marking::absorb(self.folder, &mut self.ledger, id, state)
    }

    fn candidates(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.ledger.findings().iter().filter(|ours| !self.copies.contains(&ours.id))
    }

    /// The finding here that stands for the same bug. A failure after a fix is another one.
    fn with_cause_of(&self, theirs: &Finding) -> Option<&Finding> {
        let (is_fixed, build) = (theirs.is_fixed(self.fuzzed), self.fuzzed.unwrap_or(&theirs.build));
        // A former witness would otherwise go back into a finding like the one that it was split from.
        let candidates =
            self.candidates().filter(|ours| theirs.split_from.is_none() || ours.cause.is_repeated_by(&theirs.cause));
        let open = candidates.clone().filter(|ours| !is_fixed && !ours.is_fixed(Some(build)));
        if let Place::Witness(id) | Place::Known(id) = place_among(open, &theirs.cause) {
            return Some(self.ledger.get(&id));
        }
        let mut alike = candidates.filter(|ours| ours.is_repeated_by(&theirs.cause));
        alike.find(|ours| match ours.is_fixed(Some(build)) {
            true => is_fixed || theirs.last_failed() <= ours.last_fixed(),
            false => ours.last_failed() <= theirs.last_fixed() && self.have_one_program(ours, theirs),
        })
    }

    fn have_one_program(&self, ours: &Finding, theirs: &Finding) -> bool {
        let program = self.folder.read_text(ours, Finding::REDUCED).ok();
        program.is_some() && program == self.other.read_text(theirs, Finding::REDUCED).ok()
    }

    fn take_witnesses(&mut self, id: &str, theirs: &Finding) -> Result<()> {
        for witness in theirs.reproducers() {
            let build = self.fuzzed.unwrap_or(&theirs.build);
            let is_part = |ours: &Finding| ours.id == id || ours.split_from.as_deref() == Some(id);
            let open = self.ledger.findings().iter().filter(|ours| is_part(ours) || !ours.is_fixed(Some(build)));
            if matches!(place_among(open, &witness.cause), Place::Known(_)) {
                continue;
            }
            if theirs.is_trusted(&self.other.home_of(theirs), &witness) {
                let text = self.other.read_text(theirs, &witness.file)?;
                self.ledger.add_witness(self.folder, id, witness, &text)?;
            } else {
                let path = self.other.file_of(theirs, &witness.file);
                eprintln!("note: {} is missing, edited or damaged, and does not become a witness", path.display());
            }
        }
        Ok(())
    }

    /// Copies each file that is not as we wrote it. Where its name is taken, it gets its checksum into the name.
    fn take_edits(&self, ours: &Finding, theirs: &Finding, files: Files) -> Result<()> {
        let keys_fit = self.folder.copy_added_keys(ours, self.other, theirs)?;
        for (name, contents) in files {
            let is_needed = match name.as_str() {
                Finding::FILE => !keys_fit,
                _ => !is_as_written(self.other, theirs, &name, &contents),
            };
            let path = self.folder.file_of(ours, &name);
            let present = fs::read(&path).ok();
            if !is_needed || present.as_ref() == Some(&contents) {
                continue;
            }
            let has_room = match present {
                None => !path.exists() && theirs.reproducers().all(|reproducer| reproducer.file != name),
                Some(present) => {
                    [Finding::REPORT, Finding::TEST].contains(&name.as_str())
                        && self.have_one_program(ours, theirs)
                        && is_as_written(self.folder, ours, &name, &present)
                }
            };
            let kept_as = if has_room { name.clone() } else { with_checksum(&name, &contents) };
            if has_room || !self.folder.file_of(ours, &kept_as).exists() {
                self.folder.write_file_of(ours, &kept_as, &contents)?;
                let (from, to) = (self.other.file_of(theirs, &name), self.folder.file_of(ours, &kept_as));
                eprintln!("note: {} is kept as {}", from.display(), to.display());
            }
        }
        Ok(())
    }
}

/// Whether one discovery is behind both, whatever has become of it since.
fn are_copies(ours: &Finding, theirs: &Finding) -> bool {
    (ours.time, ours.seed, &ours.build, &ours.cause) == (theirs.time, theirs.seed, &theirs.build, &theirs.cause)
}

fn is_as_written(folder: &Folder, finding: &Finding, name: &str, contents: &[u8]) -> bool {
    match name {
        Finding::REPORT => has_own_report(folder, finding),
        _ => finding.is_as_written(&folder.home_of(finding), name, contents),
    }
}

/// `report.md` becomes `report.0123abcd.md`.
fn with_checksum(name: &str, contents: &[u8]) -> String {
    let path = Path::new(name);
    let extension = path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    path.with_extension(checksum(contents) + &extension).to_string_lossy().into()
}
