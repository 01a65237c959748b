//! `finding.json`: one cause of failure, with its evidence.

use std::collections::BTreeMap;
use std::ops::Not;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use kernelsmith_harness::{Confirmation, StockCommand};
use kernelsmith_model::{Level, Mismatch, Signature, Stage, Verdict};
use kernelsmith_triage::Cause;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::atomic;
use super::build::Build;
use super::module::SourceFile;
use super::rank::StoredRank;
use super::state::State;
use crate::source::Source;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The name of its folder.
    pub id: String,
    /// The id that the file states, if the folder has been renamed. Rules may still go by it.
    #[serde(skip)]
    pub former_id: Option<String>,
    pub title: String,
    /// What is wrong, in a sentence. The first findings of format 1 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub verdict: Verdict,
    /// Where it stood when the lists were last written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<StoredRank>,
    pub signature: Signature,
    pub level: Level,
    pub stage: Stage,
    pub cause: Cause,
    /// The seed that led to it. Restrictions may have taken steps out of that seed's program.
    pub seed: Option<u64>,
    /// The user's files that fail in this way. If it was found from a file, or from a mutant of one, that comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<SourceFile>,
    /// The command that prints `original.ll` in the finding's folder, if that is a generated program.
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
    /// Whether they fail in the same way. None if the build had no tools to run them with.
    pub stock_repeats: Option<bool>,
    /// The signature under `command`. A stripped `llc` names a crash less exactly than we do.
    pub stock_signature: Option<Signature>,
    /// OpenCL C that stock clang fails on in the same way, if some was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The message, or for wrong code the input with the expected and the actual value.
    pub output: String,
    /// If the backend refuses only what the O2 passes make of the reproducer, their output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optimized_ir: Option<String>,
    /// Function names, innermost first.
    pub stack: Vec<String>,
    /// The functions of the backend to look at, the likeliest first.
    #[serde(default)]
    pub suspects: Vec<String>,
    /// The file and the line for those of them that debug information places.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub suspect_lines: BTreeMap<String, String>,
    /// The program that found it, and those that failed like it among the ones that no restriction had changed.
    #[serde(default)]
    pub hits: u64,
    pub mismatch: Option<Mismatch>,
    pub disassembly: Option<String>,
    /// For wrong code, what a real runtime made of it.
    pub device: Option<Confirmation>,
    pub witnesses: Vec<Witness>,
    /// The latest result for each LLVM that `retest` has tried, the most recent last.
    pub retests: Vec<Retest>,
    /// What people have decided about it.
    #[serde(default, skip_serializing_if = "State::is_unmarked", deserialize_with = "State::unless_foreign")]
    pub state: State,
    /// The id of the finding that it was a witness of, until a retest showed it to have another fate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split_from: Option<String>,
    /// When it was found, as [`now`] gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
    /// Whether an earlier finding with its cause counted as fixed then.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub follows_fix: bool,
    /// The build for each time that a retest saw it come back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returns: Vec<Build>,
    /// How many of those `--fail-on-new` has failed for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announced_returns: Option<usize>,
    /// The checksum of each file as it was written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checksums: BTreeMap<String, String>,
    /// The checksum of each edited reproducer that has shown the bug since.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub accepted_edits: BTreeMap<String, String>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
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
    /// When it was run, as [`now`] gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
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
    /// That LLVM can't read a reproducer, or its file is no longer the one that showed the bug.
    Unreadable,
    /// It compiles, but the oracle that caught it could not judge the output.
    #[strum(to_string = "not judged")]
    NotJudged,
}

/// Microseconds since 1970, which every reader of JSON takes exactly. Merging orders events by them.
pub fn now() -> Option<u64> {
    SystemTime::UNIX_EPOCH.elapsed().ok().map(|time| time.as_micros() as u64)
}

impl Standing {
    /// Whether it says anything about the bug.
    pub fn is_conclusive(self) -> bool {
        !matches!(self, Self::Unreadable | Self::NotJudged)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::StillFails | Self::Changed)
    }
}

impl Finding {
    pub const FILE: &str = "finding.json";
    pub const SOURCE: &str = StockCommand::SOURCE;
    pub const REDUCED: &str = StockCommand::INPUT;
    pub const REPORT: &str = "report.md";
    pub const TEST: &str = "test.ll";
    /// The input with its IR and its bitcode, and the reduced input.
    pub const ORIGINALS: [&str; 4] = ["input.bin", "original.ll", "original.bc", "reduced.bin"];

    /// Reads the finding in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        let mut finding: Self = atomic::read_json(&path)?;
        // Folders come from other machines, and these become paths to write to.
        let stated =
            std::mem::replace(&mut finding.id, folder.file_name().unwrap_or_default().to_string_lossy().into());
        finding.former_id = Some(stated).filter(|stated| *stated != finding.id);
        for Witness { file, .. } in &finding.witnesses {
            let inside = Path::new(file).parent() == Some(Path::new("witnesses"));
            ensure!(inside, "{} names a stray file: {file}", path.display());
        }
        Ok(finding)
    }

    /// Each suspect, with its line where that is known.
    pub fn placed_suspects(&self) -> Vec<String> {
        let line = |name| self.suspect_lines.get(name).map(|line| format!(" at {line}")).unwrap_or_default();
        self.suspects.iter().map(|name| format!("{name}{}", line(name))).collect()
    }

    /// The cause of the reduced program, and then of each witness.
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        std::iter::once(&self.cause).chain(self.witnesses.iter().map(|it| &it.cause))
    }

    /// Whether it has a reproducer beside which one with this cause would be no use.
    pub fn is_repeated_by(&self, cause: &Cause) -> bool {
        self.causes().any(|known| known.is_repeated_by(cause))
    }

    /// The reduced program, in the form of a witness.
    pub fn reduced(&self) -> Witness {
        let (cause, build) = (self.cause.clone(), Some(self.build.clone()));
        Witness { file: Self::REDUCED.into(), title: Some(self.title.clone()), level: self.level, cause, build }
    }

    /// The reduced program, and then each witness.
    pub fn reproducers(&self) -> impl Iterator<Item = Witness> {
        std::iter::once(self.reduced()).chain(self.witnesses.iter().cloned())
    }

    /// Takes these witnesses out.
    pub fn forget(&mut self, witnesses: &[Witness]) {
        for Witness { file, .. } in witnesses {
            self.witnesses.retain(|witness| witness.file != *file);
            self.checksums.remove(file);
            self.accepted_edits.remove(file);
        }
    }

    /// Whether the build that is being fuzzed, or else the one that it was found in, got it right when last asked.
    /// If it was neither asked nor found there, the linked LLVM answers for its own findings, and any other for the rest.
    pub fn is_fixed(&self, fuzzed: Option<&Build>) -> bool {
        let build = fuzzed.unwrap_or(&self.build);
        let there = self.latest_at(build);
        let was_found_there = build.place.is_some() && build.has_place_of(&self.build);
        let of_its_kind = self.conclusions().rfind(|retest| retest.build.linked == self.build.linked);
        let latest = there.or(of_its_kind.filter(|_| !was_found_there));
        latest.is_some_and(|retest| retest.standing == Standing::Fixed)
    }

    /// When a retest last saw it fixed.
    pub fn last_fixed(&self) -> Option<u64> {
        self.retests.iter().filter(|retest| retest.standing == Standing::Fixed).filter_map(|retest| retest.time).max()
    }

    /// When it was last seen to fail.
    pub fn last_failed(&self) -> Option<u64> {
        let failures = self.retests.iter().filter(|retest| retest.standing.is_failure());
        failures.filter_map(|retest| retest.time).chain(self.time).max()
    }

    /// Whether a new result shows the bug to be back: where it had gone, or on a later version than its fix.
    pub fn returns_with(&self, Retest { build, standing, .. }: &Retest) -> bool {
        if let Some(before) = self.latest_at(build) {
            return standing.is_failure() && !before.standing.is_failure();
        }
        let earlier = self.conclusions().filter(|retest| retest.build.version_order() < build.version_order());
        let nearest = earlier.max_by_key(|retest| retest.build.version_order());
        let is_fix = |retest: &Retest| {
            retest.standing == Standing::Fixed && retest.build.version_order() > self.build.version_order()
        };
        *standing == Standing::StillFails && nearest.is_some_and(is_fix)
    }

    /// The build on which it has come back after a fix, unless it is fixed there again.
    pub fn returned_on(&self) -> Option<&Build> {
        let build = self.returns.last().or(self.follows_fix.then_some(&self.build));
        build.filter(|build| !self.is_fixed(Some(build)))
    }

    /// Whether it has come back at the place of `fuzzed`, and no campaign has failed for that yet.
    pub fn has_unannounced_return(&self, fuzzed: &Build) -> bool {
        let mut unannounced = self.returns.iter().skip(self.announced_returns.unwrap_or(0));
        unannounced.any(|build| build.has_place_of(fuzzed)) && !self.is_fixed(Some(fuzzed))
    }

    pub fn announce_returns(&mut self) {
        self.announced_returns = Some(self.returns.len());
    }

    /// Takes a new result in.
    pub fn record(&mut self, retest: Retest) {
        if self.returns_with(&retest) {
            self.returns.push(retest.build.clone());
        }
        self.keep(retest);
    }

    /// Takes in what a copy of this finding has seen. For each build the later result stays.
    pub fn absorb_history(&mut self, copy: &Self) {
        let mut all = [copy.retests.clone(), std::mem::take(&mut self.retests)].concat();
        all.sort_by_key(|retest| retest.time);
        all.into_iter().for_each(|retest| self.keep(retest));
        if copy.returns.len() > self.returns.len() {
            self.returns.clone_from(&copy.returns);
        }
        self.announced_returns = self.announced_returns.max(copy.announced_returns);
        self.hits = self.hits.max(copy.hits);
    }

    /// Lists one more of the user's files, if it fails as it is.
    pub fn add_file(&mut self, source: &SourceFile) {
        if !source.mutated && !self.from.contains(source) {
            self.from.push(source.clone());
        }
    }

    /// A result that says nothing about the bug leaves the last one that did.
    fn keep(&mut self, retest: Retest) {
        let is_replaced = |earlier: &Retest| {
            earlier.build.has_name_of(&retest.build)
                && (retest.standing.is_conclusive() || !earlier.standing.is_conclusive())
        };
        self.retests.retain(|earlier| !is_replaced(earlier));
        self.retests.push(retest);
    }

    fn conclusions(&self) -> impl DoubleEndedIterator<Item = &Retest> {
        self.retests.iter().filter(|retest| retest.standing.is_conclusive())
    }

    fn latest_at(&self, build: &Build) -> Option<&Retest> {
        self.conclusions().rfind(|retest| retest.build.has_place_of(build))
    }
}
