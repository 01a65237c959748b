//! What a maintainer is handed: reports without clutter, and tests that tell a bug from its fix.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::released::FORMAT_1;
use crate::support::{Desk, llvm_tool};

/// Files the reduced program of a released finding anew, and gives the new finding's folder.
fn file_again(desk: &Desk, id: &str) -> PathBuf {
    let input = format!("campaign/findings/{id}/reduced.bin");
    assert!(desk.program("tar").args(["xf", FORMAT_1, &input]).status().unwrap().success());
    desk.run(&format!("fuzz --jobs 1 -o {id} --input {input}")).exits(0);
    // Its experiments can meet other bugs, which are filed later.
    let time = |folder: &PathBuf| desk.json(folder.join("finding.json"))["time"].as_u64();
    desk.list(format!("{id}/findings")).into_iter().min_by_key(time).unwrap()
}

/// Whether the `RUN` lines that use FileCheck pass, once a `sed` script has edited what `llc` writes.
fn lit_passes(desk: &Desk, test: &Path, fix: &str) -> bool {
    desk.write("fixed/llc", format!("#!/bin/sh\n{} \"$@\" | sed -E '{fix}'\n", llvm_tool("llc")));
    fs::set_permissions(desk.path("fixed/llc"), fs::Permissions::from_mode(0o755)).unwrap();
    let text = desk.read(test);
    let lines = text.lines().filter_map(|line| line.strip_prefix("; RUN:")).filter(|line| !line.contains("%if"));
    let script = lines.collect::<Vec<_>>().join("\n").replace("%s", &desk.path(test).to_string_lossy());
    let tools = PathBuf::from(llvm_tool("FileCheck"));
    let path = format!("{}:{}:/usr/bin:/bin", desk.path("fixed").display(), tools.parent().unwrap().display());
    desk.program("bash").args(["-eo", "pipefail", "-c", &script]).env("PATH", path).output().unwrap().status.success()
}

#[test]
fn the_test_of_wrong_code_fails_today_and_passes_on_other_code() {
    let desk = Desk::new();
    for (id, fix) in [
        ("wrong-code-sitofp-on-i1", r"s/(OpConstant %[0-9]+) 1$/\1 4294967295/"),
        ("wrong-code-llvm-fshl", "s/OpISub/OpIAdd/"),
        ("wrong-code-llvm-minimum", r"s/OpMemoryModel.*/&\n OpDecorate %1 SaturatedConversion/"),
        ("wrong-code-llvm-spv-firstbituhigh-on-i64", r"s/(OpIEqual %[0-9]+) %[0-9]+/\1 %1/"),
        ("wrong-code-gep-store-private-on-aggregates", "s/Alignment .*/Alignment 128/"),
        ("wrong-code-cl-atom-min", "/Import$/d"),
    ] {
        let test = file_again(&desk, id).join("test.ll");
        assert!(!lit_passes(&desk, &test, ""), "{}", desk.read(&test));
        // Other ids are no fix.
        assert!(!lit_passes(&desk, &test, "s/%([0-9])/%7\\1/g"), "{}", desk.read(&test));
        assert!(lit_passes(&desk, &test, fix), "{}", desk.read(&test));
    }
}

#[test]
fn a_lost_guarantee_and_wrong_code_with_branches_have_checks_and_marks() {
    let desk = Desk::new();
    let switch = "%narrow = trunc i32 %a to i2\n  switch i2 %narrow, label %other [ i2 -2, label %two ]
two:\n  store i32 2, ptr addrspace(1) %out\n  ret void\nother:\n  store i32 7, ptr addrspace(1) %out";
    for (name, body, marked, fix) in [
        ("fence", "fence seq_cst", "OpMemoryBarrier", r"s/(OpConstant %[0-9]+) 16$/\1 784/"),
        (
            "atomic",
            "store atomic i32 %a, ptr addrspace(1) %out monotonic, align 4",
            "OpStore",
            "s/OpStore/OpAtomicStore/",
        ),
        ("switch", switch, "OpStore", r"s/(OpSwitch) %[0-9]+/\1 %1/"),
    ] {
        let launch = "; LAUNCH: kernel=k args=buffer:0x11111111,value:0x06000000";
        let kernel = format!("define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {{\n  {body}\n  ret void\n}}");
        desk.write(format!("{name}.ll"), format!("{launch}\ntarget triple = \"spirv64-unknown-unknown\"\n{kernel}\n"));
        desk.run(&format!("fuzz --jobs 1 -o {name} --count 0 --from {name}.ll")).exits(0);
        let folder = desk.list(format!("{name}/findings")).remove(0);
        let (report, test) = (desk.read(folder.join("report.md")), folder.join("test.ll"));
        assert!(report.lines().any(|line| line.starts_with(marked) && line.contains("; <-- ")), "{report}");
        assert!(!lit_passes(&desk, &test, "") && lit_passes(&desk, &test, fix), "{}", desk.read(&test));
    }
}

#[test]
fn a_report_of_wrong_code_marks_the_instructions_behind_it() {
    let desk = Desk::new();
    let report = desk.read(file_again(&desk, "wrong-code-llvm-spv-firstbituhigh-on-i64").join("report.md"));
    assert!(report.starts_with("# [SPIR-V] llvm.spv.firstbituhigh of i64 0x"), "{report}");
    let (_, slice) = report.split_once("<details>").unwrap().0.split_once("## The SPIR-V").unwrap();
    assert!(slice.contains("FindUMsb") && slice.contains("; <-- writes the wrong value"), "{report}");
    assert!(!slice.contains("OpName") && !slice.contains("OpType"), "{report}");
}

#[test]
fn a_report_of_a_crash_has_nothing_that_does_not_matter() {
    let desk = Desk::new();
    let report = desk.read(file_again(&desk, "crash-gep-store-private-on-aggregates").join("report.md"));
    assert!(report.contains("A fuzzer found it") && report.contains("\nSPIRVLegalizePointerCast::"), "{report}");
    for clutter in ["kernelsmith_emit", "PassManager", "LAUNCH", "source_filename", "convergent", "spirv-val"] {
        assert!(!report.contains(clutter), "{clutter} in {report}");
    }
}

#[test]
fn ir_that_needs_only_llc_at_o2_has_no_opt_and_still_repeats() {
    let desk = Desk::new();
    let folder = file_again(&desk, "invalid-add-branches-icmp-llvm-spv-thread-id");
    let finding = desk.json(folder.join("finding.json"));
    assert!(finding["command"].as_str().unwrap().starts_with("llc -O2 ") && finding["stock_repeats"] == true);
    assert!(
        !desk.read(folder.join("reduced.ll")).contains("opt ") && !desk.read(folder.join("test.ll")).contains("opt ")
    );
    let retested = desk.run(&format!("retest {} --json", folder.display())).exits(1).objects();
    assert_eq!(retested[0]["standing"], "still-fails");
}

#[test]
fn a_refusal_after_o2_shows_what_the_passes_made() {
    let desk = Desk::new();
    let narrowing = "target triple = \"spirv64-unknown-unknown\"
@g = internal addrspace(3) global <4 x i64> undef
define spir_kernel void @k(ptr addrspace(1) %out, <4 x i64> %a) {
  store <4 x i64> %a, ptr addrspace(3) @g
  %half = load <2 x i64>, ptr addrspace(3) @g
  store <2 x i64> %half, ptr addrspace(1) %out
  ret void
}";
    desk.write("narrowing.ll", narrowing);
    desk.run("fuzz --jobs 1 -o out --count 0 --from narrowing.ll").exits(0);
    let report = desk.read(desk.list("out/findings")[0].join("report.md"));
    let (before, after) = report.split_once("The O2 passes make this of it").expect(&report);
    let has_wide_integer = |text: &str| ["i128", "i256"].iter().any(|ty| text.contains(ty));
    assert!(!has_wide_integer(before) && has_wide_integer(after), "{report}");
}

#[test]
fn a_pass_that_breaks_the_ir_is_named() {
    let desk = Desk::new();
    let table = "target triple = \"spirv64-unknown-unknown\"
@table = internal addrspace(1) global [2 x ptr addrspace(2)] [ptr addrspace(2) @one, ptr addrspace(2) @two]
@one = internal addrspace(2) constant i32 1
@two = internal addrspace(2) constant i32 2
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {
  %index = and i32 %a, 1
  %entry = getelementptr inbounds [2 x ptr addrspace(2)], ptr addrspace(1) @table, i32 0, i32 %index
  %place = load ptr addrspace(2), ptr addrspace(1) %entry
  %value = load i32, ptr addrspace(2) %place
  store i32 %value, ptr addrspace(1) %out
  ret void
}";
    desk.write("table.ll", table);
    desk.run("fuzz --jobs 1 -o out --count 0 --from table.ll").exits(0);
    let findings = desk.list("out/findings").into_iter().map(|folder| desk.json(folder.join("finding.json")));
    let of_passes: Vec<_> = findings.filter(|finding| finding["stage"] == "passes").collect();
    assert_eq!(of_passes[0]["suspects"], serde_json::json!(["RelLookupTableConverterPass"]));
}
