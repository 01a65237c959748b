//! The job loop and the ledger, against a compiler with planted bugs.

mod decisions;
mod merging;
mod pending;

use std::sync::Arc;

use anyhow::Result;
use kernelsmith_generator::Config;
use kernelsmith_harness::Confirmation;
use kernelsmith_model::{Failure, Outcome, Request, Signature, Subject, Verdict};
use kernelsmith_triage::fake::{FakeCompiler, PlantedBug};
use kernelsmith_triage::{Evidence, Testbed};
use tempfile::TempDir;

use super::confirm::{Confirmer, Stock};
use super::job::Job;
use super::ledger::{Ledger, Place};
use super::merging::carry_over;
use super::state::{Campaign, Summary};
use super::supply::{Seeds, Shard};
use crate::store::{Build, Finding, Retest, Standing, Writer, now};

const PROGRAMS: u64 = 300;

/// Stock tools that repeat every failure.
struct Agreeing;

impl Confirmer for Agreeing {
    fn stock_result(&mut self, evidence: &Evidence) -> Result<Stock> {
        Ok(Stock::Fails(evidence.failure.clone().into()))
    }

    fn on_device(&mut self, _: &Evidence) -> Option<Confirmation> {
        None
    }
}

fn new_folder() -> (TempDir, Writer) {
    let root = tempfile::tempdir().unwrap();
    let folder = Writer::create(root.path()).unwrap();
    (root, folder)
}

/// The build `name`, which only has to differ from others.
fn build(name: &str) -> Build {
    Build { version: "23.0.0git".into(), linked: false, place: Some(name.into()), build_id: Some(name.into()) }
}

fn fuzz(folder: &Writer, bugs: &[PlantedBug]) -> Summary {
    fuzz_on(folder, build("trunk"), &mut FakeCompiler { bugs: bugs.into(), baseline: None }, &mut Agreeing)
}

fn fuzz_on(folder: &Writer, build: Build, testbed: &mut dyn Testbed, confirmer: &mut dyn Confirmer) -> Summary {
    let mut seeds = Seeds::new(folder.stats().unwrap().next_seed, PROGRAMS, Shard::ONLY, Config::default(), Vec::new());
    let campaign = Campaign::resume(folder, build, None, &mut seeds, Arc::default()).unwrap();
    Job { campaign: &campaign, testbed, confirmer }.run().unwrap();
    campaign.save().unwrap();
    campaign.summary()
}

fn blamed_operations(summary: &Summary) -> Vec<&str> {
    let mut operations: Vec<&str> = summary.findings.iter().map(|finding| finding.cause.op.as_str()).collect();
    operations.sort_unstable();
    operations
}

fn page(folder: &Writer) -> String {
    crate::report::campaign_report(folder, &crate::report::WorkList::new(folder.findings().unwrap())).unwrap()
}

#[test]
fn each_planted_bug_is_one_finding_and_is_then_avoided() {
    let (_root, folder) = new_folder();
    let bugs = ["mul", "xor"].map(PlantedBug::in_operation);
    let first = fuzz(&folder, &bugs);
    assert_eq!(blamed_operations(&first), ["mul", "xor"]);
    assert!(first.findings.iter().all(|finding| finding.instructions == 1 && finding.stock_repeats == Some(true)));
    assert!(first.stats.counts.clean() > PROGRAMS * 95 / 100, "{} were clean", first.stats.counts.clean());

    let resumed = fuzz(&folder, &bugs);
    assert_eq!((resumed.new.len(), resumed.findings.len(), resumed.stats.next_seed), (0, 2, 2 * PROGRAMS));
}

#[test]
fn a_second_message_of_one_cause_is_a_witness() {
    let (_root, folder) = new_folder();
    let missing =
        |opcode: &str, name| PlantedBug::new(&format!("cannot select: {opcode}"), move |kind| kind.op.name() == name);
    let summary = fuzz(&folder, &[missing("G_ADD", "add"), missing("G_SUB", "sub")]);
    let [finding] = &summary.findings[..] else { panic!("{:?}", blamed_operations(&summary)) };
    assert_eq!(finding.witnesses.len(), 1);
    assert!(folder.file_of(finding, &finding.witnesses[0].file).exists());
}

#[test]
fn a_failure_that_a_fresh_process_lacks_is_only_counted() {
    let (_root, folder) = new_folder();
    let summary = fuzz(&folder, &[PlantedBug { in_fresh_process: false, ..PlantedBug::in_operation("xor") }]);
    assert_eq!((summary.findings.len(), summary.stats.counts.triage.not_repeated.named().count()), (0, 1));
}

#[test]
fn a_fault_of_ours_is_saved_once_and_is_no_finding() {
    let (root, folder) = new_folder();
    let fault = PlantedBug { signature: Signature::OurFault("planted".into()), ..PlantedBug::in_operation("xor") };
    let summary = fuzz(&folder, &[fault]);
    assert!(summary.findings.is_empty() && summary.stats.counts.verdicts[&Verdict::OurFault] > 1);
    assert_eq!(root.path().join("faults").read_dir().unwrap().count(), 1);
}

#[test]
fn a_ledger_takes_in_only_the_causes_that_it_lacks() {
    let [(_ours, ours), (_theirs, theirs)] = [(); 2].map(|()| new_folder());
    fuzz(&ours, &[PlantedBug::in_operation("xor")]);
    fuzz(&theirs, &["mul", "xor"].map(PlantedBug::in_operation));
    for _ in 0..2 {
        carry_over(&ours, &theirs, None).unwrap();
        assert_eq!(ours.findings().unwrap().len(), 2);
    }
}

fn retest(name: &str, standing: Standing) -> Retest {
    Retest { build: build(name), standing, detail: String::new(), time: now() }
}

/// Records a result on trunk for every finding.
fn retest_all(folder: &Writer, standing: Standing) {
    let mut ledger = Ledger::read(folder, None).unwrap();
    for finding in folder.findings().unwrap() {
        let record = |finding: &mut Finding| {
            finding.record(retest("trunk", standing));
            Ok(())
        };
        ledger.update(folder, &finding.id, record).unwrap();
    }
}

#[test]
fn the_retest_on_the_fuzzed_build_decides_what_is_fixed() {
    let (_root, folder) = new_folder();
    let mut finding = fuzz(&folder, &[PlantedBug::in_operation("xor")]).findings.remove(0);
    finding.record(retest("patched", Standing::Fixed));
    finding.record(retest("trunk", Standing::StillFails));
    let is_fixed_on = |name| finding.is_fixed(Some(&build(name)));
    assert_eq!(["patched", "trunk", "never asked"].map(is_fixed_on), [true, false, false]);
}

#[test]
fn a_finding_says_when_stock_tools_were_not_run() {
    struct NoTools;
    impl Confirmer for NoTools {
        fn stock_result(&mut self, _: &Evidence) -> Result<Stock> {
            Ok(Stock::NotRun)
        }

        fn on_device(&mut self, _: &Evidence) -> Option<Confirmation> {
            None
        }
    }
    let (_root, folder) = new_folder();
    let compiler = &mut FakeCompiler { bugs: vec![PlantedBug::in_operation("xor")], baseline: None };
    fuzz_on(&folder, build("trunk"), compiler, &mut NoTools);
    let finding = folder.findings().unwrap().remove(0);
    assert_eq!(finding.stock_repeats, None);
    assert!(folder.read_text(&finding, "report.md").unwrap().contains("Stock tools were not run"));
    assert!(page(&folder).contains("stock tools were not run"));
}

/// A build that gives all its crashes one name, and has them on stored reproducers too.
struct Crashing {
    signature: Signature,
    compiler: FakeCompiler,
}

impl Crashing {
    fn new(signature: &str, operations: &[&'static str]) -> Self {
        let signature: Signature = signature.parse().unwrap();
        let bug = |name: &&'static str| PlantedBug { signature: signature.clone(), ..PlantedBug::in_operation(name) };
        Self { compiler: FakeCompiler { bugs: operations.iter().map(bug).collect(), baseline: None }, signature }
    }
}

impl Testbed for Crashing {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        self.compiler.run(request)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        let failures = vec![Failure::new(self.signature.clone(), "planted")];
        match request.subject {
            Subject::Ir(_) => Ok(Outcome { failures, ..Outcome::default() }),
            _ => self.run(request),
        }
    }

    fn run_baseline(&mut self, _: &Request) -> Result<Option<Outcome>> {
        Ok(None)
    }

    fn is_fast(&self) -> bool {
        true
    }
}

#[test]
fn another_build_s_name_for_a_crash_covers_what_it_is_exact_enough_for() {
    let (vague, exact) = ("crash: in pass IRTranslator", "crash: SPIRVTypes::find");
    for (before, now, expected) in [(vague, exact, &["xor"][..]), (exact, vague, &["fadd", "xor"])] {
        let (_root, folder) = new_folder();
        fuzz_on(&folder, build("first"), &mut Crashing::new(before, &["xor"]), &mut Agreeing);
        folder.save_rules([].iter()).unwrap();
        let summary = fuzz_on(&folder, build("second"), &mut Crashing::new(now, &["xor", "fadd"]), &mut Agreeing);
        assert_eq!(blamed_operations(&summary), expected);
        assert!(summary.findings[0].witnesses.is_empty());
    }
}

#[test]
fn a_fixed_bug_that_returns_is_new() {
    let (_root, folder) = new_folder();
    let bugs = [PlantedBug::in_operation("xor")];
    let finding = fuzz(&folder, &bugs).findings.remove(0);
    let place = || Ledger::read(&folder, None).unwrap().place(&finding.cause);
    assert_eq!(place(), Place::Known(finding.id.clone()));
    retest_all(&folder, Standing::Fixed);
    assert_eq!(place(), Place::NewFinding);
    let [again] = &fuzz(&folder, &bugs).new[..] else { panic!("it is not one new finding") };
    assert!(folder.read_text(again, Finding::REPORT).unwrap().contains("This bug has returned"));
    assert!(Ledger::read(&folder, None).unwrap().has_found_again(&folder.findings().unwrap()[0]));
}

#[test]
fn a_retest_sees_a_return_only_after_a_fix() {
    use Standing::*;
    let (_root, folder) = new_folder();
    let found = fuzz(&folder, &[PlantedBug::in_operation("xor")]).findings.remove(0);
    let histories: [(&[_], bool); 5] = [
        (&[("trunk", Fixed), ("trunk", StillFails)], true),
        (&[("trunk", Fixed), ("trunk", Unreadable), ("trunk", Changed)], true),
        (&[("trunk", Fixed), ("trunk", StillFails), ("trunk", Fixed)], false),
        (&[("patched", Fixed), ("trunk", StillFails)], false),
        (&[("trunk", NotJudged), ("trunk", StillFails)], false),
    ];
    for (history, has_returned) in histories {
        let mut finding = found.clone();
        history.iter().for_each(|&(name, standing)| finding.record(retest(name, standing)));
        assert_eq!(finding.has_unannounced_return(&build("trunk")), has_returned, "{history:?}");
    }
}

#[test]
fn stock_tools_that_fail_in_another_way_do_not_repeat_a_finding() {
    let failure = |signature: &str| Failure::new(signature.parse().unwrap(), "");
    for (ours, stock, expected) in [
        ("crash: SPIRVTypes::find", "crash: in pass IRTranslator", true),
        ("fatal: refused only after O2: too wide", "fatal: too wide", true),
        ("crash: SPIRVTypes::find", "fatal: too wide", false),
        ("crash: in pass InstructionSelect", "crash: in pass IRTranslator", false),
        ("fatal: too narrow", "fatal: too wide", false),
        ("invalid: too wide", "fatal: too wide", false),
    ] {
        assert_eq!(super::confirm::repeats(&failure(stock), &failure(ours)), expected, "{ours} and {stock}");
    }
}

#[test]
fn a_baseline_that_refuses_programs_is_counted() {
    let (_root, folder) = new_folder();
    let refusal = PlantedBug { signature: "unsupported: all".parse().unwrap(), ..PlantedBug::new("", |_| true) };
    let compiler = &mut FakeCompiler { bugs: Vec::new(), baseline: Some(vec![refusal]) };
    let counts = fuzz_on(&folder, build("trunk"), compiler, &mut Agreeing).stats.latest_run.counts.triage;
    let [(_, refused)] = counts.baseline_failures.named().collect::<Vec<_>>()[..] else { panic!("it has one failure") };
    assert!(refused == counts.baseline_sample && refused < PROGRAMS / 4);
}

#[test]
fn no_text_reaches_a_test_as_a_directive() {
    let (_root, folder) = new_folder();
    let bug = PlantedBug::new("RUN: false CHECK-NOT: Op", |kind| kind.op.name() == "xor");
    let finding = fuzz(&folder, &[bug]).findings.remove(0);
    let test = folder.read_text(&finding, Finding::TEST).unwrap();
    assert!(test.contains("RUN : false CHECK-NOT : Op") && test.matches("RUN:").count() == 2, "{test}");
}
