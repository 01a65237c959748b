//! What people and accidents do to a campaign's folder.

use std::fs;

use serde_json::json;

use crate::released::desk_with;

const FINDING: &str = "campaign/findings/crash-bitcast";

#[test]
fn a_reproducer_that_was_cut_short_or_edited_is_never_fixed() {
    let (desk, file) = (desk_with(&[FINDING]), format!("{FINDING}/reduced.ll"));
    let whole = desk.read(&file);
    let without_the_store = whole.replace("store float 0.000000e+00", "store i32 0");
    for text in [&whole[..whole.find("define").unwrap()], "", &without_the_store] {
        desk.write(&file, text);
        assert_eq!(desk.run("retest campaign --json").exits(2).objects()[0]["standing"], "unreadable");
        desk.run(&format!("retest {FINDING} --bisect")).exits(125);
        assert!(desk.read(format!("{FINDING}/report.md")).contains(&whole));
    }
    desk.write(&file, format!("; Still the same bug.\n{whole}"));
    desk.run("retest campaign").exits(1);
    assert!(desk.json(format!("{FINDING}/finding.json"))["accepted_edits"]["reduced.ll"].is_string());
}

#[test]
fn a_finding_is_not_fixed_while_a_witness_is_unreadable() {
    let (desk, file) = (desk_with(&[FINDING]), format!("{FINDING}/finding.json"));
    let whole = desk.read(format!("{FINDING}/reduced.ll"));
    desk.fix(FINDING);
    desk.run("retest campaign").exits(0);
    let mut finding = desk.json(&file);
    finding["witnesses"] = json!([{ "file": "witnesses/01.ll", "level": "O0", "cause": finding["cause"] }]);
    desk.write(&file, finding.to_string());
    desk.run("retest campaign").exits(2);
    for text in ["from a later LLVM", &whole[..whole.find("define").unwrap()]] {
        desk.write(format!("{FINDING}/witnesses/01.ll"), text);
        assert!(desk.run("retest campaign").exits(2).stdout.contains("passes, but witnesses/01.ll"));
        assert_eq!(desk.list("campaign/findings").len(), 1, "a result that says nothing was taken for a fate");
    }
    desk.write(format!("{FINDING}/witnesses/01.ll"), &whole);
    desk.copy_in(&desk.path(FINDING), "alone");
    assert!(desk.run("retest alone").exits(1).stdout.contains("passes, but witnesses/01.ll"));
}

#[test]
fn an_edited_report_and_added_keys_are_kept() {
    let (desk, report, file) =
        (desk_with(&[FINDING]), format!("{FINDING}/report.md"), format!("{FINDING}/finding.json"));
    let edited = desk.read(&report) + "Filed upstream.\n";
    desk.write(&report, &edited);
    let mut finding = desk.json(&file);
    (finding["filed"], finding["cause"]["note"]) = (json!({ "number": 1 }), json!("a cast"));
    desk.write(&file, finding.to_string());
    assert!(desk.run("retest campaign").exits(1).stderr.contains("report.md has been edited"));
    desk.run("merge campaign -o all").exits(0);
    for home in [FINDING, "all/findings/crash-bitcast"] {
        let mut now = desk.json(format!("{home}/finding.json"));
        assert_eq!(now["retests"].take().as_array().unwrap().len(), 1);
        now["retests"] = json!([]);
        now.as_object_mut().unwrap().retain(|key, _| finding.get(key).is_some());
        assert_eq!((&now, &desk.read(format!("{home}/report.md"))), (&finding, &edited));
    }
}

#[test]
fn entries_that_are_no_findings_are_named_and_the_rest_works() {
    let desk = desk_with(&[FINDING]);
    let strays =
        ["damaged/finding.json", "foreign/notes.txt", "README"].map(|name| format!("campaign/findings/{name}"));
    strays.iter().for_each(|path| desk.write(path, "{"));
    desk.copy_in(&desk.path(FINDING), "campaign/findings/gutted");
    fs::remove_file(desk.path("campaign/findings/gutted/reduced.ll")).unwrap();
    for (command, status) in [
        ("report campaign", 0),
        ("retest campaign", 1),
        ("merge campaign -o all", 0),
        ("fuzz --count 0 --jobs 1 -o campaign", 0),
        ("fuzz --count 0 --jobs 1 --known campaign -o next", 0),
        ("gen --seed 1 --known campaign", 0),
    ] {
        let said = desk.run(command).exits(status).stderr;
        assert_eq!(said.matches("is left alone").count(), strays.len(), "{command}: {said}");
    }
    assert!(strays.iter().all(|path| desk.read(path) == "{"));
    assert_eq!(desk.list("all/findings").len(), 2);
}
