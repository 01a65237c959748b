//! A witness that has another fate becomes a finding.

use std::fs;

use serde_json::Value;

use crate::released::desk_with;
use crate::support::Desk;

/// Its reduced program uses `llvm.smul.fix`, and its seven witnesses the other fixed-point intrinsics.
const PARENT: &str = "campaign/findings/fatal-llvm-smul-fix";

/// Makes `patched/llc` a build that compiles whatever has one of these intrinsics.
fn fix(desk: &Desk, intrinsics: &str) {
    let expand = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/fixed_point.sed");
    desk.patch_llc(&format!("grep -qsE '@llvm.({intrinsics}).i' reduced.ll && sed -i -E -f '{expand}' reduced.ll"));
}

fn findings(desk: &Desk, campaign: &str) -> Vec<Value> {
    desk.list(format!("{campaign}/findings")).iter().map(|home| desk.json(home.join("finding.json"))).collect()
}

/// Each finding's id, with its number of witnesses and its latest standing.
fn summary(desk: &Desk, campaign: &str) -> Vec<String> {
    let line = |finding: &Value| {
        let (witnesses, retests) = (finding["witnesses"].as_array().unwrap(), finding["retests"].as_array().unwrap());
        format!("{} {} {}", finding["id"], witnesses.len(), retests.last().unwrap()["standing"]).replace('"', "")
    };
    findings(desk, campaign).iter().map(line).collect()
}

#[test]
fn witnesses_that_outlive_a_fix_become_one_whole_finding() {
    let desk = desk_with(&[PARENT]);
    let text = desk.read(format!("{PARENT}/witnesses/01-fatal-llvm-umul-fix.ll"));
    desk.run(&format!("mark {PARENT} filed https://example.org/1")).exits(0);
    desk.copy_in(&desk.path("campaign"), "before");
    fix(&desk, "smul.fix|smul.fix.sat");
    assert_eq!(desk.run(&format!("retest {PARENT} --json --llc patched/llc")).exits(1).objects().len(), 2);
    let expected = ["fatal-llvm-smul-fix 1 fixed", "fatal-llvm-umul-fix 5 still-fails"];
    assert_eq!(summary(&desk, "campaign"), expected);

    let (part, home) = (findings(&desk, "campaign").remove(1), "campaign/findings/fatal-llvm-umul-fix");
    assert_eq!((&part["split_from"], &part["state"]), (&"fatal-llvm-smul-fix".into(), &Value::Null));
    assert_eq!(desk.read(format!("{home}/reduced.ll")), text);
    assert!(["report.md", "test.ll"].iter().all(|file| desk.read(format!("{home}/{file}")).contains("@llvm.umul.fix")));
    assert_eq!([PARENT, home].map(|home| desk.list(format!("{home}/witnesses")).len()), [1, 5]);
    desk.run(&format!("replay {home}")).exits(1);

    for (sources, all) in [("campaign before", "one"), ("before campaign", "other")] {
        desk.run(&format!("merge {sources} -o {all}")).exits(0);
        desk.run(&format!("retest {all} --llc patched/llc")).exits(1);
        assert_eq!(summary(&desk, all), expected, "{sources}");
    }

    // This is how a kill leaves it, once the new finding has appeared.
    fs::remove_dir_all(desk.path(PARENT)).unwrap();
    desk.copy_in(&desk.path("before/findings/fatal-llvm-smul-fix"), PARENT);
    desk.run("retest campaign --llc patched/llc").exits(1);
    assert_eq!(summary(&desk, "campaign"), expected);
}

#[test]
fn a_witness_that_is_fixed_first_takes_its_history_and_its_notes_along() {
    let (desk, file) = (desk_with(&[PARENT]), format!("{PARENT}/finding.json"));
    let mut parent = desk.json(&file);
    parent["witnesses"][0]["note"] = "asked Ann".into();
    desk.write(&file, parent.to_string());
    fix(&desk, "umul.fix");
    desk.run("retest campaign --llc patched/llc").exits(1);
    assert_eq!(summary(&desk, "campaign"), ["fatal-llvm-smul-fix 6 still-fails", "fatal-llvm-umul-fix 0 fixed"]);
    let part = findings(&desk, "campaign").remove(1);
    assert_eq!((&part["linked"], &part["signature"]), (&true.into(), &parent["witnesses"][0]["cause"]["signature"]));
    let files = desk.list("campaign/findings/fatal-llvm-umul-fix");
    assert!(files.iter().any(|file| desk.read(file).contains("asked Ann")));
}

#[test]
fn a_witness_that_no_build_at_hand_shows_stays_with_a_note() {
    let (desk, file) = (desk_with(&[PARENT]), format!("{PARENT}/finding.json"));
    let mut parent = desk.json(&file);
    parent["linked"] = false.into();
    desk.write(&file, parent.to_string());
    fix(&desk, "umul.fix");
    assert!(desk.run("retest campaign --llc patched/llc").exits(1).stderr.contains("no build here shows it"));
    assert_eq!(summary(&desk, "campaign"), ["fatal-llvm-smul-fix 7 still-fails"]);
}

#[test]
fn a_witness_that_returns_alone_fails_the_gate() {
    let desk = desk_with(&[PARENT]);
    desk.write("empty.bin", "");
    fix(&desk, "[a-z.]*fix[a-z.]*");
    desk.run("retest campaign --llc patched/llc").exits(0);
    fix(&desk, "[a-z.]*mul.fix[a-z.]*");
    assert!(desk.run("retest campaign --llc patched/llc").exits(1).stdout.contains("still fails"));
    assert_eq!(summary(&desk, "campaign"), ["fatal-llvm-sdiv-fix 3 still-fails", "fatal-llvm-smul-fix 3 fixed"]);
    desk.run("fuzz --input empty.bin --jobs 1 --llc patched/llc --fail-on-new -o campaign").exits(1);
}
