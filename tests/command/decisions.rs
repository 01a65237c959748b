//! `kernelsmith mark`, and the commands that honour it.

use std::fs;

use serde_json::{Value, json};

use crate::released::desk_with;
use crate::support::Desk;

const CRASH: &str = "campaign/findings/crash-bitcast";
const EXP10: &str = "campaign/findings/fatal-llvm-exp10";
const PTRMASK: &str = "campaign/findings/fatal-llvm-ptrmask";

fn state(desk: &Desk, home: &str) -> Value {
    let mut state = desk.json(format!("{home}/finding.json"))["state"].take();
    state.as_object_mut().map(|fields| fields.remove("time"));
    state
}

#[test]
fn a_decision_is_shown_as_text_and_survives_retest_merge_and_known() {
    let (desk, url) = (desk_with(&[CRASH]), "https://example.org/1?a=`<blink>\"&b=](x)");
    desk.run(&format!("mark {CRASH} filed {url}")).exits(0);
    let filed = json!({ "decision": "filed", "url": url });
    assert!(desk.run("retest campaign").exits(1).stdout.contains(&format!("crash-bitcast (filed as {url})")));
    assert_eq!(desk.run(&format!("retest {CRASH} --json")).exits(1).objects()[0]["state"]["url"], url);
    desk.run("merge campaign -o all").exits(0);
    desk.run("fuzz --count 0 --jobs 1 --known all -o next").exits(0);
    for campaign in ["campaign", "all", "next"] {
        let home = format!("{campaign}/findings/crash-bitcast");
        assert_eq!(state(&desk, &home), filed);
        assert!(desk.read(format!("{home}/report.md")).contains(&format!("`` filed as {url} ``")));
        assert!(!desk.read(format!("{campaign}/report.html")).contains("<blink>"));
    }
    desk.run(&format!("mark {CRASH} open")).exits(0);
    assert!(!desk.read(format!("{CRASH}/report.md")).contains("example.org"));
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let desk = desk_with(&[CRASH, EXP10, PTRMASK]);
    desk.run(&format!("mark {EXP10} duplicate crash-bitcast")).exits(0);
    desk.run(&format!("mark {PTRMASK} duplicate {EXP10}/")).exits(0);
    desk.copy_in(&desk.path(CRASH), "alone");
    let before = desk.read(format!("{CRASH}/finding.json"));
    for (arguments, reason) in [
        ("campaign/findings/none open".into(), "not a finding's folder"),
        ("campaign wont-fix".into(), "not a finding's folder"),
        ("alone wont-fix".into(), "in no campaign folder"),
        (format!("{CRASH} duplicate none"), "has no finding none"),
        (format!("{CRASH} duplicate crash-bitcast"), "of itself"),
        (format!("{CRASH} duplicate fatal-llvm-ptrmask"), "fatal-llvm-ptrmask -> fatal-llvm-exp10 -> crash-bitcast"),
        (format!("{CRASH} filed javascript:alert(1)"), "not an http or https URL"),
        (format!("{CRASH} filed https://"), "not an http or https URL"),
        (format!("{CRASH} filed"), "<URL>"),
    ] {
        desk.run(&format!("mark {arguments}")).exits_refusing(reason);
    }
    let lock = fs::File::open(desk.path("campaign/kernelsmith-format-1")).unwrap();
    lock.lock().unwrap();
    desk.run(&format!("mark {CRASH} wont-fix")).exits_refusing("another kernelsmith is using it");
    assert_eq!(desk.read(format!("{CRASH}/finding.json")), before);
}

#[test]
fn the_later_decision_wins_a_merge_in_either_order() {
    let desk = desk_with(&[CRASH, EXP10, PTRMASK]);
    desk.copy_in(&desk.path("campaign"), "later");
    desk.run(&format!("mark {CRASH} wont-fix")).exits(0);
    desk.run(&format!("mark {EXP10} duplicate fatal-llvm-ptrmask")).exits(0);
    desk.run("mark later/findings/crash-bitcast open").exits(0);
    desk.run("mark later/findings/fatal-llvm-ptrmask duplicate fatal-llvm-exp10").exits(0);
    for (sources, all) in [("campaign later", "one"), ("later campaign", "other")] {
        assert!(desk.run(&format!("merge {sources} -o {all}")).exits(0).stderr.contains("won't fix"));
        let of = |id| state(&desk, &format!("{all}/findings/{id}"));
        assert_eq!(of("crash-bitcast")["decision"], "open");
        assert_eq!(of("fatal-llvm-ptrmask")["of"], "fatal-llvm-exp10");
        assert_eq!(of("fatal-llvm-exp10")["of"], Value::Null, "the two form a cycle");
    }
}

#[test]
fn a_duplicate_follows_its_original_through_renames() {
    let desk = desk_with(&[CRASH, EXP10]);
    desk.run(&format!("mark {EXP10} duplicate crash-bitcast")).exits(0);
    fs::rename(desk.path(CRASH), desk.path("campaign/findings/renamed")).unwrap();
    desk.run("mark campaign/findings/renamed duplicate fatal-llvm-exp10").exits_refusing("cycle");
    desk.run("merge campaign -o all").exits(0);
    assert_eq!(state(&desk, "all/findings/fatal-llvm-exp10")["of"], "renamed");

    desk.run("fuzz --count 0 --jobs 1 -o taken").exits(0);
    desk.write("taken/findings/renamed/notes.txt", "");
    desk.run("merge campaign -o taken").exits(0);
    assert!(desk.read("taken/findings/fatal-llvm-exp10/report.md").contains("a duplicate of renamed-2"));
}

#[test]
fn what_will_not_be_fixed_fails_neither_retest_nor_the_gate() {
    let desk = desk_with(&[CRASH, EXP10]);
    desk.write("empty.bin", "");
    let file = format!("{EXP10}/finding.json");
    desk.run("retest campaign").exits(1);
    let mut finding = desk.json(&file);
    finding["retests"][0]["standing"] = "fixed".into();
    desk.write(&file, finding.to_string());

    desk.run(&format!("mark {CRASH} wont-fix")).exits(0);
    assert!(desk.run("retest campaign").exits(1).stdout.contains("it has returned"));
    desk.run(&format!("mark {EXP10} duplicate crash-bitcast")).exits(0);
    assert_eq!(desk.run("retest campaign").exits(0).stdout.matches("still fails").count(), 2);
    let gate = "fuzz --input empty.bin --jobs 1 --fail-on-new -o campaign";
    desk.run(gate).exits(0);
    desk.run(&format!("mark {EXP10} filed https://example.org/2")).exits(0);
    desk.run(gate).exits(1);
}

#[test]
fn a_key_named_state_that_someone_added_stays_theirs() {
    let (desk, file) = (desk_with(&[CRASH]), format!("{CRASH}/finding.json"));
    let mut finding = desk.json(&file);
    finding["state"] = "asked Ann".into();
    desk.write(&file, finding.to_string());
    desk.run("retest campaign").exits(1);
    assert_eq!(desk.json(&file)["state"], "asked Ann");
}
