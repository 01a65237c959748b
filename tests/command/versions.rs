//! One finding on several builds.

use std::fs;

use crate::released::desk_with;
use crate::support::{Desk, SEEDS_TO_SEARCH, llvm_tool};

const PLANTED: &str = "echo 'LLVM ERROR: planted' >&2 && exit 1";

/// Makes the build `name`, which claims `version`, and runs `on_xor` for a module that has an `xor`.
fn make_build(desk: &Desk, name: &str, version: &str, on_xor: &str) {
    let banner = format!("[ $1 = --version ] && echo 'LLVM version {version} spirv' && exit");
    desk.patch_llc(&format!("{banner}\ngrep -qs '= xor' ./*.ll && {on_xor}"));
    fs::rename(desk.path("patched"), desk.path(name)).unwrap();
}

/// Shell that dies as a stripped `llc` does.
fn crash_in(pass: &str) -> String {
    format!("echo \"2. Running pass '{pass}' on function\" >&2 && kill -SEGV $$")
}

/// Writes `xor.bin`, a small program that has an `xor` and passes.
fn write_xor(desk: &Desk) {
    let has_xor = |seed: &u64| desk.run(&format!("gen --seed {seed} --size 2")).stdout.contains("= xor");
    let passes = |seed: &u64| desk.run(&format!("replay {seed} --size 2")).status == Some(0);
    let seed = (0..SEEDS_TO_SEARCH).find(|seed| has_xor(seed) && passes(seed)).unwrap();
    desk.run(&format!("gen --seed {seed} --size 2 -o xor.bin")).exits(0);
}

/// The folder of a finding of the campaign `out`, with a signature that starts so.
fn finding_with(desk: &Desk, signature: &str) -> String {
    let findings = desk.list("out/findings").into_iter().map(|folder| desk.json(folder.join("finding.json")));
    let mut wanted = findings.filter(|finding| finding["signature"].as_str().unwrap().starts_with(signature));
    format!("out/findings/{}", wanted.next().unwrap()["id"].as_str().unwrap())
}

#[test]
fn a_finding_is_retested_on_several_builds_and_bisected() {
    let desk = Desk::new();
    let unreadable = "echo 'llc: reduced.ll:1:1: error: too new' >&2 && exit 1";
    make_build(&desk, "20", "20.1.0", unreadable);
    make_build(&desk, "21", "21.1.0", PLANTED);
    make_build(&desk, "22", "22.1.0", PLANTED);
    make_build(&desk, "23", "23.1.0", "true");
    make_build(&desk, "other", "23.1.0", &crash_in("Other"));
    write_xor(&desk);
    desk.run("fuzz --input xor.bin --llc 22/llc --jobs 1 -o out").exits(0);
    let finding = finding_with(&desk, "fatal: planted");
    let stored = || desk.read(format!("{finding}/finding.json"));

    let (before, lock) = (stored(), fs::File::open(desk.path("out/kernelsmith-format-1")).unwrap());
    lock.lock().unwrap();
    for (build, status) in [("23", 0), ("21", 1), ("other", 125), ("20", 125), ("missing", 125)] {
        desk.run(&format!("retest {finding} --bisect --llc {build}/llc")).exits(status);
    }
    desk.run("retest out --bisect").exits(125);
    desk.run(&format!("retest {finding} --bisect --llc 21/llc --llc 23/llc")).exits(125);
    assert_eq!(stored(), before);
    lock.unlock().unwrap();

    let printed = desk.run(&format!("retest {finding} --llc 23/llc --llc 20/llc --llc 21/llc")).exits(1).stdout;
    let listed = desk.run("report out").exits(0).stdout;
    for text in [printed, listed, desk.read(format!("{finding}/report.md")), desk.read("out/report.html")] {
        assert!(text.contains("fails on 21 and 22, fixed in 23"), "{text}");
    }

    let results = desk.run(&format!("retest {finding} --json --llvm linked --llc other/llc")).exits(1).objects();
    assert_eq!([&results[0]["standing"], &results[1]["standing"]], ["fixed", "changed"]);
    assert_eq!(desk.json(format!("{finding}/finding.json"))["retests"].as_array().unwrap().len(), 5);

    desk.copy_in(&desk.path(&finding), "copied");
    desk.run("retest copied --llc 23/llc").exits(0);
}

#[test]
fn a_folder_knows_its_builds_and_whose_coverage_it_has() {
    let desk = Desk::new();
    make_build(&desk, "23", "23.1.0", "true");
    desk.write("empty.bin", "");
    desk.run("fuzz --input empty.bin --jobs 1 -o linked").exits(0);
    desk.run("fuzz --input empty.bin --jobs 1 --llc 23/llc -o trunk").exits(0);
    desk.run("merge linked trunk linked -o all").exits(0);
    let builds = desk.json("all/stats.json")["builds"].clone();
    assert_eq!(builds.as_array().unwrap().len(), 2);
    let (page, linked) = (desk.read("all/report.html"), desk.json("linked/stats.json")["llvm"].clone());
    assert!(page.contains("23.1.0 at "));
    assert!(page.contains(&format!("the backend of LLVM {} (linked)", linked.as_str().unwrap())));
}

#[test]
fn a_crash_is_known_under_another_name_and_hides_no_new_one() {
    // Its step has no types, so triage meets few other failures beside it.
    let input = "campaign/findings/crash-enqueue-basic/reduced.bin";
    let desk = desk_with(&[input]);
    fs::rename(desk.path(input), desk.path("crash.bin")).unwrap();
    let (linked, stock) = (String::new(), format!("--llc {}", llvm_tool("llc")));
    for (first, second) in [(&stock, &linked), (&linked, &stock)] {
        for folder in ["out", "next"] {
            drop(fs::remove_dir_all(desk.path(folder)));
        }
        desk.run(&format!("fuzz --input crash.bin --jobs 1 {first} -o out")).exits(0);
        // They would take the crash out of the input.
        fs::remove_file(desk.path("out/restrictions.json")).unwrap();
        desk.run(&format!("fuzz --input crash.bin --jobs 1 {second} --known out --fail-on-new -o next")).exits(0);
        assert_eq!(desk.json("next/stats.json")["verdicts"]["crash"], 1);
        let finding = finding_with(&desk, "crash");
        let witnesses = |finding: &str| desk.json(format!("{finding}/finding.json"))["witnesses"].clone();
        assert_eq!(witnesses(&finding.replacen("out", "next", 1)), witnesses(&finding), "the name was taken for news");
        desk.run(&format!("retest {finding} --bisect {second}")).exits(1);
    }

    let known = desk.json(format!("{}/finding.json", finding_with(&desk, "crash")));
    let pass = known["stock_signature"].as_str().unwrap().strip_prefix("crash: in pass ").unwrap_or("Any");
    make_build(&desk, "broken", "23.1.0", &crash_in(pass));
    write_xor(&desk);
    desk.run("fuzz --input xor.bin --jobs 1 --llc broken/llc --known out --fail-on-new -o broken-out").exits(1);
}
