//! What the jobs of a campaign share. No method here holds two of its locks at once.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock};
use std::time::{Instant, SystemTime};
use std::{mem, process};

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_harness::{Abilities, LlvmBuild, SourceLines, validator_notice};
use kernelsmith_model::{Dialect, Failure, Level, Outcome, Signature, Verdict, fingerprint};
use kernelsmith_triage::{Knowledge, Sighted, Sighting, ingredients};

use super::aiming::Aim;
use super::backlog::Backlog;
use super::budget;
use super::ledger::Ledger;
use super::progress::Progress;
use super::supply::{Next, Supply};
use crate::focus::Focus;
use crate::store::{
    Build, Coverage, FileFate, Finding, Novelty, Pending, Run, Stats, TriageCounts, UserModule, Writer,
};
use crate::{report, survey};

/// Every reader of JSON takes a number of so many bits exactly.
const CAMPAIGN_ID_BITS: u32 = 52;

/// The error that ends a job in the middle of its work.
#[derive(Debug, thiserror::Error)]
#[error("the campaign is stopping")]
pub struct Stopped;

pub struct Campaign<'a> {
    pub folder: &'a Writer,
    pub build: Build,
    pub baseline: Option<Build>,
    /// What the build's programs keep to, and the argument that makes `gen` do the same.
    pub dialect: Dialect,
    pub gen_argument: Option<String>,
    pub progress: Progress,
    pub aim: Aim,
    pub knowledge: RwLock<Knowledge>,
    /// Whether the ledger knows what this build calls the failures of other builds.
    pub has_aliases: Mutex<bool>,
    supply: Mutex<&'a mut (dyn Supply + Send)>,
    ledger: Mutex<Ledger>,
    backlog: Mutex<Backlog>,
    /// What the failures that this run leaves untriaged are to later ones.
    novelty: Novelty,
    record: Mutex<Record>,
    backend: OnceLock<Backend>,
    new_findings: Mutex<Vec<String>>,
    earlier_seconds: f64,
    start: Instant,
    stop: Arc<AtomicBool>,
}

/// What the blocks of the fuzzed build stand for.
struct Backend {
    numbering: u32,
    lines: SourceLines,
}

/// What has been run, and what it reached.
struct Record {
    stats: Stats,
    coverage: Coverage,
}

/// What a folder holds after a run.
pub struct Summary {
    pub stats: Stats,
    pub findings: Vec<Finding>,
    /// Those of them that are new.
    pub new: Vec<Finding>,
}

impl<'a> Campaign<'a> {
    pub fn resume(
        folder: &'a Writer,
        build: Build,
        baseline: Option<Build>,
        supply: &'a mut (dyn Supply + Send),
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        let (ledger, mut stats) = (Ledger::read(folder, Some(&build))?, folder.stats()?);
        stats.begin(&build);
        folder.save_runs(&folder.runs()?)?;
        let id = fingerprint(&(SystemTime::now(), process::id())) >> (u64::BITS - CAMPAIGN_ID_BITS);
        stats.campaigns.insert(id);
        stats.unused_files.clear();
        stats.latest_run = Run { campaigns: [id].into(), ..Run::default() };
        let seen = ledger.open_findings().flat_map(Finding::causes).map(|cause| cause.signature.clone()).collect();
        let rules = folder.rules_for(Some(&build))?;
        Ok(Self {
            folder,
            build,
            baseline,
            dialect: Dialect::default(),
            gen_argument: None,
            progress: Progress::new(),
            aim: Aim::default(),
            knowledge: Knowledge::new(rules.into_iter().collect()).into(),
            has_aliases: false.into(),
            supply: supply.into(),
            backlog: Backlog::new(seen, folder.pending()?).into(),
            novelty: Novelty::New,
            new_findings: Mutex::default(),
            ledger: ledger.into(),
            earlier_seconds: stats.counts.seconds,
            record: Record { stats, coverage: folder.coverage()? }.into(),
            backend: OnceLock::new(),
            start: Instant::now(),
            stop,
        })
    }

    /// The same campaign with programs in the dialect of `build`.
    pub fn in_dialect_of(self, build: &LlvmBuild) -> Self {
        Self { dialect: build.dialect.clone(), gen_argument: survey::argument(build), ..self }
    }

    pub fn aimed_at(self, focus: Focus) -> Self {
        Self { aim: Aim::new(focus), ..self }
    }

    /// The same campaign, for a command that fails for what is new if `fails` says so.
    pub fn failing_on_new(self, fails: bool) -> Self {
        Self { novelty: if fails { Novelty::Unannounced } else { Novelty::New }, ..self }
    }

    /// Takes note of what the compiler can do, from the first job to know.
    pub fn introduce(&self, abilities: &Abilities) {
        self.backend.get_or_init(|| {
            self.progress.say(&format!("fuzzing LLVM {} into {}", self.build.version, self.folder.root().display()));
            for notice in abilities.notices.iter().chain(&validator_notice()).chain(&survey::notes(&self.dialect)) {
                self.progress.say(&format!("note: {notice}"));
            }
            let Record { stats, coverage } = &mut *self.record();
            let earlier = mem::replace(coverage, Coverage::new(self.build.clone(), abilities));
            if !coverage.absorb(earlier) {
                stats.timeline.iter_mut().for_each(|point| point.blocks = 0);
                self.progress.say("note: the folder's coverage was of another build, and starts again");
            }
            Backend { numbering: abilities.coverage.numbering(), lines: abilities.lines.clone() }
        });
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    pub fn next_program(&self) -> Result<Next> {
        self.supply.lock().unwrap().next()
    }

    pub fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.backlog.lock().unwrap()
    }

    /// A failure of this run, as the backlog keeps it.
    pub fn pending(&self, input: &Input, signature: Signature) -> Pending {
        Pending { signature, build: self.build.clone(), novelty: self.novelty, input: input.to_bytes(), module: None }
    }

    pub fn pending_module(&self, module: &UserModule, signature: Signature) -> Pending {
        Pending { input: Vec::new(), module: Some(module.clone()), ..self.pending(&Input::default(), signature) }
    }

    /// Counts the finding `id` as new.
    pub fn note_new(&self, id: &str) {
        self.new_findings.lock().unwrap().push(id.into());
    }

    pub fn programs_in_this_run(&self) -> u64 {
        self.record().stats.latest_run.counts.programs
    }

    /// Whether there is time for more than new signatures.
    pub fn has_budget(&self) -> bool {
        let counts = &self.record().stats.counts;
        counts.triage.experiments < budget::experiments_for(counts.programs)
    }

    /// The same for mutants. Their triage teaches no rule and seldom shows another cause, so each earns one experiment.
    pub fn has_budget_for_modules(&self) -> bool {
        let run = &self.record().stats.latest_run.counts;
        run.triage.experiments < run.programs
    }

    pub fn is_learning(&self) -> bool {
        budget::is_learning(self.record().stats.counts.programs)
    }

    /// Whether a program's failure looks like a known finding. Only programs that no rule has touched say how common
    /// that is.
    pub fn recognises(&self, input: &Input, failure: &Failure, outcome: &Outcome, unrestricted: bool) -> bool {
        self.recognise(Sighted::Steps(input), failure, outcome, unrestricted).is_some()
    }

    /// The same for one of the user's modules, whose file the finding then lists.
    pub fn recognises_module(&self, module: &UserModule, failure: &Failure, outcome: &Outcome) -> Result<bool> {
        let (ingredients, source) = (ingredients(&module.reproducer.ir), std::slice::from_ref(&module.source));
        let Some(id) = self.recognise(Sighted::Module(&ingredients), failure, outcome, true) else { return Ok(false) };
        self.ledger().add_files(self.folder, &id, source).map(|()| true)
    }

    fn recognise(&self, program: Sighted, failure: &Failure, outcome: &Outcome, is_hit: bool) -> Option<String> {
        let numbering = self.backend.get().map_or(0, |backend| backend.numbering);
        self.ledger().recognise(&Sighting { program, failure, blocks: &outcome.coverage, numbering }, is_hit)
    }

    /// Where a block is in LLVM's source, if the build has debug information.
    pub fn line_of(&self, block: u32) -> Option<String> {
        self.backend.get()?.lines.line_of(block)
    }

    pub fn count(&self, change: impl Fn(&mut TriageCounts)) {
        self.record().stats.count(|counts| change(&mut counts.triage));
    }

    pub fn record_program(&self, input: &Input, outcome: &Outcome) -> Result<()> {
        let features = input.features();
        self.record().stats.count(|counts| counts.record(outcome, &features));
        self.keep_if_new(&input.to_bytes(), outcome)
    }

    /// A mutant that `passes` and reaches something new is kept. The user's own files are not copied.
    pub fn record_module(&self, module: &UserModule, outcome: &Outcome, passes: bool) -> Result<()> {
        let UserModule { source, reproducer, .. } = module;
        self.record().stats.count(|counts| {
            counts.record(outcome, &BTreeSet::new());
            counts.mutants += u64::from(source.mutated);
        });
        if self.record().coverage.add(&outcome.coverage) && source.mutated && passes {
            let text = report::ll_file(reproducer, &format!("A mutant of {}", source.file), Level::O0);
            self.folder.add_mutant_to_corpus(text.as_bytes())?;
        }
        Ok(())
    }

    pub fn record_file(&self, name: &str, fate: FileFate, reason: &str) {
        let stats = &mut self.record().stats;
        stats.count(|counts| *counts.files.entry(fate).or_default() += 1);
        if matches!(fate, FileFate::Unusable | FileFate::Refused) {
            stats.unused_files.insert(name.into(), reason.into());
        }
    }

    pub fn count_unmade(&self, reason: String) {
        self.record().stats.count(|counts| counts.unmade_mutants.count(reason.clone()));
    }

    /// `input` is that of a generated program.
    pub fn record_experiment(&self, input: Option<&[u8]>, outcome: &Outcome) -> Result<()> {
        self.count(|counts| {
            counts.experiments += 1;
            counts.experiment_seconds += outcome.times.total().as_secs_f64();
        });
        input.map_or(Ok(()), |input| self.keep_if_new(input, outcome))
    }

    fn keep_if_new(&self, input: &[u8], outcome: &Outcome) -> Result<()> {
        let is_sound = outcome.verdict() != Verdict::OurFault;
        if is_sound && self.record().coverage.add(&outcome.coverage) {
            self.folder.add_to_corpus(input)?;
        }
        Ok(())
    }

    /// The statistics as of now.
    pub fn stats(&self) -> Stats {
        self.updated_record().stats.clone()
    }

    /// Saves all but findings and corpus, which are saved as they come.
    pub fn save(&self) -> Result<()> {
        let rules = self.knowledge.write().unwrap().rules_to_save();
        rules.map(|rules| self.folder.save_rules(rules.iter())).transpose()?;
        let next_seed = self.supply.lock().unwrap().next_seed();
        let pending = self.backlog().to_save();
        self.folder.save_pending(&pending)?;
        let (stats, coverage) = {
            let Record { stats, coverage } = &mut *self.updated_record();
            stats.next_seed = next_seed.unwrap_or(stats.next_seed);
            stats.mark_time();
            (stats.clone(), coverage.clone())
        };
        self.folder.save_coverage(&coverage)?;
        self.folder.save_stats(&stats)
    }

    pub fn summary(&self) -> Summary {
        let findings = self.ledger().findings().to_vec();
        let ids = self.new_findings.lock().unwrap().clone();
        let new = findings.iter().filter(|finding| ids.contains(&finding.id)).cloned().collect();
        Summary { stats: self.stats(), findings, new }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    fn updated_record(&self) -> MutexGuard<'_, Record> {
        let restrictions = self.knowledge.read().unwrap().restrictions().count();
        let findings = self.ledger().findings().len();
        let pending = self.backlog().count();
        let focus = self.aim.summary();
        let mut record = self.record();
        record.stats.focus = focus;
        let Record { stats, coverage } = &mut *record;
        (stats.blocks_reached, stats.blocks) = (coverage.reached(), coverage.blocks());
        (stats.restrictions, stats.findings, stats.pending) = (restrictions, findings, pending);
        stats.latest_run.counts.seconds = self.start.elapsed().as_secs_f64();
        stats.counts.seconds = self.earlier_seconds + stats.latest_run.counts.seconds;
        record
    }
}
