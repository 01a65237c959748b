//! What campaigns make of findings that were marked or split.

use super::*;
use crate::campaign::mark;
use crate::store::{Decision, State};

#[test]
fn a_bug_that_will_not_be_fixed_is_not_new_after_a_build_got_it_right() {
    let ((_root, folder), bugs) = (new_folder(), [PlantedBug::in_operation("xor")]);
    let id = fuzz(&folder, &bugs).findings.remove(0).id;
    let state = State { decision: Decision::WontFix, time: now() };
    mark(&folder, &mut Ledger::read(&folder, None).unwrap(), &id, state).unwrap();
    retest_all(&folder, Standing::Fixed);
    assert!(!folder.rules().unwrap().is_empty());
    folder.save_rules([].iter()).unwrap();
    assert!(fuzz(&folder, &bugs).new.is_empty());
}

#[test]
fn a_fixed_bug_that_returns_does_not_hide_under_its_former_witness() {
    let (_root, folder) = new_folder();
    let missing =
        |opcode: &str, name| PlantedBug::new(&format!("cannot select: {opcode}"), move |kind| kind.op.name() == name);
    let parent = fuzz(&folder, &[missing("G_ADD", "add"), missing("G_SUB", "sub")]).findings.remove(0);
    retest_all(&folder, Standing::Fixed);
    let (cause, split_from) = (parent.witnesses[0].cause.clone(), Some(parent.id.clone()));
    let part = Finding { cause, split_from, witnesses: Vec::new(), ..parent.clone() };
    let mut ledger = Ledger::read(&folder, None).unwrap();
    ledger.add(&folder, part, vec![(Finding::REDUCED.into(), Vec::new())]).unwrap();
    assert!(ledger.place(&parent.cause) == Place::NewFinding);
}
