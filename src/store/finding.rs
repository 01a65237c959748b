//! `finding.json`: one cause of failure, with its evidence.

use std::path::Path;

use anyhow::{Result, ensure};
use kernelsmith_harness::{Confirmation, StockCommand};
use kernelsmith_model::{Level, Mismatch, Signature, Stage, Verdict};
use kernelsmith_triage::Cause;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::atomic;
use super::build::Build;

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
    #[serde(flatten)]
    pub build: Build,
    /// The build of `--baseline`, which gets `reduced.ll` right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Build>,
    /// The version of SPIRV-Tools.
    pub validator: String,
    /// The `opt`, `llc` and `spirv-val` commands.
    pub command: String,
    /// Whether they fail too. None if the build had no tools to run them with.
    pub stock_repeats: Option<bool>,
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
    /// The LLVM that it was found in, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retest {
    #[serde(flatten)]
    pub build: Build,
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

    /// The reduced program, and then each witness.
    pub fn reproducers(&self) -> impl Iterator<Item = Witness> {
        let (cause, build) = (self.cause.clone(), Some(self.build.clone()));
        let reduced = Witness { file: Self::REDUCED.into(), level: self.level, cause, build };
        std::iter::once(reduced).chain(self.witnesses.iter().cloned())
    }

    /// Whether the build that is being fuzzed, or else the one that it was found in, got it right when last asked.
    /// If it was neither asked nor found there, the linked LLVM answers for its own findings, and any other for the rest.
    pub fn is_fixed(&self, fuzzed: Option<&Build>) -> bool {
        let build = fuzzed.unwrap_or(&self.build);
        let there = self.retests.iter().rfind(|retest| retest.build.has_place_of(build));
        let was_found_there = build.place.is_some() && build.has_place_of(&self.build);
        let of_its_kind = self.retests.iter().rfind(|retest| retest.build.linked == self.build.linked);
        let latest = there.or(of_its_kind.filter(|_| !was_found_there));
        latest.is_some_and(|retest| retest.standing == Standing::Fixed)
    }

    pub fn record(&mut self, retest: Retest) {
        self.retests.retain(|earlier| !earlier.build.has_name_of(&retest.build));
        self.retests.push(retest);
    }
}
