use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{CLEAN, Desk, Ran, SEEDS_TO_SEARCH, llvm_tool};

const PROGRAMS: u64 = 16;

/// One short campaign, which each test copies.
static CAMPAIGN: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("campaign");
    drop(fs::remove_dir_all(&folder));
    let desk = Desk::new();
    let ran = desk.command(&format!("fuzz --count {PROGRAMS} --jobs 1 --fail-on-new -o")).arg(&folder).output();
    let table = Ran::from(ran.unwrap()).exits(1).stdout;
    assert!(table.starts_with("  1. ") && table.contains("new findings"), "{table}");
    assert!(table.contains("\n 10. ") && !table.contains("\n 11. ") && table.contains("ranked list has"), "{table}");
    folder
});

fn desk_with_campaign() -> Desk {
    let desk = Desk::new();
    desk.copy_in(&CAMPAIGN, "out");
    desk
}

fn findings(desk: &Desk, campaign: &str) -> Vec<(PathBuf, Value)> {
    let folders = desk.list(format!("{campaign}/findings")).into_iter();
    folders.map(|it| (it.clone(), desk.json(it.join("finding.json")))).collect()
}

fn ids(desk: &Desk, campaign: &str) -> BTreeSet<String> {
    findings(desk, campaign).iter().map(|it| it.1["id"].to_string()).collect()
}

fn body(text: &str) -> &str {
    text.split_once("\n; LAUNCH").unwrap().1
}

#[test]
fn findings_are_small_confirmed_and_whole() {
    let desk = desk_with_campaign();
    let findings = findings(&desk, "out");
    assert!(findings.len() >= 3);
    let mut sizes: Vec<_> = findings.iter().map(|it| it.1["instructions"].as_u64().unwrap()).collect();
    sizes.sort_unstable();
    assert!(sizes[sizes.len() / 2] <= 8, "{sizes:?}");
    let repeated = findings.iter().filter(|it| it.1["stock_repeats"] == true).count();
    assert!(repeated * 10 >= findings.len() * 8);

    let page = desk.read("out/report.html");
    for (folder, finding) in &findings {
        let text = |field: &str| finding[field].as_str().unwrap();
        let report = desk.read(folder.join("report.md"));
        assert!(report.contains(&desk.read(folder.join("reduced.ll"))));
        assert!(report.contains(text("command")) && report.contains("Not tried on trunk"));
        assert!(page.contains(&format!("findings/{}/report.md", text("id"))));

        let arguments = text("regenerate").strip_prefix("kernelsmith ").unwrap();
        let regenerated = Ran::from(desk.command(arguments).current_dir(folder).output().unwrap());
        assert_eq!(body(&regenerated.exits(0).stdout), body(&desk.read(folder.join("original.ll"))));
    }
    let read = desk.program(llvm_tool("llvm-dis")).arg(findings[0].0.join("original.bc")).status();
    assert!(read.unwrap().success());
    desk.run(&format!("replay out/findings/{}", findings[0].1["id"].as_str().unwrap())).exits(1);
}

#[test]
fn statistics_add_up() {
    let desk = desk_with_campaign();
    let stats = desk.json("out/stats.json");
    let sum = |field: &str| stats[field].as_object().unwrap().values().map(|it| it.as_u64().unwrap()).sum::<u64>();
    assert_eq!([&stats["programs"], &stats["next_seed"]], [PROGRAMS; 2].map(Value::from).each_ref());
    assert_eq!(sum("verdicts"), PROGRAMS);
    assert_eq!(stats["valid"], stats["compared"].as_u64().unwrap() + sum("skips"));
    assert_eq!(stats["findings"], findings(&desk, "out").len());
    assert!(stats["blocks_reached"].as_u64().unwrap() > 5000);
    assert!(desk.list("out/corpus").len() > 20);
    let (page, coverage) = (desk.read("out/report.html"), desk.read("out/coverage.json"));
    assert!(page.contains("SPIRVInstructionSelector"));
    assert!(coverage.contains("initializeSPIRVRegularizerPassOnce") && !page.contains("PassOnce"));
}

#[test]
fn what_is_known_is_avoided_and_not_reported_again() {
    let desk = desk_with_campaign();
    desk.run(&format!("fuzz --count {PROGRAMS} --jobs 1 --known out -o next")).exits(0);
    let clean = |campaign: &str| desk.json(format!("{campaign}/stats.json"))["verdicts"]["ok"].as_u64();
    assert!(clean("next") > clean("out"));
    assert!(ids(&desk, "next").is_superset(&ids(&desk, "out")));

    let inputs = findings(&desk, "out").into_iter().map(|it| it.0.join("reduced.bin"));
    let mut again = desk.command("fuzz --known out --fail-on-new -o again --input");
    Ran::from(again.args(inputs).output().unwrap()).exits(0);
    assert_eq!(ids(&desk, "again"), ids(&desk, "out"));
}

#[test]
fn a_campaign_resumes_at_its_next_seed() {
    let desk = desk_with_campaign();
    desk.run("fuzz --count 3 --shard 1/4 --jobs 1 -o out").exits(0);
    let stats = desk.json("out/stats.json");
    assert_eq!(stats["programs"], PROGRAMS + 3);
    assert_eq!(stats["next_seed"], PROGRAMS + 1 + 3 * 4);
}

#[test]
fn merging_keeps_one_finding_for_each_cause() {
    let desk = desk_with_campaign();
    desk.run("fuzz --count 4 --jobs 1 -o same").exits(0);
    desk.run("merge out same out -o all").exits(0);
    assert_eq!(ids(&desk, "all"), ids(&desk, "out"));
    assert_eq!(desk.json("all/stats.json")["programs"], PROGRAMS + 4);
    // A few blocks depend on addresses, so two runs of one seed can keep different inputs.
    let corpus = |campaign: &str| -> BTreeSet<Vec<u8>> {
        let files = desk.list(format!("{campaign}/corpus")).into_iter();
        files.map(|file| fs::read(file).unwrap()).collect()
    };
    assert!(corpus("all") == &corpus("out") | &corpus("same"));
}

#[test]
fn retest_tells_fixed_from_failing_and_from_unreadable() {
    let desk = desk_with_campaign();
    let all = findings(&desk, "out");
    let mut alone = all.iter().filter(|it| it.1["witnesses"] == json!([]));
    let (fixed, unreadable) = (alone.next().unwrap(), alone.next().unwrap());
    desk.fix(&fixed.0);
    desk.write(unreadable.0.join("reduced.ll"), "from a later LLVM");
    for result in desk.run("retest out --json").exits(1).objects() {
        let expected = match &result["id"] {
            id if *id == fixed.1["id"] => "fixed",
            id if *id == unreadable.1["id"] => "unreadable",
            _ => "still-fails",
        };
        assert_eq!(result["standing"], expected, "{result}");
    }
    assert!(desk.read(fixed.0.join("report.md")).contains("retested: fixed"));

    desk.run("fuzz --count 0 -o out").exits(0);
    let rules = desk.json("out/restrictions.json");
    assert!(rules.as_array().unwrap().iter().all(|rule| rule["finding"] != fixed.1["id"]));
}

#[test]
fn markup_in_ir_and_messages_stays_text() {
    let desk = desk_with_campaign();
    let (folder, mut finding) = findings(&desk, "out").remove(0);
    let markup = "</pre><blink>```";
    (finding["title"], finding["output"]) = (markup.into(), markup.into());
    desk.write(folder.join("finding.json"), finding.to_string());
    desk.write(folder.join("reduced.ll"), format!("; {markup}\n{CLEAN}"));
    desk.run("retest out").exits(1);
    let page = desk.read("out/report.html");
    assert!(!page.contains("<blink>") && page.matches("&lt;blink&gt;").count() == 3);
    assert!(desk.read(folder.join("report.md")).contains(&format!("````text\n{markup}\n````")));
}

#[test]
fn a_baseline_leaves_only_what_a_patch_broke() {
    let desk = Desk::new();
    desk.patch_llc("grep -qs '= xor' ./*.ll && echo 'LLVM ERROR: the patch broke it' >&2 && exit 1");
    let has_xor = |seed: &u64| desk.run(&format!("gen --seed {seed} --size 2")).stdout.contains("= xor");
    let passes = |seed: &u64| desk.run(&format!("replay {seed} --size 2")).status == Some(0);
    let broken = (0..SEEDS_TO_SEARCH).find(|seed| has_xor(seed) && passes(seed)).unwrap();
    let old_bug = (0..SEEDS_TO_SEARCH).find(|seed| !has_xor(seed) && !passes(seed)).unwrap();
    for seed in [broken, old_bug] {
        desk.run(&format!("gen --seed {seed} --size 2 -o inputs/ --emit bin")).exits(0);
    }

    let old = llvm_tool("llc");
    desk.run(&format!("fuzz --input inputs --llc patched/llc --baseline {old} --fail-on-new -o out")).exits(1);
    let signatures: BTreeSet<_> = findings(&desk, "out").iter().map(|it| it.1["signature"].to_string()).collect();
    assert_eq!(signatures, ["\"fatal: the patch broke it\"".to_owned()].into());
    let report = desk.read(findings(&desk, "out")[0].0.join("report.md"));
    assert!(report.contains("the baseline: passes") && report.contains("a regression in"), "{report}");
    assert!(desk.json("out/stats.json")["triage"]["in_baseline"].as_u64() >= Some(1));
}

#[test]
fn a_run_that_could_find_nothing_does_not_pass() {
    let desk = Desk::new();
    desk.run("fuzz --count 0 --fail-on-new -o out").exits_refusing("no program was run");
    desk.patch_llc("grep -qs define ./*.ll && echo 'LLVM ERROR: compiles nothing' >&2 && exit 1");
    desk.run("fuzz --count 1 --baseline patched/llc --fail-on-new -o out").exits_refusing("compiles nothing");
}

#[test]
fn counts_are_merged_once_whatever_overlaps() {
    let desk = Desk::new();
    desk.write("empty.bin", "");
    let fuzz = |folder: &str| drop(desk.run(&format!("fuzz --input empty.bin --jobs 1 -o {folder}")).exits(0));
    let merged = |folders: &str, output: &str| {
        desk.run(&format!("merge {folders} -o {output}")).exits(0);
        desk.json(format!("{output}/stats.json"))["programs"].clone()
    };
    ["a", "b"].into_iter().for_each(fuzz);
    assert_eq!([merged("a b", "both"), merged("a both", "all")], [2, 2]);
    desk.copy_in(&desk.path("a"), "copy");
    ["a", "copy", "all"].into_iter().for_each(fuzz);
    assert_eq!([merged("a", "all"), merged("a copy both", "all"), merged("all", "a")], [4, 5, 5]);
}
