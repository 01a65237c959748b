//! What the jobs of a campaign share.

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::{Instant, SystemTime};
use std::{fmt, process};

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_harness::{Abilities, Outcome, Verdict, validator_notice};

use super::{Progress, Source, Summary};
use crate::store::{Coverage, Ledger, Stats, Writer};
use crate::triage::{Confirmer, Lead, Profile, Restrictions, Rule, Teacher};

/// An experiment costs about a third of a program, so triage gets up to half of the time. Twice that
/// made programs no cleaner, and found less.
const EXPERIMENTS_PER_PROGRAM: u64 = 3;
/// Among the first programs most fail, and nothing pays like learning, so each earns more.
const EARLY_PROGRAMS: u64 = 600;
const EXPERIMENTS_PER_EARLY_PROGRAM: u64 = 40;

/// The error that ends a job in the middle of its work.
#[derive(Debug)]
pub struct Stopped;

pub struct Campaign<'a> {
    pub folder: &'a Writer,
    pub progress: Progress,
    pub source: Mutex<&'a mut (dyn Source + Send)>,
    pub ledger: Mutex<Ledger>,
    pub confirmer: Mutex<Confirmer>,
    pub restrictions: RwLock<Restrictions>,
    pub teacher: Mutex<Teacher>,
    pub stats: Mutex<Stats>,
    /// Signatures that have been taken up.
    seen: Mutex<HashSet<String>>,
    leads: Mutex<VecDeque<Lead>>,
    coverage: Mutex<Coverage>,
    introduced: OnceLock<()>,
    /// Kept apart from the ledger, which stays locked while it writes.
    pub findings: AtomicUsize,
    known_findings: usize,
    rules_changed: AtomicBool,
    earlier_seconds: f64,
    start: Instant,
    stop: Arc<AtomicBool>,
}

impl<'a> Campaign<'a> {
    pub fn resume(
        folder: &'a Writer,
        source: &'a mut (dyn Source + Send),
        confirmer: Confirmer,
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        let (ledger, mut stats) = (Ledger::read(folder)?, folder.stats()?);
        if stats.campaigns.is_empty() {
            let id = crate::fingerprint(&(SystemTime::now(), process::id()));
            // Small enough for every reader of JSON.
            stats.campaigns.insert(id >> 12);
        }
        let open = ledger.findings().iter().filter(|it| !it.is_fixed());
        let seen = open.flat_map(|it| it.causes()).map(|it| it.signature.clone());
        Ok(Self {
            folder,
            progress: Progress::new(),
            source: source.into(),
            confirmer: confirmer.into(),
            restrictions: Restrictions::from_iter(folder.rules()?).into(),
            teacher: Mutex::default(),
            seen: Mutex::new(seen.collect()),
            leads: Mutex::default(),
            coverage: folder.coverage()?.into(),
            introduced: OnceLock::new(),
            findings: ledger.findings().len().into(),
            known_findings: ledger.findings().len(),
            rules_changed: true.into(),
            ledger: ledger.into(),
            earlier_seconds: stats.counts.seconds,
            stats: stats.into(),
            start: Instant::now(),
            stop,
        })
    }

    /// Takes note of what the compiler can do, from the first job to know.
    pub fn introduce(&self, abilities: &Abilities) {
        self.introduced.get_or_init(|| {
            let (llvm, folder) = (&abilities.llvm_version, self.folder.root().display());
            self.progress.say(&format!("fuzzing LLVM {llvm} into {folder}"));
            for notice in abilities.notices.iter().chain(&validator_notice()) {
                self.progress.say(&format!("note: {notice}"));
            }
            self.stats.lock().unwrap().llvm.clone_from(llvm);
            let mut coverage = self.coverage.lock().unwrap();
            let now = Coverage::new(abilities.coverage.clone());
            let earlier = std::mem::replace(&mut *coverage, now);
            coverage.absorb(earlier);
        });
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn observe_program(&self, input: &Input, outcome: &Outcome) -> Result<()> {
        let features = input.features();
        self.stats.lock().unwrap().counts.record(outcome, &features);
        let clean = (outcome.verdict() == Verdict::Ok).then(|| Profile::of(input));
        self.teacher.lock().unwrap().saw(clean);
        self.keep_if_new(input, outcome)
    }

    pub fn observe_experiment(&self, input: &Input, outcome: &Outcome) -> Result<()> {
        {
            let counts = &mut self.stats.lock().unwrap().counts.triage;
            counts.experiments += 1;
            counts.experiment_seconds += outcome.times.total().as_secs_f64();
        }
        self.keep_if_new(input, outcome)?;
        match self.is_stopping() {
            true => Err(Stopped.into()),
            false => Ok(()),
        }
    }

    fn keep_if_new(&self, input: &Input, outcome: &Outcome) -> Result<()> {
        let is_sound = outcome.verdict() != Verdict::OurFault;
        if is_sound && self.coverage.lock().unwrap().add(&outcome.coverage) {
            self.folder.add_to_corpus(&input.to_bytes())?;
        }
        Ok(())
    }

    /// Whether `signature` is new. From now on it isn't.
    pub fn take_up(&self, signature: &str) -> bool {
        self.seen.lock().unwrap().insert(signature.into())
    }

    /// Whether there is time for more than new signatures. Counts, unlike times, hold under load.
    pub fn has_budget(&self) -> bool {
        let counts = &self.stats.lock().unwrap().counts;
        let early = EXPERIMENTS_PER_EARLY_PROGRAM * counts.programs.min(EARLY_PROGRAMS);
        counts.triage.experiments < early + EXPERIMENTS_PER_PROGRAM * counts.programs
    }

    /// Queues those of `leads` that have a new signature.
    pub fn add_leads(&self, mut leads: Vec<Lead>) {
        leads.retain(|lead| self.take_up(&lead.failure.signature));
        self.leads.lock().unwrap().extend(leads);
    }

    pub fn next_lead(&self) -> Option<Lead> {
        self.has_budget().then(|| self.leads.lock().unwrap().pop_front())?
    }

    pub fn restrict(&self, rules: impl IntoIterator<Item = Rule>) {
        let mut restrictions = self.restrictions.write().unwrap();
        for rule in rules {
            restrictions.add(rule);
            self.rules_changed.store(true, Ordering::Relaxed);
        }
    }

    /// Drops the rules that a clean, unrestricted program shows to be too wide.
    pub fn refute_with(&self, input: &Input) {
        if !self.teacher.lock().unwrap().has_slack() {
            return;
        }
        let program = Profile::of(input);
        let refuted = self.restrictions.write().unwrap().retire(&program);
        if !refuted.is_empty() {
            self.rules_changed.store(true, Ordering::Relaxed);
            self.teacher.lock().unwrap().saw_counterexample(program, &refuted);
        }
    }

    /// Brings the statistics up to date, and gives them.
    pub fn stats(&self) -> Stats {
        let rules = self.restrictions.read().unwrap().count();
        let blocks = {
            let coverage = self.coverage.lock().unwrap();
            (coverage.reached(), coverage.blocks())
        };
        let mut stats = self.stats.lock().unwrap();
        (stats.blocks_reached, stats.blocks) = blocks;
        stats.restrictions = rules;
        stats.findings = self.findings.load(Ordering::Relaxed);
        stats.counts.seconds = self.earlier_seconds + self.start.elapsed().as_secs_f64();
        stats.clone()
    }

    /// Saves all but findings and corpus, which are saved as they come.
    pub fn save(&self) -> Result<()> {
        self.stats();
        if self.rules_changed.swap(false, Ordering::Relaxed) {
            let rules: Vec<Rule> = self.restrictions.read().unwrap().rules().cloned().collect();
            self.folder.save_rules(rules.iter())?;
        }
        let coverage = self.coverage.lock().unwrap().clone();
        self.folder.save_coverage(&coverage)?;
        let stats = {
            let (mut source, mut stats) = (self.source.lock().unwrap(), self.stats.lock().unwrap());
            source.note(&mut stats);
            stats.mark_time();
            stats.clone()
        };
        self.folder.save_stats(&stats)
    }

    pub fn summary(&self) -> Summary {
        Summary {
            stats: self.stats(),
            findings: self.ledger.lock().unwrap().findings().to_vec(),
            known: self.known_findings,
        }
    }
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the campaign is stopping")
    }
}

impl std::error::Error for Stopped {}
