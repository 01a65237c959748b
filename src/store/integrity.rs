//! Tells the files that we wrote from those that were edited or damaged since.

use std::fs;
use std::path::Path;

use kernelsmith_model::pattern;
use kernelsmith_triage::looks_complete;

use super::finding::{Finding, Witness};

/// The same in every version of kernelsmith, as a `fingerprint` is not.
pub fn checksum(contents: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(contents))
}

/// Markdown with its own checksum in a last line, which a tracker doesn't show.
pub fn sealed(markdown: &str) -> String {
    format!("{markdown}\n<!-- checksum {} -->\n", checksum(markdown.as_bytes()))
}

pub fn has_intact_seal(text: &str) -> bool {
    text.rsplit_once("\n<!-- checksum ").is_some_and(|(markdown, _)| sealed(markdown) == text)
}

/// Each of these takes the finding's folder.
impl Finding {
    /// Whether a reproducer's file is as it was written, or in an edited form that has shown the bug.
    pub fn is_trusted(&self, home: &Path, reproducer: &Witness) -> bool {
        let Ok(contents) = fs::read(home.join(&reproducer.file)) else { return false };
        self.accepted_edits.get(&reproducer.file) == Some(&checksum(&contents))
            || self.is_as_written(home, &reproducer.file, &contents)
    }

    /// False for any file that we didn't write, or can't vouch for.
    pub fn is_as_written(&self, home: &Path, name: &str, contents: &[u8]) -> bool {
        if let Some(written) = self.checksums.get(name) {
            return *written == checksum(contents);
        }
        // The first findings of format 1 have no checksums.
        let text = String::from_utf8_lossy(contents);
        match self.reproducers().find(|reproducer| reproducer.file == name) {
            Some(_) if name == Self::REDUCED => {
                looks_complete(&text, &self.cause, self.instructions)
                    && copy_in_report(home).is_none_or(|copy| copy == text.trim_end())
            }
            Some(witness) => looks_complete(&text, &witness.cause, 0),
            None => Self::ORIGINALS.contains(&name),
        }
    }

    /// The reduced program as it last showed the bug. If its file has changed since, the report still has it.
    pub fn trusted_reduced(&self, home: &Path) -> Option<String> {
        match self.is_trusted(home, &self.reduced()) {
            true => fs::read_to_string(home.join(Self::REDUCED)).ok(),
            false => copy_in_report(home),
        }
    }
}

fn copy_in_report(home: &Path) -> Option<String> {
    let report = fs::read_to_string(home.join(Finding::REPORT)).ok()?;
    let opening = pattern!(r"\n`reduced\.ll`:\n\n(`{3,})llvm\n").captures(&report)?;
    let (copy, _) = report[opening.get(0)?.end()..].split_once(&format!("\n{}\n", &opening[1]))?;
    Some(copy.into())
}
