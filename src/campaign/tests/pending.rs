//! No failure with a new signature is forgotten, however a campaign ends.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::campaign::backlog::Backlog;

/// A compiler during whose experiments the campaign is told to stop.
struct Interrupted {
    compiler: FakeCompiler,
    stop: Arc<AtomicBool>,
    /// The failures that are run before that.
    failures_left: usize,
}

/// A compiler whose first fresh processes show no failure.
struct Shy {
    compiler: FakeCompiler,
    passes_left: usize,
}

impl Testbed for Interrupted {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        let outcome = self.compiler.run(request)?;
        self.stop.fetch_or(self.failures_left == 0, Ordering::Relaxed);
        self.failures_left = self.failures_left.saturating_sub(outcome.failures.len().min(1));
        Ok(outcome)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        self.compiler.run_fresh(request)
    }

    fn run_baseline(&mut self, _: &Request) -> Result<Option<Outcome>> {
        Ok(None)
    }

    fn is_fast(&self) -> bool {
        true
    }
}

impl Testbed for Shy {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        self.compiler.run(request)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        let passes = self.passes_left > 0;
        self.passes_left -= usize::from(passes);
        if passes { Ok(Outcome::default()) } else { self.compiler.run_fresh(request) }
    }

    fn run_baseline(&mut self, _: &Request) -> Result<Option<Outcome>> {
        Ok(None)
    }

    fn is_fast(&self) -> bool {
        true
    }
}

/// The second bug shows only in the experiments on the first.
fn compiler() -> FakeCompiler {
    let elsewhere = PlantedBug::new("another bug", |kind| kind.op.name() != "xor");
    FakeCompiler { bugs: vec![PlantedBug::in_operation("xor"), elsewhere], baseline: None }
}

/// Runs a campaign of `count` programs, of which the first has an `xor`.
fn run(folder: &Writer, count: u64, testbed: &mut dyn Testbed, stop: Arc<AtomicBool>, fails_on_new: bool) -> Summary {
    let has_xor = |&seed: &u64| {
        let input = kernelsmith_generator::Input::from_seed(seed, &Config::default());
        input.steps.iter().any(|step| step.kind().op.name() == "xor")
    };
    let mut seeds = Seeds::new((0..PROGRAMS).find(has_xor).unwrap(), count, Shard::ONLY, Config::default(), Vec::new());
    let campaign = Campaign::resume(folder, build("trunk"), None, &mut seeds, stop.clone()).unwrap();
    let campaign = campaign.failing_on_new(fails_on_new);
    let ended = Job { campaign: &campaign, testbed, confirmer: &mut Agreeing }.run();
    assert_eq!(ended.is_err(), stop.load(Ordering::Relaxed));
    campaign.save().unwrap();
    campaign.summary()
}

fn interrupted(folder: &Writer, fails_on_new: bool) -> Summary {
    let stop = Arc::<AtomicBool>::default();
    run(folder, 1, &mut Interrupted { compiler: compiler(), stop: stop.clone(), failures_left: 3 }, stop, fails_on_new)
}

fn finish(folder: &Writer) -> Summary {
    run(folder, 0, &mut compiler(), Arc::default(), true)
}

#[test]
fn what_experiments_meet_is_triaged_before_the_programs_run_out() {
    let (_root, folder) = new_folder();
    let summary = run(&folder, 1, &mut compiler(), Arc::default(), false);
    assert_eq!((summary.new.len(), summary.stats.pending), (2, 0));
}

#[test]
fn a_triage_that_the_stop_cuts_off_is_taken_up_again() {
    let (_root, folder) = new_folder();
    let first = interrupted(&folder, false);
    assert_eq!((first.findings.len(), first.stats.pending), (0, 1));
    let resumed = finish(&folder);
    assert_eq!((resumed.new.len(), resumed.stats.pending, folder.pending().unwrap().waiting.len()), (2, 0, 0));
}

#[test]
fn what_a_known_campaign_left_is_new_only_if_that_had_to_fail_for_it() {
    for (fails_on_new, new) in [(false, 0), (true, 2)] {
        let [(_known, known), (_tonight, tonight)] = [(); 2].map(|()| new_folder());
        interrupted(&known, fails_on_new);
        carry_over(&tonight, &known, Some(&build("trunk"))).unwrap();
        let summary = finish(&tonight);
        assert_eq!((summary.findings.len(), summary.new.len()), (2, new));
        carry_over(&known, &tonight, None).unwrap();
        assert!(known.pending().unwrap().waiting.is_empty());
    }
}

#[test]
fn a_failure_that_waits_does_not_mask_a_program_with_its_signature() {
    let (_root, folder) = new_folder();
    interrupted(&folder, false);
    let mut backlog = Backlog::new(Default::default(), folder.pending().unwrap());
    let program = folder.pending().unwrap().waiting.remove(0);
    assert!(backlog.take_up(program.clone()) && !backlog.take_up(program.clone()));
    backlog.settle(&program.signature, true);
    assert!(backlog.take_next(true).is_none() && backlog.count() == 0);
}

#[test]
fn a_failure_that_a_fresh_process_missed_once_is_tried_again() {
    let (_root, folder) = new_folder();
    let compiler = FakeCompiler { bugs: vec![PlantedBug::in_operation("xor")], baseline: None };
    let summary = run(&folder, 1, &mut Shy { compiler, passes_left: 1 }, Arc::default(), false);
    assert_eq!((summary.new.len(), summary.stats.counts.triage.not_repeated.named().count()), (1, 1));
}
