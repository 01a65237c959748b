use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use crate::support::{Desk, EXECUTABLE, Ran, wait_until};

/// The files of a finding that never change.
const FIXED_FILES: [&str; 5] = ["input.bin", "original.ll", "original.bc", "reduced.ll", "test.ll"];

fn start(desk: &Desk) -> Child {
    let mut command = desk.command("fuzz --jobs 2 -o out");
    command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

/// Checks that each finding is whole, and gives the files that must stay as they are.
fn saved(desk: &Desk) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for folder in desk.list("out/findings") {
        let finding = desk.json(folder.join("finding.json"));
        assert!(desk.read(folder.join("report.md")).contains("Found and reduced by"));
        let witnesses = finding["witnesses"].as_array().unwrap().iter();
        for name in witnesses.map(|it| it["file"].as_str().unwrap()).chain(FIXED_FILES) {
            let contents = fs::read(folder.join(name)).unwrap();
            assert!(!contents.is_empty());
            files.insert(folder.join(name), contents);
        }
    }
    files
}

fn assert_kept(before: &BTreeMap<PathBuf, Vec<u8>>, after: &BTreeMap<PathBuf, Vec<u8>>) {
    for (path, contents) in before {
        assert!(after.get(path) == Some(contents), "{} was lost", path.display());
    }
}

/// `KERNELSMITH_KILLS=20` makes it the full test.
#[test]
fn a_kill_at_any_moment_loses_no_finding_and_leaves_no_process() {
    let kills: u64 = env::var("KERNELSMITH_KILLS").map_or(4, |it| it.parse().unwrap());
    let (desk, mut before) = (Desk::new(), BTreeMap::new());
    for kill in 0..kills {
        let (known, mut campaign) = (desk.list("out/findings").len(), start(&desk));
        // Every other kill comes right after a new finding, and the rest at any time from the start.
        if kill % 2 == 0 {
            wait_until(|| desk.list("out/findings").len() > known);
        }
        let spread = if kill % 2 == 0 { 300 } else { 7000 };
        thread::sleep(Duration::from_millis(kill * 617 % spread));
        assert!(campaign.try_wait().unwrap().is_none(), "the campaign did not resume");
        campaign.kill().unwrap();
        campaign.wait().unwrap();
        wait_until(|| desk.processes() == 0);
        let after = saved(&desk);
        assert_kept(&before, &after);
        before = after;
    }
    desk.run("fuzz --count 1 --jobs 1 -o out").exits(0);
    assert_kept(&before, &saved(&desk));
}

#[test]
fn a_second_campaign_is_refused_and_an_interrupt_ends_the_first_cleanly() {
    let desk = Desk::new();
    let campaign = start(&desk);
    wait_until(|| !desk.list("out/findings").is_empty());
    desk.run("fuzz --count 1 -o out").exits_refusing("another kernelsmith is using it");
    let interrupt = format!("kill -INT {}", campaign.id());
    assert!(desk.program("sh").args(["-c", &interrupt]).status().unwrap().success());
    let table = Ran::from(campaign.wait_with_output().unwrap()).exits(0).stdout;
    assert!(table.contains("new findings"), "{table}");
    assert_eq!(desk.json("out/stats.json")["findings"], desk.list("out/findings").len());
    wait_until(|| desk.processes() == 0);
}

#[test]
fn a_write_that_fails_ends_the_campaign_and_damages_nothing() {
    let desk = Desk::new();
    let mut command = desk.program("sh");
    command.args(["-c", r#"trap '' XFSZ; exec "$0" fuzz --jobs 1 -o out"#, EXECUTABLE]);
    let campaign = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| !desk.list("out/findings").is_empty());
    let before = saved(&desk);
    // With a limit on the size of files, writes fail half way as they do on a full disk.
    let limit = ["--fsize=4096".into(), format!("--pid={}", campaign.id())];
    assert!(desk.program("prlimit").args(limit).status().unwrap().success());
    Ran::from(campaign.wait_with_output().unwrap()).exits_refusing("cannot write");
    assert_kept(&before, &saved(&desk));
    desk.run("fuzz --count 0 -o out").exits(0);
}

#[test]
fn a_page_that_cannot_be_written_stays_as_it_was() {
    let desk = Desk::new();
    desk.run("fuzz --count 0 --jobs 1 -o out").exits(0);
    let before = (desk.read("out/report.html"), desk.list("out"));
    let mut command = desk.program("sh");
    command.args(["-c", r#"trap '' XFSZ; exec prlimit --fsize=4096 "$0" report out"#, EXECUTABLE]);
    Ran::from(command.output().unwrap()).exits_refusing("cannot write");
    assert!((desk.read("out/report.html"), desk.list("out")) == before);
}

#[test]
fn a_folder_that_holds_something_else_is_left_alone() {
    let desk = Desk::new();
    desk.write("thesis/chapter.tex", "");
    desk.run("fuzz --count 1 -o thesis").exits_refusing("holds something else");
    assert_eq!(desk.list("thesis").len(), 1);
    desk.write("later/kernelsmith-format-99", "");
    desk.run("fuzz --count 1 -o later").exits_refusing("has format 99");
}
