//! `stats.json`: what a campaign ran and how it fared, over all its runs.

use std::collections::{BTreeMap, BTreeSet};

use kernelsmith_generator::Feature;
use kernelsmith_model::{Outcome, Phase, Signature, SkipReason, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use super::build::Build;
use super::tally::Tally;
use crate::focus::ReachSummary;

/// Past this, every other point of the timeline goes, so that the file doesn't grow for days.
const MAX_POINTS: usize = 512;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    /// The version that was fuzzed last.
    pub llvm: String,
    /// Each build that was fuzzed, the latest last.
    pub builds: Vec<Build>,
    /// Identifies the runs whose counts these are.
    pub campaigns: BTreeSet<u64>,
    /// Where the seeds engine resumes.
    pub next_seed: u64,
    pub findings: usize,
    pub restrictions: usize,
    /// Failures that wait for triage.
    pub pending: usize,
    pub blocks_reached: usize,
    pub blocks: usize,
    #[serde(flatten)]
    pub counts: Counts,
    pub timeline: Vec<Point>,
    /// How far the latest run got into the functions that it aimed at.
    pub focus: ReachSummary,
    /// Why each file of the latest run that was unusable or refused could not be mutated.
    pub unused_files: BTreeMap<String, String>,
    /// The part of the counts that `runs.json` doesn't have yet.
    pub latest_run: Run,
}

/// What one `fuzz` command counted. The first folders of format 1 have one of these for all their campaigns.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub campaigns: BTreeSet<u64>,
    pub counts: Counts,
}

/// Everything that adds up when campaigns are merged. The reducer's candidates are not programs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Wall-clock time.
    pub seconds: f64,
    pub programs: u64,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Programs that compiled at both levels, with no complaint from the validator.
    pub valid: u64,
    /// Those of them that were run and compared.
    pub compared: u64,
    /// The others, by reason.
    pub skips: Tally<SkipReason>,
    pub skip_details: Tally<String>,
    pub bytes_written: u64,
    pub bytes_compared: u64,
    /// The CPU time of programs, by stage.
    pub stage_seconds: BTreeMap<String, f64>,
    pub triage: TriageCounts,
    /// Failures, refusals and faults of ours at either level.
    pub signatures: Tally<Signature>,
    /// The programs that used each feature.
    pub features: BTreeMap<String, FeatureCounts>,
    /// The files of `--from`, by what became of them.
    pub files: BTreeMap<FileFate, u64>,
    /// The programs that were mutants of those, and the tries that gave no mutant, by reason.
    pub mutants: u64,
    pub unmade_mutants: Tally<String>,
}

/// What became of one of the user's files. With several commands, the last of these that any has counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum FileFate {
    #[strum(to_string = "expected to fail")]
    ExpectedToFail,
    #[strum(to_string = "unusable")]
    Unusable,
    #[strum(to_string = "refused on purpose")]
    Refused,
    #[strum(to_string = "passing")]
    Passes,
    /// Its failure stands in a finding, or the baseline has it too.
    #[strum(to_string = "failing")]
    Fails,
    #[strum(to_string = "failing in a way that no fresh process repeats")]
    Unsteady,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TriageCounts {
    /// Compiles for reducing and learning, and their CPU time.
    pub experiments: u64,
    pub experiment_seconds: f64,
    /// The time that jobs spent on triage, with fresh processes, stock tools and the device.
    pub seconds: f64,
    pub reduced: u64,
    /// Failures that a known finding accounts for.
    pub explained: u64,
    /// Failures with a known signature that were left alone, so that fuzzing went on.
    pub over_budget: u64,
    /// Failures that a fresh process did not repeat, by signature.
    pub not_repeated: Tally<Signature>,
    /// Failures of programs that reached no function of the focus.
    pub off_focus: u64,
    /// Failures that `--baseline` has too.
    pub in_baseline: u64,
    /// The sample of programs that `--baseline` was given too, and how it failed where the fuzzed build did not.
    pub baseline_sample: u64,
    pub baseline_failures: Tally<Signature>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeatureCounts {
    pub programs: u64,
    pub clean: u64,
    pub bugs: u64,
    pub refused: u64,
    pub compared: u64,
}

/// Totals since the start.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Point {
    pub seconds: f64,
    pub programs: u64,
    pub clean: u64,
    pub blocks: usize,
    pub findings: usize,
    #[serde(default)]
    pub triage_seconds: f64,
}

impl Counts {
    pub fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> serde_json::Result<Self> {
        let mut sum = serde_json::to_value(Self::default())?;
        for part in parts {
            add(&mut sum, serde_json::to_value(part)?);
        }
        serde_json::from_value(sum)
    }

    pub fn clean(&self) -> u64 {
        self.verdicts.get(&Verdict::Ok).copied().unwrap_or(0)
    }

    pub fn record(&mut self, outcome: &Outcome, features: &BTreeSet<Feature>) {
        let verdict = outcome.verdict();
        self.programs += 1;
        *self.verdicts.entry(verdict).or_default() += 1;
        let signatures = outcome.failures.iter().map(|failure| &failure.signature);
        for signature in signatures.collect::<BTreeSet<_>>() {
            self.signatures.count(signature.clone());
        }
        for &phase in Phase::ALL {
            let seconds = self.stage_seconds.entry(phase.to_string()).or_default();
            *seconds += outcome.times[phase].as_secs_f64();
        }
        let valid = outcome.failures.iter().all(|failure| failure.verdict().needs_comparison());
        let compared = valid && self.record_comparison(outcome);
        for feature in features {
            let counts = self.features.entry(feature.to_string()).or_default();
            counts.programs += 1;
            counts.clean += u64::from(verdict == Verdict::Ok);
            counts.bugs += u64::from(verdict.is_bug());
            counts.refused += u64::from(verdict == Verdict::Unsupported);
            counts.compared += u64::from(compared);
        }
    }

    /// Whether a valid program was compared, at either level.
    fn record_comparison(&mut self, outcome: &Outcome) -> bool {
        self.valid += 1;
        for bytes in outcome.outputs.iter().filter_map(|output| output.agreed) {
            self.bytes_written += bytes.written;
            self.bytes_compared += bytes.compared;
        }
        let agreed = outcome.outputs.iter().any(|output| output.agreed.is_some());
        let compared = agreed || outcome.verdict().needs_comparison();
        self.compared += u64::from(compared);
        if let Some(skip) = outcome.outputs.iter().rev().find_map(|output| output.skip.as_ref()).filter(|_| !compared) {
            self.skips.count(skip.reason);
            self.skip_details.count(skip.to_string());
        }
        compared
    }
}

impl Stats {
    /// Adds the present totals to the timeline. Its points stay evenly spaced as it thins out.
    pub fn mark_time(&mut self) {
        let point = Point {
            seconds: self.counts.seconds,
            programs: self.counts.programs,
            clean: self.counts.clean(),
            blocks: self.blocks_reached,
            findings: self.findings,
            triage_seconds: self.counts.triage.seconds,
        };
        if let [.., before, last] = self.timeline[..]
            && last.seconds - before.seconds < point.seconds / MAX_POINTS as f64
        {
            self.timeline.pop();
        }
        self.timeline.push(point);
        if self.timeline.len() > MAX_POINTS {
            self.timeline = self.timeline.iter().copied().step_by(2).collect();
        }
    }

    /// Takes note that `build` is fuzzed from now on.
    pub fn begin(&mut self, build: &Build) {
        self.builds = self.all_builds();
        build.clone().add_to(&mut self.builds);
        self.llvm.clone_from(&build.version);
    }

    /// Each build that was fuzzed. The first folders of format 1 know only the last one's version.
    pub fn all_builds(&self) -> Vec<Build> {
        match self.builds.is_empty() && !self.llvm.is_empty() {
            true => vec![Build { version: self.llvm.clone(), linked: false, place: None, build_id: None }],
            false => self.builds.clone(),
        }
    }

    /// Takes in all of another campaign's statistics but the counts, which are those of the runs.
    pub fn absorb(&mut self, other: Self) {
        other.all_builds().iter().for_each(|build| self.begin(build));
        self.campaigns.extend(other.campaigns);
        self.next_seed = self.next_seed.max(other.next_seed);
    }

    /// Changes the totals and the latest run's part of them alike.
    pub fn count(&mut self, change: impl Fn(&mut Counts)) {
        change(&mut self.counts);
        change(&mut self.latest_run.counts);
    }
}

/// Adds numbers, and objects key by key.
fn add(sum: &mut Value, other: Value) {
    match (&mut *sum, other) {
        (Value::Object(sums), Value::Object(others)) => {
            for (key, other) in others {
                add(sums.entry(key).or_insert(Value::Null), other);
            }
        }
        (Value::Number(a), Value::Number(b)) => {
            *sum = match a.as_u64().zip(b.as_u64()) {
                Some((a, b)) => (a + b).into(),
                None => a.as_f64().zip(b.as_f64()).map(|(a, b)| a + b).into(),
            }
        }
        (_, other) => *sum = other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_week_of_points_stays_bounded_and_even() {
        let mut stats = Stats::default();
        for tick in 1..=120_960 {
            stats.counts.seconds = f64::from(tick) * 5.0;
            stats.mark_time();
        }
        assert!((100..=MAX_POINTS).contains(&stats.timeline.len()));
        assert_eq!(stats.timeline.last().unwrap().seconds, 604_800.0);
        let gaps = stats.timeline.windows(2).map(|it| it[1].seconds - it[0].seconds);
        assert!(gaps.fold(0.0, f64::max) < 604_800.0 / 20.0);
    }

    #[test]
    fn counts_add_up_name_by_name() {
        let counts = |verdict| Counts {
            programs: 3,
            seconds: 1.5,
            verdicts: [(Verdict::Ok, 2), (verdict, 1)].into(),
            ..Counts::default()
        };
        let sum = Counts::sum([counts(Verdict::Crash), counts(Verdict::Hang)].iter()).unwrap();
        assert_eq!((sum.programs, sum.seconds), (6, 3.0));
        assert_eq!(sum.verdicts, [(Verdict::Ok, 4), (Verdict::Crash, 1), (Verdict::Hang, 1)].into());
    }
}
