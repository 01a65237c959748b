//! `finding.json`: one cause of failure, with its evidence.

use std::path::Path;

use anyhow::{Result, ensure};
use kernelsmith_harness::{Confirmation, StockCommand};
use kernelsmith_model::{Level, Mismatch, Signature, Stage, Verdict};
use kernelsmith_triage::Cause;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::atomic;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The name of its folder.
    pub id: String,
    pub title: String,
    pub verdict: Verdict,
    pub signature: Signature,
    pub level: Level,
    pub stage: Stage,
    pub cause: Cause,
    /// The seed that led to it. Restrictions may have taken steps out of that seed's program.
    pub seed: Option<u64>,
    /// The command that prints `original.ll`, in the finding's folder.
    pub regenerate: String,
    /// The instruction count of `reduced.ll`.
    pub instructions: usize,
    /// What the other level makes of `reduced.ll`.
    pub other_level: OtherLevel,
    /// The LLVM that it was found in.
    pub llvm: String,
    /// Whether that was the linked LLVM, and not one of `--llc`.
    pub linked: bool,
    /// The version of SPIRV-Tools.
    pub validator: String,
    /// The `opt`, `llc` and `spirv-val` commands, which were run.
    pub command: String,
    pub stock_repeats: bool,
    /// The signature under `command`. A stripped `llc` names a crash less exactly than we do.
    pub stock_signature: Option<Signature>,
    /// The message, or for wrong code the input with the expected and the actual value.
    pub output: String,
    /// Function names, innermost first.
    pub stack: Vec<String>,
    pub mismatch: Option<Mismatch>,
    pub disassembly: Option<String>,
    /// For wrong code, what a real runtime made of it.
    pub device: Option<Confirmation>,
    pub witnesses: Vec<Witness>,
    /// The latest result for each LLVM that `retest` has tried, the most recent last.
    pub retests: Vec<Retest>,
}

/// How a reproducer fares at the level that it was not reduced at. It is stored as a signature, or as `ok`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OtherLevel {
    #[serde(rename = "ok")]
    Passes,
    #[serde(untagged)]
    Fails(Signature),
}

/// Another reduced program with the same cause and a different message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witness {
    /// Its path in the finding's folder.
    pub file: String,
    pub level: Level,
    pub cause: Cause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retest {
    pub llvm: String,
    pub linked: bool,
    pub standing: Standing,
    /// What happens now, where that is news.
    pub detail: String,
}

/// How a finding fares on some LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    #[strum(to_string = "still fails")]
    StillFails,
    /// It fails in another way, or only a witness still fails.
    Changed,
    /// The backend now refuses the program on purpose.
    Refused,
    Fixed,
    /// That LLVM can't read the IR or its flags.
    Unreadable,
    /// It compiles, but the oracle that caught it could not judge the output.
    #[strum(to_string = "not judged")]
    NotJudged,
}

impl Finding {
    pub const FILE: &str = "finding.json";
    pub const REDUCED: &str = StockCommand::INPUT;

    /// Reads the finding in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        let mut finding: Self = atomic::read_json(&path)?;
        // Folders come from other machines, and these become paths to write to.
        finding.id = (folder.file_name().unwrap_or_default().to_string_lossy()).into();
        for Witness { file, .. } in &finding.witnesses {
            let inside = Path::new(file).parent() == Some(Path::new("witnesses"));
            ensure!(inside, "{} names a stray file: {file}", path.display());
        }
        Ok(finding)
    }

    /// The cause of the reduced program, and then of each witness.
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        std::iter::once(&self.cause).chain(self.witnesses.iter().map(|it| &it.cause))
    }

    /// Whether the LLVM that is being fuzzed got it right when last asked. That another one does says
    /// nothing about what a campaign will meet.
    pub fn is_fixed(&self) -> bool {
        let latest = self.retests.iter().rfind(|retest| retest.linked == self.linked);
        latest.is_some_and(|retest| retest.standing == Standing::Fixed)
    }

    pub fn record(&mut self, retest: Retest) {
        let same_llvm = |it: &Retest| (&it.llvm, it.linked) == (&retest.llvm, retest.linked);
        self.retests.retain(|earlier| !same_llvm(earlier));
        self.retests.push(retest);
    }
}
