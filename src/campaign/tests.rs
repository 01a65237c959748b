//! The job loop and the ledger, against a compiler with planted bugs.

use std::sync::Arc;

use anyhow::Result;
use kernelsmith_generator::Config;
use kernelsmith_harness::{Confirmation, LlvmBuild};
use kernelsmith_model::{Failure, Signature, Verdict};
use kernelsmith_triage::fake::{FakeCompiler, PlantedBug};
use kernelsmith_triage::{Evidence, Place};
use tempfile::TempDir;

use super::confirm::Confirmer;
use super::job::Job;
use super::ledger::Ledger;
use super::state::{Campaign, Summary};
use super::supply::{Seeds, Shard};
use crate::store::{Retest, Standing, Writer};

const PROGRAMS: u64 = 300;

/// Stock tools that repeat every failure.
struct Agreeing;

impl Confirmer for Agreeing {
    fn stock_failure(&mut self, evidence: &Evidence) -> Result<Option<Failure>> {
        Ok(Some(evidence.failure.clone()))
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

fn fuzz(folder: &Writer, bugs: &[PlantedBug]) -> Summary {
    let mut seeds = Seeds::new(folder.stats().unwrap().next_seed, PROGRAMS, Shard::ONLY, Config::default(), Vec::new());
    let build = LlvmBuild::linked();
    let campaign = Campaign::resume(folder, &build, &mut seeds, Arc::default()).unwrap();
    let testbed = &mut FakeCompiler { bugs: bugs.into(), baseline: None };
    Job { campaign: &campaign, testbed, confirmer: &mut Agreeing }.run().unwrap();
    campaign.save().unwrap();
    campaign.summary()
}

fn blamed_operations(summary: &Summary) -> Vec<&str> {
    let mut operations: Vec<&str> = summary.findings.iter().map(|finding| finding.cause.op.as_str()).collect();
    operations.sort_unstable();
    operations
}

#[test]
fn each_planted_bug_is_one_finding_and_is_then_avoided() {
    let (_root, folder) = new_folder();
    let bugs = ["mul", "xor"].map(PlantedBug::in_operation);
    let first = fuzz(&folder, &bugs);
    assert_eq!(blamed_operations(&first), ["mul", "xor"]);
    assert!(first.findings.iter().all(|finding| finding.instructions == 1 && finding.stock_repeats));
    assert!(first.stats.counts.clean() > PROGRAMS * 95 / 100, "{} were clean", first.stats.counts.clean());

    let resumed = fuzz(&folder, &bugs);
    assert_eq!((resumed.known, resumed.findings.len(), resumed.stats.next_seed), (2, 2, 2 * PROGRAMS));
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
        assert_eq!(Ledger::read(&ours).unwrap().absorb(&ours, &theirs).unwrap().len(), 2);
        assert_eq!(ours.findings().unwrap().len(), 2);
    }
}

#[test]
fn a_fixed_bug_that_returns_is_new() {
    let (_root, folder) = new_folder();
    let bugs = [PlantedBug::in_operation("xor")];
    let finding = fuzz(&folder, &bugs).findings.remove(0);
    let mut ledger = Ledger::read(&folder).unwrap();
    assert_eq!(ledger.place(&finding.cause), Place::Known(finding.id.clone()));
    let fixed = Retest { llvm: finding.llvm.clone(), linked: true, standing: Standing::Fixed, detail: String::new() };
    let record = |finding: &mut crate::store::Finding| {
        finding.record(fixed);
        Ok(())
    };
    ledger.update(&folder, &finding.id, record).unwrap();
    assert_eq!(ledger.place(&finding.cause), Place::NewFinding);
    let again = fuzz(&folder, &bugs);
    assert_eq!(again.findings.len() - again.known, 1);
}
