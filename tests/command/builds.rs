//! `--llvm` and `--llc` on builds of every kind.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::gaps::listed_under;
use crate::support::{CLEAN, Desk, Ran, WRONG_CODE, llvm_tool, wait_until};

/// Few features, so that a campaign has little to triage.
const PLAIN: &str = "--size 2 --triple spirv64 --jobs 1";

/// A build that `scripts/setup --tests` installs. CI fails without it.
fn installed(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools").join(name);
    assert!(path.exists() || env::var_os("KERNELSMITH_REQUIRE_BUILDS").is_none(), "{} is missing", path.display());
    path.exists().then_some(path)
}

fn shell(desk: &Desk, script: &str) {
    Ran::from(desk.program("bash").args(["-euc", script]).output().unwrap()).exits(0);
}

/// Makes `build/bin/llvm-config`, which runs a line of shell and then answers as the linked LLVM's does.
fn fake_config(desk: &Desk, line: &str) {
    desk.write("build/bin/llvm-config", format!("#!/bin/bash\n{line}\nexec {} \"$@\"\n", llvm_tool("llvm-config")));
    shell(desk, "chmod +x build/bin/llvm-config");
}

fn fuzzes_soundly(build: &Path, major: &str) -> Desk {
    let desk = Desk::new();
    let ran = desk.run(&format!("fuzz --llvm {} --count 30 --size 8 --jobs 1 -o out", build.display())).exits(0);
    assert!(!ran.stderr.contains("keeps state") && !ran.stderr.contains("no coverage"), "{}", ran.stderr);
    let stats = desk.json("out/stats.json");
    assert!(stats["llvm"].as_str().unwrap().starts_with(major));
    assert!(stats["blocks_reached"].as_u64() > Some(4000) && stats["compared"].as_u64() > Some(10), "{stats}");
    assert!(
        stats["verdicts"]["bad-input"].is_null() && stats["verdicts"]["our-fault"].is_null(),
        "{}",
        stats["signatures"]
    );
    assert!(!desk.list("out/findings").is_empty());
    desk
}

#[test]
fn llvm_23_is_fuzzed_from_its_archives_with_no_llc() {
    let Some(build) = installed("llvm23/llvm") else { return };
    let desk = fuzzes_soundly(&build, "23.");
    assert!(desk.json(desk.list("out/findings")[0].join("finding.json"))["stock_repeats"].is_null());

    let (cases, llvm) = (concat!(env!("CARGO_MANIFEST_DIR"), "/harness/tests/llvm23"), build.display());
    let checked = desk.run(&format!("check {cases} --json --llvm {llvm}")).objects();
    let verdicts: Vec<_> = checked.iter().map(|object| &object["verdict"]).collect();
    assert_eq!(verdicts, ["ok", "bad-input", "ok"], "{checked:?}");
    assert!(checked[0]["skipped"].as_str().unwrap().contains("newer-ir"));
    desk.run(&format!("fuzz --engine afl --count 5 {PLAIN} --llvm {llvm} -o afl")).exits(0);
    assert!(desk.json("afl/stats.json")["blocks_reached"].as_u64() > Some(1000));
}

#[test]
fn features_lists_what_llvm_23_has_and_no_row_uses() {
    let Some(build) = installed("llvm23/llvm") else { return };
    let features = Desk::new().run(&format!("features --llvm {}", build.display())).exits(0).stdout;
    // LLVM 22 has neither name, and a row has the first under another spelling.
    assert!(!listed_under(&features, "Intrinsics of this build").contains(&"llvm.spv.subgroup.ballot"));
    assert!(listed_under(&features, "Intrinsics that need no row").iter().any(|it| it.starts_with("llvm.spv.freeze:")));
    assert!(listed_under(&features, "Extensions of this build").contains(&"SPV_KHR_ray_tracing"));
}

#[test]
fn llvm_21_is_fuzzed_as_a_shared_library() {
    let Some(build) = installed("llvm21") else { return };
    let desk = fuzzes_soundly(&build, "21.");
    assert!(desk.list("out/findings").iter().any(|it| desk.json(it.join("finding.json"))["stock_repeats"] == true));
}

#[test]
fn a_stripped_library_is_fuzzed_without_coverage() {
    let desk = Desk::new();
    fake_config(
        &desk,
        r#"[[ $* != *--link-static* ]] || exit 1; [[ $1 != --version ]] || { "$0" --quiet "$@" | sed "2s|.*|$PWD/build/bin|"; exit; }; [[ $1 != --quiet ]] || shift"#,
    );
    let ran = desk.run(&format!("fuzz --llvm build --count 5 {PLAIN} -o out")).exits(0);
    assert!(ran.stderr.contains("no coverage: LLVM's code is stripped"), "{}", ran.stderr);
    assert!(desk.json("out/stats.json")["compared"].as_u64() > Some(0));
}

/// Lays the linked LLVM's archives out as `BUILD_SHARED_LIBS` would, with one more library that stands in for the passes.
fn tree_of_shared_libraries(desk: &Desk) {
    let config = llvm_tool("llvm-config");
    shell(
        desk,
        &format!(
            r#"
        mkdir -p build/lib && cd build/lib
        archives=$({config} --link-static --libfiles spirv passes irreader | tr ' ' '\n')
        link() {{ c++ -shared -Wl,-soname,$1 -o $1 -Wl,--whole-archive $2 -Wl,--no-whole-archive ${{@:3}}; }}
        link libLLVMRest.so "$(grep -v SPIRV <<<"$archives")" -s -lz -lzstd -l:libz3.so.4
        link libLLVMSPIRV.so "$(grep SPIRV <<<"$archives")" libLLVMRest.so
    "#
        ),
    );
    fake_config(
        desk,
        &format!(
            r#"
        case "$*" in
        --version*) {config} "$@" | sed "2s|.*|$PWD/build/bin|; 3s|.*|$PWD/build/lib|"; exit ;;
        *--link-static*) exit 1 ;;
        --libnames*) exec echo libLLVMPlanted.so libLLVMSPIRV.so libLLVMRest.so ;;
        --cxxflags) echo -DLLVMRunPasses=planted_passes ;;
        esac
    "#
        ),
    );
}

fn rebuild_with(desk: &Desk, statement: &str) {
    desk.write("planted.c", format!("#include <stdlib.h>\nvoid *planted_passes() {{ {statement}; return 0; }}\n"));
    shell(desk, "cc -shared -fPIC -Wl,-soname,libLLVMPlanted.so planted.c -o build/lib/libLLVMPlanted.so");
}

#[test]
fn a_tree_that_leaks_state_gives_no_finding_for_that_and_is_linked_again_when_it_changes() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    tree_of_shared_libraries(&desk);
    rebuild_with(&desk, "static int modules; if (++modules == 3) abort()");
    let mut command = desk.command(&format!("fuzz --llvm build {PLAIN} -o out"));
    let campaign = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| desk.path("out/stats.json").exists());
    assert!(!desk.run("check clean.ll --llvm build").exits(0).stderr.contains("linking"));

    rebuild_with(&desk, "abort()");
    let ran = desk.run("check clean.ll --llvm build").exits(1);
    assert!(ran.stderr.contains("linking") && ran.stdout.contains("crash: planted_passes"), "{}", ran.stdout);

    let programs = || desk.json("out/stats.json")["programs"].as_u64().unwrap();
    let before = programs();
    wait_until(|| programs() > before.max(20));
    shell(&desk, &format!("kill -INT {}", campaign.id()));
    let ran = Ran::from(campaign.wait_with_output().unwrap()).exits(0);
    assert!(ran.stderr.contains("keeps state between modules") && !ran.stdout.contains("planted"), "{}", ran.stderr);
    assert!(desk.json("out/stats.json")["blocks_reached"].as_u64() > Some(3000));
}

#[test]
fn what_a_build_lacks_is_named_with_its_remedy() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    desk.run("check clean.ll --llvm .").exits_refusing("`ninja llvm-config`");
    fake_config(&desk, &format!("{} \"$@\" | sed s/SPIRV//; exit", llvm_tool("llvm-config")));
    desk.run("check clean.ll --llvm build").exits_refusing("add SPIRV to LLVM_TARGETS_TO_BUILD");
    fake_config(&desk, "[[ $1 != --libnames ]] || exec echo libLLVMAbsent.a");
    desk.run("check clean.ll --llvm build/bin/llvm-config").exits_refusing("`ninja LLVMAbsent`");
    fake_config(&desk, "");
    let mut command = desk.command("check clean.ll --llvm build");
    command.env("CXX", "/absent/c++").env("XDG_CACHE_HOME", desk.path("cache"));
    Ran::from(command.output().unwrap()).exits_refusing("install g++");
}

#[test]
fn an_llc_with_address_sanitizer_compiles_and_its_report_names_the_crash() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    desk.write("overflows.ll", WRONG_CODE);
    desk.write(
        "llc.c",
        format!(
            r#"
        #include <stdlib.h>
        #include <unistd.h>
        int selectSPIRVXor(char *bytes) {{ return bytes[1]; }}
        int main(int count, char **words) {{
            if (!system("grep -qs ' = xor ' reduced.ll")) return selectSPIRVXor(malloc(1));
            return execv("{}", words);
        }}"#,
            llvm_tool("llc")
        ),
    );
    shell(&desk, &format!("cc -g -fsanitize=address llc.c -o llc && ln -s {} opt", llvm_tool("opt")));
    let objects = desk.run("check clean.ll overflows.ll --json --llc ./llc").exits(1).objects();
    assert_eq!([&objects[0]["verdict"], &objects[1]["signature"]], ["ok", "crash: selectSPIRVXor"]);
}
