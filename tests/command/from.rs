//! `fuzz --from` and `--focus`.

use crate::support::Desk;

const PASSING: &str = "; RUN: llc -mtriple=spirv64 %s
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a, <2 x i32> %b) {
  %lane = extractelement <2 x i32> %b, i32 1
  %sum = add i32 %a, %lane
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
";

fn failing(run_line: &str) -> String {
    format!(
        "; RUN: {run_line} -mtriple=spirv64 %s
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a, i32 %b) {{
  %product = mul i32 %a, %b
  %both = call {{ i32, i1 }} @llvm.sadd.with.overflow.i32(i32 %product, i32 %b)
  %sum = extractvalue {{ i32, i1 }} %both, 0
  store i32 %sum, ptr addrspace(1) %out
  ret void
}}
"
    )
}

fn findings(desk: &Desk) -> Vec<serde_json::Value> {
    desk.list("out/findings").into_iter().map(|folder| desk.json(folder.join("finding.json"))).collect()
}

#[test]
fn each_file_is_accounted_for_and_one_bug_is_one_finding() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("tests")).unwrap();
    let files = [
        ("passes.ll", PASSING.to_owned()),
        ("fails.ll", failing("llc")),
        ("fails-too.ll", format!("\u{feff}{}", failing("llc").replace('\n', "\r\n"))),
        ("negative.ll", failing("not llc")),
        ("known.ll", failing("llc") + "; XFAIL: *\n"),
        ("broken.ll", "define".into()),
        ("kernel.cl", "kernel void k(global int *out, int a) { *out = a + 1; }".into()),
        ("broken.cl", "kernel void k() { nothing; }".into()),
    ];
    files.iter().for_each(|(name, text)| desk.write(format!("tests/{name}"), text));
    let printed = desk.run("fuzz --from tests --count 0 --jobs 1 --fail-on-new -o out").exits(1).stdout;
    assert!(printed.contains("8 files: 2 failing, 2 passing, 2 unusable, 2 expected to fail"), "{printed}");
    assert!(printed.contains("tests/broken.cl: clang refuses it") && printed.contains("'nothing'"), "{printed}");
    assert!(files.iter().all(|(name, text)| desk.read(format!("tests/{name}")) == *text));

    let [finding] = &findings(&desk)[..] else { panic!("{printed}") };
    assert_eq!(finding["from"].as_array().unwrap().len(), 2);
    let home = format!("out/findings/{}", finding["id"].as_str().unwrap());
    let report = desk.read(format!("{home}/report.md"));
    assert!(report.contains("reduced from `tests/fails-too.ll`. It also shows in `tests/fails.ll`."), "{report}");
    assert!(!desk.read(format!("{home}/reduced.ll")).contains("mul"));
    std::fs::remove_dir_all(desk.path("tests")).unwrap();
    desk.run("merge out -o merged").exits(0);
    desk.run("retest merged").exits(1);
    desk.run("fuzz --from tests -o out").exits(2);
}

#[test]
fn a_bug_that_only_a_mutant_meets_is_filed_with_the_whole_mutant() {
    let desk = Desk::new();
    desk.write("passes.ll", PASSING);
    desk.patch_llc("grep -qs 'load volatile i32' ./*.ll && echo 'LLVM ERROR: planted' >&2 && exit 1");
    desk.run("fuzz --from passes.ll --count 6 --jobs 1 --llc patched/llc -o out").exits(0);
    let planted = findings(&desk).into_iter().find(|finding| finding["signature"] == "fatal: planted").unwrap();
    assert_eq!(planted["from"], serde_json::json!([{ "file": "passes.ll", "mutated": true }]));
    let original = desk.read(format!("out/findings/{}/original.ll", planted["id"].as_str().unwrap()));
    assert!(original.contains("load volatile i32") && original.contains("%out"), "{original}");
}

#[test]
fn both_engines_keep_the_mutants_that_reach_something_new() {
    let desk = Desk::new();
    desk.write("passes.ll", PASSING);
    for engine in ["seeds", "afl"] {
        desk.run(&format!("fuzz --from passes.ll --engine {engine} --count 15 --jobs 1 -o {engine}")).exits(0);
        assert!(desk.json(format!("{engine}/stats.json"))["mutants"].as_u64().unwrap() >= 5, "{engine}");
        let kept = desk.list(format!("{engine}/corpus"));
        assert!(kept.len() > 1 && kept.iter().all(|file| desk.read(file).starts_with("; A mutant of passes.ll")));
    }
    desk.write("other.ll", PASSING.replace("= add", "= sub"));
    desk.run("fuzz --from other.ll --engine afl --count 2 --jobs 1 -o afl").exits(0);
    let is_queue = |path: &&std::path::PathBuf| path.file_name().unwrap().to_string_lossy().starts_with("out-");
    assert_eq!(desk.list("afl/afl").iter().filter(is_queue).count(), 2, "other files need a queue of their own");
    desk.run("merge seeds afl -o merged").exits(0);
    assert!(desk.list("merged/corpus").len() >= desk.list("seeds/corpus").len());
}

#[test]
fn a_width_that_clangs_optimizer_made_is_a_finding_and_a_written_one_is_not() {
    let desk = Desk::new();
    let module = |parameter: &str| {
        format!(
            "define spir_kernel void @k(ptr addrspace(1) %out, <4 x i32> %a{parameter}) {{
  %wide = bitcast <4 x i32> %a to i128
  store i128 %wide, ptr addrspace(1) %out
  ret void
}}
!llvm.ident = !{{!0}}
!0 = !{{!\"clang version 22\"}}"
        )
    };
    desk.write("made.ll", module(""));
    desk.write("written.ll", module(", i128 %b"));
    let printed = desk.run("fuzz --from made.ll written.ll --count 0 --jobs 1 -o out").exits(0).stdout;
    assert!(printed.contains("2 files: 1 failing, 1 refused on purpose"), "{printed}");
}

#[test]
fn a_focus_is_bred_for_and_accounted_for() {
    let desk = Desk::new();
    let programs = |arguments: &str| {
        let printed = desk.run(&format!("fuzz --focus {arguments} --jobs 1")).exits(0).stdout;
        let stats = desk.json(format!("{}/stats.json", arguments.rsplit(' ').next().unwrap()));
        (stats["focus"][0]["programs"].as_u64().unwrap(), printed)
    };
    let (reached, printed) = programs("selectBitreverse --enable int-intrinsics --count 200 --size 2 -o bred");
    assert!(reached > 20 && printed.contains("selectBitreverse"), "{printed}");

    desk.write("passes.ll", PASSING);
    let (reached, printed) = programs("selectFence --from passes.ll --count 3 -o missed");
    assert!(reached == 0 && printed.contains("NO PROGRAM REACHED"), "{printed}");
    assert!(desk.run("fuzz --focus selectFense -o never").exits(2).stderr.contains("selectFence"));
    assert!(!desk.path("never").exists());
}
